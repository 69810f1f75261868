"""Estimates of functions of the coefficients: their tests, their table, and their place beside fits."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
import pandas as pd

from formulabench.design.recipe import Recipe
from formulabench.effects.adjustments import TestFamily, adjustment_note
from formulabench.engine.columns import Array
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError, listing
from formulabench.inference.accessors import summary
from formulabench.inference.covariance import caveats
from formulabench.kinds import as_fit, is_model
from formulabench.models.fit import Fit
from formulabench.models.parameters import Label, Parameters
from formulabench.models.scales import Scale, read_scale
from formulabench.rlang.tree import Call, Name, shown, substituted
from formulabench.rlang.values import level_label
from formulabench.tables import Table

Transform = Callable[[Array], tuple[Array, Array]]  # from the scale of the tests to that shown: values and slopes


def unchanged(x: Array) -> tuple[Array, Array]:
    return x, np.ones(len(x))


@dataclass(frozen=True, eq=False)
class Quantities:
    fit: Fit
    parameters: Parameters  # the fit's, with the errors that were asked for
    what: str  # in words, such as "average slopes"
    labels: pd.DataFrame
    names: Sequence[str]  # for a table of several models
    totals: Array  # a row for each: its value, and then its gradient
    df: Callable[[Array], Any]  # from the gradients
    notes: Sequence[str] = ()
    level: float = 0.95
    null: float = 0.0
    transform: Transform = unchanged
    adjust: str = "none"
    families: Sequence[Array] = field(default_factory=list)  # the rows that are adjusted together
    means: int = 2  # in each of those
    measure: str = "Estimate"  # what each is, for an axis
    no_effect: float = 0.0  # on the scale shown: 1 for a ratio, and NaN for a mean, which has none
    logarithmic: bool = False  # True if the exponentials of the values shown mean something
    undone: bool = False  # True if they are in the response's original units

    @cached_property
    def _estimable(self) -> Array:
        return self.fit.estimate.estimable(self.totals[:, 1:]) & np.isfinite(self.totals).all(axis=1)

    @cached_property
    def _moments(self) -> tuple[Array, Array, Array]:
        """The values, errors and degrees of freedom, on the scale of the tests."""
        known, parameters, out = self._estimable, self.parameters, np.full((3, len(self.totals)), np.nan)
        out[0, known], gradients = self.totals[known, 0], self.totals[known, 1:]
        if parameters.cov_factor is not None and len(parameters):
            out[1, known] = np.linalg.norm(parameters.factor_of(gradients), axis=1)
        elif parameters.indefinite is not None:
            variances = np.einsum("ij,ij->i", gradients @ parameters.indefinite, gradients)
            out[1, known] = np.sqrt(np.where(variances < 0, np.nan, variances))
        out[2, known] = self.df(gradients)
        return out[0], out[1], out[2]

    def _families(self) -> Iterator[tuple[Array, TestFamily]]:
        tested = self._moments[1] > 0
        if self.adjust == "none":
            yield np.flatnonzero(tested), TestFamily("none", np.zeros((1, 0)))
        for rows in self.families if self.adjust != "none" else ():
            if len(rows := rows[tested[rows]]):
                means = min(self.means, (1 + np.sqrt(1 + 8 * len(rows))) / 2)  # fewer, if some cannot be estimated
                yield rows, TestFamily(self.adjust, self.parameters.factor_of(self.totals[rows, 1:]), means)

    @cached_property
    def tests(self) -> dict[str, Array]:
        (values, errors, df), p = self._moments, np.full(len(self.totals), np.nan)
        with np.errstate(all="ignore"):
            ratios, (estimates, slopes) = (
                (values - self.null) / np.where(errors > 0, errors, np.nan),
                self.transform(values),
            )
        for rows, family in self._families():
            p[rows] = family.p_values(ratios[rows], df[rows])
        return {
            "estimate": estimates,
            "std.error": np.abs(slopes) * errors,
            "statistic": ratios,
            "p.value": p,
            "df": df,
        }

    def limits(self, level: float) -> Array:
        _, errors, df = self._moments
        reach = np.where(errors == 0, 0, np.nan)
        for rows, family in self._families():
            reach[rows] = family.critical(level, df[rows]) * errors[rows]
        return self._ends(reach)

    def bars(self, width: float) -> Array:
        """So many standard errors each way on the scale of the tests, as two columns on the scale shown."""
        return self._ends(width * self._moments[1])

    def _ends(self, reach: Array) -> Array:
        with np.errstate(all="ignore"):
            ends = [self.transform(self._moments[0] + side * reach)[0] for side in (-1, 1)]
        return np.sort(np.column_stack(ends), axis=1)

    def columns(self) -> dict[str, Array]:
        return self.tests | dict(zip(["conf.low", "conf.high"], self.limits(self.level).T, strict=True))

    def remarks(self) -> list[str]:
        notes, count = list(self.notes), max(map(len, self.families), default=0)
        if not self._estimable.all():
            blank = listing(np.array(self.names, object)[~self._estimable])
            notes.append(f"Blank, since it depends on an empty cell or an aliased coefficient: {blank}.")
        if np.isnan(self._moments[1]).all() and self._estimable.any():
            notes.append("The model has no covariance of its coefficients, so there are no errors.")
        elif self.adjust != "none" and count > 1:
            notes.append(adjustment_note(self.adjust, count, self.means))
        if self.fit.unidentified:
            notes.append(f"Under separation, errors that involve {listing(self.fit.unidentified)} mean nothing.")
        return [*notes, *self.fit.selected, *caveats(self.fit, self.parameters)]


class Estimates(Table):
    """A table of means or effects, which `model_table`, `multiplot` and `confint` take as they take a fit."""

    _metadata: ClassVar[list[str]] = [*Table._metadata, "quantities"]
    quantities: Quantities

    @classmethod
    def showing(cls, quantities: Quantities, headings: Mapping[str, str]) -> Self:
        """`headings` names those of the quantities' columns that are shown, in order."""
        found, labels = quantities.columns(), quantities.labels.reset_index(drop=True)
        numbers = pd.DataFrame({heading: found[name] for name, heading in headings.items()})
        notes = quantities.remarks()
        if numbers.iloc[:, 1].notna().any():
            notes.append(f"Confidence level: {quantities.level:g}.")
        table: Any = cls.of(pd.concat([labels, numbers], axis=1), notes=notes, layout="estimates", na_rep="")
        table.quantities = quantities
        return table

    def as_fit(self) -> Fit:
        return EstimatesFit(self.quantities)


