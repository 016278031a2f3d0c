"""Arrays with as many rows as P: in memory, on a device, or in blocks that Dask holds.

A function of such arrays is written for some of their rows, with the array API. It is given the
same rows of each, and every other argument whole. Small results are summed over the blocks.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from shrinkage.lowrank.blocks import Blocks, Combine, first_blocks
from shrinkage.numerics import devices

Tall: TypeAlias = Any


def _call(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    for argument in arguments:
        if devices.is_on_device(argument):
            return function(*(devices.beside(argument, other) for other in arguments))
    return function(*arguments)


def _on_host(sums: Any) -> Any:
    return tuple(map(devices.to_host, sums)) if isinstance(sums, tuple) else devices.to_host(sums)


def each(function: Callable[..., Any], *arguments: Any) -> Tall:
    """The tall array that the function returns."""
    blocks = first_blocks(arguments)
    return _call(function, arguments) if blocks is None else blocks.each(function, arguments)


def altered(function: Callable[..., None], array: Tall, *arguments: Any) -> Tall:
    """`array` once the function has written to it. Use only the result from then on."""
    if isinstance(array, Blocks):
        # Dask may run a task again, so its inputs must stay as they are.
        return each(lambda block, *rest: altered(function, block.copy(), *rest), array, *arguments)
    _call(function, (array, *arguments))
    return array


def reduced(function: Callable[..., Any], *arguments: Any, combine: Combine = operator.add) -> Any:
    """The sum of the function's small result, or of each in a tuple. It stays on a device."""
    blocks = first_blocks(arguments)
    if blocks is None:
        return _call(function, arguments)
    return blocks.total(function, arguments, combine)


def total(function: Callable[..., Any], *arguments: Any, combine: Combine = operator.add) -> Any:
    """`reduced`, on the host."""
    return _on_host(reduced(function, *arguments, combine=combine))


def each_and_total(function: Callable[..., Any], *arguments: Any) -> tuple[Tall, Any]:
    """`each` and `total` in one pass, for a function that returns one result for each."""
    blocks = first_blocks(arguments)
    if blocks is not None:
        return blocks.each_and_total(function, arguments)
    array, sums = _call(function, arguments)
    return array, _on_host(sums)


def first_rows(array: Tall) -> Any:
    """An argument that tells a function the number of the first row that it was given."""
    return array.first_rows() if isinstance(array, Blocks) else 0


def height(array: Tall) -> int:
    return sum(array.heights) if isinstance(array, Blocks) else int(array.shape[0])


def count(flags: Tall) -> int:
    return int(total(lambda some: devices.namespace(some).count_nonzero(some), flags))


def row_bands(rows: Any, least: int = 1) -> list[slice]:
    return devices.bands(rows, rows.shape[0], rows.shape[1], least)
