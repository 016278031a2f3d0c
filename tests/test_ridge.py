import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from references import regression, ridge, ridge_leave_one_out
from scipy import sparse

import shrinkage
from shrinkage import ConvergenceWarning, ridge_path


@st.composite
def problems(draw):
    seed = draw(st.integers(0, 10**6))
    random = np.random.default_rng(seed)
    n, p = draw(st.sampled_from([(20, 4), (12, 11), (12, 12), (10, 16), (8, 70)]))
    X, y = regression(seed, n, p)
    if draw(st.booleans()):
        X[:, -1], X[-1] = X[:, 0], X[0]
    X *= 10 ** (draw(st.sampled_from([0, 1, 5])) * random.uniform(-1, 1, p))
    options = {"fit_intercept": draw(st.booleans())}
    if draw(st.booleans()):
        options["penalty_factor"] = np.r_[random.choice([0, 2], 2), random.uniform(0.1, 3, p - 2)]
    if draw(st.booleans()):
        options["sample_weight"] = np.r_[0, random.uniform(0.5, 3, n - 1)]
    return X, y, options


@given(problems(), st.sampled_from([np.asarray, sparse.csr_array]))
def test_fits_and_leave_one_out_equal_explicit_refits(problem, stored):
    X, y, options = problem
    path = ridge_path(stored(X), y, alphas=[30, 0.2], **options)
    for model, loo_error in zip(path, path.loo_error, strict=True):
        intercept, coef = ridge(X, y, model.alpha, **options)
        assert model.certificate.status == "optimal"
        assert_allclose(model.coef * X.std(axis=0), coef * X.std(axis=0), atol=1e-6)
        assert model.intercept == pytest.approx(intercept, abs=1e-5)
        alone = shrinkage.Ridge(
            model.alpha, **{k: v for k, v in options.items() if k != "sample_weight"}
        )
        alone.fit(stored(X), y, options.get("sample_weight"))
        assert_allclose(alone.coef_ * X.std(axis=0), coef * X.std(axis=0), atol=1e-6)
        assert loo_error == pytest.approx(ridge_leave_one_out(X, y, model.alpha, **options), 1e-5)


@given(problems())
def test_the_default_grid_runs_from_the_empty_fit_to_least_squares(problem):
    X, y, options = problem
    path, plain = ridge_path(X, y, **options), ridge_path(X, y, alphas=[0.0], **options)
    unpenalised = np.count_nonzero(np.equal(options.get("penalty_factor", 1), 0))
    assert {c.status for c in path.certificates} == {"optimal"}
    assert path.df[0] == pytest.approx(unpenalised, abs=0.02)
    assert path.df[-1] == pytest.approx(plain.df[0], abs=0.05)


@pytest.mark.parametrize("shape", [(30, 6), (12, 40)])
def test_degrees_of_freedom_and_gcv_follow_the_hat_matrix(shape):
    X, y = regression(0, *shape)
    n, centred = len(y), X - X.mean(axis=0)
    path = ridge_path(X, y, alphas=np.geomspace(100, 0.1, 12))
    for step, alpha in enumerate(path.alphas):
        hat = centred @ np.linalg.solve(centred.T @ centred + alpha * np.eye(shape[1]), centred.T)
        rss = np.square(y - y.mean() - hat @ y).sum()
        assert path.df[step] == pytest.approx(np.trace(hat))
        assert path.gcv[step] == pytest.approx(rss / n / (1 - (np.trace(hat) + 1) / n) ** 2)


def test_leave_one_out_of_an_interpolating_fit():
    X, y = regression(1, 12, 40)
    errors = []
    for row in range(12):
        others = np.arange(12) != row
        errors.append(y[row] - shrinkage.least_squares(X[others], y[others]).predict(X[[row]]))
    assert_allclose(ridge_path(X, y, alphas=[1e-14, 0]).loo_error, np.square(errors).mean())


