"""The diabetes data of Efron, Hastie, Johnstone and Tibshirani (2004), as scikit-learn ships it."""

import dataclasses

import polars as pl
from sklearn.datasets import load_diabetes

from shrinkage.tables.fitting import TableFit, fit


def fit_diabetes() -> TableFit:
    data = load_diabetes(scaled=False)
    frame = pl.DataFrame(data.data, data.feature_names, orient="row")
    result = fit(frame.with_columns(progression=data.target), "progression")
    credit = "Data:         diabetes (Efron, Hastie, Johnstone and Tibshirani 2004)"
    return dataclasses.replace(result, notes=(credit,))
