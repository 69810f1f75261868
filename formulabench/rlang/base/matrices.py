"""Making matrices and arrays, and rearranging them."""

import itertools
import math
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError
from formulabench.rlang.base.attributes import set_dimnames, shape
from formulabench.rlang.base.functionals import collected, simplified
from formulabench.rlang.base.types import as_vector, identical
from formulabench.rlang.calls import BASE, Callback, binder
from formulabench.rlang.coercion import as_matrix, sort_keys
from formulabench.rlang.environments import Arguments
from formulabench.rlang.frames import with_columns
from formulabench.rlang.indexing import pick
from formulabench.rlang.joining import transposed
from formulabench.rlang.limits import MAX_ENTRIES, MAX_LENGTH, checked_length
from formulabench.rlang.replacing import put
from formulabench.rlang.values import cells, check_recycling, number, vector
from formulabench.rlang.vectors import NA, Array, Double, Factor, Integer, List, Logical, Vector, is_frame, is_matrix

bind = binder("Matrices")


def _filled(data: Any, count: float) -> Vector:
    x = vector(as_vector(data))
    return pick(
        x, np.arange(checked_length(count, MAX_ENTRIES if isinstance(x, List) else MAX_LENGTH)) % max(1, x.size)
    )


@bind("matrix")
def matrix(
    data: Any = NA, nrow: int | None = None, ncol: int | None = None, byrow: bool = False, dimnames: Any = None
) -> Any:
    size = vector(data).size
    rows = checked_length(math.ceil(size / max(1, ncol or 1)) if nrow is None else nrow)
    columns = checked_length(math.ceil(size / max(1, rows)) if ncol is None else ncol)
    x = _filled(data, rows * columns)
    if size > 1 and x.size:
        check_recycling(size, x.size)
    return set_dimnames(transposed(x.shaped((columns, rows))) if byrow else x.shaped((rows, columns)), dimnames)


@bind("array")
def array(data: Any = NA, dim: Any = None, dimnames: Any = None) -> Any:
    counts = [vector(data).size] if dim is None else [checked_length(count) for count in cells(dim)]
    return set_dimnames(_filled(data, math.prod(counts)).shaped(counts), dimnames)


bind("t")(lambda x: transposed(as_matrix(x) if is_frame(x) else vector(x)))
bind("data.matrix")(lambda frame: as_matrix(with_columns(frame, _coded) if is_frame(frame) else frame))


def _coded(x: Vector) -> Vector:
    return Integer(sort_keys(x) + 1) if isinstance(x, Factor) else Integer(x.values) if isinstance(x, Logical) else x


@bind("aperm")
def aperm(a: Vector, perm: Any = None) -> Any:
    axes = list(range(len(a.dim)))[::-1] if perm is None else [int(k) - 1 for k in cells(perm)]
    out = a.like(a.array.transpose(axes).ravel("F"), a.attributes)
    return out.shaped([a.dim[k] for k in axes], [a.dimnames[k] for k in axes], a.titles and [a.titles[k] for k in axes])


def _diagonal(dim: tuple[int, ...]) -> Array:
    return np.arange(min(dim)) * (dim[0] + 1)


@bind("diag")
def diag(x: Any = None, nrow: int | None = None, ncol: int | None = None, names: bool = True) -> Any:
    if is_matrix(x) or is_frame(x):
        x = as_matrix(x)
        rows, columns = (own and own.at(slice(min(x.dim))) for own in x.dimnames)
        return x.at(_diagonal(x.dim)).named(rows if names and identical(rows, columns) else None)
    if x is not None and vector(x).size == 1 and nrow is None:
        x, nrow = None, int(number(x))
    values = vector(1.0 if x is None else x)
    dim = (height := values.size if nrow is None else nrow), height if ncol is None else ncol
    out = np.zeros(checked_length(checked_length(dim[0]) * checked_length(dim[1])))
    out[_diagonal(dim)] = np.resize(cells(values), min(dim))
    return values.like(out).shaped(dim)


bind("diag<-")(lambda x, value: put(x, [_diagonal(x.dim) + 1.0], value))


def _indices(x: Any) -> Array:
    if len(shape(x)) != 2:
        raise FormulaBenchError("This needs a matrix.")
    return np.indices(shape(x)) + 1


bind("row")(lambda x: _indices(x)[0])
bind("col")(lambda x: _indices(x)[1])
bind("upper.tri")(lambda x, diag=False: np.subtract(*_indices(x)) < number(diag))
bind("lower.tri")(lambda x, diag=False: np.subtract(*_indices(x)) > -number(diag))


@bind("outer %o%", "X Y FUN ~...")
def outer(X: Vector, Y: Vector, dots: Arguments, FUN: Callback | None = None) -> Any:
    places = np.arange(checked_length(X.size * Y.size))
    pair = X.at(places % max(1, X.size)), Y.at(places // max(1, X.size))
    found = FUN(*pair, dots=dots) if FUN else BASE["*"].run(*(Double(cells(x)) for x in pair))
    if vector(found).size != len(places):
        raise FormulaBenchError("In outer(), FUN must give a value for each pair. Vectorize() makes it do so.")
    names = [own for x in (X, Y) for own in (x.dimnames if x.dim else [x.names])]
    return found.bare().shaped([*(X.dim or [X.size]), *(Y.dim or [Y.size])], names)


@bind("sweep", "x MARGIN STATS FUN ?check.margin ~...")
def sweep(x: Any, MARGIN: int, STATS: Any, dots: Arguments, FUN: Callback | None = None) -> Any:
    dim = shape(x)
    check_recycling(vector(STATS).size, dim[MARGIN - 1])
    spread = STATS.at(np.indices(dim)[MARGIN - 1].ravel("F") % STATS.size).shaped(dim)
    return FUN(x, spread, dots=dots) if FUN else BASE["-"].run(x, spread)


@bind("combn", "x m FUN simplify ~...")
def combn(x: Any, m: int, dots: Arguments, FUN: Callback | None = None, simplify: bool = True) -> Any:
    if isinstance(x, Integer | Double) and x.size == 1:
        x = Integer(np.arange(1.0, checked_length(number(x)) + 1))
    if not 0 <= m <= x.size:
        raise FormulaBenchError(f"combn() cannot choose {m} of {x.size} values.")
    checked_length(math.comb(x.size, m) if min(m, x.size - m) < 100 else math.inf, MAX_ENTRIES)
    chosen = (pick(x, np.array(places, np.intp)) for places in itertools.combinations(range(x.size), m))
    results = collected(FUN(each, dots=dots) if FUN else each for each in chosen)
    if not simplify:
        return results
    found = simplified(results)
    return found if FUN or m > 1 else found.shaped((m, results.size))
