"""Judge coefficients that came from anywhere."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design import Design, make_design
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import EPS, Floats, Indices, ratio
from shrinkage.numerics.rank import independent_part
from shrinkage.numerics.threads import serial_blas
from shrinkage.optimality import KKT_TOLERANCE, is_proved
from shrinkage.optimality.lasso import (
    Penalty,
    loose_columns,
    loose_columns_are_harmless,
    measure_dual_point,
    measure_residual,
)
from shrinkage.recovery.finding import largest_first, named
from shrinkage.recovery.support import coefficient_vector, dependent_columns
from shrinkage.results import Certificate
from shrinkage.results.base import printable

_MOST_FACTORED = 2_000
_LARGEST_COEFFICIENT = 1e140


@dataclass(frozen=True, kw_only=True, repr=False)
class Audit(Certificate):
    """A certificate that names columns. Its status is "stopped" unless optimality is proved.

    missing: the columns at zero that should enter, worst first.
    misfitted: the non-zero columns whose coefficients should move, worst first.
    tied: the columns that can trade weight at no cost, if the solution is not unique.
    """

    missing: Indices = field(compare=False)
    misfitted: Indices = field(compare=False)
    tied: Indices = field(compare=False)
    names: inputs.Names = field(compare=False)

    @property
    def finding(self) -> str:
        if self.status == "optimal":
            ending = {
                True: ", and no others are",
                False: f", but so are others: weight can move among {named(self.names, self.tied)}",
                None: "",
            }[self.unique]
            return f"These coefficients are optimal{ending}."
        faults = [
            f"{named(self.names, columns)} should {change}"
            for columns, change in ((self.missing, "enter"), (self.misfitted, "change"))
            if len(columns)
        ]
        if faults:
            return f"These coefficients are not optimal: {'; '.join(faults)}."
        return "These coefficients are not proved optimal: the duality gap is above tol."

    def __str__(self) -> str:
        return f"{printable(self.finding)}\ncertificate: {Certificate.__str__(self)}"

    __repr__ = __str__


@serial_blas
def certify(
    X: Any,
    y: Any,
    coef: Any,
    alpha: float,
    *,
    intercept: float | None = None,
    l1_ratio: float = 1.0,
    penalty_factor: Any = None,
    positive: bool = False,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
    tol: float = 1e-9,
) -> Audit:
    """How far `coef` can be from the lasso's or elastic net's optimum at `alpha`.

    coef: in the units of X. A value for each column, a mapping from column names, or a `Model`.
    intercept: judged too, if given. Otherwise the best one for `coef` is assumed.
    The other arguments are those of `lasso_path`.
    """
    alpha, share = inputs.number(alpha, "alpha"), inputs.number(l1_ratio, "l1_ratio", 0, 1)
    tol = inputs.tolerance(tol)
    design = make_design(X, y, fit_intercept, standardize, sample_weight)
    penalty = Penalty(
        np.array([alpha * share]),
        np.array([alpha * (1 - share)]),
        inputs.penalty_factors(penalty_factor, design.n_columns),
        inputs.flag(positive, "positive"),
    )
    coef = coefficient_vector(coef, "coef", design)
    fit = _Fit(design, coef, penalty)
    gap = fit.gap(tol) + _intercept_cost(design, coef, intercept)
    proved = bool(is_proved(np.array(gap), np.array(fit.kkt), tol))
    unique, tied = fit.uniqueness() if proved else (None, np.empty(0, np.intp))
    wrong = fit.violators(math.inf if proved else max(tol, KKT_TOLERANCE))
    return Audit(
        "optimal" if proved else "stopped", gap, fit.kkt, unique,
        missing=wrong[coef[wrong] == 0], misfitted=wrong[coef[wrong] != 0], tied=tied,
        names=design.setup.names,
    )  # fmt: skip


def _intercept_cost(design: Design, coef: Floats, intercept: Any) -> float:
    """What a given intercept adds to the gap."""
    if intercept is None:
        return 0.0
    intercept = inputs.number(intercept, "intercept", -math.inf)
    if not design.setup.fit_intercept:
        if intercept:
            raise InputError("An intercept was given with fit_intercept=False. Leave one out.")
        return 0.0
    terms = np.append(-coef * design.center, [design.y_center, -intercept])
    miss = max(abs(terms.sum()) - 8 * EPS * np.abs(terms).sum(), 0)
    return _relative(miss * miss, design)


def _relative(twice_the_cost: float, design: Design) -> float:
    if design.null_loss:
        return float(twice_the_cost / design.null_loss)
    return math.inf if twice_the_cost else 0.0


class _Fit:
    """Coefficients in working units, with their residual and gradient."""

    def __init__(self, design: Design, coef: Floats, penalty: Penalty) -> None:
        self._design, self._penalty = design, penalty
        # A constant column fits nothing, but its coefficient is still penalised.
        self._coef = coef = coef / np.where(design.multipliers > 0, design.multipliers, 1)
        used = np.flatnonzero(coef)
        if (np.abs(coef) > _LARGEST_COEFFICIENT / np.maximum(design.norms, 1)).any():
            raise InputError("coef is too large to square. Check that it belongs to this X.")
        self._residual = design.residuals(used, coef[used, None])[:, 0]
        self._gradient = design.correlate(self._residual[:, None])[:, 0].copy()
        self._measures = measure_residual(
            coef[None], self._gradient[None], design.norms, design.correlations, design.null_loss,
            penalty,
        )  # fmt: skip
        self.kkt = float(self._measures.kkt[0])
        self._noise = self._measures.floor * design.norms
        self._thresholds = penalty.l1 * penalty.factors
        self._ridge = penalty.l2 * penalty.factors
        # The gradient that would make each non-zero coefficient optimal.
        self._balance = self._thresholds * np.sign(coef) + self._ridge * coef
        self._pull = self._gradient if penalty.positive else np.abs(self._gradient)

    def gap(self, tol: float) -> float:
        """The least of the gaps that hold here. The dearer ones are tried only if needed."""
        design, penalty, coef = self._design, self._penalty, self._coef
        if penalty.positive and coef.min() < 0:
            return math.inf
        twice_penalty = float((2 * self._thresholds + self._ridge * np.abs(coef)) @ np.abs(coef))
        if not design.null_loss:
            return _relative(np.square(self._residual).sum() + twice_penalty, design)
        gap = float(self._measures.gap[0])
        loose = loose_columns(design, penalty, self._measures.floor)
        if len(loose) and not loose_columns_are_harmless(design, loose):
            gap = float(self._measures.objective[0])
        if gap <= tol or not design.has_rows:
            return gap
        gap = min(gap, self._projected_gap(penalty))
        if gap > tol and self.kkt <= KKT_TOLERANCE and np.count_nonzero(coef) <= _MOST_FACTORED:
            gap = min(gap, self._corrected_gap())
        cost = _relative(twice_penalty, design)
        if gap > max(tol, 10 * cost) and design.n_columns < min(len(design.rows), _MOST_FACTORED):
            # No penalty is negative, so least squares bounds the optimum too. It takes a QR factor.
            no_penalty = Penalty(np.zeros(1), np.zeros(1), penalty.factors, False)
            gap = min(gap, self._projected_gap(no_penalty) + cost)
        return gap

    def _corrected_gap(self) -> float:
        """The gap at θ = r less the fit of Newton steps, which is second order in their length."""
        design, used = self._design, np.flatnonzero(self._coef)
        if not len(used):
            return math.inf
        triangle = design.triangular(used, np.empty((design.n_rows, 0)))
        stacked, rounding = [triangle, np.diag(np.sqrt(self._ridge[used]))], design.rounding()[used]
        _, singular, right = independent_part(np.vstack(stacked), rounding)
        root = ratio(right, rounding) / singular[:, None]
        theta, gradient = self._residual, self._gradient
        for _ in range(2):
            step = root.T @ (root @ (gradient - self._balance)[used])
            theta = theta - design.times(used, step[:, None])[:, 0]
            gradient = design.correlate(theta[:, None])[:, 0].copy()
        gap = float(measure_dual_point(design, self._coef, theta, gradient, self._penalty).gap[0])
        # That gap leaves out the distance from r to θ, and (a + b)² ≤ 2a² + 2b².
        return 2 * gap + 2 * _relative(np.square(self._residual - theta).sum(), design)

    def _projected_gap(self, penalty: Penalty) -> float:
        fit = self._design, self._coef, self._residual, self._gradient
        return float(measure_dual_point(*fit, penalty).gap[0])

    def violators(self, tolerance: float) -> Indices:
        """The columns that break the optimality conditions by over `tolerance`, worst first."""
        design, coef, penalty = self._design, self._coef, self._penalty
        imbalance = self._gradient - self._balance
        excess = np.where(coef != 0, np.abs(imbalance), self._pull - self._thresholds) - self._noise
        unit = float(penalty.l1[0] + penalty.l2[0]) or design.norms * math.sqrt(design.null_loss)
        wrong = (excess / tolerance > unit) | (penalty.positive & (coef < 0))
        return largest_first(excess, np.flatnonzero(wrong))

    def uniqueness(self) -> tuple[bool | None, Indices]:
        """The solution is unique if the columns at their thresholds are independent."""
        design, nothing = self._design, np.empty(0, np.intp)
        if self.kkt > KKT_TOLERANCE:
            return None, nothing
        tie = 8 * self._noise + 100 * self.kkt * self._thresholds
        free = (self._coef != 0) | ((self._thresholds == 0) & (not self._penalty.positive))
        at_threshold = free | (self._pull >= self._thresholds - tie)
        tied = np.flatnonzero(at_threshold & (self._ridge == 0) & ((design.norms > 0) | free))
        if not len(tied):
            return True, nothing
        if len(tied) > _MOST_FACTORED:
            return (False, tied) if free[tied].sum() > len(design.rows) else (None, nothing)
        triangle = design.triangular(tied, np.empty((design.n_rows, 0)))
        dependent = tied[dependent_columns(design, tied, triangle)]
        if not len(dependent):
            return True, nothing
        if ((self._thresholds > 0) & (self._thresholds < tie))[dependent].any():
            return None, nothing  # Rounding hides which columns are tied.
        sides = np.where(free, 0.0, 1 if self._penalty.positive else np.sign(self._gradient))
        if _can_trade(triangle, design.rounding()[tied], sides[tied]):
            return False, dependent
        return True, nothing


def _can_trade(triangle: Floats, rounding: Floats, sides: Floats) -> bool:
    """Whether some move changes no fit, when each column may move only to its side (0: either)."""
    from scipy.optimize import nnls

    free = sides == 0
    basis = independent_part(triangle[:, free], rounding[free])[0]
    if basis.shape[1] < free.sum():
        return True
    moves = triangle[:, ~free] * sides[~free] / np.linalg.norm(triangle[:, ~free], axis=0)
    moves -= basis @ (basis.T @ moves)
    # Is some mixture of those moves, with weights that sum to one, cancelled by the free columns?
    target = np.append(np.zeros(len(moves)), 1)
    left_over = nnls(np.vstack([moves, np.ones(moves.shape[1])]), target)[1]
    return bool(left_over <= 16 * (rounding / np.linalg.norm(triangle, axis=0)).max())
