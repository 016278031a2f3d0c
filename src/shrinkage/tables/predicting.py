"""A model's predictions for a table, whole or piece by piece."""

import functools
import itertools
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import polars as pl

from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.tables.encoding import UNSEEN, Column
from shrinkage.tables.output import csv_text, inert
from shrinkage.tables.reading import Dialect, Sheet, cells, read_sheet
from shrinkage.tables.reading.pieces import is_large
from shrinkage.tables.reading.stream import Progress, Stream
from shrinkage.tables.reading.totals import could_label_a_total
from shrinkage.tables.words import counted, quoted
from shrinkage.tables.workers import workers_at

if TYPE_CHECKING:
    from shrinkage.tables.model import TableModel

_MOST_UNSEEN = 100_000
_NEEDED = ", which the model needs"


class PredictionWarning(UserWarning):
    """Some rows hold what training never saw, or are no observations."""


@dataclass
class _Surprises:
    """For each of the model's columns: its name in the table, its unseen levels and its gaps."""

    names: dict[int, str] = field(default_factory=dict)
    unseen: dict[int, set[str]] = field(default_factory=dict)
    gaps: Counter[int] = field(default_factory=Counter)

    def add(self, other: "_Surprises") -> None:
        self.names = other.names | self.names
        self.gaps += other.gaps
        for place, words in other.unseen.items():
            if len(known := self.unseen.setdefault(place, set())) <= _MOST_UNSEEN:
                known |= words

    def sentences(self) -> Iterator[str]:
        for place, name in sorted(self.names.items()):
            if words := sorted(self.unseen.get(place, ())):
                yield (
                    f"Column {name!r} has {'at least ' * (len(words) > _MOST_UNSEEN)}"
                    f"{counted(len(words), 'level')} that training never saw, given the average "
                    f"effect: {quoted(words, 'an empty cell')}."
                )
            if gaps := self.gaps[place]:
                yield (
                    f"Column {name!r} has {counted(gaps, 'missing value')}, given the "
                    "training mean."
                )


def predictions(model: "TableModel", table: Any, dialect: Dialect) -> Floats:
    parts: list[Floats] = []

    def restart(opening: Sheet) -> Callable[[Sheet], Any]:
        parts[:] = [np.empty(0)]
        return functools.partial(_predict, model)

    _run(model, table, dialect, (), restart, parts.append)
    return np.concatenate(parts)


def write_predictions(
    model: "TableModel",
    table: Any,
    dialect: Dialect,
    copied: Sequence[str],
    out: IO[bytes],
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> None:
    """CSV with some of the table's columns, and then `prediction`. `out` may be started anew."""

    def restart(opening: Sheet) -> Callable[[Sheet], Any]:
        wanted = opening.find_all(copied)
        if "prediction" in wanted:
            raise InputError("A column named 'prediction' cannot be copied. Rename it.")
        names = [name for name in opening.columns if name in wanted]
        out.seek(0)
        out.truncate()
        out.write(csv_text([[*names, "prediction"]]).encode())
        return functools.partial(_predict_as_csv, model, names)

    _run(model, table, dialect, copied, restart, out.write, scheduler, progress)


def _run(
    model: "TableModel",
    table: Any,
    dialect: Dialect,
    copied: Sequence[str],
    restart: Callable[[Sheet], Callable[[Sheet], Any]],
    take: Callable[[Any], Any],
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> None:
    """`restart` discards what was taken so far, and gives the work to do on each piece."""
    levels = {c.name: c.levels for c in model.encoding.columns if c.kind == "category"}
    hints: dict[str, Any] = {
        "expected": model.columns or [model.target],
        "text": [*levels, *copied],
        "categories": [n for n in levels if any(could_label_a_total(v or "") for v in levels[n])],
        "strict": False,
    }

    def consume(results: Any) -> _Surprises:
        surprises = _Surprises()
        for part, more in results:
            take(part)
            surprises.add(more)
        return surprises

    if scheduler is None and not is_large(table):
        sheet = read_sheet(table, dialect, **hints)
        surprises, notes = consume([restart(sheet)(sheet)]), sheet.notes
    else:
        with workers_at(scheduler) as workers:
            stream = Stream(table, dialect, workers, progress, **hints)
            for name in model.columns:
                stream.opening.find(name, _NEEDED)
            for attempt in stream.attempts():
                surprises = consume(attempt(restart(stream.opening)))
        notes = stream.notes
    if message := " ".join(itertools.chain(notes, surprises.sentences())):
        warnings.warn(message, PredictionWarning, stacklevel=4)


def _predict(model: "TableModel", sheet: Sheet) -> tuple[Floats, _Surprises]:
    values, surprises = [], _Surprises()
    found: Any
    for place, column in enumerate(model.encoding.columns):
        name = surprises.names[place] = sheet.find(column.name, _NEEDED)
        if column.kind == "category":
            found, unseen = _codes(column, *sheet.levels(name))
            surprises.unseen[place] = set(unseen)
        else:
            found = sheet.values(name, column.kind)
            surprises.gaps[place] = 0 if column.gaps else int(np.isnan(found).sum())
        values.append(found)
    out = np.full(len(sheet), model.intercept)
    return out + model.encoding.times(values, model.coef) if values else out, surprises


def _predict_as_csv(
    model: "TableModel", copied: Sequence[str], sheet: Sheet
) -> tuple[bytes, _Surprises]:
    predicted, surprises = _predict(model, sheet)
    columns = [*(_inert_cells(*sheet.levels(sheet.find(n))) for n in copied), pl.Series(predicted)]
    body = pl.DataFrame({str(j): column for j, column in enumerate(columns)})
    return body.write_csv(include_header=False).encode(), surprises


def _inert_cells(words: list[str], codes: Indices) -> pl.Series:
    safe = [word if word.isalnum() or cells.is_number(word) else inert(word) for word in words]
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
