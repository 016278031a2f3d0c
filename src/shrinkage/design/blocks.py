"""Dask collections as lists of delayed blocks. Dask is imported only once a user passes one."""

import contextlib
import functools
import itertools
import math
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from shrinkage import inputs
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, spans
from shrinkage.numerics.threads import serial_blas

_MERGED_AT_ONCE = 16


class Place(NamedTuple):
    """Where a block lies along one axis. Its span is None while the lengths are unknown."""

    number: int
    span: range | None
    unit: str = "row"
    what: str = "X"

    def __str__(self) -> str:
        extent = f" ({self.unit}s {self.span[0]} to {self.span[-1]})" if self.span else ""
        return f"Block {self.number} of {self.what}{extent}"


def places(lengths: Sequence[int], unit: str = "row", what: str = "X") -> list[Place]:
    edges = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    return [Place(number, range(*ends), unit, what) for number, ends in enumerate(edges)]


@contextlib.contextmanager
def naming(place: Place) -> Iterator[None]:
    """Say in which block the input is bad."""
    try:
        yield
    except InputError as error:
        within = " Positions count within the block." if place.span is None else ""
        raise InputError(f"{place}: {error}{within}") from None


def delayed_blocks(collection: Any) -> list[Any]:
    # Optimising X and y apart would give each its own copy of the tasks that they share.
    parts = collection.to_delayed(optimize_graph=False)
    return list(parts.flat if isinstance(parts, np.ndarray) else parts)


def task(function: Callable[..., Any], *arguments: Any) -> Any:
    """A delayed call. A partial `function` is shipped as it is, and not searched for tasks."""
    from dask.delayed import delayed

    # Dask's own names would make each task a group of its own, which slows the scheduler.
    name = f"shrinkage-{uuid.uuid4().hex}"
    return delayed(_run, "shrinkage")(function, *arguments, dask_key_name=name)


