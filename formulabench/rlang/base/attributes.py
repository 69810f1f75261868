"""Names, dimensions, levels, classes and other attributes."""

import itertools
import math
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError
from formulabench.rlang.calls import binder
from formulabench.rlang.classes import class_of, fields_of, is_opaque, layout_of, own_class
from formulabench.rlang.coercion import as_character, as_numeric, coerce, size_of, strings, without_levels
from formulabench.rlang.environments import Arguments, Environment, Language
from formulabench.rlang.frames import numbered, row_names
from formulabench.rlang.indexing import dropped, pick
from formulabench.rlang.limits import MAX_ENTRIES, Refusal, check_list, checked_length
from formulabench.rlang.quoting import parts_of
from formulabench.rlang.values import cells, describe, factor_of, length
from formulabench.rlang.vectors import (
    Dates,
    Double,
    Factor,
    Integer,
    Labels,
    List,
    Vector,
    is_factor,
    is_frame,
    list_of,
    text,
)

bind = binder("Attributes")


def _changeable(x: Any) -> Any:
    if not isinstance(x, Vector):
        raise (FormulaBenchError if x is None else Refusal)(f"The attributes of {describe(x)} cannot be set.")
    return x


@bind("length")
def length_(x: Any) -> int:
    if isinstance(x, Environment):
        return len(x.names())
    return len(layout_of(x) or fields_of(x)) if is_opaque(x) else size_of(parts_of(x) if isinstance(x, Language) else x)


@bind("length<-")
def set_length(x: Vector, value: float) -> Any:
    picks = np.arange(checked_length(value))
    return pick(x, picks).named(x.names and pick(x.names, picks).labels(""))


@bind("names")
def names(x: Any) -> Any:
    if isinstance(x, Environment) or is_opaque(x):
        return text(sorted(x.names()) if isinstance(x, Environment) else layout_of(x) or fields_of(x))
    return parts_of(x).names if isinstance(x, Language) else getattr(x, "names", None)


@bind("names<-")
def set_names(x: Any, value: Any) -> Any:
    if x is None and not size_of(value):
        return None
    if size_of(value) > _changeable(x).size:
        raise FormulaBenchError(f"There are {size_of(value):,} names for {x.size:,} values.")
    labels = value and pick(as_character(value), np.arange(x.size))
    return x.shaped(x.dim, [labels], x.titles) if len(x.dim) == 1 else x.named(labels)


bind("setNames")(lambda object=None, nm=None: set_names(nm if object is None else object, nm))
bind("unname")(lambda obj: obj.having({"names": None, "dimnames": None}) if isinstance(obj, Vector) else obj)
bind("lengths")(lambda x: Integer(np.array([size_of(v) for v in coerce(x, "list").values], float)).named(x and x.names))


def shape(x: Any) -> tuple[int, ...]:
    return (length(x), x.size) if is_frame(x) else x.dim if isinstance(x, Vector) else ()


bind("dim")(lambda x: shape(x) or None)
bind("nrow")(lambda x: (*shape(x), None)[0])
bind("ncol")(lambda x: (*shape(x), None, None)[1])
bind("NROW")(length)
bind("NCOL")(lambda x: shape(x)[1] if len(shape(x)) > 1 else int(x is not None))
bind("drop")(lambda x: dropped(x) if isinstance(x, Vector) else x)


@bind("dim<-")
def set_dim(x: Any, value: Any) -> Any:
    dim = () if value is None else tuple(checked_length(count) for count in cells(value))
    if dim and math.prod(dim) != _changeable(x).size:
        raise FormulaBenchError(f"These dimensions hold {math.prod(dim):,} values, and there are {x.size:,}.")
    return x.shaped(dim) if dim else x.having({"dim": None, "dimnames": None})


@bind("dimnames")
def dimnames(x: Any) -> Any:
    return list_of([row_names(x), x.names]) if is_frame(x) else x.attributes.get("dimnames") if shape(x) else None


@bind("dimnames<-")
def set_dimnames(x: Any, value: Any) -> Any:
    axes = [] if value is None else list(coerce(value, "list").values)
    if not shape(x) or len(axes) > len(shape(x)):
        raise FormulaBenchError(f"These names do not fit the dimensions of {describe(x)}.")
    axes = [as_character(axis) if size_of(axis) else None for axis in axes] + [None] * (len(shape(x)) - len(axes))
    for axis, count in zip(axes, shape(x), strict=True):
        if axis and axis.size != count:
            raise FormulaBenchError(f"There are {axis.size:,} names for {count:,} rows or columns.")
    if is_frame(x):
        return set_row_names(x, axes[0]).named(axes[1])
    return x.shaped(x.dim, axes, value.names.labels() if value and value.names else None)


def _axis_names(x: Any, axis: int) -> Any:
    return (found := dimnames(x)) and (found.values[axis] if axis < found.size else None)


def _set_axis_names(x: Any, axis: int, value: Any) -> Any:
    if len(shape(x)) <= axis:
        raise FormulaBenchError(f"This needs a matrix or a data frame, not {describe(x)}.")
    axes = list_of((value if k == axis else own for k, own in enumerate(x.dimnames)), x.titles)
    return set_dimnames(x, axes)


bind("rownames row.names")(lambda x: _axis_names(x, 0))
bind("colnames")(lambda x: x.names if is_frame(x) else _axis_names(x, 1))
bind("colnames<-")(lambda x, value: set_names(x, value) if is_frame(x) else _set_axis_names(x, 1, value))


