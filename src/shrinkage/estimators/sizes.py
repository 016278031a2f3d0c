"""Estimators that choose how many columns to have. The arguments are their path functions'."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np

from shrinkage import inputs
from shrinkage.design import Design, make_design
from shrinkage.errors import InputError
from shrinkage.estimators.base import ConvergenceWarning, LinearEstimator, parameters
from shrinkage.numerics.arrays import Indices
from shrinkage.numerics.threads import serial_blas
from shrinkage.regression.greedy import omp, stepwise
from shrinkage.regression.greedy.many_targets import pursue
from shrinkage.regression.subsets import best_subset
from shrinkage.regression.subsets.problem import ADVICE, DEFAULT_SECONDS
from shrinkage.results import Path
from shrinkage.results.certificate import UNKNOWN, Evidence
from shrinkage.results.criteria import CRITERIA
from shrinkage.results.path import select, warn_if_stopped


@parameters
class _Keeping(LinearEstimator):
    _: KW_ONLY
    keep: Any = None
    fit_intercept: bool = True

    def _kept(self) -> Indices | None:
        names = tuple(getattr(self, "feature_names_in_", ())) or None
        kept = inputs.kept_columns(self.keep, names, self.n_features_in_)
        return kept if len(kept) else None

    def _checked_size(self, size: Any, what: str) -> int:
        if inputs.count(size, what, least=0) > self.n_features_in_:
            raise InputError(
                f"{what} is {size}, but X has n_features={self.n_features_in_}. Lower it."
            )
        return int(size)


@parameters
class _OfOneSize(_Keeping):
    multi_output: ClassVar[bool] = False

    size: int | None = None
    _: KW_ONLY
    criterion: str = "auto"
    noise_variance: float | None = None
    max_size: int | None = None

    def _solve(self, design: Design, **options: Any) -> Path:
        raise NotImplementedError

    @serial_blas
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        criterion = inputs.choice(self.criterion, "criterion", ("auto", *CRITERIA))
        [design] = self._designs(X, y, sample_weight, standardize=False)
        if self.size is not None:
            largest = self._checked_size(self.size, "size")
            path = self._solve(design, max_size=largest, keep=self._kept())
            model, decisive = path[-1], select(path, np.array([-1]))
        else:
            path = decisive = self._solve(design, max_size=self.max_size, keep=self._kept())
            if criterion == "auto":
                criterion = "ebic" if path.sample.can_interpolate else "bic"
            only = len(path) == 1
            model = path[0] if only else path.best(criterion, noise_variance=self.noise_variance)
        self._adopt([model])
        self.path_, self.size_, self.support_ = path, model.size, model.support
        warn_if_stopped([decisive.evidence], ConvergenceWarning, ADVICE)
        return self


@parameters
class BestSubset(_OfOneSize):
    """The best subset of `size` columns, or of the size that `criterion` favours.

    The criterion "auto" is BIC, or extended BIC if there are too few rows for that.
    """

    _: KW_ONLY
    time_limit: float = DEFAULT_SECONDS

    def _solve(self, design: Design, **options: Any) -> Path:
        return best_subset.solve(design, time_limit=self.time_limit, **options)


@parameters
class Stepwise(_OfOneSize):
    """Forward or backward selection, with the size chosen as in `BestSubset`."""

    _: KW_ONLY
    direction: str = "forward"

    def _solve(self, design: Design, **options: Any) -> Path:
        return stepwise.solve(design, self.direction, **options)


@parameters
class OrthogonalMatchingPursuit(_Keeping):
    """Matching pursuit to `n_nonzero_coefs` columns (a tenth of them), or else to an RSS of `tol`.

    Many targets are solved together. `precompute` is ignored.
    """

    _: KW_ONLY
    n_nonzero_coefs: int | None = None
    tol: float | None = None
    refit: bool = True
    max_iter: int | None = None
    precompute: Any = "auto"

    @serial_blas
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if inputs.is_dask(X):  # It has one target, which the design holds.
            [design], targets = self._designs(X, y, sample_weight, False), np.empty((0, 1))
        else:
            X, targets = self._validated(X, y)
            design = make_design(X, targets[:, 0], self.fit_intercept, False, sample_weight)
        kept, size = self._kept(), None
        if self.tol is not None:
            inputs.number(self.tol, "tol")
        elif self.n_nonzero_coefs is None:
            size = max(self.n_features_in_ // 10, 1) + (0 if kept is None else len(kept))
        else:
            size = self._checked_size(self.n_nonzero_coefs, "n_nonzero_coefs")
        found = pursue(
            design, targets, max_size=size, max_rss=self.tol, refit=self.refit,
            max_iter=self.max_iter, keep=kept,
        )  # fmt: skip
        zeros = np.zeros(len(found.gaps))
        evidence = Evidence(
            found.statuses.astype(np.int8), found.gaps, zeros, (zeros + UNKNOWN).astype(np.int8)
        )
        self._adopt_arrays(found.coefs, found.intercepts, evidence.certificates())
        self.n_nonzero_coefs_, self.n_iter_ = size, self._per_target(found.steps.tolist())
        warn_if_stopped([evidence], ConvergenceWarning, omp.ADVICE)
        return self
