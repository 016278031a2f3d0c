"""One line that shows a long run's progress."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_PATIENCE, _REFRESH = 2.0, 0.2  # Seconds.


def _someone_is_watching() -> bool:
    return sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)


@contextmanager
def progress_line(wanted: bool | None) -> Iterator[Callable[[str], None]]:
    """Yields a function that shows its text. With None, only a long run that is watched does."""
    start = time.monotonic()
    shown = _someone_is_watching() if wanted is None else wanted
    due, width = start + (_PATIENCE if wanted is None else 0), 0

    def report(text: str) -> None:
        nonlocal due, width
        if shown and (now := time.monotonic()) >= due:
            line = f"Robust PCA, {now - start:.0f} s: {text}".ljust(width)
            due, width = now + _REFRESH, len(line)
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    try:
        yield report
    finally:
        if width:
            print(f"\r{' ' * width}\r", end="", file=sys.stderr, flush=True)
