"""How a tibble prints: its first rows with three significant digits, in as many columns as fit."""

import math
import textwrap
from typing import Any, NamedTuple

import numpy as np

from formulabench.paste.session import Session
from formulabench.paste.tidyverse.masks import Groups
from formulabench.paste.tidyverse.tibbles import ROWWISE, group_names
from formulabench.rlang.calls import binder, method
from formulabench.rlang.classes import class_of
from formulabench.rlang.formatting import Style, format_cells, padded, width_of
from formulabench.rlang.frames import flat_columns
from formulabench.rlang.indexing import pick_rows
from formulabench.rlang.printing import MAX_PRINTED
from formulabench.rlang.tree import deparse_name, quote
from formulabench.rlang.values import length, whole
from formulabench.rlang.vectors import ATOMIC, Double, Factor, List, Vector, is_frame, is_nan
from formulabench.rlang.workspace import Workspace

_TYPES = {"numeric": "dbl", "integer": "int", "logical": "lgl", "character": "chr", "factor": "fct", "ordered": "ord"}
_TYPES |= {"Date": "date", "tbl_df": "tibble", "data.frame": "df", "function": "fn"}
_WIDEST_FIXED = 13  # characters, past which numbers are written with an exponent
_FOOTER_LINES = 7


def _type(x: Any) -> str:
    name = class_of(x)[0]
    return _TYPES.get(name, name)


def _entry(x: Any) -> str:
    """An entry of a list."""
    size = f"{length(x):,} × {x.size}" if is_frame(x) else f"{x.size:,}" if isinstance(x, Vector) else ""
    return f"<{_type(x)}{size and f' [{size}]'}>"


def _significant(x: float, digits: int) -> str:
    """A point or a zero at the end shows that digits were left out."""
    if x == round(x):
        return f"{x + 0.0:.0f}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(x))))
    rounded = float(np.round(x, decimals)) if decimals < 300 else x
    shown = f"{rounded:#.{decimals}f}"
    return shown.rstrip("0").rstrip(".") if math.isclose(rounded, x, rel_tol=1e-15) else shown


def _at_points(cells: list[str]) -> list[str]:
    ends = [len(cell) - cell.find(".") if "." in cell else 0 for cell in cells]
    return [cell + " " * (max(ends) - end) for cell, end in zip(cells, ends, strict=True)]


def _numbers(x: Double, digits: int) -> list[str]:
    def shown(values: list[float]) -> list[str]:
        words = [
            "NaN" if nan else "NA" if v != v else f"{v}".title()
            for v, nan in zip(values, is_nan(x.values), strict=True)
        ]
        return _at_points(
            [_significant(v, digits) if math.isfinite(v) else w for v, w in zip(values, words, strict=True)]
        )

    values = x.values.tolist()
    if max(map(len, fixed := shown(values)), default=0) <= _WIDEST_FIXED:
        return fixed
    parts: list[Any] = [f"{v:.14e}".split("e") if v and math.isfinite(v) else [v, None] for v in values]
    powers = [int(power) for _, power in parts if power]
    size, signed = len(str(max(map(abs, powers)))), min(powers) < 0
    ends = [
        f"e{power[0] * signed}{abs(int(power)):{size}}" if power else " " * (1 + signed + size) for _, power in parts
    ]
    return [mantissa + end for mantissa, end in zip(shown([float(v) for v, _ in parts]), ends, strict=True)]


def _words(x: Factor) -> list[str]:
    """They are quoted if any would be hard to read without."""
    labels = x.labels(None)
    odd = any(not each or each != each.strip() or quote(each)[1:-1] != each for each in labels if each is not None)
    return [" " * odd + "<NA>" if each is None else quote(each) if odd else each for each in labels]


class _Column(NamedTuple):
    cells: list[str]  # the name, the type, and then the values
    side: str
    least: int  # the narrowest that it may be
    full: int


def _column(name: str, x: Any, digits: int) -> _Column:
    if isinstance(x, Factor | List):
        values = _words(x) if isinstance(x, Factor) else list(map(_entry, x.values))
    else:
        values = _numbers(x, digits) if type(x) is Double else format_cells(x, Style())
    cells = [deparse_name(name), f"<{_type(x.bare())}>", *values]
    title, kind, *sizes = map(width_of, cells)
    least = max(min(title, 22), kind, 0 if isinstance(x, Factor) else max(sizes, default=0))
    side = "right" if x.type in ("double", "integer") and _type(x) in ("dbl", "int") else "left"
    return _Column(cells, side, least, max(title, kind, *sizes))


