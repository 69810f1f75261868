import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from tests.checks import assert_close


def bench(data, models, validation=None, **options):
    wb = fb.Workbench(data, validation)
    wb.register(models, **options)
    return wb


def said(table):
    return " ".join(table.notes)


@pytest.mark.parametrize(
    ("formula", "weights"),
    [("mpg ~ wt * hp", None), ("mpg ~ 0 + wt + qsec", None), ("mpg ~ wt + I(2 * wt) + offset(qsec)", "carb - 1")],
)
def test_linear_statistics_agree_with_r(r, cars, formula, weights):
    row = fb.compare(fb.lm(formula, cars, weights=weights), statistics="all").iloc[0]
    expected = r(
        f"m <- lm({formula}, mtcars, weights = {weights or 'NULL'}); s <- summary(m); f <- s$fstatistic; "
        "e <- weighted.residuals(m); c(n = nobs(m), RSS = deviance(m), RMSE = s$sigma, R2 = s$r.squared, "
        "adj_R2 = s$adj.r.squared, F = f[[1]], p_value = pf(f[[1]], f[[2]], f[[3]], lower.tail = FALSE), AIC = AIC(m), "
        "BIC = BIC(m), AICc = MuMIn::AICc(m), DW = sum(diff(e)^2) / sum(e^2), "
        "PRESS_RMSE = sqrt(mean((e / (1 - hatvalues(m)))^2)), "
        "cond = kappa(qr.R(m$qr)[1:m$rank, 1:m$rank], exact = TRUE))"
    )
    np.testing.assert_allclose(row[expected.index].astype(float), expected, rtol=1e-8)


def test_glm_statistics_agree_with_r(r, cars):
    row = fb.compare(fb.glm("am ~ gear + I(hp > 120)", cars, "quasibinomial"), statistics=["AUC"]).iloc[0]
    assert row["AUC"] == pytest.approx(
        r("p <- fitted(glm(am ~ gear + I(hp > 120), binomial, mtcars)); wilcox.test(p[mtcars$am == 1], "
          "p[mtcars$am == 0], exact = FALSE)$statistic[[1]] / (13 * 19)")
    )  # fmt: skip
    names = ["deviance", "pseudo_R2", "dispersion", "Brier"]
    expected = r(
        "m <- glm(vs ~ mpg, binomial, mtcars); c(deviance(m), 1 - deviance(m) / m$null.deviance, "
        "sum(resid(m, 'pearson')^2) / 30, mean(resid(m, 'response')^2))"
    )
    assert_close(fb.compare(fb.glm("vs ~ mpg", cars, "binomial"), statistics=names)[names].to_numpy()[0], expected)
    wb = bench(fb.data("warpbreaks"), {"a": "breaks ~ tension", "b": "breaks ~ wool * tension"}, family="quasipoisson")
    expected = r(
        "b <- glm(breaks ~ wool * tension, poisson, warpbreaks); a <- update(b, . ~ tension); "
        "chat <- summary(update(b, family = quasipoisson))$dispersion; MuMIn::QAIC(a, b, chat = chat)$QAIC"
    )
    assert_close(wb.compare()["QAIC"].to_numpy(), expected)


@pytest.mark.parametrize(
    ("response", "undo"), [("mpg", np.positive), ("log(mpg + 1)", np.expm1), ("1/mpg", np.reciprocal)]
)
def test_press_equals_leaving_each_row_out(cars, response, undo):
    formula = f"{response} ~ wt + factor(cyl) + offset(hp / 1e5)"
    fits = {car: fb.lm(formula, cars.drop(car), weights="carb") for car in cars.index}
    errors = np.array([cars.mpg[car] - undo(fit.predict(cars.loc[[car]]).item()) for car, fit in fits.items()])
    expected = np.sqrt(np.mean(cars.carb * errors**2))
    assert fb.compare(fb.lm(formula, cars, weights="carb"))["PRESS_RMSE"].item() == pytest.approx(expected)


def test_likelihoods_carry_the_jacobian(r, cars):
    table = bench(cars, {"plain": "mpg ~ wt", "tenths": "I(10 * mpg) ~ wt", "log": "log10(mpg) ~ wt"}).compare(
        statistics="all"
    )
    names = ["AIC", "RMSE", "R2", "MAPE", "PRESS_RMSE"]
    assert_close(*table.loc[["plain", "tenths"], names].to_numpy())
    expected = r(
        "m <- lm(log(mpg) ~ wt, mtcars); -2 * sum(dlnorm(mtcars$mpg, fitted(m), sqrt(deviance(m) / 32), TRUE))"
    )
    assert table.loc["log", "neg2LogL"] == pytest.approx(expected)


