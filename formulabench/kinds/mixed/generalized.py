"""Generalized linear mixed models of binomial and count responses, by Laplace's approximation."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from formulabench.design.formula import random_terms
from formulabench.design.learning import Design
from formulabench.design.recipe import INTERCEPT
from formulabench.engine import newton
from formulabench.engine.columns import Array
from formulabench.engine.families import EstimatedNegativeBinomial, Family, NegativeBinomial, Poisson, fractional
from formulabench.engine.mixed.laplace import Laplace
from formulabench.engine.mixed.search import Coordinates, Result
from formulabench.engine.theta import MAX_THETA
from formulabench.engine.threads import cached_property, one_blas_thread
from formulabench.errors import FormulaBenchError, FormulaBenchWarning, listing
from formulabench.kinds.generalized import GeneralizedFit, Reweighted
from formulabench.kinds.mixed.fit import Columns, MixedFit
from formulabench.models.abilities import overdispersion
from formulabench.models.estimate import FittedRows
from formulabench.models.families import GAUSSIAN, read_family, read_link
from formulabench.models.fit import Fit
from formulabench.models.fitting import fit_model
from formulabench.models.likelihood import Likelihood
from formulabench.models.losses import LIKELIHOOD, Loss
from formulabench.models.parameters import Parameters
from formulabench.models.spec import Spec
from formulabench.rlang.tree import Node

_R_OPTIONS = "?control ?start ?verbose nAGQ subset weights na.action offset contrasts"
_LATENT_VARIANCES = {"logit": np.pi**2 / 3, "probit": 1.0, "cloglog": np.pi**2 / 6}


class GeneralizedMixedFit(MixedFit, Reweighted, kind="glmer"):
    r_class = "glmerMod merMod"
    r_signature = f"glmer formula data family {_R_OPTIONS}"
    title = "Generalized linear mixed model fit by maximum likelihood (Laplace Approximation)"
    residual_type = "deviance"
    overdispersion_advice = "Add a random effect for each row, or for counts use glmer_nb()."
    estimates_theta = False

    @classmethod
    def claims_formula(cls, right: Node, options: Mapping[str, Any]) -> bool:
        return bool(random_terms(right)) and not read_family(options.get("family", GAUSSIAN), options.get("env")).linear

    @classmethod
    def from_r(cls, options: dict[str, Any]) -> dict[str, Any]:
        return {"nAGQ" if name == "n_agq" else name: value for name, value in options.items()}

    @classmethod
    def configure(
        cls, env: Mapping[str, Any], maxit: int = 200, family: Any = GAUSSIAN, nAGQ: int = 1
    ) -> dict[str, Any]:
        if nAGQ != 1:
            raise FormulaBenchError("glmer() uses Laplace's approximation, which is nAGQ=1. Leave nAGQ out.")
        if (family := read_family(family, env)).likelihood != "mass":
            raise FormulaBenchError(
                f"glmer() fits the binomial, Poisson and negative binomial families, and not {family.name}. For normal "
                "errors use lmer(), perhaps of log(y); for overdispersion, glmer_nb() or a random effect for each row."
            )
        if isinstance(family, NegativeBinomial):  # whose dispersion is then 1, even if theta is given
            family = EstimatedNegativeBinomial(**vars(family))
        return super().configure(env, maxit) | {"family": family}

    @one_blas_thread
    def __init__(self, spec: Spec, design: Design) -> None:
        family = spec.settings["family"]
        self.response = family.response
        super().__init__(spec, design)
        first = Poisson("poisson", family.link, 1) if self.estimates_theta else family
        pooled = self._pooled(first)
        self.nobs, self._totals = pooled.nobs, pooled.totals
        self._binary = self.response == "binomial" and all(pooled.reduce(lambda rows: rows.observed.yes_or_no))
        self._columns = columns = self.columns(pooled.totals.weight, one_for_each_row=not self._binary)
        r_factor = pooled.solution.full_r_factor
        start = np.linalg.lstsq(r_factor @ columns.fixed.factor, r_factor @ pooled.result.coefficients)[0]
        result = self._maximise(first, start)
        if self.estimates_theta:
            family, result = self._with_theta(family, result)
        self._conclude(columns, result, family, pooled.parameters.unbounded)

    def _pooled(self, family: Family) -> GeneralizedFit:
        """The GLM, which checks the response, gives a start, and finds any separation."""
        spec = replace(self.spec, kind=GeneralizedFit, model="glm", settings=GeneralizedFit.configure({}, family))
        with warnings.catch_warnings(action="ignore", category=FormulaBenchWarning):
            pooled = GeneralizedFit(spec, self.design.with_recipe(predicting=()))
        label, totals = self.recipe.response.label, pooled.totals
        if totals.lowest == totals.highest:
            raise FormulaBenchError(f"The response {label} is always {totals.lowest:g}, so there is nothing to model.")
        if (
            not totals.whole
            if self.response == "binomial"
            else any(pooled.reduce(lambda rows: fractional(rows.y).any()))
        ):
            raise FormulaBenchError(
                f"The response {label} does not give whole counts, so it has no likelihood. Give the trials of a "
                "proportion as weights, or the exposure of a rate as an offset."
            )
        return pooled

    def _laplace(self, family: Family, free_theta: bool = False) -> Laplace:
        read = self._columns.reader()
        each = self.design.over(lambda frame: read(frame)(slice(0, None)))
        return Laplace(each, self._columns.factors, family, free_theta)

    def _maximise(self, family: Family, start: Array, free_theta: bool = False) -> Result:
        result = self.maximise(self._laplace(family, free_theta), self._columns.terms, start)
        if not np.isfinite(result.maximum.point.value):
            raise FormulaBenchError(f"The random effects of {self.formula} lead to impossible means. Use another link.")
        return result

    def _with_theta(self, family: Any, poisson: Result) -> tuple[Family, Result]:
        """The Poisson fit stands, unless the likelihood rises as theta comes down from infinity."""
        coordinates, maximum, _ = poisson
        near = Coordinates(self._laplace(family, True), coordinates.terms, coordinates.basis)
        largest = np.log(min(1e4 * (1 + self._totals.mean), MAX_THETA))
        tried = {log: near.evaluate(np.append(maximum.coefficients, log)) for log in (0.0, 2.0, 4.0, largest)}
        start = max(tried, key=lambda log: np.nan_to_num(tried[log].value, nan=-np.inf))
        if start == largest and tried[largest].gradient[-1] >= 0:
            self.theta = MAX_THETA
            self.notes += ('Theta is infinite: the counts are not overdispersed, so family="poisson" fits as well.',)
            return replace(family, theta=MAX_THETA), poisson
        result = self._maximise(family, np.append(poisson.others, min(start, 4)), True)
        self.theta = float(np.exp(result.others[-1]))
        return replace(family, theta=self.theta), result

    def _conclude(self, columns: Columns, result: Result, family: Family, unbounded: Array | None) -> None:
        """As in lme4, the errors allow for those of the variances, and hold theta where it is."""
        coordinates, maximum, found = result
        at, factor, size = maximum.coefficients, columns.fixed.factor, coordinates.size
        fixed = slice(size, size + factor.shape[1])
        information = coordinates.measured(at, found)[0][: fixed.stop, : fixed.stop]
        information[:size, :size] += 1e-7 * np.eye(size)  # for variances that the likelihood does not depend on
        reduced = information[fixed, fixed] - information[fixed, :size] @ np.linalg.solve(
            information[:size, :size], information[:size, fixed]
        )
        estimates = np.where(columns.fixed.aliased, np.nan, factor @ at[fixed])
        more: dict[str, Any] = {"df": np.inf, "asymptotic": True, "unbounded": unbounded}
        self.conclude(
            columns, result, family, Parameters(self.recipe, estimates, factor @ newton.inverse_factor(reduced), **more)
        )
        self._best, self._fitted = (coordinates.basis, at), self.estimate
        df, name, more = self.rank + size + self.estimates_theta, family.name, {}
        if self.estimates_theta:
            name, more = "Negative Binomial", {"ancillary": {"theta": self.theta}, "limit": "poisson"}
        self.likelihood = Likelihood(float(maximum.point.value), df, "mass", name, family.weights_are, **more)

    @cached_property
    def deviance(self) -> float:
        """Given the predicted effects, as in lme4."""
        return self._squares("deviance")

    def _squares(self, type: str) -> float:
        """Of the residuals with all the random effects, whichever of them this copy predicts with."""
        return sum(self._with_estimate(self._fitted).reduce(lambda rows: (rows.residuals(type) ** 2).sum()))

    @cached_property
    def overdispersion(self) -> float | None:
        if self._binary:
            return None
        counted = self._totals.weight if self.response == "count" else self.nobs
        return overdispersion(self.family, self._squares("pearson"), counted - self.npar)

    def distribution_variance(self) -> float:
        """After Nakagawa, Johnson and Schielzeth (2017): a latent error, or the lognormal one of the mean count."""
        link = self.family.link.name
        if self.response == "binomial":
            trials = 1 if self._binary else self._totals.weight / self.nobs
            return _LATENT_VARIANCES.get(link, np.nan) / trials
        if link != "log":
            return np.nan
        null: Any = self.with_terms([INTERCEPT])
        population = null.estimate.for_population()
        total = sum(
            self.design.over(lambda frame: FittedRows(frame, population))(
                lambda rows: rows.mu[rows.prior_weights > 0].sum()
            )
        )
        mean = total / self.nobs * np.exp(null.variances_of_predictor()[1] / 2)
        return float(np.log1p(self.family.variance(mean) / mean**2))

    def for_profiles(self) -> tuple[Coordinates, Array, Array, Array]:
        (basis, at), factor = self._best, self._columns.fixed.factor
        likelihood = self._laplace(self.family, len(at) > self.variance_parameters + self.rank)
        return (
            Coordinates(likelihood, [term.columns for term in self.random.terms], basis),
            at,
            factor,
            np.zeros(self.rank),
        )

    def caveats(self, name: str = "The fit") -> list[str]:
        separated = f"{name} has no finite estimate of {listing(self.unidentified)}, as happens under separation."
        return [
            *super().caveats(name),
            *[f"{separated} Their values only say where the iterations stopped."] * bool(self.unidentified),
        ]


class NegativeBinomialMixedFit(GeneralizedMixedFit, kind="glmer_nb"):
    r_signature, estimates_theta = f"glmer.nb formula data {_R_OPTIONS}", True

    @classmethod
    def claims_formula(cls, right: Node, options: Mapping[str, Any]) -> bool:
        return False

    @classmethod
    def configure(cls, env: Mapping[str, Any], maxit: int = 200, link: Any = "log", nAGQ: int = 1) -> dict[str, Any]:
        return super().configure(env, maxit, NegativeBinomial("negative.binomial", read_link(link), 1), nAGQ)

    @property
    def loss(self) -> Loss:
        """Deviances of different thetas are on different scales."""
        return LIKELIHOOD


def glmer(formula: Any, data: Any = None, family: Any = None, **options: Any) -> Fit:
    """Fit a binomial, Poisson or negative binomial model with random effects, by Laplace's approximation.

    The formula and `predict` are as for `lmer`, and `family` as for `glm`.

    >>> fit = fb.glmer("breaks ~ wool + (1 | tension)", fb.data("warpbreaks"), "poisson")
    >>> fb.fixef(fit).round(2).to_dict()
    {'(Intercept)': 3.41, 'woolB': -0.21}
    """
    return fit_model(formula, data, "glmer", family=family, **options)


def glmer_nb(formula: Any, data: Any = None, **options: Any) -> Fit:
    """Fit a negative binomial model with random effects, and estimate its theta. It takes a `link`.

    >>> round(fb.glmer_nb("breaks ~ wool + (1 | tension)", fb.data("warpbreaks")).theta, 1)
    9.2
    """
    return fit_model(formula, data, "glmer_nb", **options)
