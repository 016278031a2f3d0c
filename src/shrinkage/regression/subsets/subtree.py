"""Lay out one node's arrays for the compiled search, and run that in short turns."""

import math
from typing import NamedTuple

import numpy as np

from shrinkage.numerics.arrays import EPS, Flags, Floats, Indices
from shrinkage.numerics.lanes import LANES
from shrinkage.regression.subsets import tree_kernels as kernels
from shrinkage.regression.subsets.candidates import CAP, Judge, refresh_reach
from shrinkage.regression.subsets.enumeration import Levels
from shrinkage.regression.subsets.nodes import Bounds, Node, Reduced

_WORK_PER_CALL = 3e7


class Shared(NamedTuple):
    """What all subtrees of a search have in common. See `Judge`."""

    supports: Flags
    table: Floats
    surcharges: Floats
    from_gram: bool
    floor: float
    tie: float


class Subtree:
    """The subsets of a node that take up to `top` of its free columns."""

    def __init__(self, reduced: Reduced, top: int, shared: Shared) -> None:
        bounds, (forced, free) = reduced.bounds, reduced.node
        pulls = reduced.vectors[:, -1] @ reduced.vectors[:, :-1]
        order = (-(pulls**2 if bounds is None else bounds.costs)).argsort(kind="stable")
        rows, free = np.append(order, -1), free[order]
        vectors = np.ascontiguousarray(reduced.vectors.T[rows])
        scale, error = float(vectors[-1] @ vectors[-1]), 0.0 if bounds is None else bounds.error

        sizes, base = slice(len(forced), len(forced) + top + 1), np.zeros_like(shared.supports[0])
        base[forced] = True
        self._node, self._top, self._bounded = Node(forced, free), top, bounds is not None
        self._sizes, self._table, self._depth, self.done = sizes, shared.table[:, sizes], -1, False
        self._judge = Judge(
            vectors=vectors,
            noise=reduced.noise[rows],
            stretch=reduced.stretch[rows],
            surcharges=shared.surcharges[free],
            positions=free,
            base=base,
            base_surcharge=float(shared.surcharges[forced].sum()),
            from_gram=shared.from_gram,
            supports=shared.supports[sizes],
            table=np.empty((CAP + 1, top + 1)),
            reach=np.empty(top + 1),
            slack=(error, math.sqrt(EPS * error * scale * (len(free) + 8))),
            floor=shared.floor,
            tie=shared.tie,
            work=np.zeros(1),
            marks=base.copy(),
            basis=np.empty((top + 1, vectors.shape[1])),
            upper=np.empty((top + 2, top + 1)),
        )
        self._levels = _levels(vectors, shared.surcharges[free], top, error * scale)
        self._nodes = _nodes(bounds, order, top, shared.floor * (1 - 1e-9))

    def advance(self, caps: Floats) -> list[Node]:
        """Search for a moment. Returns any nearly singular node that is left to the caller."""
        judge, nodes = self._judge, self._nodes
        judge.table[:CAP], judge.table[CAP] = self._table, caps[self._sizes]
        refresh_reach(judge)
        reason, self._depth, count, slot = kernels.search(
            nodes, self._levels, judge, self._bounded, self._depth, self._top, _WORK_PER_CALL
        )
        self._table[:], self.done = judge.table[:CAP], reason == kernels.DONE
        if reason != kernels.HANDED_BACK:
            return []
        (forced, free), counts = self._node, nodes.counts[slot]
        rest = nodes.ids[slot, count - counts[kernels.FORCED] : counts[kernels.WIDTH]]
        return [Node(np.append(forced, free[self._levels.forced[:count]]), free[rest])]


def _levels(vectors: Floats, surcharges: Floats, top: int, margin: float) -> Levels:
    """Room to force all but two of `top` columns, with level 0 filled in."""
    products, count, width = vectors @ vectors.T, max(top - 1, 1), len(surcharges)
    blocks = -(-width // LANES)
    grams, pairs = np.zeros((count, width, blocks * LANES)), np.zeros((count, 2, blocks * LANES))
    grams[0, :, :width] = products[:-1, :-1]
    pairs[0, :, :width] = products.diagonal()[:-1], products[-1, :-1]
    rows = np.zeros((3, blocks, LANES))
    rows[2].flat[:width] = surcharges
    return Levels(
        grams=grams.reshape(count, -1, LANES),
        vectors=pairs.reshape(count, 2, blocks, LANES),
        values=np.full(count, products[-1, -1]),
        amplified=np.ones(count),
        forced=np.zeros(top + 2, np.intp),
        owners=np.zeros(top + 2, np.intp),
        valid=np.zeros(1, np.intp),
        surcharges=rows[2],
        margin=margin,
        blocks=rows[:2],
    )


def _nodes(bounds: Bounds | None, order: Indices, top: int, floor: float) -> kernels.Nodes:
    """Room for a descent to size `top`, with the root in slot 0."""
    width, depth = len(order), top + 2
    counts = np.zeros((depth, kernels.DROPPED + 1), np.intp)
    ids, sources = np.zeros((2, depth, width + LANES), np.intp)
    counts[0, kernels.WIDTH], counts[0, kernels.PARENT], ids[0, :width] = width, -1, range(width)
    vectors, values = np.zeros((depth, kernels.CHARGES + 1, width + 1)), np.full(depth, floor)
    inverses, weights = np.empty((depth, 1 if bounds is None else width * width)), np.zeros(width)
    vectors[0, kernels.DIAGONAL] = 1.0
    if bounds is not None:
        inverse = bounds.inverse[np.ix_(order, order)]
        inverses[0], values[0], weights = inverse.ravel(), bounds.value, bounds.weights()[order]
        first_rows = bounds.coef[order], inverse.diagonal(), bounds.costs[order]
        vectors[0, : kernels.SHARE, :width] = first_rows
    return kernels.Nodes(np.arange(depth), counts, ids, sources, vectors, inverses, values, weights)
