import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import regression
from scipy.special import comb

import shrinkage
from shrinkage import InputError, lars_path, lasso_path, least_squares, stepwise_path

X, Y = regression(0, 50, 8)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (lasso_path, {"alphas": [1, 0.1]}),
        (lars_path, {}),
        (shrinkage.ridge_path, {}),
        (shrinkage.subset_path, {"max_size": 5}),
    ],
)
def test_the_formulas(function, options):
    path = pickle.loads(pickle.dumps(function(X, Y, **options)))
    n, rss, parameters = 50, path.rss, path.df + 1
    bic = n * np.log(rss / n) + np.log(n) * parameters
    expected = {
        "aic": n * np.log(rss / n) + 2 * parameters,
        "bic": bic,
        "ebic": bic + 2 * np.log(comb(8, path.sizes)),
        "cp": rss / least_squares(X, Y).sigma ** 2 - n + 2 * parameters,
        "adjusted_r2": 1 - rss / (n - parameters) / Y.var(ddof=1),
    }
    for name, values in expected.items():
        assert_allclose(path.criterion(name), values, atol=1e-8)
        assert path.best(name).rss == rss[(-values if name == "adjusted_r2" else values).argmin()]


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (lasso_path, {"alphas": [0.1, 0.3, 0]}),
        (lasso_path, {"alphas": [0.1, 0.3, 0], "l1_ratio": 0.3, "standardize": True}),
        (lasso_path, {"alphas": [0.3], "l1_ratio": 0.3, "relax": 0.4}),
        (shrinkage.ridge_path, {"alphas": [20.0]}),
        (shrinkage.l0_path, {"alphas": [0.1], "ridge": 0.1}),
        (shrinkage.bridge_path, {"alphas": [0.1], "q": 0.5}),
        (shrinkage.bridge_path, {"alphas": [0.1], "q": 1.5}),
        (shrinkage.bridge_path, {"alphas": [0.1], "q": 2}),
    ],
)
def test_degrees_of_freedom_are_the_divergence_of_the_fit(function, options):
    path, nudges = function(X, Y, **options), 1e-6 * np.eye(50)
    moved = [function(X, Y + nudge, **options).predict(X)[i] for i, nudge in enumerate(nudges)]
    assert_allclose(path.df + 1, (moved - path.predict(X)).sum(axis=0) / 1e-6, atol=1e-4)


def test_weights_count_as_rows():
    weights = np.arange(50) % 3
    repeated = stepwise_path(X.repeat(weights, axis=0), Y.repeat(weights))
    for name in ("bic", "cp", "adjusted_r2"):
        found = stepwise_path(X, Y, sample_weight=weights).criterion(name)
        assert_allclose(found, repeated.criterion(name), atol=1e-9)
    for name in ("aic", "ebic"):
        with pytest.raises(InputError, match="weights sum to 1"):
            stepwise_path(X, Y, sample_weight=np.full(50, 1 / 50)).best(name)


@pytest.mark.parametrize("seed", range(10))
def test_extended_bic_is_sound_with_more_columns_than_rows(seed):
    X, y = regression(seed, 40, 300, noise=0.3, correlation=0)
    path = shrinkage.subset_path(X, y, time_limit=0)
    assert path.rss[-1] < 1e-12 and {0, 1, 2} <= set(path.best("ebic").support)
    assert path.best("ebic").size <= 4
    assert stepwise_path(X, np.random.default_rng(99).normal(size=40)).best("ebic").size <= 1


def test_an_exact_fit_is_chosen_at_its_smallest():
    for name in ("aic", "bic", "cp", "adjusted_r2"):
        path = stepwise_path(X, X[:, 1] - X[:, 4], direction="backward")
        assert path.best(name).support.tolist() == [1, 4]


def test_bad_arguments():
    with pytest.raises(InputError, match="'aic', 'bic'"):
        lars_path(X, Y).best("BIC")
    with pytest.raises(InputError, match="above 0"):
        lars_path(X, Y).best("cp", noise_variance=0)
