"""Slow, plain twins of the solvers. Nothing here uses shrinkage."""

import itertools

import cvxpy as cp
import numpy as np


def regression(seed, n, p, noise=0.5, correlation=0.5):
    random = np.random.default_rng(seed)
    X = (
        random.normal(size=(n, p))
        + correlation * random.normal(size=(n, 1))
        + random.normal(size=p)
    )
    return X, 1 + X[:, :3] @ [2, -1.5, 1][:p] + noise * random.normal(size=n)


def spectra(seed, n, p):
    """Mixtures of smooth peaks, so that each column has hundreds of near copies."""
    random = np.random.default_rng(seed)
    peaks = np.exp(-(((np.linspace(0, 1, p) - random.random((30, 1))) / 0.03) ** 2))
    X = random.random((n, 30)) @ peaks + 1e-3 * random.normal(size=(n, p))
    return X, X[:, :: p // 6][:, :6] @ random.normal(size=6) + 0.1 * random.normal(size=n)


class ElasticNetProblem:
    """The objective as the docs state it, on explicitly centred and scaled data."""

    def __init__(
        self,
        X,
        y,
        l1_ratio=1.0,
        penalty_factor=None,
        positive=False,
        fit_intercept=True,
        standardize=False,
        sample_weight=None,
    ):
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        self.shares = weights / weights.sum()
        self.X, self.y, self.l1_ratio, self.positive = X, y, l1_ratio, positive
        self.fit_intercept = fit_intercept
        self.factors = np.ones(X.shape[1]) if penalty_factor is None else np.array(penalty_factor)
        self.scales = np.ones(X.shape[1])
        if standardize:
            spread = np.sqrt(self.shares @ (X - self.shares @ X) ** 2)
            self.scales = np.where(spread > 1e-12, spread, np.abs(X[weights.argmax()]))
        self.null = self.shares @ (y - fit_intercept * self.shares @ y) ** 2 / 2

    def objective(self, alpha, coef, intercept):
        scaled = coef * self.scales
        penalty = self.l1_ratio * np.abs(scaled) + (1 - self.l1_ratio) * scaled**2 / 2
        residual = self.y - intercept - self.X @ coef
        return self.shares @ residual**2 / 2 + alpha * self.factors @ penalty

    def violation(self, alpha, coef, intercept):
        """The worst violation of the optimality conditions, over alpha."""
        residual = self.shares * (self.y - intercept - self.X @ coef)
        gradient = residual @ self.X / np.where(self.scales > 0, self.scales, 1)
        gradient -= alpha * (1 - self.l1_ratio) * self.factors * coef * self.scales
        threshold = alpha * self.l1_ratio * self.factors
        idle = (gradient if self.positive else np.abs(gradient)) - threshold
        worst = np.where(coef != 0, np.abs(gradient - threshold * np.sign(coef)), idle).max()
        return max(worst, self.fit_intercept * abs(residual.sum()), 0) / alpha

    def solve(self, alpha):
        coef, intercept = cp.Variable(self.X.shape[1], nonneg=self.positive), cp.Variable()
        residual = self.y - self.fit_intercept * intercept - self.X @ coef
        scaled = cp.multiply(self.scales, coef)
        penalty = self.l1_ratio * cp.abs(scaled) + (1 - self.l1_ratio) * cp.square(scaled) / 2
        loss = self.shares @ cp.square(residual) / 2
        accuracy = {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11}
        cp.Problem(cp.Minimize(loss + alpha * self.factors @ penalty)).solve("CLARABEL", **accuracy)
        return coef.value, float(intercept.value) if self.fit_intercept else 0.0


def assert_optimal(X, y, path, **options):
    """Every step claims optimality, and meets the conditions that prove it."""
    problem = ElasticNetProblem(X, y, **options)
    for model in path:
        assert model.certificate.status == "optimal"
        assert model.certificate.gap <= 1e-9
        assert problem.violation(model.alpha, model.coef, model.intercept) <= 2e-6
        assert not options.get("positive") or model.coef.min() >= 0


def ridge(X, y, alpha, penalty_factor=1.0, fit_intercept=True, sample_weight=None):
    """The intercept and coefficients, by least squares on extra rows."""
    n, p = X.shape
    roots = np.sqrt(np.ones(n) if sample_weight is None else sample_weight)
    top = roots[:, None] * np.column_stack([np.full(n, float(fit_intercept)), X])
    bottom = np.column_stack([np.zeros(p), np.diag(np.sqrt(alpha * penalty_factor * np.ones(p)))])
    stacked = np.vstack([top, bottom])
    lengths = np.linalg.norm(stacked, axis=0).clip(1e-300)
    solution = np.linalg.lstsq(stacked / lengths, np.r_[roots * y, np.zeros(p)])[0] / lengths
    return fit_intercept * solution[0], solution[1:]


def ridge_leave_one_out(X, y, alpha, sample_weight=None, **options):
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    errors = []
    for row in range(len(y)):
        others = weights * (np.arange(len(y)) != row)
        intercept, coef = ridge(X, y, alpha, sample_weight=others, **options)
        errors.append((y[row] - intercept - X[row] @ coef) ** 2)
    return np.average(errors, weights=weights)


def awkward(seed, most_columns=13):
    """Small data with ties, dependent or nearly dependent columns, or wild units, by the seed."""
    random = np.random.default_rng(seed)
    n, p, kind = random.choice([5, 9, 14, 30, 80]), random.integers(1, most_columns + 1), seed % 7
    X = random.normal(size=(n, p)) + random.choice([0, 1, 5]) * random.normal(size=(n, 1))
    hidden = 0.0
    if kind == 1:
        X = random.integers(-1, 2, (n, p)) * 1.0
    if p > 3:
        a, b, c, d = random.permutation(p)[:4]
        if kind in (2, 3):
            difference = random.normal(size=n)
            X[:, a] = X[:, b] + (kind == 3) * X[:, c] + 10.0 ** -random.integers(2, 8) * difference
            hidden = difference * random.choice([0, 3])
        if kind == 4:
            X[:, a], X[:, c] = 2 * X[:, b], X[:, b] - X[:, d]
    if kind == 5:
        X = random.uniform(1, 3, (n, 1)) ** np.arange(1, min(p, 7) + 1)
    coef = random.normal(size=X.shape[1]) * (random.random(X.shape[1]) < 0.5)
    y = X @ coef + hidden + random.choice([0, 1e-4, 0.1, 2, 2]) * random.normal(size=n)
    if kind == 6:
        X = X * 10.0 ** random.integers(-8, 8, p)
    return X, np.round(y) if kind == 1 else y


class Selections:
    """Least squares on subsets of centred columns, one SVD each. Values are RSS + ridge·‖b‖²."""

    def __init__(self, X, y, ridge=0.0):
        self.p = X.shape[1]
        X = np.vstack([X - X.mean(axis=0), np.diag(np.sqrt(ridge * np.ones(self.p)))])
        self.X = X / np.linalg.norm(X, axis=0).clip(1e-300)
        self.y = np.r_[y - y.mean(), np.zeros(self.p)]
        self.null = self.y @ self.y

    def residual(self, columns):
        left, singular, _ = np.linalg.svd(self.X[:, list(columns)], full_matrices=False)
        left = left[:, singular > 1e-12]
        return self.y - left @ (left.T @ self.y)

    def rss(self, columns):
        return np.square(self.residual(columns)).sum()

    def best(self, size, keep=()):
        others = [j for j in range(self.p) if j not in keep]
        return min(self.rss([*keep, *more]) for more in itertools.combinations(others, size))

    def all_subsets(self):
        """Each subset as a mask, and its value."""
        masks = np.array(list(itertools.product([False, True], repeat=self.p)))
        return masks, np.array([self.rss(np.flatnonzero(mask)) for mask in masks])
