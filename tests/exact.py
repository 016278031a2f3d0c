"""A differential search against optima found by brute force in exact rational arithmetic.

The tests run a few seeds. For a long search: python tests/exact.py FIRST LAST
"""

import itertools
import sys
import warnings
from fractions import Fraction

import numpy as np

import shrinkage

exactly = np.vectorize(Fraction, otypes=[object])


def hard_problem(seed):
    """Up to five columns: conditioned up to 1e12, tied, repeated, badly scaled or offset."""
    random = np.random.default_rng(seed)
    n, p, kind = random.choice([4, 6, 12, 30]), random.integers(2, 6), seed % 6
    X = random.normal(size=(n, p))
    if kind in (0, 1):
        left, _, right = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
        singular = np.geomspace(1, 10 ** -random.uniform(2, 12), len(right))
        X = left * (singular if kind else np.r_[np.ones(len(right) - 1), singular[-1]]) @ right
    elif kind == 2:
        X = random.integers(-1, 2, (n, p)) * 1.0
    elif kind == 3:
        X[:, -1] = random.choice([1, -2]) * X[:, 0]
    if kind == 4 or random.random() < 0.2:
        X = X * 2.0 ** random.integers(-20, 20, p)
    y = X @ (random.normal(size=p) / np.abs(X).max(axis=0).clip(1e-30))
    y += random.choice([0, 1e-6, 0.1, 1, 1]) * random.normal(size=n)
    return X + 1e6 * (kind == 5), np.round(y) if kind == 2 else y * 10.0 ** random.integers(-6, 6)


def inverse(matrix):
    """By Gauss–Jordan elimination, for a semidefinite matrix. None if it is singular."""
    rows = np.hstack([matrix, np.eye(len(matrix), dtype=int).astype(object)])
    for i in range(len(rows)):
        if not rows[i, i]:
            return None
        pivot = rows[i] / rows[i, i]
        rows = rows - np.outer(rows[:, i], pivot)
        rows[i] = pivot
    return rows[:, len(rows) :]


class Exact:
    """RSS/n + ridge·‖b‖² + 2·l1·‖b‖₁ + 2·price·‖b‖₀, at the best intercept."""

    def __init__(self, X, y, ridge=0.0):
        X, y = exactly(X), exactly(y)
        X, y = X - X.sum(axis=0) / len(y), y - y.sum() / len(y)
        self.gram = X.T @ X / len(y) + Fraction(ridge) * np.eye(X.shape[1], dtype=int)
        self.products, self.null = y @ X / len(y), y @ y / len(y)
        masks = itertools.product([False, True], repeat=X.shape[1])
        inverses = ((S, inverse(self.gram[np.ix_(S, S)])) for S in map(np.flatnonzero, masks))
        self.subsets = [(S, found) for S, found in inverses if found is not None]

    def value(self, coef, l1=0.0, price=0.0):
        coef = exactly(coef)
        penalty = Fraction(l1) * np.abs(coef).sum() + Fraction(price) * np.count_nonzero(coef)
        return self.null + coef @ (self.gram @ coef - 2 * self.products) + 2 * penalty

    def least(self, l1=0.0, price=0.0, size=np.inf, positive=False):
        values = [self.null]
        for S, found in self.subsets:
            choices = [1] if positive or not l1 else [1, -1]
            for signs in itertools.product(choices, repeat=len(S)) if 0 < len(S) <= size else ():
                pulls = self.products[S] - Fraction(l1) * np.array(signs, object)
                coef = found @ pulls
                if not (l1 or positive) or (coef * signs >= 0).all():
                    values.append(self.null - coef @ pulls + 2 * Fraction(price) * len(S))
        return min(values)


def fits(X, y, random):
    """Each solver's name and model, with its ridge and the rest of its problem."""
    n, centred = len(y), X - X.mean(axis=0)
    alpha = (np.abs(y @ centred).max() / n or 1.0) * 10 ** -random.uniform(0, 13)
    ridge = np.square(centred).max() * 10 ** -random.uniform(0, 26)
    price = y.var() * 10 ** -random.uniform(0, 6)
    yield "least squares", shrinkage.least_squares(X, y), 0, {}
    yield "ridge", shrinkage.ridge_path(X, y, alphas=[n * ridge])[0], ridge, {}
    yield "lasso", shrinkage.lasso_path(X, y, alphas=[alpha])[0], 0, {"l1": alpha}
    model = shrinkage.lasso_path(X, y, alphas=[alpha], positive=True)[0]
    yield "positive lasso", model, 0, {"l1": alpha, "positive": True}
    model = shrinkage.lasso_path(X, y, alphas=[alpha], l1_ratio=0.5)[0]
    yield "elastic net", model, alpha / 2, {"l1": alpha / 2}
    path = shrinkage.lars_path(X, y)
    for model in (path.at(alpha=alpha), path[len(path) // 2], path[-1]):
        yield "lars", model, 0, {"l1": model.alpha}
    model = path.at(budget=random.random() * path.budgets[-1])
    yield "budget", model, 0, {"l1": model.alpha}
    for model in shrinkage.subset_path(X, y):
        yield "best subset", model, 0, {"size": model.size}
    for gamma in (0, ridge):
        model = shrinkage.l0_path(X, y, alphas=[price], ridge=gamma / 2)[0]
        yield "l0", model, gamma, {"price": price}


def false_claims(seed):
    """The fits that are further above the optimum than their certificates allow."""
    X, y = hard_problem(seed)
    problems, claims = {}, []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", shrinkage.ConvergenceWarning)
        for name, model, ridge, rest in fits(X, y, np.random.default_rng(seed)):
            exact = problems[ridge] = problems.get(ridge) or Exact(X, y, ridge)
            own = exact.value(model.coef, rest.get("l1", 0), rest.get("price", 0))
            excess = float((own - exact.least(**rest)) / (exact.null or 1))
            if not excess <= max(model.certificate.gap, 1e-9) * 1.01:
                claims.append(f"{name}: {excess:.1e} above, but {model.certificate}")
    return claims


if __name__ == "__main__":
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        for claim in false_claims(seed):
            print(seed, claim, flush=True)
