"""Fits and cross-validation from moments that the user fed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import regression

import shrinkage
from shrinkage import InputError, cross_validate, lasso_path, least_squares, moments

X, Y = regression(0, 120, 6)
LABELS = np.arange(120) % 4


def by_fold(X, y=Y, **options):
    return [moments(X[k == LABELS], y[k == LABELS], **options) for k in range(4)]


@pytest.mark.parametrize("factor", [False, True])
@pytest.mark.parametrize("name", ["lasso", "ridge", "omp", "stepwise", "subset", "l0", "bridge"])
def test_fold_moments_cross_validate_like_rows(name, factor):
    function = getattr(shrinkage, f"{name}_path")
    found = cross_validate(function, by_fold(X, factor=factor), standardize=True)
    expected = cross_validate(function, X, Y, folds=LABELS, standardize=True)
    assert_allclose(found.fold_errors, expected.fold_errors, rtol=1e-8)
    assert_allclose(found.best.coef, expected.best.coef, atol=1e-8)


@pytest.mark.parametrize("factor", [False, True])
def test_an_encoding_is_learnt_inside_each_fold(factor):
    missing = np.random.default_rng(1).random(120) < 0.2
    raw = np.column_stack([np.where(missing, 0, X[:, 0] + 3), X[:, 1:], missing])

    def on_rows(training):
        filled = raw.copy()
        filled[missing, 0] = raw[training, 0][~missing[training]].mean()
        return filled

    def on_moments(training, _):
        means, matrix = training.origin + training.offset, np.eye(7)
        matrix[6, 0] = means[0] / (1 - means[6])
        return lambda part: part.transformed(matrix)

    found = cross_validate(lasso_path, by_fold(raw, factor=factor), prepare=on_moments)
    expected = cross_validate(lasso_path, on_rows(np.arange(120)), Y, folds=LABELS, prepare=on_rows)
    assert_allclose(found.fold_errors, expected.fold_errors, rtol=1e-9)
    assert_allclose(found.path.coefs, expected.path.coefs, atol=1e-9)


@pytest.mark.parametrize("factor", [False, True])
def test_columns_that_cancel_become_a_constant(factor):
    whole = moments(np.column_stack([X, 0.1 * X[:, 0] + X[:, 1]]), Y, factor=factor)
    matrix = np.column_stack([np.eye(7)[:, :6], [0.1, 1, 0, 0, 0, 0, -1]])
    found = lasso_path(whole.transformed(matrix, np.ones(7)), alphas=[0.01], standardize=True)[0]
    expected = lasso_path(X + 1, Y, alphas=[0.01], standardize=True)[0]
    assert_allclose(found.coef, [*expected.coef, 0], atol=1e-10)
    assert found.intercept == pytest.approx(expected.intercept)


def test_a_factor_keeps_the_digits_that_moments_lose():
    powers = np.vander(np.linspace(1, 3, 120), 9, increasing=True)[:, 1:]
    y = 1 + powers.sum(axis=1)
    with pytest.raises(InputError, match="nearly dependent"):
        least_squares(sum(by_fold(powers, y)))
    model = least_squares(sum(by_fold(powers, y, factor=True)))
    assert_allclose(model.coef, 1, atol=1e-6)
    assert (model.rank, model.certificate.status) == (8, "optimal")


def test_bad_lists_of_moments():
    with pytest.raises(InputError, match="two folds"):
        cross_validate(lasso_path, by_fold(X)[:1])
    with pytest.raises(InputError, match="already hold y"):
        cross_validate(lasso_path, by_fold(X), Y)
    with pytest.raises(InputError, match="different columns"):
        cross_validate(lasso_path, by_fold(X) + by_fold(X[:, :2]))
    with pytest.raises(InputError, match="6 rows"):
        moments(X, Y).transformed(np.eye(5))
