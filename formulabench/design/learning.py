"""A plan and data to a design: the recipe, and the rows that it is fitted on."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from formulabench.design.contrasts import Scheme, contrast_matrix, own_contrast
from formulabench.design.factors import Levels
from formulabench.design.formula import Formula
from formulabench.design.functions import freeze
from formulabench.design.limits import check_level_counts, check_levels, check_width
from formulabench.design.plan import Plan
from formulabench.design.recipe import INTERCEPT, Frame, Recipe, Term, Variable
from formulabench.design.rows import Selection
from formulabench.design.source import Each, Source
from formulabench.design.survey import Shape, Survey, combine, survey
from formulabench.errors import FormulaBenchError, listing, warn
from formulabench.rlang.tree import Node, shown

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Design:
    source: Source
    plan: Plan
    recipe: Recipe
    selection: Selection
    variables: Mapping[Node, Variable]  # by how they are written
    count: int  # rows that count
    nobs: int  # of those, with a weight above zero
    omitted: int  # rows of the subset that have missing values

    @property
    def reads(self) -> list[Node | None]:
        return [*self.recipe.reads, *self.selection.reads]

    def over(self, build: Callable[[Frame], T], reads: Iterable[Node | None] = ()) -> Each[T]:
        """A way to run functions on `build(frame)` for every part of the rows."""
        selection = self.selection
        return self.source.over(lambda part: build(Frame(part, selection)), [*self.reads, *reads])

    def over_any_order(self, build: Callable[[Frame], T]) -> Each[T]:
        """`over`, for work to which the order of the rows does not matter."""
        selection, factors = self.selection, [variable.expr for variable in self.recipe.variables if variable.levels]
        return self.source.over_sorted(lambda part: build(Frame(part, selection)), self.reads, factors)

    def frame(self, purpose: str) -> Frame:
        """All the rows at once."""
        return Frame(self.source.in_memory(purpose), self.selection)

    def with_recipe(self, **changes: Any) -> Design:
        return replace(self, recipe=replace(self.recipe, **changes))

    def with_terms(self, terms: Iterable[Term]) -> Design:
        return self.with_recipe(terms=tuple(terms))

    def with_formula(self, formula: Formula) -> Design:
        """A formula in the same variables, on the same rows. This reads no data."""
        return replace(self.with_terms(encode_terms(formula, self.variables)), plan=self.plan.with_formula(formula))


def learn(plan: Plan, source: Source, all_levels: bool = False) -> Design:
    """As in R, transforms are learned on all rows, and levels on the rows that count, unless `all_levels`."""
    check_level_counts(plan, source)
    frozen = {expr: expr for expr in plan.reads}
    if calls := [expr for expr in frozen if expr.children]:
        jobs = [functools.partial(freeze, expr, source) for expr in calls]
        frozen.update(zip(calls, source.together(jobs), strict=True))
    weights, subset = plan.weights and frozen[plan.weights], plan.subset and frozen[plan.subset]
    exprs = list(dict.fromkeys([frozen[expr] for expr in plan.reads if expr is not plan.subset]))
    used = [plan.formula.variables[0], *(variable for term in plan.formula.terms for variable in term)]
    shaped = {variable: frozen[plan.exprs[variable]] for variable in used}
    each = source.over(lambda part: part, frozen.values())
    found = combine(each(lambda part: survey(part, exprs, shaped.values(), subset, weights)))
    _check(found, plan, frozen, shaped)
    for expr, shape in found.shapes.items() if all_levels else ():
        if isinstance(shape, Levels) and shape.kind in ("factor", "logical"):
            found.shapes[expr] = shape._replace(used=shape.declared)
    if key := source.lost_order(shaped[response := plan.formula.variables[0]]):
        raise FormulaBenchError(
            f"The response depends on the order of the levels of {key}, which the folders' names do not keep. "
            f"Give it, as in factor({key}, levels=c(...)). In a binomial model, the first level is failure.",
            response.span,
        )
    selection = Selection(subset, frozenset(found.missing))

    def design_of(recipe: Recipe, variables: Mapping[Node, Variable]) -> Design:
        counts = found.complete, found.weighted, found.chosen - found.complete
        return Design(source, plan, recipe, selection, variables, *counts)

    # A simulation fits one plan to many data sets, which mostly give the same recipe.
    facts = found.shapes, found.complete, source.assigned.steps
    repeats = not plan.learners and all(map(operator.is_, frozen, frozen.values()))
    for known, *made in plan.latest if repeats else ():
        if known == facts:
            return design_of(*made)
    design = _encoded(plan, source, frozen, shaped, found, design_of)
    if repeats and not any(getattr(shape, "contrast", None) for shape in found.shapes.values()):
        plan.latest[:] = [(facts, design.recipe, design.variables)]
    return design


def _encoded(
    plan: Plan,
    source: Source,
    frozen: Mapping[Node, Node],
    shaped: Mapping[Node, Node],
    found: Survey,
    design_of: Callable[[Recipe, Mapping[Node, Variable]], Design],
) -> Design:
    response, *others = shaped.items()
    if any(response[0] in term for term in plan.formula.terms):
        others.append(response)
    later = {v: expr for v, expr in others if v in plan.learners}
    others = [(v, expr) for v, expr in others if v not in later]
    contrasts = {v: plan.contrasts[v] if v in plan.contrasts else _own(v, found.shapes[e]) for v, e in others}
    variables = {v: _variable(v, expr, found.shapes[expr], contrasts[v], found.complete) for v, expr in others}
    shape = found.shapes[response[1]]
    outcome = Variable(response[0].text, response[1], ("",) if isinstance(shape, Levels) else shape)
    if isinstance(shape, Levels) and shape.kind != "logical":
        outcome = replace(
            outcome, levels=shape.used if len(shape.used) > 1 else shape.declared, text=shape.kind == "text"
        )
    offset, weights = plan.offset and frozen[plan.offset], plan.weights and frozen[plan.weights]
    extras = {name: frozen[expr] for name, expr in plan.extras.items()}

    def recipe_of(terms: tuple[Term, ...]) -> Recipe:
        return Recipe(outcome, terms, offset, weights, extras, assigned=source.assigned)

    if later:
        rows = design_of(recipe_of(()), {})
        jobs = [functools.partial(plan.learners[v], expr, rows) for v, expr in later.items()]
        variables |= zip(later, source.together(jobs), strict=True)
    return design_of(recipe_of(encode_terms(plan.formula, variables)), variables)


def _check(found: Survey, plan: Plan, frozen: Mapping[Node, Node], shaped: Mapping[Node, Node]) -> None:
    if found.weighted and not found.missing and not found.infinite:
        return
    written = {new: shown(old) for old, new in frozen.items() if old is not plan.subset}
    written |= {frozen[expr]: variable.text for variable, expr in plan.exprs.items()}
    used = {*shaped.values(), *(frozen[node] for node in (plan.weights, plan.offset) if node)}
    missing = (
        listing(f"{written[expr]} ({count:,})" for expr, count in found.missing.most_common()) if found.missing else ""
    )
    if not found.chosen:
        raise FormulaBenchError("The subset leaves no rows." if plan.subset else "The data has no rows.")
    if not found.complete:
        hint = " Summaries such as mean() need na.rm=TRUE." if any("NA" in expr.text for expr in found.missing) else ""
        raise FormulaBenchError(f"No row is complete. Values are missing in: {missing}.{hint}")
    if found.missing and plan.na_action == "fail":
        raise FormulaBenchError(f'Values are missing in: {missing}. To leave those rows out, use na_action="omit".')
    if not found.weighted:
        raise FormulaBenchError("Every weight is zero.")
    if infinite := found.infinite & used:
        expr = min(infinite, key=list(written).index)
        raise FormulaBenchError(
            f"{written[expr]} has infinite values. Leave them out with subset=, or change the term.",
            expr.span,
        )
    for expr, count in found.undefined.items():
        warn(f"{written[expr]} is not defined for {count:,} of the rows, which are left out.")


def _own(written: Node, shape: Shape) -> Any:
    """A factor's own contrast. As in R, it holds only for the levels that it was set for."""
    if not isinstance(shape, Levels) or not shape.contrast:
        return None
    if shape.used != shape.declared:
        warn(f"The contrasts of {written} are dropped, since some of its levels have no rows.")
        return None
    return own_contrast(shape.contrast, shape.used)


