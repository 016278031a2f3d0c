"""Least squares on chosen columns: from their Gram matrix, or by QR where that would lose digits.

`ridge`, where it appears, has a value for each column of the design, added to the Gram diagonal.
"""

from typing import NamedTuple

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics import cholesky, lapack
from shrinkage.numerics.arrays import EPS, Flags, Floats, Indices, spans
from shrinkage.numerics.jit import kernel
from shrinkage.numerics.lanes import LANES
from shrinkage.numerics.rank import independent_part
from shrinkage.numerics.threads import stop_if_cancelled
from shrinkage.optimality import ROUNDING

# A Gram matrix leaves a fit nine digits while its scaled factor is conditioned better than this.
_GRAM_CONDITION = 3e3
_WORK_PER_CALL = 2e9


def gram_of(design: Design, columns: Indices) -> Floats:
    if design.has_gram or (design.is_dense and 2 * len(columns) > design.n_columns):
        return design.gram().take(columns, axis=0).take(columns, axis=1)
    gathered, gram = design.gather(), np.empty((len(columns),) * 2)
    if len(columns):
        gathered.extend(columns)
        gathered.gram_columns(0, gram)
    return gram


class Triangle(NamedTuple):
    """R of [Z[:, columns], response], in C order. It has fewer rows than columns if Z has."""

    upper: Floats
    from_gram: bool


def triangle(design: Design, columns: Indices, ridge: Floats | None = None) -> Triangle:
    from scipy.linalg.lapack import dtrcon

    size, extra = len(columns), np.zeros(len(columns)) if ridge is None else ridge[columns]
    if design.null_loss and (size < len(design.rows) or extra.any()):
        products = np.empty((size + 1, size + 1))
        products[:-1, :-1] = gram_of(design, columns)
        products[-1] = products[:, -1] = np.append(design.correlations[columns], design.null_loss)
        products.flat[: size * (size + 2) : size + 2] += extra
        units = np.sqrt(products.diagonal())
        factor = lapack.cholesky(products)
        if factor is not None and dtrcon((factor / units).T, uplo="L")[0] * _GRAM_CONDITION > 1:
            return Triangle(factor, True)
    upper = design.triangular(columns, design.response[:, None])
    if extra.any():
        stacked = np.vstack([upper, np.diag(np.sqrt(np.append(extra, 0)))])
        upper = np.asarray(np.linalg.qr(stacked, "r"))
    return Triangle(np.ascontiguousarray(upper), False)


def independent_triangle(design: Design, columns: Indices) -> tuple[Indices, Floats]:
    """The columns that do not depend on earlier ones, and their square triangle."""
    upper, from_gram = triangle(design, columns)
    if from_gram:
        return columns, upper
    square, order = np.zeros((len(columns) + 1,) * 2), np.append(columns, -1)
    square[: len(upper)] = upper
    size, position, rounding = len(order), 0, design.rounding()
    while position < size - 1:
        stop_if_cancelled()
        size, position = _remove_dependent(square, order, size, position, rounding)
    return order[: size - 1], np.ascontiguousarray(square[:size, :size])


@kernel
def _remove_dependent(
    upper: Floats, order: Indices, size: int, position: int, rounding: Floats
) -> tuple[int, int]:
    """Check some columns from `position` on. Returns the new size and the next position."""
    scratch = np.empty(size)
    for i in range(size):  # A rotation needs something to turn.
        upper[i, i] = upper[i, i] if abs(upper[i, i]) > 1e-140 else 1e-140
    for _ in range(1 + int(1e8 / size**2)):
        if position == size - 1:
            break
        if cholesky.is_rounding(upper, order, position, rounding, scratch):
            cholesky.remove(upper, order, size, position, scratch)
            size -= 1
        else:
            position += 1
    return size, position


def nested_fits(design: Design, order: Indices) -> tuple[Floats, Floats]:
    """The coefficients and RSS/n on the first 0, 1, 2, ... of some independent columns."""
    size, coefs = len(order), np.zeros((len(order) + 1, len(order)))
    if not size:
        return coefs, np.array([design.null_loss])
    upper = triangle(design, order).upper
    parts = np.append(upper[:, -1], 0.0)
    inverse = lapack.inverse_triangle(upper[:size, :size]).T
    np.cumsum(inverse * parts[:size, None], axis=0, out=coefs[1:])
    return coefs, np.cumsum(np.square(parts[::-1]))[::-1][: size + 1]


