"""Singular value decompositions that do not depend on the units of the columns."""

import numpy as np

from shrinkage.numerics import lapack
from shrinkage.numerics.arrays import Floats, ratio
from shrinkage.numerics.threads import large_call

# Past this ratio of column lengths, the usual SVD loses the short columns to rounding.
_GRADED = 1e6


def svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    flops = 12 * matrix.size * min(matrix.shape)
    return large_call(lambda: np.linalg.svd(matrix, full_matrices=False), flops)


def independent_part(matrix: Floats, rounding: Floats) -> tuple[Floats, Floats, Floats]:
    """The SVD of matrix / rounding, without the directions that rounding alone could explain."""
    left, singular, right = svd(ratio(matrix, rounding))
    rank = np.count_nonzero(singular > 1)
    return left[:, :rank], singular[:rank], right[:rank]


def graded_svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """The SVD of a wide or square matrix of full row rank, accurate in its smallest values too."""
    lengths = np.linalg.norm(matrix, axis=0)
    if not matrix.size or lengths.max() <= _GRADED * lengths[lengths > 0].min():
        return svd(matrix)
    try:
        right, singular, left = lapack.jacobi_svd(matrix.T)
    except np.linalg.LinAlgError:
        return svd(matrix)
    return left, singular, right.T
