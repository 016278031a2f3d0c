"""The convex bridge on too many columns to factor: Newton's method on the dual, by products with X.

A dual point θ gives the coefficients b whose penalty has the slope Zᵀθ. Their duality gap is then
exactly ‖response − θ − Zb‖²/2, and Newton's method drives that vector to zero.
"""

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics.arrays import Floats, Indices, column_dots, ratio, spans
from shrinkage.numerics.conjugate_gradients import conjugate_gradients
from shrinkage.numerics.lanes import LANES

_SETTLED = 1e-12  # The length of the mismatch, over that of the response.
_FRUITLESS_ROUNDS = 4
_MOST_PRODUCTS = 2000


def dual_newton(
    design: Design, alphas: Floats, q: float, factors: Floats, max_rounds: int
) -> tuple[Floats, Indices]:
    """A row of coefficients of the live columns for each falling α, and the rounds taken."""
    live, response = design.live, design.response[:, None]
    coefs, rounds = np.empty((len(alphas), len(live))), np.empty(len(alphas), np.intp)
    # The start gives no column more than a small part of its own least-squares coefficient.
    pulls = np.abs(design.correlations[live])
    modest = (pulls / design.norms[live] ** 2 / len(live)) ** (q - 1)
    share = ratio(q * factors * modest, pulls)[pulls > 0].min(initial=1 / alphas[0])
    theta_by_alpha = share * response
    for span in spans(len(alphas), LANES):
        slopes = q * np.outer(factors, alphas[span])
        # Scaling θ with α keeps the last coefficients as the start.
        theta, found, rounds[span] = _solve(
            design, theta_by_alpha * alphas[span], slopes, q, max_rounds
        )
        coefs[span], theta_by_alpha = found.T, theta[:, -1:] / alphas[span][-1]
    return coefs, rounds


def _solve(
    design: Design, theta: Floats, slopes: Floats, q: float, max_rounds: int
) -> tuple[Floats, Floats, int]:
    live, response = design.live, design.response[:, None]

    def coefs_at(gradients: Floats) -> Floats:
        return np.copysign((np.abs(gradients) / slopes) ** (1 / (q - 1)), gradients)

    least, fruitless, rounds = np.full(theta.shape[1], np.inf), 0, 0
    while True:
        gradients = design.correlate(theta)[live]
        coefs = coefs_at(gradients)
        mismatch = response - theta - design.times(live, coefs)
        misses = np.sqrt(column_dots(mismatch, mismatch) / design.null_loss)
        unsettled = misses > _SETTLED
        gaining = unsettled & ((misses < least / 2) | (misses > 1e-8))
        fruitless = 0 if gaining.any() else fruitless + 1
        least, rounds = np.minimum(least, misses), rounds + 1
        if not unsettled.any() or fruitless > _FRUITLESS_ROUNDS or rounds > max_rounds:
            return theta, coefs, rounds

        sensitivity = ratio(coefs, gradients) / (q - 1)
        step, _ = conjugate_gradients(
            lambda v, d=sensitivity: v + design.times(live, d * design.correlate(v)[live]),  # type: ignore[misc]
            mismatch * unsettled, np.ones((1, 1)), np.sqrt(misses).clip(1e-4, 0.1), _MOST_PRODUCTS,
        )  # fmt: skip
        # Along the step the dual is concave. A reach will do if its slope there is small.
        turn, squared = design.correlate(step)[live], column_dots(step, step)
        start, reach = column_dots(mismatch, step), np.ones(len(misses))
        low, high = np.zeros(len(misses)), np.full(len(misses), np.inf)
        for _ in range(60):
            with np.errstate(over="ignore", invalid="ignore"):
                moved = column_dots(turn, coefs_at(gradients + reach * turn) - coefs)
            slope = start - reach * squared - moved
            wrong = ~(np.abs(slope) <= start / 4) & (misses > 1e-7)
            if not wrong.any():
                break
            low = np.where(wrong & (slope > 0), reach, low)
            high = np.where(wrong & ~(slope > 0), reach, high)
            reach = np.where(wrong, np.where(high < np.inf, (low + high) / 2, 2 * reach), reach)
        theta = theta + np.where(wrong, low, reach) * step
