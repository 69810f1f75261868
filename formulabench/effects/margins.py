"""Marginal effects: predictions, their differences and their slopes, averaged over the rows."""

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulabench.design.binding import Binder
from formulabench.design.functions import freeze
from formulabench.design.recipe import Frame
from formulabench.effects.columns import Column, free_inputs, only_grouping
from formulabench.effects.contrasts import Means, back_transform
from formulabench.effects.counterfactuals import Counterfactual, Population, group_sums, slopes, totals
from formulabench.effects.datagrid import crossed, datagrid
from formulabench.effects.means import MAX_MEANS
from formulabench.effects.quantities import Estimates, Quantities, for_each_model, original_scale, spelled
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, one_of
from formulabench.inference.covariance import large_sample_df, with_vcov
from formulabench.inference.variables import bind, present
from formulabench.models.fit import Fit
from formulabench.options import Names, checks_options, listed, real_number
from formulabench.rlang import values
from formulabench.rlang.collation import collation_key
from formulabench.rlang.tree import Name, columns_in

Work = Callable[[Counterfactual, Any], Array]  # from a block of rows, and the matrix that sums them, to totals
_HEADINGS = {name: name for name in ("estimate", "std.error", "statistic", "p.value", "conf.low", "conf.high")}


class Comparison(NamedTuple):
    """A difference of means, on some scale."""

    label: str
    measure: str
    scale: Callable[[Array], tuple[Array, Array]] = lambda x: (x, np.ones_like(x))  # its values and slopes
    what: str = "average comparisons"


def _log(x: Array) -> tuple[Array, Array]:
    return np.log(x), 1 / x


def _logit(x: Array) -> tuple[Array, Array]:
    return np.log(x / (1 - x)), 1 / (x * (1 - x))


_SLOPES = Comparison("{} - {}", "Average marginal effect", what="average slopes")
_RATIO = Comparison("mean({}) / mean({})", "Ratio of average predictions", _log)  # shown as its exponential
_COMPARISONS = {
    "difference": Comparison("{} - {}", "Average difference"),
    "ratio": _RATIO,
    "lnratio": Comparison("ln(mean({}) / mean({}))", "Log ratio of average predictions", _log),
    "lnor": Comparison("ln(odds({}) / odds({}))", "Log odds ratio of average predictions", _logit),
}


