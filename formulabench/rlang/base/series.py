"""Time series: vectors and matrices whose `tsp` holds their first time, their last, and their frequency."""

import functools
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError, one_of
from formulabench.rlang import sequences
from formulabench.rlang.calls import BASE, CONSTANTS, binder, method
from formulabench.rlang.coercion import as_matrix, size_of
from formulabench.rlang.environments import MISSING, Environment, Promises
from formulabench.rlang.formatting import Style, format_cells, format_column
from formulabench.rlang.frames import data_frame, make_names
from formulabench.rlang.indexing import pick_rows
from formulabench.rlang.joining import side_by_side, transposed
from formulabench.rlang.limits import Refusal, checked_length
from formulabench.rlang.printing import print_value
from formulabench.rlang.values import cells, length, vector
from formulabench.rlang.vectors import Array, Double, Vector, is_frame, is_matrix, text
from formulabench.rlang.workspace import Workspace

_TOLERANCE = 1e-5  # within which two times are one
bind = binder("Time series")


def is_series(x: Any) -> bool:
    return isinstance(x, Vector) and "tsp" in x.attributes


def as_series(x: Vector, start: float, frequency: float) -> Vector:
    if not length(x) or not frequency > 0 or not np.isfinite(start + frequency):
        raise FormulaBenchError("A series needs at least one value, a start, and a frequency above 0.")
    several = is_matrix(x) and x.dim[1] > 1
    tsp = Double(np.array([start, start + (length(x) - 1) / frequency, frequency], float))
    x = x.shaped(x.dim, [None, x.dimnames[1]]) if is_matrix(x) else x
    return x.having({"tsp": tsp, "class": ("mts", "ts", "matrix", "array") if several else ("ts",)})


def _span(x: Any) -> Array:
    return cells(x.attributes["tsp"]) if is_series(x) else np.array([1.0, length(x), 1.0])


def times(x: Any) -> Array:
    """Those of a series, or else 1, 2, 3 and so on."""
    start, _, frequency = _span(x)
    return start + np.arange(length(x)) / frequency


def _plain(x: Any) -> Any:
    return x.having({"tsp": None, "class": None}) if is_series(x) else x


def _time(given: Array, frequency: float) -> float:
    """A time, or a year and a season."""
    return float(given[0] + (given[1] - 1) / frequency if len(given) > 1 else given[0])


def _rows(x: Any, rows: Array) -> Vector:
    start, _, frequency = _span(x)
    return as_series(pick_rows(_plain(x), rows), start + rows[0] / frequency if len(rows) else start, frequency)


@bind("ts", "data start end frequency deltat !ts.eps !class names")
def ts(
    data: Any,
    start: Array | None = None,
    end: Array | None = None,
    frequency: float = 1,
    deltat: float | None = None,
    names: Any = None,
) -> Vector:
    x = as_matrix(data) if is_frame(data) else _plain(vector(data))
    frequency, count = frequency if deltat is None else 1 / deltat, length(x)
    frequency = round(frequency) if abs(frequency - round(frequency)) < _TOLERANCE else frequency
    if is_matrix(x):
        x = x.shaped(x.dim, [None, names or x.dimnames[1] or [f"Series {j + 1}" for j in range(x.dim[1])]])
    first = 1.0 if start is None else _time(start, frequency)
    if end is not None and start is None:
        first = _time(end, frequency) - (count - 1) / frequency
    elif end is not None:
        x = pick_rows(x, np.arange(checked_length((_time(end, frequency) - first) * frequency + 1.01)) % count)
    return as_series(x, first, frequency)


def _season(x: Any, side: int) -> Array:
    at, frequency = _span(x)[[side, 2]]
    if frequency % 1 or abs(at * frequency - round(at * frequency)) > _TOLERANCE * frequency:
        return np.array([at])
    return np.add(divmod(round(at * frequency), frequency), [0, 1])


def _along(x: Any, values: Array) -> Vector:
    return as_series(Double(values), *_span(x)[::2])


