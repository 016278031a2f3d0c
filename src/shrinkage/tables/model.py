"""A fitted model with its own encoding, which predicts from a table's raw columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from shrinkage.numerics.arrays import Floats
from shrinkage.results.base import Result, Table
from shrinkage.tables import predicting
from shrinkage.tables.encoding import Encoding
from shrinkage.tables.output import FileName, check_outputs, write_text
from shrinkage.tables.predicting import PredictionWarning
from shrinkage.tables.reading import Dialect
from shrinkage.tables.words import counted

__all__ = ["PredictionWarning", "TableModel"]


@dataclass(frozen=True, eq=False, repr=False)
class TableModel(Result):
    """prediction = intercept + Σ coefficient × term, in the user's units.

    names, coef: the selected terms, and their coefficients.
    details: how it was fitted. Nothing in it affects a prediction.
    source: the file that it was fitted to, which `save` never overwrites.
    """

    target: str
    intercept: float
    names: tuple[str, ...]
    coef: Floats
    encoding: Encoding
    details: Mapping[str, Any]
    source: str | None = None

    @property
    def coefficients(self) -> dict[str, float]:
        return dict(zip(self.names, self.coef.tolist(), strict=True))

    @property
    def columns(self) -> list[str]:
        """The columns that `predict` needs."""
        return [column.name for column in self.encoding.columns]

    def predict(self, table: Any, **dialect: str | None) -> Floats:
        """One prediction for each row of a frame, file or folder, in order. Columns match by name.

        dialect: `decimal`, `dates` and `sheet`, as in `fit`.
        """
        return predicting.predictions(self, table, Dialect(**dialect))

    def save(self, file: FileName) -> None:
        """Write the model as JSON, which `shrinkage.load` opens."""
        from shrinkage.tables.saved import as_json

        check_outputs([file], [self.source])
        write_text(file, as_json(self))

    def plot(self, ax: Any = None) -> Any:
        """Draw the largest coefficients as bars, and return the matplotlib axes."""
        from shrinkage.report.plots import plot_bars

        return plot_bars(self.names, self.coef, "coefficient", ax)

    def table(self) -> Table:
        terms = [("(intercept)", self.intercept), *self.coefficients.items()]
        title = f"Model of {self.target}: {counted(len(self.names), 'term')}"
        return Table(title, ["term", "coefficient"], [[n, f"{v:.6g}"] for n, v in terms])
