"""Products of coefficients with new data, wherever it is stored."""

import functools
import math
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.errors import InputError
from shrinkage.numerics import devices
from shrinkage.numerics.arrays import Floats, Indices, spans
from shrinkage.numerics.bands import BLOCK_ENTRIES


def linear_combination(
    X: Any, names: inputs.Names, n_columns: int, columns: Indices, coefs: Floats
) -> Any:
    """X[:, columns]·coefs. A frame's columns are matched to `names`. Dask input stays lazy."""
    if inputs.is_dask(X):
        return _lazily(X, names, n_columns, columns, coefs)
    if devices.is_on_device(X) and X.ndim == 2 and "complex" not in str(X.dtype):
        return _on_device(devices.detached(X), n_columns, columns, coefs)
    if not inputs.is_plain_sparse(X):
        X, names = inputs.matrix(X, names, compact=inputs.stays_compact(X))
    _require_width(X.shape[1], n_columns)
    if inputs.is_sparse(X):
        return _sparse_times(X, columns, coefs)
    if X.dtype.kind == "f":
        with np.errstate(invalid="ignore", over="ignore"):  # BLAS is the quickest way to sum.
            if not np.isfinite((X @ np.ones(n_columns, X.dtype)).sum()):
                inputs.require_finite(X, "X", names)
    if X.dtype != np.float64:
        out = np.empty((len(X), *coefs.shape[1:]))
        for band in spans(len(X), max(1, BLOCK_ENTRIES // 8 // max(len(columns), 1))):
            part = X[band] if len(columns) == n_columns else X[band][:, columns]
            out[band] = part.astype(np.float64) @ coefs
        return out
    if (32 if X.flags.c_contiguous else 4) * len(columns) < n_columns:
        return np.asarray(X[:, columns] @ coefs)
    return np.asarray(X @ _spread(n_columns, columns, coefs))


def _spread(n_columns: int, columns: Indices, coefs: Floats) -> Floats:
    spread = np.zeros((n_columns, *coefs.shape[1:]))
    spread[columns] = coefs
    return spread


def _sparse_times(X: Any, columns: Indices, coefs: Floats) -> Floats:
    if X.format == "csc" and 4 * len(columns) < X.shape[1]:
        fitted, tainted = X[:, columns] @ coefs, X.data
    else:  # NaN and infinity show in the product, even where the coefficient is zero.
        fitted = tainted = X @ _spread(X.shape[1], columns, coefs)
    if not np.isfinite(tainted).all():
        inputs.require_finite(X.tocsc(), "X")
    return np.asarray(fitted)


def _require_width(given: int, n_columns: int) -> None:
    if given != n_columns:
        raise InputError(f"X has {given} columns, but the fit had {n_columns}. Pass the same.")


def _on_device(X: Any, n_columns: int, columns: Indices, coefs: Floats) -> Any:
    """Only the predictions come to the host."""
    _require_width(X.shape[1], n_columns)
    xp = devices.namespace(X)
    if xp.isdtype(X.dtype, "real floating") and not xp.all(xp.isfinite(X)):
        inputs.require_finite(devices.to_host(X), "X")
    used = devices.as_float64(xp.take(X, devices.beside(X, columns), axis=1))
    return devices.to_host(used @ devices.beside(X, coefs))


def _lazily(X: Any, names: inputs.Names, n_columns: int, columns: Indices, coefs: Floats) -> Any:
    inputs.require_two_dimensions(X)
    if not hasattr(X, "chunks"):  # A frame, whose blocks have unknown lengths.
        if names is not None:
            X = X[[X.columns[j] for j in inputs.named_columns(X.columns, names)]]
        X = X.astype(np.float64).to_dask_array()
    _require_width(X.shape[1], n_columns)
    layout = {"chunks": (X.chunks[0], (math.prod(coefs.shape[1:]),)), "meta": np.empty((0, 0))}
    edges, parts = np.cumsum([0, *X.chunks[1]]), []
    for strip, start in enumerate(edges[:-1]):
        own = (columns >= start) & (columns < edges[strip + 1])
        if own.any() or not strip:
            width = int(edges[strip + 1] - start)
            multiply = functools.partial(_block_times, width, columns[own] - start, coefs[own])
            parts.append(X.blocks[:, strip].map_blocks(multiply, **layout))
    while len(parts) > 1:  # In pairs, so that the graph stays shallow.
        parts = [sum(parts[span]) for span in spans(len(parts), 2)]
    return parts[0][:, 0] if coefs.ndim == 1 else parts[0]


def _block_times(width: int, columns: Indices, coefs: Floats, X: Any) -> Floats:
    return linear_combination(X, None, width, columns, coefs[:, None] if coefs.ndim == 1 else coefs)
