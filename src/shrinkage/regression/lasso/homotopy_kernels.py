"""Follow the exact path from knot to knot.

On a segment, the active coefficients head straight for their least-squares fit, which they would
reach at α = 0. An idle column whose gradient would not vanish there must meet its threshold on the
way, and an active one that would change sign must pass zero. Either event has a `slack` left now
and an `overshoot` at α = 0, and the least ratio of the two comes first.

Events at one knot are taken one at a time, lowest column first, with a new direction after each.
That is Murty's least-index rule, so ties cannot make it cycle.

A Gram matrix misplaces the knots of nearly dependent columns. So the kernel can be given a `root`,
whose rows are the columns and the response, rotated. It then corrects every fit against those.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkage.numerics import cholesky
from shrinkage.numerics.arrays import Flags, Floats, Indices
from shrinkage.numerics.jit import kernel, large_subroutine, subroutine
from shrinkage.numerics.lanes import LANES
from shrinkage.numerics.products import subtract_rows
from shrinkage.optimality import ROUNDING
from shrinkage.optimality.lasso import LOOSE
from shrinkage.results.certificate import NOT_UNIQUE, UNIQUE, UNKNOWN

_WORK_PER_CALL = 5e8  # Entries touched before the kernel lets Python see a Ctrl-C.
_LEAST_PIVOT = 1e-14
_CORRECTIONS = 2
# A Gram matrix is too blunt for terms this much longer than the response, or a pivot this weak.
_LONGEST, _WEAKEST = 100, 1e-7
ALPHA, LOSS, FLOOR = range(3)  # The figures of a knot: α, RSS/n and the rounding of its gradient.
_NEVER, _NOBODY = 1e300, 2**62
# A dependent column waits until another leaves. One that rounding makes waver waits for a move.
_DEPENDENT, _WAVERING = 1.0, 2.0


class _State(NamedTuple):
    """Vectors over the working set. An idle column has sign 0."""

    coef: Floats
    signs: Floats
    gradient: Floats
    final_gradient: Floats  # Where the gradient would be at α = 0.
    odds: Floats  # slack / overshoot
    overshoot: Floats
    waiting: Floats
    norms: Floats
    factors: Floats


@subroutine
def _floor(state: _State, active: Indices, move: Floats, gone: float, length: float) -> float:
    """The rounding of a gradient, that share of the way along `move`."""
    for i, j in enumerate(active):
        length += abs(state.coef[j] + gone * move[i]) * state.norms[j]
    return ROUNDING * length


@subroutine
def _find_events(
    state: _State, order: Indices, size: int, move: Floats, alpha: float, positive: bool,
    drops: bool, may_enter: bool, floor: float, final_floor: float,
) -> float:  # fmt: skip
    """Fill in the odds of every column's event, and return the least."""
    for j in range(len(state.coef)):
        final = state.final_gradient[j]
        overshoot = final if positive else abs(final)
        slack = alpha * state.factors[j] - (state.gradient[j] if final > 0 else -state.gradient[j])
        slack = slack if slack > 4 * floor * state.norms[j] else 0.0
        real = (overshoot > 4 * final_floor * state.norms[j]) & (state.waiting[j] == 0) & may_enter
        state.odds[j], state.overshoot[j] = slack / overshoot if real else _NEVER, overshoot
    for i in range(size):
        j = order[i]
        slack = state.coef[j] * state.signs[j] * state.norms[j]
        overshoot = -slack - move[i] * state.signs[j] * state.norms[j]
        signed = drops and (positive or state.factors[j] > 0)
        # An overshoot this small is a coefficient that ends at zero, as exact recovery makes them.
        real = signed and overshoot > LOOSE / 8 * final_floor
        state.odds[j] = max(slack, 0.0) / overshoot if real else _NEVER
        state.overshoot[j] = overshoot * state.norms[j]
    return _least(state.odds)


