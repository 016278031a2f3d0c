"""Regress each row of a matrix on an orthonormal basis, leaving out the row's outliers."""

import math
from typing import Any, NamedTuple

import numpy as np

from shrinkage.lowrank.factors import row_squares
from shrinkage.numerics.arrays import Flags, Floats, ratio, spans
from shrinkage.numerics.devices import namespace
from shrinkage.numerics.jit import kernel, subroutine
from shrinkage.numerics.threads import SECONDS_PER_FLOP, parallel_spans

MOST_SOLVES = 20
MOST_DESCENTS = 200
DESCENT = 0.7  # Each step down leaves out the residuals above this share of the largest.
SMALLEST_PIVOT = 1e-13


class Basis(NamedTuple):
    vectors: Floats  # One row for each entry of a matrix row.
    ridge: Floats  # Noise variance over coefficient variance. It stands in for unusable entries.
    stretch: Floats  # 1/√(1 − leverage), which puts the residuals of a full fit on one scale.
    level: float  # No residual within this is an outlier.


@subroutine
def _solve(gram: Floats, coef: Floats) -> None:
    """By Cholesky, in place."""
    for i in range(len(coef)):
        row = gram[i]
        for j in range(i + 1):
            other, total = gram[j], 0.0
            for k in range(j):
                total += row[k] * other[k]
            rest = row[j] - total
            row[j] = rest / other[j] if j < i else math.sqrt(max(rest, SMALLEST_PIVOT))
        for k in range(i):
            coef[i] -= row[k] * coef[k]
        coef[i] /= row[i]
    for i in range(len(coef) - 1, -1, -1):
        coef[i] /= gram[i, i]
        for k in range(i):
            coef[k] -= gram[i, k] * coef[i]


@kernel
def _sizes(row: Floats, basis: Basis, coef: Floats, sizes: Floats) -> None:
    """The residuals' magnitudes, and NaN where the row is missing."""
    np.dot(basis.vectors, coef, sizes)
    for j in range(len(row)):
        sizes[j] = abs(row[j] - sizes[j])


@subroutine
def _within(sizes: Floats, level: float) -> int:
    count = 0
    for j in range(len(sizes)):
        count += sizes[j] <= level
    return count


@subroutine
def _loss(sizes: Floats, level: float) -> float:
    total = 0.0
    for j in range(len(sizes)):
        total += min(sizes[j], level) ** 2 if sizes[j] == sizes[j] else 0.0
    return total


@subroutine
def _mark(sizes: Floats, level: float, used: Flags) -> bool:
    """Use the entries within the level, and say whether that changed anything."""
    changes = 0
    for j in range(len(sizes)):
        changes += used[j] != (sizes[j] <= level)
        used[j] = sizes[j] <= level
    return changes > 0


@kernel
def _fit(row: Floats, basis: Basis, used: Flags, coef: Floats, sizes: Floats) -> None:
    """Least squares on the used entries. Its Gram matrix is I, less the others' part."""
    rank, unused = len(coef), 0
    for j in range(len(row)):
        sizes[j] = row[j] if used[j] else 0.0
        unused += not used[j]
    np.dot(sizes, basis.vectors, coef)
    if unused:
        others = np.empty((unused, rank))
        for j in range(len(row)):
            if not used[j]:
                unused -= 1
                for k in range(rank):
                    others[unused, k] = basis.vectors[j, k]
        gram = np.dot(others.T, others)
        for i in range(rank):
            lost = gram[i, i]
            for k in range(i):
                gram[i, k] = -gram[i, k]
            gram[i, i] = 1 - lost + lost * basis.ridge[i]
        _solve(gram, coef)
    _sizes(row, basis, coef, sizes)


@kernel
def _trim(row: Floats, basis: Basis, majority: int, coef: Floats, sizes: Floats) -> float:
    """Fit and flag by turns. Returns the level, which rises for a row with more noise."""
    used, level = np.zeros(len(row), np.bool_), basis.level
    scores = sizes.copy()
    for solves in range(MOST_SOLVES):
        level = basis.level
        while _within(sizes, level / 3) < majority and level < math.inf:
            level *= 1.5
        if not _mark(scores, level, used) and solves:
            break
        _fit(row, basis, used, coef, sizes)
        for j in range(len(row)):  # A fit hugs the entries that it uses, and misses the others.
            scores[j] = sizes[j] * basis.stretch[j] if used[j] else sizes[j] / basis.stretch[j]
    return level


