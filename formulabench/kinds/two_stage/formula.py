"""`y ~ x | g`: a local formula, and the groups that it is fitted in."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from formulabench.design.equation import Equation, as_written
from formulabench.design.formula import Formula, read_formula, sides
from formulabench.design.learning import Design
from formulabench.design.recipe import Frame, Variable
from formulabench.design.source import Source
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError
from formulabench.rlang import values
from formulabench.rlang.tree import DOT, Argument, Call, Chain, Literal, Node, names_in

GROUP = "group"  # its name among the extras of a plan


@dataclass(frozen=True, repr=False)
class GroupedFormula(Formula):
    """Its terms are the local ones. Its variables include the `settings`: the columns that global models read."""

    settings: tuple[Node, ...] = ()
    dropped: tuple[Sequence[str], ...] = ()  # what a fold cannot use, whether local, global or the groups

    @classmethod
    def of(cls, local: Formula, group: Node, settings: Iterable[Node] = ()) -> "GroupedFormula":
        settings, right = tuple(dict.fromkeys(settings)), Chain([local.right, group], ["|"])
        variables = tuple(dict.fromkeys([*local.variables, *settings]))
        parts = local, Formula(local.response, group, (), (), False, ())
        rest = local.terms, local.intercept, local.offsets, local.specials
        return cls(local.response, right, variables, *rest, parts, settings)

    @property
    def local(self) -> Formula:
        return self.parts[0]

    @property
    def group(self) -> Node:
        return self.parts[1].right

    def with_terms(self, terms: Iterable[Sequence[Node]]) -> "GroupedFormula":
        return self.of(self.local.with_terms(terms), self.group, self.settings)

    def without(self, dropped: Sequence[Sequence[str]]) -> "GroupedFormula":
        labels = {variable.text for variable in self.local.variables}
        own = [each for each in dropped if labels.issuperset(each)]
        smaller = self.of(self.local.without(own) if own else self.local, self.group, self.settings)
        return replace(smaller, dropped=(*self.dropped, *dropped))

    def update(self, new: str | Node) -> "GroupedFormula":
        left, right = sides(new)
        right, group = _split(right) or (right, DOT)
        local = self.local.update(Chain([left or DOT, right], ["~"]))
        return self.of(local, self.group if group == DOT else group, self.settings)


def _split(right: Node) -> Sequence[Node] | None:
    return right.children if isinstance(right, Chain) and right.operators == ("|",) else None


def read_grouped(formula: Any, read_local: Callable[[Node | None, Node, Node], Formula]) -> GroupedFormula:
    """`read_local` takes the response, the local right side and the groups."""
    response, right = sides(as_written(formula) if isinstance(formula, Formula) else formula)
    if not (parts := _split(right)):
        raise FormulaBenchError("The formula needs its groups after one '|', as in y ~ x | test.", right.span)
    return GroupedFormula.of(read_local(response, *parts), parts[1])


def read_terms(response: Node | None, right: Node, source: Source, taken: Iterable[Node]) -> Formula:
    """A dot leaves out the columns that are `taken` for something else."""
    columns = [name for name in source.columns if name not in names_in(*taken)]
    written = Chain([response, right], ["~"]) if response else Call("~", [right])
    return read_formula(written, columns, source.assigned.related)


def group_extras(formula: Formula) -> dict[str, Node]:
    """`a:b` and `a/b` make a group of each combination."""
    assert isinstance(formula, GroupedFormula)
    group = formula.group
    if not isinstance(group, Chain) or set(group.operators).isdisjoint("+*:/"):
        return {GROUP: group}
    if not set(group.operators) <= set(":/"):
        raise FormulaBenchError("There is one grouping factor. For each combination of two, write a:b.", group.span)
    return {GROUP: Call("interaction", [*group.children, Argument("sep", Literal(":"))], group.span)}


def formula_of(design: Design) -> GroupedFormula:
    assert isinstance(design.plan.formula, GroupedFormula)
    return design.plan.formula


def is_curve(design: Design) -> bool:
    return isinstance(formula_of(design).local, Equation)


def learn_groups(design: Design, frame: Frame) -> tuple[Variable, Array]:
    """The grouping factor, and each row's level of it."""
    written, expr = formula_of(design).group, design.recipe.extras[GROUP]
    factor = values.as_factor(frame.value(expr))
    levels = factor.used()
    codes, weights = factor.relevel(levels).codes.astype(np.intp), frame.numbers(design.recipe.weights)
    sizes = np.bincount(codes if weights is None else codes[weights > 0])
    if np.count_nonzero(sizes) < 2:
        raise FormulaBenchError(
            f"{written} has only one level ({levels[sizes.argmax()]!r}) in the rows used, so there are no groups to "
            "tell apart. Use lm() or nls().",
            written.span,
        )
    if sizes.max() == 1:
        raise FormulaBenchError(
            f"{written} has a level for every row, so no group has a curve. Name the column that rows of one test or "
            "subject share.",
            written.span,
        )
    return Variable(written.text, expr, levels=levels), codes
