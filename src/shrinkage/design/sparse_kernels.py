"""Passes over chosen columns of a CSC matrix. Centring is a correction made afterwards."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.numerics.jit import kernel
from shrinkage.numerics.lanes import add_product, empty_block, load, splat, store


class Csc(NamedTuple):
    """Unsigned indices spare numba its test for negative ones."""

    starts: NDArray[np.uintp]
    rows: NDArray[np.uint32]
    values: Floats


@kernel
def column_sums(
    matrix: Csc, start: int, stop: int, weighted_rows: int, shares: Floats, y: Floats, out: Floats
) -> None:
    """out[:, j] = an origin, then Σ share·(d, d², d·y) for d = X[:, j] − origin.

    The origin is 0 unless every row with weight is stored.
    """
    starts, rows, values = matrix
    for j in range(start, stop):
        origin = first = second = mixed = 0.0
        if starts[j + 1] - starts[j] >= weighted_rows:
            stored = 0
            for entry in range(starts[j], starts[j + 1]):
                if shares[rows[entry]] > 0:
                    stored += 1
                    origin = values[entry]
            if stored < weighted_rows:
                origin = 0.0
        for entry in range(starts[j], starts[j + 1]):
            deviation = values[entry] - origin
            weighted = shares[rows[entry]] * deviation
            first += weighted
            second += weighted * deviation
            mixed += weighted * y[rows[entry]]
        out[0, j], out[1, j], out[2, j], out[3, j] = origin, first, second, mixed


@kernel
def correlate(
    matrix: Csc,
    start: int,
    stop: int,
    center: Floats,
    scale: Floats,
    block: Floats,
    block_sums: Floats,
    out: Floats,
) -> None:
    """out[j] = scale[j]·(X[:, j] − center[j])ᵀ·block, on eight lanes."""
    starts, rows, values = matrix
    for j in range(start, stop):
        total = splat(-center[j]) * load(block_sums, 0)
        for entry in range(starts[j], starts[j + 1]):
            total = add_product(total, splat(values[entry]), load(block, rows[entry]))
        store(out, j, total * splat(scale[j]))


@kernel
def multiply(
    matrix: Csc,
    columns: Indices,
    center: Floats,
    scale: Floats,
    root_shares: Floats,
    block: Floats,
    out: Floats,
) -> None:
    """out = root_shares·(X[:, columns] − center)·scale·block, on eight lanes."""
    starts, rows, values = matrix
    shift = splat(0.0)
    for i in range(len(out)):
        store(out, i, shift)
    for a in range(len(columns)):
        j = columns[a]
        factor = load(block, a) * splat(scale[j])
        shift = add_product(shift, splat(center[j]), factor)
        for entry in range(starts[j], starts[j + 1]):
            i = rows[entry]
            store(out, i, add_product(load(out, i), splat(values[entry]), factor))
    for i in range(len(out)):
        store(out, i, (load(out, i) - shift) * splat(root_shares[i]))


@kernel
def transpose(matrix: Csc, columns: Indices, factors: Floats) -> Csc:
    """(factors·X[:, columns])ᵀ, where `factors` has one value a row. Zero rows are left empty."""
    starts, rows, values = matrix
    ends = np.zeros(len(factors) + 2, np.uintp)
    one = np.uintp(1)
    for j in columns:
        for entry in range(starts[j], starts[j + 1]):
            if factors[rows[entry]] != 0:
                ends[rows[entry] + 2] += one
    for i in range(len(factors)):
        ends[i + 2] += ends[i + 1]
    positions, moved = np.empty(ends[-1], np.uint32), np.empty(ends[-1])
    for a in range(len(columns)):
        for entry in range(starts[columns[a]], starts[columns[a] + 1]):
            i = rows[entry]
            if factors[i] != 0:
                slot = ends[i + 1]
                positions[slot], moved[slot] = a, values[entry] * factors[i]
                ends[i + 1] = slot + one
    return Csc(ends[:-1], positions, moved)


@kernel
def gram_product(
    by_rows: Csc, start: int, stop: int, root_shares: Floats, block: Floats, out: Floats
) -> None:
    """out = MᵀM·block over some rows of M, on eight lanes, where `by_rows` is Mᵀ.

    M has one more column than is stored, which is `root_shares`.
    """
    starts, positions, values = by_rows
    zero, one, last = splat(0.0), np.uintp(1), len(block) - 1
    for a in range(len(out)):
        store(out, a, zero)
    for i in range(start, stop):
        entry, end = starts[i], starts[i + 1]
        even, odd = splat(root_shares[i]) * load(block, last), zero
        while entry + one < end:  # Two sums overlap in the processor.
            even = add_product(even, splat(values[entry]), load(block, positions[entry]))
            entry += one
            odd = add_product(odd, splat(values[entry]), load(block, positions[entry]))
            entry += one
        if entry < end:
            even = add_product(even, splat(values[entry]), load(block, positions[entry]))
        fit = even + odd
        for entry in range(starts[i], end):
            a = positions[entry]
            store(out, a, add_product(load(out, a), splat(values[entry]), fit))
        store(out, last, add_product(load(out, last), splat(root_shares[i]), fit))


@kernel
def scaled_with_shift(coefs: Floats, center: Floats, scale: Floats) -> Floats:
    """The block for `gram_product`. Its last row centres the fit."""
    block, shift = empty_block(len(coefs) + 1), splat(0.0)
    for a in range(len(coefs)):
        store(block, a, load(coefs, a) * splat(scale[a]))
        shift = add_product(shift, splat(-center[a]), load(block, a))
    store(block, len(coefs), shift)
    return block


@kernel
def add_centred(product: Floats, center: Floats, scale: Floats, out: Floats) -> None:
    """Add what `gram_product` found to `out`, centred and scaled."""
    for a in range(len(out)):
        centred = add_product(load(product, a), splat(-center[a]), load(product, len(out)))
        store(out, a, add_product(load(out, a), splat(scale[a]), centred))


@kernel
def cross_products(matrix: Csc, columns: Indices, by_rows: Csc, out: Floats) -> None:
    """Add X[:, columns]ᵀ·M to `out`, where `by_rows` is Mᵀ."""
    starts, rows, values = matrix
    row_starts, positions, row_values = by_rows
    for a in range(len(columns)):
        target = out[a]
        for entry in range(starts[columns[a]], starts[columns[a] + 1]):
            i, value = rows[entry], values[entry]
            for other in range(row_starts[i], row_starts[i + 1]):
                target[positions[other]] += value * row_values[other]
