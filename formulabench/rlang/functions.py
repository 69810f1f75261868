"""The row-wise functions of base R, which formulas and scripts share."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from formulabench.errors import FormulaBenchError
from formulabench.rlang import joining, sequences, values  # noqa: F401  (importing them registers their functions)
from formulabench.rlang.calls import BASE as BASE
from formulabench.rlang.coercion import as_character, as_numeric, coerce, combine, unified
from formulabench.rlang.environments import Arguments
from formulabench.rlang.indexing import subset
from formulabench.rlang.limits import check_text
from formulabench.rlang.operators import SHAPE, as_date, by_column, elementwise, shared_attributes, whole_if
from formulabench.rlang.values import as_factor, cells, check_recycling, truth_values, vector
from formulabench.rlang.vectors import (
    Array,
    Dates,
    Double,
    Factor,
    Integer,
    List,
    Logical,
    coded_text,
    is_factor,
    is_frame,
    text,
)

bind = BASE.binder("Mathematics")


def _special(name: str) -> Callable[..., Array]:
    def apply(*arrays: Array) -> Array:
        from scipy import special

        return getattr(special, name)(*arrays)

    return apply


_MATHS: dict[str, Callable[[Array], Array]] = {
    **{name: getattr(np, name) for name in "sqrt exp expm1 log2 log10 log1p floor trunc sign".split()},  # noqa: SIM905
    **{name: getattr(np, name) for name in "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh".split()},  # noqa: SIM905
    "ceiling": np.ceil,
    "gamma": _special("gamma"),
    "lgamma": _special("gammaln"),
    "digamma": _special("digamma"),
    "trigamma": lambda x: _special("polygamma")(1, x),
    "factorial": lambda x: _special("gamma")(x + 1),
    "lfactorial": lambda x: _special("gammaln")(x + 1),
    "plogis": _special("expit"),
    "qlogis": _special("logit"),
    "pnorm": _special("ndtr"),
    "qnorm": _special("ndtri"),
}


def _add_maths(function: Callable[[Array], Array], names: str) -> None:
    bind(names)(lambda x: elementwise(function, x))


for _name, _function in _MATHS.items():
    _add_maths(_function, f"{_name} np.{_name}" if hasattr(np, _name) else _name)
_add_maths(np.square, "np.square")
bind("abs np.abs")(lambda x: whole_if(elementwise(np.abs, x), x))
bind("np.power")(lambda x, y: elementwise(np.power, x, y))
bind("atan2")(lambda y, x: elementwise(np.arctan2, y, x))
bind("beta")(lambda a, b: elementwise(_special("beta"), a, b))
bind("lbeta")(lambda a, b: elementwise(_special("betaln"), a, b))
bind("lchoose")(lambda n, k: elementwise(lambda n, k: -np.log1p(n) - _special("betaln")(n - k + 1, k + 1), n, k))
bind("xor")(lambda x, y: elementwise(lambda a, b: np.abs(truth_values(a) - truth_values(b)), x, y, kind=Logical))


@bind("choose")
def choose(n: Any, k: Any) -> Any:
    def count(n: Array, k: Array) -> Array:
        k = np.round(k)
        found = np.where(n < 0, (-1) ** k * _special("binom")(k - n - 1, k), _special("binom")(n, k))
        return np.where(k < 0, 0, np.where(n % 1 == 0, np.round(found), found))

    return elementwise(count, n, k)


@bind("log logb np.log")
def log(x: Any, base: float | None = None) -> Any:
    if base is None:
        return elementwise(np.log, x)
    return elementwise({2.0: np.log2, 10.0: np.log10}.get(base) or (lambda v: np.log(v) / np.log(base)), x)


@bind("round np.round")
def round_(x: Any, digits: Any = 0) -> Any:
    """Round to the nearer candidate as a double, with ties to even. So 0.15 gives 0.1, unlike in NumPy."""
    if (places := cells(digits)).size == 1:
        return elementwise(lambda v: _rounded(v, places[0]), x)

    def each(v: Array, decimals: Array) -> Array:
        v, decimals = np.broadcast_arrays(v, decimals)
        out = np.full(len(v), np.nan)
        for count in np.unique(decimals):
            out[decimals == count] = _rounded(v[decimals == count], count)
        return out

    return elementwise(each, x, digits)


def _rounded(v: Array, digits: float) -> Array:
    if digits != digits:
        return v * np.nan
    if (decimals := int(min(max(digits, -300), 300))) <= 0:
        return v.round(decimals)
    scale = 10.0**decimals
    down, up = np.floor(v * scale), np.ceil(v * scale)
    below, above = v - down / scale, up / scale - v
    chosen = np.where((below < above) | ((below == above) & (down % 2 == 0)), down, up)
    return np.where(np.abs(chosen) < 2**53, chosen / scale, v)  # past that, there is nothing to round


@bind("signif")
def signif(x: Any, digits: int = 6) -> Any:
    form = f".{min(max(digits, 1), 22) - 1}e"
    return elementwise(lambda part: np.array([float(format(v, form)) for v in part.tolist()]), x)


def _parallel(function: np.ufunc, first: Any, more: tuple[Any, ...]) -> Any:
    found = functools.reduce(functools.partial(elementwise, function), more, first)
    kind = Dates if isinstance(first, Dates) else type(found)
    return whole_if(kind(found.values, shared_attributes([first], found.size)), first, *more)


@bind("pmin np.minimum")
def pmin(first: Any, *more: Any, na_rm: bool = False) -> Any:
    return _parallel(np.fmin if na_rm else np.minimum, first, more)


@bind("pmax np.maximum")
def pmax(first: Any, *more: Any, na_rm: bool = False) -> Any:
    return _parallel(np.fmax if na_rm else np.maximum, first, more)


bind = BASE.binder("Vectors and lists")
bind("I offset identity as.vector as.matrix")(lambda x: x)
bind("as.logical")(lambda x: coerce(x, "logical"))
bind("as.character")(lambda x: as_character(as_factor(x) if type(x) is Double else x))
bind("as.Date")(as_date)
bind("c", "... recursive use.names", rowwise=False)(
    lambda dots, recursive=False, use_names=True: combine(dots, values.flag(recursive), values.flag(use_names))
)


@bind("[", rowwise=False, gaps=True)
def _index(x: Any, *indices: Any) -> Any:
    """In a formula a matrix stays one, even if new data has a single row."""
    if values.is_matrix(found := subset(x, indices, drop=False)) and not found.dim[1]:
        raise FormulaBenchError("The index picks no column.")
    return found


def cell_test(test: Callable[[Any], Array]) -> Callable[[Any], Any]:
    def run(x: Any) -> Any:
        if is_frame(x):
            return by_column(run, [x])
        x = Logical(np.zeros(0)) if x is None else vector(x)
        return Logical(test(x).astype(float), shared_attributes([x], x.size, SHAPE))

    return run


bind("is.na")(cell_test(values.gaps))
bind("is.finite")(cell_test(lambda x: np.isfinite(as_numeric(x)) if x.type != "character" else np.zeros(x.size)))


@bind("complete.cases")
def complete_cases(*parts: Any) -> Logical:
    columns = [column for x in parts for column in (x.values if isinstance(x, List) else [x])]
    return Logical(1.0 - np.logical_or.reduce([values.missing(column) for column in columns]))


@bind("findInterval")
def find_interval(x: Array, vec: Array) -> Integer:
    return Integer(np.digitize(x, vec) + np.where(np.isnan(x), np.nan, 0))


@bind("ifelse np.where")
def ifelse(test: Any, yes: Any, no: Any) -> Any:
    """A factor gives its labels, since its codes would depend on which levels the rows happen to have."""
    condition = coerce(test, "logical").values
    branches = [as_character(x) if is_factor(x) else vector(x) for x in (yes, no)]
    (first, second), model = unified(branches)
    first, second = (x if len(x) in (1, len(condition)) else np.resize(x, len(condition)) for x in (first, second))
    for x in branches:
        check_recycling(min(x.size, len(condition)), len(condition))
    chosen = np.where(condition != 0, first, second)
    chosen[np.isnan(condition)] = model.gap
    return model.like(chosen, shared_attributes([test], len(condition), SHAPE))


@BASE.binder("Text")("paste", "... sep collapse")
def paste(dots: Arguments, sep: str = " ", collapse: str | None = None) -> Factor:
    parts = [as_character(x) for _, x in dots]
    count = max((part.size for part in parts), default=0)
    parts = [part if part.size else text([""]) for part in parts]
    rows = np.zeros(count, np.intp)
    for part in parts if count > 1 else ():  # each combination is spelled once, so text stays as cheap as its codes
        rows = pd.factorize(rows * (len(part.levels) + 1) + np.resize(part.codes, count))[0]
    example = np.zeros(rows.max(initial=-1) + 1, np.intp)
    example[rows] = np.arange(count)
    check_text(sum(max(map(len, part.levels), default=2) + len(sep) for part in parts), len(example))
    words = [part.at(example % part.size).labels() for part in parts]
    joined = coded_text(rows, [sep.join(each) for each in zip(*words, strict=True)])
    if collapse is None:
        return joined
    check_text(sum(len(label) + len(collapse) for label in joined.labels()))
    return text([collapse.join(joined.labels())])


@BASE.binder("Text")("paste0", "... collapse")
def paste0(dots: Arguments, collapse: str | None = None) -> Factor:
    return paste(dots, "", collapse)
