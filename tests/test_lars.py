import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import ElasticNetProblem, assert_optimal, awkward, regression
from scipy import sparse
from sklearn import linear_model

import shrinkage
from shrinkage import InputError, cross_validate, lars_path, lasso_path


def assert_exact_everywhere(X, y, path, **options):
    """The knots and the middle of each segment meet the optimality conditions."""
    assert (np.diff(path.alphas) < 0).all() and path.alphas[-1] == 0
    middles = [path.at(alpha=alpha) for alpha in (path.alphas[1:] + path.alphas[:-1]) / 2]
    longest = np.abs(X).max(axis=0) * (np.abs(X).max() if not options.get("standardize") else 1)
    clear_of_rounding = [m for m in [*path, *middles] if m.alpha > 1e-9 * longest @ np.abs(m.coef)]
    assert_optimal(X, y, clear_of_rounding, **options)
    for model in middles:
        rss = ElasticNetProblem(X, y, **options).objective(0, model.coef, model.intercept)
        assert model.rss == pytest.approx(2 * path.sample.n * rss, 1e-6, 1e-12 * path.rss[0])


@pytest.mark.parametrize("route", ["gram", "working set"])
@pytest.mark.parametrize("seed", range(105))
def test_awkward_problems(force, route, seed):
    force(route)
    X, y = awkward(seed, 30)
    random = np.random.default_rng(seed)
    options = {"positive": seed % 3 == 0, "standardize": seed % 7 == 6}
    if seed % 4 == 0 and seed % 7 not in (2, 3, 5):
        options["penalty_factor"] = random.choice([0, 1, 1, 1, 3], X.shape[1])
    if seed % 5 == 0:
        options["sample_weight"] = random.integers(1, 4, len(y))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", shrinkage.ConvergenceWarning)
        path = lars_path(X, y, **options)
    assert_exact_everywhere(X, y, path, **options)
    assert path.gaps.max() <= 1e-9 or (seed % 7 in (2, 3) and np.linalg.cond(X) > 1e7)
    if not options["positive"]:
        plain = shrinkage.least_squares(X, y, sample_weight=options.get("sample_weight"))
        assert path.rss[-1] == pytest.approx(plain.rss, 1e-5, 1e-12 * path.rss[0])


@pytest.mark.parametrize("stored", [np.array, sparse.csc_array])
def test_a_wide_path_ends_at_an_exact_fit(stored):
    X, y = regression(0, 60, 3000)
    path = lars_path(stored(X), y)
    assert_exact_everywhere(X, y, path)
    assert path.sizes[-1] == 59 and path.rss[-1] < 1e-20 * path.rss[0]
    assert any(path.leaving) and path[-1].certificate.unique is False


def test_the_listed_changes_rebuild_each_segment():
    X, y = regression(3, 30, 40)
    path, active = lars_path(X, y), set()
    for knot in range(len(path) - 1):
        active = active - set(path.leaving[knot]) | set(path.entering[knot])
        assert active == set(path.at(alpha=path.alphas[knot : knot + 2].mean()).support)


@pytest.mark.parametrize("shape", [(40, 10), (15, 600)])
@pytest.mark.parametrize("seed", range(5))
def test_plain_lar_keeps_equal_correlations_and_never_drops(shape, seed):
    X, y = regression(seed, *shape, correlation=2)
    path = lars_path(X, y, method="lar")
    assert path.sizes.tolist() == list(range(min(shape[0], shape[1] + 1)))
    for model in path:
        pulls = np.abs((y - model.predict(X)) @ X) / len(y)
        assert_allclose(pulls[model.support], model.alpha, atol=1e-10)
        assert pulls.max() <= model.alpha + 1e-10
        assert model.certificate.status == "greedy"
    for budget in np.linspace(0, path.budgets.max(), 25):
        assert np.abs(path.at(budget=budget).coef).sum() == pytest.approx(budget, 1e-12)


def test_ending_early():
    X, y = regression(3, 30, 40)
    whole = lars_path(X, y)
    assert_allclose(lars_path(X, y, max_iter=7).coefs, whole.coefs[:8], atol=1e-12)
    assert lars_path(X, y, max_size=5).sizes.max() == 5
    cut = lars_path(X, y, min_alpha=0.1)
    assert cut.alphas[-1] == 0.1
    assert_allclose(cut.at(alpha=0.11).coef, whole.at(alpha=0.11).coef, atol=1e-12)
    assert whole.at(alpha=1e9).size == 0
    assert_allclose(whole.at(budget=1e9).coef, whole[-1].coef)
    for beyond in ({"alpha": 0.09}, {"budget": 1e9}):
        with pytest.raises(InputError, match="ends at"):
            cut.at(**beyond)


def test_bad_options():
    X, y = regression(0, 10, 3)
    for options, message in [
        ({"method": "lars"}, "'lasso', 'lar'"),
        ({"method": "lar", "positive": True}, "change sign"),
        ({"alphas": 10}, "own knots"),
        ({"alphas": [1], "budgets": [1]}, "not both"),
        ({"budgets": [-1]}, "position 0"),
        ({"alphas": [1], "max_size": 2}, "set the end"),
    ]:
        with pytest.raises(InputError, match=message):
            lars_path(X, y, **options)
    with pytest.raises(InputError, match="limit"):
        lars_path(sparse.eye_array(7000), np.arange(7000.0))


def test_cross_validation_runs_over_common_penalties_or_budgets():
    X, y = regression(0, 40, 12)
    cv = cross_validate(lars_path, X, y, folds=4)
    on_grid = cross_validate(lasso_path, X, y, folds=4, alphas=cv.path.alphas)
    assert_allclose(cv.fold_errors, on_grid.fold_errors, 1e-8)

    labels, budgets = np.arange(40) % 4, [0.5, 2, 4]
    cv = cross_validate(lars_path, X, y, folds=labels, budgets=budgets)
    path = lars_path(X[labels != 2], y[labels != 2])
    errors = [y[labels == 2] - path.at(budget=t).predict(X[labels == 2]) for t in budgets]
    assert_allclose(cv.fold_errors[2], np.square(errors).mean(axis=1))
    assert cv.path.budgets.tolist() == budgets


def test_estimators_agree_with_scikit_learn_where_it_is_right():
    X, y = regression(1, 60, 8)
    for name, arguments in [("LassoLars", {"alpha": 0.05}), ("Lars", {"n_nonzero_coefs": 4})]:
        ours = getattr(shrinkage, name)(**arguments).fit(X, y)
        theirs = getattr(linear_model, name)(**arguments).fit(X, y)
        for attribute in ("coef_", "intercept_", "alphas_", "coef_path_", "active_", "n_iter_"):
            assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), atol=1e-9)


def test_lasso_lars_says_when_max_iter_ends_it_early():
    X, y = regression(1, 60, 8)
    with pytest.warns(shrinkage.ConvergenceWarning):
        fitted = shrinkage.LassoLars(0.01, max_iter=2).fit(X, y)
    problem = ElasticNetProblem(X, y)
    excess = problem.objective(0.01, fitted.coef_, fitted.intercept_)
    excess -= problem.objective(0.01, *problem.solve(0.01))
    assert fitted.certificate_.status == "stopped"
    assert 0 < excess / problem.null <= fitted.certificate_.gap
