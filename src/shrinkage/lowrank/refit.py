"""Undo the convex stage's bias: choose the rank, and fit it to the entries that are no outliers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shrinkage.lowrank.assess import Fit, assess, cleaned_spectrum
from shrinkage.lowrank.factors import Factors
from shrinkage.lowrank.observed import Observed
from shrinkage.lowrank.result import RefitStatus
from shrinkage.lowrank.rows import prior_ridge, regress_rows
from shrinkage.numerics.arrays import Floats

_MOST_SWEEPS, _MOST_RANKS = 200, 8
_MOST_UNEXPLAINED = 0.1  # Of the rows.


class Refit(NamedTuple):
    fit: Fit
    status: RefitStatus


def refit(
    observed: Observed,
    convex: Factors,
    rank: int | None,
    clustered: bool,
    report: Callable[[str], None],
) -> Refit:
    """Start from the convex stage's L. A better fit can show more components, so it repeats."""
    if rank and observed.parameters(rank) == observed.parameters(rank + 1):  # It fits anything.
        filled = np.where(np.isnan(observed.data), convex.dense(), observed.data)
        fit = assess(observed, Factors.of_matrix(filled).leading(rank))
        return Refit(fit._replace(noise=0.0), "local")
    fit = assess(observed, convex, fitted=False)
    status: RefitStatus = "local"
    tried: list[int] = []
    while status == "local" and len(tried) < (1 if rank else _MOST_RANKS):
        start, kept = cleaned_spectrum(observed, fit, rank)
        if kept in tried and kept <= fit.rank:  # If it goes back and forth, the higher rank stays.
            break
        one_step = clustered or (not rank and _fades(start.values, kept))
        start = start.leading(kept)
        del fit
        if one_step:
            return Refit(assess(observed, start), "greedy")
        fit, status = _fit_at_rank(observed, start, report)
        tried.append(kept)
    return Refit(fit, status)


def _fades(values: Floats, rank: int) -> bool:
    """Whether the spectrum fades out with no gap near the rank, as a photograph's does.

    There is then no true rank, and a free fit would bend its many weak components to the outliers.
    """
    last = values[max(rank - 4, 0) : rank + 1]
    return len(last) == 5 and bool((last[:-1] < 1.5 * last[1:]).all())


def _fit_at_rank(observed: Observed, start: Factors, report: Callable[[str], None]) -> Refit:
    """Where the trimmed fit has too little to go on it can run wild, so the start is kept."""
    fit, status = _alternate(observed, start, report)
    flagged = observed.row_counts - np.count_nonzero(fit.used, axis=1)
    # With this many outliers, other coefficients could fit as many of a row's entries.
    lost = 2 * flagged > np.maximum(observed.row_counts - fit.rank, 0)
    if not lost.any() or not fit.rank:
        return Refit(fit, status)
    if lost.mean() > _MOST_UNEXPLAINED:
        return Refit(assess(observed, start), "greedy")
    left, values, right = fit.factors
    coefs = left * values
    coefs[lost] = (start.left[lost] * start.values) @ (start.right.T @ right)
    return Refit(assess(observed, Factors.of_product(coefs, right)), status)


def _alternate(observed: Observed, start: Factors, report: Callable[[str], None]) -> Refit:
    """Trimmed least squares on the rows and on the columns, by turns."""
    fit = assess(observed, start)
    if not fit.rank:
        return Refit(fit, "local")
    for sweep in range(_MOST_SWEEPS):
        report(f"refit at rank {fit.rank}, sweep {sweep + 1}")
        factors, noise, level, _ = fit
        del fit
        factors, row_gain = _half_sweep(observed.data, factors, noise, level)
        factors, column_gain = _half_sweep(observed.data.T, factors, noise, level)
        fit = assess(observed, factors)
        # Fitting noise gains about its variance for each parameter. Far less is no progress.
        worthwhile = 0.02 * observed.parameters(fit.rank) * max(fit.noise, fit.level / 100) ** 2
        if row_gain + column_gain <= worthwhile and fit.level > 0.97 * level:
            return Refit(fit, "local")
    return Refit(fit, "stopped")


def _half_sweep(
    matrix: Floats, factors: Factors, noise: float, level: float
) -> tuple[Factors, float]:
    """Refit the left factor. Returns the transpose, and the fall in the trimmed loss."""
    left, values, right = factors
    ridge = prior_ridge(noise, values, len(matrix))
    coefs, gain = regress_rows(matrix, right, ridge, level, left * values)
    return Factors.of_product(coefs, right).transposed(), gain
