"""The command line: verbs and options. Heavy modules load only once a verb runs."""

import json
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shrinkage.errors import InputError

if TYPE_CHECKING:
    from shrinkage.tables.reading import NumericTable

app = typer.Typer(
    help="Exact sparse linear regression, with a certificate of optimality.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


@app.command()
def fit(
    file: Annotated[Path, typer.Argument(help="A CSV file of numbers, with a header line.")],
    target: Annotated[str, typer.Option(help="The column to predict.", metavar="COLUMN")],
    as_json: AsJson = False,
) -> None:
    """Fit a cross-validated lasso to a CSV file."""
    from shrinkage.tables.reading import read_numeric_table

    _fit_and_print(lambda: read_numeric_table(file, target.strip()), target.strip(), as_json)


@app.command()
def demo(as_json: AsJson = False) -> None:
    """Fit a cross-validated lasso to the diabetes data."""
    from shrinkage.tables.demo import diabetes_table

    _fit_and_print(diabetes_table, "progression", as_json)


def _fit_and_print(read: Callable[[], "NumericTable"], target: str, as_json: bool) -> None:
    from shrinkage.report.terminal import print_table
    from shrinkage.results.base import printable
    from shrinkage.tables.fitting import fit_numeric_table

    try:
        with warnings.catch_warnings(record=True) as caught:
            result = fit_numeric_table(read(), target)
    except InputError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        raise typer.Exit(1) from None
    for warning in caught:
        print(f"warning: {printable(str(warning.message))}", file=sys.stderr)
    if as_json:
        print(json.dumps(result.as_dict(), indent=2))
    else:
        print_table(result.table())
