"""Write files whole or not at all, never over an input, and with users' text kept as text."""

import contextlib
import csv
import io
import itertools
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from shrinkage.errors import InputError
from shrinkage.tables.folders import files_of

FileName = str | os.PathLike[str]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def check_outputs(outputs: Iterable[FileName | None], inputs: Iterable[Any]) -> None:
    """Refuse, before any work, outputs that cannot be written or that would destroy a file.

    An input may be a folder, or "-" for standard input. Those that are no paths are ignored.
    """
    files = [Path(output) for output in outputs if output is not None]
    named = [source for source in inputs if isinstance(source, str | os.PathLike)]
    sources = {_identity(table) for source in named for table in files_of(source)}
    for file in files:
        if file.is_file() and _identity(file.absolute()) in sources:
            raise InputError(f"{file} is an input, and would be overwritten. Choose another name.")
        if file.is_dir():
            raise InputError(f"{file} is a folder. Give the name of a file.")
        if not file.parent.is_dir():
            raise InputError(f"Cannot write {file}: there is no folder {file.parent}. Create it.")
    for one, other in itertools.combinations(files, 2):
        if one.resolve() == other.resolve():
            raise InputError(f"Two outputs are both named {one}. Give each its own name.")


def _identity(source: FileName) -> tuple[int, int] | None:
    """What links to one file share."""
    try:
        status = os.stat(0 if os.fspath(source) == "-" else source)
    except OSError:
        return None
    return status.st_dev, status.st_ino


@contextlib.contextmanager
def replacing(file: FileName) -> Iterator[Path]:
    """A path to write to, with the same suffix, that takes the place of `file` on success."""
    try:
        if os.path.exists(file) and not os.path.isfile(file):  # A pipe or device stays in place.
            yield Path(file)
            return
        target = Path(file).resolve()
        draft = target.with_name(f".draft-{secrets.token_hex(6)}{target.suffix}")
        try:
            yield draft
            with open(draft, "rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror or error}.") from None


def write_text(file: FileName, text: str) -> None:
    with replacing(file) as draft:
        draft.write_bytes(text.encode("utf-8", "backslashreplace"))


def inert(text: str) -> str:
    """A cell that no spreadsheet runs as a formula, and no terminal obeys."""
    from shrinkage.results.base import printable

    return "'" * text.lstrip(" ").startswith(_FORMULA_STARTS) + printable(text)


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    """Rows as CSV. Strings are made inert, floats keep every digit, and None is left empty."""
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(
        [inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return out.getvalue()
