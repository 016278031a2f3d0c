"""The arguments and options that several verbs share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

File = Annotated[
    str,
    Argument(
        help="CSV or TSV (also gzipped), Parquet, xlsx, or a folder of them; - is standard input.",
        metavar="FILE",
    ),
]
Target = Annotated[str, Option(help="The column to predict.", metavar="COLUMN")]
Exclude = Annotated[
    list[str] | None,
    Option(help="Columns to leave out. Repeat it, or use commas.", metavar="COLUMNS"),
]
Keep = Annotated[
    list[str] | None, Option(help="Columns that stay in the model, unpenalised.", metavar="COLUMNS")
]
Categorical = Annotated[
    list[str] | None,
    Option(help="Columns whose cells are levels, whatever they look like.", metavar="COLUMNS"),
]
Weights = Annotated[
    str | None, Option(help="Weights, which act as repeated rows.", metavar="COLUMN")
]
Group = Annotated[
    str | None, Option(help="Rows that share its value share a fold.", metavar="COLUMN")
]
Degree = Annotated[int, Option(help="2 adds squares and interactions.", metavar="1|2")]
Folds = Annotated[
    int | None, Option(help="Folds of cross-validation.  [default: 10]", metavar="COUNT")
]
Seed = Annotated[int, Option(help="The seed of the random choices.", metavar="NUMBER")]
Decimal = Annotated[
    str | None, Option(help="The decimal mark, if the file leaves it in doubt.", metavar=".|,")
]
Dates = Annotated[
    str | None,
    Option(help="Day or month first, if the file leaves it in doubt.", metavar="dmy|mdy"),
]
SheetName = Annotated[str | None, Option(help="The sheet of a workbook.", metavar="NAME")]
Scheduler = Annotated[
    str | None, Option(help="Read the files on this running Dask cluster.", metavar="ADDRESS")
]
Report = Annotated[Path | None, Option(help="Write a report as one HTML page.", metavar="FILE")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Rule = Annotated[
    str,
    Option(help="The least error, or the simplest model within one SE of it.", metavar="min|1se"),
]
