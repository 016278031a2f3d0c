"""Small inputs that other libraries get wrong. The values come from cvxpy and explicit refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import ElasticNetProblem, assert_optimal, ridge_leave_one_out

import shrinkage
from shrinkage import cross_validate, lasso_path, ridge_path


def test_least_squares_keeps_columns_in_small_units():
    random = np.random.default_rng(1)
    money, flag = random.normal(5e7, 1e7, 200), random.integers(0, 2, 200)
    X = np.column_stack([money, flag, random.uniform(0, 1, 200)])
    fitted = shrinkage.LinearRegression().fit(X, X @ [1e-7, 3, -2] + 0.1 * random.normal(size=200))
    assert fitted.rank_ == 3
    assert_allclose(fitted.coef_, [1.002874e-07, 2.989598, -2.016435], rtol=1e-6)


def test_exact_ties():
    for seed in range(200):
        random = np.random.default_rng(seed)
        X, y = 1.0 * random.integers(-1, 2, (8, 5)), 1.0 * random.integers(-3, 4, 8)
        path = lasso_path(X, y, alphas=[0.05], fit_intercept=False)
        assert_optimal(X, y, path, fit_intercept=False)
        if seed == 6:
            assert_allclose(path.coefs[0], [1.209412, 0, -1.209412, 2.141176, 0.430588], atol=1e-6)


@pytest.mark.parametrize("c", [1, 1e-6, 1e-8])
def test_no_tolerance_is_absolute(c):
    random = np.random.default_rng(5)
    X = random.normal(size=(50, 6))
    y = X[:, :3] @ [3, -2, 1] + 0.3 * random.normal(size=50)
    coef = shrinkage.Lasso(0.1 * c).fit(X, c * y).coef_
    assert_allclose(coef / c, [2.887545, -1.969624, 0.975310, 0, 0, 0], atol=1e-6)


def test_no_false_convergence_at_a_small_penalty():
    X = np.random.default_rng(7).normal(size=(30, 80))
    y = X[:, :4] @ [2, -2, 1, 1]
    coef = shrinkage.Lasso(1e-5, fit_intercept=False).fit(X, y).coef_
    objective = ElasticNetProblem(X, y, fit_intercept=False).objective(1e-5, coef, 0)
    assert objective == pytest.approx(5.999968e-05, rel=1e-7)
    assert np.count_nonzero(np.abs(coef) > 1e-7) == 7


def test_penalty_factors_are_used_as_given():
    random = np.random.default_rng(10)
    X = random.normal(size=(50, 5))
    y = X @ [1, 2, 0, 0, -1] + 0.5 * random.normal(size=50)
    path = lasso_path(X, y, alphas=[0.3], penalty_factor=[0, 1, 1, 3, 1], fit_intercept=False)
    assert_allclose(path.coefs[0], [0.948294, 1.490991, 0, 0, -0.347059], atol=1e-6)


@pytest.mark.parametrize("name", ["LassoCV", "ElasticNetCV", "RidgeCV"])
def test_constant_columns_and_constant_y_do_not_stop_cross_validation(name):
    random = np.random.default_rng(11)
    X = random.normal(size=(30, 4))
    y = X[:, :2] @ [2, -1] + 0.2 * random.normal(size=30)
    padded = np.column_stack([X, np.full(30, 0.1), np.zeros(30)])
    estimator = getattr(shrinkage, name)(standardize=True)
    plain = estimator.fit(X, y).coef_
    assert_allclose(estimator.fit(padded, y).coef_, np.r_[plain, 0, 0], atol=1e-10)
    estimator.fit(padded, np.full(30, 7.0))
    assert (estimator.coef_.any(), estimator.intercept_) == (False, 7)
    assert estimator.fit(padded, np.eye(30)[0]).certificate_.status == "optimal"


def test_scaling_is_learnt_inside_each_fold():
    random = np.random.default_rng(16)
    X = random.normal(size=(40, 8))
    X[0, 0] = 40
    y = X[:, 1] - X[:, 2] + X[:, 0].clip(-3, 3) + random.normal(size=40)
    grid = np.geomspace(1, 0.01, 15)
    cv = cross_validate(lasso_path, X, y, alphas=grid, folds=np.arange(40) // 8, standardize=True)
    assert cv.best.alpha == shrinkage.LassoCV(alphas=grid, standardize=True).fit(X, y).alpha_ == 1
    assert cv.mean_error.min() == pytest.approx(3.9518, abs=1e-4)


@pytest.fixture
def small():
    random = np.random.default_rng(18)
    X = random.normal(size=(25, 4))
    return X, X[:, :3] @ [1, -1, 2] + random.normal(size=25), random.integers(0, 5, (25, 4))


def test_leave_one_out_at_a_tiny_penalty_and_on_integers(small):
    X, y, integers = small
    assert ridge_path(X, y, alphas=[1e-15]).loo_error[0] == pytest.approx(0.911155, abs=1e-6)
    found = ridge_path(integers, y, alphas=[1.0]).loo_error[0]
    assert found == pytest.approx(ridge_leave_one_out(integers, y, 1.0))
    assert found == pytest.approx(8.132854, abs=1e-6)


def test_default_grids_follow_the_units(small):
    X, y, _ = small
    assert shrinkage.RidgeCV().fit(1000 * X, y).alpha_ == pytest.approx(5.6e5, rel=0.15)
    for units in (1e3, 1e6, 1e12):
        fitted = shrinkage.LassoCV().fit(X * [1, 1, 1, units], y)
        assert_allclose(fitted.coef_[:3], shrinkage.least_squares(X, y).coef[:3], atol=0.3)
        assert fitted.certificate_.status == "optimal"


def test_lar_survives_a_change_of_sign():
    for seed in range(200):
        r = np.random.default_rng(seed)
        X = r.normal(size=(40, 10)) + 2 * r.normal(size=(40, 1))
        X = (X - X.mean(0)) / np.linalg.norm(X - X.mean(0), axis=0)
        y = X @ r.normal(size=10) + r.normal(size=40)
        path = shrinkage.lars_path(X, y, method="lar")
        pulls = np.abs((y[:, None] - path.predict(X)).T @ X) / 40
        assert len(path) == 11
        assert_allclose((pulls - path.alphas[:, None])[path.coefs != 0], 0, atol=1e-12)
        assert seed != 26 or path.rss[-1] == pytest.approx(32.486032, abs=1e-6)


def test_exact_ties_do_not_break_the_exact_path():
    for seed in range(200):
        r = np.random.default_rng(seed)
        X, y = r.integers(-1, 2, (8, 5)) * 1.0, r.integers(-3, 4, 8) * 1.0
        model = shrinkage.lars_path(X, y, fit_intercept=False).at(alpha=0.05)
        assert_optimal(X, y, [model], fit_intercept=False)
        if seed == 6:
            fitted = shrinkage.LassoLars(0.05, fit_intercept=False).fit(X, y)
            assert_allclose(fitted.coef_, [1.209412, 0, -1.209412, 2.141176, 0.430588], atol=1e-6)


@pytest.mark.parametrize("c", [1, 1e-6, 1e-8])
def test_the_exact_path_ignores_the_units_of_y(c):
    r = np.random.default_rng(5)
    X = r.normal(size=(50, 6))
    y = X @ [3, -2, 1, 0, 0, 0] + 0.3 * r.normal(size=50)
    coef = shrinkage.LassoLars(0.1 * c).fit(X, c * y).coef_
    assert_allclose(coef / c, [2.887545, -1.969624, 0.975310, 0, 0, 0], atol=1e-6)


@pytest.mark.parametrize("name", ["lars", "omp", "stepwise", "subset", "l0", "bridge"])
def test_constant_columns_and_a_constant_fold_stop_no_method(name):
    r = np.random.default_rng(11)
    X = np.c_[r.normal(size=(30, 4)), np.full(30, 0.1), np.zeros(30)]
    function = getattr(shrinkage, f"{name}_path")
    cv = shrinkage.cross_validate(function, X, np.r_[1.0, np.zeros(29)], folds=5)
    assert np.isfinite(cv.mean_error).all() and not cv.path.coefs[:, 4:].any()
    best = shrinkage.cross_validate(function, X, np.full(30, 7.0), folds=5).best
    assert (best.size, best.intercept) == (0, 7)


def test_the_best_subset_does_not_depend_on_how_it_is_asked_for():
    r = np.random.default_rng(23)
    X = r.normal(size=(40, 10)) + 1.5 * r.normal(size=(40, 1))
    y = X[:, :4] @ [1, -1, 1, -1] + r.normal(size=40)
    for max_size in (4, None):
        model = shrinkage.subset_path(X, y, max_size=max_size).at(size=4)
        assert (model.support.tolist(), model.certificate.status) == ([0, 1, 2, 3], "optimal")
        assert model.rss == pytest.approx(37.955946, abs=1e-6)


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_stepwise_reaches_the_full_and_the_empty_model(direction):
    r = np.random.default_rng(14)
    X = r.normal(size=(80, 4))
    y, z = X @ [2, 2, 2, 2] + 0.1 * r.normal(size=80), r.normal(size=80)
    assert shrinkage.Stepwise(direction=direction).fit(X, y).size_ == 4
    assert shrinkage.Stepwise(direction=direction).fit(X, z).size_ == 0


def test_the_bridge_does_not_stall_at_zero():
    r = np.random.default_rng(15)
    X = r.normal(size=(60, 5))
    y = X @ [3, -2, 0, 0, 1] + 0.3 * r.normal(size=60)
    fitted = shrinkage.Bridge(0.1, q=0.5, fit_intercept=False).fit(X, y)
    assert_allclose(fitted.coef_, [3.00117, -1.97330, 0, 0, 0.96898], atol=1e-5)
    assert fitted.certificate_.status == "local"


@pytest.mark.parametrize("name", ["lasso", "lars", "omp", "stepwise"])
def test_criteria_with_more_columns_than_rows(name):
    r = np.random.default_rng(19)
    X = r.normal(size=(30, 60))
    path = getattr(shrinkage, f"{name}_path")(X, X[:, :3] @ [3, -2, 2] + 0.5 * r.normal(size=30))
    for criterion in ("aic", "bic", "cp", "adjusted_r2"):
        with pytest.raises(shrinkage.InputError, match="ebic"):
            path.best(criterion)
    support = path.best("ebic").support.tolist()  # Shrinkage makes the lasso need a few more.
    assert support[:3] == [0, 1, 2] and len(support) <= (5 if name in ("lasso", "lars") else 3)
    assert {0, 1, 2} <= set(path.best("cp", noise_variance=0.25).support)
