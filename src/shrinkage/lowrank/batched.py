"""The trimmed regression of `rows`, for all of a matrix's columns at once.

It needs only sums over rows, so it serves columns that are spread over blocks, and a device.
"""

import math
import operator
from typing import Any

import numpy as np

from shrinkage.lowrank import tall
from shrinkage.lowrank.rows import DESCENT, MOST_DESCENTS, MOST_SOLVES, SMALLEST_PIVOT, stretches
from shrinkage.lowrank.tall import Tall
from shrinkage.numerics import devices
from shrinkage.numerics.arrays import Floats, spans
from shrinkage.numerics.devices import as_float64, namespace

_GRAM_ENTRIES = 2**23


def regress_columns(
    matrix: Tall, vectors: Tall, ridge: Floats, level: float, start: Any
) -> tuple[Any, float]:
    """As `regress_rows` of the transpose. The coefficients are on the device, if there is one."""
    coefs, (count, rank) = devices.beside(matrix, start), start.shape
    group = max(1, _GRAM_ENTRIES // rank**2)
    if devices.is_on_device(matrix):
        group = min(group, devices.bands(matrix, count, tall.height(matrix))[0].stop)
    gain = 0.0
    for span in spans(count, group):
        some = matrix if count <= group else tall.each(operator.getitem, matrix, (..., span))
        coefs[span, :], more = _Columns(some, vectors, ridge, level, rank).regress(coefs[span, :])
        gain += more
    return coefs, gain


class _Columns:
    """Each method is the kernel of that name in `rows`, with a vector in place of each scalar."""

    def __init__(self, matrix: Tall, vectors: Tall, ridge: Any, level: float, rank: int) -> None:
        self.matrix, self.vectors, self.level, self.rank = matrix, vectors, level, rank
        self.ridge, self.stretch = devices.beside(matrix, ridge), tall.each(stretches, vectors)
        self.seen = _within(matrix, math.inf)
        self.xp = xp = namespace(self.seen)
        self.majority = xp.minimum(self.seen, (self.seen + rank + 1) // 2)
        self.levels = xp.full_like(self.seen, level)

    def sizes(self, coefs: Any) -> Tall:
        return tall.each(lambda m, v, c: abs(m - v @ c.T), self.matrix, self.vectors, coefs)

    def fit(self, used: Tall, coefs: Any, wanted: Any) -> Any:
        """`coefs`, with the wanted columns refitted."""
        xp, chosen = self.xp, self.xp.nonzero(wanted)[0]
        lost, moments = tall.reduced(_normal_equations, self.matrix, self.vectors, used, chosen)
        identity = xp.eye(self.rank, dtype=lost.dtype, device=lost.device)
        gram = identity * (1 + SMALLEST_PIVOT + lost * self.ridge) - lost
        coefs = xp.asarray(coefs, copy=True)
        coefs[wanted] = xp.linalg.solve(gram, moments[..., None])[..., 0]
        return coefs

    def _raised_levels(self, sizes: Tall) -> Any:
        """The level times the least power of 1.5 that leaves a majority within a third of it."""
        xp = self.xp

        def too_low(power: Any) -> Any:
            return _within(sizes, self.level * 1.5**power / 3) < self.majority

        low, high = xp.full_like(self.levels, -1), xp.zeros_like(self.levels)
        while xp.any(short := too_low(high) & (high < 1023)):
            low, high = xp.where(short, high, low), xp.where(short, 2 * high + 1, high)
        while xp.any(high - low > 1):
            middle = xp.ceil((low + high) / 2)
            short = too_low(middle)
            low, high = xp.where(short, middle, low), xp.where(short, high, middle)
        return self.level * 1.5**high

    def trim(self, coefs: Any, sizes: Tall) -> tuple[Any, Tall, Any]:
        scores, used, changed = sizes, None, self.seen >= 0
        for _ in range(MOST_SOLVES):
            levels = self._raised_levels(sizes)
            before, used = used, tall.each(operator.le, scores, levels)
            if before is not None:
                changed = tall.reduced(_changes, before, used) > 0
                if not self.xp.any(changed):
                    break
            coefs = self.fit(used, coefs, changed)
            sizes = self.sizes(coefs)
            scores = tall.each(_scores, sizes, self.stretch, used)
        return coefs, sizes, levels

    def descend(self, coefs: Any) -> tuple[Any, Tall]:
        xp, going, levels = self.xp, self.seen >= 0, self.levels * math.inf
        used = tall.each(operator.le, self.matrix, math.inf)
        for _ in range(MOST_DESCENTS):
            coefs = self.fit(used, coefs, going)
            sizes = self.sizes(coefs)
            scores = tall.each(_scores, sizes, self.stretch, None)
            worst = tall.reduced(_worst, scores, used, combine=np.maximum)
            levels = DESCENT * xp.minimum(levels, worst)
            levels = xp.where(_within(scores, levels) < self.majority, worst * (1 - 1e-9), levels)
            going = going & (worst > self.level) & (_within(scores, levels) >= self.majority)
            if not xp.any(going):
                break
            used = tall.each(operator.le, scores, xp.maximum(levels, self.levels))
        return coefs, sizes

    def _rivals(self, astray: Any, coefs: Any) -> tuple[Any, Any, Any]:
        """A fresh start's coefficients, losses and levels, for the flagged columns."""
        chosen = self.xp.nonzero(astray)[0]
        some = tall.each(lambda m, c: namespace(m).take(m, c, axis=1), self.matrix, chosen)
        columns = _Columns(some, self.vectors, self.ridge, self.level, self.rank)
        coefs, sizes, levels = columns.trim(*columns.descend(coefs[astray]))
        return coefs, tall.reduced(_loss, sizes, self.level), levels

    def regress(self, start: Any) -> tuple[Any, float]:
        xp, level, sizes = self.xp, self.level, self.sizes(start)
        before = tall.reduced(_loss, sizes, level)
        coefs, sizes, levels = self.trim(start, sizes)
        after, flagged = tall.reduced(_loss, sizes, level), self.seen - _within(sizes, level)
        astray = (flagged >= 2) & (flagged >= 0.3 * (self.seen - self.rank) - 2)
        if xp.any(astray):
            rivals = self._rivals(astray, coefs)
            better = rivals[1] < after[astray] - level**2 / 2
            replaced = xp.zeros_like(astray)
            replaced[astray] = better
            coefs[replaced], after[replaced], levels[replaced] = (each[better] for each in rivals)
        length = tall.height(self.matrix)
        trusted = (levels <= 3 * level) | (levels**2 * length < xp.vecdot(coefs, coefs))
        return xp.where(trusted[:, None], coefs, start), float(xp.sum((before - after)[trusted]))


def _within(sizes: Tall, levels: Any) -> Any:
    def count(rows: Any, levels: Any) -> Any:
        return as_float64(namespace(rows).count_nonzero(rows <= levels, axis=0))

    return tall.reduced(count, sizes, levels)


def _changes(before: Any, after: Any) -> Any:
    return namespace(before).count_nonzero(before != after, axis=0)


def _loss(sizes: Any, level: float) -> Any:
    xp = namespace(sizes)
    return xp.sum(xp.where(sizes <= level, sizes, as_float64(sizes > level) * level) ** 2, axis=0)


def _scores(sizes: Any, stretch: Any, used: Any) -> Any:
    stretched = sizes * stretch[:, None]
    if used is None:
        return stretched
    return namespace(sizes).where(used, stretched, sizes / stretch[:, None])


def _worst(scores: Any, used: Any) -> Any:
    xp = namespace(scores)
    return xp.max(xp.where(used, scores, 0.0), axis=0)


def _normal_equations(matrix: Any, vectors: Any, used: Any, chosen: Any) -> tuple[Any, Any]:
    """For each chosen column, VᵀV over its unused entries, and Vᵀ·column over the others."""
    xp, rank = namespace(matrix), vectors.shape[1]
    used = xp.take(used.T, chosen, axis=0)
    moments = xp.where(used, xp.take(matrix.T, chosen, axis=0), 0.0) @ vectors
    unused = xp.count_nonzero(~used, axis=1)
    lost = xp.empty((used.shape[0], rank, rank), dtype=vectors.dtype, device=vectors.device)
    for band in devices.bands(
        matrix, used.shape[0], max(int(xp.max(unused)) * rank, used.shape[1])
    ):
        most, count = int(xp.max(unused[band])), band.stop - band.start
        first = xp.argsort(xp.astype(used[band, :], xp.uint8), axis=1)[:, :most]
        others = xp.reshape(xp.take(vectors, xp.reshape(first, (-1,)), axis=0), (count, most, rank))
        others *= as_float64(xp.arange(most, device=matrix.device) < unused[band, None])[..., None]
        lost[band, ...] = xp.matrix_transpose(others) @ others
    return lost, moments
