"""`trust`: which of the terms that the cross-validated lasso selects can be believed."""

import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

from shrinkage import inputs
from shrinkage.errors import InputError
from shrinkage.numerics.threads import serial_blas
from shrinkage.recovery.finding import labels_of
from shrinkage.recovery.verdicts import Assessment, Verdict, assess
from shrinkage.results.base import Result, Table
from shrinkage.tables import methods, trust_report
from shrinkage.tables.fitting import TableFit, fit_dataset
from shrinkage.tables.loading import read_dataset
from shrinkage.tables.output import FileName, check_outputs, write_text
from shrinkage.tables.roles import ColumnNames

_TERMS_SHOWN = 40


@serial_blas
def trust(
    table: Any,
    target: str,
    *,
    exclude: ColumnNames = (),
    categorical: ColumnNames = (),
    weights: str | None = None,
    group: str | None = None,
    degree: int = 1,
    folds: int | None = None,
    rule: str = "min",
    samples: int = 100,
    seed: int = 0,
    decimal: str | None = None,
    dates: str | None = None,
    sheet: str | None = None,
    progress: methods.Progress | None = None,
) -> "Trust":
    """Give each term of `fit`'s lasso a verdict: stable, interchangeable, stand-in or unstable.

    samples: how many half-samples the lasso is fitted to again, at the same penalty.
    The other arguments are those of `fit`.
    """
    inputs.choice(rule, "rule", methods.RULES)
    samples = inputs.count(samples, "samples", least=10)
    data = read_dataset(
        table, target, exclude=exclude, categorical=categorical, weights=weights, group=group,
        degree=degree, decimal=decimal, dates=dates, sheet=sheet,
    )  # fmt: skip
    labels = methods.fold_labels(data, folds, seed)
    fit = fit_dataset(data, methods.METHODS["lasso"], labels, rule, seed, {})
    done, advance = itertools.count(1), progress or (lambda done, total: None)
    evidence = assess(
        data.X, data.y, data.weights, fit.cv.path[fit.step], samples=samples, seed=seed,
        groups=data.groups, on_fold=lambda: advance(next(done), samples),
    )  # fmt: skip
    return Trust(fit, evidence)


class Variable(NamedTuple):
    """frequency: the share of half-samples that select it.
    group_frequency: the share that select it or one of its `near_duplicates`.
    leverage: |a|, how well it imitates the best subset. From 1 up, it draws the lasso in.
    imitates: for a stand-in, the terms that it stands in for.
    """

    verdict: Verdict
    coefficient: float
    frequency: float
    group_frequency: float
    in_best_subset: bool
    leverage: float
    near_duplicates: tuple[str, ...]
    imitates: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Trust(Result):
    """fit: the lasso that is judged, as `shrinkage.fit` gives it."""

    fit: TableFit
    evidence: Assessment

    @property
    def names(self) -> inputs.Names:
        return self.fit.cv.path.names

    @property
    def variables(self) -> dict[str, Variable]:
        """The selected terms, by verdict and then by falling frequency."""
        coef, verdicts = self.fit.cv.path[self.fit.step].coef, get_args(Verdict)
        ranked = sorted(
            self.evidence.judged, key=lambda j: (verdicts.index(j.verdict), -j.frequency)
        )
        return {
            inputs.column_label(self.names, each.column): Variable(
                each.verdict, float(coef[each.column]), each.frequency, each.group_frequency,
                each.in_rival, each.leverage, labels_of(self.names, each.near_duplicates),
                labels_of(self.names, each.imitates),
            )
            for each in ranked
        }  # fmt: skip

    @property
    def best_subset(self) -> tuple[str, ...]:
        """The terms of the best subset found, by extended BIC."""
        return labels_of(self.names, self.evidence.rival.support)

    @property
    def lasso_trusted(self) -> bool:
        """Whether the design allows the lasso to find the best subset, and some penalty does."""
        return self.evidence.value < 1 and self.evidence.window is not None

    @property
    def recommended_method(self) -> str:
        """The `method` of `fit` to choose terms with."""
        return "lasso" if self.lasso_trusted else "best-subset"

    @property
    def findings(self) -> list[str]:
        return trust_report.findings(self)

    def table(self) -> Table:
        terms = trust_report.terms_table(self, _TERMS_SHOWN)
        first, *others = self.findings
        return terms._replace(title=first, notes=[*terms.notes, *others, *self.fit.notes])

    def as_dict(self) -> dict[str, Any]:
        details, evidence = self.fit.model.details, self.evidence
        return {
            "target": self.fit.model.target,
            "columns": evidence.stability.n_columns,
            **{key: details[key] for key in ("rows", "folds", "rule", "seed", "alpha")},
            "samples": len(evidence.stability.supports),
            "variables": {name: each._asdict() for name, each in self.variables.items()},
            "best_subset": list(self.best_subset),
            "irrepresentable_value": evidence.value,
            "alpha_window": evidence.window and list(evidence.window),
            "lasso_trusted": self.lasso_trusted,
            "recommended_method": self.recommended_method,
            "false_selections": evidence.stability.false_selections,
            "bound_is_vacuous": evidence.stability.bound_is_vacuous,
            "findings": self.findings,
            "notes": list(self.fit.notes),
        }

    def report(self, file: FileName) -> None:
        """Write one self-contained HTML page."""
        check_outputs([file], [self.fit.model.source])
        write_text(file, trust_report.page(self))

    def plot(self, kind: str = "verdicts", ax: Any = None) -> Any:
        """Draw "verdicts", or the path with the best subset's "window"."""
        drawn = trust_report.figures(self)
        if kind not in drawn:
            raise InputError(f"There is no plot {kind!r}. Choose from {', '.join(drawn)}.")
        return drawn[kind].draw(ax)
