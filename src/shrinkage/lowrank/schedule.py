"""The step size, and when to ask for a proof. Both look only at how the rounds have gone."""

import math

from shrinkage.lowrank.storage import Movement

_PATIENCE, _PATIENCE_IF_PROMISING = 75, 300  # Rounds.
_FREE_WORK = 1e7  # Entries times rounds: a few hundredths of a second.
_ROUND_OVERHEAD = 2e4  # In entries.


class StepSize:
    """Keeps the primal and the dual moving equally far.

    When the step is too long, the dual creeps towards its bounds while L stands still, and when
    it is too short, the reverse. So the step is scaled by the ratio of their movements, over
    ever longer spans. A ratio near 1 says nothing, and is ignored.
    """

    def __init__(self, first: float) -> None:
        self.value = first
        self.balanced = False
        self._dual_lags = True  # Whether the dual side made up most of the last gap.
        self.proofs_failed = 0
        self._full = False
        self._least = 0.0
        self._primal = self._dual = 0.0
        self._rounds = self._reviewed = 0

    @property
    def relaxation(self) -> float:
        """Easy problems do best near 1.3, and those that take long do best near 2."""
        return min(max(1.3, 0.9 + self._rounds / 50), 1.8)

    def review(self, movement: Movement, fullness: float, shortest: float) -> float:
        """Take in a round, and return the factor by which the step changed.

        `fullness` is the number of free values in L and S over the number of entries. Near 1, a
        shorter step only fits more noise, and slows the dual, so it needs strong evidence.
        """
        self._rounds += 1
        self._primal += movement.primal
        self._dual += movement.dual
        self._full = fullness > 0.8
        if self._least > 1.01 * self.value:
            return self._scale(self._least / self.value)
        if self._rounds - self._reviewed < min(max(2, self._rounds / 10), 100):
            return 1.0
        ratio = math.sqrt(self._primal / self._dual) if self._dual else 10.0
        reluctant = self._full and self._dual_lags
        factor = ratio / min(max(ratio, 0.15 if reluctant else 0.8), 1.1)
        return self._scale(min(max(factor, 0.1, max(shortest, self._least) / self.value), 10))

    def proof_failed(self, dual_share: float, by_rounding: bool) -> None:
        """The dual point's error is inversely proportional to the step, at least at first."""
        self.proofs_failed += 1
        self._dual_lags = dual_share > 0.5
        self._least = 0.0
        if by_rounding:
            self._least = 100 * self.value
        elif self._full and dual_share > 0.8:
            self._least = 2 * self.value

    def _scale(self, factor: float) -> float:
        self._primal = self._dual = 0.0
        self._reviewed = self._rounds
        self.balanced = 0.3 < factor < 3
        self.value *= factor
        return factor


class Stopping:
    """Predicts the gap from the residual, since a proof costs several rounds."""

    def __init__(self, tol: float, entries: int) -> None:
        self._tol = tol
        self._free_rounds = _FREE_WORK / (entries + _ROUND_OVERHEAD)
        self._lowest: list[float] = []  # The lowest residual up to each round.
        self._wanted = math.inf
        self._earliest = 0

    def proof_is_due(self, residual: float, fine: float, promising: bool) -> bool:
        """`residual` is ‖L − Z − C‖/‖C‖, which neither an offset nor huge outliers can flatter.

        A `promising` run is about to gain more than its recent rate shows.
        """
        self._lowest.append(min([residual, *self._lowest[-1:]]))
        rounds = len(self._lowest)
        patience = max(_PATIENCE_IF_PROMISING if promising else _PATIENCE, self._free_rounds)
        if rounds >= max(patience, 1.3 * self._earliest):  # The gap can close before the residual.
            return True
        if rounds < self._earliest or residual > min(self._wanted, 5 * self._tol):
            return False
        if residual <= fine:
            return residual <= fine / 100 or not self._is_free()
        return rounds >= patience or not (promising or self._is_cheap(fine))

    def _is_free(self) -> bool:
        """Whether the problem is small, and the residual is still falling."""
        recent = self._lowest[-4:]
        return len(self._lowest) < self._free_rounds / 3 and recent[-1] < 0.8 * recent[0]

    def _is_cheap(self, goal: float) -> bool:
        rounds = len(self._lowest)
        if rounds < max(self._free_rounds, 12):
            return True
        span = rounds // 3
        rate = math.log(self._lowest[-1 - span] / self._lowest[-1]) / span
        return math.log(self._lowest[-1] / goal) < rate * 40

    def proof_failed(self, residual: float, gap: float) -> None:
        rounds = len(self._lowest)
        self._wanted = residual * max(self._tol / gap, 0.1)
        self._earliest = rounds + 2 + rounds // 20
