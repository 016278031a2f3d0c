import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from references import Selections, awkward, regression
from scipy import sparse
from sklearn import linear_model

import shrinkage
from shrinkage import InputError, cross_validate, least_squares, omp_path, stepwise_path
from shrinkage.regression.greedy import forward


@pytest.fixture(params=["gram", "working set"])
def route(request, monkeypatch):
    monkeypatch.setattr(forward, "gram_is_cheaper", lambda *_: request.param == "gram")
    monkeypatch.setattr(forward, "_CANDIDATES", 3)  # So that guesses often fail.


def supports(path):
    return [model.support.tolist() for model in path]


def assert_fits(path, reference):
    """Each step is least squares on its columns, and the last fits as well as all columns."""
    close = {"rel": 1e-5, "abs": 1e-12 * reference.null}
    assert path.rss == pytest.approx(
        [reference.rss(columns) for columns in supports(path)], **close
    )
    assert path.rss[-1] == pytest.approx(reference.rss(range(reference.p)), **close)


@pytest.mark.parametrize("seed", range(70))
def test_forward_takes_the_best_column_at_each_step(route, seed):
    X, y = awkward(seed, 20)
    path, reference = stepwise_path(X, y, keep=[0] * (seed % 3 == 0)), Selections(X, y)
    assert_fits(path, reference)
    for before, rss in zip(supports(path), path.rss[1:], strict=False):
        best = min(reference.rss([*before, j]) for j in range(reference.p))
        assert rss <= best * (1 + 1e-5) + 1e-12 * reference.null


@pytest.mark.parametrize("seed", range(70))
def test_backward_drops_the_least_useful_column_at_each_step(seed):
    X, y = awkward(seed, 20)
    X, keep = X[:, : len(X) - 1], [0] * (seed % 3 == 0)
    path, reference = stepwise_path(X, y, direction="backward", keep=keep), Selections(X, y)
    assert_fits(path, reference)
    assert path.sizes[0] <= len(keep)
    for before, rss in zip(supports(path)[1:], path.rss, strict=False):
        best = min(reference.rss(set(before) - {j}) for j in set(before) - set(keep))
        assert rss <= best * (1 + 1e-5) + 1e-12 * reference.null


@pytest.mark.parametrize("seed", range(70))
def test_omp_takes_the_most_correlated_column_at_each_step(route, seed):
    X, y = awkward(seed, 20)
    path, reference = omp_path(X, y), Selections(X, y)
    assert_fits(path, reference)
    for before, entering in zip(supports(path), path.entering[1:], strict=False):
        pulls = np.abs(reference.residual(before) @ reference.X)
        assert pulls[list(entering)].max() >= pulls.max() - 1e-8 * np.sqrt(reference.null)


@pytest.mark.parametrize("function", [omp_path, stepwise_path])
def test_both_routes_agree_on_wide_data(monkeypatch, function):
    X, y = regression(0, 50, 1500)
    guessed = function(X, y, keep=range(11))
    monkeypatch.setattr(forward, "gram_is_cheaper", lambda *_: True)
    assert supports(guessed) == supports(function(X, y, keep=range(11)))
    assert guessed.sizes.tolist() == list(range(11, 50))


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_raw_powers_of_a_year_reach_the_full_model(direction):
    year = np.arange(1990.0, 2025)
    X, y = year[:, None] ** [1, 2, 3, 4], np.sin(year / 5)
    path = stepwise_path(X, y, direction=direction)
    assert path.sizes.tolist() == [0, 1, 2, 3, 4]
    assert path.rss[-1] == pytest.approx(least_squares(X, y).rss, 1e-4)


def test_plain_matching_pursuit_is_the_textbook_loop(route):
    X, y = regression(0, 25, 40)
    path = omp_path(X, y, refit=False, max_iter=150)
    centred, coef = X - X.mean(axis=0), np.zeros(40)
    lengths = np.linalg.norm(centred, axis=0)
    assert len(path) == 151
    for model in path:
        residual = y - y.mean() - centred @ coef
        assert_allclose(model.coef, coef, atol=1e-10)
        assert model.rss == pytest.approx(residual @ residual)
        j = np.abs(residual @ centred / lengths).argmax()
        coef[j] += residual @ centred[:, j] / lengths[j] ** 2


@pytest.mark.parametrize("refit", [True, False])
def test_pursuit_stops_at_a_size_or_a_residual(refit):
    X, y = regression(0, 25, 40)
    assert omp_path(X, y, refit=refit, max_size=6).sizes[-1] == 6
    path = omp_path(X, y, refit=refit, max_rss=2.0)
    assert path.rss[-1] <= 2 < path.rss[-2]


