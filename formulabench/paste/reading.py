"""R's `read.table` and its variants. Unlike `read_data` they guess nothing, since a tutorial relies on R's reading."""

import csv
import functools
import io
import re
from pathlib import Path
from typing import Any

import pandas as pd

from formulabench.errors import FormulaBenchError
from formulabench.paste.session import Session
from formulabench.rlang.base.attributes import set_row_names
from formulabench.rlang.base.data_frames import with_factors
from formulabench.rlang.calls import binder
from formulabench.rlang.coercion import string, strings
from formulabench.rlang.conversion import from_frame, to_user
from formulabench.rlang.frames import make_names
from formulabench.rlang.indexing import element
from formulabench.rlang.replacing import put

_TRUTH = {"T": True, "TRUE": True, "F": False, "FALSE": False}

bind = binder("Reading files")
bind("file.exists", "file")(lambda file: [Path(name).expanduser().exists() for name in strings(file)])


def _fetch(session: Session, name: str) -> str:
    import urllib.request

    try:
        if not re.match(r"https?://", name):
            if not (path := Path(name).expanduser()).is_file():
                raise FileNotFoundError("there is no such file")
            return path.read_text(encoding="utf-8-sig")
        if name not in session.literals:  # so that a script cannot send data away in an address
            raise FormulaBenchError("An address must be written out in full in the script.")
        with urllib.request.urlopen(name, timeout=60) as reply:
            return reply.read().decode("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise FormulaBenchError(f"{name} cannot be read: {error}. You can pass the table in data= instead.") from error


def _typed(column: pd.Series, decimal: str) -> pd.Series:
    """Logical if every cell is, else numbers if every cell is, else text. A blank is missing, except in text."""
    if column.dtype.kind in "fiu":
        return column.astype(float)
    cells = column.astype(object).mask(column == "")
    if (cells.isin(list(_TRUTH)) | cells.isna()).all():
        return cells.map(_TRUTH).astype("boolean")
    try:
        return pd.to_numeric(cells.str.strip().str.replace(decimal, ".").mask(lambda cell: cell == "NaN")).astype(float)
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
    content = _fetch(session, string(file)) if text is None else "\n".join(strings(text))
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
            **more,
        )

    first = list(parse(header=None, nrows=1, dtype=str).iloc[0].str.strip())
    labelled = not isinstance(parse(nrows=1, dtype=str).index, pd.RangeIndex)  # a header that is one field short
    header = option.get("header", labelled)
    gaps = strings(given["na_strings"]) if "na_strings" in given else ["NA"]
    body = functools.partial(parse, header=0 if header else None, nrows=option.get("nrows"), na_values=gaps)
    cells = body()
    if worded := [name for name, kind in cells.dtypes.items() if kind in (bool, object)]:
        cells = body(dtype=dict.fromkeys(worded, str))  # pandas takes "true" for logical, and R does not
    names = strings(given.get("col_names")) or (first if header else [f"V{place + 1}" for place in range(len(first))])
    frame = cells.apply(_typed, decimal=option["dec"])
    frame.index = frame.index.astype(str) if labelled and header else frame.index
    frame.columns = make_names(names) if option.get("check_names", True) else names
    out = from_frame(frame)
    if row_names is not None:
        out = set_row_names(put(out, [row_names], None), element(out, [row_names]))
    return with_factors(out) if option.get("strings_as_factors") else out


_SIGNATURE = """file header sep quote dec !numerals row.names col.names na.strings nrows skip check.names comment.char
stringsAsFactors text"""
_read_csv = functools.partial(_read, header=True, sep=",", quote='"', dec=".", comment_char="")
bind("read.table", _SIGNATURE)(functools.partial(_read, sep="", quote="\"'", dec=".", comment_char="#"))
bind("read.csv", _SIGNATURE)(_read_csv)
bind("read.csv2", _SIGNATURE)(functools.partial(_read_csv, sep=";", dec=","))
bind("read.delim", _SIGNATURE)(functools.partial(_read_csv, sep="\t"))
