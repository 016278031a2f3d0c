"""The convex forms of Robust PCA: their optimum, their certificate and their input."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from benchmarks.matrices import default_weight, error, planted
from shrinkage import ConvergenceWarning, InputError, robust_pca
from shrinkage.lowrank import progress, proof

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


def convex_optimum(P, delta, weight):
    """The least objective and its L. With no delta, those of square-root PCP."""
    scale = np.linalg.norm(np.nan_to_num(P))
    L, S = cp.Variable(P.shape), cp.Variable(P.shape)
    rest = cp.multiply(np.isfinite(P), np.nan_to_num(P) / scale - L - S)
    objective, limits = cp.normNuc(L) + weight * cp.sum(cp.abs(S)), []
    if delta is None:
        objective += np.sqrt(min(P.shape) / 2 + 0.25) * cp.norm(rest, "fro")
    else:
        limits = [cp.norm(rest, "fro") <= delta / scale if delta else rest == 0]
    return cp.Problem(cp.Minimize(objective), limits).solve("CLARABEL") * scale, L.value * scale


def objective(parts, weight):
    return norm(parts.low_rank, "nuc") + weight * np.abs(parts.sparse).sum()


def awkward(seed):
    """A small matrix with some of: an offset, noise, ties, twins, gaps and an empty row."""
    random = np.random.default_rng(seed)
    rows, columns = random.choice([1, 2, 3, 5, 8, 12], 2)
    noise, missing = random.choice([0, 1e-3, 0.3]), random.choice([0, 0, 0.3])
    P = planted(rows, columns, random.integers(1, 4), 0.1, seed, noise, missing)[0]
    P = 10 * P + random.choice([0, 0, 3, 1000])
    P = P.round() if seed % 5 == 0 else P
    P[:, 0] = P[:, -1] if seed % 7 == 0 else P[:, 0]
    P[0] = np.nan if seed % 4 == 0 else P[0]
    P[-1, -1] = 2
    return P


@pytest.mark.parametrize("seed", range(90))
def test_the_bounds_hold_the_optimum_of_cvxpy(seed):
    P, unit = awkward(seed), (1, 1e-200, 1e200, 3e-7)[seed % 4]
    size = norm(np.nan_to_num(P))
    delta = (0, None, size * (1e-4, 0.05, 0.5, 0.99)[seed // 3 % 4])[seed % 3]
    weight = (default_weight(P), 0.05, 0.9)[seed // 30]
    parts = robust_pca(P * unit, delta and delta * unit, sparsity_weight=weight, tol=1e-6)
    best, proved = convex_optimum(P, delta, weight)[0], parts.certificate
    assert proved.status == "optimal" and proved.gap <= 1e-6
    assert proved.lower_bound / unit - 3e-7 * size <= best <= proved.objective / unit + 3e-7 * size
    if delta is not None:
        assert objective(parts, weight) == pytest.approx(proved.objective, rel=3e-6, abs=0)
        left_over = norm(np.nan_to_num(P - parts.low_rank / unit - parts.sparse / unit))
        assert left_over <= (delta * (1 + 1e-9) or 1e-6 * size)


@pytest.mark.parametrize("rounds", [1, 2, 5, 12])
@pytest.mark.parametrize("delta", [0, 0.3])
def test_a_stopped_run_warns_and_its_bounds_still_hold(rounds, delta):
    P = planted(240, 300, 8, 0.1, noise=1e-3, missing=0.1)[0]
    finished = robust_pca(P, delta, tol=1e-3).certificate
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        parts = robust_pca(P, delta, max_iter=rounds)
    assert parts.certificate.status == "stopped"
    assert parts.certificate.lower_bound <= finished.objective
    assert objective(parts, default_weight(P)) <= parts.certificate.objective * (1 + 1e-9)
    assert norm(np.nan_to_num(P - parts.low_rank - parts.sparse)) <= delta + 1e-12


def test_a_gap_that_rounding_hides_is_not_called_optimal():
    with pytest.warns(ConvergenceWarning, match="rounding"):
        parts = robust_pca(planted(300, 60, 3, 0.05)[0], 0, tol=0)
    assert parts.certificate.status == "stopped" and parts.certificate.gap < 1e-9


@pytest.mark.parametrize("hidden", [False, True])
def test_the_spectral_bound_survives_a_direction_that_the_solver_missed(hidden):
    vectors = np.linalg.qr(np.random.default_rng(0).normal(size=(200, 200)))[0]
    values = np.r_[1.001, 1, np.linspace(0.9, 0, 197), 1.5 if hidden else 0]
    bound, foreseen = proof._top_eigenvalue(vectors * values @ vectors.T, vectors[:, :5], 1e-9)
    assert values.max() - 1e-12 <= bound <= values.max() + 1e-3 and foreseen != hidden


def test_pcp_stops_when_optimal_and_not_when_feasible():
    r = np.random.default_rng(2)
    L = r.normal(size=(20, 2)) @ r.normal(size=(2, 20))
    parts = robust_pca(L + (r.random((20, 20)) < 0.1) * r.choice([-8, 8], (20, 20)), delta=0)
    assert objective(parts, 20**-0.5) == pytest.approx(115.81502, abs=1e-4)
    assert error(parts.low_rank, L) < 1e-5 and parts.certificate.gap < 1e-6


@pytest.mark.parametrize("delta", [0, None])
def test_missing_and_masked_entries_are_filled(delta):
    r = np.random.default_rng(21)
    L = r.normal(size=(30, 2)) @ r.normal(size=(2, 30))
    M = L + (r.random((30, 30)) < 0.03) * 8
    seen = r.random((30, 30)) > 0.25
    parts = robust_pca(np.where(seen, M, np.nan), delta)
    assert error(parts.low_rank, L) < 3e-8
    assert_array_equal(parts.sparse != 0, (M != L) & seen)
    masked = np.ma.array(np.where(seen, M, np.inf), mask=~seen)
    assert_array_equal(robust_pca(masked, delta).low_rank, parts.low_rank)


@pytest.mark.parametrize("delta", [0, None])
def test_flat_constant_and_zero_matrices(delta):
    A = np.full((12, 9), 3.0)
    constant = robust_pca(A, delta)
    assert_allclose(constant.low_rank, 3, rtol=1e-6)
    assert constant.rank == 1 and not constant.sparse.any()
    A[4, 7] = 10
    parts = robust_pca(A, delta)
    assert_allclose(parts.low_rank, 3, rtol=1e-6)
    assert np.argwhere(parts.sparse).tolist() == [[4, 7]]
    zero = robust_pca(np.zeros((6, 5)), delta)
    assert not zero.low_rank.any() and not zero.sparse.any() and zero.rank == 0
    assert (zero.certificate.status, zero.certificate.gap) == ("optimal", 0)


def test_a_weight_above_one_warns():
    with pytest.warns(UserWarning, match="above 1"):
        assert not robust_pca(planted(12, 9, 2, 0.1)[0], 0, sparsity_weight=1.2).sparse.any()


def test_the_stable_form_meets_delta_exactly():
    r = np.random.default_rng(22)
    N = r.normal(size=(40, 2)) @ r.normal(size=(2, 40))
    N += (r.random((40, 40)) < 0.05) * 8.0 + 0.05 * r.normal(size=(40, 40))
    parts = robust_pca(N, delta=2.14)
    assert (parts.rank, np.count_nonzero(parts.sparse)) == (2, 219)
    assert 2.14 - 1e-10 <= norm(N - parts.low_rank - parts.sparse) <= 2.14
    assert parts.noise == pytest.approx(2.14 / 40)
    for delta in (norm(N), 1e300):
        everything = robust_pca(N, delta)
        assert not everything.low_rank.any() and not everything.sparse.any()


PLANTED = {
    "square": ((300, 300, 15, 0.1), {}),
    "tall": ((1500, 100, 4, 0.05), {}),
    "wide": ((80, 900, 4, 0.05), {}),
    "a fifth corrupt": ((300, 300, 15, 0.2), {}),
    "half missing": ((300, 300, 10, 0.05), {"missing": 0.5}),
    "ill-conditioned": ((300, 300, 10, 0.05), {"condition": 1e3}),
}


@pytest.mark.parametrize("delta", [0, None])
@pytest.mark.parametrize("name", PLANTED)
def test_planted_parts_come_back(name, delta):
    sizes, options = PLANTED[name]
    P, L, S = planted(*sizes, **options)
    parts = robust_pca(P, delta)
    assert error(parts.low_rank, L) < 1e-5 and parts.rank == sizes[2]
    assert_array_equal(parts.sparse != 0, S != 0)
    assert parts.rounds < 150


@pytest.mark.parametrize("offset, outliers", [(10, 1), (1e6, 1), (0, 1e9), (0, 1e60), (3, "any")])
def test_neither_an_offset_nor_the_size_of_outliers_hides_the_detail(offset, outliers):
    _, L, S = planted(260, 260, 8, 0.05)
    S *= np.random.default_rng(1).uniform(1e-4, 0.1, S.shape) if outliers == "any" else outliers
    parts = robust_pca(L + offset + S, 0)
    assert error(parts.low_rank - offset, L) < 1e-5 and parts.rank == 8 + bool(offset)
    assert_array_equal(parts.sparse != 0, S != 0)


def test_column_offsets_do_not_hide_the_detail():
    P, L, _ = planted(200, 80, 3, 0.05)
    offsets = np.random.default_rng(1).uniform(100, 200, 80)
    assert error(robust_pca(P + offsets, 0).low_rank - offsets, L) < 1e-5


@pytest.mark.parametrize("shape", [(2000, 60), (260, 260)])
@pytest.mark.parametrize("noise", [1e-3, 1e-5])
def test_high_ranks_converge_beyond_the_reach_of_float32(shape, noise):
    P = planted(*shape, 5, 0.05, noise=noise)[0]
    parts = robust_pca(P, 0.02 * noise * np.sqrt(P.size), tol=1e-6)
    assert parts.certificate.status == "optimal" and parts.rounds < 1000 and parts.rank > 20
    assert_allclose(
        parts.singular_values, np.linalg.svd(parts.low_rank)[1][: parts.rank], atol=1e-12
    )


def test_storage_and_units_do_not_matter(tmp_path):
    P = np.round(100 + 300 * planted(40, 30, 2, 0)[0]).clip(0, 255)
    P[3, 4] = 255
    expected = robust_pca(P)
    np.save(tmp_path / "P.npy", P)
    mapped = np.load(tmp_path / "P.npy", mmap_mode="r")
    frame = pd.DataFrame(P).astype("Int64")
    for same in (
        P.astype(np.uint8),
        P.astype("f4"),
        np.asfortranarray(P),
        P.tolist(),
        mapped,
        frame,
    ):
        assert_array_equal(robust_pca(same).low_rank, expected.low_rank)
    assert_array_equal(P, mapped)
    assert_allclose(robust_pca(P.T).low_rank.T, expected.low_rank)
    for unit in (1e-300, -7.3, 1e300):
        parts = robust_pca(P * unit)
        assert_allclose(parts.low_rank / unit, expected.low_rank, rtol=1e-4)
        assert_array_equal(parts.sparse != 0, expected.sparse != 0)


@pytest.mark.parametrize("delta", [0, None])
def test_float32_rounding_is_neither_rank_nor_outliers(delta):
    P, _, S = planted(100, 100, 4, 0.05)
    parts = robust_pca(P.astype(np.float32), delta)
    assert parts.rank == 4
    assert_array_equal(parts.sparse != 0, S != 0)


@pytest.mark.parametrize(
    "P, options, message",
    [
        ([[1, 2], [np.nan, -np.inf]], {}, r"infinity at \w+ 1, column 1"),
        (pd.DataFrame({"a": [1, 2], "b": [np.inf, 1]}), {}, "0, column 'b'"),
        ([[np.nan]], {}, "Every entry"),
        ([1, 2, 3], {}, "must be a matrix"),
        (np.empty((0, 3)), {}, "at least one row"),
        ([[1j]], {}, "real numbers"),
        (sparse.eye(3), {}, "toarray"),
        (np.eye(3), {"rank": 4}, "shorter side is 3"),
        (np.eye(3), {"rank": 0}, "rank must be"),
        (np.eye(3), {"delta": -1}, "delta must be"),
        (np.eye(3), {"sparsity_weight": 0}, "sparsity_weight must be"),
        (np.eye(3), {"tol": np.nan}, "tol must be"),
    ],
)
def test_bad_input_is_refused_by_name(P, options, message):
    with pytest.raises(InputError, match=message):
        robust_pca(P, **options)


def test_the_result():
    P, _, S = planted(30, 50, 2, 0.03, missing=0.1)
    P[7] += 3 * S[7]
    parts = pickle.loads(pickle.dumps(robust_pca(pd.DataFrame(P).add_prefix("c"))))
    assert_allclose(parts.left.T @ parts.left, np.eye(2), atol=1e-12)
    assert_allclose(parts.components @ parts.components.T, np.eye(2), atol=1e-12)
    squares = np.where(np.isnan(P), np.nan, parts.sparse**2)
    assert_allclose(parts.row_scores, np.sqrt(np.nanmean(squares, axis=1)))
    assert_allclose(parts.column_scores, np.sqrt(np.nanmean(squares, axis=0)))
    rows, columns, sizes = parts.outliers(5)
    assert rows[0] == 7 and parts.names[1] == "c1"
    assert_array_equal(sizes, parts.sparse[rows, columns])
    assert_array_equal(np.abs(sizes), np.sort(np.abs(parts.sparse), None)[:-6:-1])
    assert "optimal" in repr(parts) and "<table>" in parts._repr_html_()
    assert [ax.get_title() for ax in parts.plot()] == ["data", "low rank", "sparse"]
    for array in (parts.low_rank, parts.sparse, parts.components):
        assert not array.flags.writeable


def test_calls_from_several_threads_agree():
    P = planted(300, 240, 5, 0.05, noise=1e-3)[0]
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(robust_pca, [P] * 3)
    for parts in others:
        assert_array_equal(parts.low_rank, first.low_rank)


def test_progress_shows_only_when_asked_for_or_watched(capsys, monkeypatch):
    P = planted(20, 20, 2, 0.05)[0]
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    robust_pca(P)
    assert not capsys.readouterr().err
    robust_pca(P, progress=True)
    assert "round 1," in capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    robust_pca(P)
    assert "round 1," in capsys.readouterr().err


@pytest.mark.parametrize("delta", [0, None])
@pytest.mark.parametrize("shape", [(20, 3), (300, 260)])
def test_identical_rows_beside_an_empty_one_converge(shape, delta):
    P = np.full(shape, 3e-4)
    P[0] = 0
    parts = robust_pca(P, delta, tol=1e-8)
    assert parts.rounds < 100 and parts.rank == 1 and error(parts.low_rank, P) < 1e-8


def test_the_noise_level_does_not_cycle():
    P = [[-0.35203634, -0.31379686, -0.2981893, 0.01009417, -0.03704, -0.4901, -0.772617, 0.62256]]
    assert robust_pca(P, tol=1e-6, max_iter=1000).certificate.status == "optimal"
