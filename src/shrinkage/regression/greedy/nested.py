"""The path of a search whose models are nested: least squares on ever more columns of one order."""

import math

import numpy as np

from shrinkage.design import Design
from shrinkage.numerics.arrays import Indices
from shrinkage.optimality import ROUNDING
from shrinkage.regression.assembly import in_column_order, make_path, unproved
from shrinkage.regression.support_fits import nested_fits
from shrinkage.results import Path
from shrinkage.results.certificate import GREEDY


def nested_path(
    design: Design,
    method: str,
    order: Indices,
    first_size: int,
    last_size: int,
    least_loss: float = -math.inf,
) -> Path:
    """It ends early where RSS/n reaches `least_loss`, or where no later column would lower it."""
    coefs, loss = nested_fits(design, order)
    noise = ROUNDING * (math.sqrt(design.null_loss) + np.abs(coefs) @ design.norms[order])
    ended = (loss <= least_loss) | (loss - loss[-1] <= noise**2)
    steps = slice(first_size, min(first_size + int(ended[first_size:].argmax()), last_size) + 1)
    lower_bound = loss[-1] if len(order) == design.max_rank else 0.0
    evidence = unproved(GREEDY, loss[steps], lower_bound, design.null_loss)
    return make_path(
        design, method, None, *in_column_order(order, coefs[steps]), loss[steps], evidence
    )