class Fits(NamedTuple):
    """One row or entry for each support. `loss` is RSS/n, without any ridge term."""

    coefs: Floats
    loss: Floats
    independent: Flags


def fit_supports(
    design: Design, columns: Indices, supports: Flags, ridge: Floats | None = None
) -> Fits:
    """Fit each row of `supports`, which marks some of `columns`. Like rows should be neighbours."""
    gram, count = gram_of(design, columns), len(supports)
    extra = np.zeros(len(columns)) if ridge is None else ridge[columns]
    fits = Fits(np.zeros(supports.shape), np.empty(count), np.ones(count, np.bool_))
    largest = max(int(supports.sum(axis=1).max()), 1)
    upper, order, size = np.empty((largest, largest)), np.empty(largest, np.intp), 0
    products, doubtful = design.correlations[columns], np.empty(count, np.bool_)
    for span in spans(count, 1 + int(_WORK_PER_CALL / largest**3)):
        stop_if_cancelled()
        size = _fit_on_gram(
            gram, products, design.null_loss, extra, supports[span], upper, order, size,
            fits.coefs[span], fits.loss[span], doubtful[span],
        )  # fmt: skip
    if doubtful.any():
        used = np.flatnonzero(supports[doubtful].any(axis=0))
        reduced = design.triangular(columns[used], design.response[:, None])
        rounding = design.rounding()[columns]
        for step in np.flatnonzero(doubtful):
            chosen = supports[step]
            block = reduced[:, :-1][:, chosen[used]]
            coef, fits.loss[step], fits.independent[step] = _fit_on_rows(
                block, reduced[:, -1], rounding[chosen], extra[chosen]
            )
            fits.coefs[step, chosen] = coef
    return fits


def _fit_on_rows(
    block: Floats, response: Floats, rounding: Floats, ridge: Floats
) -> tuple[Floats, float, bool]:
    stacked = np.vstack([block, np.diag(np.sqrt(ridge))]) if ridge.any() else block
    left, singular, right = independent_part(stacked, rounding)
    inside = response @ left[: len(block)]
    residual = response - left[: len(block)] @ inside
    coef = inside / singular @ right / rounding
    return coef, float(residual @ residual), len(singular) == len(ridge)


@kernel
def _fit_on_gram(
    gram: Floats,
    products: Floats,
    null_loss: float,
    ridge: Floats,
    supports: Flags,
    upper: Floats,
    order: Indices,
    size: int,
    coefs: Floats,
    loss: Floats,
    doubtful: Flags,
) -> int:
    """Update the factor from each support to the next. Returns its size."""
    block, vector = np.empty((len(upper) + 2 * LANES, LANES)), np.empty(len(ridge))
    queue = np.empty(len(ridge) + 1, np.intp)
    for step in range(len(supports)):
        size, skipped = cholesky.match(
            upper, order, size, gram, ridge, supports[step], queue, block
        )
        for i in range(size):
            vector[i] = products[order[i]]
        cholesky.solve(upper, size, vector)
        left, length, weak = null_loss, np.sqrt(null_loss), skipped > 0
        for i in range(size):
            j = order[i]
            coefs[step, j] = vector[i]
            left -= vector[i] * (products[j] + ridge[j] * vector[i])
            length += abs(vector[i]) * np.sqrt(gram[j, j])
            weak |= (upper[i, i] * _GRAM_CONDITION / 8) ** 2 < gram[j, j] + ridge[j]
        loss[step] = left
        doubtful[step] = weak or (left < 1e9 * EPS * length**2 and size > 0)
    return size


def rounding_of_loss(design: Design, columns: Indices, fits: Fits) -> Floats:
    """How far rounding can have moved each RSS/n."""
    length = np.sqrt(design.null_loss) + np.abs(fits.coefs) @ design.norms[columns]
    by_rows = ROUNDING * length * (2 * np.sqrt(fits.loss) + ROUNDING * length)
    return np.maximum(by_rows, np.minimum(ROUNDING * length**2, 1e-8 * fits.loss))
