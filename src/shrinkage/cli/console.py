"""What every verb shares: results on standard output; progress and messages on standard error."""

import contextlib
import json
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import typer
from typer.core import TyperGroup

from shrinkage.errors import InputError

_SECONDS_BEFORE_A_BAR = 0.5


class Verbs(TyperGroup):
    """Turns each mistake and each warning into one line."""

    def main(self, args: Sequence[str] | None = None, *more: Any, **options: Any) -> Any:
        if not (sys.argv[1:] if args is None else args):
            args = ["--help"]
        options["standalone_mode"] = False
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("ignore", DeprecationWarning)  # Those are for programmers.
            try:
                status = super().main(args, *more, **options)
            except typer.TyperException as error:
                words = getattr(error, "format_message", error.__str__)().split()
                status = _fail(f"{' '.join(words)} See --help.", 2)
            except InputError as error:
                status = _fail(str(error))
            except OSError as error:
                status = _fail(f"{error.filename or 'Input or output'}: {error.strerror or error}.")
            except MemoryError:
                status = _fail("Memory ran out. Use fewer rows or columns.")
        if not status:
            for message in dict.fromkeys(str(warning.message) for warning in caught):
                say(f"warning: {message}")
        sys.exit(status or 0)


def _fail(message: str, status: int = 1) -> int:
    say(f"error: {message}")
    return status


def say(message: str) -> None:
    """One line on standard error."""
    from shrinkage.results.base import printable

    print(printable(message), file=sys.stderr)


def show(result: Any, as_json: bool) -> None:
    """Print a result that has `as_dict` and `table`."""
    if as_json:
        # JSON has no NaN or infinity, so they become null.
        finite = json.loads(json.dumps(result.as_dict()), parse_constant=lambda _: None)
        print(json.dumps(finite, indent=2))
    else:
        from shrinkage.report.terminal import print_table

        print_table(result.table())
    sys.stdout.flush()


@contextlib.contextmanager
def cleaning_up_if_terminated() -> Iterator[None]:
    """Let SIGTERM unwind the stack, as Ctrl-C does, so that a draft is removed."""
    usual = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual)


@contextlib.contextmanager
def progress(task: str) -> Iterator[Callable[[float, float | None], None]]:
    """A bar for work that proves long, on a terminal only.

    It yields a function of (done, total) that any thread may call. Until then the bar only pulses.
    """
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    job = bar.add_task(task, total=None)
    timer = threading.Timer(_SECONDS_BEFORE_A_BAR, bar.start)
    timer.start()
    try:
        yield lambda done, total: bar.update(job, completed=done, total=total)
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()
