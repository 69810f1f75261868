import json

import numpy as np
import pandas as pd
import patsy
import polars as pl
import pytest

import formulabench as fb
from formulabench.design.formula import read_formula
from formulabench.rlang.collation import collation_key
from tests.checks import assert_close

ALGEBRA = [
    "a * b * c - a:b:c", "(a + b + c)^2 - a", "b:a + a + c:b", "a / b / c", "(a + b) / (c + d)", "(a + b) %in% (c + d)",
    "a * (b + c) - 1 + 1", "-1 + a", "a - 0", "a - (b - 1)", "(a + b)^5", "a:a + a", "y + a", "offset(d) + a",
    "(a * b)^2:c", "a + b %in% a", "-a + b", "(a > 1) + !b", "1", "0",
]  # fmt: skip
TERMS = [
    "poly(wt, 3)", "poly(wt, hp, degree = 2)", "poly(wt, degree = 2, raw = TRUE)", "scale(wt, center = FALSE)",
    "scale(cbind(wt, hp))", "bs(wt, df = 6, intercept = TRUE) - 1", "bs(wt, degree = 2, Boundary.knots = c(2, 5))",
    "ns(wt, knots = quantile(wt, c(0.3, 0.6)))", "ns(wt)", "ns(carb, 5)", "bs(pmax(wt, 3), df = 6)", "cut(hp, 3)",
    "cut(disp, quantile(disp), include.lowest = TRUE, right = FALSE)", "cut(hp, c(0, 150, Inf))",
    "cut(hp, c(-Inf, 150, 400))", "cut(hp, 3, labels = FALSE)",
    'cut(hp, 2, labels = c("lo", "hi"), ordered_result = TRUE)', "cut(1000 * hp, 3)",
    'factor(cyl, labels = c("s", "m", "l"))', "factor(cyl, levels = c(8, 4, 6))", "factor(cyl, levels = c(8, 4))",
    "factor(wt > 3)", "factor(1e5 * gear)", "factor(gear/3)", "ordered(carb)", "relevel(factor(gear), 3)",
    "as.factor(am):wt", 'interaction(am, vs, sep = "_")', "C(factor(cyl), contr.treatment(3, base = 2))",
    "C(factor(cyl), contr.SAS)", "C(factor(cyl), base = 3)", "C(factor(gear), poly)",
    'ifelse(wt > 3, "heavy", "Light")', "as.numeric(factor(gear))", "as.numeric(as.character(factor(gear)))",
    "I(cyl %in% c(4, 8))", "I(hp%%7 + hp%/%7)", "I(wt/sd(wt) - median(hp))",
    "I((wt - min(wt))/(max(wt) - min(wt)) + sum(am))", "log(wt, 3) + log10(hp) + round(qsec, 1)", "seq(1, 63, by = 2)",
    "rep(1:4, each = 8) + rep(c(0, 1), 16)", "I(1:32)", "I(wt * c(1, 2))", "pmin(wt, 3, qsec)", "poly(wt, 2)[, 2]",
    "I(ifelse(am == 1, NA, wt > 3.5) & vs == 1)", "is.na(ifelse(am == 1, NA, 1))", 'I(ordered(gear) > "3")',
    "cbind(wt, b = hp^2, 1/hp)", "C(factor(carb), poly, 2)", "C(ordered(carb), , 1)",
    "C(factor(carb), c(-1, 0, 1, 2, 3, 9))", "C(factor(cyl), cbind(a = c(-1, 0, 1)))",
    "C(factor(cyl), MASS::contr.sdif)", "splines::ns(wt, 2)", "I(factor(am):factor(vs))",
    "interaction(am, vs, lex.order = TRUE)", "paste(am, vs)", 'paste0("g", gear)',
    "round(drat * 10/4, 1) + round(wt, 2) + round(hp, -1)", "findInterval(wt, c(2, 3, 4)) + xor(am, vs)",
    "unclass(factor(gear))", "I(wt - wt[1])", "I(wt/diff(range(wt)))", "factor(gear, levels = unique(gear))",
    "factor(gear, levels = rev(levels(factor(gear))))", "factor(ifelse(wt > 4, NA, am), exclude = NULL)",
    "addNA(cut(wt, c(1, 3, 4)))", "complete.cases(ifelse(wt > 4, NA, 1))",
]  # fmt: skip
NOT_ROW_WISE = [
    "rank(ifelse(wt > 4, NA, wt))", "c(NA, head(mpg, -1))", "c(NA, NA, diff(wt, 2))", "cumsum(wt)", "rev(wt)",
    "seq(along = wt)",
]  # fmt: skip
SHORTER = [
    "mpg[-1] ~ mpg[-32]", "diff(log(mpg)) ~ diff(wt)", "tail(mpg, -1) ~ poly(head(mpg, -1), 2)",
    "log(mpg[am == 1]) ~ wt[am == 1] + factor(cyl)[am == 1]",
]  # fmt: skip


