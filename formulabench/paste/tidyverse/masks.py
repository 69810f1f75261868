"""Evaluating an expression among the columns of a table, one group of rows at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError
from formulabench.paste.tidyverse.quoting import Columnar, nearest, resolved
from formulabench.paste.tidyverse.selection import selection
from formulabench.paste.tidyverse.tibbles import (
    ROWWISE,
    Columns,
    columns_of,
    combined,
    first_rows,
    frame,
    group_codes,
    group_names,
    sized,
    taken,
    tibble,
)
from formulabench.rlang.base.sorting import members
from formulabench.rlang.classes import class_of
from formulabench.rlang.environments import Environment, Indirect, Promise, Promises
from formulabench.rlang.indexing import pick_rows
from formulabench.rlang.limits import Refusal
from formulabench.rlang.values import length, vector
from formulabench.rlang.vectors import Array, List, is_frame


class Groups:
    """A table in the course of a verb: its columns so far, and the rows of each group.

    The groups are the table's own, in the order of their keys; or those that `by` picks, as they first appear.
    """

    def __init__(self, data: Any, by: Promise | None = None) -> None:
        self.columns, self.count = columns_of(frame(data)), length(data)
        self.rowwise, own = ROWWISE in class_of(data), group_names(data)
        self.names = own or list(selection(self.columns, by))
        if own and selection(self.columns, by):
            raise FormulaBenchError("The table has groups already. Leave out .by, or ungroup() it first.")
        keys = {name: self.columns[name] for name in self.names}
        codes = np.arange(self.count) if self.rowwise else group_codes(keys.values(), self.count, sort=bool(own))
        firsts = first_rows(codes) if self.names or self.rowwise else np.zeros(1, np.intp)
        self.size, self.keys = len(firsts), taken(keys, firsts)
        self.rows = members(codes, max(self.size, 1))  # with no group at all, an empty one still gives the types
        self.summaries: dict[str, list[Any]] = {}  # by group, and in front of the columns
        self.selections: dict[Any, Any] = {}  # that were made for an earlier group of the same expression

    def column(self, name: str, group: int) -> Any:
        if name in self.summaries:
            return self.summaries[name][group]
        x = self.columns[name]
        x = x if len(self.rows) == 1 else pick_rows(x, self.rows[group])
        return x.values[0] if self.rowwise and type(x) is List and x.size == 1 else x

    def each(self, promise: Promise) -> list[Any]:
        """Its value in each group."""
        promise, self.selections = resolved(promise), {}
        promise.session.count_steps(len(self.rows))
        return [Mask(self, group).evaluate(promise) for group in range(len(self.rows))]

    def results(self, dots: Promises) -> Iterator[tuple[str, list[Any]]]:
        """The name of each new column, and its value in each group. A table without a name gives all its columns."""
        for name, promise in dots:
            parts = self.each(promise)
            if not any(map(is_frame, parts)):
                yield name or resolved(promise).label, parts
            elif name or not all(map(is_frame, parts)):
                raise Refusal("A column cannot be a data frame. Leave out its name, or put it in list().")
            else:
                yield from ((key, [part.get(key) for part in parts]) for key in columns_of(parts[0]))

    def whole(self, name: str, parts: list[Any]) -> Any:
        """The values of the groups as one column."""
        parts = [sized(vector(x), len(rows), name) for x, rows in zip(parts, self.rows, strict=True)]
        if len(parts) == 1:
            return parts[0]
        order = np.empty(self.count, np.intp)
        order[np.concatenate(self.rows)] = np.arange(self.count)
        return pick_rows(combined(parts), order)

    def mutate(self, dots: Promises) -> list[str]:
        """Add columns, each of which sees those before it, and return their names. NULL removes one."""
        names = []
        for name, parts in self.results(dots):
            if all(x is None for x in parts):
                self.columns.pop(name, None)
            else:
                self.columns[name] = self.whole(name, parts)
                names.append(name)
        return [name for name in dict.fromkeys(names) if name in self.columns]


class _Column(Indirect):
    """Its rows are only picked if it is read."""

    def read(self, env: Any, name: str) -> Any:
        value = env.variables[name] = env.groups.column(name, env.group)
        return value


class _Pronoun(Indirect):
    def read(self, env: Any, name: str) -> Any:
        return env.table(env.groups.columns | env.groups.summaries) if name == ".data" else _Outside(env.parent)


class _Outside(Environment):
    """`.env`, where a variable may also be one of an enclosing environment."""

    def get(self, name: str) -> Any:
        holder = self.holder(name)
        return holder and holder.get(name)


_COLUMN, _PRONOUNS = _Column(), dict.fromkeys([".data", ".env"], _Pronoun())


class Mask(Columnar):
    """The columns of one group as variables."""

    def __init__(self, groups: Groups, group: int, parent: Environment | None = None) -> None:
        names = [*groups.columns, *groups.summaries] if parent else []
        super().__init__(parent, dict.fromkeys(names, _COLUMN) | _PRONOUNS)
        self.groups, self.group = groups, group

    @property
    def places(self) -> Array:
        return self.groups.rows[self.group]

    def evaluate(self, promise: Promise) -> Any:
        return promise.session.evaluate(promise.node, Mask(self.groups, self.group, promise.env))

    def table(self, names: Any) -> List:
        return tibble({name: self.groups.column(name, self.group) for name in names})


def current(env: Environment) -> Mask:
    return nearest(env, Mask, "a verb such as mutate(), filter() or summarise()")


def computed(data: List, dots: Promises) -> tuple[Columns, list[str]]:
    """The columns with those that the dots compute, heedless of groups, and the names of the latter."""
    groups = Groups(tibble(columns_of(frame(data)), length(data)))
    names = groups.mutate(dots)
    return groups.columns, names
