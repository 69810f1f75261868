"""Which coefficients a table of several models shows, in what order and under what names."""

import fnmatch
from collections.abc import Mapping

from formulabench.collection.coefficients import Row, unquoted
from formulabench.errors import FormulaBenchError, unknown
from formulabench.options import Names, listed


def rows_named(rows: list[Row], pattern: str) -> list[Row]:
    """By the name of a coefficient or of a term, or else by a glob."""
    exact = [row for row in rows if pattern in {row.name, unquoted(row.name, row.term), *row.spellings, *row.terms}]
    return exact or [row for row in rows if any(fnmatch.fnmatchcase(name, pattern) for name in row.spellings)]


def _matching(rows: list[Row], patterns: Names) -> list[Row]:
    """In the order asked for."""
    found: list[Row] = []
    for pattern in listed(patterns):
        if not (matches := rows_named(rows, pattern)):
            raise unknown("coefficient", pattern, (name for row in rows for name in (row.name, *row.terms)))
        found += matches
    return found


def arranged(
    rows: list[Row], keep: Names, drop: Names, order: Names, rename: Mapping[str, str]
) -> dict[str, dict[str, int]]:
    """For each label, its index in each model. Coefficients that are given one name share a row."""
    dropped = set(_matching(rows, drop))
    kept = dict.fromkeys(row for row in (rows if keep is None else _matching(rows, keep)) if row not in dropped)
    if not isinstance(rename, Mapping):
        raise FormulaBenchError('rename takes a dict of old and new names, such as {"wt": "Weight"}.')
    names = {spelling: row for row in rows for spelling in row.spellings} | {row.name: row for row in rows}
    for old in rename.keys() - names.keys():
        raise unknown("coefficient", old, names)
    labels = {names[old]: str(new) for old, new in rename.items()}
    shown: dict[str, dict[str, int]] = {}
    for row in dict.fromkeys([*(row for row in _matching(rows, order) if row in kept), *kept]):
        indices = shown.setdefault(label := labels.get(row, unquoted(row.name, row.term)), {})
        for model in indices.keys() & row.indices.keys():
            raise FormulaBenchError(f"Two coefficients of {model} would be called {label!r}. Rename one of them.")
        indices |= row.indices
    return shown
