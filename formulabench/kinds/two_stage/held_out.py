"""Each test's features, as the other tests predict them."""

import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from formulabench.design.recipe import Frame
from formulabench.design.rows import Selection
from formulabench.design.source import Dataset
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, FormulaBenchWarning, listing, prefixed
from formulabench.kinds.two_stage.global_models import Candidates, Choice, feature_at
from formulabench.models.abilities import Leverage
from formulabench.models.estimate import leave_one_out
from formulabench.models.fit import Fit
from formulabench.models.scales import read_scale
from formulabench.progress import tracked

MAX_REFITS, FOLDS = 100, 20  # with more tests than the first, they are left out in so many folds


class HeldOut(NamedTuple):
    scheme: str  # in words
    problem: str = ""  # why there is no value
    RMSE: float = np.nan


def _is_smoother(choice: Choice) -> bool:
    return len(choice.fits) == 1 and isinstance(fit := choice.fit, Leverage) and fit.additive and not fit.picks_columns


def _by_leverages(fit: Fit, group: str) -> Array:
    rows = fit.rows("PRESS")
    if (alone := rows.leverage >= 1).any():
        raise FormulaBenchError(f"{group} {listing(rows.frame.index[alone])} alone decides a global coefficient.")
    return read_scale(fit.recipe.response.expr).inverse(rows.y - leave_one_out(rows.y - rows.mu, rows.leverage))


def _by_refitting(candidates: Candidates, tests: Dataset, folds: Array, group: str) -> Array:
    out = np.empty(tests.count)
    for fold in tracked(range(folds.max() + 1), f"Leaving out tests for {candidates.feature}", "fold"):
        held, training = (tests.take(np.flatnonzero(marked)) for marked in (folds == fold, folds != fold))
        with prefixed(f"without {group} {listing(held.frame.index, 3)}:"):
            out[folds == fold] = feature_at(candidates.choose(training).fit.estimate, Frame(held, Selection()))
    return out


def held_out_features(
    candidates: Sequence[Candidates], choices: Mapping[str, Choice], tests: Dataset, group: str
) -> tuple[Array, HeldOut]:
    """A choice among alternatives is made again each time, since the test that is left out had a say in it."""
    folds, found = np.arange(tests.count), HeldOut(f"each {group} left out")
    if tests.count > MAX_REFITS and not all(map(_is_smoother, choices.values())):
        folds, found = (
            np.random.default_rng(0).permutation(folds % FOLDS),
            HeldOut(f"{group} left out in {FOLDS} folds"),
        )
    out = np.full((tests.count, len(candidates)), np.nan)
    try:
        with warnings.catch_warnings(action="ignore", category=FormulaBenchWarning), np.errstate(all="ignore"):
            for j, each in enumerate(candidates):
                exact = _is_smoother(choice := choices[each.feature])
                out[:, j] = _by_leverages(choice.fit, group) if exact else _by_refitting(each, tests, folds, group)
    except FormulaBenchError as error:
        found = found._replace(problem=f"none; {error.message}")
    return out, found
