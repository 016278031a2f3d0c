"""Least squares: ridge with no penalty, and the classical standard errors."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design import Design, make_design
from shrinkage.numerics.arrays import Floats, ratio
from shrinkage.numerics.threads import serial_blas
from shrinkage.regression.ridge.problem import RidgeProblem
from shrinkage.regression.ridge.spectrum import ColumnSpectrum, Spectrum
from shrinkage.results import LeastSquaresModel, Path
from shrinkage.results.path import join, select, warn_if_stopped

_NO_PENALTY = (0.0,)


@serial_blas
def least_squares(
    X: Any,
    y: Any = None,
    *,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
) -> LeastSquaresModel:
    """Minimise RSS. The rank does not depend on the units of the columns.

    With dependent columns, `rank` is less than their number, the certificate says "not unique",
    and the coefficients have the least norm in the units of X. So `standardize` changes nothing.
    The arguments are those of `lasso_path`.
    """
    inputs.flag(standardize, "standardize")
    models, paths = solve([make_design(X, y, fit_intercept, False, sample_weight)])
    warn_if_stopped([paths[0].evidence])
    return models[0]


def solve(designs: list[Design], **options: Any) -> tuple[list[LeastSquaresModel], list[Path]]:
    """The fit of each response as a model, and as a path of one step."""
    problem, design = RidgeProblem(designs, _NO_PENALTY, only_fits=True, **options), designs[0]
    paths = [problem.path(t, problem.alphas, "least squares") for t in range(len(designs))]
    residual_df = unit_errors = None
    if problem.spectrum is not None and problem.rank is not None:
        residual_df = round(design.total_weight - problem.rank - design.setup.fit_intercept, 10)
        unit_errors = _unit_errors(design, problem.spectrum)
    inference = {"rank": problem.rank, "residual_df": residual_df, "_unit_errors": unit_errors}
    models = []
    for each, path in zip(designs, paths, strict=True):
        fields: dict[str, Any] = vars(path[0]) | inference | {"alpha": None}
        if each.has_rows and each.setup.fit_intercept and each.null_loss:
            fields["intercept"] = each.mean_residual(fields["coef"])
        models.append(LeastSquaresModel(**fields))
    return models, paths


def in_given_order(
    alphas: Floats,
    factors: Floats,
    penalised: Callable[[Floats], Path],
    unpenalised: Callable[[], Path],
) -> Path:
    """Solve the positive penalties in falling order, and the rest as one step. Keep their order."""
    order = (-alphas).argsort(kind="stable")
    count = np.count_nonzero(alphas) if factors.any() else 0
    paths = [penalised(alphas[order[:count]])] if count else []
    if count < len(alphas):
        paths.append(unpenalised())
    path = select(join(paths) if len(paths) > 1 else paths[0], order.argsort().clip(max=count))
    return dataclasses.replace(path, alphas=alphas, gcv=None)


def unpenalised_step(design: Design, method: str, tol: float) -> Path:
    """The least-squares fit, as a step in another method's path."""
    problem = RidgeProblem([design], _NO_PENALTY, tol=tol, only_fits=True)
    return problem.path(0, problem.alphas, method)


def _unit_errors(design: Design, spectrum: Spectrum) -> Floats:
    """Standard errors at σ = 1, the intercept's first. NaN where the data leave a value open."""
    variances = np.full(design.n_columns + 1, np.nan)
    if isinstance(spectrum, ColumnSpectrum):
        live, root = spectrum.live, spectrum.vectors / np.sqrt(spectrum.values)
        variances[0] = design.setup.fit_intercept + np.square(design.center[live] @ root).sum()
        variances[live + 1] = np.square(root).sum(axis=1)
        if (null := spectrum.null_space) is not None:
            variances[live[np.square(null).sum(axis=1) > 1e-10] + 1] = np.nan
            center = ratio(design.center, design.rounding())[live]
            if np.linalg.norm(center @ null) > 1e-5 * np.linalg.norm(center):
                variances[0] = np.nan
    return np.sqrt(variances / design.total_weight)
