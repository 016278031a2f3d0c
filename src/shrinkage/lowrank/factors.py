"""Matrices held as thin factors, either of which may be `Tall`."""

from typing import Any, NamedTuple

import numpy as np

from shrinkage import inputs
from shrinkage.lowrank import tall
from shrinkage.lowrank.blocks import Blocks
from shrinkage.lowrank.tall import Tall
from shrinkage.numerics.arrays import Floats, column_dots, ratio
from shrinkage.numerics.devices import namespace, to_host
from shrinkage.numerics.lapack import inverse_triangle
from shrinkage.numerics.rank import svd
from shrinkage.numerics.threads import SECONDS_PER_FLOP, large_call, parallel_spans

LEAST_BAND = 128  # Rows. Fewer make a product slow.


class Factors(NamedTuple):
    """left·diag(values)·rightᵀ, with orthonormal columns and falling values."""

    left: Tall
    values: Floats
    right: Tall

    @classmethod
    def zero(cls, matrix: Tall, columns: int) -> "Factors":
        left = product(matrix, np.empty((columns, 0)))
        return cls(left, np.empty(0), np.empty((columns, 0)))

    @classmethod
    def of_matrix(cls, matrix: Floats) -> "Factors":
        left, values, right = svd(matrix)
        return cls(left, values, right.T)

    @classmethod
    def of_product(cls, left: Tall, right: Tall) -> "Factors":
        """The SVD of left·rightᵀ, where `right` is orthonormal. `left` is overwritten."""
        left, upper = orthonormalize(left)
        if not upper.size:
            return cls(left, np.empty(0), right)
        turn, values, right_turn = svd(upper)
        return cls(tall.altered(_multiply, left, turn), values, product(right, right_turn.T))

    def leading(self, rank: int) -> "Factors":
        left, right = (tall.each(lambda rows: rows[:, :rank], side) for side in self[::2])
        return Factors(left, self.values[:rank], right)

    def transposed(self) -> "Factors":
        return Factors(self.right, self.values, self.left)

    def subtracted_from(self, matrix: Tall) -> Tall:
        """`matrix` is overwritten."""
        return tall.altered(_subtract, matrix, self.left, (self.right * self.values).T)

    def dense(self) -> Tall:
        return product(self.left, (self.right * self.values).T)


def product(left: Tall, right: Floats) -> Tall:
    """left·right, on every core. `left` may be sparse."""
    return np.asarray(left @ right) if inputs.is_sparse(left) else tall.each(_product, left, right)


def _product(left: Any, right: Any) -> Any:
    if not isinstance(left, np.ndarray):
        return left @ right
    result = np.empty((len(left), right.shape[1]))
    thin = 16 * right.shape[1] <= len(right)

    def multiply(rows: slice) -> None:
        if thin:  # BLAS is faster with the thin matrix on the left.
            result[rows] = (right.T @ left[rows].T).T
        else:
            np.matmul(left[rows], right, out=result[rows])

    parallel_spans(multiply, len(left), 2 * left.size * max(right.shape[1], 16) * SECONDS_PER_FLOP)
    return result


def _subtract(matrix: Any, left: Any, right: Any) -> None:
    for band in tall.row_bands(matrix, LEAST_BAND):
        matrix[band, :] -= left[band, :] @ right


def remove_span(rows: Any, basis: Any) -> None:
    """Take from each row its part in the span of orthonormal columns."""
    if basis.shape[1]:
        _subtract(rows, _product(rows, basis), basis.T)


def _multiply(left: Any, square: Any) -> None:
    def multiply(rows: slice) -> None:
        part = left[rows, :]
        for band in tall.row_bands(part, LEAST_BAND):
            part[band, :] = part[band, :] @ square

    rows, columns = left.shape
    seconds = 2 * rows * columns * max(columns, 16) * SECONDS_PER_FLOP
    parallel_spans(multiply, rows, seconds if isinstance(left, np.ndarray) else 0)


def gram_of(rows: Any) -> Any:
    if not isinstance(rows, np.ndarray):
        return rows.T @ rows
    return large_call(lambda: rows.T @ rows, rows.size * rows.shape[1])


def lengths(columns: Floats) -> Floats:
    return np.sqrt(column_dots(columns, columns))


def row_squares(rows: Any) -> Any:
    if isinstance(rows, np.ndarray):
        return column_dots(rows.T, rows.T)
    return namespace(rows).sum(rows * rows, axis=1)


def orthonormalize(columns: Tall) -> tuple[Tall, Floats]:
    """Q and R, overwriting the columns. Nearly orthogonal ones need only a Cholesky factor."""
    gram = tall.total(gram_of, columns)
    if not gram.size:
        return columns, gram
    length = np.sqrt(gram.diagonal())
    gram = ratio(gram, np.outer(length, length))
    if length.all() and np.abs(gram).sum(axis=0).max() < 1.99:  # So its condition is under 200.
        upper = np.linalg.cholesky(gram).T * length
        return tall.altered(_multiply, columns, inverse_triangle(upper)), upper
    del gram
    return _stacked_qr(columns) if isinstance(columns, Blocks) else _qr(columns)


def _qr(columns: Any) -> tuple[Any, Floats]:
    if isinstance(columns, np.ndarray):
        return large_call(lambda: np.linalg.qr(columns), 4 * columns.size * columns.shape[1])
    basis, upper = namespace(columns).linalg.qr(columns)
    return basis, to_host(upper)


def _stacked_qr(columns: Blocks) -> tuple[Blocks, Floats]:
    """The QR of each block, and then of their triangles."""

    def factor(rows: Floats) -> tuple[Floats, list[Floats]]:
        basis, upper = _qr(rows)
        return basis, [upper]

    bases, uppers = tall.each_and_total(factor, columns)
    turns, upper = _qr(np.vstack(uppers))
    shares = np.split(turns, np.cumsum([len(each) for each in uppers[:-1]], dtype=np.intp))
    return tall.each(_product, bases, Blocks(shares, columns.heights)), upper


def widened(basis: Floats, width: int, random: np.random.Generator) -> Floats:
    """The first `width` columns of an orthonormal basis, filled up with random ones."""
    if width <= basis.shape[1]:
        return basis[:, :width]
    extra = random.standard_normal((len(basis), width - basis.shape[1]))
    extra -= basis @ (basis.T @ extra)
    return np.hstack([basis, extra / lengths(extra)])


def subspace_step(matrix: Tall, image: Tall) -> Factors:
    """The SVD of the part of `matrix` whose columns lie in the span of `image`, now spent."""
    left = orthonormalize(image)[0]
    right, upper = orthonormalize(tall.total(lambda rows, q: _product(rows.T, q), matrix, left))
    right_turn, values, turn = svd(upper)
    _multiply(right, right_turn)
    return Factors(tall.altered(_multiply, left, turn.T), values, right)