def _widths(columns: list[_Column], room: int) -> list[int]:
    """Of the columns that fit. The first get their full width, and the others share what is then left."""
    ends = np.cumsum([column.least + 1 for column in columns])
    shown = columns[: max(1, int((ends <= room).sum()))]
    widths = np.array([column.least for column in shown])
    wanted, spare = np.array([column.full for column in shown]) - widths, max(0, room - ends[len(shown) - 1])
    given = np.where(wanted.cumsum() <= spare, wanted, 0)
    for _ in range(min(spare, wanted.sum()) - given.sum()):
        given[np.argmax(np.where(given < wanted, wanted / (given + 1), 0))] += 1
    return (widths + given).tolist()


def _cut(cell: str, width: int) -> str:
    if width_of(cell) <= width:
        return cell
    cell = cell[:width]
    while cell and width_of(cell) >= width:
        cell = cell[:-1]
    return cell + "…"


def _groups(x: List) -> list[str]:
    names = ", ".join(group_names(x))
    return [f"Rowwise: {names}"] if ROWWISE in class_of(x) else [f"{names} [{Groups(x).size:,}]"] if names else []


def _more(count: int, noun: str, word: str = "more ") -> str:
    return f"# \N{INFORMATION SOURCE} {count:,} {word}{noun}{'s' * (count != 1)}"


def _footer(columns: list[_Column], word: str, width: int) -> list[str]:
    listed = ", ".join(" ".join(column.cells[:2]).replace(" ", "\0") for column in columns)
    words = f"{_more(len(columns), 'variable', word)}: {listed}"
    lines = textwrap.wrap(
        words, width - 1, subsequent_indent="#   ", break_on_hyphens=False, max_lines=_FOOTER_LINES, placeholder=" …"
    )
    return [line.replace("\0", " ") for line in lines]


@method("print", "tbl_df", "x width ?... n", silent=True)
def print_tibble(session: Workspace, x: List, width: float | None = None, n: float | None = None) -> List:
    count, width = length(x), int(min(width or session.style.columns, 10**6))
    shown = int(min(count, MAX_PRINTED, max(n, 0) if n is not None else count if count <= 20 else 10))
    digits = whole(session.options.get("pillar.sigfig") or 3, 1, 15)
    columns = [_column(name, column, digits) for name, column in flat_columns(pick_rows(x, np.arange(shown)))]
    lines = [f"# A tibble: {count:,} × {x.size:,}"]
    lines += [f"# {'Groups:   ' * (ROWWISE not in class_of(x))}{each}" for each in _groups(x)]
    stub = len(str(shown))
    widths = _widths(columns, width - stub) if shown and columns else []
    for row, number in enumerate(["", "", *range(1, shown + 1)] if widths else []):
        cells = (padded(_cut(each.cells[row], w), w, each.side) for each, w in zip(columns, widths, strict=False))
        lines.append(" ".join([f"{number:>{stub}}", *cells]))
    if count > shown:
        lines.append(_more(count - shown, "row"))
    if hidden := columns[len(widths) :]:
        lines += _footer(hidden, "more " * bool(widths), width)
    print("\n".join(lines))
    return x


def _glimpsed(x: Any, style: Style) -> list[str]:
    if isinstance(x, List):
        return [
            ", ".join(_glimpsed(v, style)) if isinstance(v, ATOMIC) and v.size == 1 else _entry(v) for v in x.values
        ]
    if isinstance(x, Factor) and any("," in level for level in x.levels):
        return ["NA" if label is None else quote(label) for label in x.labels(None)]
    return format_cells(x, style._replace(na="NA"))


@binder("Tibbles")("glimpse", silent=True)
def glimpse(session: Session, env: Any, x: Any, width: int | None = None) -> Any:
    if not is_frame(x):
        session.built_in("str", env, x)
        return x
    width = width or session.style.columns
    lines = [f"Rows: {length(x):,}", f"Columns: {x.size:,}"]
    lines += ["Groups: " * (ROWWISE not in class_of(x)) + each for each in _groups(x)]
    columns = flat_columns(pick_rows(x, np.arange(min(length(x), width // 3))))
    names = [deparse_name(name) for name, _ in columns]
    longest = max(map(width_of, names), default=0)
    for name, (_, column) in zip(names, columns, strict=True):
        values = ", ".join(_glimpsed(column, session.style))
        lines.append(_cut(f"$ {padded(name, longest, 'left')} <{_type(column.bare())}> {values}", width - 1))
    print("\n".join(lines))
    return x
