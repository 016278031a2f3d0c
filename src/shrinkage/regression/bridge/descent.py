"""The bridge on a Gram matrix: exact moves of one coordinate, and Newton's method on the support.

The single moves find the support. For q < 1 they jump to and from zero, where a gradient alone
would stall. Newton's steps then deal with correlation, on which single moves crawl.
"""

import math
from typing import NamedTuple

import numpy as np

from shrinkage.numerics import cholesky
from shrinkage.numerics.arrays import Floats, Indices, with_room
from shrinkage.numerics.jit import kernel, large_subroutine, subroutine
from shrinkage.numerics.lanes import LANES
from shrinkage.numerics.products import subtract_rows
from shrinkage.numerics.threads import stop_if_cancelled
from shrinkage.optimality import ROUNDING
from shrinkage.optimality.bridge import shrunken
from shrinkage.regression.working_set import WorkingSet

_WORK_PER_CALL = 5e8
_FRUITLESS_ROUNDS = 3
_RIGID = 1e12  # A coordinate with this much more curvature from its penalty moves on its own.


class _State(NamedTuple):
    """Vectors over the working set. `limits` are the gradients past which a column leaves zero."""

    coef: Floats
    gradient: Floats
    weights: Floats
    limits: Floats
    norms: Floats
    curvature: Floats
    direction: Floats
    move: Floats
    trial: Floats


class Descended(NamedTuple):
    coef: Floats
    rounds: int
    exhausted: bool  # Whether max_iter ended it.


class Descent:
    """`factors` are the penalty factors of all columns, and `limits` their thresholds at α = 1."""

    def __init__(
        self, working: WorkingSet, q: float, factors: Floats, limits: Floats, max_rounds: int
    ) -> None:
        self._working, self.q, self._max_rounds = working, q, max_rounds
        self.factors, self._limits = factors, limits
        self._upper = np.empty((0, 0))

    def solve(self, alpha: float, start: Floats) -> Descended:
        working, q = self._working, self.q
        coef, rounds, room = working.widened(start).copy(), 0, 1
        weights = alpha * self.factors[working.columns]
        limits = self._limits[working.columns] * (alpha ** (1 / (2 - q)) if q < 1 else 0.0)
        while room:
            stop_if_cancelled()
            self._upper = with_room(self._upper, 0, room, len(self.factors) + 1, axes=2)
            rounds, room = _descend(
                working.gram(), working.correlations, math.sqrt(working.design.null_loss),
                working.norms, working.columns, weights, limits, q, coef, self._upper, rounds,
                self._max_rounds,
            )  # fmt: skip
        return Descended(coef, rounds, rounds >= self._max_rounds)


@large_subroutine
def _update(gram: Floats, state: _State, q: float, j: int, floor: float, only: Indices) -> float:
    """Give one coordinate its global optimum. Returns how far that moved the fit.

    The gradient is updated for `only` these columns, or for all if there are none.
    """
    square, old, new = gram[j, j], state.coef[j], 0.0
    pull = state.gradient[j] + square * old
    # At its threshold a column is as good in as out, and stays as it is.
    if abs(pull) > state.limits[j] + (-floor if old else floor) * state.norms[j] * (q < 1):
        new = shrunken(pull / square, state.weights[j] / square, q)
    state.coef[j] = new
    for k in range(np.uintp(len(state.coef) * (new != old and not len(only)))):
        state.gradient[k] -= (new - old) * gram[j, k]
    for k in only:
        state.gradient[k] -= (new - old) * gram[j, k]
    return abs(new - old) * state.norms[j]


@subroutine
def _find_support(coef: Floats, support: Indices) -> int:
    size = 0
    for j in range(len(coef)):
        support[size] = j
        size += coef[j] != 0
    return size


@subroutine
def _worst_idle(state: _State, labels: Indices, floor: float) -> int:
    """The idle column furthest past its threshold, the lowest if they tie, or −1."""
    most, best = 0.0, -1
    for j in range(len(labels)):
        pull, limit = abs(state.gradient[j]), state.limits[j] + floor * state.norms[j]
        if pull > limit and state.coef[j] == 0 and state.norms[j] > 0:
            gain = (pull * pull - limit * limit) / state.norms[j] ** 2
            if gain > most * (1 - 1e-10 if best >= 0 and labels[j] < labels[best] else 1 + 1e-10):
                most, best = gain, j
    return best


@subroutine
def _factor(
    gram: Floats, state: _State, q: float, upper: Floats, order: Indices, support: Indices,
    block: Floats,
) -> tuple[int, bool]:  # fmt: skip
    """Factor the Hessian. Returns its size, and whether its last column lacks curvature."""
    count = size = 0
    for j in support:
        bend = state.weights[j] * q * (q - 1) * abs(state.coef[j]) ** (q - 2)
        # A convex problem needs only enough curvature to tell dependent columns apart.
        state.curvature[j] = bend if q < 1 else max(bend, 2 * cholesky.WEAK_PIVOT * gram[j, j])
        support[count] = j
        count += bend < _RIGID * gram[j, j]
    for _ in range(2):
        size = 0
        for first in range(0, count, LANES):
            batch = support[first : min(first + LANES, count)]
            size = cholesky.append(
                upper, order, size, gram, state.curvature, batch, first < 0, block
            )
        if size == count or q > 1:
            break
        # The Hessian is indefinite. A concave penalty lies under its tangent, so that will serve.
        for j in support[:count]:
            state.curvature[j] = 0.0
    kept, plain = 0, size
    for j in support[:count]:
        if kept < plain and order[kept] == j:
            kept += 1
            continue
        own = cholesky.append_one(upper, order, size, gram, state.curvature[j], j, state.direction)
        size += 1
        if not own > 1e-14:
            return size, True
    return size, False


