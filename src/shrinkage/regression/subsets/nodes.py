"""A node of the exact search, worked out afresh from the triangular factor of all columns."""

from typing import NamedTuple

import numpy as np

from shrinkage.numerics import lapack
from shrinkage.numerics.arrays import EPS, Floats, Indices, column_dots
from shrinkage.numerics.threads import large_call
from shrinkage.regression.subsets.problem import Problem
from shrinkage.regression.support_fits import triangle

_LEAST_TRUST = 1e-4  # The largest relative error that bounds may have.
_MOST_DEPENDENT = 10  # Branching on more dependent columns than this would never end.


class Node(NamedTuple):
    """Positions among the live columns."""

    forced: Indices
    free: Indices


class Bounds(NamedTuple):
    """Least squares on all free columns. `error` is the relative error of what follows from it."""

    value: float
    coef: Floats
    inverse: Floats
    error: float

    @property
    def trusted(self) -> bool:
        return self.error <= _LEAST_TRUST

    @property
    def costs(self) -> Floats:
        """Of dropping each column alone."""
        return np.square(self.coef) / self.inverse.diagonal()

    def weights(self) -> Floats:
        """1/(λ·Hⱼⱼ), for λ the top eigenvalue of H at unit diagonal."""
        diagonal = self.inverse.diagonal()
        normalised = self.inverse / np.sqrt(np.outer(diagonal, diagonal))
        top = lapack.eigenpairs(normalised, vectors=False)[0][0]
        return 1 / (top * diagonal)


class Reduced(NamedTuple):
    """A node's free columns at unit length, then the response, less their fit on the forced ones.

    noise: the rounding of each column. stretch: the length of the terms that each was summed from.
    bounds: None if the free columns are dependent in too many ways.
    """

    node: Node
    vectors: Floats
    noise: Floats
    stretch: Floats
    bounds: Bounds | None


class Factor:
    """The triangle of the live `columns` and the response, with any ridge."""

    def __init__(self, problem: Problem) -> None:
        self.columns = problem.design.live
        self.upper, self.from_gram = triangle(problem.design, self.columns, problem.ridge)
        self.noise = problem.design.rounding()[self.columns]
        self._lengths = np.sqrt(column_dots(self.upper, self.upper))

    def are_independent(self, columns: Indices) -> bool:
        upper = np.asarray(np.linalg.qr(self.upper[:, columns], "r"))
        if len(upper) < len(columns) or not upper.diagonal().all():
            return False
        noise = np.linalg.inv(upper) * self.noise[columns, None]
        return bool((column_dots(noise, noise) < 1).all())

    def reduce(self, node: Node) -> Reduced:
        """The forced columns must be independent. Free ones that depend on them are left out."""
        forced, rest = node.forced, np.append(node.free, -1)
        vectors, noise, stretch = self.upper[:, rest], self.noise[rest], self._lengths[rest]
        if len(forced):
            basis, upper = np.linalg.qr(self.upper[:, forced])
            inside = basis.T @ vectors
            vectors, weights = vectors - basis @ inside, np.abs(np.linalg.solve(upper, inside))
            noise = np.sqrt(noise**2 + self.noise[forced] ** 2 @ weights**2)
            stretch = stretch + self._lengths[forced] @ weights
        lengths = np.sqrt(column_dots(vectors, vectors))
        lengths[-1] = noise[-1] = 1.0
        real = np.append(lengths[:-1] > noise[:-1], True)
        vectors, noise, stretch = (
            each[..., real] / lengths[real] for each in (vectors, noise, stretch)
        )
        node = Node(forced, node.free[real[:-1]])
        return Reduced(node, vectors, noise, stretch, _bounds(vectors, noise[:-1]))


def _bounds(vectors: Floats, noise: Floats) -> Bounds | None:
    width = len(noise)
    if not 0 < width <= len(vectors) + _MOST_DEPENDENT:
        return None
    upper = np.zeros((width + 1, width + 1))
    factor = large_call(lambda: np.linalg.qr(vectors, "r"), 2 * vectors.size * width)
    upper[: len(factor)] = factor
    weak = np.flatnonzero(np.abs(upper.diagonal()[:-1]) <= noise)
    if len(weak) > _MOST_DEPENDENT:
        return None
    upper[weak, weak] = noise[weak]
    root = lapack.inverse_triangle(upper[:-1, :-1])
    with np.errstate(over="ignore", invalid="ignore"):
        inverse, coef = np.nan_to_num(root @ root.T, nan=np.inf), root @ upper[:-1, -1]
        error = np.inf if len(weak) else 32 * EPS * width * float(inverse.trace())
    # A column's noise can explain part of the response, which only lowers this value.
    value = float(upper[-1, -1] ** 2) * (1 - _LEAST_TRUST * (error > _LEAST_TRUST))
    return Bounds(value, coef, inverse, error)
