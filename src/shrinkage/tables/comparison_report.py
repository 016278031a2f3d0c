"""A comparison of methods in words and figures."""

import math
from typing import TYPE_CHECKING, Any

from shrinkage.report import plots
from shrinkage.report.page import Figure, Section, render
from shrinkage.tables.fit_report import sections
from shrinkage.tables.words import counted, rounded

if TYPE_CHECKING:
    from shrinkage.tables.comparison import Comparison


def plot_errors(result: "Comparison", ax: Any) -> Any:
    ax = plots.axes_or_new(ax)
    order = (-result.mean_error).argsort(kind="stable")
    errors, spreads = result.mean_error[order], result.paired_std_error[order]
    for height, place in enumerate(order):
        colour = plots.ORANGE if result.methods[place] == result.recommended else plots.BLUE
        ax.errorbar(errors[height], height, xerr=spreads[height], fmt="o", color=colour, capsize=3)
    ax.axvline(errors.min(), color=plots.GREY, linestyle=":", linewidth=1)
    labels = [f"{result.methods[j]} ({result.sizes[j]:,.0f} terms)" for j in order]
    ax.set_yticks(range(len(order)), labels)
    ax.set(xlabel="mean squared error on held-out rows", ylim=(-0.6, len(order) - 0.4))
    if 0 < 20 * errors.min() < errors.max():
        ax.set_xscale("log")
    return ax


def page(result: "Comparison") -> str:
    fit, table = result.fit, result.table()
    error = math.sqrt(result.mean_error[result.methods.index(result.recommended)])
    findings = [
        f"Of {counted(len(result.methods), 'method')}, {result.recommended} is recommended for "
        f"predicting {fit.model.target}. {result.reason}",
        f"On rows that neither its fit nor its tuning saw, its typical error (root mean square) is "
        f"{rounded(error)}, against {rounded(math.sqrt(fit.target_variance))} for always "
        "predicting the mean.",
        "The sections after the comparison show that method, fitted to all rows.",
    ]
    figure = Figure(
        lambda ax: plot_errors(result, ax),
        "Each bar is one standard error of the difference from the best method, on the same folds. "
        "A method whose bar reaches the dotted line is not clearly worse. The recommended one is "
        "orange.",
        (8.4, 1.1 + 0.33 * len(result.methods)),
    )
    note = "Terms are the mean over the folds, and seconds the median time to tune and fit once."
    comparison = Section("The comparison", [figure, table._replace(notes=[note])])
    title = f"Which method predicts {fit.model.target} best"
    return render(title, findings, [comparison, *sections(fit)])
