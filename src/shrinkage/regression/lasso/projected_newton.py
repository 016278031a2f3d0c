"""The lasso with too many active columns to factor: Newton steps by conjugate gradients.

Each round fixes the signs, solves roughly for them, and clips what crossed zero. A step that
overshoots is halved, and damps the next, which tames singular systems.

Eight penalties share every product with the working set, one in each column of the arrays here.
"""

import functools

import numpy as np

from shrinkage.numerics.arrays import Floats, column_dots, ratio
from shrinkage.numerics.conjugate_gradients import conjugate_gradients
from shrinkage.optimality import is_proved
from shrinkage.optimality.lasso import Penalty, measure_residual
from shrinkage.regression.lasso.active_set import Solved
from shrinkage.regression.working_set import WorkingSet
from shrinkage.results.certificate import UNIQUE, UNKNOWN

# How far conjugate gradients go while the signs are changing, and once they are not.
_ROUGH, _FINE = 0.1, 1e-3
_MOST_HALVINGS = 8
_LEAST_DAMPING = 1e-5
_MOST_ITERATIONS_A_ROUND = 200


def _damped_times(working: WorkingSet, damped: Floats | None, vectors: Floats) -> Floats:
    product = working.gram_times(vectors)
    if damped is not None:
        product += damped * vectors
    return product


def projected_newton(
    working: WorkingSet,
    penalty: Penalty,
    starts: Floats,
    tol: float,
    max_rounds: int,
    budget: float,
) -> tuple[Solved, int, bool]:
    """Returns the steps, the products used, and False if it stalled or used up its `budget`."""
    penalty = penalty.on(working.columns)
    thresholds, ridge = np.outer(penalty.factors, penalty.l1), np.outer(penalty.factors, penalty.l2)
    squares, damping = working.norms[:, None] ** 2, np.zeros(len(penalty.l1))
    inverse_diagonal = ratio(np.ones(1), squares + ridge)
    signed = (thresholds > 0) | penalty.positive
    coefs = np.ascontiguousarray(starts.T)
    gradients = working.correlations[:, None] - working.gram_times(coefs)
    products, rounds, settled = 1, 0, False

    while True:
        measures = measure_residual(
            np.ascontiguousarray(coefs.T), np.ascontiguousarray(gradients.T),
            working.norms, working.correlations, working.design.null_loss, penalty,
        )  # fmt: skip
        # With a square term our gap is second order in the error. Go on until the usual bound,
        # which is first order, would pass too.
        usual = measures.kkt * measures.objective * ratio(penalty.l1 + penalty.l2, penalty.l1)
        gap = np.maximum(measures.gap, usual * (penalty.l2 > 0))
        # A margin, as the final check recomputes the gradient and may round otherwise.
        unfinished = ~is_proved(2 * gap, 2 * measures.kkt, tol)
        if not unfinished.any() or products > budget or rounds >= max_rounds:
            break
        rounds += 1
        pull = gradients if penalty.positive else np.abs(gradients)
        entering = (coefs == 0) & (pull > thresholds)
        signs = np.sign(np.where(entering, gradients, coefs))
        imbalance = (gradients - thresholds * signs - ridge * coefs) * unfinished
        settled = settled and bool(entering.mean() <= 1e-3)
        damped = ridge + damping * squares
        step, iterations = conjugate_gradients(
            functools.partial(_damped_times, working, damped if damped.any() else None),
            imbalance,
            inverse_diagonal * np.abs(signs),
            _FINE if settled and rounds > 3 else _ROUGH,
            int(min(_MOST_ITERATIONS_A_ROUND, budget)),
        )
        products += iterations
        damping /= 3
        for halvings in range(_MOST_HALVINGS + 1):
            trial = coefs + step
            crossed = signed & (trial * signs < 0)
            trial[crossed] = 0.0
            move = trial - coefs
            change = working.gram_times(move)
            products += 1
            worse = ~(column_dots(move, imbalance - (change + ridge * move) / 2) >= 0)
            if not worse.any():
                break
            step[:, worse] = step[:, worse] / 2 if halvings < _MOST_HALVINGS - 1 else 0.0
            damping[worse] = np.maximum(3 * damping[worse], _LEAST_DAMPING)
        if not move.any() and not (halvings and damping.max() < 1 / _LEAST_DAMPING):
            break
        settled = bool(crossed.mean() <= 1e-3)
        coefs, gradients = trial, gradients - change

    steps = len(penalty.l1)
    unique = np.where((ridge > 0).all(axis=0), UNIQUE, UNKNOWN).astype(np.int8)
    exhausted = np.full(steps, rounds >= max_rounds)
    solved = Solved(np.ascontiguousarray(coefs.T), unique, np.full(steps, rounds), exhausted)
    return solved, products, not unfinished.any() or rounds >= max_rounds
