"""A growing set of chosen columns, held so that products with them are cheap."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from shrinkage.design.dense_kernels import correlate_by_columns, correlate_by_rows
from shrinkage.numerics.arrays import Floats, Indices, read_only, with_room
from shrinkage.numerics.lanes import LANES, empty_block, padded
from shrinkage.numerics.threads import SECONDS_PER_ENTRY, SECONDS_PER_FLOP, parallel_spans

_NO_SUMS = np.zeros((1, LANES))


def lanes_times(storage: Floats, by_columns: bool, coefs: Floats) -> Floats:
    """X·coefs, for up to eight vectors. At that width the kernels are quicker than BLAS."""
    multiply = correlate_by_rows if by_columns else correlate_by_columns  # Of Xᵀ.
    block, out = padded(coefs), empty_block(storage.shape[by_columns])
    as_is = np.zeros(len(out)), np.ones(len(out)), True
    parallel_spans(
        lambda span: multiply(storage, span.start, span.stop, *as_is, block, _NO_SUMS, out),
        len(out),
        storage.size * SECONDS_PER_ENTRY,
    )
    return out[:, : coefs.shape[1]]


class Gathered(ABC):
    """Z[:, columns], with the columns in the order that they came. Call that matrix W."""

    def __init__(self) -> None:
        self.columns: Indices = np.empty(0, np.intp)

    def extend(self, columns: Indices) -> None:
        self.columns = np.concatenate([self.columns, columns])

    @property
    @abstractmethod
    def pass_seconds(self) -> float:
        """The nominal cost of one product with eight vectors."""

    @abstractmethod
    def times(self, coefs: Floats) -> Floats:
        """W·coefs, for up to eight vectors."""

    @abstractmethod
    def gram_times(self, coefs: Floats) -> Floats:
        """WᵀW·coefs, for up to eight vectors."""

    @abstractmethod
    def gram_columns(self, start: int, out: Floats) -> None:
        """out = WᵀW[:, start:]"""

    @abstractmethod
    def transposed(self) -> Floats:
        """Wᵀ, dense."""


class DenseGathered(Gathered):
    def __init__(
        self, block: Callable[[Indices, Indices], Floats], n_rows: int, n_columns: int
    ) -> None:
        super().__init__()
        self._block, self._rows, self._limit = block, np.arange(n_rows), n_columns
        self._copies = np.empty((0, n_rows))

    def extend(self, columns: Indices) -> None:
        start, stop = len(self.columns), len(self.columns) + len(columns)
        self._copies = with_room(self._copies, start, stop, self._limit)
        self._copies[start:stop] = self._block(self._rows, columns).T
        super().extend(columns)

    @property
    def pass_seconds(self) -> float:
        return len(self.columns) * len(self._rows) * SECONDS_PER_ENTRY

    def transposed(self) -> Floats:
        return self._copies[: len(self.columns)]

    def times(self, coefs: Floats) -> Floats:
        return lanes_times(read_only(self.transposed()), True, coefs)

    def gram_times(self, coefs: Floats) -> Floats:
        out = np.empty_like(coefs)
        self._correlate(self.times(coefs), out, self.pass_seconds)
        return out

    def gram_columns(self, start: int, out: Floats) -> None:
        new = self.transposed()[start:]
        self._correlate(new.T, out, 2 * new.size * len(out) * SECONDS_PER_FLOP)

    def _correlate(self, vectors: Floats, out: Floats, seconds: float) -> None:
        copies = self.transposed()
        parallel_spans(
            lambda span: np.matmul(copies[span], vectors, out=out[span]), len(out), seconds
        )
