"""Dates, with or without a time, as days since 1970-01-01."""

import re

import numpy as np
import polars as pl

from shrinkage.numerics.arrays import Flags, Floats

_MONTH = np.timedelta64(1, "M")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_NAME = f"(?:{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
# Python and Polars both read this pattern.
_DATE = (
    rf"(?i)^\s*(?P<first>\d{{4}}|\d\d?|{_NAME})[-/. ]+(?P<second>\d\d?|{_NAME})[-/., ]+"
    r"(?P<third>\d{4}|\d\d?)"
    r"(?:[T ,]+(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?::(?P<seconds>[0-6]\d(?:\.\d+)?))?"
    r" ?(?P<half>[AP]M)? ?(?:Z|UTC|(?P<zone_hour>[+-]\d\d):?(?P<zone_minute>\d\d)?)?)?\s*$"
)
_PATTERN = re.compile(_DATE)
# A month or a quarter stands for its first day.
_PERIODS = {
    rf"(?i)^\s*(\d{{4}})[-/ ](0[1-9]|1[0-2]|{_NAME})\s*$": "${1}-${2}-01",
    rf"(?i)^\s*({_NAME})[-/ ](\d{{4}})\s*$": "${2}-${1}-01",
    **{rf"(?i)^\s*(\d{{4}})[- ]?Q{q}\s*$": f"${{1}}-{3 * q - 2}-01" for q in (1, 2, 3, 4)},
}
_LAST_SHORT_YEAR = 68  # As in POSIX, 68 is 2068 and 69 is 1969.


def is_date(text: str) -> bool:
    parts = _PATTERN.match(text)
    if not parts:
        return False
    fields = [parts["first"], parts["second"], parts["third"]]
    lengths = [len(field) if field.isdigit() else 0 for field in fields]
    # 1.2.3 is a version or a section, and 1-2-3 a code.
    return (
        4 in lengths or lengths == [2, 2, 2] or (lengths[2] == 2 and ("/" in text or 0 in lengths))
    )


def is_period(text: str) -> bool:
    return any(re.match(pattern, text) for pattern in _PERIODS)


def days(cells: pl.Series) -> dict[str, Floats]:
    """The cells read day first ("dmy") and month first ("mdy"), with NaN where they are no date.

    A date that starts with its year, or names its month, is the same in both.
    """
    if len(distinct := cells.unique()) < len(cells) / 2:
        codes = cells.replace_strict(distinct, np.arange(len(distinct))).to_numpy()
        return {order: found[codes] for order, found in days(distinct).items()}
    if cells.str.contains(r"^\W*\w+\W?\w+\W*$").any():
        for pattern, first_day in _PERIODS.items():
            cells = cells.str.replace(pattern, first_day)
    parts = cells.str.extract_groups(_DATE).struct.unnest()

    def field(name: str) -> Floats:
        return parts[name].cast(pl.Float64, strict=False).to_numpy()

    def field_or_month(name: str) -> tuple[Floats, Flags]:
        month = parts[name].str.head(3).str.to_lowercase()
        named = month.replace_strict(_MONTHS, range(1, 13), default=0).fill_null(0).to_numpy()
        return np.where(named > 0, named, field(name)), named > 0

    (first, first_named), (second, second_named) = field_or_month("first"), field_or_month("second")
    third, year_first = field("third"), first >= 1000
    year = np.where(year_first, first, third)
    year += np.where(year < 100, np.where(year > _LAST_SHORT_YEAR, 1900, 2000), 0)

    half = parts["half"].str.to_lowercase().fill_null("")
    hour = np.where(half == "", field("hour"), field("hour") % 12 + 12 * (half == "pm").to_numpy())
    zone = (
        field("zone_hour")
        + np.copysign(np.nan_to_num(field("zone_minute")), field("zone_hour")) / 60
    )
    seconds = 3600 * (np.nan_to_num(hour) - np.nan_to_num(zone))
    seconds += 60 * np.nan_to_num(field("minute")) + np.nan_to_num(field("seconds"))

    readings = {}
    for order in ("dmy", "mdy"):
        month_first = first_named | (~year_first & ~second_named & (order == "mdy"))
        month = np.where(month_first, first, second)
        day = np.where(year_first, third, np.where(month_first, second, first))
        readings[order] = _day_number(year, month, day) + seconds / 86400
    return readings


def _day_number(year: Floats, month: Floats, day: Floats) -> Floats:
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(np.int64).astype("M8[M]")
    start, end = (m.astype("M8[D]").astype(np.int64) for m in (months, months + _MONTH))
    real = (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    return np.where(real, start + day - 1, np.nan)
