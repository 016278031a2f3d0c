"""Follow a falling sequence of penalties, and certify each step against every column.

When the whole Gram matrix is cheap, it is the working set and X is not read again. Otherwise eight
steps at a time are solved on the columns expected to matter, and one pass over X checks all eight.
A step that fails brings in its violators and is solved again.
"""

import math
from typing import NamedTuple

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics.arrays import Flags, Floats, Indices
from shrinkage.numerics.lanes import LANES, padded
from shrinkage.optimality.lasso import (
    LOOSE,
    ROUNDING,
    Measures,
    Penalty,
    loose_columns,
    loose_columns_are_harmless,
    measure_residual,
)
from shrinkage.regression.lasso.active_set import Solved
from shrinkage.regression.lasso.methods import MOST_FACTORED, Methods
from shrinkage.regression.lasso.refine import refine
from shrinkage.regression.lasso.working_set import TIE, WorkingSet
from shrinkage.results.certificate import OPTIMAL, STOPPED, UNIQUE, UNKNOWN, Evidence

_PYTHON_SECONDS_A_BATCH = 1.5e-4
_SECONDS_A_GRAM_ENTRY = 2e-9  # What solving on all columns adds for each batch.
_LEAST_ADDED = 48
# The gradient predicts entries only so far ahead: a batch ends before l1 falls to this share.
_HORIZON = 0.3
_FACTORED_WHOLE = 600  # Up to this many columns, one call to the factor solves every step.


class Solution(NamedTuple):
    """Working coefficients of `columns`, one row a step, and RSS/n."""

    columns: Indices
    coefs: Floats
    loss: Floats
    rounds: Indices
    evidence: Evidence


def gram_is_cheaper(design: Design, batches: float = 50) -> bool:
    """Whether to start from the whole Gram matrix. The default suits a cross-validation."""
    on_gram = design.gram_seconds + min(batches, 16) * design.n_columns**2 * _SECONDS_A_GRAM_ENTRY
    on_columns = batches * (design.pass_seconds + _PYTHON_SECONDS_A_BATCH)
    # The factor allows for the working set's own Gram matrix, residuals and repeated batches.
    return on_gram <= 3 * on_columns and design.n_columns <= MOST_FACTORED // 4


