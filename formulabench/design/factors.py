"""Functions that make factors. Their levels are learned once, so new rows are coded as the old ones were."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulabench.design.learners import FROZEN, LEARNERS, Learned, finite_range, over, whole_column
from formulabench.errors import FormulaBenchError, listing, unknown
from formulabench.rlang.coercion import as_numeric
from formulabench.rlang.collation import collation_key
from formulabench.rlang.limits import MAX_LEVELS
from formulabench.rlang.operators import cross_factors
from formulabench.rlang.values import (
    Array,
    Factor,
    Logical,
    Vector,
    as_factor,
    factor_of,
    flag,
    is_matrix,
    labels,
    length,
    numbers,
    whole,
    with_missing_level,
)


class Levels(NamedTuple):
    declared: tuple[str, ...]
    used: tuple[str, ...]
    ordered: bool
    kind: str  # "factor", "text", "logical" or "number"
    contrast: Any = None  # the factor's own

    @classmethod
    def of(cls, x: Vector, rows: Array | None = None) -> "Levels":
        factor = as_factor(x)
        if isinstance(x, Factor):
            kind = "text" if x.text else "factor"
        else:
            kind = "logical" if isinstance(x, Logical) else "number"
        return cls(
            factor.levels, factor.used(rows), factor.ordered, kind, factor.contrast if kind == "factor" else None
        )

    @classmethod
    def merged(cls, parts: Sequence["Levels"]) -> "Levels":
        """The levels of a column from those of its parts."""
        longest = max(parts, key=lambda part: len(part.declared))
        if len(parts) == 1:
            return longest
        declared: Sequence[str] = longest.declared
        if len(all_levels := {level for part in parts for level in part.declared}) > len(declared):
            if longest.ordered:
                raise FormulaBenchError(
                    f"The partitions order different categories: {listing(sorted(all_levels))}. "
                    "Give the whole order, as in ordered(x, levels=c(...))."
                )
            longest, declared = longest._replace(contrast=None), sorted(all_levels, key=collation_key)
            if longest.kind != "text" and pd.to_numeric(pd.Series(declared), errors="coerce").notna().all():
                declared = sorted(all_levels, key=float)
        used = {level for part in parts for level in part.used}
        return longest._replace(declared=tuple(declared), used=tuple(level for level in declared if level in used))


def _levels(x: Any) -> Levels:
    return Levels.merged(over(x, Levels.of))


def _with_levels(x: Any, levels: Sequence[str], ordered: bool, **more: Any) -> Learned:
    return Learned(".factor", [x], {"levels": tuple(levels), "ordered": ordered, **more})


def encode_factor(x: Vector, levels: Sequence[str], rows: Array | None = None) -> Factor:
    """A vector coded by known levels. Any other level among `rows` is an error."""
    given = as_factor(x)
    if not (known := set(levels)).issuperset(given.levels) and (new := [v for v in given.used(rows) if v not in known]):
        raise FormulaBenchError(f"The model has no level {listing(map(repr, new))}. Its levels are: {listing(levels)}.")
    return given.relevel(levels)


@FROZEN.add(".factor")
def _factor(x: Vector, levels: Any, ordered: Any, names: Any = None, closed: Any = True, gaps: Any = False) -> Factor:
    """Code `x` by fixed levels. An unseen level is an error if `closed`, and otherwise NA. With `gaps`, NA is a level.

    Saved models contain these argument names, so renaming one changes the file format.
    """
    known = [] if levels is None else labels(levels)
    coded = encode_factor(x, known) if flag(closed) else as_factor(x).relevel(known)
    named = factor_of(coded.codes, known if names is None else labels(names), flag(ordered))
    return with_missing_level(named) if flag(gaps) else named


@LEARNERS.add("factor")
def factor(x: Any, levels: Any = None, labels_: Any = None, exclude: Any = (), ordered: Any = None) -> Learned:
    if exclude is None:
        plain = factor(x, levels, labels_, ordered=ordered)
        return plain._replace(state={**plain.state, "gaps": True})
    found = _levels(x) if levels is None or ordered is None else Levels((), (), False, "")
    known = list(found.used) if levels is None else labels(whole_column(levels, "Levels from a column"))
    excluded = set(labels(exclude) if length(exclude) else [])
    known = [level for level in known if level not in excluded]
    if len(set(known)) < len(known):
        raise FormulaBenchError("The levels must all differ.")
    more: dict[str, Any] = {} if levels is None and not excluded else {"closed": False}
    if labels_ is not None:
        names = labels(labels_)
        if len(names) not in (1, len(known)):
            raise FormulaBenchError(f"There are {len(names)} labels for {len(known)} levels ({listing(known)}).")
        more["names"] = tuple(names if len(names) == len(known) else (f"{names[0]}{i + 1}" for i in range(len(known))))
    return _with_levels(x, known, found.ordered if ordered is None else flag(ordered), **more)


@LEARNERS.add("as.factor")
def _as_factor_with_contrast(x: Any) -> Learned:
    found = _levels(x)
    return Learned("I", [x], {}) if found.contrast else as_factor_(x, found)


def as_factor_(x: Any, found: Levels | None = None) -> Learned:
    found = found or _levels(x)
    return _with_levels(x, found.declared if found.kind == "factor" else found.used, found.ordered)


LEARNERS.add("ordered", "as.ordered")(lambda x, levels=None, labels=None: factor(x, levels, labels, ordered=True))
LEARNERS.add("droplevels")(lambda x: factor(x))
LEARNERS.add("addNA")(lambda x: factor(x, exclude=None))


@LEARNERS.add("levels")
def levels_(x: Any) -> Factor:
    declared = _levels(x).declared
    return Factor(np.arange(len(declared)), declared, text=True)


@LEARNERS.add("relevel")
def relevel(x: Any, ref: Any) -> Learned:
    state = as_factor_(x).state
    if state["ordered"]:
        raise FormulaBenchError("An ordered factor has no reference level. Use factor(x, ordered=FALSE) inside.")
    levels = state["levels"]
    first = labels(ref)[0] if isinstance(ref, Factor) else levels[whole(ref, 1, len(levels)) - 1]
    if first not in levels:
        raise unknown("level", first, levels)
    return _with_levels(x, sorted(levels, key=lambda level: level != first), False)


def freeze_levels(x: Any) -> Any:
    """Fix a factor's levels, for operations that depend on their order. Any other vector is returned unchanged."""
    return as_factor_(x) if any(over(x, lambda part: isinstance(part, Factor) and not part.text)) else x


