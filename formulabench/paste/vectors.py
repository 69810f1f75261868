"""Bindings for vectors, lists and distributions."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design import learners
from formulabench.errors import FormulaBenchError
from formulabench.paste import indexing, objects, replacing
from formulabench.paste.objects import Arguments, as_strings, cellwise, named, names_of, size, texts, to_user, vector
from formulabench.paste.table import binder
from formulabench.rlang import values
from formulabench.rlang.functions import as_numeric, combine
from formulabench.rlang.operators import checked_length, elementwise
from formulabench.rlang.tokens import MAX_CHARACTERS
from formulabench.rlang.tree import Node
from formulabench.rlang.values import Array, Factor, flag, from_python, number, numbers, whole

bind = binder("Vectors and lists")


def _numbers(x: Any) -> Array:
    return numbers(vector(x))


def _keys(x: Any) -> Array:
    """Numbers that sort as the values do."""
    return as_numeric(Factor(x.codes, x.levels)) if isinstance(x := vector(x), Factor) else numbers(x)


def _places(x: Any, picks: Array) -> Any:
    """Places counted from 1, with the names of their values."""
    return named(picks + 1.0, x.index[picks].rename(None) if isinstance(x, pd.Series) else None)


bind("list", "...")(lambda dots: indexing.listed(dots))
bind("length", "x")(lambda x: from_python(size(x)))
bind("seq_along", "along.with")(lambda along_with: np.arange(1.0, size(along_with) + 1))
bind("names", "x")(lambda x: as_strings(names_of(x)) if objects.is_plain(x) else as_strings(indexing.fields_of(x)))
bind("unname", "obj")(lambda obj: replacing.rename(replacing.rename(obj, None, 0), None))
bind("levels", "x")(lambda x: as_strings(x.levels) if isinstance(x := vector(x), Factor) and not x.text else None)
bind("nlevels", "x")(lambda x: from_python(len(x.levels) if isinstance(x := vector(x), Factor) and not x.text else 0))
bind("is.factor", "x")(lambda x: from_python(isinstance(x := objects.bare(x), Factor) and not x.text))
bind("numeric", "length")(lambda length=0: np.zeros(checked_length(number(length))))
bind("as.vector", "x")(vector)
bind("rev", "x")(lambda x: indexing.get(x, [np.arange(size(x), 0.0, -1)]))
bind("which", "x")(lambda x: _places(x, np.flatnonzero(_numbers(x) == 1)))
bind("which.max", "x")(lambda x: _places(x, np.array([np.nanargmax(_numbers(x))])))
bind("which.min", "x")(lambda x: _places(x, np.array([np.nanargmin(_numbers(x))])))


@bind("c", "...")
def c(dots: Arguments) -> Any:
    if any(x is not None and not isinstance(x, (pd.Series, objects.RMatrix, float, *objects.VECTORS)) for _, x in dots):
        return indexing.listed([e for name, x in dots for e in (x.items() if isinstance(x, dict) else [(name, x)])])
    parts = [(name, x, vector(x)) for name, x in dots if x is not None]
    joined = combine(*(flat for _, _, flat in parts))
    if not any(name or isinstance(x, pd.Series) for name, x, _ in parts):
        return joined
    names = []
    for name, x, flat in parts:
        for place, own in enumerate(names_of(x) if isinstance(x, pd.Series) else [""] * size(flat), 1):  # type: ignore[arg-type]
            names.append(own if not name else f"{name}.{own}" if own else name + str(place) * (size(flat) > 1))
    return named(joined, names)


@bind("unique", "x")
def unique(x: Any) -> Any:
    if objects.is_table(x):
        return indexing.take_rows(x, np.flatnonzero(~x.duplicated()))
    return values.take(vector(x), np.flatnonzero(~pd.Series(_keys(x)).duplicated()))


@bind("order", "... decreasing")
def order(dots: Arguments, decreasing: Any = False) -> Array:
    return np.lexsort([_keys(x) * (-1 if flag(decreasing) else 1) for _, x in reversed(dots)]) + 1.0


@bind("sort", "x decreasing")
def sort(x: Any, decreasing: Any = False) -> Any:
    return indexing.get(x, [order([(None, x)], decreasing)[: (~np.isnan(_keys(x))).sum()]])


@bind("signif", "x digits")
def signif(x: Any, digits: Any = 6) -> Any:
    return cellwise(lambda part: np.array([float(f"{v:.{whole(digits, 1, 22)}g}") for v in numbers(part)]), [x])


@bind("quantile", "x probs na.rm names")
def quantile(x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: Any = False, names: Any = True) -> Any:
    shares = numbers(objects.bare(probs))
    return named(
        learners.quantile(vector(x), shares, na_rm), [f"{100 * p:.7g}%" for p in shares] if flag(names) else None
    )


@bind("paste", "... sep collapse")
def paste(dots: Arguments, sep: Any = " ", collapse: Any = None) -> Any:
    parts = [[x.text] if isinstance(x, Node) else texts(x) for _, x in dots if size(x)]
    count, joints = max(map(len, parts), default=0), len(to_user(sep)) + len(to_user(collapse) or "")
    longest = sum(max(map(len, part)) + joints for part in parts)
    if longest * (1 if collapse is None else count) > MAX_CHARACTERS:
        raise FormulaBenchError(f"The text would be past the limit of {MAX_CHARACTERS:,} characters.")
    checked_length(count * longest)
    joined = [to_user(sep).join(part[at % len(part)] for part in parts) for at in range(count)]
    return as_strings(joined if collapse is None else [to_user(collapse).join(joined)])


bind("paste0", "... collapse")(functools.partial(paste, sep=""))
bind = binder("Distributions")


def _distribution(name: str, method: str, upper: str) -> Callable[..., Any]:
    def run(lower_tail: Any = True, **given: Any) -> Any:
        from scipy import stats

        at = given.pop("q" if method == "cdf" else "p")
        if name == "norm":
            given = {"mean": from_python(0), "sd": from_python(1)} | given
            given = {key: given[key] for key in ("mean", "sd")}
        function = getattr(getattr(stats, name), method if flag(lower_tail) else upper)
        if len(given) < getattr(stats, name).numargs:
            raise FormulaBenchError("The degrees of freedom are missing.")
        return cellwise(lambda *parts: elementwise(function, *parts), [at, *given.values()])

    return run


for _r, _scipy, _parameters in [
    ("norm", "norm", "mean sd"),
    ("t", "t", "df !ncp"),
    ("chisq", "chi2", "df !ncp"),
    ("f", "f", "df1 df2 !ncp"),
]:
    bind(f"p{_r}", f"q {_parameters} lower.tail")(_distribution(_scipy, "cdf", "sf"))
    bind(f"q{_r}", f"p {_parameters} lower.tail")(_distribution(_scipy, "ppf", "isf"))
