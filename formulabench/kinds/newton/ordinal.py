"""Ordered categories: P(y <= k) = F(zeta[k] - x @ beta), as in MASS."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.learning import Design
from formulabench.design.recipe import INTERCEPT
from formulabench.engine import newton
from formulabench.engine.columns import Array
from formulabench.engine.families import Observed
from formulabench.engine.latent import LATENT, Latent
from formulabench.engine.newton import Derivatives, Predictor
from formulabench.errors import FormulaBenchError, one_of
from formulabench.kinds.newton.bases import Basis, blocks_of, offsets
from formulabench.kinds.newton.categories import CategoriesFit
from formulabench.kinds.newton.estimate import ComponentsEstimate
from formulabench.kinds.newton.fit import ComponentsSummary, profiled
from formulabench.kinds.statsmodels.conversion import as_fit
from formulabench.models.abilities import Intervals, refusal
from formulabench.models.distributions import chisq_test, t_critical
from formulabench.models.fit import Fit
from formulabench.models.fitting import fit_model
from formulabench.models.likelihood import criterion
from formulabench.models.parameters import Label
from formulabench.models.spec import Spec
from formulabench.models.summaries import Summary, named_vector
from formulabench.options import checks_options
from formulabench.tables import Table

_METHODS = {"logistic": "logit", **{name: name for name in ("probit", "loglog", "cloglog", "cauchit")}}


def _log_likelihood(latent: Latent, _: Array, ends: Sequence[Array]) -> Derivatives:
    """The predictors are the two ends of each row's interval."""
    prob = latent.between(*ends)
    (low, low_slope), (high, high_slope) = (np.divide(latent.density(end), prob) for end in ends)
    return Derivatives(np.log(prob), [-low, high], [[-low_slope - low**2], [low * high, high_slope - high**2]])


def _ends(count: int, data: Observed, columns: list[Array], shifts: list[Any]) -> list[Predictor]:
    """The first basis has slopes that all thresholds share. Each threshold has its own in any second."""
    shared, own, found = columns[0], np.vstack([np.ones(len(data.y)), *columns[1:]]), []
    for threshold, beyond in [
        (data.y - 1, np.where(data.y == 0, -np.inf, 0)),
        (data.y, np.where(data.y == count, np.inf, 0)),
    ]:
        picked = threshold == np.arange(count)[:, None]
        matrix = np.vstack([-shared, (own[:, None] * picked).reshape(-1, len(data.y))])
        found.append(Predictor(matrix, slice(None), beyond - shifts[0]))
    return found


class OrdinalEstimate(ComponentsEstimate):
    components = ("",)

    def outcome(self, type: str, etas: Sequence[Array], constants: Array) -> Array:
        latent, ends = LATENT[_METHODS[self.options["method"]]], constants[:, None] - etas[0]
        return np.stack([latent.cdf(ends[0]), *map(latent.between, ends, ends[1:]), latent.sf(ends[-1])]).T


