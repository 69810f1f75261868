"""R's `read.table` and its variants. Unlike `read_data` they guess nothing, since a tutorial relies on R's reading."""

import csv
import functools
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from formulabench.errors import FormulaBenchError
from formulabench.paste import indexing, replacing
from formulabench.paste.frames import make_names, with_factors
from formulabench.paste.objects import texts, to_user, vector
from formulabench.paste.session import Session
from formulabench.paste.table import binder
from formulabench.rlang.values import from_python

bind = binder("Reading files")
bind("file.exists", "file")(lambda file: from_python([Path(name).expanduser().exists() for name in texts(file)]))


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
    cells = column.str.strip()
    cells = cells.mask(cells == "")
    truth = {word: word[0] in "Tt" for word in ("T", "TRUE", "true", "True", "F", "FALSE", "false", "False")}
    if (cells.isin(list(truth)) | cells.isna()).all():
        return cells.map(truth).astype("boolean")
    try:
        return cells.str.replace(decimal, ".").astype(float)
    except ValueError:
        return column


def _read(session: Session, file: Any = None, text: Any = None, row_names: Any = None, **given: Any) -> pd.DataFrame:
    option = {name: to_user(value, whole=True) for name, value in given.items()}
    content = _fetch(session, to_user(file)) if text is None else "\n".join(texts(text))
    content = content.split("\n", option.get("skip", 0))[-1]

    def parse(**more: Any) -> pd.DataFrame:
        return pd.read_csv(
            io.StringIO(content),
            sep=option["sep"] or r"\s+",
            comment=option["comment_char"] or None,
            quotechar=option["quote"][:1] or '"',
            quoting=csv.QUOTE_MINIMAL if option["quote"] else csv.QUOTE_NONE,
            dtype=str,
            keep_default_na=False,
            **more,
        )

    first = list(parse(header=None, nrows=1).iloc[0].str.strip())
    labelled = not isinstance(parse(nrows=1).index, pd.RangeIndex)  # a header that is one field short
    header = option.get("header", labelled)
    gaps = texts(given["na_strings"]) if "na_strings" in given else ["NA"]
    cells = parse(header=0 if header else None, nrows=option.get("nrows"), na_values=gaps)
    names = texts(given.get("col_names")) or (first if header else [f"V{place + 1}" for place in range(len(first))])
    frame = cells.apply(_typed, decimal=option["dec"])
    frame.columns = make_names(names) if option.get("check_names", True) else names
    if row_names is not None:
        column = indexing.get(frame, [row_names])
        frame = replacing.rename(frame.drop(columns=column.columns), vector(column), 0)
    return with_factors(frame) if option.get("strings_as_factors") else frame


def _reader(**defaults: Any) -> Callable[..., Any]:
    options: dict[str, Any] = {"quote": '"', "dec": ".", "comment_char": ""} | defaults
    return functools.partial(_read, **options)


_SIGNATURE = """file header sep quote dec !numerals row.names col.names na.strings nrows skip check.names comment.char
stringsAsFactors text"""
bind("read.table", _SIGNATURE)(_reader(sep="", comment_char="#"))
bind("read.csv", _SIGNATURE)(_reader(sep=",", header=True))
bind("read.csv2", _SIGNATURE)(_reader(sep=";", dec=",", header=True))
bind("read.delim", _SIGNATURE)(_reader(sep="\t", header=True))
