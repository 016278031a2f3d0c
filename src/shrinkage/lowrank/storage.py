"""Everything that Douglas–Rachford does to whole matrices, behind one interface.

The loop sees only numbers and matrices with as many rows as P has columns. Each operation is one
pass over bands of rows whose results add up, so each kind of storage is one small class.
"""

from typing import Any, NamedTuple, Protocol

from shrinkage.lowrank.forms import Tails
from shrinkage.numerics.arrays import Floats


class Pull(NamedTuple):
    """C = (cap/knee)·clip(P − Z, ±knee). The matrix to be thresholded is M = Z + 2C."""

    knee: float
    cap: float

    @property
    def damping(self) -> float:
        return self.cap / self.knee


class Shrunk(NamedTuple):
    """L = source·mix·rightᵀ. The source is M·basis if `sketched`, and otherwise M."""

    mix: Floats
    right: Floats
    sketched: bool


class Movement(NamedTuple):
    """Squared norms from one round, then the first two sums of the new P − Z's `Tails`."""

    residual: float  # L − Z − C
    primal: float  # The change in Z + C.
    dual: float  # The change in C.
    inner: float
    outside: float


class Storage(Protocol):
    """A tall matrix P, and the iterate Z."""

    shape: tuple[int, int]
    count: int  # Of the entries that are not missing.
    eps: float  # The precision that the rounds now run in.
    answer: Any  # The tall left factor and the right factor of L, after `keep`.

    def use_float64(self) -> None: ...

    def tails(self, knee: float) -> Tails:
        """Those of P − Z."""

    def add_pull(self, pull: Pull, times: float) -> None:
        """Z += times·C."""

    def sketch(self, pull: Pull, basis: Floats) -> tuple[Floats, Floats]:
        """AᵀA and AᵀM, for A = M·basis, which is kept."""

    def gram(self, pull: Pull, dominant: Floats) -> Floats:
        """MᵀM. Its rounding need not depend on the size of M·dominant."""

    def gram_beyond(self, pull: Pull, basis: Floats) -> Floats:
        """MᵀM once M's rows have lost their part in the span of `basis`. Only in float64."""

    def advance(self, pull: Pull, low_rank: Shrunk, relaxation: float) -> Movement:
        """Z += relaxation·(L − Z − C)."""

    def keep(self, pull: Pull, low_rank: Shrunk) -> Floats:
        """Keep L as the answer until the next round. Returns its left factor's column squares."""

    def answer_tails(self, knee: float) -> Tails:
        """Those of P less the answer, in float64."""

    def dual_point(self, pull: Pull, weight: float) -> tuple[float, float, Floats]:
        """⟨P, Y⟩, ⟨|P|, |Y|⟩ and YᵀY, for Y = C·weight/cap in float64."""
