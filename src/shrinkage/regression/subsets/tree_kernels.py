"""Branch and bound over subsets: a tree that drops columns.

A node has forced and free columns, the free ones sorted by what dropping each would cost. Its child
i forces the first i and drops the next. The free columns' inverse Gram matrix H bounds a child
before it is built. Dropping a set costs at least its dearest member. It also costs at least the sum
of its shares bⱼ²/(λ·Hⱼⱼ), with the root's Hⱼⱼ, and λ the top eigenvalue of the root's normalised H.
Where at most two free columns can be kept, `enumeration` tries them all instead.

A tree without `bounded` has no H, because its columns are dependent, and only enumerates.
"""

from typing import NamedTuple

import numpy as np

from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.numerics.jit import kernel, subroutine
from shrinkage.regression.subsets.candidates import Judge, offer
from shrinkage.regression.subsets.enumeration import Levels, enumerate_rest, force

# Why the search returns: it is finished; it is tired; it leaves a nearly singular node to Python.
DONE, PAUSED, HANDED_BACK = range(3)
# The columns of `counts`, and the rows of `vectors`.
WIDTH, FORCED, NEXT, TOP, CUT, PARENT, DROPPED = range(7)
COEF, DIAGONAL, COST, SHARE, SHARES, CHARGES = range(6)
_NO_CUT = -2
_WORTH_ENUMERATING = 10  # With fewer free columns left, dropping them is quicker.
_MOST_AMPLIFIED = 1e7


class Nodes(NamedTuple):
    """The open nodes, one a slot. `slots` lists them from the root down, and then the spare ones.

    counts[slot, PARENT] is −1 once the node's H is built from its parent's.
    vectors[slot, SHARES, d] sums the d least shares, and [CHARGES, i] the first i surcharges.
    """

    slots: Indices
    counts: Indices
    ids: Indices
    sources: Indices  # Each free column's position in the parent.
    vectors: Floats
    inverses: Floats
    values: Floats  # With all free columns, and the surcharges of the forced ones.
    weights: Floats  # 1/(λ·Hⱼⱼ) at the root.


@subroutine
def _build_inverse(nodes: Nodes, slot: int, scratch: Floats) -> None:
    parent, dropped = nodes.counts[slot, PARENT], nodes.counts[slot, DROPPED]
    width, stride = nodes.counts[slot, WIDTH], nodes.counts[parent, WIDTH]
    old, new, sources = nodes.inverses[parent], nodes.inverses[slot], nodes.sources[slot]
    for a in range(width):
        scratch[a] = old[dropped * stride + sources[a]]
    reciprocal = 1 / old[dropped * stride + dropped]
    for a in range(width):
        weight, row, target = scratch[a] * reciprocal, old[sources[a] * stride :], new[a * width :]
        for b in range(np.uintp(width)):
            target[b] = row[np.uintp(sources[b])] - weight * scratch[b]
    nodes.counts[slot, PARENT] = -1


@subroutine
def _child_top(nodes: Nodes, slot: int, child: int, reach: Floats) -> int:
    """The largest size at which the child could beat the best known, or −1."""
    vectors, first = nodes.vectors[slot], nodes.counts[slot, FORCED] + child
    last = nodes.counts[slot, FORCED] + nodes.counts[slot, WIDTH] - 1
    value = nodes.values[slot] + vectors[CHARGES, child]
    by_one, by_sum = value + vectors[COST, child], value + vectors[SHARE, child]
    for size in range(min(nodes.counts[slot, TOP], last), first - 1, -1):
        if max(by_one, by_sum + vectors[SHARES, last - size]) <= reach[size]:
            return size
    return -1


@subroutine
def _drop_into(nodes: Nodes, parent: int, child: int, slot: int, bounded: bool) -> None:
    """Write the child's free columns, the dearest first."""
    stride = nodes.counts[parent, WIDTH]
    width, old, new = stride - child - 1, nodes.vectors[parent], nodes.vectors[slot]
    sources, costs = nodes.sources[slot], new[COST]
    row = nodes.inverses[parent, child * stride * bounded :]
    reciprocal = 1 / old[DIAGONAL, child]
    shift = old[COEF, child] * reciprocal
    for a in range(width):
        source, place, cost = child + 1 + a, a, 0.0
        if bounded:
            coef = old[COEF, source] - shift * row[source]
            cost = coef * coef / (old[DIAGONAL, source] - reciprocal * row[source] ** 2)
        while place > 0 and costs[place - 1] < cost:
            costs[place], sources[place] = costs[place - 1], sources[place - 1]
            place -= 1
        costs[place], sources[place] = cost, source
    for a in range(width):
        source = sources[a]
        nodes.ids[slot, a], product = nodes.ids[parent, source], row[source] if bounded else 0.0
        new[COEF, a] = old[COEF, source] - shift * product
        new[DIAGONAL, a] = old[DIAGONAL, source] - reciprocal * product * product
    nodes.values[slot] = nodes.values[parent] + old[CHARGES, child] + old[COST, child]
    counts = nodes.counts[slot]
    counts[WIDTH], counts[FORCED] = width, nodes.counts[parent, FORCED] + child
    counts[PARENT], counts[DROPPED] = parent if bounded else -1, child


