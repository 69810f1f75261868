import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from tests.checks import assert_close, assert_prints

CLUSTERS = {"mtcars": "cyl", "airquality": "Month", "esoph": "agegp", "warpbreaks": "I(breaks %% 5)"}


def test_sandwiches_agree_with_r(r, case):
    fit, m = case.fit(), f"library(sandwich); {case.r}"
    for type in ["HC0", "HC1", "HC2", "HC4", "HC4m", "HC5"]:
        assert_close(fb.vcovHC(fit, type).iloc[1], r(f"{m}; vcovHC(m, '{type}')[2, ]"), case.tolerance)
    assert_prints(fb.coeftest(fit, fb.vcovHC), r(f"{m}; printed(lmtest::coeftest(m, vcovHC))"))
    assert_close(fb.coeftest(fit), r(f"{m}; lmtest::coeftest(m)"), 100 * case.tolerance)
    assert_close(fb.vcovCL(fit).iloc[1], r(f"{m}; vcovCL(m)[2, ]"), case.tolerance)
    by = CLUSTERS[case.data]
    assert_close(fb.vcovCL(fit, by).iloc[1], r(f"{m}; vcovCL(m, ~{by})[2, ]"), case.tolerance)


@pytest.mark.parametrize("type", ["HC0", "HC1", "HC2", "HC3"])
@pytest.mark.parametrize("cadjust", [True, False])
@pytest.mark.parametrize("cluster", ["~carb", "~carb + gear"])
def test_cluster_options_agree_with_r(r, cars, cluster, type, cadjust):
    options = f"{cluster}, '{type}', cadjust = {str(cadjust).upper()}"
    theirs = r(f"sandwich::vcovCL(lm(mpg ~ wt, mtcars), {options})")
    assert_close(fb.vcovCL(fb.lm("mpg ~ wt", cars), cluster, type, cadjust), theirs)


def test_clustered_hc3_is_the_jackknife_with_weights_too(cars):
    fit = fb.lm("mpg ~ wt + hp", cars, weights="qsec")
    moves = np.array([fb.coef(fb.update(fit, subset=f"carb != {c}")) - fb.coef(fit) for c in cars.carb.unique()])
    assert_close(fb.vcovCL(fit, "carb", "HC3"), moves.T @ moves)


def test_every_way_to_give_clusters_agrees(cars):
    cars = cars.assign(**{"the group": cars.carb.astype(str)}, wt=cars.wt.mask(cars.hp == 110))
    fit = fb.lm("mpg ~ wt", cars)
    used = cars.carb[cars.wt.notna()]
    for cluster in [
        "the group",
        ["carb"],
        cars.carb[::-1],
        cars[["carb"]],
        list(cars["the group"]),
        used,
        used.to_numpy(),
    ]:
        assert_close(fb.vcovCL(fit, cluster), fb.vcovCL(fit, "~carb"))


def test_rows_without_weight_are_as_if_absent(cars):
    fit = fb.lm("mpg ~ wt", cars, weights="carb - 1")
    without = fb.update(fit, subset="carb > 1")
    assert_close(fb.vcovHC(fit, "HC1"), fb.vcovHC(without, "HC1"))
    assert_close(fb.vcovCL(fit, "carb"), fb.vcovCL(without, "carb"))


def test_a_predictor_far_from_zero_keeps_its_digits():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.integers(10**7, size=500), "y": rng.normal(size=500), "g": np.arange(500) % 20})
    near, far = fb.lm("y ~ x", data), fb.lm("y ~ x", data.assign(x=data.x + 1.7e12))
    assert_close(fb.vcovHC(far).loc["x", "x"], fb.vcovHC(near).loc["x", "x"])
    assert_close(fb.vcovCL(far, "g").loc["x", "x"], fb.vcovCL(near, "g").loc["x", "x"])


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fb.vcovHC(fb.update(fit, "~ factor(carb)")), "Ferrari Dino has a leverage of 1"),
        (lambda fit: fb.vcovCL(fit, "geer"), "Did you mean 'gear'"),
        (lambda fit: fb.vcovCL(fit, ["geer", "cyl"]), "Did you mean 'gear'"),
        (lambda fit: fb.vcovCL(fit, "~ 1"), "names no variable"),
        (lambda fit: fb.vcovCL(fit, "ifelse(am == 1, NA, gear)"), "missing"),
        (lambda fit: fb.vcovCL(fit, np.ones(32)), "one cluster"),
        (lambda fit: fb.vcovCL(fit, [1, 2, 3]), "3 values"),
        (lambda fit: fb.coeftest(fit, np.eye(3)), "a row and a column"),
        (lambda fit: fb.coeftest(fit, "HC9"), "HC5"),
        (lambda fit: fb.coeftest(fit, fb.vcov(fb.update(fit, "~ hp"))), "a row and a column"),
    ],
)
def test_bad_input_is_named(cars, ask, message):
    with pytest.raises(fb.FormulaBenchError, match=message):
        ask(fb.lm("mpg ~ wt", cars))
