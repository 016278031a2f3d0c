"""Follow the exact path from knot to knot.

On a segment, the active coefficients head straight for their least-squares fit, which they would
reach at α = 0. An idle column whose gradient would not vanish there must meet its threshold on the
way, and an active one that would change sign must pass zero. Either event has a `slack` left now
and an `overshoot` at α = 0, and the least ratio of the two comes first.

Events at one knot are taken one at a time, lowest column first, with a new direction after each.
That is Murty's least-index rule, so ties cannot make it cycle.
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

_WORK_PER_CALL = 5e8  # Entries touched before the kernel lets Python see a Ctrl-C.
_LEAST_PIVOT = 1e-14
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


@kernel
def follow(
    gram: Floats,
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
    upper: Floats,
    order: Indices,
    size: int,
    alphas: Floats,
    coefs: Floats,
    next_signs: NDArray[np.int8],
    unique: NDArray[np.int8],
) -> tuple[int, int]:
    """Write the knots after (`alpha`, `coef`, `signs`), until `last_alpha`, tired or out of room.

    Returns their number and the factor's size. The factor may start as that of any columns.
    """
    width = len(coef)
    rows, queue = np.zeros((7, width + 1)), np.empty(width + 1, np.intp)
    state = _State(
        coef, signs, rows[0, :width], rows[1, :width], rows[2, :width], rows[3, :width],
        rows[4, :width], norms, factors,
    )  # fmt: skip
    move, scratch = rows[5], rows[6]
    block, active = np.empty((len(upper) + 2 * LANES, LANES)), np.empty(width, np.bool_)
    size = _restore(gram, correlations, upper, order, size, state, active, queue, block, scratch)

    count, work, pivots, newest = 0, 0.0, 0, -1
    while count < len(alphas) and alpha > last_alpha and size < len(upper):
        if work > _WORK_PER_CALL and count:
            break
        for i in range(size):
            move[i] = state.gradient[order[i]]
        cholesky.solve(upper, size, move)
        for j in range(width):
            state.final_gradient[j] = state.gradient[j]
        subtract_rows(gram, order[:size], move, state.final_gradient)
        work += size * (2 * size + width)
        floor = final_floor = ROUNDING * length
        for i in range(size):
            floor += ROUNDING * abs(coef[order[i]]) * norms[order[i]]
            final_floor += ROUNDING * abs(coef[order[i]] + move[i]) * norms[order[i]]
        final_floor = max(floor, final_floor)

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
            own = cholesky.append_one(upper, order, size, gram, 0.0, j, scratch)
            faint = state.overshoot[j] <= LOOSE * final_floor * norms[j]
            if own > (cholesky.WEAK_PIVOT if faint else _LEAST_PIVOT):
                break
            state.waiting[j] = _DEPENDENT

        moved = odds > 0
        if moved:
            alpha *= _move(state, order, size, move, odds, final_floor if not ties else floor)
            pivots = 0
        if ties and signs[j]:
            wavers = not moved and (j == newest or pivots > 8 * width)
            _drop(upper, order, size, state, j, wavers, scratch)
            size, newest = size - 1, -1
            verdict = UNKNOWN if verdict == NOT_UNIQUE else verdict
        elif ties:
            signs[j], size, newest = np.sign(state.final_gradient[j]), size + 1, j
        pivots += 1
        if moved:
            alphas[count] = alpha
            unique[count] = UNKNOWN if ties > 1 and verdict == UNIQUE else verdict
            for j in range(width):
                coefs[count, j], next_signs[count, j] = coef[j], signs[j]
            count += 1
    return count, size


@subroutine
def _restore(
    gram: Floats, correlations: Floats, upper: Floats, order: Indices, size: int, state: _State,
    active: Flags, queue: Indices, block: Floats, scratch: Floats,
) -> int:  # fmt: skip
    """Factor the active columns, however weak, and compute the gradient afresh."""
    for j in range(len(active)):
        active[j], state.gradient[j], scratch[j] = state.signs[j] != 0, correlations[j], 0.0
    size, skipped = cholesky.match(upper, order, size, gram, scratch, active, queue, block)
    for j in order[:size]:
        active[j] = False
    for j in range(len(active) * (skipped > 0)):
        if active[j]:
            cholesky.append_one(upper, order, size, gram, 0.0, j, scratch)
            size += 1
    for i in range(size):
        scratch[i] = state.coef[order[i]]
    subtract_rows(gram, order[:size], scratch, state.gradient)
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
