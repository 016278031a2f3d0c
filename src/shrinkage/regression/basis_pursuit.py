"""`basis_pursuit`: the point of the exact lasso path where the residual is small enough."""

import dataclasses
import math
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design import Design, make_design
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, column_dots, ratio
from shrinkage.numerics.lanes import LANES
from shrinkage.numerics.threads import serial_blas
from shrinkage.optimality import KKT_TOLERANCE, ROUNDING
from shrinkage.optimality.lasso import LOOSE
from shrinkage.regression.lasso.homotopy import exact_path
from shrinkage.regression.lasso.tracer import Goal
from shrinkage.results import Model, Path, knots
from shrinkage.results.certificate import OPTIMAL, STOPPED, UNKNOWN, Evidence
from shrinkage.results.path import warn_if_stopped


@serial_blas
def basis_pursuit(
    X: Any,
    y: Any = None,
    *,
    delta: float = 0.0,
    penalty_factor: Any = None,
    positive: bool = False,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
    tol: float = 1e-9,
) -> Model:
    """Minimise Σ fⱼ|bⱼ| subject to √RSS ≤ δ. The model's `alpha` is the equivalent lasso penalty.

    The certificate's gap is relative to the norm itself. A δ that no fit can reach is an error,
    which gives the least that one can. The other arguments are those of `lasso_path`.
    """
    design = make_design(X, y, fit_intercept, standardize, sample_weight)
    delta, tol = inputs.number(delta, "delta"), inputs.tolerance(tol)
    factors = inputs.penalty_factors(penalty_factor, design.n_columns)
    positive = inputs.flag(positive, "positive")
    radius = delta / math.sqrt(design.total_weight)
    path = exact_path(design, factors, positive, Goal(loss=radius**2 or -math.inf), tol)
    path = _with_sharp_end(design, path) if delta and design.has_rows else path
    found = knots.at_rss(path, delta * delta)

    coef = ratio(found.values[0], design.multipliers[path.columns])
    length = math.sqrt(design.null_loss) + np.abs(coef) @ design.norms[path.columns]
    floor = ROUNDING * (LOOSE * length + abs(design.y_center))
    floor += np.abs(coef) @ design.rounding()[path.columns]
    if math.sqrt(found.rss[0] / design.total_weight) > radius * (1 + 1e-9) + floor:
        raise InputError(
            f"No fit has √RSS ≤ {delta:g}. The least reachable delta is "
            f"{math.sqrt(found.rss[0]):.12g}: use that, or more."
        )
    gap = _gap(design, path, found, radius, factors, positive)
    evidence = Evidence(
        np.array([OPTIMAL if gap <= tol else STOPPED], np.int8),
        np.array([gap]),
        found.evidence.kkt,
        found.evidence.unique if found[0].alpha else _uniqueness_of_the_limit(path),
    )
    warn_if_stopped([evidence])
    return dataclasses.replace(found, method="basis pursuit", evidence=evidence)[0]


def _with_sharp_end(design: Design, path: Path) -> Path:
    """RSS from a Gram matrix has too few digits to place δ by."""
    coefs, rss = ratio(path.values[-LANES:], design.multipliers[path.columns]), path.rss.copy()
    residuals = design.residuals(path.columns, coefs.T)
    rss[-LANES:] = design.total_weight * column_dots(residuals, residuals)
    return dataclasses.replace(path, rss=rss)


def _uniqueness_of_the_limit(path: Path) -> Any:
    """Least squares has many solutions where the one of least norm may be alone."""
    return path.evidence.unique[-2:-1] if len(path) > 1 else np.array([UNKNOWN], np.int8)


def _gap(
    design: Design, path: Path, found: Path, radius: float, factors: Floats, positive: bool
) -> float:
    """A θ with |Zᵀθ| ≤ f bounds the norm of every feasible b by θᵀ·response − radius·‖θ‖.

    The residual is such a θ, once scaled. Where it vanishes or is least, every feasible b has
    the same fit, and the last segment's direction serves.
    """
    columns, units = path.columns, design.multipliers[path.columns]
    coef = ratio(found.values[0], units)
    if not (norm := np.abs(coef) @ factors[columns]):
        return 0.0
    assert path.alphas is not None and found.alphas is not None
    end = np.count_nonzero(path.alphas[:-1] > found.alphas[0])
    move = ratio(path.values[end] - path.values[end - 1], units)
    fall = path.alphas[end - 1] - path.alphas[end]
    direction = design.times(columns, move[:, None])
    residual = design.residuals(columns, coef[:, None])
    noise = ROUNDING * (math.sqrt(design.null_loss) + np.abs(coef) @ design.norms[columns])
    # What the rounding of the fit, and of the centring, is worth in the norm.
    blur = noise * np.linalg.norm(direction) / fall
    blur += norm * np.square(design.rounding()[columns] / design.norms[columns]).max()
    if found.alphas[0]:
        theta, length = residual, float(np.linalg.norm(residual))
        unspent = length * max(radius - length - noise, 0.0) / found.alphas[0]
    else:
        theta, unspent = direction, abs(np.vdot(direction, residual)) / fall
    gradient = design.correlate(theta)[:, 0]
    pulls = gradient if positive else np.abs(gradient)
    forgiving, strict = (
        1 - ratio(coef @ gradient[columns], ratio(each, factors).max()) / norm
        for each in (pulls - noise * design.norms, pulls)
    )
    # Under a penalty near the rounding floor, forgiving that floor would hide any violation.
    shortfall = max(strict if strict > KKT_TOLERANCE else 0, forgiving, 0)
    return float(min(shortfall + (unspent + blur) / norm, 1))
