"""The user's matrix as the solvers want it: tall, of unit scale, with NaN where it is missing."""

import math
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Flags, Floats

_SAMPLE = 4096
_WIDEST_RANGE = 2.0**300  # Squares of the largest entries must not overflow.


def entries(P: Any) -> tuple[Any, inputs.Names]:
    """P as a real array or a sparse matrix, with NaN for masked entries, and its column names."""
    names = None
    if isinstance(P, np.ma.MaskedArray):
        P = np.where(np.ma.getmaskarray(P), np.nan, inputs.real_array(P.data, "P"))
    elif isinstance(P, np.ndarray) and P.dtype.kind in "biuf":
        P = np.asarray(P)  # Cast later, as it is copied.
    elif isinstance(P, np.ndarray | list | tuple) or np.isscalar(P):
        P = inputs.real_array(P, "P")
    else:
        P, names = inputs.matrix(P)
    if P.ndim != 2 or 0 in P.shape:
        raise InputError(
            f"P must be a matrix with at least one row and one column, not of shape {P.shape}. "
            "For a stack of images use P.reshape(len(P), -1)."
        )
    return P, names


def power_of_two(size: float) -> float:
    """A unit near `size`. Dividing by it loses no digits."""
    return math.ldexp(1, max(math.frexp(size)[1] - 1, -1000)) if size else 1.0


def sample(values: Floats, size: int = _SAMPLE) -> Floats:
    """Up to about `size` of the entries that are not NaN."""
    flat = values.ravel()
    if len(flat) > size:
        picked = flat[np.random.default_rng(0).integers(len(flat), size=size)]
        flat = flat if np.isnan(picked).mean() > 0.98 else picked
    return flat[~np.isnan(flat)]


def checked_rank(rank: Any, shape: tuple[int, ...]) -> int:
    if inputs.count(rank, "rank") > min(shape):
        raise InputError(f"rank is {rank}, but P's shorter side is {min(shape)}. Use at most that.")
    return int(rank)


class Observed:
    """`data` is a private copy of P or Pᵀ, divided by `unit`."""

    def __init__(self, P: Any) -> None:
        P, self.names = entries(P)
        if inputs.is_sparse(P):
            raise InputError(
                "P is sparse, but its low-rank part is dense. Pass P.toarray(), "
                "with NaN for any entries that are missing rather than zero."
            )
        self.transposed = len(P) < P.shape[1]
        self.data = data = np.array(P.T if self.transposed else P, np.float64, order="C")
        largest = float(max(data.max(), -data.min()))
        self.row_counts = np.full(len(data), data.shape[1])
        self.column_counts = np.full(data.shape[1], len(data))
        if math.isnan(largest):
            largest = self._count_missing(np.isnan(data))
        if math.isinf(largest):
            inputs.require_finite(np.where(np.isinf(P), np.inf, 0), "P", self.names)
            raise InputError("P has entries too large for float64. Divide it by a constant.")
        self.count = int(self.row_counts.sum())
        typical = float(np.quantile(np.abs(sample(data)), 0.5, method="lower"))
        self.unit = power_of_two(max(typical, largest / _WIDEST_RANGE) if typical else largest)
        data *= 1 / self.unit
        self.largest = largest / self.unit
        self.centre, self.spread = self._centre_and_spread()

    def _count_missing(self, missing: Flags) -> float:
        """Returns the largest magnitude among the other entries."""
        self.row_counts -= np.count_nonzero(missing, axis=1)
        self.column_counts -= np.count_nonzero(missing, axis=0)
        if not self.row_counts.any():
            raise InputError("Every entry of P is missing. Pass a matrix with some numbers in it.")
        flat = self.data.ravel()
        return float(max(np.fmax.reduce(flat), -np.fmin.reduce(flat)))

    def _centre_and_spread(self) -> tuple[float, float]:
        values = sample(self.data)
        centre = float(np.median(values))
        distances = np.abs(values - centre)
        spread = np.median(distances) or distances.mean() or abs(centre) or self.largest
        return centre, max(float(spread), 1e-10 * abs(centre))

    @property
    def fits_float32(self) -> bool:
        return self.largest < 1e12 and 1e-3 * max(abs(self.centre), 1e-6) < self.spread

    def start(self, dtype: Any) -> Any:
        """A first guess at L: any offset, but 0 in empty rows and columns, as at the optimum."""
        guess = np.full(self.data.shape, self.centre, dtype)
        guess[self.row_counts == 0] = 0
        guess[:, self.column_counts == 0] = 0
        return guess

    def norm(self) -> float:
        whole = self.count == self.data.size
        return float(np.linalg.norm(self.data if whole else np.nan_to_num(self.data)))

    def parameters(self, rank: Any) -> Any:
        """The degrees of freedom of a matrix of that rank, on the rows and columns with entries."""
        rows, columns = np.count_nonzero(self.row_counts), np.count_nonzero(self.column_counts)
        rank = np.minimum(rank, min(rows, columns))
        return rank * (rows + columns - rank)
