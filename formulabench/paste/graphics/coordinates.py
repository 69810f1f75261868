"""From R's many ways of giving data to a plot: coordinates, the variables of a formula, and groups."""

import math
from typing import Any, NamedTuple

import numpy as np

from formulabench.design.formula import read_formula
from formulabench.errors import FormulaBenchError
from formulabench.paste.graphics.arguments import Given
from formulabench.rlang.base import sorting
from formulabench.rlang.base.series import times
from formulabench.rlang.base.sorting import as_groups
from formulabench.rlang.classes import is_opaque
from formulabench.rlang.coercion import as_numeric, size_of
from formulabench.rlang.environments import Language, enclosed
from formulabench.rlang.frames import data_frame, spread
from formulabench.rlang.indexing import field, pick_rows, positions
from formulabench.rlang.limits import Refusal
from formulabench.rlang.values import length
from formulabench.rlang.vectors import Array, List, Vector, is_frame, is_matrix, is_text, list_of

MAX_GROUPS = 1_000
Groups = list[tuple[str, Any]]
_BY_ROW = ("col", "pch", "cex", "bg", "labels", "lwd", "lty")


class Coordinates(NamedTuple):
    x: Array
    y: Array
    xlab: str
    ylab: str


def columns(x: Any) -> list[tuple[str, Any]]:
    """Of a list or a matrix, with their names or their numbers. A vector is one."""
    if isinstance(x, List):
        return [(name or str(place), item) for place, (name, item) in enumerate(x.items(), 1)]
    return spread(x, stem="") if is_matrix(x) else [("1", x)]


def coordinates(g: Given) -> Coordinates:
    """From `x` and `y`; or from `x` alone, as a formula, a table of two columns, a list with both, or heights."""
    x, y, name = g["x"], g["y"], g.label("x")
    if isinstance(x, Language):
        return coordinates(paired(*variables(g.having(formula=x))))
    if y is not None:
        xlab, ylab = name, g.label("y")
    elif (is_frame(x) or is_matrix(x)) and len(both := columns(x)) > 1:
        (xlab, x), (ylab, y) = both[:2]
        xlab, ylab = (f"{name}[,{each}]" if each.isdecimal() else each for each in (xlab, ylab))
    elif is_opaque(x) or (isinstance(x, List) and not is_frame(x)):
        x, y, xlab, ylab = field(x, "x", g.session), field(x, "y", g.session), f"{name}$x", f"{name}$y"
        if not isinstance(x, Vector) or not isinstance(y, Vector) or len(x.dim) > 1:
            raise Refusal(f"{name} has no coordinates named x and y.")
    else:
        y = columns(x)[0][1]
        at = times(y) if isinstance(y, Vector) else np.zeros(0)
        return Coordinates(at, as_numeric(y), "Time" if y and "tsp" in y.attributes else "Index", name)
    across, up = as_numeric(x), as_numeric(y)
    if len(across) != len(up):
        raise FormulaBenchError(f"x has {len(across):,} values, and y has {len(up):,}. They must have as many.")
    return Coordinates(across, up, xlab, ylab)


def paired(g: Given, found: list[tuple[str, Any]]) -> Given:
    """With a response and a predictor as `y` and `x`. Text is a factor there."""
    if len(found) != 2:
        raise FormulaBenchError("This needs a formula with one variable on each side, as in y ~ x.")
    (ylab, y), (xlab, x) = ((name, as_groups(x) if is_text(x) else x) for name, x in found)
    return g.having(formula=None, x=x, y=y).defaults(xlab=xlab, ylab=ylab)


def variables(g: Given) -> tuple[Given, list[tuple[str, Any]]]:
    """Those of `formula`, the response first, in the rows of `subset`. So are the colours and symbols of the rows."""
    formula, data = g["formula"], g["data"]
    data = data_frame(spread(data, stem="V")) if is_matrix(data) else data
    terms = read_formula(formula.node, [name for name, _ in data.items()] if isinstance(data, List) else ())
    used = [node for node in terms.variables if any(node in term for term in terms.terms)]
    scope = enclosed(data, formula.env or g.env)
    nodes = [terms.response, *used] if terms.response else used
    found = [(getattr(node, "name", node.text), g.session.evaluate(node, scope)) for node in nodes]
    if len(counts := {length(x) for _, x in found}) != 1:
        raise FormulaBenchError(f"The variables of {formula} must all have the same length.")
    if (chosen := g.run("subset")) is not None:
        rows = positions(chosen, count := counts.pop())
        found = [(name, pick_rows(x, rows)) for name, x in found]
        g = g.having(**{name: pick_rows(g[name], rows) for name in _BY_ROW if size_of(g[name]) == count})
    return g.having(response=terms.response is not None), found


def split(y: Any, *by: Any, sep: str = ".", lexical: bool = False) -> Groups:
    """The values in each combination of levels, of which the first factor's vary fastest unless `lexical`."""
    factors = [as_groups(x) for x in by]
    if any(factor.size != length(y) for factor in factors):
        raise FormulaBenchError("The values and their groups must have the same length.")
    places = np.arange(check_groups(math.prod(shape := [len(factor.levels) for factor in factors])))
    groups = sorting.split(y.bare(), list_of(factors), sep=sep).items()
    return [groups[at] for at in (places.reshape(shape, order="F").ravel() if lexical else places)]


def check_groups(count: int) -> int:
    if not 0 < count <= MAX_GROUPS:
        raise Refusal(f"A plot has from 1 to {MAX_GROUPS:,} groups, and this would have {count:,}.")
    return count


def grouped(g: Given) -> tuple[Given, Groups]:
    """The groups of a formula, a list, a matrix or several vectors. A formula also names them: `of` and `by`."""
    if "formula" not in g:
        several = [g.needed("x"), *(x.force() for x in g.unnamed)]
        groups = columns(list_of(several) if several[1:] else g["x"])
        check_groups(len(groups))
        return g, groups
    g, ((name, y), *by) = variables(g)
    groups = split(y, *(x for _, x in by), sep=g.text("sep", "."), lexical=g.flag("lex_order")) if by else [("1", y)]
    kept = [(level, x) for level, x in groups if x.size or not g.flag("drop")]
    return g.having(of=name, by=" : ".join(label for label, _ in by)), kept
