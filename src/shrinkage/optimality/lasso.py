"""The certificate of the lasso and the elastic net.

With h(b) = l1·f·|b| + l2·f·b²/2 for a column of penalty factor f, the objective is
‖r‖²/2 + Σh(b) for r = response − Zb. Any vector θ, with gradient g = Zᵀθ, bounds the optimum:

    gap = ‖r − θ‖²/2 + Σ [h(b) + h*(g) − b·g]

Each term is non-negative, so nothing cancels. Where h has no square term, h* is infinite unless
|g| ≤ l1·f, and θ is shrunk until that holds.

A computed g is known only to within a rounding floor. A violation below the floor is forgiven, and
the floor times |b| is added to the gap in its place.
"""

import math
from typing import NamedTuple

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics import lapack
from shrinkage.numerics.arrays import EPS, Flags, Floats, Indices
from shrinkage.numerics.jit import kernel, subroutine
from shrinkage.numerics.rank import independent_part
from shrinkage.optimality import ROUNDING, is_proved

# A penalty within this factor of the floor is as good as none. Such a column is called loose.
LOOSE = 1e3
# Loose columns whose scaled singular values are above this, or zero, hide no descent direction.
_WELL_CONDITIONED = 1e-5
_MOST_LOOSE_ENTRIES = 2**25
# RSS is first found as a difference of squares. It is recomputed if under eight digits survive.
BLURRED = 1e8 / ROUNDING


class Penalty(NamedTuple):
    """l1 and l2 have one value a step, and the factors one value a column."""

    l1: Floats
    l2: Floats
    factors: Floats
    positive: bool

    def steps(self, chosen: Indices | slice) -> "Penalty":
        return Penalty(self.l1[chosen], self.l2[chosen], self.factors, self.positive)

    def on(self, columns: Indices) -> "Penalty":
        return Penalty(self.l1, self.l2, self.factors[columns], self.positive)


class Measures:
    """One column a step. The gap and the objective are over the empty model's objective."""

    ROWS = 5

    def __init__(self, table: Floats) -> None:
        self.table = table

    loss = property(lambda self: self.table[0], doc="‖θ‖²")
    floor = property(lambda self: self.table[1], doc="The rounding of g, for a column of length 1")
    gap = property(lambda self: self.table[2])
    kkt = property(lambda self: self.table[3])
    objective = property(lambda self: self.table[4])

    def proved(self, tol: float) -> Flags:
        return is_proved(self.gap, self.kkt, tol)


@subroutine
def _violation(
    coef: float, gradient: float, threshold: float, ridge: float, positive: bool
) -> float:
    """The gradient less the nearest value that would make `coef` optimal."""
    if coef != 0:
        return gradient - math.copysign(threshold, coef) - ridge * coef
    return gradient - min(threshold, gradient if positive else max(gradient, -threshold))


@kernel
def _measure(
    coefs: Floats,
    gradients: Floats,
    norms: Floats,
    l1: Floats,
    l2: Floats,
    factors: Floats,
    positive: bool,
    null_loss: float,
    mismatch: float,
    out: Floats,
) -> None:
    trusted, counted = np.empty(len(norms)), np.empty(len(norms), np.intp)
    for step in range(len(coefs)):
        loss, floor = out[0, step], out[1, step]
        shrink, worst, allowance, penalty, count = 1.0, 0.0, 0.0, 0.0, 0
        for j in range(len(norms)):
            coef, threshold, ridge = coefs[step, j], l1[step] * factors[j], l2[step] * factors[j]
            if coef == 0 and abs(gradients[step, j]) <= threshold:  # Most columns add nothing.
                continue
            counted[count], count = j, count + 1
            violation = _violation(coef, gradients[step, j], threshold, ridge, positive)
            noise = floor * norms[j]
            loose = threshold < LOOSE * noise and ridge == 0
            forgiven = min(abs(violation), LOOSE * noise if loose else noise)
            trusted[j] = gradients[step, j] - math.copysign(forgiven, violation)
            allowance += max(noise, forgiven) * abs(coef)
            penalty += (threshold + ridge * abs(coef) / 2) * abs(coef)
            if positive and coef < 0:
                allowance = np.inf
            if abs(violation) > forgiven:
                alpha = l1[step] + l2[step]
                unit = alpha if alpha > 0 else norms[j] * math.sqrt(null_loss)
                worst = max(worst, (abs(violation) - forgiven) / unit)
                pull = trusted[j] if positive else abs(trusted[j])
                if ridge == 0 and pull > threshold:
                    shrink = min(shrink, threshold / pull)
        gap = penalty
        for j in counted[:count]:
            gradient, ridge = shrink * trusted[j], l2[step] * factors[j]
            gap -= coefs[step, j] * gradient
            excess = (gradient if positive else abs(gradient)) - l1[step] * factors[j]
            if ridge > 0 and excess > 0:
                gap += excess * excess / (2 * ridge)
        gap = max(gap, 0.0) + allowance + (mismatch + (1 - shrink) * math.sqrt(loss)) ** 2 / 2
        objective = (math.sqrt(loss) + mismatch) ** 2 / 2 + penalty + allowance
        scale = 2 / null_loss if null_loss > 0 else 0.0
        out[2, step], out[3, step] = min(gap, objective) * scale, worst  # Zero is a bound too.
        out[4, step] = objective * scale


