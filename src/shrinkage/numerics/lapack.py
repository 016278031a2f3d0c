"""LAPACK in place, without the GIL, for `large_call`.

SciPy's wrappers hold the GIL, so Ctrl-C must wait for them. NumPy's copy the matrix twice.
A C-ordered matrix is LAPACK's transpose, so "upper" here is its "L".
"""

import ctypes
import functools
from typing import Any

import numpy as np

from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.numerics.threads import large_call

_BRIEF = 100  # Up to this size, calling through ctypes would take longer than the work.
EIGH_FLOPS = 16  # Times the size cubed, at the speed of a matrix product.


@functools.cache
def _routine(name: str, arguments: int) -> Any:
    from numba.extending import get_cython_function_address

    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


def _call(name: str, flops: float, *arguments: Any) -> int:
    """Returns LAPACK's last argument, which is 0 for success."""
    status = ctypes.c_int()
    routine = _routine(name, len(arguments) + 1)
    large_call(lambda: routine(*map(_pointer, arguments), ctypes.byref(status)), flops)
    return status.value


def _pointer(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.ctypes.data
    if isinstance(value, bytes):
        return value
    return ctypes.byref(ctypes.c_int(value) if isinstance(value, int) else ctypes.c_double(value))


def _own(matrix: Floats) -> Floats:
    return np.require(matrix, np.float64, ["C", "A", "W"])


def eigenpairs(symmetric: Floats, vectors: bool = True) -> tuple[Floats, Floats]:
    """Falling eigenvalues and their vectors, from the upper triangle. It is overwritten."""
    matrix, size = _own(symmetric), len(symmetric)
    values, counters = np.empty(size), np.empty(3 + 5 * size, np.intc)
    work = np.empty(1 + 70 * size + 2 * size**2 * vectors)
    job, flops = (b"V", EIGH_FLOPS * size**3) if vectors else (b"N", 4 * size**3)
    space = work, len(work), counters, len(counters)
    if _call("dsyevd", flops, job, b"L", size, matrix, size, values, *space):
        raise np.linalg.LinAlgError("The eigenvalues did not converge.")
    return values[::-1], matrix.T[:, ::-1]


def leading_eigenvectors(symmetric: Floats, count: int) -> Floats:
    """Those of the largest eigenvalues, largest first. The matrix is overwritten."""
    matrix, size = _own(symmetric), len(symmetric)
    wanted = 0.0, 0.0, size - count + 1, size, 0.0, np.empty(1, np.intc)
    vectors = np.empty((count, size))
    found = np.empty(size), vectors, size, np.empty(2 * size, np.intc)
    space = np.empty(70 * size), 70 * size, np.empty(10 * size, np.intc), 10 * size
    if _call("dsyevr", 4 * size**3, b"V", b"I", b"L", size, matrix, size, *wanted, *found, *space):
        raise np.linalg.LinAlgError("The eigenvalues did not converge.")
    return np.ascontiguousarray(vectors[::-1].T)


def is_positive_definite(symmetric: Floats) -> bool:
    """Whether the lower triangle has a Cholesky factor. Only that triangle is overwritten."""
    matrix, size = _own(symmetric), len(symmetric)
    return not _call("dpotrf", size**3 / 2, b"U", size, matrix, size)


def cholesky(symmetric: Floats) -> Floats | None:
    """The upper factor, or None if there is none. The matrix is overwritten."""
    matrix, size = _own(symmetric), len(symmetric)
    if _call("dpotrf", size**3 / 3, b"L", size, matrix, size):
        return None
    if size > 1:  # Clear the other triangle.
        _routine("dlaset", 7)(
            *map(_pointer, (b"U", size - 1, size - 1, 0.0, 0.0, matrix[1:], size))
        )
    return matrix


def pivoted_cholesky(symmetric: Floats, least_pivot: float) -> tuple[Floats, Indices]:
    """The factor's rows down to that pivot, and its columns' order. The matrix is overwritten."""
    matrix, size = _own(symmetric), len(symmetric)
    order, rank, work = np.empty(size, np.intc), np.empty(1, np.intc), np.empty(2 * size)
    _call("dpstrf", size**3 / 3, b"L", size, matrix, size, order, rank, least_pivot, work)
    return np.triu(matrix[: rank[0]]), order.astype(np.intp) - 1


def inverse_triangle(upper: Floats) -> Floats:
    """Of a square upper triangle with zeros below. It is infinite if a pivot is zero."""
    from scipy.linalg.lapack import dtrtri

    matrix, size = np.array(upper, np.float64, order="C"), len(upper)
    if size > _BRIEF:
        failed = _call("dtrtri", size**3 / 3, b"L", b"N", size, matrix, size)
    else:
        failed = size and dtrtri(matrix.T, lower=True, overwrite_c=True)[1]
    if failed:
        matrix.fill(np.inf)
    return matrix


def jacobi_svd(tall: Floats) -> tuple[Floats, Floats, Floats]:
    """U, the singular values and V, accurate whatever the scales of the rows and the columns."""
    matrix, (rows, columns) = np.array(tall, np.float64, order="F"), tall.shape
    values, left, right = np.empty(columns), np.empty((columns, rows)), np.empty((columns, columns))
    work = np.empty(2 * rows + 6 * columns + 2 * columns**2 + 7)
    jobs, space = (b"F", b"U", b"V", b"N", b"N", b"N"), np.empty(rows + 3 * columns + 3, np.intc)
    answers = values, left, rows, right, columns, work, len(work), space
    if _call("dgejsv", 50 * matrix.size * columns, *jobs, rows, columns, matrix, rows, *answers):
        raise np.linalg.LinAlgError("The singular values did not converge.")
    return left.T, values * (work[0] / work[1]), right.T
