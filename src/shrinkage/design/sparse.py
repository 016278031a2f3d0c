"""A sparse X, which stays sparse."""

import itertools
from bisect import bisect_left
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from shrinkage.design import sparse_kernels as kernels
from shrinkage.design.base import Design
from shrinkage.design.gathered import Gathered
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices, read_only, spans
from shrinkage.numerics.lanes import LANES, empty_block, padded, weighted_block
from shrinkage.numerics.threads import (
    SECONDS_PER_ENTRY,
    SECONDS_PER_FLOP,
    parallel_spans,
    stop_if_cancelled,
)

_Result = TypeVar("_Result")
_CACHED_ENTRIES = 2**15
_CALLS_BEFORE_A_GRAM, _MOST_PAIRS_AN_ENTRY = 60, 24
_SECONDS_PER_STORED_ENTRY = 4 * SECONDS_PER_ENTRY


class SparseDesign(Design):
    def _prepare(self) -> None:
        if max(self.X.shape) >= 2**31:
            raise InputError(f"X has shape {self.X.shape}. The limit is 2³¹ − 1 rows and columns.")
        self.entries, self._raw = self.X.nnz, _kernel_view(self.X)

    def _describe(self, y: Floats) -> None:
        super()._describe(y)
        # A correction made afterwards loses digits where the mean dwarfs the spread. Such a column
        # is nearly full, so centring a copy of it costs little.
        heavy = np.abs(self.center) * self.multipliers > 2 * self.norms
        self._shifted, self._csc, self._center = self.X, self._raw, self.center
        if heavy.any():
            from scipy.sparse import csc_array

            shift = csc_array(self.shares[:, None] > 0) @ csc_array((self.center * heavy)[None])
            self._shifted = csc_array(self.X) - shift
            self._csc = _kernel_view(self._shifted)
            left_by_rounding = (self.sums[0] - self.center) + self.sums[1]
            self._center = np.where(heavy, left_by_rounding, self.center)

    @property
    def pass_seconds(self) -> float:
        return (self.entries + self.n_rows + self.n_columns) * _SECONDS_PER_STORED_ENTRY

    def _gram_flops(self) -> float:
        pairs = self.entries**2 / self.n_rows + self.n_columns**2
        return pairs * _SECONDS_PER_STORED_ENTRY / SECONDS_PER_FLOP

    def _entry_counts(self, columns: Indices) -> Any:
        return self._csc.starts[columns + 1] - self._csc.starts[columns]

    def _split(
        self, function: Callable[[slice], _Result], ends: Any, cost: float = 1
    ) -> list[_Result]:
        """`function` of runs of columns with about equal entries, given their running count."""
        total = int(ends[-1]) + 1 if len(ends) else 1

        def run(span: slice) -> _Result:  # searchsorted would hand the GIL to the other thread.
            return function(slice(bisect_left(ends, span.start), bisect_left(ends, span.stop)))

        return parallel_spans(run, total, total * cost * _SECONDS_PER_STORED_ENTRY)

    def _column_sums(self, centred_y: Floats) -> Floats:
        sums = np.empty((4, self.n_columns))
        self._split(
            lambda span: kernels.column_sums(
                self._raw, span.start, span.stop, len(self.rows), self.shares, centred_y, sums
            ),
            self._raw.starts[1:],
        )
        return sums

    def block(self, rows: Indices, columns: Indices) -> Floats:
        out = self._shifted[:, columns][rows].toarray()
        out -= self._center[columns]
        out *= self.multipliers[columns]
        out *= self.root_shares[rows, None]
        return out

    def correlate_lanes(self, block: Floats, out: Floats) -> None:
        weighted, sums = weighted_block(block, self.root_shares)
        scaling = self._center, self.multipliers
        self._split(
            lambda span: kernels.correlate(
                self._csc, span.start, span.stop, *scaling, weighted, sums, out
            ),
            self._csc.starts[1:],
        )

    def times(self, columns: Indices, coefs: Floats, rows: Indices | None = None) -> Floats:
        count = coefs.shape[1]
        if count > LANES:
            return np.hstack([self.times(columns, coefs[:, s], rows) for s in spans(count, LANES)])
        stop_if_cancelled()
        block, scaling = padded(coefs), (self._center, self.multipliers, self.root_shares)

        def part(span: slice) -> Floats:
            out = empty_block(self.n_rows)
            kernels.multiply(self._csc, columns[span], *scaling, block[span], out)
            return out

        total, *others = self._split(part, self._entry_counts(columns).cumsum())
        for other in others:
            total += other
        return total[:, :count] if rows is None else total[rows, :count]

    def gram_operator(self, columns: Indices, lanes: int) -> Callable[[Floats], Floats]:
        return self._lone_operator(columns) if lanes == 1 else self._block_operator(columns)

    def _lone_operator(self, columns: Indices) -> Callable[[Floats], Floats]:
        """Each line of the storage costs a mispredicted branch, so a wide X is read by rows."""
        scaled = self._shifted[:, columns]
        scaled.data *= np.repeat(self.multipliers[columns], np.diff(scaled.indptr))
        scaled = scaled.tocsr() if len(columns) > self.n_rows else scaled
        center, across = (self._center * self.multipliers)[columns], scaled.T

        def multiply(vectors: Floats) -> Floats:
            stop_if_cancelled()
            fit = (scaled @ vectors[:, 0] - center @ vectors[:, 0]) * self.shares
            return np.asarray(across @ fit - fit.sum() * center)[:, None]

        return multiply

    def _block_operator(self, columns: Indices) -> Callable[[Floats], Floats]:
        """Each row is read once for both products, and the fits are never stored."""
        by_rows = kernels.transpose(self._csc, columns, self.root_shares)
        scaling = self._center[columns], self.multipliers[columns]
        lengths, calls = np.diff(by_rows.starts).astype(np.float64), itertools.count()
        pairs_an_entry = lengths @ lengths / max(len(by_rows.values), 1)
        shortcut: Callable[[Floats], Floats] | None = None

        def multiply(vectors: Floats) -> Floats:
            nonlocal shortcut
            stop_if_cancelled()
            if next(calls) == _CALLS_BEFORE_A_GRAM and pairs_an_entry <= _MOST_PAIRS_AN_ENTRY:
                shortcut = self._sparse_gram_operator(by_rows, *scaling)
            if shortcut is not None:
                return shortcut(vectors)
            block = kernels.scaled_with_shift(padded(vectors), *scaling)

            def part(span: slice) -> Floats:
                product = empty_block(len(block))
                kernels.gram_product(
                    by_rows, span.start, span.stop, self.root_shares, block, product
                )
                return product

            out = np.zeros((len(columns), LANES))
            for product in self._split(part, by_rows.starts[1:]):
                kernels.add_centred(product, *scaling, out)
            return out[:, : vectors.shape[1]]

        return multiply

    def _sparse_gram_operator(
        self, by_rows: kernels.Csc, center: Floats, scale: Floats
    ) -> Callable[[Floats], Floats] | None:
        """Indicators of categories have a Gram matrix with fewer entries than X. Else None."""
        from scipy.sparse import csr_array

        arrays = by_rows.values, by_rows.rows.view(np.int32), by_rows.starts.astype(np.intp)
        weighted = csr_array(arrays, (self.n_rows, len(center)))
        products = weighted.T @ weighted
        if products.nnz > 2 * weighted.nnz:
            return None
        gram = _kernel_view(products)

        def multiply(vectors: Floats) -> Floats:
            block, out = weighted_block(padded(vectors), scale)[0], empty_block(len(center))
            shift = center[None] @ block
            self._split(
                lambda span: kernels.correlate(
                    gram, span.start, span.stop, center, scale, block, shift, out
                ),
                gram.starts[1:],
                cost=0.25,
            )
            return out[:, : vectors.shape[1]]

        return multiply

    def _gram_block(self, left: Indices, right: Indices) -> Floats:
        """Z[:, left]ᵀZ[:, right]. It is quickest with few columns on the right."""
        by_rows = kernels.transpose(self._csc, right, self.shares)
        out = self._cross_products(self._csc, left, by_rows, len(right))
        center, scale = self._center[right], self.multipliers[right]
        for band in spans(len(left), max(1, _CACHED_ENTRIES // max(len(right), 1))):
            part = out[band]
            if self.setup.fit_intercept:
                part -= np.outer(self._center[left[band]], center)
            part *= self.multipliers[left[band], None]
            part *= scale
        return out

    def _cross_products(
        self, matrix: kernels.Csc, columns: Indices, by_rows: kernels.Csc, width: int
    ) -> Floats:
        out = np.zeros((len(columns), width))
        self._split(
            lambda span: kernels.cross_products(matrix, columns[span], by_rows, out[span]),
            (matrix.starts[columns + 1] - matrix.starts[columns]).cumsum(),
            cost=2 + len(by_rows.values) / len(by_rows.starts),
        )
        return out

    def _compute_gram(self) -> Floats:
        return self._gram_block(self.columns, self.columns)

    def outer_gram(self) -> Floats:
        weighted = self._shifted[self.rows].multiply(self.multipliers).tocsr()
        center = self._center * self.multipliers
        out = (weighted @ weighted.T).toarray()
        mixed = weighted @ center - center @ center / 2
        out -= mixed
        out -= mixed[:, None]
        out *= self.root_shares[self.rows]
        out *= self.root_shares[self.rows, None]
        return out

    def gather(self) -> Gathered:
        return _SparseGathered(self)


class _SparseGathered(Gathered):
    """Columns of a CSC matrix are cheap to reach, so nothing is copied."""

    def __init__(self, design: SparseDesign) -> None:
        super().__init__()
        self._design = design
        self._operator: Callable[[Floats], Floats] | None = None

    @property
    def pass_seconds(self) -> float:
        entries = self._design._entry_counts(self.columns).sum() + self._design.n_rows
        return float(entries) * _SECONDS_PER_STORED_ENTRY

    def times(self, coefs: Floats) -> Floats:
        return self._design.times(self.columns, coefs)

    def extend(self, columns: Indices) -> None:
        super().extend(columns)
        self._operator = None

    def gram_times(self, coefs: Floats) -> Floats:
        self._operator = self._operator or self._design.gram_operator(self.columns, LANES)
        return self._operator(coefs)

    def gram_columns(self, start: int, out: Floats) -> None:
        out[:] = self._design._gram_block(self.columns, self.columns[start:])

    def transposed(self) -> Floats:
        return self._design.block(np.arange(self._design.n_rows), self.columns).T


def _kernel_view(X: Any) -> kernels.Csc:
    rows = np.ascontiguousarray(X.indices, np.int32).view(np.uint32)
    values = np.ascontiguousarray(X.data)
    return kernels.Csc(X.indptr.astype(np.uintp), read_only(rows), read_only(values))
