"""Compact letter displays: means that share a letter do not differ significantly (Piepho 2004)."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulabench.effects.contrasts import Means, pairs
from formulabench.errors import FormulaBenchError
from formulabench.tables import Table

_MOST_SETS = 1000  # on the way; their number can double with each pair


def letters(count: int, different: Iterable[tuple[int, int]], alphabet: Sequence[str], gap: str = "") -> list[str]:
    """A letter for each largest set without a different pair, in the order of the sets' first members."""
    sets = {frozenset(range(count))}
    for pair in different:
        whole = {each for each in sets if each.issuperset(pair)}
        sets -= whole
        halves = {each - {member} for each in whole for member in pair}
        sets |= {each for each in halves if not any(each < other for other in sets | halves)}
        if len(sets) > _MOST_SETS:
            break
    if len(sets) > len(alphabet):
        raise FormulaBenchError(f"The display needs more than the {len(alphabet)} letters given. Use pairs().")
    columns = list(zip(alphabet, sorted(sets, key=sorted), strict=False))
    return ["".join(letter if at in members else gap for letter, members in columns) for at in range(count)]


def with_letters(
    means: Any, alphabet: Sequence[str] | None, alpha: float, sort: bool, decreasing: bool, adjust: str | None = None
) -> Table:
    """The means with a column `.group`, within each of their groups."""
    tests = pairs(means, adjust=adjust)
    assert isinstance(means, Means)
    alphabet = alphabet or "1234567890ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
    table, estimates, parts = pd.DataFrame(means), means.quantities.tests["estimate"], []
    within = list(means.within)
    groups = table.groupby(within, sort=False, observed=True).indices.values() if within else [np.arange(len(table))]
    for rows, tested in zip(sorted(groups, key=min), tests.quantities.families, strict=True):
        order = np.argsort(estimates[rows] * (1 - 2 * decreasing), kind="stable") if sort else np.arange(len(rows))
        every = itertools.combinations(np.argsort(order).tolist(), 2)
        different = itertools.compress(every, tests["p.value"].to_numpy()[tested] < alpha)
        found = letters(len(rows), different, alphabet, " ")
        parts.append(table.iloc[rows[order]].assign(**{".group": [f" {each}" for each in found]}))
    notes = [*tests.notes, f"Means that share a letter were not shown to differ, at the level {alpha:g}."]
    return Table.of(pd.concat(parts).rename(lambda at: at + 1), notes=notes, layout="estimates", na_rep="")
