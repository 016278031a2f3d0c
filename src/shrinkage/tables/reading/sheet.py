"""Named columns of cells, and their values as numbers, dates or levels."""

import dataclasses
import difflib
import functools
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

import numpy as np
import polars as pl

from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Flags, Floats, Indices
from shrinkage.tables.reading import cells, dates, kinds
from shrinkage.tables.reading.kinds import EITHER, Kind


class Dialect(NamedTuple):
    """What the user may say of a file, where the file itself does not.

    decimal: "." or ",".  dates: "dmy" or "mdy".  sheet: the name of a workbook's sheet.
    """

    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None


class Style(NamedTuple):
    """What a whole table shows of its columns, which one piece of it may not.

    marks: the decimal marks, for the files of each usual mark. Empty if all are the usual one.
    orders: of day and month.
    units: currency and percent signs.
    """

    kinds: dict[str, Kind]
    marks: dict[str | None, dict[str, str]]
    orders: dict[str, str]
    units: dict[str, str]


@dataclass(frozen=True, eq=False)
class Sheet:
    """label: how messages name the source.
    rows: each row's number as the user sees it.
    notes: what was left out of the source.
    usual_decimal: the decimal mark that the kind of source or its first rows suggest, if any.
    style: of the whole table, if this is a piece of it.
    """

    label: str
    columns: dict[str, pl.Series]
    rows: Indices
    dialect: Dialect = field(default_factory=Dialect)
    notes: tuple[str, ...] = ()
    usual_decimal: str | None = "."
    style: Style | None = None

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
        raise refusal(self.label, self.rows[row], name, self.columns[name][row], complaint)

    def kind(self, name: str) -> Kind:
        """What most of the column holds. A few stray words do not make it a category."""
        column = self.columns[name]
        if column.dtype != pl.String:
            temporal = column.dtype in (pl.Date, pl.Datetime)
            return "date" if temporal else "number" if column.dtype.is_numeric() else "category"
        if self.style and name in self.style.kinds:
            return self.style.kinds[name]
        return kinds.kind_of(kinds.sampled_words(column))

    def values(self, name: str, kind: Kind, remedy: str = "") -> Floats:
        """The column's numbers or dates, with NaN where they are missing."""
        remedy = f"Correct it, or leave it empty{remedy}."
        column = self.columns[name]
        if column.dtype.is_numeric() or column.dtype in (pl.Date, pl.Datetime):
            if (found := self.kind(name)) != kind and column.null_count() < len(column):
                row = int(column.is_not_null().arg_max() or 0)
                if kind == "date":
                    remedy = "If it is a spreadsheet's serial date, format the column as dates."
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
                int(text.str.contains(EITHER).arg_max() or 0),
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
        symbols = {self.style.units[name]: ""} if self.style and name in self.style.units else {}
        if symbols := symbols | {unit: cell for cell, unit in units.items() if unit}:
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
        if decimal := self.dialect.decimal or self._mark_shown(name, text):
            return decimal
        if not text.str.contains(EITHER).any():
            return "."
        return next(iter(self._marks_shown)) if len(self._marks_shown) == 1 else None

    def _mark_shown(self, name: str, text: pl.Series) -> str | None:
        if self.style is None:
            return kinds.decimal_shown(text)
        marks = self.style.marks.get(self.usual_decimal)
        return marks.get(name) if marks else self.usual_decimal

    @functools.cached_property
    def _marks_shown(self) -> set[str]:
        if self.style:
            marks = self.style.marks.get(self.usual_decimal, {})
            return set(filter(None, [self.usual_decimal, *marks.values()]))
        texts = [
            c for n, c in self.columns.items() if c.dtype == pl.String and self.kind(n) == "number"
        ]
        return set(filter(None, [self.usual_decimal, *map(kinds.decimal_shown, texts)]))

    def _dates(self, name: str, text: pl.Series, remedy: str) -> Floats:
        readings = dates.days(text)
        known = self.dialect.dates or (self.style and self.style.orders.get(name))
        order = known or min(readings, key=lambda o: np.isnan(readings[o]).sum())
        values = readings[order]
        unread = np.flatnonzero(np.isnan(values) & text.is_not_null().to_numpy())
        for row, cell in zip(unread.tolist(), text.gather(unread).to_list(), strict=True):
            if cells.clean(cell).lower() not in cells.GAPS:
                self.refuse(name, row, f"is not a date like 2024-01-31 or the others. {remedy}")
        dmy, mdy = readings.values()
        both_fit = not known and (np.isnan(dmy) == np.isnan(mdy)).all()
        if both_fit and (differ := np.abs(dmy - mdy) > 0).any():
            self.refuse(
                name,
                int(differ.argmax()),
                "could start with the day or the month. Say which: --dates dmy or --dates mdy.",
            )
        return values


def refusal(label: str, row: int, name: str, cell: Any, complaint: str) -> InputError:
    text = "" if cell is None else str(cell).strip()
    return InputError(f"{label}, row {row}, column {name!r}: {text[:40]!r} {complaint}")
