"""The data and formulas that the benchmarks time."""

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


class Workload(NamedTuple):
    data: pd.DataFrame
    models: list  # of (formula, family), where no family means a linear model
    compared: bool = False  # also anova, AIC and BIC of the models of each family


def housing(rows=None, seed=0):
    """The lesson's rows or, resampled with noise, any number like them."""
    d = fb.data("housing").query("Units < 1000")[["ValuePerSqFt", "Units", "SqFt", "Boro", "Class"]]
    d = d.astype({"Boro": "category", "Class": "category", "Units": float, "SqFt": float})
    if rows:
        rng = np.random.default_rng(seed)
        d = d.iloc[rng.integers(len(d), size=rows)]
        d = d.assign(**{name: d[name] * rng.uniform(0.98, 1.02, rows) for name in ("ValuePerSqFt", "Units", "SqFt")})
    return d.assign(HighValue=(d.ValuePerSqFt >= 150).astype(float)).reset_index(drop=True)


def simulated(rows, numbers, levels=(), family=None, seed=0):
    rng = np.random.default_rng(seed)
    d = pd.DataFrame(rng.normal(size=(rows, numbers))).add_prefix("x")
    eta = d.to_numpy() @ rng.normal(size=numbers) * 0.5 / np.sqrt(numbers)
    for i, count in enumerate(levels):
        codes = rng.integers(count, size=rows)
        d[f"f{i}"] = pd.Categorical.from_codes(codes, [f"l{level:04}" for level in range(count)])
        eta += rng.normal(0, 0.3, count)[codes]
    formula, kind = "y ~ " + " + ".join(d.columns), (family or "").partition("(")[0]
    draw = {
        "": lambda: eta + rng.normal(size=rows),
        "binomial": lambda: rng.random(rows) < 1 / (1 + np.exp(-eta)),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "Gamma": lambda: rng.gamma(4, np.exp(eta) / 4),
    }
    return Workload(d.assign(y=draw[kind]().astype(float)), [(formula, family)])


# Name, the goal against the fastest peer, and the workload.
HEADLINE = [
    ("the lesson, 2,620 rows: ten fits, anova, AIC, BIC", 2, lambda: Workload(housing(), LINEAR + LOGISTIC, True)),
    ("its five linear models, 1,000,000 rows", 12, lambda: Workload(housing(10**6), LINEAR)),
    ("its five logistic models, 1,000,000 rows", 5, lambda: Workload(housing(10**6), LOGISTIC)),
    ("one linear model, 500,000 × 40", 5, lambda: simulated(500_000, 40)),
    ("one logistic model, 500,000 × 40", 3, lambda: simulated(500_000, 40, family="binomial")),
    (
        "Poisson, 500,000 rows, 10 numbers, factors of 50 and 200 levels",
        2,
        lambda: simulated(500_000, 10, (50, 200), "poisson"),
    ),
]
