"""Arrays that live on a device, such as PyTorch's and CuPy's, reached through the array API."""

from typing import Any

import numpy as np

from shrinkage.numerics.arrays import spans

_CACHED_ENTRIES = 2**16
_MOST_ENTRIES = 2**25


def is_on_device(array: Any) -> bool:
    """Whether it is an array of another library that we can compute with where it is."""
    if isinstance(array, np.ndarray) or not hasattr(array, "__dlpack__"):
        return False
    import array_api_compat as compat

    return compat.is_array_api_obj(array) and compat.is_writeable_array(array)


def namespace(array: Any) -> Any:
    if isinstance(array, np.ndarray):
        return np
    import array_api_compat as compat

    return compat.array_namespace(array)


def detached(array: Any) -> Any:
    """Without PyTorch's record of gradients, which would keep every temporary alive."""
    return array.detach() if hasattr(array, "detach") else array


def as_float64(array: Any, copy: bool = False) -> Any:
    if isinstance(array, np.ndarray):
        return array.astype(np.float64, copy=copy)
    xp = namespace(array)
    return xp.astype(array, xp.float64, copy=copy)


def to_host(array: Any) -> Any:
    """A NumPy array for an array on a device, and anything else as it is."""
    if not is_on_device(array):
        return array
    import array_api_compat as compat

    if compat.is_torch_array(array):
        array = array.float() if array.is_floating_point() and array.itemsize < 4 else array
        return array.numpy(force=True)
    if compat.is_cupy_array(array):
        return array.get()
    return np.require(np.from_dlpack(array), requirements="W")  # NumPy 2.0 makes it read-only.


def beside(array: Any, values: Any) -> Any:
    """NumPy `values` on the device of `array`. Anything else stays as it is."""
    if not (isinstance(values, np.ndarray) and is_on_device(array)):
        return values
    # PyTorch takes neither reversed nor read-only memory.
    return namespace(array).asarray(np.array(values, order="C"), device=array.device)


def bands(array: Any, length: int, width: int, least: int = 1) -> list[slice]:
    """Slices of `length` lines of that width, whose temporaries are small beside the whole."""
    entries = _CACHED_ENTRIES
    if not isinstance(array, np.ndarray):  # A GPU wants few, large calls.
        entries = min(max(length * width // 16, 4 * entries), _MOST_ENTRIES)
    return spans(length, max(least, entries // max(width, 1)))
