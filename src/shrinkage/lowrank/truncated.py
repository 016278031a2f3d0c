"""The best approximation of a given rank."""

import warnings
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
_MOST_FOR_GRAM = 2500  # Columns. Past this, Lanczos is faster for a small rank.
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
    columns, dense = P.shape[1], not inputs.is_sparse(P)
    width = min(rank + _SPARE, columns)
    if dense and (columns <= 32 or 2 * rank > columns):
        return Factors.of_matrix(P), True
    random = np.random.default_rng(0)
    basis = widened(np.empty((columns, 0)), width, random)
    affordable = min(max(3, columns // (2 * width)), 25)
    factors, converged = _iterate(P, basis, rank, affordable, impatient=True)
    if converged:
        return factors, True
    by_gram = columns <= (_MOST_FOR_GRAM if dense else 300) or 8 * rank > columns
    basis = _by_gram(P, width) if by_gram else widened(_by_lanczos(P, rank, random), width, random)
    factors, converged = _iterate(P, basis, rank, 5 if dense else _MOST_STEPS, impatient=dense)
    # Both square the condition number, so they can lose the small singular values.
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


def _by_gram(P: Any, width: int) -> Floats:
    rows, columns = P.shape
    if inputs.is_sparse(P):
        gram = (P.T @ P).toarray()
    else:
        gram = gram_of_bands(P.__getitem__, rows, columns, copies=False)
    return leading_eigenvectors(gram, width)


def _by_lanczos(P: Any, rank: int, random: np.random.Generator) -> Floats:
    from scipy.sparse.linalg import LinearOperator, eigsh

    columns, across = P.shape[1], P.T
    gram = LinearOperator((columns, columns), lambda v: across @ (P @ v), dtype=np.float64)
    first = random.standard_normal(columns)
    vectors = eigsh(gram, rank, v0=first, ncv=min(columns, 2 * rank + 20), tol=_ACCURACY / 10)[1]
    return np.ascontiguousarray(vectors[:, ::-1])
