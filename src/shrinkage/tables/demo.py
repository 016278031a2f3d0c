"""The diabetes data of Efron, Hastie, Johnstone and Tibshirani (2004), as scikit-learn ships it."""

import polars as pl
from sklearn.datasets import load_diabetes

from shrinkage.tables.reading import NumericTable


def diabetes_table() -> NumericTable:
    data = load_diabetes(scaled=False)
    note = "Data:         diabetes (Efron, Hastie, Johnstone and Tibshirani 2004)"
    return NumericTable(
        pl.DataFrame(data.data, data.feature_names, orient="row"), data.target, [note]
    )