class Engine:
    """One engine can solve several sequences, each going on from where the last one ended."""

    def __init__(
        self, design: Design, factors: Floats, tol: float, max_rounds: int, batches: float
    ) -> None:
        self._design, self._tol = design, tol
        self._working = working = WorkingSet(design, factors)
        self._methods = Methods(working, tol, max_rounds)
        self._harmless: dict[bytes, bool] = {}
        self._weakest_penalty = float(factors.min()) / max(design.norms.max(), 1e-300)
        if design.moments is not None or gram_is_cheaper(design, batches):
            working.add_all()
        elif not self._weakest_penalty:
            working.add(np.flatnonzero(factors == 0))
        self._start, self._trend = np.zeros(len(working)), np.zeros(len(working))
        self._start_l1 = math.inf
        # The last gradients of all columns, their penalties, and the columns that violated them.
        self._gradients, self._gradients_l1 = design.correlations[:, None], np.zeros(1)
        self._violators: Flags | None = None
        self._most_added = _LEAST_ADDED

    def gradient(self) -> tuple[Floats, float]:
        """Zᵀr at the last step solved, and the length of the terms that r was summed from."""
        working = self._working
        length = math.sqrt(self._design.null_loss) + np.abs(self._start) @ working.norms
        if not working.complete:
            return self._gradients[:, len(self._gradients_l1) - 1], length
        gradient = np.empty(len(working))
        gradient[working.columns] = working.correlations - working.gram_times(self._start)
        return gradient, length

    def solve(self, penalty: Penalty, wanted: Flags) -> Solution:
        """The `wanted` steps. The others only lead the way, and need no proof."""
        remaining, parts = np.arange(len(wanted)), []
        while len(remaining):
            steps = self._next_batch(penalty, remaining)
            done, part = self._solve_batch(penalty.steps(steps), wanted[steps])
            parts.append((steps[done & wanted[steps]], part))
            remaining = np.concatenate([steps[~done], remaining[len(steps) :]])
        if len(parts) == 1:
            return parts[0][1]
        order = np.concatenate([steps for steps, _ in parts]).argsort()
        solutions = [part for _, part in parts]

        def in_order(arrays: list) -> np.ndarray:
            return np.concatenate(arrays)[order]

        return Solution(
            self._working.columns,
            in_order([self._working.widened(part.coefs) for part in solutions]),
            in_order([part.loss for part in solutions]),
            in_order([part.rounds for part in solutions]),
            Evidence(*map(in_order, zip(*(part.evidence for part in solutions), strict=True))),
        )

    def _next_batch(self, penalty: Penalty, remaining: Indices) -> Indices:
        """The steps to solve next. The working set grows to meet them."""
        working, design = self._working, self._design
        if working.complete:
            return remaining if len(working) <= _FACTORED_WHOLE else remaining[:LANES]
        l1 = penalty.l1[remaining[:LANES]]
        steps = remaining[: max(1, np.count_nonzero(l1 >= _HORIZON * l1[0]))]
        if self._violators is None:
            self._violators = np.zeros(design.n_columns, np.bool_)
        most = max(self._most_added, np.count_nonzero(self._start) // 2)
        surplus = working.add_likely(
            self._violators, self._gradients, self._gradients_l1, l1[len(steps) - 1],
            penalty.positive, most,
        )  # fmt: skip
        self._most_added = 2 * most if surplus > 0 else _LEAST_ADDED
        # A copy of many columns of a tall dense X would take more memory than its Gram matrix.
        dense = design.entries == design.n_rows * design.n_columns
        if dense and design.n_columns < min(5 * len(working), len(design.rows) / 2):
            working.add_all()
        return steps

    def _solve_batch(self, penalty: Penalty, wanted: Flags) -> tuple[Flags, Solution]:
        """Which steps are done, and the solution of the wanted ones among them."""
        working, design = self._working, self._design
        start, trend = working.widened(self._start), working.widened(self._trend)
        solved = self._methods.solve(penalty, start, trend, min(self._start_l1, 2 * penalty.l1[0]))
        if working.complete:
            gradients = working.correlations - solved.coefs @ working.gram()
        else:
            residuals = working.gathered.times(padded(solved.coefs.T))
            residuals[:, : len(wanted)] -= design.response[:, None]
            block = design.correlate(np.negative(residuals, out=residuals))
            gradients = np.ascontiguousarray(block[working.columns, : len(wanted)].T)
        measures = measure_residual(
            solved.coefs, gradients, working.norms, working.correlations, design.null_loss,
            penalty.on(working.columns),
        )  # fmt: skip
        clear = np.ones(len(wanted), np.bool_)
        if not working.complete:
            clear, self._violators = working.screen(block, penalty, measures.floor)
            self._gradients, self._gradients_l1 = block, penalty.l1
        done = clear | solved.exhausted

        resume = len(done) - 1 if done.all() else int(done.argmin())
        self._remember(solved.coefs, penalty.l1, resume)
        return done, self._certify(penalty, solved, measures, clear, done & wanted)

    def _remember(self, coefs: Floats, l1: Floats, step: int) -> None:
        earlier, earlier_l1 = self._start, self._start_l1
        if step:
            earlier, earlier_l1 = coefs[step - 1], l1[step - 1]
        self._start, self._start_l1 = coefs[step], l1[step]
        if earlier_l1 > l1[step]:
            self._trend = (self._start - self._working.widened(earlier)) / (earlier_l1 - l1[step])

    def _certify(
        self, penalty: Penalty, solved: Solved, measures: Measures, clear: Flags, kept: Flags
    ) -> Solution:
        working, design = self._working, self._design
        coefs, unique = solved.coefs, solved.unique
        sound = clear
        if (penalty.l1 * self._weakest_penalty * TIE < measures.floor).any():
            sound = clear & self._rounding_is_harmless(penalty, measures, unique)
        proved = measures.proved(self._tol) & sound
        for step in np.flatnonzero(kept & ~proved):
            if not design.has_rows:
                if not sound[step]:
                    measures.gap[step] = measures.objective[step]
                continue
            refined = refine(
                working, self._methods, penalty.steps(slice(step, step + 1)),
                working.widened(coefs[step]), unique[step], self._tol, solved.exhausted[step],
            )  # fmt: skip
            coefs = working.widened(coefs)
            coefs[step], unique[step] = working.widened(refined.coef), refined.unique
            for whole, one in zip(measures, refined.measures, strict=True):
                whole[step] = one[0]
            proved[step] = refined.measures.proved(self._tol)[0]

        # RSS came from a difference of squares, which keeps few digits of a nearly perfect fit.
        blurred = kept & (measures.loss < 1e8 * measures.floor**2 / ROUNDING) & design.has_rows
        if blurred.any():
            used = np.flatnonzero(coefs[blurred].any(axis=0))
            residuals = design.residuals(working.columns[used], coefs[blurred][:, used].T)
            measures.loss[blurred] = np.square(residuals).sum(axis=0)
        status = np.full(len(kept), OPTIMAL, np.int8)
        status[~proved], unique[~proved] = STOPPED, UNKNOWN
        chosen = slice(None) if kept.all() else kept
        evidence = Evidence(
            status[chosen], measures.gap[chosen], measures.kkt[chosen], unique[chosen]
        )
        columns = working.columns[: coefs.shape[1]]
        return Solution(
            columns, coefs[chosen], measures.loss[chosen], solved.rounds[chosen], evidence
        )

    def _rounding_is_harmless(
        self, penalty: Penalty, measures: Measures, unique: np.ndarray
    ) -> Flags:
        """For each step, whether its proof stands although some penalty is near the floor."""
        design, outside = self._design, self._working.outside
        if outside.any():
            weakest = (penalty.factors[outside] / design.norms[outside]).min()
            hidden_ties = (penalty.l1 * weakest * TIE < measures.floor) & (penalty.l2 == 0)
            unique[hidden_ties & (unique == UNIQUE)] = UNKNOWN
        harmless = measures.objective <= self._tol
        harmless |= penalty.l1 * self._weakest_penalty >= LOOSE * measures.floor
        for step in np.flatnonzero(~harmless):
            one = slice(step, step + 1)
            loose = loose_columns(design, penalty.steps(one), measures.floor[one])
            if (key := loose.tobytes()) not in self._harmless:
                self._harmless[key] = not len(loose) or loose_columns_are_harmless(design, loose)
            harmless[step] = self._harmless[key]
        return harmless
