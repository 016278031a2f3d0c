"""What the results of this package share: one plain sentence, with the columns named."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shrinkage.inputs import Names, column_label
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.results.base import Result

ROWS_SHOWN = 10
_NAMES_SHOWN = 5


class Finding(Result):
    """A result whose table is headed by its `finding`."""

    @property
    def finding(self) -> str:
        raise NotImplementedError

    def plot(self, ax: Any = None) -> Any:
        """Draw the evidence, and return the matplotlib axes."""
        from shrinkage.report.recovery_plots import plot

        return plot(self, ax)


def in_words(labels: Sequence[str]) -> str:
    """ "a", "a and b", or "a, b, c, d, e and 7 more"."""
    if len(labels) > _NAMES_SHOWN + 1:
        labels = [*labels[:_NAMES_SHOWN], f"{len(labels) - _NAMES_SHOWN} more"]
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