@serial_blas
def _run(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def compute(tasks: Sequence[Any]) -> list[Any]:
    from dask.base import compute as compute_together

    return list(compute_together(*tasks))


def tree_reduce(merge: Callable[[Any, Any], Any], parts: list[Any]) -> Any:
    """Merge delayed parts where they are, in a fixed order, so that the answer repeats."""
    while len(parts) > 1:
        runs = spans(len(parts), _MERGED_AT_ONCE)
        parts = [task(functools.reduce, merge, parts[run]) for run in runs]
    return compute(parts)[0]


def known_lengths(collection: Any) -> tuple[int, ...] | None:
    lengths = getattr(collection, "chunks", [[math.nan]])[0]
    return None if math.isnan(sum(lengths)) else tuple(lengths)


def is_frame(collection: Any) -> bool:
    return not hasattr(collection, "chunks")


def width_and_names(X: Any) -> tuple[int, inputs.Names]:
    inputs.require_two_dimensions(X)
    if is_frame(X):
        return len(X.columns), tuple(map(str, X.columns))
    if math.isnan(X.shape[1]):
        raise InputError("The number of columns of X is unknown. Call X.compute_chunk_sizes().")
    return int(X.shape[1]), None


class Rows(NamedTuple):
    """One block. X keeps its own type of number, and has not been checked to be finite."""

    place: Place
    names: inputs.Names
    X: Any
    y: Floats
    weights: Floats | None
    labels: Any

    def require_finite(self) -> None:
        first = self.place.span.start if self.place.span else 0
        inputs.require_finite(self.X, "X", self.names, corner=(first, 0))
        inputs.require_finite(self.y, "y", corner=(first, 0))


class RowBlocks:
    """X split by rows, with y, the weights and the fold labels split to match."""

    def __init__(self, X: Any, y: Any, weights: Any = None, labels: Any = None) -> None:
        self.n_columns, self.names = width_and_names(X)
        if y is None:
            raise InputError("y is missing. Give one value for each row of X.")
        self._blocks = delayed_blocks(X if is_frame(X) else X.rechunk({1: -1}))
        self.lengths = known_lengths(X)
        if not self.n_columns or (self.lengths is not None and not sum(self.lengths)):
            raise InputError("X is empty. A fit needs at least one row and one column.")
        self._y, self._weights = self._split(y, "y"), self._split(weights, "sample_weight")
        self.label(labels)

    def label(self, labels: Any) -> None:
        self._labels = self._split(labels, "folds")

    def count_rows(self) -> int:
        """If the lengths of the blocks are unknown, this reads them."""
        if self.lengths is None:
            self.lengths = _lengths_of(self._blocks)
        return sum(self.lengths)

    def _split(self, values: Any, what: str) -> list[Any]:
        """A value for each row, in parts that match the blocks of X."""
        if values is None or (what == "sample_weight" and np.isscalar(values)):
            return [values] * len(self._blocks)
        if not inputs.is_dask(values):
            values = np.asarray(values) if what == "folds" else inputs.real_array(values, what)
            self._require_one_a_row(values.shape, what)
            return np.split(values, np.cumsum(self.lengths or ())[:-1])
        width = width_and_names(values)[0] if values.ndim == 2 else 1
        if values.ndim not in (1, 2) or width != 1:
            raise InputError(f"{what} must have one value for each row of X, in one column.")
        parts, lengths = delayed_blocks(values), known_lengths(values)
        unknown = lengths is None or self.lengths is None
        if len(parts) == len(self._blocks) and (unknown or lengths == self.lengths):
            return parts
        lengths = lengths or _lengths_of(parts)
        self._require_one_a_row((sum(lengths),), what)
        return _regrouped(parts, lengths, self._places())

    def _require_one_a_row(self, shape: tuple[int, ...], what: str) -> None:
        inputs.require_length(shape, what, self.count_rows(), "row")

    def _places(self) -> list[Place]:
        if self.lengths is None:
            return [Place(number, None) for number in range(len(self._blocks))]
        return places(self.lengths)

    def reduce(self, function: Callable[[Rows], Any], merge: Callable[[Any, Any], Any]) -> Any:
        """One pass: `function` of each block that has rows, merged. None if none has."""
        visit = functools.partial(_visit, function, self.n_columns, self.names)
        aligned = self._places(), self._blocks, self._y, self._weights, self._labels
        parts = [task(visit, *block) for block in zip(*aligned, strict=True)]
        return tree_reduce(functools.partial(_merge_present, merge), parts)


def _merge_present(merge: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    if left is None or right is None:
        return right if left is None else left
    with np.errstate(all="ignore"):  # The design explains sums that overflow.
        return merge(left, right)


def _visit(
    function: Callable[[Rows], Any], n_columns: int, names: inputs.Names, place: Place,
    X: Any, y: Any, weights: Any, labels: Any,
) -> Any:  # fmt: skip
    with naming(place):
        rows = X.shape[0] if place.span is None else len(place.span)
        if not (rows or X.shape[0] or len(y)):
            return None
        X, own_names = inputs.matrix(X, compact=True)
        if X.shape != (rows, n_columns):
            raise InputError(f"It has shape {X.shape}, not {(rows, n_columns)}. Fix its source.")
        if names is not None and own_names != names:
            raise InputError("Its columns differ from the frame's. Give every block the same.")
        if len(y) != rows:
            raise InputError(f"It has {rows} rows, but y's has {len(y)}. Partition the two alike.")
        if weights is not None:
            weights = inputs.row_weights(weights, rows, place.span.start if place.span else 0)
        return function(Rows(place, names, X, inputs.vector(y, "y", rows, "row"), weights, labels))


def _lengths_of(parts: list[Any]) -> tuple[int, ...]:
    return tuple(shape[0] for shape in compute([task(np.shape, part) for part in parts]))


def _regrouped(parts: list[Any], lengths: Sequence[int], wanted: list[Place]) -> list[Any]:
    edges, joined = np.cumsum([0, *lengths]), []
    for _, span, *_ in wanted:
        assert span is not None
        first = np.searchsorted(edges, span.start, "right") - 1
        last = np.searchsorted(edges, span.stop)
        cut = slice(span.start - int(edges[first]), span.stop - int(edges[first]))
        joined.append(task(_joined, parts[first:last], cut) if span else np.empty(0))
    return joined


def _joined(parts: list[Any], cut: slice) -> Any:
    return np.concatenate([np.asarray(part) for part in parts if len(part)])[cut]
