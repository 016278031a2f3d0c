"""One X factored once, for any number of responses and ridge penalties."""

from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design import Design
from shrinkage.design.projected import FreeColumns
from shrinkage.numerics.arrays import Flags, Floats, Indices, geometric_grid, ratio
from shrinkage.optimality import is_proved
from shrinkage.regression.assembly import make_path
from shrinkage.regression.ridge.blocked import leave_one_out_of_blocks
from shrinkage.regression.ridge.direct import Fits, solve_directly
from shrinkage.regression.ridge.iterative import solve_iteratively
from shrinkage.regression.ridge.leave_one_out import leave_one_out
from shrinkage.regression.ridge.shortcuts import solve_cheaply
from shrinkage.regression.ridge.spectrum import RESOLVED, Spectrum, gram_spectrum, qr_spectrum
from shrinkage.regression.ridge.triangular import plain_rank_spectrum
from shrinkage.results import Path
from shrinkage.results.base import Deferred
from shrinkage.results.certificate import NOT_UNIQUE, OPTIMAL, STOPPED, UNIQUE, UNKNOWN, Evidence

MOST_FACTORED = 5000
# A default grid starts and ends this factor beyond the spectrum, where fits stop changing.
_BEYOND = 1e3
_PROVED_WITH_ROOM = 1e-14
_DEFAULT_ITERATIONS = 20_000


