"""From a file name, standard input or a frame to a `Sheet`."""

import contextlib
import gzip
import io
import math
import os
import sys
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Flags
from shrinkage.tables.limits import FEWER, require_room
from shrinkage.tables.reading.delimited import read_delimited
from shrinkage.tables.reading.extra_rows import without_footnotes, without_units
from shrinkage.tables.reading.frames import frame_columns
from shrinkage.tables.reading.header import Grid, column_names, note_on_title
from shrinkage.tables.reading.sheet import Dialect, Sheet
from shrinkage.tables.reading.totals import without_totals

GZIP_MARK = b"\x1f\x8b"
WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_CHUNK = 2**26
_SAVE_IT = "Save it as a file, which fit and predict can stream."


def is_file_name(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def read_sheet(
    source: Any,
    dialect: Dialect | None = None,
    *,
    expected: Collection[str] = (),
    text: Collection[str] = (),
    categories: Collection[str] = (),
    strict: bool = True,
) -> Sheet:
    """The observations in a table, without its title, blank rows, totals and footnotes.

    expected: names that help to find the separator, the header and the sheet.
    text: columns to keep as they are written, even if they look like numbers.
    categories: columns in which "Total" is a level.
    strict: False when a row too many does no harm. A frame then keeps every row.
    """
    dialect = dialect or Dialect()
    label, grid = read_grid(source, dialect, expected, text)
    if grid.header < 0:
        sheet = to_sheet(label, grid, dialect, drop_blank=False)
        if not strict:
            return sheet
    else:
        # With one column, a blank line between others is a missing value.
        sheet = to_sheet(label, grid, dialect, drop_blank=strict or grid.body.width > 1)
    return tidy(sheet, grid, sheet.find_all(categories), strict)


def check_dialect(dialect: Dialect) -> None:
    if dialect.decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be '.' or ',', not {dialect.decimal!r}.")
    if dialect.dates not in (None, "dmy", "mdy"):
        raise InputError(f"The order of dates must be dmy or mdy, not {dialect.dates!r}.")


def read_grid(
    source: Any, dialect: Dialect, expected: Collection[str] = (), text: Collection[str] = ()
) -> tuple[str, Grid]:
    """How messages name the source, and its cells. The content tells the format, not the name."""
    check_dialect(dialect)
    if not is_file_name(source):
        return "The frame", frame_grid(source)
    label = "Standard input" if os.fspath(source) == "-" else os.fspath(source)
    data = _read_bytes(os.fspath(source), label)
    if is_parquet(data):
        return label, frame_grid(_read_parquet(data, label))
    if data.startswith(WORKBOOK_MARKS):
        from shrinkage.tables.reading.workbook import read_workbook

        return label, read_workbook(data, label, expected, dialect.sheet)
    return label, read_delimited(data, label, expected, text, dialect.decimal)


def is_parquet(opening: bytes) -> bool:
    return opening.startswith(b"PAR1") and b"\0" in opening[:4096]


@contextlib.contextmanager
def reading(label: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {label}: {cause}. Check the name and the file.") from None


@contextlib.contextmanager
def reading_parquet(label: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{label} is a damaged Parquet file ({cause}). Export it again.") from None


def _read_bytes(name: str, label: str) -> bytes:
    with reading(label):
        if name == "-":
            data = _read_stream(sys.stdin.buffer, label)
        else:
            file = Path(name).expanduser()
            require_room(file.stat().st_size, label)
            with file.open("rb") as stream:
                data = stream.read() if file.is_file() else _read_stream(stream, label)
        if data.startswith(GZIP_MARK):
            return _read_stream(gzip.open(io.BytesIO(data)), label, FEWER)
        return data


def _read_stream(stream: Any, label: str, remedy: str = _SAVE_IT) -> bytes:
    data = io.BytesIO()
    while data.write(stream.read(_CHUNK)):
        require_room(data.tell(), label, remedy)
    return data.getvalue()


def _read_parquet(data: bytes, label: str) -> pl.DataFrame:
    with reading_parquet(label):
        lazy = pl.scan_parquet(io.BytesIO(data))
        require_room(8 * math.prod(shape_of(lazy)), label)
        return lazy.collect()


def shape_of(lazy: pl.LazyFrame) -> tuple[int, int]:
    return lazy.select(pl.len()).collect().item(), len(lazy.collect_schema())


def frame_grid(frame: Any) -> Grid:
    """A frame's names stand in no row, so its header is at −1."""
    names, columns = frame_columns(frame)
    return Grid([names], -1, pl.DataFrame(columns))


def to_sheet(
    label: str, grid: Grid, dialect: Dialect, drop_blank: bool, last: bool = True
) -> Sheet:
    """Blank rows that end the table go in any case, if this is its `last` piece."""
    body, header = grid.body, grid.head[grid.header]
    if not body.width:
        raise InputError(f"{label} has no columns.")
    unnamed = [j for j in range(body.width) if j >= len(header) or not header[j].strip()]
    empty = {j for j in unnamed if _blank_cells(body.to_series(j)).all()}
    names = column_names(header, [j in empty for j in range(body.width)], label)
    columns = body.get_columns()
    rows = np.arange(len(body)) + grid.skipped + (grid.header + 2 if grid.header >= 0 else 0)
    notes = note_on_title(max(grid.header, 0), grid.head)
    named = {name: columns[j] for j, name in names.items()}
    sheet = Sheet(label, named, rows, dialect, notes, grid.usual_decimal)
    if grid.header < 0 or not (drop_blank or last):
        return sheet
    blank = np.ones(len(body), bool)
    for column in columns:
        if not (blank := blank & _blank_cells(column)).any():
            break
    return sheet.only(~(blank if drop_blank else np.logical_and.accumulate(blank[::-1])[::-1]))


def _blank_cells(column: pl.Series) -> Flags:
    if column.dtype == pl.String:
        return (column.str.strip_chars() == "").fill_null(True).to_numpy()
    return column.is_null().to_numpy()


def tidy(sheet: Sheet, grid: Grid, categories: Collection[str], strict: bool) -> Sheet:
    if len(sheet):
        sheet = without_totals(without_footnotes(without_units(sheet)), categories, strict)
    return with_whole_rows(sheet, grid)


def with_whole_rows(sheet: Sheet, grid: Grid) -> Sheet:
    if len(sheet.columns) > 1 and len(short := sheet.rows[np.isin(sheet.rows, grid.short_rows)]):
        raise InputError(
            f"{sheet.label}, row {short[0]}, has fewer cells than the header. Complete the row, or "
            "remove it."
        )
    return sheet