def _variable(written: Node, expr: Node, shape: Shape, contrast: Any, rows: int) -> Variable:
    if not isinstance(shape, Levels):
        if contrast is not None:
            raise FormulaBenchError(f"Contrasts apply to factors, and {written} is numeric. Use factor({written}).")
        return Variable(written.text, expr, shape)
    levels = shape.used
    if len(levels) < 2:
        raise FormulaBenchError(
            f"{written} has only one level ({levels[0]!r}) in the rows used. Take it out of the formula.", written.span
        )
    check_levels(written, levels, shape.kind == "text", rows)
    contrast = Scheme("poly" if shape.ordered else "treatment") if contrast is None else contrast
    matrix, names = contrast_matrix(contrast, levels, shape.ordered)
    coding = contrast if isinstance(contrast, Scheme) else matrix.tobytes()
    return Variable(written.text, expr, names, levels, matrix, coding)


def encode_terms(formula: Formula, variables: Mapping[Node, Variable]) -> tuple[Term, ...]:
    """R's rule: a factor takes contrasts if the rest of its term lies within an earlier term, else all its levels.

    Without an intercept, the first factor takes all its levels too.
    """
    terms, earlier = [INTERCEPT] if formula.intercept else [], {frozenset[Node]()}
    spans_constant = formula.intercept
    for written in formula.terms:
        members, full = frozenset(written), []
        for node in written:
            rest, factor = members - {node}, variables[node].levels is not None
            covered = not factor or rest in earlier or any(rest <= other for other in earlier)
            full.append(factor and not (covered and spans_constant))
            spans_constant |= factor
        terms.append(Term(tuple(variables[node] for node in written), tuple(full)))
        earlier.add(members)
    check_width(sum(term.width for term in terms), "The formula")
    return tuple(terms)
