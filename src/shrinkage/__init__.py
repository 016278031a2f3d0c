"""Exact sparse linear regression, with a certificate of optimality.

Names load on first use, so that importing the package is instant.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shrinkage.design import Moments as Moments
    from shrinkage.design import moments as moments
    from shrinkage.errors import ConvergenceWarning as ConvergenceWarning
    from shrinkage.errors import InputError as InputError
    from shrinkage.estimators import ElasticNet as ElasticNet
    from shrinkage.estimators import ElasticNetCV as ElasticNetCV
    from shrinkage.estimators import Lasso as Lasso
    from shrinkage.estimators import LassoCV as LassoCV
    from shrinkage.estimators import LinearRegression as LinearRegression
    from shrinkage.estimators import Ridge as Ridge
    from shrinkage.estimators import RidgeCV as RidgeCV
    from shrinkage.regression.lasso import lasso_path as lasso_path
    from shrinkage.regression.least_squares import least_squares as least_squares
    from shrinkage.regression.ridge import ridge_path as ridge_path
    from shrinkage.results import Certificate as Certificate
    from shrinkage.results import LeastSquaresModel as LeastSquaresModel
    from shrinkage.results import Model as Model
    from shrinkage.results import Path as Path
    from shrinkage.selection import CrossValidation as CrossValidation
    from shrinkage.selection import cross_validate as cross_validate

__version__ = "0.1.0"

_EXPORTS = {
    "design": "Moments moments",
    "errors": "ConvergenceWarning InputError",
    "estimators": "ElasticNet ElasticNetCV Lasso LassoCV LinearRegression Ridge RidgeCV",
    "estimators.robust_pca": "RobustPCA",
    "lowrank": "low_rank robust_pca",
    "recovery": (
        "alpha_window certify irrepresentable recovery_probability rows_needed "
        "stability_selection witness"
    ),
    "regression.basis_pursuit": "basis_pursuit",
    "regression.greedy": "omp_path stepwise_path",
    "regression.lars": "lars_path",
    "regression.lasso": "lasso_path",
    "regression.least_squares": "least_squares",
    "regression.ridge": "ridge_path",
    "results": "Certificate LeastSquaresModel Model Path",
    "selection": "CrossValidation cross_validate",
    "tables.comparison": "compare",
    "tables.fitting": "fit",
    "tables.saved": "load",
    "tables.trust": "trust",
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'shrinkage' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"shrinkage.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
