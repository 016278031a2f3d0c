"""Wainwright's primal-dual witness."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design import make_design
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.numerics.threads import serial_blas
from shrinkage.recovery.finding import ROWS_SHOWN, Finding, largest_first, named
from shrinkage.recovery.support import Support, coefficient_vector, rounded_to_one
from shrinkage.regression.lasso import lasso_path
from shrinkage.results.base import Table


@dataclass(frozen=True, eq=False, repr=False)
class Witness(Finding):
    """coef: the lasso on the support alone (step 1), for every column of X.
    z: its subgradient Xᵀ(y − X·coef)/(nα).
    violators: the other columns with |zⱼ| ≥ 1, worst first. They fail step 2.
    wrong_signs: the columns of the support that are zero or have the other sign. They fail step 3.
    """

    alpha: float
    support: Indices
    coef: Floats
    z: Floats
    violators: Indices
    wrong_signs: Indices
    names: inputs.Names

    @property
    def dual_feasible(self) -> bool:
        return not len(self.violators)

    @property
    def signs_match(self) -> bool:
        return not len(self.wrong_signs)

    @property
    def succeeded(self) -> bool:
        return self.dual_feasible and self.signs_match

    def __bool__(self) -> bool:
        return self.succeeded

    @property
    def finding(self) -> str:
        if self.succeeded:
            return (
                f"The witness succeeds: at alpha {self.alpha:.4g} the lasso's only solution "
                f"selects {named(self.names, self.support)}, with these signs."
            )
        faults = []
        if not self.dual_feasible:
            who = named(self.names, self.violators)
            faults.append(f"step 2 (strict dual feasibility), since {who} could enter")
        if not self.signs_match:
            who = named(self.names, self.wrong_signs)
            faults.append(f"step 3 (signs), since {who} would be zero or of the other sign")
        return f"At alpha {self.alpha:.4g} the witness fails {', and '.join(faults)}."

    def table(self) -> Table:
        others = np.delete(np.arange(len(self.z)), self.support)
        inside = np.concatenate([self.wrong_signs, np.setdiff1d(self.support, self.wrong_signs)])
        shown = [*inside[:ROWS_SHOWN], *largest_first(self.z, others)[: ROWS_SHOWN // 2]]
        rows = [
            [inputs.column_label(self.names, j), f"{self.coef[j]:.6g}", f"{self.z[j]:.4g}"]
            for j in shown
        ]
        return Table(self.finding, ["column", "coefficient", "z"], rows)


@serial_blas
def witness(
    X: Any,
    y: Any,
    signs: Any,
    alpha: float,
    *,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
) -> Witness:
    """Whether the lasso at `alpha` has one solution, with `signs`; and if not, why.

    (1) Solve the lasso on the support alone. (2) Check |zⱼ| < 1 off it. (3) Check the signs.
    The other arguments are those of `irrepresentable`.
    """
    alpha = positive_alpha(alpha)
    design = make_design(X, y, fit_intercept, standardize, sample_weight)
    support = Support(design, coefficient_vector(signs, "signs", design))
    line, columns = support.line(), support.columns
    restricted = line.least_squares - alpha * support.direction
    if (np.sign(restricted) == support.signs).all():
        z = line.leverage + line.gradient / alpha
        z[columns] = support.signs
    else:
        restricted = _lasso_on(support, line.least_squares, alpha)
        residual = design.residuals(columns, restricted[:, None])
        rounding = support.gradient_rounding(restricted, residual)
        z = rounded_to_one(design.correlate(residual)[:, 0] / alpha, rounding / alpha)
    coef, others = np.zeros(design.n_columns), support.others
    coef[columns] = restricted * design.multipliers[columns]
    violators = largest_first(z, others[np.abs(z[others]) >= 1])
    wrong_signs = columns[np.sign(restricted) != support.signs]
    return Witness(alpha, columns, coef, z, violators, wrong_signs, design.setup.names)


def positive_alpha(alpha: Any) -> float:
    if not (alpha := inputs.number(alpha, "alpha")):
        raise InputError("alpha must be above 0: with no penalty the lasso selects every column.")
    return float(alpha)


def _lasso_on(support: Support, least_squares: Floats, alpha: float) -> Floats:
    """‖y − Z₁b‖ and ‖R·b̂ − R·b‖ differ by a constant, so the square R serves as the rows."""
    rows = support.triangle * math.sqrt(len(least_squares))
    return lasso_path(rows, rows @ least_squares, alphas=[alpha], fit_intercept=False)[0].coef
