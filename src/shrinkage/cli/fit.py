"""`shrinkage fit`, and `shrinkage demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from shrinkage.cli import options
from shrinkage.cli.console import progress, show

_METHODS = (
    "lasso, relaxed-lasso, elastic-net, ridge, least-squares, best-subset, stepwise, backward, "
    "omp, lars, lar, l0 or bridge."
)


def _number(text: str) -> object:
    return Option(help=text, metavar="NUMBER")


def fit(
    file: options.File,
    target: options.Target,
    method: Annotated[str, Option(help=_METHODS, metavar="NAME")] = "lasso",
    exclude: options.Exclude = None,
    keep: options.Keep = None,
    categorical: options.Categorical = None,
    weights: options.Weights = None,
    group: options.Group = None,
    degree: options.Degree = 1,
    folds: options.Folds = None,
    rule: options.Rule = "min",
    seed: options.Seed = 0,
    save: Annotated[Path | None, Option(help="Write the model as JSON.", metavar="FILE")] = None,
    report: options.Report = None,
    as_json: options.AsJson = False,
    l1_ratio: Annotated[float | None, _number("The elastic net's share of lasso.")] = None,
    relax: Annotated[float | None, _number("The relaxed lasso's share of refit (1).")] = None,
    q: Annotated[float | None, _number("The bridge's exponent (0.5).")] = None,
    max_size: Annotated[int | None, _number("The most terms of subsets, stepwise or omp.")] = None,
    time_limit: Annotated[float | None, _number("Seconds for each proof of subsets or l0.")] = None,
    decimal: options.Decimal = None,
    dates: options.Dates = None,
    sheet: options.SheetName = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Fit a cross-validated model to a table."""
    from shrinkage.tables.output import check_outputs

    check_outputs([save, report], [file])
    tuning = {
        "l1_ratio": l1_ratio,
        "relax": relax,
        "q": q,
        "max_size": max_size,
        "time_limit": time_limit,
    }
    with progress("Fitting") as advance:
        from shrinkage.tables import fitting

        result = fitting.fit(
            file, target, method=method, exclude=exclude, keep=keep, categorical=categorical,
            weights=weights, group=group, degree=degree, folds=folds, rule=rule, seed=seed,
            decimal=decimal, dates=dates, sheet=sheet, scheduler=scheduler, progress=advance,
            **{name: value for name, value in tuning.items() if value is not None},
        )  # fmt: skip
        if save:
            result.save(save)
        if report:
            result.report(report)
    show(result, as_json)


def demo(report: options.Report = None, as_json: options.AsJson = False) -> None:
    """Fit a cross-validated lasso to the diabetes data."""
    with progress("Fitting"):
        from shrinkage.tables.demo import fit_diabetes

        result = fit_diabetes()
        if report:
            result.report(report)
    show(result, as_json)
