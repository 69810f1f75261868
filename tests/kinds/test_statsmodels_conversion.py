import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula
import statsmodels.formula.api as smf

import formulabench as fb
from tests.checks import assert_close
from tests.diagnostics.cases import CASES

BINOMIAL, POISSON = sm.families.Binomial(), sm.families.Poisson()
ELSEWHERE = np.arange(32.0) % 5


def halved(x):
    return x / 2


@pytest.fixture
def d(cars):
    return cars.assign(
        manual=cars.am == 1,
        size=cars.cyl.map({4: "small", 6: "Tall", 8: "big"}),
        gaps=cars.hp.mask(cars.hp == 110),
        whole=cars.gear.astype(int),
    )


RESULTS = {
    "plain": lambda d: smf.ols("mpg ~ wt * C(cyl) + np.log(hp)", d).fit(),
    "missing": lambda d: smf.wls("mpg ~ gaps + center(wt)", d, weights=d.carb).fit(),
    "subset": lambda d: smf.ols("mpg ~ gaps", d, subset=d.am == 0).fit(),
    "repeated labels": lambda d: smf.ols("mpg ~ gaps", d.set_axis(np.arange(32) // 2)).fit(),
    "dict": lambda d: smf.ols("y ~ x", {"y": d.mpg.to_numpy(), "x": d.wt.to_numpy()}).fit(),
    "xor": lambda d: smf.ols("mpg ~ I(whole ^ 2)", d).fit(),
    "level order": lambda d: smf.ols("mpg ~ size * wt", d).fit(),
    "contrasts": lambda d: smf.ols("mpg ~ C(size, Sum) + C(gear, Treatment(4)) + C(am > 0, Helmert) * wt", d).fit(),
    "slopes only": lambda d: smf.ols("mpg ~ size + size:halved(wt)", d).fit(),
    "spline": lambda d: smf.ols("mpg ~ 0 + size + cr(wt, 3, constraints='center')", d).fit(),
    "caller": lambda d: smf.ols("halved(mpg) ~ ELSEWHERE * halved(gaps)", d).fit(),
    "arrays": lambda d: sm.OLS(d.mpg.to_numpy(), sm.add_constant(d[["wt", "hp"]].to_numpy())).fit(),
    "true or false": lambda d: smf.glm("manual ~ wt", d, family=BINOMIAL).fit(),
    "two columns": lambda d: smf.glm("carb + gear ~ gaps", d, family=sm.families.Binomial()).fit(),  # it keeps n
    "exposure": lambda d: smf.glm("carb ~ gaps", d, family=POISSON, exposure=d.gear, offset=d.wt / 9).fit(),
    "quasi": lambda d: smf.glm("carb ~ wt", d, family=POISSON).fit(scale="X2"),
    "gamma": lambda d: smf.glm(
        "hp ~ wt", d, family=sm.families.Gamma(sm.families.links.Log()), var_weights=d.gear
    ).fit(),
    "logit": lambda d: smf.logit("am ~ wt", d).fit(disp=0),
    "poisson": lambda d: smf.poisson("carb ~ wt", d, exposure=d.gear).fit(disp=0),
}


@pytest.fixture(params=["patsy", "formulaic"])
def engine(request, monkeypatch):
    pytest.importorskip(request.param)
    if hasattr(statsmodels.formula, "options"):
        monkeypatch.setattr(statsmodels.formula.options, "formula_engine", request.param)
    elif request.param != "patsy":
        pytest.skip("statsmodels has a choice of engines from 0.15")
    return request.param


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_becomes_the_same_model(d, name, engine):
    if (name, engine) == ("repeated labels", "formulaic"):
        pytest.skip("statsmodels itself cannot fit this")
    result = RESULTS[name](d)
    fit = fb.from_statsmodels(result)
    assert_close(np.sort(fb.coef(fit)), np.sort(result.params), 1e-5)  # IRLS stops by R's rule
    assert_close(np.sort(fit.standard_errors), np.sort(result.bse), 1e-3)
    assert_close(fb.fitted(fit), result.predict(), 1e-5)


@pytest.mark.parametrize("formula", ["carb ~ scale(wt) + size", "carb ~ gaps + ELSEWHERE"])
@pytest.mark.parametrize("family", [POISSON, sm.families.Gaussian()])
def test_frequencies_count_as_rows(d, formula, family, engine):
    counts = d.gear - 3 + d.vs  # some are zero
    result = smf.glm(formula, d, family=family, freq_weights=counts, offset=d.wt / 9).fit()
    fit = fb.from_statsmodels(result)
    assert (fb.nobs(fit), fit.df_residual) == (result.model.wnobs, result.df_resid)
    assert_close(np.sort(fb.coef(fit)), np.sort(result.params), 1e-5)
    assert_close(np.sort(fit.standard_errors), np.sort(result.bse), 1e-3)
    if family is POISSON:
        assert_close(fb.BIC(fit), result.bic_llf, 1e-7)


def test_results_with_the_same_frequencies_are_compared(d):
    results = [smf.glm(f, d, family=POISSON, freq_weights=d.gear).fit() for f in ("carb ~ wt", "carb ~ wt + hp")]
    assert fb.anova(*results)["Resid. Df"].tolist() == [result.df_resid for result in results]


def test_other_likelihoods_agree(d):
    for result in (smf.probit("am ~ wt", d).fit(disp=0), smf.negativebinomial("hp ~ wt", d).fit(disp=0, maxiter=200)):
        assert_close(fb.logLik(result), result.llf, 1e-6)


def test_a_result_keeps_its_terms_and_predicts(d, engine):
    result = smf.glm("manual ~ np.log(wt) + C(vs)", d, family=BINOMIAL).fit()
    assert_close(fb.predict(result, d.head(), type="response"), result.predict(d.head()), 1e-6)
    assert list(fb.drop1(RESULTS["level order"](d)).index) == ["<none>", "size:wt"]


def test_a_response_that_patsy_turned_round_is_another_response(d):
    result = smf.glm("manual ~ np.log(wt) + C(vs)", d, family=BINOMIAL).fit()
    with pytest.raises(fb.FormulaBenchError, match="different responses"):
        fb.anova(result, fb.glm("manual ~ 1", d, "binomial"))


def edited_later(d):
    result = smf.ols("mpg ~ wt", d).fit()
    d["wt"] = d.hp
    return result


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda d: smf.ols("mpg ~ wt", d), "fit()"),
        (lambda d: smf.ols("mpg ~ wt", d).fit(cov_type="HC3"), "cov_type='HC3'"),
        (lambda d: smf.ols("mpg ~ wt", d).fit_regularized(alpha=1), "penalty"),
        (lambda d: smf.glm("carb ~ wt + hp", d, family=POISSON).fit_constrained("hp = 0"), "constrained"),
        (lambda d: smf.glm("mpg ~ wt", d, freq_weights=d.wt).fit(), "whole numbers"),
        (lambda d: smf.glm("mpg ~ wt", d, freq_weights=d.gear * 1e6).fit(), "at most 10,000,000"),
        (lambda d: smf.glm("mpg ~ wt", d).fit(scale=2.0), "scale=2.0"),
        (lambda d: smf.quantreg("mpg ~ wt", d).fit(), "QuantReg"),
        (lambda d: smf.ols("mpg ~ C(am):C(vs)", d).fit(), "interaction"),
        (edited_later, "changed"),
    ],
)
def test_what_would_be_another_model_is_refused(d, make, message):
    with pytest.raises(fb.FormulaBenchError, match=message):
        fb.summary(make(d))


@pytest.mark.parametrize("name", CASES)
def test_a_fit_goes_to_statsmodels_and_back(name):
    fit = CASES[name].fit()
    result, table = fit.to_statsmodels(), fb.summary(fit).coefficients
    assert_close(result.params, table["Estimate"], 1e-4)
    assert_close(result.bse, table["Std. Error"], 1e-3)
    assert result.df_resid == fit.df_residual
    assert_close(fb.deviance(result), fit.deviance, 1e-7)


@pytest.mark.parametrize("family", ["gaussian", "tweedie(1.5, 0)", 'quasi(power(1/3), "mu^2")', "negative.binomial(2)"])
def test_rows_without_weight_do_not_count_in_statsmodels(cars, family):
    fit = fb.glm("hp ~ wt", cars, family, weights="carb - 1")
    assert_close(fit.to_statsmodels().bse, fit.standard_errors, 1e-3)
