"""Check the columns outside the working set, and bring in those that matter."""

import numpy as np

from shrinkage.numerics.arrays import Flags, Floats, Indices
from shrinkage.numerics.jit import kernel
from shrinkage.numerics.lanes import LANES, any_positive, load, maximum, splat, store
from shrinkage.optimality.lasso import Penalty
from shrinkage.regression.lasso.working_set import WorkingSet

# A column this close to its threshold is brought in, so that all ties are inside the working set.
TIE = 1e-6
# A column is worth adding when its gradient is expected to reach this share of its threshold.
_LIKELY = 0.96
_VIOLATOR = 1e6


class Screening:
    """One look at `gradients`: a row for each column of the design, and a lane for each step.

    clear: the steps that no outside column violates.
    horizon: the smallest l1 that the working set should be ready for.
    """

    def __init__(
        self,
        working: WorkingSet,
        gradients: Floats,
        penalty: Penalty,
        floors: Floats,
        horizon: float,
    ) -> None:
        self._working = working
        self.clear, self._wanted, self._urgency = _screen(
            gradients, working.design.norms, penalty.factors, working.outside, penalty.positive,
            penalty.l1, floors, horizon,
        )  # fmt: skip

    def admit(self, most: int) -> bool:
        """Add violators, then likely entrants, up to about `most`. Returns whether all fitted."""
        wanted, urgency = self._wanted, self._urgency
        surplus = len(wanted) - most
        if surplus > 0:
            # Duplicates come in together, or else the lowest of them first.
            cut = np.partition(urgency, surplus)[surplus]
            tied = np.flatnonzero(np.abs(urgency - cut) <= 1e-9 * cut)
            chosen = urgency > cut
            chosen[tied] = np.arange(len(tied)) < most
            wanted = wanted[chosen]
        self._working.add(wanted)
        return surplus <= 0


@kernel
def _screen(
    gradients: Floats,
    norms: Floats,
    factors: Floats,
    outside: Flags,
    positive: bool,
    l1: Floats,
    floors: Floats,
    horizon: float,
) -> tuple[Flags, Indices, Floats]:
    """The clear steps, the columns wanted, and how urgently."""
    limits, last = np.empty((3, LANES)), len(l1) - 1
    for lane in range(LANES):
        limits[0, lane] = l1[lane] * (1 - TIE) if lane <= last else np.inf
        limits[1, lane] = floors[min(lane, last)]
    thresholds, floor, worst = load(limits, 0), load(limits, 1), splat(0.0)
    mirror = splat(0.0 if positive else -1.0)
    # A gradient is linear in the penalty between knots, so its recent values are extrapolated.
    earlier = max(last - 2, 0)
    reach = (l1[last] - horizon) / (l1[earlier] - l1[last]) if l1[earlier] > l1[last] else 0.0

    wanted, urgency, count = np.empty(len(norms), np.intp), np.empty(len(norms)), 0
    for j in range(len(norms)):
        if not outside[j]:
            continue
        gradient, now = load(gradients, j), gradients[j, last]
        limit = maximum(thresholds * splat(factors[j]), floor * splat(norms[j]))
        excess = maximum(gradient, mirror * gradient) - limit
        expected = now + reach * (now - gradients[j, earlier])
        pull, likely = expected if positive else abs(expected), _LIKELY * horizon * factors[j]
        if any_positive(excess):
            worst = maximum(worst, excess)
            pull = _VIOLATOR * max(pull, abs(now), likely)
        elif pull <= likely:
            continue
        wanted[count], urgency[count] = j, pull / factors[j]
        count += 1

    store(limits, 2, worst)
    clear = np.empty(len(l1), np.bool_)
    for lane in range(len(l1)):
        clear[lane] = limits[2, lane] <= 0
    return clear, wanted[:count], urgency[:count]
