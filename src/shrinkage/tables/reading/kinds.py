"""What a column of text holds, and in which notation, as its cells show."""

import re
from collections import Counter
from typing import Literal

import numpy as np
import polars as pl

from shrinkage.tables.reading import cells, dates

Kind = Literal["number", "date", "category"]
SAMPLE = 200
EITHER = r"\d[.,]\d{3}"  # A decimal mark, or a thousands separator.
# A mark with other than three digits after it, or no group of thousands before it; or two marks.
_TELLING = r"[.,](\d{0,2}|\d{4,})(\D|$)|(^|\D)(0|\d{4,})?[.,]|[.,].*[.,]"
_MEASUREMENT = re.compile(r"[-+]?\d[\d.,]* ?([^\W\d]{1,6}|°.?)|([A-Z]{3}) -?\d[\d.,]*")


def sample(column: pl.Series) -> list[str]:
    """Evenly spaced cells that are not empty."""
    present = column.drop_nulls()
    rows = np.arange(0, len(present), max(1, len(present) // SAMPLE))
    return list(map(str, present.gather(rows).to_list()))


def words(texts: list[str]) -> Counter[str]:
    """How often each cell occurs, gaps aside."""
    counts: Counter[str] = Counter()
    for text, times in Counter(texts).items():
        if (word := cells.clean(text)).lower() not in cells.GAPS:
            counts[word.lower() if word.lower() in cells.TRUTHS else word] += times
    return counts


def sampled_words(text: pl.Series) -> Counter[str]:
    return words(sample(text)) or words(text.drop_nulls().unique().to_list())


def kind_of(counts: Counter[str]) -> Kind:
    """What most of the words are. A few stray ones do not make a category."""
    if counts.keys() <= cells.TRUTHS.keys():
        return "number"
    if all(map(dates.is_period, counts)):  # Only if all are, since 2011-12 may be a season.
        return "date"
    for kind, fits in (("date", dates.is_date), ("number", cells.is_number)):
        found = [times for word, times in counts.items() if fits(word)]
        if 2 * sum(found) >= counts.total() or len(found) > max(4, len(counts) / 2):
            return kind  # type: ignore[return-value]
    units = Counter(m[m.lastindex or 0] for w in counts if (m := _MEASUREMENT.fullmatch(w)))
    # Such as "12 kg": numbers, which `values` then refuses by name.
    return "number" if max(units.values(), default=0) > max(8, len(counts) / 2) else "category"


def decimal_shown(text: pl.Series) -> str | None:
    """The mark that most of the first telling cells show."""
    for part in (text.head(20), text):
        telling = part.filter(part.str.contains(_TELLING))
        if shown := Counter(filter(None, map(cells.decimal_shown, telling.head(20).to_list()))):
            return shown.most_common(1)[0][0]
    return None


def order_shown(text: pl.Series) -> str | None:
    """The order of day and month, if more cells are dates in one than in the other."""
    telling = text.filter(text.str.contains(r"^\s*\d\d?\D"))
    if not len(telling):
        return None
    unread = {order: np.isnan(days).sum() for order, days in dates.days(telling).items()}
    return None if unread["dmy"] == unread["mdy"] else min(unread, key=unread.__getitem__)


def unit_shown(text: pl.Series) -> str | None:
    """The first currency or percent sign."""
    for cell in text.filter(text.str.contains("[$€£¥₹%＄￡￥％]")).head(20):
        if found := cells.number(cell, ".") or cells.number(cell, ","):
            return found[1]
    return None
