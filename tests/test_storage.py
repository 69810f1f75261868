import json
import warnings
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
from pandas.testing import assert_frame_equal, assert_series_equal

import formulabench as fb
from formulabench.design.functions import FROZEN
from tests.checks import assert_close

pytestmark = pytest.mark.filterwarnings("error::formulabench.FormulaBenchWarning")
SAVED = Path(__file__).parent / "saved"  # files of every format version, kept for good: never write them again
WEIGHTS = np.arange(32) % 4 / 2
CONTRAST = pd.DataFrame({"low": [2, -1, -1], "high": [0, 1, -1]}, [8, 4, 6])

MODELS = {
    "learned": ("log(mpg) ~ poly(wt, 2) + ns(hp, 3) + bs(qsec, 4) + scale(disp) + cut(drat, 3)", {}),
    "factors": ("mpg ~ factor(cyl) * wt + ordered(gear) + I(am == 1) - 1", {}),
    "more learned": (
        "hp ~ as.numeric(factor(cyl)) + interaction(am, vs) + poly(wt, 2, raw = TRUE) + polym(drat, qsec, degree = 1)",
        {"model": "glm_nb", "offset": "log(gear)"},
    ),
    "empty": ("mpg ~ 0 + offset(wt)", {}),
    "aliased": ("mpg ~ wt + I(2 * wt)", {}),
    "negative base": ("mpg ~ I(wt * mean(-hp)^2) + I(k^cyl * hp)", {"env": {"k": -1}}),
    "long vector": ("mpg ~ I(hp %in% even)", {"env": {"even": np.arange(0, 4000, 2)}}),
    "text options": ("mpg ~ wt", {"weights": "1 / hp", "subset": "cyl > 4", "offset": "am", "na_action": "exclude"}),
    "python options": ("mpg ~ wt", {"weights": WEIGHTS, "subset": np.arange(32) > 3}),
    "contrasts": ("mpg ~ factor(cyl) + C(gear, sum)", {"contrasts": {"factor(cyl)": CONTRAST}}),
    "matrix contrast": ("mpg ~ factor(cyl)", {"contrasts": {"factor(cyl)": CONTRAST.to_numpy()}}),
    "box_cox": ("mpg ~ wt", {"box_cox": "auto"}),
    "probit": ("am ~ wt", {"family": fb.binomial("probit"), "start": np.zeros(2), "maxit": 50, "epsilon": 1e-10}),
    "counts": ("cbind(carb, 8 - carb) ~ wt", {"family": "quasibinomial"}),
    "constructor": ("carb ~ wt + offset(log(cyl))", {"family": fb.poisson}),
    "quasi": ("mpg ~ wt", {"family": fb.quasi(fb.power(-1 / 3), "mu^2")}),
    "tweedie": ("mpg ~ wt", {"family": fb.tweedie(1.5, 0)}),
    "statsmodels": ("hp ~ wt", {"family": sm.families.NegativeBinomial(alpha=0.3)}),
    "glm_nb": ("hp ~ wt", {"model": "glm_nb", "link": fb.power(0.5)}),
    "ridge": ("mpg ~ wt + hp", {"model": "ridge", "penalty": np.float32(2)}),
    "rlm": ("mpg ~ wt", {"model": "rlm", "psi": "bisquare"}),
    "rq": ("mpg ~ wt", {"model": "rq", "tau": 0.3}),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.json"


def bench(data, name):
    wb = fb.Workbench(data)
    wb.register(name, MODELS[name][0], **MODELS[name][1])
    return wb


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_fit_predicts_exactly_as_it_did(cars, path, name):
    fit = bench(cars, name)[name]
    fit.save(path)
    loaded, options = fb.load(path), {"interval": "confidence", "se_fit": True, "type": "original"}
    assert_series_equal(fb.coef(loaded), fb.coef(fit), check_exact=True)
    assert_frame_equal(fb.predict(loaded, cars[:5], **options), fit.predict(cars[:5], **options), rtol=1e-14)
    assert_series_equal(loaded.predict(cars[:5]), fit.predict(cars[:5]), rtol=1e-14)
    assert fit.call in repr(loaded)


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_workbench_fits_the_same_models(cars, path, name):
    wb = bench(cars, name)
    wb.save(path)
    assert_frame_equal(fb.vcov(fb.load(path, cars)[name]), fb.vcov(wb[name]), check_exact=True)
    first = path.read_text()
    fb.load(path, cars).save(path)
    assert path.read_text() == first


def test_a_loaded_fit_keeps_its_warnings_and_refusals(cars, path):
    bench(cars, "python options")["python options"].save(path)
    with pytest.warns(fb.FormulaBenchWarning, match="weighted"):
        fb.load(path).predict(cars, interval="prediction")
    bench(cars, "rq")["rq"].save(path)
    with pytest.raises(fb.FormulaBenchError, match="no prediction intervals"):
        fb.load(path).predict(cars, interval="prediction")
    with pytest.raises(fb.FormulaBenchError, match="none of its rows"):
        fb.predict(fb.load(path))


def test_a_saved_fit_holds_no_rows(cars, path):
    secret = 1234.5 + np.arange(32) ** 2
    wb = fb.Workbench(cars, env={"s": secret})
    wb.assign(given=secret[::-1], tons="wt / 2", heavy="tons > median(tons)", unused=secret)
    wb.register("m", "mpg ~ s + log(given) + heavy", weights=secret)
    wb["m"].save(path)
    assert not any(text in path.read_text() for text in ["1234.5", "Mazda", "unused"])
    new = {"s": [1300], "given": [1500], "wt": [4]}
    assert_series_equal(fb.load(path).predict(new), wb["m"].predict(new))


def test_a_workbench_comes_back_whole(path):
    data = fb.data("airquality").set_index(pd.date_range("1973-05-01", periods=153))
    shuffled = data["Temp"].astype("category").iloc[::-1]
    wb = fb.Workbench(data, data[:30], env={"limit": np.inf, "level": shuffled}, statistics=["AIC", "n"])
    wb.assign(Wind="Wind - mean(Wind)", hot="Temp > 80")
    wb.register({"all": "Ozone ~ . - Day", "env": "Ozone ~ pmin(Wind, limit) + as.numeric(level)"})
    wb.register("stepped", fb.step(fb.lm("Ozone ~ Wind + Temp + Day + Solar.R", wb.data), k=15, trace=False))
    wb.exclude(data.index[[0, 5]], "calibration")
    wb.choose("all")
    wb.save(path)
    loaded = fb.load(path, data.assign(Day=data["Day"].astype(float), extra=1), data[:30])
    assert (loaded.excluded, loaded.chosen, loaded.statistics) == (wb.excluded, "all", ["AIC", "n"])
    assert [str(loaded[name].summary()) for name in loaded] == [str(wb[name].summary()) for name in wb]
    with pytest.warns(fb.FormulaBenchWarning, match="had validation data"):
        fb.load(path, data)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign(wt=d["wt"].mask(d["wt"] > 5.4, 5.5)), "differs in wt"),
        (lambda d: d.drop(columns="qsec"), "differs in qsec"),
        (lambda d: d[1:], "had 32 rows, and has 31"),
        (lambda d: d.reset_index(drop=True), "row labels differ"),
    ],
)
def test_loading_says_how_the_data_has_changed(cars, path, change, message):
    bench(cars, "aliased").save(path)
    with pytest.warns(fb.FormulaBenchWarning, match=message):
        assert fb.load(path, change(cars))["aliased"].nobs == len(change(cars))
    bench(cars, "python options").save(path)
    with pytest.raises(fb.FormulaBenchError, match=r"values given for each row \(subset, weights\)"):
        fb.load(path, change(cars))


