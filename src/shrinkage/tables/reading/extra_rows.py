"""Rows that are no observations: units, totals of other rows, and notes below the table."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from shrinkage.numerics.arrays import Flags, Floats, Indices
from shrinkage.tables.reading import cells, dates
from shrinkage.tables.reading.sheet import Sheet

# Python and Polars both read these patterns.
_TOTAL = r"(?i)^\W*(grand|sub|overall)?\W*totals?\W*$"
_SUMMARY = (
    r"(?i)^\W*(grand|sub|overall)?\W*totals?\b|\btotals?\W*$"
    r"|^\W*(sum|summe|gesamt|insgesamt|somme|totale|totaal|suma|all|overall"
    r"|mean|average|avg|median|sd|std|stdev|min|max|count)\W*$"
)
_FOOTNOTE = re.compile(r"(?i)\s*(sources?\b|notes?\b|generated\b|exported\b|[*†©`]|# |\(\d+ rows)")
_MOST_COLUMNS_CHECKED, _LONGEST_UNIT = 12, 16
_FEWEST_ROWS_SUMMED = 6  # Among fewer, a row may be the sum of the others by chance.


def could_label_a_total(text: str) -> bool:
    return bool(re.search(_SUMMARY, text))


def _in_words(rows: Indices) -> str:
    shown = ", ".join(map(str, rows[:5])) + (f" and {len(rows) - 5} more" if len(rows) > 5 else "")
    return f"row{'s' * (len(rows) > 1)} {shown}"


def without_units(sheet: Sheet) -> Sheet:
    """Leave out a first row with no number in it, if it has short words above numbers."""
    units = []
    for name, column in sheet.columns.items():
        if column[0] is None:
            continue
        cell = cells.clean(str(column[0]))
        if cells.is_number(cell) or dates.is_date(cell) or could_label_a_total(cell):
            return sheet
        if cell.lower() in cells.MISSING:
            continue
        if sheet.kind(name) != "category":
            units.append(cell)
        elif not set(cell) <= set("-:"):
            return sheet
    # One bare word may as well be a mistyped value.
    several = len(units) > 1 or any(word[0] in "([" for word in units)
    short = all(len(w) <= _LONGEST_UNIT and w.lower() not in cells.TRUTHS for w in units)
    if not (several and short and len(sheet) > 1):
        return sheet
    return sheet.only(np.arange(len(sheet)) > 0, f"Left out as units: row {sheet.rows[0]}.")


def without_footnotes(sheet: Sheet) -> Sheet:
    """Leave out last rows of one text cell, if they read as notes or follow a blank row."""
    first, *others = sheet.columns.values()
    if not others or first.dtype != pl.String:
        return sheet
    end = len(sheet)
    for row in range(len(sheet) - 1, 0, -1):
        if any(column[row] not in (None, "") for column in others):
            break
        text, apart = first[row] or "", sheet.rows[row] > sheet.rows[row - 1] + 1
        if _FOOTNOTE.match(text) or (apart and not cells.is_number(text)):
            end = row
    note = f"Left out as notes below the table: {_in_words(sheet.rows[end:])}."
    return sheet.only(np.arange(len(sheet)) < end, note)


def without_totals(sheet: Sheet, categories: Collection[str], strict: bool) -> Sheet:
    """Leave out rows that sum up others, as their label or their arithmetic shows.

    categories: columns in which "Total" is known to be a level.
    strict: whether a total would do harm. If so, a label that nothing confirms is refused, and a
        last row needs no label.
    """
    totals = np.zeros(len(sheet), bool)
    labels = {name: rows for name, rows in _labels(sheet).items() if name not in categories}
    checks_last = strict and len(sheet) > _FEWEST_ROWS_SUMMED
    figures = _figures(sheet) if labels or checks_last else []
    doubts = []
    for name, rows in labels.items():
        words = sheet.columns[name].gather(rows).cast(pl.String)
        plain = words.str.contains(_TOTAL).to_numpy()
        at_end = rows == np.arange(len(sheet) - len(rows), len(sheet))
        closing = at_end & words.is_unique().to_numpy() & (rows > 0)
        if closing.any():
            out_of_place = sheet.kind(name) != "category"
            totals[rows] |= closing & (plain | out_of_place | _are_means(figures, rows))
        totals[rows] |= _are_sums(figures, rows, len(sheet))
        totals[rows] |= closing & totals[rows[closing]].any()  # A mean vouches for the SD below it.
        if len(rows) > 1 or not _is_described(sheet, name, int(rows[0])):
            doubts += [(name, row) for row in rows[plain & strict].tolist()]
    for name, row in doubts:
        if not totals[row]:
            sheet.refuse(
                name,
                row,
                "may mark a total of other rows. Remove such rows or, if it is a level like any "
                "other, name the column in --categorical.",
            )
    if checks_last and not totals.any():
        totals[-1] = _last_is_sum(figures)
    note = f"Left out as totals of other rows: {_in_words(sheet.rows[totals])}."
    return sheet.only(~totals, note)


def _is_described(sheet: Sheet, label: str, row: int) -> bool:
    """Whether other text fills the row, as for a company that is called Total."""
    texts = [c[row] for name, c in sheet.columns.items() if name != label and c.dtype == pl.String]
    return all(texts) and not all(map(cells.is_number, texts))


def _labels(sheet: Sheet) -> dict[str, Indices]:
    """The rows of each column whose text could announce a total."""
    texts = {
        n: c for n, c in sheet.columns.items() if c.dtype in (pl.String, pl.Categorical, pl.Enum)
    }
    if not texts:
        return {}
    stacked = pl.concat([column.cast(pl.String) for column in texts.values()])
    places, rows = np.divmod(stacked.str.contains(_SUMMARY).arg_true().to_numpy(), len(sheet))
    names = list(texts)
    return {names[j]: rows[places == j].astype(np.intp) for j in np.unique(places)}


def _figures(sheet: Sheet) -> list[Floats]:
    """Some numeric columns from each end of the table, with NaN for what is not a number."""
    names, figures = list(sheet.columns), []
    for place in sorted(range(len(names)), key=lambda j: min(j, len(names) - 1 - j)):
        name, column = names[place], sheet.columns[names[place]]
        if column.dtype.is_numeric():
            figures.append(column.cast(pl.Float64).to_numpy())
        elif column.dtype == pl.String and sheet.kind(name) == "number":
            figures.append(cells.numbers(column, sheet.decimal(name) or ".")[0])
        if len(figures) == _MOST_COLUMNS_CHECKED:
            break
    return [np.where(np.isinf(v), np.nan, v) if np.isinf(v).any() else v for v in figures]


def _are_sums(figures: list[Floats], rows: Indices, n_rows: int) -> Flags:
    """Whether each of `rows` is, in most columns, the sum of the rows above, below, or all."""
    edges = np.concatenate([[0], rows, [n_rows]])
    spans = [(edges[:-2], rows), (rows, edges[2:]), (0 * rows, 0 * rows + n_rows)]
    votes, voters = np.zeros((len(spans), len(rows))), np.zeros(len(rows))
    for values in figures:
        counted = ~np.isnan(values) & (values != 0)
        stated = np.where(counted[rows], values[rows], np.nan)
        counted[rows] = False
        sums, counts = (np.append(0, np.cumsum(v)) for v in (np.where(counted, values, 0), counted))
        voters += ~np.isnan(stated)
        for way, (start, stop) in enumerate(spans):
            close = _agree(sums[stop] - sums[start], stated, 2e-3)
            votes[way] += close & (counts[stop] - counts[start] > 1)
    confirmed = 2 * votes.max(axis=0) > voters
    # Among many rows of a real level, such as "Average", a few match by chance.
    return confirmed & (2 * confirmed.sum() >= len(rows))


def _are_means(figures: list[Floats], rows: Indices) -> Flags:
    votes, voters = np.zeros(len(rows)), np.zeros(len(rows))
    for values in figures:
        others = np.delete(values, rows)
        others = others[~np.isnan(others)]
        if len(others) > 1 and (spread := others.std()):
            voters += ~np.isnan(values[rows])
            votes += abs(values[rows] - others.mean()) <= 0.02 * spread
    return 2 * votes > voters


def _last_is_sum(figures: list[Floats]) -> bool:
    votes = []
    for values in figures:
        if abs(stated := values[-1]) > 0:
            above = values[:-1]
            # Small whole numbers of both signs often add up to another of them.
            votes.append(
                _agree(np.nansum(above), stated, 1e-4)
                and (abs(above) > 0).sum() >= _FEWEST_ROWS_SUMMED
                and (stated % 1 > 0 or abs(stated) > np.nanmax(abs(above)))
            )
    return 2 * sum(votes) > len(votes)


def _agree(computed: Any, stated: Any, share: float) -> Any:
    """Within that share, or as a rounding to two decimals explains."""
    size = abs(stated)
    return abs(computed - stated) <= np.maximum(share * size, np.minimum(0.0051, size / 100))
