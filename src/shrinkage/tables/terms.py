"""Which terms a table gets, and whether they fit within the limits."""

from collections.abc import Collection, Sequence

import numpy as np

from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Flags, Floats, Indices
from shrinkage.tables.encoding import ALONE, MISSING, VALUE, Column, Encoding, Values
from shrinkage.tables.limits import MOST_TERMS, require_room

_FEWEST_SPARSE_TERMS, _SPARSE_BELOW = 256, 1 / 8


def plan(
    columns: Sequence[Column],
    values: Values,
    degree: int,
    with_reference: Collection[str],
    n_rows: int,
) -> Encoding:
    """The terms of columns whose means and shares are known.

    values: of all rows, or a telling few.
    n_rows: how many rows will be encoded at once.
    with_reference: categories whose commonest level gets no term, since nothing penalises them.
    """
    slots = [_slots(column, column.name in with_reference) for column in columns]
    owners = np.repeat(np.arange(len(columns)), list(map(len, slots)))
    features = np.column_stack([owners, np.concatenate(slots)])
    numeric = np.array([column.kind != "category" for column in columns])
    factors = np.flatnonzero(~numeric[owners] | (features[:, 1] == VALUE))
    n_terms, per_row = len(features), len(columns) + len(features) - len(factors)
    if degree == 2:
        squared = numeric & np.array([_has_three_values(v) for v in values])
        widths = np.bincount(owners[factors])
        n_terms += (len(factors) ** 2 - int(widths @ widths)) // 2 + int(squared.sum())
        per_row += len(columns) * (len(columns) + 1) // 2

    widest = columns[int(np.bincount(owners).argmax())].name
    remedy = "Use --degree 1, or --exclude some columns."
    if degree == 1:
        remedy = f"Use fewer rows, or --exclude some columns, such as {widest!r}."
    if n_terms > MOST_TERMS:
        raise InputError(
            f"The columns expand to {n_terms:,} terms, past the limit of {MOST_TERMS:,}. {remedy}"
        )
    sparse = n_terms >= _FEWEST_SPARSE_TERMS and per_row <= _SPARSE_BELOW * n_terms
    size = n_rows * (16 * per_row if sparse else 8 * n_terms)
    require_room(size, f"A matrix of {n_rows:,} rows and {n_terms:,} terms", remedy)

    terms = np.column_stack([np.arange(len(features)), np.full(len(features), ALONE)])
    if degree == 2:
        terms = np.vstack([terms, _products(factors, owners[factors], squared)])
    return Encoding(tuple(columns), features, terms, sparse)


def _slots(column: Column, with_reference: bool) -> Indices:
    if column.kind != "category":
        return np.array([VALUE, MISSING] if column.gaps else [VALUE])
    slots = np.arange(len(column.levels))
    if len(slots) == 2:  # One indicator says all, and two would tie.
        return slots[1:]
    return np.delete(slots, column.shares.argmax()) if with_reference else slots


def _has_three_values(values: Floats) -> bool:
    """With fewer, the square says nothing new."""
    return bool(((values > np.nanmin(values)) & (values < np.nanmax(values))).any())


def _products(factors: Indices, owners: Indices, squared: Flags) -> Indices:
    """The squares of numbers, and each feature with those of the later columns."""
    starts = np.searchsorted(owners, owners, "right") - squared[owners]
    counts = len(factors) - starts
    partners = np.arange(counts.sum()) + np.repeat(starts - (np.cumsum(counts) - counts), counts)
    return np.column_stack([np.repeat(factors, counts), factors[partners]])
