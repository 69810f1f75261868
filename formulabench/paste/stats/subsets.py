"""What leaps' results have, on the tables of `regsubsets`."""

from typing import Any

import numpy as np
import pandas as pd

import formulabench as fb
from formulabench.paste.delegating import standing_for, to_option
from formulabench.paste.session import Session
from formulabench.rlang.calls import method
from formulabench.rlang.classes import expose
from formulabench.rlang.conversion import from_matrix, to_r, to_user
from formulabench.rlang.environments import Language
from formulabench.rlang.indexing import field
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import Argument, Call
from formulabench.search.results import Ranking

expose(Ranking, lambda table: "regsubsets" if "adjr2" in table.found.losses else "model.selection")


def _which(table: Ranking) -> pd.DataFrame:
    """A column for each coefficient of the full model."""
    terms, rows = table.which.assign(**{"(Intercept)": True}), list(map(str, table["size"]))
    held = {name: terms[term.label] for term in table.found.space.design.recipe.terms for name in term.names}
    return pd.DataFrame(held).set_axis(rows)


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
    print("Subset selection object", *table.heading, sep="\n")
    session.show(x.get("outmat"))
    print(*table.notes, sep="\n", end="\n" * bool(table.notes))
    return x


@method("$", "regsubsets", "x name")
def _field(session: Session, x: Any, name: str) -> Any:
    if name != "call" or not isinstance(x.origin, Ranking):
        return field(x, name, session)
    return Language(Call("regsubsets", [Argument(None, parse(str(x.origin.found.space.formula)))]))


@method("plot", "regsubsets", "x ?labels ?main scale ?...", silent=True)
def _plot(session: Session, x: Any, scale: str = "bic") -> None:
    session.show(fb.plot(to_user(x), "terms", by={"Cp": "cp", "r2": "rsq"}.get(scale, scale), top=60))


@method("coef", "regsubsets summary.regsubsets", "object id")
@method("coefficients", "regsubsets summary.regsubsets", "object id")
def _coefficients(object: Any, id: Any) -> Any:
    found = [to_user(object).coef(each) for each in np.ravel(to_option(id)).tolist()]
    return found[0] if len(found) == 1 else found
