"""Robust PCA and the truncated SVD. The unit of time is one economy SVD of the same matrix."""

import functools
import itertools
import os
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import svds
from threadpoolctl import threadpool_limits

import shrinkage
from benchmarks.matrices import decaying, default_weight, error, f1, planted
from benchmarks.timing import timed, warm


def _at_its_best(call):
    """NumPy's and SciPy's BLAS threads can get in each other's way, so one thread is tried too."""
    with threadpool_limits(1):
        serial = timed(call)[0]
    return min(serial, timed(call)[0])


def _svd_seconds(P):
    filled = np.nan_to_num(P)
    return _at_its_best(lambda: np.linalg.svd(filled, full_matrices=False))


def _race(P, options, with_peer):
    unit = _svd_seconds(P)
    seconds, parts = warm(lambda: shrinkage.robust_pca(P, **options))
    cells = [f"{seconds * 1e3:,.0f}", f"{seconds / unit:.2f}", f"{parts.certificate.gap:.0e}"]
    if not with_peer:
        return [*cells, "", ""], parts
    from pyrpca import rpca_pcp_ialm

    peer = _at_its_best(lambda: rpca_pcp_ialm(P, default_weight(P), verbose=False))
    return [*cells, f"{peer / unit:.0f}", f"{peer / seconds:.0f}×"], parts


_RACE = ["ms", "SVDs", "Gap", "pyrpca's SVDs", "Speed-up"]


