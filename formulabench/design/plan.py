"""What a model asks of the data, with every name checked. Only the user's own functions read rows at this stage."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.binding import Binder
from formulabench.design.contrasts import Resized, Scheme, read_contrast
from formulabench.design.formula import Formula, read_formula
from formulabench.design.recipe import Variable
from formulabench.design.source import Source
from formulabench.errors import FormulaBenchError, one_of, unknown
from formulabench.rlang.calls import match_arguments
from formulabench.rlang.evaluator import constant
from formulabench.rlang.tree import EMPTY, Argument, Call, Node, joined
from formulabench.rlang.values import whole


@dataclass(frozen=True, eq=False)
class Plan:
    formula: Formula
    exprs: Mapping[Node, Node]  # each variable as written, to the expression that computes it
    contrasts: Mapping[Node, Any]
    weights: Node | None = None
    offset: Node | None = None  # the sum of the argument and the formula's offset() terms
    subset: Node | None = None
    na_action: str = "omit"
    complete: tuple[Node, ...] = ()  # further expressions that must not be missing: those of the models beside it
    extras: Mapping[str, Node] = field(default_factory=dict)  # a kind's own options with a value for each row
    supplied: Mapping[str, Node] = field(default_factory=dict)  # the arguments that were Python values
    # For a variable that is learned from the rows that count, as a smooth is: from its frozen expression and the design
    learners: Mapping[Node, Callable[[Node, Any], Variable]] = field(default_factory=dict)
    latest: list[Any] = field(default_factory=list, init=False)  # what `learn` last found in the data, and made of it

    @property
    def reads(self) -> list[Node]:
        options = (self.weights, self.offset, self.subset, *self.extras.values())
        return [*self.exprs.values(), *self.complete, *(node for node in options if node)]

    def with_formula(self, formula: Formula) -> "Plan":
        """A formula in the same variables, on the same rows."""
        exprs = {variable: self.exprs[variable] for variable in formula.variables}
        dropped = [expr for variable, expr in self.exprs.items() if variable not in exprs]
        return replace(self, formula=formula, exprs=exprs, complete=(*self.complete, *dropped))


def make_plan(
    formula: str | Node | Formula,
    source: Source,
    extras: Mapping[str, Any] | None = None,
    specials: Callable[[Formula], Mapping[str, Node]] = lambda _: {},
    *,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    contrasts: Mapping[str, Any] | None = None,
    na_action: str = "omit",
    env: Mapping[str, Any] | None = None,
) -> Plan:
    formula, bind = read_formula(formula, source.columns, source.assigned.related), Binder(source, env)
    if formula.response is None:
        raise FormulaBenchError("The formula has no response. Write it before the '~'.", formula.right.span)
    exprs: dict[Node, Node] = {}
    coded: dict[Node, Any] = {}
    for variable in formula.variables:
        expr = variable
        if isinstance(variable, Call) and variable.function == "C" and not callable(bind.env.get("C")):
            expr, coded[variable] = _open_c(variable, bind.env)
        exprs[variable] = bind(expr)
    if not isinstance(contrasts or {}, Mapping):
        raise FormulaBenchError('contrasts= takes a dict, such as {"group": "contr.sum"}.')
    by_name = {getattr(variable, "name", variable.text): variable for variable in exprs}
    for name, contrast in (contrasts or {}).items():
        if name not in by_name:
            raise unknown("factor in contrasts=", name, by_name)
        coded[by_name[name]] = read_contrast(contrast, bind.env)
    if not isinstance(subset, str | Node | None) and not _is_mask(subset):
        raise FormulaBenchError(
            "Row numbers in subset could count from 0 or from 1. Give a boolean mask, such as "
            'subset=data.index.isin(rows), or R\'s row numbers as subset="train", env={"train": rows}.'
        )
    extras = {**(extras or {}), **specials(formula)}
    given = {"weights": weights, "offset": offset, "subset": subset, **extras}
    bound = {name: bind.argument(name, value) for name, value in given.items() if value is not None}
    offsets = [Call("(", [node]) for node in (*map(bind, formula.offsets), bound.get("offset")) if node]
    na_action = str(na_action).removeprefix("na.").removeprefix("na_")
    return Plan(
        formula,
        exprs,
        coded,
        weights=bound.get("weights"),
        offset=joined(offsets, "+") if offsets else None,
        subset=bound.get("subset"),
        na_action=one_of("na_action", na_action, ["omit", "exclude", "fail"]),
        extras={name: bound[name] for name in extras},
        supplied={name: node for name, node in bound.items() if not isinstance(given[name], str | Node)},
    )


def _is_mask(subset: Any) -> bool:
    return hasattr(subset, "dask") or pd.api.types.infer_dtype(pd.Series(subset), skipna=True) == "boolean"


def _open_c(call: Call, env: dict[str, Any]) -> tuple[Node, Any]:
    """`C(x, contrast)`, in R's spelling or patsy's, as a factor and its contrast."""
    given = match_arguments("C", ["object", "contr", "how.many", "base", "contrast", "levels"], call.arguments)[0]
    given = {name: node for name, node in given.items() if node != EMPTY}
    if "object" not in given:
        raise FormulaBenchError("C() needs a variable.", call.span)
    contrast = read_contrast(given.get("contr") or given.get("contrast"), env)
    if "base" in given:
        contrast = Scheme("treatment", whole(constant(given["base"]), 1, 10**6) - 1)
    if "how.many" in given:
        contrast = Resized(contrast, whole(constant(given["how.many"], env), 1, 10**6))
    elif isinstance(contrast, list | tuple | np.ndarray | pd.DataFrame):
        contrast = Resized(contrast, None)
    levels = [Argument("levels", given["levels"])] if "levels" in given else []
    return Call("factor", [given["object"], *levels], call.span), contrast
