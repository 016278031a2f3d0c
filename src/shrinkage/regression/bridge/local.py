"""The bridge for q < 1, which has many local minima.

A column leaves zero past a threshold proportional to α^(1/(2 − q)). With that as its l1, the
lasso's engine follows the path and checks every column. With few columns, each step is then tried
again from other starts, since columns that help only together never enter one by one.
"""

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics.arrays import Flags, Floats, geometric_grid, ratio
from shrinkage.optimality import KKT_TOLERANCE
from shrinkage.optimality.bridge import measure, thresholds
from shrinkage.optimality.lasso import BLURRED, Penalty
from shrinkage.regression.assembly import unproved
from shrinkage.regression.bridge.descent import Descent
from shrinkage.regression.bridge.fits import BridgeFits
from shrinkage.regression.lasso.active_set import Solved
from shrinkage.regression.lasso.engine import Engine
from shrinkage.regression.lasso.penalties import entry_thresholds, usual_depth, with_hidden_steps
from shrinkage.regression.sizes import forced_and_largest
from shrinkage.regression.subsets.exchange import Exchange
from shrinkage.regression.subsets.problem import Problem
from shrinkage.regression.working_set import WorkingSet, gram_suits_shape
from shrinkage.results.certificate import LOCAL, STOPPED, UNKNOWN

_MOST_SEEDED = 100  # Columns in the largest subset that is tried as a start.


class _Steps:
    """Stands in for the lasso's methods in the engine."""

    def __init__(self, descent: Descent, q: float, max_rounds: int) -> None:
        self._descent, self._q, self._max_rounds = descent, q, max_rounds

    def solve(self, penalty: Penalty, start: Floats, trend: Floats, start_l1: float) -> Solved:
        coefs, rounds = np.empty((len(penalty.l1), len(start))), np.empty(len(penalty.l1), np.intp)
        for step, l1 in enumerate(penalty.l1):
            coefs[step], rounds[step] = self._descent.solve(l1 ** (2 - self._q), start)
            start = coefs[step]
        unknown = np.full(len(rounds), UNKNOWN, np.int8)
        return Solved(coefs, unknown, rounds, rounds >= self._max_rounds)


def local_fits(
    design: Design, grid: Floats | int, q: float, factors: Floats, max_rounds: int
) -> BridgeFits:
    """`grid` is a count, or falling positive penalties."""
    limits = np.where(design.norms > 0, thresholds(design.norms**2, factors, q), 1.0)
    working = WorkingSet(design, limits, gram_suits_shape(design) or not design.has_rows)
    descent = Descent(working, q, factors, limits, max_rounds)
    engine = Engine(working, _Steps(descent, q, max_rounds))
    pulls, top = entry_thresholds(engine, limits, False)
    if isinstance(grid, int):
        grid = _default_grid(design, pulls, q, grid)
    l1, l2, places = with_hidden_steps(grid ** (1 / (2 - q)), 1.0, top)
    solved, measures = engine.solve(Penalty(l1, l2, limits, False)).only(places)

    coefs, exhausted = solved.coefs, solved.exhausted
    if working.complete:
        _try_other_starts(working, descent, grid, q, factors, coefs, exhausted, max_rounds)
    gradients, loss = working.gradients_and_loss(coefs)
    if design.has_rows and (blurred := loss < BLURRED * measures.floor**2).any():
        loss[blurred] = working.exact_loss(coefs[blurred])
    penalty, _, violation = measure(
        coefs, gradients, working.norms, grid, factors[working.columns], q, measures.floor
    )
    evidence = unproved(LOCAL, loss + 2 * penalty, 0.0, design.null_loss)
    evidence.kkt[:] = ratio(violation, np.sqrt(design.null_loss))
    evidence.status[exhausted | (evidence.kkt > KKT_TOLERANCE)] = STOPPED
    return BridgeFits(grid, working.columns, coefs, loss, evidence, solved.rounds)


def _default_grid(design: Design, pulls: Floats, q: float, count: int) -> Floats:
    """As deep in its thresholds as the lasso's, and as if all columns were the shortest."""
    top, depth = (
        pulls.max() or 1.0,
        usual_depth(design) ** (1 if design.max_rank == len(design.live) else 0.75),
    )
    if len(norms := design.norms[live := pulls > 0]):
        depth *= (pulls[live] * (norms.min() / norms) ** (q / (2 - q))).max() / top
    return geometric_grid(top * (1 + 1e-9), depth * top, count) ** (2 - q)


def _try_other_starts(
    working: WorkingSet,
    descent: Descent,
    alphas: Floats,
    q: float,
    factors: Floats,
    coefs: Floats,
    exhausted: Flags,
    max_rounds: int,
) -> None:
    """Improve `coefs` in place, from the neighbouring steps and from good subsets of each size."""
    design, zeros = working.design, np.zeros(len(working))
    forced, largest = forced_and_largest(design, np.flatnonzero(factors == 0), None, _MOST_SEEDED)
    subsets = Exchange(Problem(design, forced, zeros, zeros)).best_subsets(largest)
    seeds = np.zeros((len(subsets.coefs), len(working)))
    seeds[:, subsets.columns] = subsets.coefs
    seed_values = subsets.loss / 2 + np.outer(alphas, np.abs(seeds) ** q @ factors)

    def value(coef: Floats, alpha: float) -> float:
        return float(
            working.gradients_and_loss(coef[None])[1][0] / 2 + alpha * np.abs(coef) ** q @ factors
        )

    def attempt(step: int, start: Floats) -> None:
        if not np.array_equal(start != 0, coefs[step] != 0):
            coef, rounds = descent.solve(alphas[step], start)
            if (
                value(coef, alphas[step])
                < value(coefs[step], alphas[step]) - 1e-11 * design.null_loss
            ):
                coefs[step], exhausted[step] = coef, rounds >= max_rounds

    for step in reversed(range(len(alphas))):
        for seed in seed_values[step].argsort()[: 1 + 8 // len(alphas)]:
            attempt(step, seeds[seed])
        attempt(step, coefs[step + 1] if step + 1 < len(alphas) else seeds[-1])
    for step in range(1, len(alphas)):
        attempt(step, coefs[step - 1])
