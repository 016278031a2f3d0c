"""What each piece of a table shows of its columns, and the `Style` that they add up to."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from shrinkage.tables.reading import kinds
from shrinkage.tables.reading.sheet import Sheet, Style


class Clue(NamedTuple):
    """One column of one piece.

    sample: evenly spaced cells, from the `present` ones that are not empty.
    words: some cells that are no gaps, or None if all cells were plainly numbers.
    typed: the kind, if a Parquet file declares dates or categories.
    """

    sample: list[str]
    present: int
    words: list[str] | None
    mark: str | None = None
    order: str | None = None
    unit: str | None = None
    typed: kinds.Kind | None = None


def clues_of(sheet: Sheet) -> dict[str, Clue]:
    return {name: _clue(sheet, name, column) for name, column in sheet.columns.items()}


def _clue(sheet: Sheet, name: str, column: pl.Series) -> Clue:
    if not (column.dtype == pl.String or column.dtype.is_numeric()):
        return Clue([], 0, None, typed=sheet.kind(name))
    clue = Clue(kinds.sample(column), column.count(), None)
    if column.dtype != pl.String:
        fractions = any(float(cell) % 1 > 0 for cell in clue.sample)
        return clue._replace(mark=(sheet.usual_decimal or ".") if fractions else None)
    clue = clue._replace(words=list(kinds.sampled_words(column).elements()))
    if (kind := sheet.kind(name)) == "date":
        known = sheet.dialect.dates or (sheet.style and sheet.style.orders.get(name))
        return clue._replace(order=known or kinds.order_shown(column))
    if kind == "number":
        mark = sheet.dialect.decimal or kinds.decimal_shown(column)
        return clue._replace(mark=mark, unit=kinds.unit_shown(column))
    return clue


@dataclass
class _Sample:
    """Every `stride`-th cell of a column that grows, as nearly as the pieces' samples allow."""

    cells: list[str] = field(default_factory=list)
    stride: int = 1
    present: int = 0

    def add(self, clue: Clue) -> None:
        while self.present + clue.present > 2 * kinds.SAMPLE * self.stride:
            self.cells, self.stride = self.cells[::2], 2 * self.stride
        places = range(-self.present % self.stride, clue.present, self.stride)
        self.cells += [clue.sample[place * len(clue.sample) // clue.present] for place in places]
        self.present += clue.present


class Evidence:
    """The clues so far. For a notation, the first piece that shows one decides."""

    def __init__(self) -> None:
        self._samples: dict[str, _Sample] = defaultdict(_Sample)
        self._words: dict[str, list[str]] = {}
        self._marks: dict[str | None, dict[str, str]] = defaultdict(dict)
        self._orders: dict[str, str] = {}
        self._units: dict[str, str] = {}
        self._typed: dict[str, kinds.Kind] = {}

    def add(self, clues: dict[str, Clue], usual_decimal: str | None) -> None:
        notations = self._marks[usual_decimal], self._orders, self._units
        for name, clue in clues.items():
            self._samples[name].add(clue)
            if clue.typed:
                self._typed.setdefault(name, clue.typed)
            if clue.words is not None and not self._words.get(name):
                self._words[name] = clue.words
            for known, shown in zip(notations, (clue.mark, clue.order, clue.unit), strict=True):
                if shown:
                    known.setdefault(name, shown)

    def style(self) -> Style:
        found: dict[str, kinds.Kind] = dict.fromkeys(self._samples, "number")
        for name, words in self._words.items():
            found[name] = kinds.kind_of(
                kinds.words(self._samples[name].cells) or kinds.words(words)
            )
        marks = {}
        for usual, shown in self._marks.items():
            texts = {
                n: mark for n, mark in shown.items() if n in self._words and found[n] == "number"
            }
            if set(texts.values()) - {usual}:
                marks[usual] = texts
        return Style(found | self._typed, marks, dict(self._orders), dict(self._units))