@subroutine
def _newton_step(
    gram: Floats, state: _State, q: float, upper: Floats, order: Indices, unbounded: bool,
    noise: float,
) -> None:  # fmt: skip
    """For q < 2 the penalty bends sharply at zero, so no coefficient is taken past it."""
    coef, direction, move = state.coef, state.direction, state.move
    for i, j in enumerate(order):
        slope = state.weights[j] * q * abs(coef[j]) ** (q - 1)
        direction[i] = state.gradient[j] - math.copysign(slope, coef[j])
    cholesky.solve(upper, len(order), direction)
    first_zero = np.inf
    for i, j in enumerate(order):
        if direction[i] * coef[j] < 0 and q < 2 and state.weights[j] > 0:
            first_zero = min(first_zero, -coef[j] / direction[i])
    reach = min(first_zero, 1.0) if unbounded else 1.0
    for _ in range(30):
        change = length = 0.0
        for i, j in enumerate(order):
            move[i] = reach * direction[i]
            if (coef[j] + move[i]) / coef[j] < 1e-15 and q < 2 and state.weights[j] > 0:
                move[i] = -coef[j]
            change += state.weights[j] * (abs(coef[j] + move[i]) ** q - abs(coef[j]) ** q)
        for k in range(len(coef)):
            state.trial[k] = state.gradient[k]
        subtract_rows(gram, order, move, state.trial)
        for i, j in enumerate(order):
            change -= move[i] * (state.gradient[j] + state.trial[j]) / 2
            length += abs(move[i]) * state.norms[j]
        if change + ROUNDING * length * length <= noise:
            for i, j in enumerate(order):
                coef[j] += move[i]
            return
        reach = first_zero if reach / 3 < first_zero < reach else reach / 3


@kernel
def _descend(
    gram: Floats, correlations: Floats, length: float, norms: Floats, labels: Indices,
    weights: Floats, limits: Floats, q: float, coef: Floats, upper: Floats, rounds: int,
    max_rounds: int,
) -> tuple[int, int]:  # fmt: skip
    """Returns the rounds so far, and the room that the factor needs to go on, or 0 when done."""
    width, work = len(coef), 0.0
    rows, lists = np.empty((5, width)), np.empty((2, width + 1), np.intp)
    state = _State(coef, rows[0], weights, limits, norms, rows[1], rows[2], rows[3], rows[4])
    support, order, block = lists[0], lists[1], np.empty((len(upper) + 2 * LANES, LANES))
    least, fruitless = np.inf, 0
    while rounds < max_rounds:
        size, terms = _find_support(coef, support), length
        for j in range(width):
            state.gradient[j] = correlations[j]
        for i, j in enumerate(support[:size]):
            state.move[i], terms = coef[j], terms + abs(coef[j]) * norms[j]
        if size >= len(upper) or work > _WORK_PER_CALL:
            return rounds, size + 1
        subtract_rows(gram, support[:size], state.move, state.gradient)
        floor, moved, entered, rounds = ROUNDING * terms, 0.0, 0, rounds + 1
        for j in range(width):
            if coef[j] != 0 or (q > 1 and norms[j] > 0):
                moved = max(moved, _update(gram, state, q, j, floor, order[:0]))
        # Few enter at once, and only when the others have nearly settled, or too many would.
        while q < 1 and entered <= size // 8:
            j = _worst_idle(state, labels, floor)
            if j < 0 or moved > max((abs(state.gradient[j]) - limits[j]) / norms[j], floor):
                break
            _update(gram, state, q, j, floor, order[:0])
            entered += 1
        # Once rounding is all that moves, the moves stop getting smaller.
        fruitless = fruitless + 1 if least <= moved < 1e3 * floor and not entered else 0
        least = np.inf if entered else min(least, moved)
        if not entered and (moved <= floor or fruitless > _FRUITLESS_ROUNDS):
            break

        size = _find_support(coef, support)
        # Sweeps of the support alone may first spend half of what a Newton step would.
        sweep = size * (3 * size + 1000)
        factoring = size**3 / 6
        enough = max(floor, 1e-3 * moved * (entered > 0))
        work += 2 * size * (width + 1000)
        for _ in range(int(factoring / (2 * sweep + 1)) * (factoring > 8 * sweep)):
            moved, work = 0.0, work + sweep
            for j in support[:size]:
                moved = max(moved, _update(gram, state, q, j, floor, support[:size]))
            if moved <= enough:
                break
        else:
            size = _find_support(coef, support)
            if 0 < size < len(upper):
                size, unbounded = _factor(gram, state, q, upper, order, support[:size], block)
                _newton_step(gram, state, q, upper, order[:size], unbounded, floor * length)
                work += factoring
    return rounds, 0
