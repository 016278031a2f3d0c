"""Cross-validation with no rows at hand, from the moments of each fold."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shrinkage.design import Design, Moments, make_design
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats
from shrinkage.results import Path
from shrinkage.selection.resampling import Call, FoldFitter, training_moments

Encode = Callable[[Moments, int | None], Callable[[Moments], Moments]]


def are_fold_moments(X: Any) -> bool:
    return isinstance(X, list | tuple) and bool(X) and isinstance(X[0], Moments)


class MomentsFitter(FoldFitter):
    """A fold trains on the sum of the others' moments, and is tested on its own.

    A path function that is not built in gets moments as its X.
    """

    def __init__(
        self,
        call: Call,
        parts: Sequence[Moments],
        threads: int | None,
        encode: Encode | None = None,
        on_fold: Callable[[], None] | None = None,
    ) -> None:
        super().__init__(call.function, threads, on_fold)
        if len(parts) < 2 or not all(isinstance(part, Moments) for part in parts):
            raise InputError("Cross-validation needs the moments of at least two folds with rows.")
        self._setup, self._encode, self._tests = call.setup, encode, list(parts)
        self.fold_weights = np.array([part.total_weight for part in parts])
        self._training, whole = training_moments(self._tests, self._threads)
        self.design = self._design(whole if encode is None else encode(whole, None)(whole), None)

    def _design(self, moments: Moments, index: int | None) -> Design:
        return make_design(moments, None, **self._setup)

    def _errors(self, path: Path, tested: Moments, index: int) -> Floats:
        return tested.mean_squared_errors(path.columns, path.values, path.intercepts)[0]

    def _fit_and_test(self, index: int, options: dict[str, Any]) -> tuple[Path, Floats]:
        training, tested = self._training[index], self._tests[index]
        if self._encode is not None:
            training, tested = map(self._encode(training, index), (training, tested))
        path = self._solve_fold(index, self._design(training, index), options)
        return path, self._errors(path, tested, index)

    def _data(self, design: Design) -> tuple[Any, Any, dict[str, Any]]:
        return design.moments, None, {}
