"""`lasso_path`: its options and its result."""

from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design import Design, make_design
from shrinkage.design.wide import WideDesign
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.numerics.lanes import LANES
from shrinkage.numerics.threads import serial_blas
from shrinkage.optimality.lasso import Penalty
from shrinkage.regression.assembly import in_column_order, make_path, shrunken_df
from shrinkage.regression.family import Family, path_function
from shrinkage.regression.lasso.engine import gram_is_cheaper, lasso_engine
from shrinkage.regression.lasso.homotopy import exact_path
from shrinkage.regression.lasso.penalties import (
    default_grid,
    entry_thresholds,
    usual_depth,
    with_hidden_steps,
)
from shrinkage.regression.lasso.proof import prove
from shrinkage.regression.lasso.relaxed import relaxed
from shrinkage.regression.lasso.stages import Stages
from shrinkage.regression.lasso.tracer import Goal
from shrinkage.regression.least_squares import in_given_order, unpenalised_step
from shrinkage.results import Path, knots
from shrinkage.results.base import Deferred
from shrinkage.results.path import warn_if_stopped

_DEFAULT_ROUNDS = 100_000


def solve(design: Design, **options: Any) -> Path:
    return solve_counting_rounds(design, **options)[0]


def solve_counting_rounds(
    design: Design, *, budgets: Any = None, relax: Any = 0.0, with_df: bool = True, **options: Any
) -> tuple[Path, Indices]:
    """The path, and the rounds that its steps took. An elastic net's df costs a Gram matrix."""
    share = inputs.number(relax, "relax", 0, 1)
    if share and options.get("positive"):
        raise InputError("The refit of relax can turn negative. Leave out relax or positive.")
    if budgets is None:
        path, rounds = _at_penalties(design, with_df=with_df, **options)
    else:
        path, rounds = _within_budgets(design, budgets, **options), np.ones(1, np.intp)
    if share:
        path = relaxed(design, path, share, inputs.tolerance(options.get("tol", 1e-9)))
    return path, rounds


def _within_budgets(
    design: Design,
    budgets: Any,
    alphas: Any = None,
    l1_ratio: float = 1.0,
    penalty_factor: Any = None,
    positive: bool = False,
    depth: float | None = None,
    tol: float = 1e-9,
    max_iter: int | None = None,
) -> Path:
    """The exact path ends by itself, so `max_iter` has nothing to limit."""
    wanted = inputs.budgets(budgets, alphas)
    inputs.iteration_limit(max_iter, 1)
    if l1_ratio != 1 or depth is not None:
        raise InputError("A budget bounds the ℓ1 norm alone. Leave out l1_ratio and depth.")
    goal = Goal(budget=wanted.max())
    return knots.at_budgets(exact_path(design, penalty_factor, positive, goal, tol), wanted)


