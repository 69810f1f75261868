"""Numeric transforms that are learned from the data: scaling, orthogonal polynomials and splines."""

import functools
import itertools
import math
import operator
from typing import Any

import numpy as np

from formulabench.design.learners import (
    FROZEN,
    LEARNERS,
    DataArgument,
    Learned,
    finite_range,
    moments,
    numeric_values,
    over,
    whole_column,
)
from formulabench.engine.r_factor import householder, merge
from formulabench.errors import FormulaBenchError
from formulabench.rlang.values import Array, Logical, Vector, flag, is_matrix, length, matrix, number, numbers, whole

MAX_DEGREE = 50
MAX_BASIS = 1_000  # columns of one spline or one polym()


@LEARNERS.add("scale")
def scale(x: Any, center: Any = True, scale: Any = True) -> Learned:
    count = over(x, lambda part: part.dim[1] if is_matrix(part) else 0)[0]
    found = [moments(x, column=j) for j in range(count)] or [moments(x)]

    def resolve(option: Any, learned: list[float], neutral: float) -> Array:
        if isinstance(option, bool | Logical):
            return np.array(learned) if flag(option) else np.full(len(found), neutral)
        return np.broadcast_to(numbers(option), len(found))

    centres = resolve(center, [m.mean for m in found], 0)
    squares = [
        (m.squares + m.size * (m.mean - c) ** 2) / max(m.size - 1, 1) for m, c in zip(found, centres, strict=True)
    ]
    return Learned(".scale", [x], {"center": centres, "scale": resolve(scale, list(np.sqrt(squares)), 1)})


LEARNERS.add("center")(lambda x: scale(x, scale=False))  # this and standardize, which divides by n, are patsy's
LEARNERS.add("standardize")(lambda x: scale(x, scale=math.sqrt((m := moments(x)).squares / m.size)))


@FROZEN.add(".scale")
def _scale(x: Vector, center: Array, scale: Array) -> Vector | Array:
    if not is_matrix(x):
        return (numbers(x) - center) / scale
    return matrix((x.array.T - center[:, None]) / scale[:, None], x.colnames)


@LEARNERS.add("poly")
def poly(x: Any, *more: Any, degree: Any = 1, raw: Any = False, simple: Any = False) -> Learned:
    if len(more) == 1 and not isinstance(more[0], DataArgument) and length(more[0]) == 1:
        degree, more = more[0], ()
    if more:
        return polym(x, *more, degree=degree, raw=raw)
    degree = whole(degree, 1, MAX_DEGREE)
    if flag(raw):
        return Learned(".powers", [x], {"degree": float(degree)})
    low, high = finite_range(x)
    centre, half_range = (low + high) / 2, (high - low) / 2 or 1.0

    def of_part(part: Vector) -> Array:
        return householder(np.polynomial.legendre.legvander((numeric_values(part) - centre) / half_range, degree))

    # The three-term recurrence of the data's own orthonormal polynomials, read off the R factor of Legendre's.
    r_factor = merge(over(x, of_part))
    diagonal, k = r_factor.diagonal(), np.arange(degree)
    if (np.abs(diagonal) <= 1e-11 * abs(diagonal[0])).any():
        raise FormulaBenchError(f"The degree, {degree}, must be less than the number of distinct values.")
    growth = (k + 1) / (2 * k + 1)
    shifts = np.diff(growth * r_factor.diagonal(1) / diagonal[:-1], prepend=0)
    norms = [abs(diagonal[0]), *(half_range * growth * np.abs(diagonal[1:] / diagonal[:-1]))]
    return Learned(".poly", [x], {"center": centre, "shifts": half_range * shifts, "norms": np.array(norms)})


@FROZEN.add(".poly")
def _poly(x: Vector, center: Array, shifts: Array, norms: Array) -> Vector:
    centred = numbers(x) - center
    columns, before, last = np.empty((len(shifts), len(centred))), 0.0, 1 / norms[0]
    for k, shift in enumerate(shifts):
        before, last = last, np.divide((centred - shift) * last - norms[k] * before, norms[k + 1], out=columns[k])
    return matrix(columns)


@FROZEN.add(".powers")
def _powers(x: Vector, degree: Any) -> Vector:
    columns = np.tile(numbers(x), (whole(degree, 1, MAX_DEGREE), 1))
    for before, column in itertools.pairwise(columns):
        column *= before
    return matrix(columns)