def test_a_workbench_on_partitions(cars, path):
    parts = dd.from_pandas(cars.reset_index(drop=True), 3)
    wb = bench(parts, "factors")
    wb.assign(tons="wt / 2")
    wb.save(path)
    assert_series_equal(fb.coef(fb.load(path, parts)["factors"]), fb.coef(wb["factors"]))
    with pytest.warns(fb.FormulaBenchWarning, match="differs in hp"):
        fb.load(path, parts.assign(hp=parts["hp"] + 1))


@pytest.mark.parametrize(
    ("formula", "options", "name", "fit_too"),
    [
        ("mpg ~ halve(wt)", {"env": {"halve": lambda x: x / 2}}, "halve", True),
        ("am ~ qsec", {"family": sm.families.Binomial(sm.families.links.LogLog())}, "loglog", True),
        ("mpg ~ factor(cyl)", {"contrasts": {"factor(cyl)": patsy.Sum()}}, "Sum", False),
    ],
)
def test_code_is_refused_by_name_and_the_old_file_stays(cars, path, formula, options, name, fit_too):
    path.write_text("old")
    wb = fb.Workbench(cars)
    wb.register("m", formula, **options)
    for thing in [wb, wb["m"]][: 1 + fit_too]:
        with pytest.raises(fb.FormulaBenchError, match=f"Cannot save.* m\\..*{name}"):
            thing.save(path)
    assert path.read_text() == "old"