class Averages:
    """Means over some rows, within the groups of `by`."""

    def __init__(
        self,
        fit: Fit,
        newdata: Any,
        by: Names,
        type: str | None,
        wts: Any,
        vcov: Any,
        cluster: Any,
        level: float,
        re_form: Any,
    ) -> None:
        fit = fit if re_form is None else fit.at(re_form=re_form)
        self.parameters, self.level = with_vcov(fit, vcov, cluster), level
        newdata = datagrid(fit) if isinstance(newdata, str) and newdata == "mean" else newdata
        self.fit, self.population, estimate = fit, Population(fit, newdata), fit.estimate
        types = ["response", "probs"] if fit.recipe.categorical else ["response", *estimate.types, "original"]
        self.asked = one_of("type", type or "response", dict.fromkeys(types))
        self.type = "response" if self.asked in ("probs", "original") else self.asked
        self.scale = original_scale(fit.recipe) if self.asked == "original" else None
        self.columns = (Population(fit) if fit.has_rows else self.population).columns()
        source = self.population.source

        def bound(option: str, given: Any) -> Any:
            if newdata is None:
                return bind(fit, option, given)
            named = isinstance(given, str) and source.has(given)
            return freeze(Binder(source).argument(option, Name(given) if named else given), source)

        self.by, self.wts = {name: bound("by", name) for name in listed(by)}, None if wts is None else bound("wts", wts)

    def predictions(self, rows: Counterfactual, weights: Any) -> Array:
        return totals(self.fit.estimate, rows, self.type, weights, self.scale)

    def slopes(self, column: Column, rows: Counterfactual, weights: Any) -> Array:
        return slopes(self.fit.estimate, rows, column, self.type, weights, self.scale)

    def setting(self, change: Callable[[Counterfactual], Mapping[str, values.Vector]]) -> Work:
        return lambda rows, weights: self.predictions(rows.setting(change(rows)), weights)

    def fixing(self, given: Mapping[str, Any]) -> Work:
        return self.setting(lambda _: {name: self.columns[name].vector([value]) for name, value in given.items()})

    def of(self, works: list[Work]) -> tuple[pd.DataFrame, Array]:
        """The groups, and the mean totals: by work, outcome and group."""
        by, wts = self.by, self.wts

        def of_part(rows: Counterfactual, frame: Frame) -> tuple[pd.DataFrame, Array, Any] | None:
            if not rows.count:
                return None
            keys = pd.DataFrame(
                {name: _plain(present(frame, name, node)) for name, node in by.items()}, range(rows.count)
            )
            groups, codes = _groups(keys, len(works))
            weights = np.ones(rows.count) if wts is None else values.numbers(present(frame, "wts", wts))
            if weights.min() < 0:
                raise FormulaBenchError("wts must not be negative.")
            sums: Any = 0
            for at, block in rows.blocks():
                matrix = group_sums(codes[at], len(groups), weights[at])
                sums += np.stack([work(block, matrix) for work in works], axis=1)
            return groups, np.bincount(codes, weights), sums

        if not (parts := list(filter(None, self.population.each(of_part, [*by.values(), *filter(None, [wts])])))):
            raise FormulaBenchError("No row of the new data is complete.")
        keys, weights, sums = zip(*parts, strict=True)
        groups, codes = _groups(pd.concat(keys, ignore_index=True), len(works))
        found = np.zeros((len(groups), *sums[0].shape[1:]))
        np.add.at(found, codes, np.concatenate(sums))
        with np.errstate(invalid="ignore"):
            return groups, np.moveaxis(found, 0, 2) / np.bincount(codes, np.concatenate(weights))[:, None]

    def table(
        self,
        what: str,
        labels: pd.DataFrame,
        names: list[str],
        groups: pd.DataFrame,
        found: Array,
        measure: str,
        no_effect: float,
        logarithmic: bool = False,
    ) -> Estimates:
        """`found` has the totals by label, outcome and group."""
        fit, parameters, null, link = self.fit, self.parameters, int(no_effect == 1), self.fit.estimate.link.name
        shown, names, flat = _arranged(fit, labels, names, groups, found)
        notes = ["Ratios are tested against 1."] * null
        if fit.recipe.random_groups:
            notes.append(
                'Each row keeps the predicted effects of its groups, as if known. re_form="NA" sets them to 0.'
            )
        if self.type == "link" and link != "identity":
            notes.append(f"On the scale of the {link} link.")
            logarithmic = link in ("log", "logit") and not null
        if self.asked == "response" and not fit.recipe.categorical and not original_scale(fit.recipe).plain:
            notes.append(f'In the units of {fit.recipe.response.label}. To undo that transform, give type="original".')
            logarithmic |= bool(back_transform(fit).ratio) and not null
        df = functools.partial(large_sample_df, fit, parameters)
        about = {"measure": measure, "no_effect": no_effect, "logarithmic": logarithmic, "undone": bool(self.scale)}
        quantities = Quantities(fit, parameters, what, shown, names, flat, df, notes, self.level, null, **about)  # type: ignore[arg-type]
        out = Means.showing(quantities, _HEADINGS | ({"df": "df"} if np.isfinite(quantities.tests["df"]).any() else {}))
        within = [*(labels if self.by else labels.columns.intersection(["term"])), *["group"] * fit.recipe.categorical]
        out.within = tuple(name for name in shown if name in within)
        return out


def _arranged(
    fit: Fit, labels: pd.DataFrame, names: list[str], groups: pd.DataFrame, found: Array
) -> tuple[pd.DataFrame, list[str], Array]:
    """The labels, names and totals of the rows, in R's order: by term, group of `by`, outcome, and then contrast."""
    levels = fit.recipe.response.levels if fit.recipe.categorical else None
    outcomes = pd.DataFrame({"group": pd.Categorical(levels, levels)}) if levels else pd.DataFrame(index=[0])
    label, outcome, group = np.indices(found.shape[:3]).reshape(3, -1)
    compared = int(list(labels) == ["term", "contrast"])
    order = np.lexsort([label, outcome, group, *([pd.factorize(labels["term"])[0][label]] if compared else [])])
    label, outcome, group = label[order], outcome[order], group[order]
    parts = [
        (labels.iloc[:, :compared], label),
        (outcomes, outcome),
        (labels.iloc[:, compared:], label),
        (groups, group),
    ]
    shown = pd.concat([frame.iloc[at].reset_index(drop=True) for frame, at in parts], axis=1)
    words = zip(
        *(np.array(each)[at] for each, at in [(names, label), (spelled(outcomes), outcome), (spelled(groups), group)]),
        strict=True,
    )
    return shown, [", ".join(filter(None, each)) or "overall" for each in words], found[label, outcome, group]


def _plain(vector: values.Vector) -> Any:
    column = values.to_python(vector)
    plain = type(values.vector(vector)) in (values.Double, values.Integer)
    return column.astype(int) if plain and not (column % 1).any() else column


