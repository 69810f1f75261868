"""Bindings for tables of counts."""

from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError, one_of
from formulabench.paste.describing import Lines
from formulabench.paste.formulas import as_formula
from formulabench.paste.model_frames import complete, variables_of
from formulabench.paste.session import Session
from formulabench.rlang.base.data_frames import as_data_frame, droplevels
from formulabench.rlang.base.sorting import TABLE, as_groups, tabulated
from formulabench.rlang.calls import Callback, binder, method
from formulabench.rlang.coercion import as_character, as_matrix, strings
from formulabench.rlang.environments import MISSING, Environment, Language, Promise, Promises
from formulabench.rlang.formatting import as_node
from formulabench.rlang.frames import data_frame, make_names, table_columns
from formulabench.rlang.indexing import axes_of, other_axes
from formulabench.rlang.joining import symbols
from formulabench.rlang.limits import Refusal, checked_length
from formulabench.rlang.operators import elementwise, whole_if
from formulabench.rlang.quoting import matched_call
from formulabench.rlang.tree import Node
from formulabench.rlang.values import cells, gaps, length, number, recycle
from formulabench.rlang.vectors import (
    Double,
    Factor,
    List,
    Vector,
    from_array,
    is_frame,
    is_matrix,
    text,
)
from formulabench.tables.numbers import format_number

bind = binder("Tables of counts")


def _classified(x: Any, use_na: str = "no", exclude: Any = None) -> Factor:
    """A factor, with a last level of None if NA is counted."""
    factor = as_groups(x)
    missing, left_out = factor.codes < 0, strings(exclude)
    factor = factor.relevel([level for level in factor.levels if level not in left_out])
    if use_na == "always" or (use_na == "ifany" and missing.any()):
        return Factor(np.where(missing, len(factor.levels), factor.codes.astype(np.intp)), (*factor.levels, None))  # type: ignore[arg-type]
    return factor


@bind("table", "~... exclude useNA dnn deparse.level")
def table(
    dots: Promises, exclude: Any = MISSING, use_na: str | None = None, dnn: Any = None, deparse_level: int = 1
) -> Vector:
    parts = [(name or x.label * (deparse_level > 1), x.force()) for name, x in dots]
    parts = symbols(dots) if deparse_level == 1 else parts
    parts = parts[0][1].items() if len(parts) == 1 and isinstance(parts[0][1], List) else parts
    keeps_na = exclude is None or (exclude is not MISSING and not gaps(exclude).any())
    rule = one_of("useNA", use_na or ("no", "ifany")[keeps_na], ("no", "ifany", "always"))
    if not parts:
        raise FormulaBenchError("table() needs something to count.")
    titles = [*strings(dnn), *[""] * len(parts)][: len(parts)] if dnn else [name for name, _ in parts]
    factors = (_classified(x, rule, None if exclude is MISSING else exclude) for _, x in parts)
    return tabulated(list(zip(titles, factors, strict=True)))


@bind("xtabs", "formula data ~subset !sparse 'na.action addNA !exclude drop.unused.levels")
def xtabs(
    session: Session,
    env: Environment,
    call: Node | None,
    formula: Any = None,
    data: Any = None,
    subset: Promise | None = None,
    na_action: Promise | None = None,
    add_na: bool = False,
    drop_unused_levels: bool = False,
) -> Vector:
    formula, data = (text(["~."]), formula or data) if formula is None or is_frame(formula) else (formula, data)
    read, frame = variables_of(session, as_formula(session, formula, env), data, subset)
    frame = frame if na_action is None else complete(frame, na_action)
    named = (droplevels(frame) if drop_unused_levels else frame).items()[bool(read.response) :]
    factors = [(name, _classified(x, "ifany" if add_na else "no")) for name, x in named]
    if not read.response:
        found = tabulated(factors)
    else:
        weights = frame.values[0]
        if is_matrix(weights):  # its columns are one more factor
            factors = [(name, recycle(x, weights.size)) for name, x in factors]
            factors.append(("", Factor(np.repeat(np.arange(weights.dim[1]), length(weights)), weights.colnames)))
        found = whole_if(tabulated(factors, cells(weights)), weights)
    return found.having(
        {"class": ("xtabs", "table"), "call": call and Language(matched_call(session.functions["xtabs"], call))}
    )


