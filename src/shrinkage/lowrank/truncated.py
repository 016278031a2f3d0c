"""The best approximation of a given rank."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.errors import ConvergenceWarning, InputError
from shrinkage.lowrank.factors import Factors, lengths, product, subspace_step, widened
from shrinkage.lowrank.observed import checked_rank, entries, power_of_two
from shrinkage.lowrank.result import LowRank, oriented
from shrinkage.numerics.arrays import EPS, Floats
from shrinkage.numerics.bands import gram_of_bands
from shrinkage.numerics.devices import to_host
from shrinkage.numerics.lapack import leading_eigenvectors
from shrinkage.numerics.threads import serial_blas

_SPARE = 10
_ACCURACY = 1e-10  # Of ‖Pv − σu‖, over σ.
_FEW_ROWS = 1000
# Columns. Past the first Lanczos beats LAPACK, and past the second it needs no Gram matrix.
_MOST_DIAGONALISED, _MOST_FOR_GRAM = 350, 2500
_MOST_STEPS = 2000


def low_rank(P: Any, rank: int) -> LowRank:
    """Minimise ‖P − L‖_F over L of rank at most `rank`. P may be sparse, and stays so."""
    result, converged = _low_rank(P, rank)
    if not converged:
        message = (
            "The last singular vectors did not converge: they are tiny beside the first, and "
            "close to the next. Use a lower rank, or pass P.toarray()."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return result


@serial_blas
def _low_rank(P: Any, rank: int) -> tuple[LowRank, bool]:
    P, names = entries(P)
    rank = checked_rank(rank, P.shape)
    P = np.asarray(P) if inputs.is_dask(P) else to_host(P)
    P, unit = _finite_and_scaled(P, names)
    wide = P.shape[0] < P.shape[1]
    factors, converged = _leading(P.T if wide else P, rank)
    factors = factors.leading(rank)
    left, values, right = oriented(factors.transposed() if wide else factors, unit)
    return LowRank(left, values, right.T, names), converged


def _finite_and_scaled(P: Any, names: inputs.Names) -> tuple[Any, float]:
    P = P.astype(np.float64, copy=False)
    values = P.data if inputs.is_sparse(P) else P
    largest = float(max(values.max(initial=0), -values.min(initial=0)))
    if np.isnan(largest):
        raise InputError("P has missing entries. Use robust_pca(P, rank=), which fills them in.")
    if np.isinf(largest):
        inputs.require_finite(P, "P", names)
    if 1e-50 < largest < 1e50:
        return P, 1.0
    return P / power_of_two(largest), power_of_two(largest)


def _leading(P: Any, rank: int) -> tuple[Factors, bool]:
    """Each route is tried while it is cheaper than the next, and is checked by its residuals."""
    (rows, columns), dense = P.shape, not inputs.is_sparse(P)
    width = min(rank + _SPARE, columns)
    if dense and ((columns <= 32 and rows <= _FEW_ROWS) or 2 * rank > columns):
        return Factors.of_matrix(P), True
    random = np.random.default_rng(0)
    if dense and columns > 8 * width:
        basis, affordable = widened(np.empty((columns, 0)), width, random), columns // (2 * width)
        factors, converged = _iterate(P, basis, rank, min(affordable, 25), impatient=True)
        if converged:
            return factors, True
    basis = _by_squaring(P, rank, random)
    factors, converged = _iterate(P, basis, rank, 1, impatient=False)
    if not converged:
        basis = widened(factors.right, width, random)
        factors, converged = _iterate(P, basis, rank, 5 if dense else _MOST_STEPS, impatient=dense)
    # Squaring the condition number can lose the small singular values.
    return (Factors.of_matrix(P), True) if dense and not converged else (factors, converged)


def _iterate(
    P: Any, basis: Floats, rank: int, most_steps: int, impatient: bool
) -> tuple[Factors, bool]:
    """Subspace iteration. If `impatient`, it ends once its rate shows that it cannot finish."""
    image = product(P, basis)
    for step in range(most_steps):
        left, values, right = factors = subspace_step(P, image)
        image = product(P, right)
        misses = lengths(image[:, :rank] - left[:, :rank] * values[:rank])
        allowed = _ACCURACY * values[:rank] + 50 * EPS * values[0]
        if (misses <= allowed).all():
            return factors, True
        rate = (values[-1] / values[rank - 1]) ** 2 if values[rank - 1] else 0.0
        if impatient and step and (misses * rate ** (most_steps - step) > allowed).any():
            break
    return factors, False


def _by_squaring(P: Any, rank: int, random: np.random.Generator) -> Floats:
    """The leading eigenvectors of PᵀP."""
    rows, columns = P.shape
    whole = columns <= _MOST_DIAGONALISED or 8 * rank > columns
    if not whole and (inputs.is_sparse(P) or columns > _MOST_FOR_GRAM):
        P = P.tocsc() if inputs.is_sparse(P) else P  # Few, long lines are the quickest to read.
        across = P.T
        return _by_lanczos(lambda vector: across @ (P @ vector), columns, rank, random)
    if inputs.is_sparse(P):
        gram = (P.T @ P).toarray()
    else:
        gram = gram_of_bands(P.__getitem__, rows, columns, copies=False)
    if whole:
        return leading_eigenvectors(gram, rank)
    return _by_lanczos(gram.__matmul__, columns, rank, random)


def _by_lanczos(
    multiply: Callable[[Floats], Floats], size: int, rank: int, random: np.random.Generator
) -> Floats:
    """Lanczos can see just one copy of a repeated eigenvalue, so it then looks in what is left."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    vectors = np.empty((size, 0))

    def deflated(vector: Floats) -> Floats:
        image = multiply(vector - vectors @ (vector @ vectors))
        return image - vectors @ (image @ vectors)

    def leading(apply: Callable[[Floats], Floats], count: int, tol: float) -> tuple[Floats, Floats]:
        operator, first = LinearOperator((size, size), apply, dtype=float), random.normal(size=size)
        found = eigsh(operator, count, v0=first, ncv=min(size, 2 * count + 18), tol=tol)
        return found[0][::-1], found[1][:, ::-1]

    try:
        values, vectors = leading(multiply, rank, _ACCURACY / 10)
    except ArpackError:  # It cannot start on a matrix of zeros.
        return widened(vectors, rank, random)
    # Only a copy of a value above the last one could change the answer.
    while len(above := values[values > values[-1] * (1 + _ACCURACY) + 100 * EPS * values[0]]):
        gap = 1 - values[-1] / above[-1]
        try:
            if leading(deflated, 1, gap / 100)[0][0] < above[-1] * (1 - gap / 2):
                break
        except ArpackError:  # Nothing is left.
            break
        value, vector = leading(deflated, 1, _ACCURACY / 10)
        order = np.append(values, value).argsort()[:0:-1]
        values, vectors = np.append(values, value)[order], np.hstack([vectors, vector])[:, order]
    return np.ascontiguousarray(vectors)
