"""Leave-one-out errors of Dask data, by a second read.

The spectrum's vectors become coefficients of the columns of X, which any block can apply.
"""

import copy
import functools
import operator

import numpy as np

from shrinkage.design import Design
from shrinkage.design.blocks import Rows
from shrinkage.design.projected import FreeColumns
from shrinkage.design.tall import Scaling, TallDesign
from shrinkage.numerics.arrays import Floats
from shrinkage.regression.ridge.leave_one_out import leave_one_out
from shrinkage.regression.ridge.spectrum import ColumnSpectrum, Spectrum


def can_leave_one_out(design: Design) -> bool:
    return not design.is_reduced or (isinstance(design, TallDesign) and design.blocks is not None)


def leave_one_out_of_blocks(
    design: Design, spectrum: Spectrum, scales: Floats, free: FreeColumns, ridges: Floats
) -> Floats:
    """The errors of `leave_one_out`, for a spectrum of Z·scales with `free` projected out."""
    assert isinstance(design, TallDesign) and design.blocks is not None
    assert isinstance(spectrum, ColumnSpectrum)
    width, portable = design.n_columns, copy.copy(spectrum)
    portable.live, portable.vectors = design.columns, np.zeros((width, len(spectrum.values)))
    portable.vectors[spectrum.live] = spectrum.vectors * scales[spectrum.live, None]
    del portable.design
    fits = np.zeros((width, 1))  # Of the response, then of the free columns' basis.
    if free.rank:
        portable.vectors -= free.coefs_of(design.times(design.columns, portable.vectors), width)
        fits = free.coefs_of(np.column_stack([design.response, free.basis]), width)
    errors = functools.partial(_errors, design.scaling(), portable, fits, ridges)
    return np.asarray(design.blocks.reduce(errors, operator.add))


def _errors(
    scaling: Scaling, spectrum: Spectrum, fits: Floats, ridges: Floats, rows: Rows
) -> Floats:
    if rows.weights is not None and not rows.weights.any():
        return np.zeros((1, len(ridges)))
    spectrum = copy.copy(spectrum)
    spectrum.design = block = scaling.design_of(rows)
    responses, fitted = block.response[:, None], np.empty((block.n_rows, 0))
    if fits.shape[1] > 1:
        products = block.times(block.columns, fits)
        responses, fitted = responses - products[:, :1], products[:, 1:]
    if block.setup.fit_intercept:
        fitted = np.column_stack([block.root_shares, fitted])
    return leave_one_out(spectrum, responses, fitted, ridges, False)[0]