class OrdinalFit(CategoriesFit, Intervals, kind="polr"):
    r_signature = "polr formula data weights !start subset na.action contrasts ?Hess ?model method ?control"
    estimate_type, estimate_heading, interval_method = OrdinalEstimate, "Value", "profile likelihood"

    @classmethod
    def configure(cls, env: Mapping[str, Any], maxit: int = 100, method: str = "logistic") -> dict[str, Any]:
        return super().configure(env, maxit) | {
            "method": one_of("method", {"logit": "logistic"}.get(method, method), _METHODS)
        }

    def __init__(self, spec: Spec, design: Design) -> None:
        super().__init__(spec, design)
        label, count = self.recipe.response.label, len(self.levels) - 1
        if count < 2:
            raise FormulaBenchError(f'{label} has only two levels. Use glm(..., family="binomial").')
        if not self.recipe.intercept:
            raise FormulaBenchError("The thresholds of polr() are its intercepts. Leave the intercept in the formula.")
        if self.recipe.response.text:
            raise FormulaBenchError(
                f"{label} is text, so its levels have no order. Write factor({label}, levels = c(...)), from lowest up."
            )
        self._latent = LATENT[_METHODS[spec.settings["method"]]]
        basis = Basis.of(self.design, self.recipe.terms, self.counts.sum())
        self._slopes = slopes = basis._replace(factor=basis.factor[:, 1:])  # which are centred
        shares = np.cumsum(self.counts)[:-1] / self.counts.sum()
        start = np.append(np.zeros(slopes.factor.shape[1]), self._latent.link(shares) + self._mean_offset())
        self._best = best = self.maximise(self._objective(slopes), start)
        # The intercept that centres the slopes goes into the thresholds.
        to_parameters = np.vstack([np.eye(len(basis.columns))[1:], np.tile(-np.eye(len(basis.columns))[0], (count, 1))])
        self._matrix = np.hstack([to_parameters @ slopes.factor, np.eye(len(to_parameters))[:, -count:]])
        thresholds = [Label(f"{a}|{b}", component="threshold") for a, b in itertools.pairwise(self.levels)]
        self.conclude(
            best, [*basis.labels(self.design)[1:], *thresholds], self._matrix, to_parameters @ basis.null_space
        )
        self.set_likelihood(best, f"ordinal {spec.settings['method']}")

    def _mean_offset(self) -> float:
        recipe = self.recipe
        sums = self.design.over(lambda frame: offsets(frame, recipe)[0])(np.sum) if recipe.offset else []
        return sum(sums) / self.design.count

    def _objective(self, *bases: Basis) -> newton.Objective:
        blocks = blocks_of(self.design, bases, functools.partial(_ends, len(self.levels) - 1))
        return newton.objective(blocks, functools.partial(_log_likelihood, self._latent))

    @property
    def zeta(self) -> pd.Series:
        """The thresholds."""
        return pd.Series(self.parameters.estimates, self.parameters.names, copy=True).iloc[1 - len(self.levels) :]

    def limits(self, indices: Array, level: float, df: float) -> Array:
        evaluate, critical = self._objective(self._slopes), t_critical(level, df)
        return profiled(self.design.source, evaluate, self._best, self._matrix[indices], critical)

    def heading(self, component: str) -> str:
        return "Intercepts:" if component else "Coefficients:"

    @checks_options
    def summary(self) -> Summary:
        out = ComponentsSummary(self)
        for table in (out._all, out.coefficients):  # R's heading, though its ratios are taken to be normal
            table.columns = [name.replace("z value", "t value") for name in table.columns]
        return out

    def __repr__(self) -> str:
        body = [
            f"{title}\n{named_vector(x.index, x, gap=2)}\n"
            for title, x in [("Coefficients:", self.coefficients), ("Intercepts:", self.zeta)]
            if len(x)
        ]
        return "\n".join(["Call:", self.call, "", *body, *self.footer()[1:], *self.caveats()])

    def unequal_slopes(self, term: Any) -> newton.Maximum:
        """The maximum where each threshold has its own slopes in one term."""
        weight, count = self.counts.sum(), len(self.levels) - 1
        ordered = Basis.of(self.design, [INTERCEPT, term, *(t for t in self.recipe.terms[1:] if t is not term)], weight)
        width = Basis.of(self.design, [INTERCEPT, term], weight).factor.shape[1]
        own, shared = (ordered._replace(factor=part) for part in np.split(ordered.factor[:, 1:], [width - 1], axis=1))
        whitened = np.linalg.lstsq(
            ordered.factor[np.argsort(ordered.columns), 1:], self._slopes.factor @ self._best.coefficients[:-count]
        )[0]
        start = [whitened[width - 1 :], self._best.coefficients[-count:], np.repeat(-whitened[: width - 1], count)]
        return self.maximise(self._objective(shared, own), np.concatenate(start))


@checks_options
def nominal_test(model: Any) -> Table:
    """Test proportional odds: for each term of a `polr` fit, against slopes that differ between the thresholds.

    >>> fit = fb.polr("factor(induced) ~ parity + age", fb.data("infert"))
    >>> fb.nominal_test(fit)["Pr(>Chi)"].round(3).to_dict()
    {'<none>': nan, 'parity': 0.07, 'age': 0.753}
    """
    if not isinstance(fit := as_fit(model), OrdinalFit):
        raise refusal(fit, "nominal_test()", "thresholds with common slopes, as polr() has")
    terms = fit.recipe.terms[1:]
    found = fit.design.source.together([functools.partial(fit.unequal_slopes, term) for term in terms])
    logs = np.array([fit.log_likelihood, *(each.point.value if each.converged else np.nan for each in found)])
    sizes = np.array([fit.rank, *(len(each.coefficients) for each in found)])
    df, ratio = (np.append(np.nan, x[1:] - x[0]) for x in (sizes, 2 * logs))
    columns = {"Df": df, "logLik": logs, "AIC": criterion("AIC", logs, sizes, fit.nobs), "LRT": ratio}
    notes = ["A blank test did not converge, as where the thresholds cross."] * bool(np.isnan(logs).any())
    heading, labels = ["Tests of nominal effects", "", f"formula: {fit.formula}"], ["<none>", *(t.label for t in terms)]
    return Table.of(columns | {"Pr(>Chi)": chisq_test(ratio, df)}, labels, heading=heading, notes=notes, layout="anova")


def polr(formula: Any, data: Any = None, **options: Any) -> Fit:
    """Fit ordered categories, in the order of the response's levels. Its thresholds are `zeta`.

    `method` is "logistic" (proportional odds), "probit", "loglog", "cloglog" or "cauchit". The other options are
    those of `lm`, with `weights` as frequencies, and `maxit`.

    >>> fit = fb.polr("factor(gear) ~ wt", fb.data("mtcars"))
    >>> fb.coef(fit).round(2).to_dict(), fit.zeta.round(2).to_dict()
    ({'wt': -1.83}, {'3|4': -5.91, '4|5': -3.3})
    """
    return fit_model(formula, data, "polr", **options)
