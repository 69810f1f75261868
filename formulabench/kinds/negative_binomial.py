"""Negative binomial models whose theta is estimated, as by R's `MASS::glm.nb`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from formulabench.design.recipe import Term
from formulabench.engine.columns import Array
from formulabench.engine.families import EstimatedNegativeBinomial, Family, NegativeBinomial
from formulabench.engine.irls import Each, IRLSResult
from formulabench.engine.theta import MAX_THETA, estimate_theta
from formulabench.engine.threads import cached_property
from formulabench.kinds.generalized import R_OPTIONS, GeneralizedFit, GeneralizedSummary
from formulabench.models.estimate import Estimate
from formulabench.models.families import read_family, read_link
from formulabench.models.fit import Fit
from formulabench.models.fitting import fit_model
from formulabench.models.likelihood import Likelihood
from formulabench.models.losses import LIKELIHOOD, Loss
from formulabench.models.parameters import Parameters
from formulabench.models.records import Record
from formulabench.models.summaries import Summary
from formulabench.options import checks_options
from formulabench.tables.numbers import format_number


class NegativeBinomialFit(GeneralizedFit, kind="glm_nb"):
    r_class = "negbin glm lm"
    r_signature = f"glm.nb formula data {R_OPTIONS} link"
    stacks = False

    @classmethod
    def configure(
        cls, env: Mapping[str, Any], link: Any = "log", start: Any = None, maxit: int = 25, epsilon: float = 1e-8
    ) -> dict[str, Any]:
        family = EstimatedNegativeBinomial("negative.binomial", read_link(link), 1)
        return super().configure(env, family, start, maxit, epsilon)

    def _iterate(self, each: Each, family: Family, start: Array | None) -> tuple[Family, IRLSResult]:
        assert isinstance(family, NegativeBinomial)
        family, result, self.SE_theta = estimate_theta(each, family, self.spec.settings["control"], start)
        self.theta = family.theta
        if self.theta == MAX_THETA:
            self.notes += ('Theta is infinite: the counts are not overdispersed, so family="poisson" fits as well.',)
        return family, result

    @cached_property
    def likelihood(self) -> Likelihood:
        value = self.family.log_likelihood(self._terms, self.deviance, self.nobs, self.totals.weight)
        more: dict[str, Any] = {"ancillary": {"theta": self.theta}, "limit": "poisson"}
        return Likelihood(float(value), self.rank + 1, "mass", "Negative Binomial", **more)

    @property
    def loss(self) -> Loss:
        """Deviances of different thetas are on different scales."""
        return LIKELIHOOD

    def with_terms(self, terms: Sequence[Term]) -> Fit:
        """As in R, submodels hold theta where it is."""
        settings = {**self.spec.settings, "family": self.family, "start": None}
        spec = replace(self.spec, kind=GeneralizedFit, model="glm", settings=settings)
        return GeneralizedFit(spec, self.design.with_terms(terms))

    @classmethod
    def restore(cls, parameters: Parameters, record: Record) -> Estimate:
        """Its dispersion is 1, unlike that of a GLM with a given theta."""
        family = EstimatedNegativeBinomial(**vars(read_family(record["family"])))
        return super().restore(parameters, {**record, "family": family})

    @checks_options
    def summary(self, dispersion: float | None = None) -> Summary:
        return NegativeBinomialSummary(self, dispersion)


class NegativeBinomialSummary(GeneralizedSummary):
    fit: NegativeBinomialFit

    def after(self) -> list[str]:
        fit = self.fit
        return [
            *super().after(),
            "",
            f"              Theta:  {format_number(fit.theta, 4)}",
            f"          Std. Err.:  {format_number(fit.SE_theta, 3)}",
            "",
            f" 2 x log-likelihood:  {2 * fit.log_likelihood:.3f}",
        ]


def glm_nb(formula: Any, data: Any = None, *, link: str | None = None, **options: Any) -> Fit:
    """Fit a negative binomial model, and estimate its theta. The options are those of `glm`.

    >>> round(fb.glm_nb("breaks ~ wool + tension", fb.data("warpbreaks")).theta, 2)
    9.94
    """
    return fit_model(formula, data, "glm_nb", link=link, **options)
