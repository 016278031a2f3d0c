"""Low-rank and sparse parts, drawn on matplotlib axes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkage.numerics.arrays import Floats
from shrinkage.report.plots import BLUE, axes_or_new, plain

if TYPE_CHECKING:
    from shrinkage.lowrank import LowRank

_MOST_CELLS = 400  # Along each side of a heat map.
_MOST_TICKS = 20


def plot_spectrum(result: "LowRank", ax: Any) -> Any:
    ax = axes_or_new(ax)
    ax.plot(np.arange(1, result.rank + 1), result.singular_values, "o", color=BLUE, markersize=4)
    if result.rank and result.singular_values.all():
        ax.set_yscale("log")
    ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    ax.set(xlabel="component", ylabel="singular value")
    return ax


def _pooled(matrix: Floats) -> Floats:
    """The entry of largest magnitude in each block, so that no outlier falls between pixels."""
    high = low = matrix
    for axis, length in enumerate(matrix.shape):
        starts = np.arange(0, length, -(-length // _MOST_CELLS))
        high, low = np.fmax.reduceat(high, starts, axis), np.fmin.reduceat(low, starts, axis)
    return np.where(high >= -low, high, low)


def plot_parts(
    whole: Floats, low_rank: Floats, sparse: Floats, axes: Any, names: Sequence[str] | None = None
) -> Any:
    """Three heat maps. The first two share their colours, and missing entries are blank."""
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.subplots(1, 3, figsize=(10, 4), layout="constrained")[1]
    rows, columns = whole.shape
    whole, low_rank, sparse = map(_pooled, (whole, low_rank, sparse))
    shared = {"vmin": low_rank.min(), "vmax": low_rank.max()} if np.ptp(low_rank) else {}
    reach = np.quantile(np.abs(sparse[sparse != 0]), 0.9) if sparse.any() else 1
    panels = (
        ("data", whole, shared),
        ("low rank", low_rank, shared),
        ("sparse", sparse, {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}),
    )
    extent = (-0.5, columns - 0.5, rows - 0.5, -0.5)
    for ax, (title, matrix, colours) in zip(axes, panels, strict=True):
        image = ax.imshow(matrix, aspect="auto", interpolation="nearest", extent=extent, **colours)
        ax.figure.colorbar(image, ax=ax, location="bottom")
        ax.set_title(title)
        for axis in (ax.xaxis, ax.yaxis):
            axis.get_major_locator().set_params(integer=True)
        if names is not None and columns <= _MOST_TICKS:
            ax.set_xticks(range(columns), [plain(n, 14) for n in names], rotation=90, fontsize=7)
    return axes


def plot_frames(pictures: Sequence[Any], titles: Sequence[str], axes: Any) -> None:
    """Grey or colour pictures with values from 0 to 1."""
    for ax, picture, title in zip(axes, pictures, titles, strict=True):
        ax.imshow(np.clip(picture, 0, 1), cmap="gray", vmin=0, vmax=1)
        ax.set_title(plain(title))
        ax.set_axis_off()


def plot_scores(scores: Floats, noun: str, first: int, ax: Any) -> None:
    ax.plot(np.arange(len(scores)) + first, scores, ".", color=BLUE, rasterized=True)
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set(xlabel=noun, ylabel="outlier score")