def robust_pca(names, seed):
    """Robust PCA of planted n × n matrices of rank n/20"""
    yield ["n", "Corrupt", "Also", "delta", *_RACE, "Rank", "Error of L"]
    for n in (500, 1000):
        stable = {"delta": n * 1e-3}
        for share, flaws, options in [
            *itertools.product((0.05, 0.1), [{}], [{"delta": 0, "tol": 1e-6}]),
            (0.2, {}, {"delta": 0}),
            *itertools.product((0.05, 0.1), [{"noise": 1e-3}], [stable]),
            *itertools.product((0.05, 0.1), [{"missing": 0.2}, {"missing": 0.5}], [{"delta": 0}]),
            (0.05, {"noise": 1e-3}, {}),
        ]:
            P, L, _ = planted(n, n, n // 20, share, seed, **flaws)
            cells, parts = _race(P, options, with_peer=not flaws and share < 0.2)
            also = " ".join(f"{flaw} {size}" for flaw, size in flaws.items())
            problem = [str(n), f"{share:.0%}", also, str(options.get("delta", "default"))]
            yield [*problem, *cells, str(parts.rank), f"{error(parts.low_rank, L):.0e}"]


def video_matrix(file):
    """The first 200 frames as columns, grey in [0, 1], averaged over squares of 4 × 4."""
    import av

    with av.open(file) as container:
        frames = itertools.islice(container.decode(video=0), 200)
        grey = np.array([frame.to_ndarray(format="gray") for frame in frames])
    small = grey.reshape(len(grey), grey.shape[1] // 4, 4, -1, 4).mean(axis=(2, 4))
    return np.ascontiguousarray(small.reshape(len(grey), -1).T / 255)


def robust_pca_video(names, seed):
    """Robust PCA of a video, 27,648 × 200"""
    yield ["Arguments", *_RACE, "Rank"]
    if "SHRINKAGE_VIDEO" not in os.environ:
        yield ["Set SHRINKAGE_VIDEO to OpenCV's vtest.avi", *[""] * (len(_RACE) + 1)]
        return
    P = video_matrix(os.environ["SHRINKAGE_VIDEO"])
    for options in ({"delta": 0, "tol": 1e-3}, {"delta": 0, "tol": 1e-4}, {}):
        cells, parts = _race(P, options, with_peer=options.get("tol") == 1e-3)
        arguments = ", ".join(f"{name}={value:g}" for name, value in options.items())
        yield [arguments or "none", *cells, str(parts.rank)]


def _traced(P, **options):
    """The parts, and the peak memory over the size of P."""
    shrinkage.robust_pca(P, **options)  # Compiling is not counted.
    tracemalloc.start()
    parts = shrinkage.robust_pca(P, **options)
    assert parts.low_rank.shape == P.shape
    peak = tracemalloc.get_traced_memory()[1] / P.nbytes
    tracemalloc.stop()
    return parts, peak


def robust_pca_memory(names, seed):
    """Peak memory at high ranks, over the size of a 500 × 500 P"""
    yield ["Problem", "Rank", "Memory"]
    noisy = planted(500, 500, 10, 0.05, seed, noise=1e-3)[0]
    for name, P, options in [
        ("rank 150 and noise", planted(500, 500, 150, 0.02, seed, noise=1e-4)[0], {}),
        ("noise, delta=0", noisy, {"delta": 0}),
        ("noise and an offset of 1e6, delta=0", noisy + 1e6, {"delta": 0}),
        ("rank=250", noisy, {"rank": 250}),
        ("rank=500", noisy, {"rank": 500}),
    ]:
        parts, peak = _traced(P, **options)
        yield [name, str(parts.rank), f"{peak:.1f}×"]


def robust_pca_recovery(names, seed):
    """What Robust PCA recovers, and its peak memory over the size of P"""
    yield ["Problem", "Shape", "Exact rank", "Worst F1", "Worst error of L", "Memory"]
    problems = [
        *(("planted, 10% corrupt", (n, n), n // 20, 1) for n in (500, 1000, 2000)),
        *(("decaying", shape, 10, 20) for shape in ((100, 100), (500, 500), (2000, 50))),
    ]
    for name, shape, rank, seeds in problems:
        ranks, scores, errors, peaks = [], [], [], []
        for each in range(seed, seed + seeds):
            P, L, S = decaying(*shape, each) if seeds > 1 else planted(*shape, rank, 0.1, each)
            parts, peak = _traced(P)
            peaks.append(peak)
            ranks.append(parts.rank)
            scores.append(f1(parts.sparse, S))
            errors.append(error(parts.low_rank, L))
        found = [f"{ranks.count(rank)} of {seeds}", f"{min(scores):.3f}", f"{max(errors):.0e}"]
        yield [name, "{} × {}".format(*shape), *found, f"{max(peaks):.1f}×"]


def _tall_block(rows, seed, number, noise):
    """Rank 5 in 100 columns, with 5% of outliers."""
    random = np.random.default_rng([seed, number + 1])
    block = random.normal(size=(rows, 5)) @ np.random.default_rng(seed).normal(size=(5, 100))
    block += (random.random(block.shape) < 0.05) * random.choice([-10.0, 10.0], block.shape)
    return block + noise * random.normal(size=block.shape)


def _watched(call, processes):
    """The seconds, the answer, and the most that the first process and the others grew, in MB."""

    def sizes():
        first, *others = (process.memory_info().rss / 1e6 for process in processes)
        return np.array([first, sum(others)])

    before = peak = sizes()
    with ThreadPoolExecutor(1) as pool:
        start, future = time.perf_counter(), pool.submit(call)
        while not wait([future], 0.02).done:
            peak = np.maximum(peak, sizes())
    return time.perf_counter() - start, future.result(), peak - before


def robust_pca_dask(names, seed):
    """Robust PCA of a tall Dask array with 100 columns, on two worker processes"""
    import dask
    import dask.array as da
    import psutil
    from distributed import Client, LocalCluster

    yield ["Rows", "delta", "Rounds", "s", "In memory, s", "Workers", "Driver, MB", "Difference"]
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    for rows, (delta, noise) in itertools.product((50_000, 500_000), ((0, 0), (None, 0.1))):
        shape = rows // 8, 100
        blocks = [dask.delayed(_tall_block)(shape[0], seed, k, noise) for k in range(8)]
        P = da.concatenate([da.from_delayed(block, shape, float) for block in blocks])
        with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
            shrinkage.robust_pca(P[:: rows // 1000], delta)  # The workers load their kernels.
            processes = map(psutil.Process, [os.getpid(), *client.run(os.getpid).values()])
            solve = functools.partial(shrinkage.robust_pca, P, delta)
            seconds, parts, (driver, workers) = _watched(solve, list(processes))
            found, rounds = parts.low_rank[::100].compute(), parts.rounds
            del parts
        whole = P.compute()
        shrinkage.robust_pca(whole[:1000], delta)
        start, parts = time.perf_counter(), shrinkage.robust_pca(whole, delta)
        times = [f"{each:.1f}" for each in (seconds, time.perf_counter() - start)]
        memory = [f"{workers * 1e6 / P.nbytes:.1f}×", f"{driver:.0f}"]
        difference = f"{error(found, parts.low_rank[::100]):.0e}"
        yield [f"{rows:,}", "default" if noise else "0", str(rounds), *times, *memory, difference]


def truncated_svd(names, seed):
    """The best approximation of rank 10"""
    yield ["Matrix", "Our ms", "SciPy's svds, ms", "Full SVD, ms"]
    random = np.random.default_rng(seed)
    for name, P in {
        "rank 10 and noise, 2000 × 1500": planted(2000, 1500, 10, 0, seed, noise=1e-3)[0],
        "noise, 2000 × 1500": random.normal(size=(2000, 1500)),
        "noise, 50,000 × 200": random.normal(size=(50_000, 200)),
        "sparse, 50,000 × 20,000": sparse.random_array((50_000, 20_000), density=1e-3, rng=random),
    }.items():
        P = P.tocsr() if sparse.issparse(P) else P
        seconds = [
            warm(lambda P=P: shrinkage.low_rank(P, 10))[0],
            _at_its_best(lambda P=P: svds(P, 10)),
        ]
        full = "" if sparse.issparse(P) else f"{_svd_seconds(P) * 1e3:,.0f}"
        yield [name, *(f"{each * 1e3:,.0f}" for each in seconds), full]


SECTIONS = [
    robust_pca,
    robust_pca_video,
    robust_pca_recovery,
    robust_pca_memory,
    robust_pca_dask,
    truncated_svd,
]