@subroutine
def _least(values: Floats) -> float:
    a = b = c = d = _NEVER  # Separate minima overlap in the processor.
    for j in range(0, len(values) - 3, 4):
        a, b = min(a, values[j]), min(b, values[j + 1])
        c, d = min(c, values[j + 2]), min(d, values[j + 3])
    for j in range(len(values) - len(values) % 4, len(values)):
        a = min(a, values[j])
    return min(min(a, b), min(c, d))


@subroutine
def _first_event(state: _State, labels: Indices, least: float, floor: float) -> tuple[int, int]:
    """The lowest column among those whose events tie with the earliest, and how many do."""
    count, reach = 0, 4 * floor * (1 + least) * (least > 0)
    first = _NOBODY
    for j in range(len(labels)):
        lag = (state.odds[j] - least * (1 + 1e-13)) * state.overshoot[j]
        tied = (lag <= reach * state.norms[j]) & (state.odds[j] < _NEVER)
        first = min(first, (labels[j] << 32) + j if tied else _NOBODY)
        count += tied
    return first & 0xFFFFFFFF, count


@subroutine
def _segment_uniqueness(
    gram: Floats, upper: Floats, order: Indices, size: int, state: _State, alpha: float,
    positive: bool, floor: float, scratch: Floats,
) -> int:  # fmt: skip
    """An idle column that rides on its threshold, and depends on the active ones, can stand in."""
    riders = 0
    for j in range(len(state.coef)):
        pull = state.gradient[j] if positive else abs(state.gradient[j])
        noise = LOOSE * floor * state.norms[j]
        rides = (pull >= alpha * state.factors[j] - noise) & (abs(state.final_gradient[j]) <= noise)
        riders += rides & (state.signs[j] == 0)
        scratch[j] = rides
    if not riders:
        return UNIQUE
    for j in range(len(state.coef)):
        if scratch[j] and not state.signs[j]:
            if 0 < alpha * state.factors[j] < 2 * LOOSE * floor * state.norms[j]:
                return UNKNOWN
            if not state.norms[j]:
                return NOT_UNIQUE
            own = cholesky.append_one(upper, order, size, gram, 0.0, j, scratch)
            return NOT_UNIQUE if own <= cholesky.WEAK_PIVOT else UNIQUE if riders == 1 else UNKNOWN
    return UNKNOWN


@subroutine
def _move(
    state: _State, order: Indices, size: int, move: Floats, odds: float, floor: float
) -> float:
    """Go to the event with these odds, and return the share of α that is left."""
    gone, left = (odds / (1 + odds), 1 / (1 + odds)) if odds < _NEVER else (1.0, 0.0)
    for j in range(len(state.coef)):
        final = state.final_gradient[j]
        state.gradient[j] = final + left * (state.gradient[j] - final)
        state.waiting[j] = 0.0 if state.waiting[j] == _WAVERING else state.waiting[j]
    for i in range(size):
        j = order[i]
        coef = state.coef[j] + gone * move[i]
        vanishes = abs(coef) * state.norms[j] <= floor * (4 if left else LOOSE / 8)
        state.coef[j] = 0.0 if vanishes else coef
    return left


@large_subroutine
def _regress(
    root: Floats, upper: Floats, order: Indices, size: int, target: int, coef: Floats, spare: Floats
) -> float:
    """Fit root[target] on the active rows. The residual is left in spare[0]. Returns ‖it‖²."""
    residual, step = spare[0, : root.shape[1]], spare[1]
    for k in range(len(residual)):
        residual[k] = root[target, k]
    for attempt in range(_CORRECTIONS + 1):
        for i in range(size):
            step[i] = _dot(root[order[i]], residual)
        cholesky.solve(upper, size, step)
        subtract_rows(root, order[:size], step, residual)
        for i in range(size):
            coef[i] = step[i] + (coef[i] if attempt else 0.0)
    return _dot(residual, residual)


