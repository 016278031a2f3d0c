"""Rows around the observations: units above them, and notes below."""

import re

import numpy as np
import polars as pl

from shrinkage.tables.reading import cells, dates
from shrinkage.tables.reading.sheet import Sheet
from shrinkage.tables.reading.totals import could_label_a_total
from shrinkage.tables.words import numbered_rows

_FOOTNOTE = re.compile(r"(?i)\s*(sources?\b|notes?\b|generated\b|exported\b|[*†©`]|# |\(\d+ rows)")
_LONGEST_UNIT = 16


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
    note = f"Left out as notes below the table: {numbered_rows(sheet.rows[end:])}."
    return sheet.only(np.arange(len(sheet)) < end, note)
