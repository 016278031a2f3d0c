"""`shrinkage decompose`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from shrinkage.cli import options
from shrinkage.cli.console import progress, show


def decompose(
    file: Annotated[
        Path, Argument(help="A table, a .npy file, a folder of images or a video.", metavar="FILE")
    ],
    out: Annotated[Path, Option(help="The folder to write to.", metavar="FOLDER")],
    rank: Annotated[int | None, Option(help="The rank, if you know it.", metavar="NUMBER")] = None,
    delta: Annotated[
        float | None,
        Option(help="Solve the convex problem, with noise of this norm.", metavar="NUMBER"),
    ] = None,
    sparsity_weight: Annotated[
        float | None, Option(help="The cost of outliers, lambda.", metavar="NUMBER")
    ] = None,
    tol: Annotated[float, Option(help="The duality gap to prove.", metavar="NUMBER")] = 1e-4,
    top: Annotated[int, Option(help="How many outliers to list.", min=0, metavar="NUMBER")] = 100,
    standardize: Annotated[
        bool | None,
        Option(help="Put a table's columns on one scale. By default, only if their units differ."),
    ] = None,
    header: Annotated[
        bool | None, Option(help="Whether the first row holds names, if that is in doubt.")
    ] = None,
    decimal: options.Decimal = None,
    sheet: options.SheetName = None,
    width: Annotated[
        int | None, Option(help="Shrink pictures to this width.", min=2, metavar="PIXELS")
    ] = None,
    frames: Annotated[
        int | None, Option(help="Use only the first so many pictures.", min=2, metavar="NUMBER")
    ] = None,
    grey: Annotated[bool, Option("--grey", help="Drop the colour of pictures.")] = False,
    report: options.Report = None,
    as_json: options.AsJson = False,
) -> None:
    """Split a matrix into low rank, outliers and noise, by Robust PCA."""
    with progress("Reading"):
        from shrinkage.tables.decompose import PictureOptions, TableOptions, open_source, split

        source = open_source(
            file, TableOptions(header, decimal, sheet), PictureOptions(width, frames, grey)
        )
        source.prepare(out, report)
    result = split(source, standardize, rank, delta, sparsity_weight, tol, top)
    with progress("Writing"):
        result.write(out, report)
    show(result, as_json)
