"""The `scope` of a stepwise search: its smallest and largest models, and the rows that all of them share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from formulabench.design.formula import Formula, label
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing, unknown
from formulabench.kinds import as_fit
from formulabench.models.fit import Fit
from formulabench.rlang.tree import Node
from formulabench.search.space import Space


class Scope(NamedTuple):
    space: Space
    start: Fit  # on the rows of the whole scope
    lower: Array
    grows: bool  # as in R, a scope without an upper model adds nothing
    notes: list[str]


def read_scope(fit: Fit, scope: Any, env: Mapping[str, Any] | None) -> Scope:
    formula = fit.spec.plan.formula
    ends = dict(scope) if isinstance(scope, Mapping) else {"upper": scope}
    for name in ends.keys() - {"lower", "upper"}:
        raise unknown("part of scope", name, ["lower", "upper"])
    lower, upper = (None if ends.get(end) is None else _end(formula, ends[end]) for end in ("lower", "upper"))
    largest, smallest = upper or formula, lower or formula.with_terms([])
    _check_within(formula, largest, "The model has terms that the upper scope lacks: {}. Write it as '~ . + ...'.")
    _check_within(
        smallest, formula, "The lower scope has terms that the model lacks: {}. Start from a model with them."
    )
    design, notes = fit.design, []
    if all(variable in design.variables for term in largest.terms for variable in term):
        design = design.with_formula(largest) if upper else design
    else:
        design = fit.widened(largest, env)
        if env:  # which the chosen model may need, to be fitted again
            fit, arguments = fit.named(fit.name), fit.spec.arguments
            fit.spec = replace(fit.spec, arguments={**arguments, "env": {**arguments.get("env", {}), **env}})
    space = Space(fit, design, marginal=_has_margins(formula, largest) and _has_margins(smallest, largest))
    if design.count != fit.design.count:
        notes.append(
            f"The search used the {design.nobs:,} rows that are complete for its whole scope, not {fit.nobs:,}."
        )
        fit = fit.refit(design.with_formula(formula))
    return Scope(space, fit, space.marked(smallest.terms), scope is None or upper is not None, notes)


def _end(formula: Formula, end: Any) -> Formula:
    """One end of the scope. Only its terms count: the response, intercept and offsets are the model's."""
    if not isinstance(end, str | Node | Formula):
        if isinstance(end, list | tuple):
            raise FormulaBenchError('scope takes a formula, or a dict such as {"lower": "~ 1", "upper": "~ a * b"}.')
        end = as_fit(end).design.plan.formula
    end = end if isinstance(end, Formula) else formula.update(end)
    for call in {*end.specials} - {*formula.specials}:
        raise FormulaBenchError(
            f"A search changes only the fixed terms. Put {call} in the model, or take it out of the scope."
        )
    return formula.with_terms(end.terms)


def _check_within(small: Formula, large: Formula, message: str) -> None:
    known = set(map(frozenset, large.terms))
    if extra := [label(term) for term in small.terms if frozenset(term) not in known]:
        raise FormulaBenchError(message.format(listing(extra)))


def _has_margins(formula: Formula, largest: Formula) -> bool:
    absent = set(map(frozenset, largest.terms)) - set(map(frozenset, formula.terms))
    return not any(frozenset(term) - {variable} in absent for term in formula.terms for variable in term)
