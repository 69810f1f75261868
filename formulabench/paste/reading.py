"""R's `read.table` and its variants. Unlike `read_data` they guess nothing, since a tutorial relies on R's reading."""

import csv
import functools
import io
import itertools
import os
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError
from formulabench.paste.data_sets import with_integers
from formulabench.paste.session import Session
from formulabench.rlang.base.attributes import set_row_names
from formulabench.rlang.base.calendar import as_date_
from formulabench.rlang.base.sorting import as_groups
from formulabench.rlang.calls import binder, refuse
from formulabench.rlang.checking import root
from formulabench.rlang.classes import own_class
from formulabench.rlang.coercion import as_character, coerce, size_of, string, strings
from formulabench.rlang.conversion import to_user
from formulabench.rlang.frames import make_names
from formulabench.rlang.indexing import element, places
from formulabench.rlang.limits import Absent, Refusal
from formulabench.rlang.operators import MAX_INTEGER
from formulabench.rlang.replacing import put, put_element
from formulabench.rlang.tree import Literal, Node
from formulabench.rlang.values import from_column, from_python
from formulabench.rlang.vectors import List, Logical, is_text, text as text_of

FOLDER = "the working folder"
_CLASSES = ("logical", "integer", "numeric", "double", "character", "factor", "Date")
_TRUTH = {"T": True, "TRUE": True, "F": False, "FALSE": False}

bind = binder("Reading files")


def _moved(call: Node) -> list[str]:
    """A folder of the author's that is not on this machine holds no file that could be mistaken."""
    if not call.children or not isinstance(call.children[0], Literal):
        return [FOLDER]
    folder = os.path.expanduser(root(call))
    return [FOLDER] * (os.path.isdir(folder) and not os.path.samefile(folder, "."))


refuse("setwd", "give the whole path of each file, or start Python in that folder", writes=_moved)


def _path(session: Session, name: str) -> Path:
    if not (path := Path(name).expanduser()).is_absolute() and FOLDER in session.stale:
        session.stale[FOLDER].read(None, FOLDER)
    return path


bind("file.exists", "file")(lambda session, file: [_path(session, name).exists() for name in strings(file)])


bind("dir.exists", "paths")(lambda session, paths: [_path(session, name).is_dir() for name in strings(paths)])


def fetch_bytes(session: Session, name: str) -> bytes:
    import urllib.request

    try:
        if not re.match(r"https?://", name):
            if not (path := _path(session, name)).is_file():
                raise FileNotFoundError("there is no such file")
            return path.read_bytes()
        if name not in session.literals:  # so that a script cannot send data away in an address
            raise FormulaBenchError("An address must be written out in full in the script.")
        with urllib.request.urlopen(name, timeout=60) as reply:
            return reply.read()
    except OSError as error:
        raise Absent(f"{name} cannot be read: {error}. You can pass the table in data= instead.") from error


def fetch_text(session: Session, name: str, encoding: str = "") -> str:
    try:
        codec = "utf-8-sig" if encoding.upper() in ("", "UNKNOWN", "UTF-8", "UTF-8-BOM") else encoding
        return io.TextIOWrapper(io.BytesIO(fetch_bytes(session, name)), codec).read()
    except (UnicodeError, LookupError) as error:
        raise FormulaBenchError(
            f'{name} cannot be read: {error}. Name its encoding, as in fileEncoding = "latin1".'
        ) from error


def _content(session: Session, file: Any, text: Any = None, encoding: str = "") -> str:
    if text is None and "textConnection" not in own_class(file):
        return fetch_text(session, string(file), encoding)
    return "\n".join(strings(text or file))


def _whole(read: pd.Series, column: pd.Series, written: Callable[[], pd.Series]) -> bool:
    """True if R would hold it as integers. pandas makes floats of those if one is missing, so the spelling decides."""
    if column.dtype.kind not in "fiu" or not column.abs().max() <= MAX_INTEGER:
        return False
    if read.dtype.kind in "iu" or not (column.hasnans and (column.dropna() % 1 == 0).all()):
        return read.dtype.kind in "iu"
    return bool(written().dropna().str.fullmatch(r"\s*[-+]?\d*\s*").all())


