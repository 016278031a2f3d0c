"""What the subset searches share: the value of a subset, and the best found of each size."""

from typing import NamedTuple

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics.arrays import EPS, Flags, Floats, Indices, ratio
from shrinkage.optimality import ROUNDING
from shrinkage.regression.support_fits import fit_supports, rounding_of_loss

DEFAULT_SECONDS = 10.0
ADVICE = (
    "Raise time_limit or ask for smaller models to prove more, or give time_limit=0 to take the "
    "heuristic's answer without this warning."
)
# With more columns than this, a path has only so many sizes unless more are asked for.
_MANY_COLUMNS, _USUAL_SIZES = 500, 100


def default_sizes(design: Design) -> int:
    return _USUAL_SIZES if len(design.live) > _MANY_COLUMNS else design.n_columns


class Problem(NamedTuple):
    """A subset's value is the least RSS/n + Σ ridgeⱼ·bⱼ² on it, plus its columns' surcharges.

    forced: independent columns that every subset has.
    """

    design: Design
    forced: Indices
    ridge: Floats
    surcharges: Floats

    @property
    def max_size(self) -> int:
        return len(self.design.live) if self.ridge.any() else self.design.max_rank


class Subsets(NamedTuple):
    """One row or entry a subset, on ascending `columns`. `width` is the rounding of `value`."""

    columns: Indices
    supports: Flags
    coefs: Floats
    loss: Floats
    value: Floats
    width: Floats

    @property
    def sizes(self) -> Indices:
        return np.count_nonzero(self.supports, axis=1)

    def gaps(self, design: Design, excess: Floats) -> Floats:
        """Over the empty model's value. Very large coefficients add their own rounding."""
        rounding = np.square(ROUNDING * (np.abs(self.coefs) @ design.norms[self.columns]))
        rounding[rounding < EPS * design.null_loss] = 0.0
        return ratio(np.maximum(excess, 0) + rounding, design.null_loss)

    def only(self, rows: Indices | slice) -> "Subsets":
        return Subsets(self.columns, *(array[rows] for array in self[1:]))  # type: ignore[arg-type]


def evaluate(problem: Problem, columns: Indices, supports: Flags) -> Subsets:
    """Fit each row of `supports`, which marks some of `columns`."""
    used = np.flatnonzero(supports.any(axis=0))
    used = used[columns[used].argsort()]
    columns, supports = columns[used], supports.take(used, axis=1)
    fits = fit_supports(problem.design, columns, supports, problem.ridge)
    value = fits.loss + np.square(fits.coefs) @ problem.ridge[columns]
    value += supports @ problem.surcharges[columns]
    width = rounding_of_loss(problem.design, columns, fits)
    return Subsets(columns, supports, fits.coefs, fits.loss, value, width)


def merged(*parts: Subsets) -> Subsets:
    columns = np.unique(np.concatenate([part.columns for part in parts]))
    ends = np.cumsum([len(part.value) for part in parts])
    supports = np.zeros((ends[-1], len(columns)), np.bool_)
    coefs = np.zeros((ends[-1], len(columns)))
    for part, end in zip(parts, ends, strict=True):
        place = slice(end - len(part.value), end), np.searchsorted(columns, part.columns)
        supports[place], coefs[place] = part.supports, part.coefs
    rest = zip(*(part[3:] for part in parts), strict=True)
    return Subsets(columns, supports, coefs, *map(np.concatenate, rest))
