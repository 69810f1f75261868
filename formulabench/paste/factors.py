"""Bindings for factors and contrasts: the functions of formulas, with the names that a script expects."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.contrasts import Resized, Scheme, contrast_matrix, own_contrast
from formulabench.design.formula import read_formula
from formulabench.design.functions import FUNCTIONS
from formulabench.errors import FormulaBenchError
from formulabench.paste.delegating import to_option
from formulabench.paste.formulas import IN_FORMULAS, ModelData
from formulabench.paste.session import Session
from formulabench.rlang.base.attributes import attr
from formulabench.rlang.base.output import OPTIONS
from formulabench.rlang.calls import Callback, binder, method
from formulabench.rlang.classes import FUNCTION_TYPES
from formulabench.rlang.coercion import as_matrix, size_of, string, strings
from formulabench.rlang.environments import Environment, enclosed
from formulabench.rlang.limits import checked_length
from formulabench.rlang.tree import Node
from formulabench.rlang.values import as_factor, whole
from formulabench.rlang.vectors import (
    Double,
    Factor,
    List,
    Logical,
    Vector,
    from_array,
    is_factor,
    is_matrix,
    is_text,
    text,
)

bind = binder("Factors and scaling")


def _keeping_names(name: str) -> None:
    def run(x: Any = None, **given: Any) -> Any:
        made = FUNCTIONS[name]([("x", text([]) if x is None else x.bare()), *given.items()])
        return made.named(x and x.names)

    bind(name, " ".join(FUNCTIONS[name].formals))(run)


for _name in ("factor", "as.factor", "ordered", "as.ordered", "relevel"):
    _keeping_names(_name)


def contrast_value(contrast: Any, levels: list[str], ordered: bool = False, by_level: bool = True) -> Double:
    checked_length(len(levels) * (len(levels) - 1))
    matrix, names = contrast_matrix(contrast, tuple(levels), ordered)
    treatment = isinstance(contrast, Scheme) and contrast.name in ("treatment", "SAS")
    numbered = not treatment and contrast is not None and names == tuple(str(j + 1) for j in range(len(names)))
    return from_array(matrix, [levels if by_level else None, None if numbered else names])


def _default(session: Session, ordered: bool) -> str | None:
    """The scheme that `options(contrasts = )` has chosen, if it is not R's own."""
    chosen = strings(session.options.get("contrasts"))[ordered : ordered + 1]
    return next((name for name in chosen if name != ("contr.treatment", "contr.poly")[ordered]), None)


@bind("contrasts", reads=(OPTIONS,))
def contrasts(session: Session, x: Any) -> Double:
    factor = as_factor(x)
    own = own_contrast(factor.contrast or _default(session, factor.ordered), factor.levels)
    polynomial = (own is None and factor.ordered) or (isinstance(own, Scheme) and own.name == "poly")
    return contrast_value(own, list(factor.levels), factor.ordered, not polynomial)


@method("attr", "factor", "x which ?exact")
def _factor_attribute(session: Session, x: Factor, which: str) -> Any:
    if which != "contrasts" or x.contrast is None:
        return attr(x, which)
    return x.contrast if isinstance(x.contrast, str) else contrasts(session, x)


@bind("contrasts<-", "x how.many value")
def set_contrasts(session: Session, env: Environment, x: Any, value: Any, how_many: int | None = None) -> Factor:
    if not is_factor(x := as_factor(x) if isinstance(x, Logical) else x) or len(x.levels) < 2:
        raise FormulaBenchError("Contrasts apply only to factors with two levels or more.")
    checked_length(len(x.levels) * (len(x.levels) - 1))
    if value is None or is_text(value):
        contrast_matrix(own_contrast(own := value and string(value), x.levels), x.levels)  # which checks the name
    else:
        if isinstance(value, FUNCTION_TYPES):
            value = Callback(value, session, env)(len(x.levels))
        given = as_matrix(value)
        matrix, names = contrast_matrix(Resized(_by_position(given), how_many), x.levels)
        if (
            given.dim[1] < matrix.shape[1]
            and np.linalg.matrix_rank(np.c_[np.ones(len(matrix)), matrix]) <= matrix.shape[1]
        ):
            raise FormulaBenchError("The contrast matrix is singular.")
        own = [[name, column] for name, column in zip(names, matrix.T.tolist(), strict=True)]
    return Factor(x.codes, x.levels, x.ordered, False, own, x.attributes)


def _scheme(name: str) -> Callable[..., Double]:
    def run(n: Any, base: Any = 1, contrasts: bool = True) -> Double:
        levels = strings(n) if size_of(n) > 1 else [str(k + 1) for k in range(whole(n, 2, 5_000))]
        checked_length(len(levels) ** 2)
        if not contrasts:
            return from_array(np.eye(len(levels)), [levels] * 2)
        reference = -1 if name == "SAS" else whole(base, 1, len(levels)) - 1
        return contrast_value(Scheme(name, reference), levels, by_level=name != "poly")

    return run


for _name in ("treatment", "sum", "helmert", "poly", "SAS", "diff"):
    bind(
        f"contr.{_name.replace('diff', 'sdif')}",
        {"treatment": "n base contrasts", "poly": "n", "diff": "n"}.get(_name, "n contrasts"),
    )(_scheme(_name))


def _by_position(x: Any) -> Any:
    return pd.DataFrame(x.array, [""] * x.dim[0], x.colnames) if any(x.colnames) else x.array


def to_contrasts(given: Any) -> Any:
    """`contrasts = list(f = ...)` for a fitter. As in R, the rows of a matrix go by position."""
    if not isinstance(given, List):
        return to_option(given)
    return {name: _by_position(x) if is_matrix(x) else to_option(x) for name, x in given.items()}


def default_contrasts(data: ModelData, formula: Node, env: Any) -> dict[str, str]:
    """Those that `options(contrasts = )` gives to the factors of a formula, as `ModelData.bound` has left it."""
    schemes = [_default(data.session, ordered) for ordered in (False, True) if "contrasts" in data.session.options]
    if not any(schemes):
        return {}
    known = enclosed({name: x for name, x in data.env.items() if isinstance(x, Vector)} | data.columns, env)
    found = {}
    for node in read_formula(formula, list(data.columns)).variables:
        if getattr(node, "function", "") not in (*IN_FORMULAS, "s", "te", "ti"):
            x = data.session.evaluate(node, known)
            if isinstance(x, Factor | Logical) and not getattr(x, "contrast", None):
                found[node.text] = schemes[getattr(x, "ordered", False)]
    return {name: scheme for name, scheme in found.items() if scheme}
