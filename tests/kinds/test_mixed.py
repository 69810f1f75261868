"""Mixed models against lme4 and lmerTest, and where they meet comparisons, effects, files and partitions."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import formulabench as fb
from tests.checks import assert_close, assert_prints
from tests.test_differential_mixed import draw

TIGHT = "optimizer='bobyqa', optCtrl=list(rhoend=1e-10)"
GROWTH = "weight ~ Time * Diet + (Time | Chick)"
CHICKS = f"d <- as.data.frame(ChickWeight); m <- lmerTest::lmer({GROWTH}, d, control=lme4::lmerControl({TIGHT})); "
SQUARE = "I(log(decrease) + colpos / 9) ~ treatment + (1 | rowpos) + (1 | colpos)"
TERMS = ["~ treatment", "~ 0 + factor(rowpos)", "~ 0 + factor(colpos)"]


@pytest.fixture(scope="module")
def chicks():
    return fb.data("ChickWeight")


@pytest.fixture(scope="module")
def growth(chicks):
    return fb.lmer(GROWTH, chicks)


@pytest.fixture(scope="module")
def groups():
    return draw(7)[1]


def test_estimates_variances_and_effects_are_lme4s(r, growth):
    assert_close(fb.summary(growth).coefficients, r(f"{CHICKS}coef(summary(m))"), 1e-4)
    assert_close(fb.VarCorr(growth), r(f"{CHICKS}as.data.frame(lme4::VarCorr(m))[c('vcov', 'sdcor')]"), 1e-5)
    assert_close(fb.coef(growth)["Chick"], r(f"{CHICKS}coef(m)$Chick"), 1e-5)
    assert_close(fb.ranef(growth).to_frame(), r(f"{CHICKS}as.data.frame(lme4::ranef(m))[c('condval', 'condsd')]"), 1e-4)
    ours = [fb.logLik(growth), fb.AIC(growth), fb.BIC(growth), fb.df_residual(growth), fb.sigma(growth)]
    assert_close(ours, r(f"{CHICKS}c(logLik(m), AIC(m), BIC(m), df.residual(m), sigma(m))"), 1e-7)
    assert_close(fb.hatvalues(growth).to_numpy(), r(f"{CHICKS}unname(hatvalues(m))"), 1e-5)
    assert growth.npar == pytest.approx(fb.hatvalues(growth).sum())


def test_the_printout_is_lme4s(r):
    fit = fb.lmer("uptake ~ Type + (1 | Plant)", fb.data("CO2"), REML=False)
    code = "m <- lmerTest::lmer(uptake ~ Type + (1 | Plant), CO2, REML=FALSE); x <- printed(summary(m)); "
    assert_prints(fb.summary(fit), r(code + "x[-c(1, 3, grep('^ +.Intr|^TypeMs|^\\\\S+ +-?[0-9.]+ +[0-9.]+ +12', x))]"))


@pytest.mark.parametrize("type", [1, 2, 3])
def test_f_tests_are_lmertests(r, growth, type):
    assert_close(fb.anova(growth, type=type), r(f"{CHICKS}anova(m, type={type})"), 1e-4)


def test_a_split_plot_has_the_tests_of_its_strata():
    plants = fb.data("CO2")
    strata = fb.anova(fb.aov("uptake ~ Type * factor(conc) + Error(Plant)", plants)).dropna()
    fit = fb.lmer("uptake ~ Type * factor(conc) + (1 | Plant)", plants)
    assert_close(fb.anova(fit)["Pr(>F)"].to_numpy(), strata["Pr(>F)"].to_numpy(), 1e-5)
    assert_close(fb.Anova(fit), fb.anova(fit, type=2), 1e-9)


def test_means_and_effects_are_rs(r, growth):
    code = f"{CHICKS}e <- emmeans::emmeans(m, ~ Diet, lmer.df='satterthwaite'); "
    means = fb.emmeans(growth, "Diet")
    assert_close(means, r(code + "as.data.frame(e)[c('emmean', 'SE', 'df')]"), 1e-4)
    assert_close(fb.pairs(means)["p.value"].to_numpy(), r(code + "summary(pairs(e))$p.value"), 1e-3)
    code = f"{CHICKS}s <- marginaleffects::avg_slopes(m, variables='Time', newdata=d); c(s$estimate, s$std.error)"
    assert_close(fb.avg_slopes(growth, "Time")[["estimate", "std.error"]].to_numpy()[0], r(code), 1e-4)
    assert set(fb.avg_slopes(growth)["term"]) == {"Time", "Diet"}
    with pytest.raises(fb.FormulaBenchError, match="grouping factor"):
        fb.avg_comparisons(growth, "Chick")


def test_a_row_keeps_its_group_when_a_predictor_that_names_it_changes(groups):
    fit = fb.lmer("y ~ year + f + (1 | year) + (1 | g:f)", groups)
    assert_close(fb.avg_comparisons(fit)["estimate"].to_numpy(), fb.fixef(fit)[["fb", "fc", "year"]].to_numpy(), 1e-6)


def test_profile_intervals_are_lme4s(r, chicks):
    fit = fb.lmer("weight ~ Time + (Time | Chick)", chicks)
    assert_close(fb.confint(fit), r("confint(lme4::lmer(weight ~ Time + (Time | Chick), ChickWeight))"), 1e-3)
    assert_close(fb.confint(fit, "Time", method="wald"), fb.tidy(fit, conf_int=True).iloc[1:, -2:].to_numpy())
    formula = "yield ~ N + (1 | block) + (1 | P)"  # with a variance of zero
    theirs = r(f"confint(lme4::lmer({formula}, npk), 'theta_')")
    assert_close(fb.confint(fb.lmer(formula, fb.data("npk")), "theta_"), theirs, 1e-3)


def test_the_errors_of_predictions_join_those_of_crossed_factors(r):
    sprays = fb.data("OrchardSprays").iloc[3:]
    fit, new = fb.lmer(SQUARE, sprays), fb.data("OrchardSprays").iloc[:6]
    code = f"m <- lme4::lmer({SQUARE}, OrchardSprays[-(1:3), ], control=lme4::lmerControl({TIGHT})); "
    columns = np.hstack([fb.model_matrix(terms, fb.data("OrchardSprays")) for terms in TERMS])
    variances = fb.VarCorr(fit).set_index("grp")["vcov"]
    penalties = np.repeat([0, *variances["Residual"] / variances[["rowpos", "colpos"]]], 8)
    joint = np.linalg.inv(columns[3:].T @ columns[3:] + np.diag(penalties)) * variances["Residual"]  # Henderson's
    assert_close(fb.predict(fit, new, se_fit=True)["se_fit"].to_numpy() ** 2, np.vecdot(columns @ joint, columns)[:6])
    theirs = r(code + "unname(predict(m, OrchardSprays[1:6, ], re.form=~(1 | rowpos)))")
    assert_close(fb.predict(fit, new.drop(columns="colpos"), re_form="~ (1 | rowpos)").to_numpy(), theirs, 1e-6)


def test_a_new_group_is_refused_or_gets_the_variance_between_groups(groups):
    fit, new = (
        fb.lmer("y ~ x + (1 | factor(school) / g)", groups),
        pd.DataFrame({"x": 0, "school": [0, 0, 77], "g": [0, 99, 99]}),
    )
    for ask in (lambda: fb.predict(fit, new), lambda: fb.avg_predictions(fit, newdata=new)):
        with pytest.raises(fb.FormulaBenchError, match=r"'99:0'.*allow_new_levels"):
            ask()
    found, anyone = (
        fb.predict(fit, new, interval="prediction", se_fit=True, **x)
        for x in ({"allow_new_levels": True}, {"re_form": "NA"})
    )
    assert_close(found.iloc[2], anyone.iloc[2])
    assert found.fit[1] == pytest.approx(fb.coef(fit)["factor(school)"].iloc[0, 0])
    spread = np.sqrt(fb.VarCorr(fit)["vcov"].sum() + anyone.se_fit[0] ** 2)
    assert anyone.upr[0] - anyone.fit[0] > 1.96 * spread


def test_intervals_for_counts_in_new_groups_cover():
    rng, g = np.random.default_rng(0), np.arange(6000) // 4
    d = pd.DataFrame({"g": g, "y": rng.poisson(np.exp(3 + rng.normal(size=1500)[g]))})
    limits = fb.predict(fb.glmer("y ~ (1 | g)", d[:2000], "poisson"), d[2000:2001], interval="prediction", re_form="NA")
    assert 0.015 < (d.y[2000:] > limits.upr.item()).mean() < 0.04 and (d.y[2000:] < limits.lwr.item()).mean() < 0.035


def test_likelihoods_are_compared_by_ml_everywhere(r, chicks):
    wb = fb.Workbench(chicks)
    wb.register({"pooled": "weight ~ Time", "small": "weight ~ Time + (Time | Chick)", "large": GROWTH})
    code = f"{CHICKS}anova(lme4::lmer(weight ~ Time + (Time | Chick), d), m, lm(weight ~ Time, d))"
    theirs, table = r(code).set_axis(list(wb)), wb.anova("large", "pooled", "small")
    assert_close(table, theirs, 1e-4)
    assert "boundary" in str(table) and "boundary" not in str(wb.anova("small", "large"))
    searched, dropped = fb.dredge(wb["large"], by="AIC"), fb.drop1(wb["large"])
    for each in (wb.AIC(), wb.compare(statistics="AIC"), wb.model_table().loc["AIC"].T, searched, dropped):
        assert np.isclose(each.select_dtypes("number"), theirs["AIC"]["large"], 1e-7).any()
    for each in (
        table,
        wb.AIC(),
        wb.compare(),
        wb.model_table(),
        searched,
        dropped,
        wb.drop_in_deviance(),
        fb.lrtest(wb),
    ):
        assert "by ML" in " ".join(each.notes)
    assert_close(wb.drop_in_deviance()["Drop"].to_numpy(), theirs["Chisq"].to_numpy(), 1e-5)
    assert wb.best().REML and "(Time | Chick)" in searched["formula"].iloc[-1]


@pytest.mark.parametrize(
    ("small", "large", "nested"),
    [
        ("(x || g)", "(x | g)", True),
        ("(1 | g)", "(0 + f | g)", True),
        ("(1 | g)", "x + (1 | school / g)", True),
        ("(1 | g)", "x + (1 | item)", False),
        ("(x | g)", "(x || g) + (1 | item) + (1 | school)", False),
        ("x + (1 | g)", "(x | g)", False),
    ],
)
def test_only_nested_random_terms_are_tested(groups, small, large, nested):
    table = fb.anova(*(fb.lmer(f"y ~ {terms}", groups.dropna()) for terms in (small, large)))
    assert np.isfinite(table["Pr(>Chisq)"].iloc[1]) == nested


def test_other_families_are_not_tested_against_each_other(groups):
    counts = fb.glmer("count ~ (1 | g)", groups, "poisson")
    with pytest.raises(fb.FormulaBenchError, match="one family"):
        fb.anova(fb.lmer("count ~ (1 | g)", groups), counts)
    assert fb.anova(counts, fb.glm_nb("count ~ u + item", groups.dropna(subset="g")))["Pr(>Chisq)"].isna().all()
    assert "infinite theta" in str(fb.anova(counts, fb.glmer_nb("count ~ (1 | g)", groups)))


def test_cross_validation_says_whose_rows_it_predicts(growth, chicks):
    assert "new rows of known groups of Chick" in str(fb.cross_validate(growth, k=3)).replace("\n", " ")
    halves = chicks.Chick.cat.codes % 2
    found = fb.cross_validate(growth, folds=halves)
    held = [fb.predict(fb.update(growth, data=chicks[halves != k]), chicks[halves == k], re_form="NA") for k in (0, 1)]
    assert found["loss"].item() == pytest.approx(((pd.concat(held) - chicks.weight) ** 2).mean())
    for table in (
        found,
        fb.cross_validate(growth, groups="Chick", k=3),
        fb.compare(growth, validation=chicks.assign(Chick="new")),
    ):
        assert "from new groups of Chick" in " ".join(table.notes)


@pytest.mark.parametrize(
    ("formula", "family", "data"),
    [
        ("cbind(ncases, ncontrols) ~ as.integer(alcgp) + (1 | agegp) + (1 | tobgp)", "binomial", "esoph"),
        ("case ~ spontaneous + (1 | induced)", "binomial('cloglog')", "infert"),
        ("breaks ~ wool + (1 | tension / wool)", "poisson", "warpbreaks"),
    ],
)
def test_generalized_models_and_their_shares_of_variance_are_rs(r, formula, family, data):
    fit = fb.glmer(formula, fb.data(data), family)
    code = f"m <- lme4::glmer({formula}, {data}, {family}, control=lme4::glmerControl({TIGHT}, tolPwrss=1e-13)); "
    assert_close(fb.summary(fit).coefficients.iloc[:, :2], r(code + "coef(summary(m))[, 1:2]"), 1e-3)
    assert_close([fb.AIC(fit), fb.deviance(fit)], r(code + "c(AIC(m), deviance(m))"), 1e-6)
    shares = fb.compare(fit, statistics=["conditional_R2", "marginal_R2", "ICC"]).iloc[0, :3].to_numpy(float)
    assert_close(shares, r(code + "unname(c(unlist(performance::r2(m)), performance::icc(m)[[1]]))"), 1e-3)


def test_theta_is_lme4s_or_infinite(r):
    fit = fb.glmer_nb("breaks ~ wool + (1 | tension)", fb.data("warpbreaks"))
    code = "m <- lme4::glmer.nb(breaks ~ wool + (1 | tension), warpbreaks); c(lme4::getME(m, 'glmer.nb.theta'), AIC(m))"
    assert_close([fit.theta, fb.AIC(fit)], r(code), 1e-3)
    narrow = fb.glmer_nb("I(carb %/% 3 + gear) ~ (1 | cyl)", fb.data("mtcars"))
    assert "Theta is infinite" in str(fb.summary(narrow)) and narrow.converged


def test_the_table_has_variances_groups_and_shares(r, growth, chicks):
    table = fb.model_table(fb.lmer("weight ~ Time + (1 | Chick)", chicks), growth).droplevel(1)
    labels = ["SD (Chick: (Intercept))", "SD (Chick: Time)", "Correlation (Chick: (Intercept), Time)", "SD (Residual)"]
    assert list(table.index[-11:-6]) == [*labels, "Groups (Chick)"]
    theirs = r(f"{CHICKS}unname(c(unlist(performance::r2(m)), performance::icc(m)[[1]]))")
    assert_close(table.loc[["Conditional R²", "Marginal R²", "ICC"]].iloc[:, 1].to_numpy(float), theirs, 1e-5)


def test_no_scaling_of_a_predictor_changes_the_fit(growth, chicks):
    moved = fb.lmer(GROWTH, chicks.assign(Time=chicks.Time * 8.64e7 + 1.7e12, weight=chicks.weight * 1e-9))
    assert_close(fb.fitted(moved) * 1e9, fb.fitted(growth), 1e-6)
    assert_close(fb.anova(moved).iloc[[0, 2], 2:], fb.anova(growth).iloc[[0, 2], 2:], 1e-4)
    assert not fb.isSingular(moved)


@pytest.mark.parametrize("terms", ["(1 | g)", "(x | g)", "(1 | g/f)", "(0 + f | g)", "(x | g) + (1 | h)"])
def test_groups_that_lie_far_apart_leave_the_rest_as_it_is(terms):
    rng, g, f = np.random.default_rng(1), np.arange(360) // 12, np.arange(360) % 3
    d = pd.DataFrame(
        {"g": g, "f": np.array(list("pqr"))[f], "h": rng.integers(20, size=360), "x": rng.normal(size=360)}
    )
    within = rng.normal(size=360) + (rng.normal(size=(30, 3))[g, f] + rng.normal(size=30)[g] * d.x) / 2
    within += rng.normal(size=20)[d.h] / 2
    between = rng.normal(size=30)[g]
    near, far = (fb.lmer(f"y ~ x + f + {terms}", d.assign(y=within + ratio * between)) for ratio in (1e3, 2e4))
    assert near.converged and far.converged and fb.isSingular(near) == fb.isSingular(far)
    assert fb.logLik(far) + 29 * np.log(20) == pytest.approx(float(fb.logLik(near)), abs=0.02)
    tables = [fb.summary(fit).coefficients for fit in (near, far)]
    assert_close(tables[1].iloc[1:, :3], tables[0].iloc[1:, :3], 2e-3)
    assert tables[1]["df"].iloc[0] == pytest.approx(29, rel=2e-3)
    assert np.allclose(fb.residuals(far), fb.residuals(near), atol=2e-3)


def test_doubtful_fits_say_so(chicks):
    singular = fb.lmer("yield ~ N + (1 | block) + (1 | P)", fb.data("npk"))
    assert (
        fb.isSingular(singular)
        and fb.VarCorr(singular)["vcov"].iloc[1] == 0
        and "singular" in str(fb.model_table(singular))
    )
    for terms in ("(1 | Chick) + (Time | Chick)", "(I(Diet == 1) | Chick)"):
        assert "cannot tell apart" in " ".join(fb.lmer(f"weight ~ Time + {terms}", chicks).caveats())
    with pytest.warns(fb.FormulaBenchWarning, match="did not converge"):
        assert not fb.lmer(GROWTH, chicks, maxit=1).converged
    assert fb.glmer("I(weight > 90) ~ I(weight > 150) + (1 | Chick)", chicks, "binomial").unidentified


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("weight ~ (1 | Diet)", {"subset": "Diet == 1"}, "only one level"),
        ("weight ~ (1 | Chick:Time)", {}, "a level for every row"),
        ("I(weight > 90) ~ (1 | Chick:Time)", {"family": "binomial"}, "a level for every row"),
        ("weight ~ (factor(Time) | Chick)", {}, "600 random effects for 578 rows"),
        ("weight ~ Diet + (Time | Diet)", {}, "either fixed or random"),
        ("as.integer(Chick) ~ (1 | Chick)", {}, "the same throughout each group"),
        ("weight ~ Time:(1 | Chick)", {}, "no part in an interaction"),
        ("weight ~ (1 | Chick + Diet)", {}, "For crossed factors"),
        ("weight ~ (Time + I(2 * Time) | Chick)", {}, "aliased"),
        ("weight ~ (0 + Chick | Diet)", {}, "the limit is 40"),
        ("weight ~ Time", {"model": "lmer"}, "needs a random term"),
        ("weight ~ Time | Chick", {"model": "lmer"}, "in parentheses"),
        ("weight ~ (1 | Chick)", {"model": "lm"}, r"lmer\(\) or glmer"),
        ("weight ~ (1 | Chick)", {"family": "quasipoisson"}, "not quasipoisson"),
        ("I(weight / 7) ~ (1 | Chick)", {"family": "poisson"}, "whole counts"),
    ],
)
def test_bad_input_is_named(chicks, formula, options, cause):
    with pytest.raises(fb.FormulaBenchError, match=cause):
        fb.fit_model(formula, chicks, **options)


def test_only_crossed_factors_have_a_limit():
    rng, g = np.random.default_rng(0), np.arange(48_000) // 2
    d = pd.DataFrame({"g": g, "above": g // 2, "across": rng.permutation(g) // 2})
    d["y"] = rng.normal(size=len(d)) + rng.normal(size=24_000)[g] + rng.normal(size=12_000)[g // 2]
    assert_close(fb.VarCorr(fb.lmer("y ~ (1 | above / g)", d))["sdcor"].to_numpy(), np.ones(3), 0.03)
    with pytest.raises(fb.FormulaBenchError, match="12,000 random effects, and the limit is 10,000"):
        fb.lmer("y ~ (1 | g) + (1 | across)", d)


def test_a_saved_fit_keeps_its_groups(growth, chicks, tmp_path):
    growth.save(tmp_path / "fit")
    loaded = fb.load(tmp_path / "fit")
    for options in ({}, {"re_form": "NA"}):
        assert_close(*(fb.predict(fit, chicks, interval="prediction", **options) for fit in (loaded, growth)))
    for ask in (fb.VarCorr, lambda fit: fb.ranef(fit).to_frame(), fb.tidy):
        assert_close(ask(loaded).select_dtypes("number"), ask(growth).select_dtypes("number"))
    assert_close(fb.coef(loaded)["Chick"], fb.coef(growth)["Chick"])


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("count", "poisson")])
def test_partitions_give_the_same_fit(groups, response, family):
    formula, rows = f"{response} ~ x + (1 | school / item)", groups.assign(school=np.arange(len(groups)) % 40)
    whole, parts = (fb.fit_model(formula, data, family=family) for data in (rows, dd.from_pandas(rows, 3)))
    assert_close(fb.summary(parts).coefficients, fb.summary(whole).coefficients, 1e-5)
    assert_close(fb.fitted(parts).compute(), fb.fitted(whole), 1e-6)


def test_the_pictures_show_groups_and_the_population(growth):
    effects = fb.ranef(growth)
    intercepts, slopes = (ax.collections[1].get_offsets()[:, 0] for ax in fb.plot(effects).axes)
    assert_close(np.column_stack([intercepts, slopes]), effects["Chick"].sort_values("(Intercept)").to_numpy())
    for at, options in (({"Diet": "1"}, {"re_form": "NA"}), ({"Diet": "1", "Chick": "3"}, {})):
        x, y = fb.plot_fits(growth, x="Time", at=at).axes[0].lines[0].get_data()
        assert_close(y, fb.predict(growth, pd.DataFrame({"Time": x, **at}), **options).to_numpy())


def test_a_glmer_answers_as_a_glm_does():
    breaks, formula = fb.data("warpbreaks"), "breaks ~ wool + (1 | tension)"
    fit = fb.glmer(formula, breaks, "poisson")
    assert_close(np.exp(fit.linear_predictors), fb.fitted(fit))
    population = fit.at(re_form="NA")
    assert (population.deviance, population.overdispersion) == (fit.deviance, fit.overdispersion)
    step = fb.anova(fit, fb.glmer_nb(formula, breaks)).iloc[1]
    assert step["Pr(>Chisq)"] == pytest.approx(stats.chi2.sf(step["Chisq"], 1) / 2, abs=0)
    with pytest.raises(fb.FormulaBenchError, match="allow_new_levels must be True or False"):
        fb.predict(fit, breaks, allow_new_levels="no")


def test_stability_draws_whole_groups(chicks):
    sizes = []

    def search(rows):
        sizes.append(rows.groupby("Chick", observed=True).size())
        return fb.lmer("weight ~ Time + Diet + (1 | Chick)", rows)

    assert "groups of Chick" in str(fb.stability(search, chicks, 3))
    assert all(len(each) == 50 and each.max() == 12 for each in sizes) and len({each.sum() for each in sizes}) > 1


def test_a_table_can_have_profile_intervals():
    fit = fb.lmer("yield ~ N + (1 | block)", fb.data("npk"))
    table = fb.model_table(fit, statistic="conf_int", method="profile")
    assert f"{fb.confint(fit, 'N1').iloc[0, 0]:.3f}" in str(table)


def test_the_effects_of_two_stages_have_the_degrees_of_freedom_of_the_tests(chicks):
    fit = fb.two_stage("weight ~ Time | Chick", "~ Diet", chicks)
    effect = fb.avg_comparisons(fit, "Diet").iloc[0]
    assert (effect["conf.high"] - effect["estimate"]) / effect["std.error"] == pytest.approx(stats.t.isf(0.025, 46))


@pytest.mark.parametrize("model", ["lmer", "glmer"])
def test_rows_without_weight_count_for_nothing_in_any_block(model, chicks, monkeypatch):
    d = chicks.assign(w=np.arange(len(chicks)) % 3, use=np.arange(len(chicks)) % 7 > 0)
    d.loc[d.index[200:450], "w"] = 0  # and so whole blocks
    options = {"weights": "w"} | ({"family": "poisson"} if model == "glmer" else {})
    alone = fb.fit_model("weight ~ Time + (Time | Chick)", d[d.use & (d.w > 0)], model, **options)
    monkeypatch.setattr("formulabench.kinds.mixed.linear._BLOCK_CELLS", 1)
    fit = fb.fit_model("weight ~ Time + (Time | Chick)", d, model, subset="use", **options)
    assert_close([*fb.fixef(fit), *fit.standard_errors], [*fb.fixef(alone), *alone.standard_errors])
