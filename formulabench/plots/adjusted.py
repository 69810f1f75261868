"""What `plot_fits` and `plot_contour` draw: each model's adjusted means along some predictors, and the rows."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulabench.collection.model_list import ModelList
from formulabench.design.recipe import Recipe
from formulabench.effects.columns import ancestors, free_inputs, inputs
from formulabench.effects.contrasts import back_transform
from formulabench.effects.counterfactuals import Counterfactual, Population, totals
from formulabench.effects.means import Grid, df_of_means, with_offset
from formulabench.effects.quantities import Quantities
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing, unknown
from formulabench.models.distributions import t_critical
from formulabench.models.fit import Fit
from formulabench.models.linear_predictor import LinearEstimate
from formulabench.models.prediction import new_rows
from formulabench.plots import style
from formulabench.plots.outcomes import notes_on, outcomes_of
from formulabench.plots.sampling import Sample
from formulabench.rlang import values
from formulabench.rlang.tree import Call, Name, Node, columns_in, shown


class Band(NamedTuple):
    """In the response's original units. Each array has an axis for each predictor shown."""

    centre: Array
    low: Array
    high: Array


class Adjusted:
    """One model's means, as `emmeans` gives them. With an `offset`, it replaces the model's."""

    def __init__(self, fit: Fit, offset: float | None, named: Iterable[str]) -> None:
        follows = offset is None and not _offset_columns(fit.recipe).keys().isdisjoint(named)
        self.fit, self.estimate = fit, fit.estimate if follows else with_offset(fit, offset)
        self.columns, self.scale = Population(fit).columns(), back_transform(fit)
        self.notes: dict[str, None] = {}
        self._by_rows = not len(fit.parameters) and self.estimate.error_variance is not None  # as a Gaussian process

    def _grid(self, along: list[str], at: Mapping[str, Any]) -> Grid:
        return Grid(self.fit, self.estimate.recipe, along, at, columns=self.columns)

    def _work(self, rows: Counterfactual, shares: Any) -> Array:
        """The totals; and before them, for a fit whose errors come from no coefficients, the mean error."""
        found = totals(self.estimate, rows, self.estimate.types[0], shares)
        errors = np.zeros(len(found))
        if self._by_rows:
            variances = self.estimate.variances(new_rows(self.estimate, rows, []))
            errors = shares @ np.sqrt(variances * self.fit.parameters.dispersion)
        return np.column_stack([errors, found[:, 0]])

    def _totals(self, along: list[str], at: dict[str, Any]) -> Array:
        """Factors that share no term add up, so each set is averaged alone, and the grid never crosses them."""
        recipe = self.estimate.recipe
        levels = {name: self.columns[name].levels for name in free_inputs(recipe, at) if name not in at}
        sets = _additive_sets(recipe) if isinstance(self.estimate, LinearEstimate) else []
        apart = [each for each in sets if each.isdisjoint(along) and any(len(levels.get(x, ())) > 1 for x in each)]
        first = {name: levels[name][:1] for each in apart for name in each if name in levels}
        found = self._grid(along, at | first).average(self._work, "equal")
        point = at | {name: at[name][:1] for name in along}

        def mean_over(names: set[str]) -> Array:
            held = {name: level for name, level in first.items() if name not in names}
            return self._grid([], point | held).average(self._work, "equal")

        self.notes |= dict.fromkeys(self._held(levels, {name: at[name] for name in at if name not in along}))
        return found + sum(mean_over(each) - mean_over(set()) for each in apart)

    def _held(self, levels: Mapping[str, list[Any]], at: Mapping[str, Any]) -> list[str]:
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
        own = {name: list(each) for name, each in along.items() if name in known}
        found = self._totals(list(own), {name: value for name, value in at.items() if name in known} | own)
        df = df_of_means(fit, fit.parameters)
        tests = Quantities(fit, fit.parameters, "adjusted means", pd.DataFrame(), (), found[:, 1:], df).tests
        centre, errors = tests["estimate"], found[:, 0] if self._by_rows else tests["std.error"]
        reach = np.full(len(centre), np.nan)
        if interval != "none":
            reach = t_critical(level, tests["df"]) * np.sqrt(errors**2 + (noise or 0) * (interval == "prediction"))
        remarks = {
            "Means that depend on an empty cell or an aliased coefficient are left out. Hold a factor with at=.": (
                np.isnan(centre).any()
            ),
            "There are no intervals.": interval != "none" and np.isnan(errors).all() and not np.isnan(centre).all(),
            "The intervals are for a row of weight 1.": interval == "prediction" and fit.recipe.weights,
        }
        self.notes |= {remark: None for remark, applies in remarks.items() if applies}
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
    for read in [*(columns_in(v.expr for v in term.variables) for term in recipe.terms), _offset_columns(recipe)]:
        names = set(read).union(*(ancestors(recipe, name) for name in read))
        sets = [*(each for each in sets if not each & names), names.union(*(each for each in sets if each & names))]
    return sets


def _is_logarithm(node: Node) -> bool:
    return isinstance(node, Call) and node.function.removeprefix("np.") in ("log", "log2", "log10")


