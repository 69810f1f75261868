"""The scorecard, and the choice that follows from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from formulabench.collection.model_list import ModelList, as_model_list
from formulabench.comparison.comparison import Comparison
from formulabench.comparison.groups import within_groups
from formulabench.comparison.sentences import about_groups, how_sure, ratings, what_looks_wrong, who_wins, why_blank
from formulabench.comparison.statistics import STATISTICS, find_statistics
from formulabench.comparison.voting import validation_statistic, vote
from formulabench.errors import FormulaBenchError, warn
from formulabench.models.abilities import overdispersion_notes, refit_notes
from formulabench.models.fit import Fit
from formulabench.models.losses import ABSOLUTE
from formulabench.options import checks_options
from formulabench.tables import Table, render

# Where long names make the default too wide, these go in turn.
_DISPENSABLE = ["weight", "adj_R2", "pseudo_R2", "n", "AICc", "box_cox", "dispersion", "RMSE"]


@dataclass(frozen=True)
class Verdict:
    """What a scorecard concludes. It prints as its sentences."""

    best: str | None  # by the criteria
    chosen: str | None  # by `Workbench.choose`
    votes: dict[str, str]  # the model that each criterion prefers
    sentences: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n".join(render.wrap(self.sentences))


def _chosen(model_list: ModelList) -> str | None:
    return (
        model_list.owner.chosen if model_list.owner is not None and model_list.owner.chosen in model_list.fits else None
    )


def _verdict(comparison: Comparison, by: Any, rate_r2: bool) -> Verdict:
    result, chosen = vote(comparison, by), _chosen(comparison.model_list)
    said = [
        *who_wins(comparison, result, chosen),
        *how_sure(comparison, (result.winner, chosen)),
        *what_looks_wrong(comparison),
    ]
    return Verdict(result.winner, chosen, result.votes, (*said, *(ratings(comparison) if rate_r2 else ())))


def _default_columns(comparison: Comparison) -> list[str]:
    models = comparison.measures.values()

    def suits(name: str) -> bool:
        return all(map(STATISTICS[name].applies, models)) and not STATISTICS[name].conflict(comparison)

    if comparison.loss == ABSOLUTE:
        fit = ["MAD"]
    elif suits("check_loss"):
        fit = ["check_loss"]
    elif all(m.linear for m in models):
        fit = (
            ["RMSE", "PRESS_RMSE", "adj_R2"] if STATISTICS["PRESS_RMSE"].has_values(comparison) else ["RMSE", "adj_R2"]
        )
    elif suits("deviance"):
        fit = ["deviance", "pseudo_R2", "Brier" if suits("Brier") else "dispersion"]
    else:
        fit = ["Brier" if suits("Brier") else "RMSE"]
    ranks = len(comparison.ranked) >= min(2, len(models))
    likelihood = ["AICc", "delta_AICc", "weight", "BIC"] if ranks else ["QAIC"] * suits("QAIC")
    power = ["box_cox"] * any(m.scale.power != 1 for m in models)
    validation = dict.fromkeys(["validation_RMSE", validation_statistic(comparison).name])
    held_out = [] if comparison.held_out.rows is None else list(filter(suits, validation))
    held_out += ["cv"] * (comparison.held_out.rows is None and any(np.isnan(m.p) for m in models))
    return ["n", "parameters", *power, *filter(suits, fit), *likelihood, *held_out]


def _all_columns(comparison: Comparison) -> list[str]:
    """Everything that applies to any of the models, short of refitting them."""
    left_out = {"cv", "cv_AUC", *(["validation_RMSE", "validation_loss"] if comparison.held_out.rows is None else [])}
    left_out |= {"validation_loss"} - {validation_statistic(comparison).name}
    models = comparison.measures.values()
    return [name for name, each in STATISTICS.items() if name not in left_out and any(map(each.applies, models))]


def _card(comparison: Comparison, statistics: Any, by: Any, rate_r2: bool, sentences: bool) -> Table:
    comparison.read_rows()
    if statistics is None:
        names = _default_columns(comparison)
    elif isinstance(statistics, str) and statistics == "all":
        names = _all_columns(comparison)
    else:
        names = [statistic.name for statistic in find_statistics(statistics)]
    if comparison.held_out.folds is not None:
        names += ["cv", "cv_AUC"] if "AUC" in names else ["cv"]
    columns: dict[str, Any] = {name: STATISTICS[name].column(comparison) for name in names}
    said = _verdict(comparison, by, rate_r2)  # after the columns, so that a cross-validation among them can vote
    if statistics is None:
        columns |= {name: STATISTICS[name].column(comparison) for name in said.votes}
    overdispersed = [] if sentences else overdispersion_notes(comparison.fits, compared=True)
    remarks = [
        *overdispersed,
        *refit_notes(comparison.fits if any(STATISTICS[name].needs == "a likelihood" for name in columns) else {}),
        *about_groups(comparison, columns),
        *why_blank(comparison, columns),
        *comparison.held_out.remarks,
        *comparison.model_list.notes,
    ]
    notes = [*said.sentences, *remarks] if sentences else remarks
    for name in columns.keys() & {"n", "parameters"}:
        columns[name] = columns[name] if (columns[name] % 1).any() else columns[name].astype(int)
    marks = {"best": said.best, "chosen": said.chosen}
    columns["choice"] = [", ".join(mark for mark in marks if marks[mark] == name) for name in comparison.measures]
    return Table.of(
        columns, list(comparison.measures), heading=comparison.model_list.key, notes=notes, layout="scores", na_rep=""
    )


def _by_group(model_list: ModelList, column: str, validation: Any, card: Callable[[ModelList, Any], Table]) -> Table:
    model_list, groups = within_groups(model_list, column, model_list.validation_rows(validation))
    cards, notes = {}, []
    for label, own, held in groups:
        if own.fits:
            cards[label] = card(own, held)
        said = [note for note in (cards[label] if own.fits else own).notes if note not in model_list.remarks]
        notes += [f"{column} = {label}: {' '.join(said)}"] * bool(said)
    if not cards:
        raise FormulaBenchError(f"No model can be fitted within the groups. For {notes[0]}")
    stacked = pd.concat(cards, names=[column, "model"])
    stacked["choice"] = stacked.pop("choice")
    return Table.of(stacked, heading=model_list.key, notes=[*notes, *model_list.notes], layout="scores", na_rep="")


def _narrowed(table: Table) -> Table:
    for name in _DISPENSABLE:
        grid = table.grid()
        if sum(max(map(len, column)) + 1 for column in zip(grid.header, *grid.rows, strict=True)) - 1 <= render.WIDTH:
            break
        table = table.drop(columns=name, errors="ignore")
    return table


@checks_options
def compare(
    *models: Any,
    statistics: str | Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    cv: int | str | None = None,
    group_by: str | None = None,
    validation: Any = None,
    rate_r2: bool = False,
    sentences: bool = True,
) -> Table:
    """The scorecard: a row of statistics for each model, a mark on the best, and the reasons in plain sentences.

    `statistics` names the columns, or is "all"; by default they are the workbench's, or a short set that suits the
    models. `by` is as for `best`. `cv` adds the loss under cross-validation with that many folds. `group_by` fits and
    compares within each value of a column. `validation` gives rows to judge on, in place of a workbench's own.
    `rate_r2` calls each R² poor, moderate or good.

    >>> cars = fb.data("mtcars")
    >>> fb.compare({"line": fb.lm("mpg ~ hp", cars), "log": fb.lm("log(mpg) ~ log(hp)", cars)}, statistics="AICc")
          AICc choice
    line 182.1
    log  168.2 best
    log is the best by AICc, BIC and PRESS RMSE.
    By AICc, line can be discarded (more than 10 behind).
    Transformed responses are judged in the units of mpg.
    """
    model_list = as_model_list(*models, tolerant=True)
    if statistics is None and model_list.owner is not None:
        statistics = model_list.owner.statistics

    def card(model_list: ModelList, validation: Any) -> Table:
        return _card(Comparison(model_list, validation, cv), statistics, by, rate_r2, sentences)

    table = card(model_list, validation) if group_by is None else _by_group(model_list, group_by, validation, card)
    return _narrowed(table) if statistics is None else table


@checks_options
def verdict(
    *models: Any, by: str | Sequence[str] | None = None, validation: Any = None, rate_r2: bool = False
) -> Verdict:
    """The scorecard's conclusions without its table: `.best`, `.chosen`, `.votes` and `.sentences`.

    >>> cars = fb.data("mtcars")
    >>> fb.verdict({"weight": fb.lm("mpg ~ wt", cars), "power": fb.lm("mpg ~ wt + hp", cars)}).votes
    {'AICc': 'power', 'BIC': 'power', 'PRESS_RMSE': 'power'}
    """
    comparison = Comparison(as_model_list(*models, tolerant=True), validation)
    comparison.read_rows()
    return _verdict(comparison, by, rate_r2)


def _winner(comparison: Comparison, by: Any) -> Fit:
    name = _chosen(comparison.model_list) if by is None else None
    if name is None and (name := (result := vote(comparison, by)).winner) is None:
        reasons = " ".join(f"No {criterion}: {reason}." for criterion, reason in result.abstentions.items())
        raise FormulaBenchError(f"No model can be called the best. {reasons}")
    fit = comparison.model_list.fits[name]
    return fit if fit.name == name else fit.named(name)


@checks_options
def best(
    *models: Any, by: str | Sequence[str] | None = None, group_by: str | None = None, validation: Any = None
) -> Any:
    """The winning fit, by one statistic or by the majority of several. Ties go to fewer parameters.

    With no `by`, it is the model that a workbench has chosen; or else any validation rows decide; or else AICc,
    BIC and the error on new rows vote. With `group_by`, the result is a dict of each group's winner; a group that has
    none is left out, with a warning.

    >>> wb = fb.Workbench(fb.data("mtcars"))
    >>> wb.register({"weight": "mpg ~ wt", "power": "mpg ~ wt + hp", "all": "mpg ~ ."})
    >>> wb.best().name, wb.best(by="R2").name
    ('power', 'all')
    """
    model_list = as_model_list(*models, tolerant=True)
    if group_by is None:
        return _winner(Comparison(model_list, validation), by)
    winners = {}
    for label, own, held in within_groups(model_list, group_by, model_list.validation_rows(validation))[1]:
        try:
            winners[label] = _winner(Comparison(as_model_list(own, tolerant=True), held), by)
        except FormulaBenchError as error:
            warn(f"{group_by} = {label} is left out. {error.message}")
    return winners
