"""The recovery probability and the planner, against counts of real lasso fits."""

import math

import numpy as np
import pytest
from scipy.special import ndtr

from benchmarks.recovery_designs import gaussian, leading, recovered, wainwright, zhao_yu
from shrinkage import recovery_probability, rows_needed, witness

ZHAO_YU = np.array([[3, 0, 2], [0, 3, 2], [2, 2, 3]]) / 3


def sampling_error(share, runs):
    return 3.5 * math.sqrt(max(share * (1 - share), 0.01) / runs)


@pytest.mark.parametrize(
    ("rows", "columns", "alpha", "options"),
    [
        (40, 60, 0.25, {}),
        (200, 6, 0.06, {"standardize": True}),
        (200, 6, 0.55, {"fit_intercept": False}),
        (50, 12, 0.15, {"sample_weight": np.arange(50) % 2}),
    ],
)
def test_the_estimate_and_the_bound_match_real_fits(rows, columns, alpha, options):
    coef, random = leading(columns, [1.5, -1, 0.7]), np.random.default_rng(1)
    X = gaussian(3, rows, coef, correlation=0.1)[0] * random.uniform(0.8, 1.2, columns)
    odds = recovery_probability(X, coef, 0.5, alpha, draws=20_000, **options)
    ys = X @ coef + 0.5 * random.standard_normal((600, rows))
    seen = np.mean([recovered(X, y, coef, [alpha], **options) for y in ys])
    assert 0.05 < seen < 0.97
    assert odds.estimate == pytest.approx(seen, abs=sampling_error(seen, 600))
    assert odds.lower_bound <= seen + sampling_error(seen, 600)


def test_orthogonal_columns_have_a_closed_form():
    X = 10 * np.linalg.qr(np.random.default_rng(0).standard_normal((100, 4)))[0]
    odds = recovery_probability(X, [0.4, 0, 0, 0], 1, 0.2, draws=40_000, fit_intercept=False)
    failure = ndtr(-2)
    assert odds.lower_bound == pytest.approx(1 - 7 * failure)
    exact = (1 - failure) * (1 - 2 * failure) ** 3
    assert odds.estimate == pytest.approx(exact, abs=3.5 * odds.std_error)
    assert odds.minimum_signal == pytest.approx([0.2 + 0.1644854])


def test_without_noise_the_answer_is_certain():
    x, e = np.random.default_rng(1).standard_normal((2, 50))
    X, least = np.column_stack([2 * x, x + e]), 0.3 / np.var(2 * x)
    for size, chance in ((1.01 * least, 1), (0.99 * least, 0)):
        odds = recovery_probability(X, [-size, 0], 0, 0.3)
        assert (odds.estimate, odds.lower_bound, odds.std_error) == (chance, chance, 0)
        assert odds.minimum_signal == pytest.approx([least])
    assert recovery_probability(X, [1, 0], 0).estimate == 1
    assert recovery_probability(X, [0, 0], 0).estimate == 1
    for rival in (3 * x + e, 2 * x):
        assert recovery_probability(np.column_stack([2 * x, rival]), [1, 0], 0).any_alpha == 0
    assert recovery_probability(np.column_stack([x, x]), [1, 0], 0.1).any_alpha == 0


@pytest.mark.parametrize("rows", [1000, 20_000])
def test_zhao_and_yus_odds_do_not_improve_with_rows(rows):
    X = zhao_yu(0, rows=rows)[0]
    odds = recovery_probability(X, [2, 3, 0], 1, draws=10_000)
    assert odds.any_alpha == pytest.approx(0.5, abs=0.02)
    assert recovery_probability(X, [-2, 3, 0], 1).estimate == 1
    assert odds.estimate == pytest.approx(0.365, abs=0.015)


def test_wainwrights_threshold():
    for theta, published in ((0.5, 0), (1, 0.30), (1.5, 0.73), (2, 0.91)):
        runs = [witness(*wainwright(seed, 128, theta)).succeeded for seed in range(100)]
        assert np.mean(runs) == pytest.approx(published, abs=sampling_error(published, 50))


@pytest.mark.parametrize(("size", "correlation", "sigma"), [(1, 0, 2), (6, 0, 0.3), (3, 0.4, 1)])
def test_the_planned_rows_give_the_promised_chance(size, correlation, sigma):
    coef = leading(12, [1, -1, 1, 1, -0.3, 2][:size])
    covariance = correlation + (1 - correlation) * np.eye(12)
    plan = rows_needed(None, coef, sigma, 0.6, covariance=covariance, draws=20_000)
    studies = (gaussian(seed, plan.rows, coef, sigma, correlation) for seed in range(1500))
    seen = np.mean([recovered(X, y, coef, [plan.alpha]) for X, y in studies])
    promised = plan.chances[plan.tried == plan.rows][0]
    assert promised == pytest.approx(0.6, abs=0.03)
    assert seen == pytest.approx(promised, abs=sampling_error(0.6, 1500))


def test_a_wide_pilot_gives_a_finite_plan_near_the_truth():
    coef = leading(1000, np.ones(10))
    truth = rows_needed(None, coef, 1, covariance=np.eye(1000)).rows
    for seed in range(5):
        assert truth / 1.5 < rows_needed(gaussian(seed, 100, coef)[0], coef, 1).rows < 1.5 * truth


def test_never_is_said_only_beyond_sampling_error():
    for plan in (
        rows_needed(zhao_yu(0)[0], [2, 3, 0], 1),
        rows_needed(None, [2, 3, 0], 1, covariance=ZHAO_YU),
    ):
        assert plan.never and plan.rows is None and plan.chances.max() < 0.53
        assert "No number of rows is enough" in str(plan) and plan.violators.tolist() == [2]
    assert rows_needed(zhao_yu(0)[0], [-2, 3, 0], 1).rows < 30
    hidden = np.hstack([zhao_yu(1, rows=100)[0], gaussian(2, 100, np.zeros(500))[0]])
    assert rows_needed(hidden, leading(503, [2, 3]), 1).never
    coef = leading(200, np.ones(10))  # The population's value is 10/11.
    for seed in range(10):
        assert not rows_needed(gaussian(seed, 60, coef, 1, 0.5)[0], coef, 1, draws=200).never
