import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from references import regression
from sklearn import exceptions, linear_model
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import shrinkage

NAMES = ["LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV"]
NAMES += ["Lars", "LassoLars", "Bridge", "L0Regression", "BestSubset", "Stepwise"]
NAMES += ["OrthogonalMatchingPursuit"]
TIGHT = {"tol": 1e-13, "max_iter": 100_000}
GRID = np.geomspace(0.01, 30, 12)


@parametrize_with_checks([getattr(shrinkage, name)() for name in NAMES])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("name", "arguments", "targets", "attributes"),
    [
        ("LinearRegression", {"n_jobs": 2}, (), ["rank_"]),
        ("LinearRegression", {"positive": True}, (2,), []),
        ("LinearRegression", {}, (1,), []),
        ("Ridge", {"alpha": 3, "solver": "svd"}, (1,), []),
        ("Ridge", {"alpha": np.array([1.0, 50.0])}, (2,), []),
        ("Ridge", {"alpha": 20, "positive": True, **TIGHT}, (), []),
        ("RidgeCV", {"alphas": GRID}, (2,), ["alpha_"]),
        ("RidgeCV", {"alphas": GRID, "alpha_per_target": True}, (2,), ["alpha_"]),
        ("RidgeCV", {"alphas": GRID, "cv": 4}, (2,), ["alpha_", "best_score_"]),
        ("RidgeCV", {"alphas": GRID, "scoring": "neg_mean_absolute_error"}, (), ["best_score_"]),
        ("Lasso", {"alpha": 0.1, "selection": "random", "random_state": 0, **TIGHT}, (), []),
        ("Lasso", {"alpha": 0.1, "fit_intercept": False, **TIGHT}, (3,), []),
        ("ElasticNet", {"alpha": 0.1, "positive": True, **TIGHT}, (1,), []),
        ("LassoCV", {"alphas": GRID, **TIGHT}, (), ["alpha_", "alphas_", "mse_path_"]),
        ("LassoCV", {"alphas": 20, "eps": 0.01, "cv": 3, **TIGHT}, (), ["alphas_", "mse_path_"]),
        ("ElasticNetCV", {"alphas": GRID, "l1_ratio": [0.2, 0.9], **TIGHT}, (), ["mse_path_"]),
    ],
)
def test_changing_the_import_is_enough(name, arguments, targets, attributes, weighted):
    X, y = regression(0, 48, 7, noise=1.5)
    if targets:
        y = y[:, None] + 3 * np.random.default_rng(1).normal(size=(48, *targets)) * range(*targets)
    weights = np.linspace(0.5, 2, 48) if weighted else None
    ours, theirs = (
        getattr(library, name)(**arguments).fit(X, y, sample_weight=weights)
        for library in (shrinkage, linear_model)
    )
    for attribute in ["coef_", *attributes]:
        assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), atol=1e-6)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-5, strict=True)
    assert {c.status for c in np.ravel(ours.certificate_)} == {"optimal"}


def test_stored_leave_one_out_errors():
    X, y = regression(1, 30, 4)
    ours, theirs = (
        library.RidgeCV(GRID, store_cv_results=True).fit(X, y)
        for library in (shrinkage, linear_model)
    )
    assert_allclose(ours.cv_results_, theirs.cv_results_, strict=True)
    assert ours.best_score_ == pytest.approx(theirs.best_score_)


def test_in_a_pipeline_under_a_grid_search():
    X, y = regression(2, 60, 10)
    grid = {"elasticnet__alpha": [1, 0.1, 0.01], "elasticnet__l1_ratio": [0.3, 1]}
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), library.ElasticNet(**TIGHT)), grid).fit(X, y)
        for library in (shrinkage, linear_model)
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


@pytest.mark.parametrize("estimator", [shrinkage.Lasso(0.2), shrinkage.LassoCV(alphas=[0.2, 0.3])])
def test_select_from_model(estimator):
    X, y = regression(3, 200, 6, noise=0.1, correlation=0)
    selector = SelectFromModel(estimator).fit(pd.DataFrame(X, columns=list("abcdef")), y)
    assert list(selector.get_feature_names_out()) == ["a", "b", "c"]


def test_a_limit_gives_a_warning_that_scikit_learn_filters_catch():
    with pytest.warns(exceptions.ConvergenceWarning):
        fitted = shrinkage.Lasso(0.01, max_iter=1).fit(*regression(4, 60, 300, noise=3))
    assert (fitted.certificate_.status, fitted.n_iter_) == ("stopped", 1)
    assert fitted.dual_gap_ > 1e-6


def test_ridge_cv_warns_of_unproved_folds_when_its_final_fit_is_proved(force):
    force("iterative ridge")
    with pytest.warns(exceptions.ConvergenceWarning):
        fitted = shrinkage.RidgeCV([0.0, 10.0], cv=3).fit(*regression(6, 45, 20, noise=5))
    assert (fitted.alpha_, fitted.certificate_.status) == (10, "optimal")


def test_refitting_on_an_array_forgets_the_names():
    X, y = regression(5, 20, 3)
    fitted = shrinkage.Lasso().fit(pd.DataFrame(X, columns=list("abc")), y).fit(X[:, :2], y)
    assert (hasattr(fitted, "feature_names_in_"), fitted.n_features_in_) == (False, 2)
