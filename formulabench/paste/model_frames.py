"""A formula's variables and its model matrix, without a fit."""

from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.contrasts import Scheme
from formulabench.design.formula import Formula, read_formula
from formulabench.design.recipe import Frame, Recipe, Variable
from formulabench.design.rows import Selection, any_missing
from formulabench.design.source import Dataset
from formulabench.errors import FormulaBenchError
from formulabench.inference.accessors import design_of
from formulabench.kinds import as_fit
from formulabench.models import Fit
from formulabench.models.abilities import LeastSquares
from formulabench.paste.factors import contrast_value, default_contrasts, to_contrasts
from formulabench.paste.fields import model_frame
from formulabench.paste.formulas import ModelData, as_formula
from formulabench.paste.session import Session
from formulabench.rlang.base.attributes import attr
from formulabench.rlang.base.householder import qr
from formulabench.rlang.base.output import OPTIONS, default_na_action
from formulabench.rlang.base.sorting import as_groups
from formulabench.rlang.calls import binder, method
from formulabench.rlang.classes import field
from formulabench.rlang.coercion import strings
from formulabench.rlang.conversion import to_user
from formulabench.rlang.environments import Environment, Language, Promise, enclosed
from formulabench.rlang.frames import data_frame, with_columns
from formulabench.rlang.functions import complete_cases
from formulabench.rlang.indexing import pick_rows, positions
from formulabench.rlang.joining import frame_of
from formulabench.rlang.limits import Refusal
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import Node
from formulabench.rlang.values import length, vector
from formulabench.rlang.vectors import (
    Array,
    Integer,
    Labels,
    List,
    Vector,
    from_array,
    is_frame,
    is_matrix,
    is_text,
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


def complete(frame: List, na_action: Promise | None, default: str = "") -> List:
    """The rows that a `na.action` keeps."""
    action = (default or "na.omit") if na_action is None else na_action.node.text.strip('"').removeprefix("stats::")
    if action in ("na.pass", "NULL") or not frame.size:
        return frame
    if action not in ("na.omit", "na.exclude", "na.fail"):
        raise Refusal("na.action must be na.omit, na.exclude, na.fail or na.pass here.")
    if not (kept := complete_cases(frame).values).all() and action == "na.fail":
        raise FormulaBenchError("Values are missing, and na.action is na.fail.")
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
    read, frame = variables_of(session, as_formula(session, formula, env), data, subset)
    frame = complete(frame, na_action, default_na_action(session))
    passed = frame.size and not complete_cases(frame).values.all()  # by its terms model.matrix() knows to keep them
    return frame.having({"terms": Terms(parse(str(read)), session.globals)}) if passed else frame


@bind("model.response", "data ?type")
def model_response(data: List) -> Any:
    rows, response = data.attributes["row.names"], data.values[0]
    return response.shaped(response.dim, [rows, response.dimnames[1]]) if is_matrix(response) else response.named(rows)


@bind("model.matrix", "object data contrasts.arg", reads=(OPTIONS,))
def model_matrix(session: Session, env: Environment, object: Any, data: Any = None, contrasts_arg: Any = None) -> Any:
    """Unlike a fit, a formula keeps the levels that have no rows, so that new data gets the columns of the old."""
    action = "na.pass" if is_frame(data) and "terms" in data.attributes else default_na_action(session)
    passes = isinstance(object, Language) and action == "na.pass"
    if isinstance(object, Language):
        formula = as_formula(session, object, env)
        if passes and is_frame(data):  # neither the response nor another gap may then hide a level
            right = read_formula(formula.node, strings(data.names)).right
            formula = Language(parse(f"~{right}"), formula.env)
            data = with_columns(data, lambda x: as_groups(x) if is_text(x) else x)
        rows = ModelData(session, formula, data)
        bound = rows.bound(formula.node, formula.env)
        contrasts = default_contrasts(rows, bound, formula.env) | (to_contrasts(contrasts_arg) or {})
        strict = {"na_action": "fail"} if action == "na.fail" else {}
        design = design_of(bound, rows.source, all_levels=True, env=rows.env, contrasts=contrasts, **strict)
    elif data is not None or contrasts_arg is not None:
        raise Refusal("With a model, model.matrix() takes nothing else. For other data, give its formula.")
    else:
        design = as_fit(to_user(object)).design
    recipe, frame = design.recipe, design.frame("model.matrix()")
    cells = _with_gaps(rows.source, recipe) if passes else frame.columns(recipe.terms).dense()
    found = from_array(cells, [Labels(rows.source.given_index if passes else frame.index), recipe.names])
    codings = [(variable.label, _coding(variable)) for variable in recipe.variables if variable.levels]
    assign = Integer(recipe.assign + float(not recipe.intercept))
    return found.having({"assign": assign, "contrasts": named_list(codings) if codings else None})


def _with_gaps(source: Dataset, recipe: Recipe) -> Array:
    """Every row of the model matrix. A term is NA where one of its variables is."""
    blocks = [np.full((source.count, term.width), np.nan) for term in recipe.terms]
    for term, block in zip(recipe.terms, blocks, strict=True):
        selection = Selection(None, frozenset(variable.expr for variable in term.variables))
        present = selection.rows(source)
        block[slice(None) if present is None else present] = Frame(source, selection).columns([term]).dense()
    return np.hstack(blocks)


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


field(Fit, "assign")(lambda _, fit: Integer(fit.recipe.assign + float(not fit.recipe.intercept)))


@field(Fit, "qr")
def _qr(session: Session, fit: Fit) -> List:
    if not isinstance(fit, LeastSquares) or fit.recipe.weights:
        raise Refusal("Only a linear model without weights has $qr here. Use qr(model.matrix(m)).")
    return qr(model_matrix(session, session.globals, fit))


@field(Fit, "na.action")
def _omitted(session: Session, fit: Fit) -> Any:
    """The places of the incomplete rows, among those of the subset."""
    design = fit.design
    if not design.omitted:
        return None
    source = design.source.in_memory("$na.action")
    chosen = np.arange(source.count) if (rows := design.selection.chosen(source)) is None else rows
    gaps = np.flatnonzero(any_missing(source, design.selection.complete)[chosen])
    return Integer(gaps + 1.0, {"names": Labels(source.given_index[chosen[gaps]]), "class": (design.plan.na_action,)})
