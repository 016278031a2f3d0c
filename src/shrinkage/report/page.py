"""One self-contained HTML page: findings in words, then sections of figures and tables."""

import base64
import contextlib
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from importlib import resources
from typing import Any, NamedTuple

from shrinkage import __version__
from shrinkage.report.terminal import text_columns
from shrinkage.results.base import Table, printable

# Text stays text in the pictures, so the browser's fonts show every script.
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "shrinkage",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


class Figure(NamedTuple):
    """draw: takes matplotlib axes, or an array of them if there are several `panels`.
    size: in inches. The page is 8.4 wide.
    """

    draw: Callable[[Any], Any]
    caption: str
    size: tuple[float, float] = (8.4, 4.2)
    panels: int = 1


class Section(NamedTuple):
    """Its parts are paragraphs, tables and figures, in any order."""

    heading: str
    parts: Sequence[str | Table | Figure]


def render(title: str, findings: Sequence[str], sections: Sequence[Section]) -> str:
    """The page. Every string is escaped, so users' names may appear anywhere."""
    import jinja2

    pages = jinja2.Environment(
        autoescape=True,
        finalize=lambda value: printable(str(value)),
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters["picture"] = _data_address
    pages.filters["text_columns"] = text_columns
    pages.tests["figure"] = lambda part: isinstance(part, Figure)
    template = resources.files("shrinkage.report").joinpath("page.html").read_text("utf-8")
    return pages.from_string(template).render(
        title=title, findings=findings, sections=sections, version=__version__
    )


def picture(figure: Figure, kind: str = "png") -> bytes:
    """The figure as the bytes of a file. It needs no display, and leaves pyplot alone."""
    from matplotlib.figure import Figure as Canvas

    out = io.BytesIO()
    with _page_style():
        canvas = Canvas(figure.size, layout="constrained")
        figure.draw(canvas.subplots(1, figure.panels))
        canvas.savefig(
            out, format=kind, dpi=150, metadata={"Date": None} if kind == "svg" else None
        )
    return out.getvalue()


@contextlib.contextmanager
def _page_style() -> Iterator[None]:
    import matplotlib

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def _data_address(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(picture(figure, "svg")).decode()
