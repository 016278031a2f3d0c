"""The heuristic: forward selection, then swaps at every size, up and down until nothing improves.

With many columns it works on those that forward selection found promising. Passes over X then
add the ones that best fit the final residuals.
"""

import numpy as np

from shrinkage.numerics.arrays import Flags, Floats, Indices, ratio, spans
from shrinkage.numerics.lanes import LANES
from shrinkage.numerics.threads import stop_if_cancelled
from shrinkage.regression.greedy.forward import Search, forward_order
from shrinkage.regression.greedy.forward_kernels import BLURRED, BY_RSS, PAUSED
from shrinkage.regression.subsets.exchange_kernels import walk
from shrinkage.regression.subsets.problem import Problem, Subsets, evaluate
from shrinkage.regression.support_fits import fit_supports, nested_fits
from shrinkage.regression.working_set import gram_suits_shape

_ALL_SIZES = 100  # With no more columns than this, the walk down starts from all of them.
_MOST_ROUNDS = 8
_NEWCOMERS = 24  # For each residual that is checked against all columns.
_WORK_PER_CALL = 1e8


class Exchange:
    def __init__(self, problem: Problem) -> None:
        self._problem, design = problem, problem.design
        complete = gram_suits_shape(design) or not design.has_rows
        self._search = Search(design, BY_RSS, problem.forced, 0, problem.ridge, complete=complete)
        self.working = self._search.working
        self._known = np.zeros((0, 0), np.bool_), np.empty(0)  # The last supports and values.

    def size_worth_searching(self, price: float) -> int:
        """A size beyond the best one at this price a column, as forward selection sees it."""
        search, largest = self._search, self._problem.max_size
        if largest <= _ALL_SIZES and self.working.complete:
            return largest
        while True:
            savings = np.cumsum(np.append(0, np.square(search.gains) - price))
            wanted = min(max(int(savings.argmax()), len(self._problem.forced)) + 4, largest)
            if wanted <= len(search.chosen) or search.reason != PAUSED:
                return wanted
            search.run(min(len(search.chosen) + LANES, largest))

    def best_subsets(self, largest: int) -> Subsets:
        """One subset of each size, from the forced ones up. It ends early if no column helps."""
        problem, search, working = self._problem, self._search, self.working
        least, top = len(problem.forced), min(largest + 2 + largest // 12, problem.max_size)
        if problem.max_size <= _ALL_SIZES and problem.design.n_columns <= _ALL_SIZES:
            top = problem.max_size
        search.run(top)
        order = search.chosen
        loss = problem.design.null_loss - np.cumsum(np.append(0, search.gains**2))
        if search.reason == BLURRED and not problem.ridge.any():
            order = forward_order(problem.design, BY_RSS, problem.forced, top)
            loss = nested_fits(problem.design, order)[1]
            if not working.complete:
                working.add(order[working.outside[order]])
        top, slots = len(order), np.empty(problem.design.n_columns, np.intp)
        slots[working.columns] = np.arange(len(working))
        supports = np.zeros((top + 1, len(working)), np.bool_)
        supports[:, slots[order]] = np.tri(top + 1, top, -1, np.bool_)
        values = loss + np.cumsum(np.append(0, problem.surcharges[order]))
        known = min(len(self._known[1]), top + 1)
        supports[:known] = working.widened(self._known[0][:known])
        values[:known] = self._known[1][:known]
        first = max(least, known - LANES) if known <= top else top

        self._improve(supports, values, first)
        for _ in range(_MOST_ROUNDS * (not working.complete)):
            if not self._admit_newcomers(supports[first:]):
                break
            supports, before = working.widened(supports), values.copy()
            self._improve(supports, values, first)
            if (values[: largest + 1] == before[: largest + 1]).all():
                break
        self._known = supports, values
        found = evaluate(problem, working.columns, supports[least : largest + 1])
        return found if problem.surcharges.any() else _falling(problem, found)

    def _improve(self, supports: Flags, values: Floats, least: int) -> None:
        problem, working, top = self._problem, self.working, len(values) - 1
        if top <= least:
            return
        columns, settled = working.columns, np.zeros(top + 1, np.bool_)
        lengths = np.where(working.norms > 0, working.norms**2 + problem.ridge[columns], 0.0)
        fixed = np.zeros(problem.design.n_columns, np.bool_)
        fixed[problem.forced] = True
        shared = (
            working.gram(), lengths, working.correlations, problem.design.null_loss,
            problem.surcharges[columns], fixed[columns], columns,
        )  # fmt: skip
        stride = max(LANES, int(_WORK_PER_CALL / (top * len(working))))
        up = [(least + span.start, least + span.stop) for span in spans(top - least, stride)]
        down = [(high, low) for low, high in reversed(up)]
        for turn in range(2 * _MOST_ROUNDS):
            improved = 0
            for first, last in down if turn % 2 else up:
                stop_if_cancelled()
                improved += walk(*shared, first, last, supports, values, settled)
            if turn and not improved:
                break

    def _admit_newcomers(self, supports: Flags) -> bool:
        """Add the outside columns that best fit the residuals of eight sizes. Says if any came."""
        problem, working, design = self._problem, self.working, self._problem.design
        if len(supports) < 2:
            return False
        supports = supports[np.linspace(1, len(supports) - 1, LANES).round().astype(np.intp)]
        used = np.flatnonzero(supports.any(axis=0))
        columns = working.columns[used]
        coefs = np.zeros((len(working), LANES))
        coefs[used] = fit_supports(design, columns, supports[:, used], problem.ridge).coefs.T
        gradients = design.correlate(design.response[:, None] - working.gathered.times(coefs))
        gains = np.square(gradients.T, order="C")
        gains *= ratio(np.ones(1), design.norms**2 + problem.ridge)
        gains -= problem.surcharges
        best: Indices = np.unique(np.argpartition(gains, -_NEWCOMERS)[:, -_NEWCOMERS:])
        working.add(new := best[working.outside[best]])
        return bool(len(new))


def _falling(problem: Problem, found: Subsets) -> Subsets:
    """Where near-dependence ended a walk, a size can lag behind the last. Extend that one."""
    slack = 1e-9 * problem.design.null_loss
    for _ in range(len(found.value)):
        lagging = np.flatnonzero(np.diff(found.value) > slack)
        if not len(lagging):
            break
        supports = found.supports.copy()
        extra = (supports[lagging + 1] & ~supports[lagging]).argmax(axis=1)
        supports[lagging + 1] = supports[lagging]
        supports[lagging + 1, extra] = True
        found = evaluate(problem, found.columns, supports)
    return found
