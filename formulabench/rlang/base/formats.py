"""`format`, `formatC` and `sprintf`."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError
from formulabench.rlang.base.texts import changed
from formulabench.rlang.calls import binder
from formulabench.rlang.coercion import as_character, size_of, without_levels
from formulabench.rlang.environments import Arguments
from formulabench.rlang.formatting import deparse, format_cells, format_column, padded, width_of, zapsmall
from formulabench.rlang.frames import with_columns
from formulabench.rlang.limits import check_text
from formulabench.rlang.operators import SHAPE, elementwise, shared_attributes
from formulabench.rlang.printing import column_cells
from formulabench.rlang.values import cells, number, to_python, whole
from formulabench.rlang.vectors import Dates, Double, Factor, List, Logical, Vector, is_frame, is_nan, text
from formulabench.rlang.workspace import Workspace

bind = binder("Text")
_CONVERSION = re.compile(r"%(?:(\d{1,2})\$)?([-+ #0]*)(\d+|\*)?(?:\.(\d*))?([a-zA-Z%])")


def _marked(cell: str, mark: str) -> str:
    """With a mark between the thousands."""
    return re.sub(r"^\D*\d+", lambda found: re.sub(r"(?<=\d)(?=(\d{3})+$)", mark.replace("\\", ""), found[0]), cell)


def _like(shown: list[str], x: Any) -> Factor:
    return text(shown).having(shared_attributes([x], len(shown), SHAPE))


@bind("format", "x trim digits nsmall justify width scientific big.mark drop0trailing =format")
def format_(
    session: Workspace,
    x: Any,
    trim: Any = False,
    digits: Any = None,
    nsmall: Any = 0,
    justify: str = "left",
    width: int | None = None,
    scientific: Any = None,
    big_mark: str = "",
    drop0trailing: bool = False,
    format: Any = None,
) -> Any:
    if not isinstance(x, Vector):
        return text([deparse(x)])
    if is_frame(x):
        options = (trim, digits, nsmall, justify, width, scientific, big_mark, drop0trailing)
        return with_columns(x, lambda column: format_(session, column, *options))  # type: ignore[arg-type]
    if isinstance(x, Dates):
        form = format or (trim if isinstance(trim, Factor) else None)
        days = pd.Series(to_python(x.bare())).dt.strftime(form.labels()[0]) if form else None
        return as_character(x) if days is None else text(day if isinstance(day, str) else None for day in days)
    style = session.style._replace(quote=False, na="NA")
    style = style._replace(digits=whole(digits, 1, 22)) if digits else style
    if scientific is not None and not np.isnan(penalty := cells(scientific)[0]):
        style = style._replace(scipen=(-100 if penalty else 400) if isinstance(scientific, Logical) else penalty)
    if isinstance(x, List):
        return _like(column_cells(x, style), x)
    shown = format_cells(x, style, whole(nsmall, 0, 20))
    side = justify if isinstance(x, Factor) else "right"
    if not isinstance(x, Factor):
        shown = [re.sub(r"(\.\d*?)0+(?=e|$)", r"\1", cell) for cell in shown] if drop0trailing else shown
        shown = [_marked(re.sub(r"\.(?=e|$)", "", cell), big_mark) for cell in shown]
    common = (
        0 if side == "none" or (number(trim) and not isinstance(x, Factor)) else max(map(width_of, shown), default=0)
    )
    check_text(size := max(common, width or 0), len(shown))
    return _like([padded(cell, size, side) for cell in shown], x)


@bind("prettyNum", "x big.mark")
def pretty_num(x: Any, big_mark: str = "") -> Factor:
    shown = x if isinstance(x, Factor) else _like([format_column([value])[0] for value in cells(x)], x)
    return changed(shown, lambda cell: _marked(cell, big_mark))


def _converted(x: Vector, place: int, flags: str, width: int, precision: int | None, letter: str) -> str:
    """One value, as C would format it."""
    check_text(max(abs(width), precision or 0))
    side = "left" if "-" in flags or width < 0 else "right"
    if letter == "s":
        return padded(as_character(x.at([place])).labels()[0][:precision], abs(width), side)
    if isinstance(x := without_levels(x.at([place])), Factor | List) or letter not in "difeEgGxXo":
        raise FormulaBenchError(f"The format %{letter} does not suit a value of type {x.type}.")
    if not math.isfinite(value := float(x.values[0])):
        word = "NaN" if is_nan(x.values)[0] else "NA" if value != value else f"{value}".title()
        return padded("+" * ("+" in flags and value > 0) + word, abs(width), side)
    if letter in "dixXo" and not value.is_integer():
        raise FormulaBenchError(f"The format %{letter} is for whole numbers. Use %f or %g.")
    form = f"%{flags}{'-' * (width < 0)}{abs(width) or ''}{'' if precision is None else f'.{precision}'}{letter}"
    return form % (int(value) if letter in "dixXo" else value)


@bind("sprintf gettextf", "fmt ...")
def sprintf(fmt: list[str], dots: Arguments) -> Factor:
    values = [x if isinstance(x, Vector) else as_character(x) for _, x in dots]
    sizes = [len(fmt), *map(size_of, values)]

    def line(row: int) -> str:
        following, size = iter(values), 0

        def convert(found: re.Match[str]) -> str:
            nonlocal size
            position, flags, width, precision, letter = found.groups()
            if letter == "%":
                return "%"
            try:
                room = int((x := next(following)).values[row % x.size]) if width == "*" else int(width or 0)
                x = values[int(position) - 1] if position else next(following)
            except (StopIteration, IndexError):
                raise FormulaBenchError("sprintf() has too few arguments for its format.") from None
            cell = _converted(x, row % x.size, flags, room, None if precision is None else int(precision or 0), letter)
            check_text(size := size + len(cell), max(sizes))
            return cell

        return _CONVERSION.sub(convert, fmt[row % len(fmt)])

    return text(map(line, range(max(sizes) * all(sizes))))


@bind("formatC", "x width digits format flag big.mark")
def format_c(
    x: Vector, width: int = 0, digits: int | None = None, format: str | None = None, flag: str = "", big_mark: str = ""
) -> Factor:
    letter = "s" if isinstance(x, Factor | Logical) else format or ("g" if isinstance(x, Double) else "d")
    values = Double(np.round(x.values)) if letter == "d" else x
    if letter == "fg":
        shown = [format_column([value], whole(digits or 6, 1, 22), scipen=400)[0] for value in x.values]
    else:
        precision, room = None if letter in "ds" else 4 if digits is None else digits, 0 if big_mark else width
        shown = [_converted(values, place, flag, room, precision, letter) for place in range(x.size)]
    check_text(abs(width), x.size)
    side = "left" if "-" in flag or width < 0 else "right"
    return _like([padded(_marked(cell, big_mark), abs(width), side) for cell in shown], x)


@bind("zapsmall")
def zap_small(session: Workspace, x: Any, digits: int | None = None) -> Any:
    return elementwise(lambda values: np.array(zapsmall(values, session.style.digits if digits is None else digits)), x)
