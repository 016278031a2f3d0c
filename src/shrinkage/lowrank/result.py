"""What `low_rank` and `robust_pca` return."""

import functools
import math
import operator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from shrinkage.errors import InputError
from shrinkage.inputs import Names, count, is_dask
from shrinkage.lowrank import tall
from shrinkage.lowrank.blocks import Blocks
from shrinkage.lowrank.factors import Factors
from shrinkage.numerics.arrays import Floats, Indices, read_only
from shrinkage.numerics.devices import namespace, to_host
from shrinkage.results.base import Result, Table
from shrinkage.results.certificate import Certificate

RefitStatus = Literal["local", "greedy", "stopped"]
_VALUES_SHOWN = 5
_MOST_FETCHED = 2**27  # Entries, for a plot.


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
        return self.singular_values.shape[0]

    @property
    def shape(self) -> tuple[int, int]:
        return self.left.shape[0], self.components.shape[1]

    @functools.cached_property
    def low_rank(self) -> Floats:
        """The matrix itself, built on first use."""
        matrix = (self.left * self.singular_values) @ self.components
        return read_only(matrix) if isinstance(matrix, np.ndarray) else matrix

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(to_host(self.low_rank), dtype, copy=copy)

    def plot(self, ax: Any = None) -> Any:
        """Draw the singular values, and return the matplotlib axes."""
        from shrinkage.report.decomposition import plot_spectrum

        return plot_spectrum(self, ax)

    def _figures(self) -> list[list[str]]:
        values = [f"{value:.4g}" for value in to_host(self.singular_values)[:_VALUES_SHOWN]]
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

    For P on a device, so is every array. For a Dask P, those with its longer side are Dask's.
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
        sparse, wide = self._tall_sparse()
        found = tall.total(_largest, sparse, tall.first_rows(sparse), limit, combine=np.append)
        rows, columns, sizes = (found[1], found[0], found[2]) if wide else found
        order = np.lexsort([columns, rows, -np.abs(sizes)])[:limit]
        return Outliers(rows[order], columns[order], sizes[order])

    def _tall_sparse(self) -> tuple[tall.Tall, bool]:
        """`sparse` or its transpose, and whether it is that."""
        if not is_dask(self.sparse):
            return self.sparse, False
        wide = self.shape[0] < self.shape[1]
        array: Any = self.sparse.T if wide else self.sparse
        return Blocks(array.to_delayed().ravel(), array.chunks[0]), wide

    def plot(self, ax: Any = None) -> Any:
        """Draw the sum of the two parts, then each of them, and return the three axes."""
        from shrinkage.report.decomposition import plot_parts

        if not isinstance(self.sparse, np.ndarray) and math.prod(self.shape) > _MOST_FETCHED:
            raise InputError("The parts are too large to fetch and draw. Draw a slice of each.")
        low_rank, sparse = np.asarray(self), np.asarray(to_host(self.sparse))
        return plot_parts(low_rank + sparse, low_rank, sparse, ax)

    def table(self) -> Table:
        flagged = tall.count(self._tall_sparse()[0])
        figures = [
            *self._figures(),
            ["outliers", f"{flagged:,} ({flagged / math.prod(self.shape):.1%})"],
            ["noise", f"{self.noise:.4g}"],
        ]
        title = "Robust PCA of a {} × {} matrix".format(*self.shape)
        return Table(title, ["", "value"], figures, [f"certificate: {self.certificate}"])


def _largest(sparse: Any, top: int, limit: int) -> tuple[Any, Any, Any]:
    """The rows, columns and values of the largest entries, and of any that tie with the last."""
    xp, flags = namespace(sparse), sparse != 0
    sizes = abs(sparse[flags])
    if limit < sizes.shape[0]:
        least = xp.sort(sizes, stable=False)[-limit] if limit else math.inf
        flags = (sparse >= least) | (sparse <= -least)
    rows, columns = xp.nonzero(flags)
    return rows + top, columns, sparse[flags]


def oriented(factors: Factors, unit: float) -> Factors:
    """In the user's units, with each component's largest entry positive."""

    def reach(rows: Any) -> tuple[Any, Any]:
        return namespace(rows).max(rows, axis=0), -namespace(rows).min(rows, axis=0)

    up, down = tall.total(reach, factors.right, combine=np.maximum)
    signs = np.where(up >= down, 1.0, -1.0)
    left, right = (tall.each(operator.mul, side, signs) for side in factors[::2])
    return Factors(left, factors.values * unit, right)
