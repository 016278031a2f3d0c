"""`Storage` for an array on a device, through the array API and in float64."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shrinkage.lowrank import tall
from shrinkage.lowrank.factors import LEAST_BAND, remove_span, row_squares
from shrinkage.lowrank.forms import Tails
from shrinkage.lowrank.observed import Observed
from shrinkage.lowrank.storage import Movement, Pull, Shrunk
from shrinkage.numerics.arrays import EPS, Floats
from shrinkage.numerics.devices import as_float64, beside, namespace, to_host


def _square(matrix: Any) -> Any:
    flat = namespace(matrix).reshape(matrix, (-1,))
    return flat @ flat


def clipped(difference: Any, knee: float) -> Any:
    """Within ±knee, and 0 where it is NaN."""
    xp = namespace(difference)
    return xp.clip(xp.where(xp.isnan(difference), 0.0, difference), -knee, knee)


def tail_sums(difference: Any, knee: float) -> Any:
    """The sums of `forms.Tails`."""
    xp, sizes = namespace(difference), abs(difference)
    outside = sizes > knee
    inner = _square(xp.where(sizes <= knee, sizes, 0.0))
    excess = xp.sum(xp.where(outside, sizes - knee, 0.0))
    return xp.stack([inner, as_float64(xp.count_nonzero(outside)), excess])


class OnDevice:
    eps = EPS

    def __init__(self, observed: Observed) -> None:
        self.shape, self.count = observed.shape, observed.count
        self._data, self._state = observed.data, observed.start("float64")
        self._xp = namespace(self._data)
        self._bands = tall.row_bands(self._data, LEAST_BAND)
        self._image: Any = None
        self.answer: Any = None

    def _send(self, values: Floats) -> Any:
        return beside(self._data, values)

    def _empty(self, width: int) -> Any:
        shape = self.shape[0], width
        return self._xp.empty(shape, dtype=self._data.dtype, device=self._data.device)

    def _clipped(self, band: slice, pull: Pull) -> Any:
        return clipped(self._data[band, :] - self._state[band, :], pull.knee)

    def _reflected(self, band: slice, pull: Pull, times: float = 2) -> Any:
        reflected = self._clipped(band, pull)
        reflected *= times * pull.damping
        reflected += self._state[band, :]
        return reflected

    def _source(self, band: slice, pull: Pull, low_rank: Shrunk) -> Any:
        return self._image[band, :] if low_rank.sketched else self._reflected(band, pull)

    def _tails(self, fits: Iterator[Any], knee: float) -> Tails:
        pairs = zip(self._bands, fits, strict=True)
        sums = sum(tail_sums(self._data[band, :] - fit, knee) for band, fit in pairs)
        return Tails(knee, *to_host(sums).tolist())

    def use_float64(self) -> None:
        """It is never in anything else."""

    def tails(self, knee: float) -> Tails:
        return self._tails((self._state[band, :] for band in self._bands), knee)

    def add_pull(self, pull: Pull, times: float) -> None:
        for band in self._bands:
            self._state[band, :] = self._reflected(band, pull, times)

    def sketch(self, pull: Pull, basis: Floats) -> tuple[Floats, Floats]:
        self._image = None
        self._image, sent, cross = self._empty(basis.shape[1]), self._send(basis), 0
        for band in self._bands:
            reflected = self._reflected(band, pull)
            self._image[band, :] = image = reflected @ sent
            cross += image.T @ reflected
        return to_host(self._image.T @ self._image), to_host(cross)

    def gram(self, pull: Pull, dominant: Floats) -> Floats:
        return self.gram_beyond(pull, np.empty((len(dominant), 0)))

    def gram_beyond(self, pull: Pull, basis: Floats) -> Floats:
        self._image, gram, sent = None, 0, self._send(basis)
        for band in self._bands:
            reflected = self._reflected(band, pull)
            remove_span(reflected, sent)
            gram += reflected.T @ reflected
        return to_host(gram)

    def advance(self, pull: Pull, low_rank: Shrunk, relaxation: float) -> Movement:
        self.answer, xp, sums = None, self._xp, 0
        spread = self._send(low_rank.mix) @ self._send(low_rank.right).T
        for band in self._bands:
            before = pull.damping * self._clipped(band, pull)
            miss = self._source(band, pull, low_rank) @ spread
            miss -= self._state[band, :]
            miss -= before
            moved = relaxation * miss
            self._state[band, :] += moved
            difference = self._data[band, :] - self._state[band, :]
            pull_change = pull.damping * clipped(difference, pull.knee) - before
            squares = xp.stack([_square(miss), _square(moved + pull_change), _square(pull_change)])
            sums += xp.concat([squares, tail_sums(difference, pull.knee)[:2]])
        return Movement(*to_host(sums).tolist())

    def keep(self, pull: Pull, low_rank: Shrunk) -> Floats:
        left, mix = self._empty(low_rank.mix.shape[1]), self._send(low_rank.mix)
        for band in self._bands:
            left[band, :] = self._source(band, pull, low_rank) @ mix
        self.answer = left, low_rank.right
        return to_host(row_squares(left.T))

    def answer_tails(self, knee: float) -> Tails:
        left, right = self.answer[0], self._send(self.answer[1]).T
        return self._tails((left[band, :] @ right for band in self._bands), knee)

    def dual_point(self, pull: Pull, weight: float) -> tuple[float, float, Floats]:
        xp, sums, gram = self._xp, 0, 0
        for band in self._bands:
            dual = self._clipped(band, pull) * (weight / pull.knee)
            terms = xp.where(dual == 0, 0.0, self._data[band, :] * dual)
            sums += xp.stack([xp.sum(terms), xp.sum(abs(terms))])
            gram += dual.T @ dual
        total, magnitude = to_host(sums).tolist()
        return total, magnitude, to_host(gram)
