"""Run one path function on all rows and on each fold, and score the folds."""

import dataclasses
import functools
import inspect
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from shrinkage import inputs
from shrinkage.design import (
    Design,
    Moments,
    is_tall_blocks,
    make_design,
    moments_of_rows,
    reweighted,
)
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices, ratio, spans
from shrinkage.numerics.devices import beside
from shrinkage.numerics.jit import clock
from shrinkage.numerics.threads import parallel_map, thread_count
from shrinkage.regression.family import FAMILIES
from shrinkage.results import Path
from shrinkage.results.certificate import Evidence
from shrinkage.selection.folds import Fold, is_partition

Prepare = Callable[[Indices], Any]
_SCORED_ENTRIES = 2**21
_MOST_SHARED_ENTRIES = 2**27
_WHOLE_FITS_SHARE = 0.5  # Of a time limit. Its models are the ones that users get.


class Call(NamedTuple):
    """A bare path function, with what its design needs set apart from its other options."""

    function: Callable[..., Path]
    sample_weight: Any
    setup: dict[str, Any]
    options: dict[str, Any]

    @property
    def is_built_in(self) -> bool:
        return self.function in FAMILIES


def unpack(function: Callable[..., Path], sample_weight: Any, options: dict[str, Any]) -> Call:
    while isinstance(function, functools.partial) and not function.args:
        options, function = function.keywords | options, function.func
    sample_weight = options.pop("sample_weight", sample_weight)
    if not callable(function):
        raise InputError("The first argument must be a path function, such as lasso_path.")
    setup: dict[str, Any] = {}
    if function in FAMILIES:
        signature = inspect.signature(function)
        signature.bind(None, None, **options)
        if "time_limit" in signature.parameters:
            options.setdefault("time_limit", signature.parameters["time_limit"].default)
        setup = {
            name: options.pop(name) for name in ("fit_intercept", "standardize") if name in options
        }
    return Call(function, sample_weight, setup, options)


def bind(
    function: Callable[..., Path], X: Any, y: Any, sample_weight: Any, options: dict[str, Any]
) -> tuple[Callable[..., Path], Design, dict[str, Any]]:
    """The bare path function, the design of all rows, and the options that are left for it."""
    call = unpack(function, sample_weight, options)
    return call.function, design_of_rows(call, X, y), call.options


def design_of_rows(call: Call, X: Any, y: Any) -> Design:
    if isinstance(X, Moments):
        raise InputError(
            "Resampling needs rows to hold out. Pass X and y, or to cross-validate, a list with "
            "the moments of each fold."
        )
    if is_tall_blocks(X):
        raise InputError("This resampling needs the rows in memory. Pass X.compute(), or a sample.")
    return make_design(X, y, sample_weight=call.sample_weight, **call.setup)


def training_moments(parts: list[Moments], threads: int) -> tuple[list[Moments], Moments]:
    """For each fold the sum of the other folds' moments, and the sum of all."""
    # Sums from each end, because subtracting a fold from the total could cancel.
    heads, tails = parallel_map(
        lambda run: list(itertools.accumulate(run)), [parts, parts[:0:-1]], threads
    )
    pairs = list(zip(heads, tails[-2::-1], strict=False))
    middles = parallel_map(lambda pair: pair[0] + pair[1], pairs, threads)
    return [tails[-1], *middles, heads[-2]], heads[-1]


