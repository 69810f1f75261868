"""Ordinal, multinomial, two-part, beta and Firth models, against R."""

from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import formulabench as fb
from formulabench.cli import main
from formulabench.kinds.newton import zero_likelihoods
from tests.checks import assert_close, assert_prints
from tests.test_differential import in_r

pytestmark = pytest.mark.filterwarnings("ignore::formulabench.FormulaBenchWarning")


def make_data(n=160):
    g = np.random.default_rng(1)
    d = pd.DataFrame({"x": g.normal(size=n).round(2), "z": g.normal(size=n).round(2), "f": np.resize(list("abc"), n)})
    d["w"], signal = g.integers(1, 4, n), 0.8 * d.x + 0.5 * (d.f == "b")
    d["grade"] = pd.cut(signal + g.logistic(size=n), [-99, -1, 0, 1.2, 99], labels=["none", "low", "mid", "high"])
    d["count"] = g.poisson(np.exp(1.2 + signal / 2) * g.gamma(3, 1 / 3, n)) * (d.z + g.logistic(size=n) < 1)
    d["share"], d["yes"] = g.beta(3 * np.exp(signal / 2), 4).round(3), (d.f == "c") | (signal + g.logistic(size=n) > 0)
    return d


DATA = make_data()
TIGHT = "reltol=1e-15, maxit=5000"


@pytest.fixture
def ask(r, request):
    """R's answer about the model `m`, with DATA as `d`."""
    columns = ", ".join(f"{name} = {in_r(DATA[name])}" for name in DATA)
    if request.config.getoption("--record"):
        request.getfixturevalue("live_r")(f"options(rows = data.frame({columns})); 0")
    return lambda model, question: r(f"d <- getOption('rows'); m <- suppressWarnings({model}); {question}")


@pytest.mark.parametrize("method", ["logistic", "probit", "loglog", "cloglog", "cauchit"])
def test_polr(ask, method):
    fit = fb.polr("grade ~ x + f + offset(z / 5)", DATA, method=method, weights="w")
    link = method.replace("logistic", "logit")
    model = f"ordinal::clm(grade ~ x + f + offset(z / 5), data=d, weights=w, link='{link}', gradTol=1e-10)"
    tolerance = 1e-3 if method == "cauchit" else 1e-6  # R cuts its tails at 1e5
    assert_close(
        fb.tidy(fit)[["estimate", "std.error"]].to_numpy(),
        ask(model, "unname(coef(summary(m))[c(4:6, 1:3), 1:2])"),
        tolerance,
    )
    assert_close([fb.AIC(fit), fb.BIC(fit), fb.nobs(fit)], ask(model, "c(AIC(m), BIC(m), nobs(m))"), tolerance)
    assert_close(fb.confint(fit), ask(model, "confint(m)"), 5e-3)
    assert_close(fb.nominal_test(fit)["LRT"].to_numpy(), ask(model, "ordinal::nominal_test(m)$LRT"), 100 * tolerance)


def test_a_profile_limit_is_where_the_likelihood_has_fallen_enough():
    fit = fb.polr("grade ~ x + f", DATA)
    for limit in fb.confint(fit, "x", 0.99).iloc[0]:
        held = fb.polr("grade ~ f", DATA, offset=limit * DATA.x)
        assert held.deviance - fit.deviance == pytest.approx(stats.chi2.ppf(0.99, 1), 1e-6)


def test_multinom(ask):
    fit, model = (
        fb.multinom("grade ~ x + f", DATA, weights="w"),
        f"nnet::multinom(grade ~ x + f, d, w, {TIGHT}, abstol=0, trace=FALSE, Hess=TRUE)",
    )
    assert_close(fb.coef(fit), ask(model, "coef(m)"), 1e-4)
    assert_close(fb.summary(fit).standard_errors, ask(model, "summary(m)$standard.errors"), 1e-5)
    assert_close(fb.fitted(fit), ask(model, "fitted(m)"), 1e-5)
    assert_close(
        fb.coef(fb.multinom("factor(x > z) ~ f", DATA)), fb.coef(fb.glm("I(x > z) ~ f", DATA, "binomial")), 1e-6
    )


