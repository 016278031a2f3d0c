"""Centred sums of squares and products, and a design that needs nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design.base import Design, Setup
from shrinkage.errors import InputError
from shrinkage.inputs import Names
from shrinkage.numerics.arrays import EPS, Floats, Indices, column_dots, ratio


def triangle_of(*parts: Floats) -> Floats:
    """R from the QR factorisation of the stacked rows."""
    return np.asarray(np.linalg.qr(np.vstack(parts), "r"))


@dataclass(frozen=True, eq=False, repr=False)
class Moments:
    """The weight, means and covariances of the columns of [X, y]. Make one with `moments`.

    Add two to get the moments of both sets of rows. Pass one as X, with no y, to fit from it.
    A mean is kept as a data point plus an offset, so that large means cost a merge no digits.
    `factor`, if it was asked for, is an R with RᵀR = covariance that comes from a QR factorisation.
    """

    total_weight: float
    n_rows: int
    origin: Floats
    offset: Floats
    covariance: Floats
    names: Names = None
    factor: Floats | None = None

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
        factor = None
        if self.factor is not None and other.factor is not None:
            parts = mine**0.5 * self.factor, theirs**0.5 * other.factor
            factor = triangle_of(*parts, (mine * theirs) ** 0.5 * step)
        rows = self.n_rows + other.n_rows
        return Moments(total, rows, self.origin, offset, covariance, self.names, factor)

    def __radd__(self, other: Any) -> "Moments":
        return self if other == 0 else NotImplemented  # So that sum() works.

    def __repr__(self) -> str:
        return f"Moments of {self.n_rows} rows and {len(self.origin) - 1} columns"

    def transformed(
        self, matrix: Any, shift: Any = None, names: Sequence[str] | None = None
    ) -> "Moments":
        """The moments that X·matrix + shift would have, with the same y and weights."""
        given, width = inputs.real_array(matrix, "matrix"), len(self.origin) - 1
        if given.ndim != 2 or len(given) != width:
            raise InputError(f"matrix has shape {given.shape}. Give it {width} rows.")
        if names is not None and len(names) != given.shape[1]:
            raise InputError(f"Give {given.shape[1]} names, one for each column of matrix.")
        inputs.require_finite(given, "matrix")
        mapping = np.pad(given, (0, 1))
        mapping[-1, -1] = 1
        origin, offset = self.origin @ mapping, self.offset @ mapping
        if shift is not None:
            origin[:-1] += inputs.vector(shift, "shift", given.shape[1], "new column")
        noise = 16 * EPS * (np.sqrt(self.covariance.diagonal()) @ np.abs(mapping))
        if self.factor is None:
            factor, covariance = None, mapping.T @ self.covariance @ mapping
            varies = covariance.diagonal() > noise**2 / (16 * EPS)
        else:
            factor = triangle_of(self.factor @ mapping)
            covariance = factor.T @ factor
            varies = covariance.diagonal() > noise**2
            factor *= varies
        # Where terms cancel to a constant, standardising would magnify what rounding left.
        covariance = (covariance + covariance.T) / 2 * np.outer(varies, varies)
        named = None if names is None else tuple(map(str, names))
        return Moments(self.total_weight, self.n_rows, origin, offset, covariance, named, factor)

    def mean_squared_errors(
        self, columns: Indices, coefs: Floats, intercepts: Floats
    ) -> tuple[Floats, bool]:
        """The error of each row of `coefs` on these rows, and whether ten digits survive."""
        used = np.append(columns, len(self.origin) - 1)
        weights = np.column_stack([-coefs, np.ones(len(coefs))])
        bias = weights @ (self.origin + self.offset)[used] - intercepts
        if self.factor is not None:
            return np.square(self.factor[:, used] @ weights.T).sum(axis=0) + bias**2, True
        covariance = self.covariance.take(used, axis=0).take(used, axis=1)
        errors = column_dots(weights.T, covariance @ weights.T).clip(0) + bias**2
        rounding = EPS * np.square(np.abs(weights) @ np.sqrt(covariance.diagonal()))
        return errors, bool((errors >= 1e10 * rounding).all())

    @np.errstate(all="ignore")  # The caller explains sums that are not finite.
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
    is_reduced = True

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

    def require_finite(self) -> None:
        """The rows were checked when they were reduced."""

    def _column_sums(self, centred_y: Floats) -> Floats:
        raise InputError("Moments hold one y and no rows. Make new moments for another y.")

    def block(self, rows: Indices, columns: Indices) -> Floats:
        rescaling = ratio(self.multipliers[columns], self._whole.multipliers[columns])
        return self._square_root()[np.ix_(rows, columns)] * rescaling

    def correlate_lanes(self, block: Floats, out: Floats) -> None:
        out[:] = self.block(self.rows, self.columns).T @ block

    def rounding(self) -> Floats:
        return 4 * np.sqrt(EPS) * self.norms
