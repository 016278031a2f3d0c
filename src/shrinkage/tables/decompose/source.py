"""What every kind of input offers: a matrix, names for its entries, and a way back to files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats
from shrinkage.report.decomposition import plot_parts
from shrinkage.report.page import Figure
from shrinkage.tables.limits import require_room
from shrinkage.tables.output import check_outputs
from shrinkage.tables.words import counted

OUTLIERS, SCORES, PICTURE = "outliers.csv", "scores.csv", "parts.png"


def require_room_to_split(entries: int, file: Path, remedy: str) -> None:
    # The solver's six copies may take three quarters of memory, where one table gets a quarter.
    require_room(16 * entries, f"Splitting {file}", remedy)


@dataclass
class Source:
    file: Path
    matrix: Any
    notes: Sequence[str]

    nouns: ClassVar[tuple[str, str]] = ("row", "column")
    first: ClassVar[int] = 0  # The number of the first unnamed row or column.
    clustered: ClassVar[bool] = False
    has_units: ClassVar[bool] = False  # Whether each column may have its own.

    def row_name(self, row: int) -> str | int:
        return row + self.first

    def column_name(self, column: int) -> str | int:
        return column + self.first

    def extent(self) -> str:
        return " × ".join(map(counted, self.matrix.shape, self.nouns))

    def inputs(self) -> list[Path]:
        return [self.file]

    def outputs(self, folder: Path) -> tuple[list[Path], list[Path]]:
        """The files of the low-rank part, and those of the sparse part."""
        raise NotImplementedError

    def write(self, part: Floats, files: list[Path], sparse: bool) -> None:
        raise NotImplementedError

    def figure(self, low_rank: Floats, sparse: Floats, units: Floats | None) -> Figure:
        matrices = [self.matrix.astype(float, copy=False), low_rank, sparse]
        caption, names = "The data, and its two parts.", None
        if units is not None:
            middle = low_rank.mean(axis=0)
            spread = low_rank.std(axis=0) + units
            matrices = [
                (matrices[0] - middle) / spread,
                (low_rank - middle) / spread,
                sparse / units,
            ]
            caption += " Each column is on its own scale."
        if isinstance(self.column_name(0), str):
            names = [str(self.column_name(j)) for j in range(low_rank.shape[1])]
        whole, smooth, spikes = matrices
        return Figure(
            lambda axes: plot_parts(whole, smooth, spikes, axes, names), caption, panels=3
        )

    def prepare(self, folder: Path, report: Path | None) -> None:
        """Make the folders, and refuse now what could not be written after the work."""
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file. Give --out the name of a folder.")
        if self.file.is_dir() and folder.resolve() == self.file.resolve():
            raise InputError(f"{folder} is the input. Give --out another folder.")
        low_rank, sparse = self.outputs(folder)
        inputs = self.inputs()
        resolved = {file.resolve() for file in inputs}
        files = [*low_rank, *sparse]
        check_outputs([file for file in files if file.resolve() in resolved][:1], inputs)
        for parent in {file.parent for file in files}:
            parent.mkdir(parents=True, exist_ok=True)
        lists = [folder / name for name in (OUTLIERS, SCORES, PICTURE)]
        check_outputs([low_rank[0], sparse[0], *lists, report], inputs)
