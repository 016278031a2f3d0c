"""Which of a table's columns can predict, and their values."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.tables import identifiers
from shrinkage.tables.encoding import Column, Values
from shrinkage.tables.reading import Sheet, cells
from shrinkage.tables.reading.kinds import Kind
from shrinkage.tables.words import quoted

IDENTIFIERS = "identifiers"
_FEWEST_ROWS_PACKED, _FEWEST_PLAIN_KEYS = 10_000, 1000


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
    packs = numeric and len(table) > _FEWEST_ROWS_PACKED
    table, block = table.packed(numeric) if packs else (table, None)
    columns, values, left_out = [], [], {}
    for name in names:
        found = _read_column(table, name, name in categories, name in kept)
        if isinstance(found, str):
            left_out[name] = found
        else:
            columns.append(found[0].learnt_from(found[1], weights))
            values.append(found[1])
    notes = notes_on(columns, left_out)
    whole = [column.name for column in columns] == numeric
    return Predictors(columns, values, notes, block if whole else None)


def _read_column(
    table: Sheet, name: str, declared: bool, kept: bool
) -> tuple[Column, NDArray[Any]] | str:
    """A predictor and its values, or why the column is none."""
    kind = "category" if declared else table.kind(name)
    wanted = declared or kept
    if not (name or wanted):
        return IDENTIFIERS
    values: Any
    if kind == "category":
        if not wanted and plainly_keys(table.columns[name]):
            return IDENTIFIERS
        levels, values = levels_of(table, name, declared)
        column = judge_levels(name, wanted, levels, len(table))
    elif (values := numbers_of(table, name, kind, wanted)) is None:
        return IDENTIFIERS
    else:
        column = judge_numbers(name, kind, wanted, values, len(table))
    return column if isinstance(column, str) else (column, values)


def numbers_of(table: Sheet, name: str, kind: Kind, wanted: bool) -> Floats | None:
    """None for keys such as 1001, 1002, A17, which need not all be numbers."""
    try:
        return table.values(name, kind, "; or name the column in --categorical or --exclude")
    except InputError:
        if wanted or not identifiers.names_a_key(name):
            raise
        return None


def plainly_keys(column: pl.Series) -> bool:
    """Whether a long column is nearly all distinct. That is known sooner than its levels are."""
    if len(column) < _FEWEST_PLAIN_KEYS:
        return False
    n_levels = column.cast(pl.String).str.strip_chars().n_unique()
    return identifiers.levels_are_identifiers(n_levels, len(column))


def levels_of(table: Sheet, name: str, declared: bool) -> tuple[list[str | None], Indices]:
    """The levels in order, with None last for missing cells, and which of them each row has."""
    words, codes = table.levels(name)
    meanings = [
        None if not w or (not declared and w.lower() in cells.MISSING) else w for w in words
    ]
    levels = [word for word in meanings if word is not None] + [None] * (None in meanings)
    return levels, positions(meanings, levels)[codes]


def positions(some: Iterable[str | None], levels: Iterable[str | None]) -> Indices:
    places = {level: place for place, level in enumerate(levels)}
    return np.array([places[level] for level in some], np.intp)


def judge_numbers(
    name: str, kind: Kind, wanted: bool, values: Floats, n_rows: int, repeats: bool = False
) -> Column | str:
    """The predictor, or why it is none. `values` may be a telling few, if `repeats` is given."""
    counted = kind == "number" and not wanted
    if counted and identifiers.numbers_are_identifiers(name, values, n_rows, repeats):
        return IDENTIFIERS
    missing = np.isnan(values)
    if missing.all() or (values[0] == values[-1] and (values == values[0]).all()):
        return "empty" if missing[0] else "constant"
    return Column(name, kind, gaps=bool(missing.any()))


def judge_levels(name: str, wanted: bool, levels: list[str | None], n_rows: int) -> Column | str:
    if len(levels) == 1:
        return "constant" if levels[0] else "empty"
    if not wanted and identifiers.levels_are_identifiers(len(levels), n_rows):
        return IDENTIFIERS
    return Column(name, "category", levels=tuple(levels))


def notes_on(columns: list[Column], left_out: dict[str, str]) -> tuple[str, ...]:
    return (*_notes_on_left_out(left_out), *_notes_on_encoding(columns))


def _spelt_alike(levels: Iterable[str | None]) -> list[str]:
    """The first levels that differ only in letter case, spacing or a final full stop."""
    spellings: dict[str, list[str]] = {}
    for level in filter(None, levels):
        spellings.setdefault("".join(level.casefold().split()).rstrip("."), []).append(level)
    return next((alike for alike in spellings.values() if len(alike) > 1), [])


def _notes_on_left_out(reasons: dict[str, str]) -> Iterable[str]:
    for reason in sorted(set(reasons.values())):
        yield f"Left out as {reason}: {quoted([n for n in reasons if reasons[n] == reason])}."


def _notes_on_encoding(columns: list[Column]) -> Iterable[str]:
    if gaps := [column.name for column in columns if column.gaps]:
        yield f"Missing values were filled with the mean, and flagged, in {quoted(gaps)}."
    if gaps := [column.name for column in columns if None in column.levels[-1:]]:
        yield f"Missing cells count as a level of their own in {quoted(gaps)}."
    for column in columns:
        if alike := _spelt_alike(column.levels):
            yield (
                f"In {column.name!r}, {quoted(alike)} count as different levels. If they mean the "
                "same, spell them the same."
            )
    if dated := [column.name for column in columns if column.kind == "date"]:
        yield f"Dates count days since 1970-01-01 in {quoted(dated)}."
