"""The user's matrix as the solvers want it: tall, of unit scale, with NaN where it is missing."""

import math
import operator
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design.device import device_matrix, first_flagged
from shrinkage.errors import InputError
from shrinkage.lowrank import tall
from shrinkage.lowrank.blocks import Blocks
from shrinkage.lowrank.tall import Tall
from shrinkage.numerics import devices
from shrinkage.numerics.arrays import Floats
from shrinkage.numerics.devices import namespace

_SAMPLE = 4096
_WIDEST_RANGE = 2.0**300  # Squares of the largest entries must not overflow.
_MOST_BLOCKED_COLUMNS = 10_000  # Each block's Gram matrix then takes 800 MB.


def entries(P: Any) -> tuple[Any, inputs.Names]:
    """P as a real array or a sparse matrix, with NaN for masked entries, and its column names."""
    names = None
    if isinstance(P, np.ma.MaskedArray):
        P = np.where(np.ma.getmaskarray(P), np.nan, inputs.real_array(P.data, "P"))
    elif isinstance(P, np.ndarray) and P.dtype.kind in "biuf":
        P = np.asarray(P)  # Cast later, as it is copied.
    elif isinstance(P, np.ndarray | list | tuple) or np.isscalar(P):
        P = inputs.real_array(P, "P")
    elif devices.is_on_device(P):
        P = device_matrix(P, "P")
    elif inputs.is_dask(P):
        P, names = _dask_entries(P)
    else:
        P, names = inputs.matrix(P)
    if P.ndim != 2 or 0 in P.shape:
        raise InputError(
            "P must be a matrix with at least one row and one column, not of shape "
            f"{tuple(P.shape)}. For a stack of images use P.reshape(len(P), -1)."
        )
    return P, names


def _dask_entries(P: Any) -> tuple[Any, inputs.Names]:
    """A Dask array whose chunks are known."""
    names = None
    if hasattr(P, "columns"):
        for name, dtype in P.dtypes.items():
            if dtype.kind not in "biuf":
                raise InputError(f"Column {name!r} of P holds {dtype}. Encode it, or drop it.")
        P, names = P.astype(np.float64), tuple(map(str, P.columns))
    if hasattr(P, "to_dask_array"):
        P = P.to_dask_array()
    if not hasattr(P, "numblocks"):
        raise InputError(f"P must be a Dask array or frame, not a {type(P).__name__}.")
    return (P.copy().compute_chunk_sizes() if math.isnan(P.size) else P), names


def _private_copy(P: Any) -> Tall:
    if inputs.is_sparse(P):
        raise InputError(
            "P is sparse, but its low-rank part is dense. Pass P.toarray(), "
            "with NaN for any entries that are missing rather than zero."
        )
    if isinstance(P, np.ndarray):
        return np.array(P, np.float64, order="C")
    if not inputs.is_dask(P):
        xp = namespace(P)
        copy = xp.empty(P.shape, dtype=xp.float64, device=P.device)
        for band in tall.row_bands(P):
            copy[band, :] = devices.as_float64(P[band, :])
        return copy
    if P.shape[1] > _MOST_BLOCKED_COLUMNS:
        raise InputError(
            f"P's shorter side is {P.shape[1]:,}, and a Dask array's may be at most "
            f"{_MOST_BLOCKED_COLUMNS:,}. Use a part of it, or pass P.compute()."
        )
    return Blocks.of_array(P)


def power_of_two(size: float) -> float:
    """A unit near `size`. Dividing by it loses no digits."""
    return math.ldexp(1, max(math.frexp(size)[1] - 1, -1000)) if size else 1.0


def checked_rank(rank: Any, shape: tuple[int, ...]) -> int:
    if inputs.count(rank, "rank") > min(shape):
        raise InputError(f"rank is {rank}, but P's shorter side is {min(shape)}. Use at most that.")
    return int(rank)


def largest_magnitude(values: Tall) -> float:
    """NaN if any is."""

    def largest(rows: Any) -> Any:
        xp = namespace(rows)
        return xp.maximum(xp.max(rows), -xp.min(rows))

    return float(tall.total(largest, values, combine=np.maximum))


