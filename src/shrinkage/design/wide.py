"""Wide X that is costly to read: a memory-mapped file, or Dask blocks split by columns."""

import functools
import operator
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design import blocks, tiles
from shrinkage.design.base import Design, Setup
from shrinkage.design.compact import CompactDesign, in_memory
from shrinkage.design.precomputed import Moments, triangle_of
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.numerics.bands import gram_of_bands, triangle_of_bands

_POOL_SHARE, _POOL_BYTES, _LEAST_POOL = 32, 2**27, 256
_MOST_FETCHED_BYTES = 2**30
_MOST_JOINED_BYTES = 2**28


class WideDesign(CompactDesign):
    """Passes are to be spared, so solvers work on a pool of columns, and check the rest rarely."""

    has_costly_passes = True

    @property
    def pool_size(self) -> int:
        """How many likely columns are worth holding."""
        fitting = _POOL_BYTES // (self.n_rows * self.X.dtype.itemsize)
        return int(min(max(self.n_columns // _POOL_SHARE, _LEAST_POOL), fitting) or 1)

    def _stored(self, columns: Indices) -> Any:
        """X[:, columns] for ascending columns, in memory and in the type of X."""
        return tiles.take(np.asarray(self.X), columns).T

    def pool(self, columns: Indices) -> Design:
        """The design of some ascending columns, in memory."""
        return in_memory(self._stored(columns), self, self.setup._replace(names=None))

    def peaks(self, vectors: Floats, starts: Indices, positive: bool) -> Floats:
        """For each run of vectors, each column's largest product: in size, unless `positive`."""
        reduce = functools.partial(tiles.peaks, *self._weighted(vectors), starts, positive)
        out = np.hstack(self._pass(reduce))
        out *= self.multipliers
        return out


class _Held:
    """The columns that the driver has, ascending, with their entries as rows."""

    def __init__(self, n_rows: int, dtype: Any) -> None:
        self.columns, self.entries = np.empty(0, np.intp), np.empty((0, n_rows), dtype)
        self.asked = self.columns  # Those that solvers have used, and will again.
        self.scores: Floats | None = None
        self.lock = threading.RLock()


class ColumnBlocksDesign(WideDesign):
    """Products run where the blocks are. Fetching columns reads their blocks, so it is a pass."""

    def __init__(
        self,
        X: Any,
        y: Floats,
        weights: Floats | None,
        setup: Setup,
        moments: Moments | None = None,
    ) -> None:
        X = _split_by_columns(X)
        every = zip(blocks.places(X.chunks[1], "column"), blocks.delayed_blocks(X), strict=True)
        self._blocks = [(place, block) for place, block in every if place.span]
        self._held = _Held(X.shape[0], X.dtype)
        super().__init__(X, y, weights, setup, moments)

    def _task(self, index: int, function: Callable[..., Any], *arguments: Any) -> Any:
        visit = functools.partial(_visit, function, self.n_rows, self.X.dtype)
        return blocks.task(visit, *self._blocks[index], *arguments)

    def _pass(self, function: Callable[[Any], Any]) -> list[Any]:
        return blocks.compute([self._task(index, function) for index in range(len(self._blocks))])

    def _tasks_on(self, columns: Indices, function: Callable[..., Any], *values: Any) -> list[Any]:
        """function(block, its own `columns`, their `values`), for each block that has some."""
        starts = [place.span.start for place, _ in self._blocks if place.span]
        edges = np.searchsorted(columns, [*starts, self.n_columns])
        return [
            self._task(index, function, columns[own] - start, *(each[own] for each in values))
            for index, start in enumerate(starts)
            if len(columns[own := slice(edges[index], edges[index + 1])])
        ]

    def require_finite(self) -> None:
        for index, (place, _) in enumerate(self._blocks):
            if place.span and not self._finite[place.span.start : place.span.stop].all():
                corner = 0, place.span.start
                blocks.compute([self._task(index, inputs.require_finite, "X", None, corner)])

    def _column_sums(self, centred_y: Floats) -> Floats:
        sums = super()._column_sums(centred_y)
        self._finite = np.isfinite(sums[2])
        return sums

    def expect(self, scores: Floats) -> None:
        self._held.scores = scores

    def _stored(self, columns: Indices) -> Any:
        held = self._held
        if len(columns) * self.n_rows * self.X.dtype.itemsize > _MOST_FETCHED_BYTES:
            raise InputError(
                f"This fit needs {len(columns)} columns of X at once, over 1 GB. Use a larger "
                "penalty or a smaller size, or load X with X.compute()."
            )
        with held.lock:
            known = np.isin(columns, held.columns)
            entries = np.empty((len(columns), self.n_rows), self.X.dtype)
            entries[known] = held.entries[np.searchsorted(held.columns, columns[known])]
            missing, done = np.flatnonzero(~known), 0
            held.columns, held.entries = held.columns[:0], held.entries[:0].copy()
            for part in blocks.compute(self._tasks_on(columns[missing], tiles.take)):
                entries[missing[done : (done := done + len(part))]] = part
            held.columns, held.entries = columns, entries
        return entries.T

    def _holding(self, columns: Indices) -> tuple[Any, Indices]:
        """Stored columns, and where `columns` are among them. A miss brings likely ones too."""
        held = self._held
        with held.lock:
            room = self.pool_size
            earlier = held.asked if len(held.asked) <= max(room, 2 * self.n_rows) else columns
            held.asked = wanted = np.union1d(columns, earlier)
            if not np.isin(columns, held.columns).all():
                if held.scores is not None and room < self.n_columns:
                    wanted = np.union1d(wanted, np.argpartition(held.scores, -room)[-room:])
                self._stored(wanted)
            return held.entries.T, np.searchsorted(held.columns, columns)

    def _entries(self, rows: Indices, columns: Indices) -> Any:
        stored, slots = self._holding(columns)
        return stored[np.ix_(rows, slots)]

    def times(self, columns: Indices, coefs: Floats, rows: Indices | None = None) -> Floats:
        if len(columns) <= max(self.pool_size, 2 * self.n_rows):
            self._holding(columns)  # In one pass, and not piece by piece.
            return super().times(columns, coefs, rows)
        order = columns.argsort()
        columns, scaled = columns[order], (coefs * self.multipliers[columns, None])[order]
        parts = self._tasks_on(columns, _times, self.center[columns], scaled)
        fitted = blocks.tree_reduce(operator.add, parts) * self.root_shares[:, None]
        return np.asarray(fitted if rows is None else fitted[rows])

    def _reduce_transposed(self, columns: Indices, of_bands: Any, merge: Any) -> Floats:
        reduce = functools.partial(_of_transposed, of_bands, self.rows, self.root_shares[self.rows])
        parts = self._tasks_on(columns, reduce, self.center[columns], self.multipliers[columns])
        return np.array(blocks.tree_reduce(merge, parts))

    def outer_gram(self) -> Floats:
        return self._reduce_transposed(self.columns, gram_of_bands, operator.add)

    def outer_triangular(self, columns: Indices) -> Floats:
        return self._reduce_transposed(np.sort(columns), triangle_of_bands, triangle_of)


def _split_by_columns(X: Any) -> Any:
    joined = X.shape[0] * max(X.chunks[1]) * X.dtype.itemsize
    if X.numblocks[0] > 1 and joined > _MOST_JOINED_BYTES:
        raise InputError(
            f"X of shape {X.shape} is fitted from blocks of whole columns, and its own would take "
            f"{joined / 1e9:.1f} GB. Store it with chunks=(-1, 'auto')."
        )
    if X.dtype.kind not in "biuf":
        raise InputError(f"X must hold real numbers, not {X.dtype}. Convert it first.")
    return X.rechunk({0: -1})


def _visit(
    function: Callable[..., Any], n_rows: int, dtype: Any, place: blocks.Place, X: Any,
    *arguments: Any,
) -> Any:  # fmt: skip
    with blocks.naming(place):
        if inputs.is_sparse(X):
            raise InputError("It is sparse. Pass one SciPy matrix, or dense blocks.")
        X, shape = inputs.matrix(X, compact=True)[0], (n_rows, len(place.span or ()))
        if X.shape != shape or not np.can_cast(X.dtype, dtype):
            raise InputError(
                f"It holds {X.dtype} of shape {X.shape}, not {dtype} of shape {shape}. "
                "Fix its source."
            )
        return function(np.asarray(X), *arguments)


def _times(X: Any, columns: Indices, center: Floats, coefs: Floats) -> Floats:
    return tiles.times(X if len(columns) == X.shape[1] else tiles.take(X, columns).T, center, coefs)


def _of_transposed(
    of_bands: Callable[..., Floats], rows: Indices, roots: Floats, X: Any, columns: Indices,
    center: Floats, multipliers: Floats,
) -> Floats:  # fmt: skip
    def band(span: slice) -> Floats:
        part = tiles.take(X, columns[span])[:, rows] - center[span, None]
        return np.asarray(part * multipliers[span, None] * roots)

    return of_bands(band, len(columns), len(rows))
