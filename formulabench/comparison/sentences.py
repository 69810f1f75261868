"""The plain sentences under a scorecard: who wins, how surely, and what looks wrong."""

from collections.abc import Collection, Container, Iterable, Iterator
from itertools import compress

import numpy as np

from formulabench.comparison.comparison import Comparison
from formulabench.comparison.measures import Measures
from formulabench.comparison.statistics import STATISTICS
from formulabench.comparison.voting import Vote, likelihoods_abstain
from formulabench.engine.columns import Array
from formulabench.errors import series
from formulabench.models.abilities import Multilevel, group_notes, overdispersion_notes

AS_GOOD, DISCARD = 2, 10  # Burnham and Anderson's rules of thumb for a difference in AICc
OVERFIT = 1.25  # PRESS RMSE over RMSE
CROWDED = 0.5  # parameters for each row
TOO_GOOD = 0.999  # R²
ILL_CONDITIONED = 1e8
SERIAL = 0.5  # Durbin-Watson's distance from 2, which must also be three of its standard errors


def _label(criterion: str) -> str:
    return STATISTICS[criterion].label.replace("Validation", "validation").replace("Cross", "cross")


def _why_outvoted(comparison: Comparison, result: Vote, backed: bool) -> Iterator[str]:
    """Why a model wins that has no more votes than another."""
    if result.decisive:
        yield "The validation rows decide."
    elif "AICc" in result.votes and len(ranked := comparison.ranked) < len(comparison.fits) and not result.named:
        yield f"AICc and BIC rank only {series(ranked)}. The error on new rows sets those against the rest."
    elif result.named or len(comparison.fits) == 2:
        yield "The vote is tied, and no model in the tie has fewer parameters."
    elif backed:
        yield "It wins when the models are compared in pairs, each by the loss that suits the two."


def who_wins(comparison: Comparison, result: Vote, chosen: str | None) -> Iterator[str]:
    winner, supporters = result.winner, dict[str, list[str]]()
    for criterion, model in result.votes.items():
        supporters.setdefault(model, []).append(_label(criterion))
    if len(comparison.measures) == 1:
        return
    backing = supporters.pop(winner, []) if winner else []
    if winner is None:
        yield "No model can be called the best."
    elif backing:
        yield f"{winner} is the best by {series(backing)}."
    else:
        yield f"{winner} is the best when the models are compared in pairs, each by the loss that suits the two."
    if supporters:
        dissent = (f"{series(labels)} prefer{'s' * (len(labels) == 1)} {name}" for name, labels in supporters.items())
        yield f"The criteria disagree: {'; '.join(dissent)}."
    if empty := [name for name in supporters if name in result.without_signal]:
        yield f"The terms of {series(empty)} explain nothing. Try that transform or family with those of {winner}."
    elif winner and any(len(labels) >= len(backing) for labels in supporters.values()):
        yield from _why_outvoted(comparison, result, bool(backing))
    for criterion, reason in result.abstentions.items():
        yield f"No vote for {criterion}: {reason}."
    if chosen:
        yield f"{chosen} is the chosen model{'' if chosen == winner else ', whatever the criteria say'}."


def how_sure(comparison: Comparison, kept: Container[str | None]) -> Iterator[str]:
    """`kept` holds the best and the chosen model. If AICc would discard one of them, it says nothing."""
    if len(comparison.measures) == 1 or likelihoods_abstain(comparison):
        return
    deltas = dict(zip(comparison.measures, STATISTICS["delta_AICc"].column(comparison), strict=True))
    close = sorted((name for name, delta in deltas.items() if delta <= AS_GOOD), key=deltas.__getitem__)
    if others := close[1:]:
        verb = "is" if len(others) == 1 else "are"
        yield f"By AICc, {series(others)} {verb} as good as {close[0]} (within {AS_GOOD})."
    if (far := [name for name, delta in deltas.items() if delta > DISCARD]) and not any(name in kept for name in far):
        yield f"By AICc, {series(far)} can be discarded (more than {DISCARD} behind)."


