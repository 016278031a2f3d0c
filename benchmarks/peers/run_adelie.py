"""Time adelie in its own environment, as it needs NumPy 1. Arguments: folder, l1_ratio."""

import os
import runpy
import sys
from pathlib import Path

import adelie
import numpy as np
from scipy import sparse

timed = runpy.run_path(str(Path(__file__).parent.parent / "timing.py"))["timed"]
os.chdir(sys.argv[1])
y, alphas, values = map(np.fromfile, ["y", "alphas", "values"])
if Path("rows").exists():
    rows, starts = np.fromfile("rows", np.int32), np.fromfile("starts", np.int32)
    X = sparse.csc_matrix((values, rows, starts), (len(y), len(starts) - 1))
else:
    X = values.reshape(-1, len(y)).T


def fit(threads):
    wrap = adelie.matrix.sparse if sparse.issparse(X) else adelie.matrix.dense
    return adelie.grpnet(
        wrap(X, n_threads=threads),
        adelie.glm.gaussian(y),
        alpha=float(sys.argv[2]),
        lmda_path=alphas,
        intercept=False,
        early_exit=False,
        progress_bar=False,
        n_threads=threads,
    )


runs = [timed(lambda threads=threads: fit(threads)) for threads in {1, os.cpu_count()}]
seconds, state = min(runs, key=lambda run: run[0])
np.array(seconds).tofile("seconds")
state.betas.toarray().tofile("answer")
