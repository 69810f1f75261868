import numpy as np
import pytest

import formulabench as fb
from tests.checks import assert_close


@pytest.fixture
def wb(cars):
    return fb.Workbench(cars.rename(columns={"drat": "{odd}"}))


@pytest.mark.parametrize(
    ("formula", "options", "expected"),
    [
        ("mpg ~ poly(hp, {k})", {"k": range(1, 3)}, {"m_1": "mpg ~ poly(hp, 1)", "m_2": "mpg ~ poly(hp, 2)"}),
        ("mpg ~ ns(hp, {df})", {"df": np.array([3])}, {"m_3": "mpg ~ ns(hp, 3)"}),
        ("mpg ~ (wt + hp)^{n} + {x}", {"n": [2], "x": "`{odd}`"}, {"m_2": "mpg ~ (wt + hp)^2 + `{odd}`"}),
        ("{y} ~ `{odd}`", {"y": {"log": "log(mpg)"}}, {"m_log": "log(mpg) ~ `{odd}`"}),
        ("mpg ~ wt", {"model": ["lm", "glm"], "weights": [1, 2] * 16}, {"m_lm": "mpg ~ wt", "m_glm": "mpg ~ wt"}),
    ],
)
def test_names_and_formulas(wb, formula, options, expected):
    assert wb.template("m", formula, **options) == list(expected)
    assert {name: fit.formula for name, fit in wb.items()} == expected


def test_options_vary(wb, cars):
    wb.template("a", "am ~ wt", family="binomial", link=["logit", "probit"])
    wb.template("b", "am ~ wt", family='binomial(link="{link}")', link=["probit"])
    assert [fit.family.link.name for fit in wb.values()] == ["logit", "probit", "probit"]
    wb.template("w", "mpg ~ wt", weights=[None, "1 / wt"])
    assert_close(wb["w_1 / wt"].coefficients, fb.lm("mpg ~ wt", cars, weights="1 / wt").coefficients)
    assert wb["w_None"].design.recipe.weights is None


def test_the_scorecard_marks_the_best(wb):
    wb.template("curve", "mpg ~ poly(hp, {k})", k=range(1, 6))
    table = wb.compare("curve*", by="BIC")
    assert table.index[table["choice"] == "best"].tolist() == [wb.BIC()["BIC"].idxmin()] == ["curve_2"]


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("mpg ~ {x}", {"x": ["wt", "wtt"]}, "wtt"),
        ("mpg ~ {x} + {z}", {"x": ["wt"]}, "z="),
        ("mpg ~ wt", {"k": [1, 2]}, "option 'k'"),
        ("mpg ~ wt", {}, "alternatives"),
        ("mpg ~ {x}", {"x": []}, "0 models"),
        ("mpg ~ {x}", {"x": ["wt", "wt"]}, "same name"),
        ("mpg ~ I(wt^{a}) + I(hp^{b})", {"a": range(50), "b": range(50)}, "2,500"),
        ("mpg ~ I(wt^{a})", {"a": range(10**12)}, "1,000,000,000,000"),
    ],
)
def test_a_refused_template_registers_nothing(wb, formula, options, words):
    with pytest.raises(fb.FormulaBenchError, match=words):
        wb.template("m", formula, **options)
    assert not wb
