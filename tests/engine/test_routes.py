"""Row order, units, block size and the factorisation (Cholesky or QR) do not change an answer."""

import contextlib
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import formulabench as fb
from formulabench.engine import blocks, products, r_factor
from tests.checks import assert_close

FORMULAS = [
    "y ~ x + z",
    "y ~ x * f + g + z",
    "y ~ 0 + f:g + x:g",
    "y ~ poly(x, 2) * g + f + offset(z / 9)",
    "y ~ f * g + year",
    "y ~ x + I(2 * x) + f + I(f == 'a') + g",
    "y ~ g:cbind(x, z):t + ordered(f)",
    "y ~ x:f",
]
ARRANGEMENTS = {
    "small blocks": {"BLOCK_ROWS": (7, 7)},
    "runs": {"DENSE_WORK": 0, "ROWS_PER_CELL": 1e-3, "MERGE_WORK": 1e9, "BLOCK_ROWS": (16, 16), "ROWS_PER_RUN": 1},
    "cells": {"DENSE_WORK": 0, "ROWS_PER_CELL": 1e-3, "MERGE_WORK": 1e9, "BLOCK_ROWS": (16, 16)},
    "codes": {"DENSE_WORK": 0, "WIDE": 1, "BLOCK_ROWS": (50, 50)},
}


def sample(seed, family, n=240):
    rng = np.random.default_rng(seed)
    d = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n), "year": rng.integers(1990, 2020, n)})
    d["f"], d["g"], d["t"] = rng.choice(list("abcd"), n), rng.choice(list("uvw"), n), rng.random(n) < 0.5
    d["w"], d["y"] = rng.integers(0, 4, n), rng.poisson(np.exp(2 + d.x / 3)) if family else d.x + rng.normal(size=n)
    d.loc[(d.f == "b") & (d.g == "v"), "g"] = "w"
    return d.assign(z=d.z.mask(rng.random(n) < 0.05))


def results(formula, d, family):
    fit = fb.glm(formula, d, family, weights="w") if family else fb.lm(formula, d, weights="w")
    rows = fit.per_row(lambda rows: {"mu": rows.mu, "h": rows.leverage})[d.w.reindex(fb.fitted(fit).index) > 0]
    return fb.coef(fit), fit.standard_errors, fit.deviance, rows.sort_index()


def assert_same(ours, theirs):
    for one, other in zip(ours, theirs, strict=True):
        assert_close(one, other, 1e-7)


def only_qr():
    return mock.patch.object(r_factor, "cholesky", lambda given: (given, 0.0))


problems = {
    "seed": st.integers(0, 10**6),
    "formula": st.sampled_from(FORMULAS),
    "family": st.sampled_from([None, "poisson"]),
}


@pytest.mark.parametrize("factorisation", [contextlib.nullcontext, only_qr])
@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
@settings(max_examples=20)
@given(**problems)
def test_every_arrangement_and_factorisation_gives_the_same_fit(arrangement, factorisation, seed, formula, family):
    d = sample(seed, family)
    expected = results(formula, d, family)
    with mock.patch.multiple(blocks, **ARRANGEMENTS[arrangement]), factorisation():
        assert_same(results(formula, d, family), expected)


@settings(max_examples=30)
@given(**problems)
def test_row_order_does_not_matter(seed, formula, family):
    d = sample(seed, family)
    assert_same(results(formula, d.sample(frac=1, random_state=seed), family), results(formula, d, family))


@settings(max_examples=30)
@given(**problems, exponent=st.integers(-40, 40))
def test_units_do_not_matter(seed, formula, family, exponent):
    d = sample(seed, family)
    assert_same(results(formula, d.assign(x=d.x * 10.0**exponent), family)[2:], results(formula, d, family)[2:])


def test_large_data_on_threads_is_reproducible_and_agrees_with_lapack():
    d = sample(0, None, 150_000).dropna()
    fit = fb.lm("y ~ x * f + g + z", d)
    assert_close(fb.coef(fit), np.linalg.lstsq(fb.model_matrix(fit), d.y)[0], 1e-9)
    assert fb.coef(fit).equals(fb.coef(fb.lm("y ~ x * f + g + z", d)))


def test_a_covariate_that_is_constant_within_many_levels_is_aliased():
    rng = np.random.default_rng(0)
    d = pd.DataFrame({"id": rng.integers(300, size=20_000), "x": rng.normal(size=20_000), "y": rng.normal(size=20_000)})
    fit = fb.lm("y ~ x + factor(id) + sqrt(id)", d)
    within = d[["x", "y"]] - d.groupby("id")[["x", "y"]].transform("mean")
    assert np.isnan(fb.coef(fit)["sqrt(id)"])
    assert_close(fb.coef(fit)["x"], within.x @ within.y / (within.x @ within.x), 1e-10)


def test_a_matrix_of_two_columns_is_not_taken_for_their_product():
    d = sample(0, None, 150_000).dropna()
    fit = fb.lm("y ~ f + g + cbind(x, z):t + x:z:t", d)
    assert_close(fb.coef(fit), np.linalg.lstsq(fb.model_matrix(fit), d.y)[0], 1e-9)


def test_the_blas_thread_count_is_restored(cars):
    from threadpoolctl import threadpool_info

    fb.lm("mpg ~ wt", cars)
    before = [library["num_threads"] for library in threadpool_info()]
    fb.glm("am ~ wt", cars, "binomial")
    assert [library["num_threads"] for library in threadpool_info()] == before


@pytest.mark.parametrize("small_kernels", [False, True])
@pytest.mark.parametrize(
    ("size", "count"), [(3, 30_001), (6, 10_001), (9, 7_000), (17, 4_099), (100, 601), (101, 2_000)]
)
def test_cross_products_are_the_same_by_any_routine(size, count, small_kernels, monkeypatch):
    monkeypatch.setattr(products, "has_small_kernels", lambda: small_kernels)
    rng = np.random.default_rng(size)
    x, weights, scores = rng.normal(size=(size, count)), rng.random(count), rng.normal(size=count)
    assert_close(products.cross_products(x, None), np.einsum("ai,bi->ab", x, x), 1e-10)
    assert_close(products.inner_products(x[:16], x), np.einsum("ai,bi->ab", x[:16], x), 1e-10)
    found = products.cross_products(x, weights, scores)
    assert_close(found[:-1], np.einsum("ai,bi->ab", x, np.vstack([x * weights, scores])), 1e-10)