class FoldFitter(ABC):
    """Fits a path on all rows and on each fold, wherever the rows are."""

    design: Design
    fold_weights: Floats

    def __init__(
        self, function: Callable[..., Path], threads: int | None, on_fold: Callable[[], None] | None
    ) -> None:
        self._started, self._on_fold = clock(), on_fold
        self._function, self._family = function, FAMILIES.get(function)
        self._threads = threads or thread_count()
        self.evidence: list[Evidence] = []

    @abstractmethod
    def _data(self, design: Design) -> tuple[Any, Any, dict[str, Any]]:
        """X, y and any weights, for a path function that is not built in."""

    @abstractmethod
    def _fit_and_test(self, index: int, options: dict[str, Any]) -> tuple[Path, Floats]:
        """One fold's path, and the test error of each of its steps."""

    @property
    def advice(self) -> str | None:
        return None if self._family is None else self._family.advice

    def fit_whole(self, options: dict[str, Any]) -> Path:
        return self._solve(self.design, options, _WHOLE_FITS_SHARE)

    def _solve_fold(self, index: int, trained: Design, options: dict[str, Any]) -> Path:
        turns_left = math.ceil((len(self.fold_weights) - index) / self._threads)
        skipped = {} if self._family is None else self._family.fold_options
        path = self._solve(trained, options | skipped, 1 / turns_left)
        if self._on_fold is not None:
            self._on_fold()
        return path

    def _solve(self, design: Design, options: dict[str, Any], share_of_time_left: float) -> Path:
        if self._family is None:
            return self._call(design, options)
        if limit := inputs.seconds(options.get("time_limit", 0)):
            left = limit - (clock() - self._started)
            options = options | {"time_limit": max(share_of_time_left * left, 1e-9)}
        path = self._family.solve(design, **options)
        self.evidence.append(path.evidence)
        return path

    def _call(self, design: Design, options: dict[str, Any]) -> Path:
        X, y, weights = self._data(design)
        path = self._function(X, y, **options | weights)
        if not isinstance(path, Path):
            raise TypeError(
                f"cross_validate needs a function that returns a Path, not {type(path)}."
            )
        return dataclasses.replace(path, names=design.setup.names)

    def fold_errors(self, whole: Path, options: dict[str, Any]) -> Floats:
        """The test error of each fold at each step of `whole`."""
        if whole.alphas is None and self._family is not None:
            options = options | {"max_size": options.get("max_size") or int(whole.sizes.max()) + 1}
        elif whole.alphas is not None and options.get("budgets") is None:
            options = options | {"alphas": whole.alphas}

        def score(index: int) -> Floats:
            path, errors = self._fit_and_test(index, options)
            return errors if whole.alphas is not None else errors[_matching_steps(whole, path)]

        return np.array(parallel_map(score, range(len(self.fold_weights)), self._threads))


class Resampler(FoldFitter):
    """A built-in path function gets designs that share X. Any other gets copies of the rows."""

    def __init__(
        self,
        function: Callable[..., Path],
        design: Design,
        folds: list[Fold],
        threads: int | None,
        prepare: Prepare | None = None,
        on_fold: Callable[[], None] | None = None,
    ) -> None:
        # Each fold's passes use every core already, and each holds its own pool of columns.
        super().__init__(function, threads or (1 if design.has_costly_passes else None), on_fold)
        self.design, self._folds, self._prepare = design, folds, prepare
        self._weights = design.row_weights
        self.fold_weights = np.array([self._weights[fold.test].sum() for fold in folds])
        self._moments: list[tuple[Moments, Moments]] = []  # Of training and test rows, by fold.
        if self._can_share_moments():
            self._share_moments()

    def _can_share_moments(self) -> bool:
        design, folds = self.design, self._folds
        return (
            self._family is not None
            and self._prepare is None
            and not design.has_costly_passes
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
        training, whole = training_moments(parts, self._threads)
        self._moments = list(zip(training, parts, strict=True))
        self.design = reweighted(design, design.weights, design.setup, whole)

    def fold(self, index: int) -> Callable[[dict[str, Any]], Path]:
        """Fits one fold's training rows under given options. Its calls share a Gram matrix."""
        return functools.partial(self._solve_fold, index, self._designs(index)[1])

    def _designs(self, index: int) -> tuple[Design, Design]:
        """All rows as this fold encodes them, and its training rows."""
        design, weights = self.design, self._folds[index].training_weights(self._weights)
        if self._prepare is not None:
            X = self._prepare(np.flatnonzero(weights))
            design = make_design(X, design.y, *design.setup[:2], design.weights)
        moments = self._moments[index][0] if self._moments else None
        return design, reweighted(design, weights, design.setup, moments)

    def _fit_and_test(self, index: int, options: dict[str, Any]) -> tuple[Path, Floats]:
        design, trained = self._designs(index)
        path = self._solve_fold(index, trained, options)
        if self._moments:
            tested = self._moments[index][1]
            errors, sharp = tested.mean_squared_errors(path.columns, path.values, path.intercepts)
            if sharp:
                return path, errors
        return path, _test_errors(design, path, self._folds[index].test)

    def _data(self, design: Design) -> tuple[Any, Any, dict[str, Any]]:
        if design.weights is None:
            return design.X, design.y, {}
        rows, weights = design.rows, design.weights[design.rows]
        given = {"sample_weight": weights} if (weights != 1).any() else {}
        return design.X[beside(design.X, rows), ...], design.y[rows], given


def _matching_steps(whole: Path, path: Path) -> Indices:
    """Steps are matched by size, or by number if sizes repeat. A short path stays at its end."""
    if any(len(np.unique(each.sizes)) < len(each) for each in (whole, path)):
        return np.arange(len(whole)).clip(max=len(path) - 1)
    return np.where(path.sizes <= whole.sizes[:, None], path.rss, np.inf).argmin(axis=1)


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
