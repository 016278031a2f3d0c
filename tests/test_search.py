import warnings

import numpy as np
import pytest
from rivals import hard_regression
from search import false_claims

import shrinkage


@pytest.mark.parametrize("seed", [*range(36), 41, 138, 162, 325, 486, 498, 1555, 3006, 3252, 3775])
def test_no_certificate_claims_more_than_exact_arithmetic_confirms(seed):
    assert not false_claims("exact", seed)


@pytest.mark.parametrize("seed", range(18))
def test_cvxpy_beats_no_fit_by_more_than_its_gap(seed):
    assert not false_claims("rivals", seed)


@pytest.mark.parametrize("seed", [66, 73, 85, 115, 133, 175, 181, 192, 199])
def test_the_default_ridge_path_is_proved_on_numerically_singular_data(seed):
    X, y, options = hard_regression(seed)
    path = shrinkage.ridge_path(X, y, **options)
    assert {model.certificate.status for model in path} == {"optimal"}
    assert (path.rss[1:] <= path.rss[:-1] + 1e-9 * path.rss[0]).all()


@pytest.mark.filterwarnings("ignore::shrinkage.errors.ConvergenceWarning")
@pytest.mark.parametrize("method", ["lasso", "lar"])
@pytest.mark.parametrize("seed", [217, 228, 229, 259, 277, 298, 322, 505, 577, 778])
def test_an_exact_path_ends_and_its_rss_falls_where_rounding_takes_over(seed, method):
    X, y, options = hard_regression(seed)
    path = shrinkage.lars_path(X, y, method=method, **options)
    assert path.alphas[-1] == 0 and len(path) < 2000
    assert (path.rss <= np.minimum.accumulate(path.rss) + 1e-5 * path.rss[0]).all()


@pytest.mark.parametrize("seed", [216, 414, 709])
def test_a_default_bridge_grid_ends_where_proofs_do(seed):
    X, y, options = hard_regression(seed)
    path = shrinkage.bridge_path(X, y, q=1.125, alphas=20, **options)
    assert len(path) > 5 and path.gaps.max() <= 1e-9
    with warnings.catch_warnings(action="ignore", category=shrinkage.ConvergenceWarning):
        deep = shrinkage.bridge_path(X, y, q=1.125, alphas=path.alphas * 1e-15, **options)
    assert deep.gaps.max() <= 1


def test_the_bridge_is_proved_under_a_penalty_lost_in_rounding():
    X, y, options = hard_regression(188)
    path = shrinkage.bridge_path(X, y, q=3, alphas=20, **options)
    assert len(path) == 20 and path.gaps.max() <= 1e-9
