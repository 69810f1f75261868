"""Which model wins: each criterion votes for one, and ties go to fewer parameters."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from formulabench.comparison.comparison import Comparison
from formulabench.comparison.statistics import STATISTICS, Statistic, find_statistics
from formulabench.errors import FormulaBenchError, listing

_TIE = 1e-10  # the digits that the engine vouches for, so two ways to write one model always tie


class Election(NamedTuple):
    winner: str | None
    votes: dict[str, str]  # each criterion's choice
    abstentions: dict[str, str]  # and why the others have none


def winner_by(comparison: Comparison, statistic: Statistic, barred: frozenset[str] = frozenset()) -> str | None:
    """None if the statistic is blank for every model."""
    values = comparison.column(statistic.name) * (1 if statistic.better == "lower" else -1)
    scores = {
        name: x for name, x in zip(comparison.measures, values, strict=True) if not (np.isnan(x) or name in barred)
    }
    lowest = min(scores.values(), default=0)
    tied = [name for name, x in scores.items() if x - lowest <= _TIE * abs(lowest)]
    return min(tied, key=lambda name: comparison.measures[name].fit.parameters, default=None)


def out_of_sample(comparison: Comparison) -> str:
    """The statistic that stands for the error on new rows."""
    if comparison.validation is not None and comparison.has("validation_RMSE"):
        return "validation_RMSE"
    if all(m.normal for m in comparison.measures.values()):
        comparison.read_rows()
        return "cv" if comparison.blanks("PRESS_RMSE") else "PRESS_RMSE"
    return "cv"


def has_likelihoods(comparison: Comparison) -> bool:
    return not comparison.likelihood_problem and all(map(comparison.has_likelihood, comparison.measures.values()))


def read_criteria(by: Any) -> list[Statistic]:
    criteria, ballots = find_statistics(by), dict[str, str]()
    for statistic in criteria:
        if statistic.better is None:
            raise FormulaBenchError(f"{statistic.name} describes a model, and does not rank it. Try by='AICc'.")
        if (twin := ballots.setdefault(statistic.ballot or statistic.name, statistic.name)) != statistic.name:
            raise FormulaBenchError(f"{twin} and {statistic.name} say the same thing, and cannot both vote. Keep one.")
    return criteria


def _count(comparison: Comparison, votes: dict[str, str], abstentions: dict[str, str]) -> Election:
    tally = Counter(votes.values())
    winner = min(tally, key=lambda name: (-tally[name], comparison.measures[name].fit.parameters), default=None)
    return Election(winner, votes, abstentions)


def _why_blank(comparison: Comparison, name: str) -> str:
    return listing(dict.fromkeys(comparison.blanks(name).values()), 2) or "only models with too few rows have it"


def _by_criteria(comparison: Comparison, criteria: list[Statistic]) -> Election:
    votes, abstentions = {}, {}
    for statistic in criteria:
        conflict = statistic.conflict(comparison)
        if conflict and (statistic.name != "MAPE" or len(criteria) == 1):
            raise FormulaBenchError(f"{statistic.name} cannot rank these models: {conflict}.")
        if not conflict and (winner := winner_by(comparison, statistic)):
            votes[statistic.name] = winner
        else:
            abstentions[statistic.name] = conflict or _why_blank(comparison, statistic.name)
    return _count(comparison, votes, abstentions)


def _by_consensus(comparison: Comparison) -> Election:
    # Such a model can follow the noise so closely that it flatters even BIC.
    barred = frozenset(name for name, m in comparison.measures.items() if m.n - m.fit.parameters - 1 <= 0)
    votes, abstentions = dict[str, str](), dict[str, str]()

    def ask(name: str) -> None:
        if winner := winner_by(comparison, STATISTICS[name], barred):
            votes[name] = winner
        else:
            abstentions[name] = _why_blank(comparison, name)

    if has_likelihoods(comparison):
        ask("AICc")
        ask("BIC")
    else:
        abstentions["AICc and BIC"] = (
            "the likelihoods are of different kinds" if comparison.likelihood_problem else "a likelihood is lacking"
        )
    settled = len(comparison.measures) == 1 or (len(votes) == 2 and votes["AICc"] == votes["BIC"])
    if (third := out_of_sample(comparison)) != "cv" or not settled or comparison.computed("cv"):  # refitting is costly
        ask(third)
    return _count(comparison, votes, abstentions)


def elect(comparison: Comparison, by: Any = None) -> Election:
    """By the criteria named, or else by the consensus of AICc, BIC and the error on new rows."""
    election = _by_consensus(comparison) if by is None else _by_criteria(comparison, read_criteria(by))
    alone = by is None and len(comparison.measures) == 1
    return election._replace(winner=next(iter(comparison.measures))) if alone else election
