"""The coordinates of new rows on fitted components, whatever outliers the rows hold."""

import math

import numpy as np

from shrinkage.lowrank.assess import outlier_level
from shrinkage.lowrank.observed import power_of_two
from shrinkage.lowrank.rows import prior_ridge, regress_rows
from shrinkage.numerics.arrays import Floats
from shrinkage.numerics.threads import serial_blas


@serial_blas
def robust_scores(
    rows: Floats, components: Floats, values: Floats, noise: float, fitted_rows: int
) -> Floats:
    """Each row's trimmed least-squares fit. The rest describes the matrix that was fitted."""
    if not len(values):
        return np.empty((len(rows), 0))
    entries = fitted_rows * components.shape[1]
    unit = power_of_two(values[0] / math.sqrt(entries))
    level = outlier_level(noise / unit, entries, size=100)
    ridge = prior_ridge(noise / unit, values / unit, fitted_rows)
    return regress_rows(np.divide(rows, unit, order="C"), components.T, ridge, level)[0] * unit
