"""The data that the benchmarks draw."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import formulabench as fb

TERMS = [
    "Units + SqFt + Boro",
    "Units * SqFt + Boro",
    "Units + SqFt * Boro + Class",
    "Units + SqFt * Boro + SqFt * Class",
    "Boro + Class",
]
LINEAR = [(f"ValuePerSqFt ~ {terms}", None) for terms in TERMS]
LOGISTIC = [(f"HighValue ~ {terms}", "binomial") for terms in TERMS]


class Sampler(NamedTuple):
    rng: np.random.Generator
    scale: float = 1
    spread: float = 0.2

    def about(self, count):
        return round(count * self.rng.uniform(1 - self.spread, 1 + self.spread))

    def rows(self, count, least=3000):
        """Scaled, though not down to so few that a model cannot be fitted."""
        return self.about(max(count * self.scale, min(count, least)))


class Workload(NamedTuple):
    data: pd.DataFrame
    models: tuple | list = ()  # of (formula, family), where no family means a linear model
    given: object = None  # whatever else the sides must share


def housing(rows=None, seed=0):
    """The lesson's rows or, resampled with noise, any number like them."""
    d = fb.data("housing").query("Units < 1000")[["ValuePerSqFt", "Units", "SqFt", "Boro", "Class"]]
    d = d.astype({"Boro": "category", "Class": "category", "Units": float, "SqFt": float})
    if rows:
        rng = np.random.default_rng(seed)
        d = d.iloc[rng.integers(len(d), size=rows)]
        d = d.assign(**{name: d[name] * rng.uniform(0.98, 1.02, rows) for name in ("ValuePerSqFt", "Units", "SqFt")})
    return d.assign(HighValue=(d.ValuePerSqFt >= 150).astype(float)).reset_index(drop=True)


def predictors(rng, rows, count, shared):
    """Columns with a common part of this size."""
    return pd.DataFrame((rng.normal(size=(count, rows)) + shared * rng.normal(size=rows)).T).add_prefix("x")


def response(rng, eta, family):
    noise = rng.logistic(size=len(eta))
    draw = {
        "": lambda: eta + rng.normal(size=len(eta)),
        "binomial": lambda: eta + noise > 0,
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "Gamma": lambda: rng.gamma(4, np.exp(eta) / 4),
        "ordered": lambda: np.digitize(eta + noise, [-1.5, -0.4, 0.5, 1.7]),
        "unordered": lambda: (np.outer(eta, rng.normal(size=4)) + rng.gumbel(size=(len(eta), 4))).argmax(axis=1),
        "zeros": lambda: rng.poisson(np.exp(1 + eta)) * (eta + noise < 1),
    }
    return draw[(family or "").partition("(")[0]]().astype(float)


def simulated(sampler, rows, numbers, levels=(), family=None, shared=0.0):
    rng, rows, numbers = sampler.rng, sampler.rows(rows), sampler.about(numbers)
    d = predictors(rng, rows, numbers, shared)
    eta = d.to_numpy() @ rng.normal(size=numbers) * 0.5 / np.sqrt(numbers)
    for i, count in enumerate(map(sampler.about, levels)):
        codes = rng.integers(count, size=rows)
        d[f"f{i}"] = pd.Categorical.from_codes(codes, [f"l{level:04}" for level in range(count)])
        eta += rng.normal(0, 0.3, count)[codes]
    return Workload(d.assign(y=response(rng, eta, family)), [("y ~ " + " + ".join(d.columns), family)])


def sparse(sampler, rows, count, family=None):
    """Correlated predictors, of which every third matters, from strongly to barely."""
    rng, d = sampler.rng, predictors(sampler.rng, sampler.rows(rows), sampler.about(count), 0.6)
    x = d.to_numpy()[:, ::3]
    eta = x @ (np.geomspace(0.5, 0.02, x.shape[1]) * rng.choice([-1, 1], x.shape[1]))
    return Workload(d.assign(y=response(rng, eta, family)), [("y ~ .", family)])


def grouped(sampler, terms, rows, levels, family=None):
    """Groups of uneven size, whose number is scaled with the rows."""
    rng, size = sampler.rng, sampler.rows(rows)
    d = predictors(rng, size, 4, 0.5)
    eta = d.to_numpy() @ rng.normal(0, 0.4, 4)
    for name, count in zip("gh", (sampler.about(count * size / rows) for count in levels), strict=False):
        d[name] = rng.choice(count, size, p=rng.dirichlet(np.full(count, 5)))
        eta += rng.normal(0, rng.uniform(0.4, 1.2), count)[d[name]]
    eta += rng.normal(0, 0.4, d.g.max() + 1)[d.g] * d.x0.to_numpy()
    return Workload(d.assign(y=response(rng, eta, family)), [(f"y ~ x0 + x1 + x2 + x3 + {terms}", family)])


def wiggly(sampler, rows):
    d = pd.DataFrame(sampler.rng.random((4, sampler.rows(rows))).T).add_prefix("x")  # x3 has no effect
    curves = 2 * np.sin(np.pi * d.x0) + np.exp(2 * d.x1) + 3 * np.exp(-30 * (d.x2 - 0.3) ** 2)
    return Workload(d.assign(y=sampler.rng.normal(curves, 2)))


def sigmoid(sampler, rows):
    d = pd.DataFrame(sampler.rng.uniform(0, 10, (sampler.rows(rows), 2)), columns=["x", "z"])
    return Workload(d.assign(y=sampler.rng.normal(10 / (1 + np.exp(5 - d.x)))))


def sweeps(sampler, tests=5000, rows=12):
    """An engine's torque against its spark advance, in each of many tests."""
    g, tests, rows = sampler.rng, sampler.rows(tests, 50), sampler.about(rows)
    speed, load, at = g.uniform(1, 5, tests), g.uniform(0.2, 1, tests), np.arange(tests).repeat(rows)
    best, top = g.normal(20 + 3 * speed - 8 * load), g.normal(60 + 90 * load, 3)
    spark = np.tile(np.linspace(5, 45, rows), tests)
    torque = g.normal(top[at] - 0.05 * (spark - best[at]) ** 2)
    return Workload(pd.DataFrame({"test": at, "speed": speed[at], "load": load[at], "spark": spark, "torque": torque}))
