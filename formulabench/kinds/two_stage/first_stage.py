"""What the local fits hand on: a row for each test, with its settings and its features."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from formulabench.design.recipe import Frame
from formulabench.design.source import Dataset
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError
from formulabench.kinds.two_stage.feature_text import Feature
from formulabench.kinds.two_stage.features import Features, grid_of
from formulabench.kinds.two_stage.separate_fit import SeparateFit
from formulabench.rlang import values
from formulabench.rlang.tree import Node, columns_in


def settings_by_test(local: SeparateFit, frame: Frame, codes: Array, settings: Sequence[Node]) -> pd.DataFrame:
    first, found, group = np.unique(codes, return_index=True)[1], {}, local.grouping.label
    for name, node in columns_in(settings).items():
        column = frame.value(node)
        x = column.codes if isinstance(column, values.Factor) else values.numbers(column)
        if (differs := ~np.isclose(x, x[first][codes], rtol=1e-12, atol=0)).any():
            raise FormulaBenchError(
                f"{name} varies within {local.named_groups(np.unique(codes[differs]))}, and a global predictor needs "
                f"one value for each {group}. Move it to the local formula, or use its mean in each {group}.",
                node.span,
            )
        found[name] = values.take(column, first)
    table = pd.DataFrame({name: values.to_python(x) for name, x in found.items()}, local.levels.rename(None))
    return values.with_contrasts(table, found.items())


def with_features(settings: pd.DataFrame, features: pd.DataFrame) -> Dataset:
    for name in settings.columns.intersection(features.columns):
        raise FormulaBenchError(
            f"{name} is both a feature and a global predictor. Name the features in a dict, as features= takes them."
        )
    tests = pd.concat([settings, features.set_axis(settings.index)], axis=1)
    tests.attrs = settings.attrs
    return Dataset(tests)


def measure(
    each: Sequence[Feature], local: SeparateFit, frame: Frame, codes: Array
) -> tuple[Features, Array, list[str]]:
    """The features; their values in each test, NaN where it lacks any; and those tests, each with its cause."""
    features, grid, found = Features(local.estimate.local, each), None, local.solutions
    failures = local.failures()
    fitted = ~np.any(list(failures.values()), axis=0)
    if not features.are_coefficients:
        x, weights = (
            frame.numbers(columns_in(local.recipe.predictors)[local.inputs[0]]),
            frame.numbers(local.recipe.weights),
        )
        assert x is not None
        counted = slice(None) if weights is None else weights > 0
        features = Features(features.local, each, x[counted].min(), x[counted].max())
        grid = grid_of(x[counted], codes[counted], len(fitted))[fitted]
    out = np.full(found.coefficients.shape, np.nan)
    if fitted.any():
        out[fitted] = features.of(found.coefficients[fitted], grid)
    used = fitted.copy()
    for j in sorted(range(len(each)), key=lambda j: each[j].at is not None):  # places first
        place = f"no {each[j].turn} within its range of {''.join(local.inputs)}"
        lacking = used & ~np.isfinite(out[:, j])
        failures[place if each[j].turn and each[j].at is None else f"no finite {each[j].name}"] = lacking
        used &= ~lacking
    causes = local.named_failures(failures)
    if used.sum() < 2:
        raise FormulaBenchError(
            f"A global model needs the features of at least 2 tests, and these have none: {'; '.join(causes)}. Use "
            "another local model, or other features."
        )
    out[~used] = np.nan
    features.check(found.coefficients[used], out[used], found.cov_factors[used])
    return features.starting_from(out[used], found.coefficients[used]), out, causes


def between_tests(local: SeparateFit, predicted: Array, used: Array, npar: float) -> tuple[Array, float]:
    """A factor of the covariance of the tests' true coefficients about the `predicted`; and the variance within tests.

    By the method of moments: the spread of the local fits, less what their own errors account for. A test whose curve
    is vaguer than most counts for less, and any negative part of the result is dropped.
    """
    found, within, count = local.solutions, float(local.parameters.dispersion), used.sum()
    factors, spare = found.cov_factors[used], count - np.nan_to_num(npar)
    # In whitened coordinates, where a typical test's errors are alike and independent.
    scale = np.linalg.qr(np.linalg.inv(factors).reshape(-1, factors.shape[2]), mode="r") / np.sqrt(count)
    misses, factors = (found.coefficients - predicted)[used] @ scale.T, scale @ factors
    variances = np.sum(factors**2, axis=(1, 2))
    weights = np.minimum(np.median(variances) / variances, 1) ** 2
    weights /= weights.sum()
    own = np.einsum("g,gij,gkj->ik", weights, factors, factors) * np.nan_to_num(within)
    sizes, axes = np.linalg.eigh(misses.T * weights @ misses * count / max(spare, 1) - own)
    return np.linalg.solve(scale, axes * np.sqrt(np.maximum(sizes, 0))), within
