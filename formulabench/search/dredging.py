"""Every admissible submodel, ranked, with the table of R's `MuMIn::dredge`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError
from formulabench.kinds import as_fit
from formulabench.models.abilities import overdispersion_notes, refit_notes
from formulabench.models.likelihood import CRITERIA, akaike_weights
from formulabench.options import checks_options, whole_number
from formulabench.progress import progress
from formulabench.search.bounding import branch_and_bound, limit_for
from formulabench.search.candidates import Candidates
from formulabench.search.criteria import WEIGHED, read_criterion
from formulabench.search.linear_scorer import LinearScorer, scorer_for
from formulabench.search.results import Found, Ranking, ranking
from formulabench.search.scorer import Scorer, Scores
from formulabench.search.space import Space
from formulabench.search.top_k import TopK, fewer_first


@checks_options
def dredge(
    model: Any,
    *,
    by: str | None = None,
    rank: str | None = None,
    fixed: Any = None,
    max_terms: int | None = None,
    top: int | None = None,
    validation: Any = None,
) -> Ranking:
    """Rank every submodel of a fit in which each interaction has its margins, on the fit's own rows.

    `by` (or R's `rank`) is a statistic of the scorecard, by default AICc. AIC, AICc, BIC and QAIC also give weights,
    and validation_RMSE needs `validation`.
    `fixed` names terms that every model has, `max_terms` limits their number, and `top` keeps only the best models.
    The table's `best()` is the winner's fit, and `model_avg` and `get_models` take the table or some of its rows.

    >>> table = fb.dredge(fb.lm("mpg ~ wt * hp + qsec", fb.data("mtcars")))
    >>> len(table), table.best().formula
    (10, 'mpg ~ wt + hp + wt:hp')
    >>> table["weight"].head(3).round(2).tolist()
    [0.6, 0.39, 0.0]
    """
    if by and rank:
        raise FormulaBenchError("rank= is R's name for by=. Give one of them.")
    fit, top = as_fit(model), None if top is None else whole_number("top", top)
    space = Space(fit, fit.design)
    forced = space.with_margins(space.named(fixed))
    largest = len(forced) if max_terms is None else whole_number("max_terms", max_terms, int(forced.sum()))
    among = Candidates(space, forced, np.ones_like(forced), min(largest, len(forced)))
    criterion = read_criterion(by or rank or "AICc", space, fit, validation)
    scorer = scorer_for(space, criterion, fit)
    can_bound = isinstance(scorer, LinearScorer) and not criterion.needs_press
    if can_bound and top is not None and among.free.any():
        count = among.counted(limit_for(fit), "Give max_terms= or fixed=, or use step().")
        top_k = TopK(among, top, by_size=False)
        branch_and_bound(LinearScorer(space, criterion, fit), among, top_k)  # whose notes are not the table's
        kept = _best(scorer, [top_k.models], len(top_k.models), top)
    else:
        options = "top=, max_terms=" if can_bound else "max_terms="
        count = among.counted(scorer.limit, f"Give {options} or fixed=, or use step().")
        kept = _best(scorer, among.chunks(), count, top)
    return _table(scorer, *kept, cut=top is not None and top < count)


def _best(scorer: Scorer, chunks: Iterable[Array], count: int, top: int | None) -> tuple[Array, Array, Scores]:
    """The models that are kept, in order, with their coefficients and scores."""

    def ranked(parts: list[tuple[Array, ...]]) -> tuple[Array, ...]:
        models, *others = (np.concatenate(each) for each in zip(*parts, strict=True))
        losses = fewer_first(scorer.criterion.loss(others[-1]), models)
        order = np.argsort(losses, kind="stable")[: np.sum(~np.isnan(losses))][:top]
        return tuple(each[order] for each in (models, *others))

    parts: list[tuple[Array, ...]] = []
    with progress("dredge", count) as scorer.advance:
        for models in (chunk[at : at + scorer.batch] for chunk in chunks for at in range(0, len(chunk), scorer.batch)):
            coefficients = np.full((len(models), len(scorer.space.owner)), np.nan)
            parts.append((models, coefficients, *scorer.scores(models, coefficients=coefficients)))
            parts = parts if top is None else [ranked(parts)]
    kept = ranked(parts) if parts else ()
    if not kept or not len(kept[0]):
        raise FormulaBenchError(" ".join([f"No candidate has a value of {scorer.criterion.name}.", *scorer.notes]))
    return kept[0], kept[1], Scores(*kept[2:])


def _table(scorer: Scorer, models: Array, coefficients: Array, scores: Scores, cut: bool) -> Ranking:
    space, name, fit, notes = scorer.space, scorer.criterion.name, scorer.reference, scorer.notes
    losses = scorer.criterion.loss(scores.value)
    measures = {"df": scores.rank + fit.likelihood_df - fit.rank, "logLik": scores.log_likelihood}
    measures |= {name: scores.value, "delta": np.maximum(losses - losses[0], 0)}
    if name in CRITERIA:
        notes += [*refit_notes({"each model": fit}), *overdispersion_notes({"The full model": fit})]
    if name in WEIGHED:
        measures["weight"] = akaike_weights(losses)
        if cut:
            notes.append(f"The weights are shared among these {len(models):,} models alone.")
    by_column = not np.isnan(fit.parameters.by_column()).all()
    columns: dict[str, Any] = {"(Intercept)": coefficients[:, 0]} if space.formula.intercept and by_column else {}
    for position, (label, term) in enumerate(zip(space.labels, space.terms, strict=True)):
        own = np.flatnonzero(space.owner == position)
        has_factor = any(space.design.variables[variable].levels for variable in term)
        plain = len(own) == 1 and not has_factor and by_column
        shown = coefficients[:, own[0]] if plain else pd.Categorical.from_codes(models[:, position] - 1, ["+"])
        columns[f"`{label}`" if label in (*measures, "formula") else label] = shown
    found = Found("dredge()", space, models, pd.Index(space.texts(models)), {name: fewer_first(losses, models)})
    return ranking(found, columns | measures, notes)