@kernel
def _descend(row: Floats, basis: Basis, majority: int, coef: Floats, sizes: Floats) -> None:
    """Start from all the entries, and leave out the worst, a few at a time."""
    used, level = np.zeros(len(row), np.bool_), math.inf
    _mark(row, level, used)
    scores = np.empty(len(row))
    for _ in range(MOST_DESCENTS):
        _fit(row, basis, used, coef, sizes)
        worst = 0.0
        for j in range(len(row)):
            scores[j] = sizes[j] * basis.stretch[j]
            worst = max(worst, scores[j] if used[j] else 0.0)
        level = DESCENT * min(level, worst)
        if _within(scores, level) < majority:
            level = worst * (1 - 1e-9)
        if worst <= basis.level or _within(scores, level) < majority:
            return
        _mark(scores, max(level, basis.level), used)


@kernel
def _regress(matrix: Floats, basis: Basis, coefs: Floats, warm: bool) -> float:
    length, rank = basis.vectors.shape
    sizes, coef, rival = np.empty(length), np.empty(rank), np.empty(rank)
    gain = 0.0
    for i in range(len(matrix)):
        row = matrix[i]
        seen = _within(row, math.inf)
        majority = min(seen, (seen + rank + 1) // 2)
        for k in range(rank):
            coef[k] = coefs[i, k]
        _sizes(row, basis, coef, sizes)
        before = _loss(sizes, basis.level)
        if not warm:
            _descend(row, basis, majority, coef, sizes)
        level = _trim(row, basis, majority, coef, sizes)
        after, best = _loss(sizes, basis.level), coef
        flagged = seen - _within(sizes, basis.level)
        if warm and flagged >= max(2, 0.3 * (seen - rank) - 2):  # It may have gone astray.
            _descend(row, basis, majority, rival, sizes)
            rival_level = _trim(row, basis, majority, rival, sizes)
            if _loss(sizes, basis.level) < after - basis.level**2 / 2:
                after, best, level = _loss(sizes, basis.level), rival, rival_level
        # A row that is mostly corrupt keeps its start, rather than follow the corruption.
        if not warm or level <= 3 * basis.level or level**2 * length < np.dot(best, best):
            gain += before - after
            for k in range(rank):
                coefs[i, k] = best[k]
    return gain


def stretches(vectors: Any) -> Any:
    return namespace(vectors).clip(1 - row_squares(vectors), 1e-4, 1.0) ** -0.5


def prior_ridge(noise: float, values: Floats, rows: int) -> Floats:
    """Noise variance over each coefficient's variance, for rows like those of a fitted matrix."""
    return np.minimum(ratio(np.full(len(values), noise * math.sqrt(rows)), values), 1) ** 2


def regress_rows(
    matrix: Floats, vectors: Floats, ridge: Floats, level: float, start: Floats | None = None
) -> tuple[Floats, float]:
    """Each row's coefficients, in place of `start`, and the fall in Σ min(residual², level²)."""
    rank = vectors.shape[1]
    coefs = np.zeros((len(matrix), rank)) if start is None else np.ascontiguousarray(start)
    if not rank:
        return coefs, 0.0
    vectors = np.array(vectors, order="C")
    basis = Basis(vectors, ridge, stretches(vectors), level)
    flops = matrix.size * (rank + 8) * (rank + 64) * (4 if start is None else 1)

    def regress(rows: slice) -> float:
        part, own, warm = matrix[rows], coefs[rows], start is not None
        bands = spans(len(part), max(1, 2**16 // len(vectors)))
        return sum(_regress(np.ascontiguousarray(part[b]), basis, own[b], warm) for b in bands)

    return coefs, sum(parallel_spans(regress, len(matrix), flops * SECONDS_PER_FLOP))
