"""A tall array as blocks of rows that Dask keeps, on the workers if there is a cluster."""

import functools
import itertools
import operator
import sys
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from shrinkage.errors import InputError
from shrinkage.numerics.threads import serial_blas

Combine: TypeAlias = Callable[[Any, Any], Any]
_FAN_IN = 8


def is_dask(value: Any) -> bool:
    # Nothing can be Dask's before it is loaded, and in-memory use must not load it.
    dask = sys.modules.get("dask")
    return dask is not None and bool(dask.is_dask_collection(value))


@dataclass(frozen=True)
class Blocks:
    """`parts` holds one delayed or plain value for each block. No task writes to its inputs."""

    parts: Sequence[Any]
    heights: Sequence[int]

    @classmethod
    def of_array(cls, array: Any) -> "Blocks":
        """A Dask matrix of known chunks, read once as float64, with NaN where it is masked."""
        if array.numblocks[1] > 1:
            array = array.rechunk({0: "auto", 1: -1})
        sources = zip(array.to_delayed().ravel(), array.chunks[0], strict=True)
        kept = [(part, height, number) for number, (part, height) in enumerate(sources) if height]
        parts, heights, numbers = zip(*kept, strict=True)
        raw = cls(parts, heights)
        shapes = [(height, array.shape[1]) for height in heights]
        return raw.each(_loaded, (raw, cls(shapes, heights), cls(numbers, heights)))

    def as_array(self, *width: int) -> Any:
        import dask.array as da

        shapes = [(height, *width) for height in self.heights]
        pieces = zip(self.parts, shapes, strict=True)
        return da.concatenate([da.from_delayed(part, shape, np.float64) for part, shape in pieces])

    def first_rows(self) -> "Blocks":
        return Blocks([0, *itertools.accumulate(self.heights[:-1])], self.heights)

    def _tasks(self, function: Callable[..., Any], arguments: Sequence[Any]) -> list[Any]:
        places = [k for k, argument in enumerate(arguments) if isinstance(argument, Blocks)]
        whole = [None if isinstance(argument, Blocks) else argument for argument in arguments]
        task = _task(functools.partial(_apply, function, whole, places), function)
        return list(map(task, *(arguments[k].parts for k in places)))

    def each(self, function: Callable[..., Any], arguments: Sequence[Any]) -> "Blocks":
        from dask.base import persist

        return Blocks(persist(*self._tasks(function, arguments)), self.heights)

    def total(self, function: Callable[..., Any], arguments: Sequence[Any], add: Combine) -> Any:
        return _tree(self._tasks(function, arguments), add).compute()

    def each_and_total(
        self, function: Callable[..., Any], arguments: Sequence[Any]
    ) -> tuple["Blocks", Any]:
        from dask.base import persist

        pairs = self._tasks(function, arguments)
        sums = _tree([pair[1] for pair in pairs], operator.add)
        sums, *parts = persist(sums, *(pair[0] for pair in pairs))
        return Blocks(parts, self.heights), sums.compute()


def first_blocks(arguments: Sequence[Any]) -> Blocks | None:
    return next((argument for argument in arguments if isinstance(argument, Blocks)), None)


def _loaded(block: Any, shape: tuple[int, int], number: int) -> Any:
    if not isinstance(block, np.ndarray) or block.dtype.kind not in "biuf":
        held = f"{type(block).__name__} of {getattr(block, 'dtype', 'objects')}"
        raise InputError(f"Block {number} of P is a {held}. Use NumPy blocks of real numbers.")
    if block.shape != shape:
        raise InputError(
            f"Block {number} of P has shape {block.shape}, but its chunks say {shape}. "
            "Correct them."
        )
    return np.ascontiguousarray(np.ma.filled(block.astype(np.float64), np.nan))


def _task(call: Callable[..., Any], named_after: Callable[..., Any]) -> Any:
    from dask.delayed import delayed

    name = getattr(named_after, "__name__", "rows").strip("_<>")
    lazy = delayed(call, pure=False)
    return lambda *parts: lazy(*parts, dask_key_name=f"{name}-{uuid.uuid4().hex}")


@serial_blas
def _apply(function: Callable[..., Any], whole: list[Any], places: list[int], *parts: Any) -> Any:
    own = dict(zip(places, parts, strict=True))
    return function(*(own.get(k, argument) for k, argument in enumerate(whole)))


def _merged(add: Combine, *sums: Any) -> Any:
    if isinstance(sums[0], tuple):
        return tuple(functools.reduce(add, some) for some in zip(*sums, strict=True))
    return functools.reduce(add, sums)


def _tree(sums: list[Any], add: Combine) -> Any:
    """Workers add in a fixed order, so the driver gets one sum, and the same one every time."""
    merge = _task(functools.partial(_merged, add), _merged)
    while len(sums) > 1:
        sums = [merge(*sums[first : first + _FAN_IN]) for first in range(0, len(sums), _FAN_IN)]
    return sums[0]