bind("as.ts")(lambda x: x if is_series(x) else ts(x))
bind("is.ts")(is_series)
bind("tsp")(lambda x: _span(x) if is_series(x) else None)
bind("frequency")(lambda x: _span(x)[2])
bind("deltat")(lambda x: 1 / _span(x)[2])
bind("start")(lambda x: _season(x, 0))
bind("end")(lambda x: _season(x, 1))


@bind("time")
def time(x: Any) -> Vector:
    at = times(x)
    return _along(x, np.where(np.abs(at - at.round()) < 1e-9, at.round(), at))  # exact, so that floor() is the year


@bind("cycle")
def cycle(x: Any) -> Vector:
    start, _, frequency = _span(x)
    return _along(x, (np.arange(length(x)) + round(start % 1 * frequency)) % frequency + 1)


@bind("window", "x start end")
def window(x: Any, start: Array | None = None, end: Array | None = None) -> Vector:
    first, last, frequency = _span(x)
    low, high = (own if given is None else _time(given, frequency) for own, given in ((first, start), (last, end)))
    at, slack = times(x), _TOLERANCE / frequency
    return _rows(x, np.flatnonzero((at > low - slack) & (at < high + slack)))


@method("diff", "ts")
def _diff(x: Any, lag: Any = 1, differences: Any = 1) -> Vector:
    found, (_, end, frequency) = sequences.diff(_plain(x), lag, differences), _span(x)
    return as_series(found, end - (length(found) - 1) / frequency, frequency)


@method("lag", "ts")
def lagged(x: Any, k: int = 1) -> Vector:
    """The `lag` of the stats package: the same values, `k` steps earlier."""
    start, _, frequency = _span(x)
    return as_series(vector(x), start - k / frequency, frequency)


method("head", "ts")(lambda x, n=6: _rows(x, np.arange(length(x))[: int(cells(n)[0])]))
method("tail", "ts")(lambda x, n=6: _rows(x, np.arange(length(x))[::-1][: int(cells(n)[0])][::-1]))


def _aligned(parts: list[Any], union: bool) -> list[Any]:
    """The series over the times that any of them has, or that all have."""
    starts, ends, frequencies = np.array([_span(x) for x in parts if is_series(x)]).T
    start, end = (starts.min(), ends.max()) if union else (starts.max(), ends.min())
    shifts = (start - starts) * (frequency := frequencies[0])
    if (
        np.ptp(frequencies) > _TOLERANCE
        or np.abs(shifts - shifts.round()).max() > _TOLERANCE * frequency
        or end < start - _TOLERANCE
    ):
        raise FormulaBenchError("The series must have one frequency, and times in common.")
    rows = np.arange(checked_length(round((end - start) * frequency) + 1))
    return [_rows(x, rows + round((start - _span(x)[0]) * frequency)) if is_series(x) else x for x in parts]


def _operate(symbol: str, e1: Any, e2: Any = MISSING) -> Any:
    if is_series(e1) and is_series(e2):
        e1, e2 = _aligned([e1, e2], union=False)
    found, model = BASE[symbol].run(e1, e2), e1 if is_series(e1) else e2
    return as_series(found, *_span(model)[::2]) if is_series(model) and length(found) == length(model) else found


for _symbol in ("+", "-", "*", "/", "^", "==", "!=", "<", ">", "<=", ">="):
    method(_symbol, "ts", "e1 e2")(functools.partial(_operate, _symbol))


def _joined(union: bool, dots: Promises, dframe: bool = False) -> Any:
    labels, parts = zip(*((name or x.label, x.force()) for name, x in dots if x.force() is not None), strict=True)
    if any(map(is_matrix, parts)) or not any(map(is_series, parts)):
        raise Refusal("Only single series can be joined. Pick their columns first.")
    aligned = _aligned(list(parts), union)
    if dframe:
        return data_frame(zip(make_names(labels), aligned, strict=True))
    found = side_by_side(list(zip(labels, map(_plain, aligned), strict=True)))
    return as_series(found, *_span(next(filter(is_series, aligned)))[::2])


