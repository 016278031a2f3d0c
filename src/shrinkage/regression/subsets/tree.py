"""The exact search for the best subset of each size, which can be paused and taken up again.

The compiled tree needs well-conditioned columns for its bounds. So this module branches on the
columns that are nearly dependent, with a fresh QR factor at each node, and hands it what is left.
"""

import functools
import math
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from shrinkage.numerics.arrays import EPS, Flags, Floats, Indices, column_dots
from shrinkage.numerics.lanes import LANES
from shrinkage.numerics.rank import independent_part
from shrinkage.numerics.threads import large_call, stop_if_cancelled
from shrinkage.regression.subsets import tree_kernels as kernels
from shrinkage.regression.subsets.candidates import CAP, RIVAL, VALUE, WIDTH, Judge, refresh_reach
from shrinkage.regression.subsets.enumeration import Levels, first_level
from shrinkage.regression.subsets.problem import Problem, Subsets, evaluate
from shrinkage.regression.support_fits import independent_triangle, triangle
from shrinkage.results.certificate import NOT_UNIQUE, UNIQUE, UNKNOWN

_MOST_COLUMNS, _MOST_ON_FEW_ROWS, _FEW_ROWS = 2000, 5000, 500
_MOST_ENTRIES = 2**25  # Of one square matrix for each level of the tree.
_LEAST_TRUST = 1e-4  # The largest relative error that bounds may have.
_MOST_DEPENDENT = 10  # Branching on more dependent columns than this would never end.
_QUICKLY_ENUMERATED = 1e5
_WORK_PER_CALL = 3e7
_Caps = Callable[[], Floats]


def is_searchable(problem: Problem) -> bool:
    """With more columns, even the search of pairs would not fit in the usual time and memory."""
    design = problem.design
    few_rows = len(design.rows) <= _FEW_ROWS and not problem.ridge.any()
    return design.null_loss > 0 and len(design.live) <= (
        _MOST_ON_FEW_ROWS if few_rows else _MOST_COLUMNS
    )


class _Node(NamedTuple):
    forced: Indices
    free: Indices


class _Reduced(NamedTuple):
    """A node's free columns at unit length, then the response, less their fit on the forced ones.

    noise: the rounding of each column. stretch: the length of the terms that each was summed from.
    """

    node: _Node
    vectors: Floats
    noise: Floats
    stretch: Floats


class _Bounds(NamedTuple):
    """Least squares on all free columns. `error` is the relative error of what follows from it."""

    value: float
    coef: Floats
    inverse: Floats
    error: float


