"""lmList, nlsList and two_stage: R's numbers, the features of a curve, and what is valid in a comparison."""

import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from formulabench.cli import main
from tests.checks import assert_close, assert_prints

ORANGE, CHICKS = fb.data("Orange"), fb.data("ChickWeight")
PARABOLA, BELL = "torque ~ spark + I(spark^2) | test", "torque ~ a * exp(-((spark - m) / s)^2) | test"
START, AT_PEAK = {"a": 100, "m": 20, "s": 40}, {"best": "peak", "top": "at(peak)", "less": "at(peak - 10)"}
quietly = pytest.mark.filterwarnings("ignore::formulabench.FormulaBenchWarning")


def sweeps(tests=16, seed=0, noise=1.0):
    g = np.random.default_rng(seed)
    speed, load = g.uniform(1, 5, tests), g.uniform(0.2, 1, tests)
    best, top = (
        mean + noise * g.normal(0, sd, tests) for mean, sd in ((20 + 3 * speed - 8 * load, 1), (60 + 90 * load, 3))
    )
    at, spark = np.arange(tests).repeat(8), np.tile(np.linspace(5, 45, 8), tests)
    torque = top[at] - 0.05 * (spark - best[at]) ** 2 + noise * g.normal(size=len(at))
    return pd.DataFrame({"test": at + 1, "speed": speed[at], "load": load[at], "spark": spark, "torque": torque})


ENGINE = sweeps()


def test_lmlist_has_the_numbers_and_the_printout_of_nlme(r):
    fit, m = (
        fb.lmList("circumference ~ age | Tree", ORANGE),
        "nlme::lmList(circumference ~ age | Tree, data.frame(Orange))",
    )
    assert_close(fb.coef(fit), r(f"as.matrix(coef({m}))"))
    assert_close(
        [fb.sigma(fit), fb.logLik(fit), fb.AIC(fit)], r(f"m <- {m}; c(nlme::pooledSD(m), logLik(m), AIC(logLik(m)))")
    )
    for pool in (True, False):
        given = f"{m}, pool = {str(pool).upper()}"
        assert_close(
            fb.summary(fit, pool=pool).by_coefficient["age"].to_numpy(), r(f"summary({given})$coefficients[, , 2]")
        )
    assert_close(fb.confint(fit)[1::2].to_numpy(), r(f"nlme::intervals({m})[, c(1, 3), 2]"))
    own = r(f"confint({m.replace('nlme', 'lme4')}, pool = FALSE)@.Data[, , 2]")
    assert_close(fb.confint(fit, pool=False)[1::2].to_numpy(), own)
    assert_prints(fit, r(f"capture.output({m})"))


@quietly
def test_lmlist_is_one_linear_model_with_weights_offsets_and_aliasing():
    g = np.random.default_rng(1)
    d = CHICKS.assign(w=g.uniform(0.5, 2, len(CHICKS)), o=g.normal(size=len(CHICKS))).sample(frac=1, random_state=0)
    options = {"weights": "w", "offset": "o"}
    fit = fb.lmList("weight ~ Time + I(Time^2) | Chick", d, **options)
    whole = fb.lm("weight ~ 0 + Chick / (Time + I(Time^2))", d, **options)
    assert_close(fb.coef(fit).to_numpy().ravel("F"), fb.coef(whole).to_numpy())
    for ask in (fb.AIC, fb.sigma, fb.df_residual, fb.hatvalues, lambda m: fb.predict(m, interval="prediction")):
        assert_close(ask(fit), ask(whole))
    slopes = [fb.emtrends(m, "Chick", "Time")[["Time.trend", "SE"]].to_numpy() for m in (fit, whole)]
    assert_close(*slopes, 1e-6)
    pooled = fb.lm("weight ~ Time", d, **options)
    assert_close(fb.anova(pooled, fit)["F value"], fb.anova(pooled, whole)["F"])
    assert_close(*(fb.drop1(m, test="F")["F value"].iloc[-1] for m in (fit, whole)))
    smaller = fb.update(fit, ". ~ . - I(Time^2)")
    assert_close(np.diff(fb.drop1(fit)["AIC"].iloc[[0, -1]]), fb.AIC(smaller) - fb.AIC(fit))
    assert "Chick 18 (too few rows for 3 coefficients)" in repr(fit)
    with pytest.warns(fb.FormulaBenchWarning, match="aliased"):
        fb.predict(fit, {"Chick": ["18"], "Time": [9], "o": [0]})


