"""Proportions strictly between 0 and 1, with a linear predictor for their mean and one for their precision."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from formulabench.design.formula import Formula
from formulabench.design.learning import Design
from formulabench.engine import newton
from formulabench.engine.columns import Array
from formulabench.engine.families import Observed
from formulabench.engine.latent import LATENT, Latent
from formulabench.engine.newton import Derivatives
from formulabench.errors import FormulaBenchError, one_of
from formulabench.kinds.newton.bases import Basis, blocks_of, in_turn, second_offset, terms_of_parts
from formulabench.kinds.newton.estimate import NumbersEstimate
from formulabench.kinds.newton.fit import NewtonFit, response_totals
from formulabench.models.estimate import FittedRows
from formulabench.models.fit import Fit
from formulabench.models.fitting import fit_model
from formulabench.models.likelihood import Likelihood
from formulabench.models.parameters import Label
from formulabench.models.spec import Spec
from formulabench.rlang.tree import Node


def _trigamma(x: Array) -> Array:
    """By its recurrence and asymptotic series, to 12 digits. SciPy's takes twenty times as long."""
    t = 1 / (x + 8)
    series = np.polyval([-691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6], t * t)
    return sum(1 / (x + k) ** 2 for k in range(8)) + t * (1 + t * (0.5 + t * series))


def _log_likelihood(latent: Latent, y: Array, etas: Sequence[Array], expected: bool = False) -> Derivatives:
    """In the mean's predictor and the logarithm of the precision. R's errors are from the `expected` curvature."""
    from scipy.special import betaln, digamma

    phi, log_y, log_rest = np.exp(etas[1]), np.log(y), np.log1p(-y)
    a, b = phi * latent.cdf(etas[0]), phi * latent.sf(etas[0])
    slope, curvature = phi * np.array(latent.density(etas[0]))  # of a, in the mean's predictor
    by_a, by_b = digamma(phi) + np.array([log_y - digamma(a), log_rest - digamma(b)])
    of_a, of_b = _trigamma(a), _trigamma(b)
    first = [slope * (by_a - by_b), a * by_a + b * by_b]
    in_phi = phi**2 * _trigamma(phi) - a**2 * of_a - b**2 * of_b
    second = [-(slope**2) * (of_a + of_b), slope * (b * of_b - a * of_a), in_phi]
    if not expected:
        second = list(np.add(second, [curvature * (by_a - by_b), *first]))
    return Derivatives((a - 1) * log_y + (b - 1) * log_rest - betaln(a, b), first, [second[:1], second[1:]])


@dataclass(frozen=True, eq=False)
class BetaEstimate(NumbersEstimate):
    """A precision without predictors is a constant, on its own scale, as in R."""

    components = ("mean", "precision")
    types = ("response", "link", "precision", "variance")

    def __post_init__(self) -> None:
        object.__setattr__(self, "link", LATENT[self.options["link"]].link)

    def outcome(self, type: str, etas: Sequence[Array], constants: Array) -> Array:
        mu, phi = self.link.inverse(etas[0]), np.exp(etas[1]) * np.prod(constants)
        return {"link": etas[0], "precision": phi, "variance": mu * (1 - mu) / (1 + phi)}.get(type, mu)

    def distribution_of(self, rows: FittedRows) -> Any:
        from scipy.stats import beta

        phi = self.predict(rows, "precision")
        return beta(rows.mu * phi, (1 - rows.mu) * phi)

    def log_density(self, rows: FittedRows) -> Array:
        return rows.observed.weighted(self.distribution_of(rows).logpdf(rows.y))

    def response_variance(self, rows: FittedRows) -> Array:
        return self.predict(rows, "variance")


def _moments(data: Observed) -> list[Array]:
    y = data.y
    return [y, y * y, (y <= 0) | (y >= 1), (y == 0) | (y == 1)]


