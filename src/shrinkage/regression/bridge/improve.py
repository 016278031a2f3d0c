"""Better local minima for q < 1: descend again from other starts, and keep what is lower."""

import numpy as np

from shrinkage.numerics.arrays import Floats, Indices, ratio
from shrinkage.numerics.lanes import LANES
from shrinkage.optimality import ROUNDING
from shrinkage.optimality.lasso import Penalty
from shrinkage.regression.bridge.descent import Descent
from shrinkage.regression.lasso.active_set import Solved
from shrinkage.regression.lasso.engine import Engine
from shrinkage.regression.sizes import forced_and_largest
from shrinkage.regression.subsets.exchange import Exchange
from shrinkage.regression.subsets.exchange_kernels import walk
from shrinkage.regression.subsets.problem import Problem

_MOST_SEEDED = 100  # Columns in the largest subset that is tried as a start.
_MOST_EXCHANGED = 200
_COARSE = 30  # On a grid with more steps, a step's neighbours do what detours and exchanges would.
_DETOURS = (0.6, 1.5)
_NEARBY = 4  # Exchanges look at this many sizes on either side.


class Improver:
    """`coefs` has the best found for each of `alphas`; `exhausted`, if max_iter ended it."""

    def __init__(self, engine: Engine, descent: Descent, alphas: Floats, solved: Solved) -> None:
        self._engine, self._working, self._descent = engine, engine.working, descent
        self._alphas, self._q, self._factors = alphas, descent.q, descent.factors
        self.coefs, self.exhausted = solved.coefs, solved.exhausted
        self._changed = np.zeros(len(alphas), np.bool_)
        self._values = np.array([self._value(step, coef) for step, coef in enumerate(self.coefs)])

    def try_other_starts(self) -> None:
        last = len(self._alphas) - 1
        if self._working.complete:
            self._try_subsets()
        for step in range(last - 1, -1, -1):
            self._attempt(step, self.coefs[step + 1])
        for step in range(last + 1):
            if step and self._changed[step - 1]:
                self._attempt(step, self.coefs[step - 1])
            if last < _COARSE:
                # By way of a nearby penalty, several columns can enter or leave together.
                for alpha in self._alphas[step] * np.array(_DETOURS):
                    self._attempt(step, self._descent.solve(alpha, self.coefs[step]).coef)
                for _ in range(3):
                    if not self._try_exchanges(step):
                        break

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

    def _try_exchanges(self, step: int) -> bool:
        """|b|^q lies under a price plus a square that touches it at the present b.

        So any addition, removal or swap that improves that ℓ0 problem improves this one.
        """
        working, q, coef = self._working, self._q, self.coefs[step]
        size, squares = int(np.count_nonzero(coef)), working.norms**2
        if not 0 < size <= _MOST_EXCHANGED:
            return False
        weights = self._alphas[step] * self._factors[working.columns]
        # An idle column is taken to enter a little above the least size that it can have.
        entering = 1.2 * (2 * (1 - q) * ratio(weights, squares)) ** (1 / (2 - q))
        touch = np.where(coef != 0, np.abs(coef), entering)
        ridge, prices = ratio(q * weights * touch**q, touch**2), (2 - q) * weights * touch**q
        high, low = min(size + _NEARBY, len(working)), max(size - _NEARBY, 0)
        supports, values = np.zeros((high + 1, len(working)), np.bool_), np.full(high + 1, np.inf)
        supports[size], settled = coef != 0, np.zeros(high + 1, np.bool_)
        for end in (high, low):
            walk(
                working.gram(), (squares + ridge) * (squares > 0), working.correlations,
                working.design.null_loss, prices, weights == 0, working.columns, size, end,
                supports, values, settled,
            )  # fmt: skip
        used, start = np.flatnonzero(supports[values.argmin()]), np.zeros(len(working))
        if np.array_equal(used, np.flatnonzero(coef)):
            return False
        system = working.gram()[np.ix_(used, used)] + np.diag(ridge[used])
        start[used] = np.linalg.solve(system, working.correlations[used])
        return self._attempt(step, start)

    def _value(self, step: int, coef: Floats) -> float:
        working, used = self._working, np.flatnonzero(coef)
        some, factors = coef[used], self._factors[working.columns[used]]
        fit = working.gram()[np.ix_(used, used)] @ some / 2 - working.correlations[used]
        rounding = ROUNDING * (np.abs(some) @ working.norms[used]) ** 2  # No luck counts as a gain.
        return float(some @ fit + rounding + self._alphas[step] * factors @ np.abs(some) ** self._q)

    def _attempt(self, step: int, start: Floats) -> bool:
        if np.array_equal(start != 0, self.coefs[step] != 0):
            return False
        coef, _, exhausted = self._descent.solve(self._alphas[step], start)
        value = self._value(step, coef)
        if better := value < self._values[step] - 1e-11 * self._working.design.null_loss:
            self.coefs[step], self._values[step], self.exhausted[step] = coef, value, exhausted
            self._changed[step] = True
        return bool(better)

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
            found = self._descent.solve(self._alphas[step], self.coefs[step])
            self.coefs[step], _, self.exhausted[step] = found
