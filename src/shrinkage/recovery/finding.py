"""What the results of this package share: one plain sentence, with the columns named."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shrinkage.inputs import Names, column_label
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.results.base import Result

ROWS_SHOWN = 10
_NAMES_SHOWN = 6


class Finding(Result):
    """A result whose table is headed by its `finding`."""

    @property
    def finding(self) -> str:
        raise NotImplementedError

    def plot(self, ax: Any = None) -> Any:
        """Draw the evidence, and return the matplotlib axes."""
        from shrinkage.report.recovery_plots import plot

        return plot(self, ax)


def in_words(labels: Sequence[str], most: int = _NAMES_SHOWN) -> str:
    """A list for a sentence. One of over `most` labels ends with a count of the rest."""
    if len(labels) > most:
        labels = [*labels[: most - 1], f"{len(labels) - most + 1:,} more"]
    if len(labels) < 2:
        return labels[0] if labels else "no columns"
    return f"{', '.join(labels[:-1])} and {labels[-1]}"


def labels_of(names: Names, columns: Indices) -> tuple[str, ...]:
    return tuple(column_label(names, column) for column in columns)


def named(names: Names, columns: Indices) -> str:
    return in_words(labels_of(names, columns))


def largest_first(values: Floats, columns: Indices) -> Indices:
    """`columns` by falling |values[column]|, with ties in their order."""
    return columns[(-np.abs(values[columns])).argsort(kind="stable")]
