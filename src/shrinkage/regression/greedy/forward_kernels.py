"""Add one column at a time, by its correlation with the residual or by the fall in RSS.

A step moves the fit along a unit vector q. Its products with the columns update each `gradient`,
and each column's `spare` squared length, the part outside the span of those chosen.
"""

import math
from typing import NamedTuple

import numpy as np

from shrinkage.numerics import cholesky
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.numerics.jit import kernel, subroutine
from shrinkage.numerics.products import subtract_rows
from shrinkage.optimality import ROUNDING

# The rules: refit and choose by RSS; refit and choose by correlation; choose so and do not refit.
BY_RSS, BY_CORRELATION, WITHOUT_REFIT = range(3)
# Why steps end: the count asked for; no column helps; the Gram matrix is too blunt to go on.
PAUSED, FINISHED, BLURRED = range(3)
_WEAK = 1e-8
_LONGEST = 1e3  # Terms this much longer than the response hide gradients that may matter.


class Columns(NamedTuple):
    """`gradient` and `spare` change with each step. `lengths` is `spare` before the first."""

    gradient: Floats
    spare: Floats
    lengths: Floats
    norms: Floats
    labels: Indices


@subroutine
def _choose(columns: Columns, rule: int, floor: float, scores: Floats, bits: Indices) -> int:
    """The best column, the lowest if they tie. Or −FINISHED, or −BLURRED.

    `bits` is `scores` seen as integers, which keep their order and whose maximum vectorises.
    """
    gradient, spare, lengths, norms, labels = columns
    hidden = 0
    if rule == BY_RSS:
        for j in range(len(scores)):
            pull, weak = abs(gradient[j]), spare[j] <= _WEAK * lengths[j]
            usable = (pull > floor * norms[j]) & ~weak
            scores[j] = pull * pull / spare[j] if usable else 0.0
            hidden += weak & (pull > 64 * floor * norms[j]) & (lengths[j] > 0)
    else:
        for j in range(len(scores)):
            scores[j] = abs(gradient[j]) * spare[j]
    top = 0
    for j in range(len(scores)):
        top = max(top, bits[j])
    winner = len(scores)
    for j in range(len(scores)):
        winner = min(winner, j if bits[j] == top else len(scores))
    best = scores[winner]
    if hidden:
        return -BLURRED
    if best <= (0.0 if rule == BY_RSS else floor):
        return -FINISHED
    cut = max(best - 2 * floor, best / 2)
    if rule == BY_RSS:
        own = spare[winner] / lengths[winner]
        width = 1e-13 / own + 4 * floor * norms[winner] / abs(gradient[winner])
        cut = best * (1 - min(max(width, 1e-11), 0.5))
    first = nobody = (labels[winner] << 32) + winner
    for j in range(len(scores)):
        first = min(first, (labels[j] << 32) + j if scores[j] >= cut else nobody)
    return first & 0xFFFFFFFF


@subroutine
def _follow(columns: Columns, rule: int, column: int, gain: float, products: Floats) -> None:
    """Move by `gain` along the unit vector whose products with the columns are −`products`."""
    for j in range(len(products)):
        columns.gradient[j] += gain * products[j]
    for j in range(len(products) * (rule == BY_RSS)):
        columns.spare[j] -= products[j] * products[j]
    columns.gradient[column] = 0.0
    if rule != WITHOUT_REFIT:
        columns.spare[column] = 0.0
    if rule == BY_RSS:
        columns.lengths[column] = 0.0


@subroutine
def _steps(
    gram: Floats, ridge: Floats, columns: Columns, rule: int, forced: Indices, length: float,
    wanted_gain: float, upper: Floats, order: Indices, size: int, coef: Floats, chosen: Indices,
    gains: Floats, floors: Floats, directions: Floats, work: Floats, bits: Indices,
) -> tuple[int, int]:  # fmt: skip
    """See `advance`. `work` has three rows of scratch space, and `bits` is a view of the first."""
    scores, products, direction = work[0], work[1], work[2]
    for count in range(len(chosen)):
        terms = length
        for i in range(size):
            terms += abs(coef[i]) * math.sqrt(gram[order[i], order[i]])
        floors[count] = floor = ROUNDING * terms
        if size < len(forced):
            j = forced[size]
        elif wanted_gain <= 0:
            return count, FINISHED
        elif terms > _LONGEST * length and rule != WITHOUT_REFIT:
            return count, BLURRED
        else:
            j = _choose(columns, rule, floor, scores, bits)
        if j < 0:
            return count, -j

        if rule == WITHOUT_REFIT:
            order[0], direction[0], used = j, columns.spare[j], 1
        else:
            if cholesky.append_one(upper, order, size, gram, ridge[j], j, direction) <= _WEAK:
                return count, BLURRED
            for i in range(size):
                direction[i] = 0.0
            direction[size], coef[size] = 1.0, 0.0
            used = size = size + 1
            cholesky.solve_up(upper, size, direction)
        gain = columns.gradient[j] * direction[used - 1]
        for k in range(len(products)):
            products[k] = 0.0
        subtract_rows(gram, order[:used], direction, products)
        for i in range(size):
            coef[i] += gain * direction[i]
            products[order[i]] = 0.0  # Exactly so, with the ridge's rows.
        _follow(columns, rule, j, gain, products)
        for i in range(used * (len(directions) > 0)):
            directions[order[i], count] = direction[i]
        chosen[count], gains[count], wanted_gain = j, gain, wanted_gain - gain * gain
    return len(chosen), PAUSED


