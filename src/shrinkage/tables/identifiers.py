"""Columns that name a row and say nothing about it."""

import re

import numpy as np

from shrinkage.numerics.arrays import Floats

_KEYS = frozenset(["id", "uid", "uuid", "guid", "pid", "rowid", "rownames"])
# These count rows only where no two rows share a value.
_COUNTERS = frozenset(
    ["index", "idx", "key", "row", "no", "nr", "num", "number", "order", "serial", "code",
     "obs", "observation", "case", "record", "subject", "patient", "participant", "respondent",
     "sample", "customer"]
)  # fmt: skip
_DISTINCT_SHARE = 0.9


def _last_word(name: str) -> str:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+", name)
    return words[-1].lower() if words else ""


def names_a_key(name: str) -> bool:
    """Whether the name alone marks an identifier, as do "customer_id" and pandas's row labels."""
    return name in ("", "Unnamed: 0", "...1", "__index_level_0__") or _last_word(name) in _KEYS


def may_count_rows(name: str) -> bool:
    return names_a_key(name) or _last_word(name) in _COUNTERS


def numbers_are_identifiers(name: str, values: Floats, n_rows: int, repeats: bool) -> bool:
    """Numbers need a telling name too, since 1, 2, 3, ... may as well be days or doses."""
    if not may_count_rows(name):
        return False
    present = values[~np.isnan(values)]
    if (present % 1).any():
        return False
    distinct = np.unique(present)
    if names_a_key(name):
        return len(distinct) > 2  # "has_id" is a flag.
    unique = len(distinct) == len(values) and not repeats
    return unique and bool(np.ptp(distinct) < 2 * n_rows or distinct[0] >= 1e5)


def levels_are_identifiers(n_levels: float, n_rows: int) -> bool:
    return n_levels > max(2, _DISTINCT_SHARE * n_rows)
