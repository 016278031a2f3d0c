"""Matrices held as thin factors."""

from typing import Any, NamedTuple

import numpy as np

from shrinkage.numerics.arrays import Floats, column_dots, ratio, spans
from shrinkage.numerics.rank import svd
from shrinkage.numerics.threads import SECONDS_PER_FLOP, large_call, parallel_spans

_BAND_ENTRIES = 2**16


class Factors(NamedTuple):
    """left·diag(values)·rightᵀ, with orthonormal columns and falling values."""

    left: Floats
    values: Floats
    right: Floats

    @classmethod
    def zero(cls, rows: int, columns: int) -> "Factors":
        return cls(np.empty((rows, 0)), np.empty(0), np.empty((columns, 0)))

    @classmethod
    def of_matrix(cls, matrix: Floats) -> "Factors":
        left, values, right = svd(matrix)
        return cls(left, values, right.T)

    @classmethod
    def of_product(cls, left: Floats, right: Floats) -> "Factors":
        """The SVD of left·rightᵀ, where `right` is orthonormal. `left` is overwritten."""
        if not left.shape[1]:
            return cls.zero(len(left), len(right))
        left, upper = orthonormalize(left)
        turn, values, right_turn = svd(upper)
        return cls(_multiply_in_place(left, turn), values, product(right, right_turn.T))

    def leading(self, rank: int) -> "Factors":
        return Factors(self.left[:, :rank], self.values[:rank], self.right[:, :rank])

    def transposed(self) -> "Factors":
        return Factors(self.right, self.values, self.left)

    def bands(self) -> list[slice]:
        return spans(len(self.left), max(128, _BAND_ENTRIES // len(self.right)))

    def subtract_from(self, matrix: Floats) -> None:
        right = (self.right * self.values).T
        for band in self.bands():
            matrix[band] -= self.left[band] @ right

    def dense(self) -> Floats:
        return product(self.left, (self.right * self.values).T)


def product(left: Any, right: Floats) -> Floats:
    """left·right, on every core. `left` may be sparse."""
    if not isinstance(left, np.ndarray):
        return np.asarray(left @ right)
    result = np.empty((len(left), right.shape[1]))
    seconds = 2 * left.size * max(right.shape[1], 16) * SECONDS_PER_FLOP
    parallel_spans(lambda rows: np.matmul(left[rows], right, out=result[rows]), len(left), seconds)
    return result


def _multiply_in_place(left: Floats, square: Floats) -> Floats:
    def multiply(rows: slice) -> None:
        part = left[rows]
        for band in spans(len(part), max(128, _BAND_ENTRIES // len(square))):
            part[band] = part[band] @ square

    parallel_spans(multiply, len(left), 2 * left.size * max(len(square), 16) * SECONDS_PER_FLOP)
    return left


def lengths(columns: Floats) -> Floats:
    return np.sqrt(column_dots(columns, columns))


def inverse_triangle(upper: Floats) -> Floats:
    from scipy.linalg.lapack import dtrtri

    return np.asarray(dtrtri(upper)[0])


def orthonormalize(columns: Floats) -> tuple[Floats, Floats]:
    """Q and R, overwriting the columns. Nearly orthogonal ones need only a Cholesky factor."""
    flops = columns.size * columns.shape[1]
    gram = large_call(lambda: columns.T @ columns, flops)
    length = np.sqrt(gram.diagonal())
    gram = ratio(gram, np.outer(length, length))
    if length.all() and np.abs(gram).sum(axis=0).max() < 1.99:  # So its condition is under 200.
        upper = np.linalg.cholesky(gram).T * length
        return _multiply_in_place(columns, inverse_triangle(upper)), upper
    basis, upper = large_call(lambda: np.linalg.qr(columns), 4 * flops)
    return basis, upper


def widened(basis: Floats, width: int, random: np.random.Generator) -> Floats:
    """The first `width` columns of an orthonormal basis, filled up with random ones."""
    if width <= basis.shape[1]:
        return basis[:, :width]
    extra = random.standard_normal((len(basis), width - basis.shape[1]))
    extra -= basis @ (basis.T @ extra)
    return np.hstack([basis, extra / lengths(extra)])


def subspace_step(matrix: Any, image: Floats) -> Factors:
    """The SVD of the part of `matrix` whose columns lie in the span of `image`, now spent."""
    left = orthonormalize(image)[0]
    return Factors.of_product(product(matrix.T, left), left).transposed()