def _exposure(offset: Node) -> str:
    if isinstance(offset, Call) and offset.function in ("offset", "("):
        return _exposure(offset.children[0])
    return shown(offset.children[0]).replace("`", "") if _is_logarithm(offset) else "exposure"


def _offset_columns(recipe: Recipe) -> dict[str, Node]:
    return columns_in([recipe.offset] if recipe.offset else [])


class Scene:
    """The rows of some models of one response, and their predictors."""

    def __init__(self, model_list: ModelList, validation: Any, at: Any, *named: str | None) -> None:
        if not isinstance(at := {} if at is None else at, Mapping):
            raise FormulaBenchError('at= takes a dict of values, such as {"x": 1}.')
        self.model_list, self.fits, self.at = model_list, model_list.fits, dict(at)
        self.outcomes = outcomes_of(model_list, validation)
        if len(responses := list(dict.fromkeys(each.response for each in self.outcomes.values()))) > 1:
            raise FormulaBenchError(f"The models have different responses: {listing(responses)}. Pick models of one.")
        self.response = responses[0]
        pool = pd.concat([each.own.data[:1] for each in self.outcomes.values()])
        for name in (*named, *at):
            if name is not None and name not in pool:
                raise unknown("predictor", name, pool.columns)
        variables = [variable for fit in self.fits.values() for variable in fit.recipe.variables]
        self.predictors, self.factors = list(pool), columns_in(v.expr for v in variables if v.levels)
        in_terms = columns_in(variable.expr for variable in variables)
        self.numeric = [x for x in pool if pool[x].dtype.kind in "fM" and x in in_terms and x not in self.factors]

    def spanning(self, **axes: str) -> None:
        """Settle what is drawn, and find the `rows` and the validation rows `held`, with a column for each axis."""
        names, own = list(axes.values()), [each.own for each in self.outcomes.values()]
        self.rows = _pooled(own, axes)
        held = _pooled((each.held for each in self.outcomes.values() if each.held), axes)
        self.held = self.rows[:0].copy() if held.empty else held
        if self.rows.empty:
            raise FormulaBenchError(f"No model has both {' and '.join(names)}. Name another predictor, or only one.")
        offset = self._show_rates(names)
        self.means = {name: Adjusted(fit, offset, [*names, *self.at]) for name, fit in self.fits.items()}

    def _show_rates(self, axes: list[str]) -> float | None:
        """If the models share an exposure, put the rows at one value of it, and give the offset there."""
        fit, *_ = fits = list(self.fits.values())
        offset, read = fit.recipe.offset, _offset_columns(fit.recipe)
        alike = all(each.recipe.offset == offset and back_transform(each).ratio == "ratio" for each in fits)
        given = {name: value for name, value in self.at.items() if name in read}
        if not (offset and read and alike) or read.keys() & set(axes) or 0 < len(given) < len(read):
            return None
        if given:
            columns = Population(fit).columns()
            vectors = {name: columns[name].vector(columns[name].read(value)) for name, value in given.items()}
            unit = values.numbers(Counterfactual(vectors, 1, fit.recipe).value(offset)).item()
            self.response += f" at {listing(f'{name} = {style.spelled(value)}' for name, value in given.items())}"
        else:
            unit, self.response = 0.0, f"{self.response} per unit of {_exposure(offset)}"
        for rows in (self.rows, self.held):
            rows["actual"] /= back_transform(fit).undo(rows["offset"].to_numpy(float) - unit)[0]
        return unit

    def is_logged(self, name: str) -> bool:
        """True if the models read a column only through its logarithm."""
        nodes = [node for fit in self.fits.values() for expr in fit.recipe.predictors for node in expr.walk()]
        logs = [node for node in nodes if _is_logarithm(node) and node.children[0] == Name(name)]
        return 0 < len(logs) == nodes.count(Name(name))

    def notes(self) -> list[str]:
        own = style.attributed({name: means.notes for name, means in self.means.items()})
        return [*own, *notes_on(self.model_list, self.outcomes.values())]


def _pooled(samples: Iterable[Sample], axes: Mapping[str, str]) -> pd.DataFrame:
    """The rows of those models that have the columns. A row that several have comes once."""
    frames = [
        sample.data[list(axes.values())]
        .set_axis(list(axes), axis=1)
        .join(sample.rows.reindex(columns=["label", "actual", "offset"]), how="inner")
        for sample in samples
        if set(axes.values()) <= set(sample.data)
    ]
    same = [*axes, "label", "actual"]
    frames = [
        each.assign(repeat=each.groupby(same, sort=False, dropna=False, observed=True).cumcount()) for each in frames
    ]
    return pd.concat(frames).drop_duplicates([*same, "repeat"]).copy() if frames else pd.DataFrame(columns=same)


def levels_of(column: pd.Series) -> pd.Index:
    return pd.Index(list(column.dropna().drop_duplicates().sort_values()))


def span(column: pd.Series, steps: int, log: bool) -> pd.Index:
    """Even steps over a column's range."""
    low, high = column.agg(["min", "max"])
    spaced = pd.date_range if column.dtype.kind == "M" else np.geomspace if log else np.linspace
    return pd.Index(spaced(low, high, steps)).unique()
