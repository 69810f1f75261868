"""Generalized additive models as a kind."""

import functools
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.formula import Formula, read_formula, sides
from formulabench.design.learning import Design
from formulabench.design.plan import Plan
from formulabench.design.smooths import is_smooth
from formulabench.design.source import Source
from formulabench.engine.families import Family, Proportion
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError, listing, one_of
from formulabench.kinds.additive.estimate import AdditiveEstimate
from formulabench.kinds.additive.learning import learn_smooth, standing_for
from formulabench.kinds.additive.solution import Solution, blocks_of
from formulabench.kinds.additive.summary import AdditiveSummary, basis_notes, k_check, term_tests
from formulabench.kinds.additive.terms import check_size, check_structure, read_knots, read_smooth
from formulabench.kinds.generalized import GeneralizedFit, Reweighted, Totals, parts_of
from formulabench.kinds.newton.fit import warn_unless_converged
from formulabench.kinds.saving import SavesLinear
from formulabench.models.abilities import Smooth, Smooths, overdispersion
from formulabench.models.estimate import Estimate, FittedRows
from formulabench.models.families import read_family
from formulabench.models.fit import Fit
from formulabench.models.fitting import fit_model
from formulabench.models.likelihood import Likelihood
from formulabench.models.linear_predictor import FamilyEstimate
from formulabench.models.parameters import SMOOTH, Label, Parameters
from formulabench.models.records import Record
from formulabench.models.shared_factors import normal_log_likelihood
from formulabench.models.spec import Spec
from formulabench.options import check_options, checks_options, real_number, true_or_false, whole_number
from formulabench.rlang.tree import Call, Node
from formulabench.tables import Table, render
from formulabench.tables.numbers import format_column, format_number


def _residual_sums(family: Family, rows: FittedRows) -> list[float]:
    """The deviance, Pearson's statistic, and the sum behind Fletcher's (2012) correction of it."""
    data, mu = rows.observed, rows.mu
    variance = family.variance(mu)
    skew = (family.variance_slope(mu) * (data.y - mu) / variance)[rows.prior_weights > 0].sum()
    return [family.deviance(data, mu), data.total((data.y - mu) ** 2 / variance), skew]


