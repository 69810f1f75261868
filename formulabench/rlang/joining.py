"""`cbind`, `rbind`, and data frames made of parts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError
from formulabench.rlang.calls import BASE, binder
from formulabench.rlang.coercion import as_character, concatenate, without_levels
from formulabench.rlang.environments import Promises
from formulabench.rlang.frames import data_frame, is_automatic, make_unique, numbered, row_names, spread, table_columns
from formulabench.rlang.indexing import pick
from formulabench.rlang.limits import checked_length
from formulabench.rlang.replacing import put_values
from formulabench.rlang.tree import Name, Supplied
from formulabench.rlang.values import check_recycling, length, vector
from formulabench.rlang.vectors import Factor, Labels, List, Vector, is_factor, is_frame, is_matrix, text

Parts = Sequence[tuple[str, Any]]


def symbols(dots: Promises) -> list[tuple[str, Any]]:
    """Values under their given names, or under their own if they are variables."""
    return [(name or (x.label if isinstance(x.node, Name | Supplied) else ""), x.force()) for name, x in dots]


def transposed(x: Vector) -> Any:
    if not is_matrix(x):
        return x.bare().shaped((1, x.size), [None, x.names])
    out = x.like(x.array.ravel("C"), x.attributes)
    return out.shaped(x.dim[::-1], x.dimnames[::-1], x.titles and x.titles[::-1])


def side_by_side(parts: Parts) -> Any:
    """Vectors and matrices as the columns of one matrix."""
    pairs = [(name, without_levels(vector(x))) for name, x in parts if x is not None]
    if not pairs:
        return None
    if len(heights := {x.dim[0] for _, x in pairs if is_matrix(x)}) > 1:
        raise FormulaBenchError("The matrices that are joined differ in size.")
    count = heights.pop() if heights else max(x.size for _, x in pairs)
    pairs = [(name, x) for name, x in pairs if is_matrix(x) or x.size or not count]
    checked_length(count * len(pairs))
    blocks, names = [], list[str]()
    for name, x in pairs:
        if not is_matrix(x):
            check_recycling(x.size, count)
        blocks.append(x if is_matrix(x) or x.size == count else x.at(np.arange(count) % x.size))
        names += x.colnames if is_matrix(x) else [name]
    labelled = [x.dimnames[0] for _, x in pairs if is_matrix(x)]
    labelled += [x.names for _, x in pairs if not is_matrix(x) and x.size == count]
    dimnames = [next(filter(None, labelled), None), names if any(names) else None]
    return concatenate(blocks).shaped((count, len(names)), dimnames)


def _columns_of(name: str, x: Any, prefix: str, stem: str) -> list[tuple[str, Any]]:
    if isinstance(x, Vector) and "table" in x.attributes.get("class", ()) and x.dim:
        return [(f"{prefix}.{key}" if prefix else key, column) for key, column in table_columns(x)]
    if is_matrix(x):
        return spread(x, prefix or (name if x.dim[1] == 1 and not any(x.colnames) else ""), stem)
    if not isinstance(x, List):
        return [] if x is None else [(name, vector(x))]
    inner = [pair for j, (key, item) in enumerate(x.items(), 1) for pair in _entry(key or f"{stem}{j}", item, x)]
    return [(f"{prefix}.{key}", item) for key, item in inner] if prefix and len(inner) > 1 else inner


def _entry(name: str, item: Any, owner: List) -> list[tuple[str, Any]]:
    return [(name, item)] if is_frame(owner) else _columns_of(name, item, name, "X")


def _row_names_of(x: Any) -> Factor | None:
    if is_frame(x):
        return None if is_automatic(rows := x.attributes["row.names"]) else rows
    if isinstance(x, Vector) and "table" in x.attributes.get("class", ()) and x.dim:
        return None
    if isinstance(x, List):
        return next(filter(None, map(_row_names_of, x.values)), None)
    names = x and (x.dimnames[0] if is_matrix(x) else vector(x).names)
    if isinstance(names, Labels):
        return names if names.index.is_unique else None
    return names if names and len(set(names.labels())) == names.size and any(names.labels()) else None


def frame_of(parts: Sequence[tuple[str | None, str, Any]], stem: str = "X") -> List:
    """From the given name, the label and the value of each part. The first that has row names gives them."""
    columns = [pair for name, label, x in parts for pair in _columns_of(name or label, x, name or "", stem)]
    count = max([*(length(x) for _, x in columns), *(length(x) for _, _, x in parts if is_frame(x))], default=0)
    checked_length(count * sum(length(x) < count for _, x in columns))
    rows = next((names for _, _, x in parts if (names := _row_names_of(x)) and names.size == count), None)
    return data_frame(columns, rows or count)


@BASE.binder("Matrices")("cbind", "~... ?deparse.level ?stringsAsFactors")
def cbind(dots: Promises) -> Any:
    if any(is_frame(x.force()) for _, x in dots):
        return frame_of([(name, x.label, x.force()) for name, x in dots])
    return side_by_side(symbols(dots))


@binder("Matrices")("rbind", "~... ?deparse.level make.row.names ?stringsAsFactors")
def rbind(dots: Promises, make_row_names: bool = True) -> Any:
    if any(is_frame(x.force()) for _, x in dots):
        out = stacked([(name or "", x.force()) for name, x in dots])
        return out if make_row_names else out.having({"row.names": numbered(length(out))})
    joined = side_by_side([(name, transposed(x) if is_matrix(x) else x) for name, x in symbols(dots)])
    return joined and transposed(joined)


def _as_rows(x: Any, names: list[str]) -> List:
    """A part for `rbind`, with its columns in the order of `names`."""
    if not isinstance(x, List) and not is_matrix(x):
        check_recycling(vector(x).size, len(names))
        return data_frame((name, pick(x, np.array([j % x.size]))) for j, name in enumerate(names))
    labelled = any(x.colnames) if is_matrix(x) else x.names is not None
    frame = x if is_frame(x) else frame_of([(None, "", x)])
    own = [name for name, _ in frame.items()] if labelled else names[: frame.size]
    if sorted(own) != sorted(names) or frame.size != len(names):
        raise FormulaBenchError("rbind() joins data frames that have the same columns.")
    return frame if own == names else List(frame.values[[own.index(name) for name in names]], frame.attributes)


def joined_column(pieces: list[Any]) -> Any:
    first = pieces[0]
    if is_matrix(first):
        return transposed(side_by_side([("", transposed(piece)) for piece in pieces]))
    if not is_factor(first):
        return concatenate([as_character(piece) if is_factor(piece) else piece for piece in pieces])
    labels = concatenate(list(map(as_character, pieces)))
    levels = tuple(dict.fromkeys([*first.levels, *labels.levels]))
    model = Factor(first.codes, levels, first.ordered)  # as in R, without its contrasts
    return put_values(model.like(np.zeros(0, np.intp)), np.arange(labels.size), labels)


def stacked(parts: Parts) -> List:
    """Data frames, and lists or vectors as rows, one under another."""
    frames = [x for _, x in parts if is_frame(x)]
    parts = [(name, x) for name, x in parts if length(x) and x.size]
    model = next((x for _, x in parts if is_frame(x)), None) or next((x for x in frames if x.size), None)
    if not parts:
        return model or frames[0]
    if model is None:
        first = parts[0][1]
        model = frame_of([(None, "", first if isinstance(first, List) or is_matrix(first) else transposed(first))])
    names = [name for name, _ in model.items()]
    blocks = [_as_rows(x, names) for _, x in parts]
    checked_length(sum(map(length, blocks)) * len(names))
    columns = [(name, joined_column([block.values[j] for block in blocks])) for j, name in enumerate(names)]
    if not any(name for name, _ in parts) and all(is_automatic(block.attributes["row.names"]) for block in blocks):
        return data_frame(columns).having({"class": model.attributes["class"]})
    rows, counting = list[str](), True  # whether the names so far are 1, 2, 3
    for (name, part), block in zip(parts, blocks, strict=True):
        own = row_names(block).labels()
        if name:
            own = [name] if len(own) == 1 else [f"{name}.{label}" for label in own]
        elif is_automatic(block.attributes["row.names"]) and (counting or not is_frame(part)):
            own = [str(len(rows) + k + 1) for k in range(len(own))]
        counting = counting and own == [str(len(rows) + k + 1) for k in range(len(own))]
        rows += own
    return data_frame(columns, text(make_unique(rows, ""))).having({"class": model.attributes["class"]})
