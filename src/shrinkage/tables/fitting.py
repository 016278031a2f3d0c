"""`fit`: from a frame or a file to a cross-validated model."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices, ratio
from shrinkage.numerics.threads import serial_blas
from shrinkage.results import Certificate
from shrinkage.results.base import Result, Table
from shrinkage.selection import CrossValidation
from shrinkage.tables import methods
from shrinkage.tables.dataset import Dataset
from shrinkage.tables.loading import read_for_fit
from shrinkage.tables.model import TableModel
from shrinkage.tables.output import FileName, check_outputs, write_text
from shrinkage.tables.roles import ColumnNames, Request
from shrinkage.tables.sums import Sums
from shrinkage.tables.words import counted, rounded

_TERMS_SHOWN = 40
_SETTINGS_SHOWN = ("l1_ratio", "relax", "q")


@serial_blas
def fit(
    table: Any,
    target: str,
    *,
    method: str = "lasso",
    exclude: ColumnNames = (),
    keep: ColumnNames = (),
    categorical: ColumnNames = (),
    weights: str | None = None,
    group: str | None = None,
    degree: int = 1,
    folds: int | None = None,
    rule: str = "min",
    seed: int = 0,
    decimal: str | None = None,
    dates: str | None = None,
    sheet: str | None = None,
    scheduler: str | None = None,
    progress: methods.Progress | None = None,
    **options: Any,
) -> "TableFit":
    """Predict one column from the others, with the model that cross-validation chooses.

    Columns are encoded and standardised inside each fold. Coefficients are in the table's units.

    table: a data frame, or the name of a CSV, TSV, Parquet or xlsx file, or of a folder of them.
        A large file is streamed, with the same result.
    method: a name in `shrinkage.tables.methods.METHODS`. `options` go to its path function.
    exclude, keep: columns to leave out, and columns that stay in the model unpenalised.
    categorical: columns whose cells are levels, whatever they look like.
    weights: a column of weights, which act as repeated rows.
    group: a column. Rows that share its value share a fold.
    degree: 2 adds squares and interactions.
    folds: how many (10, or fewer if rows or groups are fewer), shuffled by `seed`.
    rule: "min" takes the least error; "1se" the simplest model within a standard error of it.
    decimal, dates, sheet: "." or ","; "dmy" or "mdy"; a sheet's name. Only for a file in doubt.
    scheduler: the address of a Dask cluster, whose workers then read the files.
    progress: called with the work done and its total.
    """
    name = methods.method_name(method, options)
    inputs.choice(rule, "rule", methods.RULES)
    request = Request(
        target, exclude, keep, categorical, weights, group, degree, decimal, dates, sheet
    )
    seed = inputs.count(seed, "seed", least=0)
    data = read_for_fit(table, request, folds, seed, scheduler, progress)
    labels = methods.fold_labels(data, folds, seed) if isinstance(data, Dataset) else None
    return fit_dataset(data, methods.METHODS[name], labels, rule, seed, options, progress)


def fit_dataset(
    data: Dataset | Sums,
    method: methods.Method,
    labels: Indices | None,
    rule: str,
    seed: int,
    options: dict[str, Any],
    progress: methods.Progress | None = None,
) -> "TableFit":
    data = methods.for_method(data, method)
    cv = methods.tune(data, method, labels, options, progress)
    step = methods.chosen_step(cv, rule)
    chosen = cv.path[step]
    used, settings = chosen.support, methods.call_of(method, data, options)[1]
    details = {
        "method": method.title,
        "rule": rule,
        "seed": int(seed),
        "rows": data.n_rows,
        "folds": len(cv.fold_weights),
        "alpha": chosen.alpha,
        **{name: float(settings[name]) for name in _SETTINGS_SHOWN if name in settings},
        "cv_error": float(cv.mean_error[step]),
        "cv_std_error": float(cv.std_error[step]),
        "certificate": _as_dict(chosen.certificate),
    }
    model = TableModel(
        data.target, chosen.intercept, tuple(data.names[j] for j in used), chosen.coef[used],
        data.encoding.only(used), details, data.source,
    )  # fmt: skip
    (X, y), scales = data.sampled(), data.multipliers
    fitted = chosen.intercept + X @ chosen.coef
    spreads, residuals = ratio(np.ones(len(scales)), scales), y - fitted
    return TableFit(model, cv, spreads, data.target_variance, fitted, residuals, data.notes)


def _as_dict(certificate: Certificate) -> dict[str, Any]:
    """A bound that nothing proves is None, since JSON has no NaN."""
    fields = dataclasses.asdict(certificate)
    return {
        k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in fields.items()
    }


@dataclass(frozen=True, eq=False, repr=False)
class TableFit(Result):
    """A table's cross-validated model.

    model: what `predict` and `save` use.
    cv: the whole path and its errors, with the terms' names.
    spreads: the standard deviation of each term.
    fitted, residuals: of up to 2000 training rows, for the plot.
    notes: what was left out or filled in.
    """

    model: TableModel
    cv: CrossValidation
    spreads: Floats
    target_variance: float
    fitted: Floats
    residuals: Floats
    notes: tuple[str, ...]

    @property
    def step(self) -> int:
        """The step of `cv.path` that the rule chose."""
        return methods.chosen_step(self.cv, self.model.details["rule"])

    @property
    def intercept(self) -> float:
        return self.model.intercept

    @property
    def coefficients(self) -> dict[str, float]:
        return self.model.coefficients

    @property
    def certificate(self) -> Certificate:
        return self.cv.path.evidence.certificate(self.step)

    @property
    def effects(self) -> Floats:
        """The change in the prediction for one standard deviation of each selected term."""
        return self.model.coef * self.spreads[self.cv.path[self.step].support]

    @property
    def r_squared(self) -> float | None:
        """The share of the target's variance explained on held-out rows. None if it is constant."""
        error = float(self.cv.mean_error[self.step])
        return 1 - error / self.target_variance if self.target_variance else None

    def predict(self, table: Any, **dialect: str | None) -> Floats:
        return self.model.predict(table, **dialect)

    def save(self, file: FileName) -> None:
        self.model.save(file)

    def report(self, file: FileName) -> None:
        """Write one self-contained HTML page."""
        from shrinkage.tables.fit_report import page

        check_outputs([file], [self.model.source])
        write_text(file, page(self))

    def plot(self, ax: Any = None, *, kind: str = "effects") -> Any:
        """Draw a figure of the report: "effects", "path", "cv" or "residuals"."""
        from shrinkage.tables.fit_report import figures

        drawn = figures(self)
        if kind not in drawn:
            raise InputError(f"There is no plot {kind!r}. Choose from {', '.join(drawn)}.")
        return drawn[kind].draw(ax)

    def _choice(self, step: int) -> dict[str, Any]:
        model = self.cv.path[step]
        return {
            "alpha": model.alpha,
            "intercept": model.intercept,
            "coefficients": model.coefficients,
            "cv_error": float(self.cv.mean_error[step]),
            "cv_std_error": float(self.cv.std_error[step]),
            "certificate": _as_dict(model.certificate),
        }

    def as_dict(self) -> dict[str, Any]:
        return {
            "target": self.model.target,
            "columns": self.cv.path.n_columns,
            **self.model.details,
            **self._choice(self.step),
            "cv_r_squared": self.r_squared,
            "one_se": self._choice(self.cv.one_se_index),
            "notes": list(self.notes),
        }

    def terms_table(self, most: int) -> Table:
        """The selected terms, with the largest effects first."""
        model, effects = self.model, self.effects
        order = np.argsort(-np.abs(effects), kind="stable")
        rows = [
            [model.names[j], rounded(model.coef[j], 6), rounded(effects[j])] for j in order[:most]
        ]
        hidden = f"... and {len(order) - most:,} smaller, which the JSON and the saved model list."
        return Table(
            "",
            ["term", "coefficient", "effect of 1 SD"],
            [["(intercept)", rounded(model.intercept, 6), ""], *rows],
            [hidden] if len(order) > most else [],
        )

    def table(self) -> Table:
        cv, details, terms = self.cv, self.model.details, self.terms_table(_TERMS_SHOWN)
        title = (
            f"{details['method'].capitalize()} for {self.model.target}: "
            f"{len(self.model.names):,} of {counted(cv.path.n_columns, 'term')}, "
            f"from {counted(details['rows'], 'row')}"
        )
        explained = "" if self.r_squared is None else f", R² {self.r_squared:.3f}"
        notes = [
            f"Error:        {rounded(details['cv_error'], 5)} ± {rounded(details['cv_std_error'])} "
            "mean squared"
            f"{explained}, by {details['folds']}-fold cross-validation"
        ]
        if details["alpha"]:
            notes.append(f"Penalty:      alpha {details['alpha']:.4g}, on standardised terms")
        best, simple = (counted(cv.path.sizes[s], "term") for s in (cv.best_index, cv.one_se_index))
        if self.step != cv.one_se_index:
            notes.append(f"Simpler:      the rule 1se keeps {simple}, within one standard error")
        if self.step != cv.best_index:
            notes.append(f"Least error:  {rounded(cv.mean_error.min(), 5)}, with {best}")
        notes.append(f"Certificate:  {self.certificate}")
        return terms._replace(title=title, notes=[*terms.notes, *notes, *self.notes])
