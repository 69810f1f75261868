"""Predictions along some predictors with the others held, as the packages effects, ggeffects and visreg choose them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from formulabench.effects.columns import Column, free_inputs
from formulabench.effects.contrasts import Means
from formulabench.effects.counterfactuals import Population
from formulabench.effects.means import emmeans
from formulabench.errors import FormulaBenchError, unknown
from formulabench.models.fit import Fit
from formulabench.models.summaries import Printout
from formulabench.rlang.tree import columns_in

_ALONG = 50  # points of a curve


@dataclass(frozen=True, repr=False, eq=False)
class Display(Printout):
    """`tables` are to read, and `curves` are the same on a finer grid, to draw."""

    tables: Sequence[Means]
    curves: Sequence[Means]

    def __repr__(self) -> str:
        return "\n\n".join(repr(table.set_axis([""] * len(table))) for table in self.tables)


def _briefly(values: Any) -> list[float]:
    """With the fewest digits that keep them apart."""
    rounded = ([float(f"{x:.{digits}g}") for x in values] for digits in range(1, 18))
    return next(each for each in rounded if len(set(each)) == len(set(values)))


def _round_steps(column: Column) -> list[float]:
    from matplotlib.ticker import MaxNLocator

    ticks = np.array(MaxNLocator(25, steps=[1, 2, 5, 10], integer=column.whole).tick_values(column.low, column.high))
    return [float(f"{x:.12g}") for x in ticks if x > 0 or not column.singular]


class Predictors:
    def __init__(self, fit: Fit) -> None:
        self.fit, population = fit, fit.for_population()
        self.columns, self.names = Population(fit).columns(), free_inputs(population.recipe)
        coded = columns_in(variable.expr for variable in fit.recipe.variables if variable.levels)
        self.factors = {name for name, column in self.columns.items() if column.counts is not None and name in coded}
        self.factors |= self.columns.keys() & set(columns_in(fit.recipe.random_groups))

    def of_terms(self) -> list[list[str]]:
        """Those of each term that is not inside another."""
        every = [list(dict.fromkeys(columns_in(v.expr for v in term.variables))) for term in self.fit.recipe.terms]
        return list({frozenset(own): own for own in every if own and not any({*own} < {*x} for x in every)}.values())

    def read(self, term: str) -> tuple[str, list[Any] | None]:
        """From ggeffects' "x", "x [1, 2]" or "x [0:10 by=2]"."""
        name, _, inside = (part.strip(" ]") for part in term.partition("["))
        if inside in ("", "all") or name not in self.columns:
            return name, None
        if span := re.fullmatch(r"(-?[\d.]{1,15}) ?: ?(-?[\d.]{1,15})(?:,? *by ?= ?([\d.]{1,15}))?", inside):
            low, high, step = self.columns[name].read([each or 1 for each in span.groups()])
            if not 0 <= float(high) - float(low) < 10_000 * float(step):
                raise FormulaBenchError(f"{term} must rise, in fewer than 10,000 steps.")
            return name, np.arange(float(low), float(high) + float(step) / 1e6, float(step)).tolist()
        return name, [each.strip() for each in inside.split(",")]

    def _values(self, name: str, first: bool, style: str, fine: bool) -> list[Any]:
        column = self.columns[name]
        if column.counts is not None:
            return column.levels
        if first and fine:
            return np.linspace(column.low, column.high, _ALONG).tolist()
        if style == "effects":
            return _briefly(np.linspace(column.low, column.high, 5))
        spread = column.mean + column.sd * np.array([-1, 0, 1])
        return (
            _round_steps(column)
            if first
            else spread.round(max(1 + (column.sd < 10), 1 - int(np.log10(column.sd)))).tolist()
        )

    def means(
        self, focal: Mapping[str, Any], style: str, held: Mapping[str, Any], fine: bool = False, **options: Any
    ) -> Means:
        """Other factors are at their "reference" level or "mode"; or have the weights of "effects", or "equal" ones."""
        for name in (name for name in (*focal, *held) if name not in self.columns):
            raise unknown("predictor", name, self.columns)
        at: dict[str, Any] = {}
        for name, column in ((name, self.columns[name]) for name in self.names):
            if name not in self.factors:
                at[name] = column.mean
            elif style in ("reference", "mode"):
                at[name] = column.levels[0] if style == "reference" else column.typical
        at = {name: value for name, value in at.items() if value == value} | dict(held)
        for place, (name, given) in enumerate(focal.items()):
            at[name] = self._values(name, not place, style, fine) if given is None else given
        type = "link" if style == "effects" and not self.fit.scale.plain else "response"
        weights = "outer" if style == "effects" else "equal"
        return emmeans(self.fit, list(focal), at=at, weights=weights, type=type, **options)

    def display(
        self, each: Sequence[Mapping[str, Any]], style: str, held: Mapping[str, Any], **options: Any
    ) -> Display:
        tables = [self.means(focal, style, held, **options) for focal in each]
        along = [
            dict(sorted(focal.items(), key=lambda x: x[0] in self.factors)) if style == "effects" else focal
            for focal in each
        ]
        return Display(tables, [self.means(focal, style, held, True, **options) for focal in along])
