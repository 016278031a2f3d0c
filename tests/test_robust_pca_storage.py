"""Robust PCA of Dask arrays and of arrays on a device gives the in-memory answer, in place."""

import functools
import os
import pickle

import array_api_strict as strict
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from test_package import loaded_after

from benchmarks.matrices import decaying, error, planted
from shrinkage import InputError, low_rank, robust_pca
from shrinkage.lowrank import batched, pursuit, threshold
from shrinkage.lowrank.rows import regress_rows
from shrinkage.numerics.devices import to_host

DEVICE = strict.Device("device2")  # It refuses to become a NumPy array, and defaults to float32.
LARGE_FIELDS = ("low_rank", "sparse")
FIELDS = (*LARGE_FIELDS, "left", "singular_values", "components", "row_scores", "column_scores")


def in_blocks(P):
    """Along the longer side, with one block that is empty and one that is shorter than wide."""
    length = max(P.shape)
    chunks = (2, 0, length // 3, length - length // 3 - 2)
    return da.from_array(P, chunks=(chunks, -1) if len(P) == length else (-1, chunks))


def on_device(P):
    return strict.asarray(P, dtype=getattr(strict, P.dtype.name), device=DEVICE)


def tensor(P):
    return pytest.importorskip("torch").tensor(P, requires_grad=P.dtype.kind == "f")


@pytest.fixture(params=[in_blocks, on_device, tensor])
def held(request):
    with dask.config.set(scheduler="synchronous"):
        yield request.param


def with_corrupt_lines():
    P, random = planted(80, 30, 2, 0.02, noise=1e-3)[0], np.random.default_rng(1)
    P[5], P[:, 7] = random.normal(size=30), random.normal(size=80)
    return P


def with_gaps():
    P = planted(150, 12, 2, 0.03, noise=1e-3, missing=0.05)[0] + 5
    P[:2] = np.nan
    return P


CASES = {
    "exact": (planted(200, 60, 3, 0.05)[0], {"delta": 0}),
    "stable": (planted(100, 20, 2, 0.05, noise=1e-3, missing=0.1)[0], {"delta": 0.05}),
    "default": (decaying(300, 30, 0, rank=4)[0], {}),
    "wide": (decaying(20, 100, 0, rank=3)[0], {}),
    "corrupt lines": (with_corrupt_lines(), {}),
    "gaps and an offset": (with_gaps(), {}),
    "bytes": ((100 + 300 * planted(60, 20, 2, 0)[0]).astype(np.uint8), {"clustered": True}),
    "full rank": (np.random.default_rng(0).normal(size=(20, 3)), {"rank": 3}),
    "noise": (np.random.default_rng(0).normal(size=(60, 20)).astype(np.float32), {}),
    "zero": (np.zeros((20, 4)), {}),
}


@functools.cache
def in_memory(name):
    return robust_pca(CASES[name][0], **CASES[name][1])


def assert_same(parts, expected, tolerance=1e-8):
    found = dask.compute(*(to_host(getattr(parts, field)) for field in FIELDS))
    for field, values in zip(FIELDS, found, strict=True):
        wanted = getattr(expected, field)
        size = np.abs(wanted).max(initial=0)
        assert_allclose(values, wanted, rtol=0, atol=tolerance * size, err_msg=field)
    assert_array_equal(found[1] != 0, expected.sparse != 0)
    assert parts.noise == pytest.approx(expected.noise, rel=tolerance)
    for name in ("status", "refit", "objective"):
        assert getattr(parts.certificate, name) == pytest.approx(
            getattr(expected.certificate, name)
        )


@pytest.mark.parametrize("name", CASES)
def test_the_answer_is_the_in_memory_one(held, name):
    P, options = CASES[name]
    given, expected = held(P), in_memory(name)
    parts = robust_pca(given, **options)
    assert_same(parts, expected)
    assert_allclose(parts.outliers(7), expected.outliers(7))
    assert repr(parts).split("certificate")[0] == repr(expected).split("certificate")[0]
    assert_array_equal(to_host(given), P)
    if held is in_blocks:
        assert all(isinstance(getattr(parts, field), da.Array) for field in LARGE_FIELDS)
    else:
        assert all(getattr(parts, field).device == given.device for field in FIELDS)


def test_a_wide_spectrum_of_high_rank_is_taken_in_layers(held, monkeypatch):
    P = planted(60, 50, 3, 0.05, noise=1e-3)[0] + 1e5
    expected = robust_pca(P, 0)
    monkeypatch.setattr(threshold, "_FREE_ENTRIES", 0)
    parts = robust_pca(held(P), 0)
    assert parts.certificate.status == "optimal" and parts.rank > 20
    assert error(np.asarray(parts) - 1e5, expected.low_rank - 1e5) < 1e-3


def test_results_plot_and_pickle(held):
    parts = pickle.loads(pickle.dumps(robust_pca(held(CASES["exact"][0]), 0)))
    assert_allclose(np.asarray(parts), in_memory("exact").low_rank, atol=1e-10)
    assert len(parts.plot()) == 3 and not len(parts.outliers(0).rows)


def test_low_rank_fetches_the_matrix(held):
    P = CASES["default"][0]
    assert_allclose(low_rank(held(P), 2).low_rank, low_rank(P, 2).low_rank)


@pytest.mark.parametrize("shape", [(30, 6), (6, 30)])
def test_bad_input_is_refused_by_name(held, shape):
    P = np.ones(shape)
    P[0, 0], P[4, 5], P[5, 1] = np.nan, -np.inf, np.inf
    with pytest.raises(InputError, match="infinity at row 4, column 5"):
        robust_pca(held(P))
    with pytest.raises(InputError, match="Every entry"):
        robust_pca(held(P * np.nan))
    with pytest.raises(InputError, match="real numbers"):
        robust_pca(held(np.ones(shape, complex)))


def test_in_memory_use_loads_no_other_array_library():
    loaded = loaded_after("shrinkage.robust_pca([[1, 2], [2, 4], [3, 7]]).outliers()")
    assert not {"dask", "torch", "array_api_compat"} & loaded


def test_a_device_without_float64_is_refused():
    with pytest.raises(InputError, match="float64"):
        robust_pca(strict.ones((4, 3), device=strict.Device("no_float64")))


@pytest.mark.parametrize("seed", range(6))
def test_batched_regression_is_the_kernel(seed, monkeypatch):
    random = np.random.default_rng(seed)
    P, L, _ = planted(40, 25, 3, 0.04 * seed, seed, noise=1e-3, missing=0.1)
    P[:, 0], P[:, 1], P[:, 2] = np.nan, random.normal(size=40), 10 * L[:, 2] + 0.01 * P[:, 3]
    vectors, ridge = np.linalg.svd(L)[0][:, :3], np.full(3, 1e-3)
    start = L.T @ vectors + 0.01 * random.normal(size=(25, 3))
    expected, gain = regress_rows(P.T, vectors, ridge, 5e-3, start.copy())
    monkeypatch.setattr(batched, "_GRAM_ENTRIES", 90)
    coefs, batched_gain = batched.regress_columns(P, vectors, ridge, 5e-3, start)
    assert_allclose(coefs, expected, atol=1e-9)
    assert batched_gain == pytest.approx(gain)


def test_frames_masks_and_any_chunks():
    P, options = CASES["stable"]
    frame = dd.from_pandas(pd.DataFrame(P).add_prefix("c").astype("Float64"), npartitions=2)
    masked = da.ma.masked_equal(da.from_array(np.nan_to_num(P, nan=9), chunks=(60, 7)), 9)
    unknown = in_blocks(np.vstack([P, P]))[da.arange(200, chunks=50) < 100]
    assert robust_pca(frame, **options).names[1] == "c1"
    for same in (frame, masked, unknown):
        assert_same(robust_pca(same, **options), in_memory("stable"))
    with pytest.raises(InputError, match="Column 'text'"):
        robust_pca(frame.assign(text="a"))


def test_a_bad_block_is_named_and_a_wide_one_refused():
    blocks = [da.from_delayed(dask.delayed(np.ones)((n, 3)), (5, 3), float) for n in (5, 4)]
    with pytest.raises(InputError, match=r"Block 1 .*\(4, 3\)"):
        robust_pca(da.concatenate(blocks))
    with pytest.raises(InputError, match="at most 10,000"):
        robust_pca(da.zeros((10**6, 20_000)))


def test_a_cluster_gives_the_same_answer_even_if_it_loses_a_worker(monkeypatch):
    P, (noisy, _) = planted(1200, 60, 3, 0.05)[0], CASES["wide"]  # P starts in float32.
    exact, default = robust_pca(P, 0, tol=1e-9), in_memory("wide")
    advance, killed = pursuit._Rounds.advance, []

    def advance_then_kill(rounds, low_rank):
        advance(rounds, low_rank)
        if rounds.count == 5:
            holdings = client.has_what()
            killed.append(client.run(os.getpid)[max(holdings, key=lambda w: len(holdings[w]))])
            psutil.Process(killed[0]).kill()

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, **options)
    with cluster, Client(cluster) as client:
        assert_same(robust_pca(in_blocks(noisy)), default)
        monkeypatch.setattr(pursuit._Rounds, "advance", advance_then_kill)
        assert_same(robust_pca(in_blocks(P), 0, tol=1e-9), exact)
    assert killed
