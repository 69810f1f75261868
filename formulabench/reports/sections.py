"""What a report says about the models of each response."""

import contextlib
import io
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from formulabench import plots
from formulabench.collection.model_list import ModelList
from formulabench.collection.validity import has_nested_tests
from formulabench.comparison.scorecard import compare
from formulabench.comparison.statistics import STATISTICS
from formulabench.diagnostics.assumptions import ncvTest
from formulabench.diagnostics.discrimination import roc
from formulabench.diagnostics.dispersion import dispersiontest
from formulabench.errors import FormulaBenchError
from formulabench.inference.anova import anova, drop_in_deviance
from formulabench.kinds.mixed.components import ranef
from formulabench.models.abilities import Deviance, LeastSquares, LocalCurves, Multilevel, PenaltyPath, Smooths
from formulabench.models.fit import Fit
from formulabench.models.losses import MEDIAN
from formulabench.models.summaries import Summary
from formulabench.reports.regression_table import model_table, narrowed
from formulabench.rlang.tree import names_in
from formulabench.tables import Table
from formulabench.tables.numbers import format_p


class Part(NamedTuple):
    """A heading, and whichever of the rest go under it."""

    title: str
    lines: tuple[str, ...] = ()
    table: Table | None = None
    png: bytes | None = None


class Section(NamedTuple):
    title: str
    verdict: tuple[str, ...]
    parts: list[Part]


def _split(model_list: ModelList, key: Callable[[Fit], Hashable]) -> list[ModelList]:
    groups: dict[Hashable, dict[str, Fit]] = {}
    for name, fit in model_list.fits.items():
        groups.setdefault(key(fit), {})[name] = fit
    return [replace(model_list, fits=fits, failed={}) for fits in groups.values()]


def _subject(fit: Fit) -> str:
    """Transforms of a response share its section, since the scorecard puts them on one scale."""
    scale, subset = fit.scale, fit.design.plan.subset
    response = (fit.recipe.response.label if scale.plain else scale.base.text).replace("`", "")
    response += f", {fit.predicts}" if fit.tau and fit.predicts != MEDIAN else ""
    return response if subset is None else f"{response}, where {subset.text.partition('#')[0]}"


def _tried(title: str, make: Callable[..., Any], *arguments: Any, **options: Any) -> Part:
    """A table or a figure; or, where these models cannot have it, the reason."""
    try:
        made = make(*arguments, **options)
    except FormulaBenchError as refusal:
        return Part(title, (f"Not shown. {refusal.message}",))
    if isinstance(made, Table):
        return Part(title, table=made)
    made.get_layout_engine().execute(made)
    made.set_layout_engine(None)  # or saving would draw it twice
    made.savefig(buffer := io.BytesIO(), format="png", dpi=100)
    return Part(title, png=buffer.getvalue())


def _scorecard(model_list: ModelList, scoring: Mapping[str, Any]) -> tuple[tuple[str, ...], Part]:
    """Its sentences, which open the section; and its table, with labels for a reader in place of names."""
    part = _tried("Scorecard", compare, model_list, **scoring)
    if part.table is None:
        return (), part
    labels = {name: statistic.label for name, statistic in STATISTICS.items()} | {"n": "N", "choice": "Choice"}
    card = part.table.rename(columns=labels)
    card.heading, card.notes = (), ()
    return part.table.notes, part._replace(table=card)


def _tests(model_list: ModelList) -> list[Part]:
    """A table for each set of models whose deviances can be compared, or for the terms of a model on its own."""

    def comparable(fit: Fit) -> Hashable:
        method = (fit.family.name, fit.family.link.name) if isinstance(fit, Deviance | Multilevel) else fit.description
        return fit.recipe.response.expr, method

    parts, testable = [], [name for name, fit in model_list.fits.items() if has_nested_tests(fit)]
    for group in _split(model_list.only(testable), comparable):
        linear = all(fit.additive and isinstance(fit, LeastSquares | Multilevel) for fit in group.fits.values())
        test = anova if linear or len(group.fits) == 1 else drop_in_deviance
        whose = f" of {next(iter(group.fits))}" if len(group.fits) == 1 else ""
        part = _tried(f"Analysis of {'variance' if linear else 'deviance'}{whose}", test, group)
        if part.table is not None:
            part.table.heading = ()  # the report has its own title, and lists the formulas
        parts.append(part)
    for name, fit in model_list.fits.items():
        if isinstance(fit, Smooths) and len(table := fit.term_tests()):
            table.heading, table.notes = (), ()  # its notes go with its plot
            parts.append(Part(f"Approximate tests of the terms of {name}", table=table))
    return parts


