"""What a low-rank fit leaves: the noise, the outliers, and components that it has yet to take."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from shrinkage.lowrank.factors import Factors, product, subspace_step, widened
from shrinkage.lowrank.observed import Observed, sample
from shrinkage.numerics.arrays import EPS, Flags, Floats, Indices, column_dots

_FALSE_ALARMS = 0.05  # The expected number in a whole matrix of Gaussian noise.
_SAMPLE = 2**16
_SPARE = 8
_CROWD = 20
_VARIANCE_WITHIN_3 = 0.97334  # Of a standard normal variable, within ±3.


class Fit(NamedTuple):
    factors: Factors
    noise: float
    level: float  # Residuals beyond it are outliers.
    used: Flags  # The entries that are neither missing nor outliers.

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


def _residual_sizes(observed: Observed, factors: Factors) -> tuple[Floats, float]:
    """|P − L|, and the largest of |L|."""
    sizes = factors.dense()
    largest = max(sizes.max(), -sizes.min())
    return np.abs(np.subtract(observed.data, sizes, out=sizes), out=sizes), largest


def assess(observed: Observed, factors: Factors, fitted: bool = True) -> Fit:
    """If L was `fitted` by least squares, it has absorbed some of the noise."""
    sizes, largest = _residual_sizes(observed, factors)
    absorbed = observed.parameters(len(factors.values)) / observed.count if fitted else 0
    noise = _noise(sample(sizes, _SAMPLE), min(absorbed, 1))
    # What is under a millionth of the signal is rounding, as from float32, and no outlier.
    rounding = 1e-6 * min(largest, 5 * observed.spread)
    level = max(outlier_level(noise, observed.count, largest), rounding)
    return Fit(factors, noise, level, sizes <= level)


def is_comfortable(observed: Observed, factors: Factors) -> bool:
    """Whether L is of modest rank, and leaves bell-shaped noise with a modest share of outliers."""
    sizes = sample(_residual_sizes(observed, factors)[0], _SAMPLE)
    quartile, median = np.quantile(sizes, [0.25, 0.5])  # For Gaussian noise, their ratio is 0.47.
    free = np.mean(sizes > 3 * median) + observed.parameters(len(factors.values)) / observed.count
    return bool(free <= 1 / 3 and quartile <= 0.55 * median)


def cleaned_spectrum(observed: Observed, fit: Fit, rank: int | None) -> tuple[Factors, int]:
    """The leading SVD of P with L in place of its outliers, and the rank to keep.

    A row or column that is a component all by itself is corrupt, and is left out.
    """
    nothing = np.empty(0, np.intp)
    factors, found = _spectrum(observed, fit, rank or 0, nothing, nothing)
    rows, columns = (_loners(vectors[:, :found]) for vectors in (factors.left, factors.right))
    if len(rows) or len(columns):
        without, fewer = _spectrum(observed, fit, rank or 0, rows, columns)
        if fewer < found:
            factors, found = without, fewer
    return factors, rank or found


def _loners(vectors: Floats) -> Indices:
    """Those with a leverage near 1, where the average is low."""
    crowd = len(vectors) >= max(_CROWD, 5 * vectors.shape[1])
    return np.flatnonzero(crowd & (column_dots(vectors.T, vectors.T) > 0.9))


def _spectrum(
    observed: Observed, fit: Fit, least: int, zero_rows: Indices, zero_columns: Indices
) -> tuple[Factors, int]:
    cleaned = fit.factors.dense()
    np.copyto(cleaned, observed.data, where=fit.used)
    cleaned[zero_rows] = cleaned[:, zero_columns] = 0
    columns = cleaned.shape[1]
    width = min(max(fit.rank, least) + min(_SPARE, 2 + columns // 3), columns)
    basis = widened(fit.factors.right, width, np.random.default_rng(0))
    for _ in range(2):
        basis = subspace_step(cleaned, product(cleaned, basis)).right
    factors = subspace_step(cleaned, product(cleaned, basis))
    return factors, _rank(observed, cleaned, fit, factors)


def _rank(observed: Observed, cleaned: Floats, fit: Fit, factors: Factors) -> int:
    """The last component that is larger than noise like its own residual could have made it.

    The norm of a noise matrix is about its longest row plus its longest column, even when some
    rows or columns are noisier than others. `cleaned` is overwritten.
    """
    left, values, right = factors
    factors.subtract_from(cleaned)
    edge = np.zeros(len(values))
    for vectors, subscripts in ((left, "ij,ij->i"), (right, "ij,ij->j")):
        squares = np.einsum(subscripts, cleaned, cleaned)
        for k in reversed(range(len(values))):
            edge[k] += math.sqrt(squares.max())
            squares += (values[k] * vectors[:, k]) ** 2
    parameters = observed.parameters(np.arange(1, len(values) + 1))
    freedom = np.maximum(1 - parameters / max(np.count_nonzero(fit.used), 1), 0)
    squared = right**2
    on_used = sum(column_dots(left[b] ** 2, fit.used[b] @ squared) for b in factors.bands())
    clear = (values * on_used * np.sqrt(freedom) > edge) & (freedom >= 0.15) & (values > fit.level)
    return int(np.flatnonzero(clear).max(initial=-1)) + 1
