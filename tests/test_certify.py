"""`certify` on other people's coefficients."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import ElasticNetProblem, regression
from scipy.optimize import linprog
from sklearn.linear_model import Lasso

import shrinkage
from shrinkage import certify, lasso_path


def test_scikit_learn_passes_when_tight_and_fails_when_loose():
    X, y = regression(0, 50, 20, correlation=2)
    tight, loose = (Lasso(0.01, tol=tol, max_iter=10**6).fit(X, y) for tol in (1e-14, 1e-3))
    found = certify(X, y, tight.coef_, 0.01, intercept=tight.intercept_)
    assert isinstance(found, shrinkage.Certificate)
    assert (found.status, found.unique) == ("optimal", True)
    found = certify(X, y, loose.coef_, 0.01)
    assert (found.status, found.unique) == ("stopped", None)
    assert found.kkt == pytest.approx(
        ElasticNetProblem(X, y).violation(0.01, loose.coef_, loose.intercept_)
    )


@given(
    st.integers(0, 10**6),
    st.sampled_from([(30, 6), (10, 25)]),
    st.sampled_from([0, 1e-9, 1e-3, 0.3]),
    st.sampled_from([1, 1, 0.5]),
    st.sampled_from([1e-9, 1e-6, 1e-2, 10]),
    st.tuples(*[st.booleans()] * 5),
)
def test_the_gap_bounds_the_true_excess(seed, shape, alpha, l1_ratio, error, flags):
    X, y = regression(seed, *shape)
    random = np.random.default_rng(seed)
    options = dict(zip(["positive", "fit_intercept", "standardize"], flags, strict=False))
    options["l1_ratio"] = l1_ratio
    options["penalty_factor"] = np.arange(shape[1]) % 3 if flags[3] else None
    options["sample_weight"] = random.integers(1, 4, shape[0]) if flags[4] else None
    problem, best = (
        ElasticNetProblem(X, y, **options),
        lasso_path(X, y, alphas=[alpha], **options)[0],
    )
    own = certify(X, y, best, alpha, intercept=best.intercept, **options)
    assert own.status == "optimal"
    assert None in (own.unique, best.certificate.unique) or own.unique == best.certificate.unique

    coef = best.coef * (1 + error * random.random(shape[1]))
    intercept = best.intercept * (1 + error)
    excess = problem.objective(alpha, coef, intercept)
    excess -= problem.objective(alpha, best.coef, best.intercept)
    found = certify(X, y, coef, alpha, intercept=intercept, **options)
    assert found.gap >= excess / problem.null * (1 - 1e-9) - 1e-13


def test_with_no_penalty_the_gap_is_the_excess_over_least_squares():
    X, y = regression(1, 40, 5)
    best = shrinkage.least_squares(X, y)
    assert certify(X, y, best.coef, 0).status == "optimal"
    coef = best.coef + 0.01
    excess = (np.var(y - X @ coef) - best.rss / 40) / y.var()
    for alpha in (0, 1e-10):
        assert certify(X, y, coef, alpha).gap == pytest.approx(excess, rel=1e-4)


def test_the_columns_at_fault_are_named():
    X, y = regression(2, 50, 4, correlation=0)
    frame = pd.DataFrame(X, columns=["age", "dose", "mass", "idle"])
    coef = np.append(lasso_path(X[:, :2], y, alphas=[0.1]).coefs, [0, 0])
    assert certify(frame, y, coef, 0.1).missing[0] == 2
    assert "not optimal: mass" in str(certify(frame, y, coef, 0.1))


def test_any_split_between_duplicates_is_optimal_and_not_unique():
    X, y = regression(3, 30, 4)
    coef = lasso_path(X, y, alphas=[0.2]).coefs[0]
    X = np.column_stack([X, X[:, 0]])
    for share, status in ((0, "optimal"), (0.3, "optimal"), (1, "optimal"), (1.1, "stopped")):
        found = certify(X, y, [coef[0] * (1 - share), *coef[1:], coef[0] * share], 0.2)
        assert found.status == status
        if status == "optimal":
            assert found.unique is False and "among x0 and x4" in str(found)


def is_unique(X, coef):
    """All solutions share their fit and their ℓ1 norm, so see how far that lets one move."""
    direction = np.random.default_rng(0).normal(size=len(coef))
    limits = np.ones((1, 2 * len(coef))), [np.abs(coef).sum()], np.hstack([X, -X]), X @ coef
    reach = [linprog(side * np.r_[direction, -direction], *limits).fun for side in (1, -1)]
    return abs(sum(reach)) < 1e-6


def test_uniqueness_is_exact_among_the_ties_of_small_integers():
    for seed in range(200):
        random = np.random.default_rng(seed)
        X, y = random.integers(-1, 2, (4, 6)), random.integers(-3, 4, 4)
        best = lasso_path(X, y, alphas=[0.25], fit_intercept=False)[0]
        found = certify(X, y, best.coef, 0.25, fit_intercept=False)
        assert found.status == "optimal"
        assert found.unique == is_unique(X, best.coef)


@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
def test_offsets_and_units_change_nothing(scale):
    X, y = regression(4, 40, 6)
    X, y = X + 1e8, scale * (y + 1e8)
    best = lasso_path(X, y, alphas=[0.1 * scale])[0]
    assert certify(X, y, best, best.alpha, intercept=best.intercept).status == "optimal"
    assert certify(X, y, best.coef * 1.001, best.alpha).status == "stopped"
    assert certify(X, y, best, best.alpha, intercept=best.intercept + scale).gap > 0.01


def test_weight_on_a_constant_column_or_for_a_constant_y_is_not_free():
    X, y = regression(5, 20, 3)
    coef = lasso_path(X, y, alphas=[0.1]).coefs[0]
    found = certify(np.column_stack([X, np.ones(20)]), y, [*coef, 2], 0.1)
    assert found.gap == pytest.approx(0.2 / (y.var() / 2)) and found.misfitted.tolist() == [3]
    assert certify(X, np.ones(20), np.zeros(3), 0.1).status == "optimal"
    for alpha in (0, 0.1):
        assert certify(X, np.ones(20), coef, alpha).status == "stopped"
    assert certify(X, y, coef, 0.1, positive=True).status == "stopped"


def test_a_small_gradient_on_nearly_dependent_columns_proves_nothing():
    random = np.random.default_rng(6)
    x, y = random.normal(size=(2, 30))
    X = np.column_stack([x, x + 1e-12 * y])
    assert certify(X, y, [np.polyfit(x, y, 1)[0], 0], 0).gap > 0.5


def test_the_solvers_paths_on_real_data_pass(read):
    meats = read("meats.csv")
    X, y = meats.filter(regex="^x_"), meats.fat
    for model in lasso_path(X, y, alphas=12, depth=1e-7):
        assert certify(X, y, model, model.alpha).status == "optimal"
