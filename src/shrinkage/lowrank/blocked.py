"""`Storage` for blocks that Dask keeps. Each does what `InMemory` does, and the results add up."""

from typing import Any

import numpy as np

from shrinkage.lowrank import tall
from shrinkage.lowrank.forms import Tails
from shrinkage.lowrank.memory import InMemory, precision_for
from shrinkage.lowrank.observed import Observed
from shrinkage.lowrank.storage import Movement, Pull, Shrunk
from shrinkage.numerics.arrays import EPS, Floats


class Blocked:
    def __init__(self, observed: Observed) -> None:
        self.shape, self.count = observed.shape, observed.count
        precision = precision_for(observed)
        self.eps = float(np.finfo(precision).eps)
        self._exact = self._data = observed.data
        if self.eps > EPS:
            self._data = tall.each(np.astype, observed.data, precision)
        self._state = observed.start(precision)
        self._image = None
        self.answer: Any = None, None

    def _arguments(self, method: str, *arguments: Any) -> tuple[Any, ...]:
        return method, self._exact, self._data, self._state, self._image, *self.answer, *arguments

    def _total(self, method: str, *arguments: Any) -> Any:
        return tall.total(lambda *given: _run(*given)[1], *self._arguments(method, *arguments))

    def _with_array(self, method: str, *arguments: Any) -> tuple[Any, Any]:
        return tall.each_and_total(_run, *self._arguments(method, *arguments))

    def use_float64(self) -> None:
        if self.eps > EPS:
            self._data, self.eps = self._exact, EPS
            self._state = tall.each(np.astype, self._state, np.float64)

    def tails(self, knee: float) -> Tails:
        return Tails(knee, *self._total("tails", knee)[1:])

    def add_pull(self, pull: Pull, times: float) -> None:
        self._state = tall.each(_pulled, self._data, self._state, pull, times)

    def sketch(self, pull: Pull, basis: Floats) -> tuple[Floats, Floats]:
        self._image = None
        self._image, (gram, cross) = self._with_array("sketch", pull, basis)
        return gram, cross

    def gram(self, pull: Pull, dominant: Floats) -> Floats:
        self._image = None
        return np.array(self._total("gram", pull, dominant))

    def gram_beyond(self, pull: Pull, basis: Floats) -> Floats:
        self._image = None
        return np.array(self._total("gram_beyond", pull, basis))

    def advance(self, pull: Pull, low_rank: Shrunk, relaxation: float) -> Movement:
        self.answer = None, None
        self._state, sums = self._with_array("advance", pull, low_rank, relaxation)
        return Movement(*sums)

    def keep(self, pull: Pull, low_rank: Shrunk) -> Floats:
        left, squares = self._with_array("keep", pull, low_rank)
        self.answer = left, low_rank.right
        return np.asarray(squares)

    def answer_tails(self, knee: float) -> Tails:
        return Tails(knee, *self._total("answer_tails", knee)[1:])

    def dual_point(self, pull: Pull, weight: float) -> tuple[float, float, Floats]:
        total, magnitude, gram = self._total("dual_point", pull, weight)
        return total, magnitude, np.array(gram)


def _pulled(data: Any, state: Any, pull: Pull, times: float) -> Any:
    block = InMemory(data, data, state.copy())
    block.add_pull(pull, times)
    return block.state


def _run(
    method: str, exact: Any, data: Any, state: Any, image: Any, left: Any, right: Any, *rest: Any
) -> tuple[Any, Any]:
    """One block's part in a method: the array that it made, if any, and its sums."""
    block = InMemory(exact, data, state.copy() if method == "advance" else state)
    block.image, block.answer = image, (left, right)
    sums = getattr(block, method)(*rest)
    made = {"advance": block.state, "sketch": block.image, "keep": block.answer[0]}
    return made.get(method), sums
