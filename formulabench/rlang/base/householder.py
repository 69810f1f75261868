"""`qr` and its relatives. R's keeps its reflections in a form of its own, and moves only aliased columns."""

from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError
from formulabench.rlang.base.matrices import diag
from formulabench.rlang.calls import binder, method
from formulabench.rlang.coercion import as_matrix, numeric_matrix
from formulabench.rlang.conversion import to_r
from formulabench.rlang.indexing import dropped, pick
from formulabench.rlang.limits import checked_length
from formulabench.rlang.values import length, number
from formulabench.rlang.vectors import Array, Double, List, Vector, from_array, is_matrix

bind = binder("Matrices")


def _reflect(v: Array, block: Array) -> None:
    block -= np.outer(v, v @ block / v[0])


@bind("qr", "x tol !LAPACK")
def qr(x: Any, tol: float = 1e-7) -> List:
    a = numeric_matrix(x := as_matrix(x)).copy()
    if not np.isfinite(a).all():
        raise FormulaBenchError("qr() needs finite numbers.")
    rows, rank = a.shape
    sizes, pivot, leading = np.linalg.norm(a, axis=0), np.arange(rank), np.zeros(rank)
    for k in range(min(a.shape)):
        while k < rank and np.linalg.norm(a[k:, k]) < tol * (sizes[pivot[k]] or 1):
            a[:, k:], pivot[k:], rank = np.roll(a[:, k:], -1, 1), np.roll(pivot[k:], -1), rank - 1
        leading[k] = size = np.linalg.norm(v := a[k:, k])
        if k < rows - 1 and size:
            v /= (size := size if v[0] >= 0 else -size)
            v[0] += 1
            _reflect(v, a[k:, k + 1 :])
            leading[k], v[0] = v[0], -size
    names = [x.dimnames[0], x.dimnames[1] and pick(x.dimnames[1], pivot)]
    parts = {"qr": from_array(a, names), "rank": min(rank, rows), "qraux": leading, "pivot": pivot + 1}
    return to_r(parts).having({"class": ("qr",)})


def _rotated(decomposition: List, y: Array, transpose: bool) -> Array:
    """Q or its transpose, times `y`."""
    a, leading, y = decomposition.get("qr").array, decomposition.get("qraux").values, y.copy()
    if len(y) != len(a):
        raise FormulaBenchError(f"y has {len(y):,} rows, and the decomposition has {len(a):,}.")
    for k in range(min(_rank(decomposition), len(a) - 1))[:: 1 if transpose else -1]:
        _reflect(np.append(leading[k], a[k + 1 :, k]), y[k:])
    return y


def _rank(decomposition: List) -> int:
    return int(number(decomposition.get("rank")))


def _like(values: Array, y: Vector) -> Double:
    return Double(values.ravel("F"), y.attributes)


bind("qr.qy")(lambda qr, y: _like(_rotated(qr, numeric_matrix(y), False), y))
bind("qr.qty")(lambda qr, y: _like(_rotated(qr, numeric_matrix(y), True), y))


def _projected(qr: List, y: Vector, inside: bool) -> Double:
    kept = (np.arange(length(y)) < _rank(qr)) == inside
    return _like(_rotated(qr, _rotated(qr, numeric_matrix(y), True) * kept[:, None], False), y)


bind("qr.fitted")(lambda qr, y: _projected(qr, y, True))
bind("qr.resid")(lambda qr, y: _projected(qr, y, False))


@bind("qr.Q")
def q_factor(qr: List, complete: bool = False) -> Array:
    rows, columns = qr.get("qr").dim
    checked_length(rows * (count := rows if complete else min(rows, columns)))
    return _rotated(qr, np.eye(rows, count), False)


@bind("qr.R")
def r_factor(qr: List, complete: bool = False) -> Double:
    packed = qr.get("qr")
    (rows, columns), upper = packed.dimnames, np.triu(packed.array[: None if complete else packed.dim[1]])
    return from_array(upper, [rows and rows.at(slice(len(upper))), columns])


@bind("qr.coef")
def coefficients(qr: List, y: Any) -> Double:
    from scipy.linalg import solve_triangular

    packed, rank, pivot = qr.get("qr"), _rank(qr), qr.get("pivot").values.astype(int) - 1
    found = np.full((len(pivot), (right := numeric_matrix(y)).shape[1]), np.nan)
    found[pivot[:rank]] = solve_triangular(
        packed.array[:rank, :rank], _rotated(qr, right, True)[:rank], check_finite=False
    )
    names = packed.dimnames[1] and pick(packed.dimnames[1], np.argsort(pivot))
    return from_array(found, [names, y.dimnames[1]]) if is_matrix(y) else Double(found.ravel()).named(names)


@method("solve", "qr")
@bind("qr.solve")
def solve(a: Any, b: Any = None, tol: float = 1e-7) -> Double:
    a = a if "qr" in a.attributes.get("class", ()) else qr(a, tol)
    if _rank(a) < a.get("qr").dim[1]:
        raise FormulaBenchError("The matrix is singular.")
    return coefficients(a, diag(nrow=length(a.get("qr"))) if b is None else b)


@bind("ginv", "X tol")
def ginv(X: Any, tol: float = float(np.finfo(float).eps) ** 0.5) -> Array:
    return np.linalg.pinv(numeric_matrix(X), tol)


@bind("lm.fit", "x y !offset !method tol")
def least_squares(x: Any, y: Any, tol: float = 1e-7) -> dict[str, Any]:
    if not is_matrix(x):
        raise FormulaBenchError("lm.fit() needs x as a matrix.")
    named = x.shaped(x.dim, [x.dimnames[0], x.dimnames[1] or [f"x{k + 1}" for k in range(x.dim[1])]])
    parts, y = qr(named, tol), dropped(y)
    return {
        "coefficients": coefficients(parts, y),
        "residuals": _projected(parts, y, False),
        "effects": _like(_rotated(parts, numeric_matrix(y), True), y).having({"names": None}),
        "rank": _rank(parts),
        "fitted.values": _projected(parts, y, True),
        "assign": x.attributes.get("assign"),
        "qr": parts,
        "df.residual": x.dim[0] - _rank(parts),
    }
