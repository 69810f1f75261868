"""Which coefficients a table or a plot shows, in what order and under what names."""

import fnmatch
from collections.abc import Mapping
from dataclasses import replace

from formulabench.collection.coefficients import Part, Row, mention, unquoted
from formulabench.errors import FormulaBenchError, unknown
from formulabench.options import Names, check_options, listed


def _fits_glob(names: set[str], pattern: str) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for name in names)


def rows_named(rows: list[Row], pattern: str) -> list[Row]:
    """By the name of a coefficient or of a term, or else by a glob on either."""
    exact = [row for row in rows if pattern in {row.name, unquoted(row.name, row.term), *row.spellings, *row.terms}]
    found = exact or [row for row in rows if _fits_glob(row.outlines, pattern)]
    if found or not pattern.strip("*:"):
        return found
    return [row for row in rows if _fits_glob(row.spellings, pattern)]  # its colon is a level's, as in "*12:00"


def matching(rows: list[Row], patterns: Names) -> list[Row]:
    """In the order asked for."""
    found: list[Row] = []
    for pattern in listed(patterns):
        if not (matches := rows_named(rows, pattern)):
            raise unknown("coefficient", pattern, (name for row in rows for name in (row.name, *row.terms)))
        found += matches
    return found


def selected(rows: list[Row], keep: Names, drop: Names, order: Names) -> list[Row]:
    dropped = set(matching(rows, drop))
    kept = dict.fromkeys(row for row in (rows if keep is None else matching(rows, keep)) if row not in dropped)
    return list(dict.fromkeys([*(row for row in matching(rows, order) if row in kept), *kept]))


def renamable(rows: list[Row]) -> set[str]:
    """What `rename` may name: coefficients, terms, and the parts of either."""
    parts = (name for row in rows for part in row.parts for name in (*part.columns, *part.variables))
    return {*parts, *(name for row in rows for name in (row.name, *row.spellings, *row.terms))}


def new_labels(rows: list[Row], rename: Mapping[str, str] | None) -> dict[Row, str]:
    """For the rows that `rename` reaches."""
    if not isinstance(rename := {} if rename is None else rename, Mapping):
        raise FormulaBenchError('rename takes a dict of old and new names, such as {"wt": "Weight"}.')
    check_options(rename, sorted(renamable(rows)) if rename else [], "coefficient")
    names = {old: str(new) for old, new in rename.items()}
    return {row: label for row in rows if (label := _renamed(row, names)) is not None}


def _first(names: Mapping[str, str], spellings: list[str]) -> str | None:
    return next((names[each] for each in spellings if each in names), None)


def _with_levels(name: str, *levels: str) -> str:
    return f"{name}: {', '.join(filter(None, levels))}" if any(levels) else name


def _renamed_part(part: Part, names: Mapping[str, str]) -> str | None:
    if (column := _first(names, part.columns)) is not None:
        return column
    return None if (name := _first(names, part.variables)) is None else _with_levels(name, part.suffix)


def _renamed(row: Row, names: Mapping[str, str]) -> str | None:
    """A name for the coefficient comes before one for its term, and that before those for its parts."""
    if row.name in names:
        return names[row.name]
    if (whole := _first(names, sorted(row.spellings))) is not None:
        return whole + row.qualifier
    if row.term is None:
        known = sorted(row.terms & names.keys())
        return mention(known).sub(lambda found: names[found[0]], row.name) if known else None
    parts = [_renamed_part(part, names) for part in row.parts]
    if len(parts) != 1 and (term := _first(names, sorted(row.terms))) is not None:
        label = _with_levels(term, *(part.suffix for part in row.parts))
    elif any(part is not None for part in parts):
        label = " × ".join(part.columns[-1] if new is None else new for part, new in zip(row.parts, parts, strict=True))
    else:
        return None
    return label.join(row.around) + row.qualifier


def arranged(rows: list[Row], keep: Names, drop: Names, order: Names, rename: Mapping[str, str] | None) -> list[Row]:
    """The rows to show, under their labels. Coefficients that are given one name share a row."""
    labels, shown = new_labels(rows, rename), dict[str, Row]()
    for row in selected(rows, keep, drop, order):
        label = labels.get(row, unquoted(row.name, row.term))
        line = shown.setdefault(label, replace(row, name=label, indices={}, reference_in=set()))
        for model in {*line.indices, *line.reference_in} & {*row.indices, *row.reference_in}:
            raise FormulaBenchError(f"Two coefficients of {model} would be called {label!r}. Rename one of them.")
        line.indices |= row.indices
        line.reference_in |= row.reference_in
    return list(shown.values())
