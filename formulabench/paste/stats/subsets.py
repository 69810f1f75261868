"""What leaps' results have, on the tables of `regsubsets`."""

from typing import Any

import numpy as np
import pandas as pd

import formulabench as fb
from formulabench.paste.delegating import standing_for, to_option, to_options
from formulabench.paste.fields import model_frame
from formulabench.paste.session import Session
from formulabench.rlang.base.output import OPTIONS
from formulabench.rlang.calls import binder, method
from formulabench.rlang.classes import expose
from formulabench.rlang.coercion import strings
from formulabench.rlang.conversion import from_matrix, to_frame, to_r, to_user
from formulabench.rlang.environments import Environment, Language, Promise
from formulabench.rlang.indexing import field, subset
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import Argument, Call, Name
from formulabench.rlang.vectors import is_text
from formulabench.search.results import Ranking

_OPTIONS = "~weights nbest nvmax force.in force.out intercept method ?really.big ~subset"
expose(Ranking, lambda table: "regsubsets" if "adjr2" in table.found.losses else "model.selection")


def _places(names: list[str], chosen: Any) -> Any:
    """Columns may be given by their names, by their places, or as a mask."""
    if chosen is None or is_text(chosen):
        return [Name(name).text for name in strings(chosen)]
    return strings(subset(to_r(names), [chosen]))


@binder("Comparing and searching")("regsubsets", f"~x ~y ~data {_OPTIONS}", reads=(OPTIONS,))
def regsubsets(
    session: Session,
    env: Environment,
    x: Promise,
    y: Promise | None = None,
    intercept: bool = True,
    force_in: Any = None,
    force_out: Any = None,
    **given: Any,
) -> Any:
    """As in leaps, each column is a candidate of its own, even one of a factor's."""
    rows = {name: given.pop(name) for name in ("data", "weights", "subset") if name in given}
    if isinstance(x.force(), Language):
        full = session.built_in("lm", env, formula=x, **{"data": y} if y else {}, **rows)
    else:
        data = to_frame(x.force()).rename(columns=lambda name: name if isinstance(name, str) else f"V{name + 1}")
        formula = Language(parse(f"{y.node if y else 'y'} ~ ."), env)
        full = session.built_in("lm", env, formula, data=data, **rows)
    columns = pd.DataFrame(fb.model_matrix(full)).drop(columns="(Intercept)", errors="ignore")
    columns.columns = [name.replace("`", "") for name in columns]
    names, response = [Name(name).text for name in columns], full.recipe.response.label.replace("`", "")
    table = fb.regsubsets(
        f"{Name(response)} ~ ." + " - 1" * (not intercept),
        columns.assign(**{response: to_frame(model_frame(session, full)).iloc[:, 0].to_numpy()}),
        weights=full.recipe.weights and full.prior_weights.dropna().to_numpy(),
        force_in=_places(names, force_in),
        force_out=_places(names, force_out),
        **to_options(given),
    )
    out = to_r(table)
    out.attributes = {**out.attributes, "call": Language(Call("regsubsets", [Argument(None, x.node)]))}
    return out


def _unquoted(name: str) -> str:
    return name.strip("`")


def _which(table: Ranking) -> pd.DataFrame:
    which = table.which.rename(columns=_unquoted).set_axis(list(map(str, table["size"])))
    if table.found.space.design.recipe.intercept:
        which.insert(0, "(Intercept)", True)
    return which


@method("summary", "regsubsets", "object ?...")
def _summary(object: Any) -> Any:
    if not isinstance(table := to_user(object), Ranking):
        return object
    which, places = _which(table), table.groupby("size").cumcount() + 1
    stars = which.drop(columns="(Intercept)", errors="ignore").map(lambda held: "*" if held else " ")
    stars.index = [f"{size}  ( {place} )" for size, place in zip(table["size"], places, strict=True)]
    measures = {name: table[name].to_numpy() for name in ("rsq", "rss", "adjr2", "cp", "bic")}
    entries = {"which": from_matrix(which), **measures, "outmat": from_matrix(stars), "obj": object}
    own = {name: table[name].to_numpy() for name in ("size", "formula")}
    out = standing_for(table, to_r(entries | own))
    out.attributes = {**out.attributes, "class": ("summary.regsubsets",)}
    return out


@method("print", "summary.regsubsets", "x ?...", silent=True)
def _print(session: Session, x: Any) -> Any:
    table = to_user(x.get("obj"))
    print("Subset selection object", *table.heading[1:], sep="\n")
    session.show(x.get("outmat"))
    print(*table.notes, sep="\n", end="\n" * bool(table.notes))
    return x


@method("$", "regsubsets", "x name")
def _field(session: Session, x: Any, name: str) -> Any:
    return x.attributes.get("call") if name == "call" else field(x, name, session)


@method("plot", "regsubsets", "x ?labels ?main scale ?...", silent=True)
def _plot(session: Session, x: Any, scale: str = "bic") -> None:
    session.show(fb.plot(to_user(x), "terms", by={"Cp": "cp", "r2": "rsq"}.get(scale, scale), top=60))


@method("coef", "regsubsets summary.regsubsets", "object id")
@method("coefficients", "regsubsets summary.regsubsets", "object id")
def _coefficients(object: Any, id: Any) -> Any:
    found = [to_user(object).coef(each).rename(_unquoted) for each in np.ravel(to_option(id)).tolist()]
    return found[0] if len(found) == 1 else found
