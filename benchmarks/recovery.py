"""Support recovery: the theory beside real fits, `trust` over many seeds, and the time they take.

Each section yields the header of a table, then its rows. `seed` moves every study to new data.
"""

import itertools
import os
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.preprocessing import scale

import shrinkage
from benchmarks import peers
from benchmarks.problems import Problem
from benchmarks.recovery_designs import (
    duplicated_signal,
    gaussian,
    leading,
    recovered,
    wainwright,
    zhao_yu,
)
from benchmarks.timing import timed

RUNS = 100


def _seeds(seed, runs=RUNS):
    return range(10_000 * (seed + 1), 10_000 * (seed + 1) + runs)


def recovery_odds(names, seed):
    """Wainwright's design: the share of runs with exactly the true signs"""
    yield ["Columns", "θ", "Lasso fits", "Mean `estimate`", "Mean `lower_bound`"]
    for columns, theta in itertools.product((128, 512), (0.5, 1, 1.5, 2)):
        figures = []
        for each in _seeds(seed, 2 * RUNS):
            X, y, coef, alpha = wainwright(each, columns, theta)
            odds = shrinkage.recovery_probability(X, coef, 0.5, alpha, draws=64, seed=each)
            figures.append([recovered(X, y, coef, [alpha])[0], odds.estimate, odds.lower_bound])
        yield [str(columns), f"{theta:g}", *(f"{share:.2f}" for share in np.mean(figures, axis=0))]


def _simulated_rows(coef, sigma, correlation, seed):
    """The fewest rows, in steps of 10%, at which one penalty recovers the signs in 90% of fits."""
    for step in itertools.count():
        rows = round(100 * 1.1**step)
        alphas = sigma * np.sqrt(np.log(len(coef)) / rows) * np.geomspace(8, 1.5, 24)
        studies = (gaussian(each, rows, coef, sigma, correlation) for each in _seeds(seed))
        if np.mean([recovered(X, y, coef, alphas) for X, y in studies], axis=0).max() >= 0.9:
            return rows


def planner(names, seed):
    """Rows for a 90% chance with 1,000 columns: planned from 20 pilots of 100 rows, and counted"""
    yield ["True columns", "Size", "σ", "Correlation", "Median plan", "Range", "Lasso fits"]
    for count, size, sigma, correlation in ((10, 1, 1, 0), (10, 0.5, 1, 0), (3, 1, 1, 0.3)):
        coef = leading(1000, np.full(count, size))
        pilots = (gaussian(each, 100, coef, sigma, correlation)[0] for each in _seeds(seed, 20))
        plans = [shrinkage.rows_needed(X, coef, sigma).rows or np.inf for X in pilots]
        yield [
            *(f"{figure:g}" for figure in (count, size, sigma, correlation)),
            f"{np.median(plans):.0f}",
            f"{min(plans):.0f}–{max(plans):.0f}",
            str(_simulated_rows(coef, sigma, correlation, seed + 1)),
        ]


def verdicts_of(X, y):
    """Each selected column's verdict, by its position."""
    found = shrinkage.trust(pd.DataFrame(X).add_prefix("x").assign(y=y), target="y")
    return {int(name[1:]): variable.verdict for name, variable in found.variables.items()}


def verdicts(names, seed):
    """`trust`, over 100 seeds each"""

    def count(make, *claims):
        runs = [verdicts_of(*make(each)) for each in _seeds(seed)]
        return [sum(map(claim, runs)) for claim in claims]

    def stable(*columns):
        return lambda run: all(run.get(column) == "stable" for column in columns)

    def has_interchangeable_pair(run):
        return {run.get(0), run.get(49)} - {None} == {"interchangeable"}

    yield ["Design", "Outcome", "Runs"]
    both, selected, standing_in = count(
        zhao_yu, stable(0, 1), lambda run: 2 in run, lambda run: run.get(2) == "stand-in"
    )
    yield ["Zhao and Yu, 1000×3", "both true columns are stable", str(both)]
    yield ["", "the third, if selected, is a stand-in", f"{standing_in} of {selected}"]
    noise = count(lambda s: gaussian(s, 100, np.zeros(1000)), lambda run: "stable" in run.values())
    yield ["Pure noise, 100×1000", "anything is stable", str(*noise)]
    found, false = count(
        lambda each: gaussian(each, 200, leading(1000, np.ones(5))),
        stable(*range(5)),
        lambda run: any(verdict == "stable" for column, verdict in run.items() if column >= 5),
    )
    yield ["Five unit signals, 200×1000", "all five are stable", str(found)]
    yield ["", "a noise column is stable", str(false)]
    for name, blur in (("An exact duplicate", 0), ("A duplicate with 10% noise", 0.1)):
        pairs = count(lambda s, blur=blur: duplicated_signal(s, blur), has_interchangeable_pair)
        yield [f"{name} of a signal, 200×50", "it is interchangeable", str(*pairs)]


def recovery_speed(names, seed):
    """The cost of the conditions, and of `trust`"""
    yield ["Task", "ms", "Yardstick", "Its ms", "Ratio"]

    def row(task, call, yardstick, its_seconds):
        call()  # Compiling is not timed.
        seconds = timed(call)[0]
        times = (f"{each * 1e3:.1f}" for each in (seconds, its_seconds))
        return [task, next(times), yardstick, next(times), f"{seconds / its_seconds:.2f}"]

    coef = leading(20_000, np.ones(20))
    X, y = gaussian(seed, 500, coef, 0.5)
    for order in "CF":
        X = np.asarray(X, order=order)
        one_pass = "Xᵀy", timed(lambda X=X: y @ X)[0]
        calls = {
            "irrepresentable": lambda X=X: shrinkage.irrepresentable(X, coef),
            "alpha_window": lambda X=X: shrinkage.alpha_window(X, y, coef),
        }
        for name, call in calls.items():
            yield row(f"`{name}`, 500×20,000 in {order} order", call, *one_pass)

    if "SHRINKAGE_DATA" in os.environ:
        frame = pd.read_csv(Path(os.environ["SHRINKAGE_DATA"]) / "riboflavin.csv.gz")
        X, y = scale(frame.drop(columns="y").to_numpy()), scale(frame.y.to_numpy())
        alphas = np.abs(y @ X).max() / len(y) * np.logspace(0, -2, 100)
        paths = "100 glmnet paths", 100 * peers.glmnet(Problem(X, y, alphas))[0]
        yield row("`trust`, riboflavin", lambda: shrinkage.trust(frame, target="y"), *paths)


SECTIONS = [recovery_odds, planner, verdicts, recovery_speed]
