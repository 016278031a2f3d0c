"""The best subset at each of some falling prices a column, and a lower bound on its value."""

import numpy as np

from shrinkage.numerics.arrays import Flags, Floats
from shrinkage.numerics.jit import clock
from shrinkage.regression.subsets.candidates import RIVAL, VALUE, WIDTH
from shrinkage.regression.subsets.exchange import Exchange
from shrinkage.regression.subsets.perspective import Perspective
from shrinkage.regression.subsets.problem import Problem, Subsets, evaluate, merged
from shrinkage.regression.subsets.tree import Tree, is_searchable
from shrinkage.results.certificate import NOT_UNIQUE, UNIQUE, UNKNOWN

_ALWAYS_BY_TREE = 50  # With this few columns, the tree wins whatever the ridge.


class Priced:
    """`best`, `values`, `lower` and `unique` have an entry a price. Forced columns pay none."""

    def __init__(self, problem: Problem, exchange: Exchange, prices: Floats, tol: float) -> None:
        self._problem, self._exchange, self._prices = problem, exchange, prices
        self._enough = tol * problem.design.null_loss
        largest = exchange.size_worth_searching(prices[-1])
        self._by_size = self._pool = exchange.best_subsets(largest)
        self._choose()
        # Beyond the forced columns alone, a subset costs at least one price.
        self.lower = np.minimum(self._by_size.value[0], prices)
        self.unique = np.full(len(prices), UNKNOWN)

    def _choose(self, more: Subsets | None = None) -> None:
        if more is not None:
            self._pool = merged(more, self._pool)
        pool = self._pool
        totals = pool.value + np.outer(self._prices, pool.sizes - len(self._problem.forced))
        rounding = np.minimum(pool.width, self._enough / 4)
        tied = totals <= totals.min(axis=1, keepdims=True) + rounding
        rows = np.where(tied, pool.sizes, np.inf).argmin(axis=1)
        self.best, self.values = pool.only(rows), totals[np.arange(len(rows)), rows]

    @property
    def _open(self) -> Flags:
        return self.values - self.lower > self._enough

    def prove(self, deadline: float) -> None:
        problem = self._problem
        columns, by_tree = len(problem.design.live), is_searchable(problem)
        if problem.ridge.any() and columns > _ALWAYS_BY_TREE:
            self._by_perspective(deadline - by_tree * (deadline - clock()) / 2)
            by_tree &= bool(self._open.any())
        if by_tree:
            self._by_tree(deadline)
        elif not problem.surcharges.any():  # The first column to be added was chosen among all.
            values = self._by_size.value
            at_most_one = np.minimum(values[0], values[:2][-1] + self._prices)
            self._raise_lower(np.minimum(at_most_one, 2 * self._prices))
        # The least value is concave in the price, and not negative at a price of zero.
        self._raise_lower(np.maximum.accumulate(self.lower / self._prices) * self._prices)

    def _raise_lower(self, bounds: Floats) -> None:
        self.lower = np.maximum(self.lower, bounds)

    def _by_perspective(self, deadline: float) -> None:
        search = Perspective(self._problem, self._exchange.working)
        for step in np.flatnonzero(self._open):
            start = self.best.columns[self.best.supports[step]]
            bound, better = search.solve(
                self._prices[step], start, self.values[step], self._enough / 2, deadline
            )
            self.lower[step] = max(self.lower[step], bound)
            if better is not None:
                self._choose(evaluate(self._problem, better, np.ones((1, len(better)), np.bool_)))
            if clock() >= deadline:
                break

    def _by_tree(self, deadline: float) -> None:
        problem, least = self._problem, len(self._problem.forced)
        affordable = least + 1 + (self.values / self._prices).max()
        largest = int(min(max(affordable, self._by_size.sizes[-1]), problem.max_size))
        tree = Tree(problem, self._by_size, largest)
        extra = np.arange(len(tree.lower)) - least
        charges = np.where(extra >= 0, np.outer(self._prices, extra), np.inf)

        def caps(steps: Flags) -> Floats:
            best = np.minimum(self.values, (tree.table[VALUE] + charges).min(axis=1))
            to_beat = best[steps, None] + self._enough / 1e3 - charges[steps]
            return to_beat.max(axis=0, initial=-np.inf)

        searched = tree.prove(len(self._prices), caps, deadline)
        self._choose(tree.subsets())
        value, width, rival = tree.table[[VALUE, WIDTH, RIVAL]]
        seen = searched[:, None] & (np.arange(len(extra)) <= tree.deepest)
        self._raise_lower((np.where(seen, tree.least_seen(), tree.lower) + charges).min(axis=1))
        ties = value - width + charges <= self.values[:, None]
        rivalled = (rival <= value + width)[self.best.sizes.clip(max=largest)]
        tied = rivalled | (ties.sum(axis=1) > 1)
        self.unique = np.where(searched, np.where(tied, NOT_UNIQUE, UNIQUE), UNKNOWN)
        if (full := searched & tree.fits_fully(self.best)).any():
            self.unique[full] = tree.uniqueness_of_a_full_fit(int(self.best.sizes[full][0]))