def test_a_group_far_from_zero_keeps_its_digits():
    shifted = fb.lmList("circumference ~ I(age + 1e9) | Tree", ORANGE)
    assert_close(fb.fitted(shifted), fb.fitted(fb.lmList("circumference ~ age | Tree", ORANGE)))


def test_nlslist_has_the_numbers_of_nlme(r):
    fit = fb.nlsList("circumference ~ SSlogis(age, A, m, s) | Tree", ORANGE)
    m = "nlme::nlsList(circumference ~ SSlogis(age, A, m, s) | Tree, data.frame(Orange))"
    assert_close(fb.coef(fit), r(f"as.matrix(coef({m}))"), 1e-5)
    assert_close(fb.summary(fit).by_coefficient["A"].to_numpy()[:, :3], r(f"summary({m})$parameters[, 1:3, 1]"), 1e-4)


@quietly
@pytest.mark.parametrize("bounds", [{}, {"upper": {"m": 24}}])
def test_each_group_of_nlslist_is_its_own_nls(bounds):
    fit = fb.nlsList(BELL, ENGINE, START, weights="spark", **bounds)
    each = [fb.nls(BELL.split(" | ")[0], rows, START, weights="spark", **bounds) for _, rows in ENGINE.groupby("test")]
    assert_close(fb.coef(fit).to_numpy(), [fb.coef(one) for one in each], 1e-6)
    assert fit.converged and ("at a bound" in repr(fit)) == bool(bounds)


def test_the_stages_are_those_of_r_by_hand(r):
    fit = fb.two_stage("uptake ~ log(conc) | Plant", "~ Type * Treatment", fb.data("CO2"))
    setup = "d <- data.frame(CO2); b <- as.matrix(coef(nlme::lmList(uptake ~ log(conc) | Plant, d))); "
    setup += "s <- d[match(rownames(b), d$Plant), ]; g <- lm(b ~ Type * Treatment, s); "
    setup += (
        "rmse <- function(b) sqrt(mean((d$uptake - rowSums(b[as.character(d$Plant), ] * cbind(1, log(d$conc))))^2)); "
    )
    assert_close(fb.vcov(fit).to_numpy(), r(setup + "unname(vcov(g))"))
    assert_close(
        [fit.RMSE, fit.PRESS_RMSE], r(setup + "c(rmse(b - resid(g)), rmse(b - resid(g) / (1 - hatvalues(g))))")
    )
    # The curve at one point is itself a feature, whose own model must have the same interval.
    new = {"Type": ["Quebec"], "Treatment": ["chilled"], "conc": [300]}
    own = "predict(lm(b %*% c(1, log(300)) ~ Type * Treatment, s), data.frame(Type='Quebec', Treatment='chilled'), "
    assert_close(fb.predict(fit, new, interval="confidence").to_numpy()[0], r(f"{setup}c({own}interval='confidence'))"))


def test_a_peak_and_the_values_about_it():
    fit = fb.two_stage(PARABOLA, "~ speed + load", ENGINE, features=AT_PEAK)
    a, b, c = fb.coef(fit.local).to_numpy().T
    top = a - b**2 / (4 * c)
    assert_close(fit.feature_values.to_numpy(), np.column_stack([-b / (2 * c), top, top + 100 * c]))
    new = pd.DataFrame({"speed": 2.5, "load": 0.6, "spark": [10, 20, 30]})
    best, top, less = fb.predict(fit, new.drop(columns="spark"), type="features").to_numpy().T
    assert_close(best, fb.predict(fit.features["best"], new).to_numpy())
    assert_close(fb.predict(fit, new), top + (less - top) * (new.spark - best) ** 2 / 100)
    for local in ("torque ~ poly(spark, 2) | test", "torque ~ I(spark + 2000) + I((spark + 2000)^2) | test"):
        assert_close(fb.fitted(fb.two_stage(local, "~ speed + load", ENGINE, features=AT_PEAK)), fb.fitted(fit), 1e-7)
    upside_down = ["trough", "at(trough)", "at(trough - 10)"]
    assert_close(
        -fb.fitted(fb.two_stage(f"-{PARABOLA}", "~ speed + load", ENGINE, features=upside_down)), fb.fitted(fit)
    )