def _formulas(model_list: ModelList) -> Table:
    fits = model_list.fits.values()
    columns = {
        "Formula": [fit.formula for fit in fits],
        "Fitted by": [fit.description for fit in fits],
        "Rows used": [fit.nobs for fit in fits],
        "Incomplete": [fit.design.omitted for fit in fits],
    }
    assigned = {name: expr for fit in fits for name, expr in fit.design.source.assigned.items()}
    read = set().union(*(names_in(*fit.design.plan.reads) for fit in fits))
    notes = [f"{name} = {expr.text.partition('#')[0]}" for name, expr in assigned.items() if name in read]
    return Table.of(pd.DataFrame(columns, list(model_list.fits)), notes=[*notes, *model_list.remarks])


def _variance_tests(fit: Fit) -> Iterator[str]:
    """A sentence for each test that applies. A quasi family has allowed for its dispersion already."""
    for run in (ncvTest, dispersiontest) if fit.likelihood else ():
        with contextlib.suppress(FormulaBenchError):
            test = run(fit)
            numbers = [f"{name} = {x:.3g}" for name, x in (test.estimate | {test.symbol: test.statistic}).items()]
            yield f"{test.method}: {', '.join(numbers)}, p-value {format_p([test.p_value], 2)[0]}."


def _diagnostics(name: str, fit: Fit) -> list[Part]:
    """R's panels; and where those show mostly that the response is discrete or skewed, residuals that do not."""
    smooth = isinstance(fit, Smooths) and bool(fit.smooths)
    part, summary = _tried(f"{'Smooths' if smooth else 'Diagnostics'} of {name}", plots.plot, fit), fit.summary()
    remarks = summary.remarks() if isinstance(summary, Summary) else fit.notes
    parts = [part._replace(lines=(*remarks, *_variance_tests(fit), *part.lines))]
    if smooth or isinstance(fit, LocalCurves) or (isinstance(fit, PenaltyPath) and len(fit.lambda_) > 1):
        parts.append(_tried(f"Residuals of {name}", plots.plot, fit, which=[1, 2, 3]))
    if isinstance(fit, Multilevel):
        parts.append(_tried(f"Random effects of {name}", plots.plot, ranef(fit)))
    if fit.response == "binomial":
        parts.append(_tried(f"Binned residuals of {name}", plots.binnedplot, fit))
    elif fit.response in ("numeric", "count") and fit.likelihood and not fit.additive:
        parts.append(_tried(f"Quantile residuals of {name}", plots.plot, fit, type="quantile"))
    return parts


def _discrimination(model_list: ModelList) -> list[Part]:
    binomial = model_list.only(name for name, fit in model_list.fits.items() if fit.response == "binomial")
    return [_tried("Discrimination", lambda: plots.plot(roc(binomial)))] if binomial.fits else []


def sections_of(
    model_list: ModelList, scoring: Mapping[str, Any], table: Mapping[str, Any], diagnostics: bool
) -> list[Section]:
    sections = []
    for group in _split(model_list, _subject):
        estimates = Part("Estimates", table=model_table(group, **narrowed(table, group.fits, model_list.fits)))
        verdict, scorecard = _scorecard(group, scoring)
        coefficients = _tried("Coefficients", plots.multiplot, group, standardize=True)
        parts = [Part("Models", table=_formulas(group)), scorecard, *_tests(group), estimates, coefficients]
        if diagnostics:
            parts += _discrimination(group)
            parts += [part for name, fit in group.fits.items() for part in _diagnostics(name, fit)]
        sections.append(Section(_subject(next(iter(group.fits.values()))), verdict, parts))
    return sections
