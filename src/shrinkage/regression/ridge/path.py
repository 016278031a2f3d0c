"""`ridge_path`: its options and its result."""

import dataclasses
from typing import Any

from shrinkage import inputs
from shrinkage.design import Design, make_design
from shrinkage.numerics.threads import serial_blas
from shrinkage.regression.family import Family, path_function
from shrinkage.regression.ridge.blocked import can_leave_one_out
from shrinkage.regression.ridge.budgets import within_budgets
from shrinkage.regression.ridge.problem import MOST_FACTORED, RidgeProblem
from shrinkage.regression.ridge.spectrum import is_tall
from shrinkage.results import Path
from shrinkage.results.path import warn_if_stopped


def solve(
    design: Design, *, budgets: Any = None, leave_one_out: bool = True, **options: Any
) -> Path:
    wanted = inputs.flag(leave_one_out, "leave_one_out")
    if budgets is not None:
        return within_budgets(
            design, inputs.budgets(budgets, options.pop("alphas", None)), **options
        )
    problem = RidgeProblem([design], **options)
    path = problem.path(0, problem.alphas)
    if not (wanted and can_leave_one_out(design)) or problem.spectrum is None:
        return path
    return dataclasses.replace(path, loo_error=problem.leave_one_out()[0][0])


def _wants_gram(design: Design) -> bool:
    return is_tall(design) and design.n_columns <= MOST_FACTORED // 2


@path_function(Family(solve, _wants_gram, {"leave_one_out": False, "only_fits": True}))
@serial_blas
def ridge_path(
    X: Any,
    y: Any = None,
    *,
    alphas: Any = None,
    budgets: Any = None,
    penalty_factor: Any = None,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
    leave_one_out: bool = True,
    tol: float = 1e-9,
    max_iter: int | None = None,
) -> Path:
    """Minimise RSS + α·Σ fⱼbⱼ² at each α, from one factorisation.

    The path has `df`, `gcv` and `loo_error`. With more than 5000 rows and 5000 columns it is solved
    by iteration instead, within `max_iter` products, and has none of them: use `cross_validate`.

    alphas: the values of α, kept in their order; or how many to spread over the spectrum (100).
    budgets: in place of alphas, values of t at which to minimise RSS subject to √(Σ fⱼbⱼ²) ≤ t.
        The path's `alphas` are then the equivalent penalties, and it has no `loo_error`.
    leave_one_out: compute `loo_error`. It leaves out whole rows, whatever their weight, and keeps
        the scales that `standardize` found on all rows.

    The other arguments are those of `lasso_path`.
    """
    path = solve(
        make_design(X, y, fit_intercept, standardize, sample_weight),
        alphas=alphas,
        budgets=budgets,
        penalty_factor=penalty_factor,
        leave_one_out=leave_one_out,
        tol=tol,
        max_iter=max_iter,
    )
    warn_if_stopped([path.evidence])
    return path
