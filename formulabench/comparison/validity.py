"""A test or a ranking is valid, or it is refused. The rules are all here."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from formulabench.design.recipe import Frame
from formulabench.engine.columns import Array
from formulabench.engine.families import EstimatedNegativeBinomial
from formulabench.errors import FormulaBenchError
from formulabench.models.estimate import observe
from formulabench.models.fit import Fit
from formulabench.models.model_list import ModelList, as_model_list
from formulabench.models.pairs import over_both, same_selection
from formulabench.rlang.tree import Node


def _against_first(model_list: ModelList) -> Iterator[tuple[str, Fit, Fit]]:
    """Each later fit beside the first, and their names as the subject of a sentence."""
    (first_name, first), *others = model_list.fits.items()
    return ((f"{first_name} and {name}", first, fit) for name, fit in others)


def _close(x: Array | None, y: Array | None) -> bool:
    """Equal but for rounding. No weights are weights of one."""
    return bool(np.allclose(1 if x is None else x, 1 if y is None else y, rtol=1e-12, atol=0))


def on_same_rows(
    model_list: ModelList, response: Callable[[Fit], Node] | None = None, tolerant: bool = False
) -> ModelList:
    """The models on the same rows and response, refitted if a workbench owns them; or else a refusal.

    `response` gives what must agree between the fits, where that is not the left side of the formula itself.
    If `tolerant`, a model that cannot be fitted on the shared rows joins the failed ones.
    """
    for both, a, b in _against_first(model_list):
        written_apart = model_list.owner is not None and a.design.selection.subset != b.design.selection.subset
        if written_apart and not np.array_equal(_chosen(a), _chosen(b)):
            raise FormulaBenchError(f"{both} have different subsets, so they are fitted to different rows.")
    model_list = _share_rows(model_list, tolerant)
    for both, a, b in _against_first(model_list):
        _check_rows(both, a, b, response)
    return model_list


def _chosen(fit: Fit) -> Array:
    rows = fit.design.source.in_memory("Comparing models whose subsets are written differently")
    chosen = fit.design.selection.chosen(rows)
    return np.arange(rows.count) if chosen is None else np.sort(chosen)


def _share_rows(model_list: ModelList, tolerant: bool) -> ModelList:
    needed = frozenset().union(*(fit.design.selection.complete for fit in model_list.fits.values()))
    wanted = {name: needed - fit.design.selection.complete for name, fit in model_list.fits.items()}
    if model_list.owner is None or not any(wanted.values()):
        return model_list
    again = as_model_list(model_list.owner.fitted(wanted), tolerant=tolerant)
    refitted, alone = again.fits, {name: fit.nobs for name, fit in model_list.fits.items()}
    own = [f"{name} has {alone[name]:,}" for name, fit in refitted.items() if fit.nobs != alone[name]]
    count = next(iter(refitted.values())).nobs
    said = [f"Refitted on the {count:,} rows that the models share. Alone, {', '.join(own)}."] if own else []
    return replace(model_list, fits=refitted, failed=model_list.failed | again.failed).with_notes(*said)


def _check_rows(both: str, a: Fit, b: Fit, response: Callable[[Fit], Node] | None) -> None:
    recipes = [fit.design.recipe for fit in (a, b)]
    if response:
        recipes = [
            replace(r, response=replace(r.response, expr=response(f))) for r, f in zip(recipes, (a, b), strict=True)
        ]
    mine, theirs = recipes
    if same_selection(a, b) and (mine.response.expr, mine.weights) == (theirs.response.expr, theirs.weights):
        return

    def agree(one: Frame, other: Frame) -> tuple[bool, bool]:
        if not one.index.equals(other.index):
            return False, False
        x, y = observe(one, mine), observe(other, theirs)
        return _close(*(w if w is None else w > 0 for w in (x.weights, y.weights))), _close(x.y, y.y)

    rows, responses = map(all, zip(*over_both(a, b, agree), strict=True))
    if not responses and mine.response.label != theirs.response.label:
        raise FormulaBenchError(
            f"{both} have different responses, {mine.response.label} and {theirs.response.label}. Pick models of one "
            "response. For transforms of one response, compare() puts them on one scale."
        )
    if a.nobs != b.nobs:
        raise FormulaBenchError(
            f"{both} are fitted to different rows, {a.nobs:,} and {b.nobs:,} of them. If missing values are the cause, "
            "register the models in a Workbench, which refits them on the rows that they share."
        )
    if not (rows and responses):
        cause = "their responses differ" if rows else "their labels, or the rows that have weight, differ"
        raise FormulaBenchError(f"{both} are fitted to different rows: {cause}. Fit them to the same data.")


def same_weights(a: Fit, b: Fit) -> bool:
    mine, theirs = a.design.recipe, b.design.recipe
    plain = not (mine.weights or theirs.weights) and len(mine.response.names) == len(theirs.response.names) == 1
    if plain or (same_selection(a, b) and (mine.weights, mine.response.expr) == (theirs.weights, theirs.response.expr)):
        return True
    return all(over_both(a, b, lambda one, other: _close(observe(one, mine).weights, observe(other, theirs).weights)))


def likelihood_problem(model_list: ModelList) -> str | None:
    """Why the likelihoods of models on the same rows cannot be ranked, if they cannot."""
    with_one = {name: fit for name, fit in model_list.fits.items() if fit.family.likelihood}
    for both, a, b in _against_first(replace(model_list, fits=with_one)) if with_one else ():
        one, other = a.family, b.family
        if one.likelihood != other.likelihood:
            return (
                f"{both} have likelihoods of different kinds: a {one.likelihood} for {one.name}, and a "
                f"{other.likelihood} for {other.name}."
            ).replace(" mass ", " probability mass ")
        if one.weights_are == other.weights_are == "precisions":
            continue  # any precisions give a density of the same responses
        if not same_weights(a, b):
            return f"{both} have different weights, which count as different data."
        if one.weights_are != other.weights_are and not _unweighted(a):
            return f"{both} read their weights differently: as {one.weights_are} and as {other.weights_are}."
    return None


def _unweighted(fit: Fit) -> bool:
    return all(fit.reduce(lambda rows: _close(rows.observed.weights, None)))


def for_likelihoods(model_list: ModelList) -> ModelList:
    model_list = on_same_rows(model_list)
    if problem := likelihood_problem(model_list):
        raise FormulaBenchError(f"{problem} Judge them by their errors, with compare() or cross_validate().")
    return model_list


def for_deviances(model_list: ModelList, purpose: str) -> ModelList:
    """Deviances compare only within one family, link and set of weights."""
    for name, fit in model_list.fits.items():
        if fit.kind not in ("lm", "glm", "glm_nb"):
            raise FormulaBenchError(
                f"{purpose} has no test for {name}, which is fitted by {fit.kind}(). Use compare()."
            )
    model_list = on_same_rows(model_list)
    for both, a, b in _against_first(model_list):
        one, other = a.family, b.family
        both_free = isinstance(one, EstimatedNegativeBinomial) and isinstance(other, EstimatedNegativeBinomial)
        if one.link.name != other.link.name or not (both_free or replace(one, link=other.link) == other):
            raise FormulaBenchError(
                f"{purpose} needs one family and link, but {both} have {one} and {other}. Use AIC() or compare()."
            )
        if not same_weights(a, b):
            raise FormulaBenchError(f"{purpose} needs the same weights, but those of {both} differ. Use compare().")
    return model_list
