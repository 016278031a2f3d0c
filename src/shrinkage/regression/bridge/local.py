"""The bridge for q < 1, which has many local minima.

A column leaves zero past a threshold proportional to α^(1/(2 − q)). With that as its l1, the
lasso's engine follows the path and checks every column. Each step is then tried
again from other starts, since columns that help only together never enter one by one.
"""

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics.arrays import Floats, Indices, geometric_grid, ratio
from shrinkage.numerics.lanes import LANES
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
_DETOURS, _COARSE = (0.7, 1.3), 30  # On a finer grid, the neighbours serve as detours.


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

    fits = _Improver(engine, descent, grid, q, factors, solved, max_rounds)
    fits.try_other_starts()
    if not working.complete:
        fits.check_all_columns(Penalty(l1[places], l2[places], limits, False))
    coefs, exhausted = fits.coefs, fits.exhausted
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


class _Improver:
    """`coefs` has the best found for each of `alphas`; `exhausted`, if max_iter ended it."""

    def __init__(
        self, engine: Engine, descent: Descent, alphas: Floats, q: float, factors: Floats,
        solved: Solved, max_rounds: int,
    ) -> None:  # fmt: skip
        self._engine, self._working, self._descent = engine, engine.working, descent
        self._alphas, self._q, self._factors, self._max_rounds = alphas, q, factors, max_rounds
        self.coefs, self.exhausted = solved.coefs, solved.exhausted
        self._changed = np.zeros(len(alphas), np.bool_)

    def try_other_starts(self) -> None:
        self._values = np.array([self._value(step, coef) for step, coef in enumerate(self.coefs)])
        last = len(self._alphas) - 1
        if self._working.complete:
            self._try_subsets()
        for step in range(last - 1, -1, -1):
            self._attempt(step, self.coefs[step + 1])
        for step in range(last + 1):
            if step and self._changed[step - 1]:
                self._attempt(step, self.coefs[step - 1])
            # A detour to a nearby penalty lets several columns enter or leave together.
            for factor in _DETOURS if last < _COARSE else ():
                self._attempt(
                    step, self._descent.solve(factor * self._alphas[step], self.coefs[step])[0]
                )

    def _try_subsets(self) -> None:
        """Start from least squares on the good subsets whose objective is lowest."""
        design, factors = self._working.design, self._factors
        forced, largest = forced_and_largest(
            design, np.flatnonzero(factors == 0), None, _MOST_SEEDED
        )
        zeros = np.zeros(design.n_columns)
        subsets = Exchange(Problem(design, forced, zeros, zeros)).best_subsets(largest)
        seeds = np.zeros((len(subsets.coefs), design.n_columns))
        seeds[:, subsets.columns] = subsets.coefs
        values = subsets.loss / 2 + np.outer(self._alphas, np.abs(seeds) ** self._q @ factors)
        for step, ranks in enumerate(values.argsort()):
            for seed in ranks[: 1 + 8 // len(values)]:
                self._attempt(step, seeds[seed, self._working.columns])
        self._attempt(len(values) - 1, seeds[-1, self._working.columns])

    def _value(self, step: int, coef: Floats) -> float:
        working, used = self._working, np.flatnonzero(coef)
        some, factors = coef[used], self._factors[working.columns[used]]
        fit = working.gram()[used][:, used] @ some / 2 - working.correlations[used]
        return float(some @ fit + self._alphas[step] * factors @ np.abs(some) ** self._q)

    def _attempt(self, step: int, start: Floats) -> None:
        if np.array_equal(start != 0, self.coefs[step] != 0):
            return
        coef, rounds = self._descent.solve(self._alphas[step], start)
        value = self._value(step, coef)
        if value < self._values[step] - 1e-11 * self._working.design.null_loss:
            self.coefs[step], self._values[step], self._changed[step] = coef, value, True
            self.exhausted[step] = rounds >= self._max_rounds

    def check_all_columns(self, penalty: Penalty) -> None:
        """Descend further wherever a column outside the working set would enter."""
        engine, left = self._engine, np.flatnonzero(self._changed)
        while len(left) and not self._working.complete:
            steps, left, part = left[:LANES], left[LANES:], penalty.steps(left[:LANES])
            solved = Solved(self.coefs[steps], np.empty(0, np.int8), steps, self.exhausted[steps])
            screening = engine.screen(
                part, engine.measure(part, solved).measures.floor, part.l1[-1]
            )
            if len(failed := steps[~screening.clear & ~solved.exhausted]):
                engine.admit(screening, retrying=True)
                self.coefs, left = self._working.widened(self.coefs), np.append(failed, left)
                self._descend(left if self._working.complete else failed)

    def _descend(self, steps: Indices) -> None:
        for step in steps:
            self.coefs[step], rounds = self._descent.solve(self._alphas[step], self.coefs[step])
            self.exhausted[step] = rounds >= self._max_rounds
