"""`subset_path`: its options and its evidence."""

from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design import Design, make_design
from shrinkage.numerics.arrays import Floats, spans
from shrinkage.numerics.jit import clock
from shrinkage.numerics.threads import serial_blas
from shrinkage.regression.assembly import in_column_order, make_path, unproved
from shrinkage.regression.family import Family, path_function
from shrinkage.regression.sizes import forced_and_largest
from shrinkage.regression.subsets.candidates import VALUE
from shrinkage.regression.subsets.exchange import Exchange
from shrinkage.regression.subsets.problem import (
    ADVICE,
    DEFAULT_SECONDS,
    Problem,
    Subsets,
    default_sizes,
    evaluate,
    merged,
)
from shrinkage.regression.subsets.tree import Tree, is_searchable
from shrinkage.regression.support_fits import independent_triangle
from shrinkage.regression.working_set import gram_suits_shape
from shrinkage.results import Path
from shrinkage.results.certificate import (
    LOCAL,
    NOT_UNIQUE,
    OPTIMAL,
    STOPPED,
    UNIQUE,
    UNKNOWN,
    Evidence,
)
from shrinkage.results.path import warn_if_stopped


def solve(
    design: Design,
    max_size: int | None = None,
    time_limit: float = DEFAULT_SECONDS,
    keep: Any = None,
    tol: float = 1e-9,
) -> Path:
    deadline = clock() + inputs.seconds(time_limit)
    tol, zeros = inputs.tolerance(tol), np.zeros(design.n_columns)
    forced, largest = forced_and_largest(design, keep, max_size, default_sizes(design))
    problem = Problem(design, forced, zeros, zeros)
    found = Exchange(problem).best_subsets(largest)
    if not time_limit:
        evidence = unproved(LOCAL, found.value, 0.0, design.null_loss)
    elif not is_searchable(problem) or largest == len(forced):
        # The first column to be added was chosen among all.
        lower = np.where(found.sizes <= len(forced) + 1, found.value, 0.0)
        evidence = _evidence(design, found, lower, np.full(len(lower), UNKNOWN), tol)
    else:
        found, evidence = _prove(problem, Tree(problem, found, largest), deadline, tol)
    columns, coefs = in_column_order(found.columns, found.coefs)
    return make_path(design, "best subset", None, columns, coefs, found.loss, evidence)


def _prove(problem: Problem, tree: Tree, deadline: float, tol: float) -> tuple[Subsets, Evidence]:
    design, sizes = problem.design, np.arange(len(tree.lower))
    # One subset has the largest size of all, or else they all fit alike.
    trivial = (sizes >= tree.rank) & (tree.table[VALUE] < np.inf)
    searched = tree.prove(
        len(sizes), lambda asked: np.where(asked & ~trivial, np.inf, -np.inf), deadline
    )
    searched &= sizes <= tree.deepest
    found = tree.subsets()
    full = tree.fits_fully(found)
    found = found.only(slice(full.argmax() + 1 if full.any() else None))

    value, width, rival = tree.table[:, found.sizes]
    lower = np.where(searched, tree.least_seen(), tree.lower)[found.sizes]
    lower = np.maximum.accumulate(lower[::-1])[::-1]  # Fewer columns fit no better.
    unique = np.where(rival <= value + width, NOT_UNIQUE, UNIQUE)
    unique[~searched[found.sizes]] = UNKNOWN
    if full.any():
        lower[-1], unique[-1] = value[-1], tree.uniqueness_of_a_full_fit(int(found.sizes[-1]))
    excess = value - lower
    if full.any() and found.sizes[-1] == tree.rank < len(tree.columns):
        found = merged(found.only(slice(-1)), _lowest_basis(problem, tree.rank))
    return found, _evidence(design, found, found.value - excess, unique, tol)


def _lowest_basis(problem: Problem, rank: int) -> Subsets:
    """All bases of the columns fit alike, so the tie goes to the lowest columns."""
    design, basis = problem.design, problem.forced
    others = np.setdiff1d(design.live, basis)
    for span in spans(len(others), rank + 16):
        if len(basis) < rank:
            basis = independent_triangle(design, np.append(basis, others[span]))[0][:rank]
    return evaluate(problem, basis, np.ones((1, len(basis)), np.bool_))


def _evidence(design: Design, found: Subsets, lower: Floats, unique: Any, tol: float) -> Evidence:
    gap = found.gaps(design, found.value - lower)
    status = np.where(gap <= tol, OPTIMAL, STOPPED).astype(np.int8)
    unique = np.where(found.sizes == 0, UNIQUE, np.where(gap <= tol, unique, UNKNOWN))
    return Evidence(status, gap, np.zeros(len(gap)), unique.astype(np.int8))


@path_function(Family(solve, gram_suits_shape, {}, ADVICE))
@serial_blas
def subset_path(
    X: Any,
    y: Any = None,
    *,
    max_size: int | None = None,
    time_limit: float = DEFAULT_SECONDS,
    keep: Any = None,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
    tol: float = 1e-9,
) -> Path:
    """The subset of each size with the least RSS, and a proof that no other does better.

    The path ends where no larger subset lowers RSS. Column units change nothing, so neither does
    `standardize`.

    max_size: the largest size. By default it is all, or 100 if X has over 500 columns.
    time_limit: the seconds allowed for proofs. A size not proved by then has the best subset found,
        the status "stopped" and a true bound in its gap. 0 runs only the heuristic, with the status
        "local" and no warning.
    keep: the names or positions of columns that every subset has. They count in its size.
    """
    design = make_design(X, y, fit_intercept, standardize, sample_weight)
    path = solve(design, max_size, time_limit, keep, tol)
    warn_if_stopped([path.evidence], advice=ADVICE)
    return path