@pytest.mark.parametrize("kind", ["zeroinfl", "hurdle"])
@pytest.mark.parametrize(
    ("right", "dist", "link"),
    [
        ("x + f | z", "poisson", "logit"),
        ("x + offset(z / 5)", "negbin", "logit"),
        ("0 + f + f:x | z + offset(x / 5)", "geometric", "cloglog"),
    ],
)
def test_two_parts(ask, kind, right, dist, link):
    fit = fb.fit_model(f"count ~ {right}", DATA, kind, dist=dist, link=link, weights="w")
    # With weights, R's optimiser stops short of a negative binomial's maximum, so it gets the rows repeated.
    rows = "d[c(1:160, rep(1:160, d$w - 1)), ]"
    model = f"pscl::{kind}(count ~ {right}, {rows}, dist='{dist}', link='{link}', {TIGHT})"
    assert_close(fb.coef(fit), ask(model, "coef(m)"), 1e-3)
    assert_close(fit.standard_errors[fit.reported], ask(model, "unname(sqrt(diag(vcov(m))))"), 1e-3)
    assert_close(fb.AIC(fit), ask(model, "AIC(m)"), 1e-9)
    for type in ("response", "count", "zero"):
        assert_close(fb.predict(fit, DATA[:5], type=type), ask(model, f"predict(m, d[1:5, ], type='{type}')"), 1e-3)
    assert_close((fb.residuals(fit) / np.sqrt(DATA.w))[:5], ask(model, "residuals(m)[1:5]"), 1e-3)
    assert_close(
        fb.rootogram(fit, max=4, plot=False)["expected"].to_numpy(),
        ask(model, "unname(colSums(predict(m, type='prob'))[1:5])"),
        1e-4,
    )


@pytest.mark.parametrize("link", ["probit", "cauchit", "loglog"])
@pytest.mark.parametrize("kind", ["zeroinfl", "hurdle"])
def test_two_parts_reach_a_maximum_and_their_intervals_cover(kind, link):
    """R's optimiser stops short under these links, so the likelihood is taken from SciPy's probabilities."""
    fit = fb.fit_model("count ~ x + offset(z / 5)", DATA, kind, dist="negbin", link=link)
    rows, own = fit.rows(""), fit.parameters

    def log_likelihood(step):
        moved = replace(fit.estimate, parameters=replace(own, estimates=own.estimates + step))
        return np.log(moved.distribution_of(rows).pmf(rows.y)).sum()

    for step in 0.01 * own.cov_factor.T:  # a hundredth of a standard error
        assert_close([fit.log_likelihood - log_likelihood(side * step) for side in (1, -1)], [5e-5] * 2, 0.02)
    limits = fb.predict(fit, DATA, interval="prediction", level=0.8)
    assert 0.85 < DATA["count"].between(limits.lwr, limits.upr).mean() < 0.97


def test_two_parts_print_as_in_r_and_face_a_glm(ask):
    fit, model = (
        fb.hurdle("count ~ x | z", DATA),
        f"pscl::hurdle(count ~ x | z, d, control=pscl::hurdle.control({TIGHT}))",
    )
    lines = ask(model, "capture.output(summary(m))")
    assert_prints(fb.summary(fit), [line for line in lines if line.startswith(("Count", "Zero", "(Int", "x ", "z "))])
    printed = ask(model, "capture.output(pscl::vuong(m, glm(count ~ x, poisson, d)))")[-3:]
    found = fb.vuong(fit, fb.glm("count ~ x", DATA, "poisson"))["Vuong z-statistic"].to_numpy()
    assert_close(found, [float(line.split()[1]) for line in printed], 1e-5)


def test_the_parts_of_a_formula():
    fit = fb.zeroinfl("count ~ x + f | z + x", DATA)
    for change, right in {
        ". ~ . - x": "f | z + x",
        ". ~ . | . - z": "x + f | x",
        "~ 1": "1",
        "~ . + z | 1": "x + f + z | 1",
    }.items():
        assert fb.update(fit, change).formula == f"count ~ {right}"
    assert fb.zeroinfl("count ~ . | 1", DATA[["count", "x", "z"]]).formula == "count ~ x + z | 1"
    dropped = fb.drop1(fit, test="Chisq").loc["x"]
    assert (dropped["Df"], dropped["AIC"]) == (2, pytest.approx(fb.AIC(fb.zeroinfl("count ~ f | z", DATA))))
    assert fb.step(fb.zeroinfl("count ~ x + w | z + w", DATA), k=5, trace=False).formula == "count ~ x | z"
    assert "Not nested" in str(fb.anova(fb.zeroinfl("count ~ z | 1", DATA), fit))
    assert "Not nested" not in str(fb.anova(fb.zeroinfl("count ~ f | z", DATA), fit))


def test_the_boundary_test_halves_the_p_value():
    for small, large in [
        (fb.glm("count ~ x", DATA[:25], "poisson"), fb.glm_nb("count ~ x", DATA[:25])),
        (fb.hurdle("count ~ x", DATA), fb.hurdle("count ~ x", DATA, dist="negbin")),
    ]:
        test, ratio = fb.anova(small, large).iloc[1], 2 * (large.log_likelihood - small.log_likelihood)
        assert (test["df"], test["Pr(Chi)"]) == (1, pytest.approx(stats.chi2.sf(ratio, 1) / 2))


