"""Cell formats for a scorecard, and for R's three kinds of table: data frame, coefficients and ANOVA."""

import math
from typing import Any

import numpy as np
import pandas as pd

from formulabench.tables.grid import Grid, Numeric, one_line
from formulabench.tables.numbers import STARS_LEGEND, format_column, format_number, format_p, stars, zapsmall

DIGITS = {"frame": 7, "coefficients": 4, "anova": 5, "scores": 4, "estimates": 4}
_SCORE_DECIMALS = {  # by name and by label
    **dict.fromkeys(["weight", "Akaike weight"], 3),
    **dict.fromkeys(["AIC", "AICc", "BIC", "QAIC", "neg2LogL", "−2 log L"], 1),
}
_STATISTICS = ("F", "Cp", "Chisq", "Chi.sq")
_ESTIMATES = ("Estimate", "Value", "Std. Error")
_P_VALUES = ("Pr(", "p-value")


def grid_of(frame: pd.DataFrame, layout: str, digits: int | None, na_rep: str) -> Grid:
    digits = digits or DIGITS[layout]
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    header = [_plain(level.name, "") if len(levels) > 1 else "" for level in levels]
    columns = [[_plain(label, "") for label in level] for level in levels]
    align, groups, legend = ["left"] * len(levels), [""] * len(levels), ""
    given = [column for _, column in frame.items()]
    paired = _estimates(given, digits, na_rep) if layout == "coefficients" else {}
    for position, ((group, name), column) in enumerate(zip(column_labels(frame), given, strict=True)):
        header.append(name)
        groups.append(group)
        if column.dtype.kind not in "fiu":
            cells = [_mixed(value, digits, "" if layout == "anova" else na_rep) for value in column]
            numbers = column.dtype.kind == "b" or any(isinstance(cell, Numeric) for cell in cells)
            columns.append(cells)
            align.append("right" if numbers else "left")
            continue
        values = column.to_numpy(float, na_value=np.nan)
        if column.dtype.kind == "f":
            cells = paired.get(position) or _numbers(name, values, layout, digits, na_rep)
        else:
            cells = [_plain(value, na_rep) for value in column]
        columns.append([Numeric(cell, x) for cell, x in zip(cells, values.tolist(), strict=True)])
        align.append("right")
        if layout in ("coefficients", "anova") and name.startswith(_P_VALUES) and (values < 0.1).any():
            header.append("")
            groups.append(group)
            align.append("left")
            columns.append([Numeric(stars(p)) for p in values])
            legend = STARS_LEGEND
    rows = [list(row) for row in zip(*columns, strict=True)]
    return Grid(header, rows, align, legend, len(levels), groups if any(groups) else ())


def column_labels(frame: pd.DataFrame) -> list[tuple[str, str]]:
    """Each column's group and name. The outer levels of a MultiIndex are the group."""
    if frame.columns.nlevels == 1:
        return [("", _plain(name, "")) for name in frame.columns]
    return [(_plain(name[:-1], ""), _plain(name[-1], "")) for name in frame.columns]


def _plain(value: object, na_rep: str) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    if isinstance(value, tuple):
        return one_line(" ".join(map(str, value)))
    return na_rep if pd.api.types.is_scalar(value) and pd.isna(value) else one_line(value)


def _mixed(value: Any, digits: int, na_rep: str) -> str:
    """A cell of a column that may hold anything, as one does after `.T`."""
    if pd.api.types.is_float(value) and not math.isnan(value):
        return Numeric(format_number(value, digits), float(value))
    return Numeric(str(value), float(value)) if pd.api.types.is_integer(value) else _plain(value, na_rep)


def _numbers(name: str, values: np.ndarray, layout: str, digits: int, na_rep: str) -> list[str]:
    test_digits = max(1, min(5, digits - 1))
    if layout == "scores" and (decimals := _SCORE_DECIMALS.get(name.removeprefix("delta_").removeprefix("Δ"))):
        return [na_rep if math.isnan(x) else f"{x:.{decimals}f}" for x in values]
    if layout == "estimates" and name == "p.value":
        return [na_rep if math.isnan(x) else "<0.0001" if x < 1e-4 else f"{x:.4f}" for x in values]
    if name == "p adj":
        return [na_rep if math.isnan(x) else f"{x:.{digits}f}" for x in values]
    if layout in ("frame", "scores", "estimates"):
        return format_column(values, digits, na_rep)
    if name.startswith(_P_VALUES):
        return format_p(values, test_digits, na_rep)
    if name in _STATISTICS or name.endswith(" value"):
        return format_column([round(float(x), test_digits) for x in values], digits, na_rep)
    if layout == "anova":
        return format_column(zapsmall(values, digits), digits, na_rep)
    return format_column(values, digits, na_rep)


def _estimates(columns: list[pd.Series], digits: int, na_rep: str) -> dict[int, list[str]]:
    """Estimates and their errors share one format, set by the smallest of them."""
    indices = [at for at, x in enumerate(columns) if x.name in _ESTIMATES and x.dtype.kind == "f"]
    values = np.ravel([columns[at].to_numpy(float, na_value=np.nan) for at in indices])
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    decimals = max(1, digits - 1 - math.floor(math.log10(sizes.min()))) if len(sizes) else digits
    cells = format_column([round(float(x), decimals) for x in values], digits, na_rep)
    return {at: cells[i * len(columns[at]) : (i + 1) * len(columns[at])] for i, at in enumerate(indices)}
