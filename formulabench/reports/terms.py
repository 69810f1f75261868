"""Which coefficients a table of several models shows, in what order and under what names."""

import fnmatch
import itertools
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from formulabench.errors import FormulaBenchError, unknown
from formulabench.models.fit import Fit

Names = str | Iterable[str] | None


def listed(names: Any) -> list[str]:
    if names is None or names is False:
        return []
    return [str(name) for name in names] if pd.api.types.is_list_like(names) else [str(names)]


def models_named(fits: Mapping[str, Fit], pattern: str) -> list[str]:
    return [pattern] if pattern in fits else [name for name in fits if fnmatch.fnmatchcase(name, pattern)]


def _unquoted(name: str, variables: Iterable[str]) -> str:
    """Without the backticks that a formula needs around an odd name, and a reader does not."""
    for variable in variables:
        name = name.replace(variable, variable.replace("`", ""))
    return name


@dataclass(eq=False)
class Row:
    name: str
    term: str
    spellings: set[str] = field(default_factory=set)  # its name in each model
    terms: set[str] = field(default_factory=set)
    indices: dict[str, int] = field(default_factory=dict)  # among the coefficients of each model that has it


def rows_of(fits: Mapping[str, Fit]) -> list[Row]:
    """Main effects first, and the levels of a term together. `a:b` and `b:a` are one row."""
    terms: dict[frozenset[str], dict[frozenset[tuple[str, str]], Row]] = {}
    for model, fit in fits.items():
        coefficients = enumerate(fit.coefficients.index)
        for term in fit.design.recipe.terms if fit.kind != "gp" else ():  # which has no coefficients
            labels = [variable.label for variable in reversed(term.variables)]  # the first one varies fastest
            known = terms.setdefault(frozenset(labels), {})
            for suffixes, (position, name) in zip(itertools.product(*term.suffixes[::-1]), coefficients, strict=False):
                key = frozenset(zip(labels, suffixes, strict=True))
                row = known.setdefault(key, Row(_unquoted(name, labels), term.label))
                row.indices[model] = position
                row.spellings |= {name, _unquoted(name, labels)}
                row.terms |= {term.label, _unquoted(term.label, labels)}
    rows = [row for labelled in sorted(terms, key=len) for row in terms[labelled].values()]
    counts = Counter(row.name for row in rows)
    for row in rows:
        if counts[row.name] > 1:  # level 1 of x, beside a column called x1
            row.name += f" ({row.term})"
    return rows


def rows_named(rows: list[Row], pattern: str) -> list[Row]:
    """By the name of a coefficient or of a term, or else by a glob."""
    exact = [row for row in rows if pattern in {row.name, *row.spellings, *row.terms}]
    return exact or [row for row in rows if any(fnmatch.fnmatchcase(name, pattern) for name in row.spellings)]


def _matching(rows: list[Row], patterns: Names) -> list[Row]:
    """In the order asked for."""
    found: list[Row] = []
    for pattern in listed(patterns):
        if not (matches := rows_named(rows, pattern)):
            raise unknown("coefficient", pattern, (name for row in rows for name in (row.name, row.term)))
        found += matches
    return found


def arranged(
    rows: list[Row], keep: Names, drop: Names, order: Names, rename: Mapping[str, str]
) -> dict[str, dict[str, int]]:
    """For each label, its place in each model. Coefficients that are given one name share a row."""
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
        indices = shown.setdefault(label := labels.get(row, row.name), {})
        for model in indices.keys() & row.indices.keys():
            raise FormulaBenchError(f"Two coefficients of {model} would be called {label!r}. Rename one of them.")
        indices |= row.indices
    return shown
