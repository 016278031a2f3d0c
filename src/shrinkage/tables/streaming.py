"""The second pass over a streamed table: its values, gathered or reduced to each fold's sums."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from shrinkage.numerics.arrays import Indices
from shrinkage.selection.folds import deal
from shrinkage.tables import predictors, terms
from shrinkage.tables.dataset import Dataset, Outline, full_path, sampled_rows
from shrinkage.tables.encoding import Column, Encoding
from shrinkage.tables.reading import Sheet
from shrinkage.tables.reading.stream import Stream
from shrinkage.tables.roles import Roles
from shrinkage.tables.sums import FoldMoments, Rows, Sums, moments_by_fold, summed
from shrinkage.tables.survey import Survey


def outline_of(stream: Stream, survey: Survey, degree: int, n_rows: int) -> Outline:
    roles = survey.roles
    encoding = terms.plan(survey.columns, survey.telling, degree, roles.kept, n_rows)
    source = full_path(stream.label)
    return Outline(source, roles.target, survey.telling, encoding, roles.kept, survey.notes)


def gathered(stream: Stream, survey: Survey, degree: int) -> Dataset:
    outline = outline_of(stream, survey, degree, survey.n_rows)
    groups = {word: place for place, word in enumerate(survey.groups)}
    work = functools.partial(_rows_of, survey.roles, survey.columns, groups)
    values, y, weights, labels = _joined(list(stream.map(itertools.repeat(work))))
    outline = dataclasses.replace(outline, values=values)
    return Dataset(**outline.fields(), y=y, weights=weights, groups=labels)


def reduced(stream: Stream, survey: Survey, outline: Outline, count: int, seed: int) -> Sums:
    dealt = deal(len(survey.groups), count, seed, 0, len(survey.groups))
    groups = dict(zip(survey.groups, dealt.tolist(), strict=True))
    edges = list(itertools.pairwise(itertools.accumulate(survey.sizes, initial=0)))
    sample = sampled_rows(survey.n_rows)
    ordered = np.sort(sample)
    samples: list[Rows | None] = []

    def works(basis: Encoding, factor: bool) -> Iterator[Any]:
        for start, stop in edges:
            folds = None if groups else deal(survey.n_rows, count, seed, start, stop)
            own = ordered[(ordered >= start) & (ordered < stop)] - start
            yield functools.partial(_reduce, survey.roles, basis, factor, groups, folds, own)

    def sweep(basis: Encoding, factor: bool) -> Iterator[FoldMoments]:
        samples.clear()
        stream.passes += factor
        for parts, rows in stream.map(works(basis, factor)):
            samples.extend([rows] if rows and len(rows.y) else [])
            yield parts

    basis, parts = summed(outline, sweep)
    rows = _joined(samples).only(ordered.searchsorted(sample))
    return Sums(**outline.fields(), basis=basis, parts=parts, sample=rows)


def _reduce(
    roles: Roles,
    basis: Encoding,
    factor: bool,
    groups: Mapping[str, int],
    folds: Indices | None,
    sampled: Indices,
    table: Sheet,
) -> tuple[FoldMoments, Rows | None]:
    if (rows := _rows_of(roles, basis.columns, groups, table)) is None:
        return {}, None
    rows = rows if folds is None else rows._replace(labels=folds)
    return moments_by_fold(basis, rows, factor), rows.only(sampled)


def _rows_of(
    roles: Roles, columns: Sequence[Column], groups: Mapping[str, int], table: Sheet
) -> Rows | None:
    """The usable rows, labelled as `groups` says of each group."""
    if not len(table := roles.usable(table)[0]):
        return None
    values: list[Any] = []
    for column in columns:
        if column.kind == "category":
            levels, codes = predictors.levels_of(
                table, column.name, column.name in roles.categories
            )
            values.append(predictors.positions(levels, column.levels)[codes])
        else:
            values.append(table.values(column.name, column.kind))
    labels = None
    if groups:
        words, codes = roles.groups_of(table)
        labels = np.array([groups[word] for word in words], np.intp)[codes]
    return Rows(values, table.values(roles.target, "number"), roles.weights_of(table), labels)


def _joined(pieces: list[Rows | None]) -> Rows:
    values, *others = zip(*filter(None, pieces), strict=True)
    y, weights, labels = (None if each[0] is None else np.concatenate(each) for each in others)
    assert y is not None
    return Rows(list(map(np.concatenate, zip(*values, strict=True))), y, weights, labels)