def test_an_estimated_power_counts(cars):
    auto = fb.lm("mpg ~ wt", cars, box_cox="auto")
    table = fb.compare(auto, fb.lm("mpg ~ wt", cars, box_cox=auto.box_cox), statistics=["parameters", "AIC"])
    assert_close(table[["parameters", "AIC"]].diff().to_numpy()[1], [-1, -2])


def test_a_root_of_zero_has_no_density():
    wb = bench(
        fb.data("InsectSprays"), {"plain": "count ~ spray", "root": "sqrt(count) ~ spray", "flat": "sqrt(count) ~ 1"}
    )
    table = wb.compare("plain", "root", statistics=["AIC"])
    assert table["AIC"].isna().tolist() == [False, True]
    assert "no density" in said(table)
    assert list(fb.verdict(wb).votes) == ["PRESS_RMSE"]
    assert_close(wb.compare("root", "flat", statistics="AIC")["AIC"], wb.AIC("root", "flat")["AIC"])


def test_a_density_is_never_ranked_against_a_mass():
    wb = bench(fb.data("warpbreaks"), {"normal": "breaks ~ wool * tension"})
    wb.register("counts", "breaks ~ 1", family="poisson")
    assert wb.compare(statistics=["AIC"])["AIC"].isna().all()
    assert_close(wb.compare()["cv"], wb.cross_validate(loss="squared")["loss"] ** 0.5)
    assert wb.best().name == "normal"
    with pytest.raises(fb.FormulaBenchError, match="different kinds"):
        wb.best(by="BIC")


def test_weights_that_differ_are_left_out_of_the_errors(cars):
    fits = {"plain": fb.lm("mpg ~ wt", cars), "tiny": fb.lm("mpg ~ wt", cars, weights="carb / 1000")}
    assert_close(fb.compare(fits, statistics="RSS")["RSS"].to_numpy(), [(f.residuals**2).sum() for f in fits.values()])
    assert fb.best(fits, by="RMSE").name == "plain"


def test_best_returns_the_fit_that_was_compared():
    wb = bench(fb.data("airquality"), {"wind": "Ozone ~ Wind + Temp", "sun": "Ozone ~ Solar.R"})
    assert (wb.best().name, wb.best().nobs, wb["wind"].nobs) == ("wind", 111, 116)
    assert "111 rows" in said(wb.compare())


def test_majorities_and_ties(cars):
    wb = bench(cars, {"all": "mpg ~ .", "power": "mpg ~ wt + hp"})
    assert wb.best(by=["R2", "MAD", "BIC"]).name == "all"
    assert wb.best(by=["R2", "BIC"]).name == "power"
    assert "The criteria disagree: R² prefers all." in said(wb.compare(by=["R2", "BIC"]))
    exact = cars.assign(idle=fb.lm("qsec ~ mpg + wt", cars).residuals)  # it explains nothing at all
    assert bench(exact, {"more": "mpg ~ wt + idle", "fewer": "mpg ~ wt"}).best(by="RSS").name == "fewer"


def test_the_third_voter(cars):
    models = {"power": "mpg ~ wt + hp", "weight": "mpg ~ wt"}
    assert list(fb.verdict(bench(cars, models)).votes) == ["AICc", "BIC", "PRESS_RMSE"]
    assert list(fb.verdict(bench(cars[:24], models, cars[24:])).votes) == ["AICc", "BIC", "validation_RMSE"]
    wb = bench(cars, {"a": "carb ~ hp", "b": "carb ~ hp + gear"}, family="poisson")
    assert_close(wb.compare(cv=4)["cv"], wb.cross_validate(k=4, loss="deviance")["loss"] * len(cars))


@pytest.mark.parametrize("weights", [None, "carb"])
def test_held_out_error_is_in_the_units_of_its_neighbours(cars, weights):
    card = fb.compare(fb.lm("log(mpg) ~ wt", cars, weights=weights), cv="loo")
    assert_close(card["cv"], card["PRESS_RMSE"])
    assert "root mean squared error" in " ".join(card.notes)
    medians = [fb.rq(formula, cars, weights=weights) for formula in ("mpg ~ wt", "mpg ~ hp")]
    assert_close(fb.compare(medians, cv=4)["cv"], fb.cross_validate(medians, k=4)["loss"])


