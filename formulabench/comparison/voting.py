"""Which model wins.

By default the models meet in pairs, and each pair is judged as if no other model were there: by the validation rows if
there are any, and else by the majority of AICc, BIC and the error on new rows, as far as both have them. So adding a
model never changes the order of any two others.
"""

import functools
import warnings
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from formulabench.collection.validity import has_likelihood
from formulabench.comparison.comparison import Comparison, Statistic
from formulabench.comparison.statistics import STATISTICS, find_statistics
from formulabench.errors import FormulaBenchError, FormulaBenchWarning, listing
from formulabench.inference.nested import overall_p_value
from formulabench.models.abilities import given_groups
from formulabench.models.fit import Fit
from formulabench.models.losses import SQUARED

_TIE = 1e-10  # the digits that the engine vouches for, so two ways to write one model always tie
WEAK = 1e-3  # a p-value of all of a model's terms together


class Vote(NamedTuple):
    winner: str | None
    votes: dict[str, str]  # each criterion's choice
    abstentions: dict[str, str]  # and why the others have none
    decisive: str | None = None  # the criterion that outweighs the rest
    named: bool = False  # True if the user named the criteria
    without_signal: Sequence[str] = ()  # the models that cannot win for that reason


def _simplicity(fit: Fit) -> tuple[Any, ...]:
    """What breaks a tie."""
    npar, df = np.nan_to_num([fit.npar, fit.likelihood_df], nan=np.inf)
    return bool(fit.overdispersion), npar, not fit.likelihood, df


def _crowded(fit: Fit) -> bool:
    """Such a model can follow the noise so closely that it flatters even BIC."""
    return fit.nobs - fit.likelihood_df - 1 <= 0


def _choice(comparison: Comparison, statistic: Statistic, crowded: bool = True) -> str | None:
    """None if the statistic is blank for every model."""
    fits, values = comparison.fits, statistic.column(comparison) * (1 if statistic.better == "lower" else -1)
    scores = {
        name: x
        for name, x in zip(fits, values, strict=True)
        if not np.isnan(x) and (crowded or not _crowded(fits[name]))
    }
    lowest = min(scores.values(), default=0)
    tied = [name for name, x in scores.items() if x - lowest <= _TIE * abs(lowest)]
    return min(tied, key=lambda name: _simplicity(fits[name]), default=None)


def _why_blank(comparison: Comparison, statistic: Statistic) -> str:
    return listing(dict.fromkeys(statistic.blanks(comparison).values()), 2) or "only models with too few rows have it"


def _majority(comparison: Comparison, votes: dict[str, str]) -> str | None:
    tally = Counter(votes.values())
    return min(tally, key=lambda name: (-tally[name], _simplicity(comparison.fits[name])), default=None)


def read_criteria(by: Any) -> list[Statistic]:
    criteria, seen = find_statistics(by), dict[str, str]()
    for statistic in criteria:
        if statistic.better is None:
            raise FormulaBenchError(f"{statistic.name} describes a model, and does not rank it. Try by='AICc'.")
        if (twin := seen.setdefault(statistic.vote or statistic.name, statistic.name)) != statistic.name:
            raise FormulaBenchError(f"{twin} and {statistic.name} say the same thing, and cannot both vote. Keep one.")
    return criteria


def _by_criteria(comparison: Comparison, criteria: list[Statistic]) -> Vote:
    votes, abstentions = {}, {}
    for statistic in criteria:
        conflict = statistic.conflict(comparison)
        if conflict and (statistic.name != "MAPE" or len(criteria) == 1):
            raise FormulaBenchError(f"{statistic.name} cannot rank these models: {conflict}.")
        if not conflict and (winner := _choice(comparison, statistic)):
            votes[statistic.name] = winner
        else:
            abstentions[statistic.name] = conflict or _why_blank(comparison, statistic)
    return Vote(_majority(comparison, votes), votes, abstentions, named=True)


def likelihoods_abstain(comparison: Comparison) -> str | None:
    """Why AICc and BIC have no vote, if they have none."""
    fits, ranked = comparison.fits, comparison.ranked
    if len(ranked) < min(2, len(fits)):
        if comparison.likelihood_problem:
            return "the likelihoods are of different kinds"
        return (
            _why_blank(comparison, STATISTICS["neg2LogL"]) if len(comparison.groups) > 1 else "a likelihood is lacking"
        )
    if given_groups({name: fits[name] for name in ranked}):
        return "one likelihood averages over the effects of groups, and another is given them"
    if sum(bool(fits[name].overdispersion) for name in ranked) > 1:
        first = _choice(comparison, STATISTICS["AIC"])
        return "they are not to be trusted under overdispersion" if first and fits[first].overdispersion else None
    return None


def validation_statistic(comparison: Comparison) -> Statistic:
    squared = comparison.loss == SQUARED and all(m.centred for m in comparison.measures.values())
    return STATISTICS["validation_RMSE" if squared else "validation_loss"]


