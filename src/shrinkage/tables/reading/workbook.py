"""One sheet of an Excel or OpenDocument workbook."""

import io
import zipfile
from collections.abc import Collection
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook

from shrinkage.errors import InputError
from shrinkage.tables.limits import require_room
from shrinkage.tables.reading.frames import cell_text
from shrinkage.tables.reading.header import Grid, find_header, names_found

_HEAD_ROWS = 30


def read_workbook(data: bytes, label: str, expected: Collection[str], chosen: str | None) -> Grid:
    try:
        if zipfile.is_zipfile(io.BytesIO(data)):
            require_room(
                sum(p.file_size for p in zipfile.ZipFile(io.BytesIO(data)).filelist), label
            )
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if chosen is not None and chosen not in book.sheet_names:
            raise InputError(f"{label} has no sheet {chosen!r}. Choose from {book.sheet_names}.")
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False)
            for name in ([chosen] if chosen else book.sheet_names)
        }
        heads = {name: _head(sheet) for name, sheet in sheets.items() if sheet.height}
        name = _pick(heads, expected, label)
        rows = sheets[name].to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{label} is not a workbook that can be read ({error}).") from None
    indent = (sheets[name].start or (0, 0))[1]
    head = [record[indent:] for record in heads[name]]
    header = find_header(head, expected)
    columns = list(zip(*rows[header:], strict=True))[indent:]
    body = pl.DataFrame({str(j): _series(column[1:]) for j, column in enumerate(columns)})
    return Grid(head, header, body)


def _head(sheet: Any) -> list[list[str]]:
    rows = sheet.to_python(skip_empty_area=False, nrows=sheet.start[0] + _HEAD_ROWS)
    return [list(map(cell_text, row)) for row in rows]


def _pick(heads: dict[str, list[list[str]]], expected: Collection[str], label: str) -> str:
    """The only sheet with cells, or else the only one with the expected columns."""
    if not heads:
        raise InputError(f"{label} is empty. It needs a row of column names, and rows of data.")
    found = {n: max(names_found(row, expected) for row in head) for n, head in heads.items()}
    names = [name for name in heads if found[name] == max(found.values())]
    if len(names) > 1:
        raise InputError(f"{label} has the sheets {names}. Choose one with --sheet.")
    return names[0]


def _series(values: tuple[Any, ...]) -> pl.Series:
    if all(type(value) in (float, int) or value == "" for value in values):
        return pl.Series(
            [None if value == "" else float(value) for value in values], dtype=pl.Float64
        )
    return pl.Series(list(map(cell_text, values)), dtype=pl.String)
