"""The same models, fitted afresh within each value of a column."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from formulabench.collection.model_list import ModelList
from formulabench.collection.validity import on_one_scale
from formulabench.design.source import Dataset, Source
from formulabench.errors import FormulaBenchError
from formulabench.models.fit import Fit
from formulabench.progress import tracked
from formulabench.resampling.splits import grouping
from formulabench.rlang.tree import Name

MAX_GROUPS = 10_000


def _used_rows(fit: Fit) -> Dataset:
    frame = fit.design.frame("group_by=")
    return frame.part if frame.rows is None else frame.part.take(frame.rows)


def _divided(rows: Dataset, column: str) -> dict[Any, Any]:
    """The indices of each group's rows. A row with no value is in none."""
    rows.check_column(Name(column))
    codes, labels = pd.factorize(rows.column(column), sort=True)
    if len(labels) > MAX_GROUPS:
        raise FormulaBenchError(f"{column} makes {len(labels):,} groups, and the limit is {MAX_GROUPS:,}. Merge some.")
    order, edges = grouping(codes, len(labels))
    return dict(zip(labels.tolist(), np.split(order, edges[:-1])[1:], strict=True))


def within_groups(
    model_list: ModelList, column: str, validation: Source | None
) -> tuple[ModelList, Iterator[tuple[Any, ModelList, Source | None]]]:
    """The models on their shared rows; and for each group its label, its own fits, and its validation rows."""
    if not isinstance(column, str):
        raise FormulaBenchError(f"group_by takes the name of one column, not a {type(column).__name__}.")
    model_list = on_one_scale(model_list)
    rows = {name: _used_rows(fit) for name, fit in model_list.fits.items()}
    groups = {name: _divided(own, column) for name, own in rows.items()}
    held = None if validation is None else validation.in_memory("group_by=")
    if held is not None and not held.has(column):
        raise FormulaBenchError(f"The validation data has no column {column!r}, which group_by needs.")
    held_groups = {} if held is None else _divided(held, column)
    first = next(iter(rows))
    if not groups[first]:
        raise FormulaBenchError(f"{column} is missing in every row, so there are no groups.")
    if missing := rows[first].count - sum(map(len, groups[first].values())):
        model_list = model_list.with_notes(f"{missing:,} rows have no {column}, and are in no group.")

    def one(label: Any) -> tuple[Any, ModelList, Source | None]:
        fits, failed, none = {}, {}, np.zeros(0, np.intp)
        for name, fit in model_list.fits.items():
            try:
                fits[name] = fit.on(rows[name].take(groups[name].get(label, none))).named(name)
            except FormulaBenchError as error:
                failed[name] = error
        own = replace(model_list, fits=fits, failed=failed, owner=None, remarks=(), loose=False)
        return label, own, None if held is None else held.take(held_groups.get(label, none))

    return model_list, map(one, tracked(groups[first], "Comparing", "group"))
