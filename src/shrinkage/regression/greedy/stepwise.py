"""`stepwise_path`: its options and its result."""

from typing import Any

from shrinkage import inputs
from shrinkage.design import Design, make_design
from shrinkage.errors import InputError
from shrinkage.numerics.threads import serial_blas
from shrinkage.regression.family import Family, path_function
from shrinkage.regression.greedy.backward import backward_order
from shrinkage.regression.greedy.forward import forward_order
from shrinkage.regression.greedy.forward_kernels import BY_RSS
from shrinkage.regression.greedy.nested import nested_path
from shrinkage.regression.lasso.engine import gram_is_cheaper
from shrinkage.regression.sizes import forced_and_largest
from shrinkage.regression.working_set import MOST_ON_A_PATH
from shrinkage.results import Path


def solve(
    design: Design, direction: str = "forward", max_size: int | None = None, keep: Any = None
) -> Path:
    forward = inputs.choice(direction, "direction", ("forward", "backward")) == "forward"
    if not forward:
        _require_a_full_model(design)
    forced, largest = forced_and_largest(design, keep, max_size)
    if forward:
        order = forward_order(design, BY_RSS, forced, largest)
    else:
        order = backward_order(design, forced)
    return nested_path(design, f"{direction} stepwise", order, len(forced), largest)


def _require_a_full_model(design: Design) -> None:
    columns, rows = len(design.live), design.n_observations
    if columns >= rows and columns:
        raise InputError(
            f"Backward selection starts from all {columns} columns, so it needs more rows than "
            f"that, not n_samples={rows}. Go forward instead."
        )
    if columns > MOST_ON_A_PATH:
        raise InputError(
            f"Backward selection takes up to {MOST_ON_A_PATH} columns, not {columns}. "
            "Go forward instead."
        )


@path_function(Family(solve, gram_is_cheaper, {}))
@serial_blas
def stepwise_path(
    X: Any,
    y: Any = None,
    *,
    direction: str = "forward",
    max_size: int | None = None,
    keep: Any = None,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
) -> Path:
    """Least squares at each size, adding or dropping the column that leaves the least RSS.

    In both directions the path is listed from the empty model up. It ends where no further column
    lowers RSS. Column units change nothing, so neither does `standardize`.

    direction: "forward", or "backward", which needs more rows than columns.
    max_size: the largest model to return.
    keep: the names or positions of columns that every model has. They count in its size.
    """
    return solve(
        make_design(X, y, fit_intercept, standardize, sample_weight), direction, max_size, keep
    )
