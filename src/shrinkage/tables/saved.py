"""The saved model: JSON that every later release must open. docs/saved-models.md defines it."""

import json
import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from shrinkage import __version__
from shrinkage.errors import InputError
from shrinkage.tables.encoding import ALONE, MISSING, VALUE, Column, Encoding
from shrinkage.tables.limits import require_room
from shrinkage.tables.model import TableModel
from shrinkage.tables.output import FileName

FORMAT, VERSION = "shrinkage-model", 1


def as_json(model: TableModel) -> str:
    """One line for each column and each term, so that a person or a diff can follow it."""
    encoding = model.encoding
    factors = [_factor(encoding.columns[c], slot) for c, slot in encoding.features.tolist()]
    terms = [
        {"name": name, "coefficient": value, "factors": [factors[f] for f in pair if f != ALONE]}
        for (name, value), pair in zip(model.coefficients.items(), encoding.terms, strict=True)
    ]
    document = {
        "format": FORMAT,
        "format_version": VERSION,
        "written_by": f"shrinkage {__version__}",
        "target": model.target,
        "intercept": model.intercept,
        "terms": terms,
        "columns": list(map(_description, encoding.columns)),
        "details": dict(model.details),
    }

    def text(value: Any) -> str:
        if isinstance(value, list) and value:
            return "[\n    " + ",\n    ".join(map(text, value)) + "\n  ]"
        return json.dumps(value, ensure_ascii=False, allow_nan=False)

    return "{\n" + ",\n".join(f'  "{k}": {text(v)}' for k, v in document.items()) + "\n}\n"


def _factor(column: Column, slot: int) -> dict[str, Any]:
    if column.kind == "category":
        return {"column": column.name, "take": "level", "level": column.levels[slot]}
    return {"column": column.name, "take": "value" if slot == VALUE else "missing"}


def _description(column: Column) -> dict[str, Any]:
    named = {"name": column.name, "kind": column.kind}
    if column.kind == "category":
        return named | {"levels": list(column.levels), "shares": column.shares.tolist()}
    return named | {"fill": column.mean, "had_missing": column.gaps}


def load(file: FileName) -> TableModel:
    """Open a model that `save` or `shrinkage fit --save` wrote. Nothing in the file is run."""
    label = os.fspath(file)
    try:
        require_room(8 * os.path.getsize(file), label, "Is it a saved model?")
        document = json.loads(Path(file).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {label}: {error.strerror}. Check the name.") from None
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{label} is damaged, or is no saved model: it is not JSON ({error}). "
            "Give the file that fit --save wrote."
        ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{label} is no saved model. Give the file that fit --save wrote.")
    try:
        version = _field(document, "format_version", int)
        if version <= VERSION:
            _require(version > 0, "its format_version is not positive")
            return _model(document)
    except _Damage as damage:
        raise InputError(f"{label} is damaged: {damage}. Restore it, or fit again.") from None
    raise InputError(
        f"{label} has format version {version}, which is newer than this release of shrinkage "
        f"can read ({VERSION}). Upgrade shrinkage."
    )


class _Damage(Exception):
    pass


def _require(holds: object, complaint: str) -> None:
    if not holds:
        raise _Damage(complaint)


def _field(record: Any, key: str, kind: type) -> Any:
    _require(isinstance(record, dict) and key in record, f"{key!r} is missing")
    return _typed(record[key], key, kind)


def _typed(value: Any, key: str, kind: Any) -> Any:
    if kind is float and type(value) is int and abs(value) < 1e308:
        value = float(value)
    usable = type(value) is kind and (not isinstance(value, float) or math.isfinite(value))
    _require(usable, f"{key!r} cannot be {repr(value)[:40]}")
    return value


def _model(document: dict[str, Any]) -> TableModel:
    columns = tuple(map(_column, _field(document, "columns", list)))
    _require(len({column.name for column in columns}) == len(columns), "a column is repeated")
    known = {
        _key(_factor(column, slot)): (place, slot)
        for place, column in enumerate(columns)
        for slot in (range(len(column.levels)) if column.kind == "category" else (VALUE, MISSING))
    }
    features = {key: place for place, key in enumerate(known)}
    terms, pairs = _field(document, "terms", list), []
    names = tuple(_field(term, "name", str) for term in terms)
    _require(len(set(names)) == len(names), "a term is repeated")
    for name, term in zip(names, terms, strict=True):
        keys = list(map(_key, _field(term, "factors", list)))
        described = len(keys) in (1, 2) and all(key in known for key in keys)
        _require(described, f"the factors of {name!r} do not match the columns")
        pairs.append([*(features[key] for key in keys), ALONE][:2])
    whole = Encoding(columns, _pairs(list(known.values())), _pairs(pairs))
    return TableModel(
        _field(document, "target", str),
        _field(document, "intercept", float),
        names,
        np.array([_field(term, "coefficient", float) for term in terms]),
        whole.only(np.arange(len(pairs))),
        _field(document, "details", dict),
    )


def _pairs(pairs: list[Any]) -> Any:
    return np.array(pairs, np.intp).reshape(-1, 2)


def _key(factor: Any) -> str:
    return json.dumps(factor, sort_keys=True)


def _column(record: Any) -> Column:
    name, kind = _field(record, "name", str), _field(record, "kind", str)
    if kind in ("number", "date"):
        return Column(
            name, kind, _field(record, "fill", float), _field(record, "had_missing", bool)
        )
    _require(kind == "category", f"column {name!r} is of no known kind")
    levels = [v if v is None else _typed(v, "levels", str) for v in _field(record, "levels", list)]
    shares = np.array([_typed(v, "shares", float) for v in _field(record, "shares", list)])
    matched = len(set(levels)) == len(levels) == len(shares)
    whole = (shares >= 0).all() and abs(shares.clip(0, 2).sum() - 1) < 1e-6
    _require(matched and whole, f"the levels and shares of {name!r} do not match")
    return Column(name, kind, levels=tuple(levels), shares=shares)
