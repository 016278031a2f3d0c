"""Turn a count, labels or a splitter into training and test rows."""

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
    if hasattr(folds, "split") and not isinstance(folds, str):
        made = _from_pairs(folds.split(design.X, design.y, groups), design.n_rows)
    elif inputs.is_count(folds):
        made = _shuffled(inputs.count(folds, "folds", least=2), design, seed, groups)
    elif groups is not None:
        raise InputError(
            "groups needs a count of folds or a splitter. Labels already fix the folds."
        )
    elif isinstance(folds, str) or not np.iterable(folds):
        raise InputError(
            f"folds must be a count, a label for each row, or a splitter: not {folds!r}."
        )
    else:
        items = folds if hasattr(folds, "__array__") else list(folds)
        paired = isinstance(items, list) and bool(items) and isinstance(items[0], tuple | list)
        made = _from_pairs(items, design.n_rows) if paired else _from_labels(items, design.n_rows)
    made = [fold for fold in made if design.shares[fold.test].any()]
    if not made or not all(fold.training_weights(design.shares).any() for fold in made):
        raise InputError("A fold has no rows with weight to train or test on. Use other folds.")
    return made


def is_partition(folds: list[Fold], n_rows: int) -> bool:
    """Whether each fold trains on exactly the test rows of the others."""
    tested = np.bincount(np.concatenate([fold.test for fold in folds]), minlength=n_rows)
    return (
        len(folds) > 1 and all(fold.train is None for fold in folds) and bool((tested == 1).all())
    )


def _codes(labels: Any, what: str, n_rows: int) -> Indices:
    values = np.asarray(labels)
    if values.shape != (n_rows,):
        raise InputError(
            f"{what} has shape {values.shape}. Give one label for each of {n_rows} rows."
        )
    if values.dtype.kind == "f":
        inputs.require_finite(values, what)
    try:
        return np.unique(values, return_inverse=True)[1]
    except TypeError:
        raise InputError(f"{what} mixes kinds of labels, or lacks some. Use one kind.") from None


def _from_labels(labels: Any, n_rows: int) -> list[Fold]:
    codes = _codes(labels, "folds", n_rows)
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


def _shuffled(count: int, design: Design, seed: Any, groups: Any) -> list[Fold]:
    """Rows, or whole groups, are dealt out at random. Those with no weight do not count."""
    units = np.arange(design.n_rows) if groups is None else _codes(groups, "groups", design.n_rows)
    dealt = np.flatnonzero(np.bincount(units[design.rows]))
    if count > len(dealt):
        kind = "rows" if groups is None else "groups"
        raise InputError(
            f"{count} folds need at least {count} {kind}, not {len(dealt)}. Use fewer."
        )
    labels = np.zeros(units.max() + 1, np.intp)
    labels[dealt] = deal(len(dealt), count, inputs.count(seed, "seed", least=0), 0, len(dealt))
    labels = labels[units]
    return [Fold(None, np.flatnonzero(labels == label)) for label in range(count)]


def _from_pairs(pairs: Any, n_rows: int) -> list[Fold]:
    rows, folds = np.arange(n_rows), []
    for pair in pairs:
        try:
            train, test = (rows[np.asarray(part)] for part in pair)
        except (IndexError, ValueError) as error:
            raise InputError(
                f"Each fold must be (training rows, test rows) of X: {error}"
            ) from None
        uses = np.bincount(np.concatenate([train, test]), minlength=n_rows)
        folds.append(Fold(None if (uses == 1).all() else train, test))
    return folds