def _unflattened(x: Vector) -> Vector:
    titles, levels = zip(*x.attributes["row.vars"].items(), *x.attributes["col.vars"].items(), strict=True)
    shape = [axis.size for axis in levels]
    return x.like(x.array.reshape(shape).ravel("F")).shaped(shape, levels, titles)


@bind("as.table")
def as_table(x: Any) -> Vector:
    if isinstance(x, List):
        raise FormulaBenchError("as.table() needs a vector or a matrix. Use as.matrix() or xtabs().")
    x = _unflattened(x) if "row.vars" in x.attributes else x if x.dim else x.shaped([x.size], [x.names])
    letters = ([chr(65 + k % 26) + str(k // 26 or "") for k in range(count)] for count in x.dim)
    return x.shaped(x.dim, [own or made for own, made in zip(x.dimnames, letters, strict=True)], x.titles).having(TABLE)


@method("as.data.frame", "table ftable", "x ?row.names responseName stringsAsFactors ?...")
@bind("as.data.frame.table", "x ?row.names responseName stringsAsFactors ?...")
def long_table(x: Any, response_name: str = "Freq", strings_as_factors: bool = True) -> List:
    *margins, (_, counts) = table_columns(as_table(x))
    columns = [*(x if strings_as_factors else as_character(x) for _, x in margins), counts]
    return data_frame(zip(make_names([*(name for name, _ in margins), response_name]), columns, strict=True))


@bind("as.data.frame.matrix", "x ?...")
def wide_table(session: Session, env: Environment, x: Vector) -> List:
    return as_data_frame(Promise(as_node(x.having({"class": None})), env, session))


@bind("margin.table marginSums")
def margin_table(x: Vector, margin: Any = None) -> Any:
    axes = [] if margin is None else axes_of(x, margin)
    if not axes:
        return whole_if(Double(np.array([cells(x).sum()])), x)
    sums = x.array.transpose(*axes, *other_axes(x, axes)).sum(tuple(range(len(axes), len(x.dim))))
    found = from_array(sums, [x.dimnames[k] for k in axes], x.titles and [x.titles[k] for k in axes])
    return whole_if(found, x).having({"class": x.attributes.get("class")})


@bind("prop.table proportions")
def prop_table(x: Any, margin: Any = None) -> Any:
    if margin is None:
        return elementwise(np.divide, x, cells(as_matrix(x) if is_frame(x) else x).sum())
    return elementwise(
        np.divide, x, np.broadcast_to(x.array.sum(other_axes(x, axes_of(x, margin)), keepdims=True), x.dim).ravel("F")
    )


@bind("addmargins", "A margin ~FUN ?quiet")
def addmargins(session: Session, env: Environment, A: Vector, margin: Any = None, FUN: Promise | None = None) -> Any:
    if not A.dim or "row.vars" in A.attributes:
        raise Refusal("addmargins() needs a table or a matrix. Call ftable() after it.")
    axes = list(range(len(A.dim))) if margin is None else axes_of(A, margin)
    function = Callback(session.function_of(FUN.force() if FUN else "sum", env), session, env)
    found, names = cells(A).reshape(A.dim, order="F"), A.dimnames
    for axis in axes:
        checked_length(2 * found.size)
        edge = np.apply_along_axis(lambda part: number(function(part)), axis, found) if FUN else found.sum(axis)
        found = np.concatenate([found, np.expand_dims(edge, axis)], axis)
        own = names[axis]
        names[axis] = text([*(own.labels(None) if own else [""] * A.dim[axis]), FUN.label if FUN else "Sum"])
    out = from_array(found, names, A.titles)
    return out.having(TABLE) if "class" in A.attributes else out


@method("summary", "table", "object ?...")
def _independence(object: Vector) -> Lines:
    from scipy.stats import contingency

    lines = [f"Call: {object.attributes['call'].node}"] if "call" in object.attributes else []
    lines += [
        f"Number of cases in table: {format_number(cells(object).sum())} ",
        f"Number of factors: {len(object.dim)} ",
    ]
    if len(object.dim) > 1:
        test = contingency.chi2_contingency(object.array, correction=False)
        lines.append("Test for independence of all factors:")
        statistic, p = format_number(round(test.statistic, 3), 4), format_number(test.pvalue, 4)
        lines.append(f"\tChisq = {statistic}, df = {test.dof}, p-value = {p}")
        lines += ["\tChi-squared approximation may be incorrect"] * bool((test.expected_freq < 5).any())
    return Lines(lines)
