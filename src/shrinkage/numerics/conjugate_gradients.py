"""Preconditioned conjugate gradients on several systems at once, one in each column."""

from collections.abc import Callable

import numpy as np

from shrinkage.numerics.arrays import EPS, Floats, column_dots, ratio
from shrinkage.numerics.jit import kernel

_RUN = 64


def conjugate_gradients(
    apply: Callable[[Floats], Floats],
    right_side: Floats,
    inverse_diagonal: Floats,
    reduction: Floats | float,
    max_iterations: int,
) -> tuple[Floats, int]:
    """Solve until each residual has shrunk by `reduction`. Returns the solutions and the count.

    `inverse_diagonal` is at least roughly that of the matrix.
    Where it is zero, the unknown is held at zero and its equation is ignored.
    """
    shape = right_side.shape
    solution, residual = np.zeros(shape), np.array(right_side, order="C")
    weights = np.array(np.broadcast_to(inverse_diagonal, shape), order="C")
    direction = residual * weights
    size = column_dots(residual, direction)
    enough = size * reduction**2
    iterations = 0
    while iterations < max_iterations and (unfinished := size > enough).any():
        iterations += 1
        image = np.ascontiguousarray(apply(direction))
        curvature = column_dots(direction, image)
        # A direction with no curvature beyond rounding means a singular system: stop there.
        step = ratio(size, curvature * (unfinished & (curvature > 64 * EPS * size)))
        _advance(step, size, *map(np.ravel, (image, weights, solution, residual, direction)))
    return solution, iterations


@kernel
def _advance(
    step: Floats, size: Floats, image: Floats, weights: Floats, solution: Floats, residual: Floats,
    direction: Floats,
) -> None:  # fmt: skip
    """Take the step, and turn to the next direction. Flat arrays make the loops long."""
    count = len(step)
    run = _RUN * count
    factors, sums = np.empty(run), np.zeros(run)
    for i in range(run):
        factors[i] = step[i % count]
    for first in range(0, len(image), run):
        x, r, d = solution[first:], residual[first:], direction[first:]
        moved, weight = image[first:], weights[first:]
        for i in range(min(run, len(r))):
            x[i] += factors[i] * d[i]
            r[i] -= factors[i] * moved[i]
            sums[i] += r[i] * r[i] * weight[i]
    for lane in range(count):
        total = 0.0
        for i in range(lane, run if step[lane] > 0 else 0, count):
            total += sums[i]
        for i in range(lane, run, count):
            factors[i] = total / size[lane] if size[lane] else 0.0
        size[lane] = total
    for first in range(0, len(image), run):
        r, d, weight = residual[first:], direction[first:], weights[first:]
        for i in range(min(run, len(r))):
            d[i] = factors[i] * d[i] + r[i] * weight[i]