def _at_penalties(
    design: Design,
    alphas: Any = None,
    l1_ratio: float = 1.0,
    penalty_factor: Any = None,
    positive: bool = False,
    depth: float | None = None,
    tol: float = 1e-9,
    max_iter: int | None = None,
    with_df: bool = True,
) -> tuple[Path, Indices]:
    grid = inputs.penalties(alphas)
    l1_ratio = inputs.number(l1_ratio, "l1_ratio", 0, 1)
    factors = inputs.penalty_factors(penalty_factor, design.n_columns)
    positive = inputs.flag(positive, "positive")
    depth = None if depth is None else inputs.number(depth, "depth", 1e-30, 1)
    tol, max_rounds = inputs.tolerance(tol), inputs.iteration_limit(max_iter, _DEFAULT_ROUNDS)
    method = "lasso" if l1_ratio == 1 else "elastic net"

    if not isinstance(grid, int):
        plain = not positive and not (grid[-1] and np.count_nonzero(factors))
        if plain or np.count_nonzero(grid[1:] > grid[:-1]):
            rounds = np.ones(1, np.intp)

            def again(falling: Floats) -> Path:
                nonlocal rounds
                path, rounds = _at_penalties(
                    design, falling, l1_ratio, factors, positive, depth, tol, max_iter, with_df
                )
                return path

            def unpenalised() -> Path:
                return again(np.zeros(1)) if positive else unpenalised_step(design, method, tol)

            return in_given_order(grid, factors, again, unpenalised), rounds

    count = grid if isinstance(grid, int) else len(grid)
    engine, methods = lasso_engine(design, factors, tol, max_rounds, batches=4 + count / LANES)
    pulls, top = entry_thresholds(engine, factors, positive)
    optional_below = 0.0
    if isinstance(grid, int):
        grid = default_grid(design, pulls, l1_ratio, count, depth)
        optional_below = top * usual_depth(design) * (depth is None and l1_ratio > 0)
    if isinstance(design, WideDesign) and design.has_costly_passes:
        del engine, methods  # They hold eight gradients for every column.

        def solve_on(part: Design, falling: Floats, own: Floats) -> tuple[Path, Indices]:
            return _at_penalties(part, falling, l1_ratio, own, positive, depth, tol, max_iter)

        stages = Stages(design, factors, l1_ratio, positive, solve_on)
        return stages.follow(grid, pulls, optional_below)
    l1, l2, places = with_hidden_steps(grid, l1_ratio, top)
    penalty = Penalty(l1, l2, factors, positive)
    steps = engine.solve(penalty, optional_below)
    if (solved := len(steps.solved.coefs)) < len(l1) or len(l1) > count:
        grid, places = grid[places < solved], places[places < solved]
        penalty, steps = penalty.steps(places), steps.only(places)
    coefs, loss, evidence = prove(methods, penalty, steps, tol)

    columns, coefs = in_column_order(engine.working.columns, coefs)
    df: Deferred[Floats | None] | None = None
    if l1_ratio < 1 and not with_df:
        df = Deferred(lambda: None)
    elif l1_ratio < 1:
        l2, used_factors = penalty.l2, factors[columns]
        df = shrunken_df(design, columns, coefs, lambda step, on: l2[step] * used_factors[on])
    path = make_path(design, method, grid, columns, coefs, loss, evidence, deferred_df=df)
    return path, steps.solved.rounds


@path_function(Family(solve, gram_is_cheaper, {"with_df": False}))
@serial_blas
def lasso_path(
    X: Any,
    y: Any = None,
    *,
    alphas: Any = None,
    budgets: Any = None,
    l1_ratio: float = 1.0,
    relax: float = 0.0,
    penalty_factor: Any = None,
    positive: bool = False,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
    depth: float | None = None,
    tol: float = 1e-9,
    max_iter: int | None = None,
) -> Path:
    """Minimise RSS/2n + α·Σ fⱼ·(ρ|bⱼ| + (1 − ρ)bⱼ²/2) at each α, and prove each answer.

    X: an array, a SciPy sparse matrix, a data frame, a Dask array or frame, or `Moments` (then y
        is left out).
    alphas: the values of α, kept in their order; or how many to choose (100).
    budgets: in place of alphas, values of t at which to minimise RSS subject to Σ fⱼ|bⱼ| ≤ t.
        The path's `alphas` are then the equivalent penalties.
    l1_ratio: ρ. 1 is the lasso.
    relax: blend each fit with this share, from 0 to 1, of least squares on its support.
    penalty_factor: f, used as given. 0 leaves a column unpenalised.
    positive: keep every coefficient at 0 or above.
    standardize: penalise as if each column had unit (1/n) standard deviation. Coefficients
        still come back in the units of X.
    sample_weight: weights that act as repeated rows, so n is their sum.
    depth: the last of a count of alphas, over the first. By default it is 1e-4 (1e-2 with more
        columns than rows), and less if the columns differ in scale.
    tol: the largest duality gap that counts as optimal, over the empty model's objective.
    max_iter: the most rounds of the solver at one α.
    """
    design = make_design(X, y, fit_intercept, standardize, sample_weight)
    path = solve(
        design, alphas=alphas, budgets=budgets, l1_ratio=l1_ratio, relax=relax,
        penalty_factor=penalty_factor, positive=positive, depth=depth, tol=tol, max_iter=max_iter,
    )  # fmt: skip
    warn_if_stopped([path.evidence])
    return path
