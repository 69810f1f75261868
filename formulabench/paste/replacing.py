"""Assignment to a part of a value, as in `d$x[2] <- 0`. Every function returns a new value and changes none."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError, listing
from formulabench.paste import objects
from formulabench.paste.indexing import ALL, MAX_ENTRIES, listed, places, places_within, take, take_rows
from formulabench.paste.objects import assemble, is_matrix, named, names_of, rows_of, size, texts, vector
from formulabench.rlang import values
from formulabench.rlang.functions import combine
from formulabench.rlang.operators import checked_length
from formulabench.rlang.values import Array, Factor, Logical, from_python, to_python


def _put_values(x: Any, picks: Array, value: Any) -> Any:
    picks, count, value = picks[picks >= 0], size(x), vector(value)
    if not len(picks):
        return x
    value = values.recycle(value, len(picks))
    if isinstance(x, Factor) and not x.text:
        if new := [level for level in values.as_factor(value).used() if level not in x.levels]:
            raise FormulaBenchError(f"The factor has no level {listing(map(repr, new))}. Use as.character() first.")
        both: Any = replace(x, codes=np.append(x.codes, values.as_factor(value).relevel(x.levels).codes))
    else:
        both = combine(x, value)
    order = np.append(np.arange(count), np.full(max(0, picks.max() + 1 - count), -1))
    order[picks] = count + np.arange(len(picks))
    return take(both, order)


def _extended(names: Sequence[str], index: Any, count: int) -> list[str]:
    """The names, with those that an assignment adds."""
    new = texts(index) if index is not ALL and isinstance(vector(index), Factor) else []
    return [*names, *(name for name in dict.fromkeys(new) if name not in names), *[""] * count][:count]


def put(x: Any, indices: Sequence[Any], value: Any) -> Any:
    """`x[i] <- value` and `x[i, j] <- value`."""
    if isinstance(x, pd.DataFrame):
        if len(indices) == 1 and (is_matrix(x) or is_matrix(indices[0])):
            return _put_cells(x, places(indices[0], x.size, list), value)
        rows, columns = [ALL, ALL, *indices][-2:]
        return _put_columns(x, rows, columns, value)
    if len(indices) > 1:
        raise FormulaBenchError(f"There are too many indices for {objects.describe(x)}.")
    index = indices[0] if indices else ALL
    out = _put_values(None if x is None else vector(x), places(index, size(x), lambda: names_of(x)), value)
    if isinstance(x, pd.Series) and len(x) == size(out):
        return named(out, x.index)
    names = _extended(names_of(x) or [""] * size(x), index, size(out))
    return named(out, names if any(names) else None)


def _put_cells(x: pd.DataFrame, picks: Array, value: Any) -> pd.DataFrame:
    owners, rows = np.divmod(picks[picks >= 0], len(x))
    if (owners >= x.shape[1]).any():
        raise FormulaBenchError(f"The index is past the last of the {x.size:,} cells.")
    cells = values.recycle(vector(value), len(rows))
    columns = [
        _put_values(column, rows[owners == place], values.take(cells, owners == place))
        for place, column in enumerate(objects.columns_of(x))
    ]
    return assemble(columns, rows_of(x), x.columns, is_matrix(x))


def _lengthened(x: pd.DataFrame, count: int) -> pd.DataFrame:
    """With rows of NA at the end, numbered by their place."""
    checked_length(count * max(1, x.shape[1]))
    added = pd.RangeIndex(len(x), count)
    labels = x.index.append(added if x.index.dtype.kind in "iu" else pd.Index(objects.labels_of(added)))
    return x.reset_index(drop=True).reindex(range(count)).set_axis(labels)


def _put_columns(x: pd.DataFrame, rows: Any, columns: Any, value: Any) -> pd.DataFrame:
    out, picks = take_rows(x, np.arange(len(x))), places(columns, x.shape[1], lambda: names_of(x))
    if value is None:
        return out.iloc[:, np.setdiff1d(np.arange(x.shape[1]), picks)]
    if isinstance(rows, np.ndarray) and rows.max(initial=0) > len(x) and not is_matrix(x):
        out = _lengthened(out, int(rows.max()))
    chosen = places_within(rows, rows_of(out), "row", gaps=True)
    names = _extended(x.columns.astype(str), columns, picks.max() + 1)
    count = (
        value.size if isinstance(value, pd.DataFrame) else size(value) * (len(chosen) if isinstance(value, dict) else 1)
    )
    if not count or (len(chosen) * len(picks)) % count:
        raise FormulaBenchError(f"{count:,} values cannot fill {len(chosen):,} rows of {len(picks)} column(s).")
    for turn, place in enumerate(picks):
        part, old = objects.share(value, turn, len(chosen)), place < out.shape[1]
        if rows is not ALL:
            before = from_python(out.iloc[:, place]) if old else Logical(np.full(len(out), np.nan))
            part = _put_values(before, chosen, part)
        column = to_python(values.recycle(part, len(out)))
        out.isetitem(place, column) if old else out.insert(place, names[place] or f"V{place + 1}", column)
        out = values.with_contrasts(out, [(out.columns[min(place, out.shape[1] - 1)], part)])
    return out


def put_element(x: Any, indices: Sequence[Any], value: Any) -> Any:
    """`x[[i]] <- value` and `x$name <- value`."""
    if not isinstance(x, dict | None):
        return put(x, indices, value)
    entries = list((x or {}).items())
    [place] = places(indices[0], len(entries), lambda: names_of(x))
    values.whole(place + 1.0, 1, MAX_ENTRIES)
    entries += [(None, None)] * (place + 1 - len(entries))
    key = texts(indices[0])[0] if isinstance(indices[0], Factor) else entries[place][0]
    entries[place : place + 1] = [] if value is None else [(key, value)]
    return listed(entries)


def rename(x: Any, names: Any, axis: int = 1) -> Any:
    """`names(x) <- names`, or with `axis=0` its row names."""
    count = x.shape[axis] if isinstance(x, pd.DataFrame) else size(x)
    if names is not None and size(names) != count:
        raise FormulaBenchError(f"There are {size(names):,} names for {count:,} values.")
    if isinstance(x, pd.DataFrame):
        plain = objects.unnamed(count) if is_matrix(x) else pd.RangeIndex(count)
        out = take_rows(x, np.arange(len(x))).set_axis(plain if names is None else texts(names), axis=axis)
        return values.with_contrasts(out, zip(out.columns, objects.columns_of(x), strict=True)) if out.attrs else out
    if isinstance(x, dict):
        return listed(list(zip(texts(names) or range(count), x.values(), strict=True)))
    return named(vector(x), None if names is None else texts(names))


def set_levels(x: Any, names: Any) -> Factor:
    factor = vector(x)
    if not isinstance(factor, Factor) or factor.text or size(names) < len(factor.levels):
        raise FormulaBenchError("levels(x) <- needs a factor, and a name for each of its levels.")
    out = values.factor_of(factor.codes, texts(names), factor.ordered)
    return replace(out, contrast=factor.contrast) if len(out.levels) == len(factor.levels) else out


REPLACEMENTS: dict[str, Callable[[Any, Any], Any]] = {
    "names": rename,
    "colnames": rename,
    "rownames": lambda x, names: rename(x, names, 0),
    "row.names": lambda x, names: rename(x, names, 0),
    "levels": set_levels,
}
