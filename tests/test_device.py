"""Regression on arrays that stay on their device. The contract suite has more, for every family."""

import array_api_strict as strict
import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import regression

import shrinkage
from shrinkage import InputError, cross_validate, lasso_path
from shrinkage.design import device, make_design
from shrinkage.numerics import devices


def on_device(array):
    dtype = getattr(strict, array.dtype.name)
    return strict.asarray(array, dtype=dtype, device=strict.Device("device2"))


def tensor(array):
    return pytest.importorskip("torch").tensor(array, requires_grad=array.dtype.kind == "f")


@pytest.fixture(params=[on_device, tensor])
def held(request, monkeypatch):
    monkeypatch.setattr(devices, "_CACHED_ENTRIES", 64)  # So that X takes several bands.
    return request.param


@pytest.mark.parametrize("shape", [(70, 12), (12, 70)])
@pytest.mark.parametrize("offset", [0, 1e8])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_every_product_is_that_of_the_working_matrix(held, shape, offset, fit_intercept):
    random = np.random.default_rng(0)
    X, y = random.normal(size=shape) + offset, random.normal(size=shape[0])
    weights = random.integers(0, 4, shape[0])
    design = make_design(held(X), held(y), fit_intercept, True, held(weights))
    dense = make_design(X, y, fit_intercept, True, weights)
    Z = dense.block(np.arange(shape[0]), dense.columns)
    rows, columns, vectors = np.array([5, 0, 7]), np.array([9, 2, 3]), random.normal(size=(70, 11))
    vectors, coefs, kept = vectors[: shape[0]], vectors[:3], Z[dense.rows]
    upper, outer = design.triangular(columns, vectors), design.outer_triangular(dense.columns)
    stacked = np.hstack([Z[:, columns], vectors])[dense.rows]
    for found, expected in (
        (design.block(rows, columns), Z[np.ix_(rows, columns)]),
        (design.correlations, dense.correlations),
        (design.correlate(vectors), Z.T @ vectors),
        (design.times(columns, coefs), Z[:, columns] @ coefs),
        (design.times(columns[:0], coefs[:0], rows), np.zeros((3, 11))),
        (design.gram(), Z.T @ Z),
        (design.outer_gram(), kept @ kept.T),
        (upper.T @ upper, stacked.T @ stacked),
        (outer.T @ outer, kept @ kept.T),
    ):
        assert_allclose(found, expected, rtol=0, atol=1e-7 * np.abs(expected).max())


PATHS = {
    "lasso_path": {"alphas": 10},
    "ridge_path": {"alphas": 10},
    "lars_path": {},
    "omp_path": {"max_size": 4},
    "stepwise_path": {"max_size": 4},
    "subset_path": {"max_size": 2},
    "l0_path": {"alphas": [1.0, 0.3]},
    "bridge_path": {"alphas": [1.0, 0.3]},
}


@pytest.mark.parametrize("shape", [(60, 8), (18, 30)])
@pytest.mark.parametrize("name", PATHS)
def test_cross_validation_gives_the_in_memory_answer(held, name, shape):
    X, y = regression(0, *shape)
    function, folds = getattr(shrinkage, name), np.arange(len(y)) % 3
    expected = cross_validate(function, X, y, folds=folds, **PATHS[name])
    found = cross_validate(function, held(X), held(y), folds=held(folds), **PATHS[name])
    assert_allclose(found.mean_error, expected.mean_error, rtol=1e-8)
    assert_allclose(found.path.coefs, expected.path.coefs, atol=1e-8)


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.uint8, np.int64, np.bool_])
def test_any_real_type_gives_the_answer_of_its_float64_cast(held, dtype):
    X, y = regression(0, 40, 9)
    X = np.abs(3 * X).round(1).astype(dtype) if dtype is not np.bool_ else X > 0
    for function in (shrinkage.least_squares, shrinkage.basis_pursuit):
        rows = slice(None if function is shrinkage.least_squares else 3)
        found, expected = function(held(X[rows]), y[rows]), function(X[rows] * 1.0, y[rows])
        assert_allclose(found.predict(held(X)), expected.predict(X), atol=1e-8)
    assert_allclose(lasso_path(held(X), y).coefs, lasso_path(X, y).coefs, atol=1e-8)


def test_little_of_a_wide_matrix_comes_to_the_host(monkeypatch):
    random = np.random.default_rng(0)
    X, fetched = random.normal(size=(400, 5000)), []
    y = X[:, :5].sum(axis=1) + random.normal(size=400)
    monkeypatch.setattr(device, "to_host", lambda a: fetched.append(a.size) or devices.to_host(a))
    lasso_path(on_device(X), y, alphas=[0.8, 0.4, 0.2])
    assert 0 < sum(fetched) < X.size / 5


def test_bad_input_is_refused_by_name(held):
    X, y = regression(0, 20, 4)
    for bad, message in ((np.nan, "NaN at row 3, column 2"), (np.inf, "infinity"), (1e200, "x2")):
        X[3, 2] = bad
        with pytest.raises(InputError, match=message):
            lasso_path(held(X), y)
    with pytest.raises(InputError, match="two dimensions"):
        lasso_path(held(y), y)


def test_half_precision_and_sparse_tensors():
    X, y = (tensor(each).bfloat16() for each in regression(0, 20, 4))
    expected = lasso_path(X.double().detach().numpy(), y.double().detach().numpy())
    assert_allclose(lasso_path(X, y).coefs, expected.coefs, atol=1e-8)
    with pytest.raises(InputError, match="to_dense"):
        lasso_path(X.to_sparse(), y)
