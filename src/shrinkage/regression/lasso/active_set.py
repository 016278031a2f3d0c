"""The exact solver: an active-set method on the working set's Gram matrix.

Each round solves for the current signs with a Cholesky factor. If a sign would flip, it steps to
the first zero and drops that column. Then it adds the columns that violate optimality. The
objective falls every round, and two or three rounds usually end a step.

Coefficients are anchor + shift, and the gradient is slope − gram·shift. The anchor is zero except
when refining, where a small shift keeps the digits that adding it to the anchor would lose.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkage.numerics import cholesky
from shrinkage.numerics.arrays import Flags, Floats, Indices, with_room
from shrinkage.numerics.jit import kernel, subroutine
from shrinkage.numerics.lanes import LANES
from shrinkage.numerics.threads import stop_if_cancelled
from shrinkage.optimality.lasso import LOOSE, ROUNDING, Penalty
from shrinkage.regression.lasso.working_set import WorkingSet
from shrinkage.results.certificate import NOT_UNIQUE, UNIQUE, UNKNOWN

_WORK_PER_CALL = 3e8  # Entries touched before the kernel lets Python see a Ctrl-C.
_MOST_ENTERING = 256
_FRUITLESS_ROUNDS = 4


class Solved(NamedTuple):
    """One row a step. `exhausted` marks the steps that ran into max_iter."""

    coefs: Floats
    unique: NDArray[np.int8]
    rounds: Indices
    exhausted: Flags


class ActiveSet:
    """The factor is kept between calls, and reused as far as the new start agrees with it."""

    def __init__(self, working: WorkingSet, max_rounds: int) -> None:
        self._working, self._max_rounds = working, max_rounds
        self._upper, self._order = np.empty((0, 0)), np.empty(0, np.intp)
        self._factored, self._factored_l2 = 0, 0.0

    def solve(self, penalty: Penalty, start: Floats) -> Solved:
        working = self._working
        anchor, length = np.zeros(len(start)), math.sqrt(working.design.null_loss)
        return self._run(penalty, anchor, start.copy(), working.correlations, length)

    def refine(self, penalty: Penalty, coef: Floats, gradient: Floats, length: float) -> Solved:
        """The change to `coef`, given the gradient of a residual of that length."""
        return self._run(penalty, coef, np.zeros(len(coef)), gradient, length)

    def _run(
        self, penalty: Penalty, anchor: Floats, shift: Floats, slope: Floats, length: float
    ) -> Solved:
        working, steps = self._working, len(penalty.l1)
        gram = working.gram()
        self._upper = with_room(self._upper, self._factored, len(gram), len(gram), axes=2)
        self._order = with_room(self._order, self._factored, len(gram), len(gram))
        shifts, unique = np.empty((steps, len(shift))), np.empty(steps, np.int8)
        rounds = np.zeros(steps, np.intp)
        done = 0
        while done < steps:
            stop_if_cancelled()
            done, self._factored, self._factored_l2 = _solve_steps(
                gram, slope, anchor, length, working.norms, working.columns,
                penalty.l1, penalty.l2, working.factors, penalty.positive, self._max_rounds,
                self._upper, self._order, self._factored, self._factored_l2,
                done, shift, shifts, unique, rounds,
            )  # fmt: skip
        return Solved(shifts, unique, rounds, rounds >= self._max_rounds)


@subroutine
def _refresh_gradient(
    gram: Floats, slope: Floats, shift: Floats, norms: Floats, moved: Indices, gradient: Floats
) -> float:
    """Recompute the gradient, so that no error builds up. Returns the length of its terms."""
    count, length = 0, 0.0
    for j in range(len(shift)):
        gradient[j] = slope[j]
        length += abs(shift[j]) * norms[j]
    for j in range(len(shift)):
        moved[count] = j
        count += shift[j] != 0
    for first in range(0, count, 4):
        i, k = moved[first], moved[min(first + 1, count - 1)]
        m, n = moved[min(first + 2, count - 1)], moved[min(first + 3, count - 1)]
        a, b = shift[i], shift[k] * (first + 1 < count)
        c, d = shift[m] * (first + 2 < count), shift[n] * (first + 3 < count)
        for j in range(np.uintp(len(shift))):
            gradient[j] -= a * gram[i, j] + b * gram[k, j] + c * gram[m, j] + d * gram[n, j]
    return length


@subroutine
def _choose_entering(
    gradient: Floats,
    thresholds: Floats,
    signs: Floats,
    norms: Floats,
    labels: Indices,
    positive: bool,
    floor: float,
    quota: int,
    scores: Floats,
    entering: Indices,
) -> int:
    """The worst violators, worst first. Ties within rounding go to the lowest label."""
    count = 0
    for j in range(len(gradient)):
        excess = (gradient[j] if positive else abs(gradient[j])) - thresholds[j]
        if excess <= floor * norms[j] or signs[j] != 0:
            continue
        scores[j] = score = excess / norms[j]
        place = count
        while place > 0:
            rival = entering[place - 1]
            if score < scores[rival] + (floor if labels[j] > labels[rival] else -floor):
                break
            if place < quota:
                entering[place] = rival
            place -= 1
        if place < quota:
            entering[place] = j
            count = min(count + 1, quota)
    return count


@subroutine
def _descend(
    upper: Floats,
    order: Indices,
    size: int,
    anchor: Floats,
    shift: Floats,
    signs: Floats,
    may_flip: Flags,
    imbalance: Floats,
    direction: Floats,
) -> tuple[int, int]:
    """Move to the minimum for these signs, dropping each column that reaches zero on the way.

    `imbalance` is minus the objective's gradient, by column. Returns the size and the solves made.
    """
    solves, remaining = 0, 1.0
    while True:
        for i in range(size):
            direction[i] = remaining * imbalance[order[i]]
        cholesky.solve(upper, size, direction)
        solves += 1
        reach, blocker = 1.0, -1
        for i in range(size):
            j = order[i]
            room, closing = (anchor[j] + shift[j]) * signs[j], -direction[i] * signs[j]
            if closing > 0 and room <= reach * closing and not may_flip[j]:
                reach, blocker = max(room / closing, 0.0), j
        count = size
        for i in range(count):
            shift[order[i]] += reach * direction[i]
        if blocker < 0:
            return size, solves
        for i in range(count - 1, -1, -1):
            j = order[i]
            at_zero = direction[i] * signs[j] < 0 and (anchor[j] + shift[j]) * signs[j] <= 0
            if j == blocker or (at_zero and not may_flip[j]):
                shift[j], signs[j] = -anchor[j], 0.0
                cholesky.remove(upper, order, size, i, direction)  # It overwrites direction[i:].
                size -= 1
        remaining *= 1 - reach


@subroutine
def _tied_columns(
    gradient: Floats,
    thresholds: Floats,
    ridge: Floats,
    signs: Floats,
    norms: Floats,
    positive: bool,
    floor: float,
    tied: Indices,
) -> int:
    """The idle columns that could enter at no cost, or −1 if rounding hides which they are."""
    count = 0
    for j in range(len(gradient)):
        pull, noise = gradient[j] if positive else abs(gradient[j]), floor * norms[j]
        if pull >= thresholds[j] - 8 * noise and signs[j] == 0 and ridge[j] == 0:
            if 0 < thresholds[j] < LOOSE * noise:
                return -1
            tied[count] = j
            count += 1
    return count


@kernel
def _solve_steps(
    gram: Floats,
    slope: Floats,
    anchor: Floats,
    slope_length: float,
    norms: Floats,
    labels: Indices,
    l1: Floats,
    l2: Floats,
    factors: Floats,
    positive: bool,
    max_rounds: int,
    upper: Floats,
    order: Indices,
    size: int,
    factored_l2: float,
    first_step: int,
    shift: Floats,
    shifts: Floats,
    unique: NDArray[np.int8],
    rounds: Indices,
) -> tuple[int, int, float]:
    """Solve steps from `first_step` on. Returns the steps done, and the factor's size and l2."""
    width = len(shift)
    signs, gradient, thresholds = np.empty(width), np.empty(width), np.empty(width)
    ridge, imbalance, scratch = np.empty(width), np.empty(width), np.empty(width)
    queue, moved = np.empty(width, np.intp), np.empty(width + 1, np.intp)
    may_flip, factored = np.empty(width, np.bool_), np.empty(width, np.bool_)
    block = np.empty((width + 2 * LANES, LANES))
    work, floor, stale = 0.0, 0.0, True

    for step in range(first_step, len(l1)):
        if l2[step] != factored_l2:
            size, factored_l2 = 0, l2[step]
        for j in range(width):
            thresholds[j], ridge[j] = l1[step] * factors[j], l2[step] * factors[j]
            may_flip[j], factored[j] = thresholds[j] == 0 and not positive, False
            signs[j] = np.sign(anchor[j] + shift[j])
        for i in range(size):
            if signs[order[i]] == 0:
                size = i
                break
            factored[order[i]] = True
        queued = 0
        for j in range(width):
            if signs[j] != 0 and not factored[j]:
                queue[queued] = j
                queued += 1

        quota, fruitless, entering = LANES, 0, False
        while True:
            before = size
            for first in range(0, queued, LANES):
                if work > _WORK_PER_CALL and not entering:
                    return step, size, factored_l2
                forced = entering and first == 0
                batch = queue[first : min(first + LANES, queued)]
                start = size
                size = cholesky.append(upper, order, size, gram, ridge, batch, forced, block)
                work += size * size / 2
                for j in batch:
                    factored[j] = False
                for i in range(start, size):
                    factored[order[i]] = True
                for j in batch:
                    if factored[j] and entering:
                        signs[j] = np.sign(gradient[j])
                    elif not factored[j] and not entering:
                        shift[j], signs[j], stale = -anchor[j], 0.0, True
                if forced and cholesky.is_weak(upper, order, start, gram, ridge):
                    break
            if stale:
                floor = _refresh_gradient(gram, slope, shift, norms, moved, gradient)
                floor, stale = ROUNDING * (floor + slope_length), False

            added = size - before if entering else 0
            balanced = True
            for i in range(size):
                j = order[i]
                coef = anchor[j] + shift[j]
                imbalance[j] = gradient[j] - thresholds[j] * signs[j] - ridge[j] * coef
                balanced &= i >= size - added or abs(imbalance[j]) <= floor * norms[j] / 2
            if balanced:
                for i in range(size - added):
                    imbalance[order[i]] = 0.0
            if added or not balanced:
                size, solves = _descend(
                    upper, order, size, anchor, shift, signs, may_flip, imbalance, scratch
                )
                floor = _refresh_gradient(gram, slope, shift, norms, moved, gradient)
                floor = ROUNDING * (floor + slope_length)
                work += size * (solves * size + width)
                rounds[step] += 1
                balanced = True
                for i in range(size):
                    j = order[i]
                    left = (
                        gradient[j] - thresholds[j] * signs[j] - ridge[j] * (anchor[j] + shift[j])
                    )
                    balanced &= abs(left) <= floor * norms[j] / 2

            survivors = 0
            for i in range(queued if entering else 0):
                survivors += signs[queue[i]] != 0
            fruitless = 0 if survivors else fruitless + 1
            quota = min(max(LANES, 2 * survivors), _MOST_ENTERING)
            queued = _choose_entering(
                gradient, thresholds, signs, norms, labels, positive, floor, quota, scratch, queue
            )
            entering = True
            stuck = fruitless > _FRUITLESS_ROUNDS or rounds[step] >= max_rounds
            if stuck or (balanced and not queued):
                break
            if work > _WORK_PER_CALL:
                return step, size, factored_l2

        for j in range(width):
            shifts[step, j] = shift[j]
        tied = _tied_columns(gradient, thresholds, ridge, signs, norms, positive, floor, queue)
        unique[step] = UNKNOWN if tied < 0 else UNIQUE
        for i in range(size):
            if cholesky.is_weak(upper, order, i, gram, ridge):
                unique[step], tied = UNKNOWN, 0
        # A tied column that depends on the active ones can take over part of their weight. One
        # that depends only on other tied columns may or may not.
        grown = size
        for i in range(2 * tied):
            alone = i < tied
            batch = queue[i % tied : i % tied + 1]
            start = size if alone else grown
            end = cholesky.append(upper, order, start, gram, ridge, batch, unique[step] < -1, block)
            grown = size if alone else end
            if end == start:
                unique[step] = NOT_UNIQUE if alone or may_flip[batch[0]] else UNKNOWN
                break
    return len(l1), size, factored_l2
