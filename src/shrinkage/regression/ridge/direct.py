"""Ridge fits from a spectrum, checked against the data and refined where that helps."""

from typing import Any, NamedTuple

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics.arrays import EPS, Floats, column_dots, ratio, spans
from shrinkage.numerics.lanes import LANES
from shrinkage.optimality import ROUNDING
from shrinkage.optimality.ridge import worst_violation
from shrinkage.regression.ridge.spectrum import ColumnSpectrum, RowSpectrum, Spectrum, live_gram

EXACT = 1e-24  # A relative excess that leaves the fit twelve digits.
_REFINEMENTS = 3
_RESIDUAL_ENTRIES = 2**22


class Fits(NamedTuple):
    """One column of `coefs`, and one entry of the rest, for each penalty."""

    coefs: Floats  # Of the live columns.
    loss: Floats  # RSS/n
    excess: Floats  # A bound on how far RSS/n + λ‖b‖² is above its minimum.
    violation: Floats  # The largest of |gradient| / column length, beyond rounding.
    rounds: int = 1


def solve_directly(spectrum: Spectrum, design: Design, target: int, ridges: Floats) -> Fits:
    weights = spectrum.targets[:, target, None] / (spectrum.values[:, None] + ridges)
    coefs = spectrum.lift(weights)
    if spectrum.from_gram and len(ridges) > LANES:
        check: Any = _check_on_gram if isinstance(spectrum, ColumnSpectrum) else _check_on_outer
        fits = check(spectrum, design, ridges, weights, coefs)
        if fits is not None:
            return fits
    measures = np.empty((3, len(ridges)))
    for span in spans(len(ridges), max(LANES, _RESIDUAL_ENTRIES // design.n_rows)):
        measures[:, span] = _refine(
            spectrum, design, ridges[span], weights[:, span], coefs[:, span]
        )
    return Fits(coefs, measures[0], measures[1], measures[2])


def _check_on_gram(
    spectrum: ColumnSpectrum, design: Design, ridges: Floats, weights: Floats, coefs: Floats
) -> Fits | None:
    """The check without reading X, or None if RSS would keep under eight digits."""
    live = spectrum.live
    correlations = design.correlations[live, None]
    gradients = correlations - live_gram(spectrum.design) @ coefs
    loss = design.null_loss - column_dots(coefs, correlations + gradients)
    length = np.sqrt(design.null_loss) + np.sqrt(spectrum.top * column_dots(coefs, coefs))
    if (loss < 1e8 * EPS * length**2).any():
        return None
    imbalance = np.abs(spectrum.vectors.T @ gradients - ridges * weights)
    floor = EPS * np.sqrt(spectrum.top) * length
    violation = worst_violation(design, live, gradients, coefs, ridges)
    return Fits(coefs, loss, spectrum.excess(imbalance + floor, ridges), violation)


def _check_on_outer(
    spectrum: RowSpectrum, design: Design, ridges: Floats, weights: Floats, coefs: Floats
) -> Fits | None:
    """The check on ZZᵀ, or None if its rounding could cost the fit one of ten digits.

    With b = Zᵀa, the residual should be λa. The length of the difference bounds both the excess
    and every column's violation.
    """
    assert spectrum.outer is not None
    duals = spectrum.vectors @ weights
    mismatch = design.response[design.rows, None] - spectrum.outer @ duals - ridges * duals
    squares = column_dots(duals, duals)
    miss = np.sqrt(column_dots(mismatch, mismatch)) + ROUNDING * spectrum.top * np.sqrt(squares)
    if miss.max() > 1e-10 * np.sqrt(design.null_loss):
        return None
    return Fits(coefs, ridges**2 * squares, miss**2, miss)


def _refine(
    spectrum: Spectrum, design: Design, ridges: Floats, weights: Floats, coefs: Floats
) -> Floats:
    """Improve `coefs` in place by Newton steps on true residuals. Returns the rest of `Fits`."""
    live = spectrum.live

    def check(weights: Floats, coefs: Floats) -> tuple[Floats, Floats]:
        residuals = design.residuals(live, coefs)
        gradients = design.correlate(residuals)[live]
        imbalance = spectrum.project(residuals, gradients) - ridges * weights
        loss, excess = column_dots(residuals, residuals), spectrum.excess(imbalance, ridges)
        violation = worst_violation(design, live, gradients, coefs, ridges)
        return imbalance, np.array([loss, excess, violation])

    imbalance, measures = check(weights, coefs)
    for attempt in range(_REFINEMENTS):
        # Least squares is always worth its last digits.
        if (attempt or ridges.all()) and ratio(measures[1], design.null_loss).max() <= EXACT:
            break
        step = imbalance / (spectrum.values[:, None] + ridges)
        weights, trial = weights + step, coefs + spectrum.lift(step)
        imbalance, trial_measures = check(weights, trial)
        better = trial_measures[1] < measures[1]
        coefs[:, better], measures[:, better] = trial[:, better], trial_measures[:, better]
        if not better.all():
            break
    if not spectrum.from_gram:  # The coefficients may be so long that the residual is noisy.
        noise = EPS / 2 * (design.norms[live] @ np.abs(coefs))
        measures[1] = np.square(np.sqrt(measures[1]) + noise)
    return measures
