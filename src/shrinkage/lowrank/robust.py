"""Robust PCA: a convex stage with a proof, then, if the noise is unknown, a trimmed refit."""

import operator
import warnings
from collections.abc import Callable
from typing import Any

from shrinkage import inputs
from shrinkage.errors import ConvergenceWarning
from shrinkage.lowrank import tall
from shrinkage.lowrank.assess import residual_sizes
from shrinkage.lowrank.convex import convex_stage
from shrinkage.lowrank.factors import Factors
from shrinkage.lowrank.observed import Observed, checked_rank
from shrinkage.lowrank.progress import progress_line
from shrinkage.lowrank.pursuit import Outcome
from shrinkage.lowrank.refit import Refit, refit
from shrinkage.lowrank.result import Decomposition, StagedCertificate
from shrinkage.lowrank.split import split
from shrinkage.numerics.threads import serial_blas

_MOST_ROUNDS = 20_000
_NARROW = 100  # With fewer columns, PCP can miss the truth even when there is no noise.


def robust_pca(
    P: Any,
    delta: float | None = None,
    *,
    sparsity_weight: float | None = None,
    rank: int | None = None,
    clustered: bool = False,
    tol: float = 1e-4,
    max_iter: int | None = None,
    progress: bool | None = None,
) -> Decomposition:
    """Split P into low rank, sparse outliers and noise. NaN and masked entries are missing.

    A Dask array stays in its blocks, and a PyTorch or CuPy array on its device, as do the parts.

    delta: minimise ‖L‖* + λ‖S‖₁ with ‖P − L − S‖_F ≤ delta. By default the noise is estimated,
        and L is refitted without the outliers, at the rank that stands out from the noise.
    sparsity_weight: λ, by default 1/√(observed share · longer side).
    rank: refit at this rank.
    clustered: the outliers come in patches, as in a video. A full refit would bend to them, so it
        takes a single step.
    tol: the relative duality gap to prove. The solver goes further while that is cheap.
    progress: whether to show it. By default, a long run in a terminal or notebook does.
    """
    options = delta, sparsity_weight, rank, clustered, tol, max_iter, progress
    parts, problems = decompose(P, *options)
    for problem in problems:
        warnings.warn(problem, stacklevel=2)
    return parts


@serial_blas
def decompose(
    P: Any,
    delta: Any,
    sparsity_weight: Any,
    rank: Any,
    clustered: Any,
    tol: Any,
    max_iter: Any,
    progress: Any,
) -> tuple[Decomposition, list[Warning]]:
    """`robust_pca`, with its warnings left for the caller to raise."""
    tol, most_rounds = inputs.tolerance(tol), inputs.iteration_limit(max_iter, _MOST_ROUNDS)
    clustered = inputs.flag(clustered, "clustered")
    progress = None if progress is None else inputs.flag(progress, "progress")
    observed = Observed(P)
    if rank is not None:
        rank = checked_rank(rank, observed.shape)
    elif delta is None and observed.parameters(2) == observed.parameters(1):
        rank = 1  # Nothing can contradict a single row or column.
    with progress_line(progress) as report:
        form, *answers, outcome = convex_stage(
            observed, delta, sparsity_weight, tol, most_rounds, report
        )
        second = None
        if observed.largest and (delta is None or rank is not None):
            second = _second_stage(observed, answers, outcome, rank, clustered, report)
    fit, refit_status = second or (None, None)
    certificate = StagedCertificate(
        status="optimal" if outcome.gap <= tol else "stopped",
        gap=outcome.gap,
        kkt=outcome.violation,
        unique=None,
        problem=form.name,
        objective=outcome.objective * observed.unit,
        lower_bound=outcome.lower_bound * observed.unit,
        refit=refit_status,
    )
    factors = fit.factors if fit else answers[0]
    parts = split(observed, form, factors, outcome, fit, certificate)
    problems = _shortfalls(certificate, tol, outcome.rounds >= most_rounds)
    if sparsity_weight is not None and form.weight > 1:
        advice = "so the convex optimum has no outliers at all. Use less, or leave it out."
        problems.append(UserWarning(f"sparsity_weight is above 1, {advice}"))
    return parts, problems


def _second_stage(
    observed: Observed,
    answers: list[Factors],
    outcome: Outcome,
    rank: int | None,
    clustered: bool,
    report: Callable[[str], None],
) -> Refit | None:
    """The refit, or None if there is no noise and the convex optimum in `answers` stands."""
    if not outcome.noiseless or rank not in (None, len(answers[0].values)):
        return refit(observed, answers.pop(), rank, clustered, report)  # So its memory is freed.
    if observed.shape[1] >= _NARROW:
        return None
    [convex] = answers
    second = refit(observed, convex, rank, clustered, report)
    fit = second.fit
    level = max(30 * (outcome.blur or 0), 1e-5 * observed.spread)
    simpler = _length(observed, fit.factors, level) < _length(observed, convex, level)
    return second if simpler and fit.noise <= level else None


def _length(observed: Observed, factors: Factors, level: float) -> int:
    """How many numbers it takes to write down P as this L plus outliers."""
    outliers = tall.count(tall.each(operator.gt, residual_sizes(observed, factors)[0], level))
    return int(outliers + observed.parameters(len(factors.values)))


def _shortfalls(certificate: StagedCertificate, tol: float, hit_limit: bool) -> list[Warning]:
    if certificate.status == "stopped":
        remedy = "max_iter was reached. Raise either"
        if not hit_limit:
            remedy = "rounding allows no proof of less. Raise tol"
        message = f"The duality gap is {certificate.gap:.1e}, above tol={tol:g}: {remedy}."
        return [ConvergenceWarning(message)]
    if certificate.refit == "stopped":
        return [ConvergenceWarning("The refit did not settle. Try a lower rank, or give delta.")]
    return []
