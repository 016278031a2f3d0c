"""Turn P − L into the sparse part, in place."""

import math

import numpy as np

from shrinkage.lowrank import kernels
from shrinkage.lowrank.assess import Fit
from shrinkage.lowrank.factors import Factors
from shrinkage.lowrank.forms import Exact, SquareRoot, Stable, Tails
from shrinkage.lowrank.observed import Observed
from shrinkage.lowrank.pursuit import Outcome
from shrinkage.lowrank.result import Decomposition, StagedCertificate, oriented
from shrinkage.numerics.arrays import Floats, ratio, spans
from shrinkage.numerics.jit import kernel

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
    norm, sparse, unit = observed.norm(), observed.data, observed.unit
    factors.subtract_from(sparse)
    shrink = 0.0
    if isinstance(form, Stable):
        level = shrink = _stable_level(sparse, form, outcome.knee) if outcome.rounds else math.inf
        noise = form.delta / math.sqrt(observed.count)
    elif fit is not None and isinstance(form, SquareRoot):
        level, noise = fit.level, fit.noise
    else:
        level, noise = _exact_level(sparse, fit.level if fit else outcome.blur, norm), 0.0
    rows, columns = _cut(sparse, level, shrink, unit)
    rows = np.sqrt(ratio(rows, observed.row_counts * 1.0)) * unit
    columns = np.sqrt(ratio(columns, observed.column_counts * 1.0)) * unit
    if observed.transposed:
        factors, sparse, rows, columns = factors.transposed(), sparse.T, columns, rows
    return Decomposition(
        *oriented(factors, unit),
        names=observed.names,
        sparse=sparse,
        noise=noise * unit,
        row_scores=rows,
        column_scores=columns,
        rounds=outcome.rounds,
        certificate=certificate,
    )


@kernel
def _cut(residual: Floats, level: float, shrink: float, unit: float) -> tuple[Floats, Floats]:
    """Zero what is missing or within ±level, move the rest towards 0, and restore the units.

    Returns the sums of squares of the rows and of the columns, before the units.
    """
    rows, columns = np.zeros(len(residual)), np.zeros(residual.shape[1])
    for i in range(len(residual)):
        row, total = residual[i], 0.0
        for j in range(len(row)):
            moved = row[j] - shrink if row[j] > 0 else row[j] + shrink
            kept = moved if abs(row[j]) > level else 0.0
            total += kept * kept
            columns[j] += kept * kept
            row[j] = kept * unit
        rows[i] = total
    return rows, columns


def _tails(residual: Floats, knee: float) -> Tails:
    zeros = np.zeros(min(residual.size, 2**14))
    flat = residual.ravel()
    sums = [kernels.tails(flat[band], zeros, knee) for band in spans(len(flat), len(zeros))]
    return Tails(knee, *map(float, np.sum(sums, axis=0)))


def _stable_level(residual: Floats, form: Stable, guess: float) -> float:
    """The knee at which the clipped residual has norm δ."""
    return form.settle(_tails(residual, guess), lambda knee: _tails(residual, knee), 0, 1e-13)[0]


def _exact_level(residual: Floats, blur: float | None, norm: float) -> float:
    """A level under which the residual is only the solver's error, or else 0."""
    if blur is None:
        return 0.0
    for level in (30 * blur, blur):
        if _tails(residual, level).inner <= min(_NEGLIGIBLE * norm, 100 * blur) ** 2:
            return level
    return 0.0
