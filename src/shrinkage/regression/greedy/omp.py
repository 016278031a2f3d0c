"""`omp_path`: matching pursuit, orthogonal or plain."""

import math
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design import Design, make_design
from shrinkage.errors import InputError
from shrinkage.numerics.threads import serial_blas
from shrinkage.regression.assembly import make_path, unproved
from shrinkage.regression.family import Family, path_function
from shrinkage.regression.greedy.forward import Search, forward_order
from shrinkage.regression.greedy.forward_kernels import BY_CORRELATION, PAUSED, WITHOUT_REFIT
from shrinkage.regression.greedy.nested import nested_path
from shrinkage.regression.lasso.engine import gram_is_cheaper
from shrinkage.regression.sizes import forced_and_largest
from shrinkage.results import Path
from shrinkage.results.certificate import GREEDY, STOPPED
from shrinkage.results.path import warn_if_stopped

_DEFAULT_UPDATES = 1000
_MOST_STORED = 2**27  # Coefficients, over all steps.
ADVICE = "max_iter ended it above max_rss. Raise either, or use refit=True."


def least_loss(design: Design, max_rss: Any) -> float:
    return -math.inf if max_rss is None else inputs.number(max_rss, "max_rss") / design.total_weight


def solve(
    design: Design,
    max_size: int | None = None,
    max_rss: float | None = None,
    refit: bool = True,
    max_iter: int | None = None,
    keep: Any = None,
) -> Path:
    enough = least_loss(design, max_rss)
    if not inputs.flag(refit, "refit"):
        if keep is not None:
            raise InputError("keep needs refit=True, since plain pursuit fits one column a step.")
        size = design.n_columns if max_size is None else inputs.count(max_size, "max_size", least=0)
        return _plain(design, size, enough, inputs.iteration_limit(max_iter, _DEFAULT_UPDATES))
    if max_iter is not None:
        raise InputError("max_iter is for refit=False. With a refit, give max_size.")
    forced, largest = forced_and_largest(design, keep, max_size)
    # The search's RSS is a difference of squares, so it goes a little further than needed.
    order = forward_order(
        design, BY_CORRELATION, forced, largest, enough - 1e-12 * design.null_loss
    )
    return nested_path(design, "orthogonal matching pursuit", order, len(forced), largest, enough)


def _plain(design: Design, max_size: int, enough: float, max_updates: int) -> Path:
    search = Search(design, WITHOUT_REFIT, np.empty(0, np.intp), max_updates)
    count, firsts = 0, np.empty(0, np.intp)
    while search.reason == PAUSED and count < max_updates and len(firsts) <= max_size:
        search.run(min(max_updates, 2 * count + 16), enough - 1e-12 * design.null_loss)
        count, firsts = len(search.chosen), np.unique(search.chosen, return_index=True)[1]
        if count * len(firsts) > _MOST_STORED:
            raise InputError(f"{count} steps are too many to keep. Lower max_iter or max_size.")
    if len(firsts) > max_size:
        count = int(np.sort(firsts)[max_size])

    chosen, gains = search.chosen[:count], search.gains[:count]
    columns, slots = np.unique(chosen, return_inverse=True)
    coefs = np.zeros((count + 1, len(columns)))
    coefs[np.arange(1, count + 1), slots] = gains / design.norms[chosen]
    coefs = coefs.cumsum(axis=0)
    # Summed from the end, where the residual is measured, so that small values keep their digits.
    last = np.square(design.residuals(columns, coefs[-1, :, None])).sum()
    loss = np.cumsum(np.append(np.square(gains), last)[::-1])[::-1]
    steps = slice(int(np.argmax(loss <= enough)) + 1 if loss[-1] <= enough else None)
    evidence = unproved(GREEDY, loss[steps], 0.0, design.null_loss)
    if count == max_updates and loss[-1] > enough > -math.inf:
        evidence.status[-1] = STOPPED
    return make_path(design, "matching pursuit", None, columns, coefs[steps], loss[steps], evidence)


@path_function(Family(solve, gram_is_cheaper, {"max_rss": None}, ADVICE))
@serial_blas
def omp_path(
    X: Any,
    y: Any = None,
    *,
    max_size: int | None = None,
    max_rss: float | None = None,
    refit: bool = True,
    max_iter: int | None = None,
    keep: Any = None,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
) -> Path:
    """From the empty model, take the column most correlated with the residual, and refit.

    Correlations are those of unit-length columns, so neither units nor `standardize` matter. The
    path ends at `max_size` columns, at the first RSS of at most `max_rss`, or when no column helps.

    refit: False is plain matching pursuit. A step then updates one coefficient, columns can come
        again, and `max_iter` (1000) bounds the steps.
    keep: the names or positions of columns that every model has. They count in its size.
    """
    design = make_design(X, y, fit_intercept, standardize, sample_weight)
    path = solve(design, max_size, max_rss, refit, max_iter, keep)
    warn_if_stopped([path.evidence], advice=ADVICE)
    return path
