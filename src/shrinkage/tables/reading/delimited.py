"""CSV and its relatives. The first lines give the layout, and Polars reads the rest."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Indices
from shrinkage.tables.reading import cells
from shrinkage.tables.reading.header import find_header, names_found

_SEPARATORS = "\t;|,"  # On a tie the first wins, since commas also occur inside numbers.
_HEAD_ROWS, _FEWEST_HEAD_ROWS, _HEAD_BYTES = 100, 12, 2**16
_PLAIN = re.compile(r" *-?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.A)


class Grid(NamedTuple):
    """A file's cells, before its columns are named.

    head: the first rows as text, of which `header` holds the names.
    body: the rows below the header.
    short_rows: the numbers of the rows that end before the header does.
    """

    head: list[list[str]]
    header: int
    body: pl.DataFrame
    usual_decimal: str | None = "."
    short_rows: Indices = np.empty(0, np.intp)


def read_delimited(
    data: bytes, label: str, expected: Collection[str], text: Collection[str], decimal: str | None
) -> Grid:
    """Columns that are plainly numbers come as floats, unless named in `text`; the rest as text."""
    data = _utf8(data, label)
    try:
        heads = {separator: _head(data, separator) for separator in _SEPARATORS}
        separator = max(heads, key=lambda mark: _fitness(heads[mark], expected))
        head, lines = heads[separator]
        if not any(cell.strip() for record in head for cell in record):
            raise InputError(f"{label} is empty. It needs a row of column names, and rows of data.")
        header = find_header(head, expected)
        sample, width = head[header + 1 :], max(map(len, head[header:]))
        shown = next(filter(None, map(cells.decimal_shown, itertools.chain(*sample))), None)
        # Text such as "1,2,3" shows nothing, but one decimal comma anywhere rules out floats.
        if any(cells.decimal_shown(c) == "," for c in itertools.chain(*sample) if "," in c):
            shown = ","
        usual = "." if separator == "," or shown == "." else None
        floats: list[int] = []
        if (decimal or shown or usual) == ".":
            floats = _plain_columns(head[header], sample, text)
        body = _read_regular(data, separator, lines[header], width, floats, sample)
        if body is not None:
            return Grid(head, header, body, usual)
        body, short_rows = _read_irregular(data, separator, header, len(head[header]), label)
        return Grid(head, header, body, usual, short_rows)
    except csv.Error as error:
        raise InputError(
            f"{label} is not a table ({error}). Check that its quotes close."
        ) from None


def _utf8(data: bytes, label: str) -> bytes:
    if not data.isascii():
        from charset_normalizer import from_bytes

        encodings = ["utf_8", "utf_16", "cp1252"]
        found = from_bytes(data, cp_isolation=encodings, threshold=1e9, preemptive_behaviour=False)
        data = str(found.best()).encode() if found else b"\0" * 8
    if data.count(b"\0", 0, 256) > 3:
        raise InputError(f"{label} is not a table that can be read. Save it as CSV in UTF-8.")
    return data


def _reader(data: bytes, separator: str) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _head(data: bytes, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each ends."""
    if separator != "," and data.find(separator.encode(), 0, _HEAD_BYTES) < 0:
        return [], []
    reader, records, lines, size = _reader(data, separator), [], [], 0
    try:
        for record in itertools.islice(reader, _HEAD_ROWS):
            records.append(record)
            lines.append(reader.line_num)  # type: ignore[attr-defined]
            size += sum(map(len, record))
            if size > _HEAD_BYTES and len(records) >= _FEWEST_HEAD_ROWS:
                break
    except csv.Error:  # Under the wrong separator, a wide line is one overlong cell.
        return records, lines
    return records, lines


def _fitness(
    head: tuple[list[list[str]], list[int]], expected: Collection[str]
) -> tuple[int, float]:
    """How well a separator splits the first rows: into the expected names, and evenly."""
    records = [record for record in head[0] if record]
    if not records:
        return -1, 0
    widths = Counter(map(len, records))
    even = max((times for width, times in widths.items() if width > 1), default=0) / len(records)
    named = max(names_found(record, expected) for record in records[:_FEWEST_HEAD_ROWS])
    return named, even or (0.5 if widths.keys() == {1} else 0)