summary.register(Estimates, lambda table: table)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Tested(Parameters):
    """Its tests and intervals are those of the quantities, with their scale and adjustment."""

    quantities: Quantities

    def tests(self) -> dict[str, Array]:
        return dict(zip(super().tests(), self.quantities.tests.values(), strict=False))

    def limits(self, level: float) -> Array:
        return self.quantities.limits(level)


def _not_a_model(fit: Fit) -> NoReturn:
    raise FormulaBenchError(
        f"These are {fit.kind}, and not a model. Use the fit that they came from, and give any vcov= or cluster= there."
    )


class EstimatesFit(Fit):
    has_rows = False
    design = spec = estimate = likelihood = deviance = property(_not_a_model)
    formula = call = description = ""
    family = None

    def __init__(self, quantities: Quantities) -> None:
        fit, found, self.quantities = quantities.fit, quantities.tests, quantities
        self.name, self.kind, self.formula, self.call = fit.name, quantities.what, fit.formula, fit.call
        self.description, self.nobs, self.notes = f"{quantities.what} from {fit.description}", fit.nobs, ()
        self.logarithmic = quantities.logarithmic
        self.df_residual = np.min(found["df"], initial=np.inf, where=found["df"] > 0)

    @cached_property
    def parameters(self) -> Parameters:
        quantities, found = self.quantities, self.quantities.tests
        labels, errors = list(map(Label, quantities.names)), found["std.error"]
        more = {
            "df": self.df_residual,
            "labels": labels,
            "given_errors": errors,
            "method": quantities.parameters.method,
        }
        return _Tested(self.recipe, found["estimate"], quantities=quantities, **more)

    @property
    def recipe(self) -> Recipe:
        recipe = self.quantities.fit.recipe
        if not self.quantities.undone:
            return recipe
        return replace(recipe, response=replace(recipe.response, label=shown(original_scale(recipe).base)))

    def caveats(self, name: str = "The fit") -> list[str]:
        said = self.quantities.parameters.caveats()
        return [f"{name}: {note}" for note in self.quantities.remarks() if note not in said]


def for_each_model(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a dict of results for a dict of fits, a workbench, or a fit of several responses."""

    @functools.wraps(function)
    def run(model: Any, *arguments: Any, **options: Any) -> Any:
        if isinstance(model, Mapping) and all(map(is_model, model.values())):
            fits = {name: as_fit(fit).named(name) for name, fit in model.items()}
            for fit in fits.values():
                fit.selected += tuple(getattr(model, "exclusion_notes", list)())
            return {name: function(fit, *arguments, **options) for name, fit in fits.items()}
        return function(as_fit(model), *arguments, **options)

    return run


def original_scale(recipe: Recipe) -> Scale:
    """How the response comes from its original units, through any columns that were assigned on the way."""
    expr = recipe.response.expr
    while (
        isinstance(base := read_scale(expr).base, Name)
        and not read_scale(made := recipe.assigned.get(base.name, base)).plain
    ):
        expr = substituted(expr, base, Call("(", [made]))
    return read_scale(expr)


def spelled(labels: pd.DataFrame, names: bool = True) -> list[str]:
    """Each row in words, as in "wool = A, tension = L"."""

    def cell(name: str, value: Any) -> str:
        text = f"{value:.7g}" if isinstance(value, float) else level_label(value)
        return f"{name} = {text}" if names else text

    return [", ".join(map(cell, labels.columns, row)) for row in labels.to_numpy(object)]
