"""The exact search for the best subset of each size, which can be paused and taken up again.

The compiled tree needs well-conditioned columns for its bounds. So this module branches on the
columns that are nearly dependent, with a fresh QR factor at each node, and hands it what is left.
"""

import functools
import math
from collections.abc import Callable, Iterator

import numpy as np

from shrinkage.numerics.arrays import Flags, Floats
from shrinkage.numerics.jit import clock
from shrinkage.numerics.rank import independent_part
from shrinkage.numerics.threads import stop_if_cancelled
from shrinkage.regression.subsets.candidates import RIVAL, VALUE, WIDTH
from shrinkage.regression.subsets.nodes import Factor, Node, Reduced
from shrinkage.regression.subsets.problem import Problem, Subsets, evaluate
from shrinkage.regression.subsets.subtree import Shared, Subtree
from shrinkage.regression.support_fits import independent_triangle
from shrinkage.results.certificate import NOT_UNIQUE, UNIQUE, UNKNOWN

_MOST_COLUMNS, _MOST_ON_FEW_ROWS, _FEW_ROWS = 2000, 5000, 500
_MOST_ENTRIES = 2**25  # Of one square matrix for each level of the tree.
_QUICKLY_ENUMERATED = 1e3  # Subsets. Each dependent one goes back to Python, which is slow.
_Caps = Callable[[], Floats]


def is_searchable(problem: Problem) -> bool:
    """With more columns, even the search of pairs would not fit in the usual time and memory."""
    design = problem.design
    few_rows = len(design.rows) <= _FEW_ROWS and not problem.ridge.any()
    most = _MOST_ON_FEW_ROWS if few_rows else _MOST_COLUMNS
    return design.null_loss > 0 and len(design.live) <= most


