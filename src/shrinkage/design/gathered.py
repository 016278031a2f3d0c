"""A growing set of chosen columns, held so that products with them are cheap."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from shrinkage.numerics.arrays import Floats, Indices, with_room
from shrinkage.numerics.threads import SECONDS_PER_ENTRY, SECONDS_PER_FLOP, parallel_spans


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
    def gram_rows(self, start: int) -> Floats:
        """W[:, start:]ᵀW"""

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
        copies = self.transposed()
        first, *others = parallel_spans(
            lambda span: copies[span].T @ coefs[span], len(copies), self.pass_seconds
        )
        return sum(others, first)

    def gram_times(self, coefs: Floats) -> Floats:
        return self._correlate(self.times(coefs), self.pass_seconds)

    def gram_rows(self, start: int) -> Floats:
        new = self.transposed()[start:]
        return self._correlate(new.T, 2 * new.size * len(self.columns) * SECONDS_PER_FLOP).T

    def _correlate(self, vectors: Floats, seconds: float) -> Floats:
        copies = self.transposed()
        out = np.empty((len(copies), vectors.shape[1]))
        parallel_spans(
            lambda span: np.matmul(copies[span], vectors, out=out[span]), len(out), seconds
        )
        return out
