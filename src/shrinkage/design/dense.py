"""A dense X in either order, read in place."""

from typing import TYPE_CHECKING

import numpy as np

from shrinkage.design import dense_kernels as kernels
from shrinkage.design.base import Design, Setup
from shrinkage.numerics.arrays import Floats, Indices, read_only
from shrinkage.numerics.lanes import weighted_block
from shrinkage.numerics.threads import parallel_spans

if TYPE_CHECKING:
    from shrinkage.design.precomputed import Moments


class DenseDesign(Design):
    def __init__(
        self,
        X: Floats,
        y: Floats,
        weights: Floats | None,
        setup: Setup,
        moments: "Moments | None" = None,
    ) -> None:
        if not ((X.flags.f_contiguous or X.flags.c_contiguous) and X.flags.aligned):
            X = X.copy(order="F")
        self.X, (self.n_rows, self.n_columns), self.entries = X, X.shape, X.size
        self._by_columns = X.flags.f_contiguous
        # Always read-only and C-ordered, so that each kernel is compiled once.
        self._storage = read_only(X.T if self._by_columns else X)
        super().__init__(y, weights, setup, moments)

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
        shape = (len(columns), len(rows)) if self._by_columns else (len(rows), len(columns))
        out = np.empty(shape)
        scaling = self.center, self.multipliers, self.root_shares
        kernels.gather(self._storage, self._by_columns, rows, columns, *scaling, out)
        return out.T if self._by_columns else out

    def correlate_lanes(self, block: Floats, out: Floats) -> None:
        multiply = kernels.correlate_by_columns if self._by_columns else kernels.correlate_by_rows
        weighted, _ = weighted_block(block, self.root_shares)
        parallel_spans(
            lambda span: multiply(
                self._storage, span.start, span.stop, self.center, self.multipliers, weighted, out
            ),
            self.n_columns,
            self.pass_seconds,
        )
