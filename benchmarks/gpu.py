"""PyTorch tensors beside NumPy arrays. They go to a CUDA device if there is one."""

import numpy as np

import shrinkage
from benchmarks.matrices import error, planted
from benchmarks.timing import milliseconds, warm


def tensors(names, seed):
    """PyTorch tensors beside NumPy arrays"""
    yield ["Problem", "Device", "NumPy, ms", "Tensor, ms", "Difference"]
    try:
        import torch
    except ImportError:
        yield ["Install PyTorch", "", "", "", ""]
        return
    device = "cuda" if torch.cuda.is_available() else "cpu"
    side, rows, columns = (5000, 2000, 200_000) if device == "cuda" else (1000, 1000, 20_000)

    def race(problem, solve, array):
        host, expected = warm(solve, array)
        seconds, found = warm(solve, torch.as_tensor(array, device=device))
        times = map(milliseconds, (host, seconds))
        return [problem, device, *times, f"{error(found, expected):.0e}"]

    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    y = X[:, :50].sum(axis=1) + random.normal(size=rows)
    for array in (X, X.astype(np.float32)):
        problem = f"lasso path, {rows:,} × {columns:,}, {array.dtype}"
        yield race(problem, lambda X: shrinkage.lasso_path(X, y).sparse_coefs.toarray(), array)
    for delta, noise in ((0, 0), (None, 1e-3)):
        P = planted(side, side, side // 20, 0.05, seed, noise)[0]
        problem = f"Robust PCA, {side:,} × {side:,}, " + ("default" if noise else "delta=0")
        yield race(problem, lambda P, delta=delta: np.asarray(shrinkage.robust_pca(P, delta)), P)


SECTIONS = [tensors]
