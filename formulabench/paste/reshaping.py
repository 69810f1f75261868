"""`reshape`: repeated measurements, from a column for each time to a row for each, and back."""

import re
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError, one_of
from formulabench.rlang.base.attributes import set_row_names
from formulabench.rlang.calls import binder
from formulabench.rlang.coercion import as_numeric, identity_codes, match, strings
from formulabench.rlang.functions import paste
from formulabench.rlang.indexing import element, pick, pick_rows, subset
from formulabench.rlang.joining import joined_column
from formulabench.rlang.limits import Refusal, checked_length
from formulabench.rlang.replacing import put, put_element
from formulabench.rlang.sequences import counted, duplicated, unique
from formulabench.rlang.values import length
from formulabench.rlang.vectors import Double, List, text


def _names(data: List, index: Any) -> list[str]:
    return strings(subset(data, [index]).names)


def _wide(data: List, measures: list[str], timevar: str, idvar: list[str], sep: str) -> List:
    ids, when = subset(data, [text(idvar)]), element(data, [text([timevar])])
    measures = measures or [name for name in strings(data.names) if name not in (timevar, *idvar)]
    firsts, codes, times = np.flatnonzero(~duplicated(ids)), identity_codes(ids), unique(when)
    out, turns = pick_rows(put(data, [text([timevar, *measures])], None), firsts), match(when, times)
    checked_length(len(firsts) * times.size * len(measures))
    for turn, label in enumerate(strings(times)):
        rows = np.append(np.flatnonzero(turns == turn), -1)
        rows = rows[match(counted(codes[firsts]), counted(codes[rows[:-1]]))]
        for name in measures:
            out = put_element(out, [text([name + sep + label])], pick(element(data, [text([name])]), rows))
    return out


def _guessed(names: list[str], sep: str) -> tuple[dict[str, list[str]], Any]:
    """The measures and the times, from names such as `score.1`."""
    pattern = rf"(.*?){re.escape(sep)}(.+)" if sep else r"(.*?[A-Za-z])(\d.*)"
    sets: dict[str, list[str]] = {}
    if not all(parts := [re.fullmatch(pattern, name) for name in names]):
        raise FormulaBenchError("The times cannot be told from these names. Give v.names and times.")
    for part in filter(None, parts):
        sets.setdefault(part[1], []).append(part[0])
    times = unique(text(part[2] for part in filter(None, parts)))
    return sets, times if np.isnan(as_numeric(times)).any() else Double(as_numeric(times))


@binder("Data frames")("reshape", "data varying v.names timevar idvar ids times drop direction new.row.names sep")
def reshape(
    data: List,
    direction: str,
    varying: Any = None,
    v_names: list[str] | None = None,
    timevar: str = "time",
    idvar: list[str] | None = None,
    ids: Any = None,
    times: Any = None,
    drop: Any = None,
    new_row_names: Any = None,
    sep: str = ".",
) -> List:
    idvar, dropped = idvar or ["id"], _names(data, drop) if drop else []
    if (one_of("direction", direction, ["wide", "long"]) == "wide") != (varying is None):
        raise Refusal('In reshape(), give varying for the direction "long", and not for "wide".')
    if varying is None:
        out = _wide(put(data, [text(dropped)], None), v_names or [], timevar, idvar, sep)
        return set_row_names(out, new_row_names) if new_row_names else out
    if isinstance(varying, List):
        listed = [_names(data, each) for each in varying.values]
        sets = dict(zip(v_names or [each[0] for each in listed], listed, strict=True))
    elif v_names:
        sets = {name: _names(data, varying)[place :: len(v_names)] for place, name in enumerate(v_names)}
    else:
        sets, found = _guessed(_names(data, varying), sep)
        times = times or found
    count, turns = length(data), len(next(iter(sets.values())))
    times = times or counted(np.arange(turns))
    if {len(each) for each in sets.values()} != {times.size}:
        raise FormulaBenchError("Each measure needs a column for each of the times.")
    rows = np.tile(np.arange(count), turns)
    out = pick_rows(put(data, [text([*dropped, *(name for each in sets.values() for name in each)])], None), rows)
    out = put_element(out, [text([timevar])], pick(times, np.repeat(np.arange(turns), count)))
    for name, columns in sets.items():
        out = put_element(out, [text([name])], joined_column([data.get(each) for each in columns]))
    if out.get(idvar[0]) is None:
        out = put_element(out, [text(idvar[:1])], pick(ids or counted(np.arange(count)), rows))
    return set_row_names(out, new_row_names or paste([(None, out.get(name)) for name in (*idvar, timevar)], "."))
