"""`merge`: joining data frames by their keys, with R's order of rows."""

from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError
from formulabench.rlang.base.sorting import ordering
from formulabench.rlang.calls import binder
from formulabench.rlang.coercion import identity_codes, strings
from formulabench.rlang.environments import MISSING
from formulabench.rlang.frames import data_frame, row_names
from formulabench.rlang.functions import paste
from formulabench.rlang.indexing import pick, pick_rows, places_within
from formulabench.rlang.joining import frame_of, joined_column
from formulabench.rlang.limits import checked_length
from formulabench.rlang.values import length
from formulabench.rlang.vectors import Array, List, is_frame, text

Columns = list[tuple[str, Any]]


def _keys(x: List, by: Any) -> tuple[Columns, Columns]:
    """The key columns and the others."""
    if strings(by) in (["row.names"], ["0"]):
        return [("Row.names", text(row_names(x).labels()))], x.items()
    places, columns = places_within(by, x.size, x.names, "column", gaps=False).tolist(), x.items()
    return [columns[place] for place in places], [pair for place, pair in enumerate(columns) if place not in places]


def _shell_order(keys: Array) -> Array:
    """Shell's sort with Knuth's gaps. It is not stable, and rows with one key come out in the order that R's do."""
    order, gap = np.arange(len(keys)), 1
    while gap <= len(keys) // 9:
        gap = 3 * gap + 1
    while gap:
        chains = np.append(order, np.full(-len(order) % gap, -1)).reshape(-1, gap)
        ranks = np.argsort(np.append(keys, np.inf)[chains], axis=0, kind="stable")
        order, gap = np.take_along_axis(chains, ranks, 0).ravel()[: len(keys)], gap // 3
    return order


def _pairs(left: Array, right: Array, keep_left: bool, keep_right: bool) -> tuple[Array, Array]:
    """The rows with equal codes, and then those that are kept without a match, which is -1."""
    left, right = np.where(np.isin(left, right), left + 1, 0), np.where(np.isin(right, left), right + 1, 0)
    lefts, rights = _shell_order(left), _shell_order(right)
    sizes = np.bincount(right, minlength=left.max(initial=0) + 1)
    runs = sizes[left[lefts]] * (left[lefts] > 0)
    within = np.arange(checked_length(runs.sum())) - np.repeat(runs.cumsum() - runs, runs)
    partners = rights[np.repeat((sizes.cumsum() - sizes)[left[lefts]], runs) + within]
    only_left, only_right = lefts[(left[lefts] == 0) & keep_left], rights[(right[rights] == 0) & keep_right]
    return (
        np.concatenate([np.repeat(lefts, runs), only_left, np.full(len(only_right), -1)]),
        np.concatenate([partners, np.full(len(only_left), -1), only_right]),
    )


@binder("Data frames")("merge", "x y by by.x by.y all all.x all.y sort suffixes")
def merge(
    x: Any,
    y: Any,
    by: Any = MISSING,
    by_x: Any = MISSING,
    by_y: Any = MISSING,
    all: bool = False,
    all_x: bool | None = None,
    all_y: bool | None = None,
    sort: bool = True,
    suffixes: list[str] | None = None,
) -> List:
    x, y = (each if is_frame(each) else frame_of([(None, name, each)], "V") for name, each in (("x", x), ("y", y)))
    by = text(name for name in strings(x.names) if name in strings(y.names)) if by is MISSING else by
    (keys, own), (others_keys, others) = (
        _keys(each, by if mine is MISSING else mine) for each, mine in ((x, by_x), (y, by_y))
    )
    if len(keys) != len(others_keys):
        raise FormulaBenchError("by.x and by.y must name as many columns.")
    both = [joined_column([a, b]) for (_, a), (_, b) in zip(keys, others_keys, strict=True)]
    count = length(x)
    kept = [all if own is None else own for own in (all_x, all_y)]
    if both:
        codes = pd.factorize(identity_codes(data_frame(("", key) for key in both)))[0]
        left, right = _pairs(codes[:count], codes[count:], *kept)
    else:
        right, left = np.divmod(np.arange(checked_length(count * length(y))), max(1, count))
    source = np.where(left < 0, right + count, left)
    if sort and both and len(left):
        # Several keys are sorted as one text, unless rows without a match are kept.
        as_one = len(both) > 1 and not any(kept)
        by = (
            [paste([(None, pick(key, source)) for key in both], "\r")]
            if as_one
            else [pick(key, source) for key in both]
        )
        order = ordering(by)
        left, right, source = left[order], right[order], source[order]
    checked_length(len(left) * (x.size + y.size))
    shared, (first, second) = dict(own).keys() & dict(others).keys(), suffixes or (".x", ".y")
    columns = [
        (name, pick(whole if (left < 0).any() else key, source)) for (name, key), whole in zip(keys, both, strict=True)
    ]
    columns += [(name + first * (name in shared), pick_rows(column, left)) for name, column in own]
    columns += [
        (name + second * (name in shared or name in dict(keys)), pick_rows(column, right)) for name, column in others
    ]
    return data_frame(columns, len(left))
