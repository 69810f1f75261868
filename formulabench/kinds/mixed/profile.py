"""Profile intervals of a mixed model's standard deviations, correlations and fixed effects, under lme4's names."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulabench.engine.columns import Array
from formulabench.engine.mixed.profile import Region
from formulabench.engine.threads import one_blas_thread
from formulabench.errors import listing, unknown
from formulabench.models.distributions import t_critical
from formulabench.progress import tracked

_ZERO = 1e-6  # a variance, as a share of its upper limit


@one_blas_thread
def profile_intervals(fit: Any, names: Sequence[str] | None, level: float) -> tuple[pd.DataFrame, list[str]]:
    """With notes that say what the names stand for."""
    (coordinates, best, factor, shift), random = fit.for_profiles(), fit.random
    region, scaled = Region(coordinates, best, t_critical(level, np.inf)), fit.family.estimates_dispersion

    def covariance(a: int, b: int, at: Array) -> float:
        root = random.whitening @ coordinates.factor(at)
        return float(root[a] @ root[b] * (np.exp(2 * at[-1]) if scaled else 1))

    def limits(target: Callable[[Array], float]) -> Array:
        return np.array([region.limit(target, side) for side in (-1, 1)])

    @functools.cache
    def deviation(a: int) -> Array:
        low, high = limits(functools.partial(covariance, a, a))
        return np.sqrt([0 if low < _ZERO * high else low, high])

    def correlation(a: int, b: int) -> Array:
        if not (deviation(a)[0] and deviation(b)[0]):  # where either effect vanishes, any correlation will do
            return np.array([-1.0, 1])
        return limits(lambda at: covariance(a, b, at) / np.sqrt(covariance(a, a, at) * covariance(b, b, at))).round(7)

    def fixed(j: int) -> Array:
        own = slice(coordinates.size, coordinates.size + len(shift))
        if fit.parameters.status[j] != "estimated":
            return np.full(2, np.nan)
        return limits(lambda at: factor[j] @ at[own]) + factor[j] @ shift

    jobs: dict[str, Callable[[], Array]] = {}
    key = {}
    for term in random.terms:
        own = dict(enumerate(term.recipe.names, term.columns.start))
        for pair in [*((a,) for a in own), *itertools.combinations(own, 2)]:
            jobs[name := f".sig{len(jobs) + 1:02}"] = functools.partial(correlation if pair[1:] else deviation, *pair)
            what = "correlation" if pair[1:] else "standard deviation"
            key[name] = f"{name} is the {what} of {' and '.join(map(own.__getitem__, pair))} in {term.name}."
    jobs |= {".sigma": lambda: np.exp(limits(lambda at: at[-1]))} if scaled else {}
    groups = {"theta_": list(jobs), "beta_": fit.parameters.names}
    jobs |= {name: functools.partial(fixed, j) for j, name in enumerate(fit.parameters.names)}
    wanted = list(jobs) if names is None else [each for name in names for each in groups.get(name, [name])]
    for name in set(wanted) - jobs.keys():
        raise unknown("parameter", name, jobs)
    table = pd.DataFrame([jobs[name]() for name in tracked(wanted, "Profiling", "parameter")], wanted)
    notes = [" ".join(filter(None, map(key.get, wanted)))]
    if scaled:
        notes.append(
            'These profile the likelihood, and are too narrow with few groups. method="wald" agrees with summary().'
        )
    if lost := list(table.index[table.isna().any(axis=1)]):
        notes.append(f"The profile could not be followed to a limit of: {listing(lost)}.")
    return table, list(filter(None, notes))
