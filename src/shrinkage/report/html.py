"""A result's table for notebooks."""

from collections.abc import Sequence
from html import escape

from shrinkage.results.base import Table


def table_html(table: Table) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(row(cells, "td") for cells in table.rows)
    notes = "".join(f"<p>{escape(note)}</p>" for note in table.notes)
    # The classes stop notebooks from reading dollar signs in column names as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(table.title)}</b></p>'
        f"<table><thead>{row(table.header, 'th')}</thead><tbody>{body}</tbody></table>{notes}</div>"
    )
