"""The one table of methods that `fit` and `compare` offer, and how each is tuned."""

import dataclasses
import difflib
import inspect
import itertools
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

import shrinkage
from shrinkage import inputs
from shrinkage.design import make_design
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Indices
from shrinkage.selection import CrossValidation, cross_validate
from shrinkage.selection.folds import make_folds
from shrinkage.tables.dataset import Dataset

Progress = Callable[[float, float | None], None]
_USUAL_FOLDS = 10
# Past this many terms a proof can take longer than any limit, in each fold.
_MOST_TERMS_PROVED = 40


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


def for_method(data: Dataset, method: Method) -> Dataset:
    return data.with_reference_levels() if method is LEAST_SQUARES else data


def call_of(method: Method, data: Dataset, given: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The path function, and its options for this data."""
    function = getattr(shrinkage, method.function)
    accepted = inspect.signature(function).parameters
    for name in given:
        if name not in accepted or name in ("X", "y", "sample_weight") or method is LEAST_SQUARES:
            raise InputError(f"{name} is no option of {method.title}. Leave it out.")
    options = {"standardize": True, "sample_weight": data.weights, **method.options}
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


def fold_labels(data: Dataset, folds: int | None, seed: int) -> Indices:
    """The fold of each row: the same as `cross_validate` deals out with this seed."""
    if folds is None:
        folds = max(2, min(_USUAL_FOLDS, data.n_units))
    rows = make_design(data.y[:, None], data.y, sample_weight=data.weights)
    labels = np.empty(len(data.y), np.intp)
    for label, fold in enumerate(
        make_folds(inputs.count(folds, "folds", 2), rows, seed, data.groups)
    ):
        labels[fold.test] = label
    return labels


def tune(
    data: Dataset,
    method: Method,
    labels: Indices,
    options: dict[str, Any],
    progress: Progress | None = None,
) -> CrossValidation:
    """Cross-validate the method, with the encoding learnt inside each fold."""
    function, options = call_of(method, data, options)
    if progress is not None:
        done, count = itertools.count(), int(labels.max()) + 1
        # A grid that is extended runs the folds again, and so does the bar.
        options["on_fold"] = lambda: progress(next(done) % count + 1, count)
    prepare = data.preparation(labels)
    cv = cross_validate(function, data.X, data.y, folds=labels, prepare=prepare, **options)
    path = dataclasses.replace(cv.path, names=data.names)
    if method is LEAST_SQUARES:
        path = dataclasses.replace(path, method=method.title)
    return dataclasses.replace(cv, path=path)


def chosen_step(cv: CrossValidation, rule: str) -> int:
    return cv.best_index if rule == "min" else cv.one_se_index


def check_rule(rule: str) -> None:
    if rule not in ("min", "1se"):
        raise InputError(f"rule must be min or 1se, not {rule!r}.")