def test_leave_one_out_with_a_column_that_only_one_row_has():
    X, y = regression(2, 15, 3)
    X = np.column_stack([X, np.arange(15) == 4])
    found = ridge_path(X, y, alphas=[1e-13]).loo_error[0]
    assert found == pytest.approx(ridge_leave_one_out(X, y, 1e-7), rel=1e-5)


@pytest.mark.parametrize("shape", [(30, 4), (10, 60)])
def test_one_column_in_huge_units_acts_as_unpenalised(shape):
    X, y = regression(3, *shape)
    units = np.r_[1e13, np.ones(shape[1] - 1)]
    expected = ridge(X, y, 2.0, penalty_factor=units == 1)[1]
    assert_allclose(ridge_path(X * units, y, alphas=[2.0])[0].coef * units, expected, atol=1e-9)


@pytest.mark.parametrize("shape", [(2000, 90), (90, 2000)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("mean", [0.3, 50])
def test_large_input_whether_centred_before_or_after_multiplying(shape, order, mean):
    random = np.random.default_rng(4)
    X, y = random.normal(mean, size=shape).copy(order), random.normal(size=shape[0])
    left, singular, right = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    expected = right.T @ (singular / (singular**2 + 5) * (left.T @ (y - y.mean())))
    assert_allclose(ridge_path(X, y, alphas=[5.0])[0].coef, expected, atol=1e-12)


@pytest.mark.parametrize("shape", [(60, 15), (15, 60)])
@pytest.mark.parametrize("factors", [False, True])
def test_the_iterative_solve_is_certified(force, shape, factors):
    force("iterative ridge")
    X, y = regression(5, *shape)
    options = {"penalty_factor": np.arange(shape[1]) % 9} if factors else {}
    path = ridge_path(sparse.csr_array(X), y, alphas=11, **options)
    assert path.loo_error is None
    for model in path:
        assert model.certificate.status == "optimal"
        assert_allclose(model.coef, ridge(X, y, model.alpha, **options)[1], atol=1e-5)
    with pytest.warns(ConvergenceWarning):
        assert ridge_path(X, y, alphas=[0.1], max_iter=1)[0].certificate.gap > 1e-9


@pytest.mark.parametrize("units", [1, 1e9])
def test_a_lone_sparse_fit_is_as_exact_as_the_path(units):
    random = np.random.default_rng(7)
    X = sparse.random_array((1500, 1600), density=2e-3, rng=random, format="csc")
    X, y = X @ sparse.diags_array(np.r_[units, np.ones(1599)]), random.normal(size=1500)
    fitted = shrinkage.Ridge(30.0).fit(X, y)
    assert fitted.certificate_.gap < 1e-18
    assert_allclose(((y - fitted.predict(X)) @ X)[1:], 30 * fitted.coef_[1:], atol=1e-8)


def test_past_5000_rows_and_columns_it_iterates_and_uses_folds():
    random = np.random.default_rng(6)
    X = sparse.random_array((5200, 5100), density=2e-3, rng=random, format="csr")
    y = X @ random.normal(size=5100) + random.normal(size=5200)
    fitted = shrinkage.RidgeCV(alphas=[0.1, 1, 100]).fit(X, y)
    assert (fitted.alpha_, fitted.certificate_.status) == (1, "optimal")
    assert_allclose((y - fitted.predict(X)) @ X, fitted.coef_, atol=1e-4)


@pytest.mark.parametrize("shape", [(25, 600), (600, 40)])
def test_many_penalties_on_offset_columns_equal_explicit_fits(shape):
    X, y = regression(0, *shape)
    X, alphas, weights = X + 50, np.geomspace(1e4, 1e-9, 40), 1.0 + np.arange(len(y)) % 3
    path = ridge_path(X, y, alphas=alphas, sample_weight=weights)
    for step in (0, 20, 39):
        assert_allclose(
            path[step].coef, ridge(X, y, alphas[step], sample_weight=weights)[1], 1e-5, 1e-7
        )
        rss = weights @ np.square(y - path[step].predict(X))
        assert path.rss[step] == pytest.approx(rss, rel=1e-6, abs=1e-12)