@pytest.mark.parametrize("right", ALGEBRA)
def test_terms_are_those_of_r(r, right):
    formula = read_formula(f"y ~ {right}")
    labels = r(f"t <- terms(y ~ {right}); c(attr(t, 'intercept'), setdiff(labels(t), 'y'), '')")
    assert [str(int(formula.intercept)), *formula.labels, ""] == labels


@pytest.mark.parametrize(
    "change", [". ~ . + d", "log(.) ~ . - a:b - 1", "~ .^2", ". ~ .:d", "z ~ 1", ". ~ . + offset(d)"]
)
def test_updates_are_those_of_r(r, change):
    assert [str(read_formula("y ~ a * b + c").update(change))] == r(f"deparse(update(y ~ a * b + c, {change}))")


@pytest.mark.parametrize("term", [*TERMS, *NOT_ROW_WISE, "gl(4, 8)", 'gl(2, 1, 32, labels = c("b", "a"))'])
def test_functions_give_the_coefficients_of_r(r, cars, term):
    assert_close(fb.coef(fb.lm(f"mpg ~ {term}", cars)), r(f"library(splines); coef(lm(mpg ~ {term}, mtcars))"), 1e-7)


@pytest.mark.parametrize(
    "term", [t for t in TERMS if not any(word in t for word in ("seq(", "rep(", "1:32", "c(1, 2)"))]
)
def test_learned_transforms_are_reused_for_new_rows(cars, term):
    fit = fb.lm(f"mpg ~ {term}", cars)
    rows = fb.fitted(fit).index[[0, 5]]
    assert_close(fb.predict(fit, cars.loc[rows]), fb.fitted(fit)[rows])


@pytest.mark.parametrize("term", NOT_ROW_WISE)
def test_terms_that_are_not_row_wise_are_refused_for_new_rows(cars, term):
    with pytest.raises(fb.FormulaBenchError, match="across the rows"):
        fb.predict(fb.lm(f"mpg ~ {term}", cars), cars.head(3))
    wb = fb.Workbench(cars)
    wb.assign(x=term)
    wb.register("m", "mpg ~ x")
    with pytest.raises(fb.FormulaBenchError, match="no column 'x'"):
        wb.predict("m", cars.head(3))


@pytest.mark.parametrize("formula", SHORTER)
def test_variables_may_all_be_shorter_than_the_data(r, cars, formula):
    assert_close(fb.coef(fb.lm(formula, cars)), r(f"coef(lm({formula}, mtcars))"))


def test_a_shortened_fit_is_updated_and_compared(r, cars):
    small = fb.lm("diff(mpg) ~ diff(wt)", cars, weights="carb[-1]")
    m = "m <- lm(diff(mpg) ~ diff(wt), mtcars, weights = carb[-1])"
    assert_close(
        fb.anova(small, fb.update(small, ". ~ . + diff(hp)")), r(f"{m}; anova(m, update(m, . ~ . + diff(hp)))")
    )


def test_polynomial_contrasts_stay_exact_for_many_levels(r):
    x = fb.model_matrix("~ ordered(k)", {"k": np.arange(120)}).to_numpy()[:, 1:]
    assert_close(x.T @ x + 1, np.eye(119) + 1, 1e-12)
    assert_close(x[:, :3], r("unname(poly(1:120, 3)[, 1:3])"))
    assert (np.diff(np.sign(x[40:80, -1])) != 0).all()  # the highest degree changes sign at every step


def test_long_numeric_ids_stay_distinct_levels(cars):
    fit = fb.lm("mpg ~ factor(id)", cars.assign(id=10**15 + cars.am.astype(int)))
    assert fit.xlevels == {"factor(id)": ["1000000000000000", "1000000000000001"]}
    with pytest.raises(fb.FormulaBenchError, match="text"):
        fb.lm("mpg ~ factor(id)", cars.assign(id=2**60 + 100 * cars.carb.astype(int)))


@pytest.mark.parametrize("formatter", ["{:,}".format, "${}.50".format, "{},5".format, "{}%".format])
def test_formatted_numbers_are_not_taken_for_levels(cars, formatter):
    with pytest.raises(fb.FormulaBenchError, match="holds numbers"):
        fb.lm("mpg ~ x", cars.assign(x=(100 * cars.hp.astype(int)).map(formatter)))


