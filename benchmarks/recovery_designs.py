"""Designs whose true columns are known, and recovery counted by real lasso fits."""

import math

import numpy as np

import shrinkage


def zhao_yu(seed, coef=(2, 3, 0), rows=1000):
    """Zhao and Yu (2006): x₃ = ⅔x₁ + ⅔x₂ + ⅓e."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, 3))
    X[:, 2] = X @ [2 / 3, 2 / 3, 1 / 3]
    return X, X @ coef + random.standard_normal(rows)


def leading(columns, values):
    """Coefficients that start with `values`, and are zero after."""
    return np.pad(np.asarray(values, float), (0, columns - len(values)))


def gaussian(seed, rows, coef, sigma=1.0, correlation=0.0):
    """Columns of unit variance, every pair with the same correlation."""
    random = np.random.default_rng(seed)
    X = math.sqrt(1 - correlation) * random.standard_normal((rows, len(coef)))
    X += math.sqrt(correlation) * random.standard_normal((rows, 1))
    return X, X @ coef + sigma * random.standard_normal(rows)


def duplicated_signal(seed, blur=0.0):
    """Three unit signals among 50 columns. The last column repeats the first, up to `blur`."""
    X, y = gaussian(seed, 200, leading(50, [1, 1, 1]))
    X[:, -1] = X[:, 0] + blur * X[:, -1]
    return X, y


def wainwright(seed, columns, theta):
    """Wainwright (2009): X, y, the coefficients and the penalty, at θ times the threshold."""
    size, sigma = math.ceil(0.4 * columns**0.75), 0.5
    rows = round(theta * 2 * size * math.log(columns - size))
    coef = leading(columns, np.random.default_rng([seed, 1]).choice([-0.5, 0.5], size))
    alpha = math.sqrt(2 * sigma**2 * math.log(size) * math.log(columns - size) / rows)
    return *gaussian(seed, rows, coef, sigma), coef, alpha


def recovered(X, y, coef, alphas, **options):
    """For each penalty, whether the lasso's fit has the signs of `coef`."""
    fitted = shrinkage.lasso_path(X, y, alphas=alphas, **options).coefs
    return (np.sign(fitted) == np.sign(coef)).all(axis=1)
