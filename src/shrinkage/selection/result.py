"""The outcome of a cross-validation."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage.numerics.arrays import Floats, read_only
from shrinkage.results import Model, Path
from shrinkage.results.base import Result, Table


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Result):
    """A path's errors on held-out rows.

    path: the fit on all rows.
    fold_errors: mean squared test errors, of shape (folds, steps).
    fold_weights: the weight of each fold's test rows.
    """

    path: Path
    fold_errors: Floats
    fold_weights: Floats

    @property
    def mean_error(self) -> Floats:
        return read_only(np.average(self.fold_errors, axis=0, weights=self.fold_weights))

    @property
    def std_error(self) -> Floats:
        """√(weighted variance over the K folds / (K − 1)). It is 0 for a single fold."""
        squares = np.square(self.fold_errors - self.mean_error)
        variance = np.average(squares, axis=0, weights=self.fold_weights)
        return read_only(np.sqrt(variance / max(len(self.fold_weights) - 1, 1)))

    @property
    def complexity(self) -> Floats:
        """A number for each step that grows as the model gets less simple."""
        path = self.path
        return path.sizes.astype(float) if path.alphas is None else -path.alphas

    def _simplest_within(self, error: float) -> int:
        close = np.flatnonzero(self.mean_error <= error * (1 + 1e-12))
        return int(close[self.complexity[close].argmin()])

    @property
    def best_index(self) -> int:
        return self._simplest_within(self.mean_error.min())

    @property
    def one_se_index(self) -> int:
        return self._simplest_within((self.mean_error + self.std_error)[self.best_index])

    @property
    def best(self) -> Model:
        """The model with the least error."""
        return self.path[self.best_index]

    @property
    def one_se(self) -> Model:
        """The simplest model whose error is within one standard error of the least."""
        return self.path[self.one_se_index]

    @property
    def at_edge(self) -> bool:
        """Whether the least error is at an end of the grid, past which it might fall further."""
        complexity, best = self.complexity, self.best_index
        simplest = complexity[best] == complexity.min() and self.path.sizes[best] > 0
        return bool(simplest or complexity[best] == complexity.max())

    def plot(self, ax: Any = None) -> Any:
        """Draw the error curve with both choices, and return the matplotlib axes."""
        from shrinkage.report.plots import plot_cross_validation

        return plot_cross_validation(self, ax)

    def table(self) -> Table:
        path = self.path
        figures = {
            "alpha": path.alphas,
            "size": path.sizes,
            "error": self.mean_error,
            "std error": self.std_error,
        }
        known = {name: values for name, values in figures.items() if values is not None}
        rows = [
            [name, *(f"{values[step]:.5g}" for values in known.values())]
            for name, step in (("best", self.best_index), ("one_se", self.one_se_index))
        ]
        title = (
            f"{path.method}: {len(self.fold_weights)}-fold mean squared error, {len(path)} steps"
        )
        notes = ["The least error is at the edge of the grid."] if self.at_edge else []
        return Table(title, ["choice", *known], rows, notes)
