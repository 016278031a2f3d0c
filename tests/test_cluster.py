"""A real cluster: two worker processes on loopback."""

import os
import signal

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from test_large_data import (
    LABELS,
    UNEVEN,
    WIDE_X,
    WIDE_Y,
    X,
    Y,
    assert_same_cv,
    assert_same_path,
)

from shrinkage import InputError, cross_validate, lasso_path, ridge_path


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def test_tall_answers_equal_the_in_memory_ones(client):
    blocks = da.from_array(X, (UNEVEN, -1))
    for function in (lasso_path, ridge_path):
        found = cross_validate(function, blocks, da.from_array(Y, 77), folds=LABELS)
        assert_same_cv(found, cross_validate(function, X, Y, folds=LABELS))


def test_wide_answers_equal_the_in_memory_ones(client):
    blocks = da.from_array(WIDE_X, (-1, (5000, 0, 1, 6999)))
    assert_same_path(lasso_path(blocks, WIDE_Y), lasso_path(WIDE_X, WIDE_Y))


def test_a_bad_block_is_named(client):
    spoilt = np.where(np.arange(300)[:, None] == 40, np.inf, X)
    with pytest.raises(InputError, match=r"Block 2 of X \(rows 40 to 40\): X has infinity"):
        lasso_path(da.from_array(spoilt, (UNEVEN, -1)), Y)


@pytest.mark.parametrize("wide", [False, True], ids=["tall", "wide"])
def test_a_killed_worker_changes_nothing(client, tmp_path, wide):
    test_process, mark = os.getpid(), tmp_path / "killed"

    def die_once(block, block_id):
        if sum(block_id) == 7 and os.getpid() != test_process and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return block

    def fit(blocks):
        if wide:
            return lasso_path(blocks, WIDE_Y, alphas=10, depth=0.3)
        return cross_validate(lasso_path, blocks, Y, folds=LABELS).path

    client.wait_for_workers(2)
    blocks = da.from_array(WIDE_X, (-1, 1000)) if wide else da.from_array(X, (25, -1))
    found = fit(blocks.map_blocks(die_once, meta=np.empty((0, 0), blocks.dtype)))
    assert mark.exists()
    assert_same_path(found, fit(blocks), tolerance=0)
