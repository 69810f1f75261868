"""Which fold each row falls in. A random fold follows from a row's position, so partitions do not change it."""

import functools
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulabench.design.binding import Binder
from formulabench.design.factors import Levels, encode_factor
from formulabench.design.functions import freeze
from formulabench.design.source import Dataset, Source
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError
from formulabench.options import whole_number
from formulabench.resampling.subsets import OfPart, per_part
from formulabench.rlang import values
from formulabench.rlang.tree import Node, Supplied

DEFAULT_FOLDS = 10
MAX_REPEATS = 1000
_DEAL = 2**16  # about this many rows are shuffled at a time, so that no part needs the folds of the others
_STRETCHES = 1000  # of time, whose mean losses are the series behind a rolling standard error
_STRATA = 10  # a number with more than twice as many values is stratified by its deciles


class Folds(NamedTuple):
    """One division of the rows."""

    labels: OfPart[Array]  # from 0
    count: int  # type: ignore[assignment]
    forward: bool = False  # True if each fold is predicted from the earlier ones alone
    reads: tuple[Node, ...] = ()
    clusters: "Folds | None" = None  # the groups, or the stretches of time, that the folds are made of


def _per_row(name: str, given: Any, rows: Source) -> Node:
    """R text, or values for the rows of the data or for those in use."""
    if isinstance(given, str | pd.Series):
        return freeze(Binder(rows).argument(name, given), rows)
    part = rows.in_memory(f"{name} from Python values", "Name a column instead.")
    if np.ndim(given) != 1 or len(given) not in (len(part.given_index), part.count):
        raise FormulaBenchError(f"{name} needs the name of a column, or a label for each of the {part.count:,} rows.")
    return Supplied(name, values.from_python(given), uuid.uuid4().hex, len(given) == len(part.given_index))


def _coded(name: str, given: Any, rows: Source) -> Folds:
    """One fold for each distinct value, in their order."""
    node = _per_row(name, given, rows)
    each = rows.over(lambda part: part.value(node), [node])
    found, missing = zip(*each(lambda x: (Levels.of(x), values.missing(x).any())), strict=True)
    if any(missing):
        raise FormulaBenchError(f"{name} is missing for some rows. Fill it in, or leave those rows out of the data.")
    if len(levels := Levels.merged(found).used) < 2:
        raise FormulaBenchError(f"{name} has only one value, so it does not divide the rows.")
    return Folds(per_part(rows, lambda part: encode_factor(part.value(node), levels).codes), len(levels), reads=(node,))


def _merged(fine: Folds, table: Array, forward: bool = False) -> Folds:
    labels = fine.labels
    return Folds(lambda part: table[labels(part)], int(table.max()) + 1, forward, fine.reads, fine)


