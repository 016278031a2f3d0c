"""Cross-validation of any path function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design import is_tall_blocks
from shrinkage.design.blocks import RowBlocks
from shrinkage.errors import InputError
from shrinkage.numerics.threads import serial_blas
from shrinkage.results import Path
from shrinkage.results.certificate import STOPPED
from shrinkage.results.path import join, select, warn_if_stopped
from shrinkage.selection.blocked import BlocksFitter, label_blocks
from shrinkage.selection.folds import make_folds
from shrinkage.selection.reduced import Encode, MomentsFitter, are_fold_moments
from shrinkage.selection.resampling import (
    Call,
    FoldFitter,
    Prepare,
    Resampler,
    design_of_rows,
    unpack,
)
from shrinkage.selection.result import CrossValidation

# The minimum is at the edge while it is within this factor of the smallest penalty.
_EDGE = 2.0
# The error has levelled off when the last decade of penalties changed it by less than this share.
_LEVEL = 1e-3
# The fit is saturated when RSS is below this share of the empty model's.
_SATURATED = 1e-8
_MOST_EXTRA_DECADES = 12


@serial_blas
def cross_validate(
    path_function: Callable[..., Path],
    X: Any,
    y: Any = None,
    *,
    folds: Any = 10,
    seed: int = 0,
    groups: Any = None,
    sample_weight: Any = None,
    prepare: Prepare | Encode | None = None,
    n_jobs: int | None = None,
    on_fold: Callable[[], None] | None = None,
    **options: Any,
) -> CrossValidation:
    """Estimate the mean squared prediction error of each step of a path.

    `options` go to `path_function`. Centring and standardising are redone inside each fold. A
    default grid of penalties is extended downward while the least error is at its edge. A
    `time_limit` is for the whole cross-validation.

    X: as for `path_function`, or a list with the `Moments` of each fold (then y is left out).
    folds: a count (shuffled by `seed`), a label for each row, a scikit-learn splitter, or pairs of
        training and test rows.
    groups: a label for each row. Rows that share one are held out together.
    prepare: takes the positions of a fold's training rows, and returns X for all rows, encoded
        with only what those rows teach. The given X then serves the fit on all rows.
        With a list of moments it takes the training moments and the fold's position (None for the
        fit on all rows), and returns a function that encodes moments: see `Moments.transformed`.
    n_jobs: how many folds run at once. None or −1 uses every core.
    on_fold: is called, from any thread, each time that a fold has been fitted.
    """
    call = unpack(path_function, sample_weight, options)
    resampler = make_fitter(call, X, y, folds, seed, groups, inputs.jobs(n_jobs), prepare, on_fold)
    result = run(resampler, call.options)
    warn_if_stopped(resampler.evidence, advice=resampler.advice)
    return result


def make_fitter(
    call: Call, X: Any, y: Any, folds: Any, seed: Any, groups: Any, threads: int | None,
    prepare: Any = None, on_fold: Callable[[], None] | None = None,
) -> FoldFitter:  # fmt: skip
    """The way to fit folds that suits how the rows are held."""
    if are_fold_moments(X):
        if any(each is not None for each in (y, call.sample_weight, groups)):
            raise InputError("Moments already hold y, the weights and the folds. Leave them out.")
        return MomentsFitter(call, X, threads, prepare, on_fold)
    if is_tall_blocks(X):
        if prepare is not None:
            raise InputError("prepare needs the rows in memory. Pass the moments of each fold.")
        blocks = RowBlocks(X, y, call.sample_weight)
        labeller = label_blocks(blocks, folds, seed, groups)
        return BlocksFitter(call, blocks, labeller, threads, on_fold)
    design = design_of_rows(call, X, y)
    splits = make_folds(folds, design, seed, groups)
    return Resampler(call.function, design, splits, threads, prepare, on_fold)


def run(resampler: FoldFitter, options: dict[str, Any]) -> CrossValidation:
    path = resampler.fit_whole(options)
    result = CrossValidation(path, resampler.fold_errors(path, options), resampler.fold_weights)
    counted = isinstance(inputs.penalties(options.get("alphas")), int)
    fixed = path.budgets is not None or options.get("depth") is not None
    if path.alphas is None or fixed or not counted:
        return result
    for _ in range(_MOST_EXTRA_DECADES):
        if not _should_extend(result, resampler.design.null_loss * resampler.design.total_weight):
            break
        extended = _one_decade_further(resampler, result, options)
        if extended is None:
            break
        result = extended
    return result


def _should_extend(result: CrossValidation, null_rss: float) -> bool:
    alphas, errors = result.path.alphas, result.mean_error
    assert alphas is not None
    if len(alphas) < 2 or not 0 < alphas[-1] < alphas[-2]:
        return False
    last_decade = errors[max(np.count_nonzero(alphas >= 10 * alphas[-1]) - 1, 0) :]
    at_edge = alphas[result.best_index] <= _EDGE * alphas[-1]
    levelled = np.ptp(last_decade) <= _LEVEL * errors.min()
    return bool(at_edge and not levelled and result.path.rss[-1] > _SATURATED * null_rss)


def _one_decade_further(
    resampler: FoldFitter, result: CrossValidation, options: dict[str, Any]
) -> CrossValidation | None:
    """The grid goes on with its own spacing, but only as far as fits can be proved."""
    alphas = result.path.alphas
    assert alphas is not None
    spacing = alphas[-1] / alphas[-2]
    count = int(np.clip(np.ceil(np.log(0.1) / np.log(spacing)), 1, len(alphas)))
    options = options | {"alphas": alphas[-1] * spacing ** np.arange(1, count + 1)}
    known = len(resampler.evidence)
    further = resampler.fit_whole(options)
    errors = resampler.fold_errors(further, options)
    stopped = np.any([part.status == STOPPED for part in resampler.evidence[known:]], axis=0)
    del resampler.evidence[known:]
    proved = int(stopped.argmax()) if stopped.any() else count
    if not proved:
        return None
    path = join([result.path, select(further, np.arange(proved))])
    return CrossValidation(
        path, np.hstack([result.fold_errors, errors[:, :proved]]), result.fold_weights
    )
