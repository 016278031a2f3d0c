"""Who does the work on a table's pieces: threads here, or a Dask cluster."""

import contextlib
import functools
import logging
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, NamedTuple

from shrinkage.errors import InputError

_MOST_THREADS = 4  # Polars spreads each piece over all cores, and each thread holds a piece.
_SECONDS_TO_CONNECT, _SECONDS_FOR_A_WORKER = 5, 30


class Workers(NamedTuple):
    """submit: starts a task, and gives its future.
    width: how many tasks may be under way, which bounds the memory.
    """

    submit: Callable[[Callable[[], Any]], Any]
    width: int

    def run(self, tasks: Iterable[Callable[[], Any]]) -> Iterator[Any]:
        """The results, in order."""
        pending: deque[Any] = deque()
        for task in tasks:
            pending.append(self.submit(task))
            if len(pending) > self.width:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def workers_at(scheduler: str | None) -> contextlib.AbstractContextManager[Workers]:
    return _threads() if scheduler is None else _cluster(scheduler)


@contextlib.contextmanager
def _threads() -> Iterator[Workers]:
    import polars

    count = min(polars.thread_pool_size(), _MOST_THREADS)
    pool = ThreadPoolExecutor(count, "shrinkage-read")
    try:
        yield Workers(pool.submit, count)
    finally:
        pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def _cluster(address: str) -> Iterator[Workers]:
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask. Run: pip install dask distributed") from None
    if not (isinstance(address, str) and address.strip()):  # Dask would start a cluster of its own.
        raise InputError(
            f"The scheduler must be an address such as tcp://host:8786, not {address!r}."
        )
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({_gist(error)}). Check the address, or leave "
            "--scheduler out to work on this machine."
        ) from None
    # The last two are how a machine that lacks this package fails.
    failures = (
        distributed.KilledWorker, distributed.comm.CommClosedError, CancelledError, TimeoutError,
        ImportError, RuntimeError,
    )  # fmt: skip
    with _quiet_client(), contextlib.closing(client):
        try:
            client.wait_for_workers(1, _SECONDS_FOR_A_WORKER)
            submit = functools.partial(client.submit, pure=False)
            yield Workers(submit, 2 * sum(client.nthreads().values()))
        except failures as error:
            raise InputError(
                f"The cluster at {address} failed ({_gist(error)}). Check that it has workers, "
                "with enough memory, and that all its machines have this version of shrinkage."
            ) from None


@contextlib.contextmanager
def _quiet_client() -> Iterator[None]:
    """A failure gets one line of ours. And a piece of a compressed file is large on purpose."""
    logger = logging.getLogger("distributed.client")
    disabled, logger.disabled = logger.disabled, True
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            yield
    finally:
        logger.disabled = disabled


def _gist(error: BaseException) -> str:
    return str(error).partition("\n")[0][:200].rstrip(".") or type(error).__name__
