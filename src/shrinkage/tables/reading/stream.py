"""Read a table piece by piece, with the result of reading it whole.

No piece knows the whole table's `Style`, or which rows are totals. So a pass works on a guess, and
gathers evidence as it goes. If the evidence overturns the guess, the pass is made again.
"""

import dataclasses
import functools
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from shrinkage.errors import InputError
from shrinkage.tables.folders import files_of, partition_cells
from shrinkage.tables.reading import sources
from shrinkage.tables.reading.clues import Clue, Evidence, clues_of
from shrinkage.tables.reading.extra_rows import without_footnotes, without_units
from shrinkage.tables.reading.header import Grid
from shrinkage.tables.reading.pieces import Piece, pieces_of
from shrinkage.tables.reading.sheet import Dialect, Sheet, Style
from shrinkage.tables.reading.totals import Ledger, note_on_totals
from shrinkage.tables.words import counted
from shrinkage.tables.workers import Workers

Progress = Callable[[float, float | None], None]
Work = Callable[[Sheet], Any]
_MOST_ATTEMPTS, _MOST_NOTES = 6, 8


class _Finding(NamedTuple):
    """What one piece showed, and the result of the work on it or why there is none."""

    file: str
    last: bool
    notes: tuple[str, ...]
    ledger: Ledger | None
    clues: dict[str, Clue]
    usual_decimal: str | None
    result: Any


@dataclass(frozen=True)
class _Reader:
    """How a piece becomes a sheet. It travels to the workers.

    model: the first file and its columns, if every file must have the same.
    judged: the rows whose cells show the style.
    """

    source: str
    dialect: Dialect
    text: Collection[str]
    categories: Collection[str]
    strict: bool
    model: tuple[str, tuple[str, ...]] | None = None
    style: Style | None = None
    judged: Callable[[Sheet], Sheet] | None = None

    def read(self, piece: Piece) -> tuple[Sheet, Grid]:
        """The piece's rows, with any totals still among them."""
        worded = (
            [n for n, kind in self.style.kinds.items() if kind != "number"] if self.style else []
        )
        grid = piece.read([*self.text, *worded, *(self.style.units if self.style else ())])
        drop_blank = self.strict or grid.body.width > 1
        sheet = sources.to_sheet(piece.file, grid, self.dialect, drop_blank, piece.last)
        notes = sheet.notes if piece.first else ()
        sheet = dataclasses.replace(sheet, notes=notes, style=self.style)
        if self._tidies(sheet, grid):
            sheet = without_units(sheet) if piece.first else sheet
            sheet = without_footnotes(sheet) if piece.last else sheet
        given = {
            name: pl.repeat(cell, len(sheet), dtype=pl.String, eager=True)
            for name, cell in partition_cells(piece.file, self.source).items()
            if name not in sheet.columns
        }
        sheet = dataclasses.replace(sheet, columns=sheet.columns | given)
        self._check_columns(sheet)
        return sheet, grid

    def _tidies(self, sheet: Sheet, grid: Grid) -> bool:
        return bool(len(sheet)) and (self.strict or grid.header >= 0)

    def _check_columns(self, sheet: Sheet) -> None:
        if self.model is None:
            return
        first, names = self.model
        if odd := sorted(set(names).symmetric_difference(sheet.columns) - {""}):
            has, lacks = (first, sheet.label) if odd[0] in names else (sheet.label, first)
            raise InputError(
                f"{lacks} has no column {odd[0]!r}, but {has} has. Give all files the same "
                "columns, or move that file out of the folder."
            )

    def examine(self, piece: Piece, totals: list[int], work: Work | None) -> _Finding:
        sheet, grid = self.read(piece)
        ledger, result = None, None
        if self._tidies(sheet, grid):
            # A file's partition is the same in all its rows, so it labels none of them.
            levels = sheet.find_all(self.categories) | set(partition_cells(piece.file, self.source))
            ledger = Ledger.of(sheet, levels, self.strict).condensed()
        sheet = judged = sheet.only(~np.isin(sheet.rows, totals))
        try:
            judged = self.judged(sheet) if self.judged else sheet
            result = work and work(sources.with_whole_rows(sheet, grid))
        except InputError as error:
            result = InputError(str(error))  # Without its traceback, which holds the piece.
        clues = clues_of(judged)
        return _Finding(
            piece.file, piece.last, sheet.notes, ledger, clues, sheet.usual_decimal, result
        )

    def work_on(self, piece: Piece, totals: list[int], work: Work) -> Any:
        sheet = self.read(piece)[0]
        return work(sheet.only(~np.isin(sheet.rows, totals)))


@dataclass
class _Audit:
    """What a pass shows of the whole table. `fault` counts only if the guess was right."""

    evidence: Evidence = field(default_factory=Evidence)
    totals: dict[str, list[int]] = field(default_factory=dict)
    notes: list[tuple[str, str]] = field(default_factory=list)
    fault: InputError | None = None
    doubt: InputError | None = None
    ledger: Ledger | None = None

    def add(self, found: _Finding) -> None:
        self.evidence.add(found.clues, found.usual_decimal)
        self.notes += [(found.file, note) for note in found.notes]
        if isinstance(found.result, InputError):
            self.fault = self.fault or found.result
        if found.ledger is not None:
            self.ledger = found.ledger if self.ledger is None else self.ledger + found.ledger
        if found.last and self.ledger is not None:
            ledger, self.ledger = self.ledger, None
            try:
                if len(rows := ledger.totals()):
                    self.totals[found.file] = rows.tolist()
                    self.notes.append((found.file, note_on_totals(rows)))
            except InputError as error:
                self.doubt = self.doubt or error


