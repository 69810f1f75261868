"""Negative binomial models whose theta is estimated, as by R's `MASS::glm.nb`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from formulabench.design.recipe import Term
from formulabench.engine.columns import Array
from formulabench.engine.families import EstimatedNegativeBinomial, Family, NegativeBinomial
from formulabench.engine.irls import Each, Iterated
from formulabench.engine.theta import MAX_THETA, estimate_theta
from formulabench.models.families import read_link
from formulabench.models.fit import Fit
from formulabench.models.generalized import GeneralizedFit, GeneralizedSummary
from formulabench.models.summaries import Summary
from formulabench.tables.numbers import format_number


class NegativeBinomialFit(GeneralizedFit, kind="glm_nb"):
    @classmethod
    def configure(
        cls, env: Mapping[str, Any], link: Any = "log", start: Any = None, maxit: int = 25, epsilon: float = 1e-8
    ) -> dict[str, Any]:
        family = EstimatedNegativeBinomial("negative.binomial", read_link(link), 1)
        return super().configure(env, family, start, maxit, epsilon)

    def _iterate(self, each: Each, family: Family, start: Array | None) -> tuple[Family, Iterated]:
        assert isinstance(family, NegativeBinomial)
        family, result, self.SE_theta = estimate_theta(each, family, self.spec.settings["control"], start)
        self.theta = family.theta
        if self.theta == MAX_THETA:
            self.notes += ('Theta is infinite: the counts are not overdispersed, so family="poisson" fits as well.',)
        return family, result

    def with_terms(self, terms: Sequence[Term]) -> Fit:
        """As in R, submodels hold theta where it is."""
        spec = replace(self.spec, kind="glm", settings={**self.spec.settings, "family": self.family, "start": None})
        return GeneralizedFit(spec, self.design.with_terms(terms))

    def summary(self) -> Summary:
        return NegativeBinomialSummary(self)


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
