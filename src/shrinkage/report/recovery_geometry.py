"""For two columns: where the error contours first touch each kind of constraint region."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkage import inputs
from shrinkage.design import make_design
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats
from shrinkage.recovery.support import Support
from shrinkage.report.plots import BLUE, ORANGE, plain

_POINTS_A_QUADRANT = 2000


def plot_constraints(
    X: Any,
    y: Any,
    *,
    budget: float | None = None,
    q: float = 0.5,
    l1_ratio: float = 0.5,
    fit_intercept: bool = True,
    standardize: bool = False,
    axes: Any = None,
) -> Any:
    """Draw the error contours of two columns against the ℓ0, ℓq, ℓ1, elastic-net and ℓ2 regions.

    budget: where each region meets the axes, by default half of the larger least-squares
        coefficient. The ℓ0 region is the axes themselves: one column, of any size.
    standardize: draw the coefficients of the standardised columns.
    axes: five matplotlib axes. They are returned.
    """
    q, l1_ratio = inputs.number(q, "q", 0.05, 20), inputs.number(l1_ratio, "l1_ratio", 0, 1)
    design = make_design(X, y, fit_intercept, standardize)
    if design.n_columns != 2:
        raise InputError(f"X has {design.n_columns} columns. Choose two to draw.")
    support = Support(design, np.ones(2))
    centre = support.line().least_squares
    size = np.abs(centre).max() or 1.0
    budget = size / 2 if budget is None else inputs.number(budget, "budget", 1e-9 * size)
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.subplots(1, 5, figsize=(12.5, 2.9), sharey=True, layout="constrained")[1]
    elif np.size(axes) != 5:
        raise InputError("axes must be five matplotlib axes, one for each region.")

    def power(exponent: float) -> Callable[[Floats], Floats]:
        return lambda rays: budget / (np.abs(rays) ** exponent).sum(axis=0) ** (1 / exponent)

    def elastic(rays: Floats) -> Floats:
        # The root of ρ‖b‖₁ + (1 − ρ)‖b‖²/2 = its value at (budget, 0).
        linear, square = l1_ratio * np.abs(rays).sum(axis=0), (1 - l1_ratio) / 2
        level = l1_ratio * budget + square * budget**2
        return 2 * level / (linear + np.sqrt(linear**2 + 4 * square * level))

    regions = {
        "ℓ0: best subset": None,
        f"ℓq, q = {q:g}: bridge": power(q),
        "ℓ1: lasso": power(1),
        f"elastic net, l1_ratio {l1_ratio:g}": elastic,
        "ℓ2: ridge": power(2),
    }
    for ax, (title, radius) in zip(np.ravel(axes), regions.items(), strict=True):
        _panel(ax, support.triangle, centre, budget, radius)
        ax.set_title(title, fontsize="medium")
        ax.set_xlabel(plain(inputs.column_label(design.setup.names, 0)))
    np.ravel(axes)[0].set_ylabel(plain(inputs.column_label(design.setup.names, 1)))
    return axes


def _rays() -> Floats:
    """Unit vectors around the circle, with those on the axes exact."""
    angles = np.linspace(0, 2 * math.pi, 4 * _POINTS_A_QUADRANT + 1)
    return np.array([np.cos(angles), np.sin(angles)]).round(14)


def _panel(
    ax: Any, root: Floats, centre: Floats, budget: float, radius: Callable[[Floats], Floats] | None
) -> None:
    """The error at b is ‖root·(b − centre)‖², up to a constant."""
    rays, gram = _rays(), root.T @ root
    if radius is None:
        candidates = np.diag(gram @ centre / gram.diagonal())
    else:
        candidates = rays * radius(rays)
        ax.fill(*candidates[:, ::10], color=BLUE, alpha=0.35, linewidth=0)
        length = np.linalg.norm(centre)
        if not length or length <= radius(centre[:, None] / length)[0]:
            candidates = centre[:, None]
    for line in (ax.axhline, ax.axvline):
        line(0, color=BLUE if radius is None else "0.6", linewidth=2 if radius is None else 0.5)

    errors = np.linalg.norm(root @ (candidates - centre[:, None]), axis=0)
    ellipse = np.linalg.solve(root, rays[:, ::40]) * errors.min()
    for share in (1 / 3, 2 / 3, 1):
        ax.plot(*(centre[:, None] + share * ellipse), color="0.3", linewidth=1.2 * share)
    ax.plot(*centre, "+", color="0.1")
    ax.plot(*candidates[:, errors.argmin()], "o", color=ORANGE, gid="solution")

    low, high = np.minimum(centre, -budget), np.maximum(centre, budget)
    middle, reach = (low + high) / 2, 0.85 * (high - low).max()
    xlim, ylim = ((place - reach, place + reach) for place in middle + centre / 6)
    ax.set(xlim=xlim, ylim=ylim, aspect="equal")
