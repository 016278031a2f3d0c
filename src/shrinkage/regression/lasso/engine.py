"""Follow a falling sequence of penalties, and certify each step against every column.

When the whole Gram matrix is cheap, it is the working set and X is not read again. Otherwise eight
steps at a time are solved on the columns expected to matter, and one pass over X checks all eight.
A step that fails brings in its violators and is solved again.
"""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.numerics.lanes import LANES, empty_block, padded
from shrinkage.optimality.lasso import Measures, Penalty, measure_residual
from shrinkage.regression.lasso.active_set import Solved
from shrinkage.regression.lasso.methods import MOST_FACTORED, Methods
from shrinkage.regression.lasso.screening import Screening
from shrinkage.regression.working_set import WorkingSet

_PYTHON_SECONDS_A_BATCH = 1e-4
_SECONDS_A_GRAM_ENTRY = 2e-9  # What solving on all columns adds for each batch.
_LEAST_ADDED = 48
_CROWD = 5
_MOST_IDLE = 400  # Besides one for each column in use.
_MANY_ACTIVE = 1000
_MANY_ENTRIES = 2**24
# The gradient predicts entries only so far ahead: a batch ends before l1 falls to this share.
_HORIZON = 0.3
_FACTORED_WHOLE = 600  # Up to this many columns, one call to the factor solves every step.


class Steps(NamedTuple):
    """Solutions on the working set. The measures hold for all columns, unless max_iter was hit."""

    solved: Solved
    measures: Measures

    def only(self, chosen: Indices) -> "Steps":
        solved = Solved._make(array[chosen] for array in self.solved)
        return Steps(solved, Measures(self.measures.table.take(chosen, axis=1)))


def gram_is_cheaper(design: Design, batches: float = 50) -> bool:
    """Whether to start from the whole Gram matrix. The default suits a cross-validation."""
    if design.has_costly_passes:  # It would take every column into memory.
        return False
    on_gram = design.gram_seconds + min(batches, 16) * design.n_columns**2 * _SECONDS_A_GRAM_ENTRY
    on_columns = batches * (design.pass_seconds + _PYTHON_SECONDS_A_BATCH)
    # The factor allows for the working set's own Gram matrix, residuals and repeated batches.
    return on_gram <= 3 * on_columns and design.n_columns <= MOST_FACTORED // 4


def is_saturated(design: Design, active: Any) -> Any:
    """Whether so many columns are active that further steps are both slow and overfitted."""
    return active > max(_MANY_ACTIVE, design.n_observations / 2)


class Solver(Protocol):
    def solve(self, penalty: Penalty, start: Floats, trend: Floats, start_l1: float) -> Solved:
        """Solve a few steps on the working set. See `Methods.solve`."""

    def forget(self) -> None:
        """The working set has been cut back."""


def lasso_engine(
    design: Design, factors: Floats, tol: float, max_rounds: int, batches: float
) -> tuple["Engine", Methods]:
    complete = design.has_gram or gram_is_cheaper(design, batches)
    working = WorkingSet(design, factors, complete)
    methods = Methods(working, tol, max_rounds)
    return Engine(working, methods), methods


