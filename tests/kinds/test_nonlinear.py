import numpy as np
import pytest

import formulabench as fb
from formulabench.cli import main
from formulabench.kinds.nonlinear.curve import _PARTIALS, Curve
from formulabench.rlang.parser import parse
from tests.checks import assert_close, assert_prints

ENZYME = fb.data("Puromycin")
ONE, START = "rate ~ Vm * conc / (K + conc)", {"Vm": 200, "K": 0.1}
TWO, STARTS = "rate ~ Vm[state] * conc / (K + conc)", {"Vm": [200, 150], "K": 0.1}
IN_R = f"""d <- Puromycin; d$w <- rep(1:3, length = 23); tight <- list(tol = 1e-8, nDcentral = TRUE)
one <- nls({ONE}, d, list(Vm = 200, K = 0.1), tight); two <- nls({TWO}, d, list(Vm = c(200, 150), K = 0.1), tight)
weighted <- nls({ONE}, d, list(Vm = 200, K = 0.1), tight, weights = w)"""


@pytest.fixture
def one():
    return fb.nls(ONE, ENZYME, START)


@pytest.fixture
def two():
    return fb.nls(TWO, ENZYME, STARTS)


def test_summaries_and_tests_are_those_of_r(r, one, two):
    assert_close(fb.summary(two).coefficients, r(f"{IN_R}; coef(summary(two))"), 1e-6)
    assert_prints(fb.summary(one), r(f"{IN_R}; capture.output(summary(one))[4:11]"))
    assert_close(fb.anova(one, two), r(f"{IN_R}; anova(one, two)"), 1e-6)
    assert_close(fb.confint(two, level=0.9), r(f"{IN_R}; suppressMessages(confint(two, level = 0.9))"), 1e-3)
    flat = fb.nls("rate ~ a + 0 * conc", ENZYME, {"a": 1})
    three = f"{IN_R}; anova(nls(rate ~ a + 0 * conc, d, list(a = 1)), one, two)"
    assert_close(fb.anova(flat, one, two), r(three), 1e-6)
    assert fb.waldtest(one, fb.nls(f"{ONE} + c", ENZYME, START | {"c": 0})).p_value < 0.05


def test_weights_and_robust_errors_are_those_of_r(r, one):
    fit = fb.nls(ONE, ENZYME, START, weights=np.resize([1, 2, 3], 23))
    assert_close([fb.AIC(fit), fb.sigma(fit)], r(f"{IN_R}; c(AIC(weighted), sigma(weighted))"))
    assert_close(fb.vcovHC(one, "HC0"), r(f"{IN_R}; sandwich::sandwich(one)"), 1e-6)
    gradient = "g <- weighted$m$gradient(); b <- solve(crossprod(g))"
    expected = r(f"{IN_R}; {gradient}; b %*% crossprod(g * weighted$m$resid()) %*% b")
    assert_close(fb.vcovHC(fit, "HC0").to_numpy(), expected.to_numpy(), 1e-6)


def test_a_profile_limit_is_where_the_f_test_rejects(one):
    for limit in fb.confint(one).loc["K"]:
        held = fb.nls(ONE, ENZYME, {"Vm": 200}, env={"K": limit})
        assert fb.anova(held, one)["Pr(>F)"].iloc[1] == pytest.approx(0.05, rel=1e-5)


def test_a_profile_that_never_rises_has_no_limit():
    d = {"x": [1, 2, 3, 4, 5, 6], "y": [1.2, 1.7, 3.3, 3.6, 5.1, 5.3]}
    fit = fb.nls("y ~ SSmicmen(x, Vm, K)", d)
    low, high = fb.confint(fit).loc["K"]
    assert low > 0 and high == np.inf  # Wald's lower limit lies beyond the poles, where the curve fits well again
    assert fb.anova(fb.nls("y ~ Vm * x / (K + x)", d, {"Vm": 9}, env={"K": low}), fit).iloc[1, -1] == pytest.approx(
        0.05, 1e-5
    )


def test_nesting_is_found_however_the_models_are_written(one, two):
    means, line = (
        fb.lm("rate ~ factor(conc)", ENZYME),
        fb.nls("rate ~ a + b * conc + c * conc^2", ENZYME, dict.fromkeys("abc", 0)),
    )
    pairs = [(one, two), (one, means), (fb.lm("rate ~ conc", ENZYME), line), (one, line), (two, means)]
    assert ["Not nested" in str(fb.anova(*pair)) for pair in pairs] == [False, False, False, True, True]


