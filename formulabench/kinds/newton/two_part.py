"""Counts whose zeros have a model of their own: zero-inflated and hurdle models, as in pscl."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from formulabench.design.formula import Formula
from formulabench.design.learning import Design
from formulabench.design.limits import check_width
from formulabench.engine import newton
from formulabench.engine.columns import Array
from formulabench.engine.families import Observed, fractional
from formulabench.engine.latent import LATENT
from formulabench.engine.newton import Derivatives, Predictor
from formulabench.engine.threads import cached_property
from formulabench.errors import FormulaBenchError, one_of
from formulabench.kinds.newton import zero_likelihoods
from formulabench.kinds.newton.bases import Basis, blocks_of, in_turn, second_offset, terms_of_parts
from formulabench.kinds.newton.estimate import NumbersEstimate
from formulabench.kinds.newton.fit import NewtonFit, response_totals
from formulabench.models.abilities import overdispersion
from formulabench.models.estimate import FittedRows
from formulabench.models.families import read_family
from formulabench.models.fit import Fit
from formulabench.models.fitting import fit_model
from formulabench.models.likelihood import Likelihood
from formulabench.models.parameters import Label
from formulabench.models.prediction import on_new_rows
from formulabench.models.spec import Spec
from formulabench.options import check_options
from formulabench.rlang.tree import Call, Chain, Literal, Node

_FEW_ROWS = 20_000  # with up to so many, a mixture may well have several maxima, and more starts cost little
_VAGUE = 0.4  # a standard error in the linear predictor of the zeros
_SIGNATURE = "formula data subset na.action weights offset dist link ?control ?model ?y ?x"


class ZeroModified(NamedTuple):
    """A distribution of counts, with its positive values scaled, and the rest of the probability at zero."""

    counts: Any  # SciPy's
    scale: Array

    def sf(self, y: Array) -> Array:
        return np.where(y < 0, 1, self.scale * self.counts.sf(y))

    def cdf(self, y: Array) -> Array:
        return 1 - self.sf(y)

    def ppf(self, prob: float) -> Array:
        return np.maximum(self.counts.isf(np.minimum((1 - prob) / self.scale, 1)), 0)

    def pmf(self, y: Array) -> Array:
        return np.where(y == 0, self.cdf(0 * y), self.scale * self.counts.pmf(y))


class InflatedEstimate(NumbersEstimate):
    components, types = ("count", "zero"), ("response", "count", "zero")
    log_likelihood: ClassVar[Any] = staticmethod(zero_likelihoods.inflated)

    def _scale(self, etas: Sequence[Array], theta: float | None) -> Array:
        """What the probabilities of the positive counts are multiplied by."""
        return LATENT[self.options["link"]].sf(etas[1])

    def outcome(self, type: str, etas: Sequence[Array], constants: Array) -> Array:
        if type == "count":
            return np.exp(etas[0])
        if type == "zero":
            return self._zero(etas, _theta(self.options, constants))
        return self._scale(etas, _theta(self.options, constants)) * np.exp(etas[0])

    def _zero(self, etas: Sequence[Array], theta: float | None) -> Array:
        return LATENT[self.options["link"]].cdf(etas[1])

    def log_density(self, rows: FittedRows) -> Array:
        from scipy.special import gammaln

        (etas, constants), y = self.predictors(rows), rows.y
        if (impossible := fractional(y) | (y < 0)).any():
            y = np.where(impossible, 0, y)
        with np.errstate(all="ignore"):
            logs = self.log_likelihood(
                LATENT[self.options["link"]], _theta(self.options, constants), y.round(), etas
            ).value
        return rows.observed.weighted(np.where(impossible, -np.inf, logs - gammaln(y + 1)))

    def distribution_of(self, rows: FittedRows) -> Any:
        from scipy.stats import nbinom, poisson

        etas, constants = self.predictors(rows)
        mu, theta = np.exp(etas[0]), _theta(self.options, constants)
        return ZeroModified(nbinom(theta, theta / (theta + mu)) if theta else poisson(mu), self._scale(etas, theta))

    def response_variance(self, rows: FittedRows) -> Array:
        etas, constants = self.predictors(rows)
        return rows.mu * (1 + np.exp(etas[0]) * (1 + 1 / (_theta(self.options, constants) or np.inf)) - rows.mu)


class HurdleEstimate(InflatedEstimate):
    components = ("count", "hurdle")  # its coefficients have the opposite sense to those of an inflation
    log_likelihood = staticmethod(zero_likelihoods.hurdle)

    def _scale(self, etas: Sequence[Array], theta: float | None) -> Array:
        mu = np.exp(etas[0])
        return LATENT[self.options["link"]].cdf(etas[1]) / -np.expm1(-theta * np.log1p(mu / theta) if theta else -mu)

    _zero = _scale  # as in R, that ratio is the prediction of type "zero"


def _theta(options: Mapping[str, Any], constants: Array) -> float | None:
    """None for a Poisson."""
    return np.exp(constants[0]) if len(constants) else 1.0 if options["dist"] == "geometric" else None


def _with_theta(
    log_likelihood: Callable[..., Derivatives], options: Mapping[str, Any], y: Array, etas: Sequence[Array]
) -> Derivatives:
    return log_likelihood(LATENT[options["link"]], _theta(options, np.array([eta[0] for eta in etas[2:]])), y, etas)


def _positive(design: Design) -> Design:
    positive = Call("(", [Chain([Call("(", [design.recipe.response.expr]), Literal(0.0)], [">"])])
    weights = design.recipe.weights
    return design.with_recipe(weights=Chain([Call("(", [weights or Literal(1.0)]), positive], ["*"]))


def _tallies(data: Observed) -> list[Array]:
    from scipy.special import gammaln

    y, exposure = data.y, np.ones(len(data.y)) if data.offset is None else np.exp(data.offset)
    return [y == 0, y, exposure, gammaln(np.abs(y) + 1), fractional(y) | (y < 0)]


def _predictors(free: int, data: Observed, columns: list[Array], shifts: list[Any]) -> list[Predictor]:
    return in_turn([*columns, *[np.ones((1, len(data.y)))] * free], shifts)


class InflatedFit(NewtonFit, kind="zeroinfl"):
    estimate: InflatedEstimate
    response, has_parts, residual_type = "count", True, "pearson"
    r_signature = f"zeroinfl {_SIGNATURE}"
    estimate_type: ClassVar[type[InflatedEstimate]] = InflatedEstimate
    title, count_title, zero_title = "zero-inflated", "", "Zero-inflation"
    models_positive: ClassVar[bool] = False  # True if the second part is the probability of a positive count
    overdispersion_advice = 'Use dist="negbin".'
    unbounded_cause = "as happens under separation, or where a part of the model is not needed"

    @classmethod
    def configure(
        cls, env: Mapping[str, Any], maxit: int = 200, dist: str = "poisson", link: str = "logit"
    ) -> dict[str, Any]:
        dist = one_of("dist", dist, ["poisson", "negbin", "geometric"])
        return super().configure(env, maxit) | {"dist": dist, "link": one_of("link", link, LATENT)}

    @classmethod
    def read_specials(cls, formula: Formula) -> dict[str, Node]:
        return super().read_specials(formula) | second_offset((formula.parts or [formula])[-1])

    def __init__(self, spec: Spec, design: Design) -> None:
        from scipy.linalg import block_diag

        design, self.parts = terms_of_parts(design, None)
        super().__init__(spec, design)
        options, free = self.own_options, int(spec.settings["dist"] == "negbin")  # which has a theta to estimate
        weight, zeros, total, exposure, factorials, others = response_totals(design, _tallies)
        self._check(weight, zeros, others)
        # Only the positive rows tell of a hurdle's counts.
        rows = [(_positive(design), weight - zeros) if self.models_positive else (design, weight), (design, weight)]
        counts, zero = bases = [Basis.of(own, terms, size) for (own, size), terms in zip(rows, self.parts, strict=True)]
        blocks = blocks_of(design, bases, functools.partial(_predictors, free))
        prob = LATENT[options["link"]].link(1 - zeros / weight if self.models_positive else zeros / weight)
        flat = np.concatenate([np.log(total / exposure) * counts.constant, prob * zero.constant, np.zeros(free)])
        best = self._best_of_starts(blocks, flat, slice(len(counts.constant), len(flat) - free), zero.constant)
        labels = [
            *counts.labels(design, "count", "count_"),
            *zero.labels(design, self.estimate_type.components[1], "zero_"),
        ]
        labels += [Label("Log(theta)", component="count")] * free
        null_space = block_diag(counts.null_space, zero.null_space, np.zeros((free, 0)))
        self.conclude(best, labels, block_diag(counts.factor, zero.factor, np.eye(free)), null_space)
        self.theta = _theta(options, best.coefficients[self.rank - free :])
        name = f"{self.title} {{}}" + f" ({options['link']})" * (options["link"] != "logit")
        self.likelihood = Likelihood(best.point.value - factorials, self.rank, "mass", name.format(options["dist"]))
        if free and self.theta:
            self.likelihood = self.likelihood._replace(ancillary={"theta": self.theta}, limit=name.format("poisson"))

    def _check(self, weight: float, zeros: float, others: float) -> None:
        label = self.recipe.response.label
        if others:
            raise FormulaBenchError(
                f"The response {label} must be counts: whole numbers, from 0 up. For a rate, give an offset."
            )
        if not zeros:
            raise FormulaBenchError(f"{label} has no zeros for {self.kind}() to model. Use glm() or glm_nb().")
        if zeros == weight:
            raise FormulaBenchError(f"{label} is always 0, so there are no counts to model.")

    def _objective(self, blocks: newton.Each, log_likelihood: Callable[..., Derivatives]) -> newton.Objective:
        return newton.objective(blocks, functools.partial(_with_theta, log_likelihood, self.own_options))

    def _best_of_starts(self, blocks: newton.Each, flat: Array, zero: slice, constant: Array) -> newton.Maximum:
        """A mixture may have several maxima. `zero` picks the second part's coefficients, and `constant` raises it."""
        evaluate, slopes = self._objective(blocks, zero_likelihoods.inflated), np.eye(len(flat))[:, : zero.stop]
        many, separate = self.nobs > _FEW_ROWS, self._objective(blocks, zero_likelihoods.separate)
        apart = newton.maximise(separate, flat, 1 if many else 25, 1, slopes).coefficients
        if many:
            return self.maximise(evaluate, apart)

        def with_zero(start: Array, coefficients: Array) -> Array:
            return np.concatenate([start[: zero.start], coefficients, np.clip(start[zero.stop :], -3, 3)])

        positive = newton.maximise(self._objective(blocks, zero_likelihoods.hurdle), flat, 10, 0.1).coefficients
        starts = apart, flat, with_zero(positive, -positive[zero]), with_zero(apart, apart[zero] - 3 * constant)
        best = self.maximise(evaluate, *starts)
        if np.linalg.norm(best.cov_factor[zero], axis=1).max(initial=0) < _VAGUE:
            return best
        # The zeros say little, so steep slopes that pick out a few of them may do better.
        across = np.eye(len(constant)) - np.outer(constant, constant)
        tilts = [(size, across @ apart[zero]) for size in (2, 6)] + [(4, axis) for axis in (*across, *-across)]
        steep = (size * (slope / (np.linalg.norm(slope) or 1) - 1.5 * constant) for size, slope in tilts)
        return self.maximise(evaluate, *(with_zero(apart, each) for each in steep), so_far=best)

    @cached_property
    def overdispersion(self) -> float | None:
        if self.theta is not None:
            return None
        sums = self.reduce(lambda rows: (np.nansum(rows.residuals("pearson") ** 2), rows.prior_weights.sum()))
        pearson, weight = np.sum(sums, axis=0)
        return overdispersion(read_family("poisson"), pearson, weight - self.rank)

    def predict(self, newdata: Any = None, **options: Any) -> Any:
        """`type="prob"` gives the probability of each count, up to the largest that was fitted."""
        if options.get("type") != "prob":
            return super().predict(newdata, **options)
        check_options(options, ["type"])
        estimate, largest = self.estimate, int(max(self.reduce(lambda rows: rows.y.max(initial=0))))
        check_width(largest, 'type="prob"')

        def work(rows: FittedRows) -> dict[str, Array]:
            counts = estimate.distribution_of(rows)
            return {str(count): counts.pmf(np.full(rows.frame.count, count)) for count in range(largest + 1)}

        return self.per_row(work) if newdata is None else on_new_rows(estimate, newdata, work)

    def heading(self, component: str) -> str:
        options = self.own_options
        if component == "count":
            return f"Count model coefficients ({self.count_title}{options['dist']} with log link):"
        return f"{self.zero_title} model coefficients (binomial with {options['link']} link):"

    def details(self) -> dict[str, float]:
        return dict(self.likelihood.ancillary and {"Theta": self.theta}) | super().details()


