import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from tests.checks import assert_close


def test_the_three_shapes_agree_with_broom(r, case):
    fit, m = case.fit(), f"library(broom); {case.r}"
    theirs = r(f"{m}; as.data.frame(tidy(m))").set_index("term")
    assert_close(fb.tidy(fit).set_index("term"), theirs, 100 * case.tolerance)
    if "offset" not in case.formula or case.kind != "lm":  # R's R-squared credits the offset
        assert_close(fb.glance(fit), r(f"{m}; data.frame(lapply(glance(m), as.numeric))"), 100 * case.tolerance)
    theirs = r(f"{m}; a <- augment(m, se_fit = TRUE); head(as.data.frame(a[grep('^[.][^r]|^.resid', names(a))]), 3)")
    assert_close(fb.augment(fit, se_fit=True).head(3), theirs, case.tolerance)


@pytest.mark.parametrize("kind", ["lm", "aov", "glm", "glm_nb", "ridge", "rlm", "rq", "gp", "rbf"])
def test_the_kinds_of_a_numeric_response_have_one_shape(kind):
    air = fb.data("airquality").set_axis(np.arange(153) // 2)
    fit = getattr(fb, kind)("Ozone ~ Wind + factor(Month)", air, na_action="exclude")

    tidy = fb.tidy(fit, conf_int=True)
    assert list(tidy) == ["term", "estimate", "std.error", "statistic", "p.value", "conf.low", "conf.high"]
    assert_close(tidy.set_index("term")["estimate"], fb.coef(fit))
    assert not ((tidy["conf.low"] > tidy["estimate"]) | (tidy["conf.high"] < tidy["estimate"])).any()

    glance = fb.glance(fit)
    assert list(glance)[-6:] == ["logLik", "AIC", "BIC", "deviance", "df.residual", "nobs"]
    assert_close(glance[["AIC", "deviance", "nobs"]].squeeze(), [fit.aic, fit.deviance, 116])

    rows = fb.augment(fit, type_predict="response")
    assert list(rows)[:5] == ["Ozone", "Wind", "Month", ".fitted", ".resid"]
    assert_close(rows[".fitted"], fb.fitted(fit))
    assert_close(rows[".resid"], fb.residuals(fit))
    pd.testing.assert_frame_equal(rows[["Ozone", "Wind", "Month"]], air[["Ozone", "Wind", "Month"]], check_dtype=False)

    new = fb.augment(fit, air.tail(4), interval="confidence")
    assert list(new) == [*air, ".fitted", ".lower", ".upper", *[".resid"] * ("glm" not in kind)]
    assert_close(new[".fitted"], fb.predict(fit, air.tail(4)))


@pytest.mark.parametrize("kind", ["ridge", "rlm", "rq", "gp"])
def test_other_kinds_refuse_by_name_what_does_not_apply(cars, kind):
    fit = getattr(fb, kind)("mpg ~ wt + hp", cars)
    for name in ["drop1", "Anova", "vcovHC", "vcovCL", "vif", "rstudent", "outliers", "bptest", "dwtest"]:
        with pytest.raises(fb.FormulaBenchError, match=rf"{name}\(\).* {kind}\(\)"):
            getattr(fb, name)(fit)
    if kind in ("ridge", "gp"):
        assert_close(fb.hatvalues(fit).sum(), fit.rank, 1e-6)


def test_new_rows_have_residuals_where_they_hold_the_response(cars):
    fit = fb.lm("log(mpg) ~ wt", cars)
    assert_close(fb.augment(fit, cars)[".resid"], fb.residuals(fit))
    assert list(fb.augment(fit, {"wt": [3]})) == ["wt", ".fitted"]


def test_several_models_are_stacked_under_their_names(cars):
    wb = fb.Workbench(cars)
    wb.register({"a": "mpg ~ wt", "b": "mpg ~ wt + hp"})
    assert list(fb.tidy(wb)["model"]) == ["a", "a", "b", "b", "b"]
    assert_close(fb.glance(wb).set_index("model")["BIC"], wb.BIC()["BIC"])


def test_odds_ratios_have_their_intervals(cars):
    fit = fb.glm("am ~ wt", cars, "binomial")
    table = fb.tidy(fit, conf_int=True, conf_level=0.9, exponentiate=True)
    assert_close(table[["conf.low", "conf.high"]], np.exp(fb.confint(fit, level=0.9).to_numpy()))
    assert_close(table["estimate"], np.exp(fb.coef(fit).to_numpy()))


QUESTIONS = {
    "confint": fb.confint,
    "drop1": lambda fit: fb.drop1(fit, test="F"),
    "add1": lambda fit: fb.add1(fit, "~ . + Solar.R"),
    "Anova": lambda fit: fb.Anova(fit, test_statistic="F"),
    "vcovHC": lambda fit: fb.vcovHC(fit, "HC5"),
    "vcovCL": lambda fit: fb.vcovCL(fit, "~ name + cut(Day, 4)", "HC2"),
    "bptest": lambda fit: fb.bptest(fit, "~ Day").p_value,
    "resettest": lambda fit: fb.resettest(fit, type="princomp").p_value,
    "outliers": lambda fit: fb.outliers(fit, 2)["rstudent"],
    "influence": lambda fit: fb.influence_measures(fit).compute() if is_lazy(fit) else fb.influence_measures(fit),
    "augment": lambda fit: fb.augment(fit).compute() if is_lazy(fit) else fb.augment(fit),
}


def is_lazy(fit):
    return isinstance(fit.design.source.frame, dd.DataFrame)


@pytest.mark.parametrize("name", QUESTIONS)
def test_answers_are_the_same_on_partitions(name):
    air = fb.data("airquality").assign(name=lambda d: "month " + d.Month.astype(str))
    whole, parts = (fb.glm("Ozone ~ Wind + Temp", d, weights="Day %% 7") for d in (air, dd.from_pandas(air, 3)))
    assert_close(QUESTIONS[name](parts), QUESTIONS[name](whole), 1e-7)


def test_augment_keeps_the_columns_of_data():
    air = fb.data("airquality")
    fit = fb.lm("Ozone ~ Wind", air)
    assert fb.augment(fit, data=air)[list(air)].equals(air.dropna(subset="Ozone"))
    with pytest.raises(fb.FormulaBenchError, match="has no extra"):
        fb.augment(fit, data=air.assign(extra=1))
