"""The interface through which solvers see the data."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from shrinkage.design import statistics
from shrinkage.design.gathered import DenseGathered, Gathered
from shrinkage.errors import InputError
from shrinkage.inputs import Names, column_label, require_finite
from shrinkage.numerics.arrays import EPS, Floats, Indices, read_only, spans
from shrinkage.numerics.bands import BLOCK_ENTRIES, gram_of_bands, triangle_of_bands
from shrinkage.numerics.lanes import LANES, empty_block, padded
from shrinkage.numerics.threads import (
    SECONDS_PER_ENTRY,
    SECONDS_PER_FLOP,
    parallel_map,
    stop_if_cancelled,
    thread_count,
)

if TYPE_CHECKING:
    from shrinkage.design.precomputed import Moments


class Setup(NamedTuple):
    """What a design is besides its data."""

    fit_intercept: bool
    standardize: bool
    names: Names


class Design(ABC):
    """The working matrix Z = √shares·(X − center)·multipliers, and the response to match.

    The shares are the sample weights over their sum, so ‖response − Zb‖² is RSS/n and no solver
    needs n. A row subset is a set of zero weights. A column that cannot matter has multiplier 0.
    Z is never formed: solvers ask for products and blocks. Vectors are the columns of a matrix.
    """

    has_rows = True  # Whether products with Z keep all their digits, unlike those from moments.
    is_reduced = False  # Whether its rows only stand in for the observations.
    has_costly_passes = False  # Whether X is read from a disk or a cluster.
    n_rows: int
    n_columns: int
    entries: int  # How many numbers a pass over X reads.
    X: Any

    def __init__(
        self, X: Any, y: Floats, weights: Floats | None, setup: Setup,
        moments: "Moments | None" = None,
    ) -> None:  # fmt: skip
        self.X, (self.n_rows, self.n_columns) = X, X.shape
        self.entries = self.n_rows * self.n_columns
        self._prepare()
        self.setup, self.weights, self.moments = setup, weights, moments
        if weights is None:
            self.total_weight = float(len(y))
            self.shares, self._pivot, self.rows = np.full(len(y), 1 / len(y)), 0, np.arange(len(y))
        else:
            self.total_weight = float(weights.sum())
            self.shares = weights / self.total_weight
            self._pivot, self.rows = int(weights.argmax()), np.flatnonzero(weights)
        self.root_shares = np.sqrt(self.shares)
        self.n_observations = len(self.rows)
        self._gram: Floats | None = None
        self._describe(y)

    def _prepare(self) -> None:  # noqa: B027
        """Set up what the first pass over X needs."""

    def _describe(self, y: Floats) -> None:
        self.y = y
        centred, self._response, offset, variance, remainder = statistics.describe_response(
            read_only(y), self.shares, self._pivot, self.setup.fit_intercept
        )
        self.y_origin, self.y_offset = float(y[self._pivot]), offset
        if not variance < math.inf:
            require_finite(y, "y")
        if self.moments is None:
            self._scale(self._column_sums(centred), variance, remainder)
        else:
            self._scale(self.moments.column_sums(), variance, 0.0)

    def _scale(self, sums: Floats, y_variance: float, y_remainder: float) -> None:
        fit_intercept, standardize, names = self.setup
        y_mean = self.y_origin + self.y_offset
        size = abs(y_mean) + math.sqrt(y_variance)
        if not size < statistics.LARGEST or 0 < size < statistics.SMALLEST:
            raise InputError("y is too large or too small to square. Change its units.")
        scaling, unusable = statistics.choose_scaling(
            sums, y_mean, y_remainder, fit_intercept, standardize
        )
        if unusable >= 0:
            self.require_finite()
            raise InputError(
                f"Column {column_label(names, unusable)} of X is too large or too small to square. "
                "Change its units."
            )
        self.sums = sums
        self.center, self.multipliers = scaling[0], scaling[1]
        self.norms, self.correlations = scaling[2], scaling[3]
        self.y_center = y_mean if fit_intercept else 0.0
        self.null_loss = y_variance if fit_intercept else y_variance + y_mean**2  # ‖response‖²

    def require_finite(self) -> None:
        require_finite(self.X, "X", self.setup.names)

    @abstractmethod
    def _column_sums(self, centred_y: Floats) -> Floats:
        """The input of `statistics.choose_scaling`."""

    @abstractmethod
    def block(self, rows: Indices, columns: Indices) -> Floats:
        """Z[rows, columns], dense."""

    @abstractmethod
    def correlate_lanes(self, block: Floats, out: Floats) -> None:
        """out = Zᵀ·block, for exactly eight vectors."""

    @property
    def response(self) -> Floats:
        return self._response

    @property
    def columns(self) -> Indices:
        return np.arange(self.n_columns)

    @property
    def live(self) -> Indices:
        """The columns of Z that are not zero."""
        return np.flatnonzero(self.norms)

    @property
    def is_dense(self) -> bool:
        return self.entries >= self.n_rows * self.n_columns

    @property
    def row_weights(self) -> Floats:
        return np.ones(self.n_rows) if self.weights is None else self.weights

    @property
    def pass_seconds(self) -> float:
        """The nominal cost of one product with eight vectors."""
        return self.entries * SECONDS_PER_ENTRY

    @property
    def max_rank(self) -> int:
        """A bound on the rank of Z."""
        return min(
            self.n_observations - self.setup.fit_intercept, int(np.count_nonzero(self.norms))
        )

    @property
    def has_gram(self) -> bool:
        return self._gram is not None or self.moments is not None

    @property
    def gram_seconds(self) -> float:
        """The nominal cost of `gram` from now on."""
        return 0.0 if self.has_gram else self._gram_flops() * SECONDS_PER_FLOP

    def _gram_flops(self) -> float:
        return len(self.rows) * self.n_columns**2

    def _means_are_mild(self) -> bool:
        """Where no mean exceeds its column's spread, centring afterwards loses at most a bit."""
        return not np.count_nonzero(np.abs(self.center) * self.multipliers > self.norms)

    def correlate(self, vectors: Floats) -> Floats:
        """Zᵀ·vectors"""
        count = vectors.shape[1]
        if count <= LANES:
            stop_if_cancelled()
            out = empty_block(self.n_columns)
            self.correlate_lanes(padded(vectors), out)
            return out[:, :count]
        return np.hstack([self.correlate(vectors[:, span]) for span in spans(count, LANES)])

    def times(self, columns: Indices, coefs: Floats, rows: Indices | None = None) -> Floats:
        """Z[rows, columns]·coefs"""
        chosen = np.arange(self.n_rows) if rows is None else rows
        out = np.empty((len(chosen), coefs.shape[1]))
        pieces = spans(len(columns), max(1024, BLOCK_ENTRIES // max(len(chosen), 1)))
        bands = spans(len(chosen), max(1024, BLOCK_ENTRIES // max(len(columns), 1)))
        threads = thread_count(len(chosen) * len(columns) * SECONDS_PER_ENTRY)

        def fill(band: slice) -> None:
            parts = parallel_map(
                lambda piece: self.block(chosen[band], columns[piece]) @ coefs[piece],
                pieces,
                threads,
            )
            out[band] = sum(parts)

        parallel_map(fill, bands, threads)
        return out

    def residuals(self, columns: Indices, coefs: Floats) -> Floats:
        return self.response[:, None] - self.times(columns, coefs)

    def gram_operator(self, columns: Indices, lanes: int) -> Callable[[Floats], Floats]:
        """For many products of these columns' Gram matrix with that many vectors, up to eight."""
        return lambda vectors: self.correlate(self.times(columns, vectors))[columns]

    def row_copies(self, rows: Indices) -> Iterator[tuple[Indices, Any]]:
        """X[rows] in pieces of bounded size, each with its rows."""
        yield rows, self.X[rows]

    def mean_residual(self, coef: Floats) -> float:
        """The best intercept for the user's `coef`. Rounding averages out over the rows."""
        return float(self.shares @ (self.y - self.X @ coef))

    def expect(self, scores: Floats) -> None:  # noqa: B027
        """A hint that the columns with the highest scores are about to be asked for."""

    def gather(self) -> Gathered:
        """An empty working set of columns."""
        return DenseGathered(self.block, self.n_rows, self.n_columns)

    def gram(self) -> Floats:
        """ZᵀZ. It is kept, so do not write to it."""
        if self._gram is None:
            if self.moments is None:
                self._gram = self._compute_gram()
            else:
                about_center = self.moments.second_moments(self.setup.fit_intercept)
                self._gram = self._with_multipliers(about_center)
        return self._gram

    def _with_multipliers(self, products: Floats) -> Floats:
        """Scale products of raw columns, in place."""
        if (self.multipliers != 1).any():
            products *= self.multipliers
            products *= self.multipliers[:, None]
        return products

    def _compute_gram(self) -> Floats:
        rows, columns = self.rows, self.columns
        return gram_of_bands(lambda span: self.block(rows[span], columns), len(rows), len(columns))

    def outer_gram(self) -> Floats:
        """ZZᵀ on the rows with weight."""
        rows, columns = self.rows, self.columns
        return gram_of_bands(
            lambda span: self.block(rows, columns[span]).T, len(columns), len(rows)
        )

    def triangular(self, columns: Indices, vectors: Floats) -> Floats:
        """R from the QR factorisation of [Z[:, columns], vectors]."""

        def band(span: slice) -> Floats:
            return np.hstack([self.block(self.rows[span], columns), vectors[self.rows[span]]])

        return triangle_of_bands(band, len(self.rows), len(columns) + vectors.shape[1])

    def outer_triangular(self, columns: Indices) -> Floats:
        """R from the QR factorisation of Z[:, columns]ᵀ, on the rows with weight."""
        return triangle_of_bands(
            lambda span: self.block(self.rows, columns[span]).T, len(columns), len(self.rows)
        )

    def rounding(self) -> Floats:
        """For each column of Z, the length of the noise from storing, centring and factoring it."""
        growth = 4 * math.sqrt(max(self.n_observations, self.n_columns))
        spread = 2 * math.sqrt(max(1, self.n_columns / self.n_observations))
        return EPS * (growth * self.norms + spread * np.abs(self.center) * self.multipliers)

    def rescaled(self, factors: Floats) -> Self:
        """The design of Z·diag(factors)."""
        twin = copy.copy(self)
        twin.multipliers, twin.norms = self.multipliers * factors, self.norms * factors
        twin.correlations, twin._gram = self.correlations * factors, None
        return twin

    def with_response(self, y: Floats) -> Self:
        """The same columns with another y. A Gram matrix computed so far is shared."""
        twin = copy.copy(self)
        twin.moments = None
        twin._describe(y)
        return twin

    def to_user_units(self, columns: Indices, coefs: Floats) -> tuple[Floats, Floats]:
        """The user's coefficients and intercepts for rows of working coefficients."""
        if np.count_nonzero(self.multipliers != 1):
            coefs = coefs * self.multipliers[columns]
        if not self.setup.fit_intercept:
            return coefs, np.zeros(coefs.shape[:-1])
        return coefs, self.y_center - coefs @ self.center[columns]


def is_run(indices: Indices) -> bool:
    """Whether the indices are consecutive, so that a slice can stand for them."""
    return bool(len(indices) and (np.diff(indices) == 1).all())
