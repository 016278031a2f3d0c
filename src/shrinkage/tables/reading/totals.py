"""Rows that sum up others, as their label or their arithmetic shows."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from shrinkage.numerics.arrays import Flags, Indices
from shrinkage.tables.reading import cells
from shrinkage.tables.reading.figures import Figure, are_means, are_sums, figures_of, last_is_sum
from shrinkage.tables.reading.sheet import Sheet, refusal
from shrinkage.tables.words import numbered_rows

# Python and Polars both read these patterns.
_TOTAL = r"(?i)^\W*(grand|sub|overall)?\W*totals?\W*$"
_WORDS = (
    "sum|summe|gesamt|insgesamt|somme|totale|totaal|suma|all|overall"
    "|mean|average|avg|median|sd|std|stdev|min|max|count"
)
_SUMMARY = rf"(?i)^\W*(grand|sub|overall)?\W*totals?\b|\btotals?\W*$|^\W*({_WORDS})\W*$"
_FEWEST_OF_A_LEVEL, _MOST_LABELS = 20, 100_000
_DOUBT = (
    "may mark a total of other rows. Remove such rows or, if it is a level like any other, name "
    "the column in --categorical."
)


def could_label_a_total(text: str) -> bool:
    return bool(re.search(_SUMMARY, text))


class _Labels(NamedTuple):
    """The entries whose text in one column could announce a total.

    described: whether other text fills the first one's row, as for a company called Total.
    out_of_place: whether the column holds numbers or dates.
    """

    entries: Indices
    words: pl.Series
    described: bool
    out_of_place: bool


@dataclass(frozen=True, eq=False)
class Ledger:
    """What shows a table's totals. An entry is a row, or a run of rows that bear no label.

    rows: the number of each entry's first row.
    strict: whether a total would do harm. If so, a label that nothing confirms is refused, and a
        last row needs no label.
    """

    label: str
    rows: Indices
    labels: dict[str, _Labels]
    figures: dict[str, Figure]
    strict: bool

    @classmethod
    def of(cls, sheet: Sheet, categories: Collection[str], strict: bool) -> "Ledger":
        """categories: columns in which "Total" is known to be a level."""
        labels = {
            name: _Labels(
                rows,
                sheet.columns[name].gather(rows).cast(pl.String),
                _is_described(sheet, name, int(rows[0])),
                sheet.kind(name) != "category",
            )
            for name, rows in _labelled_rows(sheet).items()
            if name not in categories
        }
        return cls(sheet.label, sheet.rows, labels, figures_of(sheet), strict)

    def condensed(self) -> "Ledger":
        """With an entry of its own for only the last row, and the labels that are no level."""
        labels = {name: self._without_levels(found) for name, found in self.labels.items()}
        labels = {name: found for name, found in labels.items() if len(found.entries)}
        alone = np.concatenate([[len(self.rows) - 1], *(f.entries for f in labels.values())])
        starts = np.unique(np.concatenate([[0], alone, alone + 1]))[:-1]
        return Ledger(
            self.label,
            self.rows[starts],
            {n: f._replace(entries=starts.searchsorted(f.entries)) for n, f in labels.items()},
            {name: figure.condensed(starts) for name, figure in self.figures.items()},
            self.strict,
        )

    def _without_levels(self, found: _Labels) -> _Labels:
        """A word such as "Average" is a level, if it is common and its rows are no sums."""
        common = found.words.to_frame("word").select(pl.len().over("word") >= _FEWEST_OF_A_LEVEL)
        levels = (common.to_series() & ~found.words.str.contains(_TOTAL)).to_numpy()
        if not levels.any() or self._are_sums(found.entries[levels]).any():
            return found
        return found._replace(entries=found.entries[~levels], words=found.words.filter(~levels))

    def __add__(self, below: "Ledger") -> "Ledger":
        labels = dict(self.labels)
        for name, found in below.labels.items():
            found = found._replace(entries=found.entries + len(self.rows))
            if above := labels.get(name):
                entries = np.append(above.entries, found.entries)
                found = above._replace(entries=entries, words=pl.concat([above.words, found.words]))
            if len(found.entries) > _MOST_LABELS:
                raise refusal(self.label, self.rows[found.entries[0]], name, found.words[0], _DOUBT)
            labels[name] = found
        figures = {
            n: f.above(below.figures[n]) for n, f in self.figures.items() if n in below.figures
        }
        return Ledger(self.label, np.append(self.rows, below.rows), labels, figures, self.strict)

    def totals(self) -> Indices:
        """The numbers of the rows that are totals."""
        size, figures, doubts = len(self.rows), self.figures.values(), []
        totals = np.zeros(size, bool)
        for name, (entries, words, described, out_of_place) in self.labels.items():
            plain = words.str.contains(_TOTAL).to_numpy()
            at_end = entries == np.arange(size - len(entries), size)
            closing = at_end & words.is_unique().to_numpy() & (entries > 0)
            if closing.any():
                totals[entries] |= closing & (plain | out_of_place | are_means(figures, entries))
            totals[entries] |= self._are_sums(entries)
            # A mean vouches for the SD below it.
            totals[entries] |= closing & totals[entries[closing]].any()
            if self.strict and (len(entries) > 1 or not described):
                doubts.append((name, entries[plain], words.filter(plain)))
        for name, entries, words in doubts:
            if not totals[entries].all():
                first = int(totals[entries].argmin())
                raise refusal(self.label, self.rows[entries[first]], name, words[first], _DOUBT)
        if self.strict and not totals.any():
            totals[-1] = last_is_sum(figures)
        return self.rows[totals]

    def _are_sums(self, entries: Indices) -> Flags:
        return are_sums(self.figures.values(), entries, len(self.rows))


def note_on_totals(rows: Indices) -> str:
    return f"Left out as totals of other rows: {numbered_rows(rows)}."


def without_totals(sheet: Sheet, categories: Collection[str], strict: bool) -> Sheet:
    totals = Ledger.of(sheet, categories, strict).totals()
    return sheet.only(~np.isin(sheet.rows, totals), note_on_totals(totals))


def _is_described(sheet: Sheet, label: str, row: int) -> bool:
    texts = [c[row] for name, c in sheet.columns.items() if name != label and c.dtype == pl.String]
    return all(texts) and not all(map(cells.is_number, texts))


def _labelled_rows(sheet: Sheet) -> dict[str, Indices]:
    texts = {
        n: c for n, c in sheet.columns.items() if c.dtype in (pl.String, pl.Categorical, pl.Enum)
    }
    if not texts:
        return {}
    stacked = pl.concat([column.cast(pl.String) for column in texts.values()])
    # Plain words are found many times sooner than the pattern.
    likely = stacked.str.contains_any(["total", *_WORDS.split("|")], ascii_case_insensitive=True)
    found = likely.arg_true().filter(stacked.filter(likely).str.contains(_SUMMARY))
    places, rows = np.divmod(found.to_numpy(), len(sheet))
    names = list(texts)
    return {names[j]: rows[places == j].astype(np.intp) for j in np.unique(places)}
