"""Turn a solver's working coefficients into a `Path`."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics import lapack
from shrinkage.numerics.arrays import Floats, Indices, column_dots, ratio
from shrinkage.numerics.jit import kernel
from shrinkage.numerics.threads import serial_blas
from shrinkage.regression.support_fits import gram_of
from shrinkage.results import Path
from shrinkage.results.base import Deferred
from shrinkage.results.certificate import UNKNOWN, Evidence
from shrinkage.results.criteria import Sample

# For the sake of criteria, a path holds on to a Gram matrix of up to this many columns.
_MOST_HELD = 1000
_CLEAR_PIVOT = 1e-4


def make_path(
    design: Design,
    method: str,
    alphas: Floats | None,
    columns: Indices,
    coefs: Floats,
    loss: Floats,
    evidence: Evidence,
    **extras: Any,
) -> Path:
    """`coefs` has a row for each step, on ascending `columns`. `loss` is RSS/n."""
    values, intercepts = design.to_user_units(columns, coefs)
    return Path(
        method, alphas, columns, values, intercepts, loss * design.total_weight, evidence,
        design.n_columns, design.setup.names, sample_of(design), **extras,
    )  # fmt: skip


def in_column_order(columns: Indices, coefs: Floats) -> tuple[Indices, Floats]:
    """The columns that some step uses, ascending, and their coefficients."""
    return _used_columns(columns, np.ascontiguousarray(coefs))


@kernel
def _used_columns(columns: Indices, coefs: Floats) -> tuple[Indices, Floats]:
    used, count, end = np.zeros(coefs.shape[1], np.bool_), 0, 0
    for row in coefs:
        for slot in range(len(row)):
            used[slot] |= row[slot] != 0
    for slot in range(len(used)):
        end = max(end, columns[slot] + 1)
    slots, chosen = np.zeros(end, np.intp), np.empty(len(used), np.intp)
    for slot in range(len(used)):
        slots[columns[slot]] = (slot + 1) * used[slot]
    for column in range(end):
        if slots[column]:
            chosen[count], slots[count] = column, slots[column] - 1
            count += 1
    values = np.empty((len(coefs), count))
    for step in range(len(coefs)):
        for i in range(count):
            values[step, i] = coefs[step, slots[i]]
    return chosen[:count], values


def unproved(status: int, objective: Floats, lower_bound: float, null: float) -> Evidence:
    """The evidence of steps that claim no optimum. Their gaps are true bounds all the same."""
    gap, count = np.maximum(objective - lower_bound, 0) / (null or np.inf), len(objective)
    codes = np.empty((2, count), np.int8)
    codes[0], codes[1] = status, UNKNOWN
    return Evidence(codes[0], gap, np.zeros(count), codes[1])


def sample_of(design: Design) -> Sample:
    n, full_fit = design.total_weight, None
    if design.n_columns <= _MOST_HELD and design.has_gram:
        parts = design.gram(), design.correlations, design.null_loss, n
        full_fit = Deferred(functools.partial(_full_fit, *parts))
    return Sample(
        n, design.n_observations, int(np.count_nonzero(design.norms)), design.setup.fit_intercept,
        design.null_loss * n, full_fit,
    )  # fmt: skip


def _full_fit(gram: Floats, correlations: Floats, null: float, n: float) -> tuple[float, float]:
    norms = np.sqrt(gram.diagonal())
    values, vectors = np.linalg.eigh(ratio(gram, np.outer(norms, norms)))
    real = values > 1e-15 * values[-1] * np.sqrt(len(values))
    explained = np.square(ratio(correlations, norms) @ vectors[:, real]) @ (1 / values[real])
    return n * (null - explained), int(real.sum())


def shrunken_df(
    design: Design,
    columns: Indices,
    coefs: Floats,
    curvature: Callable[[int, Indices], Floats],
) -> Deferred[Floats | None]:
    """The trace of each step's hat matrix, when it is asked for.

    curvature: the penalty's second derivative at a step, for some positions in `columns`.
    """
    if len(columns) > _MOST_HELD:
        return Deferred(lambda: None)
    gram, supports = gram_of(design, columns), coefs != 0

    def trace(step: int) -> float:
        used = np.flatnonzero(supports[step])
        inside = gram[np.ix_(used, used)]
        bends = curvature(step, used)
        units = np.sqrt(inside.diagonal() + np.abs(bends))
        inside = inside / np.outer(units, units)
        bends = bends / units**2
        upper = lapack.cholesky(inside + np.diag(bends)) if len(used) else None
        if upper is not None and upper.diagonal().min() > _CLEAR_PIVOT:
            root = lapack.inverse_triangle(upper)
            return float(len(used) - bends @ column_dots(root.T, root.T))
        inverse = np.linalg.pinv(inside + np.diag(bends), 1e-14, hermitian=True)
        return float(np.vdot(inverse, inside))

    return Deferred(serial_blas(lambda: np.array([trace(step) for step in range(len(supports))])))
