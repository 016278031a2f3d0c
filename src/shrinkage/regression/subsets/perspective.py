"""Proofs for ℓ0 with a ridge, on many columns: branch and bound on the perspective relaxation.

A column that is still undecided pays the convex hull of π·[b ≠ 0] + ρb², which is linear up to
|b| = √(π/ρ). For any residual r with gradient g, the value is at least

    2rᵀy − ‖r‖² − Σ (g²/ρ − π),

summed over the columns that are in, and the undecided ones whose term is positive. Nodes are
solved on a working set, and one pass over X gives the terms of all other columns for eight nodes.
"""

import heapq
import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkage.design.projected import FreeColumns
from shrinkage.numerics.arrays import Flags, Floats, Indices, ratio
from shrinkage.numerics.jit import clock, kernel, subroutine
from shrinkage.numerics.lanes import LANES, any_positive, empty_block, load, maximum, splat, store
from shrinkage.numerics.threads import stop_if_cancelled
from shrinkage.optimality import ROUNDING
from shrinkage.regression.subsets.problem import Problem
from shrinkage.regression.working_set import WorkingSet

UNDECIDED, IN, OUT = range(3)
_UNFINISHED, _SOLVED = -1, -2  # In place of a column to branch on.
_MOST_WORKING, _MOST_ADDED = 3000, 128
_WORK_A_NODE = 2e7


class _Node(NamedTuple):
    """The least bound is taken first. `states` and `coef` follow the working set as it then was."""

    bound: float
    ticket: int
    states: NDArray[np.int8]
    coef: NDArray[np.float32]


class Perspective:
    def __init__(self, problem: Problem, working: WorkingSet) -> None:
        self._problem = problem
        if len(problem.forced):
            design = FreeColumns(problem.design, problem.forced).projected_out_of(problem.design)
            working = WorkingSet(design, np.ones(design.n_columns), working.complete)
        self._working, self._gradients = working, empty_block(problem.design.n_columns)
        self._inverse_ridge = ratio(problem.design.norms > 0, problem.ridge)

    def solve(
        self, price: float, start: Indices, value: float, enough: float, deadline: float
    ) -> tuple[float, Indices | None]:
        """A lower bound, and any subset that beats `value`. Gaps up to `enough` are left open."""
        problem, working, tickets = self._problem, self._working, itertools.count()
        prices, better, closed = price + problem.surcharges, None, math.inf
        if not working.complete:
            working.add(start[working.outside[start]])
        heap = [_Node(0.0, next(tickets), np.zeros(0, np.int8), np.zeros(0, np.float32))]
        while heap:
            stop_if_cancelled()
            nodes = [heapq.heappop(heap) for _ in range(min(LANES, len(heap)))]
            columns = working.columns
            states = np.zeros((len(nodes), len(columns)), np.int8)
            coefs = np.zeros((LANES, len(columns)))
            for lane, node in enumerate(nodes):
                states[lane, : len(node.states)], coefs[lane, : len(node.coef)] = node[2:]
            inside, values, branches = _relax(
                working.gram(), working.correlations, working.design.null_loss, prices[columns],
                self._inverse_ridge[columns], value - enough, enough, states, coefs,
            )  # fmt: skip
            bounds = inside - self._outside_terms(coefs, prices)[: len(nodes)]
            if values.min() < value - enough:
                value, better = values.min(), columns[coefs[values.argmin()] != 0]

            overgrown = not working.complete and len(working) > _MOST_WORKING
            for lane, node in enumerate(nodes):
                bound, coef = max(node.bound, bounds[lane]), coefs[lane].astype(np.float32)
                solved = branches[lane] == _SOLVED and bounds[lane] == inside[lane]
                if bound >= value - enough or solved or overgrown:
                    closed = min(closed, bound)
                elif branches[lane] < 0 or inside[lane] >= value - enough:
                    heapq.heappush(heap, _Node(bound, next(tickets), states[lane], coef))
                else:
                    for state in (IN, OUT):
                        states[lane, branches[lane]] = state
                        heapq.heappush(heap, _Node(bound, next(tickets), states[lane].copy(), coef))
            if heap and clock() >= deadline:
                closed = min(closed, heap[0].bound)
                break
        return closed, None if better is None else np.union1d(better, problem.forced)

    def _outside_terms(self, coefs: Floats, prices: Floats) -> Floats:
        """What the other columns take from each bound. The worst of them join the working set."""
        working, design = self._working, self._working.design
        if working.complete:
            return np.zeros(LANES)
        residuals = design.response[:, None] - working.gathered.times(coefs.T)
        design.correlate_lanes(residuals, self._gradients)
        terms, columns, worst = _violators(
            self._gradients, working.outside, self._inverse_ridge, prices
        )
        working.add(columns[(-worst).argsort(kind="stable")[:_MOST_ADDED]])
        return terms


