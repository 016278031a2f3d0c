"""The penalties at which a signed support is the lasso's only answer, for many draws at once.

Every condition is linear in α, so each draw has one open interval. It is empty if low ≥ high.
"""

import math
from typing import NamedTuple

import numpy as np

from shrinkage.numerics.arrays import Floats
from shrinkage.numerics.jit import kernel


class Windows(NamedTuple):
    low: Floats
    high: Floats

    def meet(self, other: "Windows") -> "Windows":
        return Windows(np.maximum(self.low, other.low), np.minimum(self.high, other.high))

    def share(self, alphas: Floats | float) -> Floats:
        """The share of the windows that hold each α."""
        low, high = (np.sort(ends[self.low < self.high]) for ends in self)
        return (low.searchsorted(alphas) - high.searchsorted(alphas, "right")) / len(self.low)

    def best_alpha(self) -> float | None:
        """An α that the most windows hold, or None if all are empty."""
        ends = np.unique(np.concatenate([side[self.low < self.high] for side in self]))
        if not len(ends):
            return None
        if ends[-1] == math.inf:
            ends[-1] = 4 * ends[-2] or 1.0
        middles = np.where(ends[:-1] > 0, np.sqrt(ends[:-1]) * np.sqrt(ends[1:]), ends[1:] / 2)
        return float(middles[self.share(middles).argmax()])


def sign_windows(signs: Floats, least_squares: Floats, direction: Floats) -> Windows:
    """Where s·(b̂ − αu) > 0. b̂ has a column for each draw, and u has one or as many."""
    room, closing = np.broadcast_arrays(signs[:, None] * least_squares, signs[:, None] * direction)
    with np.errstate(divide="ignore", invalid="ignore"):
        crossing = room / closing
    low = np.where(closing < 0, crossing, 0).max(axis=0, initial=0)
    high = np.where(closing > 0, crossing, math.inf).min(axis=0, initial=math.inf)
    return Windows(low, np.where(((closing == 0) & (room <= 0)).any(axis=0), 0, high))


def dual_windows(gradients: Floats, leverage: Floats) -> Windows:
    """Where |w + αa| < α. w has a column for each draw."""
    return Windows(*_dual_windows(np.ascontiguousarray(gradients), leverage))


@kernel
def _dual_windows(gradients: Floats, leverage: Floats) -> tuple[Floats, Floats]:
    low, high = np.zeros(gradients.shape[1]), np.full(gradients.shape[1], np.inf)
    for j in range(len(leverage)):
        for side in (1.0, -1.0):
            slope = 1 - side * leverage[j]  # The condition is slope·α > side·w.
            if slope > 0:
                for draw in range(len(low)):
                    low[draw] = max(low[draw], side * gradients[j, draw] / slope)
                continue
            for draw in range(len(low)):
                if side * gradients[j, draw] >= 0:
                    high[draw] = 0.0
                elif slope < 0:
                    high[draw] = min(high[draw], side * gradients[j, draw] / slope)
    return low, high


def joined(parts: list[Windows]) -> Windows:
    return Windows(*map(np.concatenate, zip(*parts, strict=True)))