class RidgeProblem:
    """Penalty factors become column scales, and unpenalised columns are projected out.

    With `only_fits`, the spectrum is computed only if no shortcut serves.
    """

    def __init__(
        self,
        designs: list[Design],
        alphas: Any = None,
        penalty_factor: Any = None,
        tol: float = 1e-9,
        max_iter: int | None = None,
        only_fits: bool = False,
    ) -> None:
        self._designs, design = designs, designs[0]
        grid = inputs.penalties(alphas)
        factors = inputs.penalty_factors(penalty_factor, design.n_columns)
        self.tol = inputs.tolerance(tol)
        self._max_iterations = inputs.iteration_limit(max_iter, _DEFAULT_ITERATIONS)
        self.rounds = 1

        self._scales, self._working = ratio(np.ones(1), np.sqrt(factors)), designs
        if penalty_factor is not None:
            self._working = [each.rescaled(self._scales) for each in designs]
        self._fitted = np.empty((design.n_rows, 0))
        if design.setup.fit_intercept and design.has_rows:
            self._fitted = design.root_shares[:, None]
        self._free = FreeColumns(design, np.flatnonzero(factors == 0))
        self._fitted = np.hstack([self._fitted, self._free.basis])
        self._working = [self._free.projected_out_of(each) for each in self._working]

        # Only sparse least squares can be too large: iteration cannot find the rank.
        plain = not isinstance(grid, int) and not grid.any()
        size = min(len(design.rows), len(design.live))
        self.spectrum: Spectrum | None = None
        self._shortcut: Fits | None = None
        if size <= MOST_FACTORED or (plain and design.is_dense) or not design.has_rows:
            if only_fits and len(designs) == 1 and not isinstance(grid, int):
                self._shortcut = solve_cheaply(self._working[0], grid / design.total_weight)
            if self._shortcut is None and only_fits and plain:
                self.spectrum = plain_rank_spectrum(self._working, self._fitted)
            if self._shortcut is None and self.spectrum is None:
                self.spectrum = gram_spectrum(self._working, self._fitted, plain)
            if self.spectrum is not None and not self._resolves(self.spectrum, grid):
                self.spectrum = qr_spectrum(self._working, self._fitted, plain)
        self.alphas = self._default_grid(grid) if isinstance(grid, int) else grid

    def _resolves(self, spectrum: Spectrum, grid: Floats | int) -> bool:
        design = self._working[0]
        if not isinstance(grid, int):
            return spectrum.resolves(grid.min() / design.total_weight)
        if spectrum.resolves(0.0) or not design.has_rows:
            return True
        # Exact dependence is harmless, if the grid can end well above the noise.
        short = design.norms[spectrum.live].min() ** 2
        return bool(
            spectrum.values[spectrum.nonzero].min(initial=short) > 1e2 * RESOLVED * spectrum.top
        )

    def _default_grid(self, count: int) -> Floats:
        design, spectrum = self._working[0], self.spectrum
        if spectrum is None:
            squares = design.norms[design.norms > 0] ** 2
            typical = np.median(squares) * max(1, len(squares) / len(design.rows))
            high, low = 10 * squares.sum(), typical / 100
        else:
            values = spectrum.values[spectrum.nonzero] if spectrum.nonzero.any() else np.ones(1)
            high, low = values.max() * _BEYOND, values.min() / _BEYOND
            if not spectrum.resolves(low):
                low = RESOLVED * spectrum.top
            elif not spectrum.from_gram:
                low = self._least_provable(spectrum, high, low)
        return design.total_weight * geometric_grid(high, low, count)

    def _least_provable(self, spectrum: Spectrum, high: float, low: float) -> float:
        """Directions that barely stand out from rounding cannot be fitted to the tolerance."""
        design, trials = self._working[0], geometric_grid(high, low, 32)
        excess = solve_directly(spectrum, design, 0, trials).excess
        sound = np.logical_and.accumulate(excess <= _PROVED_WITH_ROOM * design.null_loss)
        return float(trials[max(sound.sum() - 1, 1)])

    @property
    def rank(self) -> int | None:
        """It is exact when some penalty is zero."""
        spectrum = self.spectrum
        return None if spectrum is None else int(spectrum.nonzero.sum()) + self._free.rank

    def is_penalised(self, columns: Indices) -> Flags:
        return self._scales[columns] > 0

    def lengths(self, path: Path) -> Floats:
        """√(Σ fⱼbⱼ²) at each step, in the units that the penalty sees."""
        units = (self._designs[0].multipliers * self._scales)[path.columns]
        return np.linalg.norm(ratio(path.values, units), axis=1)

    def leave_one_out(self, keep_rows: bool = False) -> tuple[Floats, Floats | None]:
        assert self.spectrum is not None
        responses = np.column_stack([each.response for each in self._working])
        ridges = self.alphas / self._designs[0].total_weight
        if self._designs[0].is_reduced:
            design, spectrum = self._designs[0], self.spectrum
            return leave_one_out_of_blocks(design, spectrum, self._scales, self._free, ridges), None
        return leave_one_out(self.spectrum, responses, self._fitted, ridges, keep_rows)

    def path(self, target: int, alphas: Floats, method: str = "ridge") -> Path:
        """The fits of one response, at some of the problem's penalties (all, with `only_fits`)."""
        design, working = self._designs[target], self._working[target]
        ridges, df, gcv = alphas / design.total_weight, None, None
        if self.spectrum is None:
            fits = self._shortcut or solve_iteratively(
                working, ridges, self.tol * 1e-5, self._max_iterations
            )
        else:
            fits = solve_directly(self.spectrum, working, target, ridges)
            values = self.spectrum.values[self.spectrum.nonzero, None]
            df = self._free.rank + (values / (values + ridges)).sum(axis=0)
            spare = 1 - (df + design.setup.fit_intercept) / design.total_weight
            gcv = np.where(spare > 1e-12, ratio(fits.loss, spare**2), np.inf)
        self.rounds = max(self.rounds, fits.rounds)

        scaled = fits.coefs * self._scales[working.live, None]
        columns, coefs = self._free.restore(design, working.live, scaled)
        return make_path(
            design, method, alphas, columns, coefs.T, fits.loss,
            self._evidence(fits, design.null_loss, alphas),
            deferred_df=Deferred(lambda: df), gcv=gcv,
        )  # fmt: skip

    def _evidence(self, fits: Fits, null_loss: float, alphas: Floats) -> Evidence:
        gap, kkt = ratio(fits.excess, null_loss), ratio(fits.violation, np.sqrt(null_loss))
        status = np.where(is_proved(gap, kkt, self.tol), OPTIMAL, STOPPED).astype(np.int8)
        unique = np.full(len(gap), UNIQUE if self._free.are_independent else NOT_UNIQUE, np.int8)
        n_columns, rows = self._designs[0].n_columns, len(self._designs[0].rows)
        if self.rank != n_columns:
            unique[alphas == 0] = UNKNOWN if self.rank is None and rows > n_columns else NOT_UNIQUE
        return Evidence(status, gap, kkt, unique)