class Tree:
    """`table` and `supports` have the best of each size so far, on `columns`. See `candidates`.

    lower: a proved bound for each size, known without any search.
    """

    def __init__(self, problem: Problem, known: Subsets, largest: int) -> None:
        self._problem, self._known, self._factor = problem, known, Factor(problem)
        self.columns, self._tie = self._factor.columns, 1e-10 * problem.design.null_loss
        count, forced = len(self.columns), np.searchsorted(self.columns, problem.forced)
        self._root = self._factor.reduce(Node(forced, np.delete(np.arange(count), forced)))
        self.deepest = min(largest, len(forced) + 1 + _MOST_ENTRIES // (count + 8) ** 2)

        self.supports = np.zeros((largest + 1, count), np.bool_)
        self.table = np.full((3, largest + 1), np.inf)
        self.table[WIDTH], sizes = 0.0, known.sizes
        self.supports[np.ix_(sizes, np.searchsorted(self.columns, known.columns))] = known.supports
        self.table[VALUE, sizes], self.table[WIDTH, sizes] = known.value, known.width
        self._first_supports = self.supports.copy()

        self.floor, self.rank = self._full_fit()
        self.lower = np.full(largest + 1, self.floor)
        if (bounds := self._root.bounds) is not None and bounds.trusted:
            by_sum = np.cumsum(np.sort(np.square(bounds.coef) * bounds.weights()))
            costs = np.maximum(np.sort(bounds.costs), by_sum)[::-1][: largest + 1 - len(forced)]
            self.lower[len(forced) :][: len(costs)] += costs * (1 - bounds.error)

    def _full_fit(self) -> tuple[float, int]:
        """The value and the rank of all columns together."""
        count, bounds, upper = len(self.columns), self._root.bounds, self._factor.upper
        kept_all, response = sum(map(len, self._root.node)) == count, upper[:, -1]
        if (kept_all and bounds is not None and bounds.trusted) or self._problem.ridge.any():
            return float(np.square(response[count:]).sum()), count
        if count > len(upper):
            basis = independent_part(upper[:, :-1], self._factor.noise)[0]
            return float(np.square(response - basis @ (response @ basis)).sum()), basis.shape[1]
        independent, upper = independent_triangle(self._problem.design, self.columns)
        return float(upper[-1, -1] ** 2), len(independent)

    def subsets(self) -> Subsets:
        """The best of each size for which there is one."""
        if np.array_equal(self._first_supports, self.supports):
            return self._known
        return evaluate(self._problem, self.columns, self.supports[self.table[VALUE] < np.inf])

    def fits_fully(self, subsets: Subsets) -> Flags:
        """Which subsets fit as well as all columns do, so that no larger one does better."""
        rounding = np.minimum(subsets.width / 8, self._tie)
        return (subsets.value - rounding <= self.floor) | (subsets.sizes >= self.rank)

    def uniqueness_of_a_full_fit(self, size: int) -> int:
        if self.rank == len(self.columns):
            return UNIQUE
        return NOT_UNIQUE if size == self.rank and not self._problem.surcharges.any() else UNKNOWN

    def least_seen(self) -> Floats:
        """For each size, the least value that a subset looked at may have, given rounding."""
        value, width, rival = self.table[[VALUE, WIDTH, RIVAL]]
        return np.where(rival <= value + width, np.minimum(rival, value - width), value)

    def prove(self, count: int, caps: Callable[[Flags], Floats], deadline: float) -> Flags:
        """Settle `count` questions, easiest first, and return which were settled in time.

        caps: for some of the questions, the value that a subset of each size must beat to matter.

        All together are much quicker than one by one, but settle none until the end. So when that
        takes long, the easy ones get a turn.
        """
        left, start = np.ones(count, np.bool_), clock()
        together = self._searches(lambda: caps(left))
        if _finish(together, start + 0.15 * (deadline - start)):
            return left
        for question in range(count - 1):
            alone = self._searches(functools.partial(caps, np.arange(count) == question))
            if not _finish(alone, start + 0.5 * (deadline - start)):
                break
            left[question] = False
        return _finish(together, deadline) | ~left

    def _searches(self, caps: _Caps) -> Iterator[None]:
        """The search, as a generator that pauses often."""
        pending: list[Node] = []
        yield from self._explore(self._root, caps, pending)
        while pending:
            yield
            if not len((node := pending.pop()).forced) or self._factor.are_independent(node.forced):
                yield from self._explore(self._factor.reduce(node), caps, pending)

    def _explore(self, reduced: Reduced, caps: _Caps, pending: list[Node]) -> Iterator[None]:
        (forced, free), bounds = reduced.node, reduced.bounds
        limits = np.minimum(caps(), self.table[VALUE] + self.table[WIDTH])[: self.deepest + 1]
        least = self.floor if bounds is None or bounds.trusted else bounds.value
        open_sizes = np.flatnonzero(limits[len(forced) : len(forced) + len(free) + 1] >= least)
        if not len(open_sizes):
            return
        top = int(open_sizes[-1])
        if bounds is not None and not bounds.trusted:
            subsets = sum(math.comb(len(free), size) for size in range(min(top, 20) + 1))
            if subsets > _QUICKLY_ENUMERATED:
                worst = int(bounds.inverse.diagonal().argmax())
                others = np.delete(free, worst)
                pending += [Node(np.append(forced, free[worst]), others), Node(forced, others)]
                return
            reduced = reduced._replace(bounds=None)
        surcharges, from_gram = self._problem.surcharges[self.columns], self._factor.from_gram
        shared = Shared(self.supports, self.table, surcharges, from_gram, self.floor, self._tie)
        subtree = Subtree(reduced, top, shared)
        pending += subtree.advance(caps())
        while not subtree.done:
            yield
            pending += subtree.advance(caps())


def _finish(search: Iterator[None], deadline: float) -> bool:
    """Go on with a search until it ends, and then say so, or until the clock passes `deadline`."""
    for _ in search:
        stop_if_cancelled()
        if clock() >= deadline:
            return False
    return True
