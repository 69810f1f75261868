"""The rows that a user names, by their labels, by a mask or by a frame of them."""

import contextlib
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.binding import Binder
from formulabench.design.source import Dataset
from formulabench.errors import FormulaBenchError, listing
from formulabench.rlang.values import Array, numbers


def labels_of(rows: Any, data: Dataset) -> list[Any]:
    """The labels of the rows, as the index has them. As in `.loc`, "2020-01" or an outer level may name several."""
    index = data.frame.index
    picked = index[_rows_of_frame(rows, data) if isinstance(rows, pd.DataFrame) else _rows_named(rows, data)]
    if not index.is_unique and (repeated := picked[picked.isin(index[index.duplicated()])].tolist()):
        raise FormulaBenchError(f"Several rows are labelled {repeated[0]!r}. Give the data a unique index first.")
    return picked.tolist()


def _rows_named(rows: Any, data: Dataset) -> Array:
    rows = rows if pd.api.types.is_list_like(rows) and not isinstance(rows, tuple) else [rows]
    rows = rows if isinstance(rows, pd.Series | pd.Index) else list(rows)
    if _is_mask(rows):
        mask = Binder(data).argument(
            "The mask", _flags(rows) if isinstance(rows, pd.Series) else _flags(rows).to_numpy()
        )
        return np.flatnonzero(numbers(data.value(mask)) == 1)
    found = [_indices(data.frame.index, label) for label in rows]
    if absent := [label for label, indices in zip(rows, found, strict=True) if not len(indices)]:
        raise FormulaBenchError(f"The data has no row labelled {listing(map(repr, absent))}.")
    return np.concatenate([np.arange(0), *found])


def _rows_of_frame(rows: pd.DataFrame, data: Dataset) -> Array:
    """By their labels if their values agree, and else by their values: `merge` and `reset_index` number rows anew."""
    assigned = {step.column for step in data.assigned.steps}  # whose values may be from before or after
    codes = {}
    for name, column in rows.items():
        if data.has(str(name)) and name not in assigned:
            with contextlib.suppress(TypeError):  # cells such as lists cannot be compared
                both = np.concatenate([data.column(str(name)).to_numpy(object), column.to_numpy(object)])
                codes[name] = pd.factorize(both)[0]
    if not codes:
        return _rows_named(rows.index, data)
    kinds = pd.DataFrame(codes).groupby(list(codes)).ngroup().to_numpy()  # the same for rows with the same values
    ours, theirs = kinds[: data.count], kinds[data.count :]
    labelled = [_indices(data.frame.index, label) for label in rows.index]
    if all(kind in ours[indices] for kind, indices in zip(theirs, labelled, strict=True)):
        return np.concatenate([np.arange(0), *labelled])
    if (np.bincount(ours, minlength=len(kinds))[theirs] == 1).all():
        return np.flatnonzero(np.isin(ours, theirs))
    raise FormulaBenchError(
        f"These rows differ in {listing(codes)} from the data's rows with the same labels, and their values do not "
        "pick out one row each. To go by the labels, give rows.index; to go by values, give a mask."
    )


def refuse_flags_beyond(rows: Any, data: Dataset) -> None:
    """For a workbench with validation rows, which a mask that was made before the split flags too."""
    if not isinstance(rows, pd.Series) or not _is_mask(rows):
        return
    if beyond := rows.index[(_flags(rows) == 1) & ~rows.index.isin(data.frame.index)].tolist():
        raise FormulaBenchError(
            f"The mask also flags {listing(beyond)}, outside the data, and exclude() does not reach validation rows. "
            "To leave them out, filter validation= first. To exclude only fitted rows, give mask.loc[wb.data.index]."
        )


def _flags(mask: Any) -> pd.Series:
    return pd.Series(mask).astype("Float64").astype(float)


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
