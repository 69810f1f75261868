"""Products, inverses and decompositions of matrices, by LAPACK as in R."""

from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError, one_of
from formulabench.rlang.calls import binder, method
from formulabench.rlang.coercion import as_matrix, numeric_matrix
from formulabench.rlang.conversion import to_r
from formulabench.rlang.joining import transposed
from formulabench.rlang.limits import Refusal, checked_length
from formulabench.rlang.values import vector
from formulabench.rlang.vectors import Array, Double, Vector, from_array, is_frame, is_matrix

bind = binder("Matrices")
_EPSILON = float(np.finfo(float).eps)


def _square(x: Any) -> Array:
    if (a := numeric_matrix(x)).shape[0] != a.shape[1] or not np.isfinite(a).all():
        raise FormulaBenchError(
            f"This needs a square matrix of finite numbers, and it is {a.shape[0]} by {a.shape[1]}."
        )
    return a


def _operand(x: Any, as_row: bool) -> Vector:
    if is_matrix(x) or is_frame(x):
        return as_matrix(x)
    return vector(x).bare().shaped((1, x.size) if as_row else (x.size, 1))


@bind("%*%")
def product(x: Any, y: Any) -> Double:
    """A vector is a row or a column, whichever makes the two conformable."""
    for x_as_row, y_as_row in ((True, False), (False, True), (True, True), (False, False)):
        a, b = _operand(x, x_as_row), _operand(y, y_as_row)
        if a.dim[1] == b.dim[0]:
            checked_length(a.dim[0] * b.dim[1])
            return from_array(numeric_matrix(a) @ numeric_matrix(b), [a.dimnames[0], b.dimnames[1]])
    raise FormulaBenchError(
        f"The matrices are non-conformable: {a.dim[0]} by {a.dim[1]}, and {b.dim[0]} by {b.dim[1]}."
    )


bind("crossprod")(lambda x, y=None: product(transposed(_operand(x, False)), y or x))
bind("tcrossprod")(lambda x, y=None: product(x, transposed(_operand(y or x, False))))
bind("det")(lambda x: np.linalg.det(_square(x)))


@bind("determinant")
def determinant(x: Any, logarithm: bool = True) -> Any:
    sign, size = np.linalg.slogdet(_square(x))
    modulus = to_r(size if logarithm else np.exp(size)).having({"logarithm": to_r(logarithm)})
    return to_r({"modulus": modulus, "sign": int(sign or 1)}).having({"class": ("det",)})


@bind("kronecker %x%")
def kronecker(X: Any, Y: Any) -> Double:
    checked_length(vector(X).size * vector(Y).size)
    return from_array(np.kron(numeric_matrix(X), numeric_matrix(Y)))


@bind("solve")
def solve(a: Any, b: Any = None, tol: float = _EPSILON) -> Any:
    from scipy.linalg import lapack

    square, (rows, columns) = _square(a), as_matrix(a).dimnames
    factors, pivots, zero_pivot = lapack.dgetrf(square)
    condition = 0.0 if zero_pivot else lapack.dgecon(factors, np.abs(square).sum(axis=0).max())[0]
    if zero_pivot or condition < tol:
        raise FormulaBenchError(f"The system is computationally singular: reciprocal condition number = {condition:g}.")
    if len(right := np.eye(len(square)) if b is None else numeric_matrix(b)) != len(square):
        raise FormulaBenchError(f"b has {len(right):,} rows, and a has {len(square):,}.")
    found = lapack.dgetrs(factors, pivots, right)[0]
    if b is None or is_matrix(b) or is_frame(b):
        return from_array(found, [columns, rows if b is None else as_matrix(b).dimnames[1]])
    return Double(found.ravel()).named(columns)


@bind("chol")
def chol(x: Any) -> Double:
    try:
        return from_array(np.linalg.cholesky(_square(x).T).T, as_matrix(x).dimnames)
    except np.linalg.LinAlgError:
        raise FormulaBenchError("The matrix is not positive definite.") from None


@bind("chol2inv")
def chol2inv(x: Any) -> Double:
    inverse = np.linalg.inv(np.triu(_square(x)))
    return from_array(inverse @ inverse.T)


def _triangular(a: Any, b: Any, upper: bool, transpose: bool) -> Any:
    from scipy.linalg import solve_triangular

    found = solve_triangular(_square(a), numeric_matrix(b), trans=int(transpose), lower=not upper)  # type: ignore[call-overload]
    return from_array(found) if is_matrix(b) else found.ravel()


@bind("backsolve", "r x !k upper.tri transpose")
def backsolve(r: Any, x: Any, upper_tri: bool = True, transpose: bool = False) -> Any:
    return _triangular(r, x, upper_tri, transpose)


@bind("forwardsolve", "l x !k upper.tri transpose")
def forwardsolve(l: Any, x: Any, upper_tri: bool = False, transpose: bool = False) -> Any:  # noqa: E741
    return _triangular(l, x, upper_tri, transpose)


@bind("isSymmetric")
def is_symmetric(object: Any) -> bool:
    a = numeric_matrix(object)
    return a.shape[0] == a.shape[1] and bool(np.abs(a - a.T).sum() <= 100 * _EPSILON * np.abs(a).sum())


@bind("eigen")
def eigen(x: Any, symmetric: bool | None = None, only_values: bool = False) -> Any:
    from scipy import linalg

    if is_symmetric(x) if symmetric is None else symmetric:
        values, vectors = linalg.eigh(_square(x), driver="evr")  # R's routine, and so its signs
        order = np.arange(len(values))[::-1]
    else:
        values, vectors = linalg.eig(_square(x))
        order = np.argsort(-np.abs(values), kind="stable")
    if np.iscomplex(values).any():
        raise Refusal("The eigenvalues are complex numbers, which are not supported.")
    found = to_r({"values": values.real[order], "vectors": None if only_values else vectors.real[:, order]})
    return found if only_values else found.having({"class": ("eigen",)})


@method("print", "eigen", "x ?...", silent=True)
def _print_eigen(session: Any, x: Vector) -> Vector:
    print("eigen() decomposition")
    session.show(x.having({"class": None}))
    return x


@bind("svd")
def svd(x: Any) -> Any:
    u, d, v = np.linalg.svd(numeric_matrix(x), full_matrices=False)
    return {"d": d, "u": u, "v": v.T}


@bind("norm")
def norm(x: Any, type: str = "O") -> Any:
    orders: dict[str, Any] = {"O": 1, "1": 1, "I": np.inf, "F": "fro", "E": "fro", "2": 2}
    a, kind = numeric_matrix(x), one_of("type", type[:1].upper(), [*orders, "M"])
    return np.abs(a).max() if kind == "M" else np.linalg.norm(a, orders[kind])