def test_a_peak_in_the_logarithm_of_a_wide_range():
    d = ENGINE.assign(dose=np.exp(ENGINE.spark / 3 - 12))
    fit = fb.two_stage("torque ~ poly(log(dose), 2) | test", "~ 1", d, features=["peak", "at(peak)", "at(1)"])
    plain = fb.two_stage(PARABOLA, "~ 1", ENGINE, features=AT_PEAK)
    assert_close(fit.feature_values["peak"], np.exp(plain.feature_values["best"] / 3 - 12))


def test_data_without_noise_gives_the_true_curve_at_new_settings():
    fit, new = fb.two_stage(PARABOLA, "~ speed + load", sweeps(noise=0), features=AT_PEAK), sweeps(seed=5, noise=0)
    assert_close(fb.predict(fit, new.drop(columns="test")), new.torque)


def test_the_features_of_a_nonlinear_curve_lead_back_to_it():
    fit = fb.two_stage(BELL, "~ speed + load", ENGINE, start=START, features=AT_PEAK)
    assert_close(fit.feature_values[["top", "best"]].to_numpy(), fb.coef(fit.local)[["a", "m"]].to_numpy())
    best, top, less = fb.predict(fit, type="features").to_numpy().T
    assert_close(fb.fitted(fit), top * (less / top) ** ((ENGINE.spark - best) ** 2 / 100))


def test_the_scorecard_chooses_for_each_feature_and_again_without_each_test():
    d, options = sweeps(9, seed=4), ["~ load", "~ speed + load", "log(.) ~ load"]
    fit = fb.two_stage(PARABOLA, {"best": "~ speed + load", ".": options}, d, features=AT_PEAK)
    assert fit.chosen["top"] == fb.best(fit.alternatives["top"]).name and len(fit.alternatives["best"]) == 1
    assert fb.update(fit, by="R2").chosen["top"] == "~ speed + load"
    others = {test: fb.update(fit, data=d[d.test != test]) for test in d.test.unique()}
    assert len({str(each.chosen) for each in others.values()}) > 1
    held = pd.concat([fb.predict(each, d[d.test == test]) for test, each in others.items()])
    assert_close(fit.PRESS_RMSE, np.sqrt(np.mean((d.torque - held) ** 2)))
    assert_close(fb.cross_validate(fit, groups="test", k="loo")["loss"].item(), fit.PRESS_RMSE**2)


def test_a_global_model_may_be_of_any_kind():
    ridge = {"formula": "~ speed + load", "model": "rlm"}
    fit = fb.two_stage(PARABOLA, {"best": ridge, ".": "~ load"}, ENGINE, features=AT_PEAK)
    tests = ENGINE.groupby("test").first().assign(best=fit.feature_values["best"].to_numpy())
    assert_close(
        fb.coeftest(fit)[:3].to_numpy()[:, :2], fb.coeftest(fb.rlm("best ~ speed + load", tests)).to_numpy()[:, :2]
    )
    with pytest.raises(fb.FormulaBenchError, match="no covariance"):
        fb.predict(fit, ENGINE, se_fit=True)


def test_prediction_intervals_hold_the_rows_of_new_tests():
    fit, new = fb.two_stage(PARABOLA, "~ speed + load", sweeps(400), features=AT_PEAK), sweeps(1000, seed=1)
    limits = fb.predict(fit, new, interval="prediction")
    assert new.torque.between(limits.lwr, limits.upr).mean() == pytest.approx(0.95, abs=0.015)


def test_pooled_separate_and_two_stage_in_one_scorecard():
    wb = fb.Workbench(ENGINE)
    wb.register("pooled", "torque ~ poly(spark, 2) + load")
    wb.register("separate", PARABOLA, model="lmList")
    wb.register("two", PARABOLA, model="two_stage", global_="~ speed + load")
    card = wb.compare(cv=4)
    assert card["AICc"].isna().tolist() == [False, False, True] and "flatters two" in repr(card)
    assert_close(card["cv"].to_numpy() ** 2, wb.cross_validate(k=4)["loss"].to_numpy())
    new_tests = wb.cross_validate(groups="test", k=4)
    assert new_tests["loss"].isna().tolist() == [False, True, False] and "flatters" not in repr(new_tests)
    assert_close(wb.compare("pooled", "two", cv=4)["cv"].to_numpy() ** 2, new_tests["loss"].dropna().to_numpy())


