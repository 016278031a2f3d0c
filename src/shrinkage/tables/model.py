"""A fitted model with its own encoding, which predicts from a table's raw columns."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.results.base import Result, Table
from shrinkage.tables.encoding import UNSEEN, Column, Encoding
from shrinkage.tables.output import FileName, check_outputs, csv_text, inert, write_text
from shrinkage.tables.reading import Dialect, Sheet, cells, read_sheet
from shrinkage.tables.reading.extra_rows import could_label_a_total
from shrinkage.tables.words import counted, quoted


class PredictionWarning(UserWarning):
    """Some rows hold what training never saw, or are no observations."""


@dataclass(frozen=True, eq=False, repr=False)
class TableModel(Result):
    """prediction = intercept + Σ coefficient × term, in the user's units.

    names, coef: the selected terms, and their coefficients.
    details: how it was fitted. Nothing in it affects a prediction.
    source: the file that it was fitted to, which `save` never overwrites.
    """

    target: str
    intercept: float
    names: tuple[str, ...]
    coef: Floats
    encoding: Encoding
    details: Mapping[str, Any]
    source: str | None = None

    @property
    def coefficients(self) -> dict[str, float]:
        return dict(zip(self.names, self.coef.tolist(), strict=True))

    @property
    def columns(self) -> list[str]:
        """The columns that `predict` needs."""
        return [column.name for column in self.encoding.columns]

    def predict(self, table: Any, **dialect: str | None) -> Floats:
        """One prediction for each row of a frame or file, in order. Columns are matched by name.

        dialect: `decimal`, `dates` and `sheet`, as in `fit`.
        """
        return self._predict(self._read(table, Dialect(**dialect), ()))

    def predictions_csv(self, table: Any, dialect: Dialect, copied: Sequence[str]) -> str:
        """CSV with some of the table's columns, and then `prediction`."""
        sheet = self._read(table, dialect, copied)
        wanted = sheet.find_all(copied)
        if "prediction" in wanted:
            raise InputError("A column named 'prediction' cannot be copied. Rename it.")
        names = [name for name in sheet.columns if name in wanted]
        columns = [_inert_cells(*sheet.levels(name)) for name in names]
        columns.append(pl.Series(self._predict(sheet)))
        body = pl.DataFrame({str(j): column for j, column in enumerate(columns)})
        return csv_text([[*names, "prediction"]]) + body.write_csv(include_header=False)

    def _read(self, table: Any, dialect: Dialect, also: Sequence[str]) -> Sheet:
        """The rows to predict. The columns in `also` stay as they are written."""
        levels = {c.name: c.levels for c in self.encoding.columns if c.kind == "category"}
        return read_sheet(
            table,
            dialect,
            expected=self.columns or [self.target],
            text=[*levels, *also],
            categories=[n for n in levels if any(could_label_a_total(v or "") for v in levels[n])],
            strict=False,
        )

    def _predict(self, sheet: Sheet) -> Floats:
        values, surprises = [], list(sheet.notes)
        found: Any
        for column in self.encoding.columns:
            name = sheet.find(column.name, ", which the model needs")
            if column.kind == "category":
                found, unseen = _codes(column, *sheet.levels(name))
                if unseen:
                    surprises.append(
                        f"Column {name!r} has {counted(len(unseen), 'level')} that training never "
                        f"saw, given the average effect: {quoted(unseen, 'an empty cell')}."
                    )
            else:
                found = sheet.values(name, column.kind)
                if not column.gaps and (gaps := int(np.isnan(found).sum())):
                    surprises.append(
                        f"Column {name!r} has {counted(gaps, 'missing value')}, given the "
                        "training mean."
                    )
            values.append(found)
        if surprises:
            warnings.warn(" ".join(surprises), PredictionWarning, stacklevel=3)
        out = np.full(len(sheet), self.intercept)
        return out + self.encoding.times(values, self.coef) if values else out

    def save(self, file: FileName) -> None:
        """Write the model as JSON, which `shrinkage.load` opens."""
        from shrinkage.tables.saved import as_json

        check_outputs([file], [self.source])
        write_text(file, as_json(self))

    def plot(self, ax: Any = None) -> Any:
        """Draw the largest coefficients as bars, and return the matplotlib axes."""
        from shrinkage.report.plots import plot_bars

        return plot_bars(self.names, self.coef, "coefficient", ax)

    def table(self) -> Table:
        terms = [("(intercept)", self.intercept), *self.coefficients.items()]
        title = f"Model of {self.target}: {counted(len(self.names), 'term')}"
        return Table(title, ["term", "coefficient"], [[n, f"{v:.6g}"] for n, v in terms])


def _inert_cells(words: list[str], codes: Indices) -> pl.Series:
    safe = [word if cells.is_number(word) else inert(word) for word in words]
    return pl.Series([word or None for word in safe], dtype=pl.String).gather(codes)


def _codes(column: Column, words: list[str], codes: Indices) -> tuple[Indices, list[str]]:
    """Each row's position among the trained levels, and the words that have none."""
    places = {level: place for place, level in enumerate(column.levels)}
    # A frame may hold as the number 7 what a file wrote as "07" or "7.0".
    by_value: dict[Any, int] = {}
    for level, place in places.items():
        if value := cells.number(level or "", "."):
            by_value[value] = UNSEEN if value in by_value else place

    def place_of(word: str) -> int:
        if word in places:
            return places[word]
        if word.lower() in cells.MISSING:
            return places.get(None, UNSEEN)
        return by_value.get(cells.number(word, "."), UNSEEN)

    found = np.array(list(map(place_of, words)), np.intp)
    return found[codes], [words[place] for place in np.flatnonzero(found == UNSEEN)]
