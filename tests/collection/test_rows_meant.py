"""The rows and values that a workbench fits and predicts are the ones that were meant."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import formulabench as fb
from tests.checks import assert_close


def without(data, rows):
    wb = fb.Workbench(data)
    wb.exclude(rows)
    assert set(wb.excluded) == set(data.index) - set(wb.data.index)  # so its notes say what was done
    return wb.data


@pytest.mark.parametrize(
    "spell",
    [
        lambda mask: mask.astype(int),
        lambda mask: mask.astype(int).tolist(),
        lambda mask: mask.to_numpy(float),
        lambda mask: mask.astype("Int64").mask(~mask)[::-1],
        lambda mask: mask.astype(object).where(mask, None),
        lambda mask: mask.astype(int)[10:],
        lambda mask: mask.astype(int).astype("category"),
    ],
)
def test_a_flag_is_a_mask(cars, spell):
    cars = cars.reset_index(drop=True)
    assert without(cars, spell(cars.hp > 250)).equals(cars[cars.hp <= 250])


def test_zero_and_one_can_still_be_labels(cars):
    cars = cars.reset_index(drop=True)
    assert without(cars, [0, 1]).equals(cars[2:])
    assert without(cars, []).equals(cars)
    with pytest.raises(fb.FormulaBenchError, match="31 values"):
        without(cars, cars.am[1:].to_numpy())


def test_labels_are_read_as_loc_reads_them(cars):
    dated = cars.set_index(pd.date_range("2020-01-01", periods=32))
    assert without(dated, "2020-01-05").equals(dated.drop(pd.Timestamp("2020-01-05")))
    assert without(dated, "2020-01").equals(dated[31:])
    assert len(without(dated.tz_localize("Asia/Tokyo"), ["2020-01-05", "2020-01-07"])) == 30
    assert len(without(dated.to_period(), "2020-01-05")) == 31
    nested = cars.rename_axis("car").set_index("cyl", append=True).swaplevel()
    assert without(nested, 4).equals(nested.drop(4, level=0))
    assert without(nested, (6, "Valiant")).equals(nested.drop((6, "Valiant")))
    for data, label in [(dated, "2021-01"), (dated, "soon"), (nested, 5), (nested, (4, "Valiant"))]:
        with pytest.raises(fb.FormulaBenchError, match="no row labelled"):
            without(data, label)
    with pytest.raises(fb.FormulaBenchError, match="unique index"):
        without(cars.set_index(["cyl", "gear"]), 4)


def test_a_frame_goes_by_labels_only_if_its_values_agree(cars):
    air = fb.data("airquality")
    days = pd.DataFrame({"Month": [8, 5], "Day": [25, 5]})
    for rows in air.loc[[116, 4]], air.merge(days), days, air.loc[[116, 4], []]:
        assert without(air, rows).equals(air.drop([4, 116]))
    assert without(cars, cars[3:5].reset_index()).equals(cars.drop(cars.index[3:5]))
    for rows in days[["Month"]], air[:2].assign(Wind=0):
        with pytest.raises(fb.FormulaBenchError, match=r"rows\.index"):
            without(air, rows)
        assert without(air, rows.index).equals(air[2:])
    wb = fb.Workbench(cars)
    wb.assign(hp="scale(hp)")
    wb.exclude(cars[:1])
    wb.exclude(wb.data[:1])
    assert list(wb.excluded) == list(cars.index[:2])


def test_a_mask_is_not_half_applied(cars):
    wb, mask = fb.Workbench(cars[:24], validation=cars[24:]), cars.hp > 240
    with pytest.raises(fb.FormulaBenchError, match="Ford Pantera L, Maserati Bora"):
        wb.exclude(mask)
    assert not wb.excluded
    wb.exclude(mask.loc[wb.data.index])
    wb.exclude(cars.wt > 5)  # which flags no validation row
    assert len(wb.data) == 19


@pytest.mark.parametrize("opened", [pd.DataFrame, lambda rows: dd.from_pandas(rows, 2, sort=False)])
@pytest.mark.parametrize("term", ["square", "half", "strong"])
def test_an_assigned_column_that_disagrees_with_its_origin_is_asked_about(cars, term, opened):
    wb = fb.Workbench(cars)
    wb.assign(square="hp^2", half="square / 2", strong="factor(hp > 150)")
    wb.register("m", f"mpg ~ {term}")
    edited = opened(wb.data.assign(hp=200))
    with pytest.raises(fb.FormulaBenchError, match=r"made of hp.*as_raw.*as_assigned"):
        wb.predict("m", edited)
    assert_close(np.asarray(wb.predict("m", fb.as_raw(edited))), wb.predict("m", cars.assign(hp=200)).to_numpy())
    for rows in fb.as_assigned(edited), opened(wb.data), opened(wb.data[[term]]), opened(wb.data.assign(hp=np.nan)):
        assert_close(np.asarray(wb.predict("m", rows)), fb.fitted(wb["m"]).to_numpy())


def test_a_column_that_has_learned_again_is_not_given_to_an_older_fit(cars):
    wb = fb.Workbench(cars)
    wb.assign(z="scale(hp)")
    wb.register("m", "mpg ~ z")
    old = wb["m"]
    wb.exclude(cars.hp > 200)
    with pytest.raises(fb.FormulaBenchError, match="as_raw"):
        fb.avg_predictions(old, newdata=wb.data)
    found = fb.avg_predictions(old, newdata=fb.as_raw(wb.data))
    assert_close(found["estimate"].to_numpy(), [fb.fitted(old)[wb.data.index].mean()])


LEARNING = {
    "high": "hp > mean(hp)",
    "z": "scale(hp)",
    "band": "cut(hp, 3)",
    "code": "as.numeric(factor(carb))",
    "share": "rank(hp) / length(hp)",
    "gap": "z - mean(z[cyl == 6])",
    "wt": "wt - median(wt)",
}


@pytest.mark.parametrize("order", ["exclude first", "assign first", "include again"])
def test_assignments_learn_from_the_rows_in_use(cars, order):
    wb, expected = fb.Workbench(cars, cars[:5]), fb.Workbench(cars.drop("Ferrari Dino"), cars[:5])
    expected.assign(**LEARNING)
    if order != "assign first":
        wb.exclude(["Ferrari Dino"] if order == "exclude first" else ["Ferrari Dino", "Maserati Bora"])
    wb.assign(**LEARNING)
    wb.exclude("Ferrari Dino")
    wb.include("Maserati Bora")
    assert_frame_equal(wb.data, expected.data)
    assert_frame_equal(wb.validation.frame, expected.validation.frame)


def test_an_exclusion_moves_no_row_of_a_series(cars):
    wb = fb.Workbench(cars, env={"given": np.arange(32)})
    wb.assign(lag="c(NA, hp[-length(hp)])", t="1:length(hp)", turn="rep(1:2, 16)", fifth="hp[5]", own="given")
    before = wb.data
    wb.assign(start="mean(hp[1:4])", change="scale(c(NA, diff(hp)))")
    wb.exclude(cars.index[2])
    assert_frame_equal(wb.data[before.columns], before.drop(cars.index[2]))
    assert (wb.data.start.iloc[0], wb.data.change.mean()) == pytest.approx((110, 0))


def test_a_dot_leaves_out_the_relatives_of_the_response(cars):
    wb = fb.Workbench(cars[["mpg", "wt", "hp"]])
    wb.assign(logged="log(mpg)", thrifty="logged > 3", rate="100 / mpg", power="log(hp)")
    for response in ["mpg", "logged", "thrifty", "sqrt(rate)"]:
        wb.register("m", f"{response} ~ .")
        assert wb["m"].formula == f"{response} ~ wt + hp + power"
    wb.assign(rate="wt^2")
    wb.register("m", "mpg ~ . + thrifty")
    assert wb["m"].formula == "mpg ~ wt + hp + rate + power + thrifty"


@pytest.fixture
def logged(cars):
    wb = fb.Workbench(cars)
    wb.assign(per_ton="hp / wt", hp="log(hp)", square="hp^2")
    wb.register({"a": "mpg ~ hp", "b": "mpg ~ per_ton + square", "c": "mpg ~ wt"})
    return wb


@pytest.mark.parametrize("name", ["a", "b"])
@pytest.mark.parametrize(
    "use",
    [
        lambda fit, rows: fit.predict(rows),
        lambda fit, rows: fb.predict(fit, rows, type="terms").sum(axis=1) + fit.y.mean(),
        lambda fit, rows: fb.augment(fit, newdata=rows)[".fitted"],
        lambda fit, rows: fb.fitted(fb.update(fit, data=rows)),
    ],
)
def test_new_rows_are_raw_or_assigned(logged, cars, name, use):
    with pytest.raises(fb.FormulaBenchError, match=r"replaced hp.*as_raw.*as_assigned"):
        use(logged[name], cars)
    assert_close(use(logged[name], fb.as_raw(cars)), fb.fitted(logged[name]))
    assert_close(use(logged[name], fb.as_assigned(logged.data)), fb.fitted(logged[name]))


def test_validation_rows_are_raw_or_assigned(logged, cars):
    for use in (logged.compare, logged.plot_predicted):
        with pytest.raises(fb.FormulaBenchError, match="replaced hp"):
            use(validation=cars)
    expected = [np.sqrt(np.mean(fit.residuals**2)) for fit in logged.values()]
    parts = dd.from_pandas(cars, 2)
    for rows in (fb.as_raw(cars), fb.as_raw(parts), fb.as_assigned(logged.data)):
        assert_close(logged.compare(validation=rows, statistics="all")["validation_RMSE"][list(logged)], expected)
    with pytest.raises(fb.FormulaBenchError, match="assigned in different ways"):
        fb.compare(logged["a"], fb.lm("mpg ~ hp", cars), validation=fb.as_raw(cars))


def test_nothing_is_asked_where_there_is_one_reading(logged, cars):
    logged.assign(cyl="factor(cyl)", am='factor(am, labels = c("auto", "manual"))')
    logged.register("d", "mpg ~ cyl + am")
    assert_close(logged.predict("c", cars), fb.fitted(logged["c"]))
    assert_close(logged.predict("d", cars.assign(am=logged.data.am)), fb.fitted(logged["d"]))
    assert logged.plot_fits("a", x="hp").axes
    assert_close(logged.cross_validate("a").loss, fb.cross_validate({"a": fb.lm("mpg ~ hp", logged.data)}).loss)


@pytest.mark.parametrize("value", ["rank(hp)", np.arange(32.0)])
def test_raw_rows_are_refused_where_a_replacement_cannot_be_repeated(cars, value):
    wb = fb.Workbench(cars)
    wb.assign(hp=value)
    wb.register("m", "mpg ~ hp")
    with pytest.raises(fb.FormulaBenchError, match="Compute it yourself"):
        wb.predict("m", fb.as_raw(cars))


def test_a_function_is_held_to_what_it_gave_at_registration(cars):
    state = {}
    wb = fb.Workbench(cars, env={"f": lambda x: x ** state["power"]})
    for power in (1, 2, 3):
        state["power"] = power
        wb.register(f"p{power}", "mpg ~ f(wt)")
    for power in (1, 2, 3):
        assert_close(fb.fitted(wb[f"p{power}"]), fb.fitted(fb.lm(f"mpg ~ I(wt^{power})", cars)))
    assert_close(wb.predict("p3", cars[:3]), fb.fitted(wb["p3"])[:3])
    with pytest.raises(fb.FormulaBenchError, match="no longer gives the values"):
        wb.predict("p1", cars[:3])


@pytest.mark.parametrize(
    "options",
    [
        lambda d: {"weights": d.hp.to_numpy()},
        lambda d: {"offset": d.qsec.tolist(), "subset": (d.hp > 90).to_numpy()},
        lambda d: {"weights": "w", "env": {"w": d.hp.to_numpy()}},
        lambda d: {"weights": "e$w", "env": {"e": {"w": d.hp.tolist()}}},
    ],
)
def test_a_registered_fit_keeps_its_values_with_their_rows(cars, options):
    fit = fb.lm("mpg ~ wt", cars, **options(cars))
    for rows in (cars.sort_values("wt"), cars[::-2]):
        wb = fb.Workbench(rows)
        wb.register("m", fit)
        assert_close(fb.coef(wb["m"]), fb.coef(fb.lm("mpg ~ wt", rows, **options(rows))))
    numbered = fb.lm("mpg ~ wt", cars.reset_index(drop=True), **options(cars))
    with pytest.raises(fb.FormulaBenchError, match="give the values again"):
        fb.Workbench(cars.sort_values("wt", ignore_index=True)).register("m", numbered)


def test_a_named_level_of_the_index_serves_as_a_column(cars):
    indexed, formula = cars.set_index(["cyl", "hp"]), "mpg ~ factor(cyl) + scale(hp)"
    fit, expected = fb.lm(formula, indexed), fb.lm(formula, cars)
    for rows in (indexed, cars):
        assert_close(fit.predict(rows).to_numpy(), fb.fitted(expected).to_numpy())
    assert_close(fb.vcovCL(fit, cluster="cyl"), fb.vcovCL(expected, cluster="cyl").to_numpy())
    assert fb.augment(fit).index.equals(indexed.index)
    assert_close(fb.coef(fb.lm(formula, dd.from_pandas(cars.set_index("hp"), 2))), fb.coef(expected))
    assert "hp" not in fb.lm("mpg ~ .", indexed).formula
    wb = fb.Workbench(indexed)
    wb.register("m", "mpg ~ hp")
    slope = fb.coef(wb["m"])["hp"]
    wb.assign(hp="hp / 10")
    assert fb.coef(wb["m"])["hp"] == pytest.approx(10 * slope)


def test_a_registered_fit_keeps_the_rows_that_it_numbered(cars):
    wb, fit = fb.Workbench(cars.sort_values("wt")), fb.lm("mpg ~ wt", cars, subset="1:20")
    wb.register("m", fit)
    assert_close(fb.coef(wb["m"]), fb.coef(fit))
