"""Ridge under a bound on the coefficients' length: find the penalty that meets each bound."""

import dataclasses
from typing import Any

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics.arrays import Floats, ratio
from shrinkage.regression.ridge.problem import RidgeProblem
from shrinkage.regression.ridge.spectrum import Spectrum
from shrinkage.results import Path
from shrinkage.results.certificate import STOPPED, Evidence

_MET = 1e-13
_BEYOND_ALL = 1e40  # A penalty this far above the spectrum stands for an infinite one.


def within_budgets(design: Design, budgets: Floats, **options: Any) -> Path:
    """Minimise RSS subject to √(Σ fⱼbⱼ²) ≤ t. 1/length is nearly linear in α."""
    options["only_fits"] = False
    problem = RidgeProblem([design], 2, **options)
    endless = _BEYOND_ALL * problem.alphas[0]
    alphas = _first_guess(problem, design, budgets, endless)
    if problem.spectrum is not None and not problem.spectrum.resolves(
        alphas.min() / design.total_weight
    ):
        problem = RidgeProblem([design], alphas, **options)
        alphas = _first_guess(problem, design, budgets, endless)

    earlier, harmless = None, 1e-3 * problem.tol * design.null_loss * design.total_weight
    for _ in range(60):
        path = problem.path(0, alphas)
        lengths = problem.lengths(path)
        misses = ratio(budgets, lengths) - 1
        unmet = (np.abs(misses) > _MET) & (alphas > 0) & (budgets > 0) & (lengths > 0)
        # The slope of the miss, by the secant. At first it is taken to rise from zero at α = 0.
        slopes = ratio(misses + 1, alphas)
        if earlier is not None:
            slopes = ratio(misses - earlier[1], alphas - earlier[0])
        unmet &= (slopes > 0) | (misses > 1e-6)
        if problem.spectrum is None:  # Iteration cannot reach α = 0, but a harmless one will do.
            unmet &= (misses < 1e-6) | (alphas * budgets**2 > harmless)
        if not unmet.any():
            break
        earlier = (alphas, misses)
        step = np.where(slopes > 0, ratio(misses, slopes), alphas) * unmet
        alphas = np.maximum(alphas - step, alphas / 100)

    assert path.alphas is not None
    status, gap, kkt, unique = path.evidence
    # Spending less than the budget costs α·(t² − length²), and spending more is no answer.
    spent = np.where(budgets > 0, path.alphas * np.abs(budgets**2 - lengths**2), 0.0)
    gap = gap + ratio(spent, path.sample.null_rss)
    failed = (gap > problem.tol) | ((lengths > budgets * (1 + 1e-9)) & (budgets > 0))
    evidence = Evidence(np.where(failed, STOPPED, status).astype(np.int8), gap, kkt, unique)
    shut = (budgets == 0)[:, None] & problem.is_penalised(path.columns)
    return dataclasses.replace(
        path, alphas=np.where(budgets > 0, path.alphas, np.inf), budgets=budgets,
        values=np.where(shut, 0.0, path.values), evidence=evidence,
    )  # fmt: skip


def _first_guess(problem: RidgeProblem, design: Design, budgets: Floats, endless: float) -> Floats:
    if problem.spectrum is None:
        return np.where(budgets > 0, np.sqrt(problem.alphas.prod()), endless)
    found = design.total_weight * _from_spectrum(problem.spectrum, budgets)
    return np.where(budgets > 0, found, endless)


def _from_spectrum(spectrum: Spectrum, budgets: Floats) -> Floats:
    """Newton's method on 1/length, which from λ = 0 rises to each root without passing it."""
    values = spectrum.values[spectrum.nonzero, None]
    pulls, ridges = np.sqrt(values) * spectrum.left_targets(), np.zeros(len(budgets))
    for _ in range(200):
        squares = np.square(pulls / (values + ridges))
        total = squares.sum(axis=0)
        excess = np.maximum(ratio(np.sqrt(total), budgets) - 1, 0)
        if excess.max() <= 1e-15:
            break
        ridges += excess * ratio(total, (squares / (values + ridges)).sum(axis=0))
    return ridges
