"""The sizes past which a table is refused at once, before memory runs out."""

import functools
import os
from pathlib import Path

from shrinkage.errors import InputError

MOST_TERMS = 1_000_000
FEWER = "Use fewer rows or columns."
# A larger table is read piece by piece. A smaller one is read whole, which takes one pass.
MOST_BYTES_READ_WHOLE = 2**29
_MOST_BYTES = 2**36
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@functools.cache
def room() -> int:
    """The most bytes that a file's text, or its encoded matrix, may take: a quarter of memory.

    A fit holds the cells, the matrix and a copy for each fold in progress.
    """
    if not hasattr(os, "sysconf"):
        return _MOST_BYTES // 4
    stated = [Path(f).read_text().strip() for f in _CONTAINER_LIMITS if os.access(f, os.R_OK)]
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min(physical, 4 * _MOST_BYTES, *map(int, filter(str.isdigit, stated))) // 4


def most_read_whole() -> int:
    return min(MOST_BYTES_READ_WHOLE, room() // 2)


def require_room(size: float, what: str, remedy: str = FEWER) -> None:
    if size > room():
        raise InputError(
            f"{what} needs over {size / 1e9:,.1f} GB, and the limit here is {room() / 1e9:,.1f} GB "
            f"(a quarter of memory). {remedy}"
        )
