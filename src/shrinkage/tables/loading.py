"""Choose how a table is read: whole, piece by piece into its values, or into sums."""

from typing import Any

from shrinkage.tables import limits, methods, streaming
from shrinkage.tables.basis import basis_size
from shrinkage.tables.dataset import Dataset, dataset_of
from shrinkage.tables.reading import read_sheet
from shrinkage.tables.reading.pieces import is_large
from shrinkage.tables.reading.stream import Progress, Stream
from shrinkage.tables.roles import Request
from shrinkage.tables.sums import Sums
from shrinkage.tables.survey import survey_of
from shrinkage.tables.workers import workers_at

_COPIES_OF_SUMS = 8  # Per fold: its own, its training rows', and those of the pieces under way.
_SMALL_SHARE = 1 / 8  # Of a file that is read whole. So few values cost less to hold than to sum.
_NEEDS_ROWS = "Only fit and predict work without holding the rows. Use one of those, or fewer rows."


def read_dataset(source: Any, target: str, **options: Any) -> Dataset:
    """All rows of a frame, a file or a folder, encoded. `shrinkage.fit` describes the options."""
    request = Request(target, **options)
    if not is_large(source):
        return _read_whole(source, request)
    with workers_at(None) as workers:
        stream = Stream(source, request.dialect, workers, **request.hints)
        roles = request.roles(stream.opening)
        needed = 8 * stream.estimated_rows * len(roles.predictors)
        limits.require_room(needed / 2, stream.label, _NEEDS_ROWS)  # Half, since it is a guess.
        survey = survey_of(stream, roles)
        size = 8 * survey.n_rows * len(survey.columns)
        limits.require_room(size, stream.label, _NEEDS_ROWS)
        return streaming.gathered(stream, survey, request.degree)


def read_for_fit(
    source: Any,
    request: Request,
    folds: int | None,
    seed: int,
    scheduler: str | None,
    progress: Progress | None,
) -> Dataset | Sums:
    """For a large table the moments of each fold, unless its values are few or its terms many."""
    if scheduler is None and not is_large(source):
        return _read_whole(source, request)
    with workers_at(scheduler) as workers:
        stream = Stream(source, request.dialect, workers, progress, **request.hints)
        stream.passes = 2
        survey = survey_of(stream, request.roles(stream.opening))
        kind = "groups" if survey.groups else "rows"
        count = methods.fold_count(folds, len(survey.groups) or survey.n_rows, kind)
        outline = streaming.outline_of(stream, survey, request.degree, n_rows=0)
        size, n_terms = basis_size(outline.encoding), len(outline.encoding)
        small = 8 * survey.n_rows * n_terms < _SMALL_SHARE * limits.most_read_whole()
        if small or 8 * _COPIES_OF_SUMS * count * size**2 > limits.room() or size > survey.n_rows:
            return streaming.gathered(stream, survey, request.degree)
        return streaming.reduced(stream, survey, outline, count, seed)


def _read_whole(source: Any, request: Request) -> Dataset:
    return dataset_of(read_sheet(source, request.dialect, **request.hints), request, source)
