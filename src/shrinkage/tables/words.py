"""Small pieces of sentences."""

from collections.abc import Sequence
from typing import Any

_MOST_QUOTED = 8


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quoted(names: Sequence[str], blank: str = "the unnamed first column") -> str:
    shown = ", ".join(repr(name) if name else blank for name in names[:_MOST_QUOTED])
    return shown + (f" and {len(names) - _MOST_QUOTED:,} more" if len(names) > _MOST_QUOTED else "")


def numbered_rows(rows: Any) -> str:
    shown = ", ".join(map(str, rows[:5])) + (f" and {len(rows) - 5} more" if len(rows) > 5 else "")
    return f"row{'s' * (len(rows) > 1)} {shown}"


def rounded(value: float, digits: int = 3) -> str:
    """Significant digits, with an exponent only for the very large and the very small."""
    short = float(f"{value:.{digits}g}")
    return f"{short:,.{max(digits, 12)}g}" if abs(short) < 1e12 else f"{short:g}"
