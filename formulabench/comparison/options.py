"""Checking the counts that folds, searches and forecasts take."""

import numbers
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError


def whole_number(name: str, value: Any, least: int = 1, most: float = np.inf, why: str = "") -> int:
    """`why` explains the upper limit."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and least <= value <= most and value % 1 == 0):
        span = f", {least} or more" if most == np.inf else f" from {least} to {most:,}{why}"
        raise FormulaBenchError(f"{name} must be a whole number{span}. Got {value!r}.")
    return int(value)
