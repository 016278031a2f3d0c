"""The one way that a Python call is timed, for shrinkage and its peers alike."""

import statistics
import time

SECONDS_TO_REPEAT = 1.5
SECONDS_TO_RUN_ONCE = 3.0
_LONGER_THAN_COMPILING = 20.0


def timed(call):
    """The median seconds of warm calls, and the answer. A call of over 3 s is timed once."""
    time.sleep(0.3)  # Lets the last contestant's BLAS threads stop spinning.
    start = time.perf_counter()
    answer = call()
    first = time.perf_counter() - start
    times = [first] if first > SECONDS_TO_RUN_ONCE else []
    while first <= SECONDS_TO_RUN_ONCE and (len(times) < 3 or sum(times) < SECONDS_TO_REPEAT):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times), answer


def warm(function, *arguments, **options):
    """`timed`, after a call that may compile. Compiling is measured in the start-up section."""
    function(*arguments, **options)
    return timed(lambda: function(*arguments, **options))


def milliseconds(seconds):
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def quickly(call):
    """The least seconds of a few warm calls, for sweeps of very many cases."""
    times = []
    while len(times) < 2 or (sum(times[1:]) < 0.15 and len(times) < 30):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
        if times[-1] > _LONGER_THAN_COMPILING:
            break
    return min(times)
