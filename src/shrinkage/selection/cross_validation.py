"""Cross-validation of any path function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.errors import InputError
from shrinkage.numerics.threads import serial_blas
from shrinkage.results import Path
from shrinkage.results.certificate import STOPPED
from shrinkage.results.path import join, select, warn_if_stopped
from shrinkage.selection.folds import make_folds
from shrinkage.selection.reduced import Encode, MomentsFitter, are_fold_moments
from shrinkage.selection.resampling import FoldFitter, Prepare, Resampler, bind, unpack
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
    threads = inputs.jobs(n_jobs)
    encode: Any = prepare
    resampler: FoldFitter
    if are_fold_moments(X):
        call = unpack(path_function, sample_weight, options)
        if any(each is not None for each in (y, call.sample_weight, groups)):
            raise InputError("Moments already hold y, the weights and the folds. Leave them out.")
        resampler, options = MomentsFitter(call, X, threads, encode, on_fold), call.options
    else:
        function, design, options = bind(path_function, X, y, sample_weight, options)
        splits = make_folds(folds, design, seed, groups)
        resampler = Resampler(function, design, splits, threads, encode, on_fold)
    result = run(resampler, options)
    warn_if_stopped(resampler.evidence, advice=resampler.advice)
    return result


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
