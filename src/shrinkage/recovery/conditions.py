"""The irrepresentable condition, and the window of penalties that give a signed support."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from shrinkage.design import make_design
from shrinkage.inputs import Names, column_label
from shrinkage.numerics.arrays import Floats, Indices, read_only
from shrinkage.numerics.threads import serial_blas
from shrinkage.recovery.finding import ROWS_SHOWN, Finding, largest_first, named
from shrinkage.recovery.support import Line, Support, coefficient_vector, design_without_y
from shrinkage.recovery.windows import dual_windows, sign_windows
from shrinkage.results import Path
from shrinkage.results.base import Table


@dataclass(frozen=True, eq=False, repr=False)
class Irrepresentable(Finding):
    """How well the other columns imitate a signed support.

    leverage: a = C₂₁C₁₁⁻¹s, for every column of X, with 0 on the support.
    incoherence: the worst `value` over all signs on this support.
    """

    support: Indices
    leverage: Floats
    incoherence: float
    names: Names

    @property
    def per_column(self) -> Floats:
        """|aⱼ| for every column of X, with 0 on the support."""
        return read_only(np.abs(self.leverage))

    @property
    def value(self) -> float:
        return float(self.per_column.max())

    @property
    def margin(self) -> float:
        return 1 - self.value

    @property
    def holds(self) -> bool:
        return self.value < 1

    @property
    def violators(self) -> Indices:
        """The columns with |aⱼ| ≥ 1, worst first."""
        return largest_first(self.leverage, np.flatnonzero(self.per_column >= 1))

    @property
    def finding(self) -> str:
        support = named(self.names, self.support)
        if not self.holds:
            return (
                f"The irrepresentable condition fails (value {self.value:.4g}): "
                f"{named(self.names, self.violators)} can stand in for {support}, so the lasso "
                "cannot be relied on to find this support."
            )
        nearest = column_label(self.names, int(self.per_column.argmax()))
        ending = f"; {nearest} comes nearest." if self.value else "."
        return (
            f"The irrepresentable condition holds (value {self.value:.4g}, margin "
            f"{self.margin:.4g}): no other column can stand in for {support}{ending}"
        )

    def table(self) -> Table:
        shown = largest_first(self.leverage, np.flatnonzero(self.leverage))[:ROWS_SHOWN]
        rows = [[column_label(self.names, j), f"{abs(self.leverage[j]):.4g}"] for j in shown]
        notes = [f"worst case over all signs (incoherence): {self.incoherence:.4g}"]
        return Table(self.finding, ["column", "|a|"], rows, notes)


@serial_blas
def irrepresentable(
    X: Any,
    signs: Any,
    *,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
) -> Irrepresentable:
    """Zhao and Yu's condition, max|C₂₁C₁₁⁻¹s| < 1 for C = XᵀX/n.

    signs: a value for each column, a mapping from column names, or a `Model`. The non-zero
        entries give the support and its signs s. Dependent columns in it raise an `InputError`.
    The other arguments are those of `lasso_path`.
    """
    design = design_without_y(X, fit_intercept, standardize, sample_weight)
    support = Support(design, coefficient_vector(signs, "signs", design))
    leverage, row_sums = np.zeros((2, design.n_columns))
    for span, weights in support.products(support.inverse @ support.inverse.T):
        leverage += weights @ support.signs[span]
        row_sums += np.abs(weights) @ np.ones(weights.shape[1])
    leverage = support.with_exact_ties(leverage)
    incoherence = float(max(row_sums.max(), np.abs(leverage).max()))
    return Irrepresentable(support.columns, leverage, incoherence, design.setup.names)


@dataclass(frozen=True, eq=False, repr=False)
class AlphaWindow(Finding, tuple[float, float]):
    """The pair (low, high). Strictly between them, the lasso has exactly the given signs.

    below, above: the column that enters or leaves at each end, or None at 0 and infinity.
    least_squares, slopes: in the window, the support's coefficients are least_squares − α·slopes.
    """

    low: float
    high: float
    below: int | None
    above: int | None
    support: Indices
    least_squares: Floats
    slopes: Floats
    names: Names

    def __new__(cls, low: float, high: float, *_: Any, **__: Any) -> Self:
        return tuple.__new__(cls, (low, high))

    @property
    def finding(self) -> str:
        span = f"between {self.low:.6g} and {self.high:.6g}"
        if self.high == math.inf:
            span = f"above {self.low:.6g}"
        if not len(self.support):
            return f"The lasso selects no columns for alpha {span}."
        support = named(self.names, self.support)
        return f"The lasso selects exactly {support}, with these signs, for alpha {span}."

    def _change(self, column: int | None) -> str:
        if column is None:
            return "-"
        verb = "leaves" if column in self.support else "enters"
        return f"{column_label(self.names, column)} {verb}"

    def table(self) -> Table:
        ends = ("low", self.low, self.below), ("high", self.high, self.above)
        rows = [[name, f"{alpha:.6g}", self._change(column)] for name, alpha, column in ends]
        return Table(self.finding, ["end", "alpha", "past it"], rows)

    def plot(self, ax: Any = None, *, path: Path | None = None) -> Any:
        """Shade the window on a lasso `path`, or else on the support's own coefficients."""
        from shrinkage.report.recovery_plots import plot_window

        return plot_window(self, ax, path)


@serial_blas
def alpha_window(
    X: Any,
    y: Any,
    signs: Any,
    *,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
) -> AlphaWindow | None:
    """The penalties (low, high) between which the lasso's only solution has `signs`, or None.

    No lasso is solved. The arguments are those of `irrepresentable`.
    """
    design = make_design(X, y, fit_intercept, standardize, sample_weight)
    support = Support(design, coefficient_vector(signs, "signs", design))
    return window_of(support, support.line())


def window_of(support: Support, line: Line) -> AlphaWindow | None:
    keeping = sign_windows(support.signs, line.least_squares[:, None], support.direction[:, None])
    excluding = dual_windows(line.gradient[:, None], line.leverage)
    low, high = (float(end[0]) for end in keeping.meet(excluding))
    if not low < high:
        return None

    def changes_at(alpha: float, by_sign: bool) -> int | None:
        if not 0 < alpha < math.inf:
            return None
        if by_sign:
            distances = np.abs(line.least_squares - alpha * support.direction)
            return int(support.columns[(distances * design.norms[support.columns]).argmin()])
        return int(np.abs(line.gradient + alpha * line.leverage).argmax())

    design = support.design
    below, above = changes_at(low, low == keeping.low[0]), changes_at(high, high == keeping.high[0])
    units = design.multipliers[support.columns]
    return AlphaWindow(
        low, high, below, above, support.columns,
        line.least_squares * units, support.direction * units, design.setup.names,
    )  # fmt: skip
