"""The ℓq and ℓ0 estimators. The arguments are those of `bridge_path` and `l0_path`."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

from shrinkage import inputs
from shrinkage.estimators.base import ConvergenceWarning, LinearEstimator, parameters
from shrinkage.numerics.threads import serial_blas
from shrinkage.regression.bridge import path as bridge
from shrinkage.regression.subsets import l0
from shrinkage.regression.subsets.problem import ADVICE, DEFAULT_SECONDS
from shrinkage.results.path import warn_if_stopped


@parameters
class _Priced(LinearEstimator):
    multi_output: ClassVar[bool] = False

    alpha: float = 1.0
    _: KW_ONLY
    fit_intercept: bool = True
    standardize: bool = False
    penalty_factor: Any = None
    time_limit: float = DEFAULT_SECONDS
    tol: float = 1e-9

    def _options(self) -> dict[str, Any]:
        shared = {name: getattr(self, name) for name in ("penalty_factor", "time_limit", "tol")}
        return shared | {"alphas": inputs.number(self.alpha, "alpha")}


@parameters
class Bridge(_Priced):
    """Minimises RSS/2n + alpha·Σ|b|^q: exactly for q of 0 or from 1 up, and locally between."""

    _: KW_ONLY
    q: float = 0.5
    max_iter: int | None = None

    @serial_blas
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        options: dict[str, Any] = self._options() | {"q": self.q, "max_iter": self.max_iter}
        [design] = self._designs(X, y, sample_weight, self.standardize)
        path, rounds = bridge.solve_counting_rounds(design, **options)
        self._adopt([path[0]])
        self.n_iter_ = max(rounds, 1)
        warn_if_stopped([path.evidence], ConvergenceWarning, bridge.ADVICE)
        return self


@parameters
class L0Regression(_Priced):
    """Minimises RSS/2n + alpha·‖b‖₀ + ridge·‖b‖², with a proof if `time_limit` allows one."""

    _: KW_ONLY
    ridge: float = 0.0

    @serial_blas
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        options = self._options() | {"ridge": self.ridge}
        [design] = self._designs(X, y, sample_weight, self.standardize)
        path = l0.solve(design, **options)
        self._adopt([path[0]])
        warn_if_stopped([path.evidence], ConvergenceWarning, ADVICE)
        return self