def _shuffled(positions: OfPart[Array], total: int, k: int, seed: int, part: Dataset) -> Array:
    if not len(indices := positions(part)):
        return indices
    size = k * -(-_DEAL // k)
    deals = range(indices[0] // size, indices[-1] // size + 1)
    hands = [np.random.default_rng([seed, deal]).permutation(min(size, total - deal * size)) % k for deal in deals]
    return np.concatenate(hands)[indices - deals[0] * size]


def _strata(given: Any, rows: Source) -> Array:
    x = rows.in_memory("stratify=").value(_per_row("stratify", given, rows))
    if isinstance(x, values.Factor):
        return x.codes
    distinct, codes = np.unique(values.numbers(x), return_inverse=True)
    if len(distinct) <= 2 * _STRATA:
        return codes
    return np.searchsorted(np.quantile(codes, np.arange(1, _STRATA) / _STRATA), codes)


def _dealt(strata: Array, k: int, generator: np.random.Generator) -> Array:
    labels = np.empty(len(strata), np.intp)
    labels[np.lexsort([generator.random(len(strata)), strata])] = np.arange(len(strata)) % k
    return labels


def fixed_folds(labels: Array) -> Folds:
    return Folds(lambda _: labels, int(labels.max()) + 1)


@dataclass
class Scheme:
    """The options of `cross_validate` that divide the rows."""

    k: int | str | None = None
    repeats: int = 1
    folds: Any = None
    groups: Any = None
    stratify: Any = None
    rolling: Any = None
    seed: int | None = 0

    def __post_init__(self) -> None:
        self.repeats = whole_number("repeats", self.repeats, 1, MAX_REPEATS)
        self.seed = None if self.seed is None else whole_number("seed", self.seed, 0)
        ways = [name for name in ("folds", "groups", "stratify", "rolling") if getattr(self, name) is not None]
        if self.folds is not None and self.k is not None:
            ways.append("k")
        if self.repeats > 1 and (self.folds is not None or self.rolling is not None or self.k == "loo"):
            raise FormulaBenchError("These folds are not random, so repeats= would only give the same again.")
        if len(ways) > 1:
            raise FormulaBenchError(f"{ways[0]}= and {ways[1]}= each decide the folds. Give one of them.")

    def _k(self, most: int, units: str) -> int:
        if most < 2:
            raise FormulaBenchError(f"There are too few {units} to cross-validate.")
        k = min(DEFAULT_FOLDS, most) if self.k is None else most if self.k == "loo" else self.k
        return whole_number("k", k, 2, most, f', the number of {units}, or "loo"')

    def divide(self, rows: Source) -> Iterator[Folds]:
        """The folds of each repeat."""
        generator = np.random.default_rng(self.seed)
        if self.folds is not None:
            yield _coded("folds", self.folds, rows)
        elif self.groups is not None:
            groups = _coded("groups", self.groups, rows)
            k = self._k(groups.count, "groups")
            yield from (_merged(groups, generator.permutation(groups.count) % k) for _ in range(self.repeats))
        elif self.rolling is not None and self.rolling is not True:
            times = _coded("rolling", self.rolling, rows)
            blocks = self._k(times.count - 1, "later times") + 1
            order, stretches = np.arange(times.count), min(times.count, _STRETCHES)
            folds = _merged(times, order * blocks // times.count, forward=True)
            yield folds._replace(clusters=_merged(times, order * stretches // times.count))
        else:
            yield from self._by_position(rows, generator)

    def _by_position(self, rows: Source, generator: np.random.Generator) -> Iterator[Folds]:
        *starts, total = np.cumsum([0, *rows.over(lambda part: part, [])(lambda part: part.count)]).tolist()

        def positions(part: Dataset) -> Array:
            return np.arange(part.count) + starts[part.number]

        if self.rolling:
            blocks = self._k(total - 1, "later rows") + 1

            def divided(count: int) -> Folds:
                return Folds(per_part(rows, lambda part: positions(part) * count // total), count, forward=True)

            yield divided(blocks)._replace(clusters=divided(min(total, _STRETCHES)))
            return
        k = self._k(total, "rows")
        strata = None if self.stratify is None else _strata(self.stratify, rows)
        for seed in generator.integers(2**63, size=self.repeats).tolist():
            if k == total:
                yield fixed_folds(positions(rows.in_memory("Leave-one-out", "Use k=10, or PRESS_RMSE in compare().")))
            elif strata is not None:
                yield fixed_folds(_dealt(strata, k, generator))
            else:
                yield Folds(per_part(rows, functools.partial(_shuffled, positions, total, k, seed)), k)

    def title(self, folds: Folds, rows: int) -> str:
        if folds.forward:
            return f"Rolling-origin cross-validation with {folds.count - 1:,} origins"
        how = "Leave-one-out" if folds.count >= rows and self.groups is None else f"{folds.count:,}-fold"
        way = " by groups" if self.groups is not None else ", stratified" if self.stratify is not None else ""
        return f"{how} cross-validation{way}{f', repeated {self.repeats} times' if self.repeats > 1 else ''}"
