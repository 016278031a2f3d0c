"""The convex bridge on too many columns to factor: Newton's method on the dual, by products with X.

A dual point θ gives the coefficients b whose penalty has the slope Zᵀθ. Their duality gap is then
exactly ‖response − θ − Zb‖²/2, and Newton's method drives that vector to zero.
"""

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics import lapack
from shrinkage.numerics.arrays import EPS, Floats, Indices, column_dots, ratio, spans
from shrinkage.numerics.bands import gram_of_bands
from shrinkage.numerics.conjugate_gradients import conjugate_gradients
from shrinkage.numerics.lanes import LANES
from shrinkage.numerics.threads import SECONDS_PER_ENTRY, SECONDS_PER_FLOP

_SETTLED = 1e-12  # The length of the mismatch, over that of the response.
# How many rounds may pass without halving the mismatch. Near the end, only rounding slows it.
_NEAR, _PATIENCE_NEAR, _PATIENCE_FAR = 1e-6, 4, 400
_LOST = 1e-3
_MOST_PRODUCTS = 2000
_MOST_FACTORED = 2000
_SECONDS_AN_ITERATION = 1e-4  # What Python adds to the two products.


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
    theta_by_alpha, newton = share * response, _Newton(design)
    for span in spans(len(alphas), LANES):
        slopes = q * np.outer(factors, alphas[span])
        # Scaling θ with α keeps the last coefficients as the start.
        theta, found, rounds[span], lost = _solve(
            newton, theta_by_alpha * alphas[span], slopes, q, max_rounds
        )
        coefs[span], theta_by_alpha = found.T, theta[:, -1:] / alphas[span][-1]
        if lost:  # Rounding has taken over, and smaller penalties would fare worse.
            coefs[span.stop :], rounds[span.stop :] = coefs[span.stop - 1], 1
            break
    return coefs, rounds


