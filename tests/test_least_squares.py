import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import regression
from scipy import sparse, stats

import shrinkage
from shrinkage import ConvergenceWarning, InputError, least_squares
from shrinkage.regression.ridge import triangular


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_inference_follows_the_textbook(fit_intercept):
    X, y = regression(0, 25, 5)
    weights = np.arange(25) % 3 + 1
    model = least_squares(X, y, fit_intercept=fit_intercept, sample_weight=weights)
    full = (np.c_[X, np.ones(25)] if fit_intercept else X).repeat(weights, axis=0)
    coef, rss = np.linalg.lstsq(full, y.repeat(weights))[:2]
    df = len(full) - full.shape[1]
    errors = np.sqrt(np.diag(np.linalg.inv(full.T @ full)) * rss / df)
    assert (model.rank, model.residual_df) == (5, df)
    assert_allclose(model.std_errors, errors[:5])
    assert_allclose(model.t_values, (coef / errors)[:5])
    assert_allclose(model.p_values, 2 * stats.t.sf(np.abs(coef / errors), df)[:5])
    assert model.intercept_std_error == pytest.approx(errors[-1] * fit_intercept)


@pytest.mark.parametrize("standardize", [False, True])
def test_dependent_columns_get_the_least_norm_in_the_users_units(standardize):
    X, y = regression(1, 30, 3)
    model = least_squares(np.c_[X, 1e9 * X[:, 0]], y, standardize=standardize)
    plain = least_squares(X, y)
    assert (model.rank, model.certificate.unique) == (3, False)
    assert "rank deficient" in repr(model)
    assert_allclose(model.coef[1:], np.r_[plain.coef[1:], plain.coef[0] * 1e-9])
    assert abs(model.coef[0]) < 1e-14
    assert_allclose(model.std_errors, np.r_[np.nan, plain.std_errors[1:], np.nan])


def test_every_level_of_a_category_leaves_the_intercept_open():
    X, y = regression(2, 30, 1)
    model = least_squares(np.c_[X, np.eye(3)[np.arange(30) % 3]], y)
    assert model.rank == 3
    assert np.isnan(model.intercept_std_error)
    assert np.isfinite(model.std_errors).tolist() == [True, False, False, False]


@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(40, 12), (12, 40), (6, 300)])
def test_rank_and_fit_ignore_units_and_offsets(shape, stored):
    random = np.random.default_rng(3)
    X = random.normal(size=(shape[0], 4)) @ random.normal(size=(4, shape[1]))
    y, units = random.normal(size=shape[0]), 10 ** random.uniform(-8, 8, shape[1])
    expected = least_squares(X[:, :4], y).rss
    for changed in (X, X * units, X + 1e6):
        model = least_squares(stored(changed), y)
        assert (model.rank, model.certificate.status) == (4, "optimal")
        assert model.rss == pytest.approx(expected)


def test_standard_errors_need_spare_degrees_of_freedom():
    X, y = regression(4, 20, 3)
    model = least_squares(X, y, sample_weight=np.full(20, 0.2))
    with pytest.raises(InputError, match="weights sum to no more than"):
        _ = model.std_errors
    assert "coefficient" in repr(model)


def test_moments_refuse_what_only_rows_can_answer():
    X, y = regression(5, 50, 3)
    assert least_squares(shrinkage.moments(np.c_[X, X[:, 0]], y)).rank == 3
    powers = np.linspace(3, 9, 50)[:, None] ** np.arange(1, 11)
    with pytest.raises(InputError, match="Pass the rows"):
        least_squares(shrinkage.moments(powers, y))
    assert shrinkage.ridge_path(shrinkage.moments(X, y)).loo_error is None


def test_sparse_input_too_large_to_factor_says_what_it_cannot_prove(force):
    X, y = regression(6, 60, 20)
    X[np.abs(X) < 1] = 0
    exact, interpolating = least_squares(X, y), least_squares(X[:10], y[:10])
    force("iterative ridge")
    with pytest.warns(ConvergenceWarning):
        model = least_squares(sparse.csr_array(X), y)
    assert (model.rank, model.certificate.status) == (None, "stopped")
    assert_allclose(model.coef, exact.coef, atol=1e-9)
    assert_allclose(least_squares(sparse.csr_array(X[:10]), y[:10]).coef, interpolating.coef)


@pytest.mark.filterwarnings("ignore::shrinkage.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(40))
def test_the_shortcut_for_exact_ties_agrees_with_the_svd(seed, monkeypatch):
    random = np.random.default_rng(seed)
    levels = [np.eye(k)[random.integers(k, size=60)] for k in random.integers(2, 6, 2)]
    numbers = random.normal(size=(60, 3)) * 10 ** random.uniform(-3, 3, 3)
    blur = random.choice([0, 0, 1e-11, 1e-7, 1e-4]) * random.normal(size=(60, 1))
    X = np.hstack([*levels, numbers, numbers[:, :2].sum(axis=1, keepdims=True) * (1 + blur)])
    y, stored = random.normal(size=60), (np.asarray, sparse.csr_array)[seed % 2]
    options = {"fit_intercept": seed % 3 > 0, "sample_weight": random.integers(1, 4, 60)}
    quick = least_squares(stored(X), y, **options)
    monkeypatch.setattr(triangular, "_with_dependent_columns", lambda _: None)
    careful = least_squares(X, y, **options)
    assert quick.rank == careful.rank
    assert_allclose(quick.rss, careful.rss, rtol=1e-3 if blur.any() else 1e-9)
    if not blur.any():
        assert_allclose(quick.coef, careful.coef, atol=1e-7 * np.abs(careful.coef).max())
        assert_allclose(quick.std_errors, careful.std_errors, rtol=1e-6)
        assert_allclose(quick.intercept_std_error, careful.intercept_std_error, rtol=1e-6)
