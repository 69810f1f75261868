"""The random terms of a formula: `(x | g)` as written, and as learned from the rows."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from formulabench.design.factors import Levels
from formulabench.design.formula import Formula, label, read_formula
from formulabench.design.learning import Design, learn
from formulabench.design.recipe import Frame, Recipe
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError
from formulabench.rlang import values
from formulabench.rlang.tree import Call, Chain, Literal, Node

MAX_COLUMNS = 40  # of all the random terms together; their covariance may have 820 parameters


class Written(NamedTuple):
    effects: Formula  # one-sided
    groups: tuple[Node, ...]  # whose combinations are the levels

    @property
    def text(self) -> str:
        return f"({self.effects.right} | {label(self.groups)})"


def _groupings(node: Node) -> Iterator[tuple[Node, ...]]:
    """`a/b` stands for `b:a` and `a`."""
    match node:
        case Call(function="(", children=(inner,)):
            yield from _groupings(inner)
        case Chain() if set(node.operators) == {"/"}:
            outer: tuple[Node, ...] = ()
            nested = [outer := (*next(_groupings(part)), *outer) for part in node.children]
            yield from reversed(nested)
        case Chain() if set(node.operators) == {":"}:
            yield tuple(variable for part in node.children for variable in next(_groupings(part)))
        case Call(function="interaction") if not any(name for name, _ in node.arguments):
            yield node.children
        case Chain() | Literal():
            raise FormulaBenchError(
                "After the '|' comes a grouping factor, or several joined by ':' or '/'. For crossed factors, write "
                "(1 | a) + (1 | b).",
                node.span,
            )
        case _:
            yield (node,)


def written_terms(bars: Sequence[Call]) -> list[Written]:
    """With `/` and `||` spelled out."""
    found = []
    for bar in (call.children[0] for call in bars):
        if not isinstance(bar, Chain) or len(bar.children) != 2:
            raise FormulaBenchError("A random term has one bar, as in (x | g).", bar.span)
        effects = read_formula(Call("~", [bar.children[0]]))
        if effects.specials or effects.offsets or not (effects.terms or effects.intercept):
            raise FormulaBenchError("Before the '|' come the effects that vary, as in (1 | g) or (x | g).", bar.span)
        parts = [effects]
        if bar.operators[0] == "||":
            alone = (f"~ 0 + {text}" for text in effects.labels)
            parts = list(map(read_formula, [*["~ 1"] * effects.intercept, *alone]))
        found += [Written(part, groups) for groups in _groupings(bar.children[1]) for part in parts]
    return found


def _unwrapped(group: Node) -> Node:
    """Any variable serves as a factor here. A learned `factor()` would refuse the new levels of new rows."""
    plain = isinstance(group, Call) and group.function in ("factor", "as.factor") and len(group.children) == 1
    return group.children[0] if plain else group


def variables_of(terms: Sequence[Written]) -> dict[str, Node]:
    """For `recipe.extras`."""
    found = {node.text: _unwrapped(node) for term in terms for node in term.groups}
    return found | {node.text: node for term in terms for node in term.effects.variables}


@dataclass(frozen=True, eq=False)
class Grouping:
    """A grouping factor: the combinations of some variables that occur in the fitted rows."""

    name: str
    variables: tuple[Node, ...]
    values: tuple[tuple[str, ...], ...]  # the levels of each variable
    keys: Array  # of the combinations, in order, with the last variable varying fastest

    def __len__(self) -> int:
        return len(self.keys)

    @functools.cached_property
    def levels(self) -> list[str]:
        codes = np.unravel_index(self.keys, list(map(len, self.values)))
        return list(
            map(
                ":".join, zip(*(np.array(x, object)[at] for x, at in zip(self.values, codes, strict=True)), strict=True)
            )
        )

    def _keys_of(self, frame: Frame) -> Array:
        first, *others = (_factor(frame, x, own) for x, own in zip(self.variables, self.values, strict=True))
        keys = first.codes.astype(np.intp)
        for other in others:
            keys = np.where((keys >= 0) & (other.codes >= 0), keys * len(other.levels) + other.codes, -1)
        return keys

    def codes(self, frame: Frame) -> Array:
        """Each row's level; -1 for a new one."""
        keys = self._keys_of(frame)
        if len(self.keys) == math.prod(map(len, self.values)):
            return keys
        at = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[at] == keys, at, -1)

    def labels(self, frame: Frame, rows: Array) -> list[str]:
        """Of the distinct levels in some rows."""
        parts = [values.labels(values.take(_factor(frame, variable), rows)) for variable in self.variables]
        return list(dict.fromkeys(map(":".join, zip(*parts, strict=True))))

    @classmethod
    def learn(cls, design: Design, written: Sequence[Node]) -> "Grouping":
        variables, each = tuple(design.recipe.extras[node.text] for node in written), design.over(lambda frame: frame)
        parts = each(lambda frame: [Levels.of(_factor(frame, variable)) for variable in variables])
        levels = tuple(Levels.merged(of_variable).used for of_variable in zip(*parts, strict=True))
        if math.prod(map(len, levels)) >= 2**62:
            raise FormulaBenchError(f"{label(written)} has too many combinations. Make one column of its levels.")
        found = cls(label(written), variables, levels, np.arange(len(levels[0])))
        if len(variables) == 1:
            return found
        return replace(found, keys=np.unique(np.concatenate(each(lambda frame: np.unique(found._keys_of(frame))))))


