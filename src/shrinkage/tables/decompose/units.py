"""Columns in different units. Robust PCA expects the same noise in every entry."""

import warnings
from collections.abc import Callable

import numpy as np

from shrinkage.lowrank import Decomposition
from shrinkage.numerics.arrays import Floats

_FEWEST_ROWS = 20  # With fewer, a column's noise cannot be told.
_MOST_RATIO = 5


def _spreads(deviations: Floats) -> Floats:
    """About each column's standard deviation, without its outliers. 0 for an empty column."""
    sizes = np.abs(deviations)
    quartile = np.nan_to_num(np.nanquantile(sizes, 0.75, axis=0)) / 1.15
    return np.where(quartile > 0, quartile, np.nan_to_num(np.nanmean(sizes, axis=0)))


def _column_spreads(matrix: Floats, low_rank: Floats | None = None) -> Floats:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # About empty columns.
        return _spreads(matrix - (np.nanmedian(matrix, axis=0) if low_rank is None else low_rank))


def units_differ(matrix: Floats, parts: Decomposition) -> bool:
    """Whether many columns are far noisier than others. A few faulty ones do not count."""
    varying = _column_spreads(matrix) > 0
    if not parts.noise or len(matrix) < _FEWEST_ROWS or not varying.any():
        return False
    noise = _column_spreads(matrix, parts.low_rank)[varying]
    low, high = np.quantile(noise, 0.1, method="lower"), np.quantile(noise, 0.9, method="higher")
    return bool(high > _MOST_RATIO * low and high > 1e-9 * np.abs(parts.low_rank).max())


def on_one_scale(
    matrix: Floats, solve: Callable[[Floats], Decomposition]
) -> tuple[Decomposition, Floats]:
    """The parts of matrix / units. A first fit, by each column's spread, measures its noise."""
    spreads = _column_spreads(matrix)
    units = np.where(spreads > 0, spreads, np.fmax(np.fmax.reduce(np.abs(matrix)), 0))
    units[units == 0] = 1
    parts = solve(matrix / units)
    if not parts.noise or len(matrix) < _FEWEST_ROWS:
        return parts, units
    # The fit hides a share of each column's noise. Where it hides nearly all, the spread must do.
    shown = 1 - np.einsum("kj,kj->j", parts.components, parts.components)
    noise = _column_spreads(matrix / units, parts.low_rank) / np.sqrt(np.maximum(shown, 0.2))
    units *= np.where(shown > 0.2, np.maximum(noise, parts.noise / 3), 1)
    return solve(matrix / units), units
