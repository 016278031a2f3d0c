"""The exact solver: an active-set method on the working set's Gram matrix."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkage.numerics.arrays import Flags, Floats, Indices, with_room
from shrinkage.numerics.threads import stop_if_cancelled
from shrinkage.optimality.lasso import Penalty
from shrinkage.regression.lasso.active_set_kernels import MOST_ENTERING, solve_steps
from shrinkage.regression.working_set import WorkingSet


class Solved(NamedTuple):
    """One row a step. `exhausted` marks the steps that ran into max_iter."""

    coefs: Floats
    unique: NDArray[np.int8]
    rounds: Indices
    exhausted: Flags


class ActiveSet:
    """The factor is kept between calls, and reused as far as the new start agrees with it."""

    def __init__(self, working: WorkingSet, max_rounds: int) -> None:
        self._working, self._max_rounds = working, max_rounds
        self._upper, self._order = np.empty((0, 0)), np.empty(0, np.intp)
        self._factored, self._factored_l2 = 0, 0.0

    @property
    def size(self) -> int:
        """How many columns the factor has now."""
        return self._factored

    def solve(self, penalty: Penalty, start: Floats) -> Solved:
        working = self._working
        anchor, length = np.zeros(len(start)), math.sqrt(working.design.null_loss)
        return self._run(penalty, anchor, start.copy(), working.correlations, length)

    def refine(self, penalty: Penalty, coef: Floats, gradient: Floats, length: float) -> Solved:
        """The change to `coef`, given the gradient of a residual of that length."""
        return self._run(penalty, coef, np.zeros(len(coef)), gradient, length)

    def _run(
        self, penalty: Penalty, anchor: Floats, shift: Floats, slope: Floats, length: float
    ) -> Solved:
        working, steps = self._working, len(penalty.l1)
        gram = working.gram()
        shifts, unique = np.empty((steps, len(shift))), np.empty(steps, np.int8)
        rounds = np.zeros(steps, np.intp)
        done, room = 0, min(len(shift), MOST_ENTERING)
        while done < steps:
            stop_if_cancelled()
            self._upper = with_room(self._upper, self._factored, room, len(gram), axes=2)
            self._order = with_room(self._order, self._factored, room, len(gram))
            done, self._factored, self._factored_l2, room = solve_steps(
                gram, slope, anchor, length, working.norms, working.columns,
                penalty.l1, penalty.l2, working.factors, penalty.positive, self._max_rounds,
                self._upper, self._order, self._factored, self._factored_l2,
                done, shift, shifts, unique, rounds,
            )  # fmt: skip
        return Solved(shifts, unique, rounds, rounds >= self._max_rounds)
