"""Terms from which every fold's own encoding follows by a linear map.

A fold fills gaps with its own mean, which adds a multiple of the gaps' indicator. It spreads a
level that it never saw over the others, which adds multiples of that level's indicator. So the
moments of one basis serve every fold, and the rows are encoded only once.
"""

import dataclasses
from collections.abc import Callable

import numpy as np

from shrinkage.design import Moments
from shrinkage.numerics.arrays import EPS, Floats
from shrinkage.tables.encoding import ALONE, MISSING, VALUE, Column, Encoding


def _width(column: Column) -> int:
    return len(column.levels) or 1 + column.gaps


def basis_size(encoding: Encoding) -> int:
    """At least the length of `basis_of`, which may be too long to build."""
    features = sum(map(_width, encoding.columns))
    return features if encoding.terms[-1, 1] == ALONE else features * (features + 3) // 2


def basis_of(encoding: Encoding) -> Encoding:
    """Every slot of every column; and for two columns that multiply, the products of them all."""
    widths = list(map(_width, encoding.columns))
    owners = np.repeat(np.arange(len(widths)), widths)
    features = np.column_stack([owners, np.concatenate(list(map(np.arange, widths)))])
    terms = np.column_stack([np.arange(len(owners)), np.full(len(owners), ALONE)])
    if len(products := encoding.terms[encoding.terms[:, 1] != ALONE]):
        multiply = np.zeros((len(widths), len(widths)), bool)
        multiply[tuple(encoding.features[products, 0].T)] = True
        terms = np.vstack([terms, np.argwhere(np.triu(multiply[np.ix_(owners, owners)]))])
    return dataclasses.replace(encoding, features=features, terms=terms)


def encoder(
    basis: Encoding, encoding: Encoding, training: Moments, fold: int | None
) -> Callable[[Moments], Moments]:
    """From moments of `basis` to those of `encoding`, as learnt from the training rows.

    It is the `prepare` of `cross_validate`. The columns already hold what all rows teach.
    """
    size = len(basis.features)
    features = np.eye(size + 1)  # The last is the constant, which ALONE picks.
    starts = np.searchsorted(basis.features[:, 0], np.arange(len(basis.columns)))
    if fold is not None:
        for column, start in zip(basis.columns, starts.tolist(), strict=True):
            own = slice(start, start + _width(column))
            _learn(column, training.origin[own], training.offset[own], features[own, own])
    places = np.append(starts[encoding.features[:, 0]] + encoding.features[:, 1], size)
    first, second = (features[:, places[factor]] for factor in encoding.terms.T)
    one, other = basis.terms.T
    matrix = first[one] * second[other] + (one != other)[:, None] * first[other] * second[one]
    if np.array_equal(matrix, np.eye(len(matrix))):
        return lambda moments: moments
    return lambda moments: moments.transformed(matrix)


def _learn(column: Column, origin: Floats, offset: Floats, mapping: Floats) -> None:
    """From the training means of the column's slots, write what each adds to each."""
    means = origin + offset
    if column.kind == "category":
        mapping[means == 0] = means
    elif column.gaps:
        present = (1 - origin[MISSING]) - offset[MISSING]
        excess = (origin[VALUE] - column.mean) + offset[VALUE]
        mapping[MISSING, VALUE] = excess / present if present > EPS else -column.mean