def test_a_global_model_that_memorises_its_tests_does_not_win():
    fits = {
        right: fb.two_stage(PARABOLA, right, ENGINE, features=AT_PEAK)
        for right in ("~ speed + load", "~ polym(speed, load, degree = 3)")
    }
    assert fb.cross_validate(fits)["loss"].idxmin() != fb.best(fits).name == "~ speed + load"


@quietly
def test_a_fold_does_without_a_group_or_a_level_that_it_has_not_seen():
    d, folds = (
        ENGINE.assign(fuel=np.where(ENGINE.test == 1, "c", np.where(ENGINE.test % 2, "a", "b"))),
        np.arange(128) % 2,
    )
    folds[:8] = 0
    lines = fb.cross_validate(fb.lmList("torque ~ spark | test", d), folds=folds)
    held = [fb.predict(fb.lmList("torque ~ spark | test", d[folds != k]), d[8:][folds[8:] == k]) for k in (0, 1)]
    held.append(fb.predict(fb.lm("torque ~ spark", d[folds == 1]), d[:8]))
    assert_close(lines["loss"].item(), np.mean((pd.concat(held) - d.torque) ** 2))
    fit = fb.two_stage(PARABOLA, "~ load + fuel", d)
    assert "without that term" in repr(fb.cross_validate(fit, groups="test", k=4))
    assert np.isnan(fit.PRESS_RMSE) and "test 1 alone decides" in repr(fb.summary(fit))


@pytest.mark.parametrize(
    ("formula", "options", "torque", "cause"),
    [
        (PARABOLA, {}, [50, 60, *[np.nan] * 6], "too few rows for 3 coefficients"),
        (PARABOLA, {"features": AT_PEAK}, np.arange(8.0), "no peak within its range of spark"),
        (BELL, {"start": START}, np.exp(np.arange(8.0) ** 2 / 12), "finds no single best curve"),
    ],
)
def test_a_test_without_features_is_named_and_its_rows_stay(formula, options, torque, cause):
    d = ENGINE.copy()
    d.loc[d.test == 3, "torque"] = torque
    with pytest.warns(fb.FormulaBenchWarning, match=f"test 3 .*{cause}"):
        fit = fb.two_stage(formula, "~ load", d, **options)
    assert_close(fb.coef(fit), fb.coef(fb.two_stage(formula, "~ load", d[d.test != 3], **options)), 1e-6)
    assert fit.nobs == d.torque.count() and cause in repr(fb.model_table(fit)).replace("\n", " ")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"global_": "~ spark"}, "spark varies within test 1"),
        ({"global_": "~ sped"}, "Did you mean 'speed'"),
        ({"global_": "~ factor(test)"}, "as many coefficients as there are tests"),
        ({"global_": {"spark": "~ load"}}, "no model for the feature"),
        ({"global_": {"spork": "~ load"}}, "Did you mean 'spark'"),
        ({"global_": "torque ~ load"}, "a dot on its left"),
        ({"global_": ENGINE}, "comes before the data"),
        ({"data": ENGINE.assign(test=1)}, "only one level"),
        ({"data": ENGINE.assign(test=range(128))}, "a level for every row"),
        ({"formula": "torque ~ spark"}, "needs its groups"),
        ({"formula": "torque ~ spark | test + load"}, "one grouping factor"),
        ({"formula": "torque ~ spark | test", "features": ["peak", "at(0)"]}, "no peak"),
        ({"formula": "torque ~ spark + load | test", "features": AT_PEAK}, "one numeric column"),
        ({"features": ["peak", "at(peak)"]}, "2 features do not determine"),
        ({"features": ["peak", "spark", "I(spark^2)"]}, "follows from the others"),
        ({"features": ["at(1)", "at(2 - 1)", "at(3)"]}, "follows from the others"),
        ({"features": ["at(peak)", "at(1)", "at(3)"]}, "peak must be one of them"),
        ({"features": ["peak", "at(2 * peak)", "at(3)"]}, "only add or subtract"),
        ({"features": ["peek", "at(1)", "at(3)"]}, "must be a coefficient"),
        ({"features": {"load": "peak", "b": "at(1)", "c": "at(3)"}}, "both a feature and a global predictor"),
        ({"lower": 0}, "for a nonlinear local model"),
    ],
)
def test_bad_input_gets_its_cause(changes, cause):
    with pytest.raises(fb.FormulaBenchError, match=cause):
        fb.two_stage(**{"formula": PARABOLA, "global_": "~ load", "data": ENGINE, **changes})