class Tree:
    """`table` and `supports` have the best of each size so far, on `columns`. See `candidates`.

    lower: a proved bound for each size, known without any search.
    """

    def __init__(self, problem: Problem, known: Subsets, largest: int) -> None:
        design, self._problem, self._known = problem.design, problem, known
        self.columns, self._tie = design.live, 1e-10 * design.null_loss
        self._upper, self._from_gram = triangle(design, self.columns, problem.ridge)
        self._noise = design.rounding()[self.columns]
        self._lengths = np.sqrt(column_dots(self._upper, self._upper))
        forced = np.searchsorted(self.columns, problem.forced)
        self._root = self._reduce(_Node(forced, np.delete(np.arange(len(self.columns)), forced)))

        self.supports = np.zeros((largest + 1, len(self.columns)), np.bool_)
        self.table = np.full((3, largest + 1), np.inf)
        self.table[WIDTH], sizes = 0.0, known.sizes
        self.supports[np.ix_(sizes, np.searchsorted(self.columns, known.columns))] = known.supports
        self.table[VALUE, sizes], self.table[WIDTH, sizes] = known.value, known.width
        self._first_values = self.table[VALUE].copy()
        self.deepest = min(largest, len(forced) + 1 + _MOST_ENTRIES // (len(self.columns) + 8) ** 2)

        assert self._root is not None
        self._root_bounds = _bounds(self._root)
        self.floor, self.rank = self._full_fit()
        self.lower = np.full(largest + 1, self.floor)
        if (bounds := self._root_bounds) is not None and bounds.error <= _LEAST_TRUST:
            weights = _weights(bounds)
            by_one = np.sort(np.square(bounds.coef) / bounds.inverse.diagonal())
            by_sum = np.cumsum(np.sort(np.square(bounds.coef) * weights))
            costs = np.maximum(by_one, by_sum)[::-1][: largest + 1 - len(forced)]
            self.lower[len(forced) :][: len(costs)] += costs * (1 - bounds.error)

    def _full_fit(self) -> tuple[float, int]:
        """The value and the rank of all columns together."""
        count, bounds = len(self.columns), self._root_bounds
        kept_all = self._root is not None and sum(map(len, self._root.node)) == count
        trusted = kept_all and bounds is not None and bounds.error <= _LEAST_TRUST
        if trusted or self._problem.ridge.any():
            return float(np.square(self._upper[count:, -1]).sum()), count
        if count > len(self._upper):
            basis, response = (
                independent_part(self._upper[:, :-1], self._noise)[0],
                self._upper[:, -1],
            )
            return float(np.square(response - basis @ (response @ basis)).sum()), basis.shape[1]
        independent, upper = independent_triangle(self._problem.design, self.columns)
        return float(upper[-1, -1] ** 2), len(independent)

    def subsets(self) -> Subsets:
        """The best of each size for which there is one."""
        if (
            np.array_equal(self._first_values, self.table[VALUE])
            and self.table[RIVAL].min() == np.inf
        ):
            return self._known
        return evaluate(self._problem, self.columns, self.supports[self.table[VALUE] < np.inf])

    def fits_fully(self, subsets: Subsets) -> Flags:
        """Which subsets fit as well as all columns do, so that no larger one does better."""
        rounding = np.minimum(subsets.width / 8, self._tie)
        return (subsets.value - rounding <= self.floor) | (subsets.sizes >= self.rank)

    def uniqueness_of_a_full_fit(self, size: int) -> int:
        if self.rank == len(self.columns):
            return UNIQUE
        return NOT_UNIQUE if size == self.rank and not self._problem.surcharges.any() else UNKNOWN

    def least_seen(self) -> Floats:
        """For each size, the least value that a subset looked at may have, given rounding."""
        value, width, rival = self.table[[VALUE, WIDTH, RIVAL]]
        return np.where(rival <= value + width, np.minimum(rival, value - width), value)

    def prove(self, count: int, caps: Callable[[Flags], Floats], deadline: float) -> Flags:
        """Settle `count` questions, easiest first, and return which were settled in time.

        caps: for some of the questions, the value that a subset of each size must beat to matter.

        All together are much quicker than one by one, but settle none until the end. So when that
        takes long, the easy ones get a turn.
        """
        left, start = np.ones(count, np.bool_), time.monotonic()
        together = self._searches(lambda: caps(left))
        if _finish(together, start + 0.15 * (deadline - start)):
            return left
        for question in range(count - 1):
            alone = self._searches(functools.partial(caps, np.arange(count) == question))
            if not _finish(alone, start + 0.5 * (deadline - start)):
                break
            left[question] = False
        return _finish(together, deadline) | ~left

    def _searches(self, caps: _Caps) -> Iterator[None]:
        """The search, as a generator that pauses often."""
        assert self._root is not None
        pending: list[_Node] = []
        yield from self._explore(self._root, self._root_bounds, caps, pending)
        while pending:
            yield
            if (reduced := self._reduce(pending.pop())) is not None:
                yield from self._explore(reduced, _bounds(reduced), caps, pending)

    def _reduce(self, node: _Node) -> _Reduced | None:
        """None if the forced columns are dependent. Free ones that depend on them are left out."""
        forced, rest = node.forced, np.append(node.free, -1)
        vectors, noise, stretch = self._upper[:, rest], self._noise[rest], self._lengths[rest]
        if len(forced):
            basis, upper = np.linalg.qr(self._upper[:, forced])
            if len(upper) < len(forced) or not upper.diagonal().all():
                return None
            inverse = np.linalg.inv(upper)
            if np.linalg.norm(inverse * self._noise[forced, None], axis=0).max() >= 1:
                return None
            inside = basis.T @ vectors
            vectors, weights = vectors - basis @ inside, np.abs(inverse @ inside)
            noise = np.sqrt(noise**2 + self._noise[forced] ** 2 @ weights**2)
            stretch = stretch + self._lengths[forced] @ weights
        lengths = np.sqrt(column_dots(vectors, vectors))
        lengths[-1] = noise[-1] = 1.0
        real = np.append(lengths[:-1] > noise[:-1], True)
        lengths, node = lengths[real], _Node(forced, node.free[real[:-1]])
        return _Reduced(
            node, vectors[:, real] / lengths, noise[real] / lengths, stretch[real] / lengths
        )

    def _explore(
        self, reduced: _Reduced, bounds: _Bounds | None, caps: _Caps, pending: list[_Node]
    ) -> Iterator[None]:
        forced, free = reduced.node
        limits = np.minimum(caps(), self.table[VALUE] + self.table[WIDTH])[: self.deepest + 1]
        least = self.floor if bounds is None or bounds.error <= _LEAST_TRUST else bounds.value
        open_sizes = np.flatnonzero(limits[len(forced) : len(forced) + len(free) + 1] >= least)
        if not len(open_sizes):
            return
        top = int(open_sizes[-1])
        if bounds is not None and bounds.error > _LEAST_TRUST:
            subsets = sum(math.comb(len(free), size) for size in range(min(top, 20) + 1))
            if subsets > _QUICKLY_ENUMERATED:
                worst = int(bounds.inverse.diagonal().argmax())
                others = np.delete(free, worst)
                pending += [_Node(np.append(forced, free[worst]), others), _Node(forced, others)]
                return
            bounds = None
        yield from self._run(reduced, bounds, top, caps, pending)

    def _run(
        self, reduced: _Reduced, bounds: _Bounds | None, top: int, caps: _Caps, pending: list[_Node]
    ) -> Iterator[None]:
        forced, free = reduced.node
        pulls = reduced.vectors[:, -1] @ reduced.vectors[:, :-1]
        costs = pulls**2 if bounds is None else bounds.coef**2 / bounds.inverse.diagonal()
        order = (-costs).argsort(kind="stable")
        rows, free = np.append(order, -1), free[order]
        vectors = np.ascontiguousarray(reduced.vectors.T[rows])
        scale, error = float(vectors[-1] @ vectors[-1]), 0.0 if bounds is None else bounds.error

        base = np.zeros(len(self.columns), np.bool_)
        base[forced], surcharges = True, self._problem.surcharges[self.columns]
        part = slice(len(forced), len(forced) + top + 1)
        table = np.empty((4, top + 1))
        judge = Judge(
            vectors, reduced.noise[rows], reduced.stretch[rows], surcharges[free], free, base,
            float(surcharges[forced].sum()), self._from_gram, self.supports[part], table,
            np.empty(top + 1), (error, math.sqrt(EPS * error * scale * (len(free) + 8))),
            self.floor, self._tie, np.zeros(1), base.copy(),
            np.empty((top + 1, vectors.shape[1])), np.empty((top + 2, top + 1)),
        )  # fmt: skip
        levels = _levels(vectors, surcharges[free], top, error * scale)
        nodes = _nodes(bounds, order, costs[order], top, max(self.floor, 0.0) * (1 - 1e-9))

        depth, reason = -1, kernels.PAUSED
        while reason != kernels.DONE:
            table[:CAP], table[CAP] = self.table[:, part], caps()[part]
            refresh_reach(judge)
            reason, depth, count, slot = kernels.search(
                nodes, levels, judge, bounds is not None, depth, top, _WORK_PER_CALL
            )
            self.table[:, part] = table[:CAP]
            if reason == kernels.HANDED_BACK:
                first, width = (
                    count - nodes.counts[slot, kernels.FORCED],
                    nodes.counts[slot, kernels.WIDTH],
                )
                more, rest = levels.forced[:count], nodes.ids[slot, first:width]
                pending.append(_Node(np.append(forced, free[more]), free[rest]))
            if reason != kernels.DONE:
                yield


def _finish(search: Iterator[None], deadline: float) -> bool:
    """Go on with a search until it ends, and then say so, or until the clock passes `deadline`."""
    for _ in search:
        stop_if_cancelled()
        if time.monotonic() >= deadline:
            return False
    return True


def _bounds(reduced: _Reduced) -> _Bounds | None:
    """None if the free columns are dependent in too many ways."""
    from scipy.linalg.lapack import dtrtri

    vectors, width = reduced.vectors, len(reduced.node.free)
    if not 0 < width <= len(vectors) + _MOST_DEPENDENT:
        return None
    upper = np.zeros((width + 1, width + 1))
    factor = large_call(lambda: np.linalg.qr(vectors, "r"), 2 * vectors.size * width)
    upper[: len(factor)] = factor
    pivots = upper.diagonal()[:-1]
    weak = np.flatnonzero(np.abs(pivots) <= reduced.noise[:-1])
    if len(weak) > _MOST_DEPENDENT:
        return None
    upper[weak, weak] = reduced.noise[weak]
    root = large_call(lambda: dtrtri(upper[:-1, :-1])[0], width**3 / 3)
    with np.errstate(over="ignore", invalid="ignore"):
        inverse, coef = np.nan_to_num(root @ root.T, nan=np.inf), root @ upper[:-1, -1]
        error = np.inf if len(weak) else 32 * EPS * width * float(inverse.trace())
    # A column's noise can explain part of the response, which only lowers this bound.
    return _Bounds(
        float(upper[-1, -1] ** 2) * (1 - 1e-4 * (error > _LEAST_TRUST)), coef, inverse, error
    )


def _weights(bounds: _Bounds) -> Floats:
    """1/(λ·Hⱼⱼ), for λ the top eigenvalue of H at unit diagonal."""
    diagonal = bounds.inverse.diagonal()
    normalised = bounds.inverse / np.sqrt(np.outer(diagonal, diagonal))
    top = large_call(lambda: np.linalg.eigvalsh(normalised)[-1], 2 * len(diagonal) ** 3)
    return 1 / (top * diagonal)


def _levels(vectors: Floats, surcharges: Floats, top: int, margin: float) -> Levels:
    products, count = vectors @ vectors.T, max(top - 1, 1)
    grams, level_vectors = first_level(products[:-1, :-1], products[-1, :-1], count)
    blocks = np.zeros((3, *level_vectors.shape[2:]))
    blocks[2].flat[: len(surcharges)] = surcharges
    forced, owners = np.zeros((2, top + 2), np.intp)
    values, amplified = np.full(count, products[-1, -1]), np.ones(count)
    return Levels(
        grams, level_vectors, values, amplified, forced, owners, np.zeros(1, np.intp), blocks[2],
        margin, blocks[:2],
    )  # fmt: skip


def _nodes(
    bounds: _Bounds | None, order: Indices, costs: Floats, top: int, floor: float
) -> kernels.Nodes:
    """Room for a descent to size `top`, with the root in slot 0."""
    width, depth = len(order), top + 2
    counts, (ids, sources) = (
        np.zeros((depth, 7), np.intp),
        np.zeros((2, depth, width + LANES), np.intp),
    )
    counts[0, kernels.WIDTH], counts[0, kernels.PARENT], ids[0, :width] = width, -1, range(width)
    vectors, values = np.zeros((depth, 6, width + 1)), np.full(depth, floor)
    inverses, weights = np.empty((depth, 1 if bounds is None else width * width)), np.zeros(width)
    vectors[0, kernels.DIAGONAL] = 1.0
    if bounds is not None:
        inverse = bounds.inverse[np.ix_(order, order)]
        inverses[0], values[0], weights = inverse.ravel(), bounds.value, _weights(bounds)[order]
        vectors[0, : kernels.SHARE, :width] = bounds.coef[order], inverse.diagonal(), costs
    return kernels.Nodes(np.arange(depth), counts, ids, sources, vectors, inverses, values, weights)
