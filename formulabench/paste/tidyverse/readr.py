"""readr's delimited files, and its guesses at the type of each column."""

import csv
import functools
import io
import re
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError, one_of, warn
from formulabench.paste.reading import fetch_text
from formulabench.paste.session import Session
from formulabench.paste.tidyverse.selection import selected
from formulabench.paste.tidyverse.tibbles import tibble, unique_names
from formulabench.rlang.base.sorting import by_appearance
from formulabench.rlang.calls import binder
from formulabench.rlang.coercion import TRUTH, as_character, string, strings
from formulabench.rlang.dates import parse_dates
from formulabench.rlang.environments import Arguments, Promise
from formulabench.rlang.indexing import pick
from formulabench.rlang.values import flag, from_python
from formulabench.rlang.vectors import (
    NAN,
    Double,
    Factor,
    Integer,
    List,
    Logical,
    coded_text,
    is_text,
    named_list,
    text,
)

bind = binder("readr")
_DIGITS = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_LETTERS = {"c": "character", "d": "double", "i": "integer", "l": "logical", "n": "number", "f": "factor", "D": "date"}
_LETTERS |= {"?": "guess", "_": "skip", "-": "skip"}
_SPELLINGS = {
    "logical": "|".join(TRUTH),
    "integer": r"[-+]?\d+",
    "double": rf"[-+]?(?:{_DIGITS}|Inf|NaN)",
    "number": r"-?\d[\d,]*(?:\.\d*)?",
    "date": r"\d{4}[-/]\d\d[-/]\d\d",
    "time": r"(?:\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d(?::\d\d(?:\.\d+)?)?Z?",
}
_MATCHES = {kind: re.compile(spelling, re.ASCII).fullmatch for kind, spelling in _SPELLINGS.items()}
_first_number = re.compile(rf"-?{_DIGITS}", re.ASCII).search
_DECIMAL_COMMA = str.maketrans(",.", ".,")


def parsed(x: Factor, kind: str, levels: Any = None, ordered: bool = False, format: str = "") -> Any:
    """Text as a column of this kind. What does not fit is NA."""
    labels = x.levels
    if kind == "factor":
        return (
            Factor(x.codes, labels, ordered).relevel(strings(levels)) if strings(levels) else by_appearance(x, ordered)
        )
    if kind == "date":
        days = pd.Series(labels if format else [label.replace("/", "-") for label in labels], dtype=object)
        values = from_python(parse_dates(days, format or "%Y-%m-%d"))
    elif kind == "logical":
        values = Logical(np.array([(TRUTH | {"0": 0.0, "1": 1.0}).get(label, np.nan) for label in labels]))
    elif kind == "number":
        found = (_first_number(label.replace(",", "")) for label in labels)
        values = Double(np.array([float(each[0]) if each else np.nan for each in found]))
    elif kind in ("integer", "double"):
        numbers = [NAN if label == "NaN" else float(label) if _MATCHES[kind](label) else np.nan for label in labels]
        values = (Integer if kind == "integer" else Double)(np.array(numbers, float))
    else:
        return x
    return pick(values, x.codes.astype(np.intp))


def _kind(labels: tuple[str, ...], integers: bool = False) -> str:
    """A number with a zero in front, such as 007, is taken for a code."""
    coded = not integers and any(label[:1] == "0" and label[1:2].isdigit() for label in labels)
    ruled_out = ("integer", "double", "number") if coded else () if integers else ("integer",)
    return next((k for k, fits in _MATCHES.items() if k not in ruled_out and all(map(fits, labels))), "character")


def guessed(x: Factor, integers: bool = False) -> Any:
    return parsed(x, _kind(x.used(), integers))


def _collector(kind: str, **options: Any) -> List:
    return named_list([("kind", text([kind])), *options.items()])


for _name in dict.fromkeys(_LETTERS.values()):
    _options = {"factor": "levels ordered", "date": "format"}.get(_name, "")
    bind(f"col_{_name}", _options)(functools.partial(_collector, _name))
