"""The bridge penalty w·|b|^q, for q other than 0, 1 and 2: one coordinate's optimum, and the proof.

For q > 1 the residual bounds the optimum, as for the lasso: the gap is Σ [h(b) + h*(g) − b·g].
Under a tiny penalty, h* magnifies the rounding of g. If the columns are independent, the dual point
can then move until that column's term is zero, at a cost that the least eigenvalue bounds.
"""

import math

import numpy as np

from shrinkage.numerics.arrays import Floats
from shrinkage.numerics.jit import kernel, large_subroutine


def thresholds(squares: Floats, weights: Floats, q: float) -> Floats:
    """For q < 1: the gradient past which a column of that squared length leaves zero.

    This is the rule of Marjanovic and Solo (2012).
    """
    jumps = (2 * (1 - q) * weights) ** (1 / (2 - q)) * squares ** ((1 - q) / (2 - q))
    return jumps * (2 - q) / (2 * (1 - q))


@large_subroutine
def shrunken(target: float, weight: float, q: float) -> float:
    """The non-zero local minimum of (b − target)²/2 + weight·|b|^q, given that there is one.

    Newton's method on log b, where the equation is convex, comes down to it without overshooting.
    """
    size = b = abs(target)
    if weight == 0 or size == 0:
        return target
    if q > 1:
        b = min(size, math.exp((math.log(size) - math.log(weight * q)) / (q - 1)))
    for _ in range(100):
        if b < 1e-290:
            return 0.0
        slope = weight * q * b ** (q - 1)
        step = math.log((b + slope) / size) * (b + slope) / (b + (q - 1) * slope)
        b *= math.exp(-step)
        if not abs(step) > 1e-9:
            break
    return math.copysign(b, target)


@kernel
def measure(
    coefs: Floats,
    gradients: Floats,
    norms: Floats,
    alphas: Floats,
    factors: Floats,
    q: float,
    floors: Floats,
    stiffness: float,
) -> Floats:
    """Rows with an entry a step: the penalty, the gap (for q > 1), and the worst violation.

    A violation is how far one coordinate would move on its own, times its column's length.
    stiffness: a bound under the least eigenvalue of the Gram matrix of unit columns, or 0.
    """
    out = np.zeros((3, len(alphas)))
    for step in range(len(alphas)):
        for j in range(len(norms)):
            coef, gradient, weight = coefs[step, j], gradients[step, j], alphas[step] * factors[j]
            if norms[j] == 0 or (q < 1 and coef == 0):
                continue
            penalty, square = weight * abs(coef) ** q, norms[j] * norms[j]
            move = shrunken(coef + gradient / square, weight / square, q) - coef
            out[0, step] += penalty
            out[2, step] = max(out[2, step], abs(move) * norms[j] - floors[step])
            if q > 1:
                # The term is convex in the gradient, so it is largest at an end of its rounding.
                worst, noise = 0.0, floors[step] * norms[j]
                for pull in (gradient - noise, gradient + noise):
                    balanced = (abs(pull) / (weight * q)) ** (1 / (q - 1))
                    conjugate = (1 - 1 / q) * abs(pull) * balanced
                    worst = max(worst, penalty + conjugate - coef * pull)
                slope = math.copysign(weight * q * abs(coef) ** (q - 1), coef)
                moved = (abs(gradient - slope) + noise) ** 2 / (2 * stiffness * square)
                out[1, step] += moved if moved < worst else worst
    return out
