"""Column means and variances, and the centring and scaling that follow from them."""

import math

import numpy as np

from shrinkage.numerics.arrays import EPS, Floats
from shrinkage.numerics.jit import kernel

# A column whose spread is below this share of its mean differs from a constant only by rounding.
CONSTANT = 2 * EPS
# Outside this range of magnitudes, products of squares overflow or underflow.
LARGEST, SMALLEST = 1e70, 1e-70


@kernel
def describe_response(
    y: Floats, shares: Floats, pivot: int, fit_intercept: bool
) -> tuple[Floats, Floats, float, float, float]:
    """y less its mean; the weighted response; and the mean's offset, the variance and a remainder.

    The mean is y[pivot] + offset. The remainder is the weighted sum of the first vector.
    """
    centred, response = np.empty(len(y)), np.empty(len(y))
    offset = variance = remainder = 0.0
    for i in range(len(y)):
        centred[i] = y[i] - y[pivot]
        offset += shares[i] * centred[i]
    for i in range(len(y)):
        centred[i] -= offset
        variance += shares[i] * centred[i] * centred[i]
        remainder += shares[i] * centred[i]
        response[i] = math.sqrt(shares[i]) * (centred[i] if fit_intercept else y[i])
    return centred, response, offset, variance, remainder


@kernel
def choose_scaling(
    sums: Floats, y_mean: float, y_remainder: float, fit_intercept: bool, standardize: bool
) -> tuple[Floats, int]:
    """Rows of centres, multipliers, lengths and products with y; and an unusable column, or −1.

    `sums` has rows: an origin, and the means of d, d² and d·(y − ȳ), for d = x − origin.
    """
    out = np.empty((4, sums.shape[1]))
    unusable = -1
    for j in range(sums.shape[1] - 1, -1, -1):
        offset = sums[1, j]
        mean = sums[0, j] + offset
        variance = max(sums[2, j] - offset * offset, 0.0)
        product = sums[3, j] - offset * y_remainder
        spread = math.sqrt(variance)
        size = abs(mean) + spread
        if not (sums[2, j] < np.inf and size < LARGEST) or 0 < size < SMALLEST:
            unusable = j
        if spread <= CONSTANT * abs(mean):
            spread = variance = product = 0.0
        length = spread if fit_intercept else math.sqrt(variance + mean * mean)
        multiplier = 0.0 if length == 0 else 1.0
        if standardize and length > 0:
            multiplier = 1 / (spread if spread > 0 else length)
        out[0, j] = mean if fit_intercept else 0.0
        out[1, j] = multiplier
        out[2, j] = length * multiplier
        out[3, j] = (product if fit_intercept else product + mean * y_mean) * multiplier
    return out, unusable
