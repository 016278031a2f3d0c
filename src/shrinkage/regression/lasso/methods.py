"""Solve a few steps on the working set, by whichever method costs least."""

import math

import numpy as np

from shrinkage.numerics.arrays import Floats
from shrinkage.numerics.lanes import LANES
from shrinkage.numerics.threads import (
    SECONDS_PER_ENTRY,
    SECONDS_PER_FLOP,
    parallel_map,
    thread_count,
)
from shrinkage.optimality.lasso import Penalty
from shrinkage.regression.lasso.active_set import ActiveSet, Solved
from shrinkage.regression.lasso.projected_newton import projected_newton
from shrinkage.regression.lasso.row_space import RowSpace
from shrinkage.regression.working_set import WorkingSet

# A Gram matrix and a factor of this size take 2.3 GB. Past it, only iteration is left.
MOST_FACTORED = 12_000
# Below this size nothing beats the factor. The lasso, which never refactors, gets four times more.
ALWAYS_FACTORED = 128
_MOST_THREADS = 4
_SECONDS_A_NEW_ENTRY = 2e-8  # Of a large Gram matrix, most of it in page faults.
_MOST_PRODUCTS = 50_000
_PYTHON_SECONDS_A_ROUND = 1e-4


class Methods:
    def __init__(self, working: WorkingSet, tol: float, max_rounds: int) -> None:
        self.working, self._tol, self._max_rounds = working, tol, max_rounds
        self._slowness = 1.0  # Products used, over those expected.
        self.forget()

    def forget(self) -> None:
        """Drop what was learnt of the working set's columns."""
        self.active_set = ActiveSet(self.working, self._max_rounds)
        self._factors = [self.active_set]
        self._row_space: RowSpace | None = RowSpace(self.working, self._max_rounds)

    @property
    def can_factor(self) -> bool:
        return self.working.complete or len(self.working) <= MOST_FACTORED

    def solve(self, penalty: Penalty, start: Floats, trend: Floats, start_l1: float) -> Solved:
        """`start` is the solution at `start_l1`, and `trend` its change as l1 falls by one."""
        working = self.working
        if len(working) <= ALWAYS_FACTORED * (1 if penalty.l2[0] else 4):
            return self.active_set.solve(penalty, start)
        before = np.count_nonzero(start)
        after = min(len(start), 1.5 * before + LANES) if penalty.l1[-1] else len(start)
        active = float(before + after) / 2
        by_factor = self._factor_seconds(penalty, active, float(after - before))
        by_factor += self._catching_up_seconds(penalty, int(before))
        by_rows = self._row_seconds(penalty)
        product = self._product_seconds()
        expected = self._expected_products(penalty, active)
        if self._slowness * expected * product < min(by_factor, by_rows):
            starts = start + np.outer(min(start_l1, 2 * penalty.l1[0]) - penalty.l1, trend)
            starts[starts * start <= 0] = 0.0
            # How fast it converges is unknown, so it may spend what the exact methods would.
            budget = min(2 * min(by_factor, by_rows) / product, _MOST_PRODUCTS)
            solved, products, ended = projected_newton(
                working, penalty, starts, self._tol, self._max_rounds, budget
            )
            self._slowness = (products if ended else 4 * max(products, budget)) / expected
            if ended or min(by_factor, by_rows) == math.inf:
                return solved
        if self._row_space is not None and by_rows < by_factor:
            try:
                return self._row_space.solve(penalty, start, start_l1)
            except np.linalg.LinAlgError:
                self._row_space = None
                return self.solve(penalty, start, trend, start_l1)
        return self._by_factors(penalty, start, by_factor)

    def _by_factors(self, penalty: Penalty, start: Floats, seconds: float) -> Solved:
        """With a square term each step is factored afresh, so threads can take them in turns."""
        working, steps = self.working, np.arange(len(penalty.l1))
        shareable = penalty.l2.all() and len(working) <= MOST_FACTORED // 3
        threads = min(thread_count(seconds / 8 * shareable), _MOST_THREADS, len(steps))
        if threads == 1:
            return self.active_set.solve(penalty, start)
        working.gram()  # Threads must find it up to date.
        while len(self._factors) < threads:
            self._factors.append(ActiveSet(working, self._max_rounds))
        turns = [steps[first::threads] for first in range(threads)]
        parts = parallel_map(
            lambda turn: self._factors[turn].solve(penalty.steps(turns[turn]), start),
            range(threads),
            threads,
        )
        order = np.concatenate(turns).argsort()
        return Solved._make(np.concatenate(each)[order] for each in zip(*parts, strict=True))

    def _expected_products(self, penalty: Penalty, active: float) -> float:
        """Iterations grow as the root of the condition number, taken here for random columns."""
        working = self.working
        spread = math.sqrt(active / len(working.design.rows))
        ridge = penalty.l2[-1] * working.factors.sum() / (working.norms @ working.norms or 1.0)
        return 18 * math.sqrt(((1 + spread) ** 2 + ridge) / (max(1 - spread, 1e-3) ** 2 + ridge))

    def _factor_seconds(self, penalty: Penalty, active: float, entering: float) -> float:
        if not self.can_factor:
            return math.inf
        working, steps = self.working, len(penalty.l1)
        gradients, solves = 2 * active * len(working), (2 + active / 200) * active**2
        rounds = steps * (gradients + solves) * SECONDS_PER_ENTRY
        refactor = steps * active**3 / 3 * SECONDS_PER_FLOP if penalty.l2.any() else 0.0
        return rounds + refactor + 2 * entering * active**2 * SECONDS_PER_FLOP

    def _catching_up_seconds(self, penalty: Penalty, active: int) -> float:
        """What the lasso's factor must first spend, after steps that were solved without it."""
        missing = max(active - self.active_set.size, 0) * (not penalty.l2.any())
        return missing * (active**2 * SECONDS_PER_FLOP + len(self.working) * _SECONDS_A_NEW_ENTRY)

    def _row_seconds(self, penalty: Penalty) -> float:
        working = self.working
        rows = working.design.n_rows
        usable = penalty.l2.all() and working.factors.all() and self._row_space is not None
        if not usable or working.complete or rows > min(len(working), MOST_FACTORED // 3):
            return math.inf
        a_round = (rows**3 / 2 + 16 * rows**2) * SECONDS_PER_FLOP + _PYTHON_SECONDS_A_ROUND
        return 3 * len(penalty.l1) * (a_round + rows * len(working) * SECONDS_PER_ENTRY)

    def _product_seconds(self) -> float:
        working = self.working
        size = len(working)
        one_way = size**2 * SECONDS_PER_ENTRY if working.complete else working.gathered.pass_seconds
        return 2 * one_way + 30 * LANES * size * SECONDS_PER_ENTRY + _PYTHON_SECONDS_A_ROUND