def test_a_choice_overrides_and_both_are_marked(cars):
    wb = bench(cars, {"weight": "mpg ~ wt", "power": "mpg ~ wt + hp"})
    wb.choose("weight")
    assert wb.compare()["choice"].tolist() == ["chosen", "best"]
    assert (wb.best().name, wb.best(by="AIC").name, wb.best("power").name) == ("weight", "power", "power")
    wb.choose("power")
    assert wb.compare()["choice"].tolist() == ["", "best, chosen"]


def test_blanks_have_reasons_and_never_win(cars):
    wb = bench(cars[:7], {"line": "mpg ~ wt", "crowded": "mpg ~ wt + hp + disp + qsec", "full": "mpg ~ ."})
    table = wb.compare()
    assert table["AICc"].isna().tolist() == [False, True, True]
    for words in ("too few rows", "leverage of 1", "nearly as many parameters"):
        assert words in said(table)
    assert wb.best().name == wb.best(by="AICc").name == "line"
    with pytest.raises(fb.FormulaBenchError, match="too few"):
        wb.best("crowded", "full", by="AICc")


def test_the_smallest_exact_fit_wins():
    data = pd.DataFrame({"x": np.arange(12.0), "z": np.cos(np.arange(12))})
    for y in (2 * data.x, data.x / 3 + 0.1, 0 * data.x + 3):
        wb = bench(data.assign(y=y), {"wrong": "y ~ 0 + z + I(z^2)", "padded": "y ~ z + x", "right": "y ~ x"})
        assert wb.best().name == wb.best(by="AIC").name == "right"


def test_a_group_with_no_winner_is_left_out(cars):
    with pytest.warns(fb.FormulaBenchWarning, match="is left out"):
        assert list(bench(cars, {"a": "mpg ~ wt", "b": "mpg ~ hp"}).best(group_by="carb")) == [1, 2, 4]


def test_a_failed_model_is_named_and_the_others_show(cars):
    table = bench(cars, {"good": "mpg ~ wt", "bad": "mpg ~ log(am)"}).compare()
    assert list(table.index) == ["good"]
    assert "bad could not be fitted" in said(table)


def test_mape_near_zero_has_no_vote():
    data = pd.DataFrame({"y": [0.01, 2.2, 2.9, 4.3, 4.8, 6.1, 7.2, 7.7], "t": np.arange(8.0)})
    wb = bench(data, {"line": "y ~ t", "steps": "y ~ I(t > 0)"})
    assert "near zero" in said(wb.compare(statistics="MAPE"))
    assert fb.verdict(wb, by=["MAPE", "MAD"]).votes == {"MAD": "line"}
    with pytest.raises(fb.FormulaBenchError, match="near zero"):
        wb.best(by="MAPE")
    wb.assign(y="y + 200")
    assert wb.best(by="MAPE").name == "line"


def test_what_looks_wrong_is_said_only_where_it_does(cars):
    t = np.arange(40.0)
    data = pd.DataFrame({"t": t, "y": t + np.sin(t / 4) / 10})
    assert "R² is close to 1" in str(fb.verdict(fb.lm("y ~ t", data)))
    assert "Durbin-Watson" in str(fb.verdict(fb.lm("y ~ t", data)))
    assert "condition number" in str(fb.verdict(fb.lm("y ~ poly(t, 13, raw = TRUE)", data)))
    assert "far above RMSE" in str(fb.verdict(fb.lm("mpg ~ .", cars)))
    assert "aliased" in str(fb.verdict(fb.lm("mpg ~ wt + I(2 * wt)", cars)))
    assert fb.verdict(fb.lm("mpg ~ wt * I(hp * 1e9)", cars)).sentences == ()
    assert "moderate" in str(fb.verdict(fb.lm("mpg ~ wt", cars), rate_r2=True))


def test_validation_uses_the_rows_that_every_model_can_predict(cars):
    held = cars[24:].assign(hp=cars.hp[25:])
    wb = bench(cars[:24], {"log": "log(mpg) ~ wt", "power": "mpg ~ hp"}, held)
    expected = np.sqrt(np.mean((held.mpg - np.exp(wb["log"].predict(held)))[1:] ** 2))
    assert wb.compare().loc["log", "validation_RMSE"] == pytest.approx(expected)
    assert "7 of its 8 rows" in said(wb.compare())


def test_bad_validation_data_is_refused(cars):
    for held, words in [(cars.drop(columns="wt"), "no column 'wt'"), (cars.assign(cyl=5), "has not seen")]:
        with pytest.raises(fb.FormulaBenchError, match=f"validation data.*{words}"):
            bench(cars, {"m": "mpg ~ wt + factor(cyl)"}, held).compare()