@kernel
def _violators(
    gradients: Floats, outside: Flags, inverse_ridge: Floats, prices: Floats
) -> tuple[Floats, Indices, Floats]:
    """The sum of the positive terms in each lane; and the columns near one, with how near."""
    columns, worst, count = np.empty(len(prices), np.intp), np.empty(len(prices)), 0
    sums, total = np.empty((2, LANES)), splat(0.0)
    for j in range(len(prices)):
        lanes = load(gradients, j)
        terms = lanes * lanes * splat(inverse_ridge[j] * outside[j]) - splat(prices[j])
        if any_positive(terms + splat(0.1 * prices[j])):
            total = total + maximum(terms, splat(0.0))
            store(sums, 1, terms)
            columns[count], worst[count] = j, sums[1].max()
            count += 1
    store(sums, 0, total)
    return sums[0], columns[:count], worst[:count]


@subroutine
def _sweep(
    gram: Floats, prices: Floats, inverse_ridge: Floats, knees: Floats, states: NDArray[np.int8],
    coef: Floats, gradient: Floats,
) -> int:  # fmt: skip
    """One round of coordinate descent. Returns how many coefficients moved."""
    moved = 0
    for j in range(len(coef)):
        length, new = gram[j, j], 0.0
        pull = gradient[j] + length * coef[j]
        past_price = pull * pull * inverse_ridge[j] > prices[j]
        if states[j] == IN or (states[j] == UNDECIDED and past_price):
            new = pull / (length + 1 / inverse_ridge[j])
            if states[j] == UNDECIDED and abs(new) < knees[j]:
                new = (pull - math.copysign(knees[j] / inverse_ridge[j], pull)) / length
        if new != coef[j]:
            change, coef[j], moved = new - coef[j], new, moved + 1
            for k in range(np.uintp(len(coef))):
                gradient[k] -= change * gram[j, k]
    return moved


@kernel
def _relax(
    gram: Floats, correlations: Floats, null_loss: float, prices: Floats, inverse_ridge: Floats,
    target: float, enough: float, states: NDArray[np.int8], coefs: Floats,
) -> tuple[Floats, Floats, Indices]:  # fmt: skip
    """Solve each node until its bound passes `target`, or plainly will not.

    Returns the bounds, the true values of the coefficients, and the column to branch on.
    """
    count, width = states.shape
    results, branches = np.empty((2, count)), np.empty(count, np.intp)
    gradient, knees = np.empty(width), np.empty(width)
    for j in range(width):
        knees[j] = math.sqrt(prices[j] * inverse_ridge[j])
    for node in range(count):
        coef, state, work = coefs[node], states[node], 0.0
        for j in range(width):
            gradient[j] = correlations[j]
        for j in range(width):
            for k in range(np.uintp(width * (coef[j] != 0))):
                gradient[k] -= coef[j] * gram[j, k]
        while True:
            moved = _sweep(gram, prices, inverse_ridge, knees, state, coef, gradient)
            work += (moved + 8) * width
            bound = value = null_loss
            discount, widest, branch, length = 0.0, 0.0, _UNFINISHED, math.sqrt(null_loss)
            for j in range(width):
                term = gradient[j] ** 2 * inverse_ridge[j] - prices[j]
                bound -= term if state[j] == IN else max(term, 0.0) * (state[j] == UNDECIDED)
                if coef[j] != 0:
                    bound -= coef[j] * (correlations[j] - gradient[j])
                    value -= coef[j] * (correlations[j] + gradient[j] - coef[j] / inverse_ridge[j])
                    value, length = value + prices[j], length + abs(coef[j]) * math.sqrt(gram[j, j])
                    share = min(abs(coef[j]) / knees[j], 1.0) if state[j] == UNDECIDED else 1.0
                    discount += prices[j] * (1 - share) ** 2
                    if share < 1 and prices[j] * share > widest:
                        widest, branch = prices[j] * share, j
                elif state[j] == IN:
                    discount -= prices[j]
            relaxed = value - discount
            hopeless = branch >= 0 and relaxed - bound <= (target - relaxed) / 8
            converged = relaxed - bound <= enough / 4 + ROUNDING * length * length
            bound -= ROUNDING * length * length
            if bound >= target or hopeless or converged or work > _WORK_A_NODE:
                break
        branch = _SOLVED if converged and branch < 0 else branch
        results[0, node], results[1, node], branches[node] = bound, value, branch
    return results[0], results[1], branches
