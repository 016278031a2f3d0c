"""Notice when rounding has taken over an exact path, which could then circle for ever."""

import collections

import numpy as np
from numpy.typing import NDArray

from shrinkage.numerics.arrays import Floats
from shrinkage.regression.working_set import WorkingSet

_MOST_VISITS = 2  # Ties are resolved after a knot is written, so a pattern can show twice.
_RISE = 1e-9


class Watchdog:
    """On a true path RSS only falls, and no pattern of signs comes back."""

    def __init__(self, working: WorkingSet) -> None:
        self._working, self._least_loss = working, working.design.null_loss
        self._visits: collections.Counter[bytes] = collections.Counter()

    def sound_knots(self, coefs: Floats, signs: NDArray[np.int8], floors: Floats) -> int:
        """How many of the next knots, from the first on, could be on a true path."""
        working = self._working
        signs, losses = working.widened(signs), working.exact_loss(coefs)
        margins = _RISE * working.design.null_loss + floors * np.sqrt(losses)
        for knot, loss in enumerate(losses):
            signed = (working.columns + 1) * signs[knot]
            self._visits[pattern := np.sort(signed[signed != 0]).tobytes()] += 1
            if self._visits[pattern] > _MOST_VISITS or loss > self._least_loss + margins[knot]:
                return knot
            self._least_loss = min(self._least_loss, loss)
        return len(losses)
