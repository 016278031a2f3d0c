"""`shrinkage compare`."""

from typing import Annotated

from typer import Option

from shrinkage.cli import options
from shrinkage.cli.console import progress, show


def compare(
    file: options.File,
    target: options.Target,
    methods: Annotated[
        list[str] | None,
        Option(help="The methods of fit to compare, in place of the usual seven.", metavar="NAMES"),
    ] = None,
    exclude: options.Exclude = None,
    keep: options.Keep = None,
    categorical: options.Categorical = None,
    weights: options.Weights = None,
    group: options.Group = None,
    degree: options.Degree = 1,
    folds: options.Folds = None,
    rule: options.Rule = "min",
    seed: options.Seed = 0,
    report: options.Report = None,
    as_json: options.AsJson = False,
    decimal: options.Decimal = None,
    dates: options.Dates = None,
    sheet: options.SheetName = None,
) -> None:
    """Compare methods on a table, and recommend one."""
    from shrinkage.tables.output import check_outputs

    check_outputs([report], [file])
    with progress("Comparing") as advance:
        from shrinkage.tables import comparison

        result = comparison.compare(
            file, target, methods=methods or comparison.USUAL_METHODS, folds=folds, rule=rule,
            seed=seed, progress=advance, exclude=exclude, keep=keep, categorical=categorical,
            weights=weights, group=group, degree=degree, decimal=decimal, dates=dates, sheet=sheet,
        )  # fmt: skip
        if report:
            result.report(report)
    show(result, as_json)
