"""Judge a subset that might be the best of its size, by orthogonalising its columns.

The tree's updates only estimate values. No subset is accepted on an estimate, so a proof does not
depend on how well conditioned the columns are.
"""

import math
from typing import NamedTuple

import numpy as np

from shrinkage.numerics import cholesky
from shrinkage.numerics.arrays import Flags, Floats, Indices
from shrinkage.numerics.jit import kernel, large_subroutine, subroutine
from shrinkage.optimality import ROUNDING

# The rows of `Judge.table`: the best value and its rounding; the least that any other subset seen
# may have; and a value that a subset must beat to matter at all.
VALUE, WIDTH, RIVAL, CAP = range(4)


class Judge(NamedTuple):
    """Sizes here count only the tree's own columns, and `base` marks those forced before it.

    vectors: the tree's columns at unit length, then the response, as rows.
    noise, stretch: for each of those, its rounding, and its length before projection.
    positions: where the tree's columns stand in `supports`, which has the best of each size.
    reach: what an estimate must be under to be worth a look.
    slack: the relative and the absolute error of √(a bound).
    floor: the value of all columns. tie: the widest difference that counts as none.
    """

    vectors: Floats
    noise: Floats
    stretch: Floats
    surcharges: Floats
    positions: Indices
    base: Flags
    base_surcharge: float
    from_gram: bool
    supports: Flags
    table: Floats
    reach: Floats
    slack: tuple[float, float]
    floor: float
    tie: float
    work: Floats
    marks: Flags
    basis: Floats
    upper: Floats


@subroutine
def _set_reach(judge: Judge, first: int) -> None:
    table, exact = judge.table, False
    for size in range(first, len(judge.reach)):
        # Nothing beats a subset that fits as well as all columns do, nor any larger one.
        exact |= table[VALUE, size] - min(table[WIDTH, size] / 8, judge.tie) <= judge.floor
        limit = min(table[CAP, size], table[VALUE, size] + table[WIDTH, size])
        limit -= judge.base_surcharge
        widened = (math.sqrt(max(limit, 0.0)) * (1 + judge.slack[0]) + judge.slack[1]) ** 2
        judge.reach[size] = -np.inf if exact or limit < 0 else widened


@kernel
def refresh_reach(judge: Judge) -> None:
    _set_reach(judge, 0)


@subroutine
def _value(judge: Judge, chosen: Indices) -> tuple[float, float]:
    """The subset's value and its rounding, by modified Gram–Schmidt. Infinite if dependent."""
    basis, upper, size, last = judge.basis, judge.upper, len(chosen), len(judge.vectors) - 1
    coef, value = upper[-1], judge.base_surcharge
    for position in range(size + 1):
        vector = basis[position]
        source = judge.vectors[chosen[position] if position < size else last]
        for i in range(len(vector)):
            vector[i] = source[i]
        for earlier in range(position):
            unit, product = basis[earlier], 0.0
            for i in range(len(vector)):
                product += unit[i] * vector[i]
            for i in range(len(vector)):
                vector[i] -= product * unit[i]
            upper[earlier, position] = product
        squares = 0.0
        for i in range(len(vector)):
            squares += vector[i] * vector[i]
        upper[position, position] = math.sqrt(squares)
        if position == size:
            break
        if cholesky.is_rounding(upper, chosen, position, judge.noise, coef):
            return np.inf, 0.0
        for i in range(len(vector)):
            vector[i] *= 1 / upper[position, position]
        value += judge.surcharges[chosen[position]]

    for i in range(size):
        coef[i] = upper[i, size]
    cholesky.solve_up(upper, size, coef)
    length, residual = judge.stretch[last], upper[size, size]
    for i in range(size):
        length += abs(coef[i]) * judge.stretch[chosen[i]]
    spread = length if judge.from_gram else 2 * residual + ROUNDING * length
    return value + residual * residual, ROUNDING * length * spread


@large_subroutine
def offer(judge: Judge, chosen: Indices) -> None:
    size, marks, table = len(chosen), judge.marks, judge.table
    best = judge.supports[size]
    for j in range(len(marks)):
        marks[j] = judge.base[j]
    for j in chosen:
        marks[judge.positions[j]] = True
    differs = 0
    while differs < len(marks) and marks[differs] == best[differs]:
        differs += 1
    judge.work[0] -= len(marks)
    if differs == len(marks) and table[VALUE, size] < np.inf:
        return
    judge.work[0] -= 100 + size * size * (8 + judge.basis.shape[1] / 4)
    value, width = _value(judge, chosen)
    if value == np.inf:
        return
    tie = min(width + table[WIDTH, size], judge.tie)
    has_lower_column = differs < len(marks) and marks[differs]
    if value < table[VALUE, size] + (tie if has_lower_column else -tie):
        value, table[VALUE, size] = table[VALUE, size], value
        width, table[WIDTH, size] = table[WIDTH, size], width
        for j in range(len(marks)):
            best[j] = marks[j]
        _set_reach(judge, size)
    table[RIVAL, size] = min(table[RIVAL, size], value - width)
