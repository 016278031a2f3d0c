"""The evidence that comes with an answer."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkage.numerics.arrays import Floats

Status = Literal["optimal", "local", "greedy", "stopped"]
STATUSES: tuple[Status, ...] = ("optimal", "local", "greedy", "stopped")
OPTIMAL, LOCAL, GREEDY, STOPPED = range(4)
NOT_UNIQUE, UNIQUE, UNKNOWN = 0, 1, -1


@dataclass(frozen=True)
class Certificate:
    """How far a fit can be from the optimum.

    status: "optimal" (proved), "local", "greedy", or "stopped" (by a limit, or by rounding).
    gap: the objective minus a proved lower bound, over the empty model's objective.
    kkt: the worst violation of the optimality conditions beyond rounding, over alpha.
    unique: whether no other coefficients do as well, or None if that is unknown.
    """

    status: Status
    gap: float
    kkt: float
    unique: bool | None

    def __str__(self) -> str:
        if self.status == "greedy":
            return "greedy (no claim to be optimal)"
        if self.status == "local":
            return f"local (gap to the global optimum at most {self.gap:.1e})"
        unique = {True: "unique", False: "not unique", None: "uniqueness unknown"}[self.unique]
        return f"{self.status} (duality gap {self.gap:.1e}, KKT violation {self.kkt:.1e}, {unique})"


class Evidence(NamedTuple):
    """The certificates of many steps, as arrays."""

    status: NDArray[np.int8]
    gap: Floats
    kkt: Floats
    unique: NDArray[np.int8]

    def certificates(self) -> list[Certificate]:
        return [
            Certificate(STATUSES[status], gap, kkt, None if unique == UNKNOWN else bool(unique))
            for status, gap, kkt, unique in zip(*(array.tolist() for array in self), strict=True)
        ]

    def certificate(self, step: int) -> Certificate:
        unique = None if self.unique[step] == UNKNOWN else bool(self.unique[step])
        gap, kkt = float(self.gap[step]), float(self.kkt[step])
        return Certificate(STATUSES[self.status[step]], gap, kkt, unique)
