"""One fitted linear model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices, read_only
from shrinkage.results.base import Result, Table
from shrinkage.results.certificate import Certificate
from shrinkage.results.prediction import linear_combination

_ROWS_SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False)
class Model(Result):
    """y ≈ intercept + X·coef, in the user's units. `rss` is weighted, on the training rows."""

    method: str
    coef: Floats
    intercept: float
    alpha: float | None
    rss: float
    certificate: Certificate
    names: inputs.Names

    @property
    def support(self) -> Indices:
        """The positions of the non-zero coefficients."""
        return read_only(np.flatnonzero(self.coef))

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.coef))

    @property
    def coefficients(self) -> dict[str, float]:
        """The non-zero coefficients by column name."""
        return {inputs.column_label(self.names, j): float(self.coef[j]) for j in self.support}

    def predict(self, X: Any) -> Floats:
        used = self.support
        return self.intercept + linear_combination(
            X, self.names, len(self.coef), used, self.coef[used]
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw the largest coefficients as bars, and return the matplotlib axes."""
        from shrinkage.report.plots import plot_model

        return plot_model(self, ax)

    def table(self) -> Table:
        penalty = "" if self.alpha is None else f" at alpha {self.alpha:.4g}"
        title = f"{self.method}{penalty}: {self.size} of {len(self.coef)} columns"
        return self._table(title, {"coefficient": np.append(self.intercept, self.coef)})

    def _table(self, title: str, figures: dict[str, Floats]) -> Table:
        """Each array of `figures` has the intercept's entry first."""
        shown = self.support[:_ROWS_SHOWN]
        labels = ["(intercept)", *(inputs.column_label(self.names, j) for j in shown)]
        rows = [
            [label, *(f"{values[j + 1]:.6g}" for values in figures.values())]
            for label, j in zip(labels, [-1, *shown], strict=True)
        ]
        notes = [f"... and {self.size - len(shown)} more"] if self.size > len(shown) else []
        return Table(
            title, ["column", *figures], rows, [*notes, f"certificate: {self.certificate}"]
        )


@dataclass(frozen=True, eq=False, repr=False)
class LeastSquaresModel(Model):
    """A least-squares fit, with the classical inference for independent errors of equal variance.

    rank: the rank of X, centred if there is an intercept; None after an iterative solve.
    residual_df: the sum of the weights, less the rank and the intercept.
    A coefficient that the data do not determine has NaN for its standard error, t and p.
    """

    rank: int | None
    residual_df: float | None
    _unit_errors: Floats | None  # Standard errors at σ = 1, the intercept's first.

    def _inference(self) -> tuple[Floats, Floats, Floats]:
        from scipy.special import stdtr

        sigma = self.sigma
        assert self._unit_errors is not None
        errors = sigma * self._unit_errors
        with np.errstate(divide="ignore", invalid="ignore"):
            t_values = np.append(self.intercept, self.coef) / errors
        return errors, t_values, 2 * stdtr(self.residual_df, -np.abs(t_values))

    @property
    def sigma(self) -> float:
        """The estimated standard deviation of the noise."""
        if self.residual_df is None:
            raise InputError("An iterative solve gives no standard errors. Use fewer columns.")
        if self.residual_df <= 0:
            raise InputError(
                "The weights sum to no more than the degrees of freedom of the fit, so the noise "
                "cannot be estimated. Use more rows or fewer columns; weights count as rows."
            )
        return float(np.sqrt(self.rss / self.residual_df))

    @property
    def std_errors(self) -> Floats:
        return self._inference()[0][1:]

    @property
    def t_values(self) -> Floats:
        return self._inference()[1][1:]

    @property
    def p_values(self) -> Floats:
        return self._inference()[2][1:]

    @property
    def intercept_std_error(self) -> float:
        return float(self._inference()[0][0])

    @property
    def intercept_t_value(self) -> float:
        return float(self._inference()[1][0])

    @property
    def intercept_p_value(self) -> float:
        return float(self._inference()[2][0])

    def table(self) -> Table:
        figures = {"coefficient": np.append(self.intercept, self.coef)}
        if self.residual_df is not None and self.residual_df > 0:
            figures.update(zip(["std error", "t", "p"], self._inference(), strict=True))
        rank = "unknown" if self.rank is None else self.rank
        title = f"{self.method}: {len(self.coef)} columns of rank {rank}"
        if self.certificate.unique is False:
            title += " (rank deficient: this is the solution of least norm)"
        return self._table(title, figures)
