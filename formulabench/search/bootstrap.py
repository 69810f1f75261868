"""How far a search's answer depends on the rows that it happened to get."""

import warnings
from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulabench.design.as_source import as_source
from formulabench.errors import FormulaBenchError, FormulaBenchWarning
from formulabench.models.abilities import LocalCurves
from formulabench.models.fit import Fit
from formulabench.models.summaries import Printout
from formulabench.options import checks_options, whole_number
from formulabench.progress import tracked
from formulabench.resampling.searches import Repeated, Search
from formulabench.rlang.tree import names_in
from formulabench.tables import Table

_SHOWN_MODELS = 10
_MOST_TIMES = 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Printout):
    """How often each term and each model won. `chosen` marks those of `fit`, the search's answer on all the rows."""

    terms: Table
    models: Table
    fit: Fit

    def __repr__(self) -> str:
        rest = len(self.models) - _SHOWN_MODELS
        more = [f"... and {rest:,} more in .models."] * (rest > 0)
        return "\n".join([repr(self.terms), "", repr(self.models.head(_SHOWN_MODELS)), *more])


Term = frozenset[str]  # its variables, since a:b is b:a


class _Model(NamedTuple):
    rest: str  # the formula without its terms
    terms: frozenset[Term]


def _shares(counts: Counter[Any], total: int, chosen: Container[Any]) -> pd.DataFrame:
    """From the most frequent down."""
    rows = [(key, count, count / total, key in chosen) for key, count in counts.most_common()]
    return pd.DataFrame(rows, columns=["key", "count", "share", "chosen"])


def _group_columns(fit: Fit, frame: pd.DataFrame) -> list[str]:
    """Those that name a fit's groups: the one with the fewest levels, and then any that are nested in it."""
    recipe = fit.recipe
    own = [variable for variable in recipe.variables if variable.random or variable is recipe.grouping]
    factors = [factor.expr for variable in own for factor in variable.factors or [variable]]
    factors += [fit.grouping.expr] if isinstance(fit, LocalCurves) else []
    fixed = names_in(*(variable.expr for variable in recipe.variables if variable not in own))
    columns = [name for name in names_in(*recipe.random_groups, *factors) if name in frame and name not in fixed]
    columns.sort(key=lambda name: frame[name].nunique())
    return [name for name in columns if frame.groupby(name, observed=True)[columns[0]].nunique().max() == 1]


def _samples(frame: pd.DataFrame, groups: list[str], generator: np.random.Generator) -> Iterator[pd.DataFrame]:
    """Of rows, or else of whole groups. Each copy of a group is a new one."""
    while not groups:
        yield frame.iloc[generator.integers(len(frame), size=len(frame))]
    members = list(frame.groupby(groups[0], observed=True).indices.values())
    while True:
        drawn = [members[at] for at in generator.integers(len(members), size=len(members))]
        rows, copy = frame.iloc[np.concatenate(drawn)], np.repeat(np.arange(len(drawn)), list(map(len, drawn)))
        yield rows.assign(
            **{name: (rows[name].astype(str) + "." + copy.astype(str)).mask(rows[name].isna()) for name in groups}
        )


@checks_options
def stability(search: Search, data: Any, times: int = 100, *, seed: int | None = 0) -> Stability:
    """Repeat a search, which is any function from a DataFrame to a fit, on bootstrap samples of the rows.

    Where the fit has random effects or a curve for each group, whole groups are drawn.

    >>> result = fb.stability(lambda rows: fb.step(fb.lm("mpg ~ wt + hp + drat", rows)), fb.data("mtcars"), times=20)
    >>> result.terms["share"].to_dict()
    {'wt': 1.0, 'hp': 1.0, 'drat': 0.45}
    """
    if not callable(search):
        raise FormulaBenchError(
            'A search is a function from data to a fit, as in lambda rows: step(lm("y ~ .", rows)).'
        )
    times = whole_number("times", times, 1, _MOST_TIMES)
    generator = np.random.default_rng(None if seed is None else whole_number("seed", seed, 0))
    frame = as_source(data).in_memory("stability()").frame
    labels: dict[Term, str] = {}  # these two keep the first spelling that they meet
    formulas: dict[_Model, str] = {}

    def identify(fit: Fit) -> _Model:
        formula = fit.design.plan.formula
        terms = [frozenset(variable.text for variable in term) for term in formula.terms]
        for term, label in zip(terms, formula.labels, strict=True):
            labels.setdefault(term, label)
        model = _Model(str(formula.with_terms([])), frozenset(terms))
        formulas.setdefault(model, fit.formula)
        return model

    repeated = Repeated(search, frame)
    chosen, wins, errors = identify(repeated.fit), Counter[_Model](), []
    samples = _samples(frame, groups := _group_columns(repeated.fit, frame), generator)
    for _ in tracked(range(times), "stability", "sample"):
        try:
            with warnings.catch_warnings(action="ignore", category=FormulaBenchWarning):
                wins[identify(repeated(next(samples)))] += 1
        except FormulaBenchError as error:  # a sample may miss a rare level, say
            errors.append(error.message)
    if not (done := wins.total()):
        raise FormulaBenchError(f"The search failed on every bootstrap sample. {errors[0]}")
    notes = [f"The search failed on {len(errors):,} more samples, which do not count. {errors[0]}"] if errors else []
    wins.setdefault(chosen, 0)
    by_term = Counter({term: sum(wins[model] for model in wins if term in model.terms) for term in labels})
    terms, models = _shares(by_term, done, chosen.terms), _shares(wins, done, [chosen])
    terms.index = pd.Index([labels[term] for term in terms.pop("key")])
    models["formula"] = [formulas[model] for model in models.pop("key")]
    models.index += 1
    heading = [f"Terms chosen in {done:,} bootstrap samples{f' of the groups of {groups[0]}' if groups else ''}"]
    return Stability(Table.of(terms, heading=heading, notes=notes), Table.of(models, heading=["Models"]), repeated.fit)
