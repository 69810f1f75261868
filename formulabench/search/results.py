"""The tables that searches return. `plot` draws each in its own way."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from formulabench.comparison.statistics import plain_name
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, one_of
from formulabench.inference import accessors
from formulabench.models.fit import Fit
from formulabench.options import checks_options, whole_number
from formulabench.progress import tracked
from formulabench.search.space import Space
from formulabench.tables import Table


class Path(Table):
    """The moves of a stepwise search. Its last column is the criterion."""

    @property
    def _constructor(self) -> type[Table]:
        return Path


class Found(NamedTuple):
    """What stands behind a ranking."""

    search: str
    space: Space
    models: Array
    formulas: pd.Index
    losses: Mapping[str, Array]  # for each column that can rank the models, the first by default


class Ranking(Table):
    """The models that a search kept. A choice of its rows is a ranking too."""

    _metadata: ClassVar[list[str]] = [*Table._metadata, "found"]
    found: Found

    @property
    def _constructor(self) -> type[Table]:
        return Ranking

    def indices(self) -> Array:
        """Where its rows are in `found`."""
        if not (isinstance(getattr(self, "found", None), Found) and "formula" in self and len(self)):
            raise FormulaBenchError("This needs some rows of one search's table, with their formula column.")
        indices = self.found.formulas.get_indexer(self["formula"])
        if (indices < 0).any():
            raise FormulaBenchError(f"{self['formula'].iloc[indices.argmin()]} is not a model that this search found.")
        return indices

    def ranked_by(self, by: str | None = None) -> tuple[str, Array]:
        """The name of a criterion, and the positions of the rows from its best to its worst."""
        indices, known = self.indices(), self.found.losses
        names = {plain_name(name): name for name in known}
        name = next(iter(known)) if by is None else names[one_of("criterion", plain_name(by), names)]
        return name, np.argsort(known[name][indices], kind="stable")

    @property
    def which(self) -> pd.DataFrame:
        """Which terms each model has."""
        indices = self.indices()
        return pd.DataFrame(self.found.models[indices], self.index, self.found.space.labels)

    @checks_options
    def coef(self, id: Any = None) -> Any:
        """The coefficients of the model in row `id`, counted from 1. For a list, or by default all, a row for each."""
        ids = range(1, len(self) + 1) if id is None else np.ravel(id).tolist()
        rows = self.iloc[[whole_number("id", each, 1, len(self)) - 1 for each in ids]]
        found = [fit.coefficients for fit in rows.fits()]
        return found[0] if np.isscalar(id) else pd.DataFrame(found, rows.index)

    def fits(self) -> Iterator[Fit]:
        indices, (search, space, models, *_) = self.indices(), self.found
        for position in tracked(indices, "Fitting"):
            yield space.selected(space.formula.with_terms(space.written(models[position])), search)

    @checks_options
    def best(self, by: str | None = None) -> Fit:
        """The fit of the best model. For `regsubsets`, `by` is "bic" (the default), "cp" or "adjr2"."""
        name, order = self.ranked_by(by)
        if np.isnan(self.found.losses[name][self.indices()[order[0]]]):
            raise FormulaBenchError(f"No model has a value of {name}. Choose another criterion.")
        return next(self.iloc[order[:1]].fits())


accessors.coef.register(Ranking, Ranking.coef)
accessors.summary.register(Ranking, lambda table: table)  # R needs summary() to get the table


def ranking(found: Found, columns: Mapping[str, Any], notes: Iterable[str]) -> Ranking:
    heading = [f"{found.search} of {found.space.formula}, on {found.space.design.nobs:,} rows"]
    index = pd.RangeIndex(1, len(found.models) + 1)
    table = Ranking.of({**columns, "formula": found.formulas}, index, heading=heading, notes=notes, digits=4, na_rep="")
    assert isinstance(table, Ranking)
    table.found = found
    return table


@checks_options
def get_models(table: Any, count: int | None = None, name: str = "model") -> dict[str, Fit]:
    """The fits of a search's table, or of its first `count` rows, each under `name` and its row's label.

    >>> table = fb.dredge(fb.lm("mpg ~ wt + hp + qsec", fb.data("mtcars")))
    >>> {name: fit.formula for name, fit in fb.get_models(table[table["delta"] < 1]).items()}
    {'model1': 'mpg ~ wt + hp', 'model2': 'mpg ~ wt + qsec'}
    """
    if not isinstance(table, Ranking):
        raise FormulaBenchError(
            f"get_models() takes the table of dredge() or regsubsets(), not a {type(table).__name__}."
        )
    table = table if count is None else table.head(whole_number("count", count))
    return {f"{name}{label}": fit for label, fit in zip(table.index, table.fits(), strict=True)}
