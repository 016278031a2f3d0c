"""Orthogonal matching pursuit for many responses, which share one Gram matrix."""

from typing import Any, NamedTuple

import numpy as np

from shrinkage import inputs
from shrinkage.design import Design
from shrinkage.numerics.arrays import Floats, Indices, column_dots, ratio, spans
from shrinkage.numerics.lanes import LANES
from shrinkage.numerics.threads import SECONDS_PER_ENTRY, parallel_map, thread_count
from shrinkage.regression.greedy import omp
from shrinkage.regression.greedy.forward_kernels import pursue_many
from shrinkage.regression.sizes import forced_and_largest
from shrinkage.regression.working_set import MOST_ON_A_PATH
from shrinkage.results.certificate import GREEDY

_TARGETS_A_CALL, _WORK_A_CALL = 96, 3e8


class Pursuits(NamedTuple):
    """One row or entry a target, in the user's units. `gaps` are RSS over the empty model's."""

    coefs: Floats
    intercepts: Floats
    gaps: Floats
    statuses: Indices
    steps: Indices


def pursue(design: Design, targets: Floats, **options: Any) -> Pursuits:
    """The last step of `omp.solve` for each column of `targets`, the first being the design's y."""
    count = targets.shape[1]
    found = Pursuits(
        np.zeros((count, design.n_columns)), np.zeros(count), np.zeros(count),
        np.full(count, GREEDY), np.full(count, -1),
    )  # fmt: skip
    if count > 1 and options["refit"] is True and options["max_iter"] is None:
        _on_gram(design, targets, found, options["keep"], options["max_size"], options["max_rss"])

    def alone(target: int) -> None:
        own = design.with_response(np.ascontiguousarray(targets[:, target])) if target else design
        path = omp.solve(own, **options)
        found.coefs[target], found.intercepts[target] = path[-1].coef, path.intercepts[-1]
        found.gaps[target], found.statuses[target] = path.gaps[-1], path.evidence.status[-1]
        found.steps[target] = path.sizes[0] + len(path) - 1

    parallel_map(alone, np.flatnonzero(found.steps < 0).tolist(), thread_count())
    return found


def _on_gram(
    design: Design, targets: Floats, found: Pursuits, keep: Any, max_size: Any, max_rss: Any
) -> None:
    """Fill in the targets that the Gram matrix settles, if it is worth making."""
    forced, largest = forced_and_largest(design, keep, max_size)
    count, width, enough = targets.shape[1], design.n_columns, omp.least_loss(design, max_rss)
    one_by_one = count * (2 + largest / LANES) * (design.pass_seconds + 1e-4)
    if width > MOST_ON_A_PATH or design.gram_seconds > one_by_one:
        return
    gram, inverse_norms = design.gram(), ratio(np.ones(1), design.norms)
    scaled, work = (design.multipliers != 1).any(), (largest + 8) ** 2 * width

    def some(span: slice) -> None:
        means, block = np.zeros(span.stop - span.start), targets[:, span]
        if not np.isfinite(block).all():
            inputs.require_finite(targets, "y")
        if design.setup.fit_intercept:
            origins = block[design.rows[0]]
            offsets = design.shares @ (block := block - origins)
            means, block = origins + offsets, block - offsets
        block = block * design.root_shares[:, None]
        null_losses, coefs, losses = column_dots(block, block), found.coefs[span], found.gaps[span]
        pursue_many(
            gram, inverse_norms, design.norms, design.columns, forced,
            np.ascontiguousarray(design.correlate(block).T), null_losses, enough, largest, coefs,
            losses, found.steps[span],
        )  # fmt: skip
        if scaled:
            coefs *= design.multipliers
        losses[:] = ratio(losses, null_losses)
        found.intercepts[span] = means - coefs @ design.center

    pieces = spans(count, int(np.clip(_WORK_A_CALL / work, 1, _TARGETS_A_CALL)))
    parallel_map(some, pieces, thread_count(count * work * SECONDS_PER_ENTRY))
