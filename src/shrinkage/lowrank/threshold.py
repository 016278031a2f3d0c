"""Singular value thresholding that starts from the last round's singular vectors."""

import numpy as np

from shrinkage.lowrank.factors import remove_span, widened
from shrinkage.lowrank.storage import Pull, Shrunk, Storage
from shrinkage.numerics.arrays import EPS, Floats, ratio
from shrinkage.numerics.lapack import EIGH_FLOPS, eigenpairs, inverse_triangle
from shrinkage.numerics.rank import svd

_ALWAYS_WHOLE = 48  # With this few columns, a subspace saves nothing.
_CLOSE, _CROWDED = 0.85, 0.95  # Shares of the threshold.
_MOST_CLOSE = 48
_FREE_ENTRIES = 2**18  # So little memory does not count.
_LEAST_LAYER = 30  # The least ratio of singular values that one Gram matrix resolves.


def _whitener(gram: Floats, eps: float) -> Floats:
    """K such that A·K is orthonormal, or shorter in the directions that rounding made up."""
    from scipy.linalg.lapack import dpotrf

    scale = ratio(np.ones(len(gram)), np.sqrt(gram.diagonal()))
    gram = gram * scale * scale[:, None]
    upper, failure = dpotrf(gram)
    weak = failure or upper.diagonal().min() < 0.03
    # A weak pivot magnifies the rounding of the longest column. This ridge costs only as much.
    ridge = eps * np.maximum(scale / scale[scale > 0].min(initial=np.inf), 1)
    while weak:
        upper, weak = dpotrf(gram + np.diag(ridge))
        ridge *= 4
    return scale[:, None] * inverse_triangle(upper)


class Thresholder:
    """Takes one subspace step a round, or diagonalises the Gram matrix when the rank is high."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._random = np.random.default_rng(0)
        columns = storage.shape[1]
        self._width = columns if columns <= _ALWAYS_WHOLE else 16 + columns // 16
        self._spare = 6
        self._by_layers = False
        self.basis = np.empty((columns, 0))
        self.values = np.zeros(1)  # The leading singular values of M.

    def look_wider(self) -> None:
        self._spare = min(2 * self._spare, self._storage.shape[1])

    def rounding(self, step: float) -> float:
        """Roughly the error that rounding leaves in the next L, as measured on each route."""
        eps, whole, rest = self._storage.eps, np.linalg.norm(self.values), self.values[1:]
        if eps == EPS and self._by_layers:
            return float(2 * _LEAST_LAYER * eps * whole)
        if eps == EPS or not self._wants_whole():
            return float(6 * eps * whole)
        squared = np.linalg.norm(rest**2) / step  # A Gram matrix squares the condition number.
        return float(eps * (whole / 2 + 6 * np.linalg.norm(rest) + squared / 2))

    def _wants_whole(self) -> bool:
        (rows, columns), width = self._storage.shape, self._width
        by_subspace = 6 * rows * columns * width + (12 * columns + EIGH_FLOPS * width) * width**2
        by_gram = (3 * rows + EIGH_FLOPS * columns) * columns**2
        return by_gram < by_subspace or 3 * width > columns

    def _subspace_fits(self) -> bool:
        """Whether a subspace step and its SVD take less memory than a few copies of P."""
        (rows, columns), width = self._storage.shape, self._width
        return width * (rows + 2 * columns + 7 * width) < max(2.5 * rows * columns, _FREE_ENTRIES)

    def shrink(self, pull: Pull, step: float, accuracy: float) -> Shrunk:
        """M with `step` taken off its singular values, to about `accuracy` times the step."""
        squaring_costs = EPS * (self.values[0] / step) ** 2 if self.basis.size else np.inf
        self._by_layers = False
        if self._wants_whole() and squaring_costs <= accuracy / 3:
            low_rank = self._by_gram(pull, step)
        elif not self._subspace_fits():
            low_rank = self._by_layered_grams(pull, step, accuracy)
        else:
            low_rank = self._by_subspace(pull, step, squaring_costs <= accuracy / 100)
        rank = low_rank.right.shape[1]
        # Vectors just under the threshold slow the others down, unless they are tracked too.
        close = int(np.count_nonzero(self.values > _CLOSE * step))
        crowded = self.values[min(rank + self._spare // 2, len(self.values) - 1)] > _CROWDED * step
        most = rank + (rank // 2 if rank == len(self.values) else min(rank // 2, _MOST_CLOSE))
        wanted = most if crowded else min(close, most)
        self._width = min(wanted + self._spare, len(self.basis))
        if len(self.basis) <= _ALWAYS_WHOLE:
            self._width = len(self.basis)
        self.basis = np.ascontiguousarray(self.basis[:, : self._width])
        return low_rank._replace(right=self.basis[:, :rank])

    def _by_gram(self, pull: Pull, step: float) -> Shrunk:
        self.basis = self.basis[:, :1].copy()  # The rest would only take up memory.
        squares, self.basis = eigenpairs(self._storage.gram(pull, self.basis[:, 0]))
        self.values = np.sqrt(np.maximum(squares, 0))
        return self._shrunk(step)

    def _by_layered_grams(self, pull: Pull, step: float, accuracy: float) -> Shrunk:
        """A Gram matrix resolves only the top of a wide spectrum, so the next leaves that out."""
        self._by_layers = True
        self._storage.use_float64()
        columns, resolved = len(self.basis), step * max(np.sqrt(accuracy / 3 / EPS), _LEAST_LAYER)
        self.basis, self.values = np.empty((columns, 0)), np.empty(0)
        while len(self.values) < columns:
            squares, vectors = eigenpairs(self._storage.gram_beyond(pull, self.basis))
            values = np.sqrt(np.maximum(squares[: columns - len(self.values)], 0))
            if values[0] > resolved:
                # The rounding in MᵀM, over a singular value, is the error that it leaves in L.
                least = values[0] * min(
                    (values[0] / resolved) * (step / resolved), 1 / _LEAST_LAYER
                )
                values = values[values >= max(least, resolved, 1e-6 * values[0])]
            vectors = np.ascontiguousarray(vectors[:, : len(values)])
            remove_span(vectors.T, self.basis)
            self.basis, self.values = (
                np.hstack([self.basis, vectors]),
                np.append(self.values, values),
            )
            del vectors
        return self._shrunk(step)

    def _shrunk(self, step: float) -> Shrunk:
        rank = np.count_nonzero(self.values > step)
        right = self.basis[:, :rank]
        return Shrunk(right * (1 - step / self.values[:rank]), right, sketched=False)

    def _by_subspace(self, pull: Pull, step: float, may_square: bool) -> Shrunk:
        self.basis = widened(self.basis, self._width, self._random)
        gram, projected = self._storage.sketch(pull, self.basis)
        self.basis = self.basis[:, :1].copy()
        whitener = _whitener(gram, self._storage.eps)
        del gram
        projected = whitener.T @ projected
        if not may_square:
            turn, self.values, right = svd(projected)
        else:
            squares, turn = eigenpairs(projected @ projected.T)
            self.values = np.sqrt(np.maximum(squares, EPS * squares[0]))
            turn = np.ascontiguousarray(turn)
            right = ratio(turn, self.values).T @ projected
        self.basis = right.T
        rank = np.count_nonzero(self.values > step)
        mix = whitener @ (turn[:, :rank] * (self.values[:rank] - step))
        return Shrunk(mix, self.basis[:, :rank], sketched=True)
