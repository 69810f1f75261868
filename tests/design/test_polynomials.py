import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from tests.checks import assert_close


@pytest.mark.parametrize("raw", ["TRUE", "FALSE"])
def test_single_terms_have_the_columns_of_polym(cars, raw):
    call = f"mpg ~ am + polym(wt, hp / 100, log(disp), degree = 2, raw = {raw}"
    whole, single = fb.lm(f"{call}, expand = FALSE)", cars), fb.lm(f"{call}, expand = TRUE)", cars)
    assert len(single.recipe.terms) == len(fb.coef(whole)) == 11
    assert_close(np.sort(fb.coef(single)), np.sort(fb.coef(fb.lm(f"{call})", cars))))
    assert_close(fb.predict(single, cars.head(2)), fb.predict(whole, cars.head(2)))


@pytest.mark.parametrize(
    ("raw", "left"),
    [
        ("TRUE", "a + b + I(a^2) + a:b"),
        ("FALSE", "poly(a, 1)[, 1] + poly(b, 1)[, 1] + poly(a, 2)[, 2] + poly(a, 1)[, 1]:poly(b, 1)[, 1]"),
    ],
)
def test_step_prunes_a_polynomial(raw, left):
    g = np.random.default_rng(0)
    d = pd.DataFrame(g.uniform(-1, 1, (200, 2)), columns=["a", "b"])
    d["y"] = d.a + d.b + d.a**2 + d.a * d.b + g.normal(0, 0.1, 200)
    full = fb.lm(f"y ~ polym(a, b, degree = 3, raw = {raw}, expand = TRUE)", d)
    assert fb.step(full, by="BIC", trace=False).formula == f"y ~ {left}"


@pytest.mark.parametrize(("inside", "cause"), [("wt, hp, qsec, degree = 30", "limit"), ("degree = 2", "variables")])
def test_refusals(cars, inside, cause):
    with pytest.raises(fb.FormulaBenchError, match=cause):
        fb.lm(f"mpg ~ polym({inside}, expand = TRUE)", cars)
