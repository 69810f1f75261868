"""The penalties that a user gives."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.recipe import Recipe
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, one_of, unknown
from formulabench.options import real_number

MAX_PENALTIES = 10_000
Factors = Mapping[str, float] | Array


def _numbers(name: str, given: Any, valid: Any, needed: str) -> Array:
    return np.array([real_number(name, each, valid, needed) for each in np.ravel(np.asarray(given, object))])


def read_lambdas(given: Any) -> Array:
    """In falling order."""
    lambdas = _numbers("lambda_", given, lambda x: 0 <= x < np.inf, "one or more numbers from 0 up")
    if not 0 < len(lambdas) <= MAX_PENALTIES:
        raise FormulaBenchError(f"lambda_ needs from 1 to {MAX_PENALTIES:,} penalties. Got {len(lambdas):,}.")
    return np.sort(lambdas)[::-1]


def read_choice(s: Any) -> str | float:
    if isinstance(s, str):
        return one_of("penalty s", s.replace("_", "."), ["lambda.1se", "lambda.min"])
    return real_number("s", s, lambda x: 0 <= x < np.inf, 'one penalty from 0 up, "lambda.min" or "lambda.1se"')


def read_factors(given: Any) -> Factors:
    """By name, or in the order of the columns."""
    named = isinstance(given, Mapping) or (isinstance(given, pd.Series) and given.index.inferred_type == "string")
    values = list(dict(given).values()) if named else given
    factors = _numbers("penalty_factor", values, lambda x: x >= 0, "numbers from 0 up")
    return dict(zip(map(str, dict(given)), factors.tolist(), strict=True)) if named else factors


def named_factors(factors: Factors, recipe: Recipe) -> Mapping[str, float]:
    """Checked against the model that they were given for. By name, they serve its submodels and folds too."""
    names = recipe.names[recipe.intercept :]
    if not isinstance(factors, Mapping):
        if len(factors) != len(names):
            raise FormulaBenchError(
                f"penalty_factor has {len(factors):,} values for {len(names):,} columns, less the intercept. "
                'Give one for each, or give some by name, as in {"age": 0}.'
            )
        factors = dict(zip(names, factors.tolist(), strict=True))
    known = dict.fromkeys([*names, *(term.label for term in recipe.terms if term.variables)])
    for name in factors:
        if name not in known:
            raise unknown("term or coefficient in penalty_factor", name, known)
    if names and not column_factors(factors, recipe).any():
        raise FormulaBenchError("Every penalty_factor is 0, so nothing is penalised. Use lm() or glm().")
    return factors


def column_factors(factors: Mapping[str, float], recipe: Recipe) -> Array:
    """For each column but the intercept: its own factor, or else its term's, or else 1."""
    terms = [term for term in recipe.terms if term.variables]
    return np.array([factors.get(name, factors.get(term.label, 1)) for term in terms for name in term.names], float)
