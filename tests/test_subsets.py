import itertools
import time
import warnings

import numpy as np
import pytest
from numba.core import event
from numpy.testing import assert_allclose
from references import Selections, awkward, regression

import shrinkage
from shrinkage import ConvergenceWarning, InputError, cross_validate, l0_path, subset_path
from shrinkage.numerics import jit
from shrinkage.regression.subsets import exchange, priced, subtree, tree


@pytest.fixture
def poor_start(monkeypatch):
    """Leaves forward selection as the only heuristic, so that the search has to find the best."""
    monkeypatch.setattr(exchange, "_MOST_ROUNDS", 0)


@pytest.fixture
def ticking(monkeypatch):
    """A clock that moves a second whenever it is read, and a search that reads it often."""
    ticks = itertools.count()
    monkeypatch.setattr("time.monotonic", lambda: float(next(ticks)))
    monkeypatch.setattr(subtree, "_WORK_PER_CALL", 300.0)


def statuses(path):
    return [certificate.status for certificate in path.certificates]


@pytest.mark.parametrize("seed", range(280))
def test_proved_subsets_equal_brute_force(monkeypatch, poor_start, seed):
    monkeypatch.setattr(tree, "_QUICKLY_ENUMERATED", 1e5 if seed % 2 else 10)
    X, y = awkward(seed, 10)
    keep, reference = [0] * (seed % 4 == 0), Selections(X, y)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Rounding can hide a near tie.
        path = subset_path(X, y, keep=keep)
    close = {"rel": 1e-6, "abs": 1e-14 * reference.null}
    assert path.rss == pytest.approx([reference.best(k, keep) for k in range(len(path))], **close)
    assert path.rss[-1] == pytest.approx(reference.rss(range(reference.p)), **close)
    assert set(statuses(path)) == {"optimal"} or (seed % 7 in (2, 3, 5) and path.gaps.max() < 1e-6)


@pytest.mark.parametrize("shape", [(60, 22), (12, 26)], ids=["tall", "wide"])
@pytest.mark.parametrize("seed", range(3))
def test_larger_searches_equal_brute_force(poor_start, shape, seed):
    X, y = regression(seed, *shape, noise=5, correlation=2)
    X[:, 7] = X[:, 5] + X[:, 6] + [1, 1e-7, 0][seed] * X[:, 7]
    centred = np.column_stack([X, y]) - np.r_[X.mean(axis=0), y.mean()]
    path = subset_path(X, y, max_size=4)
    for size in range(1, 5):
        chosen = [(*some, -1) for some in itertools.combinations(range(shape[1]), size)]
        last = np.linalg.qr(centred[:, chosen].swapaxes(0, 1), "r").diagonal(axis1=1, axis2=2)
        independent = np.abs(last[:, :-1]).min(axis=1) > 1e-11
        assert path.rss[size] == pytest.approx(np.square(last[independent, -1]).min(), 1e-7)


@pytest.mark.parametrize("seed", range(12))
def test_a_stopped_search_gives_true_bounds(poor_start, ticking, seed):
    X, y = regression(seed, [10, 30][seed % 2], 11, noise=5, correlation=2)
    with pytest.warns(ConvergenceWarning, match="time_limit") as caught:
        path = subset_path(X, y, time_limit=seed + 1.0)
    reference = Selections(X, y)
    masks, values = reference.all_subsets()
    best = np.array([values[masks.sum(axis=1) == size].min() for size in path.sizes])
    assert len(caught) == 1 and "stopped" in statuses(path)
    assert (path.rss - path.gaps * reference.null <= best + 1e-9 * reference.null).all()


def test_the_time_limit_is_for_the_whole_cross_validation(ticking):
    start = time.monotonic()
    with pytest.warns(ConvergenceWarning) as caught:
        cross_validate(subset_path, *regression(0, 60, 40, noise=9), time_limit=300, n_jobs=1)
    assert len(caught) == 1 and 280 < time.monotonic() - start < 330


def test_compiling_takes_nothing_from_a_time_limit(ticking):
    before, start = time.monotonic(), jit.clock()
    with event.trigger_event("numba:compiler_lock"):
        for _ in range(100):
            time.monotonic()
    assert jit.clock() - start < 5 and time.monotonic() - before > 100


def test_small_sizes_are_proved_although_large_ones_cannot_be(monkeypatch, ticking):
    monkeypatch.setattr(subtree, "_WORK_PER_CALL", 1e5)
    with pytest.warns(ConvergenceWarning):
        path = subset_path(*regression(0, 40, 90), time_limit=200)
    assert statuses(path)[:4] == ["optimal"] * 4 and statuses(path)[10] == "stopped"


def test_many_repeated_columns_leave_the_bounds_finite(ticking):
    X = np.random.default_rng(0).integers(0, 2, (60, 25)).repeat(20, axis=1)
    with pytest.warns(ConvergenceWarning):
        path = subset_path(X, regression(0, 60, 1)[1], time_limit=30)
    assert path.sizes[-1] == 25 and path.gaps[-1] == 0 and (path.gaps < 1).all()


def test_tied_subsets_go_to_the_lowest_columns():
    X = np.vstack([np.eye(5), -np.eye(5)])
    path = subset_path(X, X.sum(axis=1))
    assert [model.support.tolist() for model in path] == [list(range(k)) for k in range(6)]
    assert [each.unique for each in path.certificates] == [True, *[False] * 4, True]