@subroutine
def _open(nodes: Nodes, slot: int, top: int, bounded: bool, judge: Judge, levels: Levels) -> None:
    """Find the sizes that are still open at a new node, and so its children."""
    counts, vectors, ids = nodes.counts[slot], nodes.vectors[slot], nodes.ids[slot]
    width, forced, sums = counts[WIDTH], counts[FORCED], nodes.vectors[slot, SHARES]
    sums[0] = vectors[CHARGES, 0] = vectors[COST, width] = 0.0
    for a in range(width):
        vectors[CHARGES, a + 1] = vectors[CHARGES, a] + judge.surcharges[ids[a]]
        b, place = width - 1 - a, a + 1
        share = vectors[SHARE, b] = vectors[COEF, b] ** 2 * nodes.weights[ids[b]]
        while sums[place - 1] > share:
            sums[place] = sums[place - 1]
            place -= 1
        sums[place] = share
    for a in range(width):
        sums[a + 1] += sums[a]

    kept = min(top - forced, width)
    while kept >= 0:
        least = nodes.values[slot] + max(vectors[COST, kept], sums[width - kept])
        if least <= judge.reach[forced + kept]:
            break
        kept -= 1
    cut = max(kept - 2, 0)
    enumerates = kept >= 0 and (not bounded or width - cut >= _WORTH_ENUMERATING)
    counts[TOP], counts[CUT] = forced + kept, cut if enumerates else _NO_CUT
    counts[NEXT] = cut if enumerates else min(kept, width - 1)
    for a in range(kept):
        levels.forced[forced + a], levels.owners[forced + a] = ids[a], slot
    levels.valid[0] = min(levels.valid[0], forced)
    if kept == width and not enumerates:
        offer(judge, levels.forced[: forced + width])


@subroutine
def _prepare_levels(nodes: Nodes, levels: Levels, wanted: int, bounded: bool) -> bool:
    """Project the first `wanted` forced columns out. Fails where rounding would grow too large."""
    for level in range(levels.valid[0], wanted):
        slot = levels.owners[level]
        after = level - nodes.counts[slot, FORCED] + 1
        force(levels, level, nodes.ids[slot, after : nodes.counts[slot, WIDTH]])
        if not (bounded or 0 < levels.amplified[level + 1] < _MOST_AMPLIFIED):
            return False
        levels.valid[0] = level + 1
    return True


@kernel
def search(
    nodes: Nodes, levels: Levels, judge: Judge, bounded: bool, depth: int, top: int, work: float
) -> tuple[int, int, int, int]:
    """Go on from `depth`, or from the start if that is −1, for about that many operations.

    Returns the reason and the depth. For a node handed back, it adds the number of its forced
    columns and the slot whose later columns are its free ones.
    """
    scratch, slots = np.empty(nodes.ids.shape[1]), nodes.slots
    opening = slots[0] if depth < 0 else -1
    depth, judge.work[0] = max(depth, 0), work
    while True:
        if opening >= 0:
            _open(nodes, opening, top, bounded, judge, levels)
            opening = -1
        slot = slots[depth]
        counts = nodes.counts[slot]
        child, width, forced = counts[NEXT], counts[WIDTH], counts[FORCED]
        if child < 0:
            if depth == 0:
                return DONE, 0, 0, 0
            depth -= 1
            continue
        if judge.work[0] < 0:
            return PAUSED, depth, 0, 0
        counts[NEXT] = child - 1
        if child == counts[CUT]:
            if not _prepare_levels(nodes, levels, forced + child, bounded):
                counts[NEXT] = levels.valid[0] - forced
                return HANDED_BACK, depth, levels.valid[0] + 1, slot
            # If dropping the next column is too dear, only pairs that have it can win.
            value = nodes.values[slot] + nodes.vectors[slot, COST, child]
            pinned = value > judge.reach[counts[TOP]]
            free = nodes.ids[slot, child:width]
            enumerate_rest(levels, judge, forced + child, free, counts[TOP], pinned, bounded)
            judge.work[0] -= len(free) * len(scratch) * (1 if pinned else 2) / 4
            continue
        top = _child_top(nodes, slot, child, judge.reach)
        if top >= 0:
            if counts[PARENT] >= 0:
                _build_inverse(nodes, slot, scratch)
            opening = slots[depth + 1]
            _drop_into(nodes, slot, child, opening, bounded)
            if child:
                depth += 1
            else:  # The last child takes its parent's place, which bounds the depth.
                slots[depth], slots[depth + 1] = opening, slot
            judge.work[0] -= 100 + (width - child) * (30 + width * bounded)
