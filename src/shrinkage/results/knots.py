"""Read a piecewise-linear path between its knots.

A place on the path is a knot and a share of the way back from it to the knot before.
"""

import dataclasses
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices, ratio
from shrinkage.results.certificate import Evidence

if TYPE_CHECKING:
    from shrinkage.results.path import Path


class Places(NamedTuple):
    knots: Indices
    back: Floats


def _alphas(path: "Path") -> Floats:
    assert path.alphas is not None
    return path.alphas


def _places(rising: Floats, wanted: Floats) -> Places:
    """Where a quantity that rises linearly between knots has the wanted values."""
    knots = np.minimum(np.searchsorted(rising, wanted), len(rising) - 1)
    span = rising[knots] - rising[np.maximum(knots - 1, 0)]
    return Places(knots, ratio(rising[knots] - wanted, span).clip(0, 1))


def at_alphas(path: "Path", alphas: Floats) -> "Path":
    end = float(_alphas(path)[-1])
    if alphas.min() < end * (1 - 1e-12):
        raise InputError(f"This path ends at alpha {end!r}. Fit it further, to reach smaller ones.")
    return dataclasses.replace(_between(path, _places(-_alphas(path), -alphas)), alphas=alphas)


def at_budgets(path: "Path", budgets: Floats) -> "Path":
    """The first place where each budget is spent, or the end if one is never spent."""
    assert path.budgets is not None and path.budget_weights is not None
    if _alphas(path)[-1] > 0 and budgets.max() > path.budgets.max() * (1 + 1e-12):
        raise InputError(
            f"This path ends at a budget of {float(path.budgets.max())!r}. Fit it further."
        )
    knots, back = _places(np.maximum.accumulate(path.budgets), budgets)
    for i, knot in enumerate(knots):
        before, after = path.values[max(knot - 1, 0)], path.values[knot]
        # In plain LAR a coefficient can cross zero between knots, which bends the norm.
        if (crossing := before * after < 0).any() and budgets[i] < path.budgets[knot]:
            bends = np.sort(np.r_[0, 1, after[crossing] / (after - before)[crossing]])[::-1]
            spent = np.abs(after + np.outer(bends, before - after)) @ path.budget_weights
            rising = slice(spent.argmin(), None)
            back[i] = np.interp(budgets[i], spent[rising], bends[rising])
    return dataclasses.replace(_between(path, Places(knots, back)), budgets=budgets)


def at_rss(path: "Path", rss: float) -> "Path":
    """The first place whose RSS is at most `rss`, or the end."""
    alphas = _alphas(path)
    [knot], [back] = _places(np.maximum.accumulate(-path.rss), np.array([-rss]))
    alpha = np.sqrt(alphas[knot] ** 2 * (1 - back) + alphas[max(knot - 1, 0)] ** 2 * back)
    return at_alphas(path, np.array([alpha]))


def cut(path: "Path", alpha: float) -> "Path":
    """The path of knots, with its last moved back to `alpha` if it is beyond."""
    alphas = _alphas(path)
    if alphas[-1] >= alpha:
        return path
    assert path.budget_weights is not None
    ending = at_alphas(path, np.append(alphas[alphas > alpha], alpha))
    budgets = np.abs(ending.values) @ path.budget_weights
    return dataclasses.replace(ending, budgets=budgets, budget_weights=path.budget_weights)


def _between(path: "Path", places: Places) -> "Path":
    knots, back = places
    earlier = np.where(back > 0, knots - 1, knots)

    def blend(array: Floats, share: Floats = back) -> Floats:
        return (array[knots].T * (1 - share) + array[earlier].T * share).T

    low, high, alphas = _alphas(path)[knots], _alphas(path)[earlier], blend(_alphas(path))
    rss = blend(path.rss, back * ratio(alphas + low, high + low))  # RSS is linear in α².
    status, gap, kkt, unique = path.evidence

    def worse(array: Any) -> Any:
        return np.maximum(array[knots], array[earlier])

    # A knot's uniqueness holds for the segment that leads to it, unless the penalty ends there.
    evidence = Evidence(
        worse(status), worse(gap), worse(kkt), unique[np.where(low > 0, knots, earlier)]
    )
    return dataclasses.replace(
        path, alphas=alphas, values=blend(path.values), intercepts=blend(path.intercepts), rss=rss,
        evidence=evidence, budgets=None, budget_weights=None,
    )  # fmt: skip
