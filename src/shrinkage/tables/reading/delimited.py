"""CSV and its relatives. The first lines give the layout, and Polars reads the rest."""

import csv
import io
import itertools
import re
from collections.abc import Collection

import numpy as np
import polars as pl

from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Indices
from shrinkage.tables.reading.header import Grid
from shrinkage.tables.reading.layout import HEAD_BYTES, Layout, find_layout, records, row_ends

_CELLS_PER_BATCH = 2**20


def read_delimited(
    data: bytes, label: str, expected: Collection[str], text: Collection[str], decimal: str | None
) -> Grid:
    data = as_utf8(data, label)
    return read_laid_out(data, require_layout(data, label, expected), label, text, decimal)


def require_layout(data: bytes, label: str, expected: Collection[str]) -> Layout:
    if (layout := find_layout(data, expected)) is None:
        raise InputError(f"{label} is empty. It needs a row of column names, and rows of data.")
    return layout


def read_laid_out(
    data: bytes,
    layout: Layout,
    label: str,
    text: Collection[str],
    decimal: str | None,
    skipped: int = 0,
) -> Grid:
    """Columns that are plainly numbers come as floats, unless named in `text`; the rest as text."""
    data, layout = _without_padding(data, layout)
    decimal = decimal or layout.decimal()
    # Polars reads 1.234 with a decimal point, whatever it is told.
    safe = decimal == "." or not re.search(rb"\.\d{3}(?!\d)", data)
    floats = layout.plain_columns(text, decimal or ".") if safe else {}
    body = _read_regular(data, layout, floats, decimal == ",")
    short_rows = np.empty(0, np.intp)
    try:
        if body is None:
            body, short_rows = _read_irregular(data, layout, label, skipped)
    except csv.Error as error:
        raise InputError(f"{label} is no table ({error}). Check that its quotes close.") from None
    body = _with_floats(body, floats, decimal == ",")
    return Grid(layout.head, layout.header, body, decimal, short_rows, skipped)


def _with_floats(body: pl.DataFrame, floats: Collection[int], decimal_comma: bool) -> pl.DataFrame:
    """After a read as text, all at once, the columns that hold only bare numbers after all."""
    columns = body.get_columns()
    texts = [j for j in floats if columns[j].dtype == pl.String]
    if not texts:
        return body
    cells = pl.all().str.replace(",", ".", literal=True) if decimal_comma else pl.all()
    numbers = body[:, texts].select(cells.cast(pl.Float64, strict=False))
    for place, column in zip(texts, numbers.get_columns(), strict=True):
        if column.null_count() == columns[place].null_count():
            columns[place] = column
    return pl.DataFrame(columns)


def as_utf8(data: bytes, label: str) -> bytes:
    if not (readable := data.isascii()):
        from charset_normalizer import from_bytes

        encodings = ["utf_8", "utf_16", "cp1252"]
        found = from_bytes(data, cp_isolation=encodings, threshold=1e9, preemptive_behaviour=False)
        # Valid UTF-8 is UTF-8, though â‚¬ may score better than € as text.
        best = min(found, key=lambda match: match.encoding != "utf_8", default="")
        data, readable = str(best).encode(), bool(found)
    if not readable or data.count(b"\0", 0, 256) > 3:
        raise InputError(f"{label} is not a table that can be read. Save it as CSV in UTF-8.")
    return data


def _without_padding(data: bytes, layout: Layout) -> tuple[bytes, Layout]:
    """Numbers with spaces after them would have to be read as text, which is slower."""
    mark = re.escape(layout.separator.encode())
    if not re.search(rb"\d +" + mark, data[:HEAD_BYTES]) or b'"' in data:
        return data, layout
    head = [[cell.rstrip(" ") for cell in record] for record in layout.head]
    return re.sub(rb" (?<!  ) *(?=[\r\n]|" + mark + b")", b"", data), layout._replace(head=head)


def _read_regular(
    data: bytes, layout: Layout, floats: dict[int, str | None], decimal_comma: bool
) -> pl.DataFrame | None:
    """The body, or None unless the file is strict CSV with rows of one length."""
    if not layout.sample:
        return None
    opening = data[:HEAD_BYTES]
    # Polars takes text that starts with "x^" to be compressed.
    if re.search(rb'\r[^\n]|[,;|\t] +"', opening) or opening.startswith(b"x^"):
        return None

    def read(floats: dict[int, str | None]) -> pl.DataFrame | None:
        schema = {str(j): pl.Float64 if j in floats else pl.String for j in range(layout.width)}
        try:
            return pl.read_csv(
                data, has_header=False, separator=layout.separator, skip_lines=layout.skipped,
                schema=schema, decimal_comma=decimal_comma and bool(floats),
                null_values={str(j): gap for j, gap in floats.items() if gap} or None,
            )  # fmt: skip
        except pl.exceptions.PolarsError:
            return None

    body = read(floats) if floats else None
    if body is None or (any(floats.values()) and _has_empty_row(body)):
        body = read({})  # A stray word, or a row of NA that must not pass for a blank one.
    return None if body is None or _may_have_short_rows(data, layout, body) else body


def _has_empty_row(body: pl.DataFrame) -> bool:
    return bool(body.select(pl.all_horizontal(pl.all().is_null()).any()).item())


def _may_have_short_rows(data: bytes, layout: Layout, body: pl.DataFrame) -> bool:
    """Polars pads a short row in silence, but the count of separators gives it away."""
    if not body[:, -1].null_count():
        return False
    start = sum(map(len, itertools.islice(io.BytesIO(data), layout.skipped)))
    quoted = body.select(pl.col(pl.String).str.count_matches(layout.separator, literal=True).sum())
    found = data.count(layout.separator.encode(), start) - sum(
        quoted.row(0) if quoted.width else ()
    )
    blank_lines = len(re.compile(rb"\n *\r?(?=\n)").findall(data, start - 1))
    return found != (body.width - 1) * (len(body) - blank_lines)


def _read_irregular(
    data: bytes, layout: Layout, label: str, skipped: int
) -> tuple[pl.DataFrame, Indices]:
    """Python's reader is slower, but bears stray quotes and shows each row's length."""
    width, batches, short_rows = len(layout.head[layout.header]), [], []
    schema = {str(j): pl.String for j in range(width)}
    numbered = enumerate(records(data, layout.separator), 1 + skipped)
    below = itertools.islice(numbered, layout.header + 1, None)
    while batch := list(itertools.islice(below, 1 + _CELLS_PER_BATCH // width)):
        for row, record in batch:
            if any(cell.strip() for cell in record[width:]):
                raise InputError(
                    f"{label}, row {row}, has {len(record)} cells, but the header has {width}. "
                    f"Name each column, and put quotes around cells that hold {layout.separator!r}."
                )
            if len(record) < width:
                short_rows.append(row)
            record[:] = [cell or None for cell in record[:width]] + [None] * (width - len(record))
        batches.append(pl.DataFrame([record for _, record in batch], schema, orient="row"))
    body = pl.concat(batches) if batches else pl.DataFrame(schema=schema)
    swallowed = len(body) and any("\n" in (cell or "") for cell in body.row(-1))
    if swallowed and len(data) not in row_ends(data + b"\n", layout.separator, b"\n"):
        raise InputError(f"{label}, row {row}, opens a quote that never closes. Remove it.")
    return body, np.array(short_rows, np.intp)
