"""Results drawn on matplotlib axes."""

from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkage.inputs import column_label
from shrinkage.numerics.arrays import Floats
from shrinkage.results import Model, Path
from shrinkage.results.base import printable

if TYPE_CHECKING:
    from shrinkage.selection import CrossValidation

_NAMED_LINES, _GREY_LINES, _BARS = 10, 300, 20


def _axes(ax: Any) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _label(result: Model | Path, column: int) -> str:
    return printable(column_label(result.names, column)).replace("$", r"\$")


def _step_axis(ax: Any, path: Path) -> Floats:
    """Label the horizontal axis, with simpler models on the left, and return each step's place."""
    if path.alphas is None:
        ax.set_xlabel("columns")
        return path.sizes.astype(float)
    if path.alphas.all():
        ax.set_xscale("log")
    ax.xaxis.set_inverted(True)
    ax.set_xlabel("alpha")
    return path.alphas


def plot_model(model: Model, ax: Any) -> Any:
    ax = _axes(ax)
    shown = model.support[np.abs(model.coef[model.support]).argsort()[-_BARS:]]
    ax.barh(range(len(shown)), model.coef[shown])
    ax.set_yticks(range(len(shown)), [_label(model, column) for column in shown])
    ax.set(xlabel="coefficient", title=f"{model.method}: the {len(shown)} largest of {model.size}")
    return ax


def plot_path(path: Path, ax: Any) -> Any:
    ax = _axes(ax)
    places = _step_axis(ax, path)
    order, ranked = places.argsort(), (-np.abs(path.values).max(axis=0)).argsort()
    named, others = ranked[:_NAMED_LINES], ranked[_NAMED_LINES:_GREY_LINES]
    values = path.values[order]
    if len(others):
        ax.plot(places[order], values[:, others], color="0.8", linewidth=0.6)
    if len(named):
        lines = ax.plot(places[order], values[:, named])
        ax.legend(
            lines,
            [_label(path, column) for column in path.columns[named]],
            fontsize="small",
            loc="upper left",
            ncols=2,
        )
    ax.set(ylabel="coefficient", title=f"{path.method} path")
    return ax


def plot_cross_validation(result: "CrossValidation", ax: Any) -> Any:
    ax = _axes(ax)
    places = _step_axis(ax, result.path)
    order = places.argsort()
    mean, spread = result.mean_error[order], result.std_error[order]
    ax.fill_between(places[order], mean - spread, mean + spread, alpha=0.25, linewidth=0)
    ax.plot(places[order], mean)
    for name, step, style in (
        ("best", result.best_index, "-"),
        ("one SE", result.one_se_index, ":"),
    ):
        label = f"{name}: {result.path.sizes[step]} columns"
        ax.axvline(places[step], color="0.3", linestyle=style, label=label)
    ax.legend()
    ax.set(ylabel="mean squared error", title=f"{result.path.method}, cross-validated")
    return ax
