"""Random problems, and searches done the slow way: every candidate is fitted afresh from its formula."""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd

import formulabench as fb
from formulabench.collection.model_list import as_model_list
from formulabench.comparison.comparison import Comparison
from formulabench.comparison.statistics import STATISTICS

SHAPES = [
    "x + z + u + a + b",
    "x * a + z * b + u",
    "a * b + x * z",
    "poly(x, 2) + a * z + offset(u / 4)",
    "0 + a + b + x + a:x",  # whichever factor comes first takes all its levels
    "x:a + x:b + z + a:b",  # without their margins, these code each other
    "x + z + I(x + z) + a + twin",  # aliased
    "a * b * x",
]


class Problem(NamedTuple):
    data: pd.DataFrame  # with missing values
    right: str
    options: dict

    def fit(self, right=None, data=None):
        """By default on the rows that are complete for the whole problem."""
        if data is None:
            data = self.data.assign(y=self.data["y"].where(self.data.index.isin(self.rows)))
        return (fb.glm if "family" in self.options else fb.lm)(f"y ~ {right or self.right}", data, **self.options)

    @property
    def rows(self):
        return self.data.dropna(subset=[name for name in ("x", "z", "a") if name in self.right]).index

    @property
    def full(self):
        return self.fit(data=self.data)

    def refit(self, terms):
        extras = [part for part in ("0", "offset(u / 4)") if part in self.right.split(" + ")]
        return self.fit(" + ".join([*terms, *extras]) or "1")


def problem(seed, family=None, rows=90):
    generator = np.random.default_rng(seed)
    x, z, u = generator.normal(size=(3, rows)) + 0.7 * generator.normal(size=rows)
    a, b = generator.integers(3, size=rows), generator.integers(2, size=rows)
    effects = np.array([x, z, u, a == 1, b, x * (a == 2), x * z, a * b])
    eta = generator.normal(scale=0.25, size=8) * generator.integers(2, size=8) @ effects
    y = {
        None: eta + generator.normal(size=rows),
        "binomial": generator.random(rows) < 1 / (1 + np.exp(-2 * eta)),
        "poisson": generator.poisson(np.exp(eta)),
        'Gamma(link="log")': generator.gamma(3, np.exp(eta) / 3),
    }[family]
    data = pd.DataFrame(
        {"y": 1.0 * y, "x": x, "z": z, "u": u, "a": np.array(list("pqr"))[a], "b": np.where(b, "s", "t")}
    )
    data = data.assign(twin=data["a"] == "q", w=generator.integers(4, size=rows))
    for name in ("x", "z", "a"):
        data.loc[generator.choice(rows, 3), name] = None
    options = {"weights": "w"} if seed % 3 else {}
    return Problem(data, SHAPES[seed % len(SHAPES)], options | ({"family": family} if family else {}))


def statistic(fit, name):
    """As the scorecard would show it."""
    return STATISTICS[name].column(Comparison(as_model_list(fit)))[0]


def parts(term):
    return frozenset(term.split(":"))


def terms_of(fit):
    return fit.design.plan.formula.labels


def submodels(terms):
    """Those in which every term has its margins."""
    for size in range(len(terms) + 1):
        for chosen in itertools.combinations(terms, size):
            if all(other in chosen for term in chosen for other in terms if parts(other) < parts(term)):
                yield chosen


def slow_step(problem, start, score, drops=True, adds=True):
    """The terms at the end, and the scores on the way."""
    upper, current = terms_of(problem.full), list(start)
    path = [score(here := problem.refit(current))]
    while True:
        absent = [term for term in upper if term not in current]
        fewer = [
            [t for t in current if t != term] for term in current if not any(parts(term) < parts(t) for t in current)
        ]
        more = [[*current, term] for term in absent if not any(parts(t) < parts(term) for t in absent)]
        options = [(terms, problem.refit(terms)) for terms in fewer * drops + more * adds]
        idle = [(t, f) for t, f in options if f.rank == here.rank and np.isclose(f.deviance, here.deviance, rtol=1e-7)]
        better = [pair for pair in options if pair not in idle and score(pair[1]) < path[-1] - 1e-9]
        if not (moves := [pair for pair in idle if len(pair[0]) < len(current)][::-1] or better):
            return current, path
        current, here = min(moves, key=lambda pair: round(score(pair[1]), 6) if moves is better else 0)
        current = sorted(current, key=lambda term: len(parts(term)))
        path.append(score(here))