def test_typeset_formulas_and_names_in_any_script(cars):
    expected = fb.coef(fb.lm("mpg ~ wt * hp - 1", cars)).to_numpy()
    assert_close(fb.coef(fb.lm("mpg \u223c wt \u2217 hp \u2212 1", cars)), expected)
    assert_close(fb.coef(fb.lm("mpg ~ น้ำหนัก * शक्ति - 1", cars.rename(columns={"wt": "น้ำหนัก", "hp": "शक्ति"}))), expected)


def test_which_picks_its_rows_after_exclusions(cars):
    wb = fb.Workbench(cars)
    wb.exclude("Mazda RX4")
    wb.register("m", "mpg ~ wt", subset="which(am == 0)")
    assert list(fb.fitted(wb["m"]).index) == list(cars.index[cars.am == 0])


def test_text_sorts_as_in_an_english_locale(r):
    words = [
        "b",
        "A",
        "a",
        "B",
        "a b",
        "ab",
        "a-b",
        "a_b",
        "10",
        "9",
        "<5",
        ">5",
        "é",
        "e",
        "ez",
        "Ø",
        "oz",
        "ß",
        "st",
        "(x)",
    ]
    words += ["$1", "1-2", "1+", "a.b", "Éa", "è", "ä", "æ", "af", "x/y", "x&y", "≥5", "α", "я", "", " a", "1,5", "1.5"]  # noqa: RUF001
    assert sorted(words, key=collation_key) == r(f"sort(c({json.dumps(words)[1:-1]}))")


@pytest.mark.parametrize(
    "convert",
    [
        lambda d: d.convert_dtypes(),
        lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
        lambda d: d.astype(object),
        lambda d: d.astype({"text": "category", "count": "float32"}),
        lambda d: d.assign(day=d.day.dt.date),
        lambda d: d.assign(day=d.day.dt.tz_localize("UTC")),
        lambda d: d.assign(day=d.day.dt.to_period("D")),
        lambda d: d.to_dict("records"),
        lambda d: d.set_axis([7] * len(d)),
        lambda d: d.set_index(["text", "count"], drop=False),
        lambda d: {name: column.tolist() for name, column in d.items()},
        pl.from_pandas,
    ],
)
def test_every_kind_of_column_gives_the_same_fit(cars, convert):
    d = pd.DataFrame({"y": cars.mpg, "count": cars.carb, "flag": cars.am == 1, "text": cars.cyl.map("c{}".format)})
    d["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(cars.hp, "D")
    d.loc["Valiant", ["count", "text", "day"]] = None
    expected = fb.lm("mpg ~ carb + am + factor(cyl) + I(hp + 18262)", cars.drop("Valiant"))
    assert_close(fb.coef(fb.lm("y ~ count + flag + text + day", convert(d))), fb.coef(expected).to_numpy())


def test_dates_compare_with_text_and_name_their_levels():
    d = pd.DataFrame({"y": [1, 2, 4, 3, 7, 9], "day": pd.to_datetime(["2020-01-01", "2020-06-01", "2021-01-01"] * 2)})
    assert list(fb.coef(fb.lm("y ~ factor(day)", d, subset='day > "2020-02-01"')).index)[1] == "factor(day)2021-01-01"


def test_env_supplies_values_functions_and_frames(cars):
    expected = fb.coef(fb.lm("mpg ~ poly(wt, 2) + I(3 * hp)", cars)).to_numpy()
    env = {"k": 2, "times": lambda x, by: x * by, "other": cars.iloc[::-1], "power": cars.hp.to_numpy()}
    assert_close(fb.coef(fb.lm("mpg ~ poly(wt, k) + times(hp, by = 3)", cars, env=env)), expected)
    assert_close(fb.coef(fb.lm("d$mpg ~ poly(other$wt, 2) + I(3 * power)", cars, env=env)), expected)
    assert_close(fb.coef(fb.lm("other$mpg ~ poly(other$wt, 2) + I(3 * other$hp)", env=env)), expected)
    train = fb.lm("mpg ~ wt", cars, subset="train", env={"train": np.arange(1, 11)})
    assert_close(fb.coef(train), fb.coef(fb.lm("mpg ~ wt", cars.head(10))))


def test_contrasts_may_be_matrices_or_patsys(r, cars):
    expected = r("unname(coef(lm(mpg ~ factor(cyl), mtcars, contrasts = list(`factor(cyl)` = cbind(c(-1, 0, 1))))))")
    assert_close(fb.coef(fb.lm("mpg ~ factor(cyl)", cars, contrasts={"factor(cyl)": [-1, 0, 1]})), expected)
    by_name = fb.coef(fb.lm("mpg ~ C(cyl, contr.sum)", cars)).to_numpy()
    assert_close(fb.coef(fb.lm("mpg ~ C(cyl, Sum)", cars)), by_name)
    assert_close(fb.coef(fb.lm("mpg ~ C(cyl, mine)", cars, env={"mine": patsy.Sum()})), by_name)
    assert list(fb.coef(fb.lm("mpg ~ C(cyl, Treatment(reference=8))", cars)).index.str[-1]) == [")", "4", "6"]


def test_rows_lost_to_a_transform_are_reported(cars):
    with pytest.warns(fb.FormulaBenchWarning, match=r"sqrt\(wt - 2\) is not defined for 4"):
        assert fb.lm("mpg ~ sqrt(wt - 2)", cars).nobs == 28


def test_na_exclude_pads_results():
    air = fb.data("airquality")
    residuals = fb.residuals(fb.lm("Ozone ~ Wind", air, na_action="na.exclude"))
    assert residuals.isna().equals(air.Ozone.isna().rename(None))


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("mpg ~ lgo(wt)", {}, "Did you mean 'log'"),
        ("mpg ~ poly(wt, dgree = 2)", {}, "degree"),
        ("mpg ~ poly(am, 2)", {}, "distinct"),
        ("mpg ~ 2 * wt", {}, r"I\("),
        ("mpg ~ 1/wt", {}, r"I\(1/wt\)"),
        ("diff(mpg) ~ wt", {}, "31 values"),
        ("mpg ~ wt", {"wieghts": "hp"}, "Did you mean 'weights'"),
        ("mpg ~ wt", {"subset": "am == 1 and vs == 1"}, "&"),
        ("mpg ~ wt", {"env": [1]}, "dict"),
        ("mpg ~ factor(am)", {"contrasts": {"factor(am)": 3}}, "matrix"),
        ("mpg ~ wt^hp", {}, r"I\(x\^2\)"),
        ("mpg ~ wt + (1 + wt | cyl)", {}, "mixed"),
        ("mpg ~ wt + (log(wt) | cyl)", {}, "mixed"),
        ("mpg ~ wt + (1 | cyl:am)", {}, "mixed"),
        ("mpg ~ a$wt + b$hp", {}, "env"),
        ("mpg ~ I(1/am)", {}, "infinite"),
        ("mpg ~ wt[1:5]", {}, "subset"),
        ("mpg ~ factor(hp):factor(wt):factor(qsec)", {}, "limit is 10,000"),
        ("mpg ~ I(1:1e12)", {}, "limit"),
        ("~ wt", {}, "no response"),
        ("mpg", {}, "'~'"),
        ("mpg ~ wt", {"subset": "hp > 1000"}, "no rows"),
        ("mpg ~ wt", {"subset": "cyl = 4"}, "=="),
        ("mpg ~ wt", {"weights": [1, 2]}, "2 values"),
        ("mpg ~ wt", {"weights": pd.Series(np.ones(32))}, "index"),
        ("mpg ~ wt", {"contrasts": {"wt": "contr.sum"}}, "numeric"),
        ("mpg ~ ifelse(am, NA, wt)", {"na_action": "fail"}, "missing"),
    ],
)
def test_errors_name_the_mistake(cars, formula, options, words):
    with pytest.raises(fb.FormulaBenchError, match=words):
        fb.lm(formula, cars, **options)


