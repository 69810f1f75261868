"""How far a search's answer depends on the rows that it happened to get."""

import contextlib
import io
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from formulabench.design.opening import open_source
from formulabench.errors import FormulaBenchError, FormulaBenchWarning
from formulabench.models.fit import Fit
from formulabench.models.lineup import as_fit
from formulabench.progress import tracked
from formulabench.search.candidates import whole_number
from formulabench.search.results import Ranking
from formulabench.tables import Table, render

_SHOWN_MODELS = 10
_MOST_TIMES = 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """How often each term and each model won. `chosen` marks those of `fit`, the search's answer on all the rows."""

    terms: Table
    models: Table
    fit: Fit

    def __repr__(self) -> str:
        rest = len(self.models) - _SHOWN_MODELS
        more = [f"... and {rest:,} more in .models."] * (rest > 0)
        return "\n".join([repr(self.terms), "", repr(self.models.head(_SHOWN_MODELS)), *more])

    def _repr_html_(self) -> str:
        return render.preformatted(repr(self))


def _answer(result: Any) -> Fit:
    if isinstance(result, Ranking):
        raise FormulaBenchError("A search must return one fit. Take it from the table with .best().")
    return as_fit(result)


def stability(search: Callable[[Any], Any], data: Any, times: int = 100, *, seed: int | None = 0) -> Stability:
    """Repeat a search, which is any function from a DataFrame to a fit, on bootstrap samples of the rows.

    >>> result = fb.stability(lambda rows: fb.step(fb.lm("mpg ~ wt + hp + drat", rows)), fb.data("mtcars"), times=20)
    >>> result.terms["share"].to_dict()
    {'wt': 1.0, 'hp': 1.0, 'drat': 0.45}
    """
    if not callable(search):
        raise FormulaBenchError(
            'A search is a function from data to a fit, as in lambda rows: step(lm("y ~ .", rows)).'
        )
    if (times := whole_number("times", times)) > _MOST_TIMES:
        raise FormulaBenchError(f"times is {times:,}, and the limit is {_MOST_TIMES:,}.")
    frame, generator = (
        open_source(data).in_memory("stability()").frame,
        np.random.default_rng(seed and whole_number("seed", seed, 0)),
    )
    labels: dict[frozenset[str], str] = {}  # a:b is b:a
    formulas: dict[Any, str] = {}

    def identify(fit: Fit) -> tuple[str, frozenset[frozenset[str]]]:
        formula = fit.design.plan.formula
        own = [frozenset(variable.text for variable in term) for term in formula.terms]
        labels.update({term: label for term, label in zip(own, formula.labels, strict=True) if term not in labels})
        key = str(formula.with_terms([])), frozenset(own)
        formulas.setdefault(key, fit.formula)
        return key

    wins, errors = Counter[Any](), []
    with contextlib.redirect_stdout(io.StringIO()):  # the trace of `step`
        chosen = identify(fit := _answer(search(frame.copy(deep=False))))
    for _ in tracked(range(times), "stability", "sample"):
        rows = frame.iloc[generator.integers(len(frame), size=len(frame))]
        try:
            with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
                warnings.simplefilter("ignore", FormulaBenchWarning)
                wins[identify(_answer(search(rows)))] += 1
        except FormulaBenchError as error:  # a sample may miss a rare level, say
            errors.append(error.message)
    if not (done := wins.total()):
        raise FormulaBenchError(f"The search failed on every bootstrap sample. {errors[0]}")
    notes = [f"The search failed on {len(errors):,} more samples, which do not count. {errors[0]}"] if errors else []
    by_term = Counter({term: sum(count for (_, own), count in wins.items() if term in own) for term in labels})
    wins.setdefault(chosen, 0)

    def columns(counts: Counter[Any], marked: Any) -> dict[str, Any]:
        order = [key for key, _ in counts.most_common()]
        count = np.array([counts[key] for key in order], int)
        return {"count": count, "share": count / done, "chosen": np.array([key in marked for key in order], bool)}

    heading = [f"Terms chosen in {done:,} bootstrap samples"]
    terms = Table.of(
        columns(by_term, chosen[1]), [labels[t] for t, _ in by_term.most_common()], heading=heading, notes=notes
    )
    models = columns(wins, [chosen]) | {"formula": [formulas[key] for key, _ in wins.most_common()]}
    return Stability(terms, Table.of(models, range(1, len(wins) + 1), heading=["Models"]), fit)
