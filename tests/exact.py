"""A differential search against optima found by brute force in exact rational arithmetic.

The tests run a few seeds. For a long search: python tests/search.py exact FIRST LAST
"""

import decimal
import itertools
import math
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


def root(square):
    return Fraction(math.isqrt(int(square * 4**400)), 2**400)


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

    def _faces(self, choices, size=np.inf):
        for S, found in self.subsets:
            for signs in itertools.product(choices, repeat=len(S)) if 0 < len(S) <= size else ():
                yield S, found, np.array(signs, object)

    def least(self, l1=0.0, price=0.0, size=np.inf, positive=False):
        values = [self.null]
        for S, found, signs in self._faces([1] if positive or not l1 else [1, -1], size):
            pulls = self.products[S] - Fraction(l1) * signs
            coef = found @ pulls
            if not (l1 or positive) or (coef * signs >= 0).all():
                values.append(self.null - coef @ pulls + 2 * Fraction(price) * len(S))
        return min(values)

    def least_norm(self, loss):
        """The least ‖b‖₁ with RSS/n ≤ loss."""
        norms = [0] if self.null <= loss else []
        for S, found, signs in self._faces([1, -1]):
            full, slope = found @ self.products[S], found @ signs
            if (spare := loss - self.null + full @ self.products[S]) >= 0:
                norms.append(np.abs(full - root(spare / (slope @ signs)) * slope).sum())
        return min(norms)

    def bridge_excess(self, coef, alpha, q):
        """How far Newton's method, with 60 digits, can lower the objective from `coef`."""
        with decimal.localcontext(prec=60):
            rounded = np.vectorize(lambda x: decimal.Decimal(x.numerator) / x.denominator, "O")
            gram, products, coef = map(rounded, (self.gram, self.products, exactly(coef)))
            alpha, q = decimal.Decimal(alpha), decimal.Decimal(q)

            def value(b):
                return b @ (gram @ b - 2 * products) + 2 * alpha * (np.abs(b) ** q).sum()

            start = best = value(coef)
            for _ in range(8):
                bends = alpha * q * (np.abs(coef) + decimal.Decimal("1e-300")) ** (q - 2)
                found = inverse(gram + np.diag(max(q - 1, 1) * bends))
                step = (
                    0 * coef if found is None else found @ (products - gram @ coef - bends * coef)
                )
                trials = ((value(coef + step / 4**k), k) for k in range(6))
                best, k = next((each for each in trials if each[0] < best), (best, None))
                if k is None:
                    break
                coef = coef + step / 4**k
        return Fraction(start - best)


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
    length = np.linalg.norm(shrinkage.ridge_path(X, y, alphas=[n * ridge])[0].coef)
    model = shrinkage.ridge_path(X, y, budgets=[length])[0]
    if model.alpha < np.inf:
        yield "ridge budget", model, model.alpha / n, {}


def excesses(seed):
    """Each fit's name and certificate, and how far it truly is above the optimum."""
    X, y = hard_problem(seed)
    random, problems = np.random.default_rng(seed), {0: Exact(X, y)}
    plain = problems[0]
    for name, model, ridge, rest in fits(X, y, random):
        exact = problems[ridge] = problems.get(ridge) or Exact(X, y, ridge)
        own = exact.value(model.coef, rest.get("l1", 0), rest.get("price", 0))
        yield name, model.certificate, (own - exact.least(**rest)) / (exact.null or 1)

    q = random.choice([0.3, 0.8, 1.05, 1.5, 3])
    path = shrinkage.bridge_path(X, y, q=q, alphas=5)
    alpha = path.alphas[0] * 10 ** -random.uniform(0, 16)
    for model in (path[-1], shrinkage.bridge_path(X, y, q=q, alphas=[alpha])[0]):
        excess = plain.bridge_excess(model.coef, model.alpha, q)
        yield f"bridge at q = {q}", model.certificate, excess / (plain.null or 1)

    least = plain.least()
    for share in (0, 10 ** -random.uniform(0, 12)):
        delta = math.sqrt(len(y) * (least + Fraction(share) * (plain.null - least)))
        try:
            model = shrinkage.basis_pursuit(X, y, delta=delta)
        except shrinkage.InputError:  # Rounding put delta out of reach.
            continue
        # Near the least residual, the norm moves by the square root of any rounding in delta.
        rounding = 1e-14 * np.linalg.norm(np.abs(y) + np.abs(X) @ np.abs(model.coef))
        own, surely = plain.value(model.coef), Fraction(max(delta - rounding, 0)) ** 2 / len(y)
        if norm := Fraction(np.abs(model.coef).sum()):
            yield (
                "basis pursuit",
                model.certificate,
                1 - plain.least_norm(max(least, surely)) / norm,
            )
        beyond = own - Fraction(delta) ** 2 / len(y)
        yield "basis pursuit's residual", model.certificate, beyond / (plain.null or 1)
