"""The order in which a backward search drops columns.

The response is the last column of the factor, so rotations carry it along. Dropping column j
raises RSS/n by bⱼ²/Hⱼⱼ, where H is the inverse Gram matrix.
"""

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics import cholesky, lapack
from shrinkage.numerics.arrays import Flags, Floats, Indices, column_dots
from shrinkage.numerics.jit import kernel, subroutine
from shrinkage.numerics.threads import stop_if_cancelled
from shrinkage.optimality import ROUNDING
from shrinkage.regression.support_fits import independent_triangle

_WORK_PER_CALL = 3e8
_CANCELLED = 1e-5  # A diagonal entry that has fallen this far is computed afresh.


def backward_order(design: Design, forced: Indices) -> Indices:
    """The independent columns, the last to be dropped first. Dependent ones would go at no cost."""
    columns = np.concatenate([forced, np.setdiff1d(design.live, forced)])
    columns, upper = independent_triangle(design, columns)
    size = len(columns)
    if not size:
        return columns
    inverse = lapack.inverse_triangle(upper[:size, :size]).T
    diagonal = np.tile(column_dots(inverse, inverse), (2, 1))
    order, dropped = np.arange(size + 1), np.arange(size)
    kept, length = np.arange(size) < len(forced), np.sqrt(design.null_loss)
    while size > len(forced):
        stop_if_cancelled()
        stop = max(len(forced), size - 1 - int(_WORK_PER_CALL / size**2))
        _drop(upper, order, size, stop, diagonal, kept, design.norms[columns], length, dropped)
        size = stop
    return columns[dropped]


@subroutine
def _inverse_column(upper: Floats, size: int, position: int, out: Floats) -> None:
    for i in range(size):
        out[i] = i == position
    cholesky.solve(upper, size, out)


@kernel
def _drop(
    upper: Floats,
    order: Indices,
    start: int,
    stop: int,
    diagonal: Floats,
    kept: Flags,
    norms: Floats,
    length: float,
    dropped: Indices,
) -> None:
    """Shrink from `start` columns to `stop`. `diagonal` has H's, now and as last computed."""
    coef, column = np.empty(start + 1), np.empty(start + 1)
    for size in range(start, stop, -1):
        for i in range(size):
            coef[i] = upper[i, size]
        cholesky.solve_up(upper, size, coef)
        floor, least = ROUNDING * length, np.inf
        for i in range(size):
            floor += ROUNDING * abs(coef[i]) * norms[order[i]]
            coef[i] = np.inf if kept[order[i]] else abs(coef[i]) / np.sqrt(diagonal[0, order[i]])
            least = min(least, coef[i])
        position = size - 1  # Of tied columns the highest goes, so that the lowest stays.
        while coef[position] > least * (1 + 1e-11) + floor:
            position -= 1
        dropped[size - 1] = order[position]

        _inverse_column(upper, size, position, column)
        for i in range(size):
            diagonal[0, order[i]] -= column[i] * column[i] / column[position]
        upper[size, size] = max(abs(upper[size, size]), 1e-140)
        cholesky.remove(upper, order, size + 1, position, column)
        for i in range(size - 1):
            if diagonal[0, order[i]] < _CANCELLED * diagonal[1, order[i]]:
                _inverse_column(upper, size - 1, i, column)
                diagonal[0, order[i]] = diagonal[1, order[i]] = column[i]