def _plain_columns(header: list[str], sample: list[list[str]], text: Collection[str]) -> list[int]:
    kept_as_text = {
        cells.clean(name).casefold() for whole in text for name in (whole, *whole.split(","))
    }
    columns = itertools.zip_longest(*sample, fillvalue="")
    return [
        place
        for place, (name, column) in enumerate(zip(header, columns, strict=False))
        if cells.clean(name).casefold() not in kept_as_text
        and any(column)
        and all(_PLAIN.fullmatch(cell) or cell.lower() in cells.MISSING for cell in column)
    ]


def _read_regular(
    data: bytes,
    separator: str,
    skipped: int,
    width: int,
    floats: list[int],
    sample: list[list[str]],
) -> pl.DataFrame | None:
    """The body, or None unless the file is strict CSV with rows of one length."""
    opening = data[:_HEAD_BYTES]
    # Polars takes text that starts with "x^" to be compressed.
    if re.search(rb'\r[^\n]|[,;|\t] +"', opening) or opening.startswith(b"x^"):
        return None

    def read(floats: Collection[int], gaps: Collection[str]) -> pl.DataFrame | None:
        schema = {str(j): pl.Float64 if j in floats else pl.String for j in range(width)}
        try:
            return pl.read_csv(
                data, has_header=False, separator=separator, skip_lines=skipped, schema=schema,
                null_values={str(j): gap for j in floats for gap in gaps} or None,
            )  # fmt: skip
        except pl.exceptions.PolarsError:
            return None

    words = {
        row[j] for row in sample for j in floats if j < len(row) and row[j].lower() in cells.MISSING
    }
    body = read(set(floats), gaps := sorted(words - {""})[:1]) if floats else None
    if body is None or (gaps and body.select(pl.all_horizontal(pl.all().is_null()).any()).item()):
        body = read((), ())  # A stray word, or a row of gaps that must not pass for a blank one.
    if body is None or body[:, -1].null_count() == 0:
        return body
    # Polars pads a short row in silence. The count of separators shows whether there may be one.
    start = sum(map(len, itertools.islice(io.BytesIO(data), skipped)))
    inside = body.select(pl.col(pl.String).str.count_matches(separator, literal=True).sum())
    between = data.count(separator.encode(), start) - sum(inside.row(0) if inside.width else ())
    blank_end = max(0, data[len(data[-64:].rstrip()) - 64 :].count(b"\n") - 1)
    return body if between == (width - 1) * (len(body) - blank_end) else None


def _read_irregular(
    data: bytes, separator: str, header: int, width: int, label: str
) -> tuple[pl.DataFrame, Indices]:
    """Python's reader is slower, but bears stray quotes and shows each row's length."""
    batches, short_rows = [], []
    schema = {str(j): pl.String for j in range(width)}
    numbered = itertools.islice(enumerate(_reader(data, separator), 1), header + 1, None)
    while batch := list(itertools.islice(numbered, 1 + 2**20 // width)):
        for row, record in batch:
            if any(cell.strip() for cell in record[width:]):
                raise InputError(
                    f"{label}, row {row}, has {len(record)} cells, but the header has {width}. Put "
                    f"quotes around any cell that holds {separator!r}, such as a number."
                )
            if len(record) < width:
                short_rows.append(row)
            record[:] = record[:width] + [""] * (width - len(record))
        batches.append(pl.DataFrame([record for _, record in batch], schema, orient="row"))
    body = pl.concat(batches) if batches else pl.DataFrame(schema=schema)
    swallowed = len(body) and any("\n" in cell for cell in body.row(-1))
    if swallowed and data.count(b'"') % 2:
        raise InputError(f"{label}, row {row}, opens a quote that never closes. Remove it.")
    return body, np.array(short_rows, np.intp)
