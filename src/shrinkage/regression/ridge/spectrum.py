"""The eigenvalues of ZᵀZ, and the vectors that turn every ridge penalty into a division.

A Gram matrix is quick, but knows its small eigenvalues only roughly. Where they matter, the
factorisation starts from a QR factor instead, and decides the rank on scaled columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from shrinkage.design import Design
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import EPS, Floats, Indices
from shrinkage.numerics.rank import graded_svd, independent_part
from shrinkage.numerics.threads import large_call

# A Gram matrix resolves eigenvalues above this share of the largest to eight digits.
RESOLVED = 1e-8
_NOISE = 64 * EPS
_SQUARABLE = 1e-6
_ALWAYS_COPIED = 2**22


class Spectrum(ABC):
    """For a ridge λ on RSS/n, the coefficients of target t are lift(targets[:, t]/(values + λ))."""

    def __init__(
        self,
        design: Design,
        values: Floats,
        targets: Floats,
        from_gram: bool,
        units: Floats | float,
    ) -> None:
        self.design, self.values, self.targets, self.from_gram = design, values, targets, from_gram
        self.live = design.live
        self.top = max(values.max(initial=0), (design.norms[self.live] / units).max(initial=0) ** 2)
        self._rounding = (design.rounding()[self.live] / units).max(initial=0)
        self.nonzero = values > (_NOISE * self.top if from_gram else 0)

    def resolves(self, ridge: float) -> bool:
        """Whether fits with at least this ridge are accurate."""
        if not self.from_gram or not len(self.values):
            return True
        return bool(self.values.min() + ridge >= max(RESOLVED * self.top, 16 * self._rounding**2))

    @abstractmethod
    def lift(self, weights: Floats) -> Floats:
        """Coefficients of the live columns."""

    @abstractmethod
    def project(self, residuals: Floats, gradients: Floats) -> Floats:
        """What `targets` would be for these responses, whose products with Z are `gradients`."""

    @abstractmethod
    def excess(self, imbalance: Floats, ridges: Floats) -> Floats:
        """Twice the objective's height above its minimum, for project(r) − λ·weights."""

    @abstractmethod
    def left_vectors(self, span: slice) -> Floats:
        """Rows of U in Z = USVᵀ, for a span of the rows with weight and the non-zero values."""

    @abstractmethod
    def left_targets(self) -> Floats:
        """Uᵀ·responses"""


class ColumnSpectrum(Spectrum):
    """For tall Z. The columns of `vectors` diagonalise ZᵀZ, with Z measured in `units`."""

    # An orthonormal basis of the null space of Z / rounding, if the live columns are dependent.
    null_space: Floats | None = None

    def __init__(
        self,
        design: Design,
        values: Floats,
        targets: Floats,
        from_gram: bool,
        vectors: Floats,
        units: Floats | float = 1.0,
    ) -> None:
        super().__init__(design, values, targets, from_gram, units)
        self.vectors = vectors

    def lift(self, weights: Floats) -> Floats:
        return self.vectors @ weights

    def project(self, residuals: Floats, gradients: Floats) -> Floats:
        return self.vectors.T @ gradients

    def excess(self, imbalance: Floats, ridges: Floats) -> Floats:
        return (imbalance**2 / (self.values[:, None] + ridges)).sum(axis=0)

    def left_vectors(self, span: slice) -> Floats:
        vectors = self.vectors if self.nonzero.all() else self.vectors[:, self.nonzero]
        scores = self.design.block(self.design.rows[span], self.live) @ vectors
        scores /= np.sqrt(self.values[self.nonzero])
        return scores

    def left_targets(self) -> Floats:
        return self.targets[self.nonzero] / np.sqrt(self.values[self.nonzero, None])


class RowSpectrum(Spectrum):
    """For wide Z. The columns of `vectors` diagonalise ZZᵀ, on the rows with weight.

    With no `vectors`, `lift` takes the residuals themselves.
    """

    outer: Floats | None = None  # ZZᵀ on the span of `vectors`, if they came from it.

    def __init__(
        self,
        design: Design,
        values: Floats,
        responses: Floats,
        vectors: Floats | None,
        lift: Callable[[Floats], Floats] | None = None,
    ) -> None:
        self.design, self._vectors, self._lift = design, vectors, lift
        super().__init__(design, values, self.project(responses, responses), lift is None, 1.0)

    @property
    def vectors(self) -> Floats:
        assert self._vectors is not None
        return self._vectors

    def lift(self, weights: Floats) -> Floats:
        if self._lift is not None:
            return self._lift(weights)
        coefs = correlate_rows(self.design, self.vectors @ weights)
        return coefs if len(self.live) == len(coefs) else coefs[self.live]

    def project(self, residuals: Floats, gradients: Floats) -> Floats:
        rows = residuals[self.design.rows]
        return rows if self._vectors is None else self._vectors.T @ rows

    def excess(self, imbalance: Floats, ridges: Floats) -> Floats:
        return (imbalance**2).sum(axis=0)

    def left_vectors(self, span: slice) -> Floats:
        return self.vectors[span][:, self.nonzero]

    def left_targets(self) -> Floats:
        return self.targets[self.nonzero]


def is_tall(design: Design) -> bool:
    return len(design.rows) >= len(design.live)


def live_gram(design: Design) -> Floats:
    """The Gram matrix of the live columns. It may be the design's own, so do not write to it."""
    gram, live = design.gram(), design.live
    return gram if len(live) == len(gram) else gram.take(live, axis=0).take(live, axis=1)


