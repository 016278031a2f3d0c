"""`compare`: several methods, each tuned inside the same outer folds."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.numerics.threads import serial_blas
from shrinkage.results import Model
from shrinkage.results.base import Result, Table
from shrinkage.tables import methods as tuning
from shrinkage.tables.dataset import Dataset
from shrinkage.tables.fitting import TableFit, fit_dataset
from shrinkage.tables.loading import read_dataset
from shrinkage.tables.output import FileName, check_outputs, write_text
from shrinkage.tables.words import counted, rounded

# Where size and error do not decide, the first of these is recommended.
USUAL_METHODS = (
    "least-squares", "ridge", "lasso", "relaxed-lasso", "elastic-net", "stepwise", "best-subset",
)  # fmt: skip
_MOST_TERMS_PROVED = 20  # Fewer than in a fit, since proofs would be repeated sixty times.
_INNER_FOLDS = 5


@serial_blas
def compare(
    table: Any,
    target: str,
    *,
    methods: str | Iterable[str] = USUAL_METHODS,
    folds: int | None = None,
    rule: str = "min",
    seed: int = 0,
    progress: tuning.Progress | None = None,
    **columns: Any,
) -> "Comparison":
    """Estimate each method's error on rows that neither its fit nor its tuning has seen.

    In each outer fold, five inner folds tune each method. The other arguments are those of `fit`.
    """
    listed = [methods] if isinstance(methods, str) else methods
    names = tuple(dict.fromkeys(tuning.method_name(n) for text in listed for n in text.split(",")))
    if not names:
        raise InputError("methods is empty. Name at least one.")
    inputs.choice(rule, "rule", tuning.RULES)
    data = read_dataset(table, target, **columns)
    labels = tuning.fold_labels(data, folds, seed)
    shape = len(names), labels.max() + 1
    errors, sizes, seconds = np.empty(shape), np.empty(shape), np.empty(shape)
    for fold in range(shape[1]):
        trained, tested = data.only(np.flatnonzero(labels != fold)), np.flatnonzero(labels == fold)
        inner = _inner_labels(trained, seed)
        for place, name in enumerate(names):
            start = time.perf_counter()
            own = tuning.for_method(trained, tuning.METHODS[name])
            model = _tuned(own, tuning.METHODS[name], inner, rule)
            seconds[place, fold], sizes[place, fold] = time.perf_counter() - start, model.size
            errors[place, fold] = _test_error(model, own, data, tested)
            if progress is not None:
                progress(fold * len(names) + place + 1, errors.size)
    weights = np.bincount(labels, data.weights).astype(float)
    scores = Scores(names, errors, weights, sizes.mean(axis=1), np.median(seconds, axis=1))
    final = fit_dataset(data, tuning.METHODS[scores.recommended], labels, rule, seed, {})
    return Comparison(**vars(scores), n_terms=len(data.encoding), fit=final)


def _inner_labels(trained: Dataset, seed: int) -> Indices:
    if trained.n_units < 2:
        raise InputError("Tuning inside a fold needs at least two rows or groups. Use more folds.")
    return tuning.fold_labels(trained, min(_INNER_FOLDS, trained.n_units), seed)


def _tuned(data: Dataset, method: tuning.Method, labels: Indices, rule: str) -> Model:
    if method is tuning.LEAST_SQUARES:
        function, options = tuning.call_of(method, data, {})
        return function(data.X, data.y, **options)[0]
    timed = method.function in ("subset_path", "l0_path")
    hard = len(data.encoding) > min(_MOST_TERMS_PROVED, data.n_rows / 2)
    options = {"time_limit": 0} if timed and hard else {}
    cv = tuning.tune(data, method, labels, options)
    return cv.path[tuning.chosen_step(cv, rule)]


def _test_error(model: Model, trained: Dataset, whole: Dataset, rows: Indices) -> float:
    values = [column[rows] for column in whole.values]
    residuals = whole.y[rows] - model.intercept - trained.encoding.times(values, model.coef)
    return float(
        np.average(residuals**2, weights=None if whole.weights is None else whole.weights[rows])
    )


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Result):
    """fold_errors: mean squared test errors, of shape (methods, folds).
    sizes: the mean number of terms that each method selects.
    seconds: the median time to tune and fit each once.
    """

    methods: tuple[str, ...]
    fold_errors: Floats
    fold_weights: Floats
    sizes: Floats
    seconds: Floats

    @property
    def mean_error(self) -> Floats:
        return np.average(self.fold_errors, axis=1, weights=self.fold_weights)

    @property
    def std_error(self) -> Floats:
        return self._std_error_of(self.fold_errors)

    def _std_error_of(self, by_fold: Floats) -> Floats:
        covariance = np.cov(by_fold, aweights=self.fold_weights, ddof=0)
        return np.sqrt(np.atleast_2d(covariance).diagonal() / (len(self.fold_weights) - 1))

    @property
    def best(self) -> str:
        """The method with the least error."""
        return self.methods[self.mean_error.argmin()]

    @property
    def excess(self) -> Floats:
        """Each method's error above the least."""
        return self.mean_error - self.mean_error.min()

    @property
    def paired_std_error(self) -> Floats:
        """Of `excess`, from the differences within each fold, where a hard fold cancels out."""
        differences = self.fold_errors - self.fold_errors[self.mean_error.argmin()]
        return self._std_error_of(differences)

    @property
    def recommended(self) -> str:
        """The method with the fewest terms among those within one paired standard error."""
        excess = np.where(self.excess > 1e-9 * self.mean_error.min(), self.excess, 0)
        # One ruinous fold raises the paired error as much as the excess, so it cannot judge alone.
        margins = np.minimum(self.paired_std_error, self.std_error[self.mean_error.argmin()])
        close = np.flatnonzero(excess <= margins)
        return self.methods[min(close, key=lambda j: (self.sizes[j], excess[j]))]

    @property
    def reason(self) -> str:
        place, best = self.methods.index(self.recommended), self.methods.index(self.best)
        if self.sizes[place] == self.sizes[best]:
            return "It has the least error, and no method with fewer terms comes close."
        return (
            f"Its error is within one paired standard error of the least, which {self.best} has, "
            f"and its mean number of terms is {self.sizes[place]:,.1f} "
            f"against {self.sizes[best]:,.1f}."
        )


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Scores):
    """Each method's held-out error. `fit` is the recommended one on all rows."""

    n_terms: int
    fit: TableFit

    def report(self, file: FileName) -> None:
        """Write one self-contained HTML page."""
        from shrinkage.tables.comparison_report import page

        check_outputs([file], [self.fit.model.source])
        write_text(file, page(self))

    def plot(self, ax: Any = None) -> Any:
        """Draw each method's error with its paired standard error, and return the axes."""
        from shrinkage.tables.comparison_report import plot_errors

        return plot_errors(self, ax)

    def _figures(self) -> dict[str, Floats]:
        return {
            "cv_error": self.mean_error,
            "cv_std_error": self.std_error,
            "excess": self.excess,
            "paired_std_error": self.paired_std_error,
            "size": self.sizes,
            "seconds": self.seconds,
        }

    def as_dict(self) -> dict[str, Any]:
        figures = self._figures()
        return {
            "target": self.fit.model.target,
            "rows": self.fit.model.details["rows"],
            "columns": self.n_terms,
            "folds": len(self.fold_weights),
            "recommended": self.recommended,
            "reason": self.reason,
            "best": self.best,
            "methods": {
                name: {key: float(values[place]) for key, values in figures.items()}
                for place, name in enumerate(self.methods)
            },
            "notes": list(self.fit.notes),
        }

    def table(self) -> Table:
        # Large errors are scaled, so that the table fits a terminal.
        unit = 1000.0 ** (np.log10(least) // 3) if (least := self.mean_error.min()) >= 1e6 else 1
        errors = np.array([self.mean_error, self.std_error, self.excess, self.paired_std_error])
        rows = [
            [
                self.methods[j],
                *map(rounded, errors[:, j] / unit, (5, 3, 3, 3)),
                f"{self.sizes[j]:,.1f}",
                f"{self.seconds[j]:.3f}",
            ]
            for j in self.mean_error.argsort(kind="stable")
        ]
        title = (
            f"Mean squared error for {self.fit.model.target}"
            + (f", in units of {rounded(unit)}" if unit > 1 else "")
            + f": {counted(self.fit.model.details['rows'], 'row')}, "
            f"{counted(self.n_terms, 'term')}, {len(self.fold_weights)} outer folds"
        )
        header = ["method", "error", "SE", "above least", "paired SE", "terms", "seconds"]
        advice = f"Recommended: {self.recommended}. {self.reason}"
        return Table(title, header, rows, [advice, *self.fit.notes])
