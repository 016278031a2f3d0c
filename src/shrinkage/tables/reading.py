"""Read a table of numbers from a CSV file. What is not plainly a number is refused by name."""

import csv
import difflib
import gzip
import io
import zlib
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats

_SEPARATORS = ",;\t|"
_TOTAL = r"(?i)^\s*((grand |sub-?)?totals?|sum|mean|average)\s*:?\s*$"
_MISSING = ("", "na", "n/a", "nan", "null")


class NumericTable(NamedTuple):
    """`notes` say what was left out of the file."""

    predictors: pl.DataFrame
    target: Floats
    notes: list[str]


def read_numeric_table(file: Path, target: str) -> NumericTable:
    cells = _read_cells(file, target)
    names = [(name or "").strip() for name in cells.row(0)]
    if target not in names:
        folded = {name.casefold(): name for name in names}
        close = [folded[name] for name in difflib.get_close_matches(target.casefold(), folded, n=1)]
        shown = ", ".join(map(repr, names[:8])) + (", ..." if len(names) > 8 else "")
        hint = f"Did you mean {close[0]!r}?" if close else f"Its first line names {shown}."
        if not close and "" in names[1:]:
            hint += " Remove any lines above the header."
        raise InputError(f"{file} has no column {target!r}. {hint}")
    if repeated := [name for name, times in Counter(names).items() if name and times > 1]:
        raise InputError(f"{file} has several columns named {repeated[0]!r}. Rename them.")

    cells = cells.slice(1)
    values = _as_numbers(cells)
    # Only cells that did not convert at once are looked at again, which is nearly none.
    suspects = np.flatnonzero(~np.isfinite(values).all(axis=0))
    text = cells[:, suspects].select(pl.all().str.strip_chars().fill_null(""))
    blank = np.zeros(values.shape, bool)
    if len(suspects):
        values[:, suspects] = _as_numbers(text)
        blank[:, suspects] = text.select(pl.all() == "").to_numpy()

    rows, named = np.flatnonzero(~blank.all(axis=1)), np.array([bool(name) for name in names])
    unnamed = np.flatnonzero(~named & ~blank.all(axis=0))
    if unnamed.any():
        raise InputError(
            f"Column {unnamed.max() + 1} of {file} has no name. Name it in the header."
        )
    if len(unnamed) and (totals := cells[:, 0].str.contains(_TOTAL).arg_true()).len():
        raise InputError(
            f"{file}, row {totals[0] + 2}, looks like a total of other rows. Remove it."
        )
    notes = ["The first column has no name, so it was left out as row labels."] * len(unnamed)
    unusable = ~np.isfinite(values) & named & ~blank.all(axis=1, keepdims=True)
    if unusable.any():
        row, column = map(int, np.unravel_index(unusable.argmax(), unusable.shape))
        cell = (cells[row, column] or "").strip()
        raise InputError(f"{file}, row {row + 2}, column {names[column]!r}: {_complaint(cell)}")

    kept = [column for column, name in enumerate(names) if name and name != target]
    if not kept or len(rows) < 3:
        raise InputError(f"{file} needs at least three rows, and a column besides {target!r}.")
    chosen = slice(None) if len(rows) == len(values) else rows
    predictors = pl.DataFrame({names[column]: values[chosen, column] for column in kept})
    return NumericTable(predictors, values[chosen, names.index(target)].copy(), notes)


def _read_cells(file: Path, target: str) -> pl.DataFrame:
    """Every cell as text, the header too, so that nothing is guessed or renamed."""
    try:
        data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        data = data.lstrip(b"\r\n")
        header = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline="").readline()
        if not header.strip():
            raise InputError(f"{file} does not start with a line of column names.")

        def fit_of(separator: str) -> tuple[bool, int]:
            names = [name.strip() for name in next(csv.reader([header], delimiter=separator))]
            return target in names, len(names)

        separator = max(_SEPARATORS, key=fit_of)
        if fit_of(separator)[1] == 1 or header.startswith("sep="):
            raise InputError(
                f"{file} starts with {header.strip()[:40]!r}, not with column names. "
                "Remove any lines above the header."
            )
        line_end = "\r" if header.endswith("\r") else "\n"
        return pl.read_csv(
            data, has_header=False, separator=separator, eol_char=line_end, infer_schema=False
        )
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as CSV in UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"Cannot read {file}: {getattr(error, 'strerror', None) or error}."
        ) from None
    except (pl.exceptions.PolarsError, csv.Error) as error:
        raise InputError(
            f"{file} is not a UTF-8 table whose rows are as long as its header. Check the quotes, "
            f"and commas inside numbers. ({str(error).splitlines()[0]})"
        ) from None


def _as_numbers(cells: pl.DataFrame) -> Floats:
    return cells.cast(pl.Float64, strict=False).to_numpy(writable=True)


def _complaint(cell: str) -> str:
    if cell.lower() in _MISSING:
        return "the value is missing. Fill it in, or remove the row."
    if "," in cell and cell.lstrip("+-")[:1].isdigit():
        return f"{cell[:40]!r} has a comma. Use decimal points, and no thousands separators."
    return f"{cell[:40]!r} is not a finite number. Correct it, or remove its row or column."
