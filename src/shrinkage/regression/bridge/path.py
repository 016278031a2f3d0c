"""`bridge_path`: its options, and which solver takes which q."""

import dataclasses
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design import Design, make_design
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.numerics.threads import serial_blas
from shrinkage.regression.assembly import in_column_order, make_path, shrunken_df
from shrinkage.regression.bridge.convex import convex_fits
from shrinkage.regression.bridge.fits import BridgeFits
from shrinkage.regression.bridge.local import local_fits
from shrinkage.regression.family import Family, path_function
from shrinkage.regression.lasso import path as lasso
from shrinkage.regression.least_squares import in_given_order, unpenalised_step
from shrinkage.regression.ridge.problem import RidgeProblem
from shrinkage.regression.subsets import l0
from shrinkage.regression.subsets.problem import DEFAULT_SECONDS
from shrinkage.regression.working_set import gram_suits_shape
from shrinkage.results import Path
from shrinkage.results.path import warn_if_stopped

_DEFAULT_ROUNDS = 10_000
ADVICE = (
    "At q = 0, raise time_limit, or give 0 for the heuristic alone. Otherwise raise max_iter, "
    "or use a larger alpha."
)


def solve(design: Design, **options: Any) -> Path:
    return solve_counting_rounds(design, **options)[0]


def solve_counting_rounds(
    design: Design,
    q: float = 0.5,
    alphas: Any = None,
    penalty_factor: Any = None,
    tol: float = 1e-9,
    max_iter: int | None = None,
    time_limit: float = DEFAULT_SECONDS,
) -> tuple[Path, int]:
    """The path, and the most rounds that a step took."""
    q, grid, tol = inputs.number(q, "q"), inputs.penalties(alphas), inputs.tolerance(tol)
    factors = inputs.penalty_factors(penalty_factor, design.n_columns)
    max_rounds = inputs.iteration_limit(max_iter, _DEFAULT_ROUNDS)
    seconds = inputs.seconds(time_limit)
    if q == 0:
        return l0.solve(design, grid, 0.0, factors, seconds, tol), 1
    if q == 1:
        path, rounds = lasso.solve_counting_rounds(
            design, alphas=grid, penalty_factor=factors, tol=tol, max_iter=max_iter
        )
        return path, int(rounds.max())
    if q == 2:
        scale = 2 * design.total_weight
        problem = RidgeProblem(
            [design], grid if isinstance(grid, int) else scale * grid, factors, tol, max_iter
        )
        own = problem.alphas / scale if isinstance(grid, int) else grid
        return dataclasses.replace(problem.path(0, problem.alphas), alphas=own), problem.rounds

    method, most_rounds = f"bridge (q = {q:g})", 1

    def penalised(falling: Floats | int) -> Path:
        nonlocal most_rounds
        if q < 1:
            fits = local_fits(design, falling, q, factors, max_rounds)
        else:
            fits = convex_fits(design, falling, q, factors, tol, max_rounds)
        most_rounds = int(fits.rounds.max())
        return _path(design, method, fits, q, factors)

    if isinstance(grid, int):
        return penalised(grid), most_rounds
    path = in_given_order(grid, factors, penalised, lambda: unpenalised_step(design, method, tol))
    return path, most_rounds


def _path(design: Design, method: str, fits: BridgeFits, q: float, factors: Floats) -> Path:
    columns, coefs = in_column_order(fits.columns, fits.coefs)
    alphas, weights = fits.alphas, q * (q - 1) * factors[columns]

    def curvature(step: int, used: Indices) -> Floats:
        return alphas[step] * weights[used] * np.abs(coefs[step, used]).clip(1e-150) ** (q - 2)

    df = shrunken_df(design, columns, coefs, curvature)
    return make_path(
        design, method, alphas, columns, coefs, fits.loss, fits.evidence, deferred_df=df
    )


@path_function(Family(solve, gram_suits_shape, {}, ADVICE))
@serial_blas
def bridge_path(
    X: Any,
    y: Any = None,
    *,
    q: float = 0.5,
    alphas: Any = None,
    penalty_factor: Any = None,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
    tol: float = 1e-9,
    max_iter: int | None = None,
    time_limit: float = DEFAULT_SECONDS,
) -> Path:
    """Minimise RSS/2n + α·Σ fⱼ|bⱼ|^q at each α.

    q: 0 or more. From 1 up, each fit is proved optimal. Between 0 and 1 it is "local": no change to
        any one coefficient, however large, improves it. 0, 1 and 2 are solved as by `l0_path`,
        `lasso_path` and `ridge_path`, with α as here.
    time_limit: for q = 0 only.

    The other arguments are those of `lasso_path`.
    """
    design = make_design(X, y, fit_intercept, standardize, sample_weight)
    path, _ = solve_counting_rounds(design, q, alphas, penalty_factor, tol, max_iter, time_limit)
    warn_if_stopped([path.evidence], advice=ADVICE)
    return path
