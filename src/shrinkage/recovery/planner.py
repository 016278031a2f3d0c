"""How many rows the lasso needs to recover given coefficients.

Rows are Gaussian. None is ever drawn: the witness needs only a few statistics of the n rows, whose
exact laws are known, so a billion rows cost what a hundred do.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from shrinkage import inputs
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.numerics.threads import serial_blas
from shrinkage.recovery import population
from shrinkage.recovery.finding import ROWS_SHOWN, Finding, largest_first, named
from shrinkage.recovery.probability import chance
from shrinkage.recovery.support import Support, coefficient_vector, design_without_y
from shrinkage.recovery.windows import Windows, sign_windows
from shrinkage.results.base import Table

_MOST_ROWS = 2**40
_POINTS_OF_CURVE = 20
_RESOLUTION = 1.02  # The search ends when its bounds are within this factor.


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Finding):
    """rows: how many give the true signs with chance `probability` at `alpha`, or None.
    never: whether no number is enough, beyond sampling error. If it is False and `rows` is None,
        the sample cannot tell.
    value, value_error: the population's irrepresentable value, and its standard error.
    violators: the columns that put that value at 1 or more, worst first.
    tried, chances: the numbers of rows that were simulated, and the chance at each.
    """

    rows: int | None
    never: bool
    alpha: float | None
    probability: float
    value: float
    value_error: float
    support: Indices
    violators: Indices
    tried: Indices
    chances: Floats
    names: inputs.Names

    @property
    def finding(self) -> str:
        goal = f"exactly {named(self.names, self.support)} with probability {self.probability:.4g}"
        if self.rows is not None:
            return (
                f"The lasso needs about {self.rows:,} rows to select {goal}, "
                f"at alpha {self.alpha:.4g}."
            )
        violators = named(self.names, self.violators)
        if self.never:
            return (
                f"No number of rows is enough for the lasso to select {goal}: {violators} can "
                "stand in for the true columns."
            )
        if len(self.violators):
            return (
                f"These rows cannot tell whether the lasso could ever select {goal}: {violators} "
                "may stand in for the true columns, but sampling error could explain that."
            )
        return f"The lasso needs over {_MOST_ROWS:.0e} rows to select {goal}."

    def table(self) -> Table:
        steps = np.unique(np.linspace(0, len(self.tried) - 1, ROWS_SHOWN).round().astype(int))
        rows = [[f"{self.tried[i]:,}", f"{self.chances[i]:.3f}"] for i in steps]
        error = f" ± {self.value_error:.2g}" if self.value_error else ""
        notes = [f"irrepresentable value in the population: {self.value:.4g}{error}"]
        if self.rows is not None and self.value_error and self.value + 2 * self.value_error >= 1:
            notes.append("That may be 1 or more, and then no number of rows is enough.")
        notes.append("The plan is for Gaussian rows. Heavy tails or rare values can need far more.")
        return Table(self.finding, ["rows", "probability"], rows, notes)


@serial_blas
def rows_needed(
    X: Any,
    coef: Any,
    sigma: float,
    probability: float = 0.9,
    *,
    covariance: Any = None,
    draws: int = 2000,
    seed: int = 0,
    fit_intercept: bool = True,
    standardize: bool = False,
) -> Plan:
    """How many new rows give the lasso, at its best alpha, the signs of `coef` with `probability`.

    y is X·coef + N(0, sigma²) noise, and the new rows are Gaussian.

    X: a pilot sample, from which their covariance is estimated with shrinkage.
    covariance: their covariance, if it is known. X then gives only names, and may be None.
    """
    sigma, probability = inputs.number(sigma, "sigma"), chance(probability, "probability")
    draws, seed = inputs.count(draws, "draws"), inputs.count(seed, "seed", least=0)
    fit_intercept = inputs.flag(fit_intercept, "fit_intercept")
    design = None if X is None else design_without_y(X, fit_intercept, standardize, None)
    if covariance is not None:
        design = population.design_of_covariance(covariance, design, standardize)
    if design is None:
        raise InputError("Give a pilot sample as X, or the covariance of the rows as covariance=.")
    coef = coefficient_vector(coef, "coef", design)
    if not coef.any():
        raise InputError("Every coefficient is 0, so there is nothing to recover. Set some.")
    support = Support(design, coef)
    source = population.estimated(support) if covariance is None else population.known(support)

    study = _Study(support, source, support.working_units(coef), sigma, fit_intercept, draws, seed)
    hopeless = bool(source.proved.any())
    rows = study.least_rows(math.inf if hopeless and probability > 0.5 else probability)
    worst = int(np.abs(source.leverage).argmax())
    violators = np.flatnonzero(source.proved if hopeless else np.abs(source.leverage) >= 1)
    tried = np.array(sorted(study.outcomes))
    return Plan(
        rows, hopeless and rows is None, None if rows is None else study.outcomes[rows][1],
        probability, float(abs(source.leverage[worst])), float(source.errors[worst]),
        support.columns, largest_first(source.leverage, violators),
        tried, np.array([study.outcomes[n][0] for n in tried]), design.setup.names,
    )  # fmt: skip


class _Study:
    """Simulated studies of any size, on shared random numbers so that the curve is smooth.

    Given the true columns, z off the support is a + c·g, where g is N(0, C₂₂ − C₂₁C₁₁⁻¹C₁₂) and
    c² = sᵀu/n + RSS/(nα)². So each draw of g is reduced once, to the range of 1/c that it allows.
    """

    def __init__(
        self, support: Support, source: population.Population, truth: Floats, sigma: float,
        fit_intercept: bool, draws: int, seed: int,
    ) -> None:  # fmt: skip
        self._signs, self._truth, self._sigma, self._seed = support.signs, truth, sigma, seed
        self._fitted = len(truth) + fit_intercept
        self._allowed = source.noise.windows(source.leverage, source.noise_scale, draws, [seed, 0])
        # Coordinates in which the true columns are white, and the signs lie along the first axis.
        inverse = solve_triangular(source.root, np.eye(len(truth)))
        rotation, corner = np.linalg.qr((self._signs @ inverse)[:, None], "complete")
        self._unwhiten, self._length = inverse @ rotation, corner[0, 0]
        self._normals = np.random.default_rng([seed, 1]).standard_normal((2, len(truth), draws))
        self.outcomes: dict[int, tuple[float, float | None]] = {}  # The chance and α, by rows.

    def least_rows(self, probability: float) -> int | None:
        low, high = self._fitted, self._fitted + 1
        while self._chance(high) < probability:
            if high > _MOST_ROWS:
                return None
            low, high = high, 2 * high
        while high > max(low + 1, _RESOLUTION * low):
            middle = (low + high) // 2
            low, high = (middle, high) if self._chance(middle) < probability else (low, middle)
        for rows in np.linspace(self._fitted + 1, 2 * high, _POINTS_OF_CURVE).round():
            self._chance(int(rows))
        return high

    def _chance(self, rows: int) -> float:
        windows = self._windows(rows)
        alpha = windows.best_alpha()
        self.outcomes[rows] = (0.0 if alpha is None else float(windows.share(alpha)), alpha)
        return self.outcomes[rows][0]

    def _windows(self, rows: int) -> Windows:
        spare, (first, second) = rows - self._fitted, self._normals
        own, wider, widest, rss = (
            np.random.default_rng([self._seed, 2, extra]).chisquare(spare + extra, first.shape[1])
            for extra in (1, 2, 3, 0)
        )
        # For the white Gram matrix W: `column`/own is W⁻¹e₁, and `error` is N(0, W⁻¹). Both follow
        # from regressing the first column and the noise on the others, a matrix t distribution.
        column = first / np.sqrt(wider)
        error = (second + column * first[0]) / np.sqrt(widest)
        column[0], error[0] = 1, 0
        error += column * second[0] / np.sqrt(own)
        direction = self._unwhiten @ column * (rows * self._length / own)
        fits = self._truth[:, None] + self._sigma * self._unwhiten @ error
        keeping = sign_windows(self._signs, fits, direction)

        fixed, noise = (
            self._length**2 / own,
            self._sigma**2 * rss / rows**2,
        )  # c² = fixed + noise/α²
        with np.errstate(divide="ignore", invalid="ignore"):
            rooms = (1 / np.square(end) - fixed for end in self._allowed)
            ends = [np.where(room > 0, np.sqrt(noise / room), math.inf) for room in rooms]
        return keeping.meet(Windows(*ends))
