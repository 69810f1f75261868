"""Bindings for factors, contrasts and scaling: the functions of formulas, with the names that a script expects."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from formulabench.design import bases
from formulabench.design.contrasts import Scheme, contrast_matrix, own_contrast
from formulabench.design.functions import FUNCTIONS, applied
from formulabench.paste.delegating import to_option
from formulabench.rlang.calls import binder
from formulabench.rlang.coercion import as_matrix, size_of, strings
from formulabench.rlang.dates import parse_dates
from formulabench.rlang.limits import checked_length
from formulabench.rlang.operators import as_date
from formulabench.rlang.values import as_factor, flag, from_python, whole
from formulabench.rlang.vectors import Double, Factor, List, Logical, is_matrix, text

bind = binder("Factors and scaling")


def _keeping_names(name: str) -> None:
    def run(x: Any = None, **given: Any) -> Any:
        made = FUNCTIONS[name]([("x", text([]) if x is None else x.bare()), *given.items()])
        return made.named(x and x.names)

    bind(name, " ".join(FUNCTIONS[name].formals))(run)


for _name in ("factor", "as.factor", "ordered", "as.ordered", "relevel"):
    _keeping_names(_name)


@bind("scale")
def scale(x: Any, center: Any = True, scale: Any = True) -> Any:
    learned = bases.scale(x := as_matrix(x), center, scale)
    asked = {"center": center, "scale": scale}
    used = {key: learned.state[key] for key, how in asked.items() if not isinstance(how, Logical | bool) or flag(how)}
    notes = {f"scaled:{key}": from_python(values.copy()).named(x.dimnames[1]) for key, values in used.items()}
    return applied(learned).shaped(x.dim, x.dimnames).having(notes)


@bind("as.Date", "x format ?origin")
def as_date_(x: Any, format: str | None = None) -> Any:
    if format is None or not isinstance(x, Factor):
        return as_date(x)
    return from_python(parse_dates(pd.Series(x.labels(None), dtype=object), format))


def _contrasts(contrast: Any, levels: list[str], ordered: bool = False, by_level: bool = True) -> Double:
    matrix, names = contrast_matrix(contrast, tuple(levels), ordered)
    treatment = isinstance(contrast, Scheme) and contrast.name in ("treatment", "SAS")
    numbered = not treatment and contrast is not None and names == tuple(str(j + 1) for j in range(len(names)))
    return Double(matrix.ravel("F")).shaped(matrix.shape, [levels if by_level else None, None if numbered else names])


@bind("contrasts")
def contrasts(x: Any) -> Double:
    factor = as_factor(x)
    own = own_contrast(factor.contrast, factor.levels)
    polynomial = (
        (own is None and factor.ordered) or own == Scheme("poly") if not isinstance(own, pd.DataFrame) else False
    )
    return _contrasts(own, list(factor.levels), factor.ordered, not polynomial)


def _scheme(name: str) -> Callable[..., Double]:
    def run(n: Any, base: Any = 1) -> Double:
        levels = strings(n) if size_of(n) > 1 else [str(k + 1) for k in range(whole(n, 2, 5_000))]
        checked_length(len(levels) ** 2)
        reference = -1 if name == "SAS" else whole(base, 1, len(levels)) - 1
        return _contrasts(Scheme(name, reference), levels, by_level=name != "poly")

    return run


for _name in ("treatment", "sum", "helmert", "poly", "SAS"):
    bind(f"contr.{_name}", "n base" if _name == "treatment" else "n")(_scheme(_name))


def to_contrasts(given: Any) -> Any:
    """`contrasts = list(f = ...)` for a fitter. As in R, the rows of a matrix go by position."""

    def one(x: Any) -> Any:
        if not is_matrix(x):
            return to_option(x)
        return pd.DataFrame(x.array, [""] * x.dim[0], x.colnames) if any(x.colnames) else x.array

    return {name: one(x) for name, x in given.items()} if isinstance(given, List) else to_option(given)
