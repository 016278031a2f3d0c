"""A table made ready to fit: its target, its encoded predictors, and what was left out."""

import dataclasses
import functools
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.tables import terms
from shrinkage.tables.encoding import ALONE, Encoding, Values
from shrinkage.tables.predictors import read_predictors
from shrinkage.tables.reading import Dialect, Sheet, read_sheet
from shrinkage.tables.reading.sources import is_file_name
from shrinkage.tables.words import counted

ColumnNames = str | Iterable[str] | None
_FEWEST_ROWS = 3


@dataclass(frozen=True, eq=False)
class Dataset:
    """source: the file's full path, or None.
    values: the predictors before encoding, one array for each column of `encoding`.
    kept: the names of the columns that no method may penalise or drop.
    notes: sentences on what was left out or filled in.
    ready: X, if `values` already lie side by side and need no encoding. It spares a copy.
    """

    source: str | None
    target: str
    y: Floats
    weights: Floats | None
    groups: Indices | None
    values: Values
    encoding: Encoding
    kept: frozenset[str]
    notes: tuple[str, ...]
    ready: Floats | None = None

    @functools.cached_property
    def X(self) -> Any:
        """The terms, encoded with what all rows teach: an array, or CSC."""
        return self.encoding.matrix(self.values) if self.ready is None else self.ready

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        return self.encoding.names()

    @property
    def term_columns(self) -> Indices:
        """For each term, the position in `encoding.columns` of its (first) column."""
        return self.encoding.features[self.encoding.terms[:, 0], 0]

    @property
    def kept_terms(self) -> Indices:
        kept = np.array([column.name in self.kept for column in self.encoding.columns])
        return np.flatnonzero(kept[self.term_columns] & (self.encoding.terms[:, 1] == ALONE))

    @property
    def target_variance(self) -> float:
        return float(np.cov(self.y - self.y[0], aweights=self.weights, ddof=0))

    @property
    def n_units(self) -> int:
        """How many rows or groups there are to deal into folds."""
        return len(self.y) if self.groups is None else len(np.unique(self.groups))

    @property
    def degree(self) -> int:
        return 1 if self.encoding.terms[-1, 1] == ALONE else 2

    def prepare(self, rows: Indices) -> Any:
        """X for all rows, encoded with only what `rows` teach: the hook of `cross_validate`."""
        weights = np.zeros(len(self.y))
        weights[rows] = 1 if self.weights is None else self.weights[rows]
        return self.encoding.learnt_from(self.values, weights).matrix(self.values)

    def preparation(self, labels: Indices) -> Callable[[Indices], Any] | None:
        """`prepare`, or None if every one of these folds would encode the table alike."""
        for column, values in zip(self.encoding.columns, self.values, strict=True):
            if column.kind == "category":
                some_fold = np.zeros(len(column.levels), np.intp)
                some_fold[values] = labels
                elsewhere = np.bincount(values, labels != some_fold[values], len(column.levels))
                if (column.shares[elsewhere == 0] > 0).any():
                    return self.prepare
            elif column.gaps:
                return self.prepare
        return None

    def with_reference_levels(self) -> "Dataset":
        """The same data without one level of each category, for a fit that penalises nothing."""
        columns = self.encoding.columns
        encoding = terms.plan(columns, self.values, self.degree, {c.name for c in columns})
        if len(encoding) == len(self.encoding):
            return self
        return dataclasses.replace(self, encoding=encoding)

    def only(self, rows: Indices) -> "Dataset":
        """Some rows, encoded with only what they teach."""
        weights = None if self.weights is None else self.weights[rows]
        values = [column[rows] for column in self.values]
        return dataclasses.replace(
            self,
            y=self.y[rows],
            weights=weights,
            groups=None if self.groups is None else self.groups[rows],
            values=values,
            ready=None,
            encoding=self.encoding.learnt_from(values, weights),
        )


def read_dataset(
    source: Any,
    target: str,
    *,
    exclude: ColumnNames = (),
    keep: ColumnNames = (),
    categorical: ColumnNames = (),
    weights: str | None = None,
    group: str | None = None,
    degree: int = 1,
    decimal: str | None = None,
    dates: str | None = None,
    sheet: str | None = None,
) -> Dataset:
    """Read a frame or a file, and encode it. `shrinkage.fit` describes the options."""
    if degree not in (1, 2):
        raise InputError(f"degree must be 1 or 2, not {degree!r}.")
    for role, name in (("target", target), ("weights", weights), ("group", group)):
        if not isinstance(name, str | int) and (name is not None or role == "target"):
            raise InputError(f"{role} must be the name of a column, not {type(name).__name__}.")
    dialect, declared = Dialect(decimal, dates, sheet), _listed(categorical)
    table = read_sheet(source, dialect, expected=[str(target)], text=declared, categories=declared)
    target = table.find(target)
    weights, group = (None if name is None else table.find(name) for name in (weights, group))
    excluded, kept, categories = (table.find_all(_listed(n)) for n in (exclude, keep, declared))
    roles = {target, weights, group}
    if clash := sorted(kept & (excluded | {target, weights})):
        raise InputError(
            f"{clash[0]!r} cannot be kept, since it is no predictor. Give it one role."
        )
    if target in (weights, group):
        raise InputError(f"{target!r} is the target, so it cannot weight or group the rows too.")

    table = _usable_rows(table, target, weights)
    w = None if weights is None else table.values(weights, "number")
    names = [name for name in table.columns if name in kept or name not in roles | excluded]
    columns, values, notes, block = read_predictors(table, names, categories, kept, w)
    notes = (*table.notes, *notes)
    if not columns:
        raise InputError(
            " ".join([f"{table.label} has no column to predict {target!r} from.", *notes])
        )
    encoding = terms.plan(columns, values, degree, kept)
    return Dataset(
        os.path.abspath(source) if is_file_name(source) and source != "-" else None,
        target,
        table.values(target, "number"),
        w,
        None if group is None else _groups(table, group),
        values,
        encoding,
        frozenset(kept),
        notes,
        block if len(encoding) == len(columns) else None,
    )


def _listed(names: ColumnNames) -> list[str]:
    return [names] if isinstance(names, str) else [] if names is None else list(map(str, names))


def _usable_rows(table: Sheet, target: str, weights: str | None) -> Sheet:
    if len(table) and (kind := table.kind(target)) != "number":
        example = next(word for word in reversed(table.levels(target)[0]) if word)
        content = "dates" if kind == "date" else "text"
        raise InputError(
            f"The target {target!r} is not numeric: it holds {content}, "
            f"such as {example[:40]!r}. Choose a column of numbers, or code this one as numbers."
        )
    known = ~np.isnan(table.values(target, "number"))
    table = table.only(known, f"Left out {counted(int((~known).sum()), 'row')} with no {target!r}.")
    if weights is not None:
        w = table.values(weights, "number")
        if (wrong := ~(w >= 0)).any():
            table.refuse(weights, int(wrong.argmax()), "is no weight. Use a number of 0 or more.")
        table = table.only(w > 0, f"Left out {counted(int((w == 0).sum()), 'row')} with no weight.")
    if len(table) < _FEWEST_ROWS:
        raise InputError(
            f"{table.label} has {counted(len(table), 'row')} with a value of {target!r}. "
            "A fit needs at least three rows."
        )
    return table


def _groups(table: Sheet, name: str) -> Indices:
    words, codes = table.levels(name)
    if "" in words:
        table.refuse(name, int((codes == 0).argmax()), "is no group. Give every row one.")
    return codes
