"""Functions of text. Each works on the distinct labels, so it costs no more than they do."""

import posixpath
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError, one_of
from formulabench.rlang.calls import binder
from formulabench.rlang.coercion import as_character, size_of, strings
from formulabench.rlang.formatting import width_of
from formulabench.rlang.functions import paste
from formulabench.rlang.limits import Refusal, check_text
from formulabench.rlang.operators import SHAPE, shared_attributes
from formulabench.rlang.values import cells
from formulabench.rlang.vectors import Array, Factor, Integer, Logical, Vector, coded_text, is_factor, is_text, text

bind = binder("Text")


def changed(x: Any, change: Callable[[str], str]) -> Factor:
    """Each string changed, in the shape of `x`. NA stays."""
    given = as_character(x)
    labels = []
    for level in given.levels:
        labels.append(change(level))
        check_text(len(labels[-1]), len(labels))
    return coded_text(given.codes, labels).having(shared_attributes([x] * is_text(x), given.size))


def measured(x: Any, measure: Callable[[str], float], kind: type[Vector], gap: float = np.nan) -> Vector:
    given = as_character(x)
    return kind(np.array([*map(measure, given.levels), gap], float)[given.codes])


def _each(x: Any, others: list[list[Any]], count: int | None = None) -> list[tuple[Any, ...]]:
    """The strings, each with its share of the other arguments."""
    columns = [as_character(x).labels(None), *others]
    count = (max(map(len, columns)) if count is None else count) * all(columns)
    return [tuple(column[k % len(column)] for column in columns) for k in range(count)]


bind("toupper")(lambda x: changed(x, str.upper))
bind("tolower")(lambda x: changed(x, str.lower))
bind("nzchar")(lambda x: measured(x, bool, Logical, 1))
bind("sQuote", "x ?q")(lambda x: changed(x, "‘{}’".format))
bind("dQuote", "x ?q")(lambda x: changed(x, "\u201c{}\u201d".format))
bind("basename")(lambda path: changed(path, lambda each: each.rstrip("/").rpartition("/")[2]))
bind("dirname")(lambda path: changed(path, lambda each: each and (posixpath.dirname(each.rstrip("/") or "/") or ".")))
bind("file.path")(lambda dots: paste(dots, "/"))
bind("noquote")(lambda obj: obj.having({"class": ("noquote",)}))
bind("utf8ToInt")(lambda x: Integer(np.array([ord(mark) for mark in strings(x)[0]], float)))


@bind("nchar", "x type")
def nchar(x: Any, type: str = "chars") -> Vector:
    if is_factor(x):
        raise FormulaBenchError("nchar() needs text, not a factor. as.character() converts.")
    measures: dict[str, Any] = {"chars": len, "bytes": lambda each: len(each.encode()), "width": width_of}
    found = measured(x, measures[one_of("type", type, measures)], Integer, 2 if type == "width" else np.nan)
    return found.having(shared_attributes([x], found.size, SHAPE))


@bind("trimws")
def trimws(x: Any, which: str = "both") -> Factor:
    strips = {"both": str.strip, "left": str.lstrip, "right": str.rstrip}
    strip = strips[one_of("which", which, strips)]
    return changed(x, lambda each: strip(each, " \t\r\n"))


@bind("chartr")
def chartr(old: str, new: str, x: Any) -> Factor:
    if "-" in old[1:-1] or "-" in new[1:-1]:
        raise Refusal("chartr() takes no range such as a-z. Write out its letters, or use toupper() or tolower().")
    return changed(x, lambda each: each.translate(str.maketrans(old, new[: len(old)])))


def _cut(x: Any, first: Array, last: Array, count: int | None) -> Factor:
    rows = _each(x, [first.tolist(), last.tolist()], count)
    found = text(s and s[max(0, int(a) - 1) : max(0, int(b))] if a == a and b == b else None for s, a, b in rows)
    return found.having(shared_attributes([x] * is_text(x), found.size))


@bind("substr")
def substr(x: Any, start: Array, stop: Array) -> Factor:
    return _cut(x, start, stop, size_of(x))


@bind("substring")
def substring(text: Any, first: Array, last: Any = 1_000_000) -> Factor:
    return _cut(text, first, cells(last), None)


def _affix(test: Callable[[str, str], bool], x: Any, affix: Any) -> Logical:
    rows = _each(x, [as_character(affix).labels(None)])
    return Logical(np.array([np.nan if None in row else test(*row) for row in rows], float))


bind("startsWith")(lambda x, prefix: _affix(str.startswith, x, prefix))
bind("endsWith")(lambda x, suffix: _affix(str.endswith, x, suffix))


@bind("strrep")
def strrep(x: Any, times: Array) -> Factor:
    rows = _each(x, [times.tolist()])
    check_text(max((len(each or "") * count for each, count in rows), default=0), len(rows))
    return text(each and each * int(count) for each, count in rows)


@bind("toString")
def to_string(x: Any, collapse: str = ", ") -> Factor:
    return paste([(None, x)], collapse=collapse)


@bind("strwrap")
def strwrap(x: list[str], width: int = 72) -> Factor:
    paragraphs = (" ".join(part.split()) for each in x for part in each.split("\n\n"))
    wrap = textwrap.TextWrapper(max(1, width - 1), break_long_words=False, break_on_hyphens=False).wrap
    return text(line for paragraph in paragraphs for line in wrap(paragraph) or [""])
