"""The exact lasso path, and least angle regression, as a `Path` of knots.

Knots are found on a working set. A gradient is linear between knots, so checking every column at
the knots, eight in each pass over X, checks the whole path.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkage import inputs
from shrinkage.design import Design
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, column_dots, ratio, with_room
from shrinkage.numerics.lanes import LANES
from shrinkage.numerics.threads import stop_if_cancelled
from shrinkage.optimality import ROUNDING, is_proved
from shrinkage.optimality.lasso import LOOSE, Penalty
from shrinkage.regression.assembly import in_column_order, make_path, unproved
from shrinkage.regression.lasso.active_set import Solved
from shrinkage.regression.lasso.engine import Steps, lasso_engine
from shrinkage.regression.lasso.homotopy_kernels import follow
from shrinkage.regression.lasso.methods import Methods
from shrinkage.regression.lasso.penalties import entry_thresholds
from shrinkage.regression.lasso.proof import prove
from shrinkage.regression.working_set import MOST_ON_A_PATH
from shrinkage.results import Path
from shrinkage.results.certificate import (
    GREEDY,
    NOT_UNIQUE,
    OPTIMAL,
    STOPPED,
    UNIQUE,
    UNKNOWN,
    Evidence,
)

_REFINING_ROUNDS = 1000
# A path is traced again, against a QR factor, if its terms grow this much longer than the response
# or a pivot is this weak.
_LONGEST, _WEAKEST = 100, 1e-7
_MOST_CAREFUL = 2000
# Stands for a zero coefficient whose column must nevertheless be at its threshold.
_TRACE = 1e-250


class Goal(NamedTuple):
    """The path ends at the first knot that reaches any of these. `loss` is RSS/n."""

    alpha: float = 0.0
    budget: float = math.inf
    loss: float = -math.inf
    size: float = math.inf
    steps: float = math.inf


class _Knots(NamedTuple):
    """One row a knot. `signs` are those of the segment after it."""

    alphas: Floats
    coefs: Floats
    signs: NDArray[np.int8]
    unique: NDArray[np.int8]


def exact_path(
    design: Design, penalty_factor: Any, positive: bool, goal: Goal, tol: float, drops: bool = True
) -> Path:
    """Without `drops`, columns never leave, which is plain LAR."""
    factors = inputs.penalty_factors(penalty_factor, design.n_columns)
    positive, tol = inputs.flag(positive, "positive"), inputs.tolerance(tol)
    tracer = _Tracer(design, factors, positive, goal, tol, drops)
    if (traced := tracer.trace()) is None:
        tracer = _Tracer(design, factors, positive, goal, tol, drops, careful=True)
        traced = tracer.trace()
    assert traced is not None
    alphas, steps = traced
    working, measures = tracer.engine.working, steps.measures
    coefs = np.where(np.abs(steps.solved.coefs) == _TRACE, 0.0, steps.solved.coefs)
    if drops:
        penalty = Penalty(alphas, np.zeros(len(alphas)), factors, positive)
        loss, evidence = _certify(tracer.methods, coefs, steps, penalty, tol)
    else:
        loss = measures.loss
        if design.has_rows and (blurred := measures.blurred).any():
            loss[blurred] = working.exact_loss(coefs[blurred])
        evidence = unproved(GREEDY, loss, 0.0 if alphas[-1] else loss[-1], design.null_loss)
    columns, coefs = in_column_order(working.columns, working.widened(coefs))
    return make_path(
        design, "lasso" if drops else "least angle", alphas, columns, coefs, loss, evidence,
        budgets=np.abs(coefs) @ factors[columns],
        budget_weights=ratio(factors[columns], design.multipliers[columns]),
    )  # fmt: skip


def _certify(
    methods: Methods, coefs: Floats, steps: Steps, penalty: Penalty, tol: float
) -> tuple[Floats, Evidence]:
    """RSS/n and the evidence, which also covers the segments on both sides of each knot.

    The lasso's proof may refine a knot. That would blur what enters there, so the refined
    coefficients serve only for their lower bound.
    """
    working, design, alphas = methods.working, methods.working.design, penalty.l1
    kkt = steps.measures.kkt.copy()
    steps = Steps(steps.solved._replace(coefs=coefs.copy()), steps.measures)
    refined, loss, evidence = prove(methods, penalty, steps, tol)
    coefs = working.widened(coefs)
    if not (moved := (refined != coefs).any(axis=1)).any():
        return loss, evidence
    norms, own_loss = np.abs(coefs) @ working.factors, working.exact_loss(coefs)
    above = own_loss - loss + 2 * alphas * (norms - np.abs(refined) @ working.factors)
    # Blending the dual points at a segment's ends adds at most a quarter of Δα·Δ‖b‖₁ − ‖ZΔb‖².
    used = np.flatnonzero(coefs.any(axis=0))
    fits = design.times(working.columns[used], np.diff(coefs[:, used], axis=0).T)
    cross = np.pad(np.maximum(-np.diff(alphas) * np.diff(norms) - column_dots(fits, fits), 0), 1)
    extra = np.maximum(above, 0) * moved + np.maximum(cross[1:], cross[:-1]) / 2
    gap = evidence.gap + extra / design.null_loss
    status = np.where(is_proved(gap, kkt, tol), OPTIMAL, STOPPED).astype(np.int8)
    return own_loss, Evidence(status, gap, kkt, evidence.unique)


class _Tracer:
    def __init__(
        self,
        design: Design,
        factors: Floats,
        positive: bool,
        goal: Goal,
        tol: float,
        drops: bool,
        careful: bool = False,
    ) -> None:
        self._design, self._goal, self._drops = design, goal, drops
        self._factors, self._positive = factors, positive
        reach = min(design.max_rank, goal.size, goal.steps)
        if reach > MOST_ON_A_PATH and goal._replace(size=math.inf, steps=math.inf) == Goal():
            raise _too_long()
        self._root, self._gradient, self._weakest = np.empty((0, 0)), np.empty(0), 1.0
        self._may_restart = not careful and design.has_rows and design.n_columns <= _MOST_CAREFUL
        if careful:
            design.gram()  # So that the working set is complete.
            self._root = design.triangular(design.columns, design.response[:, None]).T.copy()
        batches = 4 + reach / LANES
        self.engine, self.methods = lasso_engine(design, factors, tol, _REFINING_ROUNDS, batches)
        self._upper, self._order, self._size = np.empty((0, 0)), np.empty(0, np.intp), 0

    def _penalty(self, alphas: Floats) -> Penalty:
        return Penalty(alphas, np.zeros(len(alphas)), self._factors, self._positive)

    def trace(self) -> tuple[Floats, Steps] | None:
        """None if the path needs a careful tracer."""
        engine, working = self.engine, self.engine.working
        last = self._first_knot()
        alphas, batches = [last.alphas], [self._measure(last, last.signs)]
        count, finished = 0, self._first_past_goal(last, batches[0], 0) == 0
        blunt = _LONGEST * ROUNDING * math.sqrt(self._design.null_loss)
        if len(self._root):
            self._gradient = engine.gradient()[0].copy()
        if not working.complete:
            engine.admit(engine.screen(self._penalty(last.alphas), np.zeros(1), last.alphas[0] / 2))
        while not finished:
            stop_if_cancelled()
            knots = self._next_knots(last, count)
            if not len(knots.alphas):
                continue
            batch = self._measure(knots, last.signs)
            good = len(knots.alphas) if working.complete else self._screen(knots, batch, last)
            end = self._first_past_goal(knots, batch, count + 1)
            good, finished = min(good, end + 1), end < good
            too_long = batch.measures.floor[:good].max(initial=0) > blunt
            if self._may_restart and (too_long or self._weakest < _WEAKEST):
                return None
            if good:
                alphas.append(knots.alphas[:good])
                batches.append(batch if good == len(knots.alphas) else batch.only(np.arange(good)))
                last, count = _Knots._make(part[good - 1 : good] for part in knots), count + good
        steps = engine.assemble(batches)
        if not alphas[-1][-1]:
            steps.solved.unique[-1] = self._uniqueness_at_zero(steps.solved.unique[-1])
        return np.concatenate(alphas), steps

    def _first_knot(self) -> _Knots:
        pulls, top = entry_thresholds(self.engine, self._factors, self._positive)
        coefs = self.engine.working.widened(self.engine.last_solution)[None]
        plain = np.count_nonzero(pulls >= top * (1 - 1e-9)) == 1 and self._factors.all()
        unique = np.array([UNIQUE if plain else UNKNOWN], np.int8)
        return _Knots(np.array([top]), coefs, np.sign(coefs).astype(np.int8), unique)

    def _next_knots(self, last: _Knots, count: int) -> _Knots:
        working, design = self.engine.working, self._design
        coef, signs = working.widened(last.coefs[0]).copy(), working.widened(last.signs[0]) * 1.0
        active = max(self._size, int(np.count_nonzero(signs)))
        if active > MOST_ON_A_PATH:
            raise _too_long()
        wanted = LANES
        if working.complete:
            wanted = min(2 * len(working) + LANES, 256) if self._goal == Goal() else LANES + count
        # The spare row is where a candidate is tried, and ties can bring in many at one knot.
        room = min(active + wanted, len(working)) + 1
        self._upper = with_room(self._upper, self._size, room, design.n_columns + 1, axes=2)
        self._order = with_room(self._order, self._size, room, design.n_columns + 1)
        shape = wanted, len(working)
        knots = _Knots(
            np.empty(wanted), np.empty(shape), np.empty(shape, np.int8), np.empty(wanted, np.int8)
        )
        gradient = self._gradient if len(self._root) else np.empty(len(working))
        found, self._size, self._weakest = follow(
            working.gram(), self._root, working.correlations, math.sqrt(design.null_loss),
            working.norms, working.columns, working.factors, self._positive, self._drops,
            design.max_rank, last.alphas[0], self._goal.alpha, coef, signs, gradient, self._upper,
            self._order, self._size, *knots,
        )  # fmt: skip
        return _Knots._make(part[:found] for part in knots)

    def _measure(self, knots: _Knots, signs_before: NDArray[np.int8]) -> Steps:
        """The columns of both neighbouring segments are held to their thresholds."""
        coefs, count = knots.coefs, len(knots.alphas)
        before = np.vstack([self.engine.working.widened(signs_before), knots.signs[:-1]])
        coefs = np.where(coefs == 0, _TRACE * np.sign(before + knots.signs), coefs)
        solved = Solved(coefs, knots.unique, np.ones(count, np.intp), np.zeros(count, np.bool_))
        return self.engine.measure(self._penalty(knots.alphas), solved)

    def _screen(self, knots: _Knots, batch: Steps, last: _Knots) -> int:
        """Bring in the columns that are needed, and return how many of the knots stand."""
        engine, alphas = self.engine, knots.alphas
        floors = batch.measures.floor * np.where(alphas > 0, 1, LOOSE)
        horizon = alphas[-1] * max(0.3, (alphas[-1] / last.alphas[0]) ** 2)
        screening = engine.screen(self._penalty(alphas), floors, horizon)
        good = len(alphas) if screening.clear.all() else int(screening.clear.argmin())
        if good < len(alphas):  # Later knots are wrong, and so are their gradients.
            horizon = alphas[good]
            screening = engine.screen(self._penalty(alphas[: good + 1]), floors, horizon)
        if good < len(alphas) or alphas[-1]:
            engine.admit(screening, retrying=not good)
        return good

    def _first_past_goal(self, knots: _Knots, batch: Steps, steps_before: int) -> int:
        goal, count = self._goal, len(knots.alphas)
        past = knots.alphas <= goal.alpha
        if goal != Goal():
            past |= (
                np.abs(knots.coefs) @ self.engine.working.factors[: knots.coefs.shape[1]]
                >= goal.budget
            )
            past |= batch.measures.loss < goal.loss - 1e-10 * self._design.null_loss
            past |= np.count_nonzero(knots.signs, axis=1) > goal.size
            past |= steps_before + np.arange(count) >= goal.steps
        return int(past.argmax()) if past.any() else count

    def _uniqueness_at_zero(self, of_last_segment: int) -> int:
        design = self._design
        if self._size == design.n_columns:
            return UNIQUE
        if design.max_rank < design.n_columns and not self._positive:
            return NOT_UNIQUE
        return NOT_UNIQUE if of_last_segment == NOT_UNIQUE else UNKNOWN


def _too_long() -> InputError:
    return InputError(
        f"The exact path can pass {MOST_ON_A_PATH} active columns, which is its limit. End it "
        "sooner, with max_size= or a larger penalty, or use lasso_path with alphas."
    )
