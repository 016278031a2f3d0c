"""Results drawn on matplotlib axes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkage.inputs import column_label
from shrinkage.numerics.arrays import Floats
from shrinkage.results import Model, Path
from shrinkage.results.base import printable

if TYPE_CHECKING:
    from shrinkage.selection import CrossValidation

BLUE, ORANGE, GREY = "#1f77b4", "#d95f02", "#555555"
MOST_BARS = 20
_NAMED_LINES, _GREY_LINES = 10, 300


def axes_or_new(ax: Any) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def plain(text: str, longest: int = 40) -> str:
    """Users' text as a label: never read as mathematics, and cut in the middle if it is long."""
    text = printable(text)
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return text.replace("$", r"\$")


def step_axis(ax: Any, path: Path) -> Floats:
    """Label the horizontal axis, with simpler models on the left, and return each step's place."""
    if path.alphas is None:
        ax.set_xlabel("number of terms")
        ax.xaxis.get_major_locator().set_params(integer=True)
        return path.sizes.astype(float)
    if path.alphas.all():
        ax.set_xscale("log")
    elif path.alphas.any():
        decade = 10 ** np.floor(np.log10(path.alphas[path.alphas > 0].min()))
        ax.set_xscale("symlog", linthresh=decade, linscale=0.5)
    ax.xaxis.set_inverted(True)
    ax.set_xlabel("penalty (alpha)")
    return path.alphas


def plot_bars(names: Sequence[str], values: Floats, label: str, ax: Any) -> Any:
    """The values furthest from zero."""
    ax = axes_or_new(ax)
    shown = np.abs(values).argsort(kind="stable")[-MOST_BARS:]
    ax.barh(
        range(len(shown)),
        values[shown],
        color=np.where(values[shown] < 0, ORANGE, BLUE).tolist() or None,
    )
    ax.set_yticks(range(len(shown)), [plain(names[place]) for place in shown])
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.margins(y=0.02)
    ax.locator_params(axis="x", nbins=6)
    ax.set_xlabel(label)
    if len(shown) < len(values):
        ax.set_title(f"The {len(shown)} largest of {len(values):,}")
    return ax


def plot_model(model: Model, ax: Any) -> Any:
    return plot_bars(list(model.coefficients), model.coef[model.support], "coefficient", ax)


def plot_path(path: Path, ax: Any, spreads: Floats | None = None, chosen: int | None = None) -> Any:
    """spreads: factors that put the columns on one scale.
    chosen: a step to mark, whose largest coefficients are the ones named.
    """
    ax = axes_or_new(ax)
    places = step_axis(ax, path)
    values = path.values if spreads is None else path.values * spreads[path.columns]
    heights = np.abs(values).max(axis=0)
    ranked = np.lexsort([-heights] if chosen is None else [-heights, -np.abs(values[chosen])])
    named, others = ranked[:_NAMED_LINES], ranked[_NAMED_LINES:_GREY_LINES]
    order = places.argsort()
    if len(others):
        ax.plot(places[order], values[order][:, others], color="0.8", linewidth=0.6)
    if len(named):
        lines = ax.plot(places[order], values[order][:, named], marker="o" * (len(path) == 1))
        labels = [plain(column_label(path.names, column), 30) for column in path.columns[named]]
        # Labels are set afterwards, since a legend skips those that start with an underscore.
        legend = ax.legend(
            lines, ["-"] * len(lines), fontsize="small", frameon=False, loc="upper left",
            bbox_to_anchor=(1, 1),
        )  # fmt: skip
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)
    part = f": the {_GREY_LINES} largest of {len(ranked):,}" if len(ranked) > _GREY_LINES else ""
    if chosen is not None:
        ax.axvline(places[chosen], color=GREY, linestyle="--", linewidth=1)
    ax.set(
        ylabel="coefficient" if spreads is None else "effect of one SD",
        title=f"{path.method} path{part}",
    )
    return ax


def plot_cross_validation(result: "CrossValidation", ax: Any) -> Any:
    ax = axes_or_new(ax)
    places = step_axis(ax, result.path)
    order = places.argsort()
    mean, spread = result.mean_error[order], result.std_error[order]
    ax.fill_between(places[order], mean - spread, mean + spread, alpha=0.2, linewidth=0)
    ax.plot(places[order], mean, marker="o" * (len(order) == 1))
    for name, step, style in (
        ("least error", result.best_index, "-"),
        ("within one SE", result.one_se_index, ":"),
    ):
        size = result.path.sizes[step]
        label = f"{name}: {size:,} term{'s' * int(size != 1)}"
        ax.axvline(places[step], color=GREY, linestyle=style, label=label)
    # Models far worse than the simplest would flatten the part of the curve that matters.
    ceiling = 1.5 * (result.mean_error + result.std_error)[result.complexity.argmin()]
    if 0 < 10 * mean.min() < ceiling / 1.5 and (mean > spread).all():
        ax.set_yscale("log")
    elif 0 < ceiling < (mean + spread).max():
        ax.set_ylim(max(0, (mean - spread).min() - ceiling / 20), ceiling)
    ax.legend()
    ax.set(ylabel="mean squared error", title=f"{result.path.method}, cross-validated")
    return ax


def plot_residuals(fitted: Floats, residuals: Floats, target: str, ax: Any) -> Any:
    ax = axes_or_new(ax)
    many = len(fitted) > 400
    ax.scatter(fitted, residuals, 8 if many else 16, alpha=0.4 if many else 0.7, linewidths=0)
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.set(xlabel=f"fitted {plain(target)}", ylabel="observed minus fitted")
    return ax


def column_name(result: Any, column: int) -> str:
    return plain(column_label(result.names, column))
