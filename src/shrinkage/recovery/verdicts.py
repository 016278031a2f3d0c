"""One verdict for each column that a lasso selects, when the truth is unknown.

The lasso's own support always passes the witness at its own penalty, so the test is a rival: the
best subset by extended BIC. Half-samples and near-duplicates supply the rest of the evidence.
"""

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from shrinkage.design import Design, make_design
from shrinkage.numerics.arrays import Floats, Indices, ratio, spans
from shrinkage.numerics.lanes import LANES
from shrinkage.numerics.threads import serial_blas
from shrinkage.recovery.conditions import AlphaWindow, window_of
from shrinkage.recovery.finding import largest_first
from shrinkage.recovery.stability import Stability, stability_selection
from shrinkage.recovery.support import Line, Support
from shrinkage.regression.lasso import lasso_path
from shrinkage.regression.subsets import best_subset
from shrinkage.results import Model

Verdict = Literal["stable", "interchangeable", "stand-in", "unstable"]
NEAR_DUPLICATE = 0.95  # The least absolute correlation.
# The rival may have this many more columns than the lasso selected.
_SPARE_COLUMNS = 5
_QUICK_SIZE = 100
# A stand-in is said to imitate the fewest columns that make up this share of its aⱼ.
_IMITATED = 0.9


class Judged(NamedTuple):
    """The evidence on one column. `leverage` is |aⱼ| against the rival, and 0 inside it."""

    column: int
    verdict: Verdict
    frequency: float
    group_frequency: float
    in_rival: bool
    leverage: float
    near_duplicates: Indices
    imitates: Indices


class Assessment(NamedTuple):
    """rival: the best subset by extended BIC.
    value, imitators, window: the irrepresentable value of its signs, the columns that put that at
        1 or more, and its window. All three leave out its spares, which are near-duplicates of
        just one of its columns.
    """

    judged: tuple[Judged, ...]
    rival: Model
    value: float
    imitators: Indices
    window: AlphaWindow | None
    has_spares: bool
    stability: Stability


@serial_blas
def assess(X: Any, y: Any, weights: Floats | None, lasso: Model, **resampling: Any) -> Assessment:
    """Judge a standardised `lasso` of y on X. `resampling` goes to `stability_selection`."""
    design = make_design(X, y, True, True, weights)
    stability = stability_selection(
        lasso_path, X, y, alpha=lasso.alpha, standardize=True, sample_weight=weights, **resampling
    )
    rival = _rival(design, lasso.size)
    support = Support(design, rival.coef)
    line, frequencies = support.line(), stability.frequencies
    duplicates = _near_duplicates(design, np.union1d(lasso.support, support.columns))

    def judge(column: int) -> Judged:
        in_rival, leverage = bool(rival.coef[column]), abs(float(line.leverage[column]))
        # If the rival needs both of two similar columns, neither can replace the other.
        twins = duplicates[column]
        twins = twins[rival.coef[twins] == 0] if in_rival else twins
        group, imitates = np.append(twins, column), twins[:0]
        group_frequency = stability.group_frequency(group)
        verdict: Verdict = "unstable"
        if len(twins) and rival.coef[group].any() and group_frequency >= stability.threshold:
            verdict = "interchangeable"
        elif leverage >= 1:
            verdict, imitates = "stand-in", _imitated(support, column)
        elif in_rival and frequencies[column] >= stability.threshold:
            verdict = "stable"
        evidence = float(frequencies[column]), group_frequency, in_rival, leverage
        return Judged(int(column), verdict, *evidence, twins, imitates)

    # A column near several of the rival's is no mere spare for one: the lasso must keep it out.
    near = np.zeros(design.n_columns)
    for column in support.columns:
        near[duplicates[int(column)]] += 1
    apart = Line(line.least_squares, line.gradient * (near != 1), line.leverage * (near != 1))
    leverage = np.abs(apart.leverage)
    imitators = largest_first(leverage, np.flatnonzero(leverage >= 1))
    judged, window = tuple(map(judge, lasso.support)), window_of(support, apart)
    has_spares = bool((near[support.others] == 1).any())
    return Assessment(
        judged, rival, float(leverage.max()), imitators, window, has_spares, stability
    )


def _rival(design: Design, lasso_size: int) -> Model:
    rows, columns = design.n_observations, design.n_columns
    # Far past n/log p columns the search is slow, and no subset that large could be identified.
    worthwhile = max(_QUICK_SIZE, int(rows / max(math.log(columns), 1)))
    most = min(columns, rows // 2, lasso_size + _SPARE_COLUMNS, worthwhile)
    path = best_subset.solve(design, max_size=most, time_limit=0)
    rival = path.best("ebic")
    # Past half of the columns there are ever fewer subsets, so extended BIC is laxer than BIC.
    if 2 * rival.size > len(design.live) and len(design.live) + 1 < design.n_observations:
        return min(rival, path.best("bic"), key=lambda model: model.size)
    return rival


def _near_duplicates(design: Design, columns: Indices) -> dict[int, Indices]:
    """For each of `columns`, the others that are nearly the same, nearest first."""
    found = {}
    for span in spans(len(columns), LANES):
        some = columns[span]
        correlations = design.correlate(design.times(some, np.eye(len(some))))
        for column, values in zip(some, correlations.T, strict=True):
            close = np.flatnonzero(np.abs(values) >= NEAR_DUPLICATE)
            found[column] = largest_first(values, close[close != column])
    return found


def _imitated(support: Support, column: int) -> Indices:
    """The support's columns that add most to aⱼ, a sum of regression weights times signs."""
    own = support.design.times(np.array([column]), np.ones((1, 1)))
    parts: Floats = support.regression(own)[:, 0] * support.signs
    shares = ratio(parts, parts.sum())
    order = (-shares).argsort(kind="stable")
    return support.columns[order[: (shares[order].cumsum() >= _IMITATED).argmax() + 1]]