@pytest.mark.parametrize("seed", range(4))
def test_no_swap_improves_the_heuristic(seed):
    X, y = regression(seed, 30, 40, noise=3, correlation=2)
    path, reference = subset_path(X, y, max_size=6, time_limit=0), Selections(X, y)
    assert statuses(path) == ["local"] * 7
    for model in path:
        for out, into in itertools.product(model.support, range(40)):
            assert reference.rss({*model.support, into} - {out}) >= model.rss * (1 - 1e-9)


@pytest.mark.parametrize("seed", range(40))
def test_the_heuristic_survives_sizes_that_fit_exactly(seed):
    X, y = regression(seed, 40, 300, noise=0.3, correlation=seed % 2)
    path, forward = subset_path(X, y, time_limit=0), shrinkage.stepwise_path(X, y)
    shared, slack = min(len(path), len(forward)), 1e-9 * path.rss[0]
    assert (path.rss[:shared] <= forward.rss[:shared] + slack).all()
    assert (np.diff(path.rss) <= slack).all()


def test_very_many_columns_get_the_heuristic_and_a_warning():
    X, y = regression(0, 80, 20_000)
    with pytest.warns(ConvergenceWarning):
        path = subset_path(X, y, max_size=8)
    assert path.at(size=3).support.tolist() == [0, 1, 2]
    assert statuses(path) == ["optimal"] * 2 + ["stopped"] * 7
    assert (path.rss <= shrinkage.stepwise_path(X, y, max_size=8).rss * (1 + 1e-9)).all()


def l0_objectives(X, y, path, ridge, factors):
    """Ours and the least, over the empty model's, for standardised columns."""
    n, spread = len(y), X.std(axis=0)
    reference = Selections(X / np.where(spread > 0, spread, 1), y, 2 * n * ridge * factors)
    masks, values = reference.all_subsets()
    least = (values + 2 * n * np.outer(path.alphas, masks @ factors)).min(axis=1)
    penalties = path.alphas[:, None] * (path.coefs != 0) + ridge * np.square(path.coefs * spread)
    return np.array([path.rss + 2 * n * penalties @ factors, least]) / (reference.null or 1)


@pytest.mark.parametrize("seed", range(140))
def test_l0_equals_brute_force(monkeypatch, poor_start, seed):
    X, y = awkward(seed, 8)
    random = np.random.default_rng(seed)
    factors = random.choice([0, 1, 1, 2.5], X.shape[1]) if seed % 3 == 0 else np.ones(X.shape[1])
    ridge = random.choice([0, 0, 1e-3, 0.1, 1])
    if ridge and seed % 2:  # By the perspective relaxation, on a working set for half of these.
        monkeypatch.setattr(priced, "_ALWAYS_BY_TREE", 0)
        monkeypatch.setattr(priced, "is_searchable", lambda _: False)
        monkeypatch.setattr(exchange, "gram_suits_shape", lambda _: seed % 4 == 1)
    path = l0_path(X, y, alphas=6, ridge=ridge, penalty_factor=factors, standardize=True)
    assert_allclose(*l0_objectives(X, y, path, ridge, factors), rtol=1e-7, atol=2e-9)
    assert set(statuses(path)) == {"optimal"}


@pytest.mark.parametrize("ridge", [0, 0.01])
@pytest.mark.parametrize("seed", range(6))
def test_a_stopped_l0_search_gives_true_bounds(monkeypatch, poor_start, ticking, ridge, seed):
    monkeypatch.setattr(priced, "_ALWAYS_BY_TREE", 0)
    X, y = regression(seed, 20, 11, noise=5, correlation=2)
    with pytest.warns(ConvergenceWarning):
        path = l0_path(X, y, alphas=12, ridge=ridge, standardize=True, time_limit=1.0 + seed)
    ours, least = l0_objectives(X, y, path, ridge, np.ones(11))
    assert (ours - path.gaps <= least + 1e-12).all()


def test_l0_with_a_ridge_is_proved_on_many_columns():
    X, y = regression(0, 200, 3000, correlation=0)
    fitted = shrinkage.L0Regression(0.08, ridge=0.1, time_limit=np.inf).fit(X, y)
    assert np.flatnonzero(fitted.coef_).tolist() == [0, 1, 2]
    assert fitted.certificate_.status == "optimal"


def test_the_default_l0_grid_runs_from_the_empty_model_to_the_full_one():
    sizes = l0_path(*regression(0, 50, 8)).sizes
    assert (sizes[0], sizes[-1], len(sizes)) == (0, 8, 100)


def test_estimators_take_a_size_or_choose_one():
    X, y = regression(1, 60, 10)
    for estimator in (shrinkage.BestSubset, shrinkage.Stepwise):
        assert estimator().fit(X, y).support_.tolist() == [0, 1, 2]
        assert estimator(size=5).fit(X, y).size_ == 5
        assert estimator(max_size=4).fit(*regression(0, 40, 60)).support_.tolist() == [0, 1, 2]
        with pytest.raises(InputError, match="n_features=10"):
            estimator(size=11).fit(X, y)
    with pytest.raises(InputError, match="time_limit"):
        subset_path(X, y, time_limit=-1)
