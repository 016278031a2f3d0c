"""A fit in words and figures, for someone who did not run it."""

import math
import os
from typing import TYPE_CHECKING

import numpy as np

from shrinkage.report import plots
from shrinkage.report.page import Figure, Section, render
from shrinkage.results import Certificate
from shrinkage.results.base import Table
from shrinkage.tables.words import counted, rounded

if TYPE_CHECKING:
    from shrinkage.tables.fitting import TableFit

_TERMS_LISTED = 100
_STATUSES = {
    "optimal": "The coefficients are proved optimal: no others fit these rows better by this "
    "method's measure, beyond the gap below.",
    "local": "The coefficients are a local optimum. No nearby model is better, but a distant one "
    "may be.",
    "greedy": "The terms were chosen one step at a time, as the method defines. A better set may "
    "exist.",
    "stopped": "A limit, or rounding, stopped the solver before it had a proof. This is the best "
    "model that it found.",
}


def figures(fit: "TableFit") -> dict[str, Figure]:
    model, target = fit.model, fit.model.target
    bars = min(len(model.names), plots.MOST_BARS)
    label = f"change in {plots.plain(target)} for one standard deviation of the term"
    sampled = len(fit.fitted) < model.details["rows"]
    return {
        "effects": Figure(
            lambda ax: plots.plot_bars(model.names, fit.effects, label, ax),
            "Each coefficient times its term's standard deviation, so that terms in different "
            "units can be compared. These are associations, not causes.",
            (8.4, 1.2 + 0.24 * bars),
        ),
        "path": Figure(
            lambda ax: plots.plot_path(fit.cv.path, ax, fit.spreads, fit.step),
            "The coefficient path, from the simplest model on the left. The dashed line is the "
            "chosen model, and its largest terms are named.",
        ),
        "cv": Figure(
            lambda ax: plots.plot_cross_validation(fit.cv, ax),
            "The cross-validated error, with a band of one standard error. The lines mark the "
            "least error, and the simplest model within one standard error of it.",
        ),
        "residuals": Figure(
            lambda ax: plots.plot_residuals(fit.fitted, fit.residuals, target, ax),
            f"Residuals of {f'{len(fit.fitted):,} rows drawn from ' * sampled}the training rows, "
            "which are smaller than errors on new rows. A curve suggests a missing square or "
            "interaction, and a funnel that the logarithm of the target would fit better.",
        ),
    }


def page(fit: "TableFit") -> str:
    return render(f"What predicts {fit.model.target}", _findings(fit), sections(fit))


def sections(fit: "TableFit") -> list[Section]:
    model, drawn = fit.model, figures(fit)
    tuned = len(fit.cv.path) > 1
    return [
        Section(
            "The model", [drawn["effects"]] * bool(model.names) + [fit.terms_table(_TERMS_LISTED)]
        ),
        Section("How it was chosen", [_choices(fit), drawn["cv"], drawn["path"]] * tuned),
        Section("Residuals", [drawn["residuals"]]),
        Section("Certificate", [_STATUSES[fit.certificate.status], _evidence(fit.certificate)]),
        Section("The data", [_provenance(fit), *fit.notes]),
    ]


def _findings(fit: "TableFit") -> list[str]:
    model, details, effects = fit.model, fit.model.details, fit.effects
    size, terms = len(model.names), counted(fit.cv.path.n_columns, "term")
    findings = [
        f"Fitted to {counted(details['rows'], 'row')} by {details['method']}, the model of "
        f"{model.target} uses {f'{size:,}' if size else 'none'} of {terms}."
    ]
    error, baseline = math.sqrt(details["cv_error"]), math.sqrt(fit.target_variance)
    if fit.r_squared is None:
        findings.append(f"{model.target} is the same in every row, so there is nothing to explain.")
    elif details["cv_error"] + details["cv_std_error"] >= fit.target_variance:
        findings.append(
            f"On held-out rows its typical error (root mean square) is {rounded(error)}. That is "
            f"not clearly better than the {rounded(baseline)} of always predicting the mean, so "
            "these data give little evidence for any term."
        )
    else:
        findings.append(
            f"On held-out rows it explains {min(fit.r_squared, 0.999):.1%} of the variance"
            f"{' or more' * (fit.r_squared > 0.999)}. Its typical error (root mean square) is "
            f"{rounded(error)}, against {rounded(baseline)} for always predicting the mean."
        )
    if size:
        strongest = [
            f"{model.names[j]} ({'+' * bool(effects[j] > 0)}{rounded(effects[j])})"
            for j in np.argsort(-np.abs(effects), kind="stable")[:3]
        ]
        findings.append(
            f"The largest changes in {model.target} for one standard deviation of a term, with the "
            f"others held fixed, come from {', '.join(strongest)}. Where terms are correlated, "
            "another sample may select others in their place."
        )
    simple = fit.cv.path.sizes[fit.cv.one_se_index]
    if simple < size:
        findings.append(
            f"A simpler model of {counted(simple, 'term')} predicts nearly as well: its error is "
            "within one standard error of the least."
        )
    return findings


def _choices(fit: "TableFit") -> Table:
    cv, alphas = fit.cv, fit.cv.path.alphas
    rules = {"min": ("Least error", cv.best_index), "1se": ("Within one SE", cv.one_se_index)}
    rows = [
        [
            name + " (chosen)" * (rule == fit.model.details["rule"]),
            f"{cv.path.sizes[step]:,}",
            *([] if alphas is None else [f"{alphas[step]:.4g}"]),
            rounded(cv.mean_error[step], 4),
            rounded(cv.std_error[step]),
        ]
        for rule, (name, step) in rules.items()
    ]
    header = ["rule", "terms", *["alpha"] * (alphas is not None), "mean squared error", "SE"]
    note = "The same folds chose the model, so its error here is a little optimistic."
    return Table("", header, rows, [note])


def _evidence(certificate: Certificate) -> Table:
    def bound(value: float) -> str:
        return f"{value:.1e}" if math.isfinite(value) else "none proved"

    unique = {True: "yes", False: "no", None: "unknown"}[certificate.unique]
    gap = "The most that the objective can be above the optimum, over the empty model's."
    rows = [
        ["Status", certificate.status, "What is proved."],
        ["Gap", bound(certificate.gap), gap],
        ["KKT violation", bound(certificate.kkt), "The worst breach of an optimum's conditions."],
        ["Unique", unique, "Whether no other coefficients do as well."],
    ]
    note = "This vouches for the computation. It does not show that the terms are the true ones."
    return Table("", ["check", "result", "meaning"], rows, [note])


def _provenance(fit: "TableFit") -> str:
    details, source = fit.model.details, fit.model.source
    return (
        f"{counted(details['rows'], 'row')}{f' of {os.path.basename(source)}' if source else ''} "
        f"were dealt into {details['folds']} folds with seed {details['seed']}. Scales, means and "
        "the shares of levels were learnt inside each fold."
    )
