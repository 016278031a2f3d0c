"""Cross-validation of any path function."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design import Moments, make_design
from shrinkage.errors import InputError
from shrinkage.numerics.threads import serial_blas
from shrinkage.regression.family import FAMILIES
from shrinkage.results import Path
from shrinkage.results.certificate import STOPPED
from shrinkage.results.path import join, select, warn_if_stopped
from shrinkage.selection.folds import make_folds
from shrinkage.selection.resampling import Prepare, Resampler
from shrinkage.selection.result import CrossValidation

_DESIGN_OPTIONS = ("fit_intercept", "standardize")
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
    y: Any,
    *,
    folds: Any = 10,
    seed: int = 0,
    groups: Any = None,
    sample_weight: Any = None,
    prepare: Prepare | None = None,
    n_jobs: int | None = None,
    **options: Any,
) -> CrossValidation:
    """Estimate the mean squared prediction error of each step of a path.

    `options` go to `path_function`. Centring and standardising are redone inside each fold. A
    default grid of penalties is extended downward while the least error is at its edge.

    folds: a count (shuffled by `seed`), a label for each row, a scikit-learn splitter, or pairs of
        training and test rows.
    groups: a label for each row. Rows that share one are held out together.
    prepare: takes the positions of a fold's training rows, and returns X for all rows, encoded
        with only what those rows teach. The given X then serves the fit on all rows.
    n_jobs: how many folds run at once. None or −1 uses every core.
    """
    while isinstance(path_function, functools.partial) and not path_function.args:
        options = path_function.keywords | options
        path_function = path_function.func
    sample_weight = options.pop("sample_weight", sample_weight)
    if not callable(path_function):
        raise InputError("The first argument must be a path function, such as lasso_path.")
    if isinstance(X, Moments):
        raise InputError("Cross-validation needs rows to hold out. Pass X and y, not moments.")
    setup = {}
    if path_function in FAMILIES:
        inspect.signature(path_function).bind(X, y, **options)
        setup = {name: options.pop(name) for name in _DESIGN_OPTIONS if name in options}
    design = make_design(X, y, sample_weight=sample_weight, **setup)
    resampler = Resampler(
        path_function, design, make_folds(folds, design, seed, groups), inputs.jobs(n_jobs), prepare
    )
    result = run(resampler, options)
    warn_if_stopped(resampler.evidence)
    return result


def run(resampler: Resampler, options: dict[str, Any]) -> CrossValidation:
    path = resampler.fit_whole(options)
    result = CrossValidation(path, resampler.fold_errors(path, options), resampler.fold_weights)
    counted = isinstance(inputs.penalties(options.get("alphas")), int)
    if path.alphas is None or not counted or options.get("depth") is not None:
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
    resampler: Resampler, result: CrossValidation, options: dict[str, Any]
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
