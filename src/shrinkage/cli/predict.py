"""`shrinkage predict`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from shrinkage.cli import options
from shrinkage.cli.console import progress


def predict(
    model: Annotated[Path, Argument(help="A model that fit --save wrote.", metavar="MODEL")],
    file: options.File,
    out: Annotated[
        Path | None, Option(help="Write here, not to standard output.", metavar="FILE")
    ] = None,
    copy: Annotated[
        list[str] | None,
        Option(help="Columns to copy beside the predictions, such as a key.", metavar="COLUMNS"),
    ] = None,
    decimal: options.Decimal = None,
    dates: options.Dates = None,
    sheet: options.SheetName = None,
) -> None:
    """Write a saved model's prediction for each row, as CSV."""
    from shrinkage.tables.output import check_outputs, write_text

    check_outputs([out], [model, file])
    with progress("Predicting"):
        from shrinkage.tables.reading import Dialect
        from shrinkage.tables.saved import load

        text = load(model).predictions_csv(file, Dialect(decimal, dates, sheet), copy or [])
    if out:
        write_text(out, text)
    else:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