def test_a_level_for_every_row_is_refused_before_any_is_named(monkeypatch):
    x = np.random.default_rng(0).normal(size=60_000)
    d = pd.DataFrame({"y": x + 1, "x": x, "text": x.astype(str), "boxed": x.astype(object)})
    d.loc[59_001, "text"] = "n/a"
    assert fb.lm("y ~ boxed", d).rank == 2
    assert fb.lm("y ~ factor(x)", d, subset="1:5").rank == 5
    monkeypatch.setattr("formulabench.rlang.values.level_label", None)
    with pytest.raises(fb.FormulaBenchError, match="59,999 columns"):
        fb.lm("y ~ factor(x)", d)
    with pytest.raises(fb.FormulaBenchError, match="because of 'n/a'"):
        fb.lm("y ~ text", d)


def test_a_date_is_pasted_from_its_parts():
    wb = fb.Workbench(fb.data("airquality"))
    wb.assign(day='as.Date(paste(1973, Month, Day, sep = "-"))')
    assert wb.data.day.tolist() == pd.date_range("1973-05-01", "1973-09-30").tolist()


def test_one_new_column_does_not_stand_for_those_of_two_frames():
    cars = fb.data("mtcars")
    fit = fb.lm("mpg ~ a$wt + b$wt", cars, env={"a": cars, "b": cars.assign(wt=cars.qsec)})
    with pytest.raises(fb.FormulaBenchError, match=r"b\$wt was given for the fitted rows"):
        fb.predict(fit, {"wt": [2, 3]})
