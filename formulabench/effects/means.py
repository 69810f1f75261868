"""Adjusted means and slopes: predictions on a grid of the predictors, averaged over the factors that are not shown."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulabench.design.recipe import Frame, Recipe
from formulabench.effects.columns import Column, free_inputs
from formulabench.effects.contrasts import Means, back_transform, contrast, headings
from formulabench.effects.counterfactuals import Counterfactual, Population, group_sums, slopes, totals
from formulabench.effects.quantities import Quantities, for_each_model, spelled, unchanged
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, listing, one_of
from formulabench.inference.covariance import with_vcov
from formulabench.models.estimate import Estimate, observe
from formulabench.models.fit import Fit
from formulabench.models.parameters import Parameters
from formulabench.models.summaries import Printout
from formulabench.options import Names, checks_options, listed, real_number
from formulabench.rlang import values
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import Chain, Literal, Node, columns_in, names_in, shown

MAX_GRID, MAX_MEANS = 1_000_000, 10_000  # rows


class Specs(NamedTuple):
    primary: list[str]
    by: list[str]
    contrast: str | None


def read_specs(specs: Names, by: Names) -> Specs:
    """From "pairwise ~ a * b | c", or from names."""
    if not (isinstance(specs, str | Node) and "~" in str(specs)):
        return Specs([name for name in listed(specs) if name != "1"], listed(by), None)
    *left, right = (parse(specs) if isinstance(specs, str) else specs).children
    sides = right.children if isinstance(right, Chain) and right.operators[0] == "|" else [right]
    groups = list(dict.fromkeys([*names_in(*sides[1:]), *listed(by)]))
    return Specs([name for name in names_in(sides[0]) if name not in groups], groups, left[0].text if left else None)


class Grid:
    """Every combination of the factors' levels, with each covariate at its mean. The first column varies fastest."""

    def __init__(
        self,
        fit: Fit,
        recipe: Recipe,
        shown: list[str],
        at: Mapping[str, Any],
        slope: str | None = None,
        columns: Mapping[str, Column] | None = None,
    ) -> None:
        if not isinstance(at, Mapping):
            raise FormulaBenchError('at= takes a dict of values, such as {"x": [1, 2]}.')
        self.recipe, self.population, self.shown = recipe, Population(fit), shown
        free, self.columns = free_inputs(recipe, [*shown, *at, *listed(slope)]), columns or self.population.columns()
        self.levels = {
            name: list(dict.fromkeys(self.columns[name].read(at[name])))
            if name in at
            else self.columns[name].grid_levels
            for name in dict.fromkeys([*shown, *free])
        }
        if slope and slope not in (*at, *shown):
            self.levels[slope] = [self.columns[slope].mean]
        self.shape = [len(levels) for levels in self.levels.values()]
        self.size, self.count = math.prod(self.shape), math.prod(self.shape[: len(shown)])
        if self.size > MAX_GRID or self.count > MAX_MEANS:
            raise FormulaBenchError(
                f"The grid would have {self.size:,} rows for {self.count:,} means, and the limits are {MAX_GRID:,} and "
                f"{MAX_MEANS:,}. Hold some predictors with at=, or average over the data with avg_predictions()."
            )

    def _codes(self, count: int, names: Any) -> dict[str, Array]:
        return {name: np.arange(count) // math.prod(self.shape[:k]) % self.shape[k] for k, name in enumerate(names)}

    def labels(self) -> pd.DataFrame:
        codes = self._codes(self.count, self.shown)
        columns = {name: self.columns[name].shown(self.levels[name]).take(at) for name, at in codes.items()}
        return pd.DataFrame(columns, range(self.count))

    def _frequencies(self, names: list[str]) -> Array:
        """The weight of the fitted rows in each cell of some columns. A covariate's values all count alike."""
        counted = [name for name in names if self.columns[name].counts is not None or self.columns[name].distinct]
        levels, shape = self.levels, [len(self.levels[name]) if name in counted else 1 for name in names]

        def of_part(rows: Counterfactual, frame: Frame) -> Array:
            codes, out = np.zeros((len(names), rows.count), int), np.zeros(shape)
            for name in counted:
                codes[names.index(name)] = _positions(rows.vectors[name], levels[name])
            inside, weights = (codes >= 0).all(axis=0), observe(frame, rows.recipe).weights
            np.add.at(out, tuple(codes[:, inside]), 1 if weights is None else weights[inside])
            return out

        return np.broadcast_to(sum(self.population.each(of_part)), [len(levels[name]) for name in names])

    def weights(self, method: str) -> Array:
        """Of each row of the grid, within its mean."""
        method = one_of("weights", method, ["equal", "proportional", "outer", "cells", "flat"])
        if method == "equal" or self.size == self.count:
            return np.full(self.size, self.count / self.size)
        names = [
            name
            for name, levels in self.levels.items()
            if len(levels) > 1 or (name in self.shown and self.columns[name].counts is not None)
        ]
        cells, others = self._frequencies(names), tuple(i for i, name in enumerate(names) if name not in self.shown)

        def margin(*axes: int) -> Array:
            return cells.sum(axis=tuple(axis for axis in range(cells.ndim) if axis not in axes), keepdims=True)

        if method in ("proportional", "outer"):
            shares = margin(*others) if method == "proportional" else math.prod(map(margin, others))
            cells = np.broadcast_to(shares, cells.shape)
        cells = np.sign(cells) if method == "flat" else cells
        with np.errstate(invalid="ignore"):
            return np.ravel(cells / cells.sum(axis=others, keepdims=True), "F")

    def average(self, work: Callable[[Counterfactual, Any], Array], weights: str) -> Array:
        """The totals of `work`, with a row for each mean and outcome."""
        codes, shares = self._codes(self.size, self.levels), self.weights(weights)
        vectors = {name: values.take(self.columns[name].vector(self.levels[name]), at) for name, at in codes.items()}
        blocks = Counterfactual(vectors, self.size, self.recipe).blocks()
        found: Any = sum(work(rows, group_sums(at % self.count, self.count, shares[at])) for at, rows in blocks)
        return found.reshape(-1, found.shape[-1])

    def notes(self) -> list[str]:
        others = {name: levels for name, levels in self.levels.items() if name not in self.shown}
        averaged = [name for name, levels in others.items() if len(levels) > 1]
        held = pd.DataFrame({name: self.columns[name].shown(x) for name, x in others.items() if len(x) == 1})
        terms = [set(columns_in(v.expr for v in term.variables)) for term in self.recipe.terms]
        crossed = [name for name in averaged if any(name in term and term & set(self.shown) for term in terms)]
        notes = [f"Averaged over the levels of {listing(averaged)}."] if averaged else []
        notes += [f"The interaction with {listing(crossed)} may make such averages misleading."] if crossed else []
        return notes + [f"At {each}." for each in spelled(held)]


def _positions(vector: values.Vector, levels: list[Any]) -> Array:
    if isinstance(vector, values.Factor):
        return vector.relevel(levels).codes.astype(int)
    return pd.Index(levels).get_indexer(values.numbers(vector))


def with_offset(fit: Fit, offset: float | None) -> Estimate:
    """An offset in the formula follows its variables. One given as an option is held at its mean, as in R."""
    recipe = fit.recipe
    if offset is not None:
        real_number("offset", offset, np.isfinite, "a number, such as 0 for a rate")
    elif recipe.offset and not fit.design.plan.formula.offsets:
        offset = sum(fit.reduce(lambda rows: rows.observed.offset.sum())) / fit.design.count
    if offset is None or not recipe.offset:
        return fit.estimate
    return replace(fit.estimate, recipe=replace(recipe, offset=Literal(float(offset))))


def df_of_means(fit: Fit, parameters: Parameters) -> Callable[[Array], Any]:
    """emmeans takes the normal distribution for a GLM, unless its likelihood is a density, as a Gamma's is."""
    normal = parameters.asymptotic and (fit.discrete or not fit.likelihood)
    return (lambda _: np.inf) if normal else parameters.df_of


def _mean_of(fit: Fit, undone: bool) -> str:
    link, scale, _ = back_transform(fit)
    name = (shown(scale.base) if undone and not scale.plain else fit.recipe.response.label).replace("`", "")
    what = "probability" if fit.response in ("binomial", "categorical") else "mean"
    return f"Adjusted {what} of {name}" + f", on the {link.name} scale" * (not undone and link.name != "identity")


class MeansAndContrasts(Printout, dict[str, Any]):
    def __repr__(self) -> str:
        return "\n\n".join(f"${name}\n{table}" for name, table in self.items())


def _table(quantities: Quantities, specs: Specs, heading: str, ratio: str | None, adjust: str | None) -> Any:
    logarithmic = quantities.transform is unchanged and bool(back_transform(quantities.fit).ratio)
    quantities = replace(quantities, logarithmic=logarithmic, undone=quantities.transform is not unchanged)
    means = Means.showing(quantities, headings(quantities, heading, tests=False))
    means.within, means.as_ratios = tuple(specs.by), ratio
    if specs.contrast is None and adjust is not None:
        raise FormulaBenchError('adjust= is for contrasts. Give it to pairs(), or write "pairwise ~ a".')
    if specs.contrast is None:
        return means
    return MeansAndContrasts(emmeans=means, contrasts=contrast(means, specs.contrast, adjust=adjust))


def _on_grid(
    fit: Fit, specs: Specs, at: Any, weights: str, offset: float | None, slope: str | None = None
) -> tuple[Specs, pd.DataFrame, Array, list[str]]:
    """The labels, totals and notes. The categories of a response are one more factor, which is never averaged over."""
    outcome = fit.recipe.response.label if fit.estimate.recipe.categorical else None
    estimate, shown = with_offset(fit, offset), [name for name in (*specs.primary, *specs.by) if name != outcome]
    type = "response" if outcome else estimate.types[0]
    grid = Grid(fit, estimate.recipe, shown, at or {}, slope)

    def work(rows: Counterfactual, shares: Any) -> Array:
        if slope is None:
            return totals(estimate, rows, type, shares)
        return slopes(estimate, rows, _numeric(grid.columns[slope]), type, shares)

    labels, found = grid.labels(), grid.average(work, weights)
    if outcome:
        levels = fit.recipe.response.levels or ()
        labels = labels.merge(pd.DataFrame({outcome: pd.Categorical(levels, levels)}), how="cross")
        specs = specs if outcome in (*specs.primary, *specs.by) else specs._replace(by=[*specs.by, outcome])
        labels = labels[[*specs.primary, *specs.by]]
        order = np.lexsort([pd.factorize(labels[name])[0] for name in labels])
        labels, found = labels.iloc[order], found[order]
    return specs, labels, found, grid.notes()


def _numeric(column: Column) -> Column:
    if isinstance(column.like, values.Factor | values.Logical):
        raise FormulaBenchError(f"{column.name} is a factor, so it has no slope. Use emmeans() and pairs().")
    return column


@for_each_model
@checks_options
def emmeans(
    model: Any,
    specs: Names,
    by: Names = None,
    *,
    at: Mapping[str, Any] | None = None,
    weights: str = "equal",
    type: str = "link",
    offset: float | None = None,
    level: float = 0.95,
    adjust: str | None = None,
    vcov: Any = None,
    cluster: Any = None,
) -> Any:
    """Adjusted means for each level of `specs`: names, or a formula such as "~ a | b" for a within each b.

    They are averaged over the other factors, with "equal", "proportional", "outer", "cells" or "flat" `weights`.
    Covariates are held at their means, or as in `at`. `type="response"` undoes the link and any transform of the
    response, and `offset=0` gives rates. "pairwise ~ a" gives a dict of the means and their contrasts.

    >>> fit = fb.lm("breaks ~ wool + tension", fb.data("warpbreaks"))
    >>> fb.emmeans(fit, "tension")
      tension emmean    SE df lower.CL upper.CL
    0 L        36.39 2.738 50    30.89    41.89
    1 M        26.39 2.738 50    20.89    31.89
    2 H        21.67 2.738 50    16.17    27.17
    Averaged over the levels of wool.
    Confidence level: 0.95.
    """
    model = model.for_population()
    parameters, response = with_vcov(model, vcov, cluster), one_of("type", type, ["link", "response"]) == "response"
    read, labels, found, notes = _on_grid(model, read_specs(specs, by), at, weights, offset)
    scale = back_transform(model)
    notes += [scale.note(response)] if scale.name else []
    names, df = spelled(labels) if labels.shape[1] else ["overall"], df_of_means(model, parameters)
    quantities = Quantities(model, parameters, "adjusted means", labels, names, found, df, notes, level)
    quantities = replace(quantities, measure=_mean_of(model, response), no_effect=np.nan)
    if response and scale.name:
        return _table(replace(quantities, transform=scale.undo), read, scale.heading, scale.ratio, adjust)
    return _table(quantities, read, "prob" if model.recipe.categorical else "emmean", None, adjust)


@for_each_model
@checks_options
def emtrends(
    model: Any,
    specs: Names,
    var: str,
    by: Names = None,
    *,
    at: Mapping[str, Any] | None = None,
    weights: str = "equal",
    level: float = 0.95,
    adjust: str | None = None,
    vcov: Any = None,
    cluster: Any = None,
) -> Any:
    """The slope of the linear predictor in the column `var`, for each level of `specs`. See `emmeans` for the rest.

    >>> fit = fb.lm("len ~ supp * dose", fb.data("ToothGrowth"))
    >>> fb.emtrends(fit, "supp", var="dose")["dose.trend"].round(2).tolist()
    [7.81, 11.72]
    """
    model = model.for_population()
    parameters, offset = with_vcov(model, vcov, cluster), 0 if model.estimate.types[0] == "link" else None
    read, labels, found, notes = _on_grid(model, read_specs(specs, by), at, weights, offset, var)
    notes += [f"Slopes are on the {scale.name} scale."] if (scale := back_transform(model)).name else []
    names, df = spelled(labels) if labels.shape[1] else ["overall"], df_of_means(model, parameters)
    quantities = Quantities(model, parameters, f"slopes in {var}", labels, names, found, df, notes, level)
    return _table(replace(quantities, measure=f"Slope in {var}{scale.aside}"), read, f"{var}.trend", None, adjust)
