"""A result's table for the command line."""

from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as RichTable
from rich.text import Text

from shrinkage.results.base import Table, printable


def print_table(table: Table) -> None:
    console = Console()

    def text(cell: str) -> Text:
        shown = printable(cell).encode(console.encoding, "backslashreplace")
        return Text(shown.decode(console.encoding))  # Text is never read as markup.

    label, *figures = map(text, table.header)
    columns = [Column(label, overflow="fold"), *(Column(f, justify="right") for f in figures)]
    grid = RichTable(*columns, box=box.SIMPLE_HEAD)
    for row in table.rows:
        grid.add_row(*map(text, row))
    console.print(text(table.title), style="bold", soft_wrap=True)
    console.print(grid)
    for note in table.notes:
        console.print(text(note), soft_wrap=True)
