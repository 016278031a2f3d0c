"""Robust PCA with no noise level given, and the transformer."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.matrices import decaying, error, f1, planted
from shrinkage import ConvergenceWarning, InputError, RobustPCA, robust_pca


def test_noise_inflates_neither_the_rank_nor_the_outliers():
    r = np.random.default_rng(22)
    L = r.normal(size=(40, 2)) @ r.normal(size=(2, 40))
    S = (r.random((40, 40)) < 0.05) * 8.0
    parts = robust_pca(L + S + 0.05 * r.normal(size=(40, 40)))
    assert parts.rank == 2 and parts.noise == pytest.approx(0.05, rel=0.1)
    assert_array_equal(parts.sparse != 0, S != 0)
    certificate = parts.certificate
    assert (certificate.status, certificate.stage) == ("optimal", "convex stage")
    assert certificate.refit == "local" and "convex stage optimal" in str(certificate)


@pytest.mark.parametrize("shape", [(100, 100), (40, 400)])
def test_a_decaying_spectrum(shape):
    successes = 0
    for seed in range(20):
        P, _, S = decaying(*shape, seed)
        parts = robust_pca(P)
        successes += parts.rank == 10 and f1(parts.sparse, S) >= 0.95
    assert successes >= 18


@pytest.mark.parametrize("share, one_sided", [(0.05, False), (0.3, False), (0.25, True)])
def test_large_matrices_withstand_as_many_outliers_as_small_ones(share, one_sided):
    P, _, S = decaying(220, 220, 0, rank=5, share=share)
    parts = robust_pca(P - S + np.abs(S) if one_sided else P)
    assert parts.rank == 5 and f1(parts.sparse, S) > 0.99


def test_without_noise_it_agrees_with_delta_zero():
    P = planted(60, 50, 3, 0.05)[0]
    parts = robust_pca(P)
    assert error(parts.low_rank, robust_pca(P, 0).low_rank) < 1e-6
    assert parts.noise == 0 and parts.certificate.stage == "whole answer"


def test_without_outliers_it_is_the_truncated_svd():
    P = decaying(80, 60, 1, rank=3, share=0)[0]
    left, values, right = np.linalg.svd(P)
    for rank in (None, 3):
        parts = robust_pca(P, rank=rank)
        assert not parts.sparse.any()
        assert_allclose(parts.low_rank, left[:, :3] * values[:3] @ right[:3], atol=0.03)


@pytest.mark.parametrize("rank", [1, 6, 30])
def test_a_given_rank_is_kept(rank):
    assert robust_pca(decaying(40, 30, 0, rank=3)[0], rank=rank).rank == rank


def test_rank_and_delta_together_still_meet_delta():
    P = decaying(40, 30, 0, rank=3)[0]
    parts = robust_pca(P, 30.0, rank=3)
    assert np.linalg.norm(P - parts.low_rank - parts.sparse) == pytest.approx(30)
    assert parts.rank == 3 and parts.certificate.stage == "convex stage"


def test_noise_alone_has_rank_zero():
    parts = robust_pca(np.random.default_rng(0).normal(size=(70, 90)))
    assert parts.rank == 0 and not parts.sparse.any() and parts.noise == pytest.approx(1, rel=0.05)


def test_a_narrow_table_with_gaps_and_an_offset():
    P, L, S = planted(400, 12, 2, 0.03, noise=1e-3, missing=0.05)
    P[9] = np.nan
    parts = robust_pca(P + 5)
    kept = np.arange(400) != 9
    assert parts.rank == 3 and f1(parts.sparse[kept], S[kept]) > 0.97
    assert np.median(np.abs(parts.low_rank - 5 - L)) < 1e-3
    assert_allclose(parts.low_rank[9], 0, atol=1e-9)


@pytest.mark.parametrize("size", [1, 1e9])
def test_corrupt_rows_and_columns_score_highest_and_harm_no_others(size):
    P, L, _ = planted(120, 60, 3, 0.02, noise=1e-3)
    random = np.random.default_rng(1)
    P[[5, 50]], P[:, 7] = size * random.normal(size=(2, 60)), size * random.normal(size=120)
    parts = robust_pca(P)
    assert parts.rank == 3 and parts.column_scores.argmax() == 7
    assert set(parts.row_scores.argsort()[-2:]) == {5, 50}
    miss = np.delete(np.delete(parts.low_rank - L, [5, 50], axis=0), 7, axis=1)
    assert np.abs(miss).max() < 3e-3


@pytest.mark.parametrize("P", [[[4.0]], [[1, 2, -30, 0]], [[1], [np.nan], [5]]])
def test_a_single_row_or_column_is_left_whole(P):
    parts = robust_pca(P)
    assert_allclose(np.where(np.isnan(P), np.nan, parts.low_rank), P, atol=1e-12)
    assert not parts.sparse.any()


def test_a_fading_spectrum_or_clustered_outliers_get_a_single_step():
    P, L, _ = planted(200, 150, 60, 0.05, noise=1e-4, condition=1e4)
    parts = robust_pca(P)
    assert parts.certificate.refit == "greedy" and error(parts.low_rank, L) < 0.02
    assert robust_pca(decaying(60, 60, 0)[0], clustered=True).certificate.refit == "greedy"


@parametrize_with_checks([RobustPCA()])
def test_scikit_learn_accepts_the_transformer(estimator, check):
    check(estimator)


@pytest.mark.parametrize("noise, delta", [(1e-3, None), (0, None), (0, 0)])
def test_transform_ignores_outliers_and_gaps_in_new_rows(noise, delta):
    P, L, _ = planted(300, 60, 4, 0.05, noise=noise)
    model = RobustPCA(delta=delta).fit(P[:200])
    assert model.components_.shape == (4, 60)
    new = P[200:].copy()
    new[:, :6], new[:, 6:9], new[:, 9] = 50, np.nan, 1e30
    cleaned = model.inverse_transform(model.transform(new))
    assert np.abs(cleaned - L[200:]).max() < 4 * noise + 1e-6


def test_transform_is_the_projection_for_a_row_without_outliers():
    P = planted(100, 40, 3, 0.05, noise=1e-3)[0]
    model = RobustPCA().fit(P)
    clean = planted(100, 40, 3, 0, noise=1e-4)[0]
    assert_allclose(model.transform(clean), clean @ model.components_.T, atol=1e-12)
    assert not model.transform(np.full((1, 40), np.nan)).any()


def test_the_transformer_takes_frames_masks_and_either_name_for_the_rank():
    P = planted(50, 20, 2, 0.05, noise=1e-3)[0]
    frame = pd.DataFrame(P).add_prefix("c")
    scores = RobustPCA(2).set_output(transform="pandas").fit_transform(frame)
    assert list(scores.columns) == ["robustpca0", "robustpca1"]
    assert_allclose(RobustPCA(rank=2).fit_transform(P), scores)
    assert not RobustPCA().fit(np.ma.masked_greater(P, 0.5)).sparse_[P > 0.5].any()
    with pytest.raises(InputError, match="only one"):
        RobustPCA(2, rank=3).fit(P)
    with pytest.warns(ConvergenceWarning):
        RobustPCA(max_iter=2).fit(P)


@pytest.mark.parametrize("seed", range(8))
def test_a_component_that_is_mostly_one_column_is_not_taken_for_outliers(seed):
    random = np.random.default_rng(seed)
    L = random.normal(size=(300, 1)) * [1, 0.05, -0.1]
    P = L + 8 * (random.random(L.shape) < 0.05) + 0.02 * random.normal(size=L.shape)
    parts = robust_pca(P)
    assert parts.rank == 1 and np.median(np.abs(parts.low_rank - L)) < 0.02
    P[:, 1:] = 0.02 * random.normal(size=(300, 2))  # Now that column is only corrupt.
    assert robust_pca(P).rank == 0
