"""Information criteria, which choose a step of a path without holding rows out."""

from typing import NamedTuple

import numpy as np

from shrinkage import inputs
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.results.base import Deferred

CRITERIA = ("aic", "bic", "ebic", "cp", "adjusted_r2")
# RSS below this share of the empty model's is rounding, so all such fits count as equally exact.
_EXACT = 1e-24


class Sample(NamedTuple):
    """What criteria need to know of the training data.

    n: the sum of the weights. n_live: the columns that are not constant.
    full_fit: the RSS and the rank of least squares on all columns, if they are to be had.
    """

    n: float
    n_rows: int
    n_live: int
    fit_intercept: bool
    null_rss: float
    full_fit: Deferred[tuple[float, float]] | None

    @property
    def can_interpolate(self) -> bool:
        return min(self.n, self.n_rows) <= self.n_live + self.fit_intercept


def criterion_values(
    name: str,
    sample: Sample,
    rss: Floats,
    df: Floats,
    sizes: Indices,
    noise_variance: float | None,
) -> Floats:
    """The criterion at each step. A step with no residual degrees of freedom gets the worst."""
    inputs.choice(name, "The criterion", CRITERIA)
    n, spare = sample.n, sample.n - sample.fit_intercept - df
    if noise_variance is not None and not inputs.number(noise_variance, "noise_variance"):
        raise InputError("noise_variance must be above 0.")
    _require_enough_rows(name, sample, spare, noise_variance is not None)
    null_rss = sample.null_rss or 1.0
    rss, usable = np.maximum(rss, _EXACT * null_rss), spare > 1e-9
    spare = np.where(usable, spare, 1.0)
    if name == "adjusted_r2":
        return np.where(usable, 1 - rss / spare / (null_rss / (n - sample.fit_intercept)), -np.inf)
    parameters = df + sample.fit_intercept
    if name == "cp":
        variance = noise_variance or _noise_variance(sample, rss, df)
        return np.where(usable, rss / variance - n + 2 * parameters, np.inf)
    penalty = parameters * (2.0 if name == "aic" else np.log(n))
    if name == "ebic":
        penalty = penalty + 2 * _log_subsets(sample.n_live, sizes)
        if noise_variance is None and 2 * sample.n_live > n:
            # By chance alone, the best of many large subsets lowers n·log RSS this much faster.
            penalty *= n / spare
    misfit = n * np.log(rss / n) if noise_variance is None else rss / noise_variance
    return np.where(usable, misfit + penalty, np.inf)


def _require_enough_rows(name: str, sample: Sample, spare: Floats, knows_noise: bool) -> None:
    if spare.max() <= 0 or (sample.n < sample.n_rows and spare.min() <= 0):
        raise InputError(
            f"The weights sum to {sample.n:g}, no more than the degrees of freedom, so {name} is "
            "undefined. Weights count as rows: scale them up, or use cross_validate."
        )
    if sample.can_interpolate and name != "ebic" and (name == "adjusted_r2" or not knows_noise):
        raise InputError(
            f"With {sample.n_live} columns and {sample.n_rows} rows a fit can be exact, so {name} "
            'would choose one. Use "ebic" or cross_validate'
            + ("." if name == "adjusted_r2" else ", or give noise_variance=.")
        )


def _noise_variance(sample: Sample, rss: Floats, df: Floats) -> float:
    if df.max() >= sample.n_live:
        full_rss, rank = rss.min(), df.max()
    elif sample.full_fit is None:
        raise InputError(
            "Cp needs the noise variance, and this path stops short of the full model. "
            "Give noise_variance=least_squares(X, y).sigma ** 2."
        )
    else:
        full_rss, rank = sample.full_fit.value
    # Sums of squares blur a smaller RSS than this.
    full_rss = max(full_rss, 1e-14 * (sample.null_rss or 1.0))
    return float(full_rss / (sample.n - sample.fit_intercept - rank))


def _log_subsets(p: int, sizes: Indices) -> Floats:
    """log C(p, size)"""
    taken = np.arange(sizes.max())
    return np.append(0, np.cumsum(np.log((p - taken) / (taken + 1))))[sizes]
