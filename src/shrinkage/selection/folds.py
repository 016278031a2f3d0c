"""Turn a count, labels or a splitter into training and test rows."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from shrinkage import inputs
from shrinkage.design import Design
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.numerics.devices import to_host

_RUN = 2**16


class Fold(NamedTuple):
    """`train` is None when it is every row outside `test`. It may repeat rows."""

    train: Indices | None
    test: Indices

    def training_weights(self, weights: Floats) -> Floats:
        if self.train is not None:
            return weights * np.bincount(self.train, minlength=len(weights))
        kept = weights.copy()
        kept[self.test] = 0
        return kept


def make_folds(folds: Any, design: Design, seed: Any, groups: Any) -> list[Fold]:
    """Folds that each test some row with weight."""
    folds, groups = to_host(folds), to_host(groups)
    if inputs.is_count(folds):
        made = _shuffled(inputs.count(folds, "folds", least=2), design, seed, groups)
    else:
        made = list(read_folds(folds, design.X, design.y, groups))
    made = [fold for fold in made if design.shares[fold.test].any()]
    if not made or not all(fold.training_weights(design.shares).any() for fold in made):
        raise InputError("A fold has no rows with weight to train or test on. Use other folds.")
    return made


def read_folds(folds: Any, X: Any, y: Any, groups: Any) -> Iterable[Fold]:
    """The folds of a splitter, of pairs of rows, or of a label for each row."""
    n_rows = X.shape[0]
    if hasattr(folds, "split") and not isinstance(folds, str):
        return _from_pairs(folds.split(X, y, groups), n_rows)
    if groups is not None:
        raise InputError(
            "groups needs a count of folds or a splitter. Labels already fix the folds."
        )
    if not inputs.is_dask(folds) and (isinstance(folds, str) or not np.iterable(folds)):
        raise InputError(
            f"folds must be a count, a label for each row, or a splitter: not {folds!r}."
        )
    items = folds if hasattr(folds, "__array__") else list(folds)
    paired = isinstance(items, list) and bool(items) and isinstance(items[0], tuple | list)
    return _from_pairs(items, n_rows) if paired else _from_labels(items, n_rows)


def is_partition(folds: list[Fold], n_rows: int) -> bool:
    """Whether each fold trains on exactly the test rows of the others."""
    tested = np.bincount(np.concatenate([fold.test for fold in folds]), minlength=n_rows)
    return (
        len(folds) > 1 and all(fold.train is None for fold in folds) and bool((tested == 1).all())
    )


def distinct_labels(labels: Any, what: str, n_rows: int) -> tuple[list[Any], Indices]:
    """The labels in order, and the position among them of each row's."""
    values = np.asarray(labels)
    if values.shape != (n_rows,):
        raise InputError(
            f"{what} has shape {values.shape}. Give one label for each of {n_rows} rows."
        )
    if values.dtype.kind == "f":
        inputs.require_finite(values, what)
    if values.dtype.kind in "iu" and 0 <= values.min() <= values.max() < _RUN:  # Spares a sort.
        values = values.astype(np.intp, copy=False)
        present = np.bincount(values) > 0
        return np.flatnonzero(present).tolist(), (present.cumsum() - 1)[values]
    try:
        distinct, codes = np.unique(values, return_inverse=True)
        return distinct.tolist(), codes
    except TypeError:
        raise InputError(f"{what} mixes kinds of labels, or lacks some. Use one kind.") from None


def _from_labels(labels: Any, n_rows: int) -> list[Fold]:
    codes = distinct_labels(labels, "folds", n_rows)[1]
    tests = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
    return [Fold(None, test) for test in tests]


def deal(n_units: int, count: int, seed: int, start: int, stop: int) -> Indices:
    """The folds of units `start` to `stop`. Runs are shuffled apart, so memory stays flat."""
    first = start // _RUN * _RUN
    runs = [np.empty(0, np.intp)]
    for top in range(first, stop, _RUN):
        random = np.random.default_rng([seed, top] if top else seed)
        runs.append(top + random.permutation(min(_RUN, n_units - top)))
    return np.concatenate(runs)[start - first : stop - first] % count


def require_enough(count: int, units: int, kind: str) -> None:
    if count > units:
        raise InputError(f"{count} folds need at least {count} {kind}, not {units}. Use fewer.")


def _shuffled(count: int, design: Design, seed: Any, groups: Any) -> list[Fold]:
    """Rows, or whole groups, are dealt out at random. Those with no weight do not count."""
    n_rows = design.n_rows
    units = np.arange(n_rows) if groups is None else distinct_labels(groups, "groups", n_rows)[1]
    dealt = np.flatnonzero(np.bincount(units[design.rows]))
    require_enough(count, len(dealt), "rows" if groups is None else "groups")
    labels = np.zeros(units.max() + 1, np.intp)
    labels[dealt] = deal(len(dealt), count, inputs.count(seed, "seed", least=0), 0, len(dealt))
    labels = labels[units]
    return [Fold(None, np.flatnonzero(labels == label)) for label in range(count)]


def _from_pairs(pairs: Any, n_rows: int) -> Iterable[Fold]:
    rows = np.arange(n_rows)
    for pair in pairs:
        try:
            train, test = (rows[np.asarray(part)] for part in pair)
        except (IndexError, ValueError) as error:
            raise InputError(
                f"Each fold must be (training rows, test rows) of X: {error}"
            ) from None
        uses = np.bincount(np.concatenate([train, test]), minlength=n_rows)
        yield Fold(None if (uses == 1).all() else train, test)
