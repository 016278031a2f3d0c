"""The columns that a solver works on, and the choice of which to add."""

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics.arrays import Flags, Floats, Indices, with_room
from shrinkage.numerics.jit import kernel
from shrinkage.numerics.lanes import LANES, largest, load, maximum, padded, splat, store
from shrinkage.optimality.lasso import Penalty

# A column this close to its threshold is brought in, so that all ties are inside the working set.
TIE = 1e-6
# A column is worth adding when its gradient is expected to reach this share of its threshold.
_LIKELY = 0.9
_VIOLATOR = 1e6


class WorkingSet:
    """Arrays here follow `columns`, which only grows, so earlier coefficients stay in place."""

    def __init__(self, design: Design, factors: Floats) -> None:
        self.design, self._all_factors = design, factors
        self.gathered = design.gather()
        self.columns: Indices = np.empty(0, np.intp)
        self.outside: Flags = design.norms > 0
        self.complete = False  # Whether it has every column, and the design's own Gram matrix.
        self._gram, self.gram_size = np.empty((0, 0)), 0
        self._adopt(self.columns)

    def __len__(self) -> int:
        return len(self.columns)

    def _adopt(self, columns: Indices) -> None:
        self.columns = columns
        self.outside[columns] = False
        self.norms, self.factors = self.design.norms[columns], self._all_factors[columns]
        self.correlations = self.design.correlations[columns]

    def add(self, columns: Indices) -> None:
        if len(columns):
            self.gathered.extend(columns)
            self._adopt(self.gathered.columns)

    def add_all(self) -> None:
        """Take every column. X is then read once more, for its Gram matrix."""
        self.gathered = self.design.gather()
        self._gram, self.gram_size = self.design.gram(), self.design.n_columns
        columns = self.design.columns
        if len(self):
            columns = np.concatenate([self.columns, np.delete(columns, self.columns)])
            self._gram = self._gram[np.ix_(columns, columns)]
        self.complete = True
        self._adopt(columns)

    def gram(self) -> Floats:
        """A square array that starts with the Gram matrix. New rows are computed on demand."""
        start, stop = self.gram_size, len(self)
        if start < stop:
            self._gram = with_room(self._gram, start, stop, self.design.n_columns, axes=2)
            rows = self.gathered.gram_rows(start)
            self._gram[start:stop, :stop] = rows
            self._gram[:start, start:stop] = rows[:, :start].T
            self.gram_size = stop
        return self._gram

    def gram_times(self, coefs: Floats) -> Floats:
        return self._gram @ coefs if self.complete else self.gathered.gram_times(coefs)

    def widened(self, coefs: Floats) -> Floats:
        """Earlier coefficients, with zeros for the columns added since."""
        if coefs.shape[-1] == len(self):
            return coefs
        wider = np.zeros((*coefs.shape[:-1], len(self)))
        wider[..., : coefs.shape[-1]] = coefs
        return wider

    def screen(self, gradients: Floats, penalty: Penalty, floors: Floats) -> tuple[Flags, Flags]:
        """Which steps no outside column violates, and which columns violate any.

        `gradients` has a row for every column of the design, and a column for each step.
        """
        steps = len(floors)
        limits = np.zeros((3, LANES))
        limits[0, :steps], limits[1, :steps] = penalty.l1 * (1 - TIE), floors
        violators = np.empty(len(gradients), np.bool_)
        _screen(
            padded(gradients), self.design.norms, self._all_factors, self.outside,
            penalty.positive, limits, violators,
        )  # fmt: skip
        return limits[2, :steps] <= 0, violators

    def add_likely(
        self,
        violators: Flags,
        gradients: Floats,
        l1: Floats,
        horizon: float,
        positive: bool,
        most: int,
    ) -> int:
        """Add violators, then columns expected to enter by the penalty `horizon`, up to `most`.

        A gradient is linear in the penalty between knots, so its last two values are extrapolated.
        Returns how many more were wanted.
        """
        back = max(len(l1) - 3, 0)
        reach = (l1[-1] - horizon) / (l1[back] - l1[-1]) if l1[back] > l1[-1] else 0.0
        wanted, urgency = _rank(
            padded(gradients), back, len(l1) - 1, reach, self._all_factors, self.outside,
            violators, positive, _LIKELY * horizon,
        )  # fmt: skip
        surplus = len(wanted) - most
        if surplus > 0:
            # Duplicates come in together, or else the lowest of them first.
            cut = np.partition(urgency, surplus)[surplus]
            tied = np.flatnonzero(np.abs(urgency - cut) <= 1e-9 * cut)
            chosen = urgency > cut
            chosen[tied] = np.arange(len(tied)) < most
            wanted = wanted[chosen]
        self.add(wanted)
        return surplus


@kernel
def _screen(
    gradients: Floats,
    norms: Floats,
    factors: Floats,
    outside: Flags,
    positive: bool,
    limits: Floats,
    violators: Flags,
) -> None:
    """Rows 0 and 1 of `limits` are the thresholds and floors. Row 2 gets the worst excess."""
    l1, floor, worst = load(limits, 0), load(limits, 1), splat(0.0)
    mirror = splat(0.0 if positive else -1.0)
    for j in range(len(gradients)):
        violators[j] = False
        if outside[j]:
            gradient = load(gradients, j)
            pull = maximum(gradient, mirror * gradient)
            excess = pull - maximum(l1 * splat(factors[j]), floor * splat(norms[j]))
            worst = maximum(worst, excess)
            violators[j] = largest(excess) > 0
    store(limits, 2, worst)


@kernel
def _rank(
    gradients: Floats,
    earlier: int,
    last: int,
    reach: float,
    factors: Floats,
    outside: Flags,
    violators: Flags,
    positive: bool,
    threshold: float,
) -> tuple[Indices, Floats]:
    wanted, urgency = np.empty(len(gradients), np.intp), np.empty(len(gradients))
    count = 0
    for j in range(len(gradients)):
        now = gradients[j, last]
        expected = now + reach * (now - gradients[j, earlier])
        pull = expected if positive else abs(expected)
        if (pull > threshold * factors[j] or violators[j]) and outside[j]:
            if violators[j]:
                pull = _VIOLATOR * max(pull, abs(now), threshold * factors[j])
            wanted[count], urgency[count] = j, pull / factors[j]
            count += 1
    return wanted[:count], urgency[:count]
