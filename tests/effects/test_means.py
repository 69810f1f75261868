"""Adjusted means, their contrasts and the analysis of variance, against R's emmeans and stats."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

import formulabench as fb
from formulabench.effects.adjustments import dunnett_tail, tukey_tail
from tests.checks import assert_close, assert_prints

pytestmark = pytest.mark.filterwarnings("ignore::formulabench.FormulaBenchWarning")
BREAKS = fb.data("warpbreaks").iloc[4:].assign(hours=lambda d: np.arange(len(d)) % 7 + 1.0)
IN_R = "d <- warpbreaks[-(1:4), ]; d$hours <- (seq_len(nrow(d)) - 1) %% 7 + 1; suppressMessages(library(emmeans)); "
LINE = "breaks ~ wool * tension + hours"
MODELS = {
    f"lm({LINE}, d)": lambda: fb.lm(LINE, BREAKS),
    f"lm({LINE}, d, weights=hours)": lambda: fb.lm(LINE, BREAKS, weights="hours"),
    "lm(log(breaks) ~ wool + tension * poly(hours, 2), d)": lambda: fb.lm(
        "log(breaks) ~ wool + tension * poly(hours, 2)", BREAKS
    ),
    "lm(sqrt(breaks) ~ wool + tension, d)": lambda: fb.lm("sqrt(breaks) ~ wool + tension", BREAKS),
    "glm(breaks ~ wool + tension + offset(log(hours)), poisson, d)": lambda: fb.glm(
        "breaks ~ wool + tension + offset(log(hours))", BREAKS, "poisson"
    ),
    "glm(breaks ~ wool + tension, quasipoisson, d, offset=log(hours))": lambda: fb.glm(
        "breaks ~ wool + tension", BREAKS, "quasipoisson", offset="log(hours)"
    ),
    "glm(cbind(breaks, 30) ~ wool * tension, binomial, d)": lambda: fb.glm(
        "cbind(breaks, 30) ~ wool * tension", BREAKS, "binomial"
    ),
    "glm(breaks ~ wool + tension, Gamma, d)": lambda: fb.glm("breaks ~ wool + tension", BREAKS, "Gamma"),
    "MASS::glm.nb(breaks ~ wool + tension, d)": lambda: fb.glm_nb("breaks ~ wool + tension", BREAKS),
}


def numbers(r, code, setup=IN_R):
    """The numeric columns of a table of emmeans, with intervals and any tests."""
    return r(f"{setup}s <- as.data.frame(suppressMessages({code})); s[sapply(s, is.numeric) & names(s) != 'null']")


def both(code):
    return f"summary({code}, infer=TRUE)"


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("type", ["link", "response"])
def test_means_and_pairs_are_rs(r, model, type):
    means, theirs = (
        fb.emmeans(MODELS[model](), "~ tension | wool", type=type),
        f"emmeans({model}, ~ tension | wool, type='{type}')",
    )
    assert_close(means, numbers(r, theirs), 1e-5)
    assert_close(fb.pairs(means), numbers(r, both(f"pairs({theirs})")), 2e-3)  # R's qtukey has four digits
    assert list(fb.pairs(means)["contrast"]) == r(f"{IN_R}as.character(summary(pairs({theirs}))$contrast)")


@pytest.mark.parametrize("weights", ["equal", "proportional", "outer", "cells", "flat"])
def test_weights(r, cars, weights):
    formula = "mpg ~ factor(cyl) + am + factor(gear) + wt"
    expected = numbers(r, f"emmeans(lm({formula}, mtcars), ~ cyl, weights='{weights}', at=list(wt=3))")
    assert_close(fb.emmeans(fb.lm(formula, cars), "cyl", weights=weights, at={"wt": 3}), expected)


@pytest.mark.parametrize(
    ("method", "adjust", "tolerance"),
    [
        *((method, "none", 1e-8) for method in ("revpairwise", "trt.vs.ctrl", "trt.vs.ctrlk", "consec", "poly")),
        *(
            ("pairwise", adjust, 1e-8)
            for adjust in ("scheffe", "sidak", "bonferroni", "holm", "hochberg", "hommel", "BY")
        ),
        ("eff", "fdr", 1e-8),
    ],
)
def test_contrasts_and_adjustments(r, method, adjust, tolerance):
    means = fb.emmeans(fb.lm("weight ~ feed", fb.data("chickwts")), "feed")
    theirs = f"contrast(emmeans(lm(weight ~ feed, chickwts), ~ feed), '{method}', adjust='{adjust}')"
    assert_close(ours := fb.contrast(means, method, adjust=adjust), numbers(r, both(theirs)), tolerance)
    assert list(ours["contrast"]) == r(f"{IN_R}as.character(summary({theirs})$contrast)")


def test_the_tails_of_tukey_and_dunnett():
    for means, df in [(2, 1), (3, 4.5), (12, 30), (100, 2), (40, 5000)]:
        q = np.array([0.5, 3, 6, 9])
        assert_close(tukey_tail(q, means, df), stats.studentized_range.sf(q, means, df), 1e-5)
    assert_close(tukey_tail(np.sqrt(2) * np.array([9.0]), 2, np.inf), 2 * stats.norm.sf(9), 1e-8)
    assert_close(dunnett_tail(np.array([2.0, 7]), 1, 9), 2 * stats.t.sf([2, 7], 9), 1e-8)
    plants = fb.data("PlantGrowth")
    control, *others = (group.weight for _, group in plants.groupby("group", observed=True))
    means = fb.emmeans(fb.lm("weight ~ group", plants), "group")
    for adjust in (None, "mvt"):
        found = fb.contrast(means, "trt.vs.ctrl", adjust=adjust)["p.value"]
        assert_close(found.to_numpy(), stats.dunnett(*others, control=control, random_state=0).pvalue, 5e-3)
    assert list(fb.contrast(means, "trt.vs.ctrl", ref="trt1")["contrast"]) == ["ctrl - trt1", "trt2 - trt1"]


def test_mvt_holds_for_tests_that_are_linearly_dependent():
    means = fb.emmeans(fb.lm("count ~ spray", fb.data("InsectSprays")), "spray")  # balanced, so Tukey's is exact
    assert fb.pairs(means, adjust="mvt")["p.value"].tolist() == pytest.approx(
        list(fb.pairs(means)["p.value"]), abs=5e-4
    )


def test_slopes(r):
    fit, theirs = fb.lm(formula := "breaks ~ wool + tension * log(hours)", BREAKS), f"lm({formula}, d)"
    expected = numbers(r, f"emtrends({theirs}, ~ tension, var='hours', delta.var=1e-7)")
    assert_close(fb.emtrends(fit, "tension", "hours"), expected, 1e-5)


def test_what_cannot_be_estimated_is_blank_with_the_reason(cars):
    fit = fb.lm("mpg ~ factor(cyl) * vs", cars)
    means = fb.emmeans(fit, "cyl")
    assert (
        means["emmean"].isna().tolist() == [False, False, True]
        and "empty cell" in str(means)
        and "cyl = 8" in str(means)
    )
    assert fb.pairs(means)["p.value"].isna().tolist() == [False, True, True]
    assert_close(
        fb.emmeans(fit, "cyl", weights="cells")["emmean"].to_numpy(), cars.groupby("cyl").mpg.mean().to_numpy()
    )
    assert fb.emmeans(fb.lm("mpg ~ wt + I(2 * wt) + am", cars), "am")["emmean"].notna().all()


def test_assigned_columns_follow_those_they_come_from(cars):
    wb = fb.Workbench(cars)
    wb.assign(square="wt^2", size="log(disp)", heavy="wt > 3")
    wb.register({"assigned": "mpg ~ am + wt + square + size", "inline": "mpg ~ am + wt + I(wt^2) + log(disp)"})
    for found in (
        fb.emmeans(wb, "am", at={"disp": 100}),
        fb.emtrends(wb, "am", "wt"),
        fb.avg_slopes(wb, ["wt", "disp"]),
    ):
        assert_close(*(table.select_dtypes("number") for table in found.values()), 1e-6)
    assert fb.avg_slopes(wb["assigned"], "size")["estimate"].item() == pytest.approx(fb.coef(wb["assigned"])["size"])


def test_an_offset_of_zero_gives_rates_and_clusters_their_own_df():
    fit = fb.glm("breaks ~ wool + offset(log(hours))", BREAKS, "poisson")
    sums = BREAKS.groupby("wool", observed=True)[["breaks", "hours"]].sum()
    rates = fb.emmeans(fit, "wool", type="response", offset=0, cluster="hours")
    assert_close(rates["rate"].to_numpy(), (sums.breaks / sums.hours).to_numpy(), 1e-6)
    assert set(rates["df"]) == {6} and "clustered by hours" in str(rates)
    assert fb.pairs(rates)["p.value"].item() == pytest.approx(fb.summary(fit, cluster="hours").coefficients.iloc[1, 3])


def test_results_stand_beside_fits_with_their_own_tests():
    found = fb.emmeans(fb.glm("breaks ~ wool + tension", BREAKS, "poisson"), "pairwise ~ tension", type="response")
    ratios = found["contrasts"]
    table = fb.model_table({"m": ratios}, statistic=["p_value", "conf_int"])["m"]
    for line, column in {"estimate": "ratio", "p_value": "p.value", "conf_low": "asymp.LCL"}.items():
        assert_close(table.xs(line, level=1).to_numpy(), ratios[column].to_numpy())
    assert_close(fb.confint(ratios).to_numpy(), ratios[["asymp.LCL", "asymp.UCL"]].to_numpy())
    assert list(fb.multiplot(found["emmeans"], plot=False).term) == [f"tension = {level}" for level in "LMH"]
    with pytest.raises(fb.FormulaBenchError, match="not a model"):
        fb.model_table(ratios, vcov="HC1")


def test_a_model_without_errors_has_means_alone():
    means = fb.emmeans(fb.fit_model("breaks ~ wool", BREAKS, DecisionTreeRegressor()), "wool")
    assert_close(means["emmean"].to_numpy(), BREAKS.groupby("wool", observed=True).breaks.mean().to_numpy())
    assert means["SE"].isna().all() and "no errors" in str(means)


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda m: fb.emmeans(m, "~ tenson"), "'tenson'.*tension"),
        (lambda m: fb.emmeans(m, "tension", at={"wool": "C"}), "level of wool 'C'"),
        (lambda m: fb.emmeans(m, "tension", at={"hours": "many"}), "takes numbers"),
        (lambda m: fb.emmeans(m, "tension", at={"hours": range(400_000)}), "limits are"),
        (lambda m: fb.pairs(fb.emmeans(m, "hours")), "only one mean"),
        (lambda m: fb.pairs(fb.emmeans(m, "hours", at={"hours": range(300)})), "20,000"),
        (lambda m: fb.pairs(fb.emmeans(m, "tension")[:2]), "whole table"),
        (lambda m: fb.contrast(fb.emmeans(m, "tension"), {"a": [1, -1]}), "each of L, M, H"),
        (lambda m: fb.emtrends(m, "tension", "wool"), "no slope"),
        (lambda m: fb.emmeans(fb.update(m, "~ log(hours)"), "hours", at={"hours": 0}), "not defined"),
        (lambda m: fb.lm("breaks ~ wool + Error(tension)", BREAKS), "aov"),
        (lambda m: fb.aov("breaks ~ wool * Error(tension)", BREAKS), "Error"),
        (lambda m: fb.aov("breaks ~ wool + Error(hours)", BREAKS), r"factor\(hours\)"),
        (lambda m: fb.lm("breaks ~ s(hours)", BREAKS), r"ns\("),
        (lambda m: fb.lm("breaks ~ wool + (1 | tension)", BREAKS), "random term"),
        (lambda m: fb.TukeyHSD(fb.aov("breaks ~ wool + Error(tension)", BREAKS)), "emmeans"),
    ],
)
def test_refusals(ask, cause):
    with pytest.raises(fb.FormulaBenchError, match=cause):
        ask(fb.lm(LINE, BREAKS))


@pytest.mark.parametrize("formula", ["breaks ~ wool * tension", "breaks ~ tension + hours + wool"])
def test_tukey_on_an_unbalanced_design(r, formula):
    fit, theirs = fb.aov(formula, BREAKS), f"aov({formula}, d)"
    assert_prints(fb.summary(fit), r(f"{IN_R}capture.output(summary({theirs}))"))
    for term, table in (found := fb.TukeyHSD(fit, ordered=True)).items():
        assert_close(table, r(f"{IN_R}suppressWarnings(TukeyHSD({theirs}, '{term}', ordered=TRUE))[[1]]"), 2e-3)
    assert (
        "not balanced" in found.notes[0]
        and not fb.TukeyHSD(fb.aov("breaks ~ wool * tension", fb.data("warpbreaks"))).notes
    )


@pytest.mark.parametrize(
    ("formula", "data"),
    [
        ("log(yield) ~ N * P * K + Error(block)", "npk"),
        ("yield ~ block + N + Error(block)", "npk"),
        ("uptake ~ Type * Treatment * factor(conc) + Error(Plant / factor(conc))", "CO2"),
        ("weight ~ Diet * Time + Error(Chick / factor(Time > 10))", "ChickWeight"),
    ],
)
def test_strata_print_as_rs(r, formula, data):
    expected = r(f"capture.output(summary(suppressWarnings(aov({formula}, {data}))))")
    assert_prints(ours := fb.summary(fb.aov(formula, fb.data(data))), expected)
    assert ("unequal size" in str(ours)) == (data == "ChickWeight")


def test_means_of_a_split_plot_have_the_errors_of_their_strata(r):
    fit = fb.aov(formula := "uptake ~ Type * conc + Error(Plant)", fb.data("CO2").astype({"conc": "category"}))
    setup = f"{IN_R}d <- transform(CO2, conc=factor(conc)); m <- aov({formula}, d); "
    for specs in ("~ Type", "~ conc", "~ Type | conc"):
        assert_close(fb.emmeans(fit, specs), numbers(r, f"emmeans(m, {specs})", setup), 1e-6)
        expected = numbers(r, both(f"pairs(emmeans(m, {specs}), adjust='sidak')"), setup)
        assert_close(fb.pairs(fb.emmeans(fit, specs), adjust="sidak"), expected, 1e-6)
    assert fb.update(fit, "~ . - Type:conc").formula == "uptake ~ Type + conc + Error(Plant)"


def test_a_script_gives_the_same(capsys):
    found = fb.run_r("""
        m <- aov(breaks ~ wool * tension, warpbreaks)
        summary(m); TukeyHSD(m, "tension")
        e <- emmeans(m, pairwise ~ tension | wool, adjust = "holm"); p <- summary(e$contrasts)$p.value
        own <- contrast(e$emmeans, list(low = c(1, -0.5, -0.5)))
        s <- avg_comparisons(m, variables = list(tension = "sequential"), newdata = datagrid(wool = "B", model = m))
        w <- waldtest(m, . ~ . - wool:tension, vcov = vcovHC); lrtest(m); NeweyWest(m, lag = 1, prewhite = FALSE)
        summary(aov(yield ~ N + Error(block), npk)); deltaMethod(m, "woolB / 2")
    """)
    fit = fb.lm("breaks ~ wool * tension", fb.data("warpbreaks"))
    assert_close(found["p"], fb.pairs(fb.emmeans(fit, "tension", "wool"), adjust="holm")["p.value"].to_numpy())
    assert found["w"].iloc[1, -1] == fb.waldtest(fit, "wool:tension", vcov="HC3").p_value
    assert list(found["s"]["contrast"]) == ["H - M", "M - L"] and len(found["own"]) == 2
    assert "Error: Within" in (printed := capsys.readouterr().out) and "H-M" in printed


def test_strata_make_one_table_and_unequal_ones_give_no_means():
    whole, short = (fb.aov("yield ~ N + Error(block)", rows) for rows in (fb.data("npk"), fb.data("npk")[1:]))
    assert_close(fb.anova(whole).loc["Within"], fb.summary(whole)["Error: Within"])
    assert "unequal size" in str(fb.anova(short))
    with pytest.raises(fb.FormulaBenchError, match="differ in size"):
        fb.emmeans(short, "N")


@pytest.mark.parametrize("term", ["cut(hours, c(0, 2, 7))", "factor(hours > 2)", "I(hours > 2)"])
def test_a_number_that_is_cut_is_treated_as_in_r(r, term):
    expected = numbers(r, f"emmeans(lm(breaks ~ wool + {term}, d), ~ wool)")
    assert_close(fb.emmeans(fb.lm(f"breaks ~ wool + {term}", BREAKS), "wool"), expected)


def test_a_trend_leaves_out_the_offset():
    fit = fb.glm("breaks ~ hours + offset(log(hours))", BREAKS, "poisson")
    assert fb.emtrends(fit, "1", "hours")["hours.trend"].item() == pytest.approx(fb.coef(fit)["hours"])


def test_an_assigned_response_is_transformed_back_and_tables_say_what_was_excluded():
    wb = fb.Workbench(BREAKS)
    wb.assign(logged="log(breaks)")
    wb.exclude(BREAKS.index[0])
    wb.register({"assigned": "logged ~ wool", "inline": "log(breaks) ~ wool"})
    for found in (fb.pairs(fb.emmeans(wb, "wool", type="response")), fb.avg_comparisons(wb, type="original")):
        assert_close(*(table.select_dtypes("number") for table in found.values()))
        assert "Excluded" in (text := str(fb.model_table(found))) and "Response: breaks" in text


def test_only_logarithms_are_exponentiated():
    fit = fb.glm("cbind(breaks, 30) ~ wool", BREAKS, "binomial")
    logs, ratios = (fb.pairs(fb.emmeans(fit, "wool", type=type)) for type in ("link", "response"))
    assert_close(*(fb.tidy(each, exponentiate=True)["estimate"] for each in (logs, ratios)))
    risks = fb.avg_comparisons(fit)
    assert fb.model_table({"m": risks}, exponentiate=True).iloc[0, 0] == risks["estimate"].item()


def test_contrasts_by_level_of_contrasts_and_of_effects():
    fit = fb.lm("breaks ~ wool * tension", BREAKS)
    means = fb.emmeans(fit, "tension", at={"wool": "A"})
    own = fb.contrast(means, {"H - L": pd.Series({"H": 1, "L": -1})})
    assert own["estimate"].item() == pytest.approx(fb.coef(fit)["tensionH"])
    twice = fb.pairs(fb.pairs(fb.emmeans(fit, "~ wool | tension")), by="contrast", adjust="none")
    effects = fb.pairs(fb.avg_comparisons(fit, "wool", by="tension"), reverse=True)
    for found in (twice, effects):
        assert_close(found[["estimate", "SE"]].to_numpy()[0], fb.summary(fit).coefficients.iloc[-2, :2].to_numpy())


def test_many_predictors_and_one_called_self():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 70))).add_prefix("x")
    data["self"], data["g"] = np.resize(list("ab"), 200), np.resize(list("abbcd"), 200)
    fit = fb.lm("x0 ~ .", data)
    for found in (fb.pairs(fb.emmeans(fit, "self", weights="outer"), reverse=True), fb.avg_comparisons(fit, "self")):
        assert found["estimate"].item() == pytest.approx(fb.coef(fit)["selfb"])
    assert fb.plot_fits(fit).axes


def test_a_band_takes_clustered_errors(cars):
    fit = fb.lm("mpg ~ wt", cars)
    band = fb.plot_fits(fit, cluster="carb").axes[0].collections[0].get_paths()[0].vertices
    expected = fb.predict(fit, {"wt": [cars.wt.min()]}, interval="confidence", cluster="carb")
    assert band[:, 1].max() == pytest.approx(expected["upr"].item())
