"""What the user asks of a table's columns, and which rows can then be fitted."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.tables.reading import Dialect, Sheet, cells
from shrinkage.tables.reading.frames import cell_text
from shrinkage.tables.words import counted

ColumnNames = str | Iterable[str] | None
_FEWEST_ROWS = 3


@dataclass
class Request:
    """The options for columns, as given. `shrinkage.fit` describes them."""

    target: str
    exclude: ColumnNames = ()
    keep: ColumnNames = ()
    categorical: ColumnNames = ()
    weights: str | None = None
    group: str | None = None
    degree: int = 1
    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.degree not in (1, 2):
            raise InputError(f"degree must be 1 or 2, not {self.degree!r}.")
        for role, name in (
            ("target", self.target),
            ("weights", self.weights),
            ("group", self.group),
        ):
            if not isinstance(name, str | int) and (name is not None or role == "target"):
                raise InputError(f"{role} must be the name of a column, not {type(name).__name__}.")
        self.categorical = _listed(self.categorical)

    @property
    def dialect(self) -> Dialect:
        return Dialect(self.decimal, self.dates, self.sheet)

    @property
    def hints(self) -> dict[str, Any]:
        """What the reader needs to know."""
        declared = self.categorical
        return {"expected": [str(self.target)], "text": declared, "categories": declared}

    def roles(self, table: Sheet) -> "Roles":
        target = table.find(self.target)
        weights, group = (None if n is None else table.find(n) for n in (self.weights, self.group))
        excluded, kept, categories = (
            frozenset(table.find_all(_listed(n)))
            for n in (self.exclude, self.keep, self.categorical)
        )
        if clash := sorted(kept & (excluded | {target, weights})):
            raise InputError(
                f"{clash[0]!r} cannot be kept, since it is no predictor. Give it one role."
            )
        if target in (weights, group):
            raise InputError(
                f"{target!r} is the target, so it cannot weight or group the rows too."
            )
        if len(table) and (kind := table.kind(target)) != "number":
            example = next(word for word in reversed(table.levels(target)[0]) if word)
            content = "dates" if kind == "date" else "text"
            raise InputError(
                f"The target {target!r} is not numeric: it holds {content}, such as "
                f"{example[:40]!r}. Choose a column of numbers, or code this one as numbers."
            )
        others = excluded | {target, weights, group}
        predictors = [name for name in table.columns if name in kept or name not in others]
        return Roles(target, weights, group, predictors, kept, categories)


def _listed(names: ColumnNames) -> list[str]:
    return [names] if isinstance(names, str) else [] if names is None else list(map(str, names))


class Roles(NamedTuple):
    """The columns of a `Request`, as the table names them."""

    target: str
    weights: str | None
    group: str | None
    predictors: list[str]
    kept: frozenset[str]
    categories: frozenset[str]

    def usable(self, table: Sheet) -> tuple[Sheet, dict[str, int]]:
        """The rows with a target and a weight, and how many others lack each."""
        known = ~np.isnan(table.values(self.target, "number"))
        table, lacking = table.only(known), {repr(self.target): int((~known).sum())}
        if self.weights is not None:
            w = table.values(self.weights, "number")
            if (wrong := ~(w >= 0)).any():
                complaint = "is no weight. Use a number of 0 or more."
                table.refuse(self.weights, int(wrong.argmax()), complaint)
            table, lacking["weight"] = table.only(w > 0), int((w == 0).sum())
        return table, lacking

    def weights_of(self, table: Sheet) -> Floats | None:
        return None if self.weights is None else table.values(self.weights, "number")

    def groups_of(self, table: Sheet) -> tuple[list[str], Indices]:
        """The groups in order, and which of them each row is in."""
        assert self.group is not None
        words, codes = table.levels(self.group)
        if table.columns[self.group].dtype == pl.String and table.kind(self.group) == "number":
            # 7 and 7.0 are one group, whether or not some other cell makes the column text.
            distinct, places = np.unique(list(map(_as_number, words)), return_inverse=True)
            words, codes = distinct.tolist(), places[codes]
        if "" in words:
            table.refuse(self.group, int((codes == 0).argmax()), "is no group. Give every row one.")
        return words, codes

    def require_rows(self, label: str, n_rows: int) -> None:
        if n_rows < _FEWEST_ROWS:
            raise InputError(
                f"{label} has {counted(n_rows, 'row')} with a value of {self.target!r}. "
                "A fit needs at least three rows."
            )

    def require_columns(self, label: str, columns: Sequence[Any], notes: Sequence[str]) -> None:
        if not columns:
            raise InputError(
                " ".join([f"{label} has no column to predict {self.target!r} from.", *notes])
            )


def _as_number(word: str) -> str:
    if word.lower() in cells.MISSING:
        return ""
    return cell_text(found[0]) if (found := cells.number(word, ".")) else word


def notes_on_rows(lacking: Mapping[str, int]) -> list[str]:
    return [f"Left out {counted(n, 'row')} with no {what}." for what, n in lacking.items() if n]
