"""Each public function, beside a peer, or else beside the time of one pass over X."""

import inspect
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import svds
from sklearn import linear_model

import shrinkage
from benchmarks.sweep.data import moderate_alpha, problems, weights
from benchmarks.timing import milliseconds, quickly

_SIZE = 10
_WORTH_EVERY_INPUT = 0.3  # Seconds. Slower calls spend next to nothing on their input.


class Case(NamedTuple):
    """`function(*before, X, *after, **options)`, and a peer on centred data, if there is one."""

    function: Callable
    after: tuple
    options: dict = {}  # noqa: RUF012
    peer: Callable | None = None
    before: tuple = ()

    def seconds(self, X, **more):
        return quickly(lambda: self.function(*self.before, X, *self.after, **self.options, **more))


def _regressions(X, y):
    dense, alpha = not sparse.issparse(X), moderate_alpha(X, y)
    centred, rest = X - X.mean(axis=0) if dense else X, y - y.mean()
    grid, most = alpha * np.geomspace(20, 0.2, 100), min(50, X.shape[1])

    def peer(function, **options):
        return (lambda: function(centred, rest, **options)) if dense else None

    lstsq = peer(linalg.lstsq, lapack_driver="gelsy", check_finite=False)
    yield Case(shrinkage.least_squares, (y,), {}, lstsq)
    ridge = linear_model.RidgeCV(np.geomspace(1e4, 1e-2, 100))
    yield Case(shrinkage.ridge_path, (y,), {"alphas": ridge.alphas}, peer(ridge.fit))
    for options in ({"alphas": grid}, {"alphas": grid, "l1_ratio": 0.5}):
        enet = peer(linear_model.enet_path, **{"l1_ratio": 1.0} | options)
        yield Case(shrinkage.lasso_path, (y,), options, enet)
    knots = peer(linear_model.lars_path, method="lasso", alpha_min=alpha / 5, max_iter=10**5)
    yield Case(shrinkage.lars_path, (y,), {"min_alpha": alpha / 5}, knots)
    omp = peer(linear_model.orthogonal_mp, n_nonzero_coefs=most, return_path=True)
    yield Case(shrinkage.omp_path, (y,), {"max_size": most}, omp)
    yield Case(shrinkage.stepwise_path, (y,), {"max_size": most})
    yield Case(shrinkage.subset_path, (y,), {"max_size": _SIZE, "time_limit": 0})
    yield Case(shrinkage.l0_path, (y,), {"alphas": y.var() * np.array([0.01]), "time_limit": 0})
    for q in (0.5, 1.5):
        yield Case(shrinkage.bridge_path, (y,), {"q": q, "alphas": 20})
    model = shrinkage.lasso_path(X, y, alphas=[alpha])[0]
    yield Case(shrinkage.basis_pursuit, (y,), {"delta": np.sqrt(3 * model.rss)})
    yield Case(model.predict, ())
    yield Case(shrinkage.certify, (y, model.coef, alpha))
    for function in (shrinkage.cross_validate, shrinkage.stability_selection):
        yield Case(function, (y,), before=(shrinkage.lasso_path,))
    if X.shape[1] <= X.shape[0]:
        yield Case(shrinkage.moments, (y,), {}, peer(lambda X, y: np.cov(X.T, y)))


def _others(X, y):
    coef = shrinkage.omp_path(X, y, max_size=_SIZE)[-1].coef
    alpha, signs = moderate_alpha(X, y), np.sign(coef)
    yield Case(shrinkage.irrepresentable, (signs,))
    yield Case(shrinkage.witness, (y, signs, alpha))
    yield Case(shrinkage.alpha_window, (y, signs))
    yield Case(shrinkage.recovery_probability, (coef, y.std() / 10))
    yield Case(shrinkage.low_rank, (5,), {}, lambda: svds(X, 5))
    if not sparse.issparse(X):
        yield Case(shrinkage.rows_needed, (coef, y.std() / 10))
        yield Case(shrinkage.robust_pca, ())


def _variants(case, inputs, y):
    """The seconds under each other input and option."""
    (_, X), *others = inputs.items()
    found = {kind: case.seconds(each) for kind, each in others}
    accepted = inspect.signature(case.function).parameters
    options = {"fit_intercept": False, "standardize": True, "sample_weight": weights(y)}
    for name, value in options.items():
        if name in accepted and "delta" not in case.options:  # That delta could be out of reach.
            found[name] = case.seconds(X, **{name: value})
    return found


def sweep_functions(names, seed):
    """Each function on a C-ordered or CSR X, and its slowest other input or option"""
    yield ["Data", "Function", "ms", "Passes", "Peer's time over ours", "Slowest", "Its ms"]
    for label, inputs, y in problems(seed):
        X = next(iter(inputs.values()))
        one_pass = quickly(lambda X=X, y=y: y @ X)
        for case in (*_regressions(X, y), *_others(X, y)):
            with warnings.catch_warnings(action="ignore"):
                ours = case.seconds(X)
                others = _variants(case, inputs, y) if ours < _WORTH_EVERY_INPUT else {"": ours}
                peer = f"{quickly(case.peer) / ours:.1f}×" if case.peer else ""
            shown = [f"{k}={v}" for k, v in case.options.items() if k in ("q", "l1_ratio")]
            name, worst = (
                f"`{case.function.__name__}({''.join(shown)})`",
                max(others, key=others.get),
            )
            times = milliseconds(ours), f"{ours / one_pass:,.0f}", peer
            yield [label, name, *times, worst, milliseconds(others[worst])]
