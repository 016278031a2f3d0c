"""A design with the span of some vectors removed, as centring removes the constant."""

import numpy as np

from shrinkage.design.base import Design
from shrinkage.numerics.arrays import Floats, Indices


class ProjectedDesign(Design):
    """(I − QQᵀ)Z, for an orthonormal `basis` Q. Norms and rounding stay those of Z."""

    def __init__(self, design: Design, basis: Floats) -> None:
        vars(self).update(vars(design))
        self.has_rows, self.moments, self._gram = design.has_rows, None, None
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

    def rounding(self) -> Floats:
        return self._design.rounding()
