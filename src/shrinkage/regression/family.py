"""How cross-validation runs a built-in path function on designs that it has prepared."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from shrinkage.design import Design
from shrinkage.results import Path

_Function = TypeVar("_Function", bound=Callable[..., Path])


class Family(NamedTuple):
    """solve: the path function on a design, with its own options and no warnings.
    wants_gram: whether it would use a Gram matrix, which folds can then share.
    fold_options: options that skip what a fold does not need.
    advice: what to do about a fit that stopped, if not the usual.
    """

    solve: Callable[..., Path]
    wants_gram: Callable[[Design], bool]
    fold_options: dict[str, Any]
    advice: str | None = None


FAMILIES: dict[Callable[..., Path], Family] = {}


def path_function(family: Family) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        FAMILIES[function] = family
        return function

    return register
