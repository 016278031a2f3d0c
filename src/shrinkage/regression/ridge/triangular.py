"""Least squares of full rank, from one triangular factor, which is several times quicker.

With no penalty, any basis that diagonalises the Gram matrix serves as its spectrum. The inverse
factor turns it into the identity.
"""

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics import lapack
from shrinkage.numerics.arrays import Floats, column_dots
from shrinkage.regression.ridge.spectrum import (
    ColumnSpectrum,
    RowSpectrum,
    Spectrum,
    correlate_rows,
)

# The largest trace of the scaled inverse Gram matrix that leaves standard errors six digits.
_MOST_INFLATED = 1e7
# An exact fit proves itself, so its factor need only be good enough to refine with.
_LEAST_RCOND = 1e-11


def full_rank_spectrum(designs: list[Design], fitted: Floats) -> Spectrum | None:
    """None unless the rank is plainly full. The arguments are those of `gram_spectrum`."""
    design = designs[0]
    if not len(design.live) or len(design.rows) <= fitted.shape[1]:
        return None
    if len(design.live) <= len(design.rows) - fitted.shape[1]:
        return _by_columns(designs)
    return _by_rows(designs, fitted[design.rows]) if design.has_rows else None


def _by_columns(designs: list[Design]) -> Spectrum | None:
    design, live = designs[0], designs[0].live
    upper = lapack.cholesky(design.gram().take(live, axis=0).take(live, axis=1))
    if upper is None:
        return None
    inverse = _inverse(design, upper)
    if inverse is not None and _inflation(inverse, design.norms[live]) < _MOST_INFLATED:
        targets = inverse.T @ np.column_stack([each.correlations[live] for each in designs])
    elif design.has_rows:
        triangle = design.triangular(live, np.column_stack([each.response for each in designs]))
        upper, targets = np.hsplit(triangle[: len(live)], [len(live)])
        inverse = _inverse(design, upper)
    else:
        return None
    if inverse is None:
        return None
    return ColumnSpectrum(design, np.ones(len(live)), targets, False, inverse)


def _inflation(inverse: Floats, lengths: Floats) -> float:
    """The trace of the inverse Gram matrix, with the columns measured in `lengths`."""
    with np.errstate(over="ignore", invalid="ignore"):
        return float(column_dots(inverse.T, inverse.T) @ lengths**2)


def _inverse(design: Design, upper: Floats) -> Floats | None:
    """None if rounding could explain the least singular value."""
    inverse = lapack.inverse_triangle(upper)
    return inverse if _inflation(inverse, design.rounding()[design.live]) < 1e-4 else None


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
