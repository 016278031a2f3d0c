"""The bridge for q < 1, which has many local minima.

A column leaves zero past a threshold proportional to α^(1/(2 − q)). With that as its l1, the
lasso's engine follows the path and checks every column. Each step is then tried again from other
starts, since columns that help only together never enter one by one.
"""

from typing import NamedTuple

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics.arrays import Floats, geometric_grid, ratio
from shrinkage.numerics.lanes import LANES
from shrinkage.optimality import KKT_TOLERANCE
from shrinkage.optimality.bridge import measure, thresholds
from shrinkage.optimality.lasso import Penalty
from shrinkage.regression.assembly import unproved
from shrinkage.regression.bridge.descent import Descent
from shrinkage.regression.bridge.fits import BridgeFits
from shrinkage.regression.bridge.improve import Improver
from shrinkage.regression.lasso.active_set import Solved
from shrinkage.regression.lasso.engine import Engine
from shrinkage.regression.lasso.penalties import entry_thresholds, usual_depth, with_hidden_steps
from shrinkage.regression.working_set import WorkingSet, gram_suits_shape
from shrinkage.results.certificate import LOCAL, STOPPED, UNKNOWN

_MOST_BY_DEFAULT = 400  # With many columns, a default grid ends soon after this many are active.


class _Steps(NamedTuple):
    """Stands in for the lasso's methods in the engine."""

    descent: Descent

    def solve(self, penalty: Penalty, start: Floats, trend: Floats, start_l1: float) -> Solved:
        found = []
        for alpha in penalty.l1 ** (2 - self.descent.q):
            found.append(self.descent.solve(alpha, start))
            start = found[-1].coef
        coefs, rounds, exhausted = map(np.array, zip(*found, strict=True))
        return Solved(coefs, np.full(len(found), UNKNOWN, np.int8), rounds, exhausted)

    def forget(self) -> None:
        """Descent keeps nothing about the columns."""


def local_fits(
    design: Design, grid: Floats | int, q: float, factors: Floats, max_rounds: int
) -> BridgeFits:
    """`grid` is a count, or falling positive penalties."""
    limits = np.where(design.norms > 0, thresholds(design.norms**2, factors, q), 1.0)
    working = WorkingSet(design, limits, gram_suits_shape(design) or not design.has_rows)
    descent = Descent(working, q, factors, limits, max_rounds)
    engine = Engine(working, _Steps(descent))
    pulls, top = entry_thresholds(engine, limits, False)
    most = _MOST_BY_DEFAULT if isinstance(grid, int) and not working.complete else design.n_columns
    if isinstance(grid, int):
        grid = _default_grid(design, pulls, q, grid)
    l1, l2, places = with_hidden_steps(grid ** (1 / (2 - q)), 1.0, top)
    penalty, parts = Penalty(l1, l2, limits, False), []
    done = active = 0
    while done < len(l1) and not (active > most and done > places[0]):
        # A whole batch of a coarse grid would go far past the limit.
        fall = np.count_nonzero(l1[done:] >= l1[done] / 2) if most < design.n_columns else LANES
        stop = len(l1) if working.complete else min(done + min(int(fall), LANES), len(l1))
        steps = engine.solve(penalty.steps(slice(done, stop)))
        parts.append((working.columns, steps))
        done, active = stop, int(np.count_nonzero(engine.last_solution))
    grid, places = grid[places < done], places[places < done]
    solved, measures = engine.assemble(parts).only(places)

    fits = Improver(engine, descent, grid, solved)
    fits.try_other_starts()
    fits.check_all_columns(penalty.steps(places))
    coefs, exhausted = fits.coefs, fits.exhausted
    gradients, loss = working.gradients_and_loss(coefs)
    working.sharpen_loss(loss, coefs, measures.floor)
    penalties, _, violation = measure(
        coefs, gradients, working.norms, grid, factors[working.columns], q, measures.floor, 0.0
    )
    evidence = unproved(LOCAL, loss + 2 * penalties, 0.0, design.null_loss)
    evidence.kkt[:] = ratio(violation, np.sqrt(design.null_loss))
    evidence.status[exhausted | (evidence.kkt > KKT_TOLERANCE)] = STOPPED
    return BridgeFits(grid, working.columns, coefs, loss, evidence, solved.rounds)


def _default_grid(design: Design, pulls: Floats, q: float, count: int) -> Floats:
    """About as deep in its thresholds as the lasso's, and as if all columns were the shortest."""
    top, wide = pulls.max() or 1.0, design.max_rank < len(design.live)
    depth = usual_depth(design) ** (0.75 if wide else 1)  # Less shrinkage saturates sooner.
    if len(norms := design.norms[live := pulls > 0]):
        depth *= (pulls[live] * (norms.min() / norms) ** (q / (2 - q))).max() / top
    return geometric_grid(top * (1 + 1e-9), depth * top, count) ** (2 - q)
