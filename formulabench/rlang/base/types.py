"""Making vectors and lists, testing their types, converting between those, and comparing whole values."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from formulabench.errors import one_of
from formulabench.rlang.base.scopes import entries_of
from formulabench.rlang.calls import binder
from formulabench.rlang.classes import FUNCTION_TYPES, class_of, is_opaque, mode_of, own_class, type_of
from formulabench.rlang.coercion import TYPES, as_character, as_matrix, coerce, combine, size_of, without_levels
from formulabench.rlang.environments import Environment, Language, Promise
from formulabench.rlang.formatting import format_column
from formulabench.rlang.functions import cell_test, ifelse
from formulabench.rlang.indexing import NoSuchColumn, subset
from formulabench.rlang.limits import MAX_ENTRIES, Refusal, checked_length
from formulabench.rlang.quoting import parts_of
from formulabench.rlang.replacing import put, put_element
from formulabench.rlang.values import gaps
from formulabench.rlang.vectors import (
    ATOMIC,
    NA,
    Dates,
    Double,
    Factor,
    Integer,
    List,
    Logical,
    Vector,
    coded_text,
    is_factor,
    is_frame,
    is_matrix,
    is_nan,
    is_text,
    list_of,
    named_list,
    text,
)

bind = binder("Vectors and lists")


def _kind(mode: str) -> str:
    return one_of("mode", mode.replace("numeric", "double"), TYPES)


@bind("vector")
def empty(mode: str = "logical", length: float = 0) -> Vector:
    if (kind := _kind(mode)) == "list":
        return list_of([None] * checked_length(length, MAX_ENTRIES))
    zeros = np.zeros(checked_length(length))
    return coded_text(zeros, [""]) if kind == "character" else coerce(Logical(zeros), kind)


def _bind_type(name: str) -> None:
    bind(name)(lambda length=0: empty(name, coerce(length, "double").values[0] if length else 0))
    bind(f"as.{name}", "x ?...")(lambda x=None: coerce(x, _kind(name)))


for _name in ("logical", "integer", "numeric", "double", "character"):
    _bind_type(_name)
bind("list")(lambda dots: named_list(dots))
bind("as.matrix", "x ?nrow ?ncol ?byrow")(lambda x: as_matrix(x))  # R, too, takes no shape here
bind("is.na<-")(lambda x, value: put(x, [value], NA))
bind("replace")(lambda x, list_, values: put(x, [list_], values))


@bind("unlist")
def unlist(x: Any, recursive: bool = True, use_names: bool = True) -> Any:
    return combine(list(x.items()), recursive, use_names) if isinstance(x, List) else x


@bind("ifelse", "test ~yes ~no")
def lazy_ifelse(test: Any, yes: Promise, no: Promise) -> Any:
    """As in R, a branch that no element takes is not evaluated, and a factor gives its codes."""
    taken = coerce(test, "logical").values
    branches = (without_levels(x.force()) if (taken == side).any() else NA for side, x in ((1, yes), (0, no)))
    return ifelse(test, *(Double(x.values) if isinstance(x, Dates) else x for x in branches))


@bind("as.list", "x ?...")
def as_list(x: Any) -> Any:
    if isinstance(x, Environment | Language):
        return entries_of(x) if isinstance(x, Environment) else parts_of(x)
    return coerce(x, "list").named(getattr(x, "names", None) if isinstance(x, Vector) else None)


@bind("as.vector")
def as_vector(x: Any, mode: str = "any") -> Any:
    if mode == "list" or isinstance(x, List):
        return as_list(x)
    if mode != "any" or is_factor(x) or isinstance(x, Dates):
        return coerce(x, _kind(mode) if mode != "any" else "character" if is_factor(x) else "double")
    return x.bare() if isinstance(x, Vector) else x


@bind("append")
def append(x: Any, values: Any, after: int | None = None) -> Any:
    at = size_of(x) if after is None else min(max(after, 0), size_of(x))
    before, rest = (subset(x, [part]) for part in np.split(np.arange(1.0, size_of(x) + 1), [at]))
    return combine([(None, before), (None, values), (None, rest)])


@bind("modifyList")
def modify_list(x: List, val: List) -> List:
    for name, item in val.items():
        nested = isinstance(item, List) and isinstance(x.get(name), List)
        x = put_element(x, [text([name])], modify_list(x.get(name), item) if nested else item)
    return x


bind("mode<- storage.mode<-")(lambda x, value: coerce(x, _kind(value.labels()[0])).having(x.attributes))


bind = binder("Types")
bind("typeof storage.mode")(type_of)
bind("mode")(mode_of)
_TESTS: dict[str, Callable[[Any], bool]] = {
    "numeric": lambda x: type(x) in (Integer, Double),
    "double": lambda x: isinstance(x, Double),
    "integer": lambda x: isinstance(x, Integer),
    "logical": lambda x: isinstance(x, Logical),
    "character": is_text,
    "factor": is_factor,
    "ordered": lambda x: is_factor(x) and x.ordered,
    "list": lambda x: isinstance(x, List) or is_opaque(x),
    "data.frame": is_frame,
    "matrix": is_matrix,
    "array": lambda x: isinstance(x, Vector) and bool(x.dim),
    "table": lambda x: "table" in own_class(x),
    "atomic": lambda x: isinstance(x, ATOMIC),
    "vector": lambda x: isinstance(x, Vector) and not own_class(x) and x.attributes.keys() <= {"names"},
    "function": lambda x: isinstance(x, FUNCTION_TYPES),
    "environment": lambda x: isinstance(x, Environment),
    "call": lambda x: type_of(x) == "language",
    "name": lambda x: type_of(x) == "symbol",
    "symbol": lambda x: type_of(x) == "symbol",
}


def _bind_test(name: str, test: Callable[[Any], bool]) -> None:
    bind(f"is.{name}")(lambda x: test(x))


for _name, _test in _TESTS.items():
    _bind_test(_name, _test)
bind("is")(lambda object, class2: class2.labels()[0] in (*class_of(object), mode_of(object) * (not own_class(object))))
bind("is.nan")(cell_test(lambda x: is_nan(x.values) if isinstance(x, Double) else np.zeros(x.size)))
bind("is.infinite")(cell_test(lambda x: np.isinf(x.values) if isinstance(x, Double) else np.zeros(x.size)))
bind("isTRUE")(lambda x: isinstance(x, Logical) and x.values.tolist() == [1])
bind("isFALSE")(lambda x: isinstance(x, Logical) and x.values.tolist() == [0])
bind("anyNA")(lambda x: any(gaps(part).any() for part in (x.values if is_frame(x) else [x] if x else [])))


@bind("is.null")
def is_null(x: Promise) -> bool:
    try:
        return x.force() is None
    except NoSuchColumn as error:
        if error.span != x.node.span:  # it arose deeper than in `is.null(d$x)`
            raise
        return True


@bind("identical", "x y ?...")
def identical(x: Any, y: Any) -> bool:
    if not isinstance(x, Vector) or not isinstance(y, Vector):
        return x is y or (isinstance(x, Language | tuple) and type(x) is type(y) and repr(x) == repr(y))
    if (x.type, x.size, own_class(x), x.attributes.keys()) != (y.type, y.size, own_class(y), y.attributes.keys()):
        return False
    if not all(identical(value, y.attributes[name]) for name, value in x.attributes.items()):
        return False
    if isinstance(x, Factor) and isinstance(y, Factor):
        return x.labels(None) == y.labels(None) and (x.text or x.levels == y.levels)
    if isinstance(x, List):
        return all(map(identical, x.values, y.values))
    return np.array_equal(x.values, y.values, equal_nan=True) and (is_nan(x.values) == is_nan(y.values)).all()


def _differences(x: Any, y: Any, tolerance: float, names: bool, shapes: bool) -> Iterator[str]:
    if not isinstance(x, Vector) or not isinstance(y, Vector):
        if is_opaque(x) and x is not y:
            raise Refusal("all.equal() cannot compare whole models. Compare their parts, such as coef().")
        yield from ["target, current do not match"] * (not identical(x, y))
        return
    if mode_of(x) != mode_of(y) or is_factor(x) != is_factor(y):
        yield from [f"Modes: {mode_of(x)}, {mode_of(y)}", f"target is {class_of(x)[0]}, current is {class_of(y)[0]}"]
        return
    if names and shapes and not identical(x.names, y.names):
        one = "names for target but not for current" if x.names else "names for current but not for target"
        yield "Names: they differ" if x.names and y.names else one
    others = ({key: value for key, value in v.attributes.items() if key != "names"} for v in (x, y))
    if shapes and not identical(*(Logical(np.zeros(0), each) for each in others)):
        yield "Attributes: < they differ >"
    if x.size != y.size:
        yield f"{mode_of(x).title()}: lengths ({x.size}, {y.size}) differ"
    elif isinstance(x, List):
        for place, ((name, a), b) in enumerate(zip(x.items(), y.values, strict=True), 1):
            label = f"\u201c{name}\u201d" if name else place
            yield from (f"Component {label}: {line}" for line in _differences(a, b, tolerance, names, shapes))
    elif isinstance(x, Factor | Logical):
        count = sum(a != b for a, b in zip(as_character(x).labels(None), as_character(y).labels(None), strict=True))
        yield from [f"{count} {'element' if x.type == 'logical' else 'string'} mismatch{'es' * (count > 1)}"] * (
            count > 0
        )
    elif (gaps(x) != gaps(y)).any():
        yield f"'is.NA' value mismatch: {gaps(y).sum()} in current {gaps(x).sum()} in target"
    elif (differ := (x.values != y.values) & ~gaps(x)).any():
        error, scale = np.abs(x.values - y.values)[differ].mean(), np.abs(x.values[differ]).mean()
        relative = bool(np.isfinite(scale) and scale > tolerance)
        if not (error := error / scale if relative else error) <= tolerance:
            yield f"Mean {'relative' if relative else 'absolute'} difference: {format_column([error])[0]}"


@bind("all.equal", "target current tolerance check.attributes check.names")
def all_equal(
    target: Any, current: Any, tolerance: float = 1.5e-8, check_attributes: bool = True, check_names: bool = True
) -> Any:
    return list(_differences(target, current, tolerance, check_names, check_attributes)) or True
