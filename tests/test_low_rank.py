"""The truncated SVD, against the full one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from shrinkage import InputError, low_rank
from shrinkage.lowrank import truncated
from shrinkage.numerics import lapack

SPECTRA = {
    "gap": lambda n: np.r_[np.linspace(9, 5, 5), np.linspace(0.1, 0, n - 5)],
    "flat": lambda n: np.linspace(1, 0.9, n),
    "steep": lambda n: 10.0 ** -(3 * np.arange(n).clip(0, 9)),
    "offset": lambda n: np.r_[1e9, np.linspace(1, 0.9, n - 1)],
    "too few": lambda n: np.r_[3, 3, np.zeros(n - 2)],
    "zero": np.zeros,
}


def with_spectrum(shape, name):
    random, values = np.random.default_rng(0), SPECTRA[name](min(shape))
    left, right = (np.linalg.qr(random.normal(size=(n, len(values))))[0] for n in shape)
    return left * values @ right.T, values


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(12, 7), (200, 90), (320, 350), (400, 380)])
@pytest.mark.parametrize("name", SPECTRA)
def test_it_is_the_best_of_its_rank(name, shape, store):
    P, values = with_spectrum(shape, name)
    found, rounding = low_rank(store(P), 5), 1e-13 * values[0]
    assert_allclose(found.singular_values, values[:5], rtol=1e-9, atol=rounding)
    assert_allclose(np.linalg.norm(P - found), np.linalg.norm(values[5:]), atol=rounding)
    assert_allclose(found.left.T @ found.left, np.eye(5), atol=1e-12)
    assert_allclose(found.components @ found.components.T, np.eye(5), atol=1e-12)


@pytest.mark.parametrize("store", [np.asarray, sparse.coo_matrix])
@pytest.mark.parametrize("unit", [1e-250, 1, 1e250])
def test_full_rank_gives_the_matrix_back_in_any_units(unit, store):
    P = np.random.default_rng(0).normal(size=(6, 9))
    assert_allclose(low_rank(store(P * unit), 6).low_rank / unit, P, atol=1e-12)


def test_a_small_rank_needs_no_full_svd(monkeypatch):
    monkeypatch.delattr(truncated.Factors, "of_matrix")
    for name in ("gap", "flat"):
        assert low_rank(with_spectrum((200, 90), name)[0], 3).rank == 3


@pytest.mark.parametrize("store", [sparse.csr_array.toarray, sparse.csr_array])
@pytest.mark.parametrize("seed", range(12))
def test_every_copy_of_a_repeated_singular_value_is_found(seed, store):
    random = np.random.default_rng(seed)
    block = sparse.random_array((200, 180), density=0.03, rng=random)
    copies, rank = random.integers(2, 6), random.integers(2, 9)
    values = np.repeat(np.linalg.svd(block.toarray(), compute_uv=False), copies)
    found = low_rank(store(sparse.block_diag([block] * copies, "csr")), rank)
    assert_allclose(found.singular_values, values[:rank], rtol=1e-9)


def test_a_huge_sparse_matrix_stays_sparse():
    values = 1 / np.arange(1, 100_001)
    assert_allclose(low_rank(sparse.diags_array(values), 3).singular_values, values[:3])


def test_bad_input_is_refused_by_name():
    with pytest.raises(InputError, match="robust_pca"):
        low_rank([[1, np.nan], [2, 3]], 1)
    with pytest.raises(InputError, match=r"infinity at \w+ 1, column 0"):
        low_rank(sparse.csr_array([[1, 0], [np.inf, 3]]), 1)
    with pytest.raises(InputError, match="shorter side is 2"):
        low_rank(np.ones((2, 5), np.uint8), 3)


def test_it_prints_and_plots():
    found = low_rank(np.diag([3, 2, 1]), 2)
    assert "3, 2" in repr(found)
    assert_allclose(found.plot().lines[0].get_ydata(), [3, 2])


def test_lapack_in_place_agrees_with_numpy():
    root = np.random.default_rng(0).normal(size=(30, 30))
    gram = root @ root.T
    values, vectors = (each[..., ::-1] for each in np.linalg.eigh(gram))
    found, turned = lapack.eigenpairs(np.triu(gram))
    assert_allclose(found, values, atol=1e-11)
    for each in (turned[:, :4], lapack.leading_eigenvectors(gram.copy(), 4)):
        assert_allclose(np.abs(vectors[:, :4].T @ each), np.eye(4), atol=1e-10)
    assert lapack.is_positive_definite(np.tril(gram))
    assert not lapack.is_positive_definite(gram - 1.01 * values[-1] * np.eye(30))
