"""The main front: names and delegation, and no arithmetic."""

import os
from collections.abc import Mapping
from typing import Any

from formulabench import comparison, plots, reports, search
from formulabench.errors import checks_options
from formulabench.models import records
from formulabench.models.fit import Fit
from formulabench.models.modelset import ModelSet
from formulabench.tables import Table


class Workbench(ModelSet):
    """Named models on one snapshot of the data.

    It is a mapping from names to fits. Its methods take names or globs, by default all the models, and the options of
    the function of the same name. `validation` holds rows to judge the models on, `env` the values and functions
    that formulas may name besides columns, and `statistics` the columns of the scorecard.

    >>> wb = fb.Workbench(fb.data("mtcars"))
    >>> wb.register({"weight": "mpg ~ wt", "power": "mpg ~ wt + hp"})
    >>> wb
    Workbench: 32 rows, 11 columns, 2 models
           model formula
    weight lm    mpg ~ wt
    power  lm    mpg ~ wt + hp
    >>> wb.AIC()
           df      AIC
    weight  3 166.0294
    power   4 156.6523
    """

    @checks_options
    def __init__(
        self, data: Any, validation: Any = None, *, env: Mapping[str, Any] | None = None, statistics: Any = None
    ) -> None:
        super().__init__(data, validation, env)
        self.statistics = statistics

    def summary(self, name: str) -> Any:
        """See `fb.summary`."""
        return self[name].summary()

    def predict(self, name: str, newdata: Any = None, **options: Any) -> Any:
        """See `fb.predict`."""
        return self[name].predict(newdata, **options)

    def anova(self, *names: str, **options: Any) -> Table:
        """See `fb.anova`."""
        return comparison.anova(self.pick(*names), **options)

    def AIC(self, *names: str, **options: Any) -> Table:
        """See `fb.AIC`."""
        return comparison.AIC(self.pick(*names), **options)

    def AICc(self, *names: str) -> Table:
        """See `fb.AICc`."""
        return comparison.AICc(self.pick(*names))

    def BIC(self, *names: str) -> Table:
        """See `fb.BIC`."""
        return comparison.BIC(self.pick(*names))

    def drop_in_deviance(self, *names: str) -> Table:
        """See `fb.drop_in_deviance`."""
        return comparison.drop_in_deviance(self.pick(*names))

    def compare(self, *names: str, **options: Any) -> Table:
        """See `fb.compare`."""
        return comparison.compare(self.pick(*names), **options)

    def best(self, *names: str, **options: Any) -> Any:
        """See `fb.best`."""
        return comparison.best(self.pick(*names), **options)

    def cross_validate(self, *names: Any, **options: Any) -> Table:
        """See `fb.cross_validate`. Searches may stand among the names, and are judged beside those models."""
        searches = [name for name in names if callable(name) or isinstance(name, Mapping)]
        picked = self.pick(*(name for name in names if name not in searches))
        return comparison.cross_validate(picked, *searches, **options)

    def multiplot(self, *names: str, **options: Any) -> Any:
        """See `fb.multiplot`."""
        return plots.multiplot(self.pick(*names), **options)

    def plot_fits(self, *names: str, **options: Any) -> Any:
        """See `fb.plot_fits`."""
        return plots.plot_fits(self.pick(*names), **options)

    def plot_predicted(self, *names: str, **options: Any) -> Any:
        """See `fb.plot_predicted`."""
        return plots.plot_predicted(self.pick(*names), **options)

    def plot_residuals(self, *names: str, **options: Any) -> Any:
        """See `fb.plot_residuals`."""
        return plots.plot_residuals(self.pick(*names), **options)

    def plot_scorecard(self, *names: str, **options: Any) -> Any:
        """See `fb.plot_scorecard`."""
        return plots.plot_scorecard(self.pick(*names), **options)

    def model_table(self, *names: str, **options: Any) -> Table:
        """See `fb.model_table`."""
        return reports.model_table(self.pick(*names), **options)

    def report(self, path: str | os.PathLike[str], *names: str, **options: Any) -> Any:
        """See `fb.report`."""
        return reports.report(self.pick(*names), path=path, **options)

    def step(self, name: str, *arguments: Any, **options: Any) -> Fit:
        """See `fb.step`. To keep the result, `register` it under a name."""
        return search.step(self[name], *arguments, **{"validation": self.validation, **options})

    def dredge(self, name: str, **options: Any) -> Table:
        """See `fb.dredge`."""
        return search.dredge(self[name], **{"validation": self.validation, **options})

    def template(self, name: str, formula: str, /, **options: Any) -> list[str]:
        """Register a family of alternatives, and return their names. See `fb.template`."""
        return search.template(self, name, formula, **options)

    def choose(self, name: str | None) -> None:
        """Make a model the choice, whatever the criteria say. The scorecard marks both. None undoes it."""
        self.chosen = None if name is None else self[name].name

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the formulas, options, assignments and exclusions, but no data, as JSON. `fb.load` reads it."""
        records.save_models(self, path)

    def _overview(self) -> Table:
        rows = f"{count:,} rows" if (count := getattr(self.source, "count", None)) is not None else "partitioned rows"
        title = f"Workbench: {rows}, {len(self.source.columns)} columns, {len(self)} model{'s' * (len(self) != 1)}"
        specs = self.specs.values()
        columns = {"model": [spec.description for spec in specs], "formula": [str(spec.plan.formula) for spec in specs]}
        notes = [] if self.specs else ['Add one with .register("name", "y ~ x").']
        return Table.of(
            columns if self.specs else {}, list(self), heading=[title], notes=[*notes, *self.exclusion_notes()]
        )

    def __repr__(self) -> str:
        return repr(self._overview())

    def _repr_html_(self) -> str:
        return self._overview()._repr_html_()

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)
