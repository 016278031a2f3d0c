"""Run one path function on all rows and on each fold, and score the folds."""

import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkage.design import Design, Moments, make_design, moments_of_rows, reweighted
from shrinkage.numerics.arrays import Floats, Indices, ratio, spans
from shrinkage.numerics.threads import parallel_map, thread_count
from shrinkage.regression.family import FAMILIES
from shrinkage.results import Path
from shrinkage.results.certificate import Evidence
from shrinkage.selection.folds import Fold, is_partition

Prepare = Callable[[Indices], Any]
_SCORED_ENTRIES = 2**21
_MOST_SHARED_ENTRIES = 2**27


class Resampler:
    """A built-in path function gets designs that share X. Any other gets copies of the rows."""

    def __init__(
        self,
        function: Callable[..., Path],
        design: Design,
        folds: list[Fold],
        threads: int | None,
        prepare: Prepare | None = None,
    ) -> None:
        self._function, self._family = function, FAMILIES.get(function)
        self.design, self._folds, self._prepare = design, folds, prepare
        self._threads = threads or thread_count()
        self._weights = design.row_weights
        self.fold_weights = np.array([self._weights[fold.test].sum() for fold in folds])
        self.evidence: list[Evidence] = []
        self._moments: list[tuple[Moments, Moments]] = []  # Of training and test rows, by fold.
        if self._can_share_moments():
            self._share_moments()

    def _can_share_moments(self) -> bool:
        design, folds = self.design, self._folds
        return (
            self._family is not None
            and self._prepare is None
            and self._family.wants_gram(design)
            and 3 * len(folds) * design.n_columns**2 <= _MOST_SHARED_ENTRIES
            and len(folds) <= 8 + design.n_columns
            and is_partition(folds, design.n_rows)
        )

    def _share_moments(self) -> None:
        """A fold's training moments are the sum of the other folds', so X is multiplied once."""
        design = self.design
        tests = [fold.test[design.shares[fold.test] > 0] for fold in self._folds]
        parts = parallel_map(functools.partial(moments_of_rows, design), tests, self._threads)
        # Sums from each end, because subtracting a fold from the total could cancel.
        heads, tails = parallel_map(
            lambda run: list(itertools.accumulate(run)), [parts, parts[:0:-1]], self._threads
        )
        pairs = list(zip(heads, tails[-2::-1], strict=False))
        middles = parallel_map(lambda pair: pair[0] + pair[1], pairs, self._threads)
        self._moments = list(zip([tails[-1], *middles, heads[-2]], parts, strict=True))
        self.design = reweighted(design, design.weights, design.setup, heads[-1])

    def fit_whole(self, options: dict[str, Any]) -> Path:
        return self._fit(self.design, self.design.weights, options, None, whole=True)

    def fold_errors(self, whole: Path, options: dict[str, Any]) -> Floats:
        """The test error of each fold at each step of `whole`."""
        if whole.alphas is not None:
            options = options | {"alphas": whole.alphas}
        if self._family is not None:
            options = options | self._family.fold_options
        score = functools.partial(self._score, whole, options)
        return np.array(parallel_map(score, range(len(self._folds)), self._threads))

    def _score(self, whole: Path, options: dict[str, Any], index: int) -> Floats:
        fold, design = self._folds[index], self.design
        weights = fold.training_weights(self._weights)
        if self._prepare is not None:
            X = self._prepare(np.flatnonzero(weights))
            design = make_design(X, design.y, *design.setup[:2], design.weights)
        trained, tested = self._moments[index] if self._moments else (None, None)
        path = self._fit(design, weights, options, trained, whole=False)
        errors = None
        if tested is not None:
            errors = tested.mean_squared_errors(path.columns, path.values, path.intercepts)
        if errors is None:
            errors = _test_errors(design, path, fold.test)
        if whole.alphas is not None:
            return errors
        # Steps are matched by size. A fold that ends sooner stands on its largest model.
        fits = np.where(path.sizes <= whole.sizes[:, None], path.rss, np.inf)
        return errors[fits.argmin(axis=1)]

    def _fit(
        self,
        design: Design,
        weights: Floats | None,
        options: dict[str, Any],
        moments: Moments | None,
        whole: bool,
    ) -> Path:
        if self._family is None:
            return self._call_with_rows(design, weights, options)
        trained = design if whole else reweighted(design, weights, design.setup, moments)
        path = self._family.solve(trained, **options)
        self.evidence.append(path.evidence)
        return path

    def _call_with_rows(
        self, design: Design, weights: Floats | None, options: dict[str, Any]
    ) -> Path:
        rows = slice(None) if weights is None else np.flatnonzero(weights)
        if weights is not None and (weights[rows] != 1).any():
            options = options | {"sample_weight": weights[rows]}
        path = self._function(design.X[rows], design.y[rows], **options)
        if not isinstance(path, Path):
            raise TypeError(
                f"cross_validate needs a function that returns a Path, not {type(path)}."
            )
        return dataclasses.replace(path, names=design.setup.names)


def _test_errors(design: Design, path: Path, rows: Indices) -> Floats:
    """Weighted mean squared errors. They use the centred design, so large offsets cost nothing."""
    columns = path.columns
    coefs = np.ascontiguousarray(ratio(path.values, design.multipliers[columns]).T)
    bias = (path.intercepts - design.y_center) + path.values @ design.center[columns]
    total = np.zeros(len(path))
    for span in spans(len(rows), max(1, _SCORED_ENTRIES // len(path))):
        some = rows[span]
        errors = design.times(columns, coefs, some)
        errors += np.outer(design.root_shares[some], bias)
        errors -= design.response[some, None]
        total += np.einsum("ij,ij->j", errors, errors)
    return total / design.shares[rows].sum()
