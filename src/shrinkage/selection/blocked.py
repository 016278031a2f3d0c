"""Cross-validation of tall Dask data: one pass reduces the blocks to the moments of each fold."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design import Design, Moments, make_setup
from shrinkage.design.blocks import RowBlocks, Rows
from shrinkage.design.tall import Labeller, TallData, TallDesign
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.results import Path
from shrinkage.selection.folds import Fold, deal, distinct_labels, read_folds, require_enough
from shrinkage.selection.reduced import MomentsFitter
from shrinkage.selection.resampling import Call


class BlocksFitter(MomentsFitter):
    """Any fit or test error that moments cannot give accurately shares one more pass."""

    def __init__(
        self,
        call: Call,
        blocks: RowBlocks,
        labeller: Labeller,
        threads: int | None,
        on_fold: Callable[[], None] | None = None,
    ) -> None:
        self._flags = make_setup(names=blocks.names, **call.setup)
        # A function that is not built in gets only moments, and cannot ask for more later.
        self._tall = TallData(blocks, labeller, factor=not call.is_built_in)
        super().__init__(call, self._tall.parts, threads, None, on_fold)

    def fit_whole(self, options: dict[str, Any]) -> Path:
        if self._family is not None and "leave_one_out" in self._family.fold_options:
            options = {"leave_one_out": False} | options  # It takes a pass of its own.
        return super().fit_whole(options)

    def _design(self, moments: Moments, index: int | None) -> Design:
        return TallDesign(self._tall, moments, self._flags, index)

    def _errors(self, path: Path, tested: Moments, index: int) -> Floats:
        errors, sharp = tested.mean_squared_errors(path.columns, path.values, path.intercepts)
        return errors if sharp else super()._errors(path, self._tall.refined()[index], index)


def label_blocks(blocks: RowBlocks, folds: Any, seed: Any, groups: Any) -> Labeller:
    """How each block finds the folds of its rows. A count or Dask labels hold nothing a row."""
    if inputs.is_count(folds):
        count, seed = inputs.count(folds, "folds", least=2), inputs.count(seed, "seed", least=0)
        if groups is None:
            n_rows = None if blocks.lengths is None else blocks.count_rows()
            require_enough(count, n_rows or count, "rows")
            return functools.partial(_dealt, n_rows, count, seed)
        names, units = distinct_labels(groups, "groups", blocks.count_rows())
        require_enough(count, len(names), "groups")
        blocks.label(_small(deal(len(names), count, seed, 0, len(names)))[units])
    elif inputs.is_dask(folds) and groups is None:
        blocks.label(folds)
    else:
        n_rows = blocks.count_rows()
        groups = None if groups is None else np.asarray(groups)
        made = read_folds(folds, np.empty((n_rows, 0)), None, groups)
        blocks.label(_partition(made, n_rows))
    return _given


def _small(labels: Any) -> Any:
    return labels.astype(np.min_scalar_type(labels.max()))


def _partition(folds: Any, n_rows: int) -> Any:
    labels, tested = np.full(n_rows, -1, np.int32), 0
    fold: Fold
    for label, fold in enumerate(folds):
        labels[fold.test], tested = label, tested + len(fold.test)
        if fold.train is not None or tested > n_rows:
            break
    else:
        if labels.min() >= 0:
            return _small(labels)
    raise InputError(
        "On Dask data each row must be tested in one fold and trained on in the others. "
        "Give a count, labels, or a splitter such as KFold."
    )


def _dealt(n_rows: int | None, count: int, seed: int, rows: Rows) -> tuple[list[Any], Indices]:
    number, span, *_ = rows.place
    if n_rows is None or span is None:  # Where the block starts is unknown, so it deals alone.
        random = np.random.default_rng([seed, number])
        folds = random.permutation(count)[random.permutation(len(rows.y)) % count]
    else:
        folds = deal(n_rows, count, seed, span.start, span.stop)
    return distinct_labels(folds, "folds", len(rows.y))


def _given(rows: Rows) -> tuple[list[Any], Indices]:
    return distinct_labels(rows.labels, "folds", len(rows.y))
