"""Turn P − L into the sparse part, in place."""

import math
import operator
from typing import Any

import numpy as np

from shrinkage.lowrank import kernels, tall
from shrinkage.lowrank.assess import Fit
from shrinkage.lowrank.blocks import Blocks
from shrinkage.lowrank.device import tail_sums
from shrinkage.lowrank.factors import Factors, row_squares
from shrinkage.lowrank.forms import Exact, SquareRoot, Stable, Tails
from shrinkage.lowrank.observed import Observed
from shrinkage.lowrank.pursuit import Outcome
from shrinkage.lowrank.result import Decomposition, StagedCertificate, oriented
from shrinkage.lowrank.tall import Tall
from shrinkage.numerics.arrays import ratio, spans
from shrinkage.numerics.devices import as_float64, beside, is_on_device, namespace

_NEGLIGIBLE = 1e-6  # The share of ‖P‖ that an exact split may leave out.


def split(
    observed: Observed,
    form: Exact,
    factors: Factors,
    outcome: Outcome,
    fit: Fit | None,
    certificate: StagedCertificate,
) -> Decomposition:
    """Turns `observed.data` into the sparse part."""
    norm, unit = observed.norm(), observed.unit
    sparse = observed.data = factors.subtracted_from(observed.data)
    shrink = 0.0
    if isinstance(form, Stable):
        level = shrink = _stable_level(sparse, form, outcome.knee) if outcome.rounds else math.inf
        noise = form.delta / math.sqrt(observed.count)
    elif fit is not None and isinstance(form, SquareRoot):
        level, noise = fit.level, fit.noise
    else:
        level, noise = _exact_level(sparse, fit.level if fit else outcome.blur, norm), 0.0
    sparse = tall.altered(_cut, sparse, level, shrink)
    rows, columns = tall.each_and_total(_scores, sparse, observed.row_counts, unit)
    columns = np.sqrt(ratio(columns, observed.column_counts * 1.0)) * unit
    sparse = tall.altered(operator.imul, sparse, unit)

    def for_user(array: Tall, *width: int) -> Any:
        return array.as_array(*width) if isinstance(array, Blocks) else beside(observed.data, array)

    left, values, right = oriented(factors.transposed() if observed.transposed else factors, unit)
    sparse, rows, columns = for_user(sparse, observed.shape[1]), for_user(rows), for_user(columns)
    if observed.transposed:
        sparse, rows, columns = sparse.T, columns, rows
    return Decomposition(
        for_user(left, len(values)),
        for_user(values),
        for_user(right, len(values)).T,
        names=observed.names,
        sparse=sparse,
        noise=noise * unit,
        row_scores=rows,
        column_scores=columns,
        rounds=outcome.rounds,
        certificate=certificate,
    )


def _cut(residual: Any, level: float, shrink: float) -> None:
    """Zero what is missing or within ±level, and move the rest towards 0."""
    if not is_on_device(residual):
        return kernels.cut(residual.ravel(), level, shrink)
    xp = namespace(residual)
    for band in tall.row_bands(residual):
        rows = residual[band, :]
        residual[band, :] = xp.where(abs(rows) > level, rows - shrink * xp.sign(rows), 0.0)


def _scores(sparse: Any, counts: Any, unit: float) -> tuple[Any, Any]:
    """The root mean square of each row, and the sum of squares of each column."""
    xp = namespace(sparse)
    means = row_squares(sparse) / xp.clip(as_float64(counts), 1.0, math.inf)
    return xp.sqrt(means) * unit, row_squares(sparse.T)


def _tail_sums(residual: Any, knee: float) -> Any:
    if is_on_device(residual):
        return sum(tail_sums(residual[band, :], knee) for band in tall.row_bands(residual))
    flat, zeros = residual.ravel(), np.zeros(min(residual.size, 2**14))
    sums = [kernels.tails(flat[band], zeros, knee) for band in spans(len(flat), len(zeros))]
    return np.sum(sums, axis=0)


def _tails(residual: Tall, knee: float) -> Tails:
    return Tails(knee, *tall.total(_tail_sums, residual, knee).tolist())


def _stable_level(residual: Tall, form: Stable, guess: float) -> float:
    """The knee at which the clipped residual has norm δ."""
    return form.settle(_tails(residual, guess), lambda knee: _tails(residual, knee), 0, 1e-13)[0]


def _exact_level(residual: Tall, blur: float | None, norm: float) -> float:
    """A level under which the residual is only the solver's error, or else 0."""
    if blur is None:
        return 0.0
    for level in (30 * blur, blur):
        if _tails(residual, level).inner <= min(_NEGLIGIBLE * norm, 100 * blur) ** 2:
            return level
    return 0.0
