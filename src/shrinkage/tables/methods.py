"""The one table of methods that `fit` and `compare` offer, and how each is tuned."""

import dataclasses
import difflib
import functools
import inspect
import itertools
from collections.abc import Collection
from typing import Any, NamedTuple, TypeVar

import numpy as np

import shrinkage
from shrinkage import inputs
from shrinkage.design import Moments
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Indices
from shrinkage.selection import CrossValidation, cross_validate
from shrinkage.selection.folds import deal
from shrinkage.tables.basis import basis_size, encoder
from shrinkage.tables.dataset import Dataset, Outline
from shrinkage.tables.encoding import Encoding
from shrinkage.tables.reading.stream import Progress
from shrinkage.tables.sums import Rows, Sums, summed, sweep_in_memory

_Data = TypeVar("_Data", bound=Outline)
RULES = ("min", "1se")
_USUAL_FOLDS = 10
# From these sizes on, one sweep for the folds' moments beats encoding each fold's rows afresh.
_FEWEST_ROWS_SUMMED, _ROWS_PER_TERM = 20_000, 10
# Past this many terms a proof mostly takes longer than any limit.
_MOST_TERMS_PROVED = 64


class Method(NamedTuple):
    """function: the public path function, which loads only when it is used."""

    title: str
    function: str
    options: dict[str, Any]


METHODS = {
    "lasso": Method("lasso", "lasso_path", {}),
    "relaxed-lasso": Method("relaxed lasso", "lasso_path", {"relax": 1.0}),
    "elastic-net": Method("elastic net", "lasso_path", {"l1_ratio": 0.5}),
    "ridge": Method("ridge", "ridge_path", {"leave_one_out": False}),
    "least-squares": Method("least squares", "ridge_path", {"alphas": [0], "leave_one_out": False}),
    "best-subset": Method("best subset", "subset_path", {}),
    "stepwise": Method("stepwise", "stepwise_path", {}),
    "backward": Method("backward stepwise", "stepwise_path", {"direction": "backward"}),
    "omp": Method("matching pursuit", "omp_path", {}),
    "lars": Method("exact lasso path", "lars_path", {"method": "lasso"}),
    "lar": Method("least angle regression", "lars_path", {"method": "lar"}),
    "l0": Method("l0", "l0_path", {}),
    "bridge": Method("bridge", "bridge_path", {"q": 0.5}),
}
LEAST_SQUARES = METHODS["least-squares"]
_ALIASES = {
    "ols": "least-squares",
    "enet": "elastic-net",
    "elasticnet": "elastic-net",
    "relaxed": "relaxed-lasso",
    "subset": "best-subset",
    "forward": "stepwise",
} | {method.title.replace(" ", "-"): name for name, method in METHODS.items()}


def method_name(text: str, options: Collection[str] = ()) -> str:
    """The key in METHODS, however it is spelt. Some options make a lasso another method."""
    name = "-".join(str(text).lower().replace("_", " ").split())
    if name == "lasso" and {"l1_ratio", "relax"}.intersection(options):
        return "elastic-net" if "l1_ratio" in options else "relaxed-lasso"
    if (name := _ALIASES.get(name, name)) in METHODS:
        return name
    close = difflib.get_close_matches(name, METHODS, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(METHODS)}."
    raise InputError(f"There is no method {text!r}. {hint}")


def for_method(data: _Data, method: Method) -> _Data:
    return data.with_reference_levels() if method is LEAST_SQUARES else data


def call_of(
    method: Method, data: Dataset | Sums, given: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """The path function, and its options for this data."""
    function = getattr(shrinkage, method.function)
    accepted = inspect.signature(function).parameters
    for name in given:
        if name not in accepted or name in ("X", "y", "sample_weight") or method is LEAST_SQUARES:
            raise InputError(f"{name} is no option of {method.title}. Leave it out.")
    options = {"standardize": True, **method.options}
    if "l1_ratio" in options:
        # As ½ is for a target of unit spread, so that the target's units do not matter.
        spread = float(np.sqrt(data.target_variance)) or 1.0
        options["l1_ratio"] = spread / (spread + 1)
    if "time_limit" in accepted and len(data.encoding) > _MOST_TERMS_PROVED:
        options["time_limit"] = 0
    if len(kept := data.kept_terms) and method is not LEAST_SQUARES:
        if "penalty_factor" in accepted:
            options["penalty_factor"] = np.isin(np.arange(len(data.encoding)), kept, invert=True)
        elif "keep" in accepted:
            options["keep"] = kept
        else:
            raise InputError(f"The {method.title} cannot keep columns. Use the method lasso.")
    return function, options | given


def fold_count(folds: int | None, n_units: int, units: str) -> int:
    count = max(2, min(_USUAL_FOLDS, n_units)) if folds is None else inputs.count(folds, "folds", 2)
    if count > n_units:
        raise InputError(f"{count} folds need at least {count} {units}, not {n_units}. Use fewer.")
    return count


def fold_labels(data: Dataset, folds: int | None, seed: int) -> Indices:
    """The fold of each row: the same as `cross_validate` deals out with this seed."""
    n_units, seed = data.n_units, inputs.count(seed, "seed", least=0)
    count = fold_count(folds, n_units, "rows" if data.groups is None else "groups")
    dealt = deal(n_units, count, seed, 0, n_units)
    return dealt if data.groups is None else dealt[np.unique(data.groups, return_inverse=True)[1]]


def tune(
    data: Dataset | Sums,
    method: Method,
    labels: Indices | None,
    options: dict[str, Any],
    progress: Progress | None = None,
) -> CrossValidation:
    """Cross-validate the method, with the encoding learnt inside each fold.

    labels: the fold of each row. Sums are already in folds.
    """
    function, options = call_of(method, data, options)
    if isinstance(data, Sums):
        count, arguments = len(data.parts), _of_moments(data.basis, data.parts, data)
    else:
        assert labels is not None
        count, arguments = int(labels.max()) + 1, _of_rows(data, labels, options)
    if progress is not None:
        done = itertools.count()
        # A grid that is extended runs the folds again, and so does the bar.
        options["on_fold"] = lambda: progress(next(done) % count + 1, count)
    cv = cross_validate(function, **arguments, **options)
    path = dataclasses.replace(cv.path, names=data.names)
    if method is LEAST_SQUARES:
        path = dataclasses.replace(path, method=method.title)
    return dataclasses.replace(cv, path=path)


def _of_rows(data: Dataset, labels: Indices, options: dict[str, Any]) -> dict[str, Any]:
    prepare, size = data.preparation(labels), basis_size(data.encoding)
    tall = data.n_rows >= max(_FEWEST_ROWS_SUMMED, (labels.max() + 1) * size * _ROWS_PER_TERM)
    needs_rows = options.get("leave_one_out") or not options.get("fit_intercept", True)
    if prepare is not None and tall and not (data.encoding.sparse or needs_rows):
        rows = Rows(data.values, data.y, data.weights, labels)
        return _of_moments(*summed(data, functools.partial(sweep_in_memory, rows)), data)
    weights = data.weights
    return {"X": data.X, "y": data.y, "sample_weight": weights, "folds": labels, "prepare": prepare}


def _of_moments(basis: Encoding, parts: list[Moments], data: Outline) -> dict[str, Any]:
    return {"X": parts, "prepare": functools.partial(encoder, basis, data.encoding)}


def chosen_step(cv: CrossValidation, rule: str) -> int:
    return cv.best_index if rule == "min" else cv.one_se_index
