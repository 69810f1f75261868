"""Dates: their parts, their sequences, and the time between them."""

import re
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError, one_of
from formulabench.rlang import sequences
from formulabench.rlang.base.formats import format_
from formulabench.rlang.calls import BASE, binder, method
from formulabench.rlang.coercion import as_character, string
from formulabench.rlang.dates import parse_dates
from formulabench.rlang.environments import Environment
from formulabench.rlang.limits import Refusal, checked_length
from formulabench.rlang.operators import as_date
from formulabench.rlang.values import cells, from_python, number
from formulabench.rlang.vectors import Dates, Double, Factor, Vector, is_text, text
from formulabench.rlang.workspace import Workspace

_DAYS_IN = {"secs": 1 / 86_400, "mins": 1 / 1440, "hours": 1 / 24, "days": 1, "weeks": 7}
_STEPS = {"day": (1, 0), "week": (7, 0), "month": (0, 1), "quarter": (0, 3), "year": (0, 12)}  # days and months
bind = binder("Dates")


@bind("as.Date", "x format origin ?tz")
def as_date_(x: Any, format: str | None = None, origin: Any = None) -> Any:
    if not isinstance(x, Factor):
        origin = origin or (format and text([format]))
        return x if isinstance(x, Dates) else Dates(cells(x) + (number(as_date(origin)) if origin else 0))
    labels = pd.Series(x.labels(None), dtype=object)
    if format is not None:
        return from_python(parse_dates(labels, format)).named(x.names)
    start = labels.str.extract(r"^\s*(\d{4}[-/]\d\d?[-/]\d\d?)", expand=False)  # R ignores what follows
    days = from_python(parse_dates(start.str.replace("/", "-"), "%Y-%m-%d"))
    if np.isnan(days.values[(given := (labels.notna() & (labels != "")).to_numpy())][:1]).any():
        raise FormulaBenchError(f"{labels[given].iloc[0]!r} is not a date. Write it as 2024-12-31, or give format = .")
    return days.named(x.names)


def _formatted(session: Workspace, x: Any, form: str) -> Any:
    if not isinstance(x, Dates):
        raise FormulaBenchError("This needs dates. as.Date() makes them.")
    return format_(session, x, format=text([form]))


@bind("weekdays")
def weekdays(session: Workspace, x: Any, abbreviate: bool = False) -> Any:
    return _formatted(session, x, "%a" if abbreviate else "%A")


@bind("months")
def months(session: Workspace, x: Any, abbreviate: bool = False) -> Any:
    return _formatted(session, x, "%b" if abbreviate else "%B")


@bind("quarters")
def quarters(session: Workspace, x: Any) -> Any:
    return text(month and f"Q{(int(month) + 2) // 3}" for month in _formatted(session, x, "%m").labels(None))


bind("Sys.Date")(lambda: as_date(text([str(pd.Timestamp.now().date())])))
bind("strftime", "x format")(lambda session, x, format="%Y-%m-%d": _formatted(session, as_date_(x), string(format)))


@method("as.character", "Date", "x format")
def _as_text(session: Workspace, x: Dates, format: str | None = None) -> Any:
    return as_character(x) if format is None else _formatted(session, x, format)


def _unit(units: str) -> str:
    return one_of("units", units.replace("auto", "days"), _DAYS_IN)


@bind("difftime", "time1 time2 ?tz units")
def difftime(time1: Any, time2: Any, units: str = "days") -> Vector:
    return in_units(BASE["-"].run(as_date_(time1), as_date_(time2)).values, units)


def in_units(days: Any, units: str) -> Vector:
    return Double(days / _DAYS_IN[_unit(units)]).having({"class": ("difftime",), "units": text([_unit(units)])})


def _in_days(x: Any) -> Any:
    timed = isinstance(x, Vector) and "units" in x.attributes
    return Double(x.values * _DAYS_IN[_unit(string(x.attributes["units"]))]) if timed else x


def _dated(found: Vector) -> Dates:
    return Dates(found.values, found.attributes)


@method("+", "Date")
def _plus(e1: Any, e2: Any) -> Dates:
    if isinstance(e1, Dates) and isinstance(e2, Dates):
        raise FormulaBenchError("Two dates cannot be added.")
    return _dated(BASE["+"].run(_in_days(e1), _in_days(e2)))


@method("-", "Date")
def _minus(e1: Any, e2: Any) -> Vector:
    if not isinstance(e1, Dates):
        raise FormulaBenchError("A date can only be subtracted from a date.")
    return difftime(e1, e2) if isinstance(e2, Dates) else _dated(BASE["-"].run(e1, _in_days(e2)))


@method("diff", "Date")
def _diff(x: Dates, lag: Any = 1) -> Vector:
    return difftime(Dates(sequences.diff(Double(x.values), lag).values), Dates(np.zeros(1)))


@method("as.numeric", "difftime", "x units")
def _as_number(x: Vector, units: str | None = None) -> Double:
    return Double(x.values if units is None else _in_days(x).values / _DAYS_IN[_unit(units)])


@method("print", "difftime", "x ?...", silent=True)
def _print(session: Workspace, env: Environment, x: Vector) -> Vector:
    units, plain = string(x.attributes["units"]), x.having({"class": None, "units": None})
    if x.size == 1:
        print(f"Time difference of {string(format_(session, plain))} {units}")
    else:
        print(f"Time differences in {units}")
        session.show(plain, env)
    return x


@method("seq", "Date", "from to by length.out")
@bind("seq.Date", "from to by length.out")
def sequence(from_: Dates, to: Any = None, by: Any = None, length_out: Any = None) -> Any:
    if not is_text(by):
        return Dates(sequences.seq(from_, to, _in_days(by), length_out).values)
    if not (found := re.fullmatch(r"(-?\d{1,6} )?(day|week|month|quarter|year)s?", string(by))):
        raise Refusal('by must be a number of days, or such as "week", "3 months" or "year".')
    days, months = np.multiply(_STEPS[found[2]], int(found[1] or 1))
    if not months:
        return sequences.seq(from_, to, float(days), length_out)
    count = number(length_out) if to is None else (number(to) - number(from_)) / (28 * months) + 1
    month = np.datetime64(int(number(from_)), "D").astype("datetime64[M]")
    firsts = (month + months * np.arange(checked_length(count))).astype("datetime64[D]").astype(float)
    dates = firsts + number(from_) - firsts[:1]  # as in R, the 31st of a short month runs into the next
    return Dates(dates if to is None else dates[np.sign(months) * (dates - number(to)) <= 0])
