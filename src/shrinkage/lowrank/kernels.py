"""The entry-by-entry work of a round, on flat bands in float32 or float64.

Each takes P as `data`, with NaN where it is missing, and the iterate Z as `state`. From them comes
the pull, C = damping·clip(P − Z, ±knee), which is 0 where P is missing. Scalars have the arrays'
type, so that float32 loops stay in float32.
"""

from typing import Any

from shrinkage.numerics.jit import kernel, subroutine


@subroutine
def _clipped(difference: Any, knee: Any, zero: Any) -> Any:
    inside = difference if difference == difference else zero
    inside = inside if inside < knee else knee
    return inside if inside > -knee else -knee


@kernel
def add_pull(data: Any, state: Any, knee: Any, times: Any, out: Any) -> None:
    """out = Z + times·clip(P − Z)."""
    zero = data.dtype.type(0)
    for i in range(len(data)):
        out[i] = state[i] + times * _clipped(data[i] - state[i], knee, zero)


@kernel
def dual_point(data: Any, state: Any, knee: float, times: float, out: Any) -> tuple[float, float]:
    """out = times·clip(P − Z). Returns the sum of P·out, and of its magnitudes."""
    total = magnitude = 0.0
    for i in range(len(data)):
        out[i] = times * _clipped(data[i] - state[i], knee, 0.0)
        term = data[i] * out[i] if data[i] == data[i] else 0.0
        total += term
        magnitude += abs(term)
    return total, magnitude


@kernel
def tails(data: Any, fit: Any, knee: Any) -> tuple[Any, Any, Any]:
    """The sums of `forms.Tails` for P − fit."""
    zero, one = data.dtype.type(0), data.dtype.type(1)
    inner = outside = excess = zero
    for i in range(len(data)):
        size = abs(data[i] - fit[i])
        inner += size * size if size <= knee else zero
        outside += one if size > knee else zero
        excess += size - knee if size > knee else zero
    return inner, outside, excess


@kernel
def advance(
    data: Any, state: Any, low_rank: Any, knee: Any, damping: Any, relaxation: Any
) -> tuple[Any, Any, Any, Any, Any]:
    """Z += relaxation·(L − Z − C).

    Returns the squared norms of L − Z − C, of the change in Z + C and of the change in C, then
    the first two sums of `tails` for the new P − Z.
    """
    zero, one = data.dtype.type(0), data.dtype.type(1)
    residual = primal = dual = inner = outside = zero
    for i in range(len(data)):
        before = damping * _clipped(data[i] - state[i], knee, zero)
        miss = low_rank[i] - state[i] - before
        moved = state[i] + relaxation * miss
        state[i] = moved
        difference = data[i] - moved
        pull_change = damping * _clipped(difference, knee, zero) - before
        fit_change = relaxation * miss + pull_change
        residual += miss * miss
        primal += fit_change * fit_change
        dual += pull_change * pull_change
        inner += difference * difference if abs(difference) <= knee else zero
        outside += one if abs(difference) > knee else zero
    return residual, primal, dual, inner, outside


@kernel
def cut(residual: Any, level: float, shrink: float) -> None:
    """Zero what is missing or within ±level, and move the rest towards 0."""
    for i in range(len(residual)):
        moved = residual[i] - shrink if residual[i] > 0 else residual[i] + shrink
        residual[i] = moved if abs(residual[i]) > level else 0.0


@kernel
def peel(band: Any, direction: Any, amounts: Any) -> None:
    """Take from each row its part along a unit vector, and note the amount."""
    for i in range(len(band)):
        row = band[i]
        along = band.dtype.type(0)
        for j in range(len(row)):
            along += row[j] * direction[j]
        for j in range(len(row)):
            row[j] -= along * direction[j]
        amounts[i] = along


@kernel
def add_outer(band: Any, amounts: Any, direction: Any) -> None:
    for i in range(len(band)):
        row, along = band[i], amounts[i]
        for j in range(len(row)):
            row[j] += along * direction[j]
