"""Detection of rows of totals, means and other summaries, which are not data."""

import numpy as np
import pandas as pd

_SUMMARY = r"(?:grand |sub-?)?(?:total[se]?|sum|summe|gesamt|mean|average|median)\W*"
_AVERAGE = r".*\b(?:mean|average|avg|median|mittelwert)\b.*"
# Some of these are also names, states or answers, so they need proof.
_STATISTIC = (
    rf"{_SUMMARY}|{_AVERAGE}|(?:s\.?[de]m?|std|(?:std?\.?|standard) ?(?:dev|err)\w*|var(?:iance)?|cv|range|iqr|q[13]"
    r"|m(?:in|ax)(?:imum)?|n|count|[257][05]%)\W*"
)
_TOTAL = r".*\b(?:(?:sub)?total[se]?|sum|summe|zwischensumme|gesamt|ergebnis)\b.*"  # as in "East Total"
_FUNCTIONS = ["count", "sum", "mean", "median", "std", "sem", "var", "min", "max"]
_ROUNDING = 2e-3  # a sheet adds its values before it rounds them


def total_rows(cells: pd.DataFrame, numbers: pd.DataFrame) -> list[int]:
    """The rows that summarise others. `cells` is the table as it was written, and `numbers` its numeric columns."""
    if len(cells) < 3:
        return []
    values = numbers.to_numpy(float, na_value=np.nan)
    values = np.where(np.isfinite(values), values, 0)
    found = np.zeros(len(cells), bool)
    for _, column in cells.select_dtypes(exclude=["number", "bool"]).items():
        found |= _subtotals((column.isna() | column.isin(["NA"])).to_numpy(), values, minimum=2)
        labels = column.where(_labelled(column, f"{_TOTAL}|{_STATISTIC}"))  # one search through what may be many
        found |= _subtotals(_labelled(labels, _TOTAL), values)
        if (marked := _labelled(labels, _STATISTIC)).any():  # blocks of rows such as Mean and SD
            blocks = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
            found |= _under_groups(labels, blocks, numbers)
            if marked[-1]:
                found[_at_end(labels, blocks[-1, 0], numbers) :] = True
    has_missing = any(pd.isna(cell) or cell == "NA" for cell in cells.iloc[-1])
    found[-1] |= _is_grand_total(values[-1], values[:-1][~found[:-1]], has_missing)
    return list(cells.index[found])


def _labelled(column: pd.Series, pattern: str) -> np.ndarray:
    labels = pd.Series(column.dropna().unique()).astype(str)
    return column.isin(labels[labels.str.strip().str.fullmatch(f"(?:{pattern})", case=False)]).to_numpy()


def _under_groups(column: pd.Series, blocks: np.ndarray, numbers: pd.DataFrame) -> np.ndarray:
    """The blocks that hold a mean, if each summarises the rows above it. Otherwise "average" is a level."""
    found, averages, top = np.zeros(len(column), bool), _labelled(column, _AVERAGE), 0
    for start, end in blocks:
        if averages[start:end].any():
            if not (column.iloc[start:end].is_unique and _summarises(numbers.iloc[start], numbers.iloc[top:start])):
                return np.zeros(len(column), bool)
            found[start:end], top = True, end
    return found


def _at_end(column: pd.Series, start: int, numbers: pd.DataFrame) -> int:
    """Where the summaries begin in the block that ends the table."""
    labels = column.iloc[start:]
    if column.isin(labels).sum() == labels.nunique():  # each occurs once
        for row, certain in enumerate(_labelled(labels, _SUMMARY), start):
            if certain or _summarises(numbers.iloc[row], numbers.iloc[:row]):
                return row
    return len(column)


def _summarises(row: pd.Series, above: pd.DataFrame) -> bool:
    """True if one statistic of the rows above gives all the numbers in a row, to two or three digits."""
    if len(above) < 2 or not (filled := row.notna().to_numpy()).any():
        return False
    with np.errstate(invalid="ignore"):  # infinite values have no deviation
        statistics = pd.DataFrame(above.to_numpy(float)[:, filled]).agg(_FUNCTIONS)
    return bool(np.isclose(statistics, row[filled].to_numpy(float), 0.02, 0).all(axis=1).any())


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
