"""A design with the span of some vectors removed, as centring removes the constant."""

import numpy as np

from shrinkage.design.base import Design
from shrinkage.numerics.arrays import Floats, Indices, column_dots, ratio, spans
from shrinkage.numerics.bands import BLOCK_ENTRIES
from shrinkage.numerics.rank import independent_part


class ProjectedDesign(Design):
    """(I − QQᵀ)Z, for an orthonormal `basis` Q. Norms and rounding stay those of Z."""

    def __init__(self, design: Design, basis: Floats) -> None:
        vars(self).update(vars(design))
        self.has_rows, self.moments, self._gram = design.has_rows, None, None
        self.has_costly_passes = design.has_costly_passes
        self._design, self._basis = design, basis
        self._overlap = design.correlate(basis).T
        self._response = self._project(design.response)
        self.null_loss = float(self._response @ self._response)
        self.correlations = design.correlate(self._response[:, None])[:, 0].copy()

    def _project(self, vectors: Floats) -> Floats:
        return vectors - self._basis @ (self._basis.T @ vectors)

    def _column_sums(self, centred_y: Floats) -> Floats:
        raise TypeError("Change the response before projecting.")

    def block(self, rows: Indices, columns: Indices) -> Floats:
        return self._design.block(rows, columns) - self._basis[rows] @ self._overlap[:, columns]

    def correlate_lanes(self, block: Floats, out: Floats) -> None:
        self._design.correlate_lanes(self._project(block), out)

    def times(self, columns: Indices, coefs: Floats, rows: Indices | None = None) -> Floats:
        chosen = np.arange(self.n_rows) if rows is None else rows
        inside = self._basis[chosen] @ (self._overlap[:, columns] @ coefs)
        return self._design.times(columns, coefs, rows) - inside

    def expect(self, scores: Floats) -> None:
        self._design.expect(scores)

    def rounding(self) -> Floats:
        return self._design.rounding()


class FreeColumns:
    """Unpenalised columns. They are projected out before a solve, and fitted after it."""

    def __init__(self, design: Design, columns: Indices) -> None:
        self._columns, self.basis = columns, np.empty((design.n_rows, 0))
        if len(columns):
            rounding = design.rounding()[columns]
            block = design.block(np.arange(design.n_rows), columns)
            self.basis, singular, right = independent_part(block, rounding)
            self._inverse = ratio(right.T / singular, rounding[:, None]) @ self.basis.T
        self.rank = self.basis.shape[1]
        self.are_independent = self.rank == len(columns)

    def projected_out_of(self, design: Design) -> Design:
        return ProjectedDesign(design, self.basis) if self.rank else design

    def coefs_of(self, vectors: Floats, n_columns: int) -> Floats:
        """The least-squares fit of `vectors` by the free columns, as coefficients of all."""
        coefs = np.zeros((n_columns, vectors.shape[1]))
        if self.rank:
            coefs[self._columns] = self._inverse @ vectors
        return coefs

    def restore(self, design: Design, columns: Indices, coefs: Floats) -> tuple[Indices, Floats]:
        """Add the free columns' rows to the `coefs` of the other `columns`, in ascending order."""
        if not self.rank:
            return columns, coefs
        coefs = np.vstack([coefs, self._inverse @ design.residuals(columns, coefs)])
        columns = np.concatenate([columns, self._columns])
        return np.sort(columns), coefs[columns.argsort()]


def without_columns(design: Design, columns: Indices) -> Design:
    """The design less its fit on independent `columns`, with the norms of what is left.

    A column of which only rounding is left gets the norm zero.
    """
    rows, rounding = np.arange(design.n_rows), design.rounding()
    basis, upper = np.linalg.qr(design.block(rows, columns))
    rest = ProjectedDesign(design, basis)
    squares = design.norms**2 - column_dots(rest._overlap, rest._overlap)
    faint = np.flatnonzero((squares < 1e-6 * design.norms**2) & (design.norms > 0))
    for span in spans(len(faint), max(len(columns), BLOCK_ENTRIES // len(rows), 1)):
        some = faint[span]
        block = rest.block(rows, some)
        inherited = np.linalg.solve(upper, rest._overlap[:, some]) * rounding[columns, None]
        left, noise = column_dots(block, block), column_dots(inherited, inherited)
        squares[some] = np.where(left > noise + rounding[some] ** 2, left, 0.0)
    rest.norms = np.sqrt(squares.clip(0))
    return rest