def test_an_env_value_that_was_edited_is_refused(cars, path):
    wb = fb.Workbench(cars, env={"big": (big := [6, 8])})
    wb.register("m", "mpg ~ I(cyl %in% big)")
    big.pop()
    with pytest.raises(fb.FormulaBenchError, match="Register it again"):
        wb.save(path)


@pytest.mark.parametrize(
    ("kind", "edit", "message"),
    [
        ("fit", lambda text: text[:200], "damaged"),
        ("fit", lambda text: text.replace('"version": 1', '"version": 3'), "newer"),
        ("fit", lambda text: text.replace('"nobs": 3', '"nobs": 4'), "checksum"),
        ("fit", lambda text: "[1]", "not written by save"),
        ("workbench", lambda text: text.replace('"models"', '"modles"'), "damaged"),
        ("workbench", lambda text: json.dumps({**json.loads(text), "assignments": 3}), "damaged"),
        ("workbench", lambda text: text.replace("poly(", "system("), "function 'system'"),
    ],
)
def test_a_damaged_or_newer_file(cars, path, kind, edit, message):
    path.write_text(edit((SAVED / f"{kind}.v1.json").read_text()))
    with pytest.raises(fb.FormulaBenchError, match=message):
        fb.load(path, cars if kind == "workbench" else None)


def test_the_data_goes_with_a_workbench_only(cars, path):
    for arguments, message in [
        ([SAVED / "workbench.v1.json"], "without its data"),
        ([SAVED / "fit.v1.json", cars], "takes no data"),
        ([path], "No such file"),
    ]:
        with pytest.raises(fb.FormulaBenchError, match=message):
            fb.load(*arguments)


def test_version_1_still_loads(cars, r):
    formula = "log(mpg) ~ poly(wt, 2) + ns(hp, 3) + bs(qsec, 4) + scale(disp) + cut(drat, 3) + factor(cyl):heavy"
    data = "transform(mtcars, heavy = wt > mean(wt))"
    expected = r(f"{{library(splines); predict(lm({formula}, {data}), {data}, interval = 'prediction')[1:4, ]}}")
    assert_close(fb.load(SAVED / "fit.v1.json").predict(cars[:4], interval="prediction"), expected)
    wb = fb.load(SAVED / "workbench.v1.json", cars)
    assert (wb.chosen, wb.excluded) == ("main", {"Fiat 128": "misprint"})
    wb.include()
    assert_close(wb["main"].predict(cars[:4], interval="prediction"), expected)
    for name in list(wb)[1:]:
        assert_series_equal(fb.coef(wb[name]), fb.coef(bench(cars, name)[name]))


def test_the_saved_files_have_every_learned_function():
    """Their names and arguments are part of the format."""
    text = "".join(path.read_text() for path in SAVED.iterdir())
    assert [name for name in FROZEN if f"{name}(" not in text] == [".inputs"]  # which only serves learning


KINDS_OF_VERSION_2 = {
    "smooths": (
        'mpg ~ s(wt, k=4) + s(hp, bs="cc", k=4, by=factor(am)) + ti(disp, qsec, k=3) + s(factor(cyl), bs="re")',
        {"method": "REML"},
    ),
    "surface": ("mpg ~ s(wt, qsec, k=6)", {}),
    "groups": ("mpg ~ wt + (wt | cyl) + (1 | gear)", {}),
    "stages": ("mpg ~ wt | gear", {"model": "two_stage", "global_": "~ 1"}),
    "categories": ("factor(gear) ~ wt", {"model": "polr"}),
    "zeros": ("I(carb - 1) ~ wt | 1", {"model": "hurdle"}),
    "curve": ("mpg ~ a * exp(b * wt)", {"model": "nls", "start": {"a": 40, "b": -0.2}}),
}


