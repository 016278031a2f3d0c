"""Products with a few rows of a Gram matrix, for kernels."""

import numpy as np

from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.numerics.jit import large_subroutine


@large_subroutine
def subtract_rows(matrix: Floats, rows: Indices, weights: Floats, out: Floats) -> None:
    """out −= weights·matrix[rows, :len(out)]. Four rows share each pass over `out`."""
    last = len(rows) - 1
    for first in range(0, len(rows), 4):
        second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
        i, k, m, n = rows[first], rows[second], rows[third], rows[fourth]
        a, b = weights[first], weights[second] * (first + 1 <= last)
        c, d = weights[third] * (first + 2 <= last), weights[fourth] * (first + 3 <= last)
        for j in range(np.uintp(len(out))):
            out[j] -= a * matrix[i, j] + b * matrix[k, j] + c * matrix[m, j] + d * matrix[n, j]
