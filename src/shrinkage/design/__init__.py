"""X behind one interface. Solvers see a `Design`, and never the storage."""

import functools
import operator
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design.base import Design, Setup
from shrinkage.design.blocks import RowBlocks, known_lengths, width_and_names
from shrinkage.design.compact import CompactDesign
from shrinkage.design.dense import DenseDesign
from shrinkage.design.device import DeviceDesign, device_matrix
from shrinkage.design.factor import FactorDesign
from shrinkage.design.precomputed import Moments, MomentsDesign
from shrinkage.design.reduction import reduce_rows
from shrinkage.design.sparse import SparseDesign
from shrinkage.design.tall import MOST_COLUMNS, TallData, TallDesign
from shrinkage.design.wide import ColumnBlocksDesign, WideDesign
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.numerics.devices import is_on_device, to_host
from shrinkage.numerics.threads import serial_blas

__all__ = [
    "Design", "Moments", "Setup", "is_tall_blocks", "make_design", "make_setup", "moments",
    "moments_of_rows", "reweighted",
]  # fmt: skip

_CACHED_BYTES = 2**32


def make_setup(
    fit_intercept: Any = True, standardize: Any = False, names: inputs.Names = None
) -> Setup:
    flags = inputs.flag(fit_intercept, "fit_intercept"), inputs.flag(standardize, "standardize")
    return Setup(*flags, names)


def make_design(
    X: Any, y: Any, fit_intercept: Any = True, standardize: Any = False, sample_weight: Any = None
) -> Design:
    """Check the user's data and wrap it."""
    setup = make_setup(fit_intercept, standardize)
    if isinstance(X, Moments):
        if y is not None or sample_weight is not None:
            raise InputError("Moments already hold y and the weights. Leave both out.")
        kind = MomentsDesign if X.factor is None else FactorDesign
        return kind(X, setup._replace(names=X.names))
    if is_tall_blocks(X):
        data = TallData(RowBlocks(X, y, sample_weight))
        return TallDesign(data, data.parts[0], setup._replace(names=data.blocks.names))
    if is_on_device(X):
        X = device_matrix(X, "X")
    elif not inputs.is_dask(X):
        X, names = inputs.matrix(X, compact=inputs.stays_compact(X) or _is_large_map(X))
        setup = Setup(*setup[:2], names)
    rows, columns = X.shape
    if not (rows and columns):
        raise InputError(f"X has shape {X.shape}. A fit needs at least one row and one column.")
    if y is None:
        raise InputError("y is missing. Give one value for each row of X.")
    y = inputs.vector(y, "y", rows, "row")
    return _kind_for(X)(X, y, inputs.sample_weights(sample_weight, rows), setup)


def is_tall_blocks(X: Any) -> bool:
    """Whether X is in Dask, and is to be reduced to moments rather than read by columns."""
    if not inputs.is_dask(X):
        return False
    width, lengths = width_and_names(X)[0], known_lengths(X)
    return lengths is None or width <= min(sum(lengths), MOST_COLUMNS)


def _is_large_map(X: Any) -> bool:
    """Whether X is wide, and in a file too large to count on the system to cache."""
    return isinstance(X, np.memmap) and X.nbytes > _CACHED_BYTES and len(X) ** 2 < X.size


def _kind_for(X: Any) -> Any:
    if isinstance(X, np.ndarray):
        if X.dtype in (np.float64, np.float32) and not isinstance(X, np.memmap):
            return DenseDesign
        return WideDesign if len(X) < X.shape[1] else CompactDesign
    if inputs.is_dask(X):
        return ColumnBlocksDesign
    return SparseDesign if inputs.is_sparse(X) else DeviceDesign


def reweighted(
    design: Design, weights: Floats | None, setup: Setup, moments: Moments | None = None
) -> Design:
    """The same X and y under other weights, whose `moments` may be known already."""
    kind: Any = type(design)
    return kind(design.X, design.y, weights, setup, moments)


def moments_of_rows(design: Design, rows: Indices) -> Moments:
    """The moments of some rows that all have weight."""
    kind: Any = DenseDesign if isinstance(design, CompactDesign) else type(design)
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
    factor = inputs.flag(factor, "factor")
    if inputs.is_dask(X):
        whole = TallData(RowBlocks(X, y, sample_weight), factor=factor).parts[0]
        make_design(whole, None)  # Refuses sums that overflowed.
        return whole
    design = make_design(X, y, sample_weight=sample_weight)
    if not factor:
        return Moments.of(design)
    rows = to_host(design.X)
    [part] = reduce_rows(rows, design.y, design.weights, None, design.setup.names, True)
    assert part is not None
    return part
