"""Walk up or down the sizes, and at each make the best swap of one column until none helps.

The state is a swept Gram matrix: every column's regression on the members. It prices each addition,
removal and swap, refit included, in a few operations.
"""

from typing import NamedTuple

import numpy as np

from shrinkage.numerics.arrays import Flags, Floats, Indices
from shrinkage.numerics.jit import kernel, large_subroutine, subroutine
from shrinkage.optimality import ROUNDING

_WEAK = 1e-8  # A column with less of its squared length to itself is left to the exact search.
_DRIFT = 1e-9  # Of the empty model's value. Past it, the state is built again.


class _Sweep(NamedTuple):
    """The first four follow the members, and the rest the working set."""

    members: Indices
    coef: Floats
    inverse: Floats
    regressions: Floats
    gradient: Floats
    spare: Floats  # The squared length outside the members' span.
    least_spare: Floats  # Infinite for members.
    surcharges: Floats
    fixed: Flags
    labels: Indices
    scratch: Floats


@large_subroutine
def _add(gram: Floats, state: _Sweep, size: int, column: int) -> float:
    """Returns the change in value, as `_drop` does."""
    rows, inverse, width = state.regressions, state.inverse, len(state.gradient)
    new, source, spare = rows[size], gram[column], state.spare[column]
    for j in range(width):
        new[j] = source[j]
    for i in range(size):
        weight = source[state.members[i]]
        for j in range(np.uintp(width)):
            new[j] -= weight * rows[i, j]
    for i in range(size):
        new[state.members[i]] = 0.0  # Exactly so, with the ridge's rows.
    new[column] = spare
    pull, reciprocal = state.gradient[column], 1 / spare
    for j in range(width):
        state.gradient[j] -= pull * reciprocal * new[j]
        state.spare[j] -= reciprocal * new[j] * new[j]
        new[j] *= reciprocal
    for i in range(size):
        inverse[size, i] = inverse[i, size] = -rows[i, column] * reciprocal
    for i in range(size):
        weight = rows[i, column]
        state.coef[i] -= weight * pull * reciprocal
        for j in range(np.uintp(width)):
            rows[i, j] -= weight * new[j]
        for k in range(np.uintp(size)):
            inverse[i, k] -= weight * inverse[size, k]
    inverse[size, size], state.coef[size], state.members[size] = reciprocal, pull / spare, column
    state.least_spare[column] = np.inf
    return state.surcharges[column] - pull * pull * reciprocal


@large_subroutine
def _drop(lengths: Floats, state: _Sweep, size: int, position: int) -> float:
    rows, inverse, width, last = state.regressions, state.inverse, len(state.gradient), size - 1
    column, coef, old = state.members[position], state.coef[position], state.regressions[position]
    reciprocal = 1 / inverse[position, position]
    for j in range(width):
        state.gradient[j] += coef * reciprocal * old[j]
        state.spare[j] += reciprocal * old[j] * old[j]
    for i in range(size):
        if i != position:
            weight = inverse[i, position] * reciprocal
            state.coef[i] -= weight * coef
            for j in range(np.uintp(width)):
                rows[i, j] -= weight * old[j]
            for k in range(np.uintp(size)):
                inverse[i, k] -= weight * inverse[position, k]
    for j in range(width):
        old[j] = rows[last, j]
    for i in range(size):
        inverse[position, i] = inverse[last, i]
    for i in range(size):
        inverse[i, position] = inverse[i, last]
    state.members[position], state.coef[position] = state.members[last], state.coef[last]
    state.least_spare[column] = _WEAK * lengths[column]
    return coef * coef * reciprocal - state.surcharges[column]


@subroutine
def _best_entry(state: _Sweep, tie: float) -> int:
    """The column that lowers the value most, the lowest if they tie, or −1 if none can enter."""
    gains, most, best = state.scratch, -np.inf, -1
    for j in range(len(gains)):
        gain = state.gradient[j] ** 2 / state.spare[j] - state.surcharges[j]
        gains[j] = gain if state.spare[j] > state.least_spare[j] else -np.inf
    for j in range(len(gains)):
        if gains[j] > most:
            most, best = gains[j], j
    for j in range(len(gains) * (best >= 0)):
        if gains[j] >= most - tie and state.labels[j] < state.labels[best]:
            best = j
    return best


@subroutine
def _best_exit(state: _Sweep, size: int, tie: float) -> int:
    least, best = np.inf, -1
    for i in range(size):
        column = state.members[i]
        cost = state.coef[i] ** 2 / state.inverse[i, i] - state.surcharges[column]
        higher = best >= 0 and state.labels[column] > state.labels[state.members[best]]
        if not state.fixed[column] and cost < least + (tie if higher else -tie):
            least, best = cost, i
    return best


