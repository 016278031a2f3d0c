"""Who uses the cores: our own threads on serial kernels, or BLAS, and never both at once.

Threaded BLAS is many times slower on small products when another process holds a core, and NumPy
and SciPy each bring a pool that spins against the other. So solvers run BLAS on one thread and
split large jobs themselves. Only large factorisations get BLAS's threads back.
"""

import functools
import itertools
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

from threadpoolctl import ThreadpoolController

from shrinkage.numerics.arrays import spans

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_Arguments = ParamSpec("_Arguments")

# Nominal speeds of one core. They only rank methods against each other.
SECONDS_PER_FLOP = 2e-11
SECONDS_PER_ENTRY = 3e-10
_SECONDS_WORTH_A_THREAD = 1.5e-4
_SECONDS_WORTH_BLAS_THREADS = 0.1  # They then spin for about this long, in our threads' way.
_CPUS = os.cpu_count() or 1


class _ThreadState(threading.local):
    limits_blas = False
    cancelled: threading.Event | None = None  # Set while the thread works on a parallel map.


class _Cores:
    """The process's helper threads, and the threads that want BLAS serial."""

    def __init__(self) -> None:
        self.libraries: list[Any] | None = None
        self.original_limits: list[int] = []
        self._releasable: set[Any] = set()
        self.limited = False
        self.start_afresh()

    def start_afresh(self) -> None:
        self.lock = threading.Lock()
        self.pool = ThreadPoolExecutor(_CPUS + 2, "shrinkage")
        self.holders: set[int] = set()
        self.release_blas()

    # Both can be repeated, so that the next call mends whatever a Ctrl-C cut short.

    def limit_blas(self) -> None:
        with self.lock:
            self.holders.add(threading.get_ident())
            if self.libraries is None:
                import scipy.linalg  # noqa: F401  Loads SciPy's BLAS, so that it is found.

                self.libraries = ThreadpoolController().select(user_api="blas").lib_controllers
                kinds = set(map(type, self.libraries))
                self._releasable = {k for k in kinds if hasattr(k, "clear_controlling_thread")}
            if not self.limited:
                self.original_limits = [library.get_num_threads() for library in self.libraries]
                self.limited = True
            self._set_limits([1] * len(self.libraries))

    def release_blas(self) -> None:
        with self.lock:
            self.holders.discard(threading.get_ident())
            if self.limited and not self.holders:
                self._set_limits(self.original_limits)
                self.limited = False

    def _set_limits(self, limits: list[int]) -> None:
        for library, limit in zip(self.libraries or (), limits, strict=True):
            library.set_num_threads(limit)
        # Newer threadpoolctl ignores other threads until the last that set a limit lets go.
        for kind in self._releasable:
            kind.clear_controlling_thread()


_state = _ThreadState()
_cores = _Cores()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_cores.start_afresh)


def serial_blas(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Run the decorated function with BLAS on one thread."""

    @functools.wraps(function)
    def limited(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        if _state.limits_blas or _state.cancelled is not None:
            return function(*arguments, **options)
        try:
            _state.limits_blas = True
            _cores.limit_blas()
            return function(*arguments, **options)
        except SystemError as error:
            # numba reports a Ctrl-C that lands while it is returning arrays as a fault of its own.
            cause: BaseException | None = error
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            if isinstance(cause, KeyboardInterrupt):
                raise cause from None
            raise
        finally:
            _state.limits_blas = False
            _cores.release_blas()

    return limited


def thread_count(seconds: float = float("inf")) -> int:
    """How many threads a job of that length should use. It follows the user's limit on BLAS."""
    if seconds < 2 * _SECONDS_WORTH_A_THREAD or _state.cancelled is not None:
        return 1
    allowed = min(_cores.original_limits, default=_CPUS)
    return int(min(allowed, seconds / _SECONDS_WORTH_A_THREAD))


def stop_if_cancelled() -> None:
    """Long loops call this, so that Ctrl-C also ends the work on helper threads."""
    if _state.cancelled is not None and _state.cancelled.is_set():
        raise CancelledError


@serial_blas
def parallel_map(
    function: Callable[[_Item], _Result], items: Sequence[_Item], threads: int
) -> list[_Result]:
    """`function` of each item, in order. The caller works too, and nested maps are serial."""
    results: list[Any] = [None] * len(items)
    tickets = itertools.count()

    def work() -> None:
        while (index := next(tickets)) < len(items):
            stop_if_cancelled()
            results[index] = function(items[index])

    threads = min(threads, len(items))
    if threads <= 1 or _state.cancelled is not None:
        work()
        return results

    cancelled = threading.Event()
    failures: list[BaseException] = []

    def work_until_failure() -> None:
        _state.cancelled = cancelled
        try:
            work()
        except BaseException as failure:
            failures.append(failure)
            cancelled.set()
        finally:
            _state.cancelled = None

    helpers = [_cores.pool.submit(work_until_failure) for _ in range(threads - 1)]
    try:
        work_until_failure()
        for helper in helpers:
            if not failures and not helper.cancel():
                helper.result()
    finally:
        cancelled.set()
    if failures:
        raise failures[0]
    # A helper that never started stays in the pool's queue, and must not keep large arrays alive.
    finished, results, function = results, [], None  # type: ignore[assignment]
    return finished


def parallel_spans(
    function: Callable[[slice], _Result], length: int, seconds: float
) -> list[_Result]:
    """`function` of consecutive slices of range(length), a job of about `seconds` in all."""
    threads = thread_count(seconds)
    if threads == 1 and seconds < 0.1:
        return [function(slice(0, length))]
    pieces = threads * (1 + int(seconds * 10 / threads))  # Short enough for Ctrl-C.
    return parallel_map(function, spans(length, max(1, -(-length // pieces))), threads)


def large_call(function: Callable[[], _Result], flops: float) -> _Result:
    """Run one BLAS or LAPACK call on every core if that pays, and keep Ctrl-C responsive."""
    stop_if_cancelled()
    seconds = flops * SECONDS_PER_FLOP
    in_parallel = _state.cancelled is not None
    hears_ctrl_c = threading.current_thread() is threading.main_thread()
    if seconds < _SECONDS_WORTH_BLAS_THREADS or (in_parallel and not hears_ctrl_c):
        return function()
    frees_blas = _state.limits_blas and not in_parallel
    try:
        if frees_blas:
            _cores.release_blas()
        return _cores.pool.submit(function).result()
    finally:
        if frees_blas:
            _cores.limit_blas()