class HurdleFit(InflatedFit, kind="hurdle"):
    r_signature, estimate_type = f"hurdle {_SIGNATURE.replace('dist', 'dist !zero.dist')}", HurdleEstimate
    title, count_title, zero_title, models_positive = "hurdle", "truncated ", "Zero hurdle", True

    def _best_of_starts(self, blocks: newton.Each, flat: Array, zero: slice, constant: Array) -> newton.Maximum:
        return self.maximise(self._objective(blocks, zero_likelihoods.hurdle), flat)


def zeroinfl(formula: Any, data: Any = None, **options: Any) -> Fit:
    """Fit counts of which some are bound to be zero. The formula is `y ~ count | zero`; one part serves for both.

    `dist` is "poisson", "negbin" or "geometric", and `link` that of the probability of such a zero. `offset=` goes to
    the counts. `predict` has the types "response", "count", "zero" and "prob". The other options are those of
    `lm`, and `maxit`.

    >>> fit = fb.zeroinfl("induced ~ parity | 1", fb.data("infert"))
    >>> list(fb.coef(fit).index)
    ['count_(Intercept)', 'count_parity', 'zero_(Intercept)']
    """
    return fit_model(formula, data, "zeroinfl", **options)


def hurdle(formula: Any, data: Any = None, **options: Any) -> Fit:
    """Fit whether a count is positive, and if so how large it is. The formula and options are those of `zeroinfl`.

    >>> fb.coef(fb.hurdle("induced ~ 1 | parity", fb.data("infert"))).round(2).to_dict()
    {'count_(Intercept)': -0.45, 'zero_(Intercept)': -1.64, 'zero_parity': 0.64}
    """
    return fit_model(formula, data, "hurdle", **options)
