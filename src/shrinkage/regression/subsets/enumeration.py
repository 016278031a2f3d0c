"""Try every way to add up to two columns to a forced set.

Level l is the Gram matrix with the first l forced columns projected out. Its rows are held in
blocks of eight lanes, from the block of the diagonal on. Values found here are only estimates: all
that could win within rounding are offered for a careful look.
"""

from typing import NamedTuple

import numpy as np

from shrinkage.numerics.arrays import EPS, Floats, Indices
from shrinkage.numerics.jit import subroutine
from shrinkage.numerics.lanes import add_product, any_positive, load, maximum, splat, store
from shrinkage.regression.subsets.candidates import Judge, offer

# The rows of `Levels.vectors`.
SPARE, GRADIENT = range(2)


class Levels(NamedTuple):
    """All but the last four have an entry for each level.

    amplified: how much the forced columns' near-dependence magnifies rounding.
    owners: the tree's node that forced each column. valid: the deepest level that is up to date.
    margin: the error of any estimate, in a tree with bounds. blocks: scratch space.
    """

    grams: Floats
    vectors: Floats
    values: Floats
    amplified: Floats
    forced: Indices
    owners: Indices
    valid: Indices
    surcharges: Floats
    margin: float
    blocks: Floats


@subroutine
def _entry(gram: Floats, blocks: int, i: int, j: int) -> float:
    low, high = min(i, j), max(i, j)
    return gram[low * blocks + (high >> 3), high & 7]


@subroutine
def force(levels: Levels, level: int, others: Indices) -> None:
    """Compute the next level, for the columns that can still be chosen there."""
    column, blocks, products = levels.forced[level], levels.vectors.shape[2], levels.blocks[0]
    old, new, vectors = levels.grams[level], levels.grams[level + 1], levels.vectors[level]
    for block in range(blocks):
        store(products, block, splat(0.0))
    for j in others:
        products[j >> 3, j & 7] = _entry(old, blocks, column, j)
    pivot = vectors[SPARE, column >> 3, column & 7]
    pull = vectors[GRADIENT, column >> 3, column & 7]
    factor, after = -1 / pivot, levels.vectors[level + 1]
    for block in range(blocks):
        lanes = load(products, block)
        scaled = lanes * splat(factor)
        store(after[SPARE], block, add_product(load(vectors[SPARE], block), scaled, lanes))
        store(
            after[GRADIENT], block, add_product(load(vectors[GRADIENT], block), scaled, splat(pull))
        )
    for i in others:
        weight, start = splat(factor * products[i >> 3, i & 7]), i * blocks
        for block in range(i >> 3, blocks):
            store(
                new,
                start + block,
                add_product(load(old, start + block), weight, load(products, block)),
            )
    surcharge = levels.surcharges[column >> 3, column & 7]
    levels.values[level + 1] = levels.values[level] + factor * pull * pull + surcharge
    levels.amplified[level + 1] = 1 + levels.amplified[level] / pivot if pivot > 0 else -1.0


@subroutine
def _any_pair_wins(levels: Levels, level: int, i: int, needed: float, blur: float) -> bool:
    """For column i with any later free one. `levels.blocks[1]` is −∞ where a column is not free."""
    gram, vectors, blocks = levels.grams[level], levels.vectors[level], levels.vectors.shape[2]
    spare, pull = vectors[SPARE, i >> 3, i & 7], vectors[GRADIENT, i >> 3, i & 7]
    needed += levels.surcharges[i >> 3, i & 7]
    best = splat(-np.inf)
    for block in range(i >> 3, blocks):
        product, others = load(gram, i * blocks + block), load(vectors[SPARE], block)
        pulls = load(vectors[GRADIENT], block)
        determinant = splat(spare) * others - product * product
        gain = splat(pull * pull) * others + pulls * (
            splat(spare) * pulls - splat(2 * pull) * product
        )
        price = (splat(needed) + load(levels.surcharges, block)) * determinant
        best = maximum(gain - price + load(levels.blocks[1], block), best)
    return any_positive(best + splat(blur))


@subroutine
def enumerate_rest(
    levels: Levels, judge: Judge, level: int, free: Indices, top: int, pinned: bool, bounded: bool
) -> None:
    """Sizes up to `top`. If `pinned`, a pair must have the first free column."""
    gram, vectors, blocks = levels.grams[level], levels.vectors[level], levels.vectors.shape[2]
    chosen, surcharges, closed = levels.forced, levels.surcharges, levels.blocks[1]
    blur = 0.0 if bounded else 16 * EPS * (level + 2) * levels.amplified[level] * levels.values[0]
    value = levels.values[level] - levels.margin - blur
    if value <= judge.reach[level]:
        offer(judge, chosen[:level])
    for i in free[: len(free) * (top > level)]:
        spare, pull = vectors[SPARE, i >> 3, i & 7], vectors[GRADIENT, i >> 3, i & 7]
        needed = value + surcharges[i >> 3, i & 7] - judge.reach[level + 1]
        if pull * pull + blur >= needed * spare and needed < np.inf:
            chosen[level] = i
            offer(judge, chosen[: level + 1])
    if top < level + 2:
        return

    for block in range(blocks):
        store(closed, block, splat(-np.inf))
    for i in free:
        closed[i >> 3, i & 7] = 0.0
    for i in free[: 1 if pinned else len(free)]:
        closed[i >> 3, i & 7] = -np.inf
        needed = max(value - judge.reach[level + 2], -levels.values[0])
        suspect = pinned or _any_pair_wins(levels, level, i, needed, blur)
        closed[i >> 3, i & 7] = 0.0
        if not suspect:
            continue
        spare, pull = vectors[SPARE, i >> 3, i & 7], vectors[GRADIENT, i >> 3, i & 7]
        for j in free:
            if j == i or (j < i and not pinned):
                continue
            other, pulled = vectors[SPARE, j >> 3, j & 7], vectors[GRADIENT, j >> 3, j & 7]
            product = _entry(gram, blocks, i, j)
            gain = pull * pull * other + pulled * (spare * pulled - 2 * pull * product)
            price = value + surcharges[i >> 3, i & 7] + surcharges[j >> 3, j & 7]
            needed = max(price - judge.reach[level + 2], -levels.values[0])
            if gain + blur >= needed * (spare * other - product * product) and needed < np.inf:
                chosen[level], chosen[level + 1] = i, j
                offer(judge, chosen[: level + 2])
