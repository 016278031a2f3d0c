import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import awkward, regression, spectra

import shrinkage
from shrinkage import InputError, bridge_path, l0_path, lasso_path, ridge_path


def objective(X, y, model, q, factors=1.0):
    return np.mean((y - model.predict(X)) ** 2) / 2 + model.alpha * np.sum(
        factors * np.abs(model.coef) ** q
    )


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate", "ignore:.*approximat")
@pytest.mark.parametrize("shape", [(30, 8), (12, 30), (12, 250)], ids=["tall", "wide", "dual"])
@pytest.mark.parametrize("q", [1.05, 1.5, 3, 6])
def test_convex_fits_match_cvxpy(shape, q):
    X, y = regression(0, *shape)
    factors = np.resize([1, 2, 0.5], shape[1]) * (np.arange(shape[1]) != 1)
    for model in bridge_path(X, y, q=q, alphas=[1, 0.02], penalty_factor=factors):
        coef, intercept = cp.Variable(shape[1]), cp.Variable()
        loss = cp.sum_squares(y - intercept - X @ coef) / (2 * len(y))
        least = cp.Problem(cp.Minimize(loss + model.alpha * factors @ cp.abs(coef) ** q)).solve(
            "CLARABEL"
        )
        assert least - 1e-5 <= objective(X, y, model, q, factors) <= least + 1e-7
        assert (model.certificate.status, model.certificate.unique) == ("optimal", True)


@pytest.mark.parametrize("seed", range(84))
def test_convex_fits_on_awkward_problems_are_stationary(seed):
    X, y = awkward(seed, 400 if seed % 5 == 0 else 20)
    q, spread = [1.001, 1.1, 1.7, 2.5, 4, 12][seed % 6], X.std(axis=0)
    X = (X - X.mean(axis=0)) / np.where(spread > 0, spread, 1)
    for model in bridge_path(X, y, q=q, alphas=8):
        assert model.certificate.status == "optimal"
        gradient = (y - model.predict(X)) @ X / len(y)
        slope = model.alpha * q * np.abs(model.coef) ** (q - 1) * np.sign(model.coef)
        assert_allclose(gradient[model.support], slope[model.support], atol=1e-6 * y.std())


@pytest.mark.parametrize("seed", range(84))
def test_no_change_to_one_coefficient_improves_a_local_fit(seed):
    X, y = awkward(seed, 20) if seed % 12 else regression(seed, 30, 3000)
    if seed % 7 in (2, 3) and np.linalg.cond(X) > 1e6:  # There a fit may stop short.
        X = X[:, :3]
    q, n = [0.01, 0.3, 0.5, 0.8, 0.99][seed % 5], len(y)
    factors = np.resize([1, 0, 2, 1, 1] if seed % 7 == 0 and seed % 12 else [1], X.shape[1])
    centred, shares = X - X.mean(axis=0), np.linspace(0, 1, 101)[:, None]
    squares = np.mean(centred**2, axis=0).clip(1e-300)
    for model in bridge_path(X, y, q=q, alphas=8, penalty_factor=factors):
        assert model.certificate.status == "local"
        target = model.coef + (y - model.predict(X)) @ centred / n / squares
        tried = np.vstack([model.coef, shares * target])
        values = squares * (tried - target) ** 2 / 2 + model.alpha * factors * np.abs(tried) ** q
        assert (values[0] <= values.min(axis=0) + 1e-9 * y.var()).all()


def test_columns_that_help_only_together_are_found():
    random = np.random.default_rng(0)
    shared, signal = random.normal(size=(2, 100))
    X = np.column_stack([shared + signal / 10, shared - signal / 10, random.normal(size=100)])
    assert bridge_path(X, signal, q=0.5, alphas=[0.05])[0].support.tolist() == [0, 1]


def test_q_of_0_1_and_2_hand_over():
    X, y = regression(0, 30, 8)
    alphas = np.array([0.3, 0.01, 0.0])
    for q, path in enumerate(
        [
            l0_path(X, y, alphas=alphas),
            lasso_path(X, y, alphas=alphas),
            ridge_path(X, y, alphas=60 * alphas),
        ]
    ):
        found = bridge_path(X, y, q=q, alphas=alphas)
        assert_allclose(found.coefs, path.coefs)
        assert found.alphas.tolist() == alphas.tolist() and found.certificates == path.certificates
        assert_allclose(shrinkage.Bridge(0.3, q=q).fit(X, y).coef_, path.coefs[0])


@pytest.mark.parametrize("q", [0, 0.5, 1, 1.2, 2, 4])
def test_the_default_grid_spans_the_fits_whatever_the_units(q):
    X, y = regression(0, 50, 6)
    path = bridge_path(X * [1e-3, 1, 1, 1, 1, 1e3], 100 * y, q=q)
    assert path.rss[0] > 0.95 * path.sample.null_rss
    assert path.rss[-1] < 1.02 * shrinkage.least_squares(X, 100 * y).rss


@pytest.mark.parametrize("q", [0.5, 1.2])
def test_max_iter_gives_a_warning(q):
    with pytest.warns(shrinkage.ConvergenceWarning):
        path = bridge_path(*regression(0, 30, 20, correlation=3), q=q, alphas=[1e-3], max_iter=1)
    assert path[0].certificate.status == "stopped"


def test_a_negative_q_is_refused():
    with pytest.raises(InputError, match="q must be"):
        bridge_path(*regression(0, 10, 2), q=-0.5)


@pytest.mark.parametrize("q", [1.2, 3])
def test_wide_smooth_data_reach_a_stationary_point(q):
    X, y = spectra(0, 40, 3000)
    for model in bridge_path(X, y, q=q, alphas=10, fit_intercept=False):
        slopes = model.alpha * q * np.sign(model.coef) * np.abs(model.coef) ** (q - 1)
        assert model.certificate.status == "optimal"
        assert_allclose(
            (y - model.predict(X)) @ X / 40, slopes, atol=1e-6 * np.abs(y @ X).max() / 40
        )
