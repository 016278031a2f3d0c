"""Exact leave-one-out residuals for every ridge penalty, from one spectrum.

Leaving out row i turns its residual into rᵢ/(1 − hᵢ), where h is the leverage. Both are written as
their unpenalised value plus what the penalty holds back, so that neither is a small difference.
"""

import numpy as np

from shrinkage.numerics.arrays import EPS, Floats, spans
from shrinkage.numerics.threads import SECONDS_PER_FLOP, parallel_map, thread_count
from shrinkage.regression.ridge.spectrum import Spectrum

_BAND_ENTRIES = 2**18


def leave_one_out(
    spectrum: Spectrum, responses: Floats, fitted: Floats, ridges: Floats, keep_rows: bool
) -> tuple[Floats, Floats | None]:
    """Mean squared errors (targets, penalties), and if asked, residuals (rows, targets, penalties).

    The errors are NaN if some row can be predicted from no other, whatever the penalty.
    """
    design, values = spectrum.design, spectrum.values[spectrum.nonzero]
    smallest = values.min(initial=spectrum.top or 1.0)
    limits = np.maximum(ridges, 1e-30 * smallest)  # No penalty is the limit of small ones.
    held_back = limits / (values[:, None] + limits)
    inside = spectrum.left_targets()
    condition = spectrum.top / smallest
    noise = min(1e-7, 256 * EPS * max(1, condition if spectrum.from_gram else np.sqrt(condition)))
    targets = responses.shape[1]
    kept = np.zeros((design.n_rows, targets, len(ridges))) if keep_rows else None

    def squared_errors(span: slice) -> Floats:
        rows, left = design.rows[span], spectrum.left_vectors(span)
        squares = left * left
        free = 1 - np.square(fitted[rows]).sum(axis=1) - squares.sum(axis=1)
        unexplained = responses[rows] - left @ inside
        interpolated = np.abs(free) < noise
        free[interpolated], unexplained[interpolated] = 0.0, 0.0
        divisor = squares @ held_back
        divisor += free[:, None]
        divisor[interpolated & (squares.sum(axis=1) < noise)] = np.nan
        sums = np.empty((targets, len(ridges)))
        for target in range(targets):
            errors = left @ (held_back * inside[:, target, None])
            errors += unexplained[:, target, None]
            errors /= divisor
            sums[target] = np.einsum("ij,ij->j", errors, errors)
            if kept is not None:
                kept[rows, target] = errors / design.root_shares[rows, None]
        return sums

    height = max(256, _BAND_ENTRIES // (len(values) + len(ridges)))
    flops = 2 * len(design.rows) * len(values) * (len(values) + (1 + targets) * len(ridges))
    threads = thread_count(flops * SECONDS_PER_FLOP)
    return np.sum(parallel_map(squared_errors, spans(len(design.rows), height), threads), 0), kept
