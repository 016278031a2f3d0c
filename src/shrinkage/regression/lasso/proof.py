"""Turn solved steps into certificates, and look again at those that rounding leaves in doubt."""

import numpy as np
from numpy.typing import NDArray

from shrinkage.numerics.arrays import Flags, Floats
from shrinkage.numerics.jit import kernel
from shrinkage.optimality import KKT_TOLERANCE
from shrinkage.optimality.lasso import (
    BLURRED,
    LOOSE,
    Measures,
    Penalty,
    loose_columns,
    loose_columns_are_harmless,
)
from shrinkage.regression.lasso.engine import Steps
from shrinkage.regression.lasso.methods import Methods
from shrinkage.regression.lasso.refine import refine
from shrinkage.regression.lasso.screening import TIE
from shrinkage.regression.working_set import WorkingSet
from shrinkage.results.certificate import NOT_UNIQUE, OPTIMAL, STOPPED, UNIQUE, UNKNOWN, Evidence


def prove(
    methods: Methods, penalty: Penalty, steps: Steps, tol: float
) -> tuple[Floats, Floats, Evidence]:
    """The final coefficients on the working set, RSS/n, and the evidence."""
    working, design = methods.working, methods.working.design
    (coefs, unique, _, exhausted), measures = steps
    status = np.empty(len(coefs), np.int8)
    status.fill(OPTIMAL)
    if not _beyond_doubt(measures.table, penalty.l1, penalty.factors, design.norms, exhausted, tol):
        coefs, proved = _look_again(methods, penalty, steps, tol)
        status[~proved], unique[~proved] = STOPPED, UNKNOWN
    if working.twinned is not None:
        unique[coefs[:, np.isin(working.columns, working.twinned)].any(axis=1)] = NOT_UNIQUE
    return coefs, measures.loss, Evidence(status, measures.gap, measures.kkt, unique)


def _look_again(
    methods: Methods, penalty: Penalty, steps: Steps, tol: float
) -> tuple[Floats, Flags]:
    """Refine the doubtful steps, updating `steps`. Returns the coefficients, and what is proved."""
    working, design = methods.working, methods.working.design
    (coefs, unique, _, exhausted), measures = steps
    sound = _rounding_is_harmless(working, penalty, measures, tol) & ~exhausted
    proved = measures.proved(tol) & sound
    _forget_uniqueness_hidden_by_rounding(working, penalty, measures, unique)
    if not design.has_rows:
        measures.gap[~sound] = measures.objective[~sound]
    for step in np.flatnonzero(~proved & design.has_rows):
        one = penalty.steps(slice(step, step + 1))
        refined = refine(working, methods, one, coefs[step], unique[step], tol, exhausted[step])
        coefs = working.widened(coefs)
        coefs[step], unique[step] = working.widened(refined.coef), refined.unique
        measures.table[:, step] = refined.measures.table[:, 0]
        proved[step] = refined.measures.proved(tol)[0]

    working.sharpen_loss(measures.loss, coefs, measures.floor)
    return working.widened(coefs), proved


@kernel
def _beyond_doubt(
    table: Floats, l1: Floats, factors: Floats, norms: Floats, exhausted: Flags, tol: float
) -> bool:
    """The usual case, found in one call: all is proved, and nothing is near the rounding floor."""
    longest = 0.0
    for j in range(len(norms)):
        longest = max(longest, norms[j] / factors[j] if norms[j] else 0.0)
    clear = True
    for step in range(len(l1)):
        loss, floor, gap, kkt = table[0, step], table[1, step], table[2, step], table[3, step]
        clear &= gap <= tol and kkt <= KKT_TOLERANCE and not exhausted[step]
        clear &= l1[step] * TIE >= floor * longest and loss >= BLURRED * floor * floor
    return clear


def _rounding_is_harmless(
    working: WorkingSet, penalty: Penalty, measures: Measures, tol: float
) -> Flags:
    """For each step, whether its proof stands although some penalty may be near the floor."""
    design, live = working.design, working.design.norms > 0
    weakest = (penalty.factors[live] / design.norms[live]).min(initial=1e200)
    harmless = (measures.objective <= tol) | (penalty.l1 * weakest >= LOOSE * measures.floor)
    verdicts: dict[bytes, bool] = {}
    for step in np.flatnonzero(~harmless):
        one = slice(step, step + 1)
        loose = loose_columns(design, penalty.steps(one), measures.floor[one])
        if (key := loose.tobytes()) not in verdicts:
            verdicts[key] = not len(loose) or loose_columns_are_harmless(design, loose)
        harmless[step] = verdicts[key]
    return harmless


def _forget_uniqueness_hidden_by_rounding(
    working: WorkingSet, penalty: Penalty, measures: Measures, unique: NDArray[np.int8]
) -> None:
    """Screening finds the ties outside the working set only while rounding is finer than a tie."""
    if not working.complete and working.outside.any():
        weakest = (penalty.factors[working.outside] / working.design.norms[working.outside]).min()
        hidden = (penalty.l1 * weakest * TIE < measures.floor) & (penalty.l2 == 0)
        unique[hidden & (unique == UNIQUE)] = UNKNOWN
