"""The rows that a plot shows: all of them if they are few, else a seeded sample, the most extreme and the rare levels.

Each part of the data gives its share of the sample and its own extremes, among which the overall extremes must be. So
one pass is enough, whether or not the data fits in memory.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulabench.design.source import Each
from formulabench.engine.columns import Array
from formulabench.models.estimate import FittedRows
from formulabench.rlang import values
from formulabench.rlang.tree import columns_in

SIZE = 5_000  # more points than this only darken a panel
EXTREMES = 10  # kept at each end of each measure
TAIL = 500  # kept at each end of a measure whose ranks are wanted


class Sample(NamedTuple):
    kept: pd.DataFrame  # the measures, and `label`, `position` (from 1), `random` and `shown`
    data: pd.DataFrame  # the predictors' columns, for the same rows
    total: int  # of the rows that it stands for

    @property
    def rows(self) -> pd.DataFrame:
        return self.kept[self.kept["shown"]]

    def note(self, what: str = "rows") -> list[str]:
        size = self.kept["random"].sum()
        said = f"Showing a seeded sample of {size:,} of the {self.total:,} {what}, and the most extreme."
        return [said] if size < self.total else []

    def ranked(self, measure: str) -> tuple[pd.DataFrame, Array, int]:
        """Rows in order, their ranks, and the last rank. A sample's are exact in the tails, and estimated between."""
        rows = self.kept.dropna(subset=measure).sort_values(measure, kind="stable")
        if len(self.kept) == self.total or len(rows) <= 2 * TAIL:
            return rows, np.arange(1, len(rows) + 1), len(rows)
        middle, tail = rows[TAIL:-TAIL][lambda each: each["random"]], np.arange(1, TAIL + 1)
        between = TAIL + (np.arange(len(middle)) + 0.5) / len(middle) * (self.total - 2 * TAIL) + 0.5
        ranks = np.concatenate([tail, between, self.total - TAIL + tail])
        return pd.concat([rows[:TAIL], middle, rows[-TAIL:]]), ranks, self.total


def sample_rows(
    each: Each[FittedRows],
    count: int,
    measure: Callable[[FittedRows], Mapping[str, Array]],
    extremes: int = EXTREMES,
    ranked: str | None = None,
) -> Sample:
    """`each` is a fit's `reduce`, or its like on other data, over `count` rows. Those of no weight are left out."""

    def of_part(rows: FittedRows) -> tuple[pd.DataFrame, pd.DataFrame, int]:
        frame, used = rows.frame, np.flatnonzero(rows.prior_weights > 0)
        with np.errstate(all="ignore"):
            measures = {name: column[used] for name, column in measure(rows).items()}
        rng = np.random.default_rng(frame.part.number)
        random = np.zeros(len(used), bool)
        random[rng.choice(len(used), min(len(used), math.ceil(len(used) * SIZE / max(count, 1))), replace=False)] = True
        factors = [values.as_factor(frame.value(v.expr)) for v in rows.estimate.recipe.variables if v.levels]
        rare = _of_rare_levels([values.take(factor, used) for factor in factors], random)
        keep = np.flatnonzero(random | rare | _outermost(measures, extremes, ranked))
        indices = used[keep] if frame.rows is None else frame.rows[used[keep]]
        kept = {name: column[keep] for name, column in measures.items()}
        kept |= {"label": frame.part.frame.index[indices].to_flat_index(), "position": keep + 1}
        kept |= {"random": random[keep], "shown": (random | rare)[keep]}
        columns = columns_in(rows.estimate.recipe.predictors)
        data = {name: values.take(frame.part.value(node), indices) for name, node in columns.items()}
        plain = {name: values.to_python(x) for name, x in data.items() if not values.is_matrix(x)}
        return pd.DataFrame(kept), pd.DataFrame(plain, index=range(len(keep))), len(used)

    parts, datas, sizes = zip(*each(of_part), strict=True)
    kept = pd.concat(parts, ignore_index=True)
    kept["position"] += np.repeat(np.cumsum(sizes) - sizes, [len(part) for part in parts])
    measures = {name: kept[name].to_numpy() for name in kept.columns.drop(["label", "position", "random", "shown"])}
    kept["shown"] |= _outermost(measures, extremes)
    return Sample(kept, pd.concat(datas, ignore_index=True), sum(sizes))


def _of_rare_levels(factors: list[Any], random: Array) -> Array:
    """The first few rows of each level that the sample has few of, so that no level goes unseen."""
    found = np.zeros_like(random)
    for factor in factors:
        few = np.clip(SIZE // len(factor.levels), 1, EXTREMES)
        lacking = np.bincount(factor.codes[random], minlength=len(factor.levels)) < few
        rows = np.flatnonzero(lacking[factor.codes])
        found[pd.Series(rows).groupby(factor.codes[rows]).head(few)] = True
    return found


def _outermost(measures: Mapping[str, Array], extremes: int, ranked: str | None = None) -> Array:
    """Marks the rows that are among the lowest or highest of any measure."""
    found = np.zeros(len(next(iter(measures.values()))), bool)
    for name, column in measures.items():
        depth = max(extremes, TAIL if name == ranked else 0)
        if len(column) <= depth:
            return np.ones_like(found)
        for signed in (column, -column):  # NaN sorts last either way
            found[np.argpartition(signed, depth)[:depth]] = True
    return found
