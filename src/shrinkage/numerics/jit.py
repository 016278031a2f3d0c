"""The one way that kernels are compiled: serial, without the GIL, and cached on disk."""

import hashlib
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Reductions vectorise only if they may be reordered. NaN and infinity keep their meaning.
_OPTIONS = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def _kernel_digest() -> str:
    digest = hashlib.sha256()
    for file in sorted(Path(__file__).parent.parent.rglob("*.py")):
        source = file.read_bytes()
        if (
            file.parent.name in ("numerics", "optimality")
            or file.name == "certificate.py"
            or b"numerics.jit" in source
        ):
            digest.update(source)
    return digest.hexdigest()[:12]


_DIGEST = _kernel_digest()


class _Compiling(event.Listener):
    """Adds up the time during which any thread compiles or loads a kernel."""

    def __init__(self) -> None:
        self._lock, self._depth, self._since, self.seconds = threading.Lock(), 0, 0.0, 0.0

    def on_start(self, _: Any) -> None:
        with self._lock:
            self._since = self._since if self._depth else time.monotonic()
            self._depth += 1

    def on_end(self, _: Any) -> None:
        with self._lock:
            self.seconds += time.monotonic() - self._since if self._depth == 1 else 0.0
            self._depth = max(self._depth - 1, 0)

    def clock(self) -> float:
        return (self._since if self._depth else time.monotonic()) - self.seconds


_compiling = _Compiling()
event.register("numba:compiler_lock", _compiling)
# Seconds for time limits. It stands still while compiling, so a first call proves what others do.
clock = _compiling.clock


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls."""
    # numba names a cache file after the function, and misses a change to a callee in another file.
    function.__qualname__ += f"_{_DIGEST}"
    try:
        return cast(_Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No cache folder is writable.
        return cast(_Function, numba.njit(**_OPTIONS)(function))


def subroutine(function: _Function) -> _Function:
    """Compile a function that only kernels call. It is cached as part of them.

    It may not allocate or return arrays, which spares it the counting of references.
    """
    return cast(
        _Function,
        numba.njit(no_cpython_wrapper=True, forceinline=True, _nrt=False, **_OPTIONS)(function),
    )


def large_subroutine(function: _Function) -> _Function:
    """A `subroutine` that is not copied into each caller, which would slow compiling."""
    return cast(_Function, numba.njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function))
