"""The rows that a user names, by their labels or by a mask."""

from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.binding import Binder
from formulabench.design.source import Dataset
from formulabench.errors import FormulaBenchError, listing
from formulabench.rlang.values import Array, numbers


def labels_of(rows: Any, data: Dataset) -> list[Any]:
    """The labels of the rows, as the index has them. As in `.loc`, "2020-01" or an outer level may name several."""
    index, rows = data.frame.index, rows.index if isinstance(rows, pd.DataFrame) else rows
    rows = rows if pd.api.types.is_list_like(rows) and not isinstance(rows, tuple) else [rows]
    rows = rows if isinstance(rows, pd.Series | pd.Index) else list(rows)
    if _is_mask(rows):
        flags = pd.Series(rows).astype("Float64").astype(float)
        mask = Binder(data).argument("The mask", flags if isinstance(rows, pd.Series) else flags.to_numpy())
        picked = index[numbers(data.value(mask)) == 1]
    else:
        found = [_indices(index, label) for label in rows]
        if absent := [label for label, indices in zip(rows, found, strict=True) if not len(indices)]:
            raise FormulaBenchError(f"The data has no row labelled {listing(map(repr, absent))}.")
        picked = index[np.concatenate([np.arange(0), *found])]
    if not index.is_unique and (repeated := picked[picked.isin(index[index.duplicated()])].tolist()):
        raise FormulaBenchError(f"Several rows are labelled {repeated[0]!r}. Give the data a unique index first.")
    return picked.tolist()


def _is_mask(rows: Any) -> bool:
    """True for booleans, and for a 0/1 flag. More than two zeros and ones repeat, as labels would not."""
    present = pd.Series(list(rows), dtype=object).dropna()
    kind = pd.api.types.infer_dtype(present)
    numeric = kind in ("integer", "floating", "mixed-integer-float") and not isinstance(rows, pd.Index)
    return kind == "boolean" or (numeric and len(rows) > 2 and set(present) <= {0, 1})


def _indices(index: pd.Index, label: Any) -> Array:
    try:
        found = index.get_loc(label)
    except (KeyError, TypeError, pd.errors.InvalidIndexError):
        return np.arange(0)
    return np.array([found]) if isinstance(found, int | np.integer) else np.arange(len(index))[found]


def kept_rows(data: Dataset, excluded: Any) -> Array:
    """The indices of the rows whose labels are not among those excluded."""
    return np.flatnonzero(~data.frame.index.isin(list(excluded)))