@subroutine
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@subroutine
def _aim(
    gram: Floats, root: Floats, upper: Floats, order: Indices, size: int, state: _State,
    move: Floats, spare: Floats, appended: bool,
) -> None:  # fmt: skip
    """Find the move to the active columns' least-squares fit, and the gradient there.

    Without a root, spare[0] keeps U⁻ᵀ·gradient. If a column was `appended`, only its entry is new.
    """
    if len(root):
        _regress(root, upper, order, size, len(root) - 1, move, spare)
        for i in range(size):
            move[i] -= state.coef[order[i]]
        for j in range(len(state.coef)):
            state.final_gradient[j] = _dot(root[j], spare[0])
        return
    lowered = spare[0]
    if appended:
        rest = state.gradient[order[size - 1]]
        for i in range(size - 1):
            rest -= upper[i, size - 1] * lowered[i]
        lowered[size - 1] = rest / upper[size - 1, size - 1]
    else:
        for i in range(size):
            lowered[i] = state.gradient[order[i]]
        cholesky.solve_down(upper, size, lowered)
    for i in range(size):
        move[i] = lowered[i]
    cholesky.solve_up(upper, size, move)
    for j in range(len(state.coef)):
        state.final_gradient[j] = state.gradient[j]
    subtract_rows(gram, order[:size], move, state.final_gradient)


@subroutine
def _try_to_append(
    gram: Floats, root: Floats, upper: Floats, order: Indices, size: int, column: int,
    scratch: Floats, spare: Floats,
) -> float:  # fmt: skip
    """The share of the column's squared length that is its own, or 0 if that is only rounding."""
    if not len(root):
        return cholesky.append_one(upper, order, size, gram, 0.0, column, scratch)
    squares = _regress(root, upper, order, size, column, scratch, spare)
    terms = math.sqrt(gram[column, column])
    for i in range(size):
        upper[i, size] = _dot(upper[i, i:size], scratch[i:size])
        terms += abs(scratch[i]) * math.sqrt(gram[order[i], order[i]])
    upper[size, size], order[size] = math.sqrt(squares), column
    return squares / gram[column, column] if upper[size, size] > LOOSE * ROUNDING * terms else 0.0