def gram_spectrum(designs: list[Design], fitted: Floats, any_units: bool) -> Spectrum:
    """The quick factorisation of designs that differ only in their response.

    fitted: an orthonormal basis of the directions already removed from Z, such as the constant.
    any_units: only the unpenalised fit is wanted, so the columns may be scaled freely.
    """
    design = designs[0]
    if is_tall(design):
        live, gram = design.live, live_gram(design)
        units = design.norms[live] if any_units else np.ones(len(live))
        values, vectors = _eigh(gram / np.outer(units, units))
        vectors /= units[:, None]
        targets = vectors.T @ np.column_stack([each.correlations[live] for each in designs])
        return ColumnSpectrum(design, values, targets, True, vectors, units)
    outer, fitted = design.outer_gram(), fitted[design.rows]
    # Lifting the known null vectors above every eigenvalue keeps them apart from any others.
    outer += 2 * max(np.linalg.norm(outer), design.norms.max() ** 2) * (fitted @ fitted.T)
    values, vectors = _eigh(outer)
    rest = len(values) - fitted.shape[1]
    spectrum = RowSpectrum(design, values[:rest], _responses(designs), vectors[:, :rest])
    spectrum.outer = outer
    return spectrum


def qr_spectrum(designs: list[Design], fitted: Floats, any_units: bool) -> Spectrum:
    """The careful factorisation. The arguments are those of `gram_spectrum`."""
    design, responses = designs[0], _responses(designs)
    live, rounding = design.live, design.rounding()
    if not is_tall(design):
        return _wide_qr_spectrum(design, live, rounding, responses, fitted[design.rows])
    triangle = design.triangular(live, responses)
    left, singular, right = independent_part(triangle[:, : len(live)], rounding[live])
    if not design.has_rows and singular.min(initial=np.inf) < 100:
        raise InputError(
            "These columns are too nearly dependent to fit from moments. Pass the rows instead."
        )
    inside, row_space = left.T @ triangle[:, len(live) :], right
    if any_units and len(singular) == len(live):
        right = right / rounding[live]
    else:
        turn, singular, right = graded_svd(singular[:, None] * right * rounding[live])
        inside = turn.T @ inside
    spectrum = ColumnSpectrum(design, singular**2, singular[:, None] * inside, False, right.T)
    if len(singular) < len(live):
        spectrum.null_space = np.linalg.qr(row_space.T, "complete")[0][:, len(singular) :]
    return spectrum


def _wide_qr_spectrum(
    design: Design, live: Indices, rounding: Floats, responses: Floats, fitted: Floats
) -> Spectrum:
    """Columns of like scale are rotated into at most n, which changes no fit and no norm."""
    scales = (np.log10(rounding[live] / rounding[live].min()) // 2).astype(np.intp)
    groups = [np.flatnonzero(scales == scale) for scale in np.unique(scales)]
    parts, noises, inverses = [], [], []
    for group in groups:
        columns = live[group]
        rotated = _rotated(design, columns, rounding) if len(columns) > 2 * len(fitted) else None
        part, noise, inverse = rotated or (
            design.block(design.rows, columns),
            rounding[columns],
            None,
        )
        parts.append(part)
        noises.append(noise)
        inverses.append(inverse)
    reduced, noise = np.hstack(parts), np.concatenate(noises)
    reduced -= fitted @ (fitted.T @ reduced)
    left = independent_part(reduced, noise)[0]
    turn, singular, right = graded_svd(left.T @ reduced)
    ends = np.cumsum([part.shape[1] for part in parts])[:-1]

    def lift(weights: Floats) -> Floats:
        coefs = np.empty((len(live), weights.shape[1]))
        rotated = np.split(right.T @ (singular[:, None] * weights), ends)
        for group, inverse, part in zip(groups, inverses, rotated, strict=True):
            coefs[group] = (
                part if inverse is None else correlate_rows(design, inverse @ part)[live[group]]
            )
        return coefs

    return RowSpectrum(design, singular**2, responses, left @ turn, lift)


def _rotated(
    design: Design, columns: Indices, rounding: Floats
) -> tuple[Floats, Floats, Floats] | None:
    """At most n columns that stand for these, their rounding, and the way back through Zᵀ.

    That way squares the condition number. So it is None, if a copy of the columns can serve.
    """
    level = rounding[columns].max(keepdims=True)
    left, singular, _ = independent_part(design.outer_triangular(columns).T, level)
    in_memory = design.entries * (not design.has_costly_passes)
    fits = len(columns) * len(left) <= max(_ALWAYS_COPIED, in_memory)
    if fits and singular.min(initial=np.inf) < _SQUARABLE * singular.max(initial=0):
        return None
    singular = singular * level
    return left * singular, level.repeat(len(singular)), left / singular


def _responses(designs: list[Design]) -> Floats:
    return np.column_stack([design.response for design in designs])


def correlate_rows(design: Design, vectors: Floats) -> Floats:
    """Zᵀ·vectors, for vectors given on the rows with weight."""
    spread = np.zeros((design.n_rows, vectors.shape[1]))
    spread[design.rows] = vectors
    return design.correlate(spread)


def _eigh(matrix: Floats) -> tuple[Floats, Floats]:
    values, vectors = large_call(lambda: np.linalg.eigh(matrix), 8 * len(matrix) ** 3)
    return np.maximum(values, 0), vectors