def _classes(given: Any, names: list[str]) -> dict[int, str]:
    """`colClasses` by the place of each column."""
    wanted = as_character(given).labels(None)
    if given is not None and given.names is not None:
        by_name = dict(zip(given.names.labels(), wanted, strict=True))
        wanted = [by_name.get(name) for name in names]
    found = {place: kind for place, kind in zip(range(len(names)), itertools.cycle(wanted)) if kind}
    if unknown := set(found.values()) - {*_CLASSES, "NULL"}:
        raise Refusal(f"colClasses cannot be {min(unknown)!r}. It takes: {', '.join(_CLASSES)}, NULL.")
    return found


def _of_class(column: pd.Series, kind: str, decimal: str) -> Any:
    if kind in ("character", "factor", "Date"):
        labels = text_of(None if pd.isna(cell) else cell for cell in column)
        return as_groups(labels) if kind == "factor" else as_date_(labels) if kind == "Date" else labels
    found = from_column(_typed(column, decimal))
    if is_text(found) or (kind == "integer" and (found.values % 1 > 0).any()):
        raise FormulaBenchError(f"A column that colClasses calls {kind} holds other values.")
    return coerce(found, kind.replace("numeric", "double"))


def _typed(column: pd.Series, decimal: str) -> pd.Series:
    """Logical if every cell is, else numbers if every cell is, else text. A blank is missing, except in text."""
    if column.dtype.kind in "fiu":
        return column.astype(float)
    cells = column.astype(object).mask(column == "")
    if (cells.isin(list(_TRUTH)) | cells.isna()).all():
        return cells.map(_TRUTH).astype("boolean")
    try:
        return pd.to_numeric(
            cells.str.strip().str.replace(decimal, ".").mask(lambda cell: cell.isin(["NaN", "nan"]))
        ).astype(float)
    except ValueError:
        return column


def _double_quoted(content: str, quotes: str, sep: str, comment: str) -> str:
    """pandas knows one kind of quote, and R several. Between spaces R escapes one by a backslash, else by doubling."""
    start = rf"(?<![^\n{re.escape(sep)}]) *" if sep else r"(?<!\S)"
    escape = r"(?P=quote){2}" if sep else r"\\(?P=quote)"
    field = rf"{start}(?P<quote>[{re.escape(quotes)}])(?P<text>(?:{escape}|(?!(?P=quote)).)*+)(?P=quote)"

    def requote(found: re.Match[str]) -> str:
        if not (quote := found["quote"]):
            return found[0]
        return '"' + found["text"].replace((quote if sep else "\\") + quote, quote).replace('"', '""') + '"'

    return re.sub(field + (rf"|{re.escape(comment)}[^\n]*" if comment else ""), requote, content, flags=re.DOTALL)


