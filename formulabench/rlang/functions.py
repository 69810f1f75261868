"""The functions of base R that learn nothing from the data. `design.functions` adds those that do."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError
from formulabench.rlang import values
from formulabench.rlang.calls import Functions
from formulabench.rlang.operators import SYNTAX, as_date, checked_length, cross_factors, elementwise, recycle_all
from formulabench.rlang.sequences import SEQUENCES
from formulabench.rlang.values import (
    Array,
    Factor,
    Logical,
    Matrix,
    Vector,
    as_factor,
    flag,
    length,
    number,
    numbers,
    truth_values,
)

BASE = Functions(SEQUENCES)


def _special(name: str) -> Callable[[Array], Array]:
    def apply(x: Array) -> Array:
        from scipy import special

        return getattr(special, name)(x)

    return apply


_MATHS: dict[str, Callable[[Array], Array]] = {
    **{name: getattr(np, name) for name in "abs sqrt exp expm1 log2 log10 log1p floor trunc sign".split()},  # noqa: SIM905
    **{name: getattr(np, name) for name in "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh".split()},  # noqa: SIM905
    "ceiling": np.ceil,
    "gamma": _special("gamma"),
    "lgamma": _special("gammaln"),
    "factorial": lambda x: _special("gamma")(x + 1),
    "plogis": _special("expit"),
    "qlogis": _special("logit"),
    "pnorm": _special("ndtr"),
    "qnorm": _special("ndtri"),
}


def _add_maths(function: Callable[[Array], Array], *names: str) -> None:
    BASE.add(*names)(lambda x: elementwise(function, x))


for _name, _function in _MATHS.items():
    _add_maths(_function, _name, *([f"np.{_name}"] if hasattr(np, _name) else []))
_add_maths(np.square, "np.square")
for _name, _operator in SYNTAX.items():
    BASE.add(_name, rowwise=_name != "[")(_operator)
BASE.add("I", "offset", "identity", "as.vector", "as.matrix")(lambda x: x)
BASE.add("np.power")(lambda x, y: elementwise(np.power, x, y))
BASE.add("atan2")(lambda y, x: elementwise(np.arctan2, y, x))
BASE.add("is.na")(lambda x: Logical(values.missing(x).astype(float)))
BASE.add("is.finite")(lambda x: Logical(np.isfinite(numbers(x)).astype(float)))
BASE.add("as.logical")(lambda x: Logical(truth_values(x)))
BASE.add("as.character")(lambda x: values.as_text(as_factor(x)))
BASE.add("as.Date")(as_date)
BASE.add("xor")(
    lambda x, y: Logical(numbers(elementwise(lambda a, b: np.abs(truth_values(a) - truth_values(b)), x, y)))
)
BASE.add("complete.cases")(lambda *xs: Logical(1.0 - np.logical_or.reduce([values.missing(x) for x in xs])))
BASE.add("findInterval")(lambda x, vec: np.digitize(numbers(x), numbers(vec)) + np.where(values.missing(x), np.nan, 0))


@BASE.add("log", "logb", "np.log")
def log(x: Vector, base: Any = None) -> Vector:
    if base is None:
        return elementwise(np.log, x)
    exact = {2.0: np.log2, 10.0: np.log10}.get(number(base))
    return elementwise(exact or (lambda v: np.log(v) / np.log(number(base))), x)


@BASE.add("round", "np.round")
def round_(x: Vector, digits: Any = 0) -> Vector:
    """Round to the nearer candidate as a double, with ties to even. So 0.15 gives 0.1, unlike in NumPy."""
    decimals = int(np.clip(number(digits), -300, 300))
    scale = 10.0**decimals

    def nearest(v: Array) -> Array:
        down, up = np.floor(v * scale), np.ceil(v * scale)
        below, above = v - down / scale, up / scale - v
        chosen = np.where((below < above) | ((below == above) & (down % 2 == 0)), down, up)
        return np.where(np.abs(chosen) < 2**53, chosen / scale, v)  # past that, there is nothing to round

    return elementwise(nearest if decimals > 0 else lambda v: v.round(decimals), x)


@BASE.add("pmin", "np.minimum")
def pmin(first: Vector, *more: Vector, na_rm: Any = False) -> Vector:
    return functools.reduce(functools.partial(elementwise, np.fmin if flag(na_rm) else np.minimum), more, first)


@BASE.add("pmax", "np.maximum")
def pmax(first: Vector, *more: Vector, na_rm: Any = False) -> Vector:
    return functools.reduce(functools.partial(elementwise, np.fmax if flag(na_rm) else np.maximum), more, first)


def _codes_as_numbers(x: Vector) -> Vector:
    return np.where(x.codes < 0, np.nan, x.codes + 1.0) if isinstance(x, Factor) and not x.text else x


def as_numeric(x: Vector) -> Array:
    if isinstance(x, Factor) and x.text:
        return np.append(pd.to_numeric(pd.Series(x.levels), errors="coerce").to_numpy(float), np.nan)[x.codes]
    return numbers(_codes_as_numbers(x))


def _to_common_type(vectors: list[Vector]) -> tuple[list[Array], Callable[[Array], Vector]]:
    """Coerce vectors to arrays of their highest type. Also returns a function from such an array to a vector."""
    if any(isinstance(x, Factor) for x in vectors):
        factors = [as_factor(x) for x in vectors]
        levels = tuple(dict.fromkeys(level for factor in factors for level in factor.used()))

        def to_vector(codes: Array) -> Vector:
            return values.as_text(Factor(np.nan_to_num(codes, nan=-1).astype(np.intp), levels))

        return [factor.relevel(levels).codes for factor in factors], to_vector
    kinds = {type(x) for x in vectors}
    return [numbers(x) for x in vectors], kinds.pop() if kinds in ({Logical}, {values.Dates}) else np.asarray


@BASE.add("ifelse", "np.where")
def ifelse(test: Vector, yes: Vector, no: Vector) -> Vector:
    condition = numbers(test)
    branches = [x if length(x) == 1 else values.recycle(x, len(condition)) for x in (yes, no)]
    (first, second), to_vector = _to_common_type(branches)
    return to_vector(np.where(np.isnan(condition), np.nan, np.where(condition != 0, first, second)))


@BASE.add("c", rowwise=False)
def combine(*parts: Vector | None) -> Vector | None:
    arrays, to_vector = _to_common_type([x for x in parts if x is not None])
    checked_length(sum(map(len, arrays)))
    return to_vector(np.concatenate(arrays)) if arrays else None


@BASE.add("paste")
def paste(first: Vector, *more: Vector, sep: Any = None) -> Factor:
    separator = " " if sep is None else values.labels(sep)[0]
    joined, *others = (values.with_missing_level(as_factor(x)) for x in (first, *more))
    for other in others:
        joined = cross_factors(joined, other, separator)
        joined = joined.relevel(joined.used())
    return values.as_text(joined)


BASE.add("paste0")(lambda *xs: paste(*xs, sep=values.from_python("")))


def cbind(names: list[str], vectors: list[Vector]) -> Matrix:
    """Vectors side by side. The evaluator supplies the names, since R takes them from the text of the call."""
    if not vectors:
        raise FormulaBenchError("cbind() needs at least one column.")
    count = max(map(length, recycle_all(*vectors)))
    full = [_codes_as_numbers(values.recycle(x, count)) for x in vectors]
    parts = [
        x if isinstance(x, Matrix) else Matrix((numbers(x),), (name,)) for name, x in zip(names, full, strict=True)
    ]
    return Matrix(sum((part.columns for part in parts), ()), sum((part.names for part in parts), ()))
