import numpy as np
import pandas as pd
import pytest

import formulabench as fb

Y = np.linspace(0.1, 0.9, 9)
DATA = pd.DataFrame({"y": Y, "x": np.cos(np.arange(9)), "z": np.arange(1.0, 10)})
TRANSFORMS = [
    ("y", 1),
    ("I(1000 * y / 3 - 2)", 1),
    ("I(5 - y)", 1),
    ("scale(y)", 1),
    ("log(y)", 0),
    ("np.log(y)", 0),
    ("log(y + 1)", 0),
    ("log1p(y)", 0),
    ("log10(y)", 0),
    ("log(y, base = 3)", 0),
    ("-log2(y)", 0),
    ("sqrt(y)", 0.5),
    ("sqrt(y + 3/8)", 0.5),
    ("1/y", -1),
    ("I(100/y)", -1),
    ("y^2", 2),
    ("I(y^(1/3))", 1 / 3),
    ("y^-0.5", -0.5),
    ("I((y^0.3 - 1)/0.3)", 0.3),
    ("np.power(y, 3)", 3),
    ("I((y - 0.55)^3)", 3),
    ("exp(y)", np.nan),
    ("I(2^y)", np.nan),
    ("qlogis(y)", np.nan),
    ("asinh(y)", np.nan),
    ("asin(sqrt(y))", np.nan),
]


@pytest.mark.parametrize(("response", "power"), TRANSFORMS)
def test_a_transform_is_undone_and_has_its_slope(response, power):
    fit = fb.lm(f"{response} ~ x", DATA)
    scale = fit.scale
    assert scale.base.text == "y"
    np.testing.assert_allclose(scale.power, power)
    np.testing.assert_allclose(scale.inverse(fit.y.to_numpy()), Y)
    if response != "scale(y)":  # which would learn the shift away
        above, below = (fb.lm(f"{response} ~ x", DATA.assign(y=Y + h)).y for h in (1e-6, -1e-6))
        np.testing.assert_allclose(np.exp(scale.log_slope(Y)), abs(above - below) / 2e-6, rtol=1e-6)


@pytest.mark.parametrize("power", [-30, -1, 0, 0.3, 2])
def test_a_box_cox_response_is_recognised(cars, power):
    fit = fb.lm("mpg ~ wt", cars, box_cox=power)
    assert fit.scale.power == power
    np.testing.assert_allclose(fit.scale.inverse(fit.y.to_numpy()), cars.mpg)


@pytest.mark.parametrize(
    ("response", "base"),
    [("log(y/z)", "y/z"), ("abs(y)", "abs(y)"), ("x^2", "x^2"), ("I(y > 0.5)", "y > 0.5"), ("I(z %% 4)", "z%%4")],
)
def test_what_cannot_be_undone_stays_in_the_base(response, base):
    assert fb.lm(f"{response} ~ 1", DATA).scale.base.text == base


def test_the_users_own_log_is_not_taken_for_ours():
    assert fb.lm("log(y) ~ x", DATA, env={"log": np.abs}).scale.plain


def test_a_root_predicted_below_zero_stands_for_zero():
    assert fb.lm("sqrt(y) ~ x", DATA).scale.inverse(np.array([-1.0, 2.0])).tolist() == [0, 4]
