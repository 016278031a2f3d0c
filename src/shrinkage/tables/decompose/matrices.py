"""Tables and .npy files."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats
from shrinkage.tables.decompose.source import Source, require_room_to_split
from shrinkage.tables.output import csv_text, inert, replacing

if TYPE_CHECKING:
    from shrinkage.tables.reading import Matrix

_FEWER = "Use fewer rows or columns."


class TableOptions(NamedTuple):
    header: bool | None = None
    decimal: str | None = None
    sheet: str | None = None


@dataclass
class ArrayFile(Source):
    """With more than two axes, each slice along the first is a row."""

    shape: tuple[int, ...]

    def column_name(self, column: int) -> str | int:
        if len(self.shape) == 2:
            return column
        return str(tuple(map(int, np.unravel_index(column, self.shape[1:]))))

    def outputs(self, folder: Path) -> tuple[list[Path], list[Path]]:
        return [folder / "low_rank.npy"], [folder / "sparse.npy"]

    def write(self, part: Floats, files: list[Path], sparse: bool) -> None:
        with replacing(files[0]) as draft:
            np.save(draft, part.reshape(self.shape))


def read_array(file: Path) -> ArrayFile:
    try:
        array = np.lib.format.open_memmap(file, mode="r")  # It never runs a pickle.
    except (ValueError, EOFError) as error:
        raise InputError(f"{file} is no .npy file of numbers ({error}). Save it again.") from None
    if array.dtype.kind not in "biuf" or array.ndim < 2 or not array.size:
        raise InputError(
            f"{file} holds {array.dtype} of shape {array.shape}. Save a matrix of real numbers."
        )
    require_room_to_split(array.size, file, _FEWER)
    return ArrayFile(
        file, np.asarray(array).reshape(-1, math.prod(array.shape[1:])), (), array.shape
    )


@dataclass
class TableFile(Source):
    table: "Matrix"

    first: ClassVar[int] = 1
    has_units: ClassVar[bool] = True

    def row_name(self, row: int) -> str | int:
        return self.table.row_names[row] if self.table.row_names else row + 1

    def column_name(self, column: int) -> str | int:
        return self.table.column_names[column] if self.table.column_names else column + 1

    def outputs(self, folder: Path) -> tuple[list[Path], list[Path]]:
        return [folder / "low_rank.csv"], [folder / "sparse.csv"]

    def write(self, part: Floats, files: list[Path], sparse: bool) -> None:
        import polars as pl

        _, row_names, column_names, corner, _ = self.table
        body = pl.DataFrame(part, orient="row")
        if row_names:
            body.insert_column(0, pl.Series("names", [inert(name) for name in row_names]))
        with replacing(files[0]) as draft, open(draft, "wb") as out:
            if column_names:
                out.write(csv_text([[corner] * bool(row_names) + column_names]).encode())
                out.flush()
            body.write_csv(out, include_header=False)


def read_table(file: Path, options: TableOptions) -> TableFile:
    from shrinkage.tables.reading import Dialect, read_matrix

    table = read_matrix(file, Dialect(options.decimal, None, options.sheet), options.header)
    require_room_to_split(table.values.size, file, _FEWER)
    return TableFile(file, table.values, table.notes, table)
