"""A differential search against cvxpy, on problems too large for brute force.

cvxpy is inexact on such data, but any point that it finds refutes a claim that it beats.
The tests run a few seeds. For a long search: python tests/search.py rivals FIRST LAST
"""

import cvxpy as cp
import numpy as np
from scipy import sparse

import shrinkage

_ACCURACY = {"tol_gap_abs": 1e-13, "tol_gap_rel": 1e-13, "tol_feas": 1e-13}


def hard_matrix(random, n, p, kind):
    """Conditioned up to 1e12, smooth, tied, repeated, nearly repeated, or mostly zero."""
    X = random.normal(size=(n, p))
    if kind == 0:
        left, _, right = np.linalg.svd(X, full_matrices=False)
        return left * np.geomspace(1, 10 ** -random.uniform(2, 12), len(right)) @ right
    if kind == 1:
        distances = random.random((n, 1)) - random.random(p)
        return np.exp(-np.square(distances) * 10 ** random.uniform(0, 3))
    if kind == 2:
        return random.integers(-1, 2, (n, p)) * 1.0
    if kind in (3, 4):
        twins = X[:, random.integers(1 + p // 3, size=p)] * random.choice([1, -1, 2], p)
        return twins + (kind == 4) * 10 ** -random.uniform(3, 12) * X
    return (random.random((n, p)) < 0.1) * random.choice([1.0, 1.0, 3.0], (n, p))


def hard_regression(seed):
    random = np.random.default_rng(seed)
    n, p = random.choice([(25, 12), (120, 40), (30, 30), (15, 90), (20, 900)])
    X = hard_matrix(random, n, p, seed % 6)
    y = X[:, :4] @ random.normal(size=4) / (X.std() or 1)
    y += random.choice([0, 1e-5, 0.3, 0.3]) * random.normal(size=n)
    X = X * 2.0 ** (random.integers(-20, 20, p) * (random.random() < 0.25))
    options = {"fit_intercept": random.random() < 0.7, "standardize": random.random() < 0.3}
    if random.random() < 0.3:
        options["sample_weight"] = random.choice([0, 1e-4, 1, 1, 1, 7], n) + (np.arange(n) < 2)
    if random.random() < 0.3:
        options["penalty_factor"] = random.choice([1e-3, 1, 1, 5], p) * (np.arange(p) != 1)
    return X, np.round(y) if seed % 6 == 2 else y, options


class Rival:
    """RSS/2n + Σ f·(weight·|b|^q for each term), on centred data and in extended precision."""

    def __init__(self, X, y, fit_intercept, standardize, sample_weight=None, penalty_factor=None):
        shares = np.longdouble(np.ones(len(y)) if sample_weight is None else sample_weight)
        shares /= shares.sum()
        self.factors = np.ones(X.shape[1]) if penalty_factor is None else penalty_factor
        X, y, origin = np.longdouble(X), np.longdouble(y), shares.argmax()
        centred = X - X[origin] - shares @ (X - X[origin])
        spread = np.sqrt(shares @ np.square(centred))
        self.scales = np.where(spread > 0, spread, np.abs(X[origin])) ** standardize
        self.X = np.sqrt(shares)[:, None] * (centred if fit_intercept else X)
        self.y = np.sqrt(shares) * (
            y - y[origin] - shares @ (y - y[origin]) if fit_intercept else y
        )
        self.null = self.y @ self.y / 2

    def value(self, coef, terms):
        penalty = sum(weight * np.abs(coef * self.scales) ** q for q, weight in terms.items())
        return np.square(self.y - self.X @ coef).sum() / 2 + self.factors @ penalty

    def excess(self, coef, terms, positive=False):
        """How much cvxpy improves on `coef`. It solves for the change, to keep its digits."""
        lengths, unit = np.linalg.norm(self.X, axis=0), np.sqrt(self.null)
        units, change = np.float64(unit / np.where(lengths, lengths, 1)), cp.Variable(len(coef))
        residual = np.float64((self.y - self.X @ coef) / unit)
        objective = cp.sum_squares(residual - np.float64(self.X * units / unit) @ change) / 2
        for q, weight in terms.items():
            weights = np.float64(self.factors * weight * (units * self.scales) ** q / self.null)
            objective += weights @ cp.power(cp.abs(coef / units + change), q)
        limits = [coef / units + change >= 0] * positive
        try:
            cp.Problem(cp.Minimize(objective), limits).solve("CLARABEL", **_ACCURACY)
            rival = coef + np.longdouble(units * change.value)
        except (cp.SolverError, TypeError):
            return 0.0
        rival = rival.clip(0 if positive else -np.inf)
        return (self.value(coef, terms) - self.value(rival, terms)) / self.null


def regression_excesses(seed):
    X, y, options = hard_regression(seed)
    rival, random = Rival(X, y, **options), np.random.default_rng(seed)
    if not rival.null:
        return
    X = sparse.csc_array(X) if random.random() < 0.3 else X
    step, positive = random.integers(20), random.random() < 0.3
    for ratio in (1, random.choice([0.999, 0.5, 0.01])):
        own = options | {"l1_ratio": ratio, "positive": positive}
        path = shrinkage.lasso_path(X, y, alphas=20, depth=10 ** -random.uniform(1, 10), **own)
        for model in (path[-1], shrinkage.lasso_path(X, y, alphas=[path.alphas[step]], **own)[0]):
            terms = {1: model.alpha * ratio, 2: model.alpha * (1 - ratio) / 2}
            excess = rival.excess(model.coef, terms, positive)
            yield f"lasso at l1_ratio {ratio}", model.certificate, excess
    path = shrinkage.lars_path(X, y, positive=positive, **options)
    for model in (path[len(path) // 2], path[max(len(path) - 2, 0)]):
        yield "lars", model.certificate, rival.excess(model.coef, {1: model.alpha}, positive)
    n = np.sum(options.get("sample_weight", len(y)))
    path = shrinkage.ridge_path(X, y, alphas=20, **options)
    alone = shrinkage.ridge_path(X, y, alphas=[path.alphas[step]], **options)
    for model in (path[-1], alone[0]):
        yield "ridge", model.certificate, rival.excess(model.coef, {2: model.alpha / n / 2})
    q = random.choice([1.125, 1.5, 3])
    path = shrinkage.bridge_path(X, y, q=q, alphas=20, **options)
    model = path[min(step, len(path) - 1)]
    yield f"bridge at q = {q}", model.certificate, rival.excess(model.coef, {q: model.alpha})


def decomposition_excesses(seed):
    random = np.random.default_rng(seed)
    rows, columns = random.choice([2, 4, 9, 14], 2)
    P = hard_matrix(random, rows, columns, seed % 6)
    P += (random.random(P.shape) < 0.1) * random.choice([0, 3, 1e6]) + random.choice([0, 0, 1e6])
    P *= 2.0 ** (random.integers(-20, 20, columns) * (random.random() < 0.25))
    seen = random.random(P.shape) >= random.choice([0, 0.3])
    P[0, 0], seen[0, 0] = P[0, 0] or 1.0, True
    size, weight = np.linalg.norm(P * seen), random.choice([0.1, 0.3, 0.9])
    delta = random.choice([0, 10 ** -random.uniform(0.1, 9)])
    given = np.where(seen, P, np.nan)
    parts = shrinkage.robust_pca(given, delta * size, sparsity_weight=weight, tol=1e-7)

    def value(L, N):
        """Of L and N, once N is made feasible."""
        N = seen * N * min(1, delta / (np.linalg.norm(seen * N) or 1))
        return np.linalg.norm(L, "nuc") + weight * np.abs(seen * (P / size - L - N)).sum()

    L, N = cp.Variable(P.shape), cp.Variable(P.shape)
    objective = cp.normNuc(L) + weight * cp.sum(cp.abs(cp.multiply(seen, P / size - L - N)))
    try:
        cp.Problem(cp.Minimize(objective), [cp.norm(N, "fro") <= delta]).solve("CLARABEL")
    except cp.SolverError:
        return
    own = value(parts.low_rank / size, (P - parts.low_rank - parts.sparse) / size)
    yield "robust pca", parts.certificate, 1 - value(L.value, N.value) / own


def excesses(seed):
    """Each fit's name and certificate, and at least how far it is above the optimum."""
    yield from regression_excesses(seed)
    yield from decomposition_excesses(seed)
