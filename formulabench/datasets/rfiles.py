"""The tables in R's own files, `.rda` and `.rds`. Only the object that is asked for is converted."""

import codecs
import itertools
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from formulabench.datasets.options import choose_table
from formulabench.errors import FormulaBenchError, require

_ATOMIC = ("LGL", "INT", "REAL", "CPLX", "STR")


class RObject:
    """A node of the parser's tree."""

    def __init__(self, node: Any, encoding: str) -> None:
        self.node, self.encoding = node.referenced_object or node, encoding
        self.type: str = self.node.info.type.name

    @property
    def name(self) -> str:
        """Of a symbol."""
        return self._text(self.node.value) or ""

    def _text(self, char: Any) -> str | None:
        marked = "latin-1" if char.info.gp & 4 else "utf-8" if char.info.gp & 8 else self.encoding
        return None if char.value is None else char.value.decode(marked, "backslashreplace")

    @cached_property
    def attributes(self) -> dict[str, "RObject"]:
        found, pair = {}, self.node.attributes
        while pair and pair.info.type.name == "LIST":
            found[RObject(pair.tag, self.encoding).name] = RObject(pair.value[0], self.encoding)
            pair = pair.value[1]
        return found

    @cached_property
    def values(self) -> Any:
        """An array for numbers, which may be masked, and otherwise a list."""
        if self.type == "STR":
            return [self._text(char) for char in self.node.value]
        if self.type == "VEC":
            return [RObject(node, self.encoding) for node in self.node.value]
        return self.node.value if self.type in _ATOMIC else []

    def attr(self, name: str) -> Any:
        return self.attributes[name].values if name in self.attributes else []

    @property
    def is_frame(self) -> bool:
        return self.type == "VEC" and "data.frame" in self.attr("class")

    @property
    def is_table(self) -> bool:
        """True for a data frame, a vector, an array, or a plain list of named columns."""
        if self.is_frame or self.type != "VEC":
            return self.is_frame or self.type in _ATOMIC
        lengths = {len(x.values) if x.type in _ATOMIC and "dim" not in x.attributes else 0 for x in self.values}
        return list(self.attributes) == ["names"] and len(lengths) == 1 and 0 not in lengths


def read_table(file: Path, wanted: str | None) -> pd.DataFrame:
    """The file's data frame. A matrix or a series is taken if it is named, or if there is no frame."""
    tables = {name: x for name, x in read_objects(file.read_bytes(), file.stem).items() if x.is_table}
    frames = [name for name, x in tables.items() if x.is_frame]
    name = choose_table("data frame", frames if frames and wanted not in tables else list(tables), wanted)
    return as_data_frame(tables[name], name)


def read_objects(content: bytes, name: str) -> dict[str, RObject]:
    """The objects of an `.rda` file, or the one of an `.rds` file under the given name."""
    require("rdata", "rdata")
    from formulabench.datasets.rparser import parse

    try:
        encoding, found = parse(content)
        native = codecs.lookup(encoding or "ascii").name
    except Exception as error:  # the library has no error of its own
        raise FormulaBenchError(
            f"It is damaged, or holds a kind of object that the rdata library cannot read ({error}). "
            "If R can load it, write the data frame alone with saveRDS()."
        ) from error
    encoding = "utf-8" if native == "ascii" else native
    return {RObject(symbol, encoding).name if symbol else name: RObject(node, encoding) for symbol, node in found}


def as_data_frame(x: RObject, name: str) -> pd.DataFrame:
    """As R's `as.data.frame`, with a column `time` for a series.

    `attrs` has the "contrasts" that factors bring, or what the object "was" if it was no data frame.
    """
    shape = x.attr("dim")
    if x.type == "VEC":
        frame = _frame(_list_columns(x), x.attr("row.names"))
        parts = zip(x.attr("names"), x.values, strict=True)
        if contrasts := {key: own for key, column in parts if (own := _contrasts(column))}:
            frame.attrs["contrasts"] = contrasts
    elif len(shape) > 2 or "table" in x.attr("class"):
        frame = _cells(x)
        frame.attrs["was"] = "table"
    elif len(shape) == 2:
        frame = _frame(_matrix_columns(x, "V"), _dimnames(x)[0])
        frame.attrs["was"] = "matrix"
    else:
        frame = _frame([(name, _vector(x))], _dimnames(x)[0] if len(shape) else x.attr("names"))
        frame.attrs["was"] = "vector"
    if len(span := x.attr("tsp")):
        frame.insert(0, "time." if "time" in frame else "time", span[0] + np.arange(len(frame)) / span[2])
        frame.attrs |= {"was": "series", "tsp": span.tolist()}
    return frame


def _frame(columns: list[tuple[str, Any]], labels: Any) -> pd.DataFrame:
    if len(dict(columns)) < len(columns):
        raise FormulaBenchError("Several of its columns have the same name. Rename them in R, with make.unique().")
    frame = pd.DataFrame(dict(columns))
    # R stores automatic row names as NA and the row count.
    if not np.ma.is_masked(labels) and list(map(str, labels)) != [str(i + 1) for i in range(len(labels))]:
        frame.index = pd.Index(labels)
    return frame


