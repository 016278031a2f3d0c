"""X left as it is stored, such as int8 in a memory-mapped file, and read a tile at a time."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design import tiles
from shrinkage.design.base import Design, Setup, is_run
from shrinkage.design.dense import DenseDesign
from shrinkage.numerics.arrays import Floats, Indices, spans
from shrinkage.numerics.bands import BLOCK_ENTRIES
from shrinkage.numerics.threads import SECONDS_PER_ENTRY, parallel_spans


class CompactDesign(Design):
    @property
    def pass_seconds(self) -> float:
        return 2 * self.entries * SECONDS_PER_ENTRY

    def _pass(self, function: Callable[[Any], Any]) -> list[Any]:
        """`function` of consecutive spans of columns."""
        X = np.asarray(self.X)
        return parallel_spans(lambda span: function(X[:, span]), self.n_columns, self.pass_seconds)

    def _entries(self, rows: Indices, columns: Indices) -> Any:
        """A copy of X[rows, columns]."""
        return _entries(np.asarray(self.X), rows, columns)

    def require_finite(self) -> None:
        for band in spans(self.n_rows, max(1, BLOCK_ENTRIES // self.n_columns)):
            inputs.require_finite(self.X[band], "X", self.setup.names, corner=(band.start, 0))

    def _column_sums(self, centred_y: Floats) -> Floats:
        add_up = functools.partial(tiles.column_sums, self._pivot, self.shares, centred_y)
        return np.hstack(self._pass(add_up))

    def block(self, rows: Indices, columns: Indices) -> Floats:
        part = self._entries(rows, columns).astype(np.float64, copy=False)
        part -= self.center[columns]
        part *= self.multipliers[columns]
        part *= self.root_shares[rows, None]
        return np.asarray(part)

    def _weighted(self, vectors: Floats) -> tuple[Floats, int | None]:
        """Rows v, and a pivot, with (X − X[pivot])ᵀv = (X − center)ᵀ·√shares·vector.

        The vectors are centred in place of the columns, so a pass needs no number for each column.
        """
        weighted = np.multiply(vectors.T, self.root_shares, order="C")
        if not self.setup.fit_intercept:
            return weighted, None
        return weighted - np.outer(weighted.sum(axis=1), self.shares), self._pivot

    def correlate(self, vectors: Floats) -> Floats:
        out = np.empty((self.n_columns, vectors.shape[1]))
        self.correlate_lanes(vectors, out)
        return out

    def correlate_lanes(self, block: Floats, out: Floats) -> None:
        parts = self._pass(functools.partial(tiles.correlate, *self._weighted(block)))
        np.concatenate(parts, out=out)
        out *= self.multipliers[:, None]

    def row_copies(self, rows: Indices) -> Iterator[tuple[Indices, Any]]:
        for span in spans(len(rows), max(1024, 6 * BLOCK_ENTRIES // self.n_columns)):
            yield rows[span], self._entries(rows[span], self.columns).astype(np.float64)

    def mean_residual(self, coef: Floats) -> float:
        means = self.sums[0] @ coef + self.sums[1] @ coef
        return float(self.y_origin + self.y_offset - means)


def in_memory(X: Any, design: Design, setup: Setup) -> Design:
    """Some columns X of `design`, in whichever kind reads them fastest without growing them."""
    kind = DenseDesign if X.dtype == np.float64 else CompactDesign
    return kind(X, design.y, design.weights, setup)


def _entries(X: Any, rows: Indices, columns: Indices) -> Any:
    """Indexing by a slice and a list is several times faster than by two lists."""
    if is_run(rows):
        return X[rows[0] : rows[-1] + 1][:, columns]
    if is_run(columns):
        return X[:, columns[0] : columns[-1] + 1][rows]
    return X[np.ix_(rows, columns)]