def test_plain_pursuit_warns_when_it_cannot_reach_the_residual():
    with pytest.warns(shrinkage.ConvergenceWarning, match="max_iter"):
        path = omp_path(*regression(0, 25, 40), refit=False, max_rss=1e-6, max_iter=5)
    assert path[-1].certificate.status == "stopped"


@pytest.mark.parametrize("stored", [np.array, sparse.csr_array])
@pytest.mark.parametrize("arguments", [{}, {"n_nonzero_coefs": 7}, {"tol": 20.0}])
def test_many_targets_match_scikit_learn_on_unit_columns(stored, arguments):
    random = np.random.default_rng(0)
    X, Y = random.normal(size=(400, 330)), 3 + random.normal(size=(400, 40)) / 4
    X = (X - X.mean(axis=0)) / X.std(axis=0) / 20
    units = 10.0 ** random.uniform(-3, 3, 330)
    ours = shrinkage.OrthogonalMatchingPursuit(**arguments).fit(stored((X + 0.01) * units), Y)
    theirs = linear_model.OrthogonalMatchingPursuit(**arguments).fit(X + 0.01, Y)
    assert_allclose(ours.coef_ * units, theirs.coef_, atol=1e-9)
    assert_allclose(ours.intercept_, theirs.intercept_)
    assert_allclose(ours.n_iter_, theirs.n_iter_)


@pytest.mark.parametrize("seed", range(28))
def test_many_targets_match_one_at_a_time(seed):
    X, y = awkward(seed)
    Y, weights = np.column_stack([y, y[::-1], 0 * y + 4]), 1 + np.arange(len(y)) % 3
    fitted = shrinkage.OrthogonalMatchingPursuit(n_nonzero_coefs=X.shape[1]).fit(X, Y, weights)
    expected = [omp_path(X, each, sample_weight=weights)[-1].predict(X) for each in Y.T]
    assert_allclose(fitted.predict(X).T, expected, atol=1e-5 * np.abs(Y).max())


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (stepwise_path, {}),
        (stepwise_path, {"direction": "backward", "max_size": 4}),
        (omp_path, {"keep": [5]}),
        (omp_path, {"refit": False, "max_iter": 30}),
        (shrinkage.subset_path, {}),
        (shrinkage.l0_path, {"alphas": [0.5, 0.01], "ridge": 0.01}),
        (shrinkage.bridge_path, {"alphas": [0.5, 0.01]}),
        (shrinkage.lasso_path, {"alphas": [0.5, 0.01], "relax": 1}),
        (shrinkage.lasso_path, {"budgets": [1, 3]}),
        (shrinkage.ridge_path, {"budgets": [1, 2]}),
    ],
)
def test_cross_validation_matches_a_loop_over_folds(function, options):
    X, y = regression(0, 40, 8)
    labels = np.arange(40) % 4
    cv = cross_validate(function, X, y, folds=labels, standardize=True, **options)
    for fold, found in enumerate(cv.fold_errors):
        test = labels == fold
        path = function(X[~test], y[~test], standardize=True, **options)
        assert_allclose(found, np.square(y[test, None] - path.predict(X[test])).mean(axis=0))


def test_columns_are_kept_by_name():
    X, y = regression(0, 30, 4)
    frame = pd.DataFrame(X, columns=list("abcd"))
    assert supports(stepwise_path(frame, y, keep="d", max_size=2)) == [[3], [0, 3]]
    assert shrinkage.Stepwise(2, keep=["d"]).fit(frame, y).support_.tolist() == [0, 3]


def test_bad_options():
    X, y = regression(0, 10, 4)
    for function, options, message in [
        (stepwise_path, {"direction": "both"}, "'forward', 'backward'"),
        (stepwise_path, {"keep": [4]}, "0 to 3"),
        (stepwise_path, {"keep": ["a"]}, "'a'"),
        (stepwise_path, {"keep": [0, 1], "max_size": 1}, "keep has 2"),
        (omp_path, {"max_size": -1}, "max_size"),
        (omp_path, {"max_rss": -1}, "max_rss"),
        (omp_path, {"max_iter": 3}, "refit=False"),
        (omp_path, {"refit": False, "keep": [0]}, "refit=True"),
    ]:
        with pytest.raises(InputError, match=message):
            function(X, y, **options)
    with pytest.raises(InputError, match="more rows"):
        stepwise_path(X[:4], y[:4], direction="backward")
    with pytest.raises(InputError, match="smaller max_size"):
        omp_path(sparse.eye_array(7000), np.arange(7000.0))
