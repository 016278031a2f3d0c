"""A table of numbers whose rows and columns may have names."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats
from shrinkage.tables.identifiers import names_a_key
from shrinkage.tables.reading import cells
from shrinkage.tables.reading.header import Grid
from shrinkage.tables.reading.sheet import Dialect
from shrinkage.tables.reading.sources import read_grid, tidy, to_sheet
from shrinkage.tables.words import quoted


class Matrix(NamedTuple):
    """values: NaN where a cell is missing.
    corner: the name of the column of row names.
    notes: what was left out, and what was taken for names.
    """

    values: Floats
    row_names: list[str] | None
    column_names: list[str] | None
    corner: str
    notes: tuple[str, ...]


def read_matrix(source: Any, dialect: Dialect | None = None, header: bool | None = None) -> Matrix:
    """`header` says whether the first row holds names, where its cells leave that in doubt."""
    dialect = dialect or Dialect()
    label, grid = read_grid(source, dialect)
    if header is None:
        header = grid.header < 0 or _holds_names(grid.head[grid.header])
    if not header and grid.header >= 0:
        grid = _with_first_row(grid)
    sheet = to_sheet(label, grid, dialect, drop_blank=True)
    if not header:
        sheet = dataclasses.replace(sheet, rows=sheet.rows - 1)
    sheet = tidy(sheet, grid, (), strict=True)
    names, notes = list(sheet.columns), list(sheet.notes)

    corner, row_names = "", None
    labels = [n for n in names if sheet.kind(n) != "number" or (n == names[0] and _is_a_key(n))]
    if labels and len(sheet):
        corner, names = labels[0], [name for name in names if name not in labels]
        if sheet.kind(corner) == "number" and corner:
            notes.append(f"Column {corner!r} was taken to hold the row names.")
        if labels[1:]:
            notes.append(f"Left out as text: {quoted(labels[1:])}.")
        words, codes = sheet.levels(corner)
        row_names = [words[code] for code in codes]
    if not (len(sheet) and names):
        raise InputError(f"{label} holds no numbers. It needs rows of numbers below any names.")
    values = np.empty((len(sheet), len(names)), order="F")
    for place, name in enumerate(names):
        values[:, place] = sheet.values(name, "number")
    if names[-1].lower() in ("total", "grand total", "sum") and len(names) > 2:
        notes.append(f"Left out as the total of the others: column {names.pop()!r}.")
        values = values[:, :-1]
    if header and cells.is_number(names[-1]) and grid.header >= 0:
        notes.append(f"Row {grid.header + 1} was taken to hold the column names.")
    return Matrix(values, row_names, names if header else None, corner * header, tuple(notes))


def _holds_names(record: list[str]) -> bool:
    """Words are names, and so are whole numbers in order, such as years."""
    words = [
        word for word in map(cells.clean, record[1:] or record) if word.lower() not in cells.GAPS
    ]
    if not all(map(cells.is_number, words)):
        return 2 * sum(map(cells.is_number, words)) <= len(words)
    if len(words) < 2 or not all(word.isdecimal() for word in words):
        return False
    corner = cells.clean(record[0])
    if corner.isdecimal():
        counts_up = set(np.diff([float(word) for word in (corner, *words)])) == {1}
        return counts_up and (corner == "0" or len(corner) == 4 or len(words) > 4)
    steps = np.diff([float(word) for word in words])
    in_order = steps.min() > 0 and (not corner or np.ptp(steps) == 0)
    return bool(in_order) and not cells.is_number(corner)


def _with_first_row(grid: Grid) -> Grid:
    """The grid whose header is a row of data, under names that count its columns."""
    first = grid.head[grid.header] + [""] * grid.body.width
    columns = []
    for cell, column in zip(map(cells.clean, first), grid.body.get_columns(), strict=False):
        decimal = grid.usual_decimal or cells.decimal_shown(cell) or "."
        if column.dtype == pl.String:
            top = pl.Series([cell or None], dtype=pl.String)
        elif (value := cells.number(cell, decimal)) or cell.lower() in cells.GAPS:
            top = pl.Series([value[0] if value else np.nan if cell else None], dtype=pl.Float64)
        else:
            top, column = pl.Series([cell]), column.cast(pl.String).str.replace(r"\.", decimal)
        columns.append(top.append(column).alias(column.name))
    last = next(
        j for j in reversed(range(len(columns))) if columns[j].null_count() <= len(grid.body)
    )
    names = [str(place + 1) if place <= last else "" for place in range(len(columns))]
    body = pl.DataFrame(columns)
    return grid._replace(head=[*grid.head[: grid.header], names], body=body)


def _is_a_key(name: str) -> bool:
    times = ("year", "date", "day", "month", "week", "time", "timestamp")
    return names_a_key(name) or name.lower() in times
