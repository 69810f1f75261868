import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from tests.checks import assert_close


@pytest.fixture
def wb(cars):
    wb = fb.Workbench(cars)
    wb.register({"a": "mpg ~ wt", "b": "mpg ~ wt * hp", "c": "mpg ~ hp * wt + factor(cyl)"})
    wb.register("logit", "am ~ wt", family="binomial")
    return wb


def numbers(table, model, *statistics):
    return np.column_stack([table[model].xs(name, level="statistic").dropna() for name in statistics])


def terms(table):
    return list(table.xs("estimate", level="statistic").index)


def cells(table, column=1):
    return [row[column].strip() for row in table.grid().rows]


def said(table):
    return " ".join(table.notes)


def test_the_numbers_are_rs(wb, r):
    table = wb.model_table(statistic=["std.error", "statistic", "p.value", "conf.int"], level=0.9)
    lines = ["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]
    theirs = r("m <- lm(mpg ~ wt * hp, mtcars); unname(cbind(coef(summary(m)), confint(m, level = 0.9)))")
    assert_close(numbers(table, "b", *lines), theirs)


def test_the_foot_is_on_each_models_own_scale_and_rows(r):
    wb = fb.Workbench(fb.data("airquality"))
    wb.register("log", "log(Ozone) ~ Wind", weights="Temp")
    wb.register("sun", "Ozone ~ Solar.R")
    table = wb.model_table(foot=["n", "R2", "adj_R2", "RMSE", "AIC", "BIC"])
    theirs = r(
        "unname(sapply(list(lm(log(Ozone) ~ Wind, airquality, weights = Temp), lm(Ozone ~ Solar.R, airquality)), "
        "function(m) c(nobs(m), summary(m)$r.squared, summary(m)$adj.r.squared, sigma(m), AIC(m), BIC(m))))"
    )
    assert_close(table.xs("", level="statistic").to_numpy(), theirs)
    assert "AIC and BIC cannot rank" in said(table)
    with pytest.raises(fb.FormulaBenchError, match="different"):
        wb.model_table(foot="delta_AIC")


def test_the_default_foot_suits_the_models(wb):
    def foot(table):
        return list(table.xs("", level="statistic").index)

    assert foot(wb.model_table("a", "b")) == ["N", "R²", "AIC", "BIC"]
    assert foot(wb.model_table("logit")) == ["N", "Deviance", "AIC", "BIC"]
    assert foot(fb.model_table(fb.glm("carb ~ wt", wb.data, "quasipoisson"))) == ["N", "Deviance"]
    assert wb.model_table("a", "b", foot="weight").iloc[-1].sum() == pytest.approx(1)
    assert wb.model_table("a", foot=[]).grid().foot is None


def test_robust_errors_are_per_model(wb, r):
    table = wb.model_table(vcov={"b": "HC1", "c": lambda fit: fb.vcovCL(fit, "gear")}, statistic=["std_error", "p"])
    theirs = r("m <- lm(mpg ~ wt * hp, mtcars); unname(lmtest::coeftest(m, sandwich::vcovHC(m, 'HC1'))[, c(2, 4)])")
    assert_close(numbers(table, "b", "std_error", "p_value"), theirs)
    assert_close(numbers(table, "a", "std_error")[:, 0], wb["a"].standard_errors)
    assert table.loc[("wt:hp", "std_error"), "c"] == pytest.approx(np.sqrt(fb.vcovCL(wb["c"], "gear").iloc[-1, -1]))
    assert "robust HC1 (b)" in said(table)


def test_ratios_keep_the_stars_of_the_original_test(wb):
    options = {"statistic": ["std_error", "conf_int"]}
    plain, ratios = wb.model_table(**options), wb.model_table(exponentiate="logit", **options)
    estimate, error, stars = numbers(plain, "logit", "estimate", "std_error", "stars").T
    expected = np.column_stack([np.exp(estimate), np.exp(estimate) * error, stars, np.exp(fb.confint(wb["logit"]))])
    assert_close(numbers(ratios, "logit", "estimate", "std_error", "stars", "conf_low", "conf_high"), expected)
    assert plain["a"].equals(ratios["a"])
    wald = wb.model_table("logit", method="wald", **options)
    assert_close(numbers(wald, "logit", "conf_low")[:, 0], estimate - 1.959963984540054 * error)
    assert "profile" in said(plain) and "profile" not in said(wald)


def test_an_interaction_has_one_row_however_it_is_written():
    data = fb.data("warpbreaks")
    one, other = fb.lm("breaks ~ wool * tension", data), fb.lm("breaks ~ tension * wool", data)
    table = fb.model_table(one, other)
    assert terms(table) == list(one.coefficients.index)
    assert_close(table.iloc[:, 0], table.iloc[:, 1])


def test_different_coefficients_of_one_name_keep_their_own_rows(cars):
    fit = fb.lm("mpg ~ x + x1", cars.assign(x=cars["am"].astype(int).astype(str), x1=cars["wt"]))
    table = fb.model_table(fit, statistic="conf_int")
    assert terms(table) == ["(Intercept)", "x1 (x)", "x1 (x1)"]
    assert_close(numbers(table, "Model 1", "conf_low", "conf_high"), fb.confint(fit).to_numpy())


def test_odd_names_lose_their_backticks(cars):
    fit = fb.lm("mpg ~ `Car weight` * hp", cars.rename(columns={"wt": "Car weight"}))
    assert terms(fb.model_table(fit, keep=["`Car weight`", "Car weight:hp"])) == ["Car weight", "Car weight:hp"]


def test_keep_drop_order_and_rename(wb):
    assert terms(wb.model_table(keep=["hp:wt", "factor(cyl)"])) == ["wt:hp", "factor(cyl)6", "factor(cyl)8"]
    table = wb.model_table(drop=["(Intercept)", "factor*"], order="hp", rename={"hp:wt": "Both"})
    assert terms(table) == ["hp", "wt", "Both"]
    merged = fb.model_table(wb["a"], fb.lm("mpg ~ log(wt)", wb.data), rename={"wt": "Weight", "log(wt)": "Weight"})
    assert merged.loc[("Weight", "estimate")].notna().all()


def test_no_value_shows_as_zero(cars):
    def shown(scale, **options):
        return cells(fb.model_table(fb.lm(f"mpg ~ I(wt * {scale})", cars), **options))[2:4]

    assert shown(1) == ["-5.344***", "(0.559)"]
    assert shown(1e4) == ["-0.000534***", "(0.000056)"]
    assert shown(1e12) == ["-5.3e-12***", "(5.6e-13)"]
    assert shown(0.01, digits=0, stars=False) == ["-534", "(56)"]
    assert shown(1, statistic="p_value", stars=[1e-20, 0.1]) == ["-5.344*", "(<0.001)"]


def test_pandas_operations_leave_the_stars_true(wb):
    table = wb.model_table("b", "c").round(2).rename(columns=str.upper)[["C"]]
    assert cells(table)[4] == "-0.100**"


def test_groups_bring_their_models_together(wb):
    table = wb.model_table(groups={"Ends": ["a", "c"]})
    assert list(table.columns) == [("Ends", "a"), ("Ends", "c"), ("", "b"), ("", "logit")]
    assert r"\cmidrule(lr){2-3}" in table.to_latex() and 'colspan="2"' in table.to_html()


@pytest.mark.filterwarnings("ignore::formulabench.FormulaBenchWarning")
def test_what_a_reader_must_know_is_in_the_notes(wb):
    wb.register({"twice": "mpg ~ wt + I(2 * wt) + hp", "broken": "mpg ~ log(am)"})
    wb.register("split", "am ~ factor(gear)", family="binomial")
    wb.register("short", "am ~ hp", family="binomial", maxit=1)
    wb.exclude("Valiant", reason="misprint")
    for words in ["not estimated: I(2 * wt) (twice)", "Separation", "short did not converge", "misprint", "broken"]:
        assert words in said(wb.model_table())
    robust = wb.model_table("twice", vcov="HC0")
    assert robust.loc[("hp", "std_error"), "twice"] == pytest.approx(np.sqrt(fb.vcovHC(wb["twice"], "HC0").iloc[2, 2]))
    assert robust.loc["I(2 * wt)"].isna().all(axis=None)


def test_other_kinds_say_how_they_were_fitted(wb):
    wb.register("upper", "mpg ~ wt", model="rq", tau=0.75)
    table = wb.model_table("a", "upper")
    assert_close(
        numbers(table, "upper", "estimate", "std_error"), wb["upper"].summary().coefficients.iloc[:, :2].values
    )
    assert "tau = 0.75" in said(table) and wb["upper"].about_errors in said(table)
    assert np.isnan(table.loc[("R²", ""), "upper"])


def test_partitions_give_the_same_table(cars):
    parts = pytest.importorskip("dask.dataframe").from_pandas(cars.reset_index(drop=True), npartitions=3)
    options = {"vcov": "HC3", "foot": ["n", "R2", "PRESS_RMSE", "AIC"]}
    formulas = ["log(mpg) ~ wt + factor(cyl)", "mpg ~ hp"]
    whole, parted = (fb.model_table([fb.lm(f, data) for f in formulas], **options) for data in (cars, parts))
    pd.testing.assert_frame_equal(whole, parted, rtol=1e-9)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"keep": "wtt"}, "Did you mean 'wt'"),
        ({"rename": {"weight": "W"}}, "Unknown coefficient 'weight'"),
        ({"rename": {"wt": "hp"}}, "Two coefficients of"),
        ({"statistic": "se"}, "Unknown statistic"),
        ({"foot": "R3"}, "Unknown statistic"),
        ({"vcov": "HC9"}, "Unknown vcov"),
        ({"vcov": {"z": "HC1"}}, "Unknown model 'z'"),
        ({"vcov": np.eye(2)}, "In b: vcov must be"),
        ({"groups": {"x": "a", "y": "a"}}, "one group"),
        ({"digits": -1}, "digits"),
        ({"stars": [5]}, "stars"),
        ({"statistic": "conf_int", "level": 95}, "level"),
        ({"drop": "*", "foot": []}, "empty"),
    ],
)
def test_bad_options_are_named(wb, options, cause):
    with pytest.raises(fb.FormulaBenchError, match=cause):
        wb.model_table(**options)


def test_options_in_their_other_natural_spellings(cars):
    fits = {"a": fb.lm("mpg ~ wt", cars), "b": fb.lm("mpg ~ hp", cars)}
    assert fb.model_table(fits, vcov=[None, "HC1"]).equals(fb.model_table(fits, vcov={"b": "HC1"}))
    assert fb.model_table(fits, foot=True, statistic=False).equals(fb.model_table(fits, statistic=None))
    assert fb.model_table(fits, notes=1974).notes[-1] == "1974"
    with pytest.raises(fb.FormulaBenchError, match="1 kinds of error for 2 models"):
        fb.model_table(fits, vcov=["HC1"])
