"""Robust PCA as a scikit-learn transformer."""

import warnings
from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from shrinkage import errors
from shrinkage.estimators.base import ConvergenceWarning, parameters
from shrinkage.lowrank.observed import entries
from shrinkage.lowrank.project import robust_scores
from shrinkage.lowrank.robust import decompose
from shrinkage.numerics.arrays import Floats


@parameters
class RobustPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """`robust_pca` of the rows. `transform` ignores outliers and NaN in new rows too.

    `n_components` is scikit-learn's name for `rank`. Columns are not centred, since outliers would
    move their means: an offset becomes one more component.
    """

    n_components: int | None = None
    _: KW_ONLY
    rank: int | None = None
    delta: float | None = None
    sparsity_weight: float | None = None
    clustered: bool = False
    tol: float = 1e-4
    max_iter: int | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _rows(self, X: Any, reset: bool) -> Any:
        if isinstance(X, np.ma.MaskedArray):
            X = entries(X)[0]
        return validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")

    def fit(self, X: Any, y: Any = None) -> "RobustPCA":
        if self.rank is not None and self.n_components not in (None, self.rank):
            raise errors.InputError("rank and n_components mean the same. Give only one.")
        rank = self.n_components if self.rank is None else self.rank
        options = self.delta, self.sparsity_weight, rank, self.clustered, self.tol, self.max_iter
        parts, problems = decompose(self._rows(X, reset=True), *options, progress=None)
        for problem in problems:
            unproved = isinstance(problem, errors.ConvergenceWarning)
            warnings.warn(ConvergenceWarning(*problem.args) if unproved else problem, stacklevel=2)
        self.components_, self.singular_values_ = parts.components, parts.singular_values
        self.n_components_ = self._n_features_out = self.rank_ = parts.rank
        self.low_rank_, self.sparse_, self.noise_ = parts.low_rank, parts.sparse, parts.noise
        self.certificate_, self.n_iter_ = parts.certificate, parts.rounds
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        fitted = self.components_, self.singular_values_, self.noise_, len(self.sparse_)
        return robust_scores(self._rows(X, reset=False), *fitted)

    def inverse_transform(self, X: Any) -> Floats:
        """The rows that have these coordinates: clean, and with nothing missing."""
        check_is_fitted(self)
        return np.asarray(check_array(X, ensure_min_features=0) @ self.components_)
