"""Refine a step against X itself, when the Gram matrix cannot prove it.

A Gram matrix squares the condition number, and a residual made from large coefficients is noisy.
So the dual point is the residual less the fit of each later correction. Its gradient is then good
to the rounding of the residual, though the corrected coefficients cannot be stored that finely.
"""

import math
from typing import NamedTuple

import numpy as np

from shrinkage.numerics.arrays import Floats
from shrinkage.numerics.lanes import padded
from shrinkage.optimality.lasso import Measures, Penalty, measure_dual_point
from shrinkage.regression.lasso.methods import Methods
from shrinkage.regression.lasso.screening import Screening
from shrinkage.regression.working_set import WorkingSet

_ATTEMPTS = 12


class Refined(NamedTuple):
    coef: Floats
    measures: Measures
    unique: int


def refine(
    working: WorkingSet,
    methods: Methods,
    penalty: Penalty,
    coef: Floats,
    unique: int,
    tol: float,
    only_measure: bool,
) -> Refined:
    """The best of `coef` and its refinements, for a penalty of one step."""
    design = working.design
    coef = working.widened(coef)
    used = np.flatnonzero(coef)
    theta = design.residuals(working.columns[used], coef[used, None])[:, 0]
    best: Refined | None = None
    for _ in range(_ATTEMPTS):
        gradient = design.correlate(theta[:, None])
        spread = np.zeros(design.n_columns)
        spread[working.columns] = coef
        measures = measure_dual_point(design, spread, theta, gradient[:, 0].copy(), penalty)
        proved = measures.proved(tol)[0]
        if best is None or proved or measures.objective < best.measures.objective + tol:
            best = Refined(coef, measures, unique)
        if proved or only_measure:
            break
        if not working.complete:
            screening = Screening(working, padded(gradient), penalty, measures.floor, penalty.l1[0])
            screening.admit(len(used) + 32)
            coef = working.widened(coef)
        if not methods.can_factor:
            break
        length = math.sqrt(measures.loss[0])
        solved = methods.active_set.refine(penalty, coef, gradient[working.columns, 0], length)
        moved = np.flatnonzero(solved.coefs[0])
        if not len(moved):
            break
        coef, unique = coef + solved.coefs[0], solved.unique[0]
        theta = theta - design.times(working.columns[moved], solved.coefs[0, moved, None])[:, 0]
    assert best is not None
    return best
