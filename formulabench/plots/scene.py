"""What `plot_fits` and `plot_contour` draw: the rows of some models of one response, and their adjusted means."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from formulabench.collection.model_list import ModelList
from formulabench.effects.contrasts import back_transform
from formulabench.effects.counterfactuals import Counterfactual, Population
from formulabench.errors import FormulaBenchError, listing, unknown
from formulabench.plots import style
from formulabench.plots.adjusted import Adjusted, offset_columns
from formulabench.plots.outcomes import notes_on, outcomes_of
from formulabench.plots.sampling import Sample
from formulabench.rlang import values
from formulabench.rlang.tree import Call, Name, Node, columns_in, shown


def _is_logarithm(node: Node) -> bool:
    return isinstance(node, Call) and node.function.removeprefix("np.") in ("log", "log2", "log10")


def _exposure(offset: Node) -> str:
    if isinstance(offset, Call) and offset.function in ("offset", "("):
        return _exposure(offset.children[0])
    return shown(offset.children[0]).replace("`", "") if _is_logarithm(offset) else "exposure"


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
        groups = [node for fit in self.fits.values() for node in fit.recipe.random_groups]
        self.predictors, self.factors = list(pool), columns_in([*(v.expr for v in variables if v.levels), *groups])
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
        offset, named = self._show_rates(names), [*names, *self.at]
        self.means = {name: Adjusted(fit.for_population(named), offset, named) for name, fit in self.fits.items()}

    def _show_rates(self, axes: list[str]) -> float | None:
        """If the models share an exposure, put the rows at one value of it, and give the offset there."""
        fit, *_ = fits = list(self.fits.values())
        offset, read = fit.recipe.offset, offset_columns(fit.recipe)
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