bind("cols", "... .default")(lambda dots, _default=None: named_list([*dots, (".default", _default)]))
bind("cols_only", "...")(lambda dots: named_list([*dots, (".default", text(["_"]))]))
for _name in ("number", "double", "integer", "logical"):
    bind(f"parse_{_name}", "x")(functools.partial(lambda kind, x: parsed(as_character(x), kind), _name))


def _asked(types: Any, names: list[str]) -> list[dict[str, Any]]:
    """The options of `parsed` for each column."""
    specs: Arguments = [(None, text([each])) for each in string(types)] if is_text(types) else []
    given = types.items() if isinstance(types, List) else specs
    by_place = [x for name, x in given if not name]
    if by_place and len(by_place) != len(names):
        raise FormulaBenchError(f"col_types has {len(by_place)} types, and the file has {len(names)} columns.")
    by_name = dict(given)

    def options(x: Any) -> dict[str, Any]:
        if not isinstance(x, List):
            return {"kind": _LETTERS[one_of("column type", string(x or "?"), _LETTERS)]}
        return {key: x if key == "levels" else flag(x) if key == "ordered" else string(x) for key, x in x.items()}

    return list(map(options, by_place or [by_name.get(name, by_name.get(".default")) for name in names]))


def _column(name: str, cells: pd.Series, na: list[str], trim: bool, comma: bool, kind: str, **options: Any) -> Any:
    codes, distinct = pd.factorize(cells)
    labels = [label.strip(" \t") if trim else label for label in distinct.tolist()]
    x = coded_text(codes, [None if label in na else label for label in labels])
    numbers = coded_text(x.codes, [label.translate(_DECIMAL_COMMA) for label in x.levels]) if comma else x
    if (kind := _kind(numbers.levels) if kind == "guess" else kind) == "time":
        warn(f"The column {name!r} has times of day, which are left as text. as.Date() reads their dates.")
    return parsed(numbers if kind in ("double", "number") else x, kind, **options)


def _read(
    session: Session,
    file: list[str],
    delim: str | None = None,
    quote: str = '"',
    col_names: Any = True,
    col_types: Any = None,
    col_select: Promise | None = None,
    na: list[str] = ["", "NA"],  # noqa: B006
    comment: str = "",
    trim_ws: bool = True,
    skip: int = 0,
    n_max: float = np.inf,
    comma: bool = False,
) -> List:
    content = "\n".join(file) if len(file) > 1 or "\n" in file[0] else fetch_text(session, file[0])
    content = content.split("\n", skip)[-1]
    if not content.strip():
        return tibble({})
    header = not is_text(col_names) and flag(col_names)
    cells = pd.read_csv(
        io.StringIO(content),
        sep=delim or max(",\t |:;", key=content.partition("\n")[0].count),
        header=None,
        dtype=object,
        na_filter=False,
        quotechar=quote or '"',
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        comment=comment or None,
        skipinitialspace=trim_ws,
        nrows=None if np.isinf(n_max) else int(n_max) + header,
    )
    given = [name.strip() for name in cells.iloc[0]] if header else strings(col_names) if is_text(col_names) else []
    names = unique_names([given[j] if j < len(given) else f"X{j + 1}" for j in range(cells.shape[1])])
    columns = {
        name: _column(name, cells[j].iloc[int(header) :], na, trim_ws, comma, **asked)
        for j, (name, asked) in enumerate(zip(names, _asked(col_types, names), strict=True))
        if asked["kind"] != "skip"
    }
    return tibble(selected(columns, col_select) if col_select else columns)


_OPTIONS = """col_names col_types ~col_select na quote comment trim_ws skip n_max ?guess_max ?progress ?show_col_types
?lazy"""
bind("read_csv", f"file {_OPTIONS}")(functools.partial(_read, delim=","))
bind("read_csv2", f"file {_OPTIONS}")(functools.partial(_read, delim=";", comma=True))
bind("read_tsv", f"file {_OPTIONS}")(functools.partial(_read, delim="\t"))
bind("read_table", f"file {_OPTIONS}")(functools.partial(_read, delim=r"\s+"))
bind("read_delim", f"file delim {_OPTIONS} ?escape_double")(functools.partial(_read, trim_ws=False))
