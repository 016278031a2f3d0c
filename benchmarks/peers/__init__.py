"""Other libraries at their default tolerances. Each gives (seconds, coefficients by penalty)."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy import interpolate, sparse
from sklearn import linear_model

from benchmarks.timing import timed

HERE = Path(__file__).parent


def _external(command, problem, *arguments):
    """Run a script that reads the problem from raw files, and writes its time and its answer."""
    X, y, alphas = problem
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        y.tofile(folder / "y")
        alphas.tofile(folder / "alphas")
        if sparse.issparse(X):
            X.data.tofile(folder / "values")
            X.indices.astype(np.int32).tofile(folder / "rows")
            X.indptr.astype(np.int32).tofile(folder / "starts")
        else:
            X.T.tofile(folder / "values")
        subprocess.run([*command, name, *map(str, arguments)], check=True, cwd=HERE.parent.parent)
        seconds = float(np.fromfile(folder / "seconds")[0])
        return seconds, np.fromfile(folder / "answer")


def _external_path(command, problem, *arguments):
    seconds, coefs = _external(command, problem, *arguments)
    return seconds, coefs.reshape(-1, problem.X.shape[1])


def _r(script):
    return [os.environ.get("RSCRIPT", "Rscript"), HERE / script]


def selection(problem, method, size):
    """leaps with that method, or lars for "lar". Its answer is the RSS of each step."""
    return _external(_r("selection.R"), problem, method, size)


def glmnet(problem, l1_ratio=1.0, folds=0):
    """With y of unit variance, glmnet's lambda and alpha are our alpha and l1_ratio."""
    return _external_path(_r("glmnet.R"), problem, l1_ratio, folds)


def adelie(problem, l1_ratio=1.0):
    command = [os.environ["ADELIE_PYTHON"], "benchmarks/peers/run_adelie.py"]
    return _external_path(command, problem, l1_ratio)


def lasso_path(problem):
    X, y, alphas = problem
    seconds, (_, coefs, _) = timed(lambda: linear_model.lasso_path(X, y, alphas=alphas))
    return seconds, coefs.T


def lars_path(problem):
    """Reading the knots off at the wanted penalties is not timed."""
    X, y, alphas = problem
    options = {"method": "lasso", "alpha_min": alphas[-1], "max_iter": 10**6}
    grams = [None, "auto"] if X.shape[0] > X.shape[1] else [None]
    runs = [timed(lambda g=gram: linear_model.lars_path(X, y, Gram=g, **options)) for gram in grams]
    seconds, (knots, _, coefs) = min(runs, key=lambda run: run[0])
    line = interpolate.interp1d(knots, coefs.T, axis=0)
    return seconds, line(alphas.clip(knots.min(), knots.max()))
