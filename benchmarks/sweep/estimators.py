"""Each estimator that scikit-learn has too, beside it."""

import contextlib
import subprocess
import sys
import warnings

import numpy as np
from scipy import sparse
from sklearn import linear_model
from sklearn.utils.validation import has_fit_parameter

import shrinkage
from benchmarks.sweep.data import moderate_alpha, problems, weights
from benchmarks.timing import quickly

_SMALL = 20_000


def _estimators(X, y):
    alpha = moderate_alpha(X, y)
    yield "LinearRegression", {}
    yield "Ridge", {"alpha": 1.0}
    yield "RidgeCV", {"alphas": np.logspace(-2, 4, 20)}
    yield "Lasso", {"alpha": alpha}
    yield "ElasticNet", {"alpha": alpha, "l1_ratio": 0.7}
    yield "LassoCV", {}
    yield "ElasticNetCV", {}
    if not sparse.issparse(X):  # scikit-learn's take no sparse input.
        yield "LassoLars", {"alpha": alpha}
        yield "Lars", {"n_nonzero_coefs": 10}
        yield "OrthogonalMatchingPursuit", {"n_nonzero_coefs": 10}


def _speed_up(name, arguments, X, y, method="fit", **weighted):
    def seconds(library):
        estimator = getattr(library, name)(**arguments)
        if method == "fit":
            return quickly(lambda: estimator.fit(X, y, **weighted))
        estimator.fit(X, y)
        return quickly(lambda: estimator.predict(X))

    return seconds(linear_model) / seconds(shrinkage)


def _fit_ratios(name, arguments, inputs, y):
    kind, X = next(iter(inputs.items()))
    if name.endswith("CV") and np.prod(X.shape) > _SMALL:
        return {kind: _speed_up(name, arguments, X, y)}
    ratios = {kind: _speed_up(name, arguments, each, y) for kind, each in inputs.items()}
    ratios["no intercept"] = _speed_up(name, arguments | {"fit_intercept": False}, X, y)
    if has_fit_parameter(getattr(linear_model, name), "sample_weight"):
        ratios["weights"] = _speed_up(name, arguments, X, y, sample_weight=weights(y))
    return ratios


def _rows(seed, most_entries=np.inf):
    yield ["Data", "Estimator", "Least", "On", "Most", "On"]
    for label, inputs, y in problems(seed):
        X = next(iter(inputs.values()))
        if np.prod(X.shape) > most_entries:
            continue
        with warnings.catch_warnings(action="ignore"):
            found = {name: _fit_ratios(name, own, inputs, y) for name, own in _estimators(X, y)}
            lasso = {"alpha": moderate_alpha(X, y)}
            found["Lasso.predict"] = {
                kind: _speed_up("Lasso", lasso, each, y, "predict") for kind, each in inputs.items()
            }
        for name, ratios in found.items():
            ends = [pick(ratios, key=ratios.get) for pick in (min, max)]
            cells = [cell for kind in ends for cell in (f"{ratios[kind]:.1f}×", kind)]
            yield [label, f"`{name}`", *cells]


def sweep_estimators(names, seed):
    """scikit-learn's time at its defaults over ours: the least and the most over inputs"""
    return _rows(seed)


@contextlib.contextmanager
def _busy_core():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
        try:
            yield
        finally:
            spinner.kill()


def sweep_busy(names, seed):
    """The same on small data, while another process keeps one core busy"""
    with _busy_core():
        yield from _rows(seed, _SMALL)
