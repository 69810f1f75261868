"""A model's adjusted means along some predictors, with their band."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulabench.design.recipe import Recipe
from formulabench.effects.columns import ancestors, free_inputs, inputs
from formulabench.effects.contrasts import back_transform
from formulabench.effects.counterfactuals import Counterfactual, Population, totals
from formulabench.effects.means import Grid, df_of_means, with_offset
from formulabench.effects.quantities import Quantities
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing
from formulabench.models.distributions import t_critical
from formulabench.models.fit import Fit
from formulabench.models.linear_predictor import LinearEstimate
from formulabench.models.prediction import new_rows
from formulabench.plots import style
from formulabench.rlang.tree import Node, columns_in

_NOT_ESTIMABLE = "Means that depend on an empty cell or an aliased coefficient are left out. Hold a factor with at=."


class Band(NamedTuple):
    """In the response's original units. Each array has an axis for each predictor shown."""

    centre: Array
    low: Array
    high: Array


class Adjusted:
    """One model's means, as `emmeans` gives them. With an `offset`, it replaces the model's."""

    def __init__(self, fit: Fit, offset: float | None, named: Iterable[str]) -> None:
        follows = offset is None and not offset_columns(fit.recipe).keys().isdisjoint(named)
        self.fit, self.estimate = fit, fit.estimate if follows else with_offset(fit, offset)
        self.columns, self.scale = Population(fit).columns(), back_transform(fit)
        self.notes: dict[str, None] = {}
        uncounted = not len(fit.parameters) and self.estimate.error_variance is not None  # as a Gaussian process
        self._by_rows, self._of_new_rows = uncounted or bool(fit.recipe.random_groups), False

    def _grid(self, along: list[str], at: Mapping[str, Any]) -> Grid:
        return Grid(self.fit, self.estimate.recipe, along, at, columns=self.columns)

    def _errors_and_totals(self, rows: Counterfactual, shares: Any) -> Array:
        """The totals. Before them come any mean error that the coefficients do not give, and that between groups."""
        found = totals(self.estimate, rows, self.estimate.types[0], shares)
        (errors, between), fitted = np.zeros((2, len(found))), new_rows(self.estimate, rows, [])
        if self._by_rows:
            errors = shares @ np.sqrt(self.estimate.variances(fitted) * self.fit.parameters.dispersion)
        if self._of_new_rows:
            between = shares @ np.broadcast_to(self.estimate.between_variances(fitted), rows.count)
        return np.column_stack([errors, between, found[:, 0]])

    def _totals(self, along: list[str], at: dict[str, Any]) -> Array:
        """Factors that share no term add up, so each set is averaged alone, and the grid never crosses them."""
        recipe = self.estimate.recipe
        levels = {name: self.columns[name].levels for name in free_inputs(recipe, at) if name not in at}
        sets = _additive_sets(recipe) if isinstance(self.estimate, LinearEstimate) and not recipe.random_groups else []
        apart = [each for each in sets if each.isdisjoint(along) and any(len(levels.get(x, ())) > 1 for x in each)]
        first = {name: levels[name][:1] for each in apart for name in each if name in levels}
        found = self._grid(along, at | first).average(self._errors_and_totals, "equal")
        point = at | {name: at[name][:1] for name in along}

        def mean_over(names: set[str]) -> Array:
            held = {name: level for name, level in first.items() if name not in names}
            return self._grid([], point | held).average(self._errors_and_totals, "equal")

        self.notes |= dict.fromkeys(self._notes_on_others(levels, {name: at[name] for name in at if name not in along}))
        return found + sum(mean_over(each) - mean_over(set()) for each in apart)

    def _notes_on_others(self, levels: Mapping[str, list[Any]], at: Mapping[str, Any]) -> list[str]:
        averaged = [name for name, each in levels.items() if len(each) > 1]
        means = {name: self.columns[name].shown(each)[0] for name, each in levels.items() if len(each) == 1}
        held = [f"{name} = {style.spelled(value)}" for name, value in (means | dict(at)).items()]
        notes = [f"Averaged over the levels of {listing(averaged, 16)}."] if averaged else []
        notes += ["The intervals of such averages are conservative."] * bool(averaged and self._by_rows)
        return notes + ([f"Other predictors are held at {listing(held, 16)}."] if held else [])

    def band(
        self, along: Mapping[str, Any], at: Mapping[str, Any], interval: str = "none", level: float = 0.95
    ) -> Band:
        """At every combination of the distinct values `along`. It is flat along a predictor that the model lacks."""
        fit, known, noise = self.fit, inputs(self.estimate.recipe), self.estimate.error_variance
        if interval == "prediction" and noise is None:
            raise FormulaBenchError(
                "Prediction bands need a linear model or another with additive errors. Use "
                'interval="confidence", or fit rq() with a low and a high tau, such as 0.05 and 0.95.'
            )
        self._of_new_rows = interval == "prediction"
        own = {name: list(each) for name, each in along.items() if name in known}
        found = self._totals(list(own), {name: value for name, value in at.items() if name in known} | own)
        df = df_of_means(fit, fit.parameters)
        tests = Quantities(fit, fit.parameters, "adjusted means", pd.DataFrame(), (), found[:, 2:], df).tests
        centre, errors = tests["estimate"], found[:, 0] if self._by_rows else tests["std.error"]
        reach = np.full(len(centre), np.nan)
        if interval != "none":
            reach = t_critical(level, tests["df"]) * np.sqrt(errors**2 + found[:, 1] + (noise or 0) * self._of_new_rows)
        notes = [_NOT_ESTIMABLE] if np.isnan(centre).any() else []
        if interval != "none" and np.isnan(errors).all() and not np.isnan(centre).all():
            notes.append("There are no intervals.")
        if interval == "prediction" and fit.recipe.weights:
            notes.append("The intervals are for a row of weight 1.")
        self.notes |= dict.fromkeys(notes)
        shape = [len(each) if name in own else 1 for name, each in along.items()]
        with np.errstate(all="ignore"):
            middle, *ends = (
                np.broadcast_to(self.scale.undo(x)[0].reshape(shape, order="F"), list(map(len, along.values())))
                for x in (centre, centre - reach, centre + reach)
            )
        return Band(middle, np.minimum(*ends), np.maximum(*ends))


def _additive_sets(recipe: Recipe) -> list[set[str]]:
    """The columns, in the smallest sets such that no term reads two sets."""
    sets: list[set[str]] = []
    for read in [*(columns_in(v.expr for v in term.variables) for term in recipe.terms), offset_columns(recipe)]:
        names = set(read).union(*(ancestors(recipe, name) for name in read))
        sets = [*(each for each in sets if not each & names), names.union(*(each for each in sets if each & names))]
    return sets


def offset_columns(recipe: Recipe) -> dict[str, Node]:
    return columns_in([recipe.offset] if recipe.offset else [])
