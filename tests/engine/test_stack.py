"""A stack gives what its members give alone, and so do the workbenches, folds and searches that use it."""

import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from formulabench.engine import irls, stack

FAMILIES = {
    "binomial": "yes",
    'binomial("cloglog")': "yes",
    'binomial("log")': "yes",
    "quasibinomial": "cbind(count, 30 - count)",
    'binomial("probit")': "cbind(count, 30 - count)",
    "poisson": "count",
    'poisson("identity")': "count",
    "Gamma": "size",
    'gaussian("log")': "size",
    "negative.binomial(2)": "count",
}
TERMS = ["x + z", "x * g", "z + g + I(2 * z)", "poly(x, 2) + rare", "year"]
pytestmark = pytest.mark.filterwarnings("ignore::formulabench.FormulaBenchWarning")


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(5)
    d = pd.DataFrame({"x": rng.normal(size=150), "z": rng.random(150), "g": rng.choice(list("abc"), 150)})
    mean = np.exp(0.5 + 0.4 * d.x - 0.5 * (d.g == "b"))
    return d.assign(
        yes=(rng.random(150) < mean / (2 + mean)) & (d.index > 3),  # so that `rare` separates
        count=rng.poisson(mean),
        size=rng.gamma(5, mean / 5),
        rare=d.index < 4,
        year=1.7e9 + rng.normal(size=150),
        w=rng.integers(0, 4, 150),
    )


def both_ways(monkeypatch, work):
    stacked = work()
    monkeypatch.setattr(stack, "_MAX_PRODUCTS", 0)
    return stacked, work()


@pytest.mark.parametrize("options", [{}, {"weights": "w", "offset": "z / 10"}])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_workbench_fits_as_loose_fits_do(rows, family, options):
    wb = fb.Workbench(rows)
    for terms in TERMS:
        wb.register(terms.replace("*", "by"), f"{FAMILIES[family]} ~ {terms}", family=family, **options)
    for fit in wb.pick().fits.values():
        alone = fb.glm(fit.formula, rows, family, **options)
        assert (fit.iter, fit.converged, fit.unidentified) == (alone.iter, alone.converged, alone.unidentified)
        np.testing.assert_allclose(fit.coefficients, alone.coefficients, 1e-7)
        np.testing.assert_allclose(fit.standard_errors, alone.standard_errors, 1e-7)
    assert not any(isinstance(x, irls.Progress) for x in wb.source.shared.values())


@pytest.mark.parametrize("terms", TERMS)
@pytest.mark.parametrize("family", [x for x in FAMILIES if x != 'binomial("log")'])  # which predicts risks above 1
def test_folds_predict_as_their_own_fits_do(rows, monkeypatch, family, terms):
    fit = fb.glm(f"{FAMILIES[family]} ~ {terms}", rows, family, weights="w", offset="z / 10")
    stacked, alone = both_ways(monkeypatch, lambda: fb.cross_validate(fit, folds=np.arange(150) // 30)["loss"])
    np.testing.assert_allclose(stacked, alone, 1e-7)


@pytest.mark.parametrize("weights", [None, "w", "w / 3"])
@pytest.mark.parametrize("family", [family for family in FAMILIES if "quasi" not in family])
def test_a_search_scores_as_its_own_fits_do(rows, monkeypatch, family, weights):
    fit = fb.glm(f"{FAMILIES[family]} ~ x * g + z + year", rows, family, weights=weights)
    stacked, alone = both_ways(monkeypatch, lambda: (fb.dredge(fit), fb.step(fit, trace=False)))
    columns = ["AICc", "logLik", "df", "x", "z"]
    np.testing.assert_allclose(stacked[0][columns], alone[0][columns], 1e-6, 1e-3)  # the others start warm
    np.testing.assert_allclose(stacked[1].anova["AIC"], alone[1].anova["AIC"], 1e-7)


def test_the_stack_does_the_work(rows, monkeypatch):
    fit, passes = fb.glm("yes ~ x + z + g", rows, "binomial"), []
    monkeypatch.setattr(irls.Part, "step", lambda *arguments: passes.append(arguments))
    fb.cross_validate(fit), fb.dredge(fit)
    assert not passes


def test_orthogonal_columns_are_told_apart():
    d = pd.DataFrame(np.indices([2] * 7).reshape(7, -1).T * 2.0 - 1, columns=list("abcdefg"))
    wb = fb.Workbench(d.assign(y=np.random.default_rng(1).poisson(3, len(d))))
    wb.register("high", "y ~ a:b:c + d:e:f:g + a:d + b:c:e:f", family="poisson")
    wb.register("low", "y ~ a + b:c:d:e:f:g", family="poisson")
    for fit in wb.values():
        np.testing.assert_allclose(fit.coefficients, fb.glm(fit.formula, wb.data, "poisson").coefficients, 1e-10)


@pytest.mark.parametrize("seed", range(10))
def test_columns_that_share_a_huge_value_are_told_apart(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    d = pd.DataFrame({name: rng.normal(size=200) for name in "abc"})
    d["y"] = rng.binomial(1, 1 / (1 + np.exp(d.b - d.a)))
    d.loc[0, ["a", "b"]] = 999999999  # a code for missing values
    wb = fb.Workbench(d)
    wb.register({"two": "y ~ a + b", "three": "y ~ a + b + c"}, family="binomial", weights="1 * (a < 99)")
    for fit in wb.values():
        np.testing.assert_allclose(fit.coefficients, fb.glm(fit.formula, d[1:], "binomial").coefficients, 1e-7)
    fit = fb.glm("y ~ a + b", d, "binomial")
    stacked, alone = both_ways(monkeypatch, lambda: fb.cross_validate(fit, folds=d.index % 5, loss="brier")["loss"])
    np.testing.assert_allclose(stacked, alone, 1e-6)


@pytest.mark.parametrize(
    "fitter",
    [
        lambda d: fb.glm("yes ~ g * rare", d, "binomial"),
        lambda d: fb.glm("count ~ g + rare", d, "poisson", subset="x > -1"),
        lambda d: fb.glm("I(count + 1) ~ g", d, "Gamma"),
        lambda d: fb.glm_nb("I(count^2) ~ g + rare", d),
    ],
)
def test_merging_equal_rows_changes_nothing(rows, monkeypatch, fitter):
    def numbers():
        fit = fitter(pd.concat([rows] * 20))
        limits = fb.confint(fit, "gb").to_numpy().ravel()
        totals = fit.iter, fit.nobs, fit.deviance, fit.null_deviance, fit.aic, fit.overdispersion or 0
        return [*totals, *fit.coefficients, *fit.standard_errors, *limits]

    merged = numbers()
    monkeypatch.setattr(irls, "_MERGED_ROWS", np.inf)
    np.testing.assert_allclose(merged, numbers(), 1e-6)


def test_a_search_counts_a_troubled_candidate_as_its_own_fits_do(cars, monkeypatch):
    fit = fb.glm("am ~ wt + qsec + hp + drat + mpg", cars, "binomial")
    stacked, alone = both_ways(monkeypatch, lambda: fb.step(fit, trace=False).anova.notes)
    assert "did not converge" in stacked[0]
    assert stacked == alone


@pytest.mark.parametrize("family", ["poisson", "Gamma"])
def test_a_search_without_a_move_to_make(cars, family):
    fit = fb.glm("carb ~ wt", cars, family)
    assert fb.step(fit, steps=0, trace=False).anova["AIC"].tolist() == pytest.approx([fit.aic])
