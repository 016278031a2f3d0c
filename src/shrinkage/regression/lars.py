"""`lars_path`: every knot of the lasso path, or of least angle regression."""

import math
from typing import Any

from shrinkage import inputs
from shrinkage.design import Design, make_design
from shrinkage.errors import InputError
from shrinkage.numerics.threads import serial_blas
from shrinkage.regression.family import Family, path_function
from shrinkage.regression.lasso.engine import gram_is_cheaper
from shrinkage.regression.lasso.homotopy import exact_path
from shrinkage.regression.lasso.tracer import Goal
from shrinkage.results import Path, knots
from shrinkage.results.path import warn_if_stopped


def solve(
    design: Design,
    method: str = "lasso",
    alphas: Any = None,
    budgets: Any = None,
    min_alpha: float = 0.0,
    max_size: int | None = None,
    max_iter: int | None = None,
    penalty_factor: Any = None,
    positive: bool = False,
    tol: float = 1e-9,
) -> Path:
    drops = inputs.choice(method, "method", ("lasso", "lar")) == "lasso"
    goal = Goal(
        alpha=inputs.number(min_alpha, "min_alpha"),
        size=math.inf if max_size is None else inputs.count(max_size, "max_size", least=0),
        steps=math.inf if max_iter is None else inputs.count(max_iter, "max_iter"),
    )
    if positive and not drops:
        raise InputError('Plain LAR lets coefficients change sign. For positive, use "lasso".')
    wanted = None if budgets is None else inputs.budgets(budgets, alphas)
    grid = None if alphas is None else inputs.penalties(alphas)
    if isinstance(grid, int):
        raise InputError("lars_path finds its own knots. Leave alphas out, or list the values.")
    if not (grid is None and wanted is None) and goal != Goal():
        raise InputError("alphas and budgets set the end. Omit min_alpha, max_size and max_iter.")

    def trace(goal: Goal) -> Path:
        return exact_path(design, penalty_factor, positive, goal, tol, drops)

    if wanted is not None:
        return knots.at_budgets(trace(Goal(budget=wanted.max())), wanted)
    if grid is not None:
        return knots.at_alphas(trace(Goal(alpha=grid.min())), grid)
    return knots.cut(trace(goal), goal.alpha)


_NO_OWN_END = {"min_alpha": 0.0, "max_size": None, "max_iter": None}


@path_function(Family(solve, gram_is_cheaper, _NO_OWN_END))
@serial_blas
def lars_path(
    X: Any,
    y: Any = None,
    *,
    method: str = "lasso",
    alphas: Any = None,
    budgets: Any = None,
    min_alpha: float = 0.0,
    max_size: int | None = None,
    max_iter: int | None = None,
    penalty_factor: Any = None,
    positive: bool = False,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
    tol: float = 1e-9,
) -> Path:
    """The lasso path as a step for each knot, from the empty model to α = 0.

    `path.entering` and `path.leaving` list what changes at each knot, and `path.at(alpha=)` and
    `path.at(budget=)` are exact between them.

    method: "lasso", or "lar" for least angle regression, in which no column ever leaves.
    alphas, budgets: return the fits at these penalties, or bounds on Σ fⱼ|bⱼ|, and not the knots.
    min_alpha, max_size, max_iter: end at this penalty, before more columns than this are active,
        or after this many segments.

    The other arguments are those of `lasso_path`.
    """
    design = make_design(X, y, fit_intercept, standardize, sample_weight)
    path = solve(
        design,
        method,
        alphas,
        budgets,
        min_alpha,
        max_size,
        max_iter,
        penalty_factor,
        positive,
        tol,
    )
    warn_if_stopped([path.evidence])
    return path