class Observed:
    """`data` is a private copy of P or Pᵀ, divided by `unit`. It and `row_counts` are `Tall`."""

    def __init__(self, P: Any) -> None:
        P, self.names = entries(P)
        self.transposed = P.shape[0] < P.shape[1]
        self.shape: tuple[int, int] = max(P.shape), min(P.shape)
        self.data = _private_copy(P.T if self.transposed else P)
        largest = largest_magnitude(self.data)
        gaps = math.isnan(largest)
        self.row_counts, self.column_counts = tall.each_and_total(_counts, self.data, gaps)
        self.count = int(self.column_counts.sum())
        if not self.count:
            raise InputError("Every entry of P is missing. Pass a matrix with some numbers in it.")
        if gaps:
            largest = largest_magnitude(tall.each(_zero_filled, self.data))
        if math.isinf(largest):
            inputs.require_finite(np.array([[largest]]), "P", self.names, self._first_infinity())
        self._filled = tall.count(self.row_counts), tall.count(self.column_counts)
        values = self.sample(self.data)
        typical = float(np.quantile(np.abs(values), 0.5, method="lower"))
        self.unit = power_of_two(max(typical, largest / _WIDEST_RANGE) if typical else largest)
        self.data = tall.altered(operator.imul, self.data, 1 / self.unit)
        self.largest = largest / self.unit
        self.centre, self.spread = self._centre_and_spread(values / self.unit)

    def _first_infinity(self) -> tuple[int, int]:
        def first(rows: Any, top: int, transposed: bool) -> list[tuple[int, int]]:
            flags = namespace(rows).isinf(rows)
            if not (place := first_flagged(flags.T if transposed else flags)):
                return []
            return [(place[0], place[1] + top) if transposed else (place[0] + top, place[1])]

        places = tall.total(first, self.data, tall.first_rows(self.data), self.transposed)
        return min(places)

    def sample(self, values: Tall, size: int = _SAMPLE) -> Floats:
        """About `size` of those that are not NaN, from the same places however they are held."""
        whole = math.prod(self.shape)
        if whole > size and self.count < whole / 50:  # Most picks would miss.
            size = size * whole // self.count
        picked = tall.total(_picks, values, tall.first_rows(values), whole, size, combine=np.append)
        return np.asarray(picked)

    def _centre_and_spread(self, values: Floats) -> tuple[float, float]:
        centre = float(np.median(values))
        distances = np.abs(values - centre)
        spread = np.median(distances) or distances.mean() or abs(centre) or self.largest
        return centre, max(float(spread), 1e-10 * abs(centre))

    @property
    def fits_float32(self) -> bool:
        return self.largest < 1e12 and 1e-3 * max(abs(self.centre), 1e-6) < self.spread

    def start(self, precision: str) -> Tall:
        """A first guess at L: any offset, but 0 in empty rows and columns, as at the optimum."""
        first = np.where(self.column_counts, self.centre, 0).astype(precision)
        return tall.each(_guess, self.row_counts, first)

    def norm(self) -> float:
        gaps = self.count < math.prod(self.shape)
        return math.sqrt(tall.total(_sum_of_squares, self.data, gaps))

    def parameters(self, rank: Any) -> Any:
        """The degrees of freedom of a matrix of that rank, on the rows and columns with entries."""
        rows, columns = self._filled
        rank = np.minimum(rank, min(rows, columns))
        return rank * (rows + columns - rank)


def _counts(rows: Any, gaps: bool) -> tuple[Any, Any]:
    """The entries that are not missing, in each row and in each column."""
    xp, (height, width) = namespace(rows), rows.shape
    across = xp.full(height, width, dtype=xp.int64, device=rows.device)
    down = xp.full(width, height, dtype=xp.int64, device=rows.device)
    if not gaps:
        return across, down
    missing = xp.isnan(rows)
    return across - xp.count_nonzero(missing, axis=1), down - xp.count_nonzero(missing, axis=0)


def _zero_filled(rows: Any) -> Any:
    xp = namespace(rows)
    return xp.where(xp.isnan(rows), 0.0, rows)


def _sum_of_squares(rows: Any, gaps: bool) -> Any:
    xp = namespace(rows)
    flat = xp.reshape(_zero_filled(rows) if gaps else rows, (-1,))
    return flat @ flat


def _picks(rows: Any, top: int, whole: int, size: int) -> Any:
    xp = namespace(rows)
    flat = xp.reshape(rows, (-1,))
    if whole > size:
        places = np.random.default_rng(0).integers(whole, size=size) - top * rows.shape[1]
        if flat.shape[0] < whole:
            places = places[(places >= 0) & (places < flat.shape[0])]
        flat = xp.take(flat, devices.beside(rows, places))
    return flat[~xp.isnan(flat)]


def _guess(row_counts: Any, first: Any) -> Any:
    xp = namespace(first)
    guess = xp.empty((row_counts.shape[0], first.shape[0]), dtype=first.dtype, device=first.device)
    guess[...] = first
    guess[row_counts == 0] = 0
    return guess
