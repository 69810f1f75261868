"""Data sets as R holds them, since a script would index a vector, a table or a series unlike its data frame."""

from typing import Any

import numpy as np
import pandas as pd

from formulabench import datasets
from formulabench.datasets.catalogue import integer_columns
from formulabench.rlang.base.series import as_series
from formulabench.rlang.base.sorting import TABLE
from formulabench.rlang.coercion import as_matrix
from formulabench.rlang.conversion import from_frame
from formulabench.rlang.frames import is_automatic
from formulabench.rlang.vectors import Double, Integer, List, list_of, named_list, text


def with_integers(frame: pd.DataFrame, integers: list[str] | None) -> List:
    """The frame, with just these columns as integers, if they are named. pandas' types do not say which they are."""
    whole = from_frame(frame)
    if integers is not None:
        numeric = (Integer, Double)
        columns = (numeric[name not in integers](x.values) if type(x) in numeric else x for name, x in whole.items())
        whole.values = list_of(columns).values
    return whole


def package_object(name: str, package: str | None) -> Any:
    return as_in_r(datasets.data(name, package), None if package else integer_columns(name))


def as_in_r(frame: pd.DataFrame, integers: list[str] | None = None) -> Any:
    whole = with_integers(frame, integers)
    rows = whole.attributes["row.names"]
    match frame.attrs.get("was"):
        case "vector":
            return whole.values[0].named(None if is_automatic(rows) else text(rows.labels()))
        case "matrix":
            found = as_matrix(whole)
            unnamed = found.colnames == tuple(f"V{j + 1}" for j in range(whole.size))
            return found.shaped(found.dim, [found.dimnames[0], None if unnamed else found.dimnames[1]])
        case "list":
            return named_list(whole.items())
        case "series":
            values = whole.values[1] if whole.size == 2 else as_matrix(from_frame(frame.iloc[:, 1:].astype(float)))
            return as_series(values, *np.array(frame.attrs["tsp"])[::2])
        case "table":
            *margins, (_, counts) = whole.items()
            titles = [title * (title != f"Var{place}") for place, (title, _) in enumerate(margins, 1)]
            levels = [factor.levels for _, factor in margins]
            return counts.shaped(map(len, levels), levels, titles if any(titles) else None).having(TABLE)
    return whole
