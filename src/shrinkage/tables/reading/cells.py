"""What one cell of text can mean: nothing, a name, or a number in either notation."""

import math
import re
import unicodedata

import numpy as np
import polars as pl

from shrinkage.numerics.arrays import Floats

MISSING = frozenset(
    ["", "na", "n/a", "n.a.", "nan", "null", "<na>", "nat", "\\n", "#n/a", "#div/0!", "#value!",
     "#ref!", "#num!", "#name?", "#null!"]
)  # fmt: skip
# These can name a level, but among numbers or dates they only mark a gap.
GAPS = MISSING | {"none", "missing", "-", "--", "–", "—", ".", "..", "?"}
TRUTHS = {"true": 1.0, "false": 0.0}


def _notation(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{2,3}})*[{thousands} '’]\d{{3}}|\d+"
    return re.compile(rf"(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?", re.A)


_NOTATIONS = {".": _notation(".", ","), ",": _notation(",", ".")}
_TO_PLAIN = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}
_DRESS = re.compile(
    r"(?P<open>\(?)(?P<sign>[-+]?) ?(?P<before>[$€£¥₹]?) ?(?P<inner>-?)"
    r"(?P<digits>[\d.,](?:[\d.,'’ ]*[\d.,])?(?:[eE][+-]?\d+)?)"
    r" ?(?P<after>[$€£¥₹%]?)(?P<close>\)|-|)"
)


def clean(text: str | None) -> str:
    """A name or level, without the differences that nobody sees."""
    return unicodedata.normalize("NFC", (text or "").strip("\0\ufeff").strip())


def number(text: str, decimal: str) -> tuple[float, str] | None:
    """The value and unit of a cell such as "1,234.5", "(12)", "€ 3" or "5%"; or None."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-")
    parts = _DRESS.fullmatch(text.strip())
    if not parts or not _NOTATIONS[decimal].fullmatch(parts["digits"]):
        return None
    signs = parts["sign"] + parts["inner"] + parts["close"]
    if bool(parts["open"]) != (parts["close"] == ")") or len(signs) > 1:
        return None
    value = float(parts["digits"].translate(_TO_PLAIN[decimal]))
    value = (-value if signs.strip("+") else value) / (100 if parts["after"] == "%" else 1)
    return value, parts["before"] + parts["after"]


def is_number(text: str) -> bool:
    return bool(number(text, ".") or number(text, ","))


def decimal_shown(text: str) -> str | None:
    """The decimal mark, if the cell is a number under only one."""
    point, comma = number(text, "."), number(text, ",")
    return None if bool(point) == bool(comma) else "." if point else ","


def numbers(cells: pl.Series, decimal: str) -> tuple[Floats, dict[str, str | None]]:
    """The values, with NaN for the rest; and the unit of each cell that is not a plain number.

    The unit is None for a cell that is neither a number nor a gap.
    """
    plain = cells if decimal == "." else cells.str.replace_many([",", "."], [".", "?"])
    values = plain.cast(pl.Float64, strict=False)
    if values.null_count() == cells.null_count():
        return values.to_numpy(), {}
    if cells.str.ends_with(" ").any() or cells.str.starts_with(" ").any():
        return numbers(cells.str.strip_chars(" "), decimal)
    rest = cells.filter(values.is_null())
    meanings: dict[str, float] = {}
    units: dict[str, str | None] = {}
    for text in rest.drop_nulls().unique(maintain_order=True).to_list():
        word = clean(text).lower()
        if word in TRUTHS:
            meanings[text] = TRUTHS[word]
        elif word not in GAPS:
            meanings[text], units[text] = number(word, decimal) or (math.nan, None)
    out = values.to_numpy(writable=True)
    out[values.is_null().to_numpy()] = np.array([meanings.get(t, math.nan) for t in rest.to_list()])
    return out, units
