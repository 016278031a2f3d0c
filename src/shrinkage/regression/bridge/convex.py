"""The bridge for q > 1, which is strictly convex, and proved by a duality gap."""

import math

import numpy as np

from shrinkage.design import Design
from shrinkage.design.projected import FreeColumns
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, column_dots, ratio, spans
from shrinkage.numerics.lanes import LANES
from shrinkage.optimality import ROUNDING, is_proved
from shrinkage.optimality.bridge import measure
from shrinkage.regression.bridge.descent import Descent
from shrinkage.regression.bridge.dual_newton import dual_newton
from shrinkage.regression.bridge.fits import BridgeFits
from shrinkage.regression.lasso.penalties import usual_depth
from shrinkage.regression.working_set import WorkingSet
from shrinkage.results.certificate import NOT_UNIQUE, OPTIMAL, STOPPED, UNIQUE, Evidence

_ALWAYS_FACTORED, _MOST_FACTORED = 200, 3000
_LARGEST = 1e290
_LONGEST_JUMP, _MOST_HIDDEN = 0.2, 40  # A warm start helps only from nearby.


def convex_fits(
    design: Design, grid: Floats | int, q: float, factors: Floats, tol: float, max_rounds: int
) -> BridgeFits:
    """`grid` is a count, or falling positive penalties."""
    free = FreeColumns(design, np.flatnonzero(factors == 0))
    rest = free.projected_out_of(design if factors.all() else design.rescaled(np.sign(factors)))
    factors, live = np.where(factors > 0, factors, 1.0), rest.live
    top, bottom = _range(rest, factors, q)
    if isinstance(grid, int):
        grid = np.exp(np.linspace(top, bottom, grid))
    if not (grid.min() > 1 / _LARGEST and grid.max() < _LARGEST):
        raise InputError(f"With q = {q:g}, these units overflow the penalty. Rescale X or y.")
    # Hidden steps lead from where nearly nothing is fitted down to the first penalty.
    jump = math.log(_LONGEST_JUMP) * max(q - 1, 1)
    lead = np.arange(min(top, math.log(_LARGEST)), math.log(grid[0]), jump)[:_MOST_HIDDEN]
    alphas = np.concatenate([np.exp(lead), grid])

    coefs, rounds = np.zeros((len(alphas), design.n_columns)), np.ones(len(alphas), np.intp)
    factored = design.n_columns <= min(max(2 * len(design.rows), _ALWAYS_FACTORED), _MOST_FACTORED)
    if factored or not design.has_rows:
        descent = Descent(WorkingSet(rest, factors, True), q, factors, factors, max_rounds)
        for step, alpha in enumerate(alphas):
            coefs[step], rounds[step], _ = descent.solve(alpha, coefs[max(step - 1, 0)])
    elif len(live) and rest.null_loss:
        coefs[:, live], rounds = dual_newton(rest, alphas, q, factors[live], max_rounds)
    coefs, rounds = coefs[-len(grid) :], rounds[-len(grid) :]

    loss, gap, kkt = np.empty((3, len(grid)))
    for span in spans(len(grid), LANES):
        residuals = rest.residuals(live, coefs[span, live].T)
        gradients = np.ascontiguousarray(rest.correlate(residuals).T)
        floors = ROUNDING * (math.sqrt(design.null_loss) + np.abs(coefs[span]) @ rest.norms)
        penalty, excess, kkt[span] = measure(
            coefs[span], gradients, rest.norms, grid[span], factors, q, floors
        )
        loss[span] = column_dots(residuals, residuals)
        gap[span] = np.minimum(2 * excess, loss[span] + 2 * penalty)  # Zero is a bound too.
    gap, kkt = ratio(gap, design.null_loss), ratio(kkt, math.sqrt(design.null_loss))
    status = np.where(is_proved(gap, kkt, tol), OPTIMAL, STOPPED).astype(np.int8)
    unique = np.full(len(grid), UNIQUE if free.are_independent else NOT_UNIQUE, np.int8)
    columns, coefs = free.restore(design, live, coefs[:, live].T)
    return BridgeFits(grid, columns, coefs.T, loss, Evidence(status, gap, kkt, unique), rounds)


def _range(design: Design, factors: Floats, q: float) -> tuple[float, float]:
    """The logs of an α that shrinks every column a thousandfold, and one that shrinks none much."""
    pulls = np.abs(design.correlations) * (design.norms > 0)
    if not (live := pulls > ROUNDING * design.norms * math.sqrt(design.null_loss)).any():
        return 0.0, math.log(1e-4)
    log_pulls, log_norms = np.log(pulls[live]), np.log(design.norms[live])

    def alphas(log_gradient: Floats, log_coef: Floats) -> Floats:
        return log_gradient - (q - 1) * log_coef - np.log(q * factors[live])

    shrink = math.log(1e-3) / max(q - 1, 1)
    top = alphas(log_pulls, log_pulls - 2 * log_norms + shrink).max()
    longest = (log_pulls - log_norms).max()  # The most that one column explains.
    bottom = alphas(longest + log_norms + math.log(usual_depth(design)), longest - log_norms).min()
    return float(top), float(min(bottom, top - 1))
