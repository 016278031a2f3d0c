"""Stability selection: how often a method picks each column, over halves of the rows."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design import Design
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.numerics.threads import parallel_map, serial_blas, thread_count
from shrinkage.recovery.finding import ROWS_SHOWN, Finding, largest_first, named
from shrinkage.results import Path
from shrinkage.results.base import Table
from shrinkage.results.path import warn_if_stopped
from shrinkage.selection.cross_validation import run
from shrinkage.selection.folds import Fold, make_folds
from shrinkage.selection.resampling import Resampler, bind

# With fewer columns, a cap that bounds false selections leaves no room for the true ones.
_FEW_COLUMNS = 100
# A grid of penalties first ends at these shares of its top, which are enough for most caps.
_SHALLOW, _DEEPER = {"depth": 0.3, "alphas": 40}, {"depth": 0.03, "alphas": 60}


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Finding):
    """supports: the columns that each half-sample selected.
    alpha, max_size: the penalty and the cap that it ran under. Either may be None.
    """

    method: str
    supports: tuple[Indices, ...]
    threshold: float
    alpha: float | None
    max_size: int | None
    n_columns: int
    names: inputs.Names

    @property
    def frequencies(self) -> Floats:
        """For every column of X, the share of half-samples that selected it."""
        counts = np.bincount(np.concatenate(self.supports), minlength=self.n_columns)
        return counts / len(self.supports)

    def group_frequency(self, columns: Any) -> float:
        """The share of half-samples that selected any of `columns`."""
        members = np.zeros(self.n_columns, np.bool_)
        members[columns] = True
        return sum(bool(members[support].any()) for support in self.supports) / len(self.supports)

    @property
    def selected(self) -> Indices:
        """The columns that reach the threshold, most frequent first."""
        frequencies = self.frequencies
        return largest_first(frequencies, np.flatnonzero(frequencies >= self.threshold))

    @property
    def mean_size(self) -> float:
        return sum(map(len, self.supports)) / len(self.supports)

    @property
    def false_selections(self) -> float:
        """Meinshausen and Bühlmann's bound on how many of `selected` are expected to be noise.

        It assumes that noise columns are exchangeable, and that the method beats guessing.
        """
        return self.mean_size**2 / ((2 * self.threshold - 1) * self.n_columns)

    @property
    def bound_is_vacuous(self) -> bool:
        return self.false_selections > max(len(self.selected), 1)

    @property
    def bound_in_words(self) -> str:
        if self.bound_is_vacuous:
            return (
                f"The bound on false selections is {self.false_selections:.3g}, which is vacuous: "
                f"a half-sample selects {self.mean_size:.3g} of {self.n_columns} columns."
            )
        return (
            f"At most {self.false_selections:.2g} noise columns are expected to reach a frequency "
            f"of {self.threshold:.4g}."
        )

    @property
    def finding(self) -> str:
        return (
            f"The {self.method} path selects {named(self.names, self.selected)} in at least "
            f"{100 * self.threshold:.4g}% of {len(self.supports)} half-samples."
        )

    def table(self) -> Table:
        frequencies = self.frequencies
        shown = largest_first(frequencies, np.flatnonzero(frequencies))[:ROWS_SHOWN]
        rows = [[inputs.column_label(self.names, j), f"{frequencies[j]:.2f}"] for j in shown]
        limits = [] if self.alpha is None else [f"alpha {self.alpha:.4g}"]
        limits += [] if self.max_size is None else [f"at most {self.max_size} columns"]
        notes = [f"Each half-sample used {' and '.join(limits)}.", self.bound_in_words]
        return Table(self.finding, ["column", "frequency"], rows, notes)


@serial_blas
def stability_selection(
    path_function: Callable[..., Path],
    X: Any,
    y: Any,
    *,
    samples: int = 100,
    alpha: float | None = None,
    max_size: int | None = None,
    threshold: float = 0.9,
    seed: int = 0,
    groups: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    on_fold: Callable[[], None] | None = None,
    **options: Any,
) -> Stability:
    """Run `path_function` on `samples` random halves of the rows, and count what it selects.

    alpha: each half takes the model at this penalty.
    max_size: or it takes the largest model before the path first has more columns than this.
        By default it is the size that bounds the expected false selections by one. Under 100
        columns, the default is instead the penalty or size that cross-validation prefers.
    threshold: the frequency that counts as selected, above 0.5.
    The other arguments are those of `cross_validate`.
    """
    samples, seed = inputs.count(samples, "samples"), inputs.count(seed, "seed", least=0)
    if inputs.number(threshold, "threshold", 0.5, 1) == 0.5:
        raise InputError("threshold must be above 0.5, or nothing bounds the false selections.")
    if alpha is not None and max_size is not None:
        raise InputError("Give alpha= or max_size=, not both.")
    alpha = None if alpha is None else inputs.number(alpha, "alpha")
    max_size = None if max_size is None else inputs.count(max_size, "max_size")
    function, design, options = bind(path_function, X, y, sample_weight, options)
    threads = inputs.jobs(n_jobs) or thread_count()
    halves = _half_samples(design, samples, seed, groups)
    if alpha is None and max_size is None:
        if design.n_columns >= _FEW_COLUMNS:
            bounded = int(math.sqrt((2 * threshold - 1) * design.n_columns))
            max_size = max(1, min(bounded, design.n_observations // 4))
        else:
            alpha, max_size = _cross_validated(function, design, options, seed, groups, threads)

    if alpha is not None:
        options.pop("alphas", None)  # A given grid has served, if the penalty came from it.
    resampler = Resampler(function, design, halves, threads)
    parameters = inspect.signature(function).parameters

    def choose(half: int) -> tuple[str, Indices]:
        fit, open_options = resampler.fold(half), parameters.keys() - options.keys()
        choice = _choose(lambda **limits: fit(options | limits), open_options, alpha, max_size)
        if on_fold is not None:
            on_fold()
        return choice

    choices = parallel_map(choose, range(samples), threads)
    warn_if_stopped(resampler.evidence, advice=resampler.advice)
    methods, supports = zip(*choices, strict=True)
    return Stability(
        methods[0], supports, float(threshold), alpha, max_size, design.n_columns,
        design.setup.names,
    )  # fmt: skip


def _half_samples(design: Design, samples: int, seed: int, groups: Any) -> list[Fold]:
    """Each random split gives both of its halves, which lowers the variance of a frequency."""
    if design.n_observations < 4:
        raise InputError(f"Half-samples need at least 4 rows, not {design.n_observations}.")
    seeds = np.random.default_rng(seed).integers(2**62, size=-(-samples // 2))
    return [half for each in seeds for half in make_folds(2, design, each, groups)][:samples]


def _cross_validated(
    function: Callable[..., Path], design: Design, options: dict[str, Any], seed: int, groups: Any,
    threads: int,
) -> tuple[float | None, int | None]:  # fmt: skip
    """The best penalty, or the best size on a path that has none."""
    units = design.n_observations if groups is None else len(set(np.asarray(groups)[design.rows]))
    folds = make_folds(min(10, units), design, seed, groups)
    cv = run(Resampler(function, design, folds, threads), options)
    if cv.path.alphas is None:
        return None, max(cv.best.size, 1)
    # Many penalties can give one ℓ0 model. At the edge of their range, halves would fall off it.
    tied = cv.path.alphas[cv.mean_error <= cv.mean_error.min() * (1 + 1e-12)]
    return float(np.sort(tied)[len(tied) // 2]), None


def _choose(
    fit: Callable[..., Path], open_options: set[str], alpha: float | None, max_size: int | None
) -> tuple[str, Indices]:
    """The method's name, and the columns that it selects on one half. It stops early if it can."""
    if max_size is None:
        path = fit(alphas=[alpha]) if "alphas" in open_options else fit()
        if path.alphas is None:
            raise InputError(f"The {path.method} path has no penalties. Give max_size= instead.")
        return path.method, path.at(alpha=alpha).support
    if "max_size" in open_options:
        path = fit(max_size=max_size)
    elif _SHALLOW.keys() <= open_options:
        for grid in (_SHALLOW, _DEEPER, {}):
            if (path := fit(**grid)).sizes.max() > max_size:
                break
    else:
        path = fit()
    return path.method, _largest_within(path, max_size)


def _largest_within(path: Path, max_size: int) -> Indices:
    order = (path.sizes if path.alphas is None else -path.alphas).argsort(kind="stable")
    steps = order[np.maximum.accumulate(path.sizes[order]) <= max_size]
    if not len(steps):
        raise InputError(
            f"The {path.method} path starts with more than {max_size} columns. Raise max_size, or "
            "use a method that sets coefficients to zero."
        )
    return path.columns[path.values[steps[path.sizes[steps].argmax()]] != 0]
