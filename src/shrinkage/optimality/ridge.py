"""The optimality conditions of ridge regression and least squares: Zᵀr = λb."""

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.optimality import ROUNDING


def worst_violation(
    design: Design, columns: Indices, gradients: Floats, coefs: Floats, ridges: Floats
) -> Floats:
    """For each penalty, the largest |Zᵀr − λb| over its column's length, beyond rounding.

    The length includes √λ, as if the penalty were extra rows.
    """
    norms = design.norms[columns]
    violations = np.square(gradients - ridges * coefs)
    violations /= norms[:, None] ** 2 + ridges
    floor = ROUNDING * (np.sqrt(design.null_loss) + norms @ np.abs(coefs))
    return np.maximum(np.sqrt(violations.max(axis=0, initial=0)) - floor, 0)
