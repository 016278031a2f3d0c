"""`shrinkage trust`."""

from typing import Annotated

from typer import Option

from shrinkage.cli import options
from shrinkage.cli.console import progress, show


def trust(
    file: options.File,
    target: options.Target,
    exclude: options.Exclude = None,
    categorical: options.Categorical = None,
    weights: options.Weights = None,
    group: options.Group = None,
    degree: options.Degree = 1,
    folds: options.Folds = None,
    rule: options.Rule = "min",
    samples: Annotated[int, Option(help="How many half-samples.", metavar="COUNT")] = 100,
    seed: options.Seed = 0,
    report: options.Report = None,
    as_json: options.AsJson = False,
    decimal: options.Decimal = None,
    dates: options.Dates = None,
    sheet: options.SheetName = None,
) -> None:
    """Say which of the lasso's variables can be believed."""
    from shrinkage.tables.output import check_outputs

    check_outputs([report], [file])
    with progress("Resampling") as advance:
        from shrinkage.tables.trust import trust as judge

        result = judge(
            file, target, exclude=exclude, categorical=categorical, weights=weights, group=group,
            degree=degree, folds=folds, rule=rule, samples=samples, seed=seed, decimal=decimal,
            dates=dates, sheet=sheet, progress=advance,
        )  # fmt: skip
        if report:
            result.report(report)
    show(result, as_json)
