"""A design whose few rows are a triangular factor of many."""

from collections.abc import Callable

import numpy as np

from shrinkage.design.base import Design, Setup
from shrinkage.design.precomputed import Moments, MomentsDesign
from shrinkage.design.statistics import CONSTANT
from shrinkage.numerics.arrays import Floats

# While the eigenvalues of the correlations span less than this, their Cholesky factor leaves every
# fit nine digits, and a QR factor would add nothing that matters.
_MOST_CONDITION = 1e6


class FactorDesign(MomentsDesign):
    """Its rows are R from the QR factorisation of [1, X, y]: a rotation of the observations.

    So every fit, residual length and proof is that of the observations. Solvers that stay on the
    Gram matrix never ask for R.

    refined: reads the data again for moments with a factor, if `moments` have none and need one.
    """

    has_rows = True

    def __init__(
        self, moments: Moments, setup: Setup, refined: Callable[[], Moments] | None = None
    ) -> None:
        super().__init__(moments, setup)
        self._reduced, self._refined = moments, refined
        self.n_rows = self.n_columns + 2
        self.rows = np.arange(self.n_rows)
        self.root_shares = (self.rows == 0).astype(float)  # The rotated constant.

    def _square_root(self) -> Floats:
        whole, moments = self._whole, self._reduced
        if whole._root is None:
            means, spreads = moments.origin + moments.offset, np.sqrt(moments.covariance.diagonal())
            varies = spreads > np.append(CONSTANT * np.abs(means[:-1]), 0)
            factor = self._factor(spreads * varies)
            root = np.zeros((self.n_rows, len(means)))
            root[0] = 0 if self.setup.fit_intercept else means
            root[1 : len(factor) + 1] = factor * varies
            whole._root = root * np.append(whole.multipliers, 1)
        return whole._root

    def _factor(self, spreads: Floats) -> Floats:
        moments, used = self._reduced, np.flatnonzero(spreads)
        if moments.factor is None:
            units = spreads[used]
            correlations = moments.covariance[np.ix_(used, used)] / np.outer(units, units)
            values = np.linalg.eigvalsh(correlations)
            if (values * _MOST_CONDITION >= values.max(initial=0)).all():
                factor = np.zeros((len(used), len(spreads)))
                factor[:, used] = np.linalg.cholesky(correlations).T * units
                return factor
            assert self._refined is not None
            moments = self._refined()
        assert moments.factor is not None
        return moments.factor

    def rounding(self) -> Floats:
        return Design.rounding(self)

    def mean_residual(self, coef: Floats) -> float:
        weights = np.append(-coef, 1)
        return float(self._reduced.origin @ weights + self._reduced.offset @ weights)
