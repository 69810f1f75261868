"""The algebra of mixed models against dense matrices, and their gradients against differences."""

import numpy as np
import pytest
from scipy.linalg import block_diag

import formulabench as fb
from formulabench.engine.families import Observed
from formulabench.engine.mixed.factorization import Factorization
from formulabench.engine.mixed.pattern import Pattern, factors_of
from formulabench.engine.mixed.rows import GroupedRows
from tests.checks import assert_close
from tests.test_differential_mixed import draw

STRUCTURES = {  # from the finest groups and a random number to each factor's codes; and the factors' widths
    "one": (lambda g, u: [g], [3]),
    "nested": (lambda g, u: [g // 3, g, g // 12], [2, 1, 2]),
    "crossed": (lambda g, u: [g, u % 7, u % 5], [2, 1, 2]),
    "both": (lambda g, u: [g, g // 4, u % 9, g // 8], [2, 2, 2, 1]),
    "sparsely crossed": (lambda g, u: [np.arange(len(g)) // 2 % 150, u % 130], [2, 1]),
    "many levels": (lambda g, u: [u % 120], [2]),
    "many nested levels": (lambda g, u: [u % 220, u % 220 // 2], [2, 3]),
}


@pytest.mark.parametrize("spread", [1, 20])  # at which the effects are rotated
@pytest.mark.parametrize("name", STRUCTURES)
def test_the_factorization_equals_dense_algebra(name, spread):
    rng, (coding, widths), n = np.random.default_rng(0), STRUCTURES[name], 400
    codes = coding(rng.integers(36, size=n), rng.integers(10**6, size=n))
    factors = factors_of([each.max() + 1 for each in codes], widths)
    rows = GroupedRows(Observed(np.zeros(n)), np.ones((1, n)), rng.normal(size=(sum(widths), n)), factors, codes)
    roots = [rng.normal(0, spread, (width, max(width - 1, 1))) for width in widths]  # so that most are singular
    weights, z = rng.uniform(0.2, 2, n), rows.from_effects.toarray()
    found = Factorization(Pattern(factors, rows.cells), rows.products(weights), block_diag(*(x @ x.T for x in roots)))
    s = block_diag(*(np.kron(np.eye(factor.levels), x @ x.T) for factor, x in zip(factors, roots, strict=True)))
    m, right = z.T @ (weights[:, None] * z), rng.normal(size=(len(s), 2))
    inverse, ours = np.linalg.inv(np.eye(len(s)) + m @ s), found.inverse()
    assert_close(found.log_determinant, -np.linalg.slogdet(inverse)[1])
    assert_close(found.solve(right), inverse @ right)
    assert_close(found.solve_with_effects(right)[1], s @ inverse @ right)
    assert_close(found.cross_products(right), m @ right)
    assert_close(rows.quadratic(found.by_cell(ours)), np.vecdot(z @ s @ inverse, z))
    for factor, covariances in zip(factors, ours.covariances, strict=True):
        at = factor.indices(np.arange(factor.levels))
        assert np.allclose(covariances, (s @ inverse)[at[:, :, None], at[:, None]])
        assert np.allclose(
            ours.traces[factor.columns, factor.columns], (inverse @ m)[at[:, :, None], at[:, None]].sum(0)
        )


@pytest.mark.parametrize(
    ("response", "options"),
    [
        ("y", {"model": "lmer"}),
        ("count", {"family": "poisson('sqrt')"}),
        ("count", {"model": "glmer_nb"}),
        ("cbind(hits, 8 - hits)", {"family": "binomial('cauchit')"}),
    ],
)
def test_the_gradient_is_exact(response, options):
    formula = f"{response} ~ x + (x | g) + (1 | school) + (1 | item)"
    coordinates, best, *_ = fb.fit_model(formula, draw(7)[1], weights="w", **options).for_profiles()
    at = best + 0.05 * np.sin(np.arange(len(best)))
    rises = [
        coordinates.evaluate(at + step).value - coordinates.evaluate(at - step).value for step in 1e-4 * np.eye(len(at))
    ]
    assert np.allclose(coordinates.gradient(at, coordinates.evaluate(at)), np.divide(rises, 2e-4), 1e-5, 1e-4)
