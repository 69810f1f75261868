"""Parsing dates in common formats. The order of day, month and year is never guessed."""

import re
from datetime import datetime

import pandas as pd

from formulabench.datasets.options import Options, cell_error
from formulabench.rlang.dates import parse_dates

_DATE = (
    r"(?:\d{1,4}[-/]\d\d?[-/]\d{2,4}|\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d"
    r"|\d\d?[- ]?[A-Za-z]{3,9}[- ]?(?:\d\d){1,2}|[A-Za-z]{3,9} \d\d?,? \d{4})(?:[ T]\d\d?:.*)?"
)
_WITH_MONTH_NAME = [
    f"%d{sep}{month}{sep}{year}" for sep in ("-", " ", "") for month in ("%b", "%B") for year in ("%Y", "%y")
]
_WITH_MONTH_NAME += ["%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"]
_UNAMBIGUOUS = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", *_WITH_MONTH_NAME]
_ORDERS = {"dmy": ("%d/%m/%Y", "%d/%m/%y"), "mdy": ("%m/%d/%Y", "%m/%d/%y"), "ymd": ("%y/%m/%d",)}
# Substitutions that remove what strptime cannot skip: "Friday, Sept. 5th, 2025" becomes "Sep 5, 2025".
_SUBSTITUTIONS = {
    r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ": "",
    r"(?i)(\d)(?:st|nd|rd|th)(?: of)? ": r"\1 ",
    r"(?i)(\d)(?:st|nd|rd|th),": r"\1,",
    r"(?i)\b(sep)t\b": r"\1",
    r"(?i)\b([a-z]{3})\. ": r"\1 ",
}
_TIMES = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]


def as_dates(column: pd.Series, cells: pd.Series, options: Options) -> pd.Series | None:
    """The values of a column's distinct `cells`, or None if they are not mostly dates."""
    if _simplified(cells.iloc[:: len(cells) // 200 + 1]).str.fullmatch(_DATE).mean() < 0.5:
        return None
    iso = cells.str.match(r"\d{4}-\d\d-\d\d")
    iso_dates = parse_dates(cells.where(iso))
    plain = _simplified(cells[iso_dates.isna()]).reindex(cells.index)
    orders = [options.dates] if options.dates else list(_ORDERS)
    readings = {order: _read(plain, iso_dates, order) for order in orders}
    most = max(reading.count() for reading in readings.values())
    (order, dates), *others = ((order, reading) for order, reading in readings.items() if reading.count() == most)
    text_hint = f"to keep the column as text, {options.adding('text', column.name)}."
    if not most and not options.dates:
        return None
    if dates.hasnans:
        unread = cells[dates.isna()]
        advice = f"If it means missing, give {options.adding('na', unread.iloc[0])}; {text_hint}"
        raise cell_error(column, unread.index, f"is not a date in the order {order}, like the others. {advice}")
    for other, reading in others:
        if (differ := reading != dates).any():
            problem = f'does not show which part is the day or the month. Give dates="{order}" or dates="{other}"; or '
            raise cell_error(column, cells.index[differ], problem + text_hint)
    short = dates[~cells.str.contains(r"^[^:]*\d{4}")]
    if since := options.since:
        moved = short.map(lambda day: day.replace(year=since + (day.year - since) % 100))
        return dates.mask(dates.index.isin(short.index), moved)
    # strptime puts the years 00 to 68 in this century. One that is still to come could as well be a date of birth.
    if len(late := short[short.dt.year > (now := datetime.now().year)]):
        advice = f"Give the earliest year possible: since={now - 99} for dates in the past, or since=2000; or "
        raise cell_error(column, late.index, f"does not show its century. {advice}{text_hint}")
    return dates


def _simplified(cells: pd.Series) -> pd.Series:
    for pattern, replacement in _SUBSTITUTIONS.items():
        cells = cells.str.replace(pattern, replacement, regex=True)
    return cells


def _read(cells: pd.Series, dates: pd.Series, order: str) -> pd.Series:
    """Fill in the dates, one format at a time, until a cell matches no format with this day and month order."""
    days = [*_UNAMBIGUOUS, *(day.replace("/", sep) for day in _ORDERS[order] for sep in "/.-")]
    while len(rest := cells[dates.isna()]):
        formats = (day + time for time in _TIMES for day in days)
        date_format = next((date_format for date_format in formats if _matches(rest.iloc[0], date_format)), None)
        if not date_format or (found := parse_dates(rest, date_format)).isna().all():
            break
        dates = dates.fillna(found)
    return dates


def _matches(cell: str, date_format: str) -> bool:
    try:
        return bool(re.fullmatch(_DATE, cell) and datetime.strptime(cell, date_format))
    except ValueError:
        return False
