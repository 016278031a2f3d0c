"""Ridge fits that need no spectrum, for when only the coefficients are wanted."""

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics import lapack
from shrinkage.numerics.arrays import Floats, column_dots
from shrinkage.numerics.lanes import LANES
from shrinkage.numerics.threads import SECONDS_PER_FLOP
from shrinkage.optimality.ridge import worst_violation
from shrinkage.regression.ridge.direct import EXACT, Fits
from shrinkage.regression.ridge.iterative import solve_iteratively
from shrinkage.regression.ridge.spectrum import RESOLVED, correlate_rows, is_tall, live_gram

_TEN_DIGITS = 1e-20
_CLOSE_ENOUGH = 1e-18  # Rounding can end the iteration short of that.
_LEAST_ITERATIONS = 60
_SECONDS_AN_ITERATION = 2e-4  # What Python adds to the two products.


def solve_cheaply(design: Design, ridges: Floats) -> Fits | None:
    """The fits, or None if the spectrum is the cheaper or the only accurate way."""
    size = min(len(design.rows), len(design.live))
    # With no penalty, iteration proves only an exact fit, and it does not find the rank.
    may_interpolate = not (is_tall(design) or design.is_dense)
    if not (size and (ridges.all() or may_interpolate)):
        return None
    factoring = (size**3 / 3 if len(ridges) == 1 else 8 * size**3) * SECONDS_PER_FLOP
    forming = design.gram_seconds * size / design.n_columns
    batches = -(-len(ridges) // LANES)
    budget = int(
        (factoring + forming) / (batches * (3 * design.pass_seconds + _SECONDS_AN_ITERATION))
    )
    if budget >= _LEAST_ITERATIONS and design.has_rows:
        # The smallest penalty converges last, so a few are tried before the rest.
        hardest = np.sort(ridges)[:LANES]
        for trial in [ridges] if batches == 1 else [hardest, ridges]:
            fits = solve_iteratively(design, trial, _TEN_DIGITS, budget)
            if fits.rounds >= budget or fits.excess.max() > _CLOSE_ENOUGH * design.null_loss:
                break
        else:
            return fits
    return _by_cholesky(design, ridges) if len(ridges) == 1 and ridges[0] else None


def _by_cholesky(design: Design, ridges: Floats) -> Fits | None:
    from scipy.linalg.lapack import dlange, dpocon, dpotrs

    live, tall = design.live, is_tall(design)
    matrix = live_gram(design) if tall else design.outer_gram()
    units = np.sqrt(matrix.diagonal() + ridges[0])[:, None]
    matrix = np.multiply(matrix, 1 / units, out=None if tall else matrix)
    matrix *= 1 / units.T
    np.fill_diagonal(matrix, 1.0)
    length = dlange("1", matrix.T)
    upper = lapack.cholesky(matrix)
    if upper is None or dpocon(upper.T, length, uplo="L")[0] < RESOLVED:
        return None

    def solve(vector: Floats) -> Floats:
        return dpotrs(upper.T, vector / units, lower=True)[0] / units

    # Tall, the unknowns are the coefficients. Wide, they are a vector a with b = Zᵀa.
    imbalance = (design.correlations[live] if tall else design.response[design.rows])[:, None]
    coefs, unknowns, step = np.zeros((len(live), 1)), 0.0 * imbalance, solve(imbalance)
    for _ in range(3):
        unknowns += step
        coefs += step if tall else correlate_rows(design, step)[live]
        residuals = design.residuals(live, coefs)
        gradients = design.correlate(residuals)[live]
        imbalance = (gradients if tall else residuals[design.rows]) - ridges * unknowns
        step = solve(imbalance)
        excess = np.abs(column_dots(imbalance, step if tall else imbalance))
        if excess[0] <= EXACT * design.null_loss:
            break
    violation = worst_violation(design, live, gradients, coefs, ridges)
    return Fits(coefs, column_dots(residuals, residuals), excess, violation)
