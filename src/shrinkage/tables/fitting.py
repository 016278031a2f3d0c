"""The cross-validated lasso on a table, and what is reported of it."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage.regression.lasso import lasso_path
from shrinkage.results.base import Result, Table
from shrinkage.selection import CrossValidation, cross_validate
from shrinkage.tables.reading import NumericTable

_FOLDS = 10


@dataclass(frozen=True, eq=False, repr=False)
class TableFit(Result):
    cv: CrossValidation
    target: str
    n_rows: int
    target_variance: float
    notes: tuple[str, ...]

    def _choice(self, step: int) -> dict[str, Any]:
        model = self.cv.path[step]
        return {
            "alpha": model.alpha,
            "intercept": model.intercept,
            "coefficients": model.coefficients,
            "cv_error": float(self.cv.mean_error[step]),
            "cv_std_error": float(self.cv.std_error[step]),
            "certificate": dataclasses.asdict(model.certificate),
        }

    def as_dict(self) -> dict[str, Any]:
        return {
            "method": self.cv.path.method,
            "target": self.target,
            "rows": self.n_rows,
            "columns": self.cv.path.n_columns,
            "folds": len(self.cv.fold_weights),
            **self._choice(self.cv.best_index),
            "one_se": self._choice(self.cv.one_se_index),
            "notes": list(self.notes),
        }

    def table(self) -> Table:
        cv, best, one_se = self.cv, self.cv.best, self.cv.one_se
        terms = [("(intercept)", best.intercept), *best.coefficients.items()]
        error, spread = cv.mean_error[cv.best_index], cv.std_error[cv.best_index]
        explained = f", R² {1 - error / self.target_variance:.3f}" if self.target_variance else ""
        title = (
            f"Lasso for {self.target}: {best.size} of {len(best.coef)} columns, "
            f"from {self.n_rows} rows"
        )
        notes = [
            f"Error:        {error:.5g} ± {spread:.3g} mean squared{explained}, "
            f"by {len(cv.fold_weights)}-fold cross-validation",
            f"Penalty:      alpha {best.alpha:.4g}, on standardised columns",
            f"Simpler:      alpha {one_se.alpha:.4g} keeps {one_se.size}, "
            "and is within one standard error",
            f"Certificate:  {best.certificate}",
            *self.notes,
        ]
        rows = [[name, f"{value:.6g}"] for name, value in terms]
        return Table(title, ["column", "coefficient"], rows, notes)


def fit_numeric_table(table: NumericTable, target: str) -> TableFit:
    y = table.target
    cv = cross_validate(
        lasso_path, table.predictors, y, folds=min(_FOLDS, len(y)), standardize=True
    )
    return TableFit(cv, target, len(y), float(np.var(y - y[0])), tuple(table.notes))
