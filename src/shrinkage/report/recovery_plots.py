"""Figures of the support-recovery results."""

import functools
import math
from typing import Any

import numpy as np

from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.recovery.conditions import AlphaWindow, Irrepresentable
from shrinkage.recovery.finding import largest_first
from shrinkage.recovery.planner import Plan
from shrinkage.recovery.primal_dual import Witness
from shrinkage.recovery.probability import RecoveryProbability
from shrinkage.recovery.stability import Stability
from shrinkage.report.plots import _axes as axes
from shrinkage.report.plots import _label as label
from shrinkage.report.plots import plot_path
from shrinkage.results import Path

_BARS, _NAMED_LINES = 20, 10
GOOD, BAD, NEUTRAL = "#0072b2", "#d55e00", "0.7"


@functools.singledispatch
def plot(result: Any, ax: Any) -> Any:
    raise NotImplementedError


def bars(ax: Any, result: Any, columns: Indices, lengths: Floats, colours: Any, line: float) -> Any:
    """A bar for each of the first columns, from the top down, and a dotted line to beat."""
    ax, shown = axes(ax), columns[:_BARS]
    ax.barh(range(len(shown)), lengths[:_BARS], color=list(colours[:_BARS]) or None)
    ax.set_yticks(range(len(shown)), [label(result, column) for column in shown])
    ax.set_ylim(max(len(shown), 4) - 0.4, -0.6)
    ax.axvline(line, color="0.2", linestyle=":")
    return ax


def _bars_against_one(result: Irrepresentable | Witness, values: Floats, ax: Any) -> Any:
    others = largest_first(values, np.delete(np.arange(len(values)), result.support))
    sizes = np.abs(values[others])
    return bars(ax, result, others, sizes, np.where(sizes >= 1, BAD, NEUTRAL), 1)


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
    colours = np.where(frequencies[columns] >= result.threshold, GOOD, NEUTRAL)
    ax = bars(ax, result, columns, frequencies[columns], colours, result.threshold)
    ax.set(xlim=(0, 1), xlabel=f"share of {len(result.supports)} half-samples")
    ax.set_title(f"{result.method}: selection frequencies")
    return ax


@plot.register
def plot_probability(result: RecoveryProbability, ax: Any) -> Any:
    ax, alphas = axes(ax), result.alpha * np.logspace(-1.5, 1.5, 301)
    ax.plot(alphas, result.windows.share(alphas), color=GOOD)
    ax.axvline(result.alpha, color="0.2", linestyle=":", label=f"alpha {result.alpha:.3g}")
    ax.legend()
    ax.xaxis.set_inverted(True)
    ax.set(xscale="log", ylim=(-0.02, 1.02), xlabel="alpha", ylabel="probability")
    ax.set_title("The chance of exactly the true signs")
    return ax


@plot.register
def plot_plan(result: Plan, ax: Any) -> Any:
    ax = axes(ax)
    ax.plot(result.tried, result.chances, color=GOOD, marker=".")
    ax.axhline(result.probability, color="0.2", linestyle=":")
    if result.rows is not None:
        ax.axvline(result.rows, color="0.2", linestyle=":", label=f"{result.rows:,} rows")
        ax.legend()
    ax.set_xscale("linear" if result.rows else "log")
    ax.set(ylim=(-0.02, 1.02), xlabel="rows", ylabel="probability at the best alpha")
    ax.set_title("The chance of exactly the true signs")
    return ax


def plot_window(window: AlphaWindow, ax: Any, path: Path | None) -> Any:
    ax = _own_coefficients(window, axes(ax)) if path is None else plot_path(path, ax)
    right, left = sorted(ax.get_xlim())
    # An open end is shaded as far as the axis goes, and the axis grows to show a closed one.
    low = window.low or min(right, window.high / 2)
    high = window.high if window.high < math.inf else max(left, 2 * window.low)
    ax.axvspan(low, high, color="#009e73", alpha=0.18, linewidth=0)
    ax.set_xlim(max(left, high), min(right, low))
    ax.set_title(f"Recovery window (shaded): alpha {window.high:.3g} to {window.low:.3g}")
    return ax


def _own_coefficients(window: AlphaWindow, ax: Any) -> Any:
    if len(window.support):
        ends = np.array([window.low, window.high])
        lines = ax.plot(ends, window.least_squares - np.outer(ends, window.slopes))
        names = [label(window, column) for column in window.support[:_NAMED_LINES]]
        ax.legend(lines[:_NAMED_LINES], names, fontsize="small", ncols=2)
    ax.set(xlabel="alpha", ylabel="coefficient")
    return ax
