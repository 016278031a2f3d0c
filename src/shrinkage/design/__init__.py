"""X behind one interface. Solvers see a `Design`, and never the storage."""

import functools
import operator
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design.base import Design, Setup
from shrinkage.design.dense import DenseDesign
from shrinkage.design.device import DeviceDesign, device_matrix
from shrinkage.design.factor import FactorDesign
from shrinkage.design.precomputed import Moments, MomentsDesign
from shrinkage.design.reduction import reduce_rows
from shrinkage.design.sparse import SparseDesign
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.numerics.devices import is_on_device, to_host
from shrinkage.numerics.threads import serial_blas

__all__ = ["Design", "Moments", "Setup", "make_design", "moments", "moments_of_rows", "reweighted"]


def make_design(
    X: Any, y: Any, fit_intercept: Any = True, standardize: Any = False, sample_weight: Any = None
) -> Design:
    """Check the user's data and wrap it."""
    flags = inputs.flag(fit_intercept, "fit_intercept"), inputs.flag(standardize, "standardize")
    if isinstance(X, Moments):
        if y is not None or sample_weight is not None:
            raise InputError("Moments already hold y and the weights. Leave both out.")
        setup = Setup(*flags, X.names)
        return MomentsDesign(X, setup) if X.factor is None else FactorDesign(X, setup)
    X, names = (device_matrix(X, "X"), None) if is_on_device(X) else inputs.matrix(X)
    rows, columns = X.shape
    if not (rows and columns):
        raise InputError(f"X has shape {X.shape}. A fit needs at least one row and one column.")
    if y is None:
        raise InputError("y is missing. Give one value for each row of X.")
    y = inputs.vector(y, "y", rows, "row")
    return _kind_for(X)(X, y, inputs.sample_weights(sample_weight, rows), Setup(*flags, names))


def _kind_for(X: Any) -> Any:
    if isinstance(X, np.ndarray):
        return DenseDesign
    return SparseDesign if inputs.is_sparse(X) else DeviceDesign


def reweighted(
    design: Design, weights: Floats | None, setup: Setup, moments: Moments | None = None
) -> Design:
    """The same X and y under other weights, whose `moments` may be known already."""
    kind: Any = type(design)
    return kind(design.X, design.y, weights, setup, moments)


def moments_of_rows(design: Design, rows: Indices) -> Moments:
    """The moments of some rows that all have weight."""
    kind: Any = type(design)
    setup, weights = Setup(True, False, design.setup.names), design.weights
    parts = (
        Moments.of(kind(X, design.y[some], None if weights is None else weights[some], setup))
        for some, X in design.row_copies(rows)
    )
    return functools.reduce(operator.add, parts)


@serial_blas
def moments(X: Any, y: Any, *, sample_weight: Any = None, factor: bool = False) -> Moments:
    """Reduce rows to their `Moments`, which any fit accepts in place of X and y.

    factor: also keep a QR factor. That takes several times longer, and makes fits on nearly
        dependent columns as accurate as from the rows. A sum has a factor if all its terms do.
    """
    design = make_design(X, y, sample_weight=sample_weight)
    if not inputs.flag(factor, "factor"):
        return Moments.of(design)
    rows = to_host(design.X)
    [whole] = reduce_rows(rows, design.y, design.weights, None, design.setup.names, True)
    assert whole is not None
    return whole
