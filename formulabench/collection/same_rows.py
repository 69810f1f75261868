"""Whether fits have the same rows, response and weights; and two fits side by side on those rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from formulabench.collection.model_list import ModelList, as_model_list
from formulabench.design.recipe import Frame, Recipe
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError
from formulabench.models.estimate import observe
from formulabench.models.fit import Fit
from formulabench.rlang.tree import Node

T = TypeVar("T")
_MEASURED = {"numeric", "count", "binomial"}  # responses that are numbers, and so may be the same ones


def same_selection(a: Fit, b: Fit) -> bool:
    """True if the rows are the same by construction."""
    return a.design.source == b.design.source and a.design.selection == b.design.selection


def over_both(a: Fit, b: Fit, work: Callable[[Frame, Frame], T]) -> list[T]:
    """The results of `work` on each part of two fits' rows, which are paired by their labels."""
    recipes, selections = (a.design.recipe, b.design.recipe), (a.design.selection, b.design.selection)
    if a.design.source != b.design.source:
        one, other = (fit.design.frame("Comparing fits of different data") for fit in (a, b))
        return [work(one, _paired(one, other, recipes))]
    each = a.design.over(lambda one: (one, _paired(one, Frame(one.part, selections[1]), recipes)), b.design.reads)
    return each(lambda pair: work(*pair))


def _paired(one: Frame, other: Frame, recipes: tuple[Recipe, Recipe]) -> Frame:
    """The other's rows in the order of the first's."""
    if one.count != other.count or (one.part is other.part and one.rows is other.rows) or one.index.equals(other.index):
        return other
    codes = np.split(pd.factorize(one.index.append(other.index))[0], 2)
    ys = observe(one, recipes[0]).y, observe(other, recipes[1]).y  # to pair repeated labels
    mine, theirs = (np.lexsort([y, code]) for y, code in zip(ys, codes, strict=True))
    order = theirs[np.argsort(mine)]
    other.rows = order if other.rows is None else other.rows[order]
    return other


def against_first(model_list: ModelList) -> Iterator[tuple[str, Fit, Fit]]:
    """Each later fit beside the first, and their names as the subject of a sentence."""
    (first_name, first), *others = model_list.fits.items()
    return ((f"{first_name} and {name}", first, fit) for name, fit in others)


def close(x: Array | None, y: Array | None) -> bool:
    """Equal but for rounding. No weights are weights of one."""
    return bool(np.allclose(1 if x is None else x, 1 if y is None else y, rtol=1e-12, atol=0))


def on_same_rows(
    model_list: ModelList, response: Callable[[Fit], Node] | None = None, tolerant: bool = False
) -> ModelList:
    """The models on the same rows and response, refitted if a workbench owns them; or else a refusal.

    `response` gives what must agree between the fits, where that is not the left side of the formula itself.
    If `tolerant`, a model that cannot be fitted on the shared rows joins the failed ones.
    """
    for name, fit in model_list.fits.items():
        if fit.response == "multivariate":
            raise FormulaBenchError(f"{name} has several responses. Register a model for each, and compare those.")
    for both, a, b in against_first(model_list):
        if a.response != b.response and not {a.response, b.response} <= _MEASURED:
            raise FormulaBenchError(
                f"{both} model different things: a {a.response} response and a {b.response} one. Pick models of one."
            )
        written_apart = model_list.owner is not None and a.design.selection.subset != b.design.selection.subset
        if written_apart and not np.array_equal(_chosen(a), _chosen(b)):
            raise FormulaBenchError(f"{both} have different subsets, so they are fitted to different rows.")
    model_list = _share_rows(model_list, tolerant)
    for both, a, b in against_first(model_list):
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
        return close(*(w if w is None else w > 0 for w in (x.weights, y.weights))), close(x.y, y.y)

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
    return all(over_both(a, b, lambda one, other: close(observe(one, mine).weights, observe(other, theirs).weights)))
