"""Averages over models by their Akaike weights."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulabench.collection.model_list import as_model_list
from formulabench.collection.validity import for_likelihoods
from formulabench.design.formula import label
from formulabench.design.recipe import Term, Variable, columns_of
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, one_of
from formulabench.kinds.average import Average, Members
from formulabench.models.abilities import refusal
from formulabench.models.fit import Fit
from formulabench.models.likelihood import CRITERIA, akaike_weights
from formulabench.models.linear_predictor import LinearEstimate
from formulabench.options import checks_options
from formulabench.progress import tracked
from formulabench.search.criteria import WEIGHED, information, read_criterion
from formulabench.search.linear_scorer import LinearScorer, scorer_for
from formulabench.search.results import Ranking
from formulabench.search.squares import factorise


@checks_options
def model_avg(*models: Any, by: str | None = None) -> Average:
    """Average the models of a `dredge` table, or any that can be ranked by AICc (or by="AIC" or "BIC").

    >>> average = fb.model_avg(fb.dredge(fb.lm("mpg ~ wt + hp + qsec", fb.data("mtcars"))))
    >>> fb.coef(average, full=True).round(2).to_dict()
    {'(Intercept)': 28.47, 'wt': -4.44, 'hp': -0.02, 'qsec': 0.47}
    >>> average.importance["Sum of weights"].round(2).to_dict()
    {'wt': 1.0, 'hp': 0.61, 'qsec': 0.59}
    """
    if len(models) == 1 and isinstance(models[0], Ranking):
        return _of_table(models[0], by)
    model_list = for_likelihoods(as_model_list(*models))
    fits, name = list(model_list.fits.values()), one_of("criterion with weights", by or "AICc", CRITERIA)
    scores = np.array([information(name, _linear(fit)).of_fit(fit) for fit in fits])
    for which, fit, score in zip(model_list.fits, fits, scores, strict=True):
        if not np.isfinite(score):
            raise FormulaBenchError(f"{which} has no {name}, since it has too few rows. Leave it out.")
        if (fit.estimate.link, fit.recipe.offset) != (fits[0].estimate.link, fits[0].recipe.offset):
            raise FormulaBenchError(f"{which} has another link or offset, so its coefficients cannot be averaged.")
    _check_coding(model_list.fits)
    every = {term.key: term for fit in fits for term in fit.recipe.terms}
    terms = sorted(every.values(), key=lambda term: len(term.variables))
    owns = [{frozenset(term) for term in fit.design.plan.formula.terms} for fit in fits]
    labels = {frozenset(term): label(term) for fit in fits[::-1] for term in fit.design.plan.formula.terms}
    has = pd.DataFrame([[term in own for term in labels] for own in owns], columns=list(labels.values()), dtype=bool)
    average = Average(_linear(fits[0]), terms, _of_fits(fits, terms), akaike_weights(scores), has)
    average.notes += tuple(model_list.notes)
    return average


def _linear(fit: Fit) -> Fit:
    if not isinstance(fit.estimate, LinearEstimate):
        raise refusal(fit, "model_avg()", "a coefficient for each column, and no other parameter")
    return fit.for_population() if fit.recipe.random_groups else fit


def _check_coding(fits: Mapping[str, Fit]) -> None:
    """Another coding of a factor changes the meaning of the intercept and of other terms too."""
    first: dict[str, tuple[str, Variable]] = {}
    for name, fit in fits.items():
        for variable in fit.recipe.variables:
            owner, known = first.setdefault(variable.label, (name, variable))
            if known.expr != variable.expr or known.coding != variable.coding:
                raise FormulaBenchError(
                    f"{owner} and {name} code {variable.label} differently, so their coefficients do not mean the "
                    "same. Give them the same contrasts and env."
                )


def _of_table(table: Ranking, by: str | None) -> Average:
    indices, (_, space, models, _, losses) = table.indices(), table.found
    own = next(iter(losses))
    name = one_of("criterion with weights", by or (own if own in WEIGHED else "AICc"), WEIGHED)
    full, models = _linear(space.reference.refit(space.design)), models[indices]
    scorer = scorer_for(space, read_criterion(name, space, full), full)
    scores = losses[name][indices] if name in losses else scorer.scores(models).value
    if np.isnan(scores).any():
        raise FormulaBenchError(f"{table['formula'].iloc[np.isnan(scores).argmax()]} has no {name}. Leave it out.")
    if isinstance(scorer, LinearScorer):
        pieces = _of_r_factor(scorer, models)
    else:
        parts = tracked(np.array_split(models, 1 + len(models) // scorer.batch), "model_avg", "batch")
        pieces = _of_fits((fit for part in parts for fit in scorer.fits(part, warm=False) if fit), space.coded)
    return Average(full, space.coded, pieces, akaike_weights(scores), pd.DataFrame(models, columns=space.labels))


def _of_r_factor(scorer: LinearScorer, models: Array) -> Iterator[Members]:
    for batch in factorise(scorer.r_factor, scorer.space.columns(models), scorer.floor):
        df = scorer.space.design.nobs - batch.rank
        factors = batch.cov_factors * np.sqrt(batch.rss / df)[:, None, None]
        yield Members(batch.which, batch.kept, batch.coefficients, factors, df)


def _of_fits(fits: Iterable[Fit], terms: Sequence[Term]) -> Iterator[Members]:
    for position, fit in enumerate(fits):
        parameters, columns = fit.parameters, columns_of(fit.recipe.terms, terms)
        kept = ~parameters.aliased
        estimates, factor = parameters.estimates[None, kept], parameters.scaled_factor()[None, kept]
        yield Members(np.array([position]), columns[None, kept], estimates, factor, fit.df_residual)
