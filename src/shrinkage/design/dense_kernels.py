"""Passes over a dense X, stored by columns or by rows.

They centre before they multiply, unless told otherwise. X is float64 or float32.
All arithmetic is in float64.
"""

import numpy as np
from numba import carray

from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.numerics.jit import kernel, subroutine
from shrinkage.numerics.lanes import (
    LANES,
    TILE,
    add_product,
    load,
    prefetch,
    splat,
    store,
    tile_memory,
)

_AHEAD = 256  # Entries between a prefetch and its use.


@kernel
def sums_by_columns(
    columns: Floats, start: int, stop: int, pivot: int, shares: Floats, y: Floats, out: Floats
) -> None:
    """out[:, j] = the origin X[pivot, j], then Σ share·(d, d², d·y) for d = X[:, j] − origin."""
    for j in range(start, stop):
        column = columns[j]
        origin = np.float64(column[pivot])
        first = second = mixed = 0.0
        for i in range(len(column)):
            deviation = column[i] - origin
            weighted = shares[i] * deviation
            first += weighted
            second += weighted * deviation
            mixed += weighted * y[i]
        out[0, j], out[1, j], out[2, j], out[3, j] = origin, first, second, mixed


@kernel
def sums_by_rows(
    rows: Floats, start: int, stop: int, pivot: int, shares: Floats, y: Floats, out: Floats
) -> None:
    """As `sums_by_columns`."""
    width, last = stop - start, len(rows) - 1
    origin = np.empty(width)
    for j in range(width):
        out[0, start + j] = origin[j] = rows[pivot, start + j]
    first, second, mixed = np.zeros(width), np.zeros(width), np.zeros(width)
    for top in range(0, len(rows), 256):  # Summing in runs keeps rounding from building up.
        for a in range(top, min(top + 256, len(rows)), 4):  # Four rows share a pass over the sums.
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            row_a, row_b = rows[a, start:stop], rows[b, start:stop]
            row_c, row_d = rows[c, start:stop], rows[d, start:stop]
            sa, sb, sc, sd = (
                shares[a],
                shares[b] * (b > a),
                shares[c] * (c > b),
                shares[d] * (d > c),
            )
            ya, yb, yc, yd = y[a], y[b], y[c], y[d]
            for j in range(width):
                da, db = row_a[j] - origin[j], row_b[j] - origin[j]
                dc, dd = row_c[j] - origin[j], row_d[j] - origin[j]
                wa, wb, wc, wd = sa * da, sb * db, sc * dc, sd * dd
                first[j] += wa + wb + wc + wd
                second[j] += wa * da + wb * db + wc * dc + wd * dd
                mixed[j] += wa * ya + wb * yb + wc * yc + wd * yd
        for j in range(width):
            out[1, start + j] += first[j]
            out[2, start + j] += second[j]
            out[3, start + j] += mixed[j]
            first[j] = second[j] = mixed[j] = 0.0


@subroutine
def _add_columns(
    columns: Floats, first: int, stop: int, center: Floats, late: bool, block: Floats, sums: Floats
) -> None:
    for i in range(np.uintp(len(block))):
        prefetch(columns, first + TILE, np.intp(i) * TILE + _AHEAD)
        factor = load(block, i)
        for t in range(TILE):
            j = np.uintp(min(first + t, stop - 1))  # The last tile repeats a column.
            entry = splat(columns[j, i]) if late else splat(columns[j, i]) - splat(center[j])
            store(sums, t, add_product(load(sums, t), entry, factor))


@kernel
def correlate_by_columns(
    columns: Floats, start: int, stop: int, center: Floats, scale: Floats, late: bool,
    block: Floats, block_sums: Floats, out: Floats,
) -> None:  # fmt: skip
    """out[j] = scale[j]·(X[:, j] − center[j])ᵀ·block, on eight lanes.

    late: centre afterwards, which is quicker.
    """
    sums = carray(tile_memory(), (TILE, LANES))
    shift = load(block_sums, 0) * splat(-1.0 if late else 0.0)
    for first in range(start, stop, TILE):
        for t in range(TILE):
            store(sums, t, shift * splat(center[min(first + t, stop - 1)]))
        if late:  # Each branch is compiled for its own case.
            _add_columns(columns, first, stop, center, True, block, sums)
        else:
            _add_columns(columns, first, stop, center, False, block, sums)
        for t in range(TILE):
            j = np.uintp(min(first + t, stop - 1))
            store(out, j, load(sums, t) * splat(scale[j]))


