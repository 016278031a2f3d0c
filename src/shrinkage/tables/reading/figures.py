"""The arithmetic that shows a row to be the sum or the mean of others."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from shrinkage.numerics.arrays import Flags, Floats, Indices
from shrinkage.tables.reading import cells
from shrinkage.tables.reading.sheet import Sheet

_MOST_COLUMNS_CHECKED = 12
_FEWEST_ROWS_SUMMED = 6  # Among fewer, a row may be the sum of the others by chance.


class Figure(NamedTuple):
    """A numeric column, by entries that are each a row or a run of rows.

    sums: NaN where an entry has no number.
    present, nonzero: how many of its rows have a number, and one other than 0.
    squares: the sum of squares about its mean.
    extremes: its largest size, with either sign.
    """

    sums: Floats
    present: NDArray[Any]
    nonzero: NDArray[Any]
    squares: Floats
    extremes: Floats

    @classmethod
    def of(cls, values: Floats) -> "Figure":
        if not (present := np.isfinite(values)).all():
            values = np.where(present, values, np.nan)
        nothing = np.broadcast_to(0.0, len(values))
        return cls(values, present, present & (values != 0), nothing, values)

    def condensed(self, starts: Indices) -> "Figure":
        """From an entry for each row, to one for each run that begins at one of `starts`."""
        present = np.add.reduceat(self.present, starts, dtype=np.intp)
        sums = np.add.reduceat(np.where(self.present, self.sums, 0), starts)
        means = np.repeat(sums / present.clip(1), np.diff(starts, append=len(self.sums)))
        return Figure(
            np.where(present, sums, np.nan),
            present,
            np.add.reduceat(self.nonzero, starts, dtype=np.intp),
            np.add.reduceat(np.where(self.present, self.sums - means, 0) ** 2, starts),
            np.fmax.reduceat(abs(self.extremes), starts),
        )

    def above(self, other: "Figure") -> "Figure":
        return Figure(*map(np.append, self, other))


def figures_of(sheet: Sheet) -> dict[str, Figure]:
    """Some numeric columns from each end of the table."""
    names, figures = list(sheet.columns), {}
    for place in sorted(range(len(names)), key=lambda j: min(j, len(names) - 1 - j)):
        name, column = names[place], sheet.columns[names[place]]
        if column.dtype.is_numeric():
            figures[name] = Figure.of(column.cast(pl.Float64).to_numpy())
        elif column.dtype == pl.String and sheet.kind(name) == "number":
            figures[name] = Figure.of(cells.numbers(column, sheet.decimal(name) or ".")[0])
        if len(figures) == _MOST_COLUMNS_CHECKED:
            break
    return figures


def are_sums(figures: Iterable[Figure], entries: Indices, size: int) -> Flags:
    """Whether each of `entries` is, in most columns, the sum of the rows above, below, or all."""
    edges = np.concatenate([[0], entries, [size]])
    spans = [(edges[:-2], entries), (entries, edges[2:]), (0 * entries, 0 * entries + size)]
    votes, voters = np.zeros((len(spans), len(entries))), np.zeros(len(entries))
    for figure in figures:
        counted = figure.nonzero.copy()
        stated = np.where(counted[entries], figure.sums[entries], np.nan)
        counted[entries] = 0
        summed = np.where(counted, figure.sums, 0)
        sums, counts = (np.append(0, np.cumsum(v)) for v in (summed, counted))
        voters += ~np.isnan(stated)
        for way, (start, stop) in enumerate(spans):
            close = _agree(sums[stop] - sums[start], stated, 2e-3)
            votes[way] += close & (counts[stop] - counts[start] > 1)
    confirmed = 2 * votes.max(axis=0) > voters
    # Among many rows of a real level, such as "Average", a few match by chance.
    return confirmed & (2 * confirmed.sum() >= len(entries))


def are_means(figures: Iterable[Figure], entries: Indices) -> Flags:
    votes, voters = np.zeros(len(entries)), np.zeros(len(entries))
    for figure in figures:
        others = figure.present > 0
        others[entries] = False
        sums, counts = figure.sums[others], figure.present[others]
        if counts.sum() < 2:
            continue
        mean = sums.sum() / counts.sum()
        if squares := figure.squares[others].sum() + counts @ (sums / counts - mean) ** 2:
            voters += figure.present[entries]
            votes += abs(figure.sums[entries] - mean) <= 0.02 * np.sqrt(squares / counts.sum())
    return 2 * votes > voters


def last_is_sum(figures: Iterable[Figure]) -> bool:
    votes = []
    for figure in figures:
        if abs(stated := figure.sums[-1]) > 0:
            # Small whole numbers of both signs often add up to another of them.
            votes.append(
                _agree(np.nansum(figure.sums[:-1]), stated, 1e-4)
                and figure.nonzero[:-1].sum() >= _FEWEST_ROWS_SUMMED
                and (stated % 1 > 0 or abs(stated) > np.nanmax(abs(figure.extremes[:-1])))
            )
    return 2 * sum(votes) > len(votes)


def _agree(computed: Any, stated: Any, share: float) -> Any:
    """Within that share, or as a rounding to two decimals explains."""
    size = abs(stated)
    return abs(computed - stated) <= np.maximum(share * size, np.minimum(0.0051, size / 100))