class _Newton:
    """Solves (I + Z·diag(d)·Zᵀ)·step = mismatch by iteration, until factoring proves cheaper.

    When iteration is slow, the eigenvectors of one lane's matrix precondition all eight.
    """

    def __init__(self, design: Design) -> None:
        self.design, self._factors, rows = design, False, design.n_rows
        factoring = LANES * rows**2 * (design.n_columns + rows) * SECONDS_PER_FLOP
        factoring += 4 * LANES * design.n_columns * rows * SECONDS_PER_ENTRY
        self._can_factor = rows <= _MOST_FACTORED and not design.has_costly_passes
        worth = int(factoring / (2 * design.pass_seconds + _SECONDS_AN_ITERATION)) + LANES
        self._most_products = min(worth, _MOST_PRODUCTS) if self._can_factor else _MOST_PRODUCTS
        spectrum = factoring / LANES + lapack.EIGH_FLOPS * rows**3 * SECONDS_PER_FLOP
        self._worth_a_spectrum = int(worth * spectrum / factoring) + 1
        self._spectrum: tuple[Floats, Floats] | None = None

    def step(self, sensitivity: Floats, mismatch: Floats, accuracy: Floats) -> Floats:
        if not self._factors:
            if self._can_factor and self._worth_a_spectrum < self._most_products:
                step, products = self._iterate(
                    sensitivity, mismatch, accuracy, self._worth_a_spectrum
                )
                if products < self._worth_a_spectrum:
                    return step
                self._precondition(sensitivity[:, mismatch.any(axis=0)])
            step, products = self._iterate(sensitivity, mismatch, accuracy, self._most_products)
            self._factors = self._can_factor and products == self._most_products
            if not self._factors:
                return step
        lanes = zip(np.sqrt(sensitivity).T, mismatch.T, strict=True)
        return np.column_stack([self._factored(*lane) for lane in lanes])

    def _precondition(self, sensitivity: Floats) -> None:
        middle = sensitivity[:, sensitivity.shape[1] // 2]
        values, vectors = lapack.eigenpairs(self._outer(np.sqrt(middle)))
        shares = ratio(np.maximum(values, EPS * values[0]), values.sum())
        self._spectrum = shares, np.ascontiguousarray(vectors)

    def _iterate(
        self, sensitivity: Floats, mismatch: Floats, accuracy: Floats, limit: int
    ) -> tuple[Floats, int]:
        design, live = self.design, self.design.live

        def apply(vectors: Floats) -> Floats:
            return vectors + design.times(live, sensitivity * design.correlate(vectors)[live])

        if self._spectrum is None:
            return conjugate_gradients(apply, mismatch, np.ones((1, 1)), accuracy, limit)
        shares, basis = self._spectrum
        diagonal = 1 + np.outer(shares, design.norms[live] ** 2 @ sensitivity)
        step, products = conjugate_gradients(
            lambda v: basis.T @ apply(basis @ v), basis.T @ mismatch, 1 / diagonal, accuracy, limit
        )
        return basis @ step, products

    def _outer(self, scales: Floats) -> Floats:
        design, rows, live = self.design, np.arange(self.design.n_rows), self.design.live
        return gram_of_bands(
            lambda span: (design.block(rows, live[span]) * scales[span]).T, len(live), len(rows)
        )

    def _factored(self, scales: Floats, mismatch: Floats) -> Floats:
        from scipy.linalg.lapack import dpotrs

        if not mismatch.any():
            return mismatch
        hessian, rows = self._outer(scales), self.design.n_rows
        # Rounding must not make it indefinite.
        hessian.flat[:: rows + 1] += 1 + 4 * rows * EPS * hessian.diagonal()
        upper = lapack.cholesky(hessian)
        return 0 * mismatch if upper is None else dpotrs(upper.T, mismatch, lower=True)[0]


def _solve(
    newton: _Newton, theta: Floats, slopes: Floats, q: float, max_rounds: int
) -> tuple[Floats, Floats, int, bool]:
    design = newton.design
    live, response = design.live, design.response[:, None]

    def coefs_at(gradients: Floats) -> Floats:
        return np.copysign((np.abs(gradients) / slopes) ** (1 / (q - 1)), gradients)

    least, fruitless, rounds = np.full(theta.shape[1], np.inf), np.zeros(theta.shape[1], int), 0
    while True:
        gradients = design.correlate(theta)[live]
        coefs = coefs_at(gradients)
        mismatch = response - theta - design.times(live, coefs)
        misses = np.sqrt(column_dots(mismatch, mismatch) / design.null_loss)
        unsettled = misses > _SETTLED
        halved = misses < least / 2
        least, fruitless = np.where(halved, misses, least), np.where(halved, 0, fruitless + 1)
        unsettled &= fruitless <= np.where(misses > _NEAR, _PATIENCE_FAR, _PATIENCE_NEAR)
        rounds += 1
        if not unsettled.any() or rounds > max_rounds:
            return theta, coefs, rounds, rounds <= max_rounds and bool(misses[-1] > _LOST)

        sensitivity = ratio(coefs, gradients) / (q - 1)
        step = newton.step(sensitivity, mismatch * unsettled, np.sqrt(misses).clip(1e-4, 0.1))
        # Along the step the dual is concave. A reach will do if its slope there is small.
        turn, squared = design.correlate(step)[live], column_dots(step, step)
        start, reach = column_dots(mismatch, step), np.ones(len(misses))
        low, high = np.zeros(len(misses)), np.full(len(misses), np.inf)
        for _ in range(60):
            with np.errstate(over="ignore", invalid="ignore"):
                moved = column_dots(turn, coefs_at(gradients + reach * turn) - coefs)
            slope = start - reach * squared - moved
            wrong = ~(np.abs(slope) <= start / 4) & unsettled & (misses > 1e-7)
            if not wrong.any():
                break
            low = np.where(wrong & (slope > 0), reach, low)
            high = np.where(wrong & ~(slope > 0), reach, high)
            reach = np.where(wrong, np.where(high < np.inf, (low + high) / 2, 2 * reach), reach)
        theta = theta + np.where(wrong, low, reach) * step
