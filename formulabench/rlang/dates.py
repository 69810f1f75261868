"""Text to dates, in any year."""

from datetime import datetime

import pandas as pd

_FAR_YEAR = r"(?:^|\D)(?:0\d|1[0-6]|2[2-9]|[3-9]\d)\d\d\b"


def parse_dates(cells: pd.Series, date_format: str = "ISO8601") -> pd.Series:
    """Times in UTC, to the microsecond, with NaT where a cell is not in the format."""
    dates = pd.to_datetime(cells, format=date_format, errors="coerce", utc=True).dt.as_unit("us")
    # pandas 2 parses to nanoseconds, which reach only from 1677 to 2262. Python has no such limit.
    unread = cells[dates.isna()].dropna()
    far = unread[unread.str.contains(_FAR_YEAR)]
    found = pd.Series([_parse(cell, date_format) for cell in far], far.index, dates.dtype)
    return dates.fillna(found).dt.tz_localize(None)


def _parse(cell: str, date_format: str) -> datetime | None:
    try:
        return datetime.fromisoformat(cell) if date_format == "ISO8601" else datetime.strptime(cell, date_format)
    except ValueError:
        return None