@kernel
def _loss_and_floor(
    coefs: Floats, gradients: Floats, norms: Floats, correlations: Floats, null_loss: float
) -> Floats:
    out = np.empty((5, len(coefs)))
    for step in range(len(coefs)):
        explained, length = 0.0, math.sqrt(null_loss)
        for j in range(len(norms)):
            explained += coefs[step, j] * (correlations[j] + gradients[step, j])
            length += abs(coefs[step, j]) * norms[j]
        out[0, step], out[1, step] = max(null_loss - explained, 0.0), ROUNDING * length
    return out


def measure_residual(
    coefs: Floats,
    gradients: Floats,
    norms: Floats,
    correlations: Floats,
    null_loss: float,
    penalty: Penalty,
) -> Measures:
    """Certify rows of coefficients with θ = r, given their gradients on the same columns.

    It holds for the whole design if no other column violates its threshold, and if
    `loose_columns_are_harmless`.
    """
    out = _loss_and_floor(coefs, gradients, norms, correlations, null_loss)
    _measure(coefs, gradients, norms, *penalty, null_loss, 0.0, out)
    return Measures(out)


def measure_dual_point(
    design: Design, coef: Floats, theta: Floats, gradient: Floats, penalty: Penalty
) -> Measures:
    """Certify one step against every column, with a θ that is r up to the rounding of Z·coef.

    The floor then follows ‖θ‖ and not the coefficients, which may be many times longer.
    """
    out = np.empty((Measures.ROWS, 1))
    loss = float(theta @ theta)
    out[0], out[1] = loss, (floor := ROUNDING * math.sqrt(loss))
    mismatch = ROUNDING * (math.sqrt(design.null_loss) + np.abs(coef) @ design.norms)
    loose = loose_columns(design, penalty, out[1])
    if penalty.positive:
        loose = loose[(coef[loose] > 0) | (gradient[loose] > -LOOSE * floor * design.norms[loose])]
    if len(loose) * len(design.rows) > _MOST_LOOSE_ENTRIES and len(loose) > len(design.rows):
        mismatch += math.sqrt(loss)
    elif len(loose):
        # Shrinking θ cannot satisfy a threshold of zero, so θ is projected off those columns,
        # all but what their thresholds allow. On all columns this is the least-squares bound.
        triangle, rounding = design.triangular(loose, theta[:, None]), design.rounding()[loose]
        left, singular, right = independent_part(triangle[:, :-1], rounding)
        limit = penalty.l1[0] * penalty.factors[loose]
        allowed = np.where(
            coef[loose], limit * np.sign(coef[loose]), gradient[loose].clip(-limit, limit)
        )
        inside = left.T @ triangle[:, -1] - right @ (allowed / rounding) / singular
        fit = right.T @ (inside / singular) / rounding
        gradient = design.correlate(theta[:, None] - design.times(loose, fit[:, None]))[:, 0].copy()
        mismatch += float(np.linalg.norm(inside))
    _measure(coef[None], gradient[None], design.norms, *penalty, design.null_loss, mismatch, out)
    return Measures(out)


def loose_columns(design: Design, penalty: Penalty, floors: Floats) -> Indices:
    """The columns whose penalty is lost in rounding at some step."""
    if not floors.any():
        return np.empty(0, np.intp)
    weakest_l1, weakest_l2 = (penalty.l1 / floors).min(), penalty.l2.min()
    no_l1 = weakest_l1 * penalty.factors < LOOSE * design.norms
    return np.flatnonzero(no_l1 & (weakest_l2 * penalty.factors < LOOSE * EPS * design.norms**2))


def loose_columns_are_harmless(design: Design, loose: Indices) -> bool:
    """Whether a gradient at the rounding floor on these columns proves them well fitted."""
    if len(loose) * min(len(loose), len(design.rows)) > _MOST_LOOSE_ENTRIES:
        return False
    if design.has_gram and len(loose) < len(design.rows) and _is_well_conditioned(design, loose):
        return True
    triangle = design.triangular(loose, np.empty((design.n_rows, 0)))
    rank = len(independent_part(triangle, design.rounding()[loose])[1])
    singular = np.linalg.svd(triangle / design.norms[loose], compute_uv=False)
    return bool(np.count_nonzero(singular > _WELL_CONDITIONED) >= rank)


def _is_well_conditioned(design: Design, columns: Indices) -> bool:
    gram = design.gram().take(columns, axis=0).take(columns, axis=1)
    gram.flat[:: len(gram) + 1] *= 1 - _WELL_CONDITIONED**2
    return lapack.is_positive_definite(gram)
