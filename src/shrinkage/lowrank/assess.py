"""What a low-rank fit leaves: the noise, the outliers, and components that it has yet to take."""

import math
import operator
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from shrinkage.lowrank import tall
from shrinkage.lowrank.factors import (
    LEAST_BAND,
    Factors,
    product,
    row_squares,
    subspace_step,
    widened,
)
from shrinkage.lowrank.observed import Observed, largest_magnitude
from shrinkage.lowrank.tall import Tall
from shrinkage.numerics.arrays import EPS, Flags, Floats
from shrinkage.numerics.devices import as_float64, namespace

_FALSE_ALARMS = 0.05  # The expected number in a whole matrix of Gaussian noise.
_SAMPLE = 2**16
_SPARE = 8
_CROWD = 20
_VARIANCE_WITHIN_3 = 0.97334  # Of a standard normal variable, within ±3.


class Fit(NamedTuple):
    factors: Factors
    noise: float
    level: float  # Residuals beyond it are outliers.
    used: Tall  # Flags for the entries that are neither missing nor outliers.

    @property
    def rank(self) -> int:
        return len(self.factors.values)


def outlier_level(noise: float, entries: int, size: float) -> float:
    """The level that noise alone seldom crosses. `size` is that of the largest clean entries."""
    return max(-NormalDist().inv_cdf(_FALSE_ALARMS / 2 / entries) * noise, 1e3 * EPS * size, 1e-150)


def _noise(sizes: Floats, absorbed: float) -> float:
    """The trimmed standard deviation of residuals, where a fit used up that share of them."""
    noise = 1.4826 * float(np.quantile(sizes, (1 + absorbed) / 2, method="lower"))
    for _ in range(5):
        inside = sizes[sizes <= 3 * noise]
        freedom = max(len(inside) - absorbed * len(sizes), len(inside) / 10, 1)
        noise = math.sqrt(inside @ inside / freedom / _VARIANCE_WITHIN_3)
    return noise


def residual_sizes(observed: Observed, factors: Factors) -> tuple[Tall, float]:
    """|P − L|, and the largest of |L|."""
    fitted = factors.dense()
    largest = largest_magnitude(fitted)
    return tall.altered(_distances, fitted, observed.data), largest


def _distances(fitted: Any, data: Any) -> None:
    fitted -= data
    for band in tall.row_bands(fitted):
        fitted[band, :] = abs(fitted[band, :])


def assess(observed: Observed, factors: Factors, fitted: bool = True) -> Fit:
    """If L was `fitted` by least squares, it has absorbed some of the noise."""
    sizes, largest = residual_sizes(observed, factors)
    absorbed = observed.parameters(len(factors.values)) / observed.count if fitted else 0
    noise = _noise(observed.sample(sizes, _SAMPLE), min(absorbed, 1))
    # What is under a millionth of the signal is rounding, as from float32, and no outlier.
    rounding = 1e-6 * min(largest, 5 * observed.spread)
    level = max(outlier_level(noise, observed.count, largest), rounding)
    return Fit(factors, noise, level, tall.each(operator.le, sizes, level))


def is_comfortable(observed: Observed, factors: Factors) -> bool:
    """Whether L is of modest rank, and leaves bell-shaped noise with a modest share of outliers."""
    sizes = observed.sample(residual_sizes(observed, factors)[0], _SAMPLE)
    quartile, median = np.quantile(sizes, [0.25, 0.5])  # For Gaussian noise, their ratio is 0.47.
    free = np.mean(sizes > 3 * median) + observed.parameters(len(factors.values)) / observed.count
    return bool(free <= 1 / 3 and quartile <= 0.55 * median)


def cleaned_spectrum(observed: Observed, fit: Fit, rank: int | None) -> tuple[Factors, int]:
    """The leading SVD of P with L in place of its outliers, and the rank to keep.

    A row or column that is a component all by itself is corrupt, and is left out.
    """
    factors, found = _spectrum(observed, fit, rank or 0)
    rows, columns = (_loners(vectors, found) for vectors in (factors.left, factors.right))
    if columns.any() or tall.count(rows):
        without, fewer = _spectrum(observed, fit, rank or 0, (rows, columns))
        if fewer < found:
            factors, found = without, fewer
    return factors, rank or found


def _loners(vectors: Tall, rank: int) -> Tall:
    """Flags for those with a leverage near 1, where the average is low."""
    most = 0.9 if tall.height(vectors) >= max(_CROWD, 5 * rank) else math.inf
    return tall.each(lambda rows: row_squares(rows[:, :rank]) > most, vectors)


def _spectrum(
    observed: Observed, fit: Fit, least: int, left_out: tuple[Tall, Flags] | None = None
) -> tuple[Factors, int]:
    cleaned = tall.altered(_copy_where, fit.factors.dense(), observed.data, fit.used)
    if left_out is not None:
        cleaned = tall.altered(_leave_out, cleaned, *left_out)
    columns = observed.shape[1]
    width = min(max(fit.rank, least) + min(_SPARE, 2 + columns // 3), columns)
    basis = widened(fit.factors.right, width, np.random.default_rng(0))
    for _ in range(2):
        basis = subspace_step(cleaned, product(cleaned, basis)).right
    factors = subspace_step(cleaned, product(cleaned, basis))
    return factors, _rank(observed, factors.subtracted_from(cleaned), fit, factors)


def _copy_where(target: Any, source: Any, flags: Any) -> None:
    for band in tall.row_bands(target):
        target[band, :] = namespace(target).where(flags[band, :], source[band, :], target[band, :])


def _leave_out(matrix: Any, rows: Any, columns: Any) -> None:
    matrix[rows[:, None] | columns] = 0


def _rank(observed: Observed, residual: Tall, fit: Fit, factors: Factors) -> int:
    """The last component that is larger than noise like its own residual could have made it.

    The norm of a noise matrix is about its longest row plus its longest column, even when some
    rows or columns are noisier than others.
    """
    left, values, right = factors
    row_edge = tall.total(_longest, tall.each(row_squares, residual), left, values, combine=np.fmax)
    column_edge = _longest(tall.total(lambda rows: row_squares(rows.T), residual), right, values)
    parameters = observed.parameters(np.arange(1, len(values) + 1))
    freedom = np.maximum(1 - parameters / max(tall.count(fit.used), 1), 0)
    size = values * tall.total(_share_on_used, left, right**2, fit.used) * np.sqrt(freedom)
    clear = (size > row_edge + column_edge) & (freedom >= 0.15) & (values > fit.level)
    return int(np.flatnonzero(clear).max(initial=-1)) + 1


def _longest(squares: Any, vectors: Any, values: Any) -> Any:
    """For each component, the longest line of what it leaves, from the squares that all leave."""
    xp, longest = namespace(squares), []
    for k in reversed(range(values.shape[0])):
        longest.append(xp.max(squares))
        squares = squares + (values[k] * vectors[:, k]) ** 2
    return xp.sqrt(xp.stack(longest[::-1]))


def _share_on_used(left: Any, right_squared: Any, used: Any) -> Any:
    return sum(
        namespace(left).sum(left[b, :] ** 2 * (as_float64(used[b, :]) @ right_squared), axis=0)
        for b in tall.row_bands(used, LEAST_BAND)
    )
