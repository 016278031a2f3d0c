"""A table made ready to fit: its target, its encoded predictors, and what was left out."""

import dataclasses
import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from shrinkage.design import make_design
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.tables import terms
from shrinkage.tables.encoding import ALONE, Encoding, Values
from shrinkage.tables.predictors import read_predictors
from shrinkage.tables.reading import Sheet
from shrinkage.tables.reading.sources import is_file_name
from shrinkage.tables.roles import Request, notes_on_rows

_RESIDUALS_KEPT = 2000


@dataclass(frozen=True, eq=False)
class Outline:
    """What is known of a table's terms, whether or not its rows are at hand.

    source: the file's full path, or None.
    values: the predictors before encoding, one array for each column of `encoding`. They are those
        of all rows in a `Dataset`, and otherwise a telling few.
    kept: the names of the columns that no method may penalise or drop.
    notes: sentences on what was left out or filled in.
    """

    source: str | None
    target: str
    values: Values
    encoding: Encoding
    kept: frozenset[str]
    notes: tuple[str, ...]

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
    def degree(self) -> int:
        return 1 if self.encoding.terms[-1, 1] == ALONE else 2

    def fields(self) -> dict[str, Any]:
        """The arguments that a subclass shares."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(Outline)}

    def with_reference_levels(self) -> Self:
        """The same data without one level of each category, for a fit that penalises nothing."""
        columns = self.encoding.columns
        names = {column.name for column in columns}
        encoding = terms.plan(columns, self.values, self.degree, names, n_rows=0)
        if len(encoding) == len(self.encoding):
            return self
        return dataclasses.replace(self, encoding=encoding)


@dataclass(frozen=True, eq=False)
class Dataset(Outline):
    """ready: X, if `values` already lie side by side and need no encoding. It spares a copy."""

    y: Floats
    weights: Floats | None
    groups: Indices | None
    ready: Floats | None = None

    @functools.cached_property
    def X(self) -> Any:
        """The terms, encoded with what all rows teach: an array, or CSC."""
        return self.encoding.matrix(self.values) if self.ready is None else self.ready

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def target_variance(self) -> float:
        return float(np.cov(self.y - self.y[0], aweights=self.weights, ddof=0))

    @property
    def n_units(self) -> int:
        """How many rows or groups there are to deal into folds."""
        return len(self.y) if self.groups is None else len(np.unique(self.groups))

    @property
    def multipliers(self) -> Floats:
        """What standardises each term."""
        return make_design(self.X, self.y, True, True, self.weights).multipliers

    def sampled(self) -> tuple[Any, Floats]:
        """The terms and the target of the rows whose residuals are drawn."""
        rows = sampled_rows(self.n_rows)
        return self.X[rows], self.y[rows]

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


def sampled_rows(n_rows: int) -> Indices:
    return np.random.default_rng(0).choice(n_rows, min(n_rows, _RESIDUALS_KEPT), False)


def dataset_of(table: Sheet, request: Request, source: Any) -> Dataset:
    """From a table that is held whole."""
    roles = request.roles(table)
    table, unusable = roles.usable(table)
    roles.require_rows(table.label, len(table))
    w = roles.weights_of(table)
    columns, values, notes, block = read_predictors(
        table, roles.predictors, roles.categories, roles.kept, w
    )
    notes = (*table.notes, *notes_on_rows(unusable), *notes)
    roles.require_columns(table.label, columns, notes)
    encoding = terms.plan(columns, values, request.degree, roles.kept, len(table))
    return Dataset(
        source=full_path(source),
        target=roles.target,
        values=values,
        encoding=encoding,
        kept=roles.kept,
        notes=notes,
        y=table.values(roles.target, "number"),
        weights=w,
        groups=None if roles.group is None else roles.groups_of(table)[1],
        ready=block if len(encoding) == len(columns) else None,
    )


def full_path(source: Any) -> str | None:
    named = is_file_name(source) and source != "-"
    return os.path.abspath(os.path.expanduser(source)) if named else None
