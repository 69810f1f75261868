"""The history of a source's assigned columns, from which other rows can get the same columns."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

from formulabench.design.functions import across_rows
from formulabench.rlang.tree import Call, Name, Node, Supplied, names_in, substituted

_MAX_INLINE_TEXT = 200  # characters; a column that is assigned from itself in a loop would grow without limit


class Step(NamedTuple):
    column: str
    expr: Node | None  # frozen; None in a saved fit, where it is not row-wise R text
    replaces: bool  # True if the data as first given has a column of this name

    @property
    def recipe(self) -> Node | None:
        """The expression, if other rows can be put through it."""
        if self.expr is None or across_rows(self.expr):
            return None
        by_value = any(isinstance(n, Supplied) and n.per_row and n.name == self.column for n in self.expr.walk())
        return None if by_value else self.expr


class Assigned(dict[str, Node]):
    """The columns that can be computed again from the others as they now are, and the `steps` that led here."""

    def __init__(self, definitions: Mapping[str, Node] | None = None, steps: Iterable[Step] = ()) -> None:
        super().__init__(definitions or {})
        self.steps = tuple(steps)

    def then(self, name: str, expr: Node, exists: bool) -> Self:
        """With one more assignment. `exists` says whether the column was there before it."""
        definitions = {**self, name: expr}
        if (old := self.get(name)) and len(old.text) < _MAX_INLINE_TEXT:
            # Inline the old definition wherever the replaced column was used.
            definitions = {key: substituted(e, Name(name), Call("(", [old])) for key, e in definitions.items()}
        definitions = {key: e for key, e in definitions.items() if name not in names_in(e) and not across_rows(e)}
        replaces = next((step.replaces for step in self.steps if step.column == name), exists)
        return type(self)(definitions, (*self.steps, Step(name, expr, replaces)))

    @property
    def replaced(self) -> set[str]:
        """The columns whose name means one thing in raw rows, and another in assigned rows."""
        return {step.column for step in self.steps if step.replaces}

    def leading_to(self, names: Iterable[str]) -> list[Step]:
        """The steps that make the named columns from raw rows, in order."""
        wanted, steps = set(names), []
        for step in reversed(self.steps):
            if step.column in wanted:
                wanted = (wanted - {step.column}) | set(names_in(step.recipe))
                steps.append(step)
        return steps[::-1]

    def related(self, names: Iterable[str]) -> set[str]:
        """The named columns, those that they were made from, and all that were made from any of these."""
        origins: dict[str, set[str]] = {}

        def origin_of(columns: Iterable[str]) -> set[str]:
            return set().union(*(origins.get(name, {name}) for name in columns))

        for step in self.steps:
            origins[step.column] = origin_of(names_in(step.expr)) or {step.column}
        shared = origin_of(names)
        return {name for name in (*shared, *origins) if origin_of([name]) & shared}
