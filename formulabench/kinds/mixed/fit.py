"""What linear and generalized mixed models have in common."""

import abc
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.formula import Formula, random_terms
from formulabench.design.learning import Design
from formulabench.design.recipe import Frame, Recipe
from formulabench.engine.columns import Array
from formulabench.engine.families import Family
from formulabench.engine.mixed import search
from formulabench.engine.mixed.pattern import times
from formulabench.engine.mixed.rows import GroupedRows
from formulabench.engine.mixed.search import Result
from formulabench.engine.threads import cached_property, one_blas_thread
from formulabench.errors import FormulaBenchError, listing
from formulabench.kinds.mixed import records
from formulabench.kinds.mixed.components import components
from formulabench.kinds.mixed.estimate import MixedEstimate, RandomEffects, factors_for
from formulabench.kinds.mixed.profile import profile_intervals
from formulabench.kinds.mixed.summary import MixedSummary, printout
from formulabench.kinds.mixed.terms import Grouping, RandomTerm, learn_terms, variables_of, written_terms
from formulabench.kinds.newton.bases import Basis
from formulabench.kinds.newton.fit import warn_unless_converged
from formulabench.models.abilities import Groups, Multilevel
from formulabench.models.estimate import Estimate, FittedRows, observe
from formulabench.models.parameters import Parameters
from formulabench.models.records import Record
from formulabench.models.spec import Spec
from formulabench.models.summaries import Summary
from formulabench.options import checks_options, whole_number
from formulabench.rlang.tree import Node


class Columns:
    """Whitened columns for the fixed effects and for each random term, so that no scaling of a predictor matters."""

    def __init__(self, design: Design, weight: float) -> None:
        from scipy.linalg import block_diag

        self.design, (self.groupings, self.terms) = design, learn_terms(design)
        self.factors, self.fixed = (
            factors_for(self.groupings, self.terms),
            Basis.of(design, design.recipe.terms, weight),
        )
        bases = [Basis.of(design.with_terms(term.recipe.terms), term.recipe.terms, weight) for term in self.terms]
        for term, basis in zip(self.terms, bases, strict=True):
            if basis.aliased.any():
                names = listing(np.array(term.recipe.names, object)[basis.aliased])
                raise FormulaBenchError(f"In {term.text}, {names} is aliased with the other effects. Take it out.")
        self.whitening = block_diag(*(basis.factor for basis in bases))

    def reader(self) -> Callable[[Frame], Callable[[slice], GroupedRows]]:
        """From a frame, and then a span of its rows, to those that have weight. It holds no rows itself."""
        described = self.design.recipe, self.fixed.factor, self.groupings, self.terms, self.whitening
        return functools.partial(_grouped_rows, *described)


def _grouped_rows(
    recipe: Recipe,
    fixed: Array,
    groupings: Sequence[Grouping],
    terms: Sequence[RandomTerm],
    whitening: Array,
    frame: Frame,
) -> Callable[[slice], GroupedRows]:
    data, factors = observe(frame, recipe), factors_for(groupings, terms)
    columns = frame.columns(recipe.terms), frame.columns([effect for term in terms for effect in term.recipe.terms])
    codes = [grouping.codes(frame) for grouping in groupings]

    def block(span: slice) -> GroupedRows:
        weights = None if data.weights is None else data.weights[span]
        at: Any = span if weights is None or weights.all() else span.start + np.flatnonzero(weights)
        x, z = (matrix.T @ own.compact(at).dense().T for matrix, own in zip((fixed, whitening), columns, strict=True))
        rows = GroupedRows(data.at(at), x, z, factors, [each[at] for each in codes])
        rows.number = frame.part.number
        return rows

    return block


