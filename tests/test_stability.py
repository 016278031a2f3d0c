"""Stability selection, against a plain loop over copies of the rows."""

import functools

import numpy as np
import pytest
from scipy import sparse

import shrinkage
from benchmarks.recovery_designs import gaussian, leading, zhao_yu
from shrinkage import InputError, lasso_path, stability_selection


def test_halves_that_share_x_match_halves_that_copy_it():
    X, y = gaussian(0, 41, leading(120, [2, -1, 1]))
    seen = []

    def on_copies(X, y, alphas):
        seen.append(set(y))
        return lasso_path(X, y, alphas=alphas, standardize=True)

    copied = stability_selection(on_copies, X, y, alpha=0.4, samples=20, n_jobs=1)
    for same in (X, sparse.csr_array(X)):
        shared = stability_selection(lasso_path, same, y, alpha=0.4, samples=20, standardize=True)
        np.testing.assert_array_equal(shared.frequencies, copied.frequencies)
    assert {len(half) for half in seen} == {20, 21} and seen[0] | seen[1] == set(y)
    assert len(set(map(frozenset, seen))) == 20
    assert shared.false_selections == pytest.approx(shared.frequencies.sum() ** 2 / 0.8 / 120)


def test_groups_and_rows_without_weight_are_respected():
    X, y = gaussian(1, 40, leading(5, [1]))
    groups, halves = np.arange(40) // 4, []

    def watch(X, y, **options):
        halves.append(y)
        return lasso_path(X, y, **options)

    stability_selection(watch, X, y, max_size=2, samples=6, groups=groups, sample_weight=groups > 1)
    for half in halves:
        assert sorted(np.bincount(groups[np.isin(y, half)], minlength=10)) == [0] * 6 + [4] * 4


@pytest.mark.parametrize("columns", [12, 150])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("lasso_path", {"l1_ratio": 0.8}),
        ("lars_path", {}),
        ("omp_path", {}),
        ("stepwise_path", {}),
        ("subset_path", {"time_limit": 0}),
        ("l0_path", {"time_limit": 0}),
        ("bridge_path", {"q": 0.5}),
    ],
)
def test_any_path_function_finds_strong_signals(name, options, columns):
    X, y = gaussian(2, 100, leading(columns, [3, -3]))
    function = functools.partial(getattr(shrinkage, name), **options)
    found = stability_selection(function, X, y, samples=10, threshold=1)
    assert found.selected[:2].tolist() == [0, 1] and "x0" in found.finding
    assert found.max_size is None or max(map(len, found.supports)) <= found.max_size


def test_the_bound_holds_on_noise():
    runs = [
        stability_selection(
            lasso_path, *gaussian(seed, 60, np.zeros(200)), samples=30, threshold=0.6
        )
        for seed in range(20)
    ]
    assert max(run.false_selections for run in runs) <= 1
    assert np.mean([len(run.selected) for run in runs]) <= 1


def test_few_columns_get_the_cross_validated_penalty():
    X, y = zhao_yu(0)
    assert stability_selection(lasso_path, X, y, max_size=2).frequencies[[0, 2]].tolist() == [0, 1]
    found = stability_selection(lasso_path, X, y)
    assert found.alpha == shrinkage.cross_validate(lasso_path, X, y).best.alpha
    assert found.frequencies[:2].tolist() == [1, 1] and "vacuous" in str(found)


def test_riboflavins_leading_genes(read):
    X = read("riboflavin.csv.gz")
    y = X.pop("y")
    found = stability_selection(lasso_path, X, y, samples=500, max_size=20, standardize=True)
    leaders = dict(zip(X.columns, found.frequencies, strict=True))
    assert set(sorted(leaders, key=leaders.get)[-3:]) == {"YXLD_at", "LYSC_at", "YOAB_at"}
    assert np.sort(found.frequencies)[-3:] == pytest.approx(0.57, abs=0.06)


def test_bad_options_are_refused():
    X, y = gaussian(0, 20, np.ones(4))
    for function, options, words in (
        (lasso_path, {"threshold": 0.5}, "above 0.5"),
        (lasso_path, {"alpha": 1, "max_size": 2}, "not both"),
        (shrinkage.ridge_path, {"max_size": 2}, "sets coefficients to zero"),
        (shrinkage.omp_path, {"alpha": 1}, "no penalties"),
        ("lasso", {}, "path function"),
    ):
        with pytest.raises(InputError, match=words):
            stability_selection(function, X, y, **options)
