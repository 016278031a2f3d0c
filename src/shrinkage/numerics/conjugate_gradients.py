"""Preconditioned conjugate gradients on several systems at once, one in each column."""

from collections.abc import Callable

import numpy as np

from shrinkage.numerics.arrays import EPS, Floats, column_dots, ratio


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
    solution, residual = np.zeros_like(right_side), right_side.copy()
    direction = residual * inverse_diagonal
    size = column_dots(residual, direction)
    enough = size * reduction**2
    iterations = 0
    while iterations < max_iterations and (unfinished := size > enough).any():
        iterations += 1
        image = apply(direction)
        curvature = column_dots(direction, image)
        # A direction with no curvature beyond rounding means a singular system: stop there.
        step = ratio(size, curvature * (unfinished & (curvature > 64 * EPS * size)))
        solution += step * direction
        residual -= step * image
        scaled = residual * inverse_diagonal
        previous, size = size, column_dots(residual, scaled) * (step > 0)
        direction *= ratio(size, previous)
        direction += scaled
    return solution, iterations
