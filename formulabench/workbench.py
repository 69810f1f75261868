"""The main front: names and delegation, and no arithmetic."""

from collections.abc import Mapping
from typing import Any

from formulabench import plots
from formulabench.collection.model_set import ModelSet
from formulabench.comparison import criteria, scorecard
from formulabench.errors import FormulaBenchError
from formulabench.files import PathLike
from formulabench.inference import accessors, anova
from formulabench.kinds.saving import LoadedFit
from formulabench.models.fit import Fit
from formulabench.models.records import Record, read_record
from formulabench.options import checks_options
from formulabench.reports import model_table, report
from formulabench.resampling.cross_validation import cross_validate
from formulabench.search.dredging import dredge
from formulabench.search.stepwise import step
from formulabench.search.templates import template
from formulabench.storage.model_sets import restore_models, save_models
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

    def summary(self, name: str, **options: Any) -> Any:
        """See `fb.summary`."""
        return accessors.summary(self[name], **options)

    def predict(self, name: str, newdata: Any = None, **options: Any) -> Any:
        """See `fb.predict`."""
        return accessors.predict(self[name], newdata, **options)

    def anova(self, *names: str, **options: Any) -> Table:
        """See `fb.anova`."""
        return anova.anova(self.pick(*names), **options)

    def AIC(self, *names: str, **options: Any) -> Table:
        """See `fb.AIC`."""
        return criteria.AIC(self.pick(*names), **options)

    @checks_options
    def AICc(self, *names: str) -> Table:
        """See `fb.AICc`."""
        return criteria.AICc(self.pick(*names))

    @checks_options
    def BIC(self, *names: str) -> Table:
        """See `fb.BIC`."""
        return criteria.BIC(self.pick(*names))

    @checks_options
    def drop_in_deviance(self, *names: str) -> Table:
        """See `fb.drop_in_deviance`."""
        return anova.drop_in_deviance(self.pick(*names))

    def compare(self, *names: str, **options: Any) -> Table:
        """See `fb.compare`."""
        return scorecard.compare(self.pick(*names), **options)

    def best(self, *names: str, **options: Any) -> Any:
        """See `fb.best`."""
        return scorecard.best(self.pick(*names), **options)

    def cross_validate(self, *names: Any, **options: Any) -> Table:
        """See `fb.cross_validate`. Searches may stand among the names, and are judged beside those models."""
        searches = [name for name in names if callable(name) or isinstance(name, Mapping)]
        picked = self.pick(*(name for name in names if name not in searches))
        return cross_validate(picked, *searches, **options)

    def multiplot(self, *names: str, **options: Any) -> Any:
        """See `fb.multiplot`."""
        return plots.multiplot(self.pick(*names), **options)

    def plot_fits(self, *names: str, **options: Any) -> Any:
        """See `fb.plot_fits`."""
        return plots.plot_fits(self.pick(*names), **options)

    def plot_contour(self, *names: str, **options: Any) -> Any:
        """See `fb.plot_contour`."""
        return plots.plot_contour(self.pick(*names), **options)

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
        return model_table(self.pick(*names), **options)

    def report(self, path: PathLike, *names: str, **options: Any) -> Any:
        """See `fb.report`."""
        return report(self.pick(*names), path=path, **options)

    def step(self, name: str, *arguments: Any, **options: Any) -> Fit:
        """See `fb.step`. To keep the result, `register` it under a name."""
        return step(self[name], *arguments, **{"validation": self.validation, **options})

    def dredge(self, name: str, **options: Any) -> Table:
        """See `fb.dredge`."""
        return dredge(self[name], **{"validation": self.validation, **options})

    def template(self, name: str, formula: str, /, **options: Any) -> list[str]:
        """Register a family of alternatives, and return their names. See `fb.template`."""
        return template(self, name, formula, **options)

    @checks_options
    def choose(self, name: str | None) -> None:
        """Make a model the choice, whatever the criteria say. The scorecard marks both. None undoes it."""
        self.chosen = None if name is None else self[name].name

    @checks_options
    def save(self, path: PathLike) -> None:
        """Write the formulas, options, assignments and exclusions, but no data, as JSON. `fb.load` reads it."""
        save_models(self, path)

    def _overview(self) -> Table:
        rows = f"{count:,} rows" if (count := getattr(self.source, "count", None)) is not None else "partitioned rows"
        title = f"Workbench: {rows}, {len(self.source.columns)} columns, {len(self)} model{'s' * (len(self) != 1)}"
        specs = self.specs.values()
        columns = {"model": [spec.description for spec in specs], "formula": [str(spec.plan.formula) for spec in specs]}
        hint = [] if specs else ['Add one with .register("name", "y ~ x").']
        return Table.of(columns if specs else {}, list(self), heading=[title], notes=[*hint, *self.exclusion_notes()])

    def __repr__(self) -> str:
        return repr(self._overview())

    def _repr_html_(self) -> str:
        return self._overview()._repr_html_()

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)


@checks_options
def load(path: PathLike, data: Any = None, validation: Any = None) -> Any:
    """Restore a fit, or with its data a workbench. It warns if the data has changed. Loading runs no code.

    >>> cars = fb.data("mtcars")
    >>> wb = fb.Workbench(cars)
    >>> wb.register("weight", "mpg ~ log(wt)")
    >>> wb.save("models.json")
    >>> fb.load("models.json", cars)["weight"].save("fit.json")
    >>> fb.load("fit.json").predict({"wt": [3]}, interval="prediction").round(2)
         fit    lwr    upr
    0  20.49  14.95  26.02
    """
    empty = None if data is None else Workbench(data, validation)
    try:
        return _restore(read_record(path), empty)
    except FormulaBenchError as error:
        raise FormulaBenchError(f"Cannot load {path}. {error.message}", error.span) from None
    except (AttributeError, LookupError, TypeError, ValueError) as error:  # a field is absent, or not what it should be
        raise FormulaBenchError(f"Cannot load {path}. It is damaged ({error!r}). Save it again.") from error


def _restore(record: Record, workbench: Workbench | None) -> Fit | Workbench:
    if record["contains"] == "fit":
        if workbench is not None:
            raise FormulaBenchError("It holds one fit, which takes no data. Use load(path).predict(data).")
        return LoadedFit(record)
    if workbench is None:
        raise FormulaBenchError("It holds a workbench, which is saved without its data. Use load(path, data).")
    restore_models(workbench, record)
    return workbench
