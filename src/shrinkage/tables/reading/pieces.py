"""Cut files into pieces of whole rows, which any thread or machine can read."""

import codecs
import functools
import gzip
import itertools
import math
import os
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import polars as pl

from shrinkage.errors import InputError
from shrinkage.tables import limits
from shrinkage.tables.reading import sources
from shrinkage.tables.reading.delimited import as_utf8, read_laid_out, require_layout
from shrinkage.tables.reading.header import Grid
from shrinkage.tables.reading.layout import Layout, row_ends
from shrinkage.tables.reading.sheet import Dialect

PIECE_BYTES = 2**23
_PARQUET_PIECES = 8  # Parquet is cheap to decode and dear to seek in, so its pieces are larger.
_OPENING_BYTES, _LONGEST_ROW = 2**22, 2**26
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class Piece(NamedTuple):
    """read: gives the cells, from the names of the columns to keep as text.
    share: how much of the file ends with this piece.
    """

    file: str
    read: Callable[[Collection[str]], Grid]
    first: bool = True
    last: bool = True
    share: float = 1.0


class _Span(NamedTuple):
    """Bytes that stay on disk until a worker wants them."""

    path: str
    file_size: int
    start: int
    size: int

    def __bytes__(self) -> bytes:
        with open(self.path, "rb") as stream:
            if os.fstat(stream.fileno()).st_size != self.file_size:
                raise OSError("its size changed while it was read")
            stream.seek(self.start)
            return stream.read(self.size)


def is_large(source: Any) -> bool:
    """Whether it is a folder, or a file that takes too much memory to be read whole."""
    if not sources.is_file_name(source) or (file := os.path.expanduser(source)) == "-":
        return False
    if not os.path.isfile(file):
        return os.path.isdir(file)
    size: float = os.path.getsize(file)
    with sources.reading(file), open(file, "rb") as raw:
        text = _unzipped(raw)
        opening = text.read(4096 if text is raw else _OPENING_BYTES)
        if not _can_be_cut(opening, text is not raw):
            return False
        size *= len(opening) / max(raw.tell(), 1)
    if sources.is_parquet(opening):
        with sources.reading_parquet(file):
            size = max(size, 8 * math.prod(sources.shape_of(_scan(file))))
    return size > limits.most_read_whole()


def pieces_of(file: str, dialect: Dialect, expected: Collection[str]) -> Iterator[Piece]:
    with sources.reading(file), open(file, "rb") as raw:
        text = _unzipped(raw)
        opening = text.read(4096)
        text.seek(0)
        if not _can_be_cut(opening, text is not raw):
            grid = sources.read_grid(file, dialect, expected)[1]
            yield Piece(file, functools.partial(_as_read, grid))
        elif sources.is_parquet(opening):
            yield from _parquet_pieces(file)
        else:
            if opening.startswith(_UTF16_MARKS):
                text = codecs.EncodedFile(text, "utf-8", "utf-16")
            yield from _text_pieces(file, raw, text, dialect, expected)


def _unzipped(raw: Any) -> Any:
    return gzip.open(raw) if raw.peek(2).startswith(sources.GZIP_MARK) else raw


def _can_be_cut(opening: bytes, zipped: bool) -> bool:
    workbook = opening.startswith(sources.WORKBOOK_MARKS)
    return not (workbook or (zipped and sources.is_parquet(opening)))


def _as_read(grid: Grid, text: Collection[str]) -> Grid:
    return grid


def _scan(file: str) -> pl.LazyFrame:
    return pl.scan_parquet(os.path.abspath(file), glob=False, hive_partitioning=False)


def _parquet_pieces(file: str) -> Iterator[Piece]:
    with sources.reading_parquet(file):
        n_rows, width = sources.shape_of(_scan(file))
    row_bytes = max(8 * width, os.path.getsize(file) // (n_rows or 1), 1)  # Text can be long.
    step = 1 + _PARQUET_PIECES * PIECE_BYTES // row_bytes
    for start in range(0, n_rows or 1, step):
        read = functools.partial(_read_parquet, os.path.abspath(file), file, start, step)
        stop = min(start + step, n_rows)
        yield Piece(file, read, not start, stop == n_rows, stop / (n_rows or 1))


def _read_parquet(path: str, label: str, start: int, size: int, text: Collection[str]) -> Grid:
    with sources.reading(label):
        os.stat(path)  # A worker that lacks the file must not call it damaged.
    with sources.reading_parquet(label):
        return sources.frame_grid(_scan(path).slice(start, size).collect())._replace(skipped=start)


def _text_pieces(
    file: str, raw: Any, text: Any, dialect: Dialect, expected: Collection[str]
) -> Iterator[Piece]:
    """`text` is `raw` itself, or what it decompresses or decodes to."""
    data = text.read(_OPENING_BYTES)
    newline = b"\n" if b"\n" in data else b"\r"
    whole_lines = data[: data.rfind(newline) + 1] if len(data) == _OPENING_BYTES else data
    opening = as_utf8(whole_lines, file)
    layout = require_layout(opening, file, expected)
    lines = re.compile(rb"(?:[^\r\n]*(?:\r\n?|\n|\Z)){%d}|" % layout.skipped)
    header, start = next(lines.finditer(opening))[0], next(lines.finditer(data)).end()
    decimal = dialect.decimal or layout.decimal()
    # A wide table's sums are large, so each must serve many rows.
    length = PIECE_BYTES * min(1 + layout.width**2 // 250_000, 8)
    size, rows, rest = os.fstat(raw.fileno()).st_size, 0, b""
    for block, last in _blocks(data[start:], text, length):
        data = rest + block
        ends = row_ends(data, layout.separator, newline)
        cut = len(data) if last else int(ends[-1]) + 1 if len(ends) else 0
        if len(rest := data[cut:]) > _LONGEST_ROW:
            raise InputError(
                f"{file}, row {layout.header + 2 + rows + len(ends)}, opens a quote that never "
                "closes, or is too long for a row. Correct it."
            )
        if cut or last:
            body = _Span(os.path.abspath(file), size, start, cut) if text is raw else data[:cut]
            read = functools.partial(_read_text, file, header, body, layout, decimal, rows)
            share = (start + cut if text is raw else raw.tell()) / size
            yield Piece(file, read, not rows, last, share)
        start, rows = start + cut, rows + len(ends)


def _blocks(opening: bytes, text: Any, length: int) -> Iterator[tuple[bytes, bool]]:
    """Blocks, and whether each is the last. That one is never short, so it has all footnotes."""
    read = (opening[start : start + length] for start in range(0, len(opening), length))
    block = b""
    for ahead in itertools.chain(read, iter(lambda: text.read(length), b"")):
        if min(len(block), len(ahead)) < length:
            block += ahead
        else:
            yield block, False
            block = ahead
    yield block, True


def _read_text(
    label: str,
    header: bytes,
    body: _Span | bytes,
    layout: Layout,
    decimal: str | None,
    skipped: int,
    text: Collection[str],
) -> Grid:
    with sources.reading(label):
        data = header + as_utf8(bytes(body), label)
    return read_laid_out(data, layout, label, text, decimal, skipped)
