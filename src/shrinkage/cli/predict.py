"""`shrinkage predict`."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from shrinkage.cli import options
from shrinkage.cli.console import cleaning_up_if_terminated, progress

_MOST_BYTES_UNSPOOLED = 2**24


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
    scheduler: options.Scheduler = None,
) -> None:
    """Write a saved model's prediction for each row, as CSV."""
    from shrinkage.tables.output import check_outputs, replacing

    check_outputs([out], [model, file])
    # Nothing is written until every row has been read. The spool has no name to leave behind.
    beside = str(out.parent) if out and (out.is_file() or not out.exists()) else None
    with tempfile.SpooledTemporaryFile(_MOST_BYTES_UNSPOOLED, dir=beside) as spool:
        with progress("Predicting") as advance:
            from shrinkage.tables.predicting import write_predictions
            from shrinkage.tables.reading import Dialect
            from shrinkage.tables.saved import load

            dialect = Dialect(decimal, dates, sheet)
            write_predictions(load(model), file, dialect, copy or [], spool, scheduler, advance)
        spool.seek(0)
        if out:
            with cleaning_up_if_terminated(), replacing(out) as draft, draft.open("wb") as stream:
                shutil.copyfileobj(spool, stream)
        else:
            shutil.copyfileobj(spool, sys.stdout.buffer)
            sys.stdout.flush()
