"""Array types and small helpers shared by every layer."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]
_Array = TypeVar("_Array", bound=NDArray[Any])

EPS = 2.0**-52

# glibc recycles freed blocks only up to the size of the largest it has seen freed (32 MB at most).
# Until then, page faults take a third of a mid-sized fit. This one is never touched.
np.empty(30 * 2**20, np.uint8)


def read_only(array: _Array) -> _Array:
    """A view that cannot be written to."""
    view = array.view()
    view.setflags(write=False)
    return view


def spans(length: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover range(length)."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def with_room(array: _Array, used: int, needed: int, limit: int, axes: int = 1) -> _Array:
    """`array`, or a larger one with the same first `used` entries, on its first `axes` axes."""
    if needed <= len(array):
        return array
    # An odd multiple of eight keeps rows from sharing cache sets.
    roomy = needed + max(min(needed + 64, 384), needed // 6)
    capacity = max(needed, min(limit, roomy // 16 * 16 + 8))
    larger: Any = np.empty((capacity,) * axes + array.shape[axes:], array.dtype)
    kept = (slice(used),) * axes
    larger[kept] = array[kept]
    return larger


def column_dots(left: Floats, right: Floats) -> Floats:
    """The dot product of each column of `left` with the same column of `right`."""
    return np.einsum("ij,ij->j", left, right)


def ratio(top: Floats, bottom: Floats | float) -> Floats:
    """top / bottom, and 0 where the bottom is 0."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom != 0)


def geometric_grid(first: float, last: float, count: int) -> Floats:
    return first * (last / first) ** (np.arange(count) / max(count - 1, 1))