def test_lmlist_refuses_a_new_group():
    with pytest.raises(fb.FormulaBenchError, match=r"no curve for test '99'.*two_stage"):
        fb.predict(fb.lmList(PARABOLA, ENGINE), {"test": [1, 99], "spark": [9, 9]})


def test_more_groups_than_a_design_may_have_columns():
    d = sweeps(10_500)
    fit, last = fb.lmList(PARABOLA, d), fb.lm(PARABOLA.split(" | ")[0], d[-8:])
    assert_close(fb.confint(fit, pool=False)[-3:].to_numpy(), fb.confint(last).to_numpy())
    with pytest.raises(fb.FormulaBenchError, match="joint covariance of 31,500"):
        fb.vcov(fit)


def test_fits_and_workbenches_are_saved(tmp_path):
    wb = fb.Workbench(ENGINE)
    wb.assign(rpm="1000 * speed")
    models = {"best": ["~ rpm + load", "~ 1"], ".": "log(.) ~ poly(load, 2)"}
    wb.register("two", BELL, model="two_stage", global_=models, features=AT_PEAK, start=START)
    wb.register("separate", BELL, model="nlsList", start=START)
    wb.save(tmp_path / "bench")
    for name, again in fb.load(tmp_path / "bench", ENGINE).items():
        again.save(tmp_path / name)
        assert_close(*(fb.predict(m, ENGINE, interval="prediction") for m in (fb.load(tmp_path / name), wb[name])))


def test_the_plot_has_both_curves_of_each_test():
    fit = fb.two_stage(PARABOLA, "~ speed + load", ENGINE[:32])
    assert [ax.get_title() for ax in fb.plot(fit).axes] == [f"test {i}" for i in range(1, 5)]
    for line, model in zip(fb.plot(fit, groups=3).axes[0].lines, (fit.local, fit), strict=True):
        assert len(line.get_xdata()) > len(ENGINE[:32])  # a curve, and no path through the rows
        rows = ENGINE.loc[[16] * len(line.get_xdata())].assign(spark=line.get_xdata())
        assert_close(line.get_ydata(), fb.predict(model, rows).to_numpy())
    scaled = [fb.multiplot(m, plot=False, standardize=True)["estimate"] for m in (fit, *fit.features.values())]
    assert_close(np.sort(scaled[0]), np.sort(np.concatenate(scaled[1:])))


def test_scripts_and_the_shell(tmp_path, capsys):
    fit = fb.two_stage(PARABOLA, ["~ load", "~ speed + load"], ENGINE, features=AT_PEAK)
    features = 'c(best = "peak", top = "at(peak)", less = "at(peak - 10)")'
    fb.run_r(f"two_stage({PARABOLA}, list(~load, ~speed + load), d, features = {features})", data={"d": ENGINE})
    assert f"Two-stage RMSE: {fit.RMSE:.4g}" in capsys.readouterr().out
    fb.run_r("library(lme4); m <- lmList(circumference ~ age | Tree, Orange); coef(m)['1', 'age']; sigma(m)")
    assert capsys.readouterr().out.split() == ["[1]", "0.08147716", "[1]", "10.41344"]
    ENGINE.to_csv(path := tmp_path / "engine.csv", index=False)
    main(["summary", str(path), PARABOLA, "--kind", "two_stage", "--option", "global_=~ load"])
    assert f"left out: {fb.two_stage(PARABOLA, '~ load', ENGINE).PRESS_RMSE:.4g}" in capsys.readouterr().out
