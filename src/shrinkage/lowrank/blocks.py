"""A tall array as blocks of rows that Dask keeps, on the workers if there is a cluster."""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from shrinkage.design.blocks import Place, naming, places, task, tree_reduce
from shrinkage.errors import InputError

Combine: TypeAlias = Callable[[Any, Any], Any]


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
        sources = zip(array.to_delayed().ravel(), places(array.chunks[0], what="P"), strict=True)
        parts, spots = zip(*((part, place) for part, place in sources if place.span), strict=True)
        raw = cls(parts, [height for height in array.chunks[0] if height])
        return raw.each(_loaded, (raw, cls(spots, raw.heights), array.shape[1]))

    def as_array(self, *width: int) -> Any:
        import dask.array as da

        shapes = [(height, *width) for height in self.heights]
        pieces = zip(self.parts, shapes, strict=True)
        return da.concatenate([da.from_delayed(part, shape, np.float64) for part, shape in pieces])

    def first_rows(self) -> "Blocks":
        return Blocks([0, *itertools.accumulate(self.heights[:-1])], self.heights)

    def _tasks(self, function: Callable[..., Any], arguments: Sequence[Any]) -> list[Any]:
        split = [k for k, argument in enumerate(arguments) if isinstance(argument, Blocks)]
        whole = [None if k in split else argument for k, argument in enumerate(arguments)]
        call = functools.partial(_apply, function, whole, split)
        return [task(call, *own) for own in zip(*(arguments[k].parts for k in split), strict=True)]

    def each(self, function: Callable[..., Any], arguments: Sequence[Any]) -> "Blocks":
        from dask.base import persist

        return Blocks(persist(*self._tasks(function, arguments)), self.heights)

    def total(self, function: Callable[..., Any], arguments: Sequence[Any], add: Combine) -> Any:
        return tree_reduce(functools.partial(_merged, add), self._tasks(function, arguments))

    def each_and_total(
        self, function: Callable[..., Any], arguments: Sequence[Any]
    ) -> tuple["Blocks", Any]:
        from dask.base import persist

        pairs = self._tasks(function, arguments)
        kept = persist(*(pair[k] for pair in pairs for k in (0, 1)))
        sums = tree_reduce(functools.partial(_merged, operator.add), list(kept[1::2]))
        return Blocks(kept[::2], self.heights), sums


def first_blocks(arguments: Sequence[Any]) -> Blocks | None:
    return next((argument for argument in arguments if isinstance(argument, Blocks)), None)


def _loaded(block: Any, place: Place, width: int) -> Any:
    shape = len(place.span or ()), width
    with naming(place):
        if not isinstance(block, np.ndarray) or block.dtype.kind not in "biuf":
            held = f"{type(block).__name__} of {getattr(block, 'dtype', 'objects')}"
            raise InputError(f"It is a {held}. Use NumPy blocks of real numbers.")
        if block.shape != shape:
            raise InputError(f"It has shape {block.shape}, not {shape}. Fix its source.")
    return np.ascontiguousarray(np.ma.filled(block.astype(np.float64), np.nan))


def _apply(function: Callable[..., Any], whole: list[Any], split: list[int], *parts: Any) -> Any:
    own = dict(zip(split, parts, strict=True))
    return function(*(own.get(k, argument) for k, argument in enumerate(whole)))


def _merged(add: Combine, first: Any, second: Any) -> Any:
    return tuple(map(add, first, second)) if isinstance(first, tuple) else add(first, second)
