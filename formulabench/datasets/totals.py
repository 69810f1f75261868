"""Detection of total and subtotal rows, which are not data."""

import re

import numpy as np
import pandas as pd

_SUMMARY = re.compile(r"(grand |sub-?)?(total[se]?|sum|summe|gesamt|mean|average)\W*", re.IGNORECASE)
_TOTAL_LABEL = r"\b(?:(?:sub)?total[se]?|sum|summe|zwischensumme|gesamt|ergebnis)\b"  # as in "East Total"
_ROUNDING = 2e-3  # a sheet adds its values before it rounds them


def total_rows(cells: pd.DataFrame, numbers: pd.DataFrame) -> list[int]:
    """The rows of totals and subtotals. `cells` is the table as it was written, and `numbers` its numeric columns."""
    if len(cells) < 3:
        return []
    values = numbers.to_numpy(float, na_value=np.nan)
    values = np.where(np.isfinite(values), values, 0)
    found = np.zeros(len(cells), bool)
    for _, column in cells.select_dtypes(exclude=["number", "bool"]).items():
        labels = pd.Series(column.dropna().unique()).astype(str)
        found |= _subtotals(column.isin(labels[labels.str.contains(_TOTAL_LABEL, case=False)]).to_numpy(), values)
        found |= _subtotals((column.isna() | column.isin(["NA"])).to_numpy(), values, minimum=2)
        found[-1] |= bool(_SUMMARY.fullmatch(str(last := column.iloc[-1]).strip())) and (column == last).sum() == 1
    found[-1] |= _is_grand_total(
        values[-1], values[:-1][~found[:-1]], any(pd.isna(cell) or cell == "NA" for cell in cells.iloc[-1])
    )
    return list(cells.index[found])


def _subtotals(marked: np.ndarray, values: np.ndarray, minimum: int = 1) -> np.ndarray:
    """The marked rows that are sums, if most are. A label alone proves nothing: "Total knee replacement" is a level."""
    found = np.zeros(len(marked), bool)
    if marked.sum() < minimum:
        return found
    data, claimed = np.where(marked[:, None], 0, values), values[marked]
    edges = [0, *np.flatnonzero(marked)]
    runs, counts = np.add.reduceat(data, edges), np.add.reduceat(data != 0, edges)
    for side in slice(None, -1), slice(1, None):  # a total stands below its rows, or above them
        sums = np.isclose(claimed, runs[side], _ROUNDING, 0) | np.isclose(claimed, data.sum(axis=0), _ROUNDING, 0)
        # Zeros, and runs of a single row, agree by chance.
        informative = (sums & (counts[side] > 1)).sum(axis=0) >= max(minimum, len(claimed) / 3)
        proven = informative & ((sums & (claimed != 0)).mean(axis=0) > 0.5)
        found[marked] |= sums[:, proven].any(axis=1)
    return found


def _is_grand_total(last: np.ndarray, above: np.ndarray, has_missing: bool) -> bool:
    """True if the last row is an unlabelled total. Columns with few distinct values are ignored: they sum by chance."""
    summed = np.isclose(last, above.sum(axis=0), 1e-9, 0)
    informative = sum(len(np.unique(column)) > 4 for column in above.T[summed])
    return bool(informative > 1 or (informative and has_missing))
