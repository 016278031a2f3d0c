"""Gram matrices and QR factors of a tall matrix that is only ever seen a band of rows at a time."""

import functools
from collections.abc import Callable

import numpy as np

from shrinkage.numerics.arrays import Floats, spans
from shrinkage.numerics.threads import SECONDS_PER_FLOP, large_call, parallel_map, thread_count

Band = Callable[[slice], Floats]
BLOCK_ENTRIES = 2**19  # A copied block stays in the outer cache.
_FLOPS_A_CALL = 8e9  # Short enough for Ctrl-C.


def gram_of_bands(band: Band, length: int, width: int, copies: bool = True) -> Floats:
    """Σ BᵀB. Bands that are views, not `copies`, can be taller."""
    height = max(512, BLOCK_ENTRIES // width if copies else int(_FLOPS_A_CALL / width**2))
    if length <= height and length * width**2 < 2e7:
        whole = band(slice(None))
        return whole.T @ whole
    wanted = thread_count(length * width**2 * SECONDS_PER_FLOP)
    # Each thread needs its own sum. When that is too much memory, BLAS splits the work instead.
    threads = min(wanted, length, max(1, max(length * width // 12, 2**22) // width**2))
    bands = spans(length, -(-length // (threads * -(-length // (height * threads)))))

    def gram(span: slice) -> Floats:
        rows = band(span)
        return large_call(lambda: rows.T @ rows, len(rows) * width**2)

    def add_up(first: int) -> Floats:
        return functools.reduce(np.ndarray.__iadd__, map(gram, bands[first::threads]))

    threads = min(threads, len(bands))
    return functools.reduce(np.ndarray.__iadd__, parallel_map(add_up, range(threads), threads))


def triangle_of_bands(band: Band, length: int, width: int) -> Floats:
    """R, from the R of each band stacked on the R so far."""
    bands = spans(length, max(4 * width, BLOCK_ENTRIES // width))
    threads = min(len(bands), thread_count(2 * length * width**2 * SECONDS_PER_FLOP))

    def triangle(*parts: Floats) -> Floats:
        stacked = np.vstack(parts)
        return np.asarray(large_call(lambda: np.linalg.qr(stacked, "r"), 2 * stacked.size * width))

    def reduce(first: int) -> Floats:
        upper = np.empty((0, width))
        for span in bands[first::threads]:
            upper = triangle(upper, band(span))
        return upper

    uppers = parallel_map(reduce, range(threads), threads)
    return uppers[0] if threads == 1 else triangle(*uppers)
