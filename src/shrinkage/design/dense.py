"""A dense X of float64 or float32 in either order, read in place."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shrinkage.design import dense_kernels as kernels
from shrinkage.design.base import Design
from shrinkage.design.gathered import lanes_times
from shrinkage.numerics.arrays import Floats, Indices, read_only, spans
from shrinkage.numerics.bands import BLOCK_ENTRIES, gram_of_bands
from shrinkage.numerics.lanes import LANES, weighted_block
from shrinkage.numerics.threads import parallel_spans

_TILE_HEIGHT = 512


class DenseDesign(Design):
    def _prepare(self) -> None:
        if not (self.X.flags.forc and self.X.flags.aligned):
            self.X = self.X.copy(order="F")
        self._by_columns = self.X.flags.f_contiguous
        # Always read-only and C-ordered, so that each kernel is compiled once.
        self._storage = read_only(self.X.T if self._by_columns else self.X)

    def _describe(self, y: Floats) -> None:
        super()._describe(y)
        self._mild = not self.setup.fit_intercept or self._means_are_mild()

    def _column_sums(self, centred_y: Floats) -> Floats:
        add_up = kernels.sums_by_columns if self._by_columns else kernels.sums_by_rows
        sums = np.zeros((4, self.n_columns))
        parallel_spans(
            lambda span: add_up(
                self._storage, span.start, span.stop, self._pivot, self.shares, centred_y, sums
            ),
            self.n_columns,
            self.pass_seconds,
        )
        return sums

    def block(self, rows: Indices, columns: Indices) -> Floats:
        return self._copy(rows, columns, (self.center, self.multipliers, self.root_shares))

    def _copy(
        self, rows: Indices, columns: Indices, scaling: tuple[Floats, Floats, Floats]
    ) -> Floats:
        shape = (len(columns), len(rows)) if self._by_columns else (len(rows), len(columns))
        out = np.empty(shape)
        kernels.gather(self._storage, self._by_columns, rows, columns, *scaling, out)
        return out.T if self._by_columns else out

    def correlate_lanes(self, block: Floats, out: Floats) -> None:
        multiply = kernels.correlate_by_columns if self._by_columns else kernels.correlate_by_rows
        weighted, sums = weighted_block(block, self.root_shares)
        scaling = self.center, self.multipliers, self._mild
        parallel_spans(
            lambda span: multiply(
                self._storage, span.start, span.stop, *scaling, weighted, sums, out
            ),
            self.n_columns,
            self.pass_seconds,
        )

    def row_copies(self, rows: Indices) -> Iterator[tuple[Indices, Any]]:
        as_is = np.zeros(self.n_columns), np.ones(self.n_columns), np.ones(self.n_rows)
        for span in spans(len(rows), max(1024, 6 * BLOCK_ENTRIES // self.n_columns)):
            yield rows[span], self._copy(rows[span], self.columns, as_is)

    # Where no mean exceeds its column's spread, centring afterwards loses at most a bit. BLAS can
    # then read X in place, which saves copying it block by block.

    def _can_centre_afterwards(self) -> bool:
        return self._mild and self.X.dtype == np.float64

    def correlate(self, vectors: Floats) -> Floats:
        if vectors.shape[1] < 4 * LANES:
            return super().correlate(vectors)
        if not self._can_centre_afterwards():
            return self._correlate_by_tiles(vectors)
        weighted, out = vectors.T * self.root_shares, np.empty((vectors.shape[1], self.n_columns))
        parallel_spans(
            lambda span: np.matmul(weighted, self.X[:, span], out=out[:, span]),
            self.n_columns,
            self.pass_seconds * len(out) / LANES,
        )
        if self.setup.fit_intercept:
            out -= np.outer(weighted.sum(axis=1), self.center)
        out *= self.multipliers
        return out.T

    def _correlate_by_tiles(self, vectors: Floats) -> Floats:
        rows, columns = np.arange(self.n_rows), self.columns
        out, bands = np.zeros((self.n_columns, vectors.shape[1])), spans(len(rows), _TILE_HEIGHT)

        def fill(share: slice) -> None:
            for strip in spans(share.stop - share.start, BLOCK_ENTRIES // 4 // bands[0].stop):
                for band in bands:
                    tile = self.block(rows[band], columns[share][strip])
                    out[share][strip] += tile.T @ vectors[band]

        parallel_spans(fill, self.n_columns, self.pass_seconds * vectors.shape[1] / LANES)
        return out

    def _compute_gram(self) -> Floats:
        if self.weights is not None or not self._can_centre_afterwards():
            return super()._compute_gram()
        gram = gram_of_bands(self.X.__getitem__, self.n_rows, self.n_columns, copies=False)
        kernels.centre_and_scale(gram, self.n_rows, self.center, self.multipliers)
        return gram

    def outer_gram(self) -> Floats:
        unscaled = self.weights is None and (self.multipliers == 1).all()
        if not (unscaled and self._can_centre_afterwards()):
            return super().outer_gram()
        outer = gram_of_bands(self.X.T.__getitem__, self.n_columns, self.n_rows, copies=False)
        if self.setup.fit_intercept:
            outer -= outer.mean(axis=0)
            outer -= outer.mean(axis=1, keepdims=True)
        outer /= self.n_rows
        return outer

    def _centred_times(self, center: Floats, coef: Floats) -> Floats:
        out = np.empty(self.n_rows)
        parallel_spans(
            lambda span: kernels.times_vector(
                self._storage, self._by_columns, span.start, center, coef, out[span]
            ),
            self.n_rows,
            self.pass_seconds * (np.count_nonzero(coef) / len(coef) if self._by_columns else 1),
        )
        return out

    def mean_residual(self, coef: Floats) -> float:
        return float(self.shares @ (self.y - self._centred_times(0 * coef, coef.copy())))

    def times(self, columns: Indices, coefs: Floats, rows: Indices | None = None) -> Floats:
        alone = coefs.shape[1] == 1
        many = (16 if alone else 2) * len(columns) >= self.n_columns
        few = coefs.shape[1] <= LANES
        in_place = alone or (self._mild if few else self._can_centre_afterwards())
        if rows is not None or not (many and in_place):
            return super().times(columns, coefs, rows)
        scaled = np.zeros((self.n_columns, coefs.shape[1]))
        scaled[columns] = coefs * self.multipliers[columns, None]
        if alone:
            return (self._centred_times(self.center, scaled[:, 0]) * self.root_shares)[:, None]
        if few:
            out = lanes_times(self._storage, self._by_columns, scaled)
        else:
            out = np.empty((self.n_rows, coefs.shape[1]))
            seconds = self.pass_seconds * (1 + coefs.shape[1] // LANES)
            parallel_spans(
                lambda span: np.matmul(self.X[span], scaled, out=out[span]), len(out), seconds
            )
        out -= self.center @ scaled
        out *= self.root_shares[:, None]
        return out
