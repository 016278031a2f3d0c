"""The optimality conditions of ridge regression and least squares: Zᵀr = λb."""

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics.arrays import Floats, Indices, spans
from shrinkage.optimality import ROUNDING

_BAND_ENTRIES = 2**15


def worst_violation(
    design: Design, columns: Indices, gradients: Floats, coefs: Floats, ridges: Floats
) -> Floats:
    """For each penalty, the largest |Zᵀr − λb| over its column's length, beyond rounding.

    The length includes √λ, as if the penalty were extra rows.
    """
    worst, length = _worst_and_length(design.norms[columns], gradients, coefs, ridges)
    return np.maximum(np.sqrt(worst) - ROUNDING * (np.sqrt(design.null_loss) + length), 0)


def _worst_and_length(
    norms: Floats, gradients: Floats, coefs: Floats, ridges: Floats
) -> tuple[Floats, Floats]:
    """A band at a time, so that the temporary arrays stay in cache."""
    worst, length = np.zeros((2, len(ridges)))
    for band in spans(len(norms), max(1, _BAND_ENTRIES // len(ridges))):
        violations = np.square(gradients[band] - ridges * coefs[band])
        violations /= norms[band, None] ** 2 + ridges
        np.maximum(worst, violations.max(axis=0), out=worst)
        length += norms[band] @ np.abs(coefs[band])
    return worst, length