@pytest.mark.parametrize("name", KINDS_OF_VERSION_2)
def test_version_2_keeps_the_kinds_that_it_brought(name, cars):
    formula, options = KINDS_OF_VERSION_2[name]
    with warnings.catch_warnings(action="ignore"):
        loaded, fit = fb.load(SAVED / f"{name}.v2.json"), fb.fit_model(formula, cars, **options)
    type = "probs" if name == "categories" else "response"
    assert_close(loaded.predict(cars, type=type), fit.predict(cars, type=type), 1e-5)
    assert_close(fb.tidy(loaded)["std.error"], fb.tidy(fit)["std.error"], 1e-3)


def test_version_1_predicts_with_what_it_learned(cars):
    options = {"interval": "confidence", "type": "response"}
    expected = bench(cars, "more learned")["more learned"].predict(cars, **options)
    assert_close(fb.load(SAVED / "counts.v1.json").predict(cars, **options), expected)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("rank(hp)", "rank(wt)"),
        lambda text: text.replace("Maserati Bora", "Valiant"),
        lambda text: text.replace('"checksum"', '"checksun"'),
        lambda text: text.replace('"version": 2', '"version": 1').replace("log(", "exp("),
    ],
)
def test_an_edited_workbench_is_refused(cars, path, edit):
    path.write_text(edit((SAVED / "assigned.v2.json").read_text()))
    with pytest.raises(fb.FormulaBenchError, match="checksum"):
        fb.load(path, cars)


def assigned(rows):
    """The columns of assigned.v1.json and assigned.v2.json, as learned from some rows."""
    return rows.assign(z=rows.hp - rows.hp.mean(), place=rows.hp.rank(), hp=np.log(rows.hp))


def test_a_version_1_workbench_keeps_the_values_that_it_had(cars, path):
    wb = fb.load(SAVED / "assigned.v1.json", cars)
    wb.save(path)
    for each in (wb, fb.load(path, cars)):
        assert_frame_equal(each.data, assigned(cars).drop("Maserati Bora"))
        each.exclude("Valiant")
        assert_frame_equal(each.data, assigned(cars).drop(["Maserati Bora", "Valiant"]))


def test_a_version_2_workbench_learns_again_when_its_rows_change(cars):
    wb = fb.load(SAVED / "assigned.v2.json", cars)
    assert_frame_equal(wb.data, assigned(cars.drop("Maserati Bora")))
    wb.include()
    assert_frame_equal(wb.data, assigned(cars))


def test_a_version_2_fit_asks_whether_rows_are_raw(cars):
    fit, rows = fb.load(SAVED / "fit.v2.json"), cars.drop("Maserati Bora")
    expected = fb.fitted(fb.lm("mpg ~ z + hp", assigned(rows)))
    with pytest.raises(fb.FormulaBenchError, match="replaced hp"):
        fit.predict(assigned(rows))
    assert_close(fit.predict(fb.as_raw(rows)), expected)
    assert_close(fit.predict(fb.as_assigned(assigned(rows))), expected)


@pytest.mark.parametrize("value", ["halve(hp)", 1234.5 + np.arange(32)])
def test_a_saved_fit_knows_of_a_replacement_that_it_cannot_repeat(cars, path, value):
    wb = fb.Workbench(cars, env={"halve": lambda x: x / 2})
    wb.assign(hp=value)
    wb.register("m", "mpg ~ hp")
    wb["m"].save(path)
    assert "1234.5" not in path.read_text()
    assert_close(fb.load(path).predict(fb.as_assigned(wb.data)), fb.fitted(wb["m"]))
    with pytest.raises(fb.FormulaBenchError, match="Compute it yourself"):
        fb.load(path).predict(fb.as_raw(cars))


def test_separate_fits_keep_their_own_variances(tmp_path):
    fit = fb.lmList("circumference ~ age | Tree", trees := fb.data("Orange"), pool=False)
    fit.save(tmp_path / "fit.json")
    loaded = fb.load(tmp_path / "fit.json")
    assert_close(fb.confint(loaded), fb.confint(fit))
    assert_close(*(each.predict(trees, interval="prediction") for each in (loaded, fit)))