def _groups(keys: pd.DataFrame, each: int) -> tuple[pd.DataFrame, Array]:
    """The distinct rows in order, and each row's index among them."""
    codes = keys.groupby(list(keys), observed=True).ngroup().to_numpy() if keys.shape[1] else np.zeros(len(keys), int)
    if len(first := np.unique(codes, return_index=True)[1]) * each > MAX_MEANS:
        raise FormulaBenchError(
            f"That makes {len(first) * each:,} means, and the limit is {MAX_MEANS:,}. Use fewer groups."
        )
    return keys.iloc[first].reset_index(drop=True), codes


def _requests(fit: Fit, variables: Any) -> dict[str, Any]:
    """Each variable with what is asked of it. By default they are all the predictors, but for those of an offset."""
    if variables is None:
        in_terms = columns_in(variable.expr for variable in fit.recipe.variables)
        only_offset = columns_in(fit.recipe.predictors).keys() - in_terms.keys()
        variables = [name for name in free_inputs(fit.recipe) if name not in only_offset]
    requests = dict(variables) if isinstance(variables, Mapping) else dict.fromkeys(listed(variables))
    free_inputs(fit.recipe, requests)
    for name in requests.keys() & only_grouping(fit.recipe):
        raise FormulaBenchError(f"{name} is a grouping factor, whose effects are random. Use by=, or ranef().")
    return requests


class Effect(NamedTuple):
    term: str
    contrast: str
    high: Work
    low: Work | None = None


def _of_levels(averages: Averages, column: Column, asked: Any, label: str) -> list[Effect]:
    levels = column.levels if asked is None or isinstance(asked, str) else column.read(asked)
    levels = levels if isinstance(column.like, values.Factor) else sorted(levels)
    method = (
        one_of(f"comparison of {column.name}", asked, ["reference", "sequential", "pairwise"])
        if isinstance(asked, str)
        else ""
    )
    pairs = {"sequential": itertools.pairwise(levels), "pairwise": itertools.combinations(levels, 2)}
    works = {level: averages.fixing({column.name: level}) for level in levels}
    names = dict(zip(levels, spelled(pd.DataFrame({column.name: column.shown(levels)}), names=False), strict=True))
    chosen = pairs.get(method, ((levels[0], level) for level in levels[1:]))
    found = (Effect(column.name, label.format(names[b], names[a]), works[b], works[a]) for a, b in chosen)
    return sorted(found, key=lambda effect: effect.contrast)  # as R does


def _of_covariate(averages: Averages, column: Column, asked: Any, label: str) -> list[Effect]:
    name, mean, sd = column.name, column.mean, column.sd
    if isinstance(asked, str):
        spans: dict[str, Callable[[], dict[str, float]]] = {
            "sd": lambda: {"(x - sd/2)": mean - sd / 2, "(x + sd/2)": mean + sd / 2},
            "2sd": lambda: {"(x - sd)": mean - sd, "(x + sd)": mean + sd},
            "iqr": lambda: dict(zip(["Q1", "Q3"], Population(averages.fit).quantiles(name, [0.25, 0.75]), strict=True)),
            "minmax": lambda: {"Min": column.low, "Max": column.high},
        }
        (low, a), (high, b) = spans[one_of(f"comparison of {name}", asked, spans)]().items()
        return [Effect(name, label.format(high, low), averages.fixing({name: b}), averages.fixing({name: a}))]
    step = real_number(f"The step in {name}", 1 if asked is None else asked, np.isfinite, "a number, or two values")
    moved = averages.setting(lambda rows: {name: column.vector(values.numbers(rows.value(Name(name))) + step)})
    return [Effect(name, f"{step:+g}", moved, averages.predictions)]


def _effects(averages: Averages, variables: Any, comparison: Comparison) -> list[Effect]:
    found: list[Effect] = []
    for name, asked in sorted(_requests(averages.fit, variables).items(), key=lambda item: collation_key(item[0])):
        column = averages.columns[name]
        step = isinstance(asked, int | float) and not isinstance(column.like, values.Factor)
        if pd.api.types.is_list_like(asked) or (column.coded and not step):
            found += _of_levels(averages, column, asked, comparison.label)
        elif comparison is _SLOPES:
            found.append(Effect(name, "dY/dX", functools.partial(averages.slopes, column)))
        else:
            found += _of_covariate(averages, column, asked, comparison.label)
    if not found:
        raise FormulaBenchError("There is nothing to compare: the model has no predictor with two values.")
    return found


