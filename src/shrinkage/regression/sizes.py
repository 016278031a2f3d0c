"""The options that paths over sizes share: the columns forced in, and the largest size."""

from typing import Any

from shrinkage import inputs
from shrinkage.design import Design
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Indices
from shrinkage.regression.support_fits import independent_triangle
from shrinkage.regression.working_set import MOST_ON_A_PATH


def forced_and_largest(
    design: Design, keep: Any, max_size: Any, default: int | None = None
) -> tuple[Indices, int]:
    """The independent columns of `keep`, and the largest size that is wanted and possible."""
    forced = inputs.kept_columns(keep, design.setup.names, design.n_columns)
    if len(forced):
        forced = independent_triangle(design, forced[design.norms[forced] > 0])[0]
    if max_size is None:
        largest = design.max_rank if default is None else len(forced) + default
    elif (largest := inputs.count(max_size, "max_size", least=0)) < len(forced):
        raise InputError(f"The size is {largest}, but keep has {len(forced)} columns. Raise it.")
    if (largest := min(largest, design.max_rank)) > MOST_ON_A_PATH:
        raise InputError(
            f"This path would reach {largest} columns, and the limit is {MOST_ON_A_PATH}. "
            "Give a smaller max_size."
        )
    return forced, largest
