"""Every candidate is judged alike, and a search's table answers as R's does."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from tests.checks import assert_close


@pytest.fixture
def cars():
    return fb.data("mtcars")


def test_a_search_by_cv_holds_out_the_same_rows_for_every_candidate(cars):
    table = fb.dredge(fb.lm("mpg ~ wt + factor(carb)", cars), by="cv")  # two levels have one row each
    assert_close(table["cv"].to_numpy() ** 2, fb.cross_validate(fb.get_models(table))["loss"].to_numpy())


def test_an_estimated_theta_is_not_in_the_loss():
    full = fb.glm_nb("breaks ~ wool + tension", fb.data("warpbreaks"))
    table = fb.dredge(full, by="cv")
    assert_close(table["cv"].to_numpy() / full.nobs, fb.cross_validate(fb.get_models(table))["loss"].to_numpy())
    with pytest.raises(fb.FormulaBenchError, match="own theta"):
        fb.step(full, by="deviance")


def test_mape_near_zero_leads_no_search(cars):
    with pytest.raises(fb.FormulaBenchError, match="near zero"):
        fb.step(fb.lm("y ~ wt + hp", cars.assign(y=cars["mpg"] - 20)), by="MAPE")


def test_qaic_gives_weights_and_an_average():
    table = fb.dredge(fb.glm("breaks ~ wool * tension", fb.data("warpbreaks"), family="quasipoisson"), rank="QAIC")
    relative = np.exp(-table["delta"].to_numpy() / 2)
    assert_close(table["weight"].to_numpy(), relative / relative.sum())
    expected = table["weight"] @ fb.coef(table).fillna(0)
    assert_close(fb.coef(fb.model_avg(table), full=True)[expected.index].to_numpy(), expected.to_numpy(), 1e-6)


def test_the_coefficients_and_terms_of_a_row(cars):
    table = fb.regsubsets("mpg ~ .", cars, nvmax=3)
    assert_close(fb.coef(table, 2).to_numpy(), fb.coef(fb.lm("mpg ~ cyl + wt", cars)).to_numpy())
    assert fb.coef(table, [1, 3]).notna().sum(axis=1).tolist() == [2, 4]
    assert table.which.columns[table.which.loc[3]].tolist() == ["wt", "qsec", "am"]
    assert table.best("adj_R2").formula == "mpg ~ wt + qsec + am"
    with pytest.raises(fb.FormulaBenchError, match="from 1 to 3"):
        fb.coef(table, 0)


def test_terms_are_forced_by_name_and_never_by_number(cars):
    assert fb.regsubsets("mpg ~ .", cars, nvmax=3, force_in=cars.columns[1:3]).which[["cyl", "disp"]].all(axis=None)
    with pytest.raises(fb.FormulaBenchError, match="by name"):
        fb.regsubsets("mpg ~ .", cars, force_in=[1])


def test_a_search_that_ignores_its_rows_is_refused(cars):
    def leaky(rows):
        return fb.step(fb.lm("mpg ~ wt + qsec", cars))

    for repeat in (lambda: fb.cross_validate(leaky, data=cars), lambda: fb.stability(leaky, cars, times=3)):
        with pytest.raises(fb.FormulaBenchError, match="ignores the rows"):
            repeat()


def test_a_search_may_filter_its_rows_and_give_a_table(cars, capsys):
    searches = {
        "filtered": lambda rows: fb.step(fb.lm("mpg ~ wt", rows[rows["hp"] < 300].reset_index())),
        "table": lambda rows: fb.dredge(fb.lm("mpg ~ wt", rows)),
    }
    losses = fb.cross_validate(searches, data=cars, k="loo")["loss"]
    assert losses.notna().all() and not capsys.readouterr().out
    assert_close(losses["table"], fb.cross_validate(fb.lm("mpg ~ wt", cars), k="loo")["loss"].item())


@pytest.mark.parametrize("response", ["y", "log(y)"])
def test_press_with_a_wide_factor_is_exact_and_small(response):
    generator, count = np.random.default_rng(0), 20_000
    data = pd.DataFrame(generator.random((count, 4)) + 0.1, columns=["y", "x", "z", "w"])
    full = fb.lm(f"{response} ~ x + z + g", data.assign(g=generator.integers(80, size=count).astype(str)), weights="w")
    tracemalloc.start()
    table = fb.dredge(full, by="PRESS_RMSE")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * count * 80  # the size of the model matrix
    assert_close(table["PRESS_RMSE"].to_numpy(), fb.compare(fb.get_models(table))["PRESS_RMSE"].to_numpy())


@pytest.mark.parametrize("seed", range(3))
def test_near_copies_of_terms_leave_the_bounds_exact(seed):
    generator = np.random.default_rng(seed)
    x = np.tile(generator.normal(size=(60, 4)), 2) + 0.02 * generator.normal(size=(60, 8))
    data = pd.DataFrame(x + 5 * seed).add_prefix("x").assign(y=x @ generator.normal(size=8) + generator.normal(size=60))
    full = fb.lm("y ~ . + x0:x1 + x4:x5", data)
    every = fb.dredge(full, by="RSS")
    least = every["RSS"].groupby(every.which.sum(axis=1)).min()
    assert_close(fb.regsubsets(full, nvmax=None)["rss"].to_numpy(), least.to_numpy()[1:])


def test_a_template_gives_its_links_to_a_family_function(cars):
    wb = fb.Workbench(cars)
    names = wb.template("m", "am ~ wt", family=fb.binomial, link=["logit", "probit"])
    assert [wb[name].family.link.name for name in names] == ["logit", "probit"]


def test_the_scorecard_says_when_a_model_was_selected(cars):
    chosen = fb.step(fb.lm("mpg ~ .", cars), trace=False)
    assert "flatter chosen," in " ".join(fb.verdict({"chosen": chosen, "weight": fb.lm("mpg ~ wt", cars)}).sentences)


def test_an_average_has_confidence_intervals(cars):
    average = fb.model_avg(fb.dredge(fb.lm("mpg ~ wt + hp + qsec", cars)))
    band, errors = average.predict(cars, interval="confidence"), average.predict(cars, se_fit=True)
    assert_close((band["upr"] - band["fit"]).to_numpy(), 1.959963985 * errors["se_fit"].to_numpy())
