"""The files of a folder that together are one table."""

import os
import re
from pathlib import Path
from typing import NoReturn
from urllib.parse import unquote

# What other programs and this one leave beside the data. Every other file must be a table.
_ASIDES = ("readme*", "license*", "*.md", "*.json", "*.html", "*.crc", "thumbs.db", "desktop.ini")
_HIDDEN = (".", "_", "~$")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def files_of(source: str | os.PathLike[str]) -> list[str]:
    """The file itself, or those under a folder, with part-2 before part-10."""
    name = os.path.expanduser(source)
    if name == "-" or not os.path.isdir(name):
        return [name]
    found = []
    for folder, folders, files in os.walk(name, onerror=_raise, followlinks=True):
        folders[:] = [inner for inner in folders if not inner.startswith(_HIDDEN)]
        found += [os.path.join(folder, file) for file in files if _is_data(file)]
    return sorted(found, key=lambda file: (re.sub(r"\d+", lambda n: n[0].zfill(40), file), file))


def _raise(error: OSError) -> NoReturn:
    raise error


def _is_data(file: str) -> bool:
    return not (file.startswith(_HIDDEN) or any(map(Path(file.lower()).match, _ASIDES)))


def partition_cells(file: str, source: str) -> dict[str, str | None]:
    """The columns that folders such as year=2024 give to the files within them."""
    pairs = [part.partition("=") for part in Path(os.path.relpath(file, source)).parts[:-1]]
    return {unquote(k): None if v == _NO_PARTITION else unquote(v) for k, sign, v in pairs if sign}
