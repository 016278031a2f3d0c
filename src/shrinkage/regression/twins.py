"""Find the columns that the lasso cannot tell apart.

Only the lowest of each set is needed. Sparse data can have thousands of them, which would otherwise
all enter the working set, since they reach their thresholds together.
"""

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics.arrays import EPS, Floats, Indices
from shrinkage.numerics.lanes import LANES

_SAME = 256 * EPS


def find_twins(design: Design, factors: Floats, positive: bool) -> tuple[Indices, Indices]:
    """The columns that repeat a lower one, up to their penalty factors, and those lower ones."""
    columns = np.flatnonzero((design.norms > 0) & (factors > 0))
    probes = np.random.default_rng(0).standard_normal((design.n_rows, LANES))
    prints = design.correlate(probes)[columns] / factors[columns, None]
    if not positive:
        prints *= np.copysign(1, prints[:, :1])
    order = prints[:, 0].argsort()
    columns, prints = columns[order], prints[order]
    tolerance = _SAME * (design.norms[columns] / factors[columns])[1:, None]
    first_of_set = np.append(True, (np.abs(prints[1:] - prints[:-1]) > tolerance).any(axis=1))
    lowest = np.minimum.reduceat(columns, np.flatnonzero(first_of_set))[first_of_set.cumsum() - 1]
    return columns[columns != lowest], np.unique(lowest[columns != lowest])
