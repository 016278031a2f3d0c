"""The chance that the lasso recovers known coefficients' signs, on the given rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from shrinkage import inputs
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.numerics.threads import serial_blas
from shrinkage.recovery.finding import ROWS_SHOWN, Finding, named
from shrinkage.recovery.noise import GradientNoise
from shrinkage.recovery.primal_dual import positive_alpha
from shrinkage.recovery.support import Support, coefficient_vector, design_without_y
from shrinkage.recovery.windows import Windows, sign_windows
from shrinkage.results.base import Table


@dataclass(frozen=True, eq=False, repr=False)
class RecoveryProbability(Finding):
    """estimate, std_error: the chance of exactly the true signs at `alpha`, from sampled noise.
    lower_bound: 1 less the sum of each condition's chance of failing, or 0. It is not sampled.
    any_alpha: the chance that some penalty gives the true signs.
    minimum_signal: for each column of `support`, the |coefficient| above which all of them keep
        their signs with chance `confidence`. Keeping the other columns out is a separate matter.
    coef: the true coefficients of `support`.
    likeliest_intruder: the other column most likely to enter, or None if none can.
    """

    estimate: float
    std_error: float
    lower_bound: float
    any_alpha: float
    alpha: float
    minimum_signal: Floats
    confidence: float
    support: Indices
    coef: Floats
    likeliest_intruder: int | None
    windows: Windows
    names: inputs.Names

    @property
    def finding(self) -> str:
        return (
            f"At alpha {self.alpha:.4g} the lasso selects exactly "
            f"{named(self.names, self.support)}, with the true signs, with probability "
            f"{self.estimate:.3f} ± {self.std_error:.3f} (at least {self.lower_bound:.3f})."
        )

    def table(self) -> Table:
        weakest = (np.abs(self.coef) - self.minimum_signal).argsort(kind="stable")[:ROWS_SHOWN]
        rows = [
            [
                inputs.column_label(self.names, self.support[i]),
                f"{self.coef[i]:.4g}",
                f"{self.minimum_signal[i]:.4g}",
            ]
            for i in weakest
        ]
        notes = [f"Some alpha gives the true signs with probability {self.any_alpha:.3f}."]
        if self.likeliest_intruder is not None and self.estimate < self.confidence:
            intruder = inputs.column_label(self.names, self.likeliest_intruder)
            notes.append(f"The other column most likely to enter is {intruder}.")
        header = ["column", "coefficient", f"minimum signal ({self.confidence:.4g})"]
        return Table(self.finding, header, rows, notes)


@serial_blas
def recovery_probability(
    X: Any,
    coef: Any,
    sigma: float,
    alpha: float | None = None,
    *,
    confidence: float = 0.95,
    draws: int = 4000,
    seed: int = 0,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
) -> RecoveryProbability:
    """The chance that the lasso has the signs of `coef`, if y = X·coef + N(0, sigma²) noise.

    It samples the witness's inequalities, so no lasso is solved.

    alpha: by default, the one that does best on separate draws.
    confidence: the level of `minimum_signal`.
    The other arguments are those of `irrepresentable`.
    """
    sigma, confidence = inputs.number(sigma, "sigma"), chance(confidence, "confidence")
    alpha = None if alpha is None else positive_alpha(alpha)
    draws, seed = inputs.count(draws, "draws"), inputs.count(seed, "seed", least=0)
    design = design_without_y(X, fit_intercept, standardize, sample_weight)
    coef = coefficient_vector(coef, "coef", design)
    support = Support(design, coef)
    trial = _Trial(support, coef, sigma)
    draws = draws if sigma else 1
    if alpha is None:
        alpha = trial.windows(draws, [seed, 1]).best_alpha() or trial.usual_alpha()

    windows = trial.windows(draws, [seed, 0])
    losing, entering = trial.failure_chances(alpha)
    lower_bound = max(1 - float(losing.sum() + entering.sum()), 0.0)
    estimate = max(float(windows.share(alpha)), lower_bound)
    any_alpha = max(float(np.mean(windows.low < windows.high)), estimate)
    smoothed = (estimate * draws + 1) / (draws + 2)  # No run of successes proves certainty.
    std_error = math.sqrt(smoothed * (1 - smoothed) / draws) if sigma else 0.0
    return RecoveryProbability(
        estimate, std_error, lower_bound, any_alpha, alpha,
        trial.minimum_signal(alpha, confidence), confidence, support.columns, coef[support.columns],
        int(entering.argmax()) if entering.any() else None, windows, design.setup.names,
    )  # fmt: skip


def chance(value: Any, what: str) -> float:
    if inputs.number(value, what, 0, 1) in (0, 1):
        raise InputError(f"{what} must lie strictly between 0 and 1, such as 0.9.")
    return float(value)


class _Trial:
    """b̂ is N(coef₁, σ²C₁₁⁻¹/n), and independent of w."""

    def __init__(self, support: Support, coef: Floats, sigma: float) -> None:
        self._support, self._truth = support, support.working_units(coef)
        self._scale = sigma / math.sqrt(support.design.total_weight)
        self._leverage, self._noise = support.line().leverage, GradientNoise(support)
        self._spreads = self._scale * np.linalg.norm(support.inverse, axis=1)  # Of b̂.

    def windows(self, draws: int, seed: list[int]) -> Windows:
        support = self._support
        errors = np.random.default_rng([*seed, 0, 1]).standard_normal((len(self._truth), draws))
        fits = self._truth[:, None] + self._scale * support.inverse @ errors
        keeping = sign_windows(support.signs, fits, support.direction[:, None])
        return keeping.meet(self._noise.windows(self._leverage, self._scale, draws, seed))

    def usual_alpha(self) -> float:
        """A penalty to report when none works: half of what would drop a true column."""
        support = self._support
        high = sign_windows(support.signs, self._truth[:, None], support.direction[:, None]).high
        return float(high[0] / 2)

    def failure_chances(self, alpha: float) -> tuple[Floats, Floats]:
        """That each true column loses its sign, and that each other column enters."""
        support, spreads = self._support, self._scale * self._noise.spreads
        losing = _beyond(support.signs * (self._truth - alpha * support.direction), self._spreads)
        upward, downward = (_beyond(alpha * (1 - s * self._leverage), spreads) for s in (1, -1))
        return losing, upward + downward

    def minimum_signal(self, alpha: float, confidence: float) -> Floats:
        support = self._support
        quantile = -ndtri((1 - confidence) / max(len(support.columns), 1))
        least = alpha * support.signs * support.direction + quantile * self._spreads
        return np.maximum(least, 0) * support.design.multipliers[support.columns]


def _beyond(room: Floats, spreads: Floats) -> Floats:
    """The chance that N(0, spreads²) reaches `room`."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(spreads > 0, ndtr(-room / spreads), room <= 0)
