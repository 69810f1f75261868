"""Picking columns, as in `select(d, a:c, -b, starts_with("x"))`."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError, unknown
from formulabench.paste.tidyverse.quoting import (
    Columnar,
    Quoted,
    as_function,
    calls_functions,
    nearest,
    resolved,
)
from formulabench.paste.tidyverse.tibbles import Columns
from formulabench.rlang.base.patterns import grepl
from formulabench.rlang.calls import binder
from formulabench.rlang.coercion import strings
from formulabench.rlang.environments import Environment, Promise, Promises
from formulabench.rlang.formatting import as_node
from formulabench.rlang.indexing import places_within
from formulabench.rlang.tree import Call, Chain, Name, Node
from formulabench.rlang.values import describe, flag, truth_values
from formulabench.rlang.vectors import Double, Factor, Integer, is_text, text
from formulabench.rlang.workspace import Workspace

Selection = dict[str, str]  # the new name of each column that is picked, in order
bind = binder("Picking columns")


class Selector(Columnar):
    def __init__(self, columns: Columns, parent: Environment | None = None) -> None:
        super().__init__(parent)
        self.columns = columns

    def evaluate(self, promise: Promise) -> Factor:
        picked = self.select(promise)
        return text(picked).named(picked.values())

    def select(self, promise: Promise) -> Selection:
        promise = resolved(promise)

        def part(node: Node) -> Selection:
            return self.select(Promise(node, promise.env, promise.session))

        match node := promise.node:
            case Name(name=name) if name in self.columns:
                return {name: name}
            case Name(name=name) if not promise.env.holder(name):
                raise unknown("column", name, self.columns, node.span)
            case Call(function="(", children=[inner]):
                return part(inner)
            case Call(function="-" | "!", children=[inner]):
                return others({name: name for name in self.columns}, part(inner))
            case Call(function="c"):
                return self.select_all(promise.session.arguments(node.arguments, promise.env))
            case Chain(operators=[*_, ":" | "&" | "|" | "-" as operator]):
                return self.joined(operator, node, part)
        return self.of_value(promise.session.evaluate(node, Selector(self.columns, promise.env)))

    def joined(self, operator: str, node: Chain, part: Callable[[Node], Selection]) -> Selection:
        ends = node.split()
        if operator == ":" and all(map(_is_minus, ends)):  # -a:-c
            return part(Call("-", [Chain([end.children[0] for end in ends], [":"])]))
        left, right = map(part, ends)
        if operator != ":":
            both = {old: new for old, new in left.items() if old in right}
            return left | right if operator == "|" else both if operator == "&" else others(left, right)
        if len(left) != 1 or len(right) != 1:
            raise FormulaBenchError(f"In {node}, each end must be one column.")
        names = list(self.columns)
        first, last = (names.index(name) for name in (*left, *right))
        return {name: name for name in (names[first : last + 1] or names[last : first + 1][::-1])}

    def select_all(self, dots: Promises) -> Selection:
        """A minus takes columns out of those so far, or if it comes first, out of all."""
        picked: Selection = {}
        for place, (name, promise) in enumerate(dots):
            found = self.select(promise := resolved(promise))
            if place and _is_minus(promise.node):
                picked = {old: new for old, new in picked.items() if old in found}
            elif name:
                picked |= {old: name + str(j) * (len(found) > 1) for j, old in enumerate(found, 1)}
            else:
                picked |= {old: new for old, new in found.items() if old != new or old not in picked}
        return picked

    def of_value(self, x: Any) -> Selection:
        if isinstance(x, Quoted):
            return self.select_all(x.dots)
        if not is_text(x) and type(x) not in (Integer, Double, type(None)):
            raise FormulaBenchError(f"Columns are picked by name or by number, not by {describe(x)}. Try where().")
        names = list(self.columns)
        old = [names[place] for place in places_within(x, len(names), text(names), "column", gaps=False)]
        new = x.names.labels() if x and x.names and x.size == len(old) else old
        return {name: given or name for name, given in zip(old, new, strict=True)}


def _is_minus(node: Node) -> bool:
    return isinstance(node, Call) and node.function == "-"


def selection(columns: Columns, given: Promises | Promise | None) -> Selection:
    dots: Promises = [(None, given)] if isinstance(given, Promise) else given or []
    picked = Selector(columns).select_all(dots)
    check_distinct(picked.values())
    return picked


def selected(columns: Columns, given: Promises | Promise | None) -> Columns:
    return {new: columns[old] for old, new in selection(columns, given).items()}


def others(columns: Columns, names: Iterable[str]) -> Columns:
    left_out = set(names)
    return {name: x for name, x in columns.items() if name not in left_out}


def check_distinct(names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise FormulaBenchError(f"Two columns would have the name {name!r}.")
        seen.add(name)


def as_promise(session: Workspace, x: Any) -> Promise:
    return Promise(as_node(x), session.globals, session)


def _columns(env: Environment) -> Columns:
    return nearest(env, Selector, "a choice of columns, as in select()").columns


def _matching(test: Callable[[str, str], bool], env: Environment, match: list[str], ignore_case: bool = True) -> Factor:
    fold = str.lower if ignore_case else str
    return text(name for word in match for name in _columns(env) if test(fold(name), fold(word)))


for _name, _test in {"starts_with": str.startswith, "ends_with": str.endswith, "contains": str.__contains__}.items():
    bind(_name, "match ignore.case")(functools.partial(_matching, _test))


@bind("matches", "match ignore.case ?perl")
def matches(env: Environment, match: list[str], ignore_case: bool = True) -> Factor:
    names = text(_columns(env))
    found = [np.flatnonzero(truth_values(grepl(pattern, names, ignore_case))) for pattern in match]
    return names.at(np.concatenate(found))


@bind("any_of one_of")
def any_of(env: Environment, *x: Any) -> Factor:
    return text(name for part in x for name in strings(part) if name in _columns(env))


@bind("where")
def where(session: Workspace, env: Environment, fn: Any) -> Factor:
    test = as_function(session, fn, env)
    return text(name for name, x in _columns(env).items() if flag(test(x)))


calls_functions("where")
bind("all_of", "x")(lambda x: x)
bind("everything", "")(lambda env: text(_columns(env)))
bind("last_col", "offset")(lambda env, offset=None: len(_columns(env)) - int(offset.values[0] if offset else 0))
bind("num_range", "prefix range")(
    lambda env, prefix, range: any_of(env, text(strings(prefix)[0] + each for each in strings(range)))
)