def _compared(averages: Averages, variables: Any, comparison: Comparison) -> Estimates:
    effects, ratio = _effects(averages, variables, comparison), comparison is _RATIO
    works = list(dict.fromkeys(work for effect in effects for work in (effect.high, effect.low) if work))
    groups, found = averages.of(works)
    means = dict(zip(works, found, strict=True))

    def rescaled(total: Array) -> Array:
        value, slope = comparison.scale(total[..., :1])
        return np.concatenate([value, slope * total[..., 1:]], axis=-1)

    def compare(effect: Effect) -> Array:
        if effect.low is None:
            return means[effect.high]
        high, low = means[effect.high], means[effect.low]
        difference = rescaled(high) - rescaled(low)
        if ratio:
            difference[..., 0] = 1
        return difference * (high[..., :1] / low[..., :1] if ratio else 1)

    with np.errstate(all="ignore"):
        found = np.array(list(map(compare, effects)))
    labels = pd.DataFrame([effect[:2] for effect in effects], columns=["term", "contrast"])
    names = [f"{term} ({contrast})" if low else term for term, contrast, _, low in effects]
    logarithmic = comparison.scale in (_log, _logit) and not ratio
    return averages.table(comparison.what, labels, names, groups, found, comparison.measure, float(ratio), logarithmic)


@for_each_model
@checks_options
def avg_slopes(
    model: Any,
    variables: Names = None,
    *,
    by: Names = None,
    newdata: Any = None,
    type: str | None = None,
    wts: Any = None,
    vcov: Any = None,
    cluster: Any = None,
    conf_level: float = 0.95,
    re_form: Any = None,
) -> Any:
    """The mean slope of the prediction in each of the `variables`; for a factor, its differences from the first level.

    The mean is over the fitted rows or `newdata`, weighted by `wts`, within each group of `by`. `type` is that of
    `predict`, by default "response". `vcov` and `cluster` are as for `summary`.

    >>> fit = fb.glm("am ~ wt + hp", fb.data("mtcars"), "binomial")
    >>> fb.avg_slopes(fit, "wt")
      term contrast estimate std.error statistic p.value conf.low conf.high
    0 wt   dY/dX     -0.3596   0.05715    -6.293 <0.0001  -0.4716   -0.2476
    Confidence level: 0.95.
    """
    averages = Averages(model, newdata, by, type, wts, vcov, cluster, conf_level, re_form)
    names = None if variables is None else listed(variables)
    return _compared(averages, names, _SLOPES)


@for_each_model
@checks_options
def avg_comparisons(
    model: Any,
    variables: Any = None,
    *,
    comparison: str = "difference",
    by: Names = None,
    newdata: Any = None,
    type: str | None = None,
    wts: Any = None,
    vcov: Any = None,
    cluster: Any = None,
    conf_level: float = 0.95,
    re_form: Any = None,
) -> Any:
    """The change in the mean prediction when a variable is changed in every row. See `avg_slopes` for the options.

    A factor goes from its first level to each other, and a number rises by 1. A dict of `variables` gives other
    changes: two values, a step, "sd", "2sd", "iqr" or "minmax"; for a factor, "sequential" or "pairwise". `comparison`
    is "difference", "ratio", "lnratio" or "lnor".

    >>> fit = fb.glm("case ~ spontaneous + induced", fb.data("infert"), "binomial")
    >>> fb.avg_comparisons(fit, {"spontaneous": [0, 2]}, comparison="ratio")["estimate"].round(2).item()
    3.71
    """
    chosen = _COMPARISONS[one_of("comparison", str(comparison).removesuffix("avg"), _COMPARISONS)]
    averages = Averages(model, newdata, by, type, wts, vcov, cluster, conf_level, re_form)
    return _compared(averages, variables, chosen)


@for_each_model
@checks_options
def avg_predictions(
    model: Any,
    variables: Any = None,
    *,
    by: Names = None,
    newdata: Any = None,
    type: str | None = None,
    wts: Any = None,
    vcov: Any = None,
    cluster: Any = None,
    conf_level: float = 0.95,
    re_form: Any = None,
) -> Any:
    """The mean prediction, with every row set to each value of the `variables`. See `avg_slopes` for the options.

    The values are a factor's levels and a number's five-number summary, or those that a dict gives.

    >>> fit = fb.glm("am ~ wt + factor(vs)", fb.data("mtcars"), "binomial")
    >>> fb.avg_predictions(fit, {"wt": [2.5, 3.5]})["estimate"].round(2).tolist()
    [0.88, 0.13]
    """
    averages, settings = Averages(model, newdata, by, type, wts, vcov, cluster, conf_level, re_form), {}
    for name, asked in (_requests(averages.fit, variables) if variables is not None else {}).items():
        column = averages.columns[name]
        if asked is None and column.counts is None:
            settings[name] = np.unique(Population(model).quantiles(name, [0, 0.25, 0.5, 0.75, 1])).tolist()
        else:
            settings[name] = column.levels if asked is None else column.read(asked)
    grid = crossed(settings, MAX_MEANS)
    groups, found = averages.of([averages.fixing(row) for row in grid.to_dict("records") or [{}]])
    labels = pd.DataFrame({name: averages.columns[name].shown(grid[name]) for name in grid}, grid.index)
    return averages.table("average predictions", labels, spelled(labels), groups, found, "Average prediction", np.nan)
