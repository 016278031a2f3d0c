"""What `low_rank` and `robust_pca` return."""

import functools
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from shrinkage.inputs import Names, count
from shrinkage.lowrank.factors import Factors
from shrinkage.numerics.arrays import Floats, Indices, read_only
from shrinkage.results.base import Result, Table
from shrinkage.results.certificate import Certificate

RefitStatus = Literal["local", "greedy", "stopped"]
_VALUES_SHOWN = 5


@dataclass(frozen=True)
class StagedCertificate(Certificate):
    """The proof for a convex problem, and whether the answer was refitted after it.

    gap: the objective minus the proved lower bound, over the objective.
    kkt: by how much the dual point's spectral norm exceeded 1, before it was scaled back.
    refit: None if the answer is the convex optimum. Otherwise the answer is a "local" optimum of
        a trimmed fit that started there, or that fit was "stopped" by its limit. It is "greedy",
        a single step, when no gap in the singular values marks a rank, or outliers abound.
    """

    problem: str
    objective: float
    lower_bound: float
    refit: RefitStatus | None

    @property
    def stage(self) -> str:
        """What `status` and `gap` cover."""
        return "whole answer" if self.refit is None else "convex stage"

    def __str__(self) -> str:
        proof = f"{self.status} ({self.problem}, duality gap {self.gap:.1e})"
        return proof if self.refit is None else f"convex stage {proof}; refit {self.refit}"


@dataclass(frozen=True, eq=False, repr=False)
class LowRank(Result):
    """left·diag(singular_values)·components. NumPy takes it for that matrix."""

    left: Floats
    singular_values: Floats
    components: Floats
    names: Names

    @property
    def rank(self) -> int:
        return len(self.singular_values)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.left), self.components.shape[1]

    @functools.cached_property
    def low_rank(self) -> Floats:
        """The matrix itself, built on first use."""
        return read_only((self.left * self.singular_values) @ self.components)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.low_rank, dtype, copy=copy)

    def plot(self, ax: Any = None) -> Any:
        """Draw the singular values, and return the matplotlib axes."""
        from shrinkage.report.decomposition import plot_spectrum

        return plot_spectrum(self, ax)

    def _figures(self) -> list[list[str]]:
        values = [f"{value:.4g}" for value in self.singular_values[:_VALUES_SHOWN]]
        values += ["..."] * (self.rank > _VALUES_SHOWN)
        return [["rank", str(self.rank)], ["singular values", ", ".join(values) or "none"]]

    def table(self) -> Table:
        title = "Truncated SVD of a {} × {} matrix".format(*self.shape)
        return Table(title, ["", "value"], self._figures())


class Outliers(NamedTuple):
    rows: Indices
    columns: Indices
    sizes: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition(LowRank):
    """P = low_rank + sparse + noise. `low_rank` fills the missing entries, and `sparse` is 0 there.

    noise: the standard deviation of the noise, estimated, or else δ/√(observed entries).
    row_scores, column_scores: the root mean square of `sparse` over the observed entries.
    """

    sparse: Floats
    noise: float
    row_scores: Floats
    column_scores: Floats
    rounds: int
    certificate: StagedCertificate

    def outliers(self, limit: int = 100) -> Outliers:
        """The largest entries of `sparse`, largest first."""
        limit = count(limit, "limit", least=0)
        rows, columns = np.nonzero(self.sparse)
        sizes = self.sparse[rows, columns]
        places = np.arange(len(sizes))
        if 0 < limit < len(sizes):
            places = np.flatnonzero(np.abs(sizes) >= np.partition(np.abs(sizes), -limit)[-limit])
        order = places[np.argsort(-np.abs(sizes[places]), kind="stable")[:limit]]
        return Outliers(rows[order], columns[order], sizes[order])

    def plot(self, ax: Any = None) -> Any:
        """Draw the sum of the two parts, then each of them, and return the three axes."""
        from shrinkage.report.decomposition import plot_parts

        return plot_parts(self.low_rank + self.sparse, self.low_rank, self.sparse, ax)

    def table(self) -> Table:
        flagged = np.count_nonzero(self.sparse)
        figures = [
            *self._figures(),
            ["outliers", f"{flagged:,} ({flagged / self.sparse.size:.1%})"],
            ["noise", f"{self.noise:.4g}"],
        ]
        title = "Robust PCA of a {} × {} matrix".format(*self.shape)
        return Table(title, ["", "value"], figures, [f"certificate: {self.certificate}"])


def oriented(factors: Factors, unit: float) -> tuple[Floats, Floats, Floats]:
    """The first three fields of `LowRank`, with each component's largest entry positive."""
    left, values, right = factors
    signs = np.sign(right[np.abs(right).argmax(axis=0), np.arange(len(values))])
    return left * signs, values * unit, (right * signs).T