def test_groups_equal_separate_workbenches(cars):
    models = {"curve": "mpg ~ ns(wt, 2)", "log": "log(mpg) ~ hp", "cyl": "mpg ~ factor(cyl == 8)"}
    wb = bench(cars[:27], models, cars[22:])
    table, winners = wb.compare(group_by="vs", statistics="all"), wb.best(group_by="vs")
    for vs in (0, 1):
        alone = bench(cars[:27].query(f"vs == {vs}"), models, cars[22:].query(f"vs == {vs}"))
        pd.testing.assert_frame_equal(table.loc[vs], alone.compare(statistics="all"), check_names=False)
        assert winners[vs].name == alone.best().name
    assert "cyl could not be fitted" in said(table)


def test_the_default_fits_the_page_and_a_workbench_may_set_its_own(cars):
    models = {"a model with a name of some length": "sqrt(mpg) ~ wt", "power": "mpg ~ wt + hp"}
    assert max(map(len, bench(cars[:24], models, cars[24:]).compare().to_text().splitlines())) <= 100
    wb = fb.Workbench(cars, statistics=["bic", "R²"])
    wb.register(models)
    assert list(wb.compare()) == ["BIC", "R2", "choice"]


def test_a_statistic_of_ones_own(cars):
    wb = bench(cars, {"weight": "mpg ~ wt", "power": "mpg ~ wt + hp", "origin": "mpg ~ 0 + wt"})
    fb.add_statistic("terms", lambda fit: fit.rank, "higher", applies=lambda fit: fit.rank > 1)
    try:
        assert_close(wb.compare(statistics="all")["terms"].to_numpy(), [2, 3, np.nan])
        assert wb.best(by="terms").name == "power"
    finally:
        fb.add_statistic("terms", None)
    with pytest.raises(fb.FormulaBenchError, match="taken"):
        fb.add_statistic("AIC", len)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"statistics": "RMSEE"}, "Did you mean 'RMSE'"),
        ({"statistics": []}, "at least one"),
        ({"by": "DW"}, "does not rank"),
        ({"by": ["AIC", "weight"]}, "cannot both vote"),
        ({"by": "adj_R2"}, "intercept"),
        ({"by": "F"}, "intercept"),
        ({"cv": 1}, "from 2 to 32"),
        ({"group_by": "cyll"}, "Did you mean 'cyl'"),
    ],
)
def test_bad_options_are_refused(cars, options, words):
    with pytest.raises(fb.FormulaBenchError, match=words):
        bench(cars, {"a": "mpg ~ wt", "b": "mpg ~ 0 + wt"}).compare(**options)


def test_different_responses_are_refused(cars):
    with pytest.raises(fb.FormulaBenchError, match="different responses"):
        fb.compare(fb.lm("log(mpg) ~ wt", cars), fb.lm("log(hp) ~ wt", cars))


def test_partitions_give_the_answers_of_memory(cars):
    dd = pytest.importorskip("dask.dataframe")
    cars = cars.reset_index(drop=True).assign(w=[1, 2, 0, 3] * 2 + [0] * 8 + [1, 2] * 8)
    tables = []
    for data in (cars, dd.from_pandas(cars, npartitions=4)):
        wb = bench(data, {"a": "mpg ~ wt + factor(cyl)", "b": "log(mpg) ~ wt"}, data[data.wt > 3.8], weights="w")
        tables.append(wb.compare(statistics="all", cv=3))
    assert_close(*(table.drop(columns="choice") for table in tables), 1e-9)
    assert tables[0].notes == tables[1].notes
    fresh = bench(data, {"a": "mpg ~ wt", "b": "mpg ~ hp", "c": "mpg ~ qsec"})
    before = fresh.pick() and fresh.source.passes
    fresh.compare()
    assert fresh.source.passes == before + 1
    assert "in memory" in said(fb.compare(fb.glm("vs ~ mpg", data, "binomial"), statistics="AUC"))


def test_statistics_answer_to_their_usual_spellings():
    names = ["r.squared", "Adjusted R2", "PRESS", "-2 log L", "durbin_watson"]
    table = fb.compare(fb.lm("mpg ~ wt", fb.data("mtcars")), statistics=names)
    assert list(table.columns[:-1]) == ["R2", "adj_R2", "PRESS_RMSE", "neg2LogL", "DW"]