def _factor(frame: Frame, variable: Node, levels: tuple[str, ...] | None = None) -> values.Factor:
    """A row keeps its own group, even where an effect asks what other values of its predictors would bring."""
    part = frame.part.actual
    if values.is_matrix(value := part.value(variable)):
        raise FormulaBenchError("A grouping factor must be one column.", variable.span)
    whole = part.cached(("levels", variable), lambda: values.as_factor(value))
    if levels is not None:
        whole = part.cached(("codes", variable, levels), functools.partial(whole.relevel, levels))
    return whole if frame.rows is None else values.take(whole, frame.rows)


class RandomTerm(NamedTuple):
    text: str
    name: str  # of its grouping factor, made unique as R does
    grouping: int  # the index of that factor
    recipe: Recipe  # whose terms are its effects
    columns: slice  # among the effects of all the terms


def learn_terms(design: Design) -> tuple[list[Grouping], list[RandomTerm]]:
    """In lme4's order: the factors with the most levels first."""
    plan, written = design.plan, written_terms(design.plan.formula.specials)
    learned: dict[frozenset[Node], Grouping] = {}
    for term in written:
        if missing := variables_of([term]).keys() - plan.extras.keys():
            raise FormulaBenchError(f"{min(missing)} belongs to a new random term. Add that with update().")
        if frozenset(term.groups) not in learned:
            learned[frozenset(term.groups)] = Grouping.learn(design, term.groups)
    sizes = [len(learned[frozenset(term.groups)]) for term in written]
    if any(a < b for a, b in itertools.pairwise(sizes)):
        written = sorted(written, key=lambda term: len(learned[frozenset(term.groups)]))[::-1]
    order, terms, start = list(dict.fromkeys(frozenset(term.groups) for term in written)), list[RandomTerm](), 0
    for at, key in enumerate(order):
        for repeat, term in enumerate(term for term in written if frozenset(term.groups) == key):
            recipe, name = _effects(design, term.effects), learned[key].name + f".{repeat}" * bool(repeat)
            terms.append(RandomTerm(term.text, name, at, recipe, slice(start, start := start + len(recipe.names))))
    if start > MAX_COLUMNS:
        raise FormulaBenchError(
            f"The random terms have {start:,} columns, and the limit is {MAX_COLUMNS}. For the levels of a factor f "
            "within groups, write (1 | g) + (1 | g:f)."
        )
    return [learned[key] for key in order], terms


def _effects(design: Design, effects: Formula) -> Recipe:
    plan, response = design.plan, design.plan.formula.variables[0]
    if not effects.terms:
        return Recipe(
            design.recipe.response, design.with_formula(plan.formula.with_terms([]).update("~ 1")).recipe.terms
        )
    formula = replace(effects, response=plan.formula.response, variables=(response, *effects.variables))
    exprs = {**{node: plan.extras[node.text] for node in effects.variables}, **plan.exprs}
    found = learn(replace(plan, formula=formula, exprs=exprs), design.source).recipe
    return Recipe(found.response, found.terms)
