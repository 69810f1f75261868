"""Models side by side, with each estimate above its error or interval.

The frame's rows are labelled by a term and a statistic: "estimate", "stars" (their count), "std_error", "statistic",
"p_value", "conf_low", "conf_high" or "reference" (1 for a reference level). A footer row has "" for its statistic, and
it alone may hold text.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from formulabench.tables.grid import Grid, Numeric, fraction_width, one_line
from formulabench.tables.layouts import column_labels
from formulabench.tables.numbers import format_number

LEVELS = ["term", "statistic"]
_ON_ONE_SCALE = ("estimate", "std_error", "conf_low", "conf_high")
_MAX_DECIMALS = 7  # beyond these, zeros are harder to count than an exponent is to read


def has_layout(frame: pd.DataFrame) -> bool:
    """True if the frame still has this layout, which pandas operations may have changed."""
    if frame.empty or list(frame.index.names) != LEVELS or not frame.index.is_unique:
        return False
    return all(
        isinstance(cell, (str, float) if statistic == "" else float)
        for (_, statistic), cells in _entries(frame)
        for cell in cells
    )


def _entries(frame: pd.DataFrame) -> Iterator[tuple[Any, list[Any]]]:
    return zip(frame.index, frame.to_numpy(object, copy=True, na_value=np.nan).tolist(), strict=True)


def grid_of(frame: pd.DataFrame, digits: int | None) -> Grid:
    digits = 3 if digits is None else digits
    rows: list[list[str]] = []
    foot = None
    entries = _entries(frame)
    for (term, in_footer), run in itertools.groupby(entries, lambda entry: (entry[0][0], entry[0][1] == "")):
        block = {statistic: values for (_, statistic), values in run}
        if in_footer:
            foot = len(rows) if foot is None else foot
            rows.append([one_line(term), *_footer_cells(term, block[""], digits)])
            continue
        stacks = [_stack(dict(zip(block, values, strict=True)), digits) for values in zip(*block.values(), strict=True)]
        rows += [["" if at else one_line(term), *cells] for at, cells in enumerate(zip(*stacks, strict=True))]
    groups, names = (["", *labels] for labels in zip(*column_labels(frame), strict=True))
    align = "center" if "conf_low" in frame.index.get_level_values(1) else "decimal"
    if align == "decimal":
        rows = _align_decimals(rows)
    return Grid(names, rows, ["left", *[align] * frame.shape[1]], "", 1, groups if any(groups) else (), foot or None)


def _decimals(values: Iterable[float], digits: int) -> int:
    """The requested decimals or, if a value would show as zero, enough for two significant digits."""
    needed = (1 - math.floor(math.log10(abs(x))) for x in values if x and not round(x, digits))
    return max((count for count in needed if count <= _MAX_DECIMALS), default=digits)


def _number(x: float, decimals: int) -> str:
    if not math.isfinite(x):
        return format_number(x)
    return f"{x:.1e}" if abs(x) >= 1e12 or (x and not round(x, decimals)) else f"{x + 0.0:.{decimals}f}"


def _stack(values: Mapping[str, float], digits: int) -> list[str]:
    """The cells of one coefficient in one model."""
    decimals = _decimals((values[name] for name in _ON_ONE_SCALE if name in values), digits)
    p_decimals, stars = max(digits, 3), int(np.clip(np.nan_to_num(values.get("stars", 0)), 0, 3))
    cells: list[str] = []
    for name, x in values.items():
        match name:
            case "stars" | "conf_high" | "reference":
                continue
            case "estimate" if values.get("reference") == 1:
                cells.append("Ref.")
                continue
            case "estimate":
                cell = Numeric(_number(x, decimals) + "*" * stars, x)
            case "conf_low":
                high = values.get("conf_high", math.nan)
                cell = Numeric(f"[{_number(x, decimals)}, {_number(high, decimals)}]", x, high)
            case "p_value" if x < 10.0**-p_decimals:
                cell = Numeric(f"(<{10.0**-p_decimals:.{p_decimals}f})", x)
            case _:
                shown = {"std_error": decimals, "p_value": p_decimals}.get(name, _decimals([x], digits))
                cell = Numeric(f"({_number(x, shown)})", x)
        cells.append("" if np.isnan(cell.values).all() else cell)
    return cells


def _footer_cells(label: str, values: list[Any], digits: int) -> list[str]:
    finite = [x for x in values if isinstance(x, float) and math.isfinite(x)]
    if all(x.is_integer() for x in finite):
        digits = 0
    elif str(label).endswith(("AIC", "AICc", "BIC")) or min(map(abs, finite)) >= 100:
        digits = min(digits, 1)
    return [
        one_line(x) if isinstance(x, str) else "" if math.isnan(x) else Numeric(_number(x, _decimals([x], digits)), x)
        for x in values
    ]


def _align_decimals(rows: list[list[str]]) -> list[list[str]]:
    """Pad the numbers on the right, so that the decimal points in each column line up."""
    columns = ([cell for cell in column if isinstance(cell, Numeric)] for column in zip(*rows, strict=True))
    widths = [max(map(fraction_width, column), default=0) for column in columns]
    return [
        [
            Numeric(cell + " " * (width - fraction_width(cell)), *cell.values) if isinstance(cell, Numeric) else cell
            for cell, width in zip(row, widths, strict=True)
        ]
        for row in rows
    ]
