"""The first pass over a streamed table: its rows, its groups, and how to encode its columns."""

import functools
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats
from shrinkage.tables import predictors
from shrinkage.tables.encoding import Column, Values
from shrinkage.tables.limits import MOST_TERMS
from shrinkage.tables.reading import Sheet
from shrinkage.tables.reading.stream import Stream
from shrinkage.tables.roles import Roles, notes_on_rows
from shrinkage.tables.tallies import LevelTally, NumberTally


@dataclass
class _Tallies:
    """sizes: the usable rows of each piece.
    columns: a tally for each predictor, or None for one that is known to be an identifier.
    """

    sizes: list[int] = field(default_factory=list)
    lacking: Counter[str] = field(default_factory=Counter)
    groups: set[str] = field(default_factory=set)
    columns: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def sum(cls, parts: Iterable["_Tallies"]) -> "_Tallies":
        whole = cls()
        for part in parts:
            whole.sizes += part.sizes
            whole.lacking.update(part.lacking)
            whole.groups |= part.groups
            for name, tally in part.columns.items():
                if (known := whole.columns.setdefault(name, tally)) is not tally:
                    whole.columns[name] = known and tally and known.merged(tally)
        return whole


@dataclass(frozen=True)
class Survey:
    """sizes: the usable rows of each piece.
    telling: for each column, a few values that pass for all of them.
    """

    roles: Roles
    sizes: list[int]
    groups: list[str]
    columns: list[Column]
    telling: Values
    notes: tuple[str, ...]

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)


def survey_of(stream: Stream, roles: Roles, listed: Collection[str] = ()) -> Survey:
    """listed: categories whose levels are wanted, however much they look like identifiers."""
    wanted = roles.kept | roles.categories
    listed = {*listed, *wanted}
    for attempt in stream.attempts(functools.partial(_usable, roles)):
        whole = _Tallies.sum(attempt(functools.partial(_tally, roles, listed)))
    n_rows = sum(whole.sizes)
    roles.require_rows(stream.label, n_rows)
    tallies = {name: whole.columns.get(name) for name in roles.predictors}
    found = {
        name: tally.column(name, name in wanted, n_rows) if tally else predictors.IDENTIFIERS
        for name, tally in tallies.items()
    }
    if unlisted := [name for name, column in found.items() if column is None]:
        for name in unlisted:
            if name in listed or whole.columns[name].n_levels > MOST_TERMS:
                raise InputError(
                    f"Column {name!r} has more levels than the limit of {MOST_TERMS:,} terms. "
                    "Name it in --exclude."
                )
        stream.passes += 1
        return survey_of(stream, roles, {*listed, *unlisted})
    columns = [column for column in found.values() if isinstance(column, Column)]
    left_out = {name: why for name, why in found.items() if isinstance(why, str)}
    notes = (*stream.notes, *notes_on_rows(whole.lacking), *predictors.notes_on(columns, left_out))
    roles.require_columns(stream.label, columns, notes)
    telling = [getattr(tallies[column.name], "telling", np.zeros(1)) for column in columns]
    return Survey(roles, whole.sizes, sorted(whole.groups), columns, telling, notes)


def _usable(roles: Roles, table: Sheet) -> Sheet:
    return roles.usable(table)[0]


def _tally(roles: Roles, listed: Collection[str], table: Sheet) -> _Tallies:
    table, lacking = roles.usable(table)
    tallies = _Tallies([len(table)], Counter(lacking))
    if len(table):
        weights = roles.weights_of(table)
        for name in roles.predictors:
            tallies.columns[name] = _tally_column(table, name, roles, name in listed, weights)
        if roles.group is not None:
            tallies.groups.update(roles.groups_of(table)[0])
    return tallies


def _tally_column(
    table: Sheet, name: str, roles: Roles, listed: bool, weights: Floats | None
) -> NumberTally | LevelTally | None:
    declared = name in roles.categories
    wanted = declared or name in roles.kept
    if not (name or wanted):
        return None
    assert table.style is not None
    if declared or (kind := table.style.kinds[name]) == "category":
        return LevelTally.of(table, name, declared, listed, weights)
    values = predictors.numbers_of(table, name, kind, wanted)
    return None if values is None else NumberTally.of(name, kind, values, weights)