def test_bounds_hold_and_are_named(r):
    with pytest.warns(fb.FormulaBenchWarning, match=r"bound \(K = 0.08\)"):
        fit = fb.nls(ONE, ENZYME, START, lower={"K": 0.08})
    port = f'nls({ONE}, Puromycin, list(Vm = 200, K = 0.1), algorithm = "port", lower = c(0, 0.08))'
    assert_close(fb.summary(fit).coefficients.iloc[:, :2], r(f"coef(summary({port}))[, 1:2]"), 1e-6)
    assert fit.converged and fb.confint(fit).loc["K"].iloc[0] == 0.08
    assert all("bound" in str(show(fit)) for show in (repr, fb.summary, fb.model_table, fb.compare))
    assert_close(
        fb.coef(fb.nls(ONE, ENZYME, START, lower=0, upper=[500, 1])), fb.coef(fb.nls(ONE, ENZYME, START)), 1e-7
    )


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        (ONE, {"start": {"Vm": 1, "K": 5}, "maxiter": 2}, "did not converge in 2"),
        ("rate ~ a * b * conc", {"start": {"a": 1, "b": 1}}, "cannot tell b"),
        ("I(conc^2) ~ SSmicmen(conc, Vm, K)", {"lower": {"K": 0}}, "did not converge"),
    ],
)
def test_a_fit_that_has_not_converged_never_looks_finished(formula, options, cause, tmp_path):
    with pytest.warns(fb.FormulaBenchWarning, match=cause):
        fit = fb.nls(formula, ENZYME, **options)
    fit.save(tmp_path / "fit")
    assert not fit.converged and fb.confint(fit).isna().all(axis=None)
    assert all("did not converge" in str(show(fit)) for show in (repr, fb.summary, fb.model_table, fb.compare, fb.tidy))
    assert "did not converge" in str(fb.summary(fb.load(tmp_path / "fit")))


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        (ONE, {}, "no start for Vm, K"),
        (ONE, {"start": {"Vm": 200}}, "no start for K"),
        ("rate ~ SSmicmen(conc, Vm, K) + c", {"start": {"c": 0}}, "no start for Vm, K"),
        ("rate ~ SSlogis(conc, a, b)", {}, "needs all of"),
        ("rate ~ SSfpl(conc > 0.1, a, b, c, d)", {}, "distinct values"),
        ("rate ~ conc", {}, "no parameters"),
        (ONE, {"start": [200, 0.1]}, "by its name"),
        (ONE, {"start": {"Vm": "high", "K": 1}}, "Vm in start= must be a number"),
        (ONE, {"start": STARTS}, "several starts"),
        (TWO, {"start": {"Vm": [1, 2, 3], "K": 1}}, "one start for each group"),
        (ONE, {"start": {"Vm": 200, "K": -0.02}}, "not finite"),
        (ONE, {"start": START, "upper": {"K": 0.05}}, "K is outside"),
        (ONE, {"start": START, "lower": {"k": 0}}, "parameter in lower="),
        (ONE, {"start": START, "lower": [0, 0, 0]}, "one for each"),
        (ONE, {"start": START, "lower": 1, "upper": 0}, "not below"),
        (ONE, {"start": START, "subset": "1:2"}, "too few rows"),
        ("rate / a ~ a * conc", {"start": {"a": 1}}, "response cannot depend"),
        ("rate ~ cumsum(a * conc)", {"start": {"a": 1}}, "across the rows"),
        ("rate ~ expo(a * conc)", {"start": {"a": 1}}, "function 'expo'"),
        ("rate ~ a * state", {"start": {"a": 1}}, "factor"),
        ("rate ~ a * poly(conc, 2)", {"start": {"a": 1}}, "matrix"),
        ("state ~ a * conc", {"start": {"a": 1}}, "must be numeric"),
    ],
)
def test_refusals(formula, options, cause):
    with pytest.raises(fb.FormulaBenchError, match=cause):
        fb.nls(formula, ENZYME, **options)


@pytest.mark.parametrize("call", [fb.anova, fb.drop1, fb.Anova, fb.step, fb.dredge])
def test_a_curve_has_no_terms_to_drop(one, call):
    with pytest.raises(fb.FormulaBenchError, match=r"^rate ~ .* is one curve"):
        call(one)


@pytest.mark.parametrize(("name", "count"), sorted({key[:2] for key in _PARTIALS} | {("tanh", 1)}))
def test_slopes_are_those_of_the_curve(name, count):
    text = (
        f"(a * x) {name} (b + x)"
        if count == 2 and not name.isalpha()
        else f"{name.strip('(')}(a * x{', b' * (count - 1)})"
    )
    curve, x, at = Curve(parse(text), {"a": 1, "b": 1}), {"x": np.array([0.3, 1.1, 2.9])}, np.array([0.7, 1.3])
    differences = [(curve(x, at + step, 3) - curve(x, at - step, 3)) / 2e-6 for step in 1e-6 * np.eye(2)]
    assert_close(curve.tangent(x, at, 3)[:, :2], np.transpose(differences), 1e-7)