@bind("rownames<- row.names<-")
def set_row_names(x: Any, value: Any) -> Any:
    if not is_frame(x):
        return _set_axis_names(x, 0, value)
    if value is None:
        return x.having({"row.names": numbered(length(x))})
    rows = as_character(value)
    if rows.size != length(x) or len(set(rows.labels())) < rows.size:
        raise FormulaBenchError(f"A data frame needs a different name for each of its {length(x):,} rows.")
    whole = isinstance(value, Integer) and not np.isnan(value.values).any()
    return x.having({"row.names": Labels(pd.Index(value.values.astype(np.int64) - 1)) if whole else rows})


bind("levels")(lambda x: text(x.levels) if is_factor(x) else getattr(x, "attributes", {}).get("levels"))
bind("nlevels")(lambda x: len(x.levels) if is_factor(x) else 0)


@bind("levels<-")
def set_levels(x: Any, value: Any) -> Any:
    if not is_factor(x):
        return _changeable(x).having({"levels": value})
    if isinstance(value, List):  # each new level names the old ones that it takes
        new = {old: place for place, (_, item) in enumerate(value.items()) for old in strings(item)}
        codes, labels = np.array([*(new.get(level, -1) for level in x.levels), -1])[x.codes], strings(value.names)
    elif size_of(value) < len(x.levels):
        raise FormulaBenchError("levels(x) <- needs a name for each level of the factor.")
    else:
        codes, labels = x.codes, as_character(value).labels(None)
    out = factor_of(codes, labels, x.ordered)
    out = out.relevel([level for level in out.levels if level is not None])
    return Factor(
        out.codes, out.levels, x.ordered, False, x.contrast if len(out.levels) == len(x.levels) else None, x.attributes
    )


bind("class")(class_of)
bind("oldClass")(lambda x: own_class(x) or None)


@bind("inherits")
def inherits(x: Any, what: list[str], which: bool = False) -> Any:
    places = [class_of(x).index(name) + 1 if name in class_of(x) else 0 for name in what]
    return places if which else any(places)


@bind("unclass")
def unclass(x: Any) -> Any:
    if is_factor(x):
        return without_levels(x).having({"levels": text(x.levels), "class": None})
    return (
        (Double(x.values, x.attributes) if isinstance(x, Dates) else x).having({"class": None})
        if isinstance(x, Vector)
        else x
    )


@bind("class<- oldClass<-")
def set_class(x: Any, value: Any) -> Any:
    classes = tuple(strings(value))
    if is_factor(_changeable(x)) and "factor" in classes:
        return Factor(x.codes, x.levels, "ordered" in classes, False, x.contrast, x.attributes)
    x = unclass(x)
    if "factor" in classes:
        levels = strings(x.attributes.get("levels"))
        codes = np.nan_to_num(as_numeric(x)) - 1
        if not ((codes >= -1) & (codes < len(levels))).all():
            raise FormulaBenchError("A factor needs a level for each of its codes.")
        return factor_of(codes, levels, "ordered" in classes).named(x.names)
    if classes == ("Date",):
        return Dates(cells(x), x.attributes)
    if classes in (("numeric",), ("integer",), ("character",), ("logical",), ("list",)):
        return coerce(x, classes[0].replace("numeric", "double")).having(x.attributes)
    if "data.frame" in classes:
        count = x.attributes["row.names"].size if "row.names" in x.attributes else 0
        if not isinstance(x, List) or x.names is None or any(length(column) != count for column in x.values):
            raise Refusal("A data frame needs named columns, and row names for their rows. Use as.data.frame().")
    return x if not classes or classes == class_of(x) else x.having({"class": classes})


_SETTERS = {"names": set_names, "dim": set_dim, "dimnames": set_dimnames, "levels": set_levels, "class": set_class}
_SETTERS |= {".Names": set_names, ".Dim": set_dim, ".Dimnames": set_dimnames, ".Label": set_levels}


@bind("attributes")
def attributes(x: Any) -> Any:
    if not isinstance(x, Vector):
        return {"class": own_class(x)} if own_class(x) else None
    found = {**x.attributes, **({"levels": text(x.levels)} if is_factor(x) else {})}  # type: ignore[attr-defined]
    if isinstance(rows := found.get("row.names"), Labels) and rows.numbered:
        found["row.names"] = rows.index.to_numpy() + 1
    return found | ({"class": own_class(x)} if own_class(x) else {}) or None


@bind("attr", "x which ?exact")
def attr(x: Any, which: str) -> Any:
    if is_opaque(x) and which != "class":
        raise Refusal(f"The attribute {which!r} of {describe(x)} is not supported.")
    return (attributes(x) or {}).get(which)


def _check_nesting(x: Vector) -> None:
    """Attributes can hold attributes, and so double at no cost, as lists can."""
    level, depth, count = [x], 0, 0
    while level:
        check_list(depth := depth + 1, count := count + len(level), 0)
        inner = ([*each.attributes.values(), *(each.values if isinstance(each, List) else ())] for each in level)
        level = list(itertools.islice((v for items in inner for v in items if isinstance(v, Vector)), MAX_ENTRIES + 1))


@bind("attr<-")
def set_attr(x: Any, which: str, value: Any) -> Any:
    if which == "row.names" and not is_frame(x):
        compact = isinstance(value, Integer | Double) and value.size == 2 and np.isnan(value.values[0])
        count = checked_length(abs(value.values[1])) if compact else size_of(value)
        return _changeable(x).having({which: numbered(count) if value.type != "character" else value})
    if which in _SETTERS or which == "row.names":
        return _SETTERS.get(which, set_row_names)(x, value)
    _check_nesting(out := _changeable(x).having({which: value}))
    return out


@bind("structure", ".Data ...")
def structure(_Data: Any, dots: Arguments) -> Any:
    for name, value in sorted(dots, key=lambda pair: pair[0] == "class"):
        _Data = set_attr(_Data, name or "", value)
    return _Data