LEARNERS.add("as.numeric", "as.double", "unclass")(lambda x: Learned(".numeric", [freeze_levels(x)], {}))
LEARNERS.add("as.integer")(lambda x: Learned("trunc", [Learned(".numeric", [freeze_levels(x)], {})], {}))
FROZEN.add(".numeric")(lambda x: numbers(x) if is_matrix(x) else as_numeric(x))


@LEARNERS.add("interaction")
def interaction(*xs: Any, drop: Any = False, sep: Any = None, lex_order: Any = False) -> Learned:
    state = {"sep": "." if sep is None else labels(sep)[0], **({"lexical": True} if flag(lex_order) else {})}
    return Learned(".interaction", [as_factor_(x) for x in xs], state)


@FROZEN.add(".interaction")
def _interaction(*factors: Factor, sep: Any, lexical: Any = False) -> Factor:
    separator = labels(sep)[0]
    joined = functools.reduce(functools.partial(cross_factors, separator=separator), factors)
    if flag(lexical):
        return joined
    first_fastest = itertools.product(*(factor.levels for factor in reversed(factors)))
    return joined.relevel(tuple(dict.fromkeys(separator.join(reversed(combo)) for combo in first_fastest)))


@LEARNERS.add("cut")
def cut(
    x: Any,
    breaks: Any,
    labels_: Any = None,
    include_lowest: Any = False,
    right: Any = True,
    dig_lab: Any = 3,
    ordered_result: Any = False,
) -> Learned:
    edges = np.sort(numbers(breaks))
    if len(edges) == 1:
        low, high = finite_range(x)
        margin = (high - low or abs(low) or 1) / 1000
        start, stop = (low, high) if high > low else (low - margin, high + margin)
        edges = np.linspace(start, stop, whole(edges, 2, MAX_LEVELS) + 1)
        edges[[0, -1]] = low - margin, high + margin
    if not (np.diff(edges) > 0).all():
        raise FormulaBenchError("The breaks must all differ, and none may be missing.")
    state = {"breaks": edges, "right": flag(right), "lowest": flag(include_lowest)}
    if isinstance(labels_, Logical):
        return Learned(".numeric", [Learned(".cut", [x], {**state, "names": np.arange(1.0, len(edges))})], {})
    if labels_ is None:
        names = _intervals(edges, whole(dig_lab, 1, 17), flag(right), flag(include_lowest))
    else:
        names = labels(labels_)
    if len(names) != len(edges) - 1:
        raise FormulaBenchError(f"There are {len(names)} labels for {len(edges) - 1} intervals.")
    return Learned(".cut", [x], {**state, "names": tuple(names), "ordered": flag(ordered_result)})


def _intervals(edges: Array, digits: int, right: bool, lowest: bool) -> list[str]:
    for shown in range(digits, 18):
        ends = [f"{edge + 0.0:.{shown}g}" for edge in edges.tolist()]
        if len(set(ends)) == len(ends):
            break
    infinity = " Inf" if "-inf" in ends else "Inf"
    ends = [end.replace("-inf", "-Inf").replace("inf", infinity) for end in ends]
    names = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in itertools.pairwise(ends)]
    if lowest:
        names[0 if right else -1] = f"[{names[0 if right else -1][1:-1]}]"
    return names


@FROZEN.add(".cut")
def _cut(x: Vector, breaks: Array, right: Any, lowest: Any, names: Any, ordered: Any = False) -> Factor:
    values = numbers(x)
    codes = np.searchsorted(breaks, values, "left" if flag(right) else "right") - 1
    codes[codes == len(breaks) - 1] = -1
    if flag(lowest):
        codes[values == breaks[0 if flag(right) else -1]] = 0 if flag(right) else len(breaks) - 2
    return factor_of(codes, labels(names), flag(ordered))
