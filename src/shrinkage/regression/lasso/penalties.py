"""The penalties that a lasso path visits: its default grid, and hidden steps in long jumps."""

import math

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics.arrays import Floats, Indices, geometric_grid, ratio
from shrinkage.numerics.jit import kernel
from shrinkage.optimality import ROUNDING
from shrinkage.optimality.lasso import Penalty
from shrinkage.regression.lasso.engine import Engine

# With no ℓ1 part nothing is ever exactly zero, so the grid starts as if there were this much.
_LEAST_L1_RATIO = 1e-3
# A warm start helps only from nearby, so longer jumps get hidden steps about this far apart.
_LONGEST_JUMP = 0.5
# No hidden step goes below this share of the first entry, where rounding takes over.
_DEEPEST = 1e-14


def entry_thresholds(engine: Engine, factors: Floats, positive: bool) -> tuple[Floats, float]:
    """The l1 at which each column would enter if no other penalised one had, and the largest."""
    design = engine.working.design
    length = math.sqrt(design.null_loss)
    pulls, top, all_penalised = _pulls(design.correlations, length, design.norms, factors, positive)
    if not all_penalised:
        beyond_all = np.array([2 * length * ratio(design.norms, factors).max() or 1.0])
        engine.solve(Penalty(beyond_all, np.zeros(1), factors, positive))
        gradient, length = engine.gradient()
        pulls, top, _ = _pulls(gradient.copy(), length, design.norms, factors, positive)
    return pulls, top


@kernel
def _pulls(
    gradient: Floats, length: float, norms: Floats, factors: Floats, positive: bool
) -> tuple[Floats, float, bool]:
    pulls, top, all_penalised = np.empty(len(norms)), 0.0, True
    for j in range(len(norms)):
        pull = gradient[j] if positive else abs(gradient[j])
        real = pull > 16 * ROUNDING * length * norms[j] and factors[j] > 0
        pulls[j] = pull / factors[j] if real else 0.0
        top, all_penalised = max(top, pulls[j]), all_penalised and factors[j] > 0
    return pulls, top, all_penalised


def usual_depth(design: Design) -> float:
    return 1e-4 if max(design.total_weight, design.n_observations) >= design.n_columns else 1e-2


def default_grid(
    design: Design, pulls: Floats, l1_ratio: float, count: int, depth: float | None
) -> Floats:
    top = pulls.max() or 1.0  # With no pull, every penalty gives the same fit.
    if depth is None:
        depth = usual_depth(design)
        if len(norms := design.norms[live := pulls > 0]):
            # As if every column were as short as the shortest, so that none hides the others.
            depth *= norms.min() * (pulls[live] / norms).max() / top
    top /= max(l1_ratio, _LEAST_L1_RATIO)
    return geometric_grid(top, depth * top, count)


@kernel
def with_hidden_steps(
    alphas: Floats, l1_ratio: float, top: float
) -> tuple[Floats, Floats, Indices]:
    """l1 and l2 for falling `alphas` and the steps between them, and the place of each alpha."""
    room = len(alphas) + 2 * int(math.log(_DEEPEST) / math.log(_LONGEST_JUMP)) + 2
    l1, l2, places = np.empty(room), np.empty(room), np.empty(len(alphas), np.intp)
    count, before = 0, top / l1_ratio if l1_ratio > 0 else 0.0
    deepest = before * _DEEPEST
    for step in range(len(alphas)):
        end = max(alphas[step], deepest)
        if end < 0.99 * _LONGEST_JUMP * before:
            jumps = math.ceil(math.log(end / before) / math.log(_LONGEST_JUMP))
            for jump in range(1, jumps):
                alpha = before * math.exp(math.log(end / before) * jump / jumps)
                l1[count], l2[count] = alpha * l1_ratio, alpha * (1 - l1_ratio)
                count += 1
        l1[count], l2[count] = alphas[step] * l1_ratio, alphas[step] * (1 - l1_ratio)
        places[step], before = count, min(before, end)
        count += 1
    return l1[:count], l2[:count], places
