"""Ridge fits by conjugate gradients, for data too large to factor."""

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics.arrays import EPS, Floats, column_dots, ratio, spans
from shrinkage.numerics.conjugate_gradients import conjugate_gradients
from shrinkage.numerics.lanes import LANES
from shrinkage.optimality.ridge import worst_violation
from shrinkage.regression.ridge.direct import Fits

_RESTARTS = 8


def solve_iteratively(design: Design, ridges: Floats, aim: float, max_iterations: int) -> Fits:
    """Eight penalties at a time, largest first, until the excess is `aim` of the empty model's."""
    live, order = design.live, (-ridges).argsort()
    coefs = np.empty((len(live), len(ridges)))
    loss, excess, violation = np.empty((3, len(ridges)))
    start, rounds = np.zeros((len(live), 1)), 1
    for span in spans(len(ridges), LANES):
        steps = order[span]
        fits = _solve_batch(design, ridges[steps], start, aim * design.null_loss, max_iterations)
        coefs[:, steps], loss[steps], excess[steps], violation[steps] = fits[:4]
        start, rounds = fits.coefs[:, -1:], max(rounds, fits.rounds)
    return Fits(coefs, loss, excess, violation, rounds)


def _solve_batch(
    design: Design, ridges: Floats, start: Floats, enough: float, max_iterations: int
) -> Fits:
    live = design.live
    penalised = ridges > 0
    # From zero and with no preconditioner, the iterates of least squares have the least norm.
    squares = design.norms[live, None] ** 2
    inverse_diagonal = 1 / np.where(penalised, squares + ridges, squares.max())
    coefs, used = start * penalised, 0

    gram_times = design.gram_operator(live, len(ridges))

    def apply(vectors: Floats) -> Floats:
        return gram_times(vectors) + ridges * vectors

    for restart in range(_RESTARTS + 1):
        residuals = design.residuals(live, coefs)
        gradients = design.correlate(residuals)[live]
        imbalance = gradients - ridges * coefs
        loss, squared = column_dots(residuals, residuals), column_dots(imbalance, imbalance)
        objective = loss + ridges * column_dots(coefs, coefs)
        # With θ = r the duality gap is ‖imbalance‖²/λ. With no penalty only zero is a bound.
        excess = np.where(penalised, np.minimum(ratio(squared, ridges), objective), objective)
        noise = (64 * EPS) ** 2 * design.null_loss * (design.norms @ design.norms)
        wanted = np.maximum(enough * ridges, noise)
        unfinished = squared > wanted
        if not unfinished.any() or used >= max_iterations or restart == _RESTARTS:
            break
        reduction = np.sqrt(ratio(wanted, squared)) / 2
        step, iterations = conjugate_gradients(
            apply, imbalance * unfinished, inverse_diagonal, reduction, max_iterations - used
        )
        coefs, used = coefs + step, used + iterations
    return Fits(coefs, loss, excess, worst_violation(design, live, gradients, coefs, ridges), used)
