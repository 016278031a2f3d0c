"""Passes over a matrix of any real type. Only a tile that stays in cache becomes float64."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shrinkage.numerics.arrays import Floats, Indices, spans
from shrinkage.numerics.threads import stop_if_cancelled

_TILE_ENTRIES = 2**16
_RUN = 4096  # Entries that a tile takes from each line of the storage.


def _strips(X: Any) -> list[slice]:
    """Spans of columns, each read in one piece from whichever order the storage has."""
    by_columns = abs(X.strides[0]) < abs(X.strides[1])
    return spans(X.shape[1], _TILE_ENTRIES // min(len(X), _RUN) if by_columns else _RUN // 8)


def _tiles(strip: Any, pivot: int | None) -> Iterator[tuple[slice, Floats]]:
    """Bands of rows, less row `pivot`."""
    stop_if_cancelled()
    origin = None if pivot is None else strip[pivot].astype(np.float64)
    for band in spans(len(strip), _TILE_ENTRIES // strip.shape[1]):
        tile = strip[band].astype(np.float64)
        if origin is not None:
            tile -= origin
        yield band, tile


@np.errstate(all="ignore")  # The caller explains sums that are not finite.
def column_sums(pivot: int, shares: Floats, centred_y: Floats, X: Any) -> Floats:
    """The input of `statistics.choose_scaling`."""
    sums, weights = np.zeros((4, X.shape[1])), np.array([shares, shares * centred_y])
    sums[0] = X[pivot]
    for strip in _strips(X):
        for band, tile in _tiles(X[:, strip], pivot):
            sums[1::2, strip] += weights[:, band] @ tile
            sums[2, strip] += shares[band] @ np.square(tile, out=tile)
    return sums


def _products(vectors: Floats, pivot: int | None, strip: Any) -> Floats:
    total = np.zeros((len(vectors), strip.shape[1]))
    for band, tile in _tiles(strip, pivot):
        total += vectors[:, band] @ tile
    return total


def correlate(vectors: Floats, pivot: int | None, X: Any) -> Floats:
    """(X − X[pivot])ᵀ·v, for each row v of `vectors`."""
    out = np.empty((X.shape[1], len(vectors)))
    for strip in _strips(X):
        out[strip] = _products(vectors, pivot, X[:, strip]).T
    return out


def peaks(vectors: Floats, pivot: int | None, starts: Indices, positive: bool, X: Any) -> Floats:
    """The largest of `correlate` over each run of vectors: in size, unless `positive`."""
    out = np.empty((len(starts), X.shape[1]))
    for strip in _strips(X):
        products = _products(vectors, pivot, X[:, strip])
        out[:, strip] = np.maximum.reduceat(products if positive else np.abs(products), starts)
    return out


def times(X: Any, center: Floats, coefs: Floats) -> Floats:
    """(X − center)·coefs"""
    out = np.zeros((len(X), coefs.shape[1]))
    for strip in _strips(X):
        if coefs[strip].any():
            for band, tile in _tiles(X[:, strip], None):
                tile -= center[strip]
                out[band] += tile @ coefs[strip]
    return out


def take(X: Any, columns: Indices) -> Any:
    """X[:, columns]ᵀ in C order, and in the type of X."""
    if abs(X.strides[0]) < abs(X.strides[1]):
        return np.ascontiguousarray(X.T[columns])
    out = np.empty((len(columns), len(X)), X.dtype)
    for band in spans(len(X), 64):
        out[:, band] = X[band].take(columns, axis=1).T
    return out
