"""Formatting numbers with the digits that R would show."""

import math
from collections.abc import Iterable

import numpy as np

from formulabench.rlang.formatting import format_column as format_column, zapsmall as zapsmall

P_FLOOR = float(np.finfo(float).eps)
STARS_LEGEND = "Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1"


def format_number(x: float, digits: int = 7) -> str:
    return format_column([x], digits)[0]


def format_p(values: Iterable[float], digits: int = 4, gap: str = "NA", floor: float = P_FLOOR) -> list[str]:
    """Small p-values share a scientific format and the rest a fixed one. The very smallest show as a bound."""
    p = np.array(list(values), float)
    out = np.full(len(p), gap, object)
    cutoff = 1e-4 if digits > 1 else 1e-3
    for group in (p >= max(cutoff, floor), (p < cutoff) & (p >= floor)):
        out[group] = format_column(p[group], digits)
    width = max(map(len, out[p >= floor]), default=math.inf)
    shown = max(1, digits - 2 if digits + 4 <= width else int(width) - 7)
    tight = shown == 1 and (width <= 6 or width == math.inf)
    out[p < floor] = ("<" if tight else "< ") + format_number(floor, shown)
    return list(out)


def stars(p: float) -> str:
    return next((mark for limit, mark in ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, ".")) if p <= limit), "")