@kernel
def follow(
    gram: Floats,
    root: Floats,
    correlations: Floats,
    length: float,
    norms: Floats,
    labels: Indices,
    factors: Floats,
    positive: bool,
    drops: bool,
    max_rank: int,
    alpha: float,
    last_alpha: float,
    coef: Floats,
    signs: Floats,
    gradient: Floats,
    upper: Floats,
    order: Indices,
    size: int,
    figures: Floats,
    coefs: Floats,
    next_signs: NDArray[np.int8],
    unique: NDArray[np.int8],
) -> tuple[int, int, bool]:
    """Write the knots after (`alpha`, `coef`, `signs`), until `last_alpha`, tired or out of room.

    Returns their number, the factor's size, and whether the Gram matrix was too blunt for them.
    The factor may start as that of any columns.
    With a `root`, `gradient` must be right from the start. Otherwise it is computed afresh.
    """
    width = len(coef)
    rows, queue = np.zeros((7, width + 1)), np.empty(width + 1, np.intp)
    state = _State(
        coef, signs, gradient, rows[1, :width], rows[2, :width], rows[3, :width],
        rows[4, :width], norms, factors,
    )  # fmt: skip
    move, scratch, spare = rows[5], rows[6], np.empty((2, width + 1))
    block, active = np.empty((len(upper) + 2 * LANES, LANES)), np.empty(width, np.bool_)
    size = _restore(gram, upper, order, size, signs, active, queue, block, scratch)
    if not len(root):
        for j in range(width):
            gradient[j] = correlations[j]
        for i in range(size):
            scratch[i] = coef[order[i]]
        subtract_rows(gram, order[:size], scratch, gradient)

    count, work, pivots, newest, blunt = 0, 0.0, 0, -1, False
    while count < len(figures) and alpha > last_alpha and size < len(upper):
        if work > _WORK_PER_CALL and count:
            break
        _aim(gram, root, upper, order, size, state, move, spare, newest >= 0)
        work += size * (2 * size + width) + 12 * size * root.shape[1]
        summed = order[: 0 if len(root) else size]  # Corrections undo the rounding of these terms.
        floor = _floor(state, summed, move, 0.0, length)
        final_floor = max(floor, _floor(state, summed, move, 1.0, length))

        verdict = UNKNOWN
        if drops:
            verdict = _segment_uniqueness(
                gram, upper, order, size, state, alpha, positive, final_floor, scratch
            )
        while True:
            odds = _find_events(
                state, order, size, move, alpha, positive, drops, size < max_rank, floor,
                final_floor,
            )  # fmt: skip
            j, ties = _first_event(state, labels, odds, floor)
            if not ties or signs[j]:
                break
            own = _try_to_append(gram, root, upper, order, size, j, scratch, spare)
            # A dependent column's overshoot is only rounding, so a faint one needs a clear pivot.
            faint = state.overshoot[j] <= LOOSE * final_floor * norms[j]
            blunt |= own < _WEAKEST and not faint
            if own > (0.0 if len(root) else cholesky.WEAK_PIVOT if faint else _LEAST_PIVOT):
                break
            state.waiting[j] = _DEPENDENT

        moved = odds > 0
        if moved:
            left = _move(state, order, size, move, odds, final_floor if not ties else floor)
            alpha, pivots = alpha * left, 0
            for i in range(size):
                spare[0, i] *= left
        if ties and signs[j]:
            wavers = not moved and (j == newest or pivots > 8 * width)
            _drop(upper, order, size, state, j, wavers, scratch)
            size, newest = size - 1, -1
            verdict = UNKNOWN if verdict == NOT_UNIQUE else verdict
        elif ties:
            signs[j], size, newest = np.sign(state.final_gradient[j]), size + 1, j
        pivots += 1
        if moved:
            loss = length * length
            for i in range(size):
                loss -= coef[order[i]] * (correlations[order[i]] + gradient[order[i]])
            figures[count, ALPHA], figures[count, LOSS] = alpha, max(loss, 0.0)
            figures[count, FLOOR] = _floor(state, order[:size], move, 0.0, length)
            blunt |= figures[count, FLOOR] > _LONGEST * ROUNDING * length
            unique[count] = UNKNOWN if ties > 1 and verdict == UNIQUE else verdict
            for j in range(width):
                coefs[count, j], next_signs[count, j] = coef[j], signs[j]
            count += 1
    return count, size, blunt


@subroutine
def _restore(
    gram: Floats, upper: Floats, order: Indices, size: int, signs: Floats,
    active: Flags, queue: Indices, block: Floats, scratch: Floats,
) -> int:  # fmt: skip
    """Factor the active columns, however weak."""
    for j in range(len(active)):
        active[j], scratch[j] = signs[j] != 0, 0.0
    size, skipped = cholesky.match(upper, order, size, gram, scratch, active, queue, block)
    for j in order[:size]:
        active[j] = False
    for j in range(len(active) * (skipped > 0)):
        if active[j]:
            cholesky.append_one(upper, order, size, gram, 0.0, j, scratch)
            size += 1
    return size


@subroutine
def _drop(
    upper: Floats, order: Indices, size: int, state: _State, column: int, wavers: bool,
    scratch: Floats,
) -> None:  # fmt: skip
    position = 0
    while order[position] != column:
        position += 1
    cholesky.remove(upper, order, size, position, scratch)
    for j in range(len(state.waiting)):
        state.waiting[j] = 0.0 if state.waiting[j] == _DEPENDENT else state.waiting[j]
    state.coef[column] = state.signs[column] = 0.0
    state.waiting[column] = _WAVERING if wavers else 0.0
