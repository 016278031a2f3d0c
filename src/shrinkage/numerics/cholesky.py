"""An updatable Cholesky factor: UᵀU = gram[order, order] + diag(ridge[order]).

`upper` holds U in its leading `size` rows and columns. Rows are contiguous, so solves, rotations
and the elimination of new columns all stream through memory.
"""

import math

import numpy as np

from shrinkage.numerics.arrays import Flags, Floats, Indices
from shrinkage.numerics.jit import large_subroutine, subroutine
from shrinkage.numerics.lanes import LANES, add_product, load, splat, store

# A column counts as dependent when less than this share of its squared length is its own.
WEAK_PIVOT = 1e-10
_SMALLEST_PIVOT = 1e-15
# Unsigned indices spare each access the check for a negative one.
_ZERO, _ONE, _TWO, _THREE, _FOUR = np.arange(5, dtype=np.uintp)


@subroutine
def eliminate(
    upper: Floats, order: Indices, size: int, gram: Floats, entering: Indices, block: Floats
) -> None:
    """Set column c of the eight-lane `block` to U⁻ᵀ·gram[order, entering[c]]."""
    for i in range(size):
        store(block, i, splat(0.0))
    for lane in range(len(entering)):
        source = gram[entering[lane]]
        for i in range(size):
            block[i, lane] = source[order[i]]
    for first in range(0, size, 4):
        stop = min(first + 4, size)
        for i in range(first, stop):
            solved = load(block, i) * splat(1.0 / upper[i, i])
            store(block, i, solved)
            for below in range(i + 1, stop):
                store(
                    block, below, add_product(load(block, below), splat(-upper[i, below]), solved)
                )
        if stop == size:
            break
        minus = splat(-1.0)
        a, b = minus * load(block, first), minus * load(block, first + 1)
        c, d = minus * load(block, first + 2), minus * load(block, first + 3)
        row_a, row_b = upper[first], upper[first + 1]
        row_c, row_d = upper[first + 2], upper[first + 3]
        for rest in range(np.uintp(stop), np.uintp(size)):
            total = add_product(load(block, rest), splat(row_a[rest]), a)
            total = add_product(total, splat(row_b[rest]), b)
            total = add_product(total, splat(row_c[rest]), c)
            store(block, rest, add_product(total, splat(row_d[rest]), d))


@large_subroutine
def append(
    upper: Floats,
    order: Indices,
    size: int,
    gram: Floats,
    ridge: Floats,
    entering: Indices,
    force_first: bool,
    block: Floats,
) -> int:
    """Append up to eight columns, skipping dependent ones, and return the new size.

    A forced column that is dependent gets a tiny pivot. A solve then points far along the null
    direction, which is the way to swap it for a column already there. `block` is scratch space
    with at least size + 16 rows.
    """
    eliminate(upper, order, size, gram, entering, block)
    count, start = len(entering), size
    schur = block[start + LANES :]
    for lane in range(count):
        total = splat(0.0)
        for i in range(np.uintp(start)):
            total = add_product(total, splat(block[i, lane]), load(block, i))
        store(schur, lane, total)
        for other in range(count):
            schur[lane, other] = gram[entering[lane], entering[other]] - schur[lane, other]

    for lane in range(count):
        column = entering[lane]
        length = gram[column, column] + ridge[column]
        pivot = schur[lane, lane] + ridge[column]
        weak = pivot <= WEAK_PIVOT * length
        if weak and not (force_first and lane == 0):
            continue
        root = math.sqrt(max(abs(pivot), _SMALLEST_PIVOT * length))
        for i in range(np.uintp(size)):
            upper[i, size] = block[i, lane]
        upper[size, size] = root
        order[size] = column
        row = load(schur, lane) * splat(1.0 / root)
        store(block, size, row)
        for later in range(lane + 1, count):
            store(schur, later, add_product(load(schur, later), splat(-block[size, later]), row))
        size += 1
        if weak:  # Later columns would divide rounding noise by that pivot.
            break
    return size


@subroutine
def is_weak(upper: Floats, order: Indices, position: int, gram: Floats, ridge: Floats) -> bool:
    """Whether the column at `position` depends on those before it."""
    column = order[position]
    return upper[position, position] ** 2 <= WEAK_PIVOT * (gram[column, column] + ridge[column])


@large_subroutine
def remove(upper: Floats, order: Indices, size: int, position: int, carry: Floats) -> None:
    """Delete the column at `position` by Givens rotations. `carry` is scratch space."""
    for i in range(position + 1):
        row = upper[i, position:size]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for j in range(position, size - 1):
        carry[j] = upper[position, j]
        order[j] = order[j + 1]
    for i in range(position, size - 1):
        source, target, rest = upper[i + 1, i + 1 : size], upper[i, i:size], carry[i:size]
        inverse = 1.0 / math.sqrt(source[0] * source[0] + rest[0] * rest[0])
        cosine, sine = source[0] * inverse, rest[0] * inverse
        for j in range(len(source)):
            kept, carried = source[j], rest[j]
            target[j] = cosine * kept + sine * carried
            rest[j] = cosine * carried - sine * kept


