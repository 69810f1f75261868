"""Whatever the user gives as data, as a source."""

from typing import Any

from formulabench.design.source import Dataset, Source, as_frame


def open_source(data: Any, new: bool = False) -> Source:
    """`new` marks rows to predict, as against rows to fit."""
    return data if isinstance(data, Source) else Dataset(as_frame(data), new)
