"""Least squares of plain rank, from one triangular factor, which is several times quicker.

With no penalty, any basis that diagonalises the Gram matrix serves as its spectrum. The inverse
factor turns it into the identity.
"""

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics import lapack
from shrinkage.numerics.arrays import Floats, Indices, column_dots
from shrinkage.regression.ridge.spectrum import (
    ColumnSpectrum,
    RowSpectrum,
    Spectrum,
    correlate_rows,
    live_gram,
)

# The largest trace of the scaled inverse Gram matrix that leaves standard errors six digits.
_MOST_INFLATED = 1e7
# An exact fit proves itself, so its factor need only be good enough to refine with.
_LEAST_RCOND = 1e-11
# The least norm magnifies a null vector's error by its columns' lengths over the shortest.
_MOST_UNEQUAL = 1e4
_PLAINLY_ROUNDING = 0.25
_SMALL_ENTRIES = 2**24


def plain_rank_spectrum(designs: list[Design], fitted: Floats) -> Spectrum | None:
    """None unless the rank is beyond doubt. The arguments are those of `gram_spectrum`."""
    design = designs[0]
    if not len(design.live) or len(design.rows) <= fitted.shape[1]:
        return None
    if len(design.live) <= len(design.rows) - fitted.shape[1]:
        return _by_columns(designs)
    return _by_rows(designs, fitted[design.rows]) if design.has_rows else None


def _by_columns(designs: list[Design]) -> Spectrum | None:
    design, live = designs[0], designs[0].live
    upper = lapack.cholesky(live_gram(design).copy())
    inverse = None if upper is None else _inverse(design, live, upper)
    if inverse is not None and _inflation(inverse, design.norms[live]) < _MOST_INFLATED:
        return _from_inverse(designs, inverse)
    if not design.has_rows:
        return None
    if (spectrum := _with_dependent_columns(designs)) is not None or upper is None:
        return spectrum
    triangle = design.triangular(live, np.column_stack([each.response for each in designs]))
    upper, targets = np.hsplit(triangle[: len(live)], [len(live)])
    if (inverse := _inverse(design, live, upper)) is None:
        return None
    return ColumnSpectrum(design, np.ones(len(live)), targets, False, inverse)


def _from_inverse(designs: list[Design], inverse: Floats) -> ColumnSpectrum:
    live = designs[0].live
    targets = inverse.T @ np.column_stack([each.correlations[live] for each in designs])
    return ColumnSpectrum(designs[0], np.ones(len(targets)), targets, False, inverse)


def _with_dependent_columns(designs: list[Design]) -> Spectrum | None:
    """For columns that are clearly independent but for a few exact ties, as among indicators."""
    design, live = designs[0], designs[0].live
    norms, rounding = design.norms[live], design.rounding()[live, None]
    gram = live_gram(design) / norms
    gram /= norms[:, None]
    upper, order = lapack.pivoted_cholesky(gram, 1 / _MOST_INFLATED)
    del gram
    upper *= norms[order]
    basic, dependent = np.split(order, [len(upper)])
    if not 0 < len(dependent) * design.n_rows <= max(design.entries, _SMALL_ENTRIES):
        return None
    inverse = _inverse(design, live[basic], upper[:, : len(basic)])
    if inverse is None or _inflation(inverse, norms[basic]) >= _MOST_INFLATED:
        return None

    # The Gram matrix only suggests the null vectors. They are refined and checked against Z.
    null = np.zeros((len(live), len(dependent)))
    null[basic], null[dependent] = -inverse @ upper[:, len(basic) :], np.eye(len(dependent))
    null[basic] -= inverse @ (inverse.T @ design.correlate(design.times(live, null))[live[basic]])
    scaled_null = np.linalg.qr(null * rounding)[0]
    if norms[np.abs(scaled_null).max(axis=1) > 1e-10].max() > _MOST_UNEQUAL * norms.min():
        return None
    fits = design.times(live, scaled_null / rounding)
    if np.linalg.eigvalsh(fits.T @ fits)[-1] > _PLAINLY_ROUNDING:
        return None

    # With no part in the null space, the norm is least.
    null = np.linalg.qr(null)[0]
    vectors = null @ (-null[basic].T @ inverse)
    vectors[basic] += inverse
    spectrum = _from_inverse(designs, vectors)
    spectrum.null_space = scaled_null
    return spectrum


def _inflation(inverse: Floats, lengths: Floats) -> float:
    """The trace of the inverse Gram matrix, with the columns measured in `lengths`."""
    with np.errstate(over="ignore", invalid="ignore"):
        return float(column_dots(inverse.T, inverse.T) @ lengths**2)


def _inverse(design: Design, columns: Indices, upper: Floats) -> Floats | None:
    """None if rounding could explain the least singular value."""
    inverse = lapack.inverse_triangle(upper)
    return inverse if _inflation(inverse, design.rounding()[columns]) < 1e-4 else None


def _by_rows(designs: list[Design], fitted: Floats) -> Spectrum | None:
    from scipy.linalg.lapack import dpocon, dpotrs

    design = designs[0]
    outer = design.outer_gram()
    if fitted.size:  # This fills the directions that are already fitted.
        outer += (fitted * outer.diagonal().mean()) @ fitted.T
    length = np.abs(outer).sum(axis=1).max()
    if (upper := lapack.cholesky(outer)) is None:
        return None
    lower = upper.T
    least = dpocon(lower, length, uplo="L")[0]
    if least < _LEAST_RCOND or least * length < 1e4 * design.rounding().max() ** 2:
        return None

    def lift(residuals: Floats) -> Floats:
        return correlate_rows(design, dpotrs(lower, residuals, lower=True)[0])[design.live]

    responses = np.column_stack([each.response for each in designs])
    spectrum = RowSpectrum(design, np.ones(len(outer)), responses, None, lift)
    spectrum.nonzero[len(outer) - fitted.shape[1] :] = False
    return spectrum
