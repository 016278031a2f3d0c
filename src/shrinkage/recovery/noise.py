"""What noise in y does to the gradient off a support: w = Z₂ᵀ(I − Π)ε."""

import math

import numpy as np

from shrinkage.design import Design, make_design
from shrinkage.numerics.arrays import Floats, spans
from shrinkage.numerics.bands import BLOCK_ENTRIES
from shrinkage.numerics.lanes import LANES
from shrinkage.numerics.threads import parallel_map, thread_count
from shrinkage.recovery.support import Support
from shrinkage.recovery.windows import Windows, dual_windows, joined

# Under this share of a column's squared length, what the support leaves is found directly.
_CANCELLED = 1e-6
_MOST_COMPACTED = 2_000
_MOST_DRAWS_A_BATCH = 256


def unexplained_lengths(support: Support) -> Floats:
    """‖(I − Π)zⱼ‖ for every column: 0 on the support, and for what lies in its span."""
    design = support.design
    squares = np.square(design.norms)
    for _, overlap in support.products(support.inverse):
        squares -= np.einsum("ij,ij->i", overlap, overlap)
    squares[support.columns] = 0
    others, rounding = support.others, design.rounding()
    close = others[squares[others] < _CANCELLED * design.norms[others] ** 2]
    for span in spans(len(close), LANES):
        columns = design.block(np.arange(design.n_rows), close[span])
        weights = support.regression(columns)
        lengths = np.linalg.norm(columns - design.times(support.columns, weights), axis=0)
        blur = rounding[close[span]] + rounding[support.columns] @ np.abs(weights)
        squares[close[span]] = np.where(lengths > blur, lengths**2, 0)
    return np.sqrt(squares)


class GradientNoise:
    """Draws of w for ε of unit variance in each row of Z. Its covariance is C₂₂ − C₂₁C₁₁⁻¹C₁₂."""

    def __init__(self, support: Support) -> None:
        self.spreads = unexplained_lengths(support)
        self._design = design = _compacted(support.design)
        self._basis = np.linalg.qr(design.block(np.arange(design.n_rows), support.columns))[0]

    def windows(self, leverage: Floats, scale: float, draws: int, seed: list[int]) -> Windows:
        """Where |scale·w + αa| < α, for each draw."""
        design, silent = self._design, np.flatnonzero(self.spreads == 0)
        fitting = BLOCK_ENTRIES // 4 // max(design.n_rows, design.n_columns) // LANES * LANES
        batches = spans(draws, min(max(fitting, LANES), _MOST_DRAWS_A_BATCH))

        def draw(batch: slice) -> Windows:
            random = np.random.default_rng([*seed, batch.start])
            noise = scale * random.standard_normal((design.n_rows, batch.stop - batch.start))
            gradients = design.correlate(noise - self._basis @ (self._basis.T @ noise))
            gradients[silent] = 0
            return dual_windows(gradients, leverage)

        threads = thread_count(design.pass_seconds * draws / LANES)
        return joined(parallel_map(draw, batches, threads))


def _compacted(design: Design) -> Design:
    """A tall design's triangular factor has the same C, and needs fewer random numbers."""
    p = design.n_columns
    tall = p <= _MOST_COMPACTED and 2 * p * p <= design.entries + 8 * design.n_rows
    if design.has_rows and not tall:
        return design
    root = design.triangular(design.columns, np.empty((design.n_rows, 0)))
    return make_design(root * math.sqrt(len(root)), np.zeros(len(root)), fit_intercept=False)
