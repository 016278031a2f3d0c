"""The elastic net with more active columns than rows: Newton's method on the dual.

With a square term on every column, b = soft(Wᵀθ, threshold)/ridge, and the dual in the residual θ
is a concave piecewise quadratic. Its Hessian is n×n, however many columns are active.
"""

import numpy as np

from shrinkage.numerics import lapack
from shrinkage.numerics.arrays import Floats, ratio
from shrinkage.numerics.threads import stop_if_cancelled
from shrinkage.optimality.lasso import Penalty
from shrinkage.regression.lasso.active_set import Solved
from shrinkage.regression.working_set import WorkingSet
from shrinkage.results.certificate import UNIQUE

_MOST_ROUNDS = 60
_MOST_HALVINGS = 40
_CAUTION = 0.7  # The share of the last change that the next start repeats.


class RowSpace:
    def __init__(self, working: WorkingSet, max_rounds: int) -> None:
        self._working, self._max_rounds = working, max_rounds
        self._outer: Floats | None = None  # Σ wwᵀ/factor over the columns counted.
        self._counted = np.zeros(0)

    def solve(self, penalty: Penalty, start: Floats, start_l1: float) -> Solved:
        columns, response = self._working.gathered.transposed(), self._working.design.response
        steps = len(penalty.l1)
        coefs, rounds = np.empty((steps, len(start))), np.empty(steps, np.intp)
        theta = response - start @ columns
        before = np.append(start_l1, penalty.l1[:-1])
        shares = np.where((before > 0) & (before < np.inf), ratio(penalty.l1, before), 1.0)
        scaled = theta
        for step, share in enumerate(shares):
            # Scaling θ with the penalty keeps the last coefficients. A start that let thousands
            # of correlated columns in would shed only half of them in each round.
            drift, scaled = theta - scaled, share * theta
            fall = 1 - shares[step - 1] if step else 0.0
            reach = _CAUTION * min((1 - share) / fall, 1.0) if fall > 0 and share < 1 else 0.0
            guess = scaled + reach * share * drift
            coefs[step], theta, rounds[step] = self._newton(
                columns, guess, penalty.l1[step], penalty.l2[step], penalty.positive
            )
        return Solved(coefs, np.full(steps, UNIQUE, np.int8), rounds, rounds >= self._max_rounds)

    def _newton(
        self, columns: Floats, theta: Floats, l1: float, l2: float, positive: bool
    ) -> tuple[Floats, Floats, int]:
        from scipy.linalg.lapack import dpotrs

        response = self._working.design.response
        high, ridge = l1 * self._working.factors, l2 * self._working.factors
        low = -np.inf if positive else -high

        def coefficients(gradient: Floats) -> Floats:
            return (gradient - np.minimum(np.maximum(gradient, low), high)) / ridge

        gradient = columns @ theta
        coef = coefficients(gradient)
        for rounds in range(1, min(self._max_rounds, _MOST_ROUNDS) + 1):  # noqa: B007
            stop_if_cancelled()
            signs = np.sign(coef)
            factor = self._factor(columns, np.abs(signs), l2)
            residual = response - theta
            ascent = residual - coef @ columns
            step = dpotrs(factor, ascent, lower=True)[0]
            change, length = columns @ step, 1.0
            trial = coefficients(gradient + change)
            settled = (np.sign(trial) == signs).all()
            for _ in range(0 if settled else _MOST_HALVINGS):
                cost = ridge * (trial - coef) @ (trial + coef) / 2
                gain = length * (step @ (residual - length * step / 2)) - cost
                if gain >= 1e-4 * length * (step @ ascent):
                    break
                length /= 2
                trial = coefficients(gradient + length * change)
            theta, gradient, coef = theta + length * step, gradient + length * change, trial
            if settled:
                # Dividing by a small ridge magnified rounding. One primal step takes that back.
                error = columns @ dpotrs(factor, response - theta - coef @ columns, lower=True)[0]
                coef = signs * np.maximum(signs * (coef + error / ridge), 0)
                break
        return coef + 0.0, theta, rounds

    def _factor(self, columns: Floats, active: Floats, l2: float) -> Floats:
        """The Cholesky factor of I + Σ wwᵀ/ridge over the active columns."""
        rows = columns.shape[1]
        if self._outer is None:
            self._outer = np.zeros((rows, rows))
        change = active - self._working.widened(self._counted)
        changed = np.flatnonzero(change)
        self._counted = active
        for first in range(0, len(changed), 2048):
            some = changed[first : first + 2048]
            moved = columns[some]
            self._outer += (moved.T * (change[some] / self._working.factors[some])) @ moved
        hessian = self._outer / l2
        hessian.flat[:: rows + 1] += 1
        if (upper := lapack.cholesky(hessian)) is None:
            raise np.linalg.LinAlgError("The ridge term is lost in rounding.")
        return upper.T
