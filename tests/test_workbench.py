import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from tests.checks import assert_close


@pytest.fixture
def wb(cars):
    bench = fb.Workbench(cars)
    bench.register({"m1": "mpg ~ wt", "m2": "mpg ~ wt + hp"})
    return bench


def test_it_is_a_mapping_of_names_to_fits(wb):
    wb.register("m1", "mpg ~ qsec")
    assert [(name, fit.name, fit.formula) for name, fit in wb.items()] == [
        ("m1", "m1", "mpg ~ qsec"),
        ("m2", "m2", "mpg ~ wt + hp"),
    ]
    del wb["m1"]
    assert ("m1" in wb, len(wb), wb.get("m1")) == (False, 1, None)
    with pytest.raises(fb.FormulaBenchError, match="Did you mean 'm2'"):
        wb["M2"]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda wb: wb.register({"m1": "mpg ~ hp", "bad": "mpg ~ nope"}),
        lambda wb: wb.register("m1", "mpg ~ hp", wieghts="wt"),
        lambda wb: wb.register("m1", "mpg ~ hp", family="binomal"),
        lambda wb: wb.register("m1", "mpg ~ hp", model="lasso"),
        lambda wb: wb.assign(wt="2 * wt", bad="nope + 1"),
        lambda wb: wb.assign(bad=[1, 2]),
        lambda wb: wb.exclude(["Valiant", "Trabant"]),
    ],
)
def test_a_failure_leaves_it_as_it_was(wb, cars, mistake):
    before = wb.AIC()
    with pytest.raises(fb.FormulaBenchError):
        mistake(wb)
    assert wb.AIC().equals(before)
    assert wb.data.equals(cars)


def test_neither_side_reaches_the_others_data(cars):
    original, weights = cars.copy(), np.arange(1.0, 33)
    wb = fb.Workbench(cars)
    wb.register("m", "mpg ~ wt", weights=weights)
    wb.assign(new="wt + 1", hp="hp / 2")
    assert cars.equals(original)
    expected = fb.coef(fb.lm("mpg ~ wt", original, weights=weights.copy()))
    cars.iloc[0], weights[0] = 0, 1000
    taken = wb.data
    taken.iloc[1] = 0
    assert_close(fb.coef(wb["m"]), expected)


def test_assign_refits_only_what_it_affects(wb):
    solutions = [fit.solution for fit in wb.values()]
    wb.assign(hp="hp / 100")
    assert [fit.solution is before for fit, before in zip(wb.values(), solutions, strict=True)] == [True, False]
    assert_close(wb.anova(), fb.anova(*(fb.lm(fit.formula, wb.data) for fit in wb.values())).to_numpy())


def test_predict_computes_an_absent_assigned_column_as_it_was_learned(wb, cars):
    wb.assign(centred="wt - mean(wt)", square="centred^2")
    wb.register("m", "mpg ~ square")
    assert_close(fb.predict(wb["m"], cars.head(2)), fb.fitted(wb["m"]).head(2))
    wb.assign(wt="wt * 1000")  # from this wt, the assignments would give other values
    with pytest.raises(fb.FormulaBenchError, match="column 'centred'"):
        fb.predict(wb["m"], cars.head(2))


def test_exclusions_keep_supplied_values_and_row_numbers_with_their_rows(wb, cars):
    wb.register("m", "mpg ~ wt", weights=cars.carb.to_numpy(), subset="1:20")
    wb.exclude(cars.index == "Valiant", reason="misprint")
    assert_close(fb.coef(wb["m"]), fb.coef(fb.lm("mpg ~ wt", cars.head(20).drop("Valiant"), weights="carb")))
    assert "Excluded (misprint): Valiant" in str(wb.AIC("m1", "m2"))
    wb.include()
    assert wb["m"].nobs == 20


def test_it_pickles(wb):
    assert pickle.loads(pickle.dumps(wb)).anova().equals(wb.anova())


def test_many_models_hold_no_rows_of_their_own():
    d = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (20_000, 2)), columns=["x", "y"])
    wb = fb.Workbench(d)
    wb.register({f"m{k}": f"y ~ log(x + {k})" for k in range(50)}, weights=d.x.to_numpy())
    wb.register({f"g{k}": f"y ~ log(x + {k})" for k in range(10)}, family="Gamma")
    assert len(pickle.dumps(wb.pick())) < 8 * len(d) * 6


def test_a_small_fit_imports_nothing_heavy():
    code = "import sys, formulabench as fb; str(fb.summary(fb.lm('mpg ~ wt', fb.data('mtcars')))); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert not {"matplotlib", "statsmodels", "scipy.stats", "dask", "sklearn", "jinja2", "pooch", "tqdm"} & set(loaded)


def test_a_workbench_imports_only_the_kinds_that_it_fits():
    code = "import sys, formulabench as fb; wb = fb.Workbench({'y': [1, 2, 4.], 'x': [1, 2, 3]}); "
    code += "wb.register('m', 'y ~ log(x)'); wb['m']; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert {f"formulabench.kinds.{name}" for name in ("linear", "robust", "mixed.fit")} & set(loaded) == {
        "formulabench.kinds.linear"
    }


def test_a_column_assigned_twice_is_computed_for_new_rows(cars):
    wb = fb.Workbench(cars)
    wb.assign(z="wt - mean(wt)", cube="z^3")
    wb.assign(z="z^2")
    wb.register("m", "mpg ~ z + cube")
    assert wb.predict("m", cars.head(3)).tolist() == pytest.approx(fb.fitted(wb["m"]).head(3).tolist())
    for _ in range(200):
        wb.assign(z="z + 1")
    assert wb.data.z.min() >= 200


def test_a_ranking_is_registered_as_its_best_model(cars):
    wb = fb.Workbench(cars)
    wb.register("best", fb.dredge(fb.lm("mpg ~ wt + hp + drat", cars)))
    assert set(wb["best"].coefficients.index) == {"(Intercept)", "wt", "hp"}


def test_a_search_is_cross_validated_beside_named_models(cars):
    wb = fb.Workbench(cars)
    wb.register({"a": "mpg ~ wt", "b": "mpg ~ hp"})
    table = wb.cross_validate("a", {"same": lambda rows: fb.lm("mpg ~ wt", rows)}, k=4)
    assert table.loss["same"] == pytest.approx(table.loss["a"])