class Stream:
    """A file or a folder. The options after `progress` are those of `read_sheet`.

    opening: the first piece, whose columns stand for the table's.
    notes: what was left out, once `attempts` has ended.
    passes: how many the caller expects to make, for `progress`.
    """

    def __init__(
        self,
        source: Any,
        dialect: Dialect,
        workers: Workers,
        progress: Progress | None = None,
        *,
        expected: Collection[str] = (),
        text: Collection[str] = (),
        categories: Collection[str] = (),
        strict: bool = True,
    ) -> None:
        sources.check_dialect(dialect)
        if not sources.is_file_name(source) or source == "-":
            raise InputError("A cluster reads files. Give the name of a file or a folder.")
        self.label, self._files = os.path.expanduser(source), files_of(source)
        if not self._files:
            raise InputError(f"The folder {self.label} holds no tables. Check its name.")
        self._workers, self._progress, self._expected = workers, progress, expected
        self._stamps, self.passes, self._passes_made = self._stamp(), 1, 0
        self._totals: dict[str, list[int]] = {}
        self.notes: tuple[str, ...] = ()
        self._reader = _Reader(self.label, dialect, text, categories, strict)
        piece = next(pieces_of(self._files[0], dialect, expected))
        self.opening = self._reader.read(piece)[0]
        sizes = [size for size, _ in self._stamps]
        self.estimated_rows = len(self.opening) * sum(sizes) / max(piece.share * sizes[0], 1)
        guess = Evidence()
        guess.add(clues_of(self.opening), self.opening.usual_decimal)
        model = (self._files[0], tuple(self.opening.columns)) if strict else None
        self._reader = dataclasses.replace(self._reader, model=model, style=guess.style())

    def attempts(
        self, judged: Callable[[Sheet], Sheet] | None = None
    ) -> Iterator[Callable[[Work], Iterator[Any]]]:
        """Functions that each make a pass, yielding each piece's result. Only the last one counts.

        judged: picks the rows whose cells show the style, if not all.
        """
        for _ in range(_MOST_ATTEMPTS):
            audit, reader = _Audit(), dataclasses.replace(self._reader, judged=judged)
            yield functools.partial(self._attempt, reader, audit)
            style = audit.evidence.style()
            if (style, audit.totals) == (reader.style, self._totals):
                if refusal := audit.doubt or audit.fault:
                    raise refusal
                self.notes = self._worded(audit.notes)
                return
            self._reader, self._totals = dataclasses.replace(reader, style=style), audit.totals
            self.passes += 1
        raise InputError(
            f"{self.label} mixes kinds of cells in a column. Give each column one kind."
        )

    def _attempt(self, reader: _Reader, audit: _Audit, work: Work) -> Iterator[Any]:
        tasks = (
            functools.partial(reader.examine, piece, totals, None if audit.fault else work)
            for piece, totals in self._pieces()
        )
        for found in self._workers.run(tasks):
            audit.add(found)
            if audit.fault is None:
                yield found.result
        self._check_unchanged()

    def map(self, works: Iterable[Work]) -> Iterator[Any]:
        """After `attempts`, the result of each piece's own work."""
        yield from self._workers.run(
            functools.partial(self._reader.work_on, piece, totals, work)
            for (piece, totals), work in zip(self._pieces(), works, strict=False)
        )
        self._check_unchanged()

    def _pieces(self) -> Iterator[tuple[Piece, list[int]]]:
        self._check_unchanged()
        sizes = [size for size, _ in self._stamps]
        whole = sum(sizes)
        done, self._passes_made = self._passes_made * whole, self._passes_made + 1
        for file, size in zip(self._files, sizes, strict=True):
            for piece in pieces_of(file, self._reader.dialect, self._expected):
                if self._progress is not None:
                    self._progress(done + piece.share * size, self.passes * whole)
                yield piece, self._totals.get(file, [])
            done += size

    def _stamp(self) -> list[tuple[int, int]]:
        stamps = []
        for file in self._files:
            with sources.reading(file):
                status = os.stat(file)
            if not os.path.isfile(file):
                raise InputError(f"{file} can be read only once. Save it as a file.")
            stamps.append((status.st_size, status.st_mtime_ns))
        return stamps

    def _check_unchanged(self) -> None:
        for file, before, now in zip(self._files, self._stamps, self._stamp(), strict=True):
            if before != now:
                raise InputError(f"{file} changed while it was read. Wait until it is complete.")

    def _worded(self, notes: list[tuple[str, str]]) -> tuple[str, ...]:
        if self._files == [self.label]:
            return tuple(note for _, note in notes)
        shown = [f"{os.path.relpath(file, self.label)}: {note}" for file, note in notes]
        if (more := len(shown) - _MOST_NOTES) > 0:
            shown[_MOST_NOTES:] = [f"And {counted(more, 'more such note')} on other files."]
        return tuple(shown)
