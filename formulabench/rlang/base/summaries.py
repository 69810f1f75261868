"""Sums, extremes and tests over whole vectors, and over the rows or columns of a matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np

from formulabench.errors import FormulaBenchError
from formulabench.rlang.calls import binder
from formulabench.rlang.coercion import as_matrix, combine, numeric_matrix, sort_keys
from formulabench.rlang.environments import Arguments
from formulabench.rlang.indexing import pick
from formulabench.rlang.operators import elementwise, whole_if
from formulabench.rlang.values import cells, flag, gaps, truth_values
from formulabench.rlang.vectors import NAN, Array, Double, Factor, Integer, Logical, Vector, is_factor, is_frame, is_nan

bind = binder("Mathematics")


def _pooled(dots: Arguments, na_rm: bool) -> Any:
    """The values of all the arguments in one vector."""
    parts = [as_matrix(x) if is_frame(x) else x for _, x in dots if x is not None]
    x = parts[0] if len(parts) == 1 else combine([(None, x) for x in parts], use_names=False) or Logical(np.zeros(0))
    return x.at(~gaps(x)) if na_rm and isinstance(x, Vector) else x


def _reduced(function: Callable[[Array], Any], x: Any) -> Any:
    """One number. It is NA if any value is, and otherwise NaN if it is undefined."""
    values = cells(x)
    if (result := float(function(values))) == result:
        return Double(np.array([result]))
    return Double(np.array([np.nan if (np.isnan(values) & ~is_nan(values)).any() else NAN]))


@bind("sum", "... na.rm")
def sum_(dots: Arguments, na_rm: bool = False) -> Any:
    return whole_if(_reduced(np.add.reduce, x := _pooled(dots, na_rm)), x)


@bind("prod", "... na.rm")
def prod(dots: Arguments, na_rm: bool = False) -> Any:
    return _reduced(np.multiply.reduce, _pooled(dots, na_rm))


def _extreme(x: Any, sign: int) -> Any:
    if is_factor(x) and not x.ordered:
        raise FormulaBenchError("A factor without an order has no least or greatest value.")
    if isinstance(x, Factor) and x.size:
        keys = sign * sort_keys(x)
        return pick(x, np.array([-1 if np.isnan(keys).any() else keys.argmax()]))
    found = _reduced(lambda values: values.max(initial=-np.inf) if sign > 0 else values.min(initial=np.inf), x)
    return found if not x.size else (Integer if isinstance(x, Logical) else type(x))(found.values)


bind("max", "... na.rm")(lambda dots, na_rm=False: _extreme(_pooled(dots, flag(na_rm)), 1))
bind("min", "... na.rm")(lambda dots, na_rm=False: _extreme(_pooled(dots, flag(na_rm)), -1))


@bind("range", "... na.rm finite")
def range_(dots: Arguments, na_rm: bool = False, finite: bool = False) -> Any:
    x = _pooled(dots, na_rm or finite)
    x = x.at(np.isfinite(x.values)) if finite else x
    return combine([(None, _extreme(x, -1)), (None, _extreme(x, 1))])


def _decided(decisive: float) -> Callable[..., Logical]:
    def run(dots: Arguments, na_rm: bool = False) -> Logical:
        values = truth_values(_pooled(dots, na_rm))
        undecided = np.nan if np.isnan(values).any() else 1 - decisive
        return Logical(np.array([decisive if (values == decisive).any() else undecided]))

    return run


bind("any", "... na.rm")(_decided(1.0))
bind("all", "... na.rm")(_decided(0.0))


def _margin(axis: int, mean: bool) -> Callable[..., Any]:
    def run(x: Any, na_rm: bool = False) -> Any:
        if len((x := as_matrix(x) if is_frame(x) else x).dim) != 2:
            raise FormulaBenchError("This needs a matrix or a data frame.")
        table = numeric_matrix(x)
        totals = (np.nansum if na_rm else np.sum)(table, axis=1 - axis)
        counts = (~np.isnan(table)).sum(axis=1 - axis) if na_rm else x.dim[1 - axis]
        return elementwise(np.divide, totals, counts if mean else 1).named(x.dimnames[axis])

    return run


bind = binder("Matrices")
bind("rowSums")(_margin(0, False))
bind("colSums")(_margin(1, False))
bind("rowMeans")(_margin(0, True))
bind("colMeans")(_margin(1, True))