class BetaFit(NewtonFit, kind="betareg"):
    r_signature = "betareg formula data subset na.action weights offset link !link.phi !type ?control ?model ?y ?x"
    has_parts, residual_type, estimate_type = True, "quantile", BetaEstimate
    unbounded_cause = "as happens where some rows are fitted exactly"

    @classmethod
    def configure(cls, env: Mapping[str, Any], maxit: int = 100, link: str = "logit") -> dict[str, Any]:
        return super().configure(env, maxit) | {"link": one_of("link", link, LATENT)}

    @classmethod
    def read_specials(cls, formula: Formula) -> dict[str, Node]:
        return super().read_specials(formula) | (second_offset(formula.parts[1]) if formula.parts else {})

    def __init__(self, spec: Spec, design: Design) -> None:
        from scipy.linalg import block_diag

        formula, latent = design.plan.formula, LATENT[spec.settings["link"]]
        design, self.parts = terms_of_parts(design, replace(formula, terms=(), intercept=True))
        super().__init__(spec, design)
        weight, total, squares, outside, at_ends = response_totals(design, _moments)
        mean, variance = total / weight, squares / weight - (total / weight) ** 2
        self._check(outside, at_ends, variance > 1e-14 * mean**2)
        means, precisions = bases = [Basis.of(design, terms, weight) for terms in self.parts]
        blocks = blocks_of(design, bases, lambda _, *parts: in_turn(*parts))
        log_phi = np.log(mean * (1 - mean) / variance)
        start = np.append(latent.link(mean) * means.constant, log_phi * precisions.constant)
        best = self.maximise(newton.objective(blocks, functools.partial(_log_likelihood, latent)), start)
        if not best.diverging(np.eye(len(start))).any():
            expected = newton.objective(blocks, functools.partial(_log_likelihood, latent, expected=True))(
                best.coefficients
            )
            factor = newton.inverse_factor(expected.information)
            best = best._replace(cov_factor=factor, earlier_factor=factor)
        labels = [*means.labels(design, "mean"), *precisions.labels(design, "precision", "(phi)_")]
        matrix, shift = block_diag(means.factor, precisions.factor), np.zeros(len(labels))
        if not formula.parts:  # phi itself, and not its logarithm
            labels[-1], log_phi = Label("(phi)", component="precision"), matrix[-1] @ best.coefficients
            matrix[-1] *= np.exp(log_phi)
            shift[-1] = np.exp(log_phi) * (1 - log_phi)
        self.conclude(best, labels, matrix, block_diag(means.null_space, precisions.null_space), shift)
        self.likelihood = Likelihood(best.point.value, self.rank, "density", "beta")

    def _check(self, outside: float, at_ends: float, varies: bool) -> None:
        label = self.recipe.response.label
        if outside > at_ends:
            raise FormulaBenchError(f"The response {label} must lie between 0 and 1. Divide a percentage by 100.")
        if at_ends:
            raise FormulaBenchError(
                f"The response {label} must lie strictly between 0 and 1, and it reaches an end. Use glm(..., "
                f'family="quasibinomial"), or squeeze it as in I(({label} * (n - 1) + 0.5) / n) for n rows.'
            )
        if not varies:
            raise FormulaBenchError(f"The response {label} does not vary, so its precision has no bound.")

    @property
    def reported(self) -> Array:
        return np.arange(len(self.parameters))

    @property
    def pseudo_r_squared(self) -> float:
        """The squared correlation of the mean's linear predictor with the linked response."""
        rows = self.rows("The pseudo R-squared")
        return float(np.corrcoef(rows.eta, self.estimate.link(rows.y))[0, 1] ** 2) if np.ptp(rows.eta) else np.nan

    def heading(self, component: str) -> str:
        if component == "mean":
            return f"Coefficients (mean model with {self.estimate.link.name} link):"
        return (
            f"Phi coefficients (precision model with {'log' if self.design.plan.formula.parts else 'identity'} link):"
        )


def betareg(formula: Any, data: Any = None, **options: Any) -> Fit:
    """Fit proportions between 0 and 1. In `y ~ mean | precision`, the second part models the logarithm of phi.

    `link` is "logit", "probit", "cloglog", "cauchit" or "loglog". `predict` has the types "response", "link",
    "precision" and "variance". The other options are those of `lm`, and `maxit`.

    >>> fb.coef(fb.betareg("I(Agriculture / 100) ~ Education", fb.data("swiss"))).round(2).to_dict()
    {'(Intercept)': 0.77, 'Education': -0.07, '(phi)': 7.13}
    """
    return fit_model(formula, data, "betareg", **options)
