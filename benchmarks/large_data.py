"""Data larger than memory. Each section writes up to 4 GB to the temporary folder."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks import large_jobs

ROWS, GENOTYPES = 20_000_000, 2_000_000


def _anonymous_bytes(parent):
    """Of a process and its descendants. Pages of mapped files do not count."""
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in [parent, *parent.children(recursive=True)]:
            memory = process.memory_info()
            total += memory.rss - getattr(memory, "shared", 0)
    return total


def measure(job, folder, size, python=sys.executable):
    """A job's figures, with its peak memory in GB, sampled every 50 ms."""
    command = [python, "-m", "benchmarks.large_jobs", job, str(folder), str(size)]
    with psutil.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parent.parent) as process:
        peak = 0
        while process.poll() is None:
            peak = max(peak, _anonymous_bytes(process))
            time.sleep(0.05)
        return json.loads(process.stdout.readlines()[-1]) | {"memory": peak / 1e9}


@contextlib.contextmanager
def _written(write, size, seed):
    with tempfile.TemporaryDirectory() as name:
        write(Path(name), size, seed)
        yield Path(name)


def tall_blocks(_, seed):
    """10-fold cross-validated lasso on Dask blocks of 100 columns"""
    yield ["Rows", "Seconds", "Reading and XᵀX", "Ratio", "Peak GB", "Gap"]
    with _written(large_jobs.write_rows, ROWS, seed) as folder:
        for rows in (ROWS // 10, 3 * ROWS // 10, ROWS):
            found = measure("tall", folder, rows)
            seconds, gram = found["seconds"], measure("gram", folder, rows)["seconds"]
            cells = f"{seconds:.2f}", f"{gram:.2f}", f"{seconds / gram:.2f}×"
            yield [f"{rows:,}", *cells, f"{found['memory']:.2f}", f"{found['gap']:.0e}"]


def dask_ml(_, seed):
    """The lasso at one penalty, on the same blocks as Dask-ML"""
    yield ["Solver", "Seconds", "Over ours", "Objective", "Peak GB"]
    rows, python = ROWS // 100, os.environ.get("DASK_ML_PYTHON", sys.executable)
    with _written(large_jobs.write_rows, rows, seed) as folder:
        runs = {
            "shrinkage": measure("one_penalty", folder, rows),
            "Dask-ML, admm (its default)": measure("dask_ml", folder, rows, python),
            "Dask-ML, proximal_grad": measure("dask_ml_proximal", folder, rows, python),
        }
    for name, found in runs.items():
        ratio = found["seconds"] / runs["shrinkage"]["seconds"]
        cells = f"{found['seconds']:.2f}", f"{ratio:.0f}×", f"{found['objective']:.9f}"
        yield [name, *cells, f"{found['memory']:.2f}"]


def genotypes(_, seed):
    """Lasso path of 100 penalties on 2000×2,000,000 int8 genotypes"""
    yield ["X", "Seconds", "Passes", "Peak GB", "Columns at the end", "Gap"]
    with _written(large_jobs.write_genotypes, GENOTYPES, seed) as folder:
        for name, job in (("Memory-mapped file", "wide_file"), ("Dask blocks", "wide_blocks")):
            found = measure(job, folder, GENOTYPES)
            cells = f"{found['seconds']:.1f}", f"{found['passes']:.1f}", f"{found['memory']:.2f}"
            yield [name, *cells, str(found["size"]), f"{found['gap']:.0e}"]


SECTIONS = [tall_blocks, dask_ml, genotypes]
