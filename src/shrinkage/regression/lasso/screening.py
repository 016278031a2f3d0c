"""Check the columns outside the working set, and bring in those that matter."""

import numpy as np

from shrinkage.numerics.arrays import Flags, Floats, Indices
from shrinkage.numerics.jit import kernel
from shrinkage.numerics.lanes import LANES, any_positive, load, maximum, splat, store
from shrinkage.optimality.lasso import LOOSE, Penalty
from shrinkage.regression.working_set import WorkingSet

# A column this close to its threshold is brought in, so that all ties are inside the working set.
TIE = 1e-6
# A column is worth adding when its gradient is expected to reach this share of its threshold.
_LIKELY = 0.96
_VIOLATOR = 1e6
_MANY_TIES = 16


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
        def look() -> tuple[Flags, Indices, Floats, int]:
            return _screen(
                gradients, working.design.norms, penalty.factors, working.outside,
                working.set_aside, penalty.positive, penalty.l1, floors, horizon,
            )  # fmt: skip

        self._working, found = working, look()
        # With a square term, twins share their weight, so all of them are needed.
        if working.twinned is None and _has_many_ties(found[2]) and not penalty.l2.any():
            working.set_twins_aside(penalty.positive)
            found = look()
        self.clear, self._wanted, self._urgency, self._violators = found

    def admit(self, most: int, sampled: int = 0) -> bool:
        """Add violators, then likely entrants, up to about `most`. Says if violators are left.

        sampled: how many more to take evenly from the rest. The worst can all be near copies of
            one column, and a sample leaves only a fraction violating (Clarkson 1995).
        """
        wanted, urgency = self._wanted, self._urgency
        surplus = len(wanted) - most
        if surplus > 0:
            # Duplicates come in together, or else the lowest of them first.
            cut = np.partition(urgency, surplus)[surplus]
            tied = np.flatnonzero(np.abs(urgency - cut) <= 1e-9 * cut)
            chosen = urgency > cut
            chosen[tied] = np.arange(len(tied)) < most
            if sampled:
                chosen[_sample(urgency, most, self._violators, sampled)] = True
            wanted = wanted[chosen]
        self._working.add(wanted)
        return self._violators > most + sampled


def _sample(urgency: Floats, skipped: int, violators: int, count: int) -> Indices:
    """Positions evenly spread in urgency. None is tied, so none comes before a lower duplicate."""
    order = (-urgency).argsort()
    ranked = urgency[order]
    apart = np.concatenate([[True], ranked[1:] < ranked[:-1] * (1 - 1e-9), [True]])
    untied = np.flatnonzero(apart[:-1] & apart[1:])
    untied = untied[untied >= skipped]
    if violators > skipped + count:
        untied = untied[untied < violators]
    return order[untied[:: max(1, len(untied) // count)]]


def _has_many_ties(urgency: Floats) -> bool:
    if len(urgency) < _MANY_TIES:
        return False
    ranked = np.sort(urgency[:4096])
    ties = np.count_nonzero(ranked[:-1] >= ranked[1:] * (1 - 1e-12))
    return bool(ties >= max(_MANY_TIES, len(ranked) / 8))


@kernel
def _screen(
    gradients: Floats,
    norms: Floats,
    factors: Floats,
    outside: Flags,
    set_aside: Flags,
    positive: bool,
    l1: Floats,
    floors: Floats,
    horizon: float,
) -> tuple[Flags, Indices, Floats, int]:
    """The clear steps, the columns wanted, how urgently, and how many of them violate."""
    limits, last = np.empty((3, LANES)), len(l1) - 1
    for lane in range(LANES):
        limits[0, lane] = l1[lane] * (1 - TIE) if lane <= last else np.inf
        limits[1, lane] = floors[min(lane, last)]
    thresholds, floor, worst = load(limits, 0), load(limits, 1), splat(0.0)
    mirror = splat(0.0 if positive else -1.0)
    # A gradient is linear in the penalty between knots, so its recent values are extrapolated.
    earlier = max(last - 2, 0)
    reach = (l1[last] - horizon) / (l1[earlier] - l1[last]) if l1[earlier] > l1[last] else 0.0

    wanted, urgency = np.empty(len(norms), np.intp), np.empty(len(norms))
    count = violators = 0
    for j in range(len(norms)):
        if not outside[j]:
            continue
        gradient, now = load(gradients, j), gradients[j, last]
        limit = maximum(thresholds * splat(factors[j]), floor * splat(norms[j]))
        if set_aside[j]:  # It ties with its twin, and matters only if it does clearly worse.
            limit = limit * splat(1 / (1 - TIE)) + floor * splat(LOOSE * norms[j])
        excess = maximum(gradient, mirror * gradient) - limit
        expected = now + reach * (now - gradients[j, earlier])
        pull, likely = expected if positive else abs(expected), _LIKELY * horizon * factors[j]
        if any_positive(excess):
            worst, violators = maximum(worst, excess), violators + 1
            pull = _VIOLATOR * max(pull, abs(now), likely)
        elif pull <= likely or set_aside[j]:
            continue
        wanted[count], urgency[count] = j, pull / factors[j]
        count += 1

    store(limits, 2, worst)
    clear = np.empty(len(l1), np.bool_)
    for lane in range(len(l1)):
        clear[lane] = limits[2, lane] <= 0
    return clear, wanted[:count], urgency[:count], violators