def _read(session: Session, file: Any = None, text: Any = None, row_names: Any = None, **given: Any) -> Any:
    option = {name: to_user(value, whole=True) for name, value in given.items()}
    content = _content(session, file, text, option.get("file_encoding") or option.get("encoding", ""))
    rest = content.split("\n", option.get("skip", 0))[-1]
    if len(option["quote"]) > 1:
        rest = _double_quoted(rest, option["quote"], option["sep"], option["comment_char"])

    def parse(**more: Any) -> pd.DataFrame:
        return pd.read_csv(
            io.StringIO(rest),
            sep=option["sep"] or r"\s+",
            comment=option["comment_char"] or None,
            quotechar=option["quote"] if len(option["quote"]) == 1 else '"',
            quoting=csv.QUOTE_MINIMAL if option["quote"] else csv.QUOTE_NONE,
            decimal=option["dec"],
            low_memory=False,
            keep_default_na=False,
            skipinitialspace=option.get("strip_white", False),
            skip_blank_lines=option.get("blank_lines_skip", True),
            **more,
        )

    first = list(parse(header=None, nrows=1, dtype=str).iloc[0].str.strip())
    labelled = not isinstance(parse(nrows=1, dtype=str).index, pd.RangeIndex)  # a header that is one field short
    header = option.get("header", labelled)
    gaps = strings(given["na_strings"]) if "na_strings" in given else ["NA"]
    nrows = option["nrows"] if option.get("nrows", -1) >= 0 else None
    body = functools.partial(parse, header=0 if header else None, nrows=nrows, na_values=gaps)
    names = strings(given.get("col_names")) or (first if header else [f"V{place + 1}" for place in range(len(first))])
    names = make_names(names) if option.get("check_names", True) else names
    cells, classes = body(), _classes(given.get("col_classes"), names)
    if worded := [
        name for j, (name, kind) in enumerate(cells.dtypes.items()) if kind in (bool, object) or j in classes
    ]:
        cells = body(dtype=dict.fromkeys(worded, str))  # pandas takes "true" for logical, and R does not
    if option.get("strip_white"):
        cells = cells.apply(lambda x: x if x.dtype.kind in "fiu" else (bare := x.str.strip()).mask(bare.isin(gaps)))
    frame = cells.apply(_typed, decimal=option["dec"])
    frame.index = frame.index.astype(str) if labelled and header else frame.index
    frame.columns = names
    as_text = functools.cache(lambda: body(dtype=str))
    whole = [_whole(cells.iloc[:, j], frame.iloc[:, j], lambda j=j: as_text().iloc[:, j]) for j in range(len(names))]  # type: ignore[misc]
    out = with_integers(frame, list(itertools.compress(names, whole)))
    as_is = places(
        given.get("as_is") or Logical(np.array([1.0 - option.get("strings_as_factors", 0)])), out.size, out.names
    )
    classes = {j: "factor" for j, x in enumerate(out.values) if is_text(x) and j not in as_is} | classes
    for place, kind in sorted(classes.items(), reverse=True):
        column = None if kind == "NULL" else _of_class(cells.iloc[:, place], kind, option["dec"])
        out = put_element(out, [from_python(place + 1)], column)
    if row_names is None:
        return out
    if size_of(row_names) != 1:
        return set_row_names(out, row_names)
    return set_row_names(put(out, [row_names], None), element(out, [row_names]))


_SIGNATURE = """file header sep quote dec !numerals row.names col.names as.is na.strings colClasses nrows skip
check.names ?fill strip.white blank.lines.skip comment.char !allowEscapes !flush stringsAsFactors fileEncoding encoding
text"""
_read_csv = functools.partial(_read, header=True, sep=",", quote='"', dec=".", comment_char="")
bind("read.table", _SIGNATURE)(functools.partial(_read, sep="", quote="\"'", dec=".", comment_char="#"))
bind("read.csv", _SIGNATURE)(_read_csv)
bind("read.csv2", _SIGNATURE)(functools.partial(_read_csv, sep=";", dec=","))
bind("read.delim", _SIGNATURE)(functools.partial(_read_csv, sep="\t"))
bind("read.delim2", _SIGNATURE)(functools.partial(_read_csv, sep="\t", dec=","))
bind("url file", "description")(lambda description: description)
bind("textConnection", "object")(lambda object: as_character(object).having({"class": ("textConnection",)}))
bind("close", "con", silent=True)(lambda con: None)


@bind("readLines", "con n ?warn encoding")
def read_lines(session: Session, con: Any, n: int = -1, encoding: str = "") -> Any:
    return text_of(_content(session, con, None, encoding).removesuffix("\n").split("\n")[: None if n < 0 else n])


@bind("scan", "file what !nmax !n sep skip ?quiet text")
def scan(session: Session, file: Any = None, what: Any = None, sep: str = "", skip: int = 0, text: Any = None) -> Any:
    if isinstance(what, List):
        raise Refusal("scan() reads one vector. For columns, use read.table().")
    lines = [line for line in _content(session, file, text).split("\n")[skip:] if line.strip()]
    words = [word for line in lines for word in (next(csv.reader([line], delimiter=sep)) if sep else shlex.split(line))]
    return _of_class(
        pd.Series([None if word == "NA" else word for word in words], dtype=object),
        what.type if what else "double",
        ".",
    )
