"""The rounds of the active-set method.

Each round solves for the current signs with a Cholesky factor. If a sign would flip, it steps to
the first zero and drops that column. Then it adds the columns that violate optimality. The
objective falls every round, and two or three rounds usually end a step.

Coefficients are anchor + shift, and the gradient is slope − gram·shift. The anchor is zero except
when refining, where a small shift keeps the digits that adding it to the anchor would lose.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkage.numerics import cholesky
from shrinkage.numerics.arrays import Flags, Floats, Indices
from shrinkage.numerics.jit import kernel, subroutine
from shrinkage.numerics.lanes import LANES
from shrinkage.numerics.products import subtract_rows
from shrinkage.optimality import ROUNDING
from shrinkage.optimality.lasso import LOOSE
from shrinkage.results.certificate import NOT_UNIQUE, UNIQUE, UNKNOWN

MOST_ENTERING = 256
_WORK_PER_CALL = 3e8  # Entries touched before the kernel lets Python see a Ctrl-C.
_FRUITLESS_ROUNDS = 4
# In its first rounds, a step may drop all flipped columns at once if they are few among many.
_BOLD_ROUNDS, _BOLD_SHARE = 2, 1 / 16


class _State(NamedTuple):
    """Vectors over the working set. An idle column has sign 0."""

    anchor: Floats
    shift: Floats
    signs: Floats
    gradient: Floats
    imbalance: Floats  # Minus the objective's gradient, on the active columns.
    thresholds: Floats
    ridge: Floats
    norms: Floats
    may_flip: Flags
    scratch: Floats


@subroutine
def _refresh_gradient(gram: Floats, slope: Floats, state: _State, moved: Indices) -> float:
    """Recompute the gradient, so that no error builds up. Returns the length of the shift."""
    shift, gradient = state.shift, state.gradient
    count, length = 0, 0.0
    for j in range(len(shift)):
        gradient[j] = slope[j]
        length += abs(shift[j]) * state.norms[j]
    for j in range(len(shift)):
        moved[count], state.scratch[count] = j, shift[j]
        count += shift[j] != 0
    subtract_rows(gram, moved[:count], state.scratch, gradient)
    return length


@subroutine
def _is_balanced(state: _State, order: Indices, size: int, floor: float) -> bool:
    """Whether the active columns are optimal for their signs. If so, their imbalance is zeroed."""
    balanced = True
    for j in order[:size]:
        pushback = state.thresholds[j] * state.signs[j]
        pushback += state.ridge[j] * (state.anchor[j] + state.shift[j])
        state.imbalance[j] = state.gradient[j] - pushback
        balanced &= abs(state.imbalance[j]) <= floor * state.norms[j] / 2
    for j in order[: size * balanced]:
        state.imbalance[j] = 0.0
    return balanced


@subroutine
def _choose_entering(
    state: _State, labels: Indices, positive: bool, floor: float, quota: int, entering: Indices
) -> int:
    """The worst violators, worst first. Ties within rounding go to the lowest label."""
    count, scores = 0, state.scratch
    for j in range(len(labels)):
        excess = (state.gradient[j] if positive else abs(state.gradient[j])) - state.thresholds[j]
        if excess <= floor * state.norms[j] or state.signs[j] != 0:
            continue
        scores[j] = score = excess / state.norms[j]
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
def _admit(
    gram: Floats, upper: Floats, order: Indices, size: int, state: _State, entering: Indices,
    balanced: bool, block: Floats,
) -> int:  # fmt: skip
    """Activate violators. A dependent one enters only as the worst, alone, from a balanced point.

    From any other point, its violation may only mirror the imbalance of the active columns.
    """
    start = size
    for first in range(0, len(entering), LANES):
        batch, forced = entering[first : first + LANES], balanced and first == 0
        size = cholesky.append(upper, order, size, gram, state.ridge, batch, forced, block)
        if forced and cholesky.is_weak(upper, order, start, gram, state.ridge):
            break
    for j in order[start:size]:
        state.signs[j] = np.sign(state.gradient[j])
        state.imbalance[j] = state.gradient[j] - state.thresholds[j] * state.signs[j]
    return size


@subroutine
def _descend(
    gram: Floats, upper: Floats, order: Indices, size: int, state: _State, bold: bool
) -> tuple[int, int]:
    """Move to the minimum for these signs, dropping each column that reaches zero on the way.

    Returns the size and the solves made.
    """
    anchor, shift, signs, direction = state.anchor, state.shift, state.signs, state.scratch
    solves = 0
    while True:
        for i in range(size):
            direction[i] = state.imbalance[order[i]]
        cholesky.solve(upper, size, direction)
        solves += 1
        reach, blocker, flips = 1.0, -1, 0
        for i in range(size):
            j = order[i]
            room, closing = (anchor[j] + shift[j]) * signs[j], -direction[i] * signs[j]
            if room <= closing and closing > 0 and not state.may_flip[j]:
                flips += 1
                if room <= reach * closing:
                    reach, blocker = max(room / closing, 0.0), j
        if bold and 1 < flips <= _BOLD_SHARE * size:
            reach = 1.0
        for i in range(size):
            shift[order[i]] += reach * direction[i]
            state.imbalance[order[i]] *= 1 - reach
        if not flips:
            return size, solves
        for i in range(size - 1, -1, -1):
            j = order[i]
            coef = anchor[j] + shift[j]
            crossed = direction[i] * signs[j] < 0 and coef * signs[j] <= 0
            if j == blocker or (crossed and not state.may_flip[j]):
                shift[j], signs[j] = -anchor[j], 0.0
                cholesky.remove(upper, order, size, i, direction)  # It overwrites direction[i:].
                size -= 1
                for other in order[: size * (reach == 1)]:
                    state.imbalance[other] += coef * gram[j, other]


@subroutine
def _uniqueness(
    gram: Floats, upper: Floats, order: Indices, size: int, state: _State, positive: bool,
    floor: float, tied: Indices, block: Floats,
) -> int:  # fmt: skip
    """The solution is unique if the columns at their thresholds are independent."""
    for i in range(size):
        if cholesky.is_weak(upper, order, i, gram, state.ridge):
            return UNKNOWN
    count = 0
    for j in range(len(state.signs)):
        pull = state.gradient[j] if positive else abs(state.gradient[j])
        threshold, noise = state.thresholds[j], floor * state.norms[j]
        if pull >= threshold - 8 * noise and state.signs[j] == 0 and state.ridge[j] == 0:
            if 0 < threshold < LOOSE * noise:
                return UNKNOWN
            tied[count] = j
            count += 1
    # A tied column that depends on the active ones can take over part of their weight. One that
    # depends on other tied columns too may be held back by their signs.
    grown = size
    for attempt in range(2 * count):
        alone, batch = attempt < count, tied[attempt % count :][:1]
        if grown == len(upper):
            return UNKNOWN
        start = size if alone else grown
        end = cholesky.append(upper, order, start, gram, state.ridge, batch, count < 0, block)
        if end == start:
            return NOT_UNIQUE if alone or state.may_flip[batch[0]] else UNKNOWN
        grown = size if alone else end
    return UNIQUE


@subroutine
def _unfactored(order: Indices, size: int, state: _State, queue: Indices) -> tuple[int, int]:
    """Cut the factor at its first idle column, and queue the active columns that it then lacks."""
    missing = state.scratch
    for j in range(len(missing)):
        missing[j] = state.signs[j] = np.sign(state.anchor[j] + state.shift[j])
    kept = queued = 0
    while kept < size and missing[order[kept]] != 0:
        missing[order[kept]] = 0
        kept += 1
    for j in range(len(missing)):
        queue[queued] = j
        queued += missing[j] != 0
    return kept, queued


@subroutine
def _extrapolate(earlier: Floats, l1: Floats, state: _State) -> bool:
    """If the last two steps share their signs, go on along their line. It may need no solve."""
    steady = 0 < l1[1] - l1[2] < 2 * (l1[0] - l1[1])
    for j in range(len(earlier)):
        steady &= (earlier[j] == 0) == (state.shift[j] == 0)
    if not steady:
        return False
    reach = (l1[1] - l1[2]) / (l1[0] - l1[1])
    for j in range(len(earlier)):
        guess = state.shift[j] + reach * (state.shift[j] - earlier[j])
        state.shift[j] = guess if guess * state.signs[j] > 0 else state.shift[j]
    return True


@kernel
def solve_steps(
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
) -> tuple[int, int, float, int]:
    """Solve steps from `first_step` on, until done, tired or out of room in the factor.

    Returns the steps done, the factor's size and l2, and the room that it needs.
    """
    width = len(shift)
    rows, may_flip = np.empty((6, width)), np.empty(width, np.bool_)
    state = _State(
        anchor, shift, rows[0], rows[1], rows[2], rows[3], rows[4], norms, may_flip, rows[5]
    )
    queue, moved = np.empty(width + 1, np.intp), np.empty(width + 1, np.intp)
    block = np.empty((len(upper) + 2 * LANES, LANES))
    work, floor, stale = 0.0, 0.0, True

    for step in range(first_step, len(l1)):
        if l2[step] != factored_l2:
            size, factored_l2 = 0, l2[step]
        for j in range(width):
            state.thresholds[j], state.ridge[j] = l1[step] * factors[j], l2[step] * factors[j]
            may_flip[j] = state.thresholds[j] == 0 and not positive
        size, queued = _unfactored(order, size, state, queue)
        for first in range(0, queued, LANES):
            if work > _WORK_PER_CALL or size + queued - first > len(upper):
                return step, size, factored_l2, size + queued - first
            batch, kept = queue[first : min(first + LANES, queued)], size
            size = cholesky.append(upper, order, size, gram, state.ridge, batch, first < 0, block)
            work += size * size / 2
            for j in batch:
                if kept < size and order[kept] == j:
                    kept += 1
                else:  # It depends on the others. If it matters, it will enter again.
                    shift[j], state.signs[j], stale = -anchor[j], 0.0, True

        predicted = step >= 2 and not rounds[step] and not l2[step]
        predicted = predicted and _extrapolate(shifts[step - 2], l1[step - 2 : step + 1], state)
        queued, fruitless, stale = 0, -1, stale or predicted
        while True:
            if stale:
                floor = ROUNDING * (slope_length + _refresh_gradient(gram, slope, state, moved))
            balanced = _is_balanced(state, order, size, floor)
            if balanced or fruitless >= 0:
                survivors = 0
                for j in queue[:queued]:
                    survivors += state.signs[j] != 0
                fruitless = 0 if survivors else fruitless + 1
                quota = min(max(LANES, 2 * survivors, size // 16), MOST_ENTERING)
                queued = _choose_entering(state, labels, positive, floor, quota, queue)
            else:  # Violators mean little until the active columns have met the new penalty.
                fruitless = 0
            stale = False
            if (balanced and not queued) or fruitless > _FRUITLESS_ROUNDS:
                break
            if rounds[step] >= max_rounds:
                break
            if work > _WORK_PER_CALL or size + queued > len(upper):
                return step, size, factored_l2, size + queued
            size = _admit(gram, upper, order, size, state, queue[:queued], balanced, block)
            bold = rounds[step] < _BOLD_ROUNDS
            bold &= size > 0 and not cholesky.is_weak(upper, order, size - 1, gram, state.ridge)
            size, solves = _descend(gram, upper, order, size, state, bold)
            work += size * (solves * size + width)
            rounds[step] += 1
            stale = True

        for j in range(width):
            shifts[step, j] = shift[j]
        unique[step] = _uniqueness(gram, upper, order, size, state, positive, floor, queue, block)
    return len(l1), size, factored_l2, size
