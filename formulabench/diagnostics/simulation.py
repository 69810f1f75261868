"""New responses from a fitted model, drawn in the order in which R draws them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from formulabench.engine.columns import Array
from formulabench.engine.families import Binomial, NegativeBinomial, Poisson, fractional
from formulabench.kinds import as_fit
from formulabench.kinds.mixed.components import VarCorr
from formulabench.models import Fit
from formulabench.models.abilities import Multilevel, refusal
from formulabench.models.estimate import FittedRows
from formulabench.options import whole_number
from formulabench.rng import MAX_DRAWS

Draw = Callable[..., Array]  # from the name of R's generator, the count and the parameters


def _new_effects(fit: Multilevel, rows: FittedRows, count: int, draw: Draw) -> Array:
    """Each row's sum of random effects, with a row for each simulation."""
    terms: Any = fit.by_random_term()
    components: Any = VarCorr(fit)
    sizes = [len(groups) * len(recipe.names) for groups, recipe in terms]
    parts = np.split(draw("rnorm", count * sum(sizes)).reshape(count, -1), np.cumsum(sizes)[:-1], axis=1)
    total = np.zeros((count, rows.frame.count))
    for (groups, recipe), covariance, part in zip(terms, components.matrices().values(), parts, strict=True):
        ridge = 1e-13 * np.diag(np.diag(covariance) + 1e-290)  # so that a singular one has a factor too
        effects = part.reshape(count, len(groups), -1) @ np.linalg.cholesky(covariance + ridge).T
        total += np.vecdot(effects[:, groups.codes(rows.frame)], rows.frame.columns(recipe.terms).dense())
    return total


def simulated_counts(fit: Fit, nsim: int, draw: Draw, same_groups: bool) -> tuple[FittedRows, Array]:
    """The fitted rows, and a column of responses for each simulation. Binomial ones are numbers of successes."""
    family, afresh = fit.family, isinstance(fit, Multilevel) and not same_groups
    if fit.response == "multivariate" or not (
        isinstance(family, Poisson | Binomial | NegativeBinomial) or getattr(family, "normal", False)
    ):
        raise refusal(fit, "simulate()", "a gaussian, poisson, binomial or negative binomial family")
    rows = (fit.for_population() if afresh else fit).rows("simulate()")
    nsim, mu = whole_number("nsim", nsim, 1, MAX_DRAWS // rows.frame.count), rows.mu
    if isinstance(fit, Multilevel) and afresh:
        mu = family.link.inverse(rows.eta + _new_effects(fit, rows, nsim, draw))
    mu, weights = (np.broadcast_to(x, (nsim, rows.frame.count)).ravel() for x in (mu, rows.prior_weights))
    if family.normal:
        drawn = mu + np.sqrt(fit.parameters.dispersion / weights) * draw("rnorm", len(mu))
    elif isinstance(family, Binomial):
        if fractional(weights).any():
            raise refusal(fit, "simulate()", "whole numbers of trials")
        drawn = draw("rbinom", len(mu), weights, mu)
    else:
        if isinstance(family, NegativeBinomial):
            mu = mu * draw("rgamma", len(mu), family.theta) / family.theta
        drawn = draw("rpois", len(mu), mu)
    return rows, drawn.reshape(nsim, -1).T


def simulate(model: Any, nsim: int, draw: Draw, same_groups: bool = False) -> pd.DataFrame:
    """A column for each simulation. Any random effects are drawn afresh, unless `same_groups`."""
    fit = as_fit(model)
    if (binomial := isinstance(fit.family, Binomial)) and len(fit.recipe.response.names) > 1:
        raise refusal(fit, "simulate()", "one column of outcomes or shares, with whole numbers of trials as weights")
    rows, drawn = simulated_counts(fit, nsim, draw, same_groups)
    drawn = drawn / rows.prior_weights[:, None] if binomial else drawn
    out = pd.DataFrame(drawn, rows.frame.index, [f"sim_{at + 1}" for at in range(drawn.shape[1])])
    levels = fit.recipe.response.levels
    return out.apply(lambda x: pd.Categorical.from_codes(x.astype(int), levels)) if levels else out


def scaled_residuals(model: Any, nsim: int, draw: Draw, same_groups: bool = False) -> dict[str, Array]:
    """Where each response lies among its simulations, with ties broken at random (Dunn and Smyth 1996)."""
    rows, simulated = simulated_counts(fit := as_fit(model), nsim, draw, same_groups)
    observed = np.round(rows.y * rows.prior_weights) if isinstance(fit.family, Binomial) else rows.y
    below, through = (compare(simulated, observed[:, None]).mean(axis=1) for compare in (np.less, np.less_equal))
    if (tied := through > below).any():
        below[tied] = draw("runif", tied.sum(), below[tied], through[tied])
    predicted = fit.for_population().rows("simulate()").mu
    return {"observed": observed, "simulated": simulated, "predicted": predicted, "scaled": below}
