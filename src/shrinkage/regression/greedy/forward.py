"""The order in which a forward search takes columns.

When the whole Gram matrix is cheap, the search runs on it. Otherwise eight steps at a time are
taken among the likeliest columns, and one pass over X confirms that no other column was better.
Where nearly dependent columns blunt the Gram matrix, the search starts afresh on the design with
the chosen columns projected out.
"""

import math

import numpy as np

from shrinkage.design import Design
from shrinkage.design.projected import without_columns
from shrinkage.numerics.arrays import Floats, Indices, ratio, with_room
from shrinkage.numerics.lanes import LANES, empty_block
from shrinkage.numerics.threads import stop_if_cancelled
from shrinkage.optimality import ROUNDING
from shrinkage.regression.greedy import forward_kernels as kernels
from shrinkage.regression.greedy.forward_kernels import BLURRED, BY_RSS, PAUSED, WITHOUT_REFIT
from shrinkage.regression.lasso.engine import gram_is_cheaper
from shrinkage.regression.working_set import WorkingSet

_CANDIDATES, _CANDIDATES_OF_A_COSTLY_PASS = 48, 256
_WORK_PER_CALL = 3e8


class Search:
    """`chosen` and `gains` have an entry for each step. A gain's square is the fall in RSS/n.

    steps: about how many will be taken. ridge: added to the Gram diagonal.
    original: the design that this one was projected from, whose lengths rank correlations.
    complete: whether to work on the whole Gram matrix. By default the cost decides.
    """

    def __init__(
        self,
        design: Design,
        rule: int,
        forced: Indices,
        steps: int,
        ridge: Floats | None = None,
        original: Design | None = None,
        complete: bool | None = None,
    ) -> None:
        self._design, self._rule, original = design, rule, original or design
        self._norms, self._length = original.norms, math.sqrt(original.null_loss)
        self._ridge = np.zeros(design.n_columns) if ridge is None else ridge
        self._lengths = np.where(design.norms > 0, design.norms**2 + self._ridge, 0.0)
        self._gradient = np.where(design.norms > 0, design.correlations, 0.0)
        self._spare = self._lengths.copy()
        if rule != BY_RSS:
            self._spare = ratio(design.norms > 0, self._norms)
        if complete is None:
            complete = design.has_gram or gram_is_cheaper(design, 4 + steps / LANES)
        self.working = WorkingSet(design, np.ones(design.n_columns), complete)
        self._forced = forced if complete else np.arange(len(forced))
        self._upper, self._order, self._coef = np.empty((0, 0)), np.empty(0, np.intp), np.empty(0)
        self.chosen, self.gains, self.reason = np.empty(0, np.intp), np.empty(0), PAUSED
        if not complete:
            self.working.add(forced)
            self._products, self._scores = empty_block(design.n_columns), np.empty(design.n_columns)
            self._confirm(self.chosen, self.gains, np.array([ROUNDING * self._length]))

    def run(self, steps: int, least_loss: float = -math.inf) -> None:
        """Go on to `steps` in all, or until RSS/n is below `least_loss` or no column helps."""
        working = self.working
        while self.reason == PAUSED and (done := len(self.chosen)) < steps:
            stop_if_cancelled()
            size, width = 0 if self._rule == WITHOUT_REFIT else done, len(working)
            count = LANES
            if working.complete:
                count = max(LANES, min(int(_WORK_PER_CALL / (width * (size + 256))), 512))
            count = min(count, steps - done)
            limit = self._design.n_columns + count
            self._upper = with_room(self._upper, size, size + count, limit, axes=2)
            self._order = with_room(self._order, size, size + count, limit)
            self._coef = with_room(self._coef, size, size + count, limit)
            chosen, gains, floors = np.empty(count, np.intp), np.empty(count), np.empty(count)
            directions = np.zeros((0 if working.complete else width, LANES))
            inside = slice(None) if working.complete else working.columns
            count, reason = kernels.advance(
                working.gram(), self._ridge[inside], self._gradient[inside], self._spare[inside],
                self._lengths[inside], self._norms[inside], working.columns, self._rule,
                self._forced, self._length, self.loss - least_loss, self._upper, self._order, size,
                self._coef, chosen, gains, floors, directions,
            )  # fmt: skip
            chosen = working.columns[chosen[:count]]
            if working.complete or not count:
                self.reason = reason
            else:
                self._design.correlate_lanes(working.gathered.times(directions), self._products)
                count = self._confirm(chosen, gains, floors)
                self._undo(
                    directions[:, count : len(chosen)] @ gains[count : len(chosen)], size + count
                )
            self.chosen = np.concatenate([self.chosen, chosen[:count]])
            self.gains = np.concatenate([self.gains, gains[:count]])

    @property
    def loss(self) -> float:
        return float(self._design.null_loss - self.gains @ self.gains)

    def _undo(self, moves: Floats, size: int) -> None:
        if self._rule != WITHOUT_REFIT:
            self._coef[:size] -= moves[self._order[:size]]

    def _confirm(self, chosen: Indices, gains: Floats, floors: Floats) -> int:
        """How many of the steps stand. The best candidates for the next join the working set."""
        working, scores = self.working, self._scores
        # The first step was chosen with every column in view.
        trusted = max(1, len(self._forced) - len(self.chosen))
        count, best = kernels.confirm(
            self._gradient, self._spare, self._lengths, self._norms, self._design.columns,
            self._rule, self._products, chosen, gains, floors, trusted, scores,
        )  # fmt: skip
        if best < 0 and len(self.chosen) + count >= len(self._forced):
            self.reason = -best
        elif best >= 0:
            scores[best] = np.inf
            self._design.expect(scores)
            most = _CANDIDATES_OF_A_COSTLY_PASS if self._design.has_costly_passes else _CANDIDATES
            likely = np.argpartition(scores, max(len(scores) - most, 0))[-most:]
            working.add(np.sort(likely[working.outside[likely] & (scores[likely] > 0)]))
        return count


def forward_order(
    design: Design, rule: int, forced: Indices, max_size: int, least_loss: float = -math.inf
) -> Indices:
    """Up to `max_size` independent columns, the `forced` ones first."""
    order, stage = np.empty(0, np.intp), design
    while True:
        left = forced[len(order) :]
        search = Search(stage, rule, left, max_size - len(order), original=design)
        search.run(max_size - len(order), least_loss)
        order = np.concatenate([order, search.chosen])
        if search.reason != BLURRED or not len(search.chosen) or len(order) == max_size:
            return order
        stage = without_columns(design, order)
