"""Which of a table's columns can predict, and their values."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats
from shrinkage.tables import identifiers
from shrinkage.tables.encoding import Column, Values
from shrinkage.tables.reading import Sheet, cells
from shrinkage.tables.words import quoted

_FEWEST_ROWS_PACKED = 10_000


class Predictors(NamedTuple):
    """block: `values` side by side, if they are all numbers that lie in one array."""

    columns: list[Column]
    values: Values
    notes: tuple[str, ...]
    block: Floats | None


def read_predictors(
    table: Sheet,
    names: list[str],
    categories: Collection[str],
    kept: Collection[str],
    weights: Floats | None,
) -> Predictors:
    numeric = [
        name
        for name in names
        if table.columns[name].dtype.is_numeric()
        and not (name in categories or identifiers.names_a_key(name))
    ]
    table, block = table.packed(numeric) if len(table) > _FEWEST_ROWS_PACKED else (table, None)
    columns, values, left_out = [], [], {}
    for name in names:
        found = _read_column(table, name, name in categories, name in kept)
        if isinstance(found, str):
            left_out[name] = found
        else:
            columns.append(found[0].learnt_from(found[1], weights))
            values.append(found[1])
    notes = (*_notes_on_left_out(left_out), *_notes_on_encoding(columns))
    whole = [column.name for column in columns] == numeric
    return Predictors(columns, values, notes, block if whole else None)


def _read_column(
    table: Sheet, name: str, declared: bool, kept: bool
) -> tuple[Column, NDArray[Any]] | str:
    """A predictor and its values, or why the column is none."""
    kind = "category" if declared else table.kind(name)
    wanted = declared or kept
    if not (name or wanted):
        return "identifiers"
    if kind != "category":
        try:
            values = table.values(name, kind, "; or name the column in --categorical or --exclude")
        except InputError:
            if wanted or not identifiers.names_a_key(name):
                raise
            return "identifiers"  # Keys such as 1001, 1002, A17 need not all be numbers.
        if not wanted and kind == "number" and identifiers.numbers_are_identifiers(name, values):
            return "identifiers"
        missing = np.isnan(values)
        if missing.all() or (values[0] == values[1] and (values == values[0]).all()):
            return "empty" if missing[0] else "constant"
        return Column(name, kind, gaps=bool(missing.any())), values

    words, codes = table.levels(name)
    meanings = [
        None if not w or (not declared and w.lower() in cells.MISSING) else w for w in words
    ]
    levels = [word for word in meanings if word is not None] + [None] * (None in meanings)
    if len(levels) == 1:
        return "constant" if levels[0] else "empty"
    if not wanted and identifiers.levels_are_identifiers(len(levels), len(table)):
        return "identifiers"
    places = {level: place for place, level in enumerate(levels)}
    return Column(name, kind, levels=tuple(levels)), np.array([places[m] for m in meanings])[codes]


def _notes_on_left_out(reasons: dict[str, str]) -> Iterable[str]:
    for reason in sorted(set(reasons.values())):
        yield f"Left out as {reason}: {quoted([n for n in reasons if reasons[n] == reason])}."


def _notes_on_encoding(columns: list[Column]) -> Iterable[str]:
    if gaps := [column.name for column in columns if column.gaps]:
        yield f"Missing values were filled with the mean, and flagged, in {quoted(gaps)}."
    if gaps := [column.name for column in columns if None in column.levels[-1:]]:
        yield f"Missing cells count as a level of their own in {quoted(gaps)}."
    if dated := [column.name for column in columns if column.kind == "date"]:
        yield f"Dates count days since 1970-01-01 in {quoted(dated)}."
