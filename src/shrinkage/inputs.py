"""Check what users pass in, and turn it into float64 without copying where that is possible."""

import math
import numbers
import os
import sys
from typing import Any

import numpy as np

from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.numerics.devices import to_host
from shrinkage.numerics.threads import SECONDS_PER_ENTRY, parallel_spans

_LARGE = 2**19
Names = tuple[str, ...] | None

NO_WEIGHT = "Every sample weight is zero. Give at least one row a positive weight."
_MANY_BYTES = 2**26
_MANY_SINGLES = 2**17  # Below this, a cast is not worth the compiling of more kernels.


def is_sparse(X: Any) -> bool:
    # Nothing can be sparse before SciPy's module is loaded, and loading it takes time.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and hasattr(X, "tocsc") and bool(sparse.issparse(X))


def is_plain_sparse(X: Any) -> bool:
    """Whether X is a CSR or CSC matrix of real numbers, which multiplies as it is."""
    if not (is_sparse(X) and X.format in ("csr", "csc") and X.ndim == 2):
        return False
    return all(X.shape) and np.can_cast(X.dtype, np.float64)


def is_dask(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__") and hasattr(type(X), "to_delayed")


def stays_compact(X: Any) -> bool:
    """Whether X is an array that a float64 copy would bring off the disk, or be slow to make."""
    if not (isinstance(X, np.ndarray) and X.ndim == 2 and X.size and X.dtype.kind in "biuf"):
        return False
    if isinstance(X, np.memmap):
        return X.dtype != np.float64 or not X.flags.forc
    if X.dtype == np.float32:
        return X.size >= _MANY_SINGLES
    return X.itemsize == 1 and X.size >= _MANY_BYTES


def column_label(names: Names, column: int) -> str:
    return f"x{column}" if names is None else names[column]


def require_unmasked(values: Any, what: str) -> None:
    if isinstance(values, np.ndarray) and hasattr(values, "mask") and np.any(values.mask):
        raise InputError(f"{what} has masked entries. Drop or impute them first.")


def real_array(values: Any, what: str) -> Floats:
    if type(values) is np.ndarray and values.dtype == np.float64:
        return values
    values = to_host(values)
    if is_sparse(values):
        raise InputError(f"{what} is sparse. Pass it as a dense array.")
    require_unmasked(values, what)
    try:
        array = np.asarray(values)
        if array.dtype.kind in "biuf" and array.dtype != np.float64 and array.size > _LARGE:
            return _cast_in_parallel(array)
        if array.dtype.kind in "biufO":
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold only numbers, in rows of one length: {error}") from None
    raise InputError(f"{what} must hold real numbers, not {array.dtype}. Convert it first.")


def _cast_in_parallel(array: Any) -> Floats:
    """Most of a cast is the first touch of the new memory, which threads can share."""
    out = np.empty_like(array, np.float64)
    source, target = (array.T, out.T) if out.flags.f_contiguous else (array, out)
    seconds = 4 * array.size * SECONDS_PER_ENTRY
    parallel_spans(lambda span: np.copyto(target[span], source[span]), len(source), seconds)
    return out


def _frame(X: Any) -> Any:
    """X as a narwhals frame, or None if it is no frame."""
    if isinstance(X, np.ndarray | list | tuple) or is_sparse(X):
        return None
    import narwhals

    try:
        frame = narwhals.from_native(X, eager_only=True, pass_through=True)
    except narwhals.exceptions.DuplicateError as error:
        raise InputError(f"X repeats a column name. Rename the columns. {error}") from None
    return frame if isinstance(frame, narwhals.DataFrame) else None


def plain_values(X: Any) -> Any:
    """The array of a pandas or Polars frame of plain numbers, or else None.

    Reading a schema through narwhals would outlast a fit on many columns.
    """
    if type(X) is getattr(sys.modules.get("polars"), "DataFrame", None):
        kinds = {kind.__name__ for kind in set(map(type, X.dtypes))}  # Dtypes hash slowly.
        return X.to_numpy() if kinds and kinds <= {"Float64", "Float32", "Int64", "Int32"} else None
    if type(X) is not getattr(sys.modules.get("pandas"), "DataFrame", None):
        return None
    dtypes = set(X.dtypes.to_numpy())
    plain = all(isinstance(each, np.dtype) and each.kind in "biuf" for each in dtypes)
    if not (plain and dtypes and X.columns.is_unique):
        return None
    return X.to_numpy(np.float64 if len(dtypes) > 1 else None)


def _frame_values(frame: Any) -> Floats:
    import narwhals

    for name, dtype in frame.schema.items():
        if not (dtype.is_numeric() or dtype == narwhals.Boolean):
            raise InputError(
                f"Column {name!r} of X holds {dtype}. Encode it as numbers, or drop it."
            )
    values = frame.to_numpy()
    if values.dtype.kind in "biuf":
        return real_array(values, "X")
    return np.column_stack(
        [real_array(c.cast(narwhals.Float64), "X") for c in frame.iter_columns()]
    )


def require_two_dimensions(X: Any) -> None:
    if X.ndim != 2:
        raise InputError(
            f"X must have two dimensions, not shape {X.shape}. For one column use X.reshape(-1, 1)."
        )


def named_columns(present: Any, wanted: tuple[str, ...]) -> list[int]:
    positions = {str(name): index for index, name in enumerate(present)}
    if missing := [name for name in wanted if name not in positions]:
        raise InputError(f"X lacks the columns {missing[:5]}, which the fit had. Add them.")
    return [positions[name] for name in wanted]


def matrix(X: Any, wanted: Names = None, compact: bool = False) -> tuple[Any, Names]:
    """X as a float64 array or CSC matrix, and its names. A frame gives the `wanted` columns.

    compact: leave an array of any real type as it is.
    """
    names = None
    if is_dask(X):
        raise InputError("This call needs X in memory, and it is in Dask. Pass X.compute().")
    if (values := plain_values(X)) is not None:
        labels = tuple(map(str, list(X.columns)))
        if wanted in (None, labels):
            return matrix(values, compact=compact)[0], labels
    if (frame := _frame(X)) is not None:
        if wanted is not None:
            frame = frame[:, named_columns(frame.columns, wanted)]
        X, names = _frame_values(frame), tuple(map(str, frame.columns))
    elif compact and isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        require_unmasked(X, "X")
        X = X if isinstance(X, np.memmap) else np.asarray(X)
    elif not is_sparse(X):
        X = real_array(X, "X")
    require_two_dimensions(X)
    if isinstance(X, np.ndarray):
        return X, names
    if X.dtype.kind not in "biuf":
        raise InputError(f"X must hold real numbers, not {X.dtype}. Convert it first.")
    X = X.astype(np.float64, copy=False).tocsc()
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X, names


def require_finite(
    values: Any, what: str, names: Names = None, corner: tuple[int, int] = (0, 0)
) -> None:
    """Raise an error that locates the first NaN or infinity in a vector or matrix.

    corner: the row and column at which `values` start, if they are a block of a larger whole.
    """
    entries = values.data if is_sparse(values) else values
    finite = np.isfinite(entries)
    if finite.all():
        return
    first = int(finite.argmin())
    if is_sparse(values):
        place = (values.indices[first], np.searchsorted(values.indptr, first, "right") - 1)
    else:
        place = np.unravel_index(first, values.shape)  # type: ignore[assignment]
    row, *column = (int(index) + start for index, start in zip(place, corner, strict=False))
    where = f"row {row}" if what in ("X", "y", "sample_weight", "P") else f"position {row}"
    if column:
        where += f", column {column[0] if names is None else repr(names[column[0]])}"
    kind = "NaN" if np.isnan(entries.flat[first]) else "infinity"
    raise InputError(f"{what} has {kind} at {where}, counting from 0. Remove or replace it.")


def require_length(shape: tuple[int, ...], what: str, length: int, unit: str) -> None:
    if shape not in ((length,), (length, 1)):
        raise InputError(
            f"{what} has shape {shape}, but X has {length} {unit}s. Give one value for each {unit}."
        )


def vector(values: Any, what: str, length: int, unit: str) -> Floats:
    """One float64 for each row or column of X, not yet checked to be finite."""
    array = real_array(values, what)
    require_length(array.shape, what, length, unit)
    return np.ascontiguousarray(array.reshape(length))


def non_negative(array: Floats, what: str, start: int = 0) -> Floats:
    if not (array[array.argmin()] >= 0 and array[array.argmax()] < math.inf):
        require_finite(array, what, corner=(start, 0))
        first = int((array < 0).argmax())
        raise InputError(
            f"{what} has {array[first]} at position {start + first}. Use values of 0 or more."
        )
    return array


def row_weights(values: Any, rows: int, start: int = 0) -> Floats:
    """The weights of some rows, the first of which is row `start`. They may all be zero."""
    if isinstance(values, numbers.Real):
        values = np.full(rows, values)
    return non_negative(vector(values, "sample_weight", rows, "row"), "sample_weight", start)


def sample_weights(values: Any, rows: int) -> Floats | None:
    if values is None:
        return None
    weights = row_weights(values, rows)
    if not weights.any():
        raise InputError(NO_WEIGHT)
    return weights


def penalty_factors(values: Any, columns: int) -> Floats:
    if values is None:
        return np.ones(columns)
    factors = vector(values, "penalty_factor", columns, "column")
    return non_negative(factors, "penalty_factor").copy()


def is_count(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def count(value: Any, what: str, least: int = 1) -> int:
    if not is_count(value) or value < least:
        raise InputError(f"{what} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def number(value: Any, what: str, low: float = 0, high: float = math.inf) -> float:
    real = isinstance(value, float | int | np.floating | np.integer)
    if not (real and low <= value <= high and math.isfinite(value)):
        allowed = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise InputError(f"{what} must be a finite number {allowed}, not {value!r}.")
    return float(value)


def tolerance(tol: Any) -> float:
    return max(number(tol, "tol"), 1e-13)  # Rounding allows no proof of a smaller gap.


def seconds(time_limit: Any) -> float:
    """A time limit. Infinity is none."""
    endless = isinstance(time_limit, float) and time_limit == math.inf
    return 1e12 if endless else number(time_limit, "time_limit")


def iteration_limit(max_iter: Any, default: int) -> int:
    return default if max_iter is None else count(max_iter, "max_iter")


def jobs(n_jobs: Any) -> int | None:
    """A number of threads, or None for all. Negative counts run back from all, as in joblib."""
    if n_jobs is None or (is_count(n_jobs) and n_jobs == -1):
        return None
    if is_count(n_jobs) and n_jobs < 0:
        return max(1, (os.cpu_count() or 1) + 1 + int(n_jobs))
    return count(n_jobs, "n_jobs")


def flag(value: Any, what: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{what} must be True or False, not {value!r}.")
    return bool(value)


def choice(value: Any, what: str, allowed: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise InputError(f"{what} must be one of {', '.join(map(repr, allowed))}, not {value!r}.")
    return value


def kept_columns(keep: Any, names: Names, n_columns: int) -> Indices:
    """The ascending positions of columns given by position, by name or as a mask."""
    given = [] if keep is None else np.ravel(np.array(keep, object)).tolist()
    if len(given) == n_columns and all(isinstance(each, bool | np.bool_) for each in given):
        return np.flatnonzero(given)
    positions = {name: j for j, name in enumerate(names or ())} if given else {}
    for each in given:
        if not (each in positions or (is_count(each) and 0 <= each < n_columns)):
            raise InputError(
                f"keep has {each!r}, which is no column of X. Give a list of a frame's column "
                f"names, or of positions from 0 to {n_columns - 1}."
            )
    return np.array(sorted({positions.get(each, each) for each in given}), np.intp)


def budgets(values: Any, alphas: Any) -> Floats:
    if alphas is not None:
        raise InputError("Give alphas or budgets, not both.")
    return _grid(values, "budgets", "a list of values")


def _grid(values: Any, what: str, expected: str) -> Floats:
    grid = np.array(real_array(values, what), ndmin=1)
    if grid.ndim != 1 or not len(grid):
        raise InputError(f"{what} must be {expected}, not shape {grid.shape}.")
    return non_negative(grid, what)


def penalties(alphas: Any) -> Floats | int:
    """The user's own penalties, or how many a default grid should have."""
    if alphas is None:
        return 100
    if is_count(alphas):
        return count(alphas, "alphas, as a count,")
    return _grid(alphas, "alphas", "a count or a list of values")
