"""The class of a value, and the fields of Python's objects.

Any object that is not an R value is opaque to a script: it can be passed on and printed, and has only the fields
that were exposed here.
"""

import keyword
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from formulabench.rlang.environments import Closure, Environment, Language
from formulabench.rlang.tree import operator_of
from formulabench.rlang.vectors import Dates, Vector, is_factor

T = TypeVar("T")
OPAQUE = "opaque"  # the last class by which a Python object finds a method, after its R classes and its Python ones
_CLASSES: dict[type, Callable[[Any], str]] = {}


class Field(NamedTuple):
    read: Callable[[Any, Any], Any]  # from the session and the object
    attribute: str | None = None  # which the object must have


FIELDS: dict[type, dict[str, Field]] = {}
LAYOUTS: dict[str, Callable[[Any], list[str]]] = {}  # by R class: all the entries of R's list, in its order


class Builtin:
    """A function that is written in Python. See `calls.Function`."""

    in_words = "a function"
    name: str


FUNCTION_TYPES = (Builtin, Closure)


def is_opaque(x: Any) -> bool:
    return x is not None and not isinstance(x, Vector | Language | Environment | Builtin | Closure)


def expose(
    kind: type,
    classes: str | Callable[[Any], str] = "",
    fields: str = "",
    convert: Callable[[str, Any], Any] | None = None,
) -> None:
    """Give a Python type its R classes, and let scripts read some attributes. Both are separated by spaces.

    `convert` gets the name and the value of such a field, before it becomes an R value.
    """

    def attribute(name: str) -> Field:
        own = name.replace(".", "_") + "_" * keyword.iskeyword(name)
        return Field(lambda _, x: convert(name, getattr(x, own)) if convert else getattr(x, own), own)

    if classes:
        _CLASSES[kind] = classes if callable(classes) else lambda x: classes
    FIELDS.setdefault(kind, {}).update({name: attribute(name) for name in fields.split()})


def field(kind: type, name: str) -> Callable[[T], T]:
    """A decorator for a field that is computed from the session and the object."""

    def enter(compute: Any) -> Any:
        FIELDS.setdefault(kind, {})[name] = Field(compute)
        return compute

    return enter


def fields_of(x: Any, name: str = "") -> dict[str, Field]:
    """Those that it has, or just the one of that `name`. Its `hidden_fields` lists some to hide, or is None for all."""
    if (hidden := getattr(x, "hidden_fields", ())) is None:
        return {}
    exposed: dict[str, Field] = {}
    for kind in reversed(type(x).__mro__):
        exposed |= FIELDS.get(kind, {})

    def has(attribute: str | None) -> bool:
        own = attribute is None or attribute in getattr(x, "__dict__", ()) or hasattr(type(x), attribute)
        return own and attribute not in hidden

    if name in exposed and has(exposed[name].attribute):
        return {name: exposed[name]}
    return {name: how for name, how in exposed.items() if has(how.attribute)}


def layout_of(x: Any) -> list[str] | None:
    layout = LAYOUTS.get(own_class(x)[0])
    return layout(x) if layout else None


def type_of(x: Any) -> str:
    if isinstance(x, Vector | Language):
        return x.type
    kinds = {type(None): "NULL", Closure: "closure", Builtin: "builtin", Environment: "environment"}
    return next((name for kind, name in kinds.items() if isinstance(x, kind)), "list")


def own_class(x: Any) -> tuple[str, ...]:
    """The `class` attribute, if there is one."""
    if isinstance(x, Vector):
        if "class" in x.attributes:
            return x.attributes["class"]
        if is_factor(x):
            return ("ordered", "factor") if getattr(x, "ordered") else ("factor",)  # noqa: B009
        return ("Date",) if isinstance(x, Dates) else ()
    if isinstance(x, Language):
        return ("formula",) if x.env else ()
    if not is_opaque(x):
        return ()
    name = next((_CLASSES[kind](x) for kind in type(x).__mro__ if kind in _CLASSES), type(x).__name__)
    return tuple(name.split())


def mode_of(x: Any) -> str:
    modes = {"integer": "numeric", "double": "numeric", "closure": "function", "builtin": "function"}
    return {**modes, "symbol": "name", "language": "call"}.get(kind := type_of(x), kind)


def _shape_class(x: Any) -> tuple[str, ...]:
    return ("matrix", "array")[len(x.dim) != 2 :] if isinstance(x, Vector) and x.dim else ()


def class_of(x: Any) -> tuple[str, ...]:
    if isinstance(x, Language) and not x.env and operator_of(x.node) in ("if", "for", "while", "(", "{", "<-", "="):
        return (operator_of(x.node),)
    return own_class(x) or _shape_class(x) or ("integer" if type_of(x) == "integer" else mode_of(x),)


def method_classes(x: Any) -> tuple[str, ...]:
    """The classes for which a generic function looks for a method, in order."""
    if own := own_class(x):
        return (*own, *(kind.__name__ for kind in type(x).__mro__[:-1]), OPAQUE) if is_opaque(x) else own
    if isinstance(x, Vector):
        return (*_shape_class(x), x.type, "numeric") if x.type in ("integer", "double") else (*_shape_class(x), x.type)
    return (mode_of(x),)
