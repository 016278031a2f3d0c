"""Estimators on the exact path. The arguments are those of `lars_path`.

`precompute`, `copy_X`, `eps`, `fit_path`, `jitter`, `random_state` and `verbose` are accepted so
that scikit-learn code runs unchanged. An exact path needs none of them, and they are ignored.
"""

import dataclasses
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np

from shrinkage import inputs
from shrinkage.estimators.base import ConvergenceWarning, LinearEstimator, parameters
from shrinkage.numerics.threads import serial_blas
from shrinkage.regression import lars
from shrinkage.results import Path
from shrinkage.results.certificate import STOPPED
from shrinkage.results.path import select, warn_if_stopped


@parameters
class _OnKnots(LinearEstimator):
    _: KW_ONLY
    fit_intercept: bool = True
    standardize: bool = False
    penalty_factor: Any = None
    precompute: Any = "auto"
    eps: float | None = None
    copy_X: bool = True
    fit_path: bool = True
    jitter: float | None = None
    random_state: Any = None
    verbose: Any = False

    def _options(self) -> dict[str, Any]:
        raise NotImplementedError

    @serial_blas
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        options = self._options() | {"penalty_factor": self.penalty_factor}
        designs = self._designs(X, y, sample_weight, self.standardize)
        paths = [lars.solve(design, **options) for design in designs]
        ends = [select(path, np.array([-1])) for path in paths]
        if "min_alpha" in options:
            ends = [_short_of(options["min_alpha"], end) for end in ends]
        self._adopt([end[0] for end in ends])
        self.path_ = self._per_target(paths)
        self.alphas_ = self._per_target([path.alphas for path in paths])
        self.coef_path_ = self._per_target([path.coefs.T for path in paths])
        self.active_ = self._per_target([_active(path) for path in paths])
        self.n_iter_ = self._per_target([len(path) - 1 for path in paths])
        warn_if_stopped([end.evidence for end in ends], ConvergenceWarning)
        return self


def _short_of(alpha: float, end: Path) -> Path:
    """If max_iter ended the path above `alpha`, its last step is no answer for that penalty."""
    assert end.alphas is not None
    if end.alphas[0] <= alpha:
        return end
    # Scaled by α/α′, the knot's residual is a dual point for α.
    loss, null = end.rss / end.sample.n, end.sample.null_rss / end.sample.n
    gap = end.gaps + (1 - alpha / end.alphas) ** 2 * loss / null
    evidence = end.evidence._replace(status=np.full(1, STOPPED, np.int8), gap=gap)
    return dataclasses.replace(end, evidence=evidence)


def _active(path: Path) -> list[int]:
    """The last step's columns, in the order in which they last entered."""
    entered = [column for columns in path.entering for column in columns]
    support = set(path[-1].support.tolist())
    return [column for column in dict.fromkeys(reversed(entered)) if column in support][::-1]


@parameters
class LassoLars(_OnKnots):
    """The lasso at `alpha`, by way of every knot above it. `path_` has them."""

    alpha: float = 1.0
    _: KW_ONLY
    positive: bool = False
    max_iter: int | None = None

    def _options(self) -> dict[str, Any]:
        alpha = inputs.number(self.alpha, "alpha")
        return {
            "method": "lasso",
            "min_alpha": alpha,
            "positive": self.positive,
            "max_iter": self.max_iter,
        }


@parameters
class Lars(_OnKnots):
    """Least angle regression, up to `n_nonzero_coefs` columns. `path_` has the knots."""

    _: KW_ONLY
    n_nonzero_coefs: Any = 500

    def _options(self) -> dict[str, Any]:
        unlimited = self.n_nonzero_coefs is None or self.n_nonzero_coefs == np.inf
        size = None if unlimited else inputs.count(self.n_nonzero_coefs, "n_nonzero_coefs")
        return {"method": "lar", "max_size": size}
