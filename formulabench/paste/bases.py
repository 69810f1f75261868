"""Bindings for `scale`, `poly`, `bs` and `ns` outside a formula, where what they learned shows as attributes."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from formulabench.design import bases
from formulabench.design.functions import FUNCTIONS, applied
from formulabench.design.learners import Learned
from formulabench.errors import FormulaBenchError
from formulabench.rlang.calls import binder, method
from formulabench.rlang.coercion import as_matrix, size_of
from formulabench.rlang.conversion import to_r
from formulabench.rlang.environments import Arguments
from formulabench.rlang.evaluator import constant
from formulabench.rlang.limits import Refusal
from formulabench.rlang.tree import Call, Node
from formulabench.rlang.values import cells, flag, whole
from formulabench.rlang.vectors import Attributes, Double, Integer, List, Logical, Vector, is_matrix, list_of

bind = binder("Factors and scaling")


def _attributes(learned: Learned) -> Attributes:
    state, name = learned.state, learned.function[1:]
    if name == "scale":
        return {f"scaled:{key}": Double(cells(state[key]).copy()) for key in ("center", "scale")}
    if name not in ("bs", "ns"):
        return {"coefs": _coefs(learned)}
    return {
        "degree": Integer(cells(state.get("degree", 3))),
        "knots": Double(cells(() if state["knots"] is None else state["knots"])),
        "Boundary.knots": Double(cells(state["ends"])),
        "intercept": to_r(state["intercept"]),
        "class": (name, "basis", "matrix"),
    }


def with_learned(column: Vector, expr: Node) -> Vector:
    """A column of a model frame, with the state that its frozen expression holds."""
    if not isinstance(expr, Call) or expr.function not in (".scale", ".poly", ".bs", ".ns"):
        return column
    state = {name: constant(node) for name, node in expr.arguments if name}
    return column.having(_attributes(Learned(expr.function, [], state)))


@bind("scale")
def scale(x: Any, center: Any = True, scale: Any = True) -> Any:
    learned = bases.scale(x := as_matrix(x), center, scale)
    pairs = zip(_attributes(learned).items(), (center, scale), strict=True)
    used = {
        key: values.named(x.dimnames[1]) for (key, values), how in pairs if not isinstance(how, Logical) or flag(how)
    }
    return applied(learned).shaped(x.dim, x.dimnames).having(used)


def _spline(basis: Callable[..., Learned], x: Vector, **given: Any) -> Vector:
    found = applied(learned := basis(x, **given))
    return found.shaped(found.dim, [x.names, found.dimnames[1]]).having(_attributes(learned))


def _predict_spline(basis: Callable[..., Learned], object: Vector, newx: Vector | None = None) -> Vector:
    kept = {key: object.attributes[key.replace("_", ".")] for key in ("knots", "Boundary_knots", "intercept")}
    degree = {"degree": object.attributes["degree"]} if basis is bases.bs else {}
    return object if newx is None else _spline(basis, newx, **kept, **degree)


for _basis in (bases.bs, bases.ns):
    bind(_basis.__name__, " ".join(FUNCTIONS[_basis.__name__].formals))(functools.partial(_spline, _basis))
    method("predict", _basis.__name__, "object newx")(functools.partial(_predict_spline, _basis))


def _coefs(learned: Learned) -> Any:
    """The recurrence of the polynomials in R's form, which has their squared norms in place of the ratios."""
    if learned.function == ".polym":
        return list_of(parts) if all(parts := list(map(_coefs, learned.data))) else None
    if "norms" not in (state := learned.state):
        return None
    center, shifts, norms = (cells(state[key]) for key in ("center", "shifts", "norms"))
    return to_r({"alpha": center + shifts, "norm2": np.append(1, np.cumprod(norms**2))})


def _from_coefs(x: Any, coefs: Any, degree: int) -> Learned:
    if not isinstance(coefs, List) or min(size_of(coefs.get("alpha")), size_of(coefs.get("norm2")) - 2) < degree:
        raise FormulaBenchError("coefs must be that attribute of a poly() of one variable, of this degree or more.")
    squares, shifts = cells(coefs.get("norm2"))[: degree + 2], cells(coefs.get("alpha"))[:degree]
    return Learned(".poly", [x], {"center": 0.0, "shifts": shifts, "norms": np.sqrt(squares[1:] / squares[:-1])})


@bind("poly", "x ... degree coefs raw simple")
def poly(x: Any, dots: Arguments, degree: Any = 1, coefs: Any = None, raw: bool = False, simple: bool = False) -> Any:
    more = [each for _, each in dots]
    if len(more) == 1 and size_of(more[0]) == 1:
        degree = more.pop()
    xs = [*(map(x.like, x.columns) if is_matrix(x) else [x]), *more]
    if coefs is None or raw:
        learned = (bases.polym if len(xs) > 1 else bases.poly)(*xs, degree=degree, raw=raw)
    elif len(xs) > 1:
        raise Refusal("poly() takes coefs for one variable only. Write the poly() in the model's formula.")
    else:
        learned = _from_coefs(x, coefs, whole(degree, 1, bases.MAX_DEGREE))
    found = applied(learned)
    degrees = {"degree": to_r([sum(map(int, name.split("."))) for name in found.colnames])}
    notes = degrees | _attributes(learned) if len(xs) > 1 else _attributes(learned) | degrees  # in R's order
    return found if simple else found.having(notes | {"class": ("poly", "matrix")})


@method("predict", "poly", "object newdata")
def _predict_poly(object: Vector, newdata: Any = None) -> Any:
    coefs, degree = object.attributes.get("coefs"), cells(object.attributes["degree"]).max()
    return object if newdata is None else poly(newdata, [], float(degree), coefs, coefs is None, simple=True)
