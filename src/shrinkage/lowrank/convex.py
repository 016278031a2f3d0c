"""Choose the convex problem, and solve it where the matrix is."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from shrinkage import inputs
from shrinkage.lowrank.assess import is_comfortable
from shrinkage.lowrank.blocked import Blocked
from shrinkage.lowrank.blocks import Blocks
from shrinkage.lowrank.device import OnDevice
from shrinkage.lowrank.factors import Factors
from shrinkage.lowrank.forms import Exact, SquareRoot, Stable
from shrinkage.lowrank.memory import InMemory
from shrinkage.lowrank.observed import Observed
from shrinkage.lowrank.pursuit import Outcome, pursue
from shrinkage.lowrank.storage import Storage
from shrinkage.numerics.devices import is_on_device

_INSIDE = 1 - 1e-12  # Aiming just inside delta keeps rounding from crossing it.
_LARGE = 200  # Columns.


class Convex(NamedTuple):
    form: Exact
    factors: Factors
    outcome: Outcome


def _forms(observed: Observed, delta: Any, sparsity_weight: Any) -> list[Exact]:
    """The problem to solve, and before it any cheaper one that usually serves."""
    rows, columns = observed.shape
    weight = math.sqrt(columns / observed.count)
    if sparsity_weight is not None:
        weight = inputs.number(sparsity_weight, "sparsity_weight", low=1e-12, high=1e12)
    if delta is not None:
        delta = inputs.number(delta, "delta") / observed.unit * _INSIDE
        return [Stable(weight, min(delta, 1e150)) if delta > 1e-150 else Exact(weight)]
    # w² = columns/2 withstands the most outliers, but in a squarish matrix it takes a quarter of
    # the noise's directions into L, which is slow. A whole number could tie L with the noise.
    shares = (1 / 3, 1 / 2) if columns >= _LARGE and rows < 6 * columns else (1 / 2,)
    return [SquareRoot(weight, math.sqrt(columns * share + 0.25)) for share in shares]


def _storage(observed: Observed) -> Storage:
    if isinstance(observed.data, Blocks):
        return Blocked(observed)
    return OnDevice(observed) if is_on_device(observed.data) else InMemory.of(observed)


def convex_stage(
    observed: Observed,
    delta: Any,
    sparsity_weight: Any,
    tol: float,
    most_rounds: int,
    report: Callable[[str], None],
) -> Convex:
    def solve(form: Exact) -> Convex:
        all_noise = isinstance(form, Stable) and observed.norm() * _INSIDE**2 <= form.delta
        if all_noise or not observed.largest:
            zero = Factors.zero(observed.data, observed.shape[1])
            return Convex(form, zero, Outcome(0.0, 0.0, 0.0, 0, 0.0, 0.0))
        storage = _storage(observed)
        outcome = pursue(storage, form, 2 * observed.spread, tol, most_rounds, report)
        left, right = storage.answer
        del storage
        return Convex(form, Factors.of_product(left, right), outcome)

    *trials, last = _forms(observed, delta, sparsity_weight)
    for form in trials:
        found = solve(form)
        # A signal under twice the threshold on the singular values may be the tip of a wide one.
        strong = (found.factors.values > found.outcome.knee / form.weight).any()
        if found.outcome.noiseless or (strong and is_comfortable(observed, found.factors)):
            return found
        del found
    return solve(last)
