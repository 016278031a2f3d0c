"""`lasso_path`: its options, its grid of penalties, and its result."""

import math
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design import Design, make_design
from shrinkage.numerics.arrays import Flags, Floats, Indices, geometric_grid, ratio
from shrinkage.numerics.lanes import LANES
from shrinkage.numerics.threads import serial_blas
from shrinkage.optimality.lasso import ROUNDING, Penalty
from shrinkage.regression.family import Family, path_function
from shrinkage.regression.lasso.engine import Engine, gram_is_cheaper
from shrinkage.regression.least_squares import unpenalised_steps
from shrinkage.results import Path
from shrinkage.results.path import join, select, warn_if_stopped

_DEFAULT_ROUNDS = 100_000
# With no ℓ1 part nothing is ever exactly zero, so the grid starts as if there were this much.
_LEAST_L1_RATIO = 1e-3
# A warm start helps only from nearby, so longer jumps get hidden steps this far apart.
_LONGEST_JUMP = 0.5
_MOST_HIDDEN_STEPS = 45


def solve(design: Design, **options: Any) -> Path:
    return solve_counting_rounds(design, **options)[0]


def solve_counting_rounds(
    design: Design,
    *,
    alphas: Any = None,
    l1_ratio: float = 1.0,
    penalty_factor: Any = None,
    positive: bool = False,
    depth: float | None = None,
    tol: float = 1e-9,
    max_iter: int | None = None,
) -> tuple[Path, int]:
    """The path, and the most rounds that any of its steps took."""
    grid = inputs.penalties(alphas)
    l1_ratio = inputs.number(l1_ratio, "l1_ratio", 0, 1)
    factors = inputs.penalty_factors(penalty_factor, design.n_columns)
    positive = inputs.flag(positive, "positive")
    depth = None if depth is None else inputs.number(depth, "depth", 1e-30, 1)
    tol = inputs.tolerance(tol)
    max_rounds = inputs.iteration_limit(max_iter, _DEFAULT_ROUNDS)
    method = "lasso" if l1_ratio == 1 else "elastic net"

    if not isinstance(grid, int) and not positive and not (grid.all() and factors.any()):
        zero = (grid == 0) | (not factors.any())
        paths, rounds = [unpenalised_steps(design, method, grid[zero], tol)], 1
        if not zero.all():
            rest = {
                "l1_ratio": l1_ratio,
                "penalty_factor": factors,
                "tol": tol,
                "max_iter": max_iter,
            }
            path, rounds = solve_counting_rounds(design, alphas=grid[~zero], **rest)
            paths.append(path)
        return select(join(paths), (~zero).argsort(kind="stable").argsort()), rounds

    steps = grid if isinstance(grid, int) else len(grid)
    engine = Engine(design, factors, tol, max_rounds, batches=4 + steps / LANES)
    pulls = _entry_thresholds(engine, design, factors, positive)
    top = float(pulls.max())
    if isinstance(grid, int):
        grid = _default_grid(design, pulls, grid, depth) / max(l1_ratio, _LEAST_L1_RATIO)

    order = None if (grid[1:] <= grid[:-1]).all() else (-grid).argsort(kind="stable")
    falling = grid if order is None else grid[order]
    sequence, wanted = _with_hidden_steps(falling, top / l1_ratio if l1_ratio else 0.0)
    penalty = Penalty(sequence * l1_ratio, sequence * (1 - l1_ratio), factors, positive)
    solution = engine.solve(penalty, wanted)

    used = _used_in_order(solution.columns, solution.coefs)
    columns = solution.columns[used]
    values, intercepts = design.to_user_units(columns, solution.coefs[:, used])
    rss = solution.loss * design.total_weight
    path = Path(
        method, falling, columns, values, intercepts, rss, solution.evidence,
        design.n_columns, design.setup.names,
    )  # fmt: skip
    return path if order is None else select(path, order.argsort()), int(solution.rounds.max())


def _used_in_order(columns: Indices, coefs: Floats) -> Indices:
    used = coefs.any(axis=0).nonzero()[0]
    return used[columns[used].argsort()]


def _entry_thresholds(engine: Engine, design: Design, factors: Floats, positive: bool) -> Floats:
    """For each column, the l1 at which it would enter if no other penalised column had."""
    gradient, length = design.correlations, math.sqrt(design.null_loss)
    if not factors.all():
        beyond_all = np.array([2 * length * ratio(design.norms, factors).max() or 1.0])
        engine.solve(Penalty(beyond_all, np.zeros(1), factors, positive), np.zeros(1, np.bool_))
        gradient, length = engine.gradient()
    pull = gradient if positive else np.abs(gradient)
    return ratio(pull * (pull > 16 * ROUNDING * length * design.norms), factors)


def _default_grid(design: Design, pulls: Floats, count: int, depth: float | None) -> Floats:
    top = pulls.max() or 1.0  # With no pull, every penalty gives the same fit.
    if depth is None:
        tall = max(design.total_weight, design.n_observations) >= design.n_columns
        depth = 1e-4 if tall else 1e-2
        if (live := pulls > 0).any():
            # As if every column were as short as the shortest, so that none hides the others.
            depth *= design.norms[live].min() * (pulls[live] / design.norms[live]).max() / top
    return geometric_grid(top, depth * top, count)


def _with_hidden_steps(alphas: Floats, alpha_max: float) -> tuple[Floats, Flags]:
    """The falling penalties with extra ones in each long jump, and which of them were asked for."""
    before = np.minimum(np.concatenate([[alpha_max], alphas[:-1]]), alpha_max)
    jumps = (alphas < 0.99 * _LONGEST_JUMP * before).nonzero()[0]
    wanted = np.ones(len(alphas), np.bool_)
    if not len(jumps):
        return alphas, wanted
    places, hidden = [], []
    for step in jumps:
        end = max(alphas[step], alpha_max * _LONGEST_JUMP**_MOST_HIDDEN_STEPS)
        count = math.ceil(math.log(end / before[step], _LONGEST_JUMP))
        hidden += [before[step] * (end / before[step]) ** (i / count) for i in range(1, count)]
        places += [step] * (count - 1)
    sequence = np.concatenate([alphas, hidden])
    order = np.concatenate([np.arange(len(alphas)), np.array(places) - 0.5]).argsort(kind="stable")
    return sequence[order], order < len(alphas)


@path_function(Family(solve, gram_is_cheaper, {}))
@serial_blas
def lasso_path(
    X: Any,
    y: Any = None,
    *,
    alphas: Any = None,
    l1_ratio: float = 1.0,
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

    X: an array, a SciPy sparse matrix, a data frame, or `Moments` (then y is left out).
    alphas: the values of α, kept in their order; or how many to choose (100).
    l1_ratio: ρ. 1 is the lasso.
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
    path = solve(
        make_design(X, y, fit_intercept, standardize, sample_weight),
        alphas=alphas,
        l1_ratio=l1_ratio,
        penalty_factor=penalty_factor,
        positive=positive,
        depth=depth,
        tol=tol,
        max_iter=max_iter,
    )
    warn_if_stopped([path.evidence])
    return path
