"""The sizes past which a table is refused at once, before memory runs out."""

import os

from shrinkage.errors import InputError

MOST_TERMS = 1_000_000
_MOST_BYTES = 2**36


def room() -> int:
    """The most bytes that a file's text, or its encoded matrix, may take: a quarter of memory.

    A fit holds the cells, the matrix and a copy for each fold in progress.
    """
    if not hasattr(os, "sysconf"):
        return _MOST_BYTES // 4
    return min(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 4, _MOST_BYTES)


def require_room(size: float, what: str, remedy: str = "Use fewer rows or columns.") -> None:
    if size > room():
        raise InputError(
            f"{what} needs over {size / 1e9:,.1f} GB, and the limit here is {room() / 1e9:,.1f} GB "
            f"(a quarter of memory). {remedy}"
        )
