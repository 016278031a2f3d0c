"""A table reduced to the moments of each fold, which is all that a fit needs of its rows."""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shrinkage.design import Moments, make_design, moments
from shrinkage.design.reduction import reduce_rows
from shrinkage.numerics.arrays import Floats, Indices, spans
from shrinkage.numerics.threads import parallel_map, serial_blas, thread_count
from shrinkage.selection.resampling import training_moments
from shrinkage.tables.basis import basis_of, encoder
from shrinkage.tables.dataset import Outline
from shrinkage.tables.encoding import Encoding, Values

FoldMoments = dict[int, Moments]
_ENTRIES_AT_ONCE = 2**22
# Past this spread of the correlations' eigenvalues, sums of products leave a fit under ten digits.
_MOST_CONDITION = 1e5
_ROWS_PER_TERM = 10


class Rows(NamedTuple):
    """Some rows' predictors before encoding, with their target, weights and groups or folds."""

    values: Values
    y: Floats
    weights: Floats | None
    labels: Indices | None

    def only(self, rows: Any) -> "Rows":
        y, weights, labels = (None if each is None else each[rows] for each in self[1:])
        return Rows([column[rows] for column in self.values], y, weights, labels)  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Sums(Outline):
    """parts: the moments of `basis` on each fold's test rows.
    sample: the rows whose residuals are drawn.
    """

    basis: Encoding
    parts: list[Moments]
    sample: Rows

    @functools.cached_property
    def _whole(self) -> Moments:
        return _encoded(self.basis, self.encoding, self.parts)

    @property
    def n_rows(self) -> int:
        return self._whole.n_rows

    @property
    def target_variance(self) -> float:
        return float(self._whole.covariance[-1, -1])

    @property
    def multipliers(self) -> Floats:
        return make_design(self._whole, None, standardize=True).multipliers

    def sampled(self) -> tuple[Any, Floats]:
        return self.encoding.matrix(self.sample.values), self.sample.y


def _encoded(basis: Encoding, encoding: Encoding, parts: Iterable[Moments]) -> Moments:
    whole = functools.reduce(operator.add, parts)
    return encoder(basis, encoding, whole, None)(whole)


@serial_blas
def moments_by_fold(basis: Encoding, rows: Rows, factor: bool) -> FoldMoments:
    parts: FoldMoments = {}
    if basis.sparse and not factor:
        X = basis.matrix(rows.values).tocsr()
        for fold in np.unique(np.asarray(rows.labels)).tolist():
            own = np.flatnonzero(rows.labels == fold)
            weights = None if rows.weights is None else rows.weights[own]
            parts[fold] = moments(X[own], rows.y[own], sample_weight=weights)
        return parts
    for span in spans(len(rows.y), max(_ENTRIES_AT_ONCE // len(basis), 4 * len(basis))):
        some = rows.only(span)
        X = basis.matrix(some.values)
        found = reduce_rows(X, some.y, some.weights, some.labels, None, factor)
        _add(parts, {fold: part for fold, part in enumerate(found) if part is not None})
    return parts


def sweep_in_memory(rows: Rows, basis: Encoding, factor: bool) -> Iterator[FoldMoments]:
    threads = thread_count()
    pieces = [rows.only(span) for span in spans(len(rows.y), _ENTRIES_AT_ONCE // len(basis) + 1)]
    for batch in spans(len(pieces), threads):
        yield from parallel_map(lambda p: moments_by_fold(basis, p, factor), pieces[batch], threads)


def _add(parts: FoldMoments, more: FoldMoments) -> None:
    for fold, part in more.items():
        parts[fold] = parts[fold] + part if fold in parts else part


def summed(
    outline: Outline, sweep: Callable[[Encoding, bool], Iterable[FoldMoments]]
) -> tuple[Encoding, list[Moments]]:
    """The basis, and each fold's moments: with a QR factor, which is slower, if they need one.

    sweep: makes a pass for the `moments_by_fold` of a basis, with or without factors.
    """
    basis, plain = basis_of(outline.encoding), outline.with_reference_levels().encoding

    def attempt(factor: bool) -> list[Moments]:
        parts: FoldMoments = {}
        glanced = factor
        for more in sweep(basis, factor):
            _add(parts, more)
            # The first rows usually show the need, which spares most of a pass.
            if not glanced and sum(p.n_rows for p in parts.values()) > _ROWS_PER_TERM * len(basis):
                if _needs_factor(_encoded(basis, plain, parts.values())):
                    return []
                glanced = True
        tests = [parts[fold] for fold in sorted(parts)]
        trainings = [] if factor else training_moments(tests, 1)[0]
        doubts = (_needs_factor(_encoded(basis, plain, [each])) for each in trainings)
        return [] if any(doubts) else tests

    return basis, attempt(False) or attempt(True)


def _needs_factor(sums: Moments) -> bool:
    """Whether the terms are nearly dependent, or give the target almost exactly."""
    spreads = np.sqrt(sums.covariance.diagonal())
    used = np.flatnonzero(spreads)
    correlations = sums.covariance[np.ix_(used, used)] / np.outer(spreads[used], spreads[used])
    if not np.isfinite(correlations).all():
        return False  # The fit then names the column that is too large.
    values = np.linalg.eigvalsh(correlations)
    return bool((values * _MOST_CONDITION < values.max(initial=0)).any())
