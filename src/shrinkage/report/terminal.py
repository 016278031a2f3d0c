"""A result's table for the command line."""

import re
import sys

from shrinkage.results.base import Table, printable

_FIGURE = re.compile(r"[-+±<>≤≥~ ]*(\d|\.\d|nan$|inf$|$)")


def text_columns(table: Table) -> list[bool]:
    """Which columns hold words, and so align on the left."""
    return [
        place == 0 or not all(_FIGURE.match(row[place]) for row in table.rows)
        for place in range(len(table.header))
    ]


def encodable(text: str, encoding: str | None) -> str:
    return text.encode(encoding or "utf-8", "backslashreplace").decode(encoding or "utf-8")


def print_table(table: Table) -> None:
    """On a terminal the table is fitted to the window. Elsewhere no line is ever folded."""
    if not sys.stdout.isatty():
        print(encodable(str(table), sys.stdout.encoding))
        return
    from rich import box
    from rich.console import Console
    from rich.table import Column
    from rich.table import Table as RichTable
    from rich.text import Text

    console = Console()

    def text(cell: str) -> Text:
        return Text(encodable(printable(cell), console.encoding))  # Never read as markup.

    columns = [
        Column(text(name), overflow="fold", justify="left" if words else "right")
        for name, words in zip(table.header, text_columns(table), strict=True)
    ]
    grid = RichTable(*columns, box=box.SIMPLE_HEAD)
    for row in table.rows:
        grid.add_row(*map(text, row))
    console.print(text(table.title), style="bold", soft_wrap=True)
    console.print(grid)
    for note in table.notes:
        console.print(text(note), soft_wrap=True)
