"""Principal component pursuit by Douglas–Rachford splitting: one loop for every form.

With step τ, a round takes C = pull(P − Z), L = Z + 2C with τ off its singular values, and
Z += relaxation·(L − Z − C). At the fixed point L is optimal, and so is the dual point Y = C/τ.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shrinkage.lowrank import proof
from shrinkage.lowrank.forms import Exact, Tails
from shrinkage.lowrank.schedule import StepSize, Stopping
from shrinkage.lowrank.storage import Movement, Pull, Shrunk, Storage
from shrinkage.lowrank.threshold import Thresholder
from shrinkage.numerics.arrays import EPS
from shrinkage.numerics.threads import stop_if_cancelled

_FINE = 4e-7  # Far enough for an exact split, and short of the rounding in float32 data.
_ROUNDING = 3  # A residual within this many roundings of M cannot fall further.


class Outcome(NamedTuple):
    """What is proved of the answer that the storage keeps."""

    objective: float
    lower_bound: float
    violation: float
    rounds: int
    knee: float  # Where P − L splits into noise and outliers.
    blur: float | None  # The size of the error left in L, if the rounds converged finely.

    @property
    def noiseless(self) -> bool:
        return not self.knee and self.blur is not None

    @property
    def gap(self) -> float:
        return max(1 - self.lower_bound / self.objective, 0.0) if self.objective else 0.0


class _Rounds:
    """The state between rounds."""

    def __init__(self, storage: Storage, form: Exact, first_cap: float) -> None:
        self.storage, self.form = storage, form
        self.step = StepSize(first_cap / form.weight)
        self.thresholder = Thresholder(storage)
        self.count = 0
        self.residual = self.miss = math.inf  # ‖L − Z − C‖ over ‖C‖, and as it is.
        self.fullness = 0.0
        self._aim(storage.tails(first_cap), first_cap)

    def _aim(self, tails: Tails, cap: float) -> None:
        # One Newton step a round nearly always does, but it can fall into a cycle.
        accuracy = 0.05 if self.count < 100 else 1e-6
        knee, tails = self.form.settle(tails, self.storage.tails, cap, accuracy)
        self.pull = Pull(knee, cap)
        self.pull_norm = self.pull.damping * tails.norm()

    def shrink(self) -> Shrunk:
        self.count += 1
        if self.storage.eps > EPS and self.miss < _ROUNDING * self.floor * self._doubt():
            self.storage.use_float64()
        return self.thresholder.shrink(self.pull, self.step.value, min(self.residual, 1e-2))

    @property
    def floor(self) -> float:
        """The `miss` that rounding alone would leave."""
        return self.thresholder.rounding(self.step.value)

    def _doubt(self) -> float:
        """The floor is an estimate, and float32 must never be what holds up a long run."""
        return max(1.0, self.count / 150) ** 3

    def advance(self, low_rank: Shrunk) -> None:
        movement = self.storage.advance(self.pull, low_rank, self.step.relaxation)
        self._aim(Tails(self.pull.knee, movement.inner, movement.outside, math.nan), self.pull.cap)
        self.miss = math.sqrt(movement.residual)
        self.residual = self.miss / self.pull_norm if self.pull_norm else 1.0
        rank = low_rank.right.shape[1]
        free = rank * (sum(self.storage.shape) - rank) + movement.outside
        self.fullness = free / self.storage.count
        self._review_step(movement)

    def _review_step(self, movement: Movement) -> None:
        size = float(np.linalg.norm(self.thresholder.values))
        # Past the goal, a shorter step would only go after the data's own rounding.
        done = self.residual <= self.fine and not self.step.proofs_failed
        shortest = self.step.value if done else 1e4 * EPS * size
        factor = self.step.review(movement, self.fullness, shortest)
        if factor != 1:
            # Z + C and Y stay as they are.
            self.storage.add_pull(self.pull, 1 - factor)
            knee, cap = self.pull
            self.pull = Pull(knee - cap + factor * cap, factor * cap)

    @property
    def recovering(self) -> bool:
        """Whether L and S are heading for an exact split with few outliers."""
        return self.pull.knee == self.pull.cap and self.fullness < 0.6

    @property
    def fine(self) -> float:
        """The residual worth going on to. The gap then ends up under about 1e-6."""
        return _FINE if self.pull.knee == self.pull.cap else self.form.fine_with_noise

    @property
    def exhausted(self) -> bool:
        return self.storage.eps == EPS and self.miss <= _ROUNDING * self.floor

    def prove(self, low_rank: Shrunk, best_bound: float, tol: float) -> Outcome:
        blur = None
        if self.exhausted or self.residual <= 4 * _FINE:
            blur = self.miss + _ROUNDING * self.floor
            # Singular values that are still on their way to zero are no part of the rank.
            rank = np.count_nonzero(self.thresholder.values > self.step.value + 3 * blur)
            low_rank = low_rank._replace(mix=low_rank.mix[:, :rank], right=low_rank.right[:, :rank])
        slack = min(self.residual, tol) / 5
        bound = proof.lower_bound(self.storage, self.form, self.pull, self.thresholder.basis, slack)
        if not bound.foreseen:
            self.thresholder.look_wider()
        objective = proof.objective(self.storage, self.form, self.pull, low_rank)
        knee = self.pull.knee - self.pull.cap
        best_bound = max(best_bound, bound.value)
        return Outcome(objective, best_bound, bound.violation, self.count, knee, blur)


def pursue(
    storage: Storage,
    form: Exact,
    first_cap: float,
    tol: float,
    most_rounds: int,
    report: Callable[[str], None],
) -> Outcome:
    """Run until the gap is proved to be within `tol`, or until rounding or the limit ends it."""
    rounds = _Rounds(storage, form, first_cap)
    stopping = Stopping(tol, math.prod(storage.shape))
    best_bound, due, last_chances = 0.0, False, 4
    while True:
        stop_if_cancelled()
        low_rank = rounds.shrink()
        if due or rounds.exhausted or rounds.count >= most_rounds:
            outcome = rounds.prove(low_rank, best_bound, tol)
            last_chances -= rounds.exhausted
            if outcome.gap <= tol or rounds.count >= most_rounds or not last_chances:
                return outcome
            best_bound = outcome.lower_bound
            rounds.step.proof_failed(outcome.violation / outcome.gap, rounds.exhausted)
            stopping.proof_failed(rounds.residual, outcome.gap)
        rounds.advance(low_rank)
        report(
            f"round {rounds.count}, rank {low_rank.right.shape[1]}, residual {rounds.residual:.0e}"
        )
        del low_rank  # Its memory is needed for the next.
        promising = rounds.recovering or not rounds.step.balanced
        due = stopping.proof_is_due(rounds.residual, rounds.fine, promising)
