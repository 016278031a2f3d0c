"""Data frames of any library as Polars columns of numbers, dates, text or categories."""

from typing import Any

import numpy as np
import polars as pl

from shrinkage.errors import InputError

_FEWEST_AT_ONCE = 200  # So many columns of floats are sooner converted together.


def cell_text(value: Any) -> str:
    """A typed cell as it would stand in a CSV file."""
    return repr(float(value)).removesuffix(".0") if isinstance(value, float) else str(value)


def frame_columns(frame: Any) -> tuple[list[str], list[pl.Series]]:
    """The names, and the columns under their positions."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        return frame.columns, [_simplified(c).alias(str(j)) for j, c in enumerate(frame)]
    import narwhals

    try:
        other = narwhals.from_native(frame, eager_only=True)
    except narwhals.exceptions.DuplicateError as error:
        raise InputError(f"The frame repeats a column name. Rename it. {error}") from None
    except TypeError:
        raise InputError(
            f"Pass a data frame or the name of a file, not {type(frame).__name__}."
        ) from None
    dtypes = other.schema.dtypes()
    floats = [place for place, dtype in enumerate(dtypes) if dtype == narwhals.Float64]
    columns = {}
    if len(floats) > _FEWEST_AT_ONCE:
        block = np.asfortranarray(other[:, floats].to_numpy(), float)
        columns = {
            j: pl.Series(str(j), v, nan_to_null=True) for j, v in zip(floats, block.T, strict=True)
        }
    return list(map(str, other.columns)), [
        columns[j] if j in columns else _converted(other[:, j]).alias(str(j))
        for j in range(len(dtypes))
    ]


def _converted(column: Any) -> pl.Series:
    """By way of NumPy, since the direct route needs PyArrow."""
    import narwhals

    dtype = column.dtype
    if dtype.is_numeric() or dtype in (narwhals.Boolean, narwhals.Datetime, narwhals.Duration):
        if dtype == narwhals.Datetime and dtype.time_zone:
            column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        values = column.to_numpy()
        if values.dtype.kind in "mM":
            values = values.astype(f"{values.dtype.kind}8[us]")
        elif values.dtype.kind == "O":
            values = np.where(column.is_null().to_numpy(), np.nan, values).astype(float)
        return _simplified(pl.Series(values, nan_to_null=True))
    pairs = zip(column.to_list(), column.is_null().to_list(), strict=True)
    text = pl.Series([None if gap else cell_text(value) for value, gap in pairs], dtype=pl.String)
    declared = dtype in (narwhals.Categorical, narwhals.Enum)
    return text.cast(pl.Categorical) if declared else text


def _simplified(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if dtype in (pl.Boolean, pl.Decimal, pl.Null, pl.Int128, pl.UInt128):
        return column.cast(pl.Float64)
    if dtype.is_numeric() or dtype in (pl.String, pl.Categorical, pl.Enum, pl.Date, pl.Datetime):
        return column
    if dtype in (pl.Duration, pl.Time):
        return column.cast(pl.Duration("us")).dt.total_microseconds() / 86_400e6
    return pl.Series([None if v is None else str(v) for v in column.to_list()], dtype=pl.String)
