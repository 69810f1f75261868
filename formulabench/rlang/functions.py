"""The functions of base R that need no knowledge of the whole column. `design.functions` adds those that do."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError
from formulabench.rlang import values
from formulabench.rlang.calls import Functions
from formulabench.rlang.operators import SYNTAX, aligned, as_date, checked_length, colon, elementwise
from formulabench.rlang.values import Array, Factor, Logical, Matrix, Vector, as_factor, flag, length, number, numbers

BASE = Functions()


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
BASE.add("I", "offset", "as.vector")(lambda x: x)
BASE.add("np.power")(lambda x, y: elementwise(np.power, x, y))
BASE.add("atan2")(lambda y, x: elementwise(np.arctan2, y, x))
BASE.add("is.na")(lambda x: Logical(values.missing(x).astype(float)))
BASE.add("is.finite")(lambda x: Logical(np.isfinite(numbers(x)).astype(float)))
BASE.add("as.logical")(lambda x: Logical(np.sign(np.abs(numbers(x)))))
BASE.add("as.character")(lambda x: values.as_text(as_factor(x)))
BASE.add("as.Date")(as_date)
BASE.add("cumsum", rowwise=False)(lambda x: np.cumsum(numbers(x)))
BASE.add("rank", rowwise=False)(lambda x: pd.Series(numbers(x)).rank().to_numpy())
BASE.add("seq_along", rowwise=False)(lambda along_with: np.arange(1.0, length(along_with) + 1))
BASE.add("seq_len", rowwise=False)(lambda length_out: np.arange(1.0, checked_length(number(length_out)) + 1))
BASE.add("which", rowwise=False)(lambda x: np.flatnonzero(numbers(x) == 1) + 1.0)


@BASE.add("log", "np.log")
def log(x: Vector, base: Any = None) -> Vector:
    if base is None:
        return elementwise(np.log, x)
    exact = {2.0: np.log2, 10.0: np.log10}.get(number(base))
    return elementwise(exact or (lambda v: np.log(v) / np.log(number(base))), x)


@BASE.add("round", "np.round")
def round_(x: Vector, digits: Any = 0) -> Vector:
    return elementwise(lambda v: v.round(int(np.clip(number(digits), -300, 300))), x)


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


def _common(vectors: list[Vector]) -> tuple[list[Array], Callable[[Array], Vector]]:
    """Vectors as arrays of their highest type, and the way back from such an array."""
    if any(isinstance(x, Factor) for x in vectors):
        factors = [as_factor(x) for x in vectors]
        levels = tuple(dict.fromkeys(level for factor in factors for level in factor.used()))

        def back(codes: Array) -> Vector:
            return values.as_text(Factor(np.nan_to_num(codes, nan=-1).astype(np.intp), levels))

        return [factor.relevel(levels).codes for factor in factors], back
    kinds = {type(x) for x in vectors}
    return [numbers(x) for x in vectors], kinds.pop() if kinds in ({Logical}, {values.Dates}) else np.asarray


@BASE.add("ifelse", "np.where")
def ifelse(test: Vector, yes: Vector, no: Vector) -> Vector:
    condition = numbers(test)
    branches = [x if length(x) == 1 else values.recycle(x, len(condition)) for x in (yes, no)]
    (first, second), back = _common(branches)
    return back(np.where(np.isnan(condition), np.nan, np.where(condition != 0, first, second)))


@BASE.add("c", rowwise=False)
def combine(*parts: Vector | None) -> Vector | None:
    arrays, back = _common([x for x in parts if x is not None])
    checked_length(sum(map(len, arrays)))
    return back(np.concatenate(arrays)) if arrays else None


@BASE.add("seq", rowwise=False)
def seq(from_: Any = None, to: Any = None, by: Any = None, length_out: Any = None) -> Array:
    if to is None and by is None and length_out is None:
        return colon(1, from_ if length(from_) == 1 else length(from_))
    start, step = 1.0 if from_ is None else number(from_), 1.0 if by is None else number(by)
    if length_out is not None:
        count = checked_length(np.ceil(number(length_out)))
        if to is None:
            return start + step * np.arange(count)
        return np.linspace(number(to) - step * (count - 1) if from_ is None else start, number(to), count)
    if by is None:
        return colon(start, to)
    if step == 0 or (steps := (number(to) - start) / step) < 0:
        raise FormulaBenchError("In seq(), 'by' must lead from 'from' towards 'to'.")
    return start + step * np.arange(checked_length(steps + 1 + 1e-10))


@BASE.add("rep", rowwise=False)
def rep(x: Vector, times: Any = 1, length_out: Any = None, each: Any = 1) -> Vector:
    checked_length(length(x) * number(each))
    rows, counts = np.repeat(np.arange(length(x)), checked_length(number(each))), numbers(times)
    if length_out is not None and len(rows):
        return values.take(x, np.resize(rows, checked_length(number(length_out))))
    if len(counts) not in (1, len(rows)) or not (counts >= 0).all():
        raise FormulaBenchError("In rep(), 'times' must be one count, or one for each value.")
    checked_length(counts.sum() * (len(rows) if len(counts) == 1 else 1))
    whole = counts.astype(np.intp)
    return values.take(x, np.tile(rows, whole[0]) if len(counts) == 1 else np.repeat(rows, whole))


def cbind(names: list[str], vectors: list[Vector]) -> Matrix:
    """Vectors side by side. The evaluator supplies the names, since R takes them from the text of the call."""
    if not vectors:
        raise FormulaBenchError("cbind() needs at least one column.")
    count = max(map(length, aligned(*vectors)))
    full = [_codes_as_numbers(values.recycle(x, count)) for x in vectors]
    parts = [
        x if isinstance(x, Matrix) else Matrix((numbers(x),), (name,)) for name, x in zip(names, full, strict=True)
    ]
    return Matrix(sum((part.columns for part in parts), ()), sum((part.names for part in parts), ()))
