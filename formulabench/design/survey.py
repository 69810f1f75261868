"""One pass over the data before a fit, to find the usable rows, their levels, and missing or infinite values."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from formulabench.design.factors import Levels
from formulabench.design.rows import Selection, all_finite, any_missing
from formulabench.design.source import Dataset
from formulabench.engine.threads import parallel
from formulabench.errors import FormulaBenchError
from formulabench.rlang import values
from formulabench.rlang.tree import Name, Node, names_in

Shape = Levels | tuple[str, ...]  # a factor's levels, or a numeric variable's column names
_THREADED_ROWS = 100_000


class Survey(NamedTuple):
    chosen: int  # rows in the subset
    complete: int  # of those, with no missing value
    weighted: int  # of those, with a weight above zero
    missing: Counter[Node]  # missing values, by expression
    undefined: Counter[Node]  # of those, the ones that the expression itself produced, as log(-1) does
    infinite: set[Node]
    shapes: dict[Node, Shape]


def survey(
    part: Dataset, exprs: Sequence[Node], shaped: Iterable[Node], subset: Node | None, weights: Node | None
) -> Survey:
    found = {expr: part.value(expr) for expr in shaped}
    checks = (parallel if part.count > _THREADED_ROWS else map)(lambda expr: all_finite(part, expr), exprs)
    non_finite = [expr for expr, finite in zip(exprs, checks, strict=True) if not finite]
    chosen = Selection(subset).rows(part)
    within = slice(None) if chosen is None else chosen
    missing: Counter[Node] = Counter()
    undefined: Counter[Node] = Counter()
    for expr in non_finite:
        if count := int((is_missing := values.missing(part.value(expr)))[within].sum()):
            missing[expr] = count
        if count and expr.children and "NA" not in (node.text for node in expr.walk()):
            undefined += Counter(
                {expr: int((is_missing & ~any_missing(part, map(Name, names_in(expr))))[within].sum())}
            )
    rows = Selection(subset, frozenset(missing)).rows(part)
    kept, count = (slice(None), part.count) if rows is None else (rows, len(rows))
    infinite = {expr for expr in non_finite if _infinite(part.value(expr), kept)}
    weighted = count
    if weights is not None:
        prior = values.numbers(part.value(weights))[kept]
        if (prior < 0).any():
            raise FormulaBenchError(f"Weights cannot be negative, and one is {prior.min():g}.", weights.span)
        weighted = int(np.count_nonzero(prior))
    shapes = {expr: _shape(value, rows) for expr, value in found.items()}
    in_subset = part.count if chosen is None else len(chosen)
    return Survey(in_subset, count, weighted, missing, undefined, infinite, shapes)


def _infinite(value: values.Vector, kept: slice | values.Array) -> bool:
    return not isinstance(value, values.Factor) and any(np.isinf(x)[kept].any() for x in values.columns_of(value))


def _shape(value: values.Vector, rows: values.Array | None) -> Shape:
    if isinstance(value, values.Logical):
        return Levels(("FALSE", "TRUE"), ("FALSE", "TRUE"), False, "logical")
    if isinstance(value, values.Factor):
        return Levels.of(value, rows)
    if not values.is_matrix(value) or value.dim[1] == 1:
        return ("",)
    return value.colnames if any(value.colnames) else tuple(str(j + 1) for j in range(value.dim[1]))


def combine(parts: Sequence[Survey]) -> Survey:
    """The survey of the whole from those of its parts."""
    if len(parts) == 1:
        return parts[0]
    shapes: dict[Node, Shape] = {}
    for expr in parts[0].shapes:
        seen = [part.shapes[expr] for part in parts if part.complete] or [parts[0].shapes[expr]]
        factors = [shape for shape in seen if isinstance(shape, Levels)]
        if 0 < len(factors) < len(seen):
            raise FormulaBenchError(f"{expr} is a number in some partitions and a factor in others.", expr.span)
        shapes[expr] = Levels.merged(factors) if factors else seen[0]
    chosen, complete, weighted, missing, undefined, infinite, _ = zip(*parts, strict=True)
    counts = sum(chosen), sum(complete), sum(weighted)
    return Survey(*counts, sum(missing, Counter()), sum(undefined, Counter()), set().union(*infinite), shapes)
