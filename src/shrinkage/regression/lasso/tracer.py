"""Find the knots of the exact path on a working set, and check them against every column.

A gradient is linear between knots, so checking the knots, eight in each pass over X, checks the
whole path. The working set is cut back whenever most of its columns have gone idle.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkage.design import Design
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices, ratio, with_room
from shrinkage.numerics.lanes import LANES
from shrinkage.numerics.threads import stop_if_cancelled
from shrinkage.optimality.lasso import LOOSE, Measures, Penalty
from shrinkage.regression.lasso.active_set import Solved
from shrinkage.regression.lasso.engine import lasso_engine
from shrinkage.regression.lasso.homotopy_kernels import ALPHA, FLOOR, LOSS, follow
from shrinkage.regression.lasso.penalties import entry_thresholds
from shrinkage.regression.lasso.watchdog import Watchdog
from shrinkage.regression.working_set import MOST_ON_A_PATH
from shrinkage.results.certificate import NOT_UNIQUE, UNIQUE, UNKNOWN

_REFINING_ROUNDS = 1000
_MOST_CAREFUL = 2000
_SPARE_COLUMNS = 200
_LIKELY_REACH = 32  # A guess at the knots before a given penalty, budget or RSS.
# Stands for a zero coefficient whose column must nevertheless be at its threshold.
_TRACE = 1e-250


class Goal(NamedTuple):
    """The path ends at the first knot that reaches any of these. `loss` is RSS/n."""

    alpha: float = 0.0
    budget: float = math.inf
    loss: float = -math.inf
    size: float = math.inf
    steps: float = math.inf


_NO_GOAL = Goal()


class Knots(NamedTuple):
    """One row a knot, as `follow` writes them. `signs` are those of the segment after it."""

    figures: Floats
    coefs: Floats
    signs: NDArray[np.int8]
    unique: NDArray[np.int8]

    def only(self, rows: slice) -> "Knots":
        return Knots(self.figures[rows], self.coefs[rows], self.signs[rows], self.unique[rows])


class Tracer:
    """A `careful` one corrects every fit against a QR factor of all columns."""

    def __init__(
        self, design: Design, penalty: Penalty, goal: Goal, tol: float, drops: bool, careful: bool
    ) -> None:
        self._design, self._goal, self._drops, self._penalty = design, goal, drops, penalty
        reach = min(design.max_rank, goal.size, goal.steps)
        may_end_early = goal[:3] != _NO_GOAL[:3]
        if reach > MOST_ON_A_PATH and not may_end_early:
            raise _too_long()
        # On very tall data, a working set soon costs more to copy than the Gram matrix does.
        if may_end_early and len(design.rows) < 16 * design.n_columns:
            reach = min(reach, _LIKELY_REACH)
        self._root, self._gradient = np.empty((0, 0)), np.empty(0)
        self._may_give_up = not careful and design.has_rows and design.n_columns <= _MOST_CAREFUL
        if careful:
            design.gram()  # So that the working set is complete.
            self._root = design.triangular(design.columns, design.response[:, None]).T.copy()
        self._engine, self.methods = lasso_engine(
            design, penalty.factors, tol, _REFINING_ROUNDS, batches=4 + reach / LANES
        )
        self.working = self._engine.working
        self._upper, self._order, self._size = np.empty((0, 0)), np.empty(0, np.intp), 0
        self.is_lost = False  # Whether rounding ended the path, which then stands still to α = 0.
        self._screened: list[Floats] = []  # The measures of the knots, while columns are outside.

    def penalty(self, knots: Knots) -> Penalty:
        alphas = knots.figures[:, ALPHA].copy()
        return self._penalty._replace(l1=alphas, l2=np.zeros(len(alphas)))

    def trace(self) -> Knots | None:
        """All knots, on the working set. None if the path needs a careful tracer."""
        working, last, count = self.working, self._first_knot(), 0
        found, finished = [(working.columns, last)], self._first_past_goal(last, 0) == 0
        if not working.complete:
            self._screen(last, last)
        watchdog = Watchdog(working)
        while not finished:
            stop_if_cancelled()
            columns, (knots, blunt) = working.columns, self._next_knots(last, count)
            if not len(knots.unique):
                continue
            end = self._first_past_goal(knots, count + 1)
            good = len(knots.unique) if working.complete else self._screen(knots, last)
            if blunt and self._may_give_up and good == len(knots.unique):
                return None
            good, finished = min(good, end + 1), end < good
            if good and not self._may_give_up and (blunt or len(self._root)):
                some = knots.only(slice(good))
                sound = watchdog.sound_knots(some.coefs, some.signs, some.figures[:, FLOOR])
                good, self.is_lost = sound, sound < good
                finished |= self.is_lost
            if good:
                found.append((columns, knots.only(slice(good))))
                last, count = knots.only(slice(good - 1, good)), count + good
            # Without a new knot, the columns that were cut would only come back.
            if good and not working.complete and len(working) > 2 * self._size + 3 * _SPARE_COLUMNS:
                last = self._cut_back(last)
        if self.is_lost:
            found.append((working.columns, self._standstill(last, count)))
        knots = self._assemble(found)
        if not (knots.figures[-1, ALPHA] or self.is_lost):
            knots.unique[-1] = self._uniqueness_at_zero(knots.unique[-1])
        return knots

    def measures(self, knots: Knots) -> Measures:
        """Of what `trace` returned."""
        if self.working.complete:
            return self._measure(knots, knots.signs[:1])
        return Measures(np.hstack(self._screened)[:, : len(knots.unique)])

    def _first_knot(self) -> Knots:
        engine, factors = self._engine, self._penalty.factors
        pulls, top = entry_thresholds(engine, factors, self._penalty.positive)
        coefs, loss = self.working.widened(engine.last_solution)[None], self._design.null_loss
        unique = UNIQUE if np.count_nonzero(pulls >= top * (1 - 1e-9)) == 1 else UNKNOWN
        if np.count_nonzero(factors) < len(factors):
            loss, unique = self.working.exact_loss(coefs)[0], UNKNOWN
        if len(self._root):
            self._gradient = engine.gradient()[0].copy()
        figures = np.array([[top, loss, 0.0]])
        return Knots(figures, coefs, np.sign(coefs).astype(np.int8), np.array([unique], np.int8))

    def _next_knots(self, last: Knots, count: int) -> tuple[Knots, bool]:
        working, design, width = self.working, self._design, len(self.working)
        coef, signs = working.widened(last.coefs[0]).copy(), working.widened(last.signs[0]) * 1.0
        active = max(self._size, int(np.count_nonzero(signs)))
        if active > MOST_ON_A_PATH:
            raise _too_long()
        wanted = LANES
        if working.complete:
            wanted = min(2 * width + LANES, 256) if self._goal == _NO_GOAL else LANES + count
        # The spare row is where a candidate is tried, and ties can bring in many at one knot.
        room, limit = min(active + wanted, width) + 1, design.n_columns + 1
        self._upper = with_room(self._upper, self._size, room, limit, axes=2)
        self._order = with_room(self._order, self._size, room, limit)
        shape = wanted, width
        knots = Knots(
            np.empty((wanted, 3)),
            np.empty(shape),
            np.empty(shape, np.int8),
            np.empty(wanted, np.int8),
        )
        gradient = self._gradient if len(self._root) else np.empty(width)
        found, self._size, blunt = follow(
            working.gram(), self._root, working.correlations, math.sqrt(design.null_loss),
            working.norms, working.columns, working.factors, self._penalty.positive, self._drops,
            design.max_rank, last.figures[0, ALPHA], self._goal.alpha, coef, signs, gradient,
            self._upper, self._order, self._size, *knots,
        )  # fmt: skip
        return knots.only(slice(found)), blunt

    def _standstill(self, last: Knots, count: int) -> Knots:
        """The last sound knot again, at α = 0."""
        coefs, signs = self.working.widened(last.coefs), self.working.widened(last.signs)
        figures = last.figures * (np.arange(3) != ALPHA)
        end = Knots(figures, coefs, signs, np.array([UNKNOWN], np.int8))
        if not self.working.complete:
            unscreened = self._measure(end, signs)
            unscreened.gap[:] = np.inf
            self._screened = [np.hstack(self._screened)[:, : count + 1], unscreened.table]
        return end

    def _measure(self, knots: Knots, signs_before: NDArray[np.int8]) -> Measures:
        """The columns of both neighbouring segments are held to their thresholds."""
        coefs, count = knots.coefs, len(knots.unique)
        before = np.concatenate([self.working.widened(signs_before), knots.signs[:-1]])
        coefs = coefs + _TRACE * (before | knots.signs)
        solved = Solved(coefs, knots.unique, np.ones(count, np.intp), np.zeros(count, np.bool_))
        return self._engine.measure(self.penalty(knots), solved).measures

    def _screen(self, knots: Knots, last: Knots) -> int:
        """Bring in the columns that are needed, and return how many of the knots stand."""
        engine = self._engine
        penalty = self.penalty(knots)
        measures = self._measure(knots, last.signs)
        alphas, floors = penalty.l1, measures.floor * np.where(penalty.l1 > 0, 1, LOOSE)
        # The next eight knots are expected to lower α by as much as these did.
        fall = 0.5 if knots is last else max(0.3, alphas[-1] / last.figures[0, ALPHA])
        screening = engine.screen(penalty, floors, fall * alphas[-1])
        all_stand = knots is last or screening.clear.all()
        good = len(alphas) if all_stand else int(screening.clear.argmin())
        if good < len(alphas):  # Later knots are wrong, and so are their gradients.
            screening = engine.screen(penalty.steps(slice(good + 1)), floors, alphas[good])
        if good < len(alphas) or alphas[-1]:
            engine.admit(screening, retrying=not good)
        self._screened.append(measures.table[:, :good])
        return good

    def _cut_back(self, last: Knots) -> Knots:
        """Keep the factored and the active columns, and those nearest their thresholds."""
        working, factored = self.working, self._order[: self._size]
        coefs, signs = working.widened(last.coefs), working.widened(last.signs)
        pulls = ratio(np.abs(self._engine.gradient()[0][working.columns]), working.factors)
        pulls[(signs[0] != 0) | (working.factors == 0)] = np.inf
        pulls[last.coefs.shape[1] :] = np.inf  # Those that have just come.
        pulls[factored] = -1.0
        count = _SPARE_COLUMNS + np.count_nonzero(pulls == np.inf)
        others = (-pulls).argsort(kind="stable")[: min(count, len(pulls) - len(factored))]
        kept = np.concatenate([factored, others])
        working.cut_back(kept)
        self.methods.forget()
        self._order[: self._size] = np.arange(self._size)
        return last._replace(coefs=coefs[:, kept], signs=signs[:, kept])

    def _assemble(self, found: list[tuple[Indices, Knots]]) -> Knots:
        working = self.working
        signs = working.stacked([(columns, knots.signs) for columns, knots in found])
        coefs = working.stacked([(columns, knots.coefs) for columns, knots in found])
        figures, _, _, unique = zip(*(knots for _, knots in found), strict=True)
        return Knots(np.concatenate(figures), coefs, working.widened(signs), np.concatenate(unique))

    def _first_past_goal(self, knots: Knots, steps_before: int) -> int:
        goal, count = self._goal, len(knots.unique)
        if goal == _NO_GOAL:
            return count - (knots.figures[-1, ALPHA] == 0)
        past = knots.figures[:, ALPHA] <= goal.alpha
        past |= np.abs(knots.coefs) @ self.working.factors >= goal.budget
        past |= knots.figures[:, LOSS] < goal.loss - 1e-10 * self._design.null_loss
        past |= np.count_nonzero(knots.signs, axis=1) > goal.size
        past |= steps_before + np.arange(count) >= goal.steps
        return int(past.argmax()) if past.any() else count

    def _uniqueness_at_zero(self, of_last_segment: int) -> int:
        design = self._design
        if self._size == design.n_columns:
            return UNIQUE
        if design.max_rank < design.n_columns and not self._penalty.positive:
            return NOT_UNIQUE
        return NOT_UNIQUE if of_last_segment == NOT_UNIQUE else UNKNOWN


def _too_long() -> InputError:
    return InputError(
        f"The exact path can pass {MOST_ON_A_PATH} active columns, which is its limit. End it "
        "sooner, with max_size= or a larger penalty, or use lasso_path with alphas."
    )
