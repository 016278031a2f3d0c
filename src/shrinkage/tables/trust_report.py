"""The verdicts in words and figures."""

from typing import TYPE_CHECKING, Any

from shrinkage.recovery.finding import in_words, named
from shrinkage.recovery.verdicts import NEAR_DUPLICATE
from shrinkage.report import plots, recovery_plots
from shrinkage.report.page import Figure, Section, render
from shrinkage.results.base import Table
from shrinkage.tables import fit_report
from shrinkage.tables.words import counted

if TYPE_CHECKING:
    from shrinkage.tables.trust import Trust, Variable

_TERMS_LISTED = 200
_TERMS_IN_A_CELL = 3
_REMEDY = "To choose terms, use best subset (fit --method best-subset), which has no such bias."


def findings(trust: "Trust") -> list[str]:
    variables, stability = trust.variables, trust.evidence.stability

    def judged(verdict: str) -> list[str]:
        return [name for name, each in variables.items() if each.verdict == verdict]

    selected = f"{len(variables):,}" if variables else "none"
    opening = (
        f"For {trust.fit.model.target}, the cross-validated lasso selects {selected} of "
        f"{counted(stability.n_columns, 'term')}."
    )
    if variables:
        opening += f" Stable: {in_words(stable) if (stable := judged('stable')) else 'none'}."
    sentences = [opening, _on_the_design(trust)]
    if interchangeable := judged("interchangeable"):
        sentences.append(
            f"Near-duplicates could replace {in_words(interchangeable)}, so believe each group "
            "and not its members. The elastic net keeps such groups together."
        )
    if missed := [name for name in trust.best_subset if name not in variables]:
        sentences.append(f"The best subset also has {in_words(missed)}, which the lasso left out.")
    twins = (twin for name in interchangeable for twin in variables[name].near_duplicates)
    steady = {*judged("stable"), *interchangeable, *twins}
    if 2 * len(steady.intersection(trust.best_subset)) < len(trust.best_subset):
        sentences.append(
            "Most of the best subset does not hold up across half-samples, so these rows may be "
            "too few for any method to settle which terms matter."
        )
    return [*sentences, stability.bound_in_words] if variables else sentences


def _on_the_design(trust: "Trust") -> str:
    evidence, window = trust.evidence, trust.evidence.window
    if not trust.best_subset:
        return "The best subset by extended BIC is empty: there is no firm evidence for any term."
    subset = f"the best subset by extended BIC ({in_words(trust.best_subset)})"
    if evidence.value >= 1:
        return (
            f"The lasso cannot be trusted on this design: {named(trust.names, evidence.imitators)} "
            f"can stand in for {subset}, with an irrepresentable value of {evidence.value:.3g}. "
            + _REMEDY
        )
    if window is None:
        return (
            f"The lasso cannot be trusted on these rows: no penalty selects exactly {subset}, "
            f"because other terms enter before its weakest does. {_REMEDY}"
        )
    sentence = (
        f"The lasso can find {subset}{', up to near-duplicates,' * evidence.has_spares} at alpha "
        f"{window.low:.3g} to {window.high:.3g}."
    )
    if (alpha := trust.fit.model.details["alpha"]) < window.low:
        sentence += f" Cross-validation aims at prediction, and its alpha {alpha:.3g} lets more in."
    return sentence


def _reason(variable: "Variable") -> str:
    if variable.verdict == "interchangeable":
        return f"with {in_words(variable.near_duplicates, _TERMS_IN_A_CELL)}"
    if variable.verdict == "stand-in":
        return f"for {in_words(variable.imitates, _TERMS_IN_A_CELL)}"
    if variable.verdict == "stable":
        return "in the best subset"
    return "not selected often enough" if variable.in_best_subset else "not in the best subset"


def terms_table(trust: "Trust", most: int) -> Table:
    variables = list(trust.variables.items())
    rows = [
        [
            name,
            f"{each.coefficient:.4g}",
            f"{each.frequency:.2f}",
            "" if each.in_best_subset else f"{each.leverage:.2f}",
            each.verdict,
            _reason(each),
        ]
        for name, each in variables[:most]
    ]
    hidden = f"... and {len(variables) - most:,} more, which the JSON lists."
    header = ["term", "coefficient", "frequency", "|a|", "verdict", "why"]
    return Table("", header, rows, [hidden] if len(variables) > most else [])


def figures(trust: "Trust") -> dict[str, Figure]:
    fit, variables, evidence = trust.fit, trust.variables, trust.evidence
    frequencies = [each.frequency for each in variables.values()]
    verdicts = [each.verdict for each in variables.values()]

    def draw_window(ax: Any) -> Any:
        if evidence.window is not None:
            return recovery_plots.plot_window(evidence.window, ax, fit.cv.path, fit.spreads)
        ax = plots.plot_path(fit.cv.path, ax, fit.spreads)
        ax.set_title("No penalty selects exactly the best subset")
        return ax

    return {
        "verdicts": Figure(
            lambda ax: recovery_plots.plot_verdicts(
                list(variables), frequencies, verdicts, evidence.stability.threshold, ax
            ),
            f"How often the lasso selects each term on {len(evidence.stability.supports)} random "
            "halves of the rows, at the same penalty. A stable term must reach the dotted line.",
            (8.4, 1.2 + 0.24 * min(max(len(variables), 3), plots.MOST_BARS)),
        ),
        "window": Figure(
            draw_window,
            "The lasso's path. In the shaded window it selects the best subset, and nothing else "
            "but near-duplicates.",
        ),
    }


def page(trust: "Trust") -> str:
    drawn, often = figures(trust), f"{trust.evidence.stability.threshold:.0%} of half-samples"
    meanings = [
        ["stable", f"It is in the best subset, and selected in at least {often}."],
        [
            "interchangeable",
            f"Other terms have a correlation of {NEAR_DUPLICATE} or more with it. One of the group "
            f"is in the best subset, and one is selected in at least {often}.",
        ],
        [
            "stand-in",
            "It is outside the best subset, but resembles a sum of its terms so well (|a| of 1 or "
            "more) that the lasso takes it in with them.",
        ],
        ["unstable", "None of these. It may help to predict, but do not read meaning into it."],
    ]
    caution = "The verdicts are about this linear model on these rows. They do not show causes."
    own = [
        Section(
            "The verdicts",
            [drawn["verdicts"], terms_table(trust, _TERMS_LISTED)] * bool(trust.variables),
        ),
        Section("What they mean", [Table("", ["verdict", "meaning"], meanings, [caution])]),
        Section("The recovery window", [drawn["window"]] * (trust.evidence.window is not None)),
    ]
    title = f"Which predictors of {trust.fit.model.target} can be trusted"
    return render(title, findings(trust), [*own, *fit_report.sections(trust.fit)])
