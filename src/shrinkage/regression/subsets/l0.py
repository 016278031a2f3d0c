"""`l0_path`: its options, its grid, and which search proves what.

Values here are twice the objective, so a column's price is 2αf and its ridge 2γf.
"""

from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design import Design, make_design
from shrinkage.numerics.arrays import Floats, geometric_grid, ratio
from shrinkage.numerics.jit import clock
from shrinkage.numerics.threads import serial_blas
from shrinkage.regression.assembly import in_column_order, make_path, shrunken_df
from shrinkage.regression.family import Family, path_function
from shrinkage.regression.least_squares import in_given_order, unpenalised_step
from shrinkage.regression.ridge.problem import RidgeProblem
from shrinkage.regression.sizes import forced_and_largest
from shrinkage.regression.subsets.exchange import Exchange
from shrinkage.regression.subsets.priced import Priced
from shrinkage.regression.subsets.problem import ADVICE, DEFAULT_SECONDS, Problem, default_sizes
from shrinkage.regression.working_set import gram_suits_shape
from shrinkage.results import Path
from shrinkage.results.certificate import LOCAL, NOT_UNIQUE, OPTIMAL, STOPPED, UNKNOWN, Evidence
from shrinkage.results.path import join, warn_if_stopped

_DEEPEST = 1e-12


def solve(
    design: Design,
    alphas: Any = None,
    ridge: float = 0.0,
    penalty_factor: Any = None,
    time_limit: float = DEFAULT_SECONDS,
    tol: float = 1e-9,
) -> Path:
    seconds, start = inputs.seconds(time_limit), clock()
    grid = inputs.penalties(alphas)
    ridge = inputs.number(ridge, "ridge")
    tol = inputs.tolerance(tol)
    factors = inputs.penalty_factors(penalty_factor, design.n_columns)
    free = np.flatnonzero(factors == 0)
    forced = forced_and_largest(design, free, None, default=0)[0]
    problem = Problem(design, forced, 2 * ridge * factors, np.zeros(design.n_columns))
    exchange = Exchange(problem)
    if isinstance(grid, int):
        grid = _default_grid(problem, exchange, factors, grid)

    priced = factors[(factors > 0) & (design.norms > 0)]
    cheapest = priced.min() if len(priced) else 1.0

    def penalised(falling: Floats) -> Path:
        if (priced == cheapest).all():
            return at_prices(problem, exchange, falling)
        # The searches go by size, so unequal prices become surcharges, which differ at each α.
        extra = 2 * (factors - cheapest).clip(0)
        problems = (problem._replace(surcharges=alpha * extra) for alpha in falling)
        return join(
            [at_prices(each, Exchange(each), falling[[i]]) for i, each in enumerate(problems)]
        )

    def at_prices(problem: Problem, exchange: Exchange, falling: Floats) -> Path:
        search = Priced(problem, exchange, 2 * cheapest * falling, tol)
        if seconds:
            search.prove(start + seconds)
        return _path(problem, search, falling, tol if seconds else None, len(free))

    def unpenalised() -> Path:
        if not ridge:
            return unpenalised_step(design, "l0", tol)
        plain = RidgeProblem([design], [2 * design.total_weight * ridge], factors, tol)
        return plain.path(0, plain.alphas, "l0")

    return in_given_order(grid, factors, penalised, unpenalised)


def _default_grid(problem: Problem, exchange: Exchange, factors: Floats, count: int) -> Floats:
    """From where the first column pays its price, to where the last of the usual sizes does."""
    design, least = problem.design, len(problem.forced)
    wide = len(design.live) >= design.n_observations
    sizes = default_sizes(design)
    if wide:
        sizes = min(sizes, max(design.n_observations // 2, 1))
    found = exchange.best_subsets(min(least + sizes, problem.max_size))
    savings, prices = found.value[0] - found.value, 2 * (found.supports @ factors[found.columns])
    top = ratio(savings, prices).max() * (1 + 1e-6)
    if not top > 0:
        return geometric_grid(1.0, 1e-4, count)  # Every price gives the same fit.
    slopes = ratio(savings[-1] - savings, prices[-1] - prices)
    bottom = slopes[slopes > 0].min(initial=top) * (
        1.001 if len(found.value) > sizes and wide else 0.5
    )
    return geometric_grid(top, min(max(bottom, _DEEPEST * top), top / 2), count)


def _path(problem: Problem, search: Priced, alphas: Floats, tol: float | None, n_free: int) -> Path:
    """With no `tol`, nothing was proved."""
    design, best = problem.design, search.best
    gap = best.gaps(design, search.values - search.lower)
    status = np.full(len(gap), LOCAL) if tol is None else np.where(gap <= tol, OPTIMAL, STOPPED)
    unique = search.unique if n_free == len(problem.forced) else NOT_UNIQUE
    unique = np.where(status == OPTIMAL, unique, UNKNOWN)
    evidence = Evidence(status.astype(np.int8), gap, np.zeros(len(gap)), unique.astype(np.int8))
    columns, coefs = in_column_order(best.columns, best.coefs)
    df = None
    if (ridges := problem.ridge[columns]).any():
        df = shrunken_df(design, columns, coefs, lambda _, used: ridges[used])
    return make_path(design, "l0", alphas, columns, coefs, best.loss, evidence, deferred_df=df)


@path_function(Family(solve, gram_suits_shape, {}, ADVICE))
@serial_blas
def l0_path(
    X: Any,
    y: Any = None,
    *,
    alphas: Any = None,
    ridge: float = 0.0,
    penalty_factor: Any = None,
    time_limit: float = DEFAULT_SECONDS,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
    tol: float = 1e-9,
) -> Path:
    """Minimise RSS/2n + Σ fⱼ·(α·[bⱼ ≠ 0] + γbⱼ²) at each α, and prove it where time allows.

    ridge: γ. With many columns, proofs need it.
    time_limit: as in `subset_path`, for the whole path. The largest penalties are proved first.

    The other arguments are those of `lasso_path`.
    """
    design = make_design(X, y, fit_intercept, standardize, sample_weight)
    path = solve(design, alphas, ridge, penalty_factor, time_limit, tol)
    warn_if_stopped([path.evidence], advice=ADVICE)
    return path
