"""A signed support, and the algebra that every condition on it needs.

Index 1 is the support and index 2 the rest. With C = ZᵀZ, the lasso that keeps the signs s is
b̂ − αu for u = C₁₁⁻¹s, and its gradient off the support is w + αa for a = C₂₁u.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from shrinkage import inputs
from shrinkage.design import Design, Moments, make_design
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import EPS, Flags, Floats, Indices, ratio, spans
from shrinkage.numerics.lanes import LANES
from shrinkage.numerics.rank import independent_part
from shrinkage.recovery.finding import named
from shrinkage.results import Model

# A column is part of a dependence if this much of it lies in the null space.
_INVOLVED = 1e-12
_MOST_FACTORED = 5_000


def design_without_y(X: Any, fit_intercept: Any, standardize: Any, sample_weight: Any) -> Design:
    if isinstance(X, Moments):
        return make_design(X, None, fit_intercept, standardize, sample_weight)
    shape = X.shape if hasattr(X, "shape") else inputs.real_array(X, "X").shape
    return make_design(X, np.zeros(shape[:1]), fit_intercept, standardize, sample_weight)


def coefficient_vector(values: Any, what: str, design: Design) -> Floats:
    """One finite number a column, from a vector, a `Model`, or a mapping from column names."""
    if isinstance(values, Model):
        by_name = values.names is not None and design.setup.names is not None
        values = values.coefficients if by_name else values.coef
    labelled = design.setup.names is not None and hasattr(values, "keys")
    if isinstance(values, Mapping) or (labelled and all(type(k) is str for k in values.keys())):  # noqa: SIM118
        places = {inputs.column_label(design.setup.names, j): j for j in range(design.n_columns)}
        given, values = values, [0.0] * design.n_columns
        for name, value in given.items():
            if name not in places:
                raise InputError(f"{what} names {name!r}, but X has no such column. Correct it.")
            values[places[name]] = value
    vector = inputs.vector(values, what, design.n_columns, "column")
    inputs.require_finite(vector, what)
    return vector


def dependent_columns(design: Design, columns: Indices, triangle: Floats) -> Flags:
    """Which of `columns` are combinations of the others, given the R of their QR factors."""
    _, singular, row_space = independent_part(triangle, design.rounding()[columns])
    if len(singular) == len(columns):
        return np.zeros(len(columns), np.bool_)
    outside = np.linalg.norm(np.eye(len(columns)) - row_space.T @ row_space, axis=0)
    # Rounding can turn the null space by the reciprocal of the least singular value.
    return outside > min(_INVOLVED + 1 / singular.min(initial=math.inf), outside.max() / 2)


class Line(NamedTuple):
    """least_squares: b̂. gradient: w, and leverage: a, both 0 on the support."""

    least_squares: Floats
    gradient: Floats
    leverage: Floats


class Support:
    """Z₁ = QR, in the design's working units. Only R is kept."""

    def __init__(self, design: Design, signs: Floats) -> None:
        self.design, self.columns = design, np.flatnonzero(signs)
        self.signs, size = np.sign(signs[self.columns]), len(self.columns)
        self._require_room()
        self._rounding = design.rounding()
        factor = design.triangular(self.columns, design.response[:, None])
        self.triangle, self.explained = factor[:size, :size], factor[:size, size]  # R and Qᵀy.
        self._require_independence()
        self.inverse = solve_triangular(self.triangle, np.eye(size))
        self.direction = self.inverse @ (self.signs @ self.inverse)  # u

    def _require_room(self) -> None:
        design, size = self.design, len(self.columns)
        if size > (most := design.n_observations - design.setup.fit_intercept):
            raise InputError(
                f"The support ({named(design.setup.names, self.columns)}) has {size} columns, but "
                f"at most {most} can be independent on these rows, so C₁₁ is singular. Use fewer."
            )
        if size > _MOST_FACTORED:
            raise InputError(f"The support has {size} columns. Use at most {_MOST_FACTORED}.")

    def _require_independence(self) -> None:
        dependent = self.columns[dependent_columns(self.design, self.columns, self.triangle)]
        if len(dependent):
            fault = "are linearly dependent" if len(dependent) > 1 else "is constant"
            raise InputError(
                f"{named(self.design.setup.names, dependent)} {fault}, so C₁₁ is singular and no "
                "fit can single out this support. Drop such a column from it."
            )

    @property
    def others(self) -> Indices:
        return np.delete(self.design.columns, self.columns)

    def correlate(self, vectors: Floats) -> Floats:
        """Z₂ᵀ·vectors, with rows of zeros for the support."""
        products = self.design.correlate(vectors)
        products[self.columns] = 0
        return products

    def regression(self, vectors: Floats) -> Floats:
        """C₁₁⁻¹Z₁ᵀ·vectors"""
        return self.inverse @ (self.inverse.T @ self.design.correlate(vectors)[self.columns])

    def products(self, coefs: Floats) -> Iterator[tuple[slice, Floats]]:
        """C₂₁·coefs, a few columns of `coefs` at a time, so that memory stays near p."""
        for group in spans(coefs.shape[1], 8 * LANES):
            fitted = self.design.times(self.columns, coefs[:, group])
            for span in spans(fitted.shape[1], LANES):
                place = slice(group.start + span.start, group.start + span.stop)
                yield place, self.correlate(fitted[:, span])

    def line(self) -> Line:
        """b̂, w and a, in one pass over X. A tie within rounding is made exact."""
        least_squares = self.inverse @ self.explained
        vectors = self.design.times(self.columns, np.column_stack([-least_squares, self.direction]))
        vectors[:, 0] += self.design.response
        gradient, leverage = self.correlate(vectors).T.copy()
        gradient[np.abs(gradient) <= self.gradient_rounding(least_squares, vectors[:, 0])] = 0
        reach = self._residual_rounding(least_squares) * np.linalg.norm(self.inverse, axis=1)
        least_squares[np.abs(least_squares) <= reach] = 0
        return Line(least_squares, gradient, self.with_exact_ties(leverage))

    def _residual_rounding(self, coef: Floats) -> float:
        design = self.design
        of_y = 4 * math.sqrt(len(design.rows) * design.null_loss) + 2 * abs(design.y_center)
        return float(np.abs(coef) @ self._rounding[self.columns]) + EPS * of_y

    def gradient_rounding(self, coef: Floats, residual: Floats) -> Floats:
        """How far rounding may have moved each entry of Zᵀ·residual."""
        moved = self._residual_rounding(coef)
        return moved * self.design.norms + np.linalg.norm(residual) * self._rounding

    def with_exact_ties(self, leverage: Floats) -> Floats:
        moved = np.abs(self.direction) @ self._rounding[self.columns]
        length = np.linalg.norm(self.signs @ self.inverse)
        return rounded_to_one(leverage, moved * self.design.norms + length * self._rounding)

    def working_units(self, coef: Floats) -> Floats:
        return ratio(coef[self.columns], self.design.multipliers[self.columns])


def rounded_to_one(values: Floats, rounding: Floats) -> Floats:
    """`values`, with the entries that only rounding tells from ±1 set to that."""
    return np.where(np.abs(np.abs(values) - 1) <= rounding, np.sign(values), values)
