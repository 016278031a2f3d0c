"""The lasso on X that is costly to read: solve on a pool of columns, and check many steps a pass.

A step is solved and proved on the pool, in memory. Its proof holds for all of X once no column
outside comes within a tie of its threshold. The same pass ranks the columns for the next pool.
"""

import copy
import dataclasses
import math
from collections.abc import Callable

import numpy as np

from shrinkage.design import Design
from shrinkage.design.wide import WideDesign
from shrinkage.numerics.arrays import Flags, Floats, Indices, ratio
from shrinkage.optimality import ROUNDING
from shrinkage.regression.assembly import sample_of
from shrinkage.regression.lasso.engine import is_saturated
from shrinkage.regression.lasso.screening import TIE
from shrinkage.results import Path
from shrinkage.results.certificate import OPTIMAL
from shrinkage.results.path import join, select

# The path and its rounds, for a design, some falling alphas and the design's penalty factors.
Solve = Callable[[Design, Floats, Floats], tuple[Path, Indices]]

_STEPS_A_PASS = 40
_RUNS = 5  # A pass returns each column's worst case in this many runs of steps.
_STALLS_BEFORE_GROWING = 4


class Stages:
    def __init__(
        self, design: WideDesign, factors: Floats, l1_ratio: float, positive: bool, solve: Solve
    ) -> None:
        self._design, self._factors, self._solve = design, factors, solve
        self._l1_ratio, self._positive = l1_ratio, positive
        self._penalised = (factors > 0) & (design.norms > 0)
        self._longest = ratio(design.norms, factors).max()

    def follow(self, alphas: Floats, pulls: Floats, optional_below: float) -> tuple[Path, Indices]:
        """All steps, but those with l1 under `optional_below` only until the fit saturates."""
        design, size = self._design, self._design.pool_size
        scores, active, stalls = pulls, np.empty(0, np.intp), 0
        found: list[tuple[Path, Indices]] = []
        while len(alphas):
            columns = self._choose(scores, active, size)
            checked = self._stage(columns, alphas[:_STEPS_A_PASS])
            if checked is None:
                plain = copy.copy(design)
                plain.has_costly_passes = False
                found.append(self._solve(plain, alphas, self._factors))
                break
            path, rounds, good, scores = checked
            active = path.columns[path.values[max(good - 1, 0) :].any(axis=0)]
            optional = alphas[:good] * self._l1_ratio < optional_below
            last = np.flatnonzero(optional & is_saturated(design, path.sizes[:good]))
            good = last[0] + 1 if len(last) else good
            if good:
                found.append((select(path, np.arange(good)), rounds[:good]))
            alphas, stalls = alphas[:0] if len(last) else alphas[good:], 0 if good else stalls + 1
            if stalls and not stalls % _STALLS_BEFORE_GROWING:
                size *= 2
        paths, all_rounds = zip(*found, strict=True)
        return join(list(paths)), np.concatenate(all_rounds)

    def _choose(self, scores: Floats, active: Indices, size: int) -> Indices:
        size = min(max(size, 4 * len(active)), len(scores))
        chosen = scores >= np.partition(scores, -size)[-size] * (1 - 1e-9)  # Twins come together.
        chosen &= self._penalised & (scores > 0)
        chosen[np.flatnonzero(chosen)[2 * size :]] = False
        chosen[active] = chosen[self._factors == 0] = chosen[scores.argmax()] = True
        return np.flatnonzero(chosen)

    def _stage(self, columns: Indices, alphas: Floats) -> tuple[Path, Indices, int, Floats] | None:
        """Steps on a pool, their rounds, how many hold, and scores for the next pool.

        None if the first step is so near to rounding that its proof needs every column.
        """
        design, l1 = self._design, alphas * self._l1_ratio
        if not (count := int(self._is_sharp(l1, math.sqrt(design.null_loss)).sum())):
            return None
        pool = design.pool(columns)
        path, rounds = self._solve(pool, alphas[:count], self._factors[columns])
        coefs = ratio(path.values, pool.multipliers[path.columns])
        lengths = math.sqrt(design.null_loss) + np.abs(coefs) @ pool.norms[path.columns]
        sound = self._is_sharp(l1[:count], lengths) & (path.evidence.status == OPTIMAL)
        if not (count := int(np.append(sound, False).argmin())):
            return None
        residuals = pool.residuals(path.columns, coefs[:count].T)
        del pool
        starts = np.unique(np.arange(_RUNS) * count // _RUNS)
        peaks = design.peaks(residuals / l1[:count], starts, self._positive)
        peaks *= ratio(self._penalised, self._factors)
        outside = self._penalised.copy()
        outside[columns] = False
        clear = peaks.max(axis=1, where=outside, initial=0) <= 1 - TIE
        runs = int(np.append(clear, False).argmin())
        placed = dataclasses.replace(
            path, columns=columns[path.columns], n_columns=design.n_columns,
            names=design.setup.names, sample=sample_of(design),
        )  # fmt: skip
        good = int(np.append(starts, count)[runs])
        return placed, rounds, good, _scores(peaks[max(runs - 1, 0) :], len(columns))

    def _is_sharp(self, l1: Floats, lengths: Floats | float) -> Flags:
        """Whether a tie's margin covers the rounding of every column's gradient."""
        return l1 * TIE > 2 * ROUNDING * lengths * self._longest


def _scores(peaks: Floats, size: int) -> Floats:
    """Each run has an equal say, although a pool that lacks columns inflates the later ones."""
    for run in peaks:
        run /= max(np.partition(run, -size)[-size], 1e-3)
    return np.asarray(peaks.max(axis=0))