def _ill_conditioned(m: Measures) -> bool:
    if m.by_deviance is None or not m.fit.rank:
        return False
    solution = m.by_deviance.solution
    lengths = np.linalg.norm(solution.r_factor, axis=0)
    bound = np.sqrt(solution.rank * (solution.variances[solution.kept] @ lengths**2))  # spares most fits an SVD
    return bool(bound > ILL_CONDITIONED and np.linalg.cond(solution.r_factor / lengths) > ILL_CONDITIONED)


def what_looks_wrong(comparison: Comparison) -> Iterator[str]:
    def column(name: str) -> Array:
        return STATISTICS[name].column(comparison)

    models = comparison.measures.values()
    noisy = np.array([m.linear and not m.exact for m in models])  # the residuals of an exact fit mean nothing
    overfit = noisy & (column("PRESS_RMSE") > OVERFIT * column("RMSE")) if noisy.any() else noisy
    serial = noisy & (np.abs(column("DW") - 2) > np.maximum(SERIAL, 6 / np.sqrt(column("n"))))
    selected = [bool(m.fit.selected) for m in models]
    for flags, sentence in [
        (overfit, "PRESS RMSE is far above RMSE for {}: a sign of overfitting, or of a few rows that steer the fit."),
        (column("parameters") > CROWDED * column("n"), "There are nearly as many parameters as rows in {}."),
        (
            (column("R2") > TOO_GOOD) & (column("parameters") >= 0),
            "R² is close to 1 for {}: check that no predictor gives the response away.",
        ),
        (map(_ill_conditioned, models), "The condition number is above 1e8 for {}: the columns are nearly collinear."),
        (
            (m.fit.parameters.aliased.any() for m in models),
            "Some coefficients are aliased in {}, and do not count as parameters.",
        ),
        (selected, "The scores flatter {}, which a search selected on these same rows. Cross-validate the search."),
        (serial, "Durbin-Watson is far from 2 for {}: the residuals are correlated in the order of the rows."),
    ]:
        if names := list(compress(comparison.measures, flags)):
            yield sentence.format(series(names))
    yield from overdispersion_notes(comparison.fits, compared=True)


def ratings(comparison: Comparison) -> Iterator[str]:
    r2 = STATISTICS["R2"].column(comparison)
    bands = {"good (0.9 or more)": r2 >= 0.9, "moderate": (r2 >= 0.5) & (r2 < 0.9), "poor (under 0.5)": r2 < 0.5}
    for word, flags in bands.items():
        if names := list(compress(comparison.measures, flags)):
            yield f"R² is {word} for {series(names)}."


def why_blank(comparison: Comparison, columns: Iterable[str]) -> Iterator[str]:
    """The reason for every blank cell, and for every column that must not be read as a ranking."""
    blanks: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    conflicts: dict[str, list[str]] = {}
    for name in columns:
        reasons = STATISTICS[name].blanks(comparison)
        for reason in dict.fromkeys(reasons.values()):
            blanks.setdefault((reason, tuple(model for model in reasons if reasons[model] == reason)), []).append(name)
        conflict = STATISTICS[name].has_values(comparison) and STATISTICS[name].conflict(comparison)
        if conflict and conflict not in reasons.values():
            conflicts.setdefault(conflict, []).append(name)
    for (reason, models), names in blanks.items():
        whose = "" if len(models) == len(comparison.measures) else f" for {series(models)}"
        yield f"No {series(names, 'or')}{whose}: {reason}."
    for conflict, names in conflicts.items():
        yield f"Do not rank by {series(names, 'or')}: {conflict}."


def about_groups(comparison: Comparison, columns: Collection[str]) -> Iterator[str]:
    if names := [name for name, fit in comparison.fits.items() if isinstance(fit, Multilevel)]:
        if {"AIC", "AICc", "BIC", "weight"}.intersection(columns):
            yield from group_notes(comparison.fits)
        if "parameters" in columns:
            yield f"The parameters of {series(names)} count each random effect as far as it is not shrunk."
        if {"RMSE", "PRESS_RMSE", "R2", "adj_R2", "Brier", "AUC"}.intersection(columns):
            yield "Errors are those within known groups. For new groups, use cross_validate() with groups=."
