"""The bridge for q > 1, which is strictly convex, and proved by a duality gap."""

import math

import numpy as np

from shrinkage.design import Design
from shrinkage.design.projected import FreeColumns
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, column_dots, ratio, spans
from shrinkage.numerics.lanes import LANES
from shrinkage.numerics.rank import svd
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
    """`grid` is falling positive penalties, or a count: then it ends where rounding ends proofs."""
    free = FreeColumns(design, np.flatnonzero(factors == 0))
    rest = free.projected_out_of(design if factors.all() else design.rescaled(np.sign(factors)))
    factors, live = np.where(factors > 0, factors, 1.0), rest.live
    top, bottom = _range(rest, factors, q)
    is_default = isinstance(grid, int)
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

    loss, gap, kkt = _measured(rest, coefs, grid, factors, q, design.null_loss, 0.0)
    if not is_proved(gap, kkt, tol).all():
        _keep_the_better(coefs, loss, grid, np.abs(coefs) ** q @ factors, rest.null_loss)
        stiffness = _stiffness(rest)
        loss, gap, kkt = _measured(rest, coefs, grid, factors, q, design.null_loss, stiffness)
    proved = is_proved(gap, kkt, tol)
    first = int(proved.argmin())
    kept = slice(first if is_default and first and rounds[first] < max_rounds else None)
    status = np.where(proved, OPTIMAL, STOPPED).astype(np.int8)
    unique = np.full(len(grid), UNIQUE if free.are_independent else NOT_UNIQUE, np.int8)
    evidence = Evidence(status[kept], gap[kept], kkt[kept], unique[kept])
    columns, coefs = free.restore(design, live, coefs[kept, live].T)
    return BridgeFits(grid[kept], columns, coefs.T, loss[kept], evidence, rounds[kept])


def _measured(
    design: Design, coefs: Floats, alphas: Floats, factors: Floats, q: float, null_loss: float,
    stiffness: float,
) -> tuple[Floats, Floats, Floats]:  # fmt: skip
    """RSS/n, the relative gap and the relative violation of each row of `coefs`."""
    live, (loss, gap, kkt) = design.live, np.empty((3, len(alphas)))
    for span in spans(len(alphas), LANES):
        residuals = design.residuals(live, coefs[span, live].T)
        gradients = np.ascontiguousarray(design.correlate(residuals).T)
        floors = ROUNDING * (math.sqrt(null_loss) + np.abs(coefs[span]) @ design.norms)
        penalty, excess, kkt[span] = measure(
            coefs[span], gradients, design.norms, alphas[span], factors, q, floors, stiffness
        )
        loss[span] = column_dots(residuals, residuals)
        gap[span] = np.minimum(2 * excess, loss[span] + 2 * penalty)  # Zero is a bound too.
    return loss, ratio(gap, null_loss), ratio(kkt, math.sqrt(null_loss))


def _keep_the_better(
    coefs: Floats, loss: Floats, alphas: Floats, sizes: Floats, null_loss: float
) -> None:
    """Replace each step that does worse than the one before it would, at its own penalty."""
    before, loss_before, size_before = np.zeros(coefs.shape[1]), null_loss, 0.0
    for step, alpha in enumerate(alphas):
        gain = loss_before - loss[step] + 2 * alpha * (size_before - sizes[step])
        if gain > -1e-9 * null_loss:
            before, loss_before, size_before = coefs[step], loss[step], sizes[step]
        else:
            coefs[step] = before


def _stiffness(design: Design) -> float:
    live = design.live
    if not 0 < len(live) <= min(design.max_rank, _MOST_FACTORED):
        return 0.0
    lengths = design.norms[live]
    least = svd(design.triangular(live, np.empty((design.n_rows, 0))) / lengths)[1][-1]
    return max(float(least - np.linalg.norm(design.rounding()[live] / lengths)), 0.0) ** 2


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
