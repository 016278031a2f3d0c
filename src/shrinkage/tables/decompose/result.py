"""A file's decomposition: in the terminal, as JSON, as files and as a report."""

import dataclasses
import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shrinkage.errors import InputError
from shrinkage.lowrank import Decomposition, robust_pca
from shrinkage.numerics.arrays import Floats
from shrinkage.report.decomposition import plot_scores, plot_spectrum
from shrinkage.report.page import Figure, Section, picture, render
from shrinkage.results.base import Table
from shrinkage.tables.decompose.source import OUTLIERS, PICTURE, SCORES, Source
from shrinkage.tables.decompose.units import on_one_scale, units_differ
from shrinkage.tables.output import csv_text, replacing, write_text
from shrinkage.tables.words import counted, rounded

_SHOWN, _REPORTED = 10, 25


def split(
    source: Source,
    standardize: bool | None,
    rank: int | None,
    delta: float | None,
    sparsity_weight: float | None,
    tol: float,
    top: int,
) -> "FileParts":
    if standardize and (delta is not None or not source.has_units):
        raise InputError("--standardize is for tables, and cannot go with --delta. Leave it out.")
    _require_numbers(source)
    solve = functools.partial(
        robust_pca,
        delta=delta,
        sparsity_weight=sparsity_weight,
        rank=rank,
        clustered=source.clustered,
        tol=tol,
    )
    if not standardize:
        parts = solve(source.matrix)
        undecided = standardize is None and delta is None and source.has_units
        if not (undecided and units_differ(source.matrix, parts)):
            return FileParts(source, parts, None, top)
    return FileParts(source, *on_one_scale(source.matrix, solve), top)


def _require_numbers(source: Source) -> None:
    if (infinite := np.isinf(source.matrix)).any():
        row, column = map(int, np.unravel_index(infinite.argmax(), infinite.shape))
        raise InputError(
            f"{source.file} has infinity at {source.nouns[0]} {source.row_name(row)}, "
            f"{source.nouns[1]} {source.column_name(column)}. Mark it as missing instead."
        )


@dataclass
class FileParts:
    """`parts` are those of the source's matrix, divided by `units` if there are any."""

    source: Source
    parts: Decomposition
    units: Floats | None
    top: int

    def _restored(self, part: Floats) -> Floats:
        return part if self.units is None else part * self.units

    @property
    def _header(self) -> list[str]:
        return [*self.source.nouns, "value", "expected", "difference"]

    @functools.cached_property
    def _outliers(self) -> list[list[Any]]:
        source, found = self.source, []
        for row, column, size in zip(
            *(a.tolist() for a in self.parts.outliers(self.top)), strict=True
        ):
            unit = 1.0 if self.units is None else float(self.units[column])
            expected = float(self.parts.low_rank[row, column]) * unit
            names = source.row_name(row), source.column_name(column)
            found.append([*names, float(source.matrix[row, column]), expected, size * unit])
        return found

    def _outlier_table(self, title: str, limit: int, notes: list[str]) -> Table:
        rows = [
            [str(row), str(column), *(rounded(figure, 5) for figure in figures)]
            for row, column, *figures in self._outliers[:limit]
        ]
        return Table(title, self._header, rows, notes)

    @functools.cached_property
    def _flagged(self) -> int:
        return int(np.count_nonzero(self.parts.sparse))

    @functools.cached_property
    def _missing(self) -> int:
        return int(np.count_nonzero(np.isnan(self.source.matrix)))

    def _findings(self) -> list[str]:
        parts, share = self.parts, self._flagged / (self.parts.sparse.size - self._missing)
        noise = f"The noise has a standard deviation of {rounded(parts.noise)}."
        if self.units is not None:
            noise = (
                "The columns were put on one scale, so outliers are ranked by their own column's "
                "noise. Use --no-standardize if all are in one unit."
            )
        return [
            f"The low-rank part has rank {parts.rank}, with {counted(self._flagged, 'outlier')} "
            f"({share:.1%} of the entries).",
            noise,
            *[f"Filled in: {counted(self._missing, 'missing value')}."] * bool(self._missing),
            *self.source.notes,
            f"Certificate: {parts.certificate}.",
        ]

    def _title(self) -> str:
        return f"Robust PCA of {self.source.file.name or self.source.file}: {self.source.extent()}"

    def table(self) -> Table:
        return self._outlier_table(self._title(), _SHOWN, self._findings())

    def as_dict(self) -> dict[str, Any]:
        parts, certificate = self.parts, self.parts.certificate
        return {
            "rows": parts.shape[0],
            "columns": parts.shape[1],
            "rank": parts.rank,
            "noise": parts.noise,
            "singular_values": parts.singular_values.tolist(),
            "column_units": None if self.units is None else self.units.tolist(),
            "missing": self._missing,
            "outliers": self._flagged,
            "largest_outliers": [dict(zip(self._header, o, strict=True)) for o in self._outliers],
            "certificate": {**dataclasses.asdict(certificate), "stage": certificate.stage},
            "notes": list(self.source.notes),
        }

    def _scores(self) -> list[list[Any]]:
        """The worst first. A picture's pixels are too many to list."""
        source, (row_noun, column_noun) = self.source, self.source.nouns
        sides: list[tuple[str, Any, Floats]] = [(row_noun, source.row_name, self.parts.row_scores)]
        if not source.clustered:
            sides.append((column_noun, source.column_name, self.parts.column_scores))
        return [
            [noun, name(place), float(scores[place])]
            for noun, name, scores in sides
            for place in np.argsort(-scores, kind="stable").tolist()
        ]

    def write(self, folder: Path, report: Path | None) -> None:
        low_rank, sparse = map(self._restored, (self.parts.low_rank, self.parts.sparse))
        low_rank_files, sparse_files = self.source.outputs(folder)
        self.source.write(low_rank, low_rank_files, sparse=False)
        self.source.write(sparse, sparse_files, sparse=True)
        write_text(folder / OUTLIERS, csv_text([self._header, *self._outliers]))
        write_text(folder / SCORES, csv_text([["kind", "name", "score"], *self._scores()]))
        figure = self.source.figure(low_rank, sparse, self.units)
        with replacing(folder / PICTURE) as draft:
            draft.write_bytes(picture(figure))
        if report:
            write_text(report, render(self._title(), self._findings(), self._sections(figure)))

    def _sections(self, side_by_side: Figure) -> list[Section]:
        parts, noun, first = self.parts, self.source.nouns[0], self.source.first
        spectrum = functools.partial(plot_spectrum, parts)
        scores = functools.partial(plot_scores, parts.row_scores, noun, first)
        listing = [self._outlier_table("The largest", _REPORTED, [])] * bool(self._outliers)
        scored = f"The root mean square of each {noun}'s sparse part."
        return [
            Section("The parts", [side_by_side]),
            Section("Outliers", [*listing, Figure(scores, scored, (8.4, 2.8))]),
            Section("Components", [Figure(spectrum, "Those of the low-rank part.", (8.4, 2.8))]),
        ]