class AdditiveFit(Reweighted, SavesLinear, Smooths, kind="gam"):
    r_class = "gam glm lm"
    r_signature = (
        "gam formula family data weights subset na.action offset method !optimizer control !scale select knots sp "
        "!min.sp !H gamma"
    )
    residual_type = "deviance"
    about_errors = "Errors are Bayesian, and take the smoothing parameters as known. The tests are approximate."
    overdispersion_advice = "Use a quasi family."
    estimate: FamilyEstimate

    @classmethod
    def claims_formula(cls, right: Node, options: Mapping[str, Any]) -> bool:
        own = options.get("env") or {}
        return any(isinstance(x, Call) and is_smooth(x) and not callable(own.get(x.function)) for x in right.walk())

    @classmethod
    def configure(
        cls,
        env: Mapping[str, Any],
        family: Any = "gaussian",
        method: str = "GCV.Cp",
        select: bool = False,
        gamma: float = 1,
        sp: Any = None,
        knots: Any = None,
        maxit: int = 200,
    ) -> dict[str, Any]:
        sp = sp if sp is None else [real_number("sp", x, np.isfinite, "finite numbers") for x in np.ravel(sp).tolist()]
        return {
            "family": read_family(family, env),
            "method": one_of("method", method, ["GCV.Cp", "REML", "ML"]),
            "select": true_or_false("select", select),
            "gamma": real_number("gamma", gamma, lambda x: 0 < x < np.inf, "a positive number"),
            "sp": sp,
            "maxit": whole_number("maxit", maxit, 1),
        }

    @classmethod
    def read_formula(cls, formula: Any, source: Source, options: Mapping[str, Any]) -> Formula:
        """As in mgcv, the smooths come last."""
        check_structure(formula.right if isinstance(formula, Formula) else sides(formula)[1])
        read = read_formula(formula, source.columns, source.assigned.related)
        known = [*source.columns, *(x.text for node in filter(is_smooth, read.variables) for x in node.children)]
        check_options(read_knots(options.get("knots")), dict.fromkeys(known), "variable in knots=")
        return replace(read, terms=tuple(sorted(read.terms, key=lambda term: is_smooth(term[0]))))

    @classmethod
    def read_smooths(cls, plan: Plan, options: Mapping[str, Any]) -> Plan:
        check_structure(plan.formula.right)
        knots, exprs, learners = read_knots(options.get("knots")), dict(plan.exprs), dict[Node, Any]()
        for written in plan.formula.variables[1:]:
            if isinstance(written, Call) and isinstance(bound := exprs[written], Call) and is_smooth(bound):
                try:
                    term, inputs = read_smooth(written, bound, knots)
                except FormulaBenchError as error:
                    raise FormulaBenchError(f"In {written}: {error.message}", written.span) from None
                exprs[written], learners[written] = standing_for(inputs), functools.partial(learn_smooth, term)
        return super().read_smooths(replace(plan, exprs=exprs, learners=learners), options)

    def __init__(self, spec: Spec, design: Design) -> None:
        family, recipe = spec.settings["family"], design.recipe
        self.response = family.response
        super().__init__(spec, design)
        check_size(len(recipe.assign), "The model")
        each, self.blocks = parts_of(design), blocks_of(recipe, spec.settings["select"], spec.settings["sp"])
        self.totals = Totals.of(each).checked(family, recipe.response)
        self.solution = solution = Solution(design, each, self.totals, self.blocks, spec.settings)
        self.nobs, self.converged, self.iter = self.totals.nobs, solution.converged, solution.iterations
        self.rank, self.method, self.gcv_ubre = float(solution.minimum.edf.sum()), solution.method, solution.score
        self.sp = pd.Series(solution.sp, solution.sp_names, float)
        labels = [Label(name, j) for j, name in enumerate(recipe.names)]
        for block in self.blocks:
            own = enumerate(range(block.columns.start, block.columns.stop), 1)
            labels[block.columns] = [Label(f"{block.label}.{i}", j, SMOOTH) for i, j in own]
        unbounded = None if self.response == "numeric" else solution.diverging
        estimates = np.where(solution.aliased, np.nan, solution.coefficients)
        parameters = Parameters(
            recipe, estimates, solution.cov_factor, df=self.df_residual, labels=labels, unbounded=unbounded
        )
        self.estimate = AdditiveEstimate.of(parameters, solution.null_space, family)
        self._estimate_dispersion(family)
        warn_unless_converged(self)

    def _estimate_dispersion(self, family: Family) -> None:
        solution, n = self.solution, self.nobs
        if family.linear:
            self.deviance = pearson = max(float(solution.minimum.at.deviance - solution.floor), 0)
            skew = 0.0
        else:
            with np.errstate(all="ignore"):
                self.deviance, pearson, skew = np.sum(
                    self.reduce(functools.partial(_residual_sums, family)), 0
                ).tolist()
        dispersion = pearson / self.df_residual / (1 + max(skew / n, -0.9)) if family.estimates_dispersion else 1.0
        of_likelihood = self.deviance / n if family.normal else solution.marginal_dispersion or dispersion
        if family.weights_are == "frequencies":  # as in a GLM's likelihood; the dispersion took them as precisions
            of_likelihood *= n / self.totals.weight
        parameters = replace(self.parameters, dispersion=dispersion)
        more = {"ml_dispersion": of_likelihood, "previous": solution.coefficients}
        self.estimate = AdditiveEstimate.of(parameters, solution.null_space, family, **more)
        self.sig2 = dispersion
        if not (isinstance(family, Proportion) and all(self.reduce(lambda rows: rows.observed.yes_or_no))):
            counted = self.totals.weight if family.weights_are == "frequencies" and self.totals.whole else n
            self.overdispersion = overdispersion(family, pearson, counted - self.rank)

    def refit(self, design: Design) -> Fit:
        """Smoothing parameters that were given by position stay with their smooths."""
        if self.spec.settings["sp"] is None:
            return super().refit(design)
        given = {(block.term.label, block.label): block.given for block in self.blocks}
        blocks = blocks_of(design.recipe, self.spec.settings["select"], None)
        sp = [x for block in blocks for x in given.get((block.term.label, block.label), block.given)]
        return self.fit(replace(self.spec, plan=design.plan, settings={**self.spec.settings, "sp": sp}), design)

    @cached_property
    def likelihood(self) -> Likelihood | None:
        """That of the coefficients, whatever chose the smoothing parameters. So it can be ranked beside a GLM's."""
        with np.errstate(all="ignore"):
            if self.family.linear:
                value = normal_log_likelihood(self.design, self.deviance)
            else:
                value = sum(self.reduce(lambda rows: rows.estimate.log_density(rows)[rows.prior_weights > 0].sum()))
        return Likelihood.of(self.family, value, self.solution.corrected_df(self.sig2), maximised=False)

    @cached_property
    def null_deviance(self) -> float:
        spec = replace(self.spec, settings=GeneralizedFit.configure({}, self.family))
        with warnings.catch_warnings(action="ignore"):  # this fit has said what there is to say
            return GeneralizedFit(spec, self.design.with_terms(self.recipe.terms[: self.recipe.intercept])).deviance

    @cached_property
    def smooths(self) -> list[Smooth]:
        return [block.smooth for block in self.blocks]

    @property
    def coefficient_edf(self) -> pd.Series:
        return pd.Series(self.solution.by_column(self.solution.minimum.edf), self.parameters.names)

    @cached_property
    def edf(self) -> pd.Series:
        each = self.coefficient_edf.to_numpy()
        return pd.Series([each[block.columns].sum() for block in self.blocks], [b.label for b in self.blocks], float)

    @cached_property
    def test_df(self) -> float:
        return float(self.solution.reference_edf.sum() + self.solution.corrected_df(self.sig2) - self.rank)

    @cached_property
    def k_check(self) -> Table:
        """For each smooth, the size of its basis, its edf, and a test for pattern among neighbouring residuals."""
        return k_check(self)

    def term_tests(self) -> Table:
        return term_tests(self)

    def basis_notes(self) -> list[str]:
        return basis_notes(self)

    def caveats(self, name: str = "The fit") -> list[str]:
        labels = dict(zip(self.parameters.names, self.parameters.terms, strict=True))
        terms = dict.fromkeys(term.label for each in self.unidentified if (term := labels[each]))
        separated = f"{name} has no finite estimate for {listing(terms)}, as happens under separation."
        return [*super().caveats(name), *[f"{separated} Its errors there mean nothing."] * bool(terms)]

    @checks_options
    def summary(self) -> AdditiveSummary:
        return AdditiveSummary(self)

    def glance(self) -> dict[str, Any]:
        summary = self.summary()
        return {"df": self.rank, "adj.r.squared": summary.r_sq, "dev.expl": summary.dev_expl, **super().glance()}

    def foot(self) -> dict[str, float]:
        return {f"edf of {label}": edf for label, edf in self.edf.groupby(level=0, sort=False).sum().items()}

    def record(self) -> Record:
        edf = [f"Effective degrees of freedom: {', '.join(f'{label} {x:.3g}' for label, x in self.edf.items())}."]
        notes = [*self.notes, *self.summary().caveats(), *edf * bool(self.blocks)]
        return {**super().record(), "labels": self.parameters.labels, "notes": notes}

    @classmethod
    def restore(cls, parameters: Parameters, record: Record) -> Estimate:
        return AdditiveEstimate(**vars(super().restore(parameters, record)))

    def heading(self) -> list[str]:
        return [f"Family: {self.family.title}", f"Link function: {self.family.link.name}", "", "Formula:", self.formula]

    def __repr__(self) -> str:
        total = format_number(round(self.rank, 2))
        each = [
            "",
            "Estimated degrees of freedom:",
            f"{' '.join(format_column(self.edf.round(4), 3))}  total = {total}",
        ]
        degrees = each if self.blocks else [f"Total model degrees of freedom {total}"]
        notes = render.wrap([*self.caveats(), *self.basis_notes()])
        return "\n".join(
            [*self.heading(), *degrees, "", f"{self.method} score: {format_number(self.gcv_ubre)}", *notes]
        )


def gam(formula: Any, data: Any = None, family: Any = None, **options: Any) -> Fit:
    """Fit a generalized additive model, as mgcv does: a GLM whose terms may be smooths, `s()`, `te()` and `ti()`.

    `method` chooses the smoothing parameters: "GCV.Cp" (the default), "REML" or "ML". `select=True` lets a smooth
    shrink to zero, and a `gamma` above 1 favours smoother fits. `sp` fixes smoothing parameters, and `knots` is a dict
    by variable. The other options are those of `glm`.

    >>> fit = fb.gam("Ozone ~ s(Temp) + Wind", fb.data("airquality"), method="REML")
    >>> fit.edf.round(2).to_dict()
    {'s(Temp)': 3.24}
    """
    if hasattr(family, "columns"):  # R's order is formula, family, data
        data, family = family, data
    return fit_model(formula, data, "gam", family=family, **options)
