"""Values as R prints them."""

import shutil
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulabench.paste import objects
from formulabench.paste.objects import UNNAMED, RMatrix, labels_of, names_of, size
from formulabench.rlang import values
from formulabench.rlang.tree import deparse_name, quote
from formulabench.rlang.values import Factor, Logical
from formulabench.tables.numbers import format_column

MAX_PRINTED = 99_999  # values, as in R


def cells(x: Any, digits: int, quoted: bool = False) -> list[str]:
    if isinstance(x, np.ndarray):
        return format_column(x, digits)
    if not isinstance(x, Factor):
        return values.labels(x)
    quoted &= x.text
    shown = [*(quote(level) if quoted else level for level in x.levels), "NA" if quoted else "<NA>"]
    return [shown[code] for code in x.codes]


def _width() -> int:
    return shutil.get_terminal_size((200, 24)).columns


def in_blocks(stub: Sequence[str], columns: Sequence[Sequence[str]]) -> str:
    """Columns of text, in as many blocks as the terminal needs. The stub is repeated in each."""
    margin = max(map(len, stub))
    blocks: list[list[str]] = []
    for column in columns:
        width = max(map(len, column))
        if not blocks or len(blocks[-1][0]) + width >= _width():
            blocks.append([label.ljust(margin) for label in stub])
        blocks[-1] = [f"{line} {cell.rjust(width)}" for line, cell in zip(blocks[-1], column, strict=True)]
    return "\n".join(line.rstrip() for block in blocks for line in block)


def _vector(x: Any, digits: int) -> list[str]:
    factor = isinstance(x, Factor) and not x.text
    levels = [f"Levels: {(' < ' if x.ordered else ' ').join(x.levels)}"] if factor else []
    if not size(x):
        kind = "factor" if factor else {Factor: "character", Logical: "logical"}.get(type(x), "numeric")
        return [f"{kind}(0)", *levels]
    shown = cells(x, digits, quoted=True)
    width, margin = max(map(len, shown)), len(f"[{len(shown)}]")
    shown = [cell.ljust(width) if isinstance(x, Factor) else cell.rjust(width) for cell in shown]
    step = max(1, (_width() - margin) // (width + 1))
    lines = [" ".join([f"[{at + 1}]".rjust(margin), *shown[at : at + step]]) for at in range(0, len(shown), step)]
    return [*(line.rstrip() for line in lines), *levels]


def _named(x: pd.Series, digits: int) -> list[str]:
    names, shown = labels_of(x.index), cells(objects.bare(x), digits, quoted=True)
    width = max(map(len, [*names, *shown]))
    step = max(1, _width() // (width + 1))
    rows = (texts[at : at + step] for at in range(0, len(x), step) for texts in (names, shown))
    title = [] if x.index.name is None else [str(x.index.name)]
    return [*title, *(" ".join(text.rjust(width) for text in row) for row in rows)]


def _table(x: pd.DataFrame, digits: int) -> list[str]:
    rows = [f"[{i + 1},]" for i in range(len(x))] if x.index.name == UNNAMED else labels_of(x.index)
    heads = names_of(x) or [f"[,{j + 1}]" for j in range(x.shape[1])]
    matrix = isinstance(x, RMatrix)
    if not matrix or x.columns.name in (None, UNNAMED):
        shown = (cells(column, digits, matrix) for column in objects.columns_of(x))
        return [in_blocks(["", *rows], [[head, *column] for head, column in zip(heads, shown, strict=True)])]
    together = np.reshape(cells(objects.vector(x), digits), x.shape[::-1])
    columns = [[head, *column] for head, column in zip(heads, together, strict=True)]
    stub = [str(x.index.name), *(f"  {row}" for row in rows)]  # a table of counts names its two variables
    return [" " * max(map(len, stub)) + str(x.columns.name), in_blocks(stub, columns)]


def printed(x: Any, digits: int = 7, path: str = "") -> str:
    if x is None:
        return "NULL"
    if isinstance(x, dict):
        paths = [path + (f"${deparse_name(key)}" if isinstance(key, str) else f"[[{key + 1}]]") for key in x]
        entries = (f"{at}\n{printed(item, digits, at)}\n" for at, item in zip(paths, x.values(), strict=True))
        return "\n".join(entries) or "list()"
    if type(x) in (pd.DataFrame, RMatrix):
        count, most = len(x), MAX_PRINTED // max(1, x.shape[1])
        lines = _table(x.head(most), digits)
    elif type(x) is pd.Series and len(x):
        count, most = len(x), MAX_PRINTED
        lines = _named(x.head(most), digits)
    elif isinstance(x := objects.bare(x) if type(x) is pd.Series else x, objects.VECTORS):
        count, most = size(x), MAX_PRINTED
        lines = _vector(values.take(x, np.arange(min(count, most))), digits)
    else:
        return x.name if isinstance(x, objects.FunctionName) else repr(x)
    return "\n".join([*lines, *([f" [ {count - most:,} more are not shown ]"] if count > most else [])])
