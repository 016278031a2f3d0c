"""Write reference.md from the public names' signatures and docstrings."""

import inspect
import textwrap
from pathlib import Path

import shrinkage

PAGE = Path(__file__).with_name("reference.md")
SECTIONS = {
    "Regression": ("regression", "selection", "design"),
    "Results": ("results",),
    "Estimators": ("estimators",),
    "Support recovery": ("recovery", "report"),
    "Robust PCA": ("lowrank",),
    "Tables": ("tables",),
    "Errors and warnings": ("errors",),
}


def _signature(name, function):
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    bare = [each for each in bare if each.name != "self"]
    text = name + str(signature.replace(parameters=bare, return_annotation=signature.empty))
    return textwrap.fill(text, 100, subsequent_indent="    ", break_on_hyphens=False)


def _members(kind):
    """The public fields, properties and methods that this package defines."""
    own = [base for base in kind.__mro__ if base.__module__.startswith("shrinkage")]
    names = {name for base in own for name in (*inspect.get_annotations(base), *vars(base))}
    public = sorted(name for name in names if not name.startswith("_"))
    return [
        f"`{name}()`" if callable(getattr(kind, name, None)) else f"`{name}`" for name in public
    ]


def _entry(name):
    thing = getattr(shrinkage, name)
    summary, _, details = inspect.getdoc(thing).partition("\n\n")
    is_called = inspect.isfunction(thing) or hasattr(thing, "get_params")
    block = "\n\n".join(filter(None, [_signature(name, thing) if is_called else "", details]))
    parts = [f"### {name}", summary.replace("*", r"\*"), f"```text\n{block}\n```" if block else ""]
    if not is_called and (members := _members(thing)):
        parts.append(textwrap.fill(f"Has {', '.join(members)}.", 100))
    return "\n\n".join(filter(None, parts))


def reference():
    pages = ["# Reference", "Every public name. `python -m docs.write_reference` writes this page."]
    for title, packages in SECTIONS.items():
        room = {
            name: getattr(shrinkage, name).__module__.split(".")[1] for name in shrinkage.__all__
        }
        names = sorted((name for name in room if room[name] in packages), key=str.swapcase)
        pages += [f"## {title}", *map(_entry, names)]
    return "\n\n".join(pages) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
