"""The frozen bases of smooth terms: row-wise functions of a smooth's variables. `kinds/additive` learns their state.

Saved models contain these names and their arguments, so renaming one changes the file format.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numpy as np

from formulabench.design.factors import encode_factor
from formulabench.design.learners import FROZEN, LEARNERS
from formulabench.engine.blocks import BLOCK_VALUES
from formulabench.engine.threads import parallel
from formulabench.errors import FormulaBenchError, Span
from formulabench.rlang.tree import Call, Node
from formulabench.rlang.values import (
    Array,
    Double,
    Factor,
    Vector,
    as_factor,
    columns_of,
    flag,
    labels,
    matrix,
    numbers,
)

SMOOTHS = ("s", "te", "ti")
_FEW_KNOTS = 64


def is_smooth(node: Node) -> bool:
    """False for a bound call of the user's own function of that name."""
    return isinstance(node, Call) and node.function in SMOOTHS and not node.target


def _misplaced(span: Span | None = None) -> FormulaBenchError:
    return FormulaBenchError(
        "s(), te() and ti() write smooths, which are terms of gam() and stand alone there, as in y ~ s(x) + z. "
        "In another model, use a spline such as ns(x, 4).",
        span,
    )


def refuse_smooths(exprs: Iterable[Node]) -> None:
    for node in (node for expr in exprs for node in expr.walk() if is_smooth(node)):
        raise _misplaced(node.span)


@LEARNERS.add(*SMOOTHS)
def _smooth(*x: Any, k: Any = None, fx: Any = None, bs: Any = None, by: Any = None, sp: Any = None) -> NoReturn:
    """A smooth has no value without its penalty. `gam` takes its own out of the plan before anything is frozen."""
    raise _misplaced()


@FROZEN.add(".inputs")
def _inputs(*variables: Vector) -> Double:
    """Stands for a smooth until its rows are known: it is missing or infinite wherever a variable is."""
    coded = ([np.where(x.codes < 0, np.nan, 0)] if isinstance(x, Factor) else columns_of(x) for x in variables)
    return matrix(column for columns in coded for column in columns)


def _by_blocks(work: Callable[[slice], Array], count: int, width: int, cost: int, threads: bool = True) -> Double:
    """`work` gives the transposed rows of a block, and takes `cost` numbers of memory for each."""
    out, size = np.empty((width, count)), max(1, BLOCK_VALUES // cost)

    @np.errstate(all="ignore")
    def fill(start: int) -> None:
        out[:, start : start + size] = work(slice(start, start + size))

    for _ in (parallel if threads else map)(fill, range(0, count, size)):
        pass
    return matrix(out)


def _count_below(knots: Array, x: Array) -> Array:
    """With few knots, comparing with all is ten times as fast as bisection."""
    if len(knots) > _FEW_KNOTS:
        return knots.searchsorted(x, "right")
    return (knots[:, None] <= x).sum(axis=0, dtype=np.int8).astype(np.intp)


@FROZEN.add(".cubic")
def _cubic(x: Vector, knots: Array, coefficients: Array, cyclic: Any = False) -> Double:
    """Piecewise cubics. Each piece has the coefficients of 1, t, t² and t³, with t measured from its left knot.

    There is a piece before the first knot, measured from that knot, and one after the last.
    """
    from scipy.sparse import csr_array

    values, pieces = numbers(x), coefficients.reshape(4 * (len(knots) + 1), -1)
    origins, indices = np.append(knots[0], knots), np.arange(len(pieces), dtype=np.int32).reshape(-1, 4)
    if flag(cyclic):
        values = knots[0] + (values - knots[0]) % (knots[-1] - knots[0])

    def of_block(rows: slice) -> Array:
        t = values[rows] - origins.take(piece := _count_below(knots, values[rows]))
        powers, starts = np.empty((len(t), 4)), np.arange(0, 4 * len(t) + 1, 4, dtype=np.int32)
        powers[:, 0], powers[:, 1], powers[:, 2], powers[:, 3] = 1, t, (square := t * t), square * t
        return (csr_array((powers.ravel(), indices.take(piece, 0).ravel(), starts), (len(t), len(pieces))) @ pieces).T

    # Its steps are so short that threads would only wait for each other.
    return _by_blocks(of_block, len(values), pieces.shape[1], 12 + pieces.shape[1], threads=False)


def thin_plate_kernel(points: Array, knots: Array) -> Array:
    """r² log(r) / 8π, where r is the distance in the plane from each point to each knot."""
    from scipy.spatial.distance import cdist

    squares = cdist(points, knots, "sqeuclidean")
    out = np.log(np.maximum(squares, np.finfo(float).tiny, out=squares))
    out *= squares
    out /= 16 * np.pi
    return out


@FROZEN.add(".thin.plate")
def _thin_plate(x: Vector, z: Vector, center: Array, knots: Array, coefficients: Array) -> Double:
    """There is a coefficient for each knot, and then for 1, x and z."""
    points, knots = np.column_stack([numbers(x), numbers(z)]) - center, knots.reshape(-1, 2)
    weights = coefficients.reshape(len(knots) + 3, -1)

    def of_block(rows: slice) -> Array:
        return (thin_plate_kernel(points[rows], knots) @ weights[:-3] + weights[-3] + points[rows] @ weights[-2:]).T

    return _by_blocks(of_block, len(points), weights.shape[1], 2 * len(knots))


@FROZEN.add(".indicators")
def _indicators(x: Vector, levels: Any, known: Any) -> Double:
    """A column for each of the `levels`. A level that is not `known` is an error."""
    codes = encode_factor(x, labels(known)).relevel(wanted := labels(levels)).codes
    blank = np.where(as_factor(x).codes < 0, np.nan, 0)
    return matrix(blank + (codes == code) for code in range(len(wanted)))


@FROZEN.add(".tensor")
def _tensor(*margins: Vector, combinations: Array | None = None) -> Double:
    """Every product of a column from each margin, the last varying fastest; or some combinations of those."""
    columns = [columns_of(margin) for margin in margins]
    width = int(np.prod([len(each) for each in columns]))
    mixing = None if combinations is None else combinations.reshape(width, -1)

    def of_block(rows: slice) -> Array:
        blocks = (np.array([column[rows] for column in each]) for each in columns)
        products = functools.reduce(lambda a, b: (a[:, None] * b).reshape(-1, b.shape[1]), blocks)
        return products if mixing is None else mixing.T @ products

    return _by_blocks(of_block, len(columns[0][0]), width if mixing is None else mixing.shape[1], width)
