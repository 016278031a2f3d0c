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
    from shrinkage.estimators.bridge import Bridge as Bridge
    from shrinkage.estimators.bridge import L0Regression as L0Regression
    from shrinkage.estimators.lars import Lars as Lars
    from shrinkage.estimators.lars import LassoLars as LassoLars
    from shrinkage.estimators.lasso import ElasticNet as ElasticNet
    from shrinkage.estimators.lasso import ElasticNetCV as ElasticNetCV
    from shrinkage.estimators.lasso import Lasso as Lasso
    from shrinkage.estimators.lasso import LassoCV as LassoCV
    from shrinkage.estimators.ridge import LinearRegression as LinearRegression
    from shrinkage.estimators.ridge import Ridge as Ridge
    from shrinkage.estimators.ridge import RidgeCV as RidgeCV
    from shrinkage.estimators.robust_pca import RobustPCA as RobustPCA
    from shrinkage.estimators.sizes import BestSubset as BestSubset
    from shrinkage.estimators.sizes import OrthogonalMatchingPursuit as OrthogonalMatchingPursuit
    from shrinkage.estimators.sizes import Stepwise as Stepwise
    from shrinkage.lowrank import Decomposition as Decomposition
    from shrinkage.lowrank import LowRank as LowRank
    from shrinkage.lowrank import StagedCertificate as StagedCertificate
    from shrinkage.lowrank import low_rank as low_rank
    from shrinkage.lowrank import robust_pca as robust_pca
    from shrinkage.recovery import alpha_window as alpha_window
    from shrinkage.recovery import certify as certify
    from shrinkage.recovery import irrepresentable as irrepresentable
    from shrinkage.recovery import recovery_probability as recovery_probability
    from shrinkage.recovery import rows_needed as rows_needed
    from shrinkage.recovery import stability_selection as stability_selection
    from shrinkage.recovery import witness as witness
    from shrinkage.regression.basis_pursuit import basis_pursuit as basis_pursuit
    from shrinkage.regression.bridge import bridge_path as bridge_path
    from shrinkage.regression.greedy import omp_path as omp_path
    from shrinkage.regression.greedy import stepwise_path as stepwise_path
    from shrinkage.regression.lars import lars_path as lars_path
    from shrinkage.regression.lasso import lasso_path as lasso_path
    from shrinkage.regression.least_squares import least_squares as least_squares
    from shrinkage.regression.ridge import ridge_path as ridge_path
    from shrinkage.regression.subsets import l0_path as l0_path
    from shrinkage.regression.subsets import subset_path as subset_path
    from shrinkage.report.recovery_geometry import plot_constraints as plot_constraints
    from shrinkage.results import Certificate as Certificate
    from shrinkage.results import LeastSquaresModel as LeastSquaresModel
    from shrinkage.results import Model as Model
    from shrinkage.results import Path as Path
    from shrinkage.selection import CrossValidation as CrossValidation
    from shrinkage.selection import cross_validate as cross_validate
    from shrinkage.tables.comparison import Comparison as Comparison
    from shrinkage.tables.comparison import compare as compare
    from shrinkage.tables.fitting import TableFit as TableFit
    from shrinkage.tables.fitting import fit as fit
    from shrinkage.tables.model import PredictionWarning as PredictionWarning
    from shrinkage.tables.model import TableModel as TableModel
    from shrinkage.tables.saved import load as load
    from shrinkage.tables.trust import trust as trust

__version__ = "0.1.0"

_EXPORTS = {
    "design": "Moments moments",
    "errors": "ConvergenceWarning InputError",
    "estimators.bridge": "Bridge L0Regression",
    "estimators.lars": "Lars LassoLars",
    "estimators.lasso": "ElasticNet ElasticNetCV Lasso LassoCV",
    "estimators.ridge": "LinearRegression Ridge RidgeCV",
    "estimators.robust_pca": "RobustPCA",
    "estimators.sizes": "BestSubset OrthogonalMatchingPursuit Stepwise",
    "lowrank": "Decomposition LowRank StagedCertificate low_rank robust_pca",
    "recovery": (
        "alpha_window certify irrepresentable recovery_probability rows_needed "
        "stability_selection witness"
    ),
    "regression.basis_pursuit": "basis_pursuit",
    "regression.bridge": "bridge_path",
    "regression.greedy": "omp_path stepwise_path",
    "regression.lars": "lars_path",
    "regression.lasso": "lasso_path",
    "regression.least_squares": "least_squares",
    "regression.ridge": "ridge_path",
    "regression.subsets": "l0_path subset_path",
    "report.recovery_geometry": "plot_constraints",
    "results": "Certificate LeastSquaresModel Model Path",
    "selection": "CrossValidation cross_validate",
    "tables.comparison": "Comparison compare",
    "tables.fitting": "TableFit fit",
    "tables.model": "PredictionWarning TableModel",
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
