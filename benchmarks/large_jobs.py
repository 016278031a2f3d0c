"""The jobs that `large_data` runs, each in a process of its own so that its memory can be told.

Usage: python -m benchmarks.large_jobs JOB FOLDER SIZE. A job prints its figures as JSON.
"""

import json
import sys
import time
from pathlib import Path

import dask
import dask.array as da
import numpy as np
from distributed import Client

BLOCK_ROWS, COLUMNS, UNIT = 50_000, 100, 2.0**-12
PEOPLE, BLOCK_COLUMNS, SIGNALS = 2000, 20_000, 50
ALPHA = 0.05


def write_rows(folder, rows, seed):
    """Gaussian columns that correlate by 0.5, stored as int16. Ten of them explain half of y."""
    random = np.random.default_rng(seed)
    truth = np.zeros(COLUMNS)
    truth[::10] = random.normal(size=10)
    spread = np.sqrt((truth @ truth + truth.sum() ** 2) / 2)
    for block in range(rows // BLOCK_ROWS):
        X = random.standard_normal((BLOCK_ROWS, COLUMNS), np.float32)
        X += random.standard_normal((BLOCK_ROWS, 1), np.float32)
        stored = (X * (0.5**0.5 / UNIT)).astype(np.int16)
        y = stored[:, ::10] * UNIT @ truth[::10] + spread * random.standard_normal(BLOCK_ROWS)
        np.save(folder / f"X{block}.npy", stored)
        np.save(folder / f"y{block}.npy", y)


def _read_X(folder, block_id):
    return np.load(folder / f"X{block_id[0]}.npy", mmap_mode="r").view(np.ndarray) * UNIT


def _read_y(folder, block_id):
    return np.load(folder / f"y{block_id[0]}.npy")


def _rows(folder, rows):
    lengths = (BLOCK_ROWS,) * (rows // BLOCK_ROWS)
    X = da.map_blocks(_read_X, folder, chunks=(lengths, (COLUMNS,)), meta=np.empty((0, 0)))
    return X, da.map_blocks(_read_y, folder, chunks=(lengths,), meta=np.empty(0))


def write_genotypes(folder, columns, seed):
    """Binomial(2, f) counts, with f from 0.05 to 0.5. Fifty columns explain half of y."""
    random = np.random.default_rng(seed)
    X = np.lib.format.open_memmap(folder / "X.npy", "w+", np.int8, (PEOPLE, columns), True)
    for start in range(0, columns, BLOCK_COLUMNS):
        limits = random.integers(13, 129, (BLOCK_COLUMNS, 1), np.uint8)
        alleles = random.integers(0, 256, (2, BLOCK_COLUMNS, PEOPLE), np.uint8) < limits
        X[:, start : start + BLOCK_COLUMNS] = alleles.sum(axis=0, dtype=np.int8).T
    X.flush()
    signal = X[:, random.choice(columns, SIGNALS, replace=False)] @ random.normal(size=SIGNALS)
    np.save(folder / "y.npy", signal + signal.std() * random.normal(size=PEOPLE))


def _read_columns(folder, block_id):
    with open(folder / "reads", "ab") as tally:
        tally.write(b".")
    start = block_id[1] * BLOCK_COLUMNS
    return np.asarray(np.load(folder / "X.npy", mmap_mode="r")[:, start : start + BLOCK_COLUMNS])


def _cluster():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return Client(n_workers=2, **options)


def _timed(call):
    start = time.perf_counter()
    answer = call()
    return time.perf_counter() - start, answer


def _gram(X):
    """A symmetric product for each block, which is faster than Dask's own X.T @ X."""
    square = dask.delayed(lambda block: block.T @ block)
    return dask.delayed(sum)([square(block) for block in X.to_delayed().flat]).compute()


def _objective(X, y, coef, intercept):
    return float(((y - intercept - X @ coef) ** 2).mean() / 2 + ALPHA * np.abs(coef).sum())


def _median_seconds(call, folder, rows):
    with _cluster():
        call(*_rows(folder, 4 * BLOCK_ROWS))  # The workers load the kernels.
        X, y = _rows(folder, rows)
        seconds, answers = zip(*(_timed(lambda: call(X, y)) for _ in range(3)), strict=True)
    return np.median(seconds), answers[0]


def gram(folder, rows):
    return {"seconds": _median_seconds(lambda X, _: _gram(X), folder, rows)[0]}


def tall(folder, rows):
    import shrinkage

    def fit(X, y):
        return shrinkage.cross_validate(shrinkage.lasso_path, X, y, folds=10)

    seconds, result = _median_seconds(fit, folder, rows)
    return {"seconds": seconds, "gap": result.path.gaps.max()}


def one_penalty(folder, rows):
    import shrinkage

    with _cluster():
        shrinkage.lasso_path(*_rows(folder, 4 * BLOCK_ROWS), alphas=[ALPHA])
        X, y = _rows(folder, rows)
        seconds, path = _timed(lambda: shrinkage.lasso_path(X, y, alphas=[ALPHA]))
        return {"seconds": seconds, "objective": _objective(X, y, path[0].coef, path[0].intercept)}


def dask_ml(folder, rows, solver="admm"):
    """It minimises RSS + ‖b‖₁/C, so C is 1/(2nα)."""
    from dask_ml.linear_model import LinearRegression

    def fit(X, y, **options):
        strength = 1 / (2 * len(y) * ALPHA)
        return LinearRegression(penalty="l1", C=strength, solver=solver, **options).fit(X, y)

    with _cluster():
        fit(*_rows(folder, 2 * BLOCK_ROWS), max_iter=1)
        X, y = _rows(folder, rows)
        seconds, model = _timed(lambda: fit(X, y))
        return {"seconds": seconds, "objective": _objective(X, y, model.coef_, model.intercept_)}


def dask_ml_proximal(folder, rows):
    return dask_ml(folder, rows, "proximal_grad")


def _genotype_path(X, folder):
    import shrinkage

    y = np.load(folder / "y.npy")
    shrinkage.lasso_path(X[:, : 2 * BLOCK_COLUMNS], y, alphas=3, depth=0.5)
    (folder / "reads").write_bytes(b"")
    seconds, path = _timed(lambda: shrinkage.lasso_path(X, y, depth=0.01))
    return {"seconds": seconds, "gap": path.gaps.max(), "size": int(path.sizes[-1])}


def wide_blocks(folder, columns):
    widths = (BLOCK_COLUMNS,) * (columns // BLOCK_COLUMNS)
    meta = np.empty((0, 0), np.int8)
    with _cluster():
        X = da.map_blocks(_read_columns, folder, chunks=((PEOPLE,), widths), meta=meta)
        figures = _genotype_path(X, folder)
    return figures | {"passes": (folder / "reads").stat().st_size / len(widths)}


def wide_file(folder, columns):
    """A read of a file cannot be seen from outside, so the design's own passes are counted."""
    from unittest import mock

    from shrinkage.design.wide import WideDesign

    def counting(name):
        def counted(design, *arguments):
            reads.append(design.n_columns == columns)
            return original(design, *arguments)

        original = getattr(WideDesign, name)
        return mock.patch.object(WideDesign, name, counted)

    reads = []
    with counting("_pass"), counting("_stored"):
        figures = _genotype_path(np.load(folder / "X.npy", mmap_mode="r"), folder)
    return figures | {"passes": sum(reads)}


if __name__ == "__main__":
    job, folder, size = sys.argv[1:]
    print(json.dumps(globals()[job](Path(folder), int(size))))
