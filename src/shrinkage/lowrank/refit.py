"""Undo the convex stage's bias: choose the rank, and fit it to the entries that are no outliers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from shrinkage.lowrank import tall
from shrinkage.lowrank.assess import Fit, assess, cleaned_spectrum
from shrinkage.lowrank.batched import regress_columns
from shrinkage.lowrank.factors import Factors
from shrinkage.lowrank.observed import Observed
from shrinkage.lowrank.result import RefitStatus
from shrinkage.lowrank.rows import prior_ridge, regress_rows
from shrinkage.lowrank.tall import Tall
from shrinkage.numerics.arrays import Floats
from shrinkage.numerics.devices import is_on_device, namespace, to_host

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
        filled = tall.each(_filled, observed.data, convex.dense())
        fit = assess(observed, Factors.of_product(filled, np.eye(observed.shape[1])).leading(rank))
        return Refit(fit._replace(noise=0.0), "local")
    fit = assess(observed, convex, fitted=False)
    del convex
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
        del start
    return Refit(fit, status) if fit.rank else _unless_hidden(observed, fit, report)


def _unless_hidden(observed: Observed, empty: Fit, report: Callable[[str], None]) -> Refit:
    """A fit of rank 0, or of rank 1 if a component was passing for outliers in its main column.

    Unlike a corrupt column, such a component also explains some of the noise in the others.
    """
    used = tall.total(lambda rows: namespace(rows).count_nonzero(rows, axis=0), empty.used)
    if (used < 0.8 * observed.column_counts).any():
        second = _fit_at_rank(observed, cleaned_spectrum(observed, empty, 1)[0].leading(1), report)
        quieter = second.fit.noise < 0.85 * empty.noise
        if quieter and cleaned_spectrum(observed, second.fit, None)[1]:
            return second
    return Refit(empty, "local")


def _filled(data: Any, fitted: Any) -> Any:
    xp = namespace(data)
    return xp.where(xp.isnan(data), fitted, data)


def _fades(values: Floats, rank: int) -> bool:
    """Whether the spectrum fades out with no gap near the rank, as a photograph's does.

    There is then no true rank, and a free fit would bend its many weak components to the outliers.
    """
    last = values[max(rank - 4, 0) : rank + 1]
    return len(last) == 5 and bool((last[:-1] < 1.5 * last[1:]).all())


def _fit_at_rank(observed: Observed, start: Factors, report: Callable[[str], None]) -> Refit:
    """Where the trimmed fit has too little to go on it can run wild, so the start is kept."""
    fit, status = _alternate(observed, start, report)
    lost = tall.each(_lost, observed.row_counts, fit.used, fit.rank)
    share = tall.count(lost) / observed.shape[0]
    if not share or not fit.rank:
        return Refit(fit, status)
    if share > _MOST_UNEXPLAINED:
        return Refit(assess(observed, start), "greedy")
    left, values, right = fit.factors
    turn = start.values[:, None] * (start.right.T @ right)
    coefs = tall.each(_restarted, lost, left, values, start.left, turn)
    return Refit(assess(observed, Factors.of_product(coefs, right)), status)


def _lost(counts: Any, used: Any, rank: int) -> Any:
    """Rows with so many outliers that other coefficients could fit as many of their entries."""
    flagged = counts - namespace(used).count_nonzero(used, axis=1)
    return (flagged > 0) & (2 * flagged > counts - rank)


def _restarted(lost: Any, left: Any, values: Any, start: Any, turn: Any) -> Any:
    coefs = left * values
    coefs[lost] = start[lost] @ turn
    return coefs


def _alternate(observed: Observed, start: Factors, report: Callable[[str], None]) -> Refit:
    """Trimmed least squares on the rows and on the columns, by turns."""
    fit = assess(observed, start)
    if not fit.rank:
        return Refit(fit, "local")
    for sweep in range(_MOST_SWEEPS):
        report(f"refit at rank {fit.rank}, sweep {sweep + 1}")
        factors, noise, level, _ = fit
        del fit
        factors, row_gain = _sweep_rows(observed.data, factors, noise, level)
        factors, column_gain = _sweep_columns(observed.data, factors, noise, level)
        fit = assess(observed, factors)
        # Fitting noise gains about its variance for each parameter. Far less is no progress.
        worthwhile = 0.02 * observed.parameters(fit.rank) * max(fit.noise, fit.level / 100) ** 2
        if row_gain + column_gain <= worthwhile and 0.97 * level < fit.level < 1.5 * level:
            return Refit(fit, "local")
    return Refit(fit, "stopped")


def _sweep_rows(data: Tall, factors: Factors, noise: float, level: float) -> tuple[Factors, float]:
    """Refit the left factor. Also returns the fall in the trimmed loss."""

    def regress(rows: Any, left: Any, values: Any, right: Any, ridge: Any) -> tuple[Any, float]:
        if is_on_device(rows):
            return regress_columns(rows.T, right, ridge, level, left * values)
        return regress_rows(rows, right, ridge, level, left * values)

    ridge = prior_ridge(noise, factors.values, tall.height(data))
    coefs, gain = tall.each_and_total(regress, data, *factors, ridge)
    return Factors.of_product(coefs, factors.right), gain


def _sweep_columns(
    data: Tall, factors: Factors, noise: float, level: float
) -> tuple[Factors, float]:
    left, values, right = factors
    ridge = prior_ridge(noise, values, len(right))
    if isinstance(data, np.ndarray):
        coefs, gain = regress_rows(data.T, left, ridge, level, right * values)
    else:
        coefs, gain = regress_columns(data, left, ridge, level, right * values)
    return Factors.of_product(to_host(coefs), left).transposed(), gain