@kernel
def advance(
    gram: Floats, ridge: Floats, gradient: Floats, spare: Floats, lengths: Floats, norms: Floats,
    labels: Indices, rule: int, forced: Indices, length: float, wanted_gain: float, upper: Floats,
    order: Indices, size: int, coef: Floats, chosen: Indices, gains: Floats, floors: Floats,
    directions: Floats,
) -> tuple[int, int]:  # fmt: skip
    """Take up to len(chosen) steps, and return how many and why no more.

    Choosing by correlation, `spare` holds 1/norm for the columns that are still to be had.
    forced: the first columns of `order`. wanted_gain: the fall in RSS/n that is enough.
    coef: follows `order`. directions: if it has rows, gets each step's q as coefficients.
    """
    work = np.empty((3, len(labels)))
    columns = Columns(gradient, spare, lengths, norms, labels)
    return _steps(
        gram, ridge, columns, rule, forced, length, wanted_gain, upper, order, size, coef, chosen,
        gains, floors, directions, work, work[0].view(np.intp),
    )  # fmt: skip


@kernel
def confirm(
    gradient: Floats, spare: Floats, lengths: Floats, norms: Floats, labels: Indices, rule: int,
    products: Floats, chosen: Indices, gains: Floats, floors: Floats, trusted: int, scores: Floats,
) -> tuple[int, int]:  # fmt: skip
    """Repeat steps on all columns, as long as they are the best there too.

    `products` has a lane for each step, and the first `trusted` need no check. Returns the steps
    confirmed, and the choice after them, for which `scores` are left.
    """
    columns, lane = Columns(gradient, spare, lengths, norms, labels), np.empty(len(labels))
    count, bits = 0, scores.view(np.intp)
    while True:
        if count >= trusted or count == len(chosen):
            best = _choose(columns, rule, floors[min(count, max(len(chosen) - 1, 0))], scores, bits)
            if count == len(chosen) or best != chosen[count]:
                return count, best
        for j in range(len(lane)):
            lane[j] = -products[j, count]
        _follow(columns, rule, chosen[count], gains[count], lane)
        count += 1


@kernel
def pursue_many(
    gram: Floats, inverse_norms: Floats, norms: Floats, labels: Indices, forced: Indices,
    correlations: Floats, null_losses: Floats, least_loss: float, max_size: int, coefs: Floats,
    losses: Floats, sizes: Indices,
) -> None:  # fmt: skip
    """Orthogonal matching pursuit for each row of `correlations`, which it overwrites.

    A target that the Gram matrix cannot settle gets the size −1.
    """
    width = len(labels)
    work, ridge, spare = np.empty((3, width)), np.zeros(width), np.empty(width)
    upper, order = np.empty((max_size, max_size)), np.empty(max_size, np.intp)
    chosen, steps, bits = (
        np.empty(max_size, np.intp),
        np.empty((3, max_size)),
        work[0].view(np.intp),
    )
    coef, gains, floors, nowhere = steps[0], steps[1], steps[2], np.empty((0, 1))
    for target in range(len(correlations)):
        for j in range(width):
            spare[j] = inverse_norms[j]
        columns, loss = (
            Columns(correlations[target], spare, norms, norms, labels),
            null_losses[target],
        )
        size, reason = _steps(
            gram, ridge, columns, BY_CORRELATION, forced, math.sqrt(loss), loss - least_loss, upper,
            order, len(nowhere), coef, chosen, gains, floors, nowhere, work, bits,
        )  # fmt: skip
        for i in range(size):
            coefs[target, order[i]] = coef[i]
            loss -= gains[i] * gains[i]
            reason = BLURRED if upper[i, i] < 3e-3 * norms[order[i]] else reason
        if abs(loss - least_loss) < 1e-12 * null_losses[target] and least_loss > 0:
            reason = BLURRED
        losses[target], sizes[target] = max(loss, 0.0), -1 if reason == BLURRED else size
