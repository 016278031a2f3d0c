"""Reduce one block of rows to the moments of each fold, in one sweep.

A band of rows at a time is shifted, weighted and sorted by fold into a buffer that stays in cache.
With a column of ones and a column for y, one product then gives all of a fold's sums.
"""

from typing import Any

import numpy as np
from numba import carray

from shrinkage.design.precomputed import Moments, triangle_of
from shrinkage.inputs import Names, is_sparse
from shrinkage.numerics.arrays import Floats, Indices, read_only, spans
from shrinkage.numerics.bands import BLOCK_ENTRIES
from shrinkage.numerics.jit import kernel
from shrinkage.numerics.lanes import (
    LANES,
    TILE,
    add_product,
    empty_block,
    load,
    splat,
    store,
    tile_memory,
)

_SAMPLED = 128  # Rows whose mean is a fold's first shift.
_NARROW = 256  # Up to this width BLAS spends most of its time packing, and our kernel is faster.
_FAR = 4.0  # A shift this many spreads from the mean would cost four bits, and is replaced.


def reduce_rows(
    X: Any, y: Floats, weights: Floats | None, folds: Indices | None, names: Names, factor: bool
) -> list[Moments | None]:
    """The moments of folds 0, 1, ...: None for one with no weight. NaN in the data stays NaN."""
    X = X.tocsr() if is_sparse(X) else X
    weights = np.ones(len(y)) if weights is None else weights
    folds = np.zeros(len(y), np.intp) if folds is None else folds
    sample, counts = _first_rows(read_only(folds), read_only(weights), folds.max() + 1)
    totals = np.bincount(folds, weights)
    origins = np.zeros((len(counts), X.shape[1] + 1))
    with np.errstate(all="ignore"):
        for fold in np.flatnonzero(counts):
            rows = sample[fold, : counts[fold]]
            values = np.column_stack([_dense(X[rows]), y[rows]])
            origins[fold] = values[0] + (values - values[0]).mean(axis=0)  # Exact for a constant.
        for _ in range(2):
            sums = _sweep(X, y, np.sqrt(weights), folds, origins, factor)
            found = [
                Moments(
                    float(totals[k]),
                    int(count),
                    origins[k].copy(),
                    *_centred(sums[k], names, factor),
                )
                if count
                else None
                for k, count in enumerate(counts)
            ]
            far = [(k, part) for k, part in enumerate(found) if part is not None and _is_far(part)]
            if not far:
                break
            for k, part in far:
                origins[k] += part.offset
    return found


def _dense(rows: Any) -> Floats:
    return read_only(np.ascontiguousarray(rows.toarray() if is_sparse(rows) else rows, np.float64))


def _is_far(moments: Moments) -> bool:
    return bool((moments.offset**2 > _FAR**2 * moments.covariance.diagonal()).any())


def _sweep(
    X: Any, y: Floats, root_weights: Floats, folds: Indices, origins: Floats, factor: bool
) -> list[Floats]:
    """For each fold, AᵀA or the R of A, where A = √weights·[1, [X, y] − origin]."""
    count, width = len(origins), origins.shape[1] + 1
    least = count * (4 * width if factor else 512)  # So that the products are worth their calls.
    height = min(
        len(y), max(BLOCK_ENTRIES // width, min(least, 16 * BLOCK_ENTRIES // width), width)
    )
    lanes = -(-width // LANES)
    buffer = empty_block(height * lanes).reshape(height, -1)
    buffer[:, width:] = 0
    y, folds, by_kernel = read_only(y), read_only(folds), TILE == LANES and width <= _NARROW
    sums = [np.zeros((0, width) if factor else (lanes * LANES,) * 2) for _ in range(count)]
    for band in spans(len(y), height):
        edges = _deal(_dense(X[band]), y[band], root_weights[band], folds[band], origins, buffer)
        for fold in np.flatnonzero(edges[1:] > edges[:-1]):
            rows = buffer[edges[fold] : edges[fold + 1]]
            if factor:
                sums[fold] = triangle_of(sums[fold], rows[:, :width])
            elif by_kernel:
                _add_products(rows, sums[fold])
            else:
                sums[fold] += rows.T @ rows
    if factor:
        return sums
    lower = np.tri(width, dtype=bool)
    return [np.where(lower, total[:width, :width], total[:width, :width].T) for total in sums]


def _centred(
    sums: Floats, names: Names, factor: bool
) -> tuple[Floats, Floats, Names, Floats | None]:
    """The fields of `Moments` from `offset` on."""
    offset = sums[0, 1:] / sums[0, 0]
    if factor:
        root = sums[1:, 1:] / abs(sums[0, 0])
        return offset, root.T @ root, names, root
    covariance = sums[1:, 1:] / sums[0, 0] - np.outer(offset, offset)
    np.fill_diagonal(covariance, covariance.diagonal().clip(0))
    return offset, covariance, names, None


@kernel
def _first_rows(folds: Indices, weights: Floats, count: int) -> tuple[Indices, Indices]:
    """Each fold's first rows with weight, and how many such rows it has in all."""
    sample, counts = np.empty((count, _SAMPLED), np.intp), np.zeros(count, np.intp)
    for i in range(len(folds)):
        if weights[i] > 0:
            if counts[folds[i]] < _SAMPLED:
                sample[folds[i], counts[folds[i]]] = i
            counts[folds[i]] += 1
    return sample, counts


@kernel
def _deal(
    X: Floats, y: Floats, root_weights: Floats, folds: Indices, origins: Floats, out: Floats
) -> Indices:
    """Write the rows of A to `out`, fold after fold. Returns where each fold starts and ends."""
    edges, width = np.zeros(len(origins) + 2, np.intp), X.shape[1]
    for fold in folds:
        edges[fold + 2] += 1
    for fold in range(len(origins)):
        edges[fold + 2] += edges[fold + 1]
    for i in range(len(X)):
        fold, root = folds[i], root_weights[i]
        place = edges[fold + 1]
        edges[fold + 1] += 1
        source, origin, target = X[i], origins[fold], out[place, 1:]
        for j in range(np.uintp(width)):
            target[j] = (source[j] - origin[j]) * root
        out[place, 0], target[width] = root, (y[i] - origin[width]) * root
    return edges[:-1]


@kernel
def _add_products(rows: Floats, out: Floats) -> None:
    """Add the lower triangle of rowsᵀ·rows to `out`. It needs registers for sixteen sums."""
    lanes = rows.shape[1] // LANES
    source, target = rows.reshape(-1, LANES), out.reshape(-1, LANES)
    left, right = carray(tile_memory(), (TILE, LANES)), carray(tile_memory(), (TILE, LANES))
    for top in range(0, len(rows), 128):
        for first in range(0, rows.shape[1], TILE):
            for lane in range(0, first // LANES + 1, 2):
                other = min(lane + 1, lanes - 1)
                for t in range(TILE):
                    store(left, t, splat(0.0))
                    store(right, t, splat(0.0))
                for i in range(top, min(top + 128, len(rows))):
                    a, b = load(source, i * lanes + lane), load(source, i * lanes + other)
                    for t in range(TILE):
                        entry = splat(rows[np.uintp(i), np.uintp(first + t)])
                        store(left, t, add_product(load(left, t), entry, a))
                        store(right, t, add_product(load(right, t), entry, b))
                for t in range(TILE):
                    row = (first + t) * lanes
                    store(target, row + lane, load(target, row + lane) + load(left, t))
                    if other > lane:
                        store(target, row + other, load(target, row + other) + load(right, t))
