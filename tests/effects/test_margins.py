"""Marginal effects, against R's marginaleffects and against their definitions."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import formulabench as fb
from tests.checks import assert_close

INFERT = fb.data("infert")
FORMULA = "case ~ education + spontaneous * age + I(age^2) + log(parity)"
IN_R = f"suppressMessages(library(marginaleffects)); m <- glm({FORMULA}, binomial, infert); "
COLUMNS = ["estimate", "std.error", "conf.low"]


@pytest.mark.parametrize(
    ("function", "ours", "theirs"),
    [
        ("avg_slopes", {}, ""),
        (
            "avg_slopes",
            {"variables": "age", "by": "education", "vcov": "HC1"},
            "variables='age', by='education', vcov='HC1'",
        ),
        ("avg_slopes", {"type": "link", "wts": "parity"}, "type='link', wts='parity'"),
        ("avg_comparisons", {}, ""),
        ("avg_comparisons", {"variables": {"education": "pairwise"}}, "variables=list(education='pairwise')"),
        *(
            ("avg_comparisons", {"variables": {"age": x}}, f"variables=list(age={x!r})")
            for x in (5, "sd", "2sd", "iqr", "minmax")
        ),
        *(
            (
                "avg_comparisons",
                {"variables": {"age": [25, 35]}, "comparison": x},
                f"variables=list(age=c(25, 35)), comparison='{x}avg'",
            )
            for x in ("ratio", "lnratio", "lnor")
        ),
        ("avg_comparisons", {"variables": "age", "newdata": INFERT[:30]}, "variables='age', newdata=infert[1:30, ]"),
        ("avg_predictions", {}, "type='response'"),
        ("avg_predictions", {"by": "induced"}, "by='induced', type='response'"),
        ("avg_predictions", {"variables": "education"}, "variables='education', type='response'"),
    ],
)
def test_averages_are_rs(r, function, ours, theirs):
    found = getattr(fb, function)(fb.glm(FORMULA, INFERT, "binomial"), **ours)
    step = "eps=1e-3, " * (function == "avg_slopes")
    call = f"{IN_R}s <- as.data.frame({function}(m, {step}numderiv='richardson', {theirs})); ".replace(", )", ")")
    assert_close(found[COLUMNS], r(f"{call}s[c{tuple(COLUMNS)}]"), 1e-5)


def test_slopes_are_exact_where_the_derivative_is_known(cars):
    data = cars.assign(size=10.0 ** np.linspace(-6, 6, 32))
    fit = fb.glm("carb ~ log(size) + poly(wt, 2, raw=TRUE)", data, "poisson")
    (_, a, b, c), mu = fb.coef(fit), fb.fitted(fit)
    assert_close(
        fb.avg_slopes(fit)["estimate"].to_numpy(), [(mu * a / data["size"]).mean(), (mu * (b + 2 * c * data.wt)).mean()]
    )
    logs = fb.lm("log(mpg) ~ wt", cars)
    found = fb.avg_slopes(logs, type="original")["estimate"].item()
    assert found == pytest.approx(fb.coef(logs)["wt"] * np.exp(fb.fitted(logs)).mean())


def test_they_are_statsmodels_for_any_kind():
    theirs = sm.MNLogit(INFERT.induced, fb.model_matrix("~ age + parity", INFERT)).fit(disp=0).get_margeff()
    ours = fb.avg_slopes(fb.fit_model("factor(induced) ~ age + parity", INFERT, sm.MNLogit))
    assert_close(
        ours[["estimate", "std.error"]].to_numpy().T, [theirs.margeff.ravel(), theirs.margeff_se.ravel()], 1e-5
    )
    assert list(ours["group"]) == ["0", "1", "2"] * 2


def test_partitions_blocks_and_missing_values_change_nothing():
    data = pd.concat([INFERT] * 150, ignore_index=True).assign(age=lambda d: d.age.where(d.index % 11 > 0))
    ours, parts = (fb.glm(FORMULA, each, "binomial") for each in (data.dropna(), dd.from_pandas(data, npartitions=3)))
    for ask in (lambda m: fb.avg_slopes(m, by="education"), lambda m: fb.emmeans(m, "education", weights="cells")):
        assert_close(ask(parts).select_dtypes("number"), ask(ours).select_dtypes("number"), 1e-5)


def test_a_loaded_fit_takes_new_rows(tmp_path):
    (fit := fb.glm(FORMULA, INFERT, "binomial")).save(tmp_path / "fit")
    assert_close(fb.avg_slopes(fb.load(tmp_path / "fit"), newdata=INFERT)[COLUMNS], fb.avg_slopes(fit)[COLUMNS], 1e-6)


def test_risk_differences_of_several_models_stand_side_by_side():
    wb = fb.Workbench(INFERT.assign(any=INFERT.spontaneous > 0))
    wb.register({"crude": "case ~ any", "adjusted": "case ~ any + age + parity"}, family="binomial")
    table, risks = fb.model_table(fb.avg_comparisons(wb, "any")), INFERT.groupby(INFERT.spontaneous > 0).case.mean()
    assert table.loc[("any (TRUE - FALSE)", "estimate"), "crude"] == pytest.approx(risks[True] - risks[False])
    ratio = fb.avg_comparisons(wb["crude"], "any", comparison="ratio").iloc[0]
    assert ratio["statistic"] == pytest.approx((risks[True] / risks[False] - 1) / ratio["std.error"])


def test_a_grid_holds_the_others_at_typical_values():
    fit = fb.glm(FORMULA, INFERT, "binomial")
    grid = fb.datagrid(fit, age=[25, 35])
    assert list(grid.education) == ["6-11yrs"] * 2 and grid.parity[0] == 2
    found = fb.avg_predictions(fit, by="age", newdata=grid)
    assert_close(
        found[["estimate", "std.error"]].to_numpy(), fb.predict(fit, grid, type="response", se_fit=True).to_numpy()
    )


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda m: fb.avg_slopes(m, "agee"), "'agee'.*age"),
        (lambda m: fb.avg_slopes(fb.update(m, "~ cut(age, 3)")), "classes"),
        (lambda m: fb.avg_comparisons(m, {"parity": -1}), "not defined"),
        (lambda m: fb.avg_slopes(m, newdata=INFERT.drop(columns="age")), "no column 'age'"),
        (lambda m: fb.datagrid(m, age=range(2000), parity=range(2000)), "limit"),
    ],
)
def test_refusals(ask, cause):
    with pytest.raises(fb.FormulaBenchError, match=cause):
        ask(fb.glm(FORMULA, INFERT, "binomial"))


def test_a_replaced_column_is_known_in_a_grid_and_never_leaves_its_square_behind(cars):
    wb = fb.Workbench(cars)
    wb.assign(square="hp^2", place="rank(wt)")
    wb.assign(hp="log(hp)")
    wb.register({"log": "mpg ~ hp + wt", "square": "mpg ~ hp + square", "rank": "mpg ~ wt + place"})
    expected = fb.lm("mpg ~ log(hp) + wt", cars).predict({"hp": np.exp(np.log(cars.hp).mean()), "wt": 2})
    assert_close(wb.predict("log", fb.datagrid(wb["log"], wt=2)), expected)
    for name in ("square", "rank"):
        for ask in (fb.avg_slopes, fb.plot_fits, lambda fit: fb.emmeans(fit, "1")):
            with pytest.raises(fb.FormulaBenchError, match="cannot follow"):
                ask(wb[name])