class MixedFit(Multilevel):
    """A subclass finds the maximum, and passes it to `conclude`."""

    estimate: MixedEstimate
    title: str  # of the printouts
    hidden_fields = ("random",)

    @classmethod
    def configure(cls, env: Mapping[str, Any], maxit: int = 200) -> dict[str, Any]:
        return {"maxit": whole_number("maxit", maxit, 1)}

    @classmethod
    def read_specials(cls, formula: Formula) -> dict[str, Node]:
        if formula.parts:
            raise FormulaBenchError("A random term goes in parentheses, as in y ~ x + (1 | g).", formula.right.span)
        bars = random_terms(formula.right)
        super().read_specials(replace(formula, specials=tuple(call for call in formula.specials if call not in bars)))
        if not formula.specials:
            raise FormulaBenchError(
                f"{cls.kind}() needs a random term, such as (1 | g). Without any, use lm() or glm().",
                formula.right.span,
            )
        return variables_of(written_terms(formula.specials))

    def __init__(self, spec: Spec, design: Design) -> None:
        self.read_specials(design.plan.formula)
        super().__init__(spec, design)

    def columns(self, weight: float, one_for_each_row: bool = False) -> Columns:
        """`one_for_each_row` allows as many effects as rows, which only a family with a known dispersion can tell."""
        columns = Columns(self.design, weight)
        for term in columns.terms:
            name, levels = columns.groupings[term.grouping].name, len(columns.groupings[term.grouping])
            if levels < 2:
                raise FormulaBenchError(
                    f"{name} has only one level in the rows used, so no groups can differ. Take {term.text} out."
                )
            if levels >= self.nobs and not one_for_each_row:
                raise FormulaBenchError(
                    f"{name} has a level for every row, so its effects cannot be told from the scatter of the rows. "
                    f"Take {term.text} out, or name the column that the rows are grouped by."
                )
            if (count := levels * len(term.recipe.names)) >= self.nobs + one_for_each_row:
                raise FormulaBenchError(
                    f"{term.text} has {count:,} random effects for {self.nobs:,} rows, so they cannot be told from "
                    f"the scatter of the rows. Use fewer, as in (1 | {name})."
                )
        return columns

    def maximise(self, likelihood: search.Likelihood, terms: Sequence[RandomTerm], others: Array) -> Result:
        try:
            return search.maximise(likelihood, [term.columns for term in terms], others, self.spec.settings["maxit"])
        except search.Confounded as found:
            raise FormulaBenchError(
                f"The fixed effects already give each group an effect that {terms[found.term].text} has too, so that "
                "has no variance to estimate. Make it either fixed or random."
            ) from None

    @one_blas_thread
    def conclude(self, columns: Columns, result: Result, family: Family, parameters: Parameters) -> None:
        found, maximum = result.evaluation, result.maximum
        pattern, inverse, traces = found.factorization.pattern, found.inverse, found.restricted_traces
        covariance, unwhiten = search.covariance_of(result), np.zeros(columns.fixed.factor.T.shape)
        unwhiten[:, ~columns.fixed.aliased] = np.linalg.inv(columns.fixed.factor[~columns.fixed.aliased])
        self._singular = [columns.terms[at].text for at in search.singular_terms(result)]
        self._undetermined = [columns.terms[at].text for at in search.undetermined_terms(result)]
        modes = (
            times(pattern.factors, covariance, found.solved) if self._singular else found.effects
        )  # with exact zeros
        sensitivity = found.sensitivity @ unwhiten
        self.random = RandomEffects(
            columns.groupings, columns.terms, columns.whitening, covariance, modes, inverse.covariances, sensitivity,
            bool(self._singular), (pattern.cells, found.factorization.products) if len(pattern.factors) > 1 else None,
        )  # fmt: skip
        more = {"random": self.random, "included": tuple(columns.terms), "ml_dispersion": parameters.dispersion}
        self.estimate = MixedEstimate.of(parameters, columns.fixed.null_space, family, **more).at()  # type: ignore[assignment]
        self.design, self.groupings = replace(self.design, recipe=self.estimate.recipe), columns.groupings
        self.rank, self.iter, self.converged = columns.fixed.factor.shape[1], maximum.iterations, maximum.converged
        self._effective = self.rank + float(np.sum(covariance * traces))
        self.variance_parameters = result.coordinates.size
        warn_unless_converged(self)

    @abc.abstractmethod
    def for_profiles(self) -> tuple[search.Coordinates, Array, Array, Array]:
        """Coordinates of the likelihood with all its parameters, and their best values.

        Then a matrix and a shift: the fixed effects are that matrix times the shifted parameters that stand for them.
        """

    @abc.abstractmethod
    def distribution_variance(self) -> float:
        """Of a row about its groups' mean, on the scale of the link."""

    @property
    def npar(self) -> float:
        """The trace of the hat matrix, in which a random effect counts as far as it is not shrunk."""
        return self._effective

    @property
    def df_residual(self) -> int:
        return self.nobs - int(self.reported_likelihood.df)  # type: ignore[union-attr]

    def by_random_term(self) -> list[tuple[Groups, Recipe]]:
        return [(self.groupings[term.grouping], term.recipe) for term in self.random.terms]

    def profile(self, names: Sequence[str] | None, level: float) -> tuple[pd.DataFrame, list[str]]:
        return profile_intervals(self, names, level)

    @cached_property
    def variance_shares(self) -> dict[str, float]:
        fixed, random = self.variances_of_predictor()
        total = fixed + random + self.distribution_variance()
        return {
            "marginal": round(fixed / total, 15),
            "conditional": (fixed + random) / total,
            "ICC": random / (total - fixed),
        }

    def variances_of_predictor(self) -> tuple[float, float]:
        """Of its fixed part among the rows, and the mean of that of its random part."""
        population = replace(self.estimate.for_population(), recipe=replace(self.recipe, offset=None))

        def of_part(frame: Frame) -> tuple[float, ...]:
            rows = FittedRows(frame, population)
            eta, between = (x[rows.prior_weights > 0] for x in (rows.eta, population.between_variances(rows)))
            return len(eta), eta.sum() / max(len(eta), 1), len(eta) and eta.var() * len(eta), between.sum()

        counts, means, squares, between = np.transpose(self.design.over(lambda frame: frame)(of_part))
        spread = squares.sum() + counts @ (means - counts @ means / self.nobs) ** 2
        return spread / (self.nobs - 1), between.sum() / self.nobs

    def foot(self) -> dict[str, float]:
        rows = {}
        for group, one, other, _, value in components(self.estimate).itertuples(index=False):
            what = "Residual" if pd.isna(one) else f"{group}: {one}" if pd.isna(other) else f"{group}: {one}, {other}"
            rows[f"{'SD' if pd.isna(other) else 'Correlation'} ({what})"] = value
        return rows | {f"Groups ({grouping.name})": len(grouping) for grouping in self.groupings}

    def caveats(self, name: str = "The fit") -> list[str]:
        said = super().caveats(name)
        if self._undetermined:
            said.append(
                f"{name} has variances that the data cannot tell apart, in {listing(self._undetermined)}, so their "
                "values are arbitrary. Simplify the random terms."
            )
        elif self._singular:
            said.append(
                f"{name} is singular: in {listing(self._singular)}, a variance is 0, or the effects are perfectly "
                "correlated. A simpler random term may fit as well."
            )
        return said

    @checks_options
    def summary(self) -> Summary:
        return MixedSummary(self)

    def __repr__(self) -> str:
        return printout(self)

    def record(self) -> Record:
        return records.write(self.estimate)

    @classmethod
    def restore(cls, parameters: Parameters, record: Record) -> Estimate:
        return records.read(parameters, record)
