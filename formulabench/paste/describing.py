"""R's `summary` of a vector, a matrix, a data frame or a list."""

from typing import Any

import numpy as np

from formulabench.engine.descriptive import quantiles
from formulabench.models.summaries import Printout
from formulabench.paste.session import Session
from formulabench.rlang import values
from formulabench.rlang.base.sorting import TABLE
from formulabench.rlang.calls import method
from formulabench.rlang.classes import class_of, mode_of, own_class
from formulabench.rlang.coercion import as_character, size_of
from formulabench.rlang.formatting import padded, width_of
from formulabench.rlang.frames import flat_columns, spread
from formulabench.rlang.functions import signif
from formulabench.rlang.printing import print_value
from formulabench.rlang.vectors import (
    NAN,
    Dates,
    Double,
    Factor,
    Integer,
    List,
    Logical,
    Vector,
    is_frame,
    is_matrix,
    is_text,
    text,
)
from formulabench.tables.numbers import format_column, zapsmall

_SUMMARY = {"class": ("summaryDefault", "table")}
_NUMBERS = ["Min.", "1st Qu.", "Median", "Mean", "3rd Qu.", "Max."]
_MISSING = "NA's"


class Lines(Printout):
    """Text that shows without quotes."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines

    def __repr__(self) -> str:
        return "\n".join(self.lines)


def _counts(x: Factor, most: int) -> tuple[list[str], list[float]]:
    """The commonest levels, if there are too many."""
    counts = x.counts()
    if len(counts) <= most:
        return list(x.levels), counts.tolist()
    kept, others = np.split(np.argsort(-counts, kind="stable"), [max(0, most - 1)])
    return [*(x.levels[place] for place in kept), "(Other)"], [*counts[kept], counts[others].sum()]


def _facts(x: Vector, most: int) -> Vector:
    if is_text(x) or isinstance(x, List):
        return text([str(x.size), class_of(x)[0], mode_of(x)]).named(["Length", "Class", "Mode"]).having(_SUMMARY)
    gaps = values.gaps(x)
    if isinstance(x, Factor | Logical):
        factor = values.as_factor(x)
        names, facts = _counts(factor if factor is x else factor.relevel(factor.used()), most - int(gaps.any()))
    else:
        present, names = x.values[~gaps], _NUMBERS
        facts = quantiles(present, [0, 0.25, 0.5, 0.75, 1]).tolist()
        facts.insert(3, float(present.mean(dtype=np.longdouble)) if len(present) else NAN)
    if gaps.any():
        names, facts = [*names, _MISSING], [*facts, gaps.sum()]
    if isinstance(x, Logical):
        return text(["logical", *map(str, facts)]).named(["Mode", *names]).having(_SUMMARY)
    if isinstance(x, Factor):
        return Integer(np.array(facts, float)).named(names)
    return (Dates if isinstance(x, Dates) else Double)(np.array(facts, float)).named(names).having(_SUMMARY)


def _cells(facts: Vector, digits: int) -> list[str]:
    """Of one width, but for a count of NA."""
    count = len(_NUMBERS) if isinstance(facts, Double) else facts.size
    if type(facts) is Double:
        shown = format_column(zapsmall(facts.values[:count], 7), digits)
        shown = [cell if cell != "NA" or k != 3 else "NaN" for k, cell in enumerate(shown)]
    else:
        shown = as_character(Dates(np.floor(facts.values[:count])) if isinstance(facts, Dates) else facts).labels()
    width = max(map(len, shown), default=0)
    return [
        *(padded(cell, width, "left" if is_text(facts) else "right") for cell in shown),
        *(f"{x:.0f}" for x in facts.values[count:]),
    ]


@method("print", "summaryDefault", "x digits ?...", silent=True)
def _print_facts(session: Session, x: Vector, digits: int | None = None) -> Vector:
    shown = text(cell.strip() for cell in _cells(x, digits or max(3, session.style.digits - 3)))
    print_value(shown.named(x.names), session.style._replace(quote=isinstance(x, Dates)), session.show)
    return x


def _column(name: str, x: Vector, most: int, digits: int) -> tuple[str, list[str]]:
    """Its heading and its lines."""
    facts = _facts(x, most)
    labels, cells = facts.names.labels() if facts.names else [], _cells(facts, digits)
    left, right = (max(map(width_of, each), default=0) for each in (labels, cells))
    lines = [
        f"{padded(label, left, 'left')}:{padded(cell, right, 'left')}  "
        for label, cell in zip(labels, cells, strict=True)
    ]
    return " " * max(0, int(left - width_of(name) / 2)) + name, lines


def summary(session: Session, x: Any, digits: Any = None, maxsum: Any = None) -> Any:
    figures = digits and values.whole(digits, 1, 22)
    if isinstance(x, List) and not is_frame(x):
        facts = [
            [str(size_of(item)) for item in x.values],
            [(*own_class(item), "-none-")[0] for item in x.values],
            [mode_of(item) for item in x.values],
        ]
        shown = [
            padded(cell, max(map(len, column)), "left" if k else "right")
            for k, column in enumerate(facts)
            for cell in column
        ]
        return text(shown).shaped((x.size, 3), [x.names or [""] * x.size, ["Length", "Class", "Mode"]]).having(TABLE)
    if not is_frame(x) and not is_matrix(x):
        found = _facts(values.vector(x), int(values.number(maxsum or 100)))
        return signif(found, figures) if figures and type(found) is Double else found
    pairs, most = flat_columns(x) if is_frame(x) else spread(x, stem="V"), int(values.number(maxsum or 7))
    names, columns = zip(
        *(_column(*pair, most, figures or max(3, session.style.digits - 3)) for pair in pairs), strict=True
    )
    height = max(map(len, columns))
    cells = text(cell for lines in columns for cell in [*lines, *[None] * (height - len(lines))])
    return cells.shaped((height, len(names)), [[""] * height, names]).having(TABLE)
