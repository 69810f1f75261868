"""R's `[`, `[[` and `$`, and assignment through them. Every function returns a new value and changes none."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError, listing, unknown
from formulabench.paste import objects
from formulabench.paste.objects import RMatrix, assemble, is_matrix, named, names_of, rows_of, size, texts, vector
from formulabench.rlang import values
from formulabench.rlang.functions import combine
from formulabench.rlang.operators import checked_length, positions
from formulabench.rlang.values import Array, Factor, Logical, from_python, to_python

ALL = slice(None)  # the gap in d[1, ]

# The only attributes of models and results that a script can read.
FIELDS = """adj.r.squared aic aliased anova coefficients converged cov.unscaled delta deviance df df.null df.residual
dispersion fitted.values formula fstatistic GCV iter K linear.predictors null.deviance p.value parameter prior.weights
r.squared rank residuals s SE.theta sigma statistic tau theta w weights x xlevels y""".split()  # noqa: SIM905


def places(index: Any, count: int, names: Callable[[], Sequence[str] | None]) -> Array:
    """The places, from 0, that an index picks. NA is -1, and new names and numbers lie past the end."""
    if index is ALL or index is None:
        return np.arange(count if index is ALL else 0)
    index = vector(index)
    if isinstance(index, Factor) and index.text:
        known = {name: place for place, name in reversed(list(enumerate(names() or [])))}
        new = {
            name: count + place for place, name in enumerate(n for n in dict.fromkeys(texts(index)) if n not in known)
        }
        return np.array([known.get(name, new.get(name)) for name in texts(index)], np.intp)
    if isinstance(index, Factor):
        return index.codes.astype(np.intp)
    if isinstance(index, Logical):
        mask = np.resize(index.values, max(count, size(index))) if size(index) else index.values
        return np.where(np.isnan(mask), -1, np.arange(len(mask)))[mask != 0]
    picks = np.trunc(values.numbers(index))
    if (picks < 0).any():
        return positions(picks, count)
    checked_length(np.nanmax(picks, initial=0))
    return np.nan_to_num(picks[picks != 0]).astype(np.intp) - 1


def _within(index: Any, axis: pd.Index, kind: str, gaps: bool = False) -> Array:
    found = places(index, len(axis), lambda: objects.labels_of(axis))
    if (outside := (found >= len(axis)) | ((found < 0) & (not gaps))).any():
        if isinstance(vector(index), Factor):
            raise unknown(kind, texts(index)[outside.argmax()], objects.labels_of(axis))
        raise FormulaBenchError(f"The index is NA or past the last {kind}: there are {len(axis):,}.")
    return found


def _take(x: Any, picks: Array) -> Any:
    if ((picks >= 0) & (picks < size(x))).all():
        return values.take(x, picks)
    return from_python(pd.Series(to_python(x)).reindex(picks))


def take_rows(x: pd.DataFrame, rows: Array) -> pd.DataFrame:
    out = (RMatrix if is_matrix(x) else pd.DataFrame)(x).set_axis(rows_of(x))
    if (rows >= 0).all():
        out = out.iloc[rows]
        return out.set_axis(objects.unnamed(len(out))) if x.index.name == objects.UNNAMED else out
    labels = np.array([*objects.labels_of(out.index), "NA"])[rows]
    return out.reset_index(drop=True).reindex(rows).set_axis(labels)


def _by_name(x: pd.DataFrame) -> pd.Index:
    return x.columns.astype(str)


def get(x: Any, indices: Sequence[Any], drop: bool = True) -> Any:
    """`x[i]` and `x[i, j]`."""
    if isinstance(x, pd.DataFrame) and len(indices) == 2:
        part = x.iloc[:, _within(indices[1], _by_name(x), "column")]
        part = take_rows(part, _within(indices[0], rows_of(x), "row", gaps=True))
        if drop and part.shape[1] == 1:
            labelled = is_matrix(x) and len(part) > 1 and x.index.name != objects.UNNAMED
            return named(vector(part), part.index.rename(None) if labelled else None)
        if drop and is_matrix(x) and len(part) == 1:
            return named(vector(part), names_of(part))
        return part
    if len(indices) > 1:
        raise FormulaBenchError(f"There are too many indices for {objects.describe(x)}.")
    index = indices[0] if indices else ALL
    if isinstance(x, pd.DataFrame) and not is_matrix(x) and not is_matrix(index):
        return get(x, [ALL, index], drop=False)
    if isinstance(x, dict):
        keys = list(x)
        return listed([(keys[i], x[keys[i]]) for i in _within(index, pd.Index(map(str, keys)), "entry")])
    if x is None:
        return None
    flat = vector(x)
    picks = places(index, size(flat), lambda: names_of(x) if isinstance(x, pd.Series) else None)
    if not isinstance(x, pd.Series):
        return _take(flat, picks)
    whole = ((picks >= 0) & (picks < len(x))).all()
    return named(_take(flat, picks), x.index[picks] if whole else pd.Series(names_of(x)).reindex(picks).fillna("<NA>"))


def listed(entries: Sequence[tuple[Any, Any]]) -> dict[Any, Any]:
    out = {key if key and isinstance(key, str) else place: item for place, (key, item) in enumerate(entries)}
    if len(out) < len(entries):
        raise FormulaBenchError("The names in a list must all differ.")
    return out


def element(x: Any, indices: Sequence[Any]) -> Any:
    """`x[[i]]`."""
    if not indices or any(index is ALL or size(index) != 1 for index in indices):
        raise FormulaBenchError("[[ ]] takes a single name or number.")
    if not objects.is_plain(x):
        return field(x, texts(indices[0])[0])
    part = get(x, indices)
    return next(iter(part.values())) if isinstance(part, dict) else vector(part)


def field(x: Any, name: str) -> Any:
    """`x$name`, where a unique beginning is enough."""
    table = isinstance(x, dict | pd.DataFrame)
    if not table and objects.is_plain(x):
        raise FormulaBenchError(f"$ needs a data frame, a list or a model, not {objects.describe(x)}. Use [ ].")
    known = (names_of(x) or []) if table else fields_of(x)
    matches = [name] if name in known else [each for each in known if each.startswith(name)]
    if len(matches) != 1:  # R would give NULL, and fail later or never
        raise unknown("column" if isinstance(x, pd.DataFrame) else "field", name, matches or known)
    if table:
        return element(x, [from_python(matches[0])])
    value = objects.to_r(getattr(x, matches[0].replace(".", "_")))
    return RMatrix(value) if matches[0] in ("coefficients", "cov.unscaled") and value.ndim == 2 else value


def fields_of(x: Any) -> list[str]:
    attributes = set(dir(x))
    return [name for name in FIELDS if name.replace(".", "_") in attributes]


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
    return _take(both, order)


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


def _put_columns(x: pd.DataFrame, rows: Any, columns: Any, value: Any) -> pd.DataFrame:
    out, picks = take_rows(x, np.arange(len(x))), places(columns, x.shape[1], lambda: names_of(x))
    if value is None:
        return out.iloc[:, np.setdiff1d(np.arange(x.shape[1]), picks)]
    chosen, names = _within(rows, rows_of(x), "row", gaps=True), _extended(_by_name(x), columns, picks.max() + 1)
    count = value.size if isinstance(value, pd.DataFrame) else size(value)
    if not count or (len(chosen) * len(picks)) % count:
        raise FormulaBenchError(f"{count:,} values cannot fill {len(chosen):,} rows of {len(picks)} column(s).")
    for turn, place in enumerate(picks):
        part, old = objects.share(value, turn, len(chosen)), place < out.shape[1]
        if rows is not ALL:
            before = from_python(out.iloc[:, place]) if old else Logical(np.full(len(x), np.nan))
            part = _put_values(before, chosen, part)
        column = to_python(values.recycle(part, len(x)))
        out.isetitem(place, column) if old else out.insert(place, names[place] or f"V{place + 1}", column)
    return out


def put_element(x: Any, indices: Sequence[Any], value: Any) -> Any:
    """`x[[i]] <- value` and `x$name <- value`."""
    if not isinstance(x, dict | None):
        return put(x, indices, value)
    entries = list((x or {}).items())
    [place] = places(indices[0], len(entries), lambda: names_of(x))
    values.whole(place + 1.0, 1, objects.MAX_COLUMNS)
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
        return take_rows(x, np.arange(len(x))).set_axis(plain if names is None else texts(names), axis=axis)
    if isinstance(x, dict):
        return listed(list(zip(texts(names) or range(count), x.values(), strict=True)))
    return named(vector(x), None if names is None else texts(names))


def set_levels(x: Any, names: Any) -> Factor:
    factor = vector(x)
    if not isinstance(factor, Factor) or factor.text or size(names) < len(factor.levels):
        raise FormulaBenchError("levels(x) <- needs a factor, and a name for each of its levels.")
    return values.factor_of(factor.codes, texts(names), factor.ordered)


REPLACEMENTS: dict[str, Callable[[Any, Any], Any]] = {
    "names": rename,
    "colnames": rename,
    "rownames": lambda x, names: rename(x, names, 0),
    "row.names": lambda x, names: rename(x, names, 0),
    "levels": set_levels,
}