def test_a_dose_of_zero_and_exact_data_are_fitted():
    dose = np.array([0, 0.1, 0.3, 1, 3, 10])
    d = {"dose": dose, "y": 5 / (1 + (dose / 2) ** 1.5)}
    for right in ("a / (1 + (dose / e)^b)", "a / (1 + exp(b * (log(dose) - log(e))))"):
        fit = fb.nls(f"y ~ {right}", d, {"a": 4, "e": 1, "b": 1})
        assert fit.converged
        assert_close(fb.confint(fit).to_numpy(), [[5, 5], [2, 2], [1.5, 1.5]])


@pytest.mark.parametrize("curve", ["SSasymp(x, a, b, c)", "SSgompertz(x, a, b, c)", "SSlogis(x, a, b, c)"])
def test_calendar_years_give_the_curve_of_years_from_zero(curve):
    x = np.arange(70.0)
    y = 10 - 8 * np.exp(-x / 15) + np.random.default_rng(0).normal(0, 0.2, 70)
    near, far = (fb.nls(f"y ~ {curve}", {"x": x + first, "y": y}) for first in (0, 1950))
    assert_close(fb.predict(far, se_fit=True), fb.predict(near, se_fit=True), 1e-6)


def test_learned_pieces_and_own_functions_carry_over_to_new_rows(one):
    new = {"conc": [0.1, 0.5]}
    scaled = fb.nls("rate ~ Vm * conc / (K * mean(conc) + conc)", ENZYME, START)
    own = fb.nls("rate ~ Vm * f(conc, K)", ENZYME, START, env={"f": lambda x, k: x / (float(k) + x)})
    for fit in (scaled, own, fb.nls("rate ~ SSmicmen(2 * conc, Vm, K)", ENZYME)):
        assert_close(fb.predict(fit, new, se_fit=True), fb.predict(one, new, se_fit=True), 1e-6)


def test_groups_keep_their_parameters_in_new_rows(two):
    b = fb.coef(two)
    assert_close(fb.predict(two, {"conc": [1], "state": ["untreated"]}), b.Vm2 / (b.K + 1))
    with pytest.raises(fb.FormulaBenchError, match="boiled"):
        fb.predict(two, {"conc": [1], "state": ["boiled"]})


def test_update_keeps_the_starts_and_reads_a_dot_as_arithmetic(one):
    shifted = fb.update(one, ". ~ . + c", start=START | {"c": 0})
    assert shifted.formula == "rate ~ (Vm * conc/(K + conc)) + c"
    assert_close(fb.coef(fb.update(shifted, ONE)), fb.coef(one))
    with pytest.raises(fb.FormulaBenchError, match="column 'Vm'"):  # its inputs are never taken for terms
        fb.Workbench(ENZYME).register("m", one, model="lm", start=None)


def test_a_workbench_is_saved_with_its_curves(two, tmp_path):
    wb = fb.Workbench(ENZYME)
    wb.register("one", "rate ~ SSmicmen(conc, Vm, K)", model="nls", lower={"K": 0}, upper=np.inf)
    wb.register({"two": two, "line": "rate ~ log(conc)"})
    wb.save(tmp_path / "bench")
    again = fb.load(tmp_path / "bench", ENZYME)
    assert again.best().name == "two"
    assert_close(fb.coef(again["two"]), fb.coef(two))


def test_partitions_give_the_same_fit(two):
    parts = pytest.importorskip("dask.dataframe").from_pandas(ENZYME, npartitions=3)
    one = fb.nls("rate ~ SSmicmen(conc, Vm, K)", parts)
    assert_close(fb.confint(one, "K"), fb.confint(fb.nls(ONE, ENZYME, START), "K"), 1e-6)
    assert_close(fb.tidy(fb.nls(TWO, parts, STARTS)).iloc[:, 1:], fb.tidy(two).iloc[:, 1:], 1e-6)


def test_scripts_and_the_shell_fit_curves(two, capsys, tmp_path):
    script = f"""K <- 3; Vm <- 9; y <- SSmicmen(d$conc, Vm, K)
    m <- nls({ONE}, d, start = c(Vm = 200, K = 0.1), algorithm = "port", lower = c(K = 0),
             control = nls.control(tol = 1))
    own <- nls(rate ~ SSmicmen(conc, Vm, K), d); two <- nls({TWO}, d, list(Vm = c(200, 150), K = 0.1))
    AIC(m, own, two); anova(m, two); confint(m); coef(update(m, subset = state == "treated"))"""
    fb.run_r(script, data={"d": ENZYME})
    printed = capsys.readouterr().out
    assert printed.count("203.6803") == 2 and all(text in printed for text in ("44.943", "172.68", "212.68"))
    ENZYME.to_csv(path := tmp_path / "enzyme.csv", index=False)
    main(
        ["summary", str(path), TWO, "--kind", "nls", "--start", "Vm=c(200, 150)", "--start", "K=0.1", "--lower", "K=0"]
    )
    assert_prints(capsys.readouterr().out, str(fb.summary(two)).splitlines())
