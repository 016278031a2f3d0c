"""Judge any library's coefficients. Nothing here uses shrinkage."""

import numpy as np


def worst_gap(X, y, alphas, coefs, l1_ratio=1.0):
    """The largest duality gap of the rows of `coefs`, over the objective of the empty model.

    The dual point is the residual, shrunk until it is feasible. The elastic net is treated as a
    lasso with extra rows.
    """
    n, worst = len(y), 0.0
    for alpha, coef in zip(alphas, coefs, strict=True):
        l1, l2 = n * alpha * l1_ratio, n * alpha * (1 - l1_ratio)
        residual = y - X @ coef
        squares = residual @ residual + l2 * (coef @ coef)
        shrink = l1 / max(l1, np.abs(residual @ X - l2 * coef).max())
        objective = squares / 2 + l1 * np.abs(coef).sum()
        bound = shrink * (residual @ y) - shrink**2 * squares / 2
        worst = max(worst, (objective - bound) / (y @ y / 2))
    return worst
