"""Centred sums of squares and products, and a design that needs nothing else."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage.design.base import Design, Setup
from shrinkage.errors import InputError
from shrinkage.inputs import Names
from shrinkage.numerics.arrays import EPS, Floats, Indices, column_dots, ratio


@dataclass(frozen=True, eq=False, repr=False)
class Moments:
    """The weight, means and covariances of the columns of [X, y]. Make one with `moments`.

    Add two to get the moments of both sets of rows. Pass one as X, with no y, to fit from it.
    A mean is kept as a data point plus an offset, so that large means cost a merge no digits.
    """

    total_weight: float
    n_rows: int
    origin: Floats
    offset: Floats
    covariance: Floats
    names: Names = None

    @classmethod
    def of(cls, design: Design) -> "Moments":
        """The moments of a centred, unscaled design."""
        covariance = np.empty((design.n_columns + 1,) * 2)
        covariance[:-1, :-1] = design.gram()
        covariance[-1] = covariance[:, -1] = np.append(design.correlations, design.null_loss)
        origin = np.append(design.sums[0], design.y_origin)
        offset = np.append(design.sums[1], design.y_offset)
        names = design.setup.names
        return cls(design.total_weight, design.n_observations, origin, offset, covariance, names)

    def __add__(self, other: "Moments") -> "Moments":
        if not isinstance(other, Moments):
            return NotImplemented
        if len(self.origin) != len(other.origin) or self.names != other.names:
            raise InputError(
                "These moments have different columns. Use the same ones, in one order."
            )
        total = self.total_weight + other.total_weight
        mine, theirs = self.total_weight / total, other.total_weight / total
        step = (other.origin - self.origin) + (other.offset - self.offset)
        covariance = np.outer(mine * theirs * step, step)
        covariance += mine * self.covariance
        covariance += theirs * other.covariance
        offset = self.offset + theirs * step
        return Moments(
            total, self.n_rows + other.n_rows, self.origin, offset, covariance, self.names
        )

    def __radd__(self, other: Any) -> "Moments":
        return self if other == 0 else NotImplemented  # So that sum() works.

    def __repr__(self) -> str:
        return f"Moments of {self.n_rows} rows and {len(self.origin) - 1} columns"

    def mean_squared_errors(
        self, columns: Indices, coefs: Floats, intercepts: Floats
    ) -> Floats | None:
        """The error of each row of `coefs` on these rows, or None if under ten digits survive."""
        used = np.append(columns, len(self.origin) - 1)
        weights = np.column_stack([-coefs, np.ones(len(coefs))])
        covariance = self.covariance.take(used, axis=0).take(used, axis=1)
        bias = weights @ (self.origin + self.offset)[used] - intercepts
        errors = column_dots(weights.T, covariance @ weights.T) + bias**2
        rounding = EPS * np.square(np.abs(weights) @ np.sqrt(covariance.diagonal()))
        return errors if (errors >= 1e10 * rounding).all() else None

    def column_sums(self) -> Floats:
        """The input of `statistics.choose_scaling`."""
        mean = self.origin + self.offset
        rest = (self.origin - mean) + self.offset
        squares = self.covariance.diagonal() + rest**2
        return np.array([mean[:-1], rest[:-1], squares[:-1], self.covariance[-1, :-1]])

    def second_moments(self, centred: bool) -> Floats:
        """XᵀX/n, about the means or about zero."""
        mean = (self.origin + self.offset)[:-1]
        return self.covariance[:-1, :-1] + (0 if centred else np.outer(mean, mean))


class MomentsDesign(Design):
    """Its rows are a square root of the moments: they give the same fits, to half the digits."""

    has_rows = False

    def __init__(self, moments: Moments, setup: Setup) -> None:
        self.setup, self.weights, self.moments = setup, None, moments
        self.n_columns = len(moments.origin) - 1
        self.n_rows, self.entries = self.n_columns + 1, moments.covariance.size
        self.X, self.rows = moments.covariance, np.arange(self.n_rows)
        self.total_weight, self.n_observations = moments.total_weight, moments.n_rows
        self.y_origin, self.y_offset = moments.origin[-1], moments.offset[-1]
        self._gram = None
        self._root: Floats | None = None
        self._scale(moments.column_sums(), moments.covariance[-1, -1], 0.0)
        self._whole = self  # A rescaled copy shares this design's root.

    def _square_root(self) -> Floats:
        """[Z, response] of the design as first made."""
        whole = self._whole
        if whole._root is None:
            products = np.empty((self.n_rows, self.n_rows))
            products[:-1, :-1] = whole.gram()
            products[-1] = products[:, -1] = np.append(whole.correlations, whole.null_loss)
            lengths = np.sqrt(products.diagonal())
            values, vectors = np.linalg.eigh(ratio(products, np.outer(lengths, lengths)))
            values[values < 16 * EPS * values[-1]] = 0
            whole._root = np.sqrt(values)[:, None] * vectors.T * lengths
        return whole._root

    @property
    def response(self) -> Floats:
        return np.ascontiguousarray(self._square_root()[:, -1])

    def _column_sums(self, centred_y: Floats) -> Floats:
        raise InputError("Moments hold one y and no rows. Make new moments for another y.")

    def block(self, rows: Indices, columns: Indices) -> Floats:
        rescaling = ratio(self.multipliers[columns], self._whole.multipliers[columns])
        return self._square_root()[np.ix_(rows, columns)] * rescaling

    def correlate_lanes(self, block: Floats, out: Floats) -> None:
        out[:] = self.block(self.rows, self.columns).T @ block

    def rounding(self) -> Floats:
        return 4 * np.sqrt(EPS) * self.norms
