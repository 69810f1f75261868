"""One model, fitted on its own in each group, with one variance for the errors of all."""

import abc
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from formulabench.design.formula import Formula
from formulabench.design.learning import Design
from formulabench.design.recipe import Frame
from formulabench.engine.columns import Array
from formulabench.engine.grouped import Solutions
from formulabench.engine.threads import cached_property
from formulabench.errors import listing, warn
from formulabench.kinds.two_stage.formula import formula_of, group_extras, learn_groups
from formulabench.kinds.two_stage.local import LocalModel
from formulabench.kinds.two_stage.printing import ListSummary, list_printout
from formulabench.kinds.two_stage.separate_estimate import BlockParameters, GroupLabels, SeparateEstimate, codes_of
from formulabench.models.abilities import LocalCurves, Nonlinear
from formulabench.models.codec import read_numbers, write_numbers
from formulabench.models.estimate import Estimate
from formulabench.models.families import GAUSSIAN
from formulabench.models.fit import Fit
from formulabench.models.likelihood import Likelihood
from formulabench.models.parameters import Parameters
from formulabench.models.records import Record
from formulabench.models.shared_factors import normal_log_likelihood
from formulabench.models.spec import Spec
from formulabench.options import checks_options, true_or_false
from formulabench.rlang.tree import Node


class SeparateFit(Nonlinear, LocalCurves):
    """It is least squares with coefficients for each group, so it has that likelihood, and F tests against others."""

    estimate: SeparateEstimate
    single: ClassVar[type[Fit]]  # the kind of the model in one group

    @classmethod
    def read_specials(cls, formula: Formula) -> dict[str, Node]:
        return super().read_specials(formula.parts[0]) | group_extras(formula)

    @classmethod
    def fit(cls, spec: Spec, design: Design) -> Fit:
        formula = formula_of(design)
        if any(formula.group.text in each for each in formula.dropped):  # for a group that a fold has not seen
            return cls.pooled(spec, design)
        fit = cls(spec, design)
        for caveat in fit.caveats():
            warn(caveat)
        return fit

    @classmethod
    def pooled(cls, spec: Spec, design: Design) -> Fit:
        """One model for all the groups."""
        design = replace(design, plan=replace(design.plan, formula=formula_of(design).local))
        settings = {name: value for name, value in spec.settings.items() if name != "pool"}
        return cls.single(Spec(cls.single, cls.single.kind, design.plan, settings, {}), design)

    def __init__(self, spec: Spec, design: Design) -> None:
        frame = design.frame(f"{spec.name}()")
        self.grouping, codes = learn_groups(design, frame)
        super().__init__(spec, design.with_recipe(grouping=self.grouping))
        self.levels = pd.Index(self.grouping.levels, name=self.grouping.label)
        weights = frame.numbers(self.recipe.weights)
        self.sizes = np.bincount(codes if weights is None else codes[weights > 0], minlength=len(self.levels))
        local, found = self._solve(frame, codes)
        self.solutions = found
        self.inputs, self.rank = local.inputs, int(found.ranks.sum())
        self.deviance, df = float(found.rss[self.sizes > found.ranks].sum()), self.nobs - self.rank
        variance = self.deviance / df if df else np.nan
        names = [(name, None if local.curve else j) for j, name in enumerate(local.names)]
        estimates = np.where(found.aliased & (local.curve is None), np.nan, found.coefficients).ravel()
        factors = found.cov_factors.reshape(len(estimates), len(names))
        parameters = BlockParameters(self.recipe, estimates, factors, variance, df, GroupLabels(self.grouping, names))
        rest = local, found.null_spaces, self.deviance / self.nobs
        self.estimate = SeparateEstimate(self.recipe, parameters, *rest, error_variance=variance)
        self.estimate = self.at(spec.settings["pool"]).estimate
        self.likelihood = Likelihood.of(GAUSSIAN, normal_log_likelihood(design, self.deviance), self.rank)

    @abc.abstractmethod
    def _solve(self, frame: Frame, codes: Array) -> tuple[LocalModel, Solutions]: ...

    @abc.abstractmethod
    def _squares(self, frame: Frame, codes: Array, y: Array) -> Array:
        """Each group's least sum of squares about another response."""

    def distance(self, each: Callable[[Callable[[Frame, Array], Any]], list[Any]]) -> float:
        return float(np.sum(each(lambda frame, y: self._squares(frame, codes_of(frame, self.recipe), y))))

    @property
    def too_few(self) -> Array:
        return self.sizes < len(self.estimate.local.names)

    def failures(self) -> dict[str, Array]:
        """Marks the groups that lack a full set of coefficients, by the cause."""
        return {f"too few rows for {len(self.estimate.local.names)} coefficients": self.too_few}

    def named_groups(self, chosen: Array) -> str:
        return f"{self.grouping.label} {listing(self.levels[chosen])}"

    def named_failures(self, failures: Mapping[str, Array] | None = None) -> list[str]:
        causes = (failures or self.failures()).items()
        return [f"{self.named_groups(marked)} ({cause})" for cause, marked in causes if marked.any()]

    @cached_property
    def by_group(self) -> pd.DataFrame:
        """Each group's rows, residual degrees of freedom and residual standard deviation."""
        df = self.sizes - self.solutions.ranks
        sigma = np.sqrt(self.solutions.rss / np.where(df > 0, df, np.nan))
        return pd.DataFrame({"n": self.sizes, "df": df, "sigma": sigma}, self.levels)

    @property
    def pool(self) -> bool:
        return self.estimate.unpooled is None

    @checks_options
    def at(self, pool: bool | None = None) -> Self:  # type: ignore[override]
        if pool is None:
            return self
        own = None if true_or_false("pool", pool) else self.by_group[["sigma", "df"]].to_numpy().T
        return self._with_estimate(replace(self.estimate, unpooled=own))

    @property
    def coef(self) -> pd.DataFrame:
        table = self.parameters.estimates.reshape(self.solutions.aliased.shape)
        return pd.DataFrame(table, self.levels, self.estimate.local.names, copy=True)

    def curves(self) -> dict[str, Estimate]:
        return {"Local": self.estimate}

    def details(self) -> dict[str, float]:
        return {"Residual standard error": np.sqrt(self.estimate.parameters.dispersion), **super().details()}

    @checks_options
    def summary(self, pool: bool | None = None) -> ListSummary:
        return ListSummary(self.at(pool))

    def record(self) -> Record:
        spaces = {str(i): write_numbers(each) for i, each in enumerate(self.estimate.null_spaces) if each.any()}
        own = {} if self.estimate.unpooled is None else {"unpooled": write_numbers(self.estimate.unpooled)}
        return {"local": self.estimate.local.record(), "null_spaces": spaces, **own}

    @classmethod
    def restore(cls, parameters: Parameters, record: Record) -> Estimate:
        blocks, local = BlockParameters.like(parameters), LocalModel.restore(parameters.recipe, record["local"])
        spaces = np.zeros(blocks.blocks.shape)
        for i, each in record["null_spaces"].items():
            spaces[int(i)] = read_numbers(each)
        own = read_numbers(record["unpooled"]) if "unpooled" in record else None
        return SeparateEstimate(
            parameters.recipe, blocks, local, spaces, unpooled=own, error_variance=parameters.dispersion
        )

    __repr__ = list_printout
