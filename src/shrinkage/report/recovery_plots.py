"""Figures of the support-recovery results."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from shrinkage.numerics.arrays import Floats
from shrinkage.recovery.conditions import AlphaWindow, Irrepresentable
from shrinkage.recovery.finding import labels_of, largest_first
from shrinkage.recovery.planner import Plan
from shrinkage.recovery.primal_dual import Witness
from shrinkage.recovery.probability import RecoveryProbability
from shrinkage.recovery.stability import Stability
from shrinkage.report.plots import BLUE, GREY, MOST_BARS, ORANGE, axes_or_new, plain, plot_path
from shrinkage.results import Path

_NAMED_LINES = 10
_GREEN, _PALE = "#009e73", "0.7"
_VERDICT_COLOURS = {
    "stable": BLUE,
    "interchangeable": _GREEN,
    "stand-in": ORANGE,
    "unstable": _PALE,
}


@functools.singledispatch
def plot(result: Any, ax: Any) -> Any:
    raise NotImplementedError


def _bars(ax: Any, labels: Sequence[str], lengths: Any, colours: Any, line: float) -> Any:
    """A bar for each of the first labels, from the top down, and a dotted line to beat."""
    ax, places = axes_or_new(ax), range(min(len(labels), MOST_BARS))
    ax.barh(places, lengths[:MOST_BARS], color=list(colours[:MOST_BARS]) or None)
    ax.set_yticks(places, [plain(label) for label in labels[:MOST_BARS]])
    ax.set_ylim(max(len(places), 3) - 0.4, -0.6)
    ax.axvline(line, color=GREY, linestyle=":")
    return ax


def _bars_against_one(result: Irrepresentable | Witness, values: Floats, ax: Any) -> Any:
    others = largest_first(values, np.delete(np.arange(len(values)), result.support))
    sizes = np.abs(values[others])
    return _bars(
        ax,
        labels_of(result.names, others[:MOST_BARS]),
        sizes,
        np.where(sizes >= 1, ORANGE, _PALE),
        1,
    )


@plot.register
def plot_irrepresentable(result: Irrepresentable, ax: Any) -> Any:
    ax = _bars_against_one(result, result.leverage, ax)
    ax.set(
        xlabel="|a|, which must stay under 1", title="How well other columns imitate the support"
    )
    return ax


@plot.register
def plot_witness(result: Witness, ax: Any) -> Any:
    ax = _bars_against_one(result, result.z, ax)
    outcome = "succeeds" if result.succeeded else "fails"
    ax.set_title(f"The witness {outcome} at alpha {result.alpha:.3g}")
    ax.set_xlabel("|z| off the support, which must stay under 1")
    return ax


@plot.register
def plot_frequencies(result: Stability, ax: Any) -> Any:
    frequencies = result.frequencies
    columns = largest_first(frequencies, np.flatnonzero(frequencies))
    colours = np.where(frequencies[columns] >= result.threshold, BLUE, _PALE)
    ax = _bars(
        ax, labels_of(result.names, columns), frequencies[columns], colours, result.threshold
    )
    ax.set(xlim=(0, 1), xlabel=f"share of {len(result.supports)} half-samples")
    ax.set_title(f"{result.method}: selection frequencies")
    return ax


def plot_verdicts(
    names: Sequence[str], frequencies: Sequence[float], verdicts: Sequence[str], threshold: float,
    ax: Any,
) -> Any:  # fmt: skip
    from matplotlib.patches import Patch

    ax = _bars(ax, names, frequencies, [_VERDICT_COLOURS[each] for each in verdicts], threshold)
    keys = [Patch(color=colour, label=verdict) for verdict, colour in _VERDICT_COLOURS.items()]
    ax.legend(
        handles=keys, fontsize="small", frameon=False, loc="upper left", bbox_to_anchor=(1, 1)
    )
    ax.set(xlim=(0, 1), xlabel="share of half-samples that select the term")
    if len(names) > MOST_BARS:
        ax.set_title(f"The first {MOST_BARS} of {len(names):,} terms")
    return ax


@plot.register
def plot_probability(result: RecoveryProbability, ax: Any) -> Any:
    ax, alphas = axes_or_new(ax), result.alpha * np.logspace(-1.5, 1.5, 301)
    ax.plot(alphas, result.windows.share(alphas), color=BLUE)
    ax.axvline(result.alpha, color=GREY, linestyle=":", label=f"alpha {result.alpha:.3g}")
    ax.legend()
    ax.xaxis.set_inverted(True)
    ax.set(xscale="log", ylim=(-0.02, 1.02), xlabel="alpha", ylabel="probability")
    ax.set_title("The chance of exactly the true signs")
    return ax


@plot.register
def plot_plan(result: Plan, ax: Any) -> Any:
    ax = axes_or_new(ax)
    ax.plot(result.tried, result.chances, color=BLUE, marker=".")
    ax.axhline(result.probability, color=GREY, linestyle=":")
    if result.rows is not None:
        ax.axvline(result.rows, color=GREY, linestyle=":", label=f"{result.rows:,} rows")
        ax.legend()
    ax.set_xscale("linear" if result.rows else "log")
    ax.set(ylim=(-0.02, 1.02), xlabel="rows", ylabel="probability at the best alpha")
    ax.set_title("The chance of exactly the true signs")
    return ax


def plot_window(
    window: AlphaWindow, ax: Any, path: Path | None, spreads: Floats | None = None
) -> Any:
    ax = (
        _own_coefficients(window, axes_or_new(ax)) if path is None else plot_path(path, ax, spreads)
    )
    right, left = sorted(ax.get_xlim())
    # An open end is shaded as far as the axis goes, and the axis grows to show a closed one.
    low = window.low or min(right, window.high / 2)
    high = window.high if window.high < math.inf else max(left, 2 * window.low)
    ax.axvspan(low, high, color=_GREEN, alpha=0.18, linewidth=0)
    ax.set_xlim(max(left, high), min(right, low))
    ax.set_title(f"Recovery window (shaded): alpha {window.high:.3g} to {window.low:.3g}")
    return ax


def _own_coefficients(window: AlphaWindow, ax: Any) -> Any:
    if len(window.support):
        ends = np.array([window.low, window.high])
        lines = ax.plot(ends, window.least_squares - np.outer(ends, window.slopes))
        names = [plain(name) for name in labels_of(window.names, window.support[:_NAMED_LINES])]
        ax.legend(lines[:_NAMED_LINES], names, fontsize="small", ncols=2)
    ax.set(xlabel="alpha", ylabel="coefficient")
    return ax
