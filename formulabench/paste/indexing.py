"""R's `[`, `[[` and `$`."""

import keyword
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError, unknown
from formulabench.paste import objects
from formulabench.paste.objects import RMatrix, is_matrix, named, names_of, rows_of, size, texts, vector
from formulabench.rlang import values
from formulabench.rlang.operators import checked_length, positions
from formulabench.rlang.values import Array, Factor, Logical, from_python, to_python
from formulabench.tables import Table

MAX_ENTRIES, MAX_NESTING = 10_000, 10
ALL = slice(None)  # the gap in d[1, ]

# The only attributes of models and results that a script can read.
FIELDS = """adj.r.squared aic aliased anova coefficients converged cov.unscaled delta deviance df df.null df.residual
dispersion fitted.values formula fstatistic GCV iter K linear.predictors null.deviance p.value parameter prior.weights
r.squared rank residuals s SE.theta sigma statistic tau theta w weights x xlevels y
ChiSquare Df p a0 beta cvlo cvm cvsd cvup dev.ratio glmnet.fit lambda lambda.1se lambda.min nulldev nzero
pseudo.r.squared standard.errors zeta""".split()  # noqa: SIM905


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
        found = np.flatnonzero(mask != 0)
        return np.where(np.isnan(mask[found]), -1, found)
    picks = np.trunc(values.numbers(index))
    if (picks < 0).any():
        return positions(picks, count)
    checked_length(np.nanmax(picks, initial=0))
    return np.nan_to_num(picks[picks != 0]).astype(np.intp) - 1


def places_within(index: Any, axis: pd.Index, kind: str, gaps: bool = False) -> Array:
    found = places(index, len(axis), lambda: objects.labels_of(axis))
    if (outside := (found >= len(axis)) | ((found < 0) & (not gaps))).any():
        if isinstance(vector(index), Factor):
            raise unknown(kind, texts(index)[outside.argmax()], objects.labels_of(axis))
        raise FormulaBenchError(f"The index is NA or past the last {kind}: there are {len(axis):,}.")
    return found


def take(x: Any, picks: Array) -> Any:
    if ((picks >= 0) & (picks < size(x))).all():
        return values.take(x, picks)
    return from_python(pd.Series(to_python(x)).reindex(picks))


def take_rows(x: pd.DataFrame, rows: Array) -> pd.DataFrame:
    """A place of -1 gives a row of NA."""
    if type(x) not in (pd.DataFrame, RMatrix, Table) and (rows >= 0).all():
        return x.iloc[rows]  # a search's table, whose rows stay tied to their models
    out = (RMatrix if is_matrix(x) else objects.plain_frame)(x).set_axis(rows_of(x))
    if (rows >= 0).all():
        out = out.iloc[rows]
        return out.set_axis(objects.unnamed(len(out))) if x.index.name == objects.UNNAMED else out
    labels = np.array([*objects.labels_of(out.index), "NA"])[rows]
    return out.reset_index(drop=True).reindex(rows).set_axis(labels)


def get(x: Any, indices: Sequence[Any], drop: bool = True) -> Any:
    """`x[i]` and `x[i, j]`."""
    if isinstance(x, pd.DataFrame) and len(indices) == 2:
        part = x if indices[1] is ALL else x.iloc[:, places_within(indices[1], x.columns.astype(str), "column")]
        part = take_rows(part, places_within(indices[0], rows_of(x), "row", gaps=True))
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
        return listed([(keys[i], x[keys[i]]) for i in places_within(index, pd.Index(map(str, keys)), "entry")])
    if x is None:
        return None
    flat = vector(x)
    picks = places(index, size(flat), lambda: names_of(x) if isinstance(x, pd.Series) else None)
    if not isinstance(x, pd.Series):
        return take(flat, picks)
    whole = ((picks >= 0) & (picks < len(x))).all()
    return named(take(flat, picks), x.index[picks] if whole else pd.Series(names_of(x)).reindex(picks).fillna("<NA>"))


def listed(entries: Sequence[tuple[Any, Any]]) -> dict[Any, Any]:
    out = {key if key and isinstance(key, str) else place: item for place, (key, item) in enumerate(entries)}
    if len(out) < len(entries):
        raise FormulaBenchError("The names in a list must all differ.")
    level, count = [out], 0
    for _ in range(MAX_NESTING):
        count += sum(map(len, level))
        level = [item for each in level for item in each.values() if isinstance(item, dict)]
    if level or count > MAX_ENTRIES:
        raise FormulaBenchError(f"A list holds at most {MAX_ENTRIES:,} entries, nested at most {MAX_NESTING} deep.")
    return out


def element(x: Any, indices: Sequence[Any]) -> Any:
    """`x[[i]]`."""
    if not indices or any(index is ALL or size(index) != 1 for index in indices):
        raise FormulaBenchError("[[ ]] takes a single name or number.")
    if not objects.is_plain(x):
        return field(x, texts(indices[0])[0])
    if size(part := get(x, indices)) != 1:
        raise FormulaBenchError("[[ ]] must pick exactly one entry. R counts from 1.")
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
    if isinstance(x, pd.DataFrame) and not is_matrix(x):
        return from_python(x.iloc[:, known.index(matches[0])])
    if table:
        return element(x, [from_python(matches[0])])
    value = objects.to_r(getattr(x, _attribute(matches[0])))
    if isinstance(value, pd.Series) and matches[0] != "coefficients":
        return value.dropna()  # under na.exclude, only functions such as resid() put the gaps back
    return RMatrix(value) if matches[0] in ("beta", "coefficients", "cov.unscaled") and value.ndim == 2 else value


def fields_of(x: Any) -> list[str]:
    hidden = getattr(x, "hidden_fields", ())
    attributes = set() if hidden is None else set(dir(x)) - set(hidden)
    return [name for name in FIELDS if _attribute(name) in attributes]


def _attribute(name: str) -> str:
    return name.replace(".", "_") + "_" * keyword.iskeyword(name)
