"""The three convex problems. Each minimises ‖L‖* + λ‖S‖₁ and treats N = P − L − S its own way.

For a given L the best N is P − L clipped at some level, the knee. A Douglas–Rachford step clips
in the same way, at a knee that lies further out by its `cap`. So one equation serves both.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

_MOST_NEWTON_STEPS = 60


class Tails(NamedTuple):
    """A matrix's entries either side of ±knee."""

    knee: float
    inner: float  # The sum of squares of those inside.
    outside: float  # How many are outside.
    excess: float  # By how much, in all.

    def norm(self, knee: float | None = None) -> float:
        """The norm of the clipped matrix. At another knee, it is a tangent and an upper bound."""
        knee = self.knee if knee is None else knee
        return math.sqrt(self.inner + (self.outside * knee * knee if self.outside else 0))


@dataclass(frozen=True)
class Exact:
    """N = 0."""

    weight: float  # λ

    name: ClassVar[str] = "exact PCP"
    fine_with_noise: ClassVar[float] = 2e-6  # The residual worth going on to, when N is not 0.

    def newton_step(self, tails: Tails, cap: float) -> float:
        return cap

    def cost(self, tails: Tails) -> float:
        """The objective, less ‖L‖*, when P − L is split at the knee."""
        return self.weight * tails.excess

    def lower_bound(self, inner_product: float, frobenius: float, spectral: float) -> float:
        """From ⟨P, Y⟩ and two norms of a Y that lies within ±λ, and is 0 where P is missing."""
        return inner_product / max(1, spectral)

    def settle(
        self, tails: Tails, measure: Callable[[float], Tails], cap: float, accuracy: float
    ) -> tuple[float, Tails]:
        """The best knee, and the last measurement, which is within `accuracy` of it."""
        for _ in range(_MOST_NEWTON_STEPS):
            knee = self.newton_step(tails, cap)
            if math.isclose(knee, tails.knee, rel_tol=accuracy):
                break
            tails = measure(knee)
        return knee, tails


@dataclass(frozen=True)
class Stable(Exact):
    """‖N‖ ≤ δ."""

    delta: float

    name: ClassVar[str] = "stable PCP"

    def newton_step(self, tails: Tails, cap: float) -> float:
        """Solve (1 − cap/knee)·‖clipped‖ = δ. The tangent errs on the feasible side."""
        delta = self.delta
        if not tails.outside:
            norm = tails.norm()
            return math.inf if norm <= delta else cap / (1 - delta / norm)
        if not cap:
            return math.sqrt(max(delta * delta - tails.inner, 0) / tails.outside)
        low, high = 0.0, delta / math.sqrt(tails.outside)
        while high - low > 1e-14 * (cap + high):
            middle = (low + high) / 2
            too_far = middle * tails.norm(cap + middle) > delta * (cap + middle)
            low, high = (low, middle) if too_far else (middle, high)
        return cap + low

    def cost(self, tails: Tails) -> float:
        # Whatever N has beyond δ is moved to S, shrinking the entries outside first.
        spare = self.delta**2 - tails.inner
        if tails.norm() <= self.delta:
            return super().cost(tails)
        if spare < 0:
            return math.inf
        moved = tails.outside * (tails.knee - math.sqrt(spare / tails.outside))
        return self.weight * (tails.excess + moved)

    def lower_bound(self, inner_product: float, frobenius: float, spectral: float) -> float:
        return (inner_product - self.delta * frobenius) / max(1, spectral)


@dataclass(frozen=True)
class SquareRoot(Exact):
    """w‖N‖ joins the objective, so that no noise level is needed."""

    noise_weight: float  # w

    name: ClassVar[str] = "square-root PCP"
    fine_with_noise: ClassVar[float] = 1e-4  # The refit replaces this answer anyway.

    def newton_step(self, tails: Tails, cap: float) -> float:
        """Solve ‖clipped‖ = knee·w/λ."""
        room = (self.noise_weight / self.weight) ** 2 - tails.outside
        return max(cap, math.sqrt(tails.inner / room) if room > 0 else 2 * tails.knee)

    def cost(self, tails: Tails) -> float:
        return super().cost(tails) + self.noise_weight * tails.norm()

    def lower_bound(self, inner_product: float, frobenius: float, spectral: float) -> float:
        return inner_product / max(1, spectral, frobenius / self.noise_weight)
