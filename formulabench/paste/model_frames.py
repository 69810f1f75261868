"""A formula's variables and its model matrix, without a fit."""

from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.contrasts import Scheme
from formulabench.design.formula import Formula, read_formula
from formulabench.design.recipe import Variable
from formulabench.errors import FormulaBenchError
from formulabench.inference.accessors import design_of
from formulabench.kinds import as_fit
from formulabench.models import Fit
from formulabench.paste.factors import contrast_value, default_contrasts, to_contrasts
from formulabench.paste.fields import model_frame
from formulabench.paste.formulas import ModelData, as_formula
from formulabench.paste.session import Session
from formulabench.rlang.base.attributes import attr
from formulabench.rlang.base.output import OPTIONS
from formulabench.rlang.calls import binder, method
from formulabench.rlang.classes import field
from formulabench.rlang.coercion import strings
from formulabench.rlang.conversion import to_user
from formulabench.rlang.environments import Environment, Language, Promise, enclosed
from formulabench.rlang.frames import data_frame
from formulabench.rlang.functions import complete_cases
from formulabench.rlang.indexing import pick_rows, positions
from formulabench.rlang.joining import frame_of
from formulabench.rlang.limits import Refusal
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import Node
from formulabench.rlang.values import length, vector
from formulabench.rlang.vectors import (
    Integer,
    Labels,
    List,
    Vector,
    from_array,
    is_frame,
    is_matrix,
    named_list,
    text,
)

bind = binder("Fitting")


def variables_of(session: Session, formula: Language, data: Any, subset: Promise | None = None) -> tuple[Formula, List]:
    """The formula with its dot expanded, and a column for each variable. The response is first, and NA is kept."""
    data = frame_of([(None, "", data)]) if isinstance(data, Vector) and data.dim else data
    read = read_formula(formula.node, [name for name, _ in data.items()] if isinstance(data, List) else [])
    nodes = dict.fromkeys([*[read.response] * bool(read.response), *read.variables, *read.offsets])
    env = enclosed(data, formula.env)
    columns = [(_label(node), vector(session.evaluate(node, env))) for node in nodes if node]
    if len({length(x) for _, x in columns}) > 1:
        raise FormulaBenchError("The variables of the formula differ in length.")
    named = is_frame(data) and (not columns or length(data) == length(columns[0][1]))
    frame = data_frame(columns, data.attributes["row.names"] if named else None)
    return read, frame if subset is None else pick_rows(frame, positions(subset.within(data), length(frame)))


def _label(node: Node) -> str:
    return getattr(node, "name", node.text)


def complete(frame: List, na_action: Promise | None) -> List:
    """The rows that a `na.action` keeps."""
    action = "na.omit" if na_action is None else na_action.node.text.strip('"').removeprefix("stats::")
    if action in ("na.pass", "NULL") or not frame.size:
        return frame
    if action not in ("na.omit", "na.exclude"):
        raise Refusal("na.action must be na.omit, na.exclude or na.pass here.")
    kept = complete_cases(frame).values
    return frame if kept.all() else pick_rows(frame, np.flatnonzero(kept))


@bind("model.frame", "formula data ~subset 'na.action", reads=(OPTIONS,))
def model_frame_(
    session: Session,
    env: Environment,
    formula: Any,
    data: Any = None,
    subset: Promise | None = None,
    na_action: Promise | None = None,
) -> List:
    if not isinstance(formula, Language) and data is None and subset is None and na_action is None:
        return model_frame(session, as_fit(to_user(formula)))
    return complete(variables_of(session, as_formula(session, formula, env), data, subset)[1], na_action)


@bind("model.response", "data ?type")
def model_response(data: List) -> Any:
    rows, response = data.attributes["row.names"], data.values[0]
    return response.shaped(response.dim, [rows, response.dimnames[1]]) if is_matrix(response) else response.named(rows)


@bind("model.matrix", "object data contrasts.arg", reads=(OPTIONS,))
def model_matrix(session: Session, env: Environment, object: Any, data: Any = None, contrasts_arg: Any = None) -> Any:
    """Unlike a fit, a formula keeps the levels that have no rows, so that new data gets the columns of the old."""
    if isinstance(object, Language):
        rows = ModelData(session, formula := as_formula(session, object, env), data)
        bound = rows.bound(formula.node, formula.env)
        contrasts = default_contrasts(rows, bound, formula.env) | (to_contrasts(contrasts_arg) or {})
        design = design_of(bound, rows.source, all_levels=True, env=rows.env, contrasts=contrasts)
    elif data is not None or contrasts_arg is not None:
        raise Refusal("With a model, model.matrix() takes nothing else. For other data, give its formula.")
    else:
        design = as_fit(to_user(object)).design
    recipe, frame = design.recipe, design.frame("model.matrix()")
    cells = frame.columns(recipe.terms).dense()
    found = from_array(cells, [Labels(frame.index), recipe.names])
    codings = [(variable.label, _coding(variable)) for variable in recipe.variables if variable.levels]
    assign = Integer(recipe.assign + float(not recipe.intercept))
    return found.having({"assign": assign, "contrasts": named_list(codings) if codings else None})


def _coding(variable: Variable) -> Vector:
    if isinstance(scheme := variable.coding, Scheme) and scheme.base in (0, -1):
        return text([f"contr.{scheme.name}"])
    return contrast_value(pd.DataFrame(variable.contrast, columns=variable.names), list(variable.levels or ()))


class Terms(Language):
    """A formula with its dot expanded. `attr` reads what R keeps beside it."""


@bind("terms", "x data")
def terms(session: Session, env: Environment, x: Any, data: Any = None) -> Terms:
    formula = as_formula(session, x if isinstance(x, Language) else as_fit(to_user(x)), env)
    if isinstance(x, Language):
        return Terms(parse(str(read_formula(formula.node, strings(data and data.names)))), formula.env)
    return Terms(parse(str(x.design.plan.formula)), formula.env)


field(Fit, "terms")(lambda session, fit: terms(session, session.globals, fit))
bind("delete.response")(lambda termobj: Terms(parse(f"~{read_formula(termobj.node).right}"), termobj.env))


@method("attr", "formula", "x which ?exact")
def _term_attribute(x: Language, which: str) -> Any:
    if not isinstance(x, Terms):
        return attr(x, which)
    read = read_formula(x.node)
    facts = {
        "term.labels": text(read.labels),
        "order": [len(term) for term in read.terms],
        "intercept": int(read.intercept),
        "response": int(read.response is not None),
    }
    if which not in facts:
        raise Refusal(f"The attribute {which!r} of terms is not supported. There are: {', '.join(facts)}.")
    return facts[which]