bind("ts.union", "~... dframe")(functools.partial(_joined, True))
bind("ts.intersect", "~... dframe")(functools.partial(_joined, False))
method("cbind", "ts", "~... dframe")(functools.partial(_joined, True))


@bind("embed")
def embed(x: Any, dimension: int = 1) -> Vector:
    if not 1 <= dimension <= length(x):
        raise FormulaBenchError(f"The dimension must be from 1 to {length(x):,}.")
    checked_length(size_of(x) * dimension)
    rows = np.arange(dimension - 1, length(x))
    return side_by_side([("", pick_rows(_plain(x), rows - k)) for k in range(dimension)]).having({"dimnames": None})


@method("print", "ts", "x digits ?...", silent=True)
def _print(session: Workspace, env: Environment, x: Vector, digits: int | None = None) -> Vector:
    style = session.style._replace(digits=digits or session.style.digits)
    (start, end, frequency), shown, (year, *season) = _span(x), _plain(x), _season(x, 0)
    if frequency not in (4, 12) or not season:
        print("Time Series:")
        for word, side, at in (("Start", 0, start), ("End", 1, end)):
            both = _season(x, side) if frequency > 1 else [at]
            print(f"{word} = {f'c({both[0]:.0f}, {both[1]:.0f})' if len(both) > 1 else format_column([at])[0]} ")
        print(f"Frequency = {format_column([frequency])[0]} ")
        if is_matrix(x):
            labels = format_column(np.linspace(start, end, length(x)))
            shown = shown.shaped(x.dim, [[label.rjust(max(map(len, labels))) for label in labels], x.dimnames[1]])
    else:
        shown = _calendar(shown, int(year), int(season[0]) - 1, int(frequency), style)
    print_value(shown, style._replace(quote=False, right=True), session.show)
    return x


def _calendar(x: Vector, year: int, skipped: int, frequency: int, style: Style) -> Vector:
    """A row for each year or, for several series, each season."""
    names = CONSTANTS["month.abb"] if frequency == 12 else [f"Qtr{k + 1}" for k in range(4)]
    years, seasons = np.divmod(year * frequency + skipped + np.arange(length(x)), frequency)
    if is_matrix(x):
        labels = (
            f"{names[s]} {y}" if frequency == 12 else f"{y} Q{s + 1}" for y, s in zip(years, seasons, strict=True)
        )
        return x.shaped(x.dim, [labels, x.dimnames[1]])
    shown, rows = format_cells(x, style), [str(each) for each in range(year, years[-1] + 1)]
    width = max(map(len, shown))
    shown = [cell.rjust(width) for cell in shown]
    if len(rows) == 1:
        return text(shown).shaped((1, x.size), [rows, [names[s] for s in seasons]])
    grid = [*[""] * skipped, *shown, *[""] * (frequency - 1 - seasons[-1])]
    return transposed(text(grid).shaped((frequency, len(rows)), [names, rows]))


@method("filter", "ts numeric", "x filter method sides circular init")
def linear_filter(
    x: Any,
    filter: Array,
    method: str = "convolution",
    sides: int = 2,
    circular: bool = False,
    init: Array | None = None,
) -> Vector:
    """The `filter` of the stats package: moving averages, and autoregressions."""
    from scipy.signal import lfilter, lfiltic

    if is_matrix(x):
        raise Refusal("filter() takes one series. Pick a column first.")
    values, size = cells(x), len(filter)
    if one_of("method", method, ["convolution", "recursive"]) == "recursive":
        if init is not None and len(init) != size:
            raise FormulaBenchError("init needs a value for each coefficient of the filter.")
        lags = np.append(1, -filter)
        return _along(x, lfilter([1], lags, values, zi=lfiltic([1], lags, [] if init is None else init))[0])
    if sides not in (1, 2) or not 0 < size <= len(values):
        raise FormulaBenchError("filter() needs sides of 1 or 2, and a filter that is no longer than the series.")
    ends = (size - 1 - (ahead := size // 2 * (sides - 1)), ahead)
    padded = np.pad(values, ends, "wrap") if circular else np.pad(values, ends, constant_values=np.nan)
    return _along(x, np.convolve(padded, filter, "valid"))