@subroutine
def _best_swap(state: _Sweep, size: int, tie: float) -> int:
    """The position of the member whose replacement lowers the value most, or −1."""
    most, best = 0.0, -1
    for i in range(size):
        column, row, reciprocal = state.members[i], state.regressions[i], 1 / state.inverse[i, i]
        if state.fixed[column]:
            continue
        shift = state.coef[i] * reciprocal
        cost, better = shift * state.coef[i] - state.surcharges[column], 0
        for j in range(len(row)):
            pull = state.gradient[j] + shift * row[j]
            spare = state.spare[j] + reciprocal * row[j] ** 2
            wins = pull * pull > (cost + most + 2 * tie + state.surcharges[j]) * spare
            better += wins & (spare > state.least_spare[j])
        for j in range(len(row) * (better > 0)):
            pull = state.gradient[j] + shift * row[j]
            spare = state.spare[j] + reciprocal * row[j] ** 2
            wins = pull * pull > (cost + most + 2 * tie + state.surcharges[j]) * spare
            if wins and spare > state.least_spare[j]:
                most, best = pull * pull / spare - state.surcharges[j] - cost, i
    return best


@subroutine
def _become(
    gram: Floats, lengths: Floats, state: _Sweep, size: int, support: Flags
) -> tuple[int, float]:
    """Returns the new size, which dependent columns leave short, and the change in value."""
    change = 0.0
    for position in range(size - 1, -1, -1):
        if not support[state.members[position]]:
            change += _drop(lengths, state, size, position)
            size -= 1
    for j in range(len(support)):
        if support[j] and state.spare[j] > state.least_spare[j] / 100:
            change += _add(gram, state, size, j)
            size += 1
    return size, change


@subroutine
def _step(
    gram: Floats, lengths: Floats, state: _Sweep, size: int, up: bool, tie: float
) -> tuple[int, float]:
    """Make the best addition or removal, if there is one. Returns as `_become` does."""
    best = _best_entry(state, tie) if up else _best_exit(state, size, tie)
    if best < 0:
        return size, 0.0
    if up:
        return size + 1, _add(gram, state, size, best)
    return size - 1, _drop(lengths, state, size, best)


@subroutine
def _settle(
    gram: Floats, lengths: Floats, state: _Sweep, size: int, tie: float
) -> tuple[int, float]:
    """Swap until no swap helps. The count is limited, since rounding could make them circle."""
    change = 0.0
    for _ in range(4 * size + 16):
        position = _best_swap(state, size, tie)
        if position < 0:
            break
        change += _drop(lengths, state, size, position)
        column = _best_entry(state, tie)
        if column < 0:
            return size - 1, change
        change += _add(gram, state, size - 1, column)
    return size, change


@subroutine
def _clear(state: _Sweep, lengths: Floats, correlations: Floats) -> None:
    for j in range(len(lengths)):
        state.gradient[j], state.spare[j] = correlations[j], lengths[j]
        state.least_spare[j] = _WEAK * lengths[j] or np.inf


@subroutine
def _change_afresh(
    gram: Floats, lengths: Floats, correlations: Floats, state: _Sweep, size: int
) -> float:
    """The most that the members' value can be above the empty model's, given their coefficients."""
    change = terms = 0.0
    for i in range(size):
        j, pull = state.members[i], 0.0
        for k in range(i):
            pull += gram[j, state.members[k]] * state.coef[k]
        change += state.coef[i] * (lengths[j] * state.coef[i] + 2 * (pull - correlations[j]))
        change, terms = change + state.surcharges[j], terms + lengths[j] * state.coef[i] ** 2
    return change + ROUNDING * terms


@kernel
def walk(
    gram: Floats,
    lengths: Floats,
    correlations: Floats,
    null_loss: float,
    surcharges: Floats,
    fixed: Flags,
    labels: Indices,
    first: int,
    last: int,
    supports: Flags,
    values: Floats,
    settled: Flags,
) -> int:
    """From the best subset of size `first` to size `last`. Returns how many sizes it improved.

    lengths: the Gram diagonal plus the ridge. settled: the sizes whose best no swap improves.
    """
    width, room = len(labels), max(first, last) + 1
    rows = np.empty((4, width))
    state = _Sweep(
        np.empty(room, np.intp), np.empty(room), np.empty((room, room)), np.empty((room, width)),
        rows[0], rows[1], rows[2], surcharges, fixed, labels, rows[3],
    )  # fmt: skip
    size, value, improved, step = 0, np.inf, 0, 1 if last >= first else -1
    for goal in range(first, last + step, step):
        # Swaps start from the last size's best, and then from this size's if that is still better.
        for attempt in range(int(goal == first), 2):
            if value == np.inf:
                _clear(state, lengths, correlations)
                start = supports[goal if attempt else goal - step]
                size, change = _become(gram, lengths, state, 0, start)
                value = null_loss + change
            tie = 1e-13 * null_loss + 1e-10 * abs(value)
            if not attempt:
                size, change = _step(gram, lengths, state, size, step > 0, tie)
            elif size != goal or value > values[goal] + tie:
                size, change = _become(gram, lengths, state, size, supports[goal])
            else:
                break
            value += change
            if size != goal or (settled[goal] and abs(value - values[goal]) <= tie):
                continue
            size, change = _settle(gram, lengths, state, size, tie)
            # Updates drift after a nearly singular subset, so only a fresh value is believed.
            fresh = null_loss + _change_afresh(gram, lengths, correlations, state, size)
            if size == goal and fresh < values[goal] - tie:
                values[goal], improved = fresh, improved + 1
                for j in range(width):
                    supports[goal, j] = False
                for j in state.members[:size]:
                    supports[goal, j] = True
            value = fresh if abs(value + change - fresh) <= _DRIFT * null_loss else np.inf
        settled[goal] = True
    return improved
