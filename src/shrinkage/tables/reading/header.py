"""Find the row of column names among the first rows of a file."""

import itertools
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Indices
from shrinkage.tables.reading import cells

Records = Sequence[Sequence[str]]


class Grid(NamedTuple):
    """A file's cells, before its columns are named.

    head: the first rows as text, of which `header` holds the names.
    body: the rows below the header.
    usual_decimal: as in `Sheet`.
    short_rows: the numbers of the rows that end before the header does.
    skipped: how many rows lie between the header and the body, in a piece of a file.
    """

    head: list[list[str]]
    header: int
    body: pl.DataFrame
    usual_decimal: str | None = "."
    short_rows: Indices = np.empty(0, np.intp)
    skipped: int = 0


def names_found(record: Sequence[str], expected: Collection[str]) -> int:
    folded = cells.clean("\n".join(map(str.strip, record))).casefold().split("\n")
    return len({cells.clean(name).casefold() for name in expected}.intersection(folded))


def find_header(records: Records, expected: Collection[str]) -> int:
    """The position of the header. Titles, export details and group names above it are sparser."""
    filled = [sum(bool(cell.strip()) for cell in record) for record in records]
    wide = [row for row, count in enumerate(filled) if 2 * count > max(filled)]
    if named := [row for row in wide if names_found(records[row], expected)]:
        return max(named, key=lambda row: (names_found(records[row], expected), filled[row]))
    for row, below in itertools.pairwise(wide):
        fuller = filled[below] > filled[row] + (not records[row][0].strip())
        if not fuller or any(map(cells.is_number, records[below])):
            return row
    return wide[-1] if wide else 0


def note_on_title(header: int, records: Records) -> tuple[str, ...]:
    if not any(cell.strip() for record in records[:header] for cell in record):
        return ()
    return (f"The column names are in row {header + 1}. The rows above were left out.",)


def column_names(header: Sequence[str], is_empty: Sequence[bool], label: str) -> dict[int, str]:
    """The name at each position. An unnamed column must be empty, or the first: row labels."""
    names = {}
    for place, empty in enumerate(is_empty):
        name = cells.clean(header[place]) if place < len(header) else ""
        if not name and place and not empty:
            raise InputError(
                f"Column {place + 1} of {label} has no name. Name it in the header, and put quotes "
                "around any cell that holds the separator."
            )
        if name or not empty:
            names[place] = name
    if repeated := [name for name, times in Counter(names.values()).items() if times > 1]:
        raise InputError(f"{label} has several columns named {repeated[0]!r}. Rename them.")
    return names