@pytest.mark.parametrize(
    ("right", "link"), [("x + f", "logit"), ("x | z + offset(x / 5)", "loglog"), ("x + offset(z / 5) | f", "cauchit")]
)
def test_betareg(ask, right, link):
    fit, model = (
        fb.betareg(f"share ~ {right}", DATA, link=link, weights="w"),
        f"betareg::betareg(share ~ {right}, d, weights=w, link='{link}')",
    )
    assert_close(fb.coef(fit), ask(model, "coef(m)"), 1e-6)
    assert_close(fb.vcov(fit), ask(model, "vcov(m)"), 1e-5)
    assert_close(
        fb.predict(fit, type="variance")[:5].to_numpy(), ask(model, "unname(predict(m, type='variance')[1:5])"), 1e-6
    )
    assert_close(fb.AIC(fit), ask(model, "AIC(m)"))


def test_firth_under_separation(ask):
    assert "logistf" in str(fb.summary(fb.glm("yes ~ x + f", DATA, "binomial")))
    fit = fb.logistf("yes ~ x + f", DATA)
    model = "logistf::logistf(yes ~ x + f, d, control=logistf::logistf.control(maxit=500, xconv=1e-10, gconv=1e-10))"
    expected = ask(model, "unname(cbind(coef(m), sqrt(diag(vcov(m))), m$prob, m$ci.lower, m$ci.upper))")
    assert_close(fb.tidy(fit, conf_int=True).drop(columns=["term", "statistic"]).to_numpy(), expected, 1e-4)
    assert_close(fb.Anova(fit)["LR Chisq"].to_numpy(), ask(model, "unname(drop1(m)[, 1])"), 1e-5)
    assert_close(fb.drop1(fit, test="Chisq")["LRT"].to_numpy()[1:], fb.Anova(fit)["LR Chisq"].to_numpy())


MODELS = {
    "polr": "grade",
    "multinom": "grade",
    "zeroinfl": "count",
    "hurdle": "count",
    "betareg": "share",
    "logistf": "yes",
}


@pytest.mark.parametrize("kind", MODELS)
def test_units_aliases_partitions_and_frequencies_change_nothing(kind):
    y = MODELS[kind]
    plain, repeated = (
        fb.fit_model(f"{y} ~ x + f", DATA, kind, weights="w"),
        DATA.loc[DATA.index.repeat(DATA.w)].reset_index(),
    )
    awkward = fb.fit_model(f"{y} ~ I(1e6 + x) + I(x / 1e9) + f", repeated, kind)
    parts = fb.fit_model(f"{y} ~ x + f", dd.from_pandas(repeated, npartitions=3), kind)
    for fit in (awkward, parts):
        assert_close(fb.AIC(fit), fb.AIC(plain), 1e-8)
        assert_close(*(fb.emmeans(each, "f", at={"x": 0})["SE"].to_numpy() for each in (fit, plain)), 1e-4)
    assert_close(fb.tidy(parts)["std.error"].to_numpy(), fb.tidy(plain)["std.error"].to_numpy(), 1e-5)
    assert awkward.parameters.aliased.any() and not awkward.unidentified


@pytest.mark.parametrize("kind", MODELS)
def test_the_errors_of_an_effect_are_those_of_plain_differences(kind):
    fit = fb.fit_model(f"{MODELS[kind]} ~ x + f", DATA, kind)
    rows, weights = fit.rows(""), np.full((1, len(DATA)), 1 / len(DATA))
    assert_close(
        np.ravel(fit.estimate.jacobian(rows, "response", weights)),
        np.ravel(fb.models.Estimate.jacobian(fit.estimate, rows, "response", weights)),
        1e-5,
    )


def test_huge_counts_have_the_same_derivatives(monkeypatch):
    y = np.array([0.0, 1, 7, 300])
    summed = zero_likelihoods._rising(y, 2.5)
    monkeypatch.setattr(zero_likelihoods, "_SUMMED", 0)
    assert np.allclose(zero_likelihoods._rising(y, 2.5), summed)


def test_what_runs_away_is_named_and_what_stops_early_says_so():
    separated = fb.multinom("Species ~ Petal.Length", fb.data("iris"))
    assert "versicolor:Petal.Length" in separated.unidentified and "no finite estimate" in str(
        fb.model_table(separated)
    )
    even = pd.DataFrame({"y": [0] * 30 + [2, 3, 4] * 20})
    assert fb.zeroinfl("y ~ 1", even, dist="negbin").unidentified == ["Log(theta)"]
    assert fb.zeroinfl("y ~ 1", even[29:]).unidentified == ["zero_(Intercept)"]
    top = DATA.assign(grade=DATA.grade.where(DATA.f != "c", "high"))
    assert fb.confint(fb.polr("grade ~ f", top)).loc["fc"].tolist() == [pytest.approx(5, abs=2), np.inf]
    with pytest.warns(fb.FormulaBenchWarning, match="did not converge"):
        assert "did not converge" in str(fb.summary(fb.polr("grade ~ x", DATA, maxit=1)))


