"""What the estimators share: input, prediction, and the fitted attributes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar, cast, dataclass_transform

import numpy as np
from sklearn import exceptions
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from shrinkage import errors, inputs
from shrinkage.design import Design, make_design
from shrinkage.design.blocks import width_and_names
from shrinkage.numerics.arrays import Floats
from shrinkage.results import Certificate, Model
from shrinkage.results.prediction import linear_combination

_Class = TypeVar("_Class", bound=type)


class ConvergenceWarning(errors.ConvergenceWarning, exceptions.ConvergenceWarning):
    """Filters for either library's warning catch this one."""


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def parameters(estimator: _Class) -> _Class:
    """Write the constructor from the annotated fields, as scikit-learn wants it."""
    return cast(_Class, dataclass(eq=False, repr=False)(estimator))


def _plain(given: Any, *dimensions: int) -> Any:
    """An array of numbers, or that inside a frame or series. Otherwise None."""
    is_series = type(given).__name__ == "Series" and hasattr(given, "to_numpy")
    array = given.to_numpy() if is_series else inputs.plain_values(given)
    array = given if array is None else array
    plain = type(array) is np.ndarray and array.dtype.kind in "biuf"
    return array if plain and array.ndim in dimensions and array.size else None


def _plain_matrix(X: Any) -> Any:
    return X if inputs.is_plain_sparse(X) else _plain(X, 2)


class LinearEstimator(RegressorMixin, BaseEstimator):
    multi_output: ClassVar[bool] = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = self.multi_output
        return tags

    def _designs(self, X: Any, y: Any, sample_weight: Any, standardize: bool) -> list[Design]:
        """One design for each column of y."""
        if inputs.is_dask(X):
            self._note_blocks(X, y)
            return [make_design(X, y, self.fit_intercept, standardize, sample_weight)]
        X, targets = self._validated(X, y)
        first, *others = targets.T
        design = make_design(X, first, self.fit_intercept, standardize, sample_weight)
        return [design, *(design.with_response(np.ascontiguousarray(each)) for each in others)]

    def _note_blocks(self, X: Any, y: Any) -> None:
        """What `_validated` records, for Dask input, which scikit-learn's checks would load."""
        self.n_features_in_, names = width_and_names(X)
        self._flat_y = np.ndim(y) == 1
        self.__dict__.pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = np.array(names, object)

    def _validated(self, X: Any, y: Any) -> tuple[Any, Floats]:
        """X, and y as columns."""
        inputs.require_unmasked(X, "X")
        inputs.require_unmasked(y, "y")
        # scikit-learn's conversion outlasts a small fit, so input that needs none skips it.
        values, targets = _plain_matrix(X), _plain(y, 1, 1 + self.multi_output)
        if values is not None and targets is not None:
            if values is not X or hasattr(self, "feature_names_in_"):
                validate_data(self, X, skip_check_array=True)
            X, y, self.n_features_in_ = values, targets, values.shape[1]
        else:  # The design's own first pass finds NaN and infinity.
            stays = isinstance(X, np.memmap) or inputs.stays_compact(X)
            converted, y = validate_data(
                self, X, y, accept_sparse=True, dtype=None if stays else np.float64,
                ensure_all_finite=False, y_numeric=True, multi_output=self.multi_output,
            )  # fmt: skip
            X = X if stays else converted
        self._flat_y = y.ndim == 1
        return X, inputs.real_array(y, "y").reshape(y.shape[0], -1)

    def _adopt(self, models: Sequence[Model], squeeze: bool = True) -> None:
        coefs = np.array([model.coef for model in models])
        intercepts = np.array([model.intercept for model in models])
        self._adopt_arrays(coefs, intercepts, [model.certificate for model in models], squeeze)

    def _adopt_arrays(
        self,
        coefs: Floats,
        intercepts: Floats,
        certificates: list[Certificate],
        squeeze: bool = True,
    ) -> None:
        """With `squeeze`, a y of one column gives flat coefficients, as in scikit-learn."""
        self.coef_ = coefs[0] if self._flat_y or (squeeze and len(coefs) == 1) else coefs
        self.intercept_: Any = intercepts[0] if self._flat_y else intercepts
        self.certificate_ = self._per_target(certificates)

    def _per_target(self, values: Any) -> Any:
        return values[0] if len(values) == 1 else values

    def predict(self, X: Any) -> Any:
        check_is_fitted(self)
        names = tuple(getattr(self, "feature_names_in_", ())) or None
        if (values := _plain_matrix(X)) is not None:
            if values is not X or names or X.shape[1] != self.n_features_in_:
                validate_data(self, X, reset=False, skip_check_array=True)
            X = values
        elif not (inputs.is_dask(X) or inputs.stays_compact(X)):
            inputs.require_unmasked(X, "X")
            X = validate_data(self, X, accept_sparse=["csr", "csc"], reset=False)
            return X @ self.coef_.T + self.intercept_
        used = np.flatnonzero(np.atleast_2d(self.coef_).any(axis=0))
        fitted = linear_combination(X, names, self.n_features_in_, used, self.coef_.T[used])
        return fitted + self.intercept_
