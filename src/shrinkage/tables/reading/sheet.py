"""Named columns of cells, and their values as numbers, dates or levels."""

import dataclasses
import difflib
import functools
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, NoReturn

import numpy as np
import polars as pl

from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Flags, Floats, Indices
from shrinkage.tables.reading import cells, dates

Kind = Literal["number", "date", "category"]
_SAMPLE = 200
_EITHER = r"\d[.,]\d{3}"  # A decimal mark, or a thousands separator.
# A mark with other than three digits after it, or no group of thousands before it; or two marks.
_TELLING = r"[.,](\d{0,2}|\d{4,})(\D|$)|(^|\D)(0|\d{4,})?[.,]|[.,].*[.,]"
_MEASUREMENT = re.compile(r"[-+]?\d[\d.,]* ?([^\W\d]{1,6}|°.?)|([A-Z]{3}) -?\d[\d.,]*")


class Dialect(NamedTuple):
    """What the user may say of a file, where the file itself does not.

    decimal: "." or ",".  dates: "dmy" or "mdy".  sheet: the name of a workbook's sheet.
    """

    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None


@dataclass(frozen=True, eq=False)
class Sheet:
    """label: how messages name the source.
    rows: each row's number as the user sees it.
    notes: what was left out of the source.
    usual_decimal: the decimal mark that the kind of source or its first rows suggest, if any.
    """

    label: str
    columns: dict[str, pl.Series]
    rows: Indices
    dialect: Dialect = field(default_factory=Dialect)
    notes: tuple[str, ...] = ()
    usual_decimal: str | None = "."

    def __len__(self) -> int:
        return len(self.rows)

    def frame(self) -> pl.DataFrame:
        """The columns under their positions, since Polars reads some names as patterns."""
        return pl.DataFrame({str(j): column for j, column in enumerate(self.columns.values())})

    def packed(self, names: list[str]) -> tuple["Sheet", Floats]:
        """The sheet with some numeric columns moved side by side into one array, and that array."""
        columns = pl.DataFrame({str(j): self.columns[name] for j, name in enumerate(names)})
        block = columns.cast(pl.Float64).to_numpy(order="fortran")
        moved = {name: pl.Series(block[:, place]) for place, name in enumerate(names)}
        return dataclasses.replace(self, columns=self.columns | moved), block

    def only(self, kept: Flags, note: str | None = None) -> "Sheet":
        if kept.all():
            return self
        return dataclasses.replace(
            self,
            columns=dict(zip(self.columns, self.frame().filter(kept), strict=True)),
            rows=self.rows[kept],
            notes=(*self.notes, note) if note else self.notes,
        )

    def find(self, name: str, role: str = "") -> str:
        """The column of that name, in any letter case if only one fits."""
        if (wanted := cells.clean(str(name))) in self.columns:
            return wanted
        folded = self._folded_names
        if len(alike := folded.get(wanted.casefold(), [])) == 1:
            return alike[0]
        if close := difflib.get_close_matches(wanted.casefold(), folded, n=1):
            hint = f"Did you mean {folded[close[0]][0]!r}?"
        else:
            shown = ", ".join(repr(column[:40]) for column in list(self.columns)[:8])
            hint = f"Its columns are {shown}{', ...' if len(self.columns) > 8 else '.'}"
        raise InputError(f"{self.label} has no column {name!r}{role}. {hint}")

    def find_all(self, names: Iterable[str]) -> set[str]:
        """The columns named, where "a,b" names two unless a column is called that."""
        whole = (
            [name] if cells.clean(name).casefold() in self._folded_names else name.split(",")
            for name in names
        )
        return {self.find(name) for parts in whole for name in parts}

    @functools.cached_property
    def _folded_names(self) -> dict[str, list[str]]:
        folded: dict[str, list[str]] = {}
        for name in self.columns:
            folded.setdefault(name.casefold(), []).append(name)
        return folded

    def refuse(self, name: str, row: int, complaint: str) -> NoReturn:
        cell = "" if (value := self.columns[name][row]) is None else str(value).strip()
        raise InputError(
            f"{self.label}, row {self.rows[row]}, column {name!r}: {cell[:40]!r} {complaint}"
        )

    def kind(self, name: str) -> Kind:
        """What most of the column holds. A few stray words do not make it a category."""
        column = self.columns[name]
        if column.dtype != pl.String:
            temporal = column.dtype in (pl.Date, pl.Datetime)
            return "date" if temporal else "number" if column.dtype.is_numeric() else "category"
        present = column.drop_nulls()
        sample = present.gather_every(max(1, len(present) // _SAMPLE)).to_list()
        counts = _words(sample) or _words(present.unique().to_list())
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

    def values(self, name: str, kind: Kind, remedy: str = "") -> Floats:
        """The column's numbers or dates, with NaN where they are missing."""
        remedy = f"Correct it, or leave it empty{remedy}."
        column = self.columns[name]
        if column.dtype.is_numeric() or column.dtype in (pl.Date, pl.Datetime):
            if (found := self.kind(name)) != kind and column.null_count() < len(column):
                row = int(column.is_not_null().arg_max() or 0)
                self.refuse(name, row, f"is a {found}, not a {kind}. {remedy}")
            values = column.to_numpy()
            if found == "date":
                values = (values - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
        else:
            read = self._dates if kind == "date" else self._numbers
            values = read(name, column.cast(pl.String), remedy)
        values = values.astype(np.float64, copy=False)
        if (infinite := np.isinf(values)).any():
            self.refuse(name, int(infinite.argmax()), f"is not a finite number. {remedy}")
        return values

    def levels(self, name: str) -> tuple[list[str], Indices]:
        """The distinct cells in order, with "" for an empty one, and which of them each row has."""
        column = self.columns[name]
        if column.dtype.is_numeric():
            distinct, codes = np.unique(column.to_numpy(), return_inverse=True)
            words = [repr(v).removesuffix(".0") if v == v else "" for v in distinct.tolist()]
        else:
            column = column.cast(pl.String).fill_null("")
            words = column.unique().to_list()
            codes = column.cast(pl.Enum(words)).to_physical().to_numpy()
        words = [cells.clean(word) for word in words]
        places = {word: place for place, word in enumerate(sorted(set(words)))}
        return list(places), np.array([places[word] for word in words], np.intp)[codes]

    def _numbers(self, name: str, text: pl.Series, remedy: str) -> Floats:
        if (decimal := self.decimal(name)) is None:
            self.refuse(
                name,
                int(text.str.contains(_EITHER).arg_max() or 0),
                "could hold a decimal mark or a thousands separator. Say which is the decimal "
                "mark, with --decimal . or --decimal ,",
            )
        values, units = cells.numbers(text, decimal)

        def first(cell: str) -> int:
            return int((text.str.strip_chars() == cell.strip()).arg_max() or 0)

        for cell, unit in units.items():
            if unit is None:
                row = first(cell)
                if cells.is_number(cell):
                    self.refuse(
                        name, row, f"does not use {decimal!r} as its decimal mark. {remedy}"
                    )
                self.refuse(name, row, f"is not a number. {remedy}")
        if symbols := {unit: cell for cell, unit in units.items() if unit}:
            if "%" in symbols:
                bare = ~text.str.contains("[%％]").fill_null(True).to_numpy() & (abs(values) > 0)
                if bare.any():
                    self.refuse(name, int(bare.argmax()), "lacks the % that others have. Add it.")
            if len(symbols) > 1:
                row = first(list(symbols.values())[1])
                self.refuse(name, row, "is in another currency than others. Convert it.")
        return values

    def decimal(self, name: str) -> str | None:
        """The column's own cells decide, then the rest of the file. None if that leaves it open."""
        text = self.columns[name].cast(pl.String)
        if decimal := self.dialect.decimal or _decimal_shown(text):
            return decimal
        if not text.str.contains(_EITHER).any():
            return "."
        return next(iter(self._marks_shown)) if len(self._marks_shown) == 1 else None

    @functools.cached_property
    def _marks_shown(self) -> set[str]:
        texts = [
            c for n, c in self.columns.items() if c.dtype == pl.String and self.kind(n) == "number"
        ]
        return set(filter(None, [self.usual_decimal, *map(_decimal_shown, texts)]))

    def _dates(self, name: str, text: pl.Series, remedy: str) -> Floats:
        readings = dates.days(text)
        order = self.dialect.dates or min(readings, key=lambda o: np.isnan(readings[o]).sum())
        values = readings[order]
        unread = np.flatnonzero(np.isnan(values) & text.is_not_null().to_numpy())
        for row, cell in zip(unread.tolist(), text.gather(unread).to_list(), strict=True):
            if cells.clean(cell).lower() not in cells.GAPS:
                self.refuse(name, row, f"is not a date like 2024-01-31 or the others. {remedy}")
        dmy, mdy = readings.values()
        both_fit = not self.dialect.dates and (np.isnan(dmy) == np.isnan(mdy)).all()
        if both_fit and (differ := np.abs(dmy - mdy) > 0).any():
            self.refuse(
                name,
                int(differ.argmax()),
                "could start with the day or the month. Say which: --dates dmy or --dates mdy.",
            )
        return values


def _words(texts: list[str]) -> Counter[str]:
    """How often each cell occurs, gaps aside."""
    counts: Counter[str] = Counter()
    for text, times in Counter(texts).items():
        if (word := cells.clean(text)).lower() not in cells.GAPS:
            counts[word.lower() if word.lower() in cells.TRUTHS else word] += times
    return counts


def _decimal_shown(text: pl.Series) -> str | None:
    """The mark that most of the first telling cells show."""
    for part in (text.head(20), text):
        telling = part.filter(part.str.contains(_TELLING))
        if shown := Counter(filter(None, map(cells.decimal_shown, telling.head(20).to_list()))):
            return shown.most_common(1)[0][0]
    return None
