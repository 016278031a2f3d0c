"""What the pieces of a table show of one predictor, in a size that does not grow with the rows."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from shrinkage.numerics.arrays import Floats
from shrinkage.tables import identifiers, predictors
from shrinkage.tables.encoding import Column
from shrinkage.tables.limits import MOST_TERMS
from shrinkage.tables.reading import Sheet
from shrinkage.tables.reading.kinds import Kind

_HASHES_KEPT = 2**16  # The least hashes are a random sample of the values, with all their repeats.
_NO_HASHES = np.empty(0, np.uint64)


class NumberTally(NamedTuple):
    """telling: a few values that pass for all of them: see `_telling`.
    mean, weight: of the values that are present.
    repeats: whether two rows are seen to share a value, if the name could be an identifier's.
    """

    kind: Kind
    telling: Floats
    mean: float
    weight: float
    hashes: NDArray[np.uint64] = _NO_HASHES
    repeats: bool = False

    @classmethod
    def of(cls, name: str, kind: Kind, values: Floats, weights: Floats | None) -> "NumberTally":
        present = ~np.isnan(values)
        mean = Column(name, kind, gaps=not present.all()).learnt_from(values, weights).mean
        weight = present.sum() if weights is None else weights @ present
        tally = cls(kind, _telling(values), mean, float(weight))
        if not identifiers.may_count_rows(name):
            return tally
        hashes = np.sort(pl.Series(values).hash().to_numpy())
        return tally._replace(hashes=hashes[:_HASHES_KEPT].copy(), repeats=_has_repeats(hashes))

    def merged(self, other: "NumberTally") -> "NumberTally":
        weight = self.weight + other.weight
        hashes = np.sort(np.append(self.hashes, other.hashes))
        return NumberTally(
            self.kind,
            _telling(np.append(self.telling, other.telling)),
            self.mean + (other.mean - self.mean) * (other.weight / (weight or 1)),
            weight,
            hashes[:_HASHES_KEPT],
            self.repeats or other.repeats or _has_repeats(hashes),
        )

    def column(self, name: str, wanted: bool, n_rows: int) -> Column | str:
        found = predictors.judge_numbers(
            name, self.kind, wanted, self.telling, n_rows, self.repeats
        )
        return found if isinstance(found, str) else found._replace(mean=self.mean)


def _telling(values: Floats) -> Floats:
    """The extremes, and if there are any, a value between them, a fraction and a NaN."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    tests = (values > low) & (values < high), values > np.floor(values), np.isnan(values)
    return np.unique([low, high, *(values[test.argmax()] for test in tests if test.any())])


def _has_repeats(ordered: NDArray[Any]) -> bool:
    return bool((ordered[1:] == ordered[:-1]).any())


class LevelTally(NamedTuple):
    """weights: of each level, or None if they look too many to be worth listing."""

    weights: dict[str | None, float] | None
    hashes: NDArray[np.uint64]

    @classmethod
    def of(
        cls, table: Sheet, name: str, declared: bool, listed: bool, weights: Floats | None
    ) -> "LevelTally":
        column = table.columns[name]
        distinct = column.cast(pl.String).hash().unique()
        hashes = np.sort(distinct.to_numpy())[:_HASHES_KEPT].copy()
        if not listed and 2 * len(distinct) > len(table) and predictors.plainly_keys(column):
            return cls(None, hashes)
        levels, codes = predictors.levels_of(table, name, declared)
        return cls(dict(zip(levels, np.bincount(codes, weights).tolist(), strict=True)), hashes)

    def merged(self, other: "LevelTally") -> "LevelTally":
        """It takes over this tally's `weights`, since a copy for each piece would be slow."""
        hashes = np.union1d(self.hashes, other.hashes)[:_HASHES_KEPT]
        if self.weights is None or other.weights is None or len(self.weights) > MOST_TERMS:
            return LevelTally(None, hashes)
        for level, weight in other.weights.items():
            self.weights[level] = self.weights.get(level, 0) + weight
        return LevelTally(self.weights, hashes)

    @property
    def n_levels(self) -> float:
        """Exact while all hashes are kept, and then within about 0.4%."""
        if len(self.hashes) < _HASHES_KEPT:
            return len(self.hashes)
        return (_HASHES_KEPT - 1) * 2.0**64 / float(self.hashes[-1])

    def column(self, name: str, wanted: bool, n_rows: int) -> Column | str | None:
        """None if it is a predictor whose levels were not listed."""
        if self.weights is None:
            keys = not wanted and identifiers.levels_are_identifiers(self.n_levels, n_rows)
            return predictors.IDENTIFIERS if keys else None
        levels = sorted(self.weights, key=lambda level: (level is None, level))
        found = predictors.judge_levels(name, wanted, levels, n_rows)
        totals = np.array([self.weights[level] for level in levels], float)
        return found if isinstance(found, str) else found._replace(shares=totals / totals.sum())