@LEARNERS.add("polym")
def polym(*xs: Any, degree: Any = 1, raw: Any = False) -> Learned:
    if (count := math.comb(len(xs) + whole(degree, 1, MAX_DEGREE), len(xs)) - 1) > MAX_BASIS:
        raise FormulaBenchError(f"This would make {count:,} columns, and the limit is {MAX_BASIS:,}. Lower the degree.")
    return Learned(".polym", [poly(x, degree=degree, raw=raw) for x in xs], {})


@FROZEN.add(".polym")
def _polym(*bases: Vector) -> Vector:
    degree = len(bases[0].columns)
    powers: list[tuple[int, ...]] = [()]
    for _ in bases:
        powers = [(*earlier, k) for k in range(degree + 1) for earlier in powers if sum(earlier) + k <= degree]
    columns = (
        functools.reduce(operator.mul, [basis.columns[k - 1] for basis, k in zip(bases, ks, strict=True) if k])
        for ks in powers[1:]
    )
    return matrix(columns, tuple(".".join(map(str, ks)) for ks in powers[1:]))


def _knots(x: Any, count: int, knots: Any, boundary: Any) -> dict[str, Array]:
    """The given knots, or else `count` of them at equally spaced quantiles."""
    ends = finite_range(x) if boundary is None else np.sort(numbers(boundary))
    if len(ends) != 2 or not ends[0] < ends[1]:
        raise FormulaBenchError("A spline needs two different boundary knots, so at least two distinct values.")
    if knots is not None or count <= 0:
        inner = np.sort(numbers(() if knots is None else knots))
        if len(inner) > MAX_BASIS or not ((inner >= ends[0]) & (inner <= ends[1])).all():
            raise FormulaBenchError(f"Give at most {MAX_BASIS:,} knots, all from {ends[0]:g} to {ends[1]:g}.")
        return {"knots": inner, "ends": ends}
    values = numeric_values(whole_column(x, "Placing knots at quantiles", "Give knots=c(...) in place of df."))
    inner = np.quantile(values[(values >= ends[0]) & (values <= ends[1])], np.arange(1, count + 1) / (count + 1))
    for end in ends:  # as in R, a quantile on the boundary moves an eighth of the way to the next knot
        if len(others := inner[inner != end]):
            inner[inner == end] += (others[np.abs(others - end).argmin()] - end) / 8
    return {"knots": inner, "ends": ends}


@LEARNERS.add("bs")
def bs(
    x: Any, df: Any = None, knots: Any = None, degree: Any = 3, intercept: Any = False, Boundary_knots: Any = None
) -> Learned:
    degree = whole(degree, 1, MAX_DEGREE)
    count = 0 if df is None else whole(df, 0, MAX_BASIS) - degree - flag(intercept)
    state = _knots(x, count, knots, Boundary_knots)
    return Learned(".bs", [x], {**state, "degree": float(degree), "intercept": flag(intercept)})


@LEARNERS.add("ns")
def ns(x: Any, df: Any = None, knots: Any = None, intercept: Any = False, Boundary_knots: Any = None) -> Learned:
    count = 0 if df is None else whole(df, 0, MAX_BASIS) - 1 - flag(intercept)
    return Learned(".ns", [x], {**_knots(x, count, knots, Boundary_knots), "intercept": flag(intercept)})


def _b_splines(knots: Array | None, ends: Array, degree: int, intercept: bool) -> Any:
    from scipy.interpolate import BSpline

    all_knots = np.sort(np.concatenate([np.repeat(ends, degree + 1), () if knots is None else knots]))
    return BSpline(all_knots, np.eye(len(all_knots) - degree - 1)[:, not intercept :], degree)


def _columns(basis: Array) -> Vector:
    return matrix(np.ascontiguousarray(basis.T))


@FROZEN.add(".bs")
def _bs(x: Vector, knots: Array | None, ends: Array, degree: Any, intercept: Any) -> Vector:
    return _columns(_b_splines(knots, ends, int(number(degree)), flag(intercept))(numbers(x)))


@FROZEN.add(".ns")
def _ns(x: Vector, knots: Array | None, ends: Array, intercept: Any) -> Vector:
    """Natural cubic splines: zero second derivative at the boundary knots, and linear beyond them."""
    spline, values = _b_splines(knots, ends, 3, flag(intercept)), numbers(x)
    spline.c = np.ascontiguousarray(spline.c @ np.linalg.qr(spline(ends, 2).T, "complete")[0][:, 2:])
    inside = np.clip(values, *ends)
    basis, beyond = spline(inside), np.flatnonzero((values < ends[0]) | (values > ends[1]))
    basis[beyond] += (values - inside)[beyond, None] * spline(inside[beyond], 1)
    return _columns(basis)
