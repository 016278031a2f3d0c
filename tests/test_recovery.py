"""The conditions, the window and the witness, against formulas and the solvers."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import regression
from scipy import sparse

import shrinkage
from benchmarks.recovery_designs import zhao_yu
from shrinkage import InputError, alpha_window, irrepresentable, lasso_path, witness


def small_problem(seed):
    """Tall or wide, with or without an intercept and scaling, and signs near the true ones."""
    random = np.random.default_rng(seed)
    X, y = regression(seed, random.integers(12, 60), random.integers(3, 30), random.uniform(0, 1))
    X *= random.uniform(0.6, 1.6, X.shape[1])
    signs = np.zeros(X.shape[1])
    signs[:3] = 1, -1, 1
    signs[random.integers(len(signs))] *= random.choice([1, 1, 1, 0, -1])
    return X, y, signs, {"fit_intercept": seed % 4 > 0, "standardize": seed % 3 == 0}


def test_the_condition_follows_its_formula():
    for seed in range(30):
        X, _, signs, options = small_problem(seed)
        Z = X - options["fit_intercept"] * X.mean(axis=0)
        Z = Z / X.std(axis=0) if options["standardize"] else Z
        inside = signs != 0
        weights = np.linalg.lstsq(Z[:, inside], Z)[0] * ~inside
        found = irrepresentable(X, 3 * signs, **options)
        np.testing.assert_allclose(found.per_column, np.abs(signs[inside] @ weights), atol=1e-12)
        assert found.value == found.per_column.max() == pytest.approx(1 - found.margin)
        assert found.incoherence == pytest.approx(np.abs(weights).sum(axis=0).max())


def test_a_support_of_many_columns_is_taken_in_pieces():
    X, _ = regression(0, 300, 120)
    weights = np.linalg.lstsq(X[:, :100], X[:, 100:])[0]
    found = irrepresentable(X, np.arange(120) < 100, fit_intercept=False)
    np.testing.assert_allclose(found.leverage[100:], weights.sum(axis=0), atol=1e-11)


def test_the_witness_succeeds_exactly_when_the_solver_returns_those_signs():
    successes = 0
    for seed in range(300):
        X, y, signs, options = small_problem(seed)
        window = alpha_window(X, y, signs, **options)
        for model in lasso_path(X, y, alphas=[1.0, 0.3, 0.1], **options):
            found = witness(X, y, signs, model.alpha, **options)
            assert found.succeeded == (np.sign(model.coef) == signs).all()
            assert found.succeeded == (window is not None and window[0] < model.alpha < window[1])
            if found.dual_feasible:
                np.testing.assert_allclose(found.coef, model.coef, atol=1e-9)
            successes += found.succeeded
    assert 60 < successes < 600


def test_the_ends_of_the_window_are_knots_of_the_exact_path():
    windows = 0
    for seed in range(300):
        X, y, signs, options = small_problem(seed)
        path = shrinkage.lars_path(X, y, **options)
        between = np.sign(path.coefs[1:] + path.coefs[:-1])
        matches = np.flatnonzero((between == signs).all(axis=1))
        window = alpha_window(X, y, signs, **options)
        assert (window is None) == (not len(matches))
        if window is not None:
            high, low = path.alphas[matches[0] :][:2]
            assert window == pytest.approx((low, high), rel=1e-8, abs=1e-12)
            windows += 1
    assert 60 < windows < 240


def test_the_window_names_what_changes_at_each_end():
    for seed in range(60):
        X, y, signs, options = small_problem(seed)
        if (window := alpha_window(X, y, signs, **options)) and window.low:
            outside = [window.low * (1 - 1e-6), window.high * (1 + 1e-6)]
            changed = np.sign(lasso_path(X, y, alphas=outside, **options).coefs) != signs
            assert changed.nonzero()[1].tolist() == [window.below, window.above]


def test_zhao_and_yus_design():
    X, y = zhao_yu(0, rows=20_000)
    failing = irrepresentable(X, [2, 3, 0])
    assert failing.value == pytest.approx(4 / 3, abs=0.01)
    assert failing.violators.tolist() == [2] and "x2 can stand in for x0 and x1" in str(failing)
    assert irrepresentable(X, [-2, 3, 0]).value < 0.01
    assert irrepresentable(X, [-2, 3, 0]).incoherence == pytest.approx(failing.value)
    assert "step 2 (strict dual feasibility), since x2" in str(witness(X, y, [1, 1, 0], 0.5))
    assert "step 3 (signs), since x0 would" in str(witness(X, y, [-1, 1, 0], 0.5))
    for coef, least, most in (((2, 3, 0), 80, 120), ((-2, 3, 0), 200, 200)):
        windows = [alpha_window(*zhao_yu(seed, coef), coef) for seed in range(200)]
        assert least <= sum(window is not None for window in windows) <= most


def test_supports_that_are_empty_or_full_or_noiseless():
    X, y = regression(1, 30, 4)
    top = lasso_path(X, y).alphas[0]
    assert alpha_window(X, y, np.zeros(4)) == pytest.approx((top, math.inf))
    assert witness(X, y, np.zeros(4), 1.01 * top) and not witness(X, y, np.zeros(4), 0.99 * top)
    assert irrepresentable(X, np.zeros(4)).value == irrepresentable(X, np.ones(4)).value == 0
    assert alpha_window(X, y, shrinkage.least_squares(X, y)).low == 0
    clean = 5 + X[:, :2] @ [2, -1]
    assert alpha_window(X, clean, [1, -1, 0, 0]).low == 0
    assert alpha_window(X, np.full(30, 0.1), np.zeros(4)) == (0, math.inf)


@given(st.integers(0, 10**6), st.sampled_from([1, -1]), st.sampled_from([0, 1e4, 1e8]))
def test_a_duplicate_of_a_true_column_ties_whatever_the_rounding(seed, sign, offset):
    X, y = regression(seed, 40, 5, noise=0.1)
    X[:, 4] = sign * X[:, 0] + offset
    signs = [1, -1, 1, 0, 0]
    assert irrepresentable(X, signs).per_column[4] == 1
    assert alpha_window(X, y, signs) is None
    assert 4 in witness(X, y, signs, 0.1).violators
    assert 4 in witness(X, y, [1, -1, -1, 0, 0], 0.1).violators


def test_dependent_columns_in_the_support_are_named():
    X, y = regression(2, 20, 5)
    frame = pd.DataFrame(X, columns=list("abcde")).assign(d=lambda f: 1e6 * f.a - f.c, e=0.3)
    with pytest.raises(InputError, match="a, c and d are linearly dependent"):
        irrepresentable(frame, [1, 1, 1, 1, 0])
    with pytest.raises(InputError, match="e is constant"):
        alpha_window(frame, y, {"a": 1, "e": -1})
    with pytest.raises(InputError, match="singular"):
        witness(X[:4], y[:4], np.ones(5), 0.1)


@pytest.mark.parametrize(
    "convert",
    [np.asfortranarray, sparse.csr_array, sparse.csc_matrix, pd.DataFrame, lambda X: X + 1e7],
)
def test_every_kind_of_x_gives_the_same_answer(convert):
    X, y = regression(3, 60, 12)
    X[np.abs(X) < 0.3] = 0
    signs = np.r_[1, -1, 1, np.zeros(9)]

    def answers(X):
        odds = shrinkage.recovery_probability(X, signs, 0.5, 0.2)
        return [
            irrepresentable(X, signs).value,
            *alpha_window(X, y, signs),
            *witness(X, y, signs, 1.5).z,
            odds.lower_bound,
            odds.estimate,
            shrinkage.certify(X, y, signs, 0.1).gap,
            shrinkage.rows_needed(X, signs, 0.5, draws=200).rows,
        ]

    np.testing.assert_allclose(answers(convert(X)), answers(X), rtol=1e-6, atol=1e-8)


def test_weights_are_repeated_rows_and_moments_will_do():
    X, y = regression(3, 60, 8)
    signs, weights = np.r_[1, -1, 1, np.zeros(5)], np.arange(60) % 3
    window = alpha_window(X.repeat(weights, axis=0), y.repeat(weights), signs)
    assert alpha_window(X, y, signs, sample_weight=weights) == pytest.approx(window)
    moments = shrinkage.moments(X, y, sample_weight=weights)
    assert alpha_window(moments, None, signs) == pytest.approx(window)


def test_results_name_columns_and_survive_pickling():
    X, y = regression(3, 60, 4)
    frame = pd.DataFrame(X, columns=["age", "<b>", "dose", "idle"])
    signs = pd.Series({"dose": 1, "age": 1, "<b>": -1})
    window = alpha_window(frame, y, signs)
    for result in (
        window,
        irrepresentable(frame, signs),
        witness(frame, y, signs, sum(window) / 2),
        shrinkage.recovery_probability(frame, signs, 0.5),
        shrinkage.rows_needed(frame, signs, 0.5),
    ):
        assert "age, <b> and dose" in result.finding
        assert "&lt;b&gt;" in result._repr_html_()
        assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_bad_input_is_refused():
    X, y = regression(0, 10, 3)
    for call, words in (
        (lambda: irrepresentable(X, [1, 0]), "X has 3 columns"),
        (lambda: irrepresentable(X, [1, np.nan, 0]), "signs has NaN"),
        (lambda: irrepresentable(X, {"age": 1}), "no such column"),
        (lambda: irrepresentable(3.0, [1]), "two dimensions"),
        (lambda: witness(X, y, [1, 0, 0], 0), "above 0"),
        (lambda: shrinkage.recovery_probability(X, [1, 0, 0], -1), "sigma"),
        (lambda: shrinkage.rows_needed(X, [1, 0, 0], 1, 1), "strictly between"),
        (lambda: shrinkage.rows_needed(X[:5], [1, 0, 0], 1), "too few"),
        (lambda: shrinkage.rows_needed(None, [1, 0], 1, covariance=[[1, 2], [2, 1]]), "definite"),
        (lambda: shrinkage.rows_needed(X, [1, 0, 0], 1, covariance=np.eye(2)), "X has 3 columns"),
    ):
        with pytest.raises(InputError, match=words):
            call()
