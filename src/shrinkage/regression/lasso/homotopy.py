"""The exact lasso path, and least angle regression, as a `Path` of knots with its evidence."""

from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design import Design
from shrinkage.numerics.arrays import Floats, column_dots
from shrinkage.optimality import is_proved
from shrinkage.optimality.lasso import Penalty
from shrinkage.regression.assembly import in_column_order, make_path, unproved
from shrinkage.regression.lasso.active_set import Solved
from shrinkage.regression.lasso.engine import Steps
from shrinkage.regression.lasso.proof import prove
from shrinkage.regression.lasso.tracer import Goal, Knots, Tracer
from shrinkage.results import Path
from shrinkage.results.certificate import GREEDY, OPTIMAL, STOPPED, Evidence


def exact_path(
    design: Design, penalty_factor: Any, positive: bool, goal: Goal, tol: float, drops: bool = True
) -> Path:
    """Without `drops`, columns never leave, which is plain LAR."""
    factors = inputs.penalty_factors(penalty_factor, design.n_columns)
    positive, tol = inputs.flag(positive, "positive"), inputs.tolerance(tol)
    penalty = Penalty(np.empty(0), np.empty(0), factors, positive)
    for careful in (False, True):
        tracer = Tracer(design, penalty, goal, tol, drops, careful)
        if (knots := tracer.trace()) is not None:
            break
    assert knots is not None
    working, (alphas, loss, floors) = tracer.working, knots.figures.T.copy()
    if drops:
        loss, evidence = _certify(tracer, knots, tol)
    else:
        working.sharpen_loss(loss, knots.coefs, floors)
        least = 0.0 if alphas[-1] or tracer.is_lost else loss[-1]
        evidence = unproved(GREEDY, loss, least, design.null_loss)
        evidence.status[-1] = STOPPED if tracer.is_lost else GREEDY
    columns, coefs = in_column_order(working.columns, knots.coefs)
    factors = factors[columns]
    return make_path(
        design, "lasso" if drops else "least angle", alphas, columns, coefs, loss, evidence,
        budgets=np.abs(coefs) @ factors,
        budget_weights=factors / design.multipliers[columns],
    )  # fmt: skip


def _certify(tracer: Tracer, knots: Knots, tol: float) -> tuple[Floats, Evidence]:
    """RSS/n and the evidence, which also covers the segments on both sides of each knot.

    The lasso's proof may refine a knot. That would blur what enters there, so the refined
    coefficients serve only for their lower bound.
    """
    working, design, count = tracer.working, tracer.working.design, len(knots.unique)
    penalty, measures = tracer.penalty(knots), tracer.measures(knots)
    alphas, kkt = penalty.l1, measures.kkt.copy()
    solved = Solved(
        knots.coefs.copy(), knots.unique, np.ones(count, np.intp), np.zeros(count, np.bool_)
    )
    refined, loss, evidence = prove(tracer.methods, penalty, Steps(solved, measures), tol)
    coefs = working.widened(knots.coefs)
    if not (moved := (refined != coefs).any(axis=1)).any():
        return loss, evidence
    norms, own_loss = np.abs(coefs) @ working.factors, working.exact_loss(coefs)
    above = own_loss - loss + 2 * alphas * (norms - np.abs(refined) @ working.factors)
    # Blending the dual points at a segment's ends adds at most a quarter of Δα·Δ‖b‖₁ − ‖ZΔb‖².
    used = np.flatnonzero(coefs.any(axis=0))
    fits = design.times(working.columns[used], np.diff(coefs[:, used], axis=0).T)
    cross = np.pad(np.maximum(-np.diff(alphas) * np.diff(norms) - column_dots(fits, fits), 0), 1)
    extra = np.maximum(above, 0) * moved + np.maximum(cross[1:], cross[:-1]) / 2
    gap = evidence.gap + extra / design.null_loss
    status = np.where(is_proved(gap, kkt, tol), OPTIMAL, STOPPED).astype(np.int8)
    return own_loss, Evidence(status, gap, kkt, evidence.unique)
