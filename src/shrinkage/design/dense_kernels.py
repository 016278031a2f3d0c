"""Passes over a dense X, stored by columns or by rows. Centres are subtracted before multiplying.

The products stream four distant parts of the matrix at once, and prefetch for each in turn.
"""

import numpy as np

from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.numerics.jit import kernel
from shrinkage.numerics.lanes import add_product, load, prefetch, splat, store

_AHEAD = 400  # Entries between a prefetch and its use.


@kernel
def sums_by_columns(
    columns: Floats, start: int, stop: int, pivot: int, shares: Floats, y: Floats, out: Floats
) -> None:
    """out[:, j] = the origin X[pivot, j], then Σ share·(d, d², d·y) for d = X[:, j] − origin."""
    for j in range(start, stop):
        column = columns[j]
        origin = column[pivot]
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
    width = stop - start
    origin = rows[pivot, start:stop]
    for j in range(width):
        out[0, start + j] = origin[j]
    first, second, mixed = np.zeros(width), np.zeros(width), np.zeros(width)
    for top in range(0, len(rows), 256):  # Summing in runs keeps rounding from building up.
        for i in range(top, min(top + 256, len(rows))):
            row, share, value = rows[i, start:stop], shares[i], y[i]
            for j in range(width):
                deviation = row[j] - origin[j]
                weighted = share * deviation
                first[j] += weighted
                second[j] += weighted * deviation
                mixed[j] += weighted * value
        for j in range(width):
            out[1, start + j] += first[j]
            out[2, start + j] += second[j]
            out[3, start + j] += mixed[j]
            first[j] = second[j] = mixed[j] = 0.0


@kernel
def correlate_by_columns(
    columns: Floats,
    start: int,
    stop: int,
    center: Floats,
    scale: Floats,
    block: Floats,
    out: Floats,
) -> None:
    """out[j] = scale[j]·(X[:, j] − center[j])ᵀ·block, on eight lanes."""
    quarter, last = (stop - start + 3) // 4, stop - 1
    for j in range(start, start + quarter):
        k, m, n = min(j + quarter, last), min(j + 2 * quarter, last), min(j + 3 * quarter, last)
        a = b = c = d = splat(0.0)
        for i in range(np.uintp(len(block))):
            prefetch(columns, j + (np.intp(i) & 3) * quarter, np.intp(i) + _AHEAD)
            factor = load(block, i)
            a = add_product(a, splat(columns[j, i]) - splat(center[j]), factor)
            b = add_product(b, splat(columns[k, i]) - splat(center[k]), factor)
            c = add_product(c, splat(columns[m, i]) - splat(center[m]), factor)
            d = add_product(d, splat(columns[n, i]) - splat(center[n]), factor)
        store(out, j, a * splat(scale[j]))
        store(out, k, b * splat(scale[k]))
        store(out, m, c * splat(scale[m]))
        store(out, n, d * splat(scale[n]))


@kernel
def correlate_by_rows(
    rows: Floats, start: int, stop: int, center: Floats, scale: Floats, block: Floats, out: Floats
) -> None:
    """As `correlate_by_columns`."""
    quarter, last, zero = (len(rows) + 3) // 4, len(rows) - 1, splat(0.0)
    for left in range(start, stop, 8192):  # The sums of this many columns stay in cache.
        right = min(left + 8192, stop)
        for j in range(left, right):
            store(out, j, zero)
        for i in range(quarter):
            k, m, n = i + quarter, i + 2 * quarter, i + 3 * quarter
            a = load(block, i)
            b = load(block, k) if k <= last else zero
            c = load(block, m) if m <= last else zero
            d = load(block, n) if n <= last else zero
            k, m, n = min(k, last), min(m, last), min(n, last)
            for column in range(np.uintp(left), np.uintp(right)):
                prefetch(rows, i + (np.intp(column) & 3) * quarter, np.intp(column) + _AHEAD)
                shift = splat(center[column])
                total = add_product(load(out, column), splat(rows[i, column]) - shift, a)
                total = add_product(total, splat(rows[k, column]) - shift, b)
                total = add_product(total, splat(rows[m, column]) - shift, c)
                store(out, column, add_product(total, splat(rows[n, column]) - shift, d))
        for j in range(left, right):
            store(out, j, load(out, j) * splat(scale[j]))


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
            for b in range(len(inner)):
                entry = source[np.uintp(inner[b])]
                target[b] = (entry - (shift + shifts[b])) * (factor * factors[b])
