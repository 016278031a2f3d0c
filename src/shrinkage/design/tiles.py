"""Passes over a matrix of any real type. Only a tile that stays in cache becomes float64."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shrinkage.numerics.arrays import Floats, Indices, spans
from shrinkage.numerics.threads import stop_if_cancelled

_TILE_ENTRIES = 2**16
_COLUMN_RUN, _ROW_RUN = 4096, 256  # Entries that a tile takes from each line of the storage.


def _by_columns(X: Any) -> bool:
    return bool(abs(X.strides[0]) < abs(X.strides[1]))


class _Tiles:
    """X in strips of columns, and those in bands of rows, shaped to follow the storage.

    All share one buffer. Dask's workers return freed memory at once, so a new one would fault.
    """

    def __init__(self, X: Any) -> None:
        width = _TILE_ENTRIES // min(len(X), _COLUMN_RUN) if _by_columns(X) else _ROW_RUN
        self._X, self.strips = X, spans(X.shape[1], width)
        self._buffer = np.empty(min(_TILE_ENTRIES, X.size))

    def bands(self, strip: slice, origin: Any) -> Iterator[tuple[slice, Floats]]:
        """X[band, strip] − origin[strip]. Each overwrites the one before."""
        stop_if_cancelled()
        part = self._X[:, strip]
        for band in spans(len(part), _TILE_ENTRIES // part.shape[1]):
            source = part[band]
            order: Any = "F" if _by_columns(self._X) else "C"
            tile = self._buffer[: source.size].reshape(source.shape, order=order)
            tile[:] = source
            if origin is not None:
                tile -= origin[strip]
            yield band, tile


def _products(vectors: Floats, pivot: int | None, X: Any) -> Iterator[tuple[slice, Floats]]:
    tiles, origin = _Tiles(X), None if pivot is None else X[pivot].astype(np.float64)
    for strip in tiles.strips:
        total = np.zeros((len(vectors), strip.stop - strip.start))
        for band, tile in tiles.bands(strip, origin):
            total += vectors[:, band] @ tile
        yield strip, total


@np.errstate(all="ignore")  # The caller explains sums that are not finite.
def column_sums(pivot: int, shares: Floats, centred_y: Floats, X: Any) -> Floats:
    """The input of `statistics.choose_scaling`."""
    sums, weights = np.zeros((4, X.shape[1])), np.array([shares, shares * centred_y])
    sums[0], tiles = X[pivot], _Tiles(X)
    for strip in tiles.strips:
        for band, tile in tiles.bands(strip, sums[0]):
            sums[1::2, strip] += weights[:, band] @ tile
            sums[2, strip] += shares[band] @ np.square(tile, out=tile)
    return sums


def correlate(vectors: Floats, pivot: int | None, X: Any) -> Floats:
    """(X − X[pivot])ᵀ·v, for each row v of `vectors`."""
    out = np.empty((X.shape[1], len(vectors)))
    for strip, products in _products(vectors, pivot, X):
        out[strip] = products.T
    return out


def peaks(vectors: Floats, pivot: int | None, starts: Indices, positive: bool, X: Any) -> Floats:
    """The largest of `correlate` over each run of vectors: in size, unless `positive`."""
    out = np.empty((len(starts), X.shape[1]))
    for strip, products in _products(vectors, pivot, X):
        out[:, strip] = np.maximum.reduceat(products if positive else np.abs(products), starts)
    return out


def times(X: Any, center: Floats, coefs: Floats) -> Floats:
    """(X − center)·coefs"""
    out, tiles = np.zeros((len(X), coefs.shape[1])), _Tiles(X)
    for strip in tiles.strips:
        for band, tile in tiles.bands(strip, center):
            out[band] += tile @ coefs[strip]
    return out


def take(X: Any, columns: Indices) -> Any:
    """X[:, columns]ᵀ in C order, and in the type of X."""
    if _by_columns(X):
        return np.ascontiguousarray(X.T[columns])
    out = np.empty((len(columns), len(X)), X.dtype)
    for band in spans(len(X), 64):
        out[:, band] = X[band].take(columns, axis=1).T
    return out