@subroutine
def _add_rows(
    rows: Floats, first: int, stride: int, left: int, right: int, center: Floats, late: bool,
    factors: Floats, out: Floats,
) -> None:  # fmt: skip
    for column in range(np.uintp(left), np.uintp(right)):
        ahead = first + (np.intp(column) & (TILE - 1)) * stride
        prefetch(rows, ahead, np.intp(column) + _AHEAD)
        total, origin = load(out, column), splat(center[column])
        for t in range(TILE):
            entry = splat(rows[np.uintp(min(first + t * stride, len(rows) - 1)), column])
            total = add_product(total, entry if late else entry - origin, load(factors, t))
        store(out, column, total)


@kernel
def correlate_by_rows(
    rows: Floats, start: int, stop: int, center: Floats, scale: Floats, late: bool,
    block: Floats, block_sums: Floats, out: Floats,
) -> None:  # fmt: skip
    """As `correlate_by_columns`."""
    factors = carray(tile_memory(), (TILE, LANES))
    stride, zero = (len(rows) + TILE - 1) // TILE, splat(0.0)
    shift = load(block_sums, 0) * splat(-1.0 if late else 0.0)
    for left in range(start, stop, 8192):  # The sums of this many columns stay in cache.
        right = min(left + 8192, stop)
        for j in range(left, right):
            store(out, j, shift * splat(center[j]))
        for first in range(stride):
            for t in range(TILE):
                row = first + t * stride
                store(factors, t, load(block, row) if row < len(rows) else zero)
            if late:
                _add_rows(rows, first, stride, left, right, center, True, factors, out)
            else:
                _add_rows(rows, first, stride, left, right, center, False, factors, out)
        for j in range(left, right):
            store(out, j, load(out, j) * splat(scale[j]))


@kernel
def times_vector(
    storage: Floats, by_columns: bool, start: int, center: Floats, coef: Floats, out: Floats
) -> None:
    """out = (X[start : start + len(out)] − center)·coef"""
    if not by_columns:
        for i in range(len(out)):
            row, total = storage[start + i], 0.0
            for j in range(len(coef)):
                total += (row[j] - center[j]) * coef[j]
            out[i] = total
        return
    for i in range(len(out)):
        out[i] = 0.0
    for j in range(len(coef)):
        column, origin, factor = storage[j, start:], center[j], coef[j]
        for i in range(len(out) if factor else 0):
            out[i] += (column[i] - origin) * factor


@kernel
def gather(
    storage: Floats,
    by_columns: bool,
    rows: Indices,
    columns: Indices,
    center: Floats,
    scale: Floats,
    root_shares: Floats,
    out: Floats,
) -> None:
    """Copy chosen entries, centred, scaled and weighted, into `out`, laid out like `storage`."""
    outer, inner = (columns, rows) if by_columns else (rows, columns)
    outer_scale, inner_scale = (scale, root_shares) if by_columns else (root_shares, scale)
    shifts, factors = np.empty(len(inner)), np.empty(len(inner))
    consecutive = len(inner) > 0
    for b in range(len(inner)):
        shifts[b] = 0.0 if by_columns else center[inner[b]]
        factors[b] = inner_scale[inner[b]]
        consecutive &= inner[b] == inner[0] + b
    for a in range(len(outer)):
        source, target = storage[outer[a]], out[a]
        shift, factor = center[outer[a]] if by_columns else 0.0, outer_scale[outer[a]]
        if consecutive:
            source = source[inner[0] :]
            for b in range(len(inner)):
                target[b] = (source[b] - (shift + shifts[b])) * (factor * factors[b])
        else:
            following = outer[min(a + 1, len(outer) - 1)]
            for b in range(len(inner)):
                prefetch(storage, following, inner[b])
                entry = source[np.uintp(inner[b])]
                target[b] = (entry - (shift + shifts[b])) * (factor * factors[b])


@kernel
def centre_and_scale(products: Floats, n_rows: int, center: Floats, scale: Floats) -> None:
    """Turn XᵀX into ZᵀZ, in place."""
    share = 1 / n_rows
    for i in range(len(center)):
        for j in range(len(center)):
            centred = products[i, j] * share - center[i] * center[j]
            products[i, j] = centred * (scale[i] * scale[j])
