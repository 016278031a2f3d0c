"""Each section yields the header of a table, then its rows."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc

import celer
import numpy as np
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import PredefinedSplit

import shrinkage
from benchmarks import peers
from benchmarks.checks import worst_gap
from benchmarks.problems import STRUCTURED, load
from benchmarks.timing import milliseconds, timed, warm

# LARS takes minutes on larger problems, and is no contender there.
_MOST_LARS_WORK = 2e10


def _race(problem, l1_ratio, contenders):
    """The cells that compare our path with the fastest peer that returns a whole one."""
    X, y, alphas = problem
    options = {"alphas": alphas, "l1_ratio": l1_ratio, "fit_intercept": False}
    ours, path = warm(lambda: shrinkage.lasso_path(X, y, **options))
    finishers = []
    for name, run in contenders.items():
        seconds, coefs = run()
        if len(coefs) == len(alphas):
            gap = worst_gap(X, y, alphas, coefs, l1_ratio)
            if name != "lars_path" or gap <= 1e-6:  # It claims to be exact, so it must be.
                finishers.append((seconds, name, gap))
    seconds, name, gap = min(finishers)
    our_gap = worst_gap(X, y, alphas, path.coefs, l1_ratio)
    cells = [
        milliseconds(ours),
        f"{our_gap:.0e}",
        name,
        milliseconds(seconds),
        f"{gap:.0e}",
        f"{seconds / ours:.1f}×",
    ]
    return cells, ours, seconds / ours


_RACE = ["Our ms", "Our gap", "Fastest peer", "Its ms", "Its gap", "Speed-up"]


def lasso(names, seed):
    """Lasso path, 100 penalties"""
    yield ["Problem", "Shape", *_RACE]
    ratios, footnotes = [], []
    for name in names:
        problem = load(name, seed)
        X = problem.X
        solvers = [peers.glmnet, peers.adelie, peers.lasso_path]
        if not sparse.issparse(X) and X.size * min(X.shape) <= _MOST_LARS_WORK:
            solvers.append(peers.lars_path)
        cells, ours, ratio = _race(problem, 1.0, {s.__name__: _bound(s, problem) for s in solvers})
        ratios.append(ratio)
        yield [name, problem.shape, *cells]
        if name == "tall":
            gram = timed(lambda X=X: X.T @ X)[0]
            footnotes.append(
                [
                    name,
                    "",
                    milliseconds(ours),
                    "",
                    "XᵀX alone",
                    milliseconds(gram),
                    "",
                    f"{gram / ours:.2f}×",
                ]
            )
    yield ["**Geometric mean**", *[""] * 6, f"**{statistics.geometric_mean(ratios):.1f}×**"]
    yield from footnotes


def _bound(solver, *arguments):
    return lambda: solver(*arguments)


def _with_net_peers(problem, l1_ratio):
    """The problem with its ℓ1 penalties kept, and the peers that fit an elastic net."""
    problem = problem._replace(alphas=problem.alphas / l1_ratio)
    return problem, {s.__name__: _bound(s, problem, l1_ratio) for s in (peers.glmnet, peers.adelie)}


def elastic_net(names, seed):
    """Elastic-net path, 100 penalties"""
    yield ["Problem", "l1_ratio", *_RACE]
    for l1_ratio in (0.5, 0.1):
        ratios = []
        for name in names:
            problem, solvers = _with_net_peers(load(name, seed), l1_ratio)
            cells, _, ratio = _race(problem, l1_ratio, solvers)
            ratios.append(ratio)
            yield [name, str(l1_ratio), *cells]
        mean = f"**{statistics.geometric_mean(ratios):.1f}×**"
        yield ["**Geometric mean**", str(l1_ratio), *[""] * 5, mean]


def structured(names, seed):
    """Paths on strongly structured columns, 100 penalties"""
    yield ["Problem", "Shape", "l1_ratio", *_RACE]
    for name in STRUCTURED:
        for l1_ratio in (1.0, 0.5):
            problem, solvers = _with_net_peers(load(name, seed), l1_ratio)
            if l1_ratio == 1 and not sparse.issparse(problem.X):
                solvers["lars_path"] = _bound(peers.lars_path, problem)
            yield [name, problem.shape, f"{l1_ratio:g}", *_race(problem, l1_ratio, solvers)[0]]


def cross_validation(names, seed):
    """10-fold cross-validated lasso, 100 penalties"""
    yield ["Problem", "Our ms", "Our gap", "cv.glmnet ms", "LassoCV ms", "Speed-up"]
    for name in [name for name in ("ames", "wide", "tall") if name in names]:
        yield _cross_validation_row(name, load(name, seed))


def _cross_validation_row(name, problem):
    X, y, alphas = problem
    labels, options = np.arange(1, len(y) + 1) % 10, {"alphas": alphas, "fit_intercept": False}
    ours, cv = warm(
        lambda: shrinkage.cross_validate(shrinkage.lasso_path, X, y, folds=labels, **options)
    )
    glmnet = peers.glmnet(problem, folds=10)[0]
    rivals = [
        linear_model.LassoCV(cv=PredefinedSplit(labels), n_jobs=n, **options) for n in (1, -1)
    ]
    sklearn = min(timed(_bound(rival.fit, X, y))[0] for rival in rivals)
    gap = f"{worst_gap(X, y, alphas, cv.path.coefs):.0e}"
    return [
        name,
        milliseconds(ours),
        gap,
        milliseconds(glmnet),
        milliseconds(sklearn),
        f"{min(glmnet, sklearn) / ours:.1f}×",
    ]


def single_fit(names, seed):
    """Lasso(alpha_max / 10).fit"""
    yield ["Problem", *_RACE]
    for name in [name for name in ("diabetes", "wide", "text") if name in names]:
        X, y, alphas = load(name, seed)
        alpha, results = alphas[0] / 10, []
        for library in (shrinkage, linear_model, celer):
            seconds, fitted = warm(_bound(library.Lasso(alpha, fit_intercept=False).fit, X, y))
            gap = f"{worst_gap(X, y, [alpha], [fitted.coef_]):.0e}"
            results.append((seconds, library.__name__.split(".")[0], gap))
        (ours, _, our_gap), (seconds, peer, gap) = results[0], min(results[1:])
        yield [
            name,
            milliseconds(ours),
            our_gap,
            peer,
            milliseconds(seconds),
            gap,
            f"{seconds / ours:.1f}×",
        ]


def ridge(names, seed):
    """RidgeCV, 100 penalties, leave-one-out"""
    yield [
        "Shape",
        "Our ms",
        "scikit-learn ms",
        "Its faster mode",
        "Largest difference",
        "Speed-up",
    ]
    alphas = np.logspace(-2, 6, 100)
    for name, modes in (("square", ("svd", "auto")), ("wide", ("svd", "eigen"))):
        problem = load(name, seed)
        ours, fitted = warm(_bound(shrinkage.RidgeCV(alphas).fit, *problem[:2]))
        rivals = [linear_model.RidgeCV(alphas, gcv_mode=mode) for mode in modes]
        seconds, rival = min(
            (timed(_bound(r.fit, *problem[:2])) for r in rivals), key=lambda r: r[0]
        )
        difference = f"{np.abs(fitted.coef_ - rival.coef_).max() / np.abs(rival.coef_).max():.0e}"
        yield [
            problem.shape,
            milliseconds(ours),
            milliseconds(seconds),
            rival.gcv_mode,
            difference,
            f"{seconds / ours:.1f}×",
        ]


def memory(names, seed):
    """Peak extra memory of a standardised lasso path with an intercept"""
    yield ["Problem", "Order", "X, MB", "Extra, MB", "Share of X", "Largest support"]
    for name in [name for name in ("equi", "wide", "tall") if name in names]:
        X, y, alphas = load(name, seed)
        for order in "FC":
            X = np.asarray(X, order=order)
            shrinkage.lasso_path(X, y, alphas=alphas, standardize=True)
            tracemalloc.start()
            path = shrinkage.lasso_path(X, y, alphas=alphas, standardize=True)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            sizes = [f"{size / 1e6:.0f}" for size in (X.nbytes, peak)]
            yield [name, order, *sizes, f"{peak / X.nbytes:.0%}", str(path.sizes.max())]


_FIRST_FIT = """
import numpy, shrinkage
X = numpy.random.default_rng(0).normal(size=(100, 3000))
shrinkage.lasso_path(X, X[:, 0] + X[:, 1])
"""


def start_up(names, seed):
    """Whole processes, Python's own start included"""
    yield ["Task", "Seconds"]
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"PYTHONPYCACHEPREFIX": folder, "NUMBA_CACHE_DIR": folder}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)

        def run(code):
            subprocess.run([sys.executable, "-c", code], check=True, env=environment)

        run("import numba, scipy.linalg, shrinkage; shrinkage.lasso_path")  # Writes bytecode.
        start = time.perf_counter()
        run(_FIRST_FIT)
        compiling = time.perf_counter() - start
        yield ["import shrinkage", f"{timed(lambda: run('import shrinkage'))[0]:.2f}"]
        yield ["A fresh process's first fit", f"{timed(lambda: run(_FIRST_FIT))[0]:.2f}"]
        yield ["The first fit ever, which compiles", f"{compiling:.1f}"]


SECTIONS = [lasso, elastic_net, structured, cross_validation, single_fit, ridge, memory, start_up]
