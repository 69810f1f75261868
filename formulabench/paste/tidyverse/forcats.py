"""forcats: the order of a factor's levels, and their names."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError, warn
from formulabench.paste.tidyverse.quoting import as_function, calls_functions, define
from formulabench.rlang.base.sorting import as_groups, members
from formulabench.rlang.calls import binder
from formulabench.rlang.classes import FUNCTION_TYPES
from formulabench.rlang.coercion import strings
from formulabench.rlang.environments import Arguments, Environment, Language
from formulabench.rlang.indexing import pick
from formulabench.rlang.limits import Refusal
from formulabench.rlang.values import cells, describe, gaps, length
from formulabench.rlang.vectors import Factor, is_text, text, with_contrast
from formulabench.rlang.workspace import Workspace

bind = binder("forcats")


def _factor(f: Any) -> Factor:
    if not isinstance(f, Factor):
        raise FormulaBenchError(f"A factor or text is needed here, not {describe(f)}. Use factor() first.")
    return as_groups(f)


def _relevelled(f: Factor, levels: Iterable[str]) -> Factor:
    """Unlike base R, forcats keeps the contrasts, which then apply to the levels in their new places."""
    out = f.relevel(list(levels))
    if isinstance(f.contrast, list | tuple) and len(f.contrast[0][1]) != len(out.levels):
        raise Refusal("The factor's contrasts would no longer fit its levels. Set them after changing the levels.")
    return with_contrast(out, f.contrast)


def _in_order(f: Factor, places: Iterable[int], ordered: bool | None = None) -> Factor:
    ranked = Factor(f.codes, f.levels, f.ordered if ordered is None else ordered, contrast=f.contrast)
    return _relevelled(ranked, (f.levels[j] for j in places))


def _renamed(f: Factor, names: Iterable[str | None], last: str | None = None) -> Factor:
    """A new name for each level. Those with the same name merge, and those with None become NA."""
    new = text(names)
    out = Factor(np.append(new.codes, -1)[f.codes], new.levels, f.ordered, contrast=f.contrast)
    return _relevelled(out, sorted(new.levels, key=lambda level: level == last))


def _known(f: Factor, names: Iterable[str]) -> list[str]:
    levels, names = set(f.levels), list(names)
    if absent := [name for name in names if name not in levels]:
        warn(f"The factor has no level {', '.join(map(repr, absent))}.")
    return [name for name in dict.fromkeys(names) if name in levels]


@bind("fct_relevel", ".f ... after")
def fct_relevel(session: Workspace, env: Environment, _f: Any, dots: Arguments, after: float = 0) -> Factor:
    f, given = _factor(_f), [x for _, x in dots]
    if len(given) == 1 and isinstance(given[0], (*FUNCTION_TYPES, Language)):
        given = [as_function(session, given[0], env)(text(f.levels))]
    moved = dict.fromkeys(_known(f, (name for x in given for name in strings(x))))
    rest = [level for level in f.levels if level not in moved]
    at = int(min(after, len(rest)))
    return _relevelled(f, [*rest[:at], *moved, *rest[at:]])


@bind("fct_reorder", ".f .x .fun ... .na_rm .desc")
def fct_reorder(
    session: Workspace,
    env: Environment,
    _f: Any,
    _x: Any,
    dots: Arguments,
    _fun: Any = None,
    _na_rm: bool = True,
    _desc: bool = False,
) -> Factor:
    f, summary = _factor(_f), as_function(session, _fun or session.functions["median"], env)
    if f.size != length(_x):
        raise FormulaBenchError("fct_reorder() needs a value for each element of the factor.")
    groups = members(np.where(gaps(_x) & _na_rm, -1, f.codes), len(f.levels))
    values = np.array([cells(summary(pick(_x, rows), dots=dots)).item() if len(rows) else np.inf for rows in groups])
    return _in_order(f, np.argsort(-values if _desc else values, kind="stable"))


def _ordered(x: Any) -> bool | None:
    return None if x is None or np.isnan(cells(x)[0]) else bool(cells(x)[0])


@bind("fct_infreq", "f !w ordered")
def fct_infreq(f: Any, ordered: Any = None) -> Factor:
    return _in_order(f := _factor(f), np.argsort(-f.counts(), kind="stable"), _ordered(ordered))


@bind("fct_inorder")
def fct_inorder(f: Any, ordered: Any = None) -> Factor:
    f = _factor(f)
    return _in_order(f, dict.fromkeys([*f.codes[f.codes >= 0].tolist(), *range(len(f.levels))]), _ordered(ordered))


bind("fct_rev", "f")(lambda f: _relevelled(f := _factor(f), f.levels[::-1]))
bind("fct_drop", "f")(lambda f: _relevelled(f := _factor(f), f.used()))
bind("as_factor", "x")(lambda x: fct_inorder(x) if is_text(x) else as_groups(x))


@bind("fct_recode fct_collapse", ".f ... other_level")
def fct_recode(_f: Any, dots: Arguments, other_level: str | None = None) -> Factor:
    if not all(name for name, _ in dots):
        raise FormulaBenchError('Each level needs its new name, as in new = "old".')
    new = {old: None if name == "NULL" else name for name, x in dots for old in strings(x)}
    _known(f := _factor(_f), new)
    return _renamed(f, (new.get(level, other_level or level) for level in f.levels), other_level)


@bind("fct_lump fct_lump_n", "f n !prop !w other_level")
def fct_lump(f: Any, n: int, other_level: str = "Other") -> Factor:
    """Keep the `n` commonest levels, or the rarest for a negative `n`, with any ties."""
    signed = (f := _factor(f)).counts() * (1 if n < 0 else -1)
    kept = np.searchsorted(np.sort(signed), signed) < abs(n)
    return _renamed(f, np.where(kept, f.levels, other_level).tolist(), other_level)


@bind("fct_expand")
def fct_expand(f: Any, *levels: list[str]) -> Factor:
    return _relevelled(f := _factor(f), dict.fromkeys([*f.levels, *(name for names in levels for name in names)]))


define(
    "forcats",
    """
    fct_na_value_to_level <- function(f, level) replace_na(fct_expand(f, level), level)
    fct_explicit_na <- function(f, na_level = "(Missing)")
        if (anyNA(f)) fct_na_value_to_level(f, na_level) else as.factor(f)
    """,
)
calls_functions("fct_relevel fct_reorder")
