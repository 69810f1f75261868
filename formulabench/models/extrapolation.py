"""The range that each numeric predictor had in the fit, and a warning of new rows that lie far outside it."""

import math

import numpy as np

from formulabench.design.learning import Design
from formulabench.design.recipe import Frame, Recipe
from formulabench.errors import listing, warn
from formulabench.rlang import values
from formulabench.rlang.tree import Name, Node, names_in

Ranges = dict[str, tuple[float, float]]
FAR = 0.5  # beyond either end, as a share of the range's width


def _numeric(frame: Frame, recipe: Recipe) -> dict[str, values.Vector]:
    """The numeric predictors, by name. A basis such as poly(x, 2) gives way to the columns that it is made from."""
    exprs: dict[str, Node] = {}
    for variable in (v for v in recipe.variables if v.levels is None):
        basis = len(variable.names) > 1
        exprs |= {name: Name(name) for name in names_in(variable.expr)} if basis else {variable.label: variable.expr}
    found = {name: frame.value(expr) for name, expr in exprs.items()}
    return {name: x for name, x in found.items() if not isinstance(x, values.Factor) and len(values.columns_of(x)) == 1}


def ranges_of(design: Design) -> Ranges:
    """Over the rows that have weight. It takes one pass."""
    recipe = design.recipe

    def of_part(frame: Frame) -> Ranges:
        weights, columns = frame.numbers(recipe.weights), _numeric(frame, recipe)
        used = {name: values.numbers(x)[slice(None) if weights is None else weights > 0] for name, x in columns.items()}
        return {name: (np.fmin.reduce(x), np.fmax.reduce(x)) for name, x in used.items() if len(x)}

    ranges: Ranges = {}
    for part in design.over(lambda frame: frame)(of_part):
        for name, ends in part.items():
            both = (*ends, *ranges.get(name, ()))
            ranges[name] = float(min(both)), float(max(both))
    return {name: (low, high) for name, (low, high) in ranges.items() if 0 < high - low < np.inf}


def rounded_outwards(low: float, high: float) -> tuple[float, float]:
    """To two digits of the width, so that a saved file does not give away the extreme rows."""
    digits = 1 - math.floor(math.log10(high - low))
    step = 10.0**-digits
    return round(math.floor(low / step) * step, digits), round(math.ceil(high / step) * step, digits)


def warn_if_far(frame: Frame, recipe: Recipe, ranges: Ranges) -> None:
    far, named = np.zeros(frame.count, bool), []
    for name, x in _numeric(frame, recipe).items() if ranges else ():
        low, high = ranges.get(name, (-np.inf, np.inf))
        reach, new = FAR * (high - low), values.numbers(x)
        if (outside := (new < low - reach) | (new > high + reach)).any():
            far |= outside
            dates = isinstance(x, values.Dates)
            ends = (str(np.datetime64(int(end), "D")) if dates else f"{end:.5g}" for end in (low, high))
            named.append(f"{name} ({' to '.join(ends)})")
    if named:
        warn(
            f"{far.sum():,} of the new rows {'lies' if far.sum() == 1 else 'lie'} far outside the fitted range of "
            f"{listing(named, 4)}, where the model may not hold. Check the units and the values."
        )