def _error_statistic(comparison: Comparison) -> Statistic:
    """What stands for the error on new rows."""
    if comparison.held_out.rows is not None and (validated := validation_statistic(comparison)).has_values(comparison):
        return validated
    if all(m.smoother for m in comparison.measures.values()):
        comparison.read_rows()
        if not STATISTICS["PRESS_RMSE"].blanks(comparison):
            return STATISTICS["PRESS_RMSE"]
    return STATISTICS["cv"]


def _consensus(comparison: Comparison) -> Vote:
    votes, abstentions = dict[str, str](), dict[str, str]()

    def ask(statistic: Statistic) -> None:
        if winner := _choice(comparison, statistic, crowded=False):
            votes[statistic.name] = winner
        else:
            abstentions[statistic.name] = _why_blank(comparison, statistic)

    if reason := likelihoods_abstain(comparison):
        abstentions["AICc and BIC"] = reason
    else:
        ask(STATISTICS["AICc"])
        ask(STATISTICS["BIC"])
    agreed = len(votes) == 2 and len(set(votes.values())) == 1 and len(comparison.ranked) == len(comparison.fits)
    third = _error_statistic(comparison)
    known = comparison.whole and third in comparison.columns
    if third.name != "cv" or known or not (agreed or len(comparison.fits) == 1):  # refitting is costly
        ask(third)
    if third.name.startswith("validation") and third.name in votes:
        return Vote(votes[third.name], votes, abstentions, third.name)
    return Vote(_majority(comparison, votes), votes, abstentions)


def _better(comparison: Comparison, holder: str, challenger: str) -> str:
    return _consensus(comparison.among(holder, challenger)).winner or holder


def _champion(comparison: Comparison, names: list[str]) -> str:
    """From the simplest up, each model meets the best so far."""
    ordered = sorted(names, key=lambda name: _simplicity(comparison.fits[name]))
    return functools.reduce(functools.partial(_better, comparison), ordered)


def _have_other_errors(a: Fit, b: Fit) -> bool:
    distributions = {fit.likelihood.distribution for fit in (a, b) if fit.likelihood}
    return (a.scale.shape, a.predicts) != (b.scale.shape, b.predicts) or len(distributions) > 1


def _p_value_with(fit: Fit, rival: Fit) -> float:
    """Of the rival's terms, under this model's transform and errors."""
    with warnings.catch_warnings(action="ignore", category=FormulaBenchWarning):
        try:
            formula = fit.design.plan.formula.with_terms(rival.design.plan.formula.terms)
            return overall_p_value(fit.refit(fit.widened(formula, rival.spec.arguments.get("env"))))
        except FormulaBenchError:
            return np.nan


def _without_signal(fits: dict[str, Fit]) -> list[str]:
    """The models whose terms explain nothing, where those of a model with other errors would.

    Such a model can still have the higher likelihood, for the shape of its errors alone. Both sets of terms are tested
    under its own errors, since the rival's may be too narrow, as a Poisson's are for overdispersed counts.
    """
    sorts = {(fit.scale.shape, fit.kind, fit.likelihood and fit.likelihood.distribution) for fit in fits.values()}
    terms = {name: frozenset(fit.design.plan.formula.labels) for name, fit in fits.items()} if len(sorts) > 1 else {}
    p_values: dict[Hashable, float] = {}

    def gives_way(name: str) -> bool:
        fit = fits[name]
        if not (own := overall_p_value(fit)) > WEAK:
            return False
        for other, rival in fits.items():
            if terms[other] - terms[name] and _have_other_errors(fit, rival) and not _crowded(rival):
                if (key := (fit.scale, fit.description, terms[other])) not in p_values:
                    p_values[key] = _p_value_with(fit, rival)
                if p_values[key] < min(WEAK, own**4):
                    return True
        return False

    found = list(filter(gives_way, terms))
    return found if len(found) < len(fits) else []


def _group_champion(comparison: Comparison, names: list[str]) -> str:
    """A model that AICc and BIC both prefer wins every pair, so the pairs need not meet."""
    group = comparison if len(names) == len(comparison.fits) else comparison.among(*names)
    if len(names) > 1 and comparison.held_out.rows is None and not likelihoods_abstain(group):
        first, second = (_choice(group, STATISTICS[name]) for name in ("AICc", "BIC"))
        if first and first == second:
            return first
    return _champion(comparison, names)


def vote(comparison: Comparison, by: Any = None) -> Vote:
    """By the criteria named, or else pair by pair. The votes are each criterion's choice among all the models."""
    if by is not None:
        return _by_criteria(comparison, read_criteria(by))
    result, fits = _consensus(comparison), comparison.fits
    if len(fits) == 1 or not result.votes:
        return result._replace(winner=next(iter(fits)) if len(fits) == 1 else None)
    if not result.decisive:
        result = result._replace(without_signal=_without_signal(fits))
    eligible = {name: None for name, fit in fits.items() if not _crowded(fit) and name not in result.without_signal}
    # Models that a likelihood can rank meet first, so that no other comes between them.
    groups = [names for group in comparison.groups if (names := [name for name in group if name in eligible])]
    champions = [_group_champion(comparison, names) for names in groups]
    others = [name for name in eligible if not has_likelihood(fits[name])]
    return result._replace(winner=_champion(comparison, [*champions, *others] or list(result.votes.values())))
