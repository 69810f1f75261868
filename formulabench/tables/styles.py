"""R's three ways to print a table: a data frame, a matrix of coefficients, and an analysis of variance."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from formulabench.tables.numbers import STARS_LEGEND, format_p, format_together, stars, zap

DIGITS = {"frame": 7, "coefficients": 4, "anova": 5}
_STATISTICS = ("t value", "z value", "F value", "Cp", "Chisq")


class Grid(NamedTuple):
    """A table as text, ready for any renderer. The first column holds the row labels."""

    header: list[str]
    rows: list[list[str]]
    align: list[str]  # "left" or "right"
    legend: str = ""  # of the significance stars, where there are any


def grid_of(frame: pd.DataFrame, style: str, digits: int | None, gap: str) -> Grid:
    digits = digits or DIGITS[style]
    header, columns, align, legend = [""], [[_plain(label, "") for label in frame.index]], ["left"], ""
    paired = _estimates(frame, digits, gap) if style == "coefficients" else {}
    for name, column in frame.items():
        numeric = column.dtype.kind in "fiu"
        values = column.to_numpy(float, na_value=np.nan) if numeric else column.to_numpy()
        header.append(str(name))
        align.append("right" if numeric or pd.api.types.is_bool_dtype(column) else "left")
        if not numeric:
            columns.append([_plain(value, "" if style == "anova" else gap) for value in values])
        elif column.dtype.kind != "f":
            columns.append([_plain(value, gap) for value in column])
        else:
            columns.append(paired.get(name) or _numbers(str(name), values, style, digits, gap))
        if numeric and style != "frame" and str(name).startswith("Pr(") and (values < 0.1).any():
            header.append("")
            align.append("left")
            columns.append([stars(p) for p in values])
            legend = STARS_LEGEND
    return Grid(header, [list(row) for row in zip(*columns, strict=True)], align, legend)


def _plain(value: object, gap: str) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    if isinstance(value, tuple):
        return " ".join(map(str, value))
    return gap if pd.api.types.is_scalar(value) and pd.isna(value) else str(value)


def _numbers(name: str, values: np.ndarray, style: str, digits: int, gap: str) -> list[str]:
    test_digits = max(1, min(5, digits - 1))
    if style == "frame":
        return format_together(values, digits, gap)
    if name.startswith("Pr("):
        return format_p(values, test_digits, gap)
    if name in _STATISTICS or name.endswith(" value"):
        return format_together([round(float(x), test_digits) for x in values], digits, gap)
    if name.startswith(("Sum ", "Mean ", "Deviance")) or name.endswith("Df"):
        return format_together(zap(values, digits), digits, gap)
    return format_together(values, digits, gap)


def _estimates(frame: pd.DataFrame, digits: int, gap: str) -> dict[object, list[str]]:
    """Estimates and their errors share one format, set by the smallest of them."""
    names = [name for name in ("Estimate", "Std. Error") if name in frame and frame[name].dtype.kind == "f"]
    values = frame[names].to_numpy(float).T.ravel()
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    decimals = max(1, digits - 1 - math.floor(math.log10(sizes.min()))) if len(sizes) else digits
    cells = format_together([round(float(x), decimals) for x in values], digits, gap)
    return {name: cells[i * len(frame) : (i + 1) * len(frame)] for i, name in enumerate(names)}
