import dataclasses
import functools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import regression
from scipy import sparse
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit

import shrinkage
from shrinkage import InputError, cross_validate, lasso_path, ridge_path


def by_hand(function, X, y, pairs, weights, **options):
    errors = []
    for train, test in pairs:
        path = function(X[train], y[train], sample_weight=weights[train], **options)
        squares = (y[test, None] - path.predict(X[test])) ** 2
        errors.append(np.average(squares, axis=0, weights=weights[test]))
    return np.array(errors)


@pytest.mark.parametrize("function", [lasso_path, ridge_path])
@pytest.mark.parametrize("stored", [np.ascontiguousarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(47, 6), (33, 2000)])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    "splitter",
    [KFold(2), KFold(5), TimeSeriesSplit(3), ShuffleSplit(3, random_state=0)],
    ids=range(4),
)
def test_equals_a_loop_over_the_folds(function, stored, shape, fit_intercept, splitter):
    X, y = regression(0, *shape)
    X[:, 4] = np.arange(len(y)) < 2  # Constant in some training sets.
    weights = np.arange(len(y)) % 5 / 2
    options = {"alphas": [2, 0.5, 0.05], "standardize": True, "fit_intercept": fit_intercept}
    cv = cross_validate(function, stored(X), y, folds=splitter, sample_weight=weights, **options)
    expected = by_hand(function, X, y, splitter.split(X), weights, **options)
    assert_allclose(cv.fold_errors, expected, rtol=1e-8)
    assert_allclose(
        cv.path.coefs, function(X, y, sample_weight=weights, **options).coefs, atol=1e-9
    )


def test_the_mean_the_standard_error_and_both_choices():
    X, y = regression(1, 50, 20, noise=2)
    labels = np.repeat(list("abc"), [10, 15, 25])
    cv = cross_validate(lasso_path, X, y, folds=labels)
    shares = np.array([10, 15, 25]) / 50
    mean = shares @ cv.fold_errors
    spread = np.sqrt(shares @ (cv.fold_errors - mean) ** 2 / 2)
    assert_allclose([cv.mean_error, cv.std_error], [mean, spread])
    assert cv.best.alpha == cv.path.alphas[mean.argmin()]
    assert cv.one_se.alpha == cv.path.alphas[mean <= (mean + spread)[mean.argmin()]].max()
    assert cv.one_se.alpha > cv.best.alpha
    rising = cross_validate(lasso_path, X, y, folds=labels, alphas=cv.path.alphas[::-1])
    assert (rising.best.alpha, rising.one_se.alpha) == (cv.best.alpha, cv.one_se.alpha)
    assert repr(pickle.loads(pickle.dumps(cv))) == repr(cv)


def test_a_count_of_folds_is_shuffled_and_seeded():
    X, y = regression(2, 43, 5)
    first, again, other = (
        cross_validate(lasso_path, X, y, folds=4, seed=seed, n_jobs=jobs)
        for seed, jobs in [(0, 1), (0, 2), (1, 2)]
    )
    assert_allclose(first.fold_errors, again.fold_errors, rtol=1e-12)
    assert not np.allclose(first.fold_errors[:, 0], other.fold_errors[:, 0])
    assert sorted(first.fold_weights) == [10, 11, 11, 11]


@pytest.mark.parametrize("folds", [4, GroupKFold(4)])
def test_groups_are_held_out_whole(folds):
    X, y = regression(3, 40, 5)
    groups = np.arange(40) % 4
    found = cross_validate(lasso_path, X, y, folds=folds, groups=groups, alphas=[0.1])
    expected = cross_validate(lasso_path, X, y, folds=groups, alphas=[0.1])
    assert_allclose(found.mean_error, expected.mean_error)


def test_any_function_that_returns_a_path():
    X, y = regression(4, 40, 6)
    weights = np.arange(40) % 3

    def own(X, y, **options):
        assert isinstance(X, np.ndarray)
        return lasso_path(X, y, l1_ratio=0.5, **options)

    options = {"standardize": True, "sample_weight": weights}
    expected = cross_validate(lasso_path, X, y, l1_ratio=0.5, **options)
    for function in (own, functools.partial(lasso_path, l1_ratio=0.5)):
        assert_allclose(cross_validate(function, X, y, **options).fold_errors, expected.fold_errors)


def test_a_path_without_penalties_is_matched_by_size():
    X, y = regression(5, 40, 6)

    def leading_columns(X, y):
        steps = [ridge_path(X * (np.arange(6) < k), y, alphas=[0.0]) for k in range(7)]
        return dataclasses.replace(shrinkage.results.path.join(steps), alphas=None)

    cv = cross_validate(leading_columns, X, y, folds=KFold(4))
    expected = by_hand(
        lambda X, y, **_: leading_columns(X, y), X, y, KFold(4).split(X), np.ones(40)
    )
    assert_allclose(cv.fold_errors, expected)
    assert cv.one_se.size == 3


def test_prepare_sees_only_the_training_rows():
    X, y = regression(6, 40, 6)
    scaled = cross_validate(
        lasso_path, X / X.std(axis=0), y, alphas=[0.3], prepare=lambda rows: X / X[rows].std(axis=0)
    )
    expected = cross_validate(lasso_path, X, y, alphas=[0.3], standardize=True)
    assert_allclose(scaled.fold_errors, expected.fold_errors)


def test_large_offsets_change_no_error():
    X, y = (np.round(array * 2**20) / 2**20 for array in regression(7, 60, 5))
    expected = cross_validate(lasso_path, X, y, alphas=[0.5, 0.01]).fold_errors
    found = cross_validate(lasso_path, X + 1e8, y - 1e8, alphas=[0.5, 0.01]).fold_errors
    assert_allclose(found, expected, rtol=1e-6)


def test_tiny_errors_keep_their_digits():
    X, y = regression(8, 60, 5, noise=1e-7)
    cv = cross_validate(lasso_path, X, y, folds=KFold(3), alphas=[1e-9])
    expected = by_hand(lasso_path, X, y, KFold(3).split(X), np.ones(60), alphas=[1e-9])
    assert_allclose(cv.fold_errors, expected, rtol=1e-5)


def test_only_a_default_grid_extends_and_it_ends():
    random = np.random.default_rng(9)
    common, difference = random.normal(size=(2, 100))
    X = np.column_stack([common, common + 3e-3 * difference])
    y = 10 * common + difference + 0.05 * random.normal(size=100)
    usual = lasso_path(X, y).alphas
    fixed, extended = (cross_validate(lasso_path, X, y, alphas=alphas) for alphas in (usual, None))
    assert_array_equal(fixed.path.alphas, usual)
    assert fixed.at_edge
    assert "edge" in repr(fixed)
    assert_allclose(extended.path.alphas[:100], usual)
    assert 100 < len(extended.path) < 300
    assert extended.mean_error.min() < 0.004 < 0.1 < fixed.mean_error.min()
    assert len(cross_validate(lasso_path, X, y, depth=1e-4).path) == 100
    assert len(cross_validate(lasso_path, *regression(0, 30, 90, noise=0)).path) < 400


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "at least 2"),
        ({"folds": 21}, "21 folds need"),
        ({"folds": 2.5}, "count"),
        ({"folds": [0, 1]}, "20 rows"),
        ({"folds": [0] * 20}, "no rows"),
        ({"folds": [([0, 1], [99])]}, "training rows"),
        ({"folds": 3, "groups": [0, 1] * 10}, "3 groups"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"l1_ratio": 2}, "l1_ratio"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        cross_validate(lasso_path, *regression(0, 20, 3), **options)
