"""What every fitted model has, whatever its kind."""

import abc
import copy
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import pandas as pd

from formulabench.design.formula import Formula
from formulabench.design.learning import Design, learn
from formulabench.design.recipe import Frame, Term
from formulabench.design.source import Dataset
from formulabench.engine.columns import Array
from formulabench.engine.families import Family
from formulabench.errors import FormulaBenchError
from formulabench.models.estimate import Estimate, FittedRows
from formulabench.models.prediction import on_new_rows, predict_from
from formulabench.models.spec import KINDS, Spec
from formulabench.models.summaries import Summary, named_vector
from formulabench.tables import render

T = TypeVar("T")


class Fit(abc.ABC):
    """A fitted model. Its attributes are the `$fields` of R's, and nothing per row is kept in it.

    A new kind of model is a subclass: `configure` names its options, and `__init__` fits a design.

    >>> fit = fb.lm("mpg ~ wt", fb.data("mtcars"))
    >>> fit.formula, fit.rank, fit.df_residual
    ('mpg ~ wt', 2, 30)
    """

    kind: ClassVar[str]
    estimate: Estimate
    rank: int
    deviance: float
    name: str | None = None
    converged = True
    anova: Any = None  # the path of the search that chose this model

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind:
            cls.kind, KINDS[kind] = kind, cls

    def __init__(self, spec: Spec, design: Design) -> None:
        self.spec, self.design, self.nobs = spec, design, design.nobs
        self.notes = spec.notes  # shown under the summary

    @classmethod
    def configure(cls, env: Mapping[str, Any]) -> dict[str, Any]:
        """Check the options of this kind, which a subclass adds as keyword arguments."""
        return {}

    @abc.abstractmethod
    def summary(self) -> Summary:
        """The coefficients, their tests, and the measures of fit."""

    @property
    def log_likelihood(self) -> float:
        return np.nan

    @property
    def parameters(self) -> float:
        """As the likelihood counts them: the coefficients, and any variance or theta."""
        return self.rank + self.family.extra_parameters

    @property
    def formula(self) -> str:
        return str(self.design.plan.formula)

    @property
    def call(self) -> str:
        return self.spec.call(self.design.plan.formula)

    @property
    def family(self) -> Family:
        return self.estimate.family

    @property
    def df_residual(self) -> Any:
        return self.estimate.df_residual

    @property
    def aic(self) -> float:
        return 2 * self.parameters - 2 * self.log_likelihood

    @property
    def coefficients(self) -> pd.Series:
        return pd.Series(self.estimate.coefficients, self.design.recipe.names)

    @property
    def standard_errors(self) -> Array:
        root = self.estimate.cov_factor
        errors = np.sqrt(np.einsum("ij,ij->i", root, root) * self.estimate.dispersion)
        return np.where(np.isnan(self.estimate.coefficients), np.nan, errors)

    @property
    def unidentified(self) -> list[str]:
        """The coefficients that have no finite estimate."""
        return []

    @property
    def xlevels(self) -> dict[str, list[str]]:
        return {v.label: list(v.levels) for v in self.design.recipe.variables if v.levels}

    @property
    def fitted_values(self) -> Any:
        return self.per_row(lambda rows: rows.mu)

    @property
    def residuals(self) -> Any:
        """The working residuals, as in R's field. `fb.residuals` has the other types."""
        return self.per_row(lambda rows: rows.residuals("working"))

    @property
    def y(self) -> Any:
        return self.per_row(lambda rows: rows.y)

    @property
    def weights(self) -> Any:
        return self.prior_weights if self.design.recipe.weights else None

    @property
    def prior_weights(self) -> Any:
        return self.per_row(lambda rows: rows.prior_weights)

    def caveats(self, name: str = "The fit") -> list[str]:
        """What every table that shows this model must say."""
        return [] if self.converged else [f"{name} did not converge, so its numbers are not final."]

    def predict(self, newdata: Any = None, **options: Any) -> Any:
        """See `fb.predict`."""
        if options.get("type") != "terms":
            return predict_from(self.estimate, self.per_row if newdata is None else newdata, **options)
        if len(options) > 1:
            raise FormulaBenchError('type="terms" takes no other options.')
        work = self.term_effects()
        return self.per_row(work) if newdata is None else on_new_rows(self.estimate, newdata, work)

    def term_effects(self) -> Callable[[FittedRows], dict[str, Array]]:
        """A function that gives each term's part of the linear predictor. With an intercept, the parts are centred."""
        if self.kind == "gp":
            raise FormulaBenchError("The prediction of a Gaussian process is not a sum of terms.")
        centres: Counter[str] = Counter()
        if self.design.recipe.intercept:
            for sums in self.reduce(lambda rows: {label: part.sum() for label, part in rows.by_term().items()}):
                centres.update(sums)
        count = self.design.count
        return lambda rows: {label: part - centres[label] / count for label, part in rows.by_term().items()}

    def to_statsmodels(self) -> Any:
        """The same model as a fitted statsmodels result, with R's names for the coefficients."""
        from formulabench.models import bridge

        return bridge.to_statsmodels(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write what prediction with intervals needs, and none of the rows, as JSON. `fb.load` reads it."""
        from formulabench.models import records

        records.save_fit(self, path)

    def rows(self, purpose: str) -> FittedRows:
        """Per-row results for all the rows at once. Data that is not in memory refuses the purpose by name."""
        return FittedRows(self.design.frame(purpose), self.estimate)

    def reduce(self, work: Callable[[FittedRows], T]) -> list[T]:
        """The result of `work` on each part of the rows."""
        estimate = self.estimate
        return self.design.over(lambda frame: FittedRows(frame, estimate))(work)

    def per_row(self, work: Callable[[FittedRows], Array | Mapping[str, Array]]) -> Any:
        """A Series of the array that `work` gives, or a DataFrame of its dict of arrays, with the data's index."""
        estimate, selection, padded = self.estimate, self.design.selection, self.design.plan.na_action == "exclude"

        def build(part: Dataset) -> Any:
            frame = Frame(part, selection)
            return frame.labelled(work(FittedRows(frame, estimate)), padded)

        return self.design.source.map_partitions(build, self.design.reads)

    def named(self, name: str | None) -> Self:
        out = copy.copy(self)
        out.name = name
        return out

    def refit(self, design: Design) -> "Fit":
        """The same kind of model, with the same options, on another design."""
        return KINDS[self.spec.kind](replace(self.spec, plan=design.plan), design)

    def with_formula(self, formula: Formula) -> "Fit":
        """Another formula in the same variables, on the same rows."""
        return self.refit(self.design.with_formula(formula))

    def with_terms(self, terms: Sequence[Term]) -> "Fit":
        """Some of the terms, coded as they are here: the submodels of `anova` and `drop1`."""
        return self.refit(self.design.with_terms(terms))

    def used_rows(self, purpose: str) -> Dataset:
        """The rows that count, as data of their own."""
        frame = self.design.frame(purpose)
        return frame.part if frame.rows is None else frame.part.take(frame.rows)

    def on(self, rows: Dataset) -> "Fit":
        """The same model learned afresh on rows taken from `used_rows`: a fold, or a bootstrap sample."""
        return self.refit(learn(replace(self.design.plan, subset=None, complete=()), rows))

    def _footer(self) -> list[str]:
        return []

    def __repr__(self) -> str:
        vector = named_vector(self.design.recipe.names, self.estimate.coefficients, gap=2)
        body = ["Coefficients:", vector] if self.design.recipe.names else ["No coefficients"]
        return "\n".join(["Call:", self.call, "", *body, *self._footer(), *self.caveats()])

    def _repr_html_(self) -> str:
        return render.preformatted(repr(self))