# In both solves four rows at a time share each pass over the vector. Multiplying by a reciprocal
# keeps the slow divisions out of the chain of dependent operations.


@large_subroutine
def solve_down(upper: Floats, size: int, vector: Floats) -> None:
    """Overwrite `vector` with U⁻ᵀ·vector. Leading zeros cost nothing."""
    blocked = np.uintp(size - size % 4)
    for i in range(_ZERO, blocked, _FOUR):
        k, m, n = i + _ONE, i + _TWO, i + _THREE
        a = vector[i] * (1 / upper[i, i])
        b = (vector[k] - a * upper[i, k]) * (1 / upper[k, k])
        c = (vector[m] - a * upper[i, m] - b * upper[k, m]) * (1 / upper[m, m])
        d = (vector[n] - a * upper[i, n] - b * upper[k, n] - c * upper[m, n]) * (1 / upper[n, n])
        vector[i], vector[k], vector[m], vector[n] = a, b, c, d
        if a != 0 or b != 0 or c != 0 or d != 0:
            for j in range(i + _FOUR, np.uintp(size)):
                vector[j] -= a * upper[i, j] + b * upper[k, j] + c * upper[m, j] + d * upper[n, j]
    for i in range(blocked, np.uintp(size)):
        vector[i] *= 1 / upper[i, i]
        for j in range(i + _ONE, np.uintp(size)):
            vector[j] -= vector[i] * upper[i, j]


@large_subroutine
def solve_up(upper: Floats, size: int, vector: Floats) -> None:
    """Overwrite `vector` with U⁻¹·vector."""
    for first in range(size - 4, -1, -4):
        i = np.uintp(first)
        k, m, n = i + _ONE, i + _TWO, i + _THREE
        a = b = c = d = 0.0
        for j in range(i + _FOUR, np.uintp(size)):
            a += upper[i, j] * vector[j]
            b += upper[k, j] * vector[j]
            c += upper[m, j] * vector[j]
            d += upper[n, j] * vector[j]
        d = (vector[n] - d) * (1 / upper[n, n])
        c = (vector[m] - c - d * upper[m, n]) * (1 / upper[m, m])
        b = (vector[k] - b - d * upper[k, n] - c * upper[k, m]) * (1 / upper[k, k])
        a = (vector[i] - a - d * upper[i, n] - c * upper[i, m] - b * upper[i, k]) * (
            1 / upper[i, i]
        )
        vector[i], vector[k], vector[m], vector[n] = a, b, c, d
    for row in range(size % 4 - 1, -1, -1):
        rest = vector[row]
        for j in range(np.uintp(row + 1), np.uintp(size)):
            rest -= upper[row, j] * vector[j]
        vector[row] = rest * (1 / upper[row, row])


@subroutine
def solve(upper: Floats, size: int, vector: Floats) -> None:
    """Overwrite `vector` with (UᵀU)⁻¹·vector."""
    solve_down(upper, size, vector)
    solve_up(upper, size, vector)


@subroutine
def append_one(
    upper: Floats,
    order: Indices,
    size: int,
    gram: Floats,
    ridge: float,
    column: int,
    vector: Floats,
) -> float:
    """Write `column` at position `size`, and return its pivot over its squared length.

    The caller keeps it by counting it. `vector` is scratch space.
    """
    source = gram[column]
    for i in range(size):
        vector[i] = source[order[i]]
    solve_down(upper, size, vector)
    length = pivot = source[column] + ridge
    for i in range(size):
        upper[i, size] = vector[i]
        pivot -= vector[i] * vector[i]
    upper[size, size], order[size] = math.sqrt(max(pivot, _SMALLEST_PIVOT * length)), column
    return pivot / length


@subroutine
def match(
    upper: Floats, order: Indices, size: int, gram: Floats, ridge: Floats, wanted: Flags,
    queue: Indices, block: Floats,
) -> tuple[int, int]:  # fmt: skip
    """Make the factor that of the `wanted` columns. Returns its size and how many were dependent.

    `queue` and `block` are scratch space, for one more than all columns and as for `append`.
    """
    for j in range(len(wanted)):
        queue[j] = wanted[j]
    for position in range(size - 1, -1, -1):
        queue[order[position]] = 0
        if not wanted[order[position]]:
            remove(upper, order, size, position, upper[size - 1])  # Its lower part is unused.
            size -= 1
    missing = 0
    for j in range(len(wanted)):
        if queue[j]:
            queue[missing] = j
            missing += 1
    goal = size + missing
    for first in range(0, missing, LANES):
        batch = queue[first : min(first + LANES, missing)]
        size = append(upper, order, size, gram, ridge, batch, first < 0, block)
    return size, goal - size


@subroutine
def is_rounding(
    upper: Floats, order: Indices, position: int, rounding: Floats, vector: Floats
) -> bool:
    """For a factor made by QR: whether a column differs from those before it only by `rounding`."""
    for i in range(position):
        vector[i] = upper[i, position]
    solve_up(upper, position, vector)
    noise = rounding[order[position]] ** 2
    for i in range(position):
        noise += (vector[i] * rounding[order[i]]) ** 2
    return upper[position, position] ** 2 <= noise
