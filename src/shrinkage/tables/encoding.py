"""How a table's columns become the terms of a linear model, and what is learnt to that end."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkage.numerics.arrays import Floats, Indices, spans
from shrinkage.tables.reading.kinds import Kind

# A number's values have NaN where they are missing. A category's are positions in its levels.
Values = Sequence[NDArray[Any]]
UNSEEN = -1
VALUE, MISSING = 0, 1  # The slots of a number or date. A category has one for each level.
ALONE = -1  # The second feature of a term that is no product.
_MOST_SPREAD = 2**22
_MOST_DENSE = 50


class Column(NamedTuple):
    """What the training rows taught of one column.

    mean: what stands in for a missing number or date.
    gaps: whether any number or date was missing.
    levels, shares: a category's levels, with None for a missing cell, and the weight of each.
    """

    name: str
    kind: Kind
    mean: float = 0.0
    gaps: bool = False
    levels: tuple[str | None, ...] = ()
    shares: Floats = np.empty(0)

    def learnt_from(self, values: NDArray[Any], weights: Floats | None) -> "Column":
        if self.kind == "category":
            totals = np.bincount(values, weights, len(self.levels))
            return self._replace(shares=totals / totals.sum())
        if not self.gaps:
            return self._replace(mean=float(np.average(values, weights=weights)))
        present = np.flatnonzero(~np.isnan(values) & (True if weights is None else weights > 0))
        if not len(present):
            return self._replace(mean=0.0)
        # About one of the values, so that a column with only one value stays exactly constant.
        origin = values[present[0]]
        offset = np.average(
            values[present] - origin, weights=None if weights is None else weights[present]
        )
        return self._replace(mean=float(origin + offset))

    def feature_name(self, slot: int) -> str:
        if self.kind != "category":
            return self.name if slot == VALUE else f"{self.name} (missing)"
        level = self.levels[slot]
        return f"{self.name} (missing)" if level is None else f"{self.name}={level}"


@dataclass(frozen=True, eq=False)
class Encoding:
    """features: pairs of a column and its slot, in the order of the columns.
    terms: pairs of features to multiply, whose second is ALONE for a feature by itself.
    """

    columns: tuple[Column, ...]
    features: Indices
    terms: Indices
    sparse: bool = False

    def __len__(self) -> int:
        return len(self.terms)

    def learnt_from(self, values: Values, weights: Floats | None) -> "Encoding":
        """The same terms, with the means and shares of the rows that have weight."""
        columns = (c.learnt_from(v, weights) for c, v in zip(self.columns, values, strict=True))
        return dataclasses.replace(self, columns=tuple(columns))

    def names(self) -> tuple[str, ...]:
        """A name for each term, made distinct if a column is itself named like one."""
        words = [self.columns[c].feature_name(slot) for c, slot in self.features.tolist()]
        names = [
            words[a] if b == ALONE else f"{words[a]}^2" if a == b else f"{words[a]} * {words[b]}"
            for a, b in self.terms.tolist()
        ]
        if len(taken := set(names)) < len(names):
            seen: Counter[str] = Counter()
            for place, name in enumerate(names):
                seen[name] += 1
                while seen[name] > 1 and names[place] in taken:
                    names[place] += "'"
                taken.add(names[place])
        return tuple(names)

    def only(self, terms: Indices) -> "Encoding":
        """The encoding of some terms, with only the columns that they use."""
        pairs = self.terms[terms]
        used = np.unique(pairs[pairs != ALONE])
        columns, places = np.unique(self.features[used, 0], return_inverse=True)
        return Encoding(
            tuple(self.columns[c] for c in columns),
            np.column_stack([places, self.features[used, 1]]),
            np.where(pairs == ALONE, ALONE, np.searchsorted(used, pairs)),
        )

    def matrix(self, values: Values) -> Any:
        """A column for each term: an array, or CSC if `sparse`."""
        base = self._sparse_features(values) if self.sparse else self._dense_features(values)
        first, second = self.terms.T
        if (second == ALONE).all():
            return base if np.array_equal(first, np.arange(base.shape[1])) else base[:, first]
        if self.sparse:
            return _sparse_products(base, self.terms)
        out = np.empty((len(base), len(self)), order="F")
        for place, (a, b) in enumerate(self.terms.tolist()):
            np.multiply(base[:, a], 1.0 if b == ALONE else base[:, b], out=out[:, place])
        return out

    def times(self, values: Values, coef: Floats) -> Floats:
        """matrix·coef, by so few rows at once that each unseen level gets its whole average."""
        encoding = dataclasses.replace(
            self, sparse=len(self) > _MOST_DENSE * len(self.columns) ** 2
        )
        out = np.empty(len(values[0]))
        for rows in spans(len(out), max(1, _MOST_SPREAD // max(len(self), len(self.features)))):
            out[rows] = encoding.matrix([column[rows] for column in values]) @ coef
        return out

    def _blocks(self, values: Values) -> Any:
        """Each column with its values, its slots and the position of its first feature."""
        starts = np.searchsorted(self.features[:, 0], np.arange(len(self.columns) + 1)).tolist()
        for column, cells, start, stop in zip(
            self.columns, values, starts, starts[1:], strict=False
        ):
            yield column, cells, self.features[start:stop, 1], start

    def _dense_features(self, values: Values) -> Floats:
        out = np.zeros((len(values[0]), len(self.features)), order="F")
        for column, cells, slots, start in self._blocks(values):
            if column.kind == "category":
                rows, places, entries = _indicators(column, cells, slots)
                out[rows, start + places] = entries
                continue
            for place, slot in enumerate(slots.tolist(), start):
                out[:, place] = _number_feature(column, cells, slot)
        return out

    def _sparse_features(self, values: Values) -> Any:
        from scipy.sparse import csc_array, hstack

        blocks = []
        for column, cells, slots, _ in self._blocks(values):
            if column.kind == "category":
                rows, places, entries = _indicators(column, cells, slots)
                blocks.append(csc_array((entries, (rows, places)), (len(cells), len(slots))))
            else:
                features = [_number_feature(column, cells, slot) for slot in slots]
                blocks.append(csc_array(np.array(features, float).T))
        return hstack(blocks, format="csc")


def _number_feature(column: Column, cells: Floats, slot: int) -> NDArray[Any]:
    missing = np.isnan(cells)
    if slot == MISSING:
        return missing
    return np.where(missing, column.mean, cells) if missing.any() else cells


def _indicators(column: Column, codes: Indices, slots: Indices) -> tuple[Indices, Indices, Floats]:
    """The rows, places among `slots` and values of a category's entries.

    A level that training did not see is every level in its share, and so has the average effect.
    """
    places = np.full(len(column.levels) + 1, -1)
    places[slots] = np.arange(len(slots))
    seen = np.append(column.shares > 0, False)[codes]
    rows, unseen = np.flatnonzero(seen & (places[codes] >= 0)), np.flatnonzero(~seen)
    spread = np.flatnonzero(column.shares[slots])
    if len(unseen) * len(spread) > _MOST_SPREAD:
        # Only a fold gets here, with thousands of levels. The rarest weigh least in the average.
        spread = spread[np.argsort(-column.shares[slots[spread]], kind="stable")]
        spread = spread[: max(1, _MOST_SPREAD // len(unseen))]
    return (
        np.concatenate([rows, np.repeat(unseen, len(spread))]),
        np.concatenate([places[codes[rows]], np.tile(spread, len(unseen))]),
        np.concatenate([np.ones(len(rows)), np.tile(column.shares[slots[spread]], len(unseen))]),
    )


def _sparse_products(base: Any, terms: Indices) -> Any:
    """Each product keeps the pattern of its sparser feature, so it costs only that many entries."""
    from scipy.sparse import hstack

    counts = np.append(np.diff(base.indptr), base.shape[0] + 1)
    swap = counts[terms[:, 0]] > counts[terms[:, 1]]
    sparser, denser = np.where(swap[:, None], terms[:, ::-1], terms).T
    order = np.argsort(denser, kind="stable")
    blocks = []
    for group in np.split(order, np.flatnonzero(np.diff(denser[order])) + 1):
        block = base[:, sparser[group]]
        if (factor := denser[group[0]]) != ALONE:
            block.data *= base[:, [factor]].toarray()[block.indices, 0]
            block.eliminate_zeros()
        blocks.append(block)
    return hstack(blocks, format="csc")[:, np.argsort(order)]
