"""Both sides of the duality gap, in float64 and with room for rounding."""

import math
from typing import NamedTuple

import numpy as np

from shrinkage.lowrank.factors import lengths, orthonormalize, product
from shrinkage.lowrank.forms import Exact
from shrinkage.lowrank.storage import Pull, Shrunk, Storage
from shrinkage.numerics.arrays import EPS, Floats
from shrinkage.numerics.lapack import eigenpairs, is_positive_definite

_WORTH_A_GUESS = 150  # With fewer columns, all the eigenvalues cost less.


class Bound(NamedTuple):
    value: float
    violation: float  # By how much ‖Y‖₂ exceeded 1 before Y was scaled back.
    foreseen: bool  # Whether the solver's subspace held the worst direction.


def objective(storage: Storage, form: Exact, pull: Pull, low_rank: Shrunk) -> float:
    """An upper bound on the objective at L with its best S. The storage keeps that L."""
    nuclear = np.sqrt(storage.keep(pull, low_rank)) @ lengths(low_rank.right)
    start = storage.answer_tails(pull.knee - pull.cap)
    tails = form.settle(start, storage.answer_tails, 0, accuracy=1e-8)[1]
    return float(nuclear + form.cost(tails))


def lower_bound(storage: Storage, form: Exact, pull: Pull, basis: Floats, slack: float) -> Bound:
    """The dual objective at the pull, scaled to be feasible. It may give away `slack` of itself."""
    inner_product, magnitude, gram = storage.dual_point(pull, form.weight)
    inner_product -= sum(storage.shape) * EPS * magnitude
    energy = float(gram.trace())
    rounding = sum(storage.shape) * EPS * energy  # Covers the Gram matrix and its factorisation.
    square, foreseen = _top_eigenvalue(gram, basis, slack + rounding)
    spectral = math.sqrt(square + rounding)
    value = form.lower_bound(inner_product, math.sqrt(energy + rounding), spectral)
    return Bound(value, max(spectral - 1, 0.0), foreseen)


def _top_eigenvalue(gram: Floats, basis: Floats, slack: float) -> tuple[float, bool]:
    """An upper bound, and whether the guess from `basis` held. The matrix is overwritten."""
    size = len(gram)
    guessing = size >= _WORTH_A_GUESS and 3 * basis.shape[1] <= size
    guess = _ritz_value(gram, basis) if guessing else 1.0
    diagonal = gram.diagonal().copy()
    np.negative(gram, out=gram)
    if guessing:
        guess = max(guess, 1) + abs(guess - 1) / 4 + slack
        np.fill_diagonal(gram, guess - diagonal)
        # guess·I − YᵀY has a Cholesky factor only if no eigenvalue is above the guess.
        if is_positive_definite(gram):
            return guess, True
        np.fill_diagonal(gram, -diagonal)  # The other triangle is untouched.
    lowest = eigenpairs(gram, vectors=False)[0][-1]
    return max(-float(lowest), 0), not guessing


def _ritz_value(gram: Floats, basis: Floats) -> float:
    basis = orthonormalize(basis.copy())[0]
    return float(eigenpairs(basis.T @ product(gram, basis), vectors=False)[0][0])
