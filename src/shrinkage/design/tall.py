"""Tall data in Dask blocks. One pass leaves the moments of each fold, and fits run on those."""

import functools
import operator
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from shrinkage import inputs
from shrinkage.design.base import Design, Setup
from shrinkage.design.blocks import RowBlocks, Rows
from shrinkage.design.compact import CompactDesign
from shrinkage.design.factor import FactorDesign
from shrinkage.design.precomputed import Moments
from shrinkage.design.reduction import reduce_rows
from shrinkage.design.sparse import SparseDesign
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices

MOST_COLUMNS = 5000
_MOST_FOLDS = 1000
_MOST_ENTRIES = 2**26  # In the moments of all folds.

# The distinct labels of a block's rows, and the position of each row's label among them.
Labeller = Callable[[Rows], tuple[list[Any], Indices]]
ByLabel = dict[Any, Moments]


class TallData:
    """`parts` are the moments of each fold that has weight, in the order of the folds' labels."""

    def __init__(
        self, blocks: RowBlocks, labeller: Labeller | None = None, factor: bool = False
    ) -> None:
        if blocks.n_columns > MOST_COLUMNS:
            raise InputError(
                f"X has {blocks.n_columns} columns, and moments hold up to {MOST_COLUMNS}. "
                "Fit from a Dask array of known shape that is split by columns."
            )
        self.blocks, self._labeller, self._lock = blocks, labeller, threading.Lock()
        self.parts = self._read(factor)
        self._refined = self.parts if factor else None

    def _read(self, factor: bool) -> list[Moments]:
        found = self.blocks.reduce(functools.partial(_reduce, self._labeller, factor), _merge)
        if found is None:
            raise InputError("X is empty. A fit needs at least one row and one column.")
        if not found:
            raise InputError(inputs.NO_WEIGHT)
        try:
            return [found[label] for label in sorted(found)]
        except TypeError:
            raise InputError("folds has labels of different kinds. Use one kind.") from None

    def refined(self) -> list[Moments]:
        """The parts with QR factors. The first call reads the data again, for every fold."""
        with self._lock:
            if self._refined is None:
                again = self._read(factor=True)
                self._require_the_same(again)
                self._refined = again
            return self._refined

    def _require_the_same(self, again: list[Moments]) -> None:
        if len(again) != len(self.parts) or not all(map(_agree, self.parts, again)):
            raise InputError(
                "A second read of X and y gave other data than the first. Seed or store them, "
                "and leave their files alone during a fit."
            )


class Scaling(NamedTuple):
    """What a block needs to see its own rows of the whole design's Z and response."""

    setup: Setup
    total_weight: float
    center: Floats
    multipliers: Floats
    y_center: tuple[float, float]  # A data point and an offset.

    def design_of(self, rows: Rows) -> Design:
        kind = SparseDesign if inputs.is_sparse(rows.X) else CompactDesign
        design = kind(rows.X, rows.y, rows.weights, self.setup)
        design.center, design.multipliers = self.center, self.multipliers
        design.root_shares = np.sqrt(design.row_weights / self.total_weight)
        design._response = design.root_shares * (rows.y - self.y_center[0] - self.y_center[1])
        return design


class TallDesign(FactorDesign):
    """All rows of `data`, or all but one fold's, whose `moments` the caller has added up."""

    def __init__(
        self, data: TallData, moments: Moments, setup: Setup, held_out: int | None = None
    ) -> None:
        def refined() -> Moments:
            kept = (part for fold, part in enumerate(data.refined()) if fold != held_out)
            return functools.reduce(operator.add, kept)

        super().__init__(moments, setup, refined)
        self.blocks = data.blocks if held_out is None else None

    def scaling(self) -> Scaling:
        y_center = (self.y_origin, self.y_offset) if self.setup.fit_intercept else (0.0, 0.0)
        return Scaling(self.setup, self.total_weight, self.center, self.multipliers, y_center)


def _agree(first: Moments, second: Moments) -> bool:
    moved = (first.origin - second.origin) + (first.offset - second.offset)
    blur = 1e-6 * np.sqrt(first.covariance.diagonal()) + 1e-14 * np.abs(first.origin)
    return first.n_rows == second.n_rows and bool((np.abs(moved) <= blur).all())


def _reduce(labeller: Labeller | None, factor: bool, rows: Rows) -> ByLabel:
    labels, folds = ([0], None) if labeller is None else labeller(rows)
    _require_few_folds(len(labels), rows.X.shape[1])
    parts = reduce_rows(rows.X, rows.y, rows.weights, folds, rows.names, factor)
    if not all(part is not None and np.isfinite(part.covariance).all() for part in parts):
        rows.require_finite()
    return {label: part for label, part in zip(labels, parts, strict=True) if part is not None}


def _merge(left: ByLabel, right: ByLabel) -> ByLabel:
    merged = left | {key: left[key] + part if key in left else part for key, part in right.items()}
    if merged:
        _require_few_folds(len(merged), len(next(iter(merged.values())).origin) - 1)
    return merged


def _require_few_folds(count: int, columns: int) -> None:
    most = min(_MOST_FOLDS, _MOST_ENTRIES // columns**2)
    if count > most:
        raise InputError(
            f"With {columns} columns, blocks can be reduced to the moments of {most} folds, and "
            f"there are {count} or more. Use fewer folds."
        )
