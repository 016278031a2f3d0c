"""What the first lines of a CSV file show: its separator, its header and its kinds of cells."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from shrinkage.numerics.arrays import Indices
from shrinkage.tables.reading import cells
from shrinkage.tables.reading.header import find_header, names_found

HEAD_BYTES = 2**16
_HEAD_ROWS, _FEWEST_HEAD_ROWS, _CELLS_ASKED = 100, 12, 300
_SEPARATORS = "\t;|,"  # On a tie the first wins, since commas also occur inside numbers.
_PLAIN = re.compile(r"-?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?", re.A)


class Layout(NamedTuple):
    """head: the first rows, of which `header` holds the names.
    skipped: the lines up to the end of the header.
    """

    separator: str
    head: list[list[str]]
    header: int
    skipped: int

    @property
    def sample(self) -> list[list[str]]:
        return self.head[self.header + 1 :]

    @property
    def width(self) -> int:
        return max(map(len, self.head[self.header :]))

    def decimal(self) -> str | None:
        """The decimal mark, if the separator and the sample allow only one."""
        marks = {"." if self.separator == "," else None}
        for mark in ".,":
            marked = (cell for row in self.sample for cell in row if mark in cell)
            marks.update(map(cells.decimal_shown, itertools.islice(marked, _CELLS_ASKED)))
        marks.discard(None)
        return marks.pop() if len(marks) == 1 else None

    def plain_columns(self, text: Collection[str], decimal: str) -> dict[int, str | None]:
        """The columns of bare numbers that `text` does not name, each with its word for a gap."""
        as_text = {cells.clean(n).casefold() for whole in text for n in (whole, *whole.split(","))}
        columns = itertools.zip_longest(*self.sample, fillvalue="")
        other_mark, plain = "," if decimal == "." else ".", {}
        for place, (name, column) in enumerate(zip(self.head[self.header], columns, strict=False)):
            words = set(itertools.filterfalse(_PLAIN.fullmatch, column))
            if (
                all(word.lower() in cells.MISSING for word in words)
                and len(words - {""}) < 2
                and any(column)
                and other_mark not in "".join(column)
                and cells.clean(name).casefold() not in as_text
            ):
                plain[place] = max(words, default="") or None
        return plain


def records(data: bytes, separator: str) -> Any:
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def row_ends(data: bytes, separator: str, newline: bytes) -> Indices:
    """The positions of the line ends that lie outside quotes."""
    codes = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(codes == ord(newline))
    if b'"' not in data:
        return ends
    quotes = np.flatnonzero(codes == ord('"'))
    openers = quotes[::2]
    if not np.isin(codes[openers[openers > 0] - 1], list(b'"\r\n' + separator.encode())).all():
        # A quote within a cell, as in 5" pipe, opens nothing.
        quoted = rb'(?<![^\r\n%b]) *+"(?:[^"]++|"")*+"?' % re.escape(separator.encode())
        quotes = np.array([cell.span() for cell in re.finditer(quoted, data)], np.intp).ravel()
    return ends[quotes.searchsorted(ends, "right") % 2 == 0]


def find_layout(data: bytes, expected: Collection[str]) -> Layout | None:
    """None if the file starts with no cell at all."""
    present = [mark for mark in _SEPARATORS if mark.encode() in data[:HEAD_BYTES] or mark == ","]
    heads = {separator: _head(data, separator) for separator in present}
    separator = max(heads, key=lambda mark: _fitness(heads[mark][0], expected))
    head, lines = heads[separator]
    if not any(cell.strip() for record in head for cell in record):
        return None
    header = find_header(head, expected)
    return Layout(separator, head, header, lines[header])


def _head(data: bytes, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each ends."""
    reader, head, lines, size = records(data, separator), [], [], 0
    try:
        for record in itertools.islice(reader, _HEAD_ROWS):
            head.append(record)
            lines.append(reader.line_num)
            size += sum(map(len, record))
            if size > HEAD_BYTES and len(head) >= _FEWEST_HEAD_ROWS:
                break
    except csv.Error:  # Under the wrong separator, a wide line is one overlong cell.
        pass
    return head, lines


def _fitness(head: list[list[str]], expected: Collection[str]) -> tuple[int, float]:
    """How well a separator splits the first rows: into the expected names, and evenly."""
    rows = [record for record in head if record]
    if not rows:
        return -1, 0
    widths = Counter(map(len, rows))
    even = max((times for width, times in widths.items() if width > 1), default=0) / len(rows)
    named = max(names_found(record, expected) for record in rows[:_FEWEST_HEAD_ROWS])
    return named, even or 0.5  # A single column beats a separator that few rows have.
