"""`basis_pursuit`: the point of the exact lasso path where the residual is small enough."""

import dataclasses
import math
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design import Design, make_design
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, ratio
from shrinkage.numerics.threads import serial_blas
from shrinkage.optimality import ROUNDING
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
    gap = _gap(design, path, found, coef, factors, positive)
    evidence = Evidence(
        np.array([OPTIMAL if gap <= tol else STOPPED], np.int8),
        np.array([gap]),
        found.evidence.kkt,
        found.evidence.unique if found[0].alpha else _uniqueness_of_the_limit(path),
    )
    warn_if_stopped([evidence])
    return dataclasses.replace(found, method="basis pursuit", evidence=evidence)[0]


def _uniqueness_of_the_limit(path: Path) -> Any:
    """Least squares has many solutions where the one of least norm may be alone."""
    return path.evidence.unique[-2:-1] if len(path) > 1 else np.array([UNKNOWN], np.int8)


def _gap(
    design: Design, path: Path, found: Path, coef: Floats, factors: Floats, positive: bool
) -> float:
    """A θ with |Zᵀθ| ≤ f bounds the norm of every b whose residual r′ has θᵀr′ ≤ θᵀr.

    The residual r is such a θ, once scaled. Where it vanishes or is least, every feasible b has
    the same fit, and the last segment's direction serves.
    """
    norm = np.abs(coef) @ factors[path.columns]
    if not norm:
        return 0.0
    assert path.alphas is not None and found.alphas is not None
    if found.alphas[0]:
        theta = design.residuals(path.columns, coef[:, None])
        length = math.sqrt(design.null_loss) + np.abs(coef) @ design.norms[path.columns]
    else:
        move = ratio(path.values[-1] - path.values[-2], design.multipliers[path.columns])
        theta = design.times(path.columns, move[:, None])
        length = np.abs(coef) @ design.norms[path.columns]
    gradient = design.correlate(theta)[:, 0]
    pulls = (gradient if positive else np.abs(gradient)) - ROUNDING * length * design.norms
    bound = ratio(coef @ gradient[path.columns], ratio(pulls, factors).max())
    return float(np.clip(1 - bound / norm, 0, 1))