def test_a_confusion_table_counts_new_rows():
    fit = fb.polr("grade ~ x", DATA[:100])
    later = DATA[100:]
    expected = pd.crosstab(later.grade, fb.predict(fit, later), dropna=False)
    assert_close(fb.confusion(fit, later).to_numpy(), expected.to_numpy())
    logistic = fb.glm("yes ~ x", DATA, "binomial")
    assert_close(
        fb.confusion(logistic, threshold=0.7).to_numpy(), pd.crosstab(DATA.yes, fb.fitted(logistic) > 0.7).to_numpy()
    )


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("x ~ z", {"model": "polr"}, "must be a factor"),
        ("f ~ z", {"model": "polr"}, "no order"),
        ("factor(yes) ~ z", {"model": "polr"}, "two levels"),
        ("grade ~ 0 + z", {"model": "polr"}, "intercept"),
        ("grade ~ z", {"model": "multinom", "weights": "I(1 * (grade != 'low'))"}, "grade = low"),
        ("I(count + 1) ~ x", {"model": "zeroinfl"}, "no zeros"),
        ("share ~ x", {"model": "hurdle"}, "whole numbers"),
        ("round(share) ~ x", {"model": "betareg"}, "reaches an end"),
        ("count ~ x", {"model": "betareg"}, "between 0 and 1"),
        ("count ~ x", {"model": "logistf"}, "0 or 1"),
        ("count ~ x | z", {"family": "poisson"}, "zeroinfl"),
        ("count ~ x | z | f", {"model": "zeroinfl"}, "two parts"),
    ],
)
def test_refusals(formula, options, cause):
    with pytest.raises(fb.FormulaBenchError, match=cause):
        fb.fit_model(formula, DATA, **options)


def test_a_level_with_only_zeros_or_none_is_named_and_predicted_sanely():
    for flag in (DATA["count"] > 12, (DATA["count"] == 0) & (DATA.index < 30)):
        data = DATA.assign(rare=flag)
        for kind in ("zeroinfl", "hurdle"):
            fit = fb.fit_model("count ~ rare", data, kind)
            assert fit.unidentified and "zero_(Intercept)" not in fit.unidentified
            assert np.allclose(fb.fitted(fit), data.groupby("rare")["count"].transform("mean"), atol=1e-5)


def test_a_table_of_frequencies_counts_its_cases():
    cases = DATA.assign(high=DATA.x > 0)
    table = cases.groupby(["grade", "high"], observed=True).size().reset_index(name="n")
    fits = {right: fb.polr(f"grade ~ {right}", table, weights="n") for right in ("1", "high")}
    assert fb.best(fits, by="cv").name == "high" and "160 rows" in str(fb.cross_validate(fits))
    assert_close(fb.vcovHC(fits["high"], "HC1"), fb.vcovHC(fb.polr("grade ~ high", cases), "HC1"), 1e-6)
    assert_close(fb.confusion(fits["high"], table), fb.confusion(fits["high"], cases))


def test_each_count_has_its_probability_and_a_hurdle_its_own_rows():
    inflated, hurdle = (fb.fit_model("count ~ x", DATA, kind) for kind in ("zeroinfl", "hurdle"))
    assert_close(
        fb.predict(hurdle, DATA, type="prob").sum().to_numpy(), fb.rootogram(hurdle, plot=False)["expected"].to_numpy()
    )
    assert "zero_x (h)" in str(fb.model_table({"z": inflated, "h": hurdle}))


def test_scripts_and_the_shell(tmp_path, capsys):
    found = fb.run_r(
        "z <- polr(grade ~ x, d, Hess = TRUE)$zeta; b <- betareg(share ~ x, d)$pseudo.r.squared", data={"d": DATA}
    )
    assert_close(found["z"], fb.polr("grade ~ x", DATA).zeta)
    assert 0.1 < found["b"] < 0.6
    DATA.to_csv(path := tmp_path / "d.csv", index=False)
    main(["summary", str(path), "count ~ x | z", "--kind", "hurdle", "--option", "dist=negbin", "--option", "maxit=50"])
    assert "truncated negbin" in capsys.readouterr().out


def test_a_plot_keeps_each_component_together():
    terms = fb.multiplot(fb.zeroinfl("count ~ x", DATA, dist="negbin"), plot=False).term
    assert list(terms) == ["count_(Intercept)", "count_x", "Log(theta)", "zero_(Intercept)", "zero_x"]