class Engine:
    """One engine can solve several sequences, each going on from where the last one ended."""

    def __init__(self, working: WorkingSet, solver: Solver) -> None:
        self.working, self._solver, design = working, solver, working.design
        self._start = self._trend = np.zeros(len(self.working))
        self._start_l1 = math.inf
        self._overflowed = 0  # The last limit on new columns, if more violated.
        self._is_crowded = False  # Whether few of the columns admitted proved to be of use.
        if not working.complete:
            # The gradients of all columns at the steps last checked, one in each lane.
            self._gradients, self._lanes_used = empty_block(design.n_columns), 1
            self._gradients[:] = design.correlations[:, None]

    @property
    def last_solution(self) -> Floats:
        return self._start

    def gradient(self) -> tuple[Floats, float]:
        """Zᵀr at the last step solved, and the length of the terms that r was summed from."""
        working, start = self.working, self.working.widened(self._start)
        length = math.sqrt(working.design.null_loss) + np.abs(start) @ working.norms
        if not working.complete:
            return self._gradients[:, self._lanes_used - 1], length
        gradient = np.empty(len(working))
        gradient[working.columns] = working.correlations - working.gram_times(start)
        return gradient, length

    def solve(self, penalty: Penalty, optional_below: float = 0.0) -> Steps:
        """All steps, but those with l1 under `optional_below` only until the fit saturates."""
        working, count = self.working, len(penalty.l1)
        if working.complete and len(working) <= _FACTORED_WHOLE:
            batch = self._solve_batch(penalty)
            self._start = batch.solved.coefs[-1]
            return batch

        remaining, batches, stalls = np.arange(count), [], 0
        source, rows = np.empty(count, np.intp), 0  # Each step's last row among the batches.
        if not working.complete:
            nothing = penalty._replace(l1=np.full(self._lanes_used, np.inf))
            screening = self._screen(nothing, np.zeros(self._lanes_used), penalty, remaining)
            self.admit(screening)
        while len(remaining):
            steps = self._next_steps(penalty, remaining)
            part, remaining = penalty.steps(steps), remaining[len(steps) :]
            batches.append((working.columns, batch := self._solve_batch(part)))
            source[steps], rows = range(rows, rows + len(steps)), rows + len(steps)
            failed = steps[:0]
            if not working.complete:
                screening = self._screen(part, batch.measures.floor, penalty, remaining)
                failed = (~(screening.clear | batch.solved.exhausted)).nonzero()[0]
            self._remember(
                batch.solved.coefs, part.l1, failed[0] if len(failed) else len(steps) - 1
            )
            stalls = stalls + 1 if len(failed) and not failed[0] else 0
            remaining = np.concatenate([steps[failed], remaining])
            cut = len(remaining) and self._cut_back(batch.solved.coefs, stalls)
            if cut or len(failed):
                screening = self._screen(part, batch.measures.floor, penalty, remaining)
            optional = len(remaining) and self._start_l1 < optional_below
            if optional and is_saturated(working.design, np.count_nonzero(self._start)):
                source = source[: remaining[0]]
                break
            if len(remaining) and not working.complete:
                self.admit(screening, retrying=stalls > 0)
        solved = self.assemble(batches)
        return solved if rows == len(source) else solved.only(source)

    def admit(self, screening: Screening, retrying: bool = False) -> None:
        working, design = self.working, self.working.design
        # The Gram matrix of this many columns costs a fraction of the pass that they may save.
        cheap = min(math.isqrt(2 * design.entries // design.n_rows), len(design.rows))
        usual = max(_LEAST_ADDED, cheap, int(np.count_nonzero(self._start)))
        most = max(usual, usual // 4 + self._overflowed * retrying)
        sampled = most // 2 * self._is_crowded
        self._overflowed = most if screening.admit(most - sampled, sampled) else 0
        # A copy of many columns of a tall dense X would take more memory than its Gram matrix.
        share = 4 if design.entries > _MANY_ENTRIES else 2
        many = design.n_columns < min(share * len(working), len(design.rows) / 2)
        if many and design.is_dense:
            working.add_all()

    def _cut_back(self, coefs: Floats, stalls: int) -> bool:
        """Drop the columns that no row of `coefs` uses, if they are many. Says if it did."""
        working = self.working
        if working.complete or len(working) <= _MOST_IDLE:
            return False
        used = coefs.any(axis=0) | (working.factors == 0)
        # The allowance grows while a step fails, or the same columns could come back for ever.
        if len(working) <= 2 * np.count_nonzero(used) + _MOST_IDLE + 100 * stalls:
            return False
        self._start, self._trend = self._start[used], working.widened(self._trend)[used]
        working.cut_back(np.flatnonzero(used))
        self._solver.forget()
        return True

    def _next_steps(self, penalty: Penalty, remaining: Indices) -> Indices:
        steps = remaining[:LANES]
        # Iteration costs as much for one step as for eight, so the first batch is the short one.
        if len(steps) and not (steps[0] or self.working.design.is_dense):
            steps = steps[: (len(remaining) - 1) % LANES + 1]
        if len(steps) and penalty.l1[steps[-1]] < (reach := _HORIZON * penalty.l1[steps[0]]):
            return steps[penalty.l1[steps] >= reach]
        return steps

    def _screen(
        self, checked: Penalty, floors: Floats, penalty: Penalty, remaining: Indices
    ) -> Screening:
        coming = self._next_steps(penalty, remaining)
        horizon = penalty.l1[coming[-1]] if len(coming) else checked.l1[-1]
        return self.screen(checked, floors, horizon)

    def screen(self, checked: Penalty, floors: Floats, horizon: float) -> Screening:
        """Look at the columns outside the working set, at the steps last measured."""
        return Screening(self.working, self._gradients, checked, floors, horizon)

    def _solve_batch(self, penalty: Penalty) -> Steps:
        start, trend = self.working.widened(self._start), self.working.widened(self._trend)
        return self.measure(penalty, self._solver.solve(penalty, start, trend, self._start_l1))

    def measure(self, penalty: Penalty, solved: Solved) -> Steps:
        """Unless the working set is complete, this takes up to eight steps, and a pass over X."""
        working, design, count = self.working, self.working.design, len(penalty.l1)
        if working.complete:
            gradients = working.correlations - solved.coefs @ working.gram()
        else:
            fitted = working.gathered.times(padded(solved.coefs.T))
            design.correlate_lanes(design.response[:, None] - fitted, self._gradients)
            gradients = self._gradients.take(working.columns, axis=0)[:, :count].T.copy()
            self._lanes_used = count
            active = int(np.count_nonzero(solved.coefs[-1]))
            self._is_crowded = len(working) > _CROWD * max(active, LANES)
        inside = Penalty(penalty.l1, penalty.l2, working.factors, penalty.positive)
        measures = measure_residual(
            solved.coefs, gradients, working.norms, working.correlations, design.null_loss, inside
        )
        return Steps(solved, measures)

    def _remember(self, coefs: Floats, l1: Floats, step: int) -> None:
        earlier, earlier_l1 = self._start, self._start_l1
        if step:
            earlier, earlier_l1 = coefs[step - 1], l1[step - 1]
        self._start, self._start_l1 = coefs[step], l1[step]
        if earlier_l1 > l1[step] and len(earlier) == len(self._start):
            self._trend = (self._start - earlier) / (earlier_l1 - l1[step])

    def assemble(self, batches: list[tuple[Indices, Steps]]) -> Steps:
        """One table, from steps and the columns that the working set had when they were solved."""
        coefs, *others = zip(*(batch.solved for _, batch in batches), strict=True)
        parts = [(columns, rows) for (columns, _), rows in zip(batches, coefs, strict=True)]
        stacked = self.working.stacked(parts)
        measures = Measures(np.hstack([batch.measures.table for _, batch in batches]))
        return Steps(Solved(stacked, *map(np.concatenate, others)), measures)
