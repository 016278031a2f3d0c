"""`Storage` for a NumPy array, in float32 while that is precise enough."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkage.lowrank import kernels
from shrinkage.lowrank.factors import gram_of, lengths, remove_span
from shrinkage.lowrank.forms import Tails
from shrinkage.lowrank.observed import Observed
from shrinkage.lowrank.storage import Movement, Pull, Shrunk
from shrinkage.numerics.arrays import EPS, Floats, spans
from shrinkage.numerics.threads import (
    SECONDS_PER_FLOP,
    large_call,
    parallel_map,
    stop_if_cancelled,
    thread_count,
)

_BAND_ENTRIES = 2**16  # A band of P, of Z and of scratch stay in the core's own cache.
_WORTH_FLOAT32 = 2**16


def precision_for(observed: Observed) -> str:
    """That of the first rounds."""
    single = math.prod(observed.shape) >= _WORTH_FLOAT32 and observed.fits_float32
    return "float32" if single else "float64"


class InMemory:
    """`data` is P in the precision of the `state` Z, and `image` is the last sketch."""

    def __init__(self, exact: Floats, data: Any, state: Any, count: int = 0) -> None:
        self.shape, self.count = (len(data), data.shape[1]), count
        self._exact, self._data, self.state = exact, data, state
        self.eps = float(np.finfo(data.dtype).eps)
        self.image: Any = None
        self.answer: Any = None, None

    @classmethod
    def of(cls, observed: Observed) -> "InMemory":
        exact, precision = observed.data, precision_for(observed)
        data = exact.astype(precision, copy=False)
        return cls(exact, data, observed.start(precision), observed.count)

    def use_float64(self) -> None:
        self._data, self.eps = self._exact, EPS
        self.state = self.state.astype(np.float64, copy=False)

    def _sum(self, work: Callable[[slice], tuple[Any, ...]], width: int, least: int = 128) -> Any:
        """Add up `work` over the bands. It takes about 2·width flops an entry."""
        rows, columns = self.shape
        height = max(least, _BAND_ENTRIES // columns)
        if rows <= height:
            return work(slice(0, rows))
        threads = thread_count(rows * columns * (width + 8) * SECONDS_PER_FLOP)
        count = threads * -(-rows // (height * threads))
        bands = spans(rows, -(-rows // count))
        runs = spans(len(bands), -(-len(bands) // threads))

        def add_up(run: slice) -> list[Any]:
            first, *others = bands[run]
            totals = [np.asarray(part, np.float64) for part in work(first)]
            for band in others:
                stop_if_cancelled()
                for total, part in zip(totals, work(band), strict=True):
                    total += part
            return totals

        return [
            sum(parts[1:], parts[0])
            for parts in zip(*parallel_map(add_up, runs, threads), strict=True)
        ]

    def _sum_of_grams(self, work: Callable[[slice], tuple[Any, ...]]) -> Any:
        """Each thread's sum would outweigh a squarish P, so that is taken in one piece."""
        rows, columns = self.shape
        return self._sum(work, columns // 2, rows if rows < 6 * columns else 2 * columns)

    def _flat(self, band: slice) -> tuple[Any, Any]:
        return self._data[band].ravel(), self.state[band].ravel()

    def _reflected(self, band: slice, pull: Pull, times: float = 2) -> Any:
        real, out = self._data.dtype.type, np.empty_like(self.state[band])
        kernels.add_pull(
            *self._flat(band), real(pull.knee), real(times * pull.damping), out.ravel()
        )
        return out

    def _peeled(self, band: slice, pull: Pull, direction: Any) -> tuple[Any, Any]:
        """M = rest + amounts·directionᵀ. In float32, a large offset would drown the rest."""
        rest = self._reflected(band, pull)
        amounts = np.empty(len(rest), rest.dtype)
        kernels.peel(rest, direction, amounts)
        return rest, amounts

    def _source(self, band: slice, pull: Pull, low_rank: Shrunk) -> Any:
        return self.image[band] if low_rank.sketched else self._reflected(band, pull)

    def tails(self, knee: float) -> Tails:
        real = self._data.dtype.type
        sums = self._sum(lambda band: kernels.tails(*self._flat(band), real(knee)), 0)
        return Tails(knee, *map(float, sums))

    def add_pull(self, pull: Pull, times: float) -> None:
        def work(band: slice) -> tuple[()]:
            self.state[band] = self._reflected(band, pull, times)
            return ()

        self._sum(work, 0)

    def sketch(self, pull: Pull, basis: Floats) -> tuple[Floats, Floats]:
        basis = np.ascontiguousarray(basis, self._data.dtype)
        self.image = None
        self.image = np.empty((self.shape[0], basis.shape[1]), basis.dtype)

        def work(band: slice) -> tuple[Any, Any]:
            reflected = self._reflected(band, pull)
            image = np.matmul(reflected, basis, out=self.image[band])
            return image.T @ image, image.T @ reflected

        gram, cross = self._sum(work, 2 * basis.shape[1], max(128, 2 * basis.shape[1]))
        return np.asarray(gram, np.float64), np.asarray(cross, np.float64)

    def gram(self, pull: Pull, dominant: Floats) -> Floats:
        self.image = None
        if self.eps == EPS:
            return self.gram_beyond(pull, np.empty((len(dominant), 0)))
        direction = dominant.astype(np.float32)

        def work(band: slice) -> tuple[Any, Any, float]:
            rest, amounts = self._peeled(band, pull, direction)
            return gram_of(rest), amounts @ rest, np.square(amounts, dtype=np.float64).sum()

        gram, overlap, energy = self._sum_of_grams(work)
        along = direction.astype(np.float64)
        half = overlap + energy / 2 * along
        whole = np.column_stack([along, half]) @ np.vstack([half, along])
        whole += gram
        return whole

    def gram_beyond(self, pull: Pull, basis: Floats) -> Floats:
        def work(band: slice) -> tuple[Floats]:
            rest = self._reflected(band, pull)
            remove_span(rest, basis)
            return (gram_of(rest),)

        self.image = None
        return np.asarray(self._sum_of_grams(work)[0])

    def advance(self, pull: Pull, low_rank: Shrunk, relaxation: float) -> Movement:
        self.answer = None, None
        real = self._data.dtype.type
        scalars = real(pull.knee), real(pull.damping), real(relaxation)
        mix, right = low_rank.mix, low_rank.right
        peeling = self.eps > EPS and not low_rank.sketched and right.size > 0
        if peeling:
            direction = right[:, 0].astype(real)
            image = (right @ (direction @ mix)).astype(real)
        spread = _product(mix.astype(real, copy=False), right.astype(real, copy=False).T)

        def work(band: slice) -> tuple[Any, ...]:
            if peeling:
                rest, amounts = self._peeled(band, pull, direction)
                entries = rest @ spread
                kernels.add_outer(entries, amounts, image)
            else:
                entries = self._source(band, pull, low_rank) @ spread
            return kernels.advance(*self._flat(band), entries.ravel(), *scalars)

        return Movement(*map(float, self._sum(work, len(spread))))

    def keep(self, pull: Pull, low_rank: Shrunk) -> Floats:
        self.answer = left, _ = np.empty((self.shape[0], low_rank.mix.shape[1])), low_rank.right

        def work(band: slice) -> tuple[Floats]:
            np.matmul(self._source(band, pull, low_rank), low_rank.mix, out=left[band])
            return (lengths(left[band]) ** 2,)

        return np.asarray(self._sum(work, low_rank.mix.size // self.shape[1])[0])

    def answer_tails(self, knee: float) -> Tails:
        left, right = self.answer

        def work(band: slice) -> tuple[Any, ...]:
            return kernels.tails(self._exact[band].ravel(), (left[band] @ right.T).ravel(), knee)

        return Tails(knee, *map(float, self._sum(work, 2 * left.shape[1])))

    def dual_point(self, pull: Pull, weight: float) -> tuple[float, float, Floats]:
        def work(band: slice) -> tuple[Any, ...]:
            data = self._exact[band]
            dual, state = np.empty_like(data), self.state[band].ravel()
            sums = kernels.dual_point(
                data.ravel(), state, pull.knee, weight / pull.knee, dual.ravel()
            )
            return *sums, gram_of(dual)

        total, magnitude, gram = self._sum_of_grams(work)
        return float(total), float(magnitude), gram


def _product(left: Any, right: Any) -> Any:
    return large_call(lambda: left @ right, 2 * left.size * right.shape[1])