def _columns(name: str, x: RObject) -> list[tuple[str, Any]]:
    """One column or, for a matrix or a frame, several, named as `write.csv` names them."""
    if x.is_frame:
        inner = _list_columns(x)
    elif len(x.attr("dim")) == 2:
        inner = _matrix_columns(x, "")
    elif len(x.attr("dim")) > 2 or "POSIXlt" in x.attr("class"):
        raise FormulaBenchError(f"Its column {name!r} is an array or a POSIXlt. In R, drop it, or use as.POSIXct().")
    else:
        return [(name, _vector(x))]
    return [(f"{name}.{key}" if len(inner) > 1 else name, values) for key, values in inner]


def _list_columns(x: RObject) -> list[tuple[str, Any]]:
    return [pair for name, part in zip(x.attr("names"), x.values, strict=True) for pair in _columns(name, part)]


def _dimnames(x: RObject) -> list[Any]:
    return [names.values for names in x.attr("dimnames")] or [[] for _ in x.attr("dim")]


def _matrix_columns(x: RObject, prefix: str) -> list[tuple[str, Any]]:
    (height, width), values = x.attr("dim"), _vector(x)
    names = _dimnames(x)[1] or [""] * width
    return [(name or f"{prefix}{j + 1}", values[j * height : (j + 1) * height]) for j, name in enumerate(names)]


def _cells(x: RObject) -> pd.DataFrame:
    """A table or an array, with a row for each cell."""
    shape, titles = x.attr("dim"), x.attributes.get("dimnames", x).attr("names")
    codes = np.unravel_index(np.arange(len(x.values)), shape, order="F")
    margins = [
        (title or f"Var{k + 1}", _factor(codes[k], labels or [str(i + 1) for i in range(shape[k])]))
        for k, (labels, title) in enumerate(itertools.zip_longest(_dimnames(x), titles))
    ]
    return _frame([*margins, ("Freq", _vector(x))], [])


def _vector(x: RObject) -> Any:
    classes, values = x.attr("class"), x.values
    if x.type == "VEC":
        return pd.Series([_vector(item) if item.type in _ATOMIC else None for item in values], dtype=object).array
    if x.type not in _ATOMIC:
        raise FormulaBenchError("One of its columns holds raw bytes or code. In R, drop it.")
    if x.type == "CPLX":
        return values
    if x.type == "STR":
        return pd.Series(values, dtype=None if any(values) else object).array
    if "factor" in classes:
        return _factor(np.ma.filled(values, 0) - 1, x.attr("levels"), "ordered" in classes)
    if "integer64" in classes:  # the bit64 package keeps integers in the bits of doubles, with the smallest as NA
        integers = values.view(np.int64)
        missing = integers == np.iinfo(np.int64).min
        return pd.arrays.IntegerArray(integers, missing) if missing.any() else integers
    if x.type == "LGL" and np.ma.is_masked(values):
        return pd.arrays.BooleanArray(values.data, values.mask)
    with np.errstate(invalid="ignore"):  # R's NA is a signalling NaN
        numbers = np.ma.filled(values.astype(float), np.nan) + 0.0
    if "Date" in classes:
        return _times(numbers * 86400).array
    if "POSIXct" in classes:  # without a zone, R shows it in the computer's
        return _times(numbers).tz_localize("UTC").tz_convert(next(iter(x.attr("tzone")), "") or "tzlocal()").array
    if x.type == "REAL" or np.ma.is_masked(values):
        return numbers
    return values.astype(np.int64 if x.type == "INT" else bool)


def _factor(codes: Any, levels: Any, ordered: bool = False) -> pd.Categorical:
    """`addNA` makes a level of NA, and old versions of R let levels repeat."""
    absent = "<NA>" if "NA" in levels else "NA"
    recode, distinct = pd.factorize(pd.Index([absent if level is None else str(level) for level in levels]))
    return pd.Categorical.from_codes(np.append(recode, -1)[codes], distinct, ordered=ordered)


def _times(seconds: Any) -> pd.DatetimeIndex:
    """In microseconds, which reach dates such as 9999-12-31. An infinite time is missing."""
    finite = np.isfinite(seconds)
    ticks = np.round(np.where(finite, seconds, 0) * 1e6).astype(np.int64)
    return pd.DatetimeIndex(ticks.view("datetime64[us]")).where(finite)


def _contrasts(x: RObject) -> Mapping[str, Any] | None:
    """In plain lists, since pandas compares `attrs` and writes them as JSON."""
    if (own := x.attributes.get("contrasts")) is None or "factor" not in x.attr("class"):
        return None
    if own.type not in _ATOMIC:
        raise FormulaBenchError("A factor has a sparse contrast matrix. In R, set it again with as.matrix().")
    if own.type == "STR":
        return {"levels": x.attr("levels"), "contrast": own.values[0]}
    columns = [(name, values.tolist()) for name, values in _matrix_columns(own, "")]
    return {"levels": x.attr("levels"), "contrast": [list(each) for each in columns]}
