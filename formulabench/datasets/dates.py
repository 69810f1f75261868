"""Dates as people write them. The order of day, month and year is never guessed."""

import re
from datetime import datetime

import pandas as pd

from formulabench.datasets.options import Options, doubt

_DATE = (
    r"(?:\d{1,4}[-/]\d\d?[-/]\d{2,4}|\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d"
    r"|\d\d?[- ]?[A-Za-z]{3,9}[- ]?(?:\d\d){1,2}|[A-Za-z]{3,9} \d\d?,? \d{4})(?:[ T]\d\d?:.*)?"
)
_NAMED = [f"%d{gap}{month}{gap}{year}" for gap in ("-", " ", "") for month in ("%b", "%B") for year in ("%Y", "%y")]
_NAMED += ["%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"]
_CERTAIN = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", *_NAMED]
_ORDERS = {"dmy": ("%d/%m/%Y", "%d/%m/%y"), "mdy": ("%m/%d/%Y", "%m/%d/%y"), "ymd": ("%y/%m/%d",)}
# What an author adds to a date and strptime cannot skip: "Friday, Sept. 5th, 2025" is "Sep 5, 2025".
_ORNAMENTS = {
    r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ": "",
    r"(?i)(\d)(?:st|nd|rd|th)(?: of)? ": r"\1 ",
    r"(?i)(\d)(?:st|nd|rd|th),": r"\1,",
    r"(?i)\b(sep)t\b": r"\1",
    r"(?i)\b([a-z]{3})\. ": r"\1 ",
}
_TIMES = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]


def as_dates(column: pd.Series, cells: pd.Series, options: Options) -> pd.Series | None:
    """The values of a column's distinct `cells`, or None if they are not mostly dates."""
    if _plain(cells.iloc[:: len(cells) // 200 + 1]).str.fullmatch(_DATE).mean() < 0.5:
        return None
    iso = cells.str.match(r"\d{4}-\d\d-\d\d")
    certain = pd.to_datetime(cells.where(iso), format="ISO8601", errors="coerce", utc=True).dt.tz_localize(None)
    plain = _plain(cells[certain.isna()]).reindex(cells.index)
    orders = [options.dates] if options.dates else list(_ORDERS)
    readings = {order: _read(plain, certain.dt.as_unit("us"), order) for order in orders}
    most = max(reading.count() for reading in readings.values())
    (order, dates), *others = ((order, reading) for order, reading in readings.items() if reading.count() == most)
    keep = f"to keep the column as text, text=[{column.name!r}]."
    if not most and not options.dates:
        return None
    if dates.hasnans:
        unread = cells[dates.isna()]
        advice = f"If it means missing, give na={[*options.na, unread.iloc[0]]}; {keep}"
        raise doubt(column, unread.index, f"is not a date in the order {order}, like the others. {advice}")
    for other, reading in others:
        if (differ := reading != dates).any():
            problem = f'does not show which part is the day or the month. Give dates="{order}" or dates="{other}"; or '
            raise doubt(column, cells.index[differ], problem + keep)
    # strptime puts the years 00 to 68 in this century, which is wrong for a date of birth.
    late = cells[dates.dt.year > 2040]
    if len(short := late[~late.str.contains(r"\d{4}")]):
        raise doubt(column, short.index, f"does not show its century. Write the years in full; or {keep}")
    return dates


def _plain(cells: pd.Series) -> pd.Series:
    for ornament, rest in _ORNAMENTS.items():
        cells = cells.str.replace(ornament, rest, regex=True)
    return cells


def _read(cells: pd.Series, dates: pd.Series, order: str) -> pd.Series:
    """Fill in the dates, one spelling at a time, until a cell has none in this order."""
    days = [*_CERTAIN, *(day.replace("/", gap) for day in _ORDERS[order] for gap in "/.-")]
    while len(rest := cells[dates.isna()]):
        spellings = (day + time for time in _TIMES for day in days)
        spelling = next((spelling for spelling in spellings if _spells(rest.iloc[0], spelling)), None)
        if not spelling or (found := pd.to_datetime(rest, format=spelling, errors="coerce")).isna().all():
            break
        dates = dates.fillna(found)
    return dates


def _spells(cell: str, spelling: str) -> bool:
    try:
        return bool(re.fullmatch(_DATE, cell) and datetime.strptime(cell, spelling))
    except ValueError:
        return False
