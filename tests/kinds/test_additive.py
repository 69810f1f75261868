"""Additive models against mgcv's recorded answers, and against what must be so of any."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import formulabench as fb
from formulabench.kinds.additive.significance import mixture_tail
from tests.checks import assert_close, assert_prints

AIR = "d <- airquality; d$Month <- factor(d$Month); library(mgcv); "
TIGHT = "control = list(epsilon = 1e-11, mgcv.tol = 1e-11, newton = list(conv.tol = 1e-9))"
MODELS = [
    ("Ozone ~ s(Temp) + s(Wind, bs = 'cr', k = 6) + Solar.R", "gaussian", "GCV.Cp", ""),
    ("log(Ozone) ~ s(Temp, Wind, k = 15) + s(Month, bs = 're')", "gaussian", "REML", ""),
    ("Ozone ~ te(Temp, Wind, k = 4)", "Gamma('log')", "REML", ""),
    ("Ozone ~ s(Temp, k = 5) + s(Day, bs = 'cc', k = 6)", "poisson", "GCV.Cp", ""),
    ("Temp ~ Month + s(Day, by = Month, k = 4, fx = TRUE) + s(Wind, k = 5)", "gaussian", "ML", "Day"),
    ("I(Ozone > 30) ~ s(Solar.R, k = 5) + Wind", "binomial('probit')", "REML", ""),
    ("Ozone ~ s(Temp, by = Wind, k = 5) + offset(log(Day))", "quasipoisson", "REML", ""),
]


@pytest.fixture
def air():
    return fb.data("airquality").astype({"Month": "category"})


@pytest.fixture
def d():
    g, n = np.random.default_rng(0), 300
    d = pd.DataFrame({"x": g.random(n), "z": g.normal(size=n), "k": g.integers(0, 5, n)})
    d["f"], d["g"] = g.choice(list("abc"), n), g.choice(list("ABCDEFGH"), n)
    return d.assign(y=np.sin(6 * d.x) + d.z / 2 + (d.f == "b") + (d.g < "D") + g.normal(0, 0.4, n))


@pytest.mark.parametrize(("formula", "family", "method", "weights"), MODELS)
def test_the_fit_is_mgcvs(r, air, formula, family, method, weights):
    fit = fb.gam(formula, air, family, method=method, weights=weights or None)
    theirs = r(f"""{AIR}m <- gam({formula}, {family}, d, {weights or "NULL"}, method = '{method}', {TIGHT})
        s <- summary(m); p <- predict(m, transform(d[1:4, ], Temp = c(52, 60, 80, 100)), se.fit = TRUE)
        list(p = s$p.table, s = s$s.table, new = cbind(fit = p$fit, se_fit = p$se.fit), names = names(coef(m)),
        numbers = unname(c(m$gcv.ubre, m$sig2, deviance(m), AIC(m), BIC(m), s$r.sq, s$dev.expl)))""")
    s = fb.summary(fit)
    assert list(fb.coef(fit).index) == theirs["names"]
    assert_close(s.p_table.iloc[:, :3], theirs["p"].iloc[:, :3], 1e-4)
    assert_close(s.s_table.iloc[:, :3], theirs["s"].iloc[:, :3], 1e-3)
    assert s.s_pv == pytest.approx(theirs["s"]["p-value"].to_numpy(), abs=1e-4)
    assert_close(fb.predict(fit, air.head(4).assign(Temp=[52, 60, 80, 100]), se_fit=True), theirs["new"], 1e-4)
    numbers = [fit.gcv_ubre, fit.sig2, fb.deviance(fit), fb.AIC(fit), fb.BIC(fit), s.r_sq, s.dev_expl]
    assert_close(numbers, theirs["numbers"], 1e-4)


def test_it_prints_as_mgcv_does(r, air):
    fit = fb.gam(formula := "Solar.R ~ Wind + s(Temp) + s(Day)", air, method="REML")
    theirs = r(f"{AIR}m <- gam({formula}, data = d, method = 'REML', {TIGHT}); list(printed(m), printed(summary(m)))")
    assert_prints(fit, theirs[0])
    assert_prints(fb.summary(fit), theirs[1])


def test_the_options_are_mgcvs(r, air):
    formula, knots = "Ozone ~ s(Temp, bs = 'cr') + s(Day, bs = 'cc', k = 5)", {"Day": [0.5, 31.5]}
    fit = fb.gam(formula, air, sp=[20, 3], knots=knots)
    code = f"{AIR}m <- function(...) gam({formula}, data = d, knots = list(Day = c(0.5, 31.5)), {TIGHT}, ...); "
    assert_close(fb.coef(fit), r(code + "coef(m(sp = c(20, 3)))"))
    assert_close(*np.split(fb.predict(fit, {"Temp": 70, "Day": [0.5, 3, 31.5, 34]}).to_numpy(), 2))
    assert fit.with_terms(fit.recipe.terms[::2]).sp.to_dict() == {"s(Day)": 3}
    fit = fb.gam(formula, air, method="REML", select=True, gamma=1.4, knots=knots)
    assert_close(fb.fitted(fit), r(code + "unname(fitted(m(method = 'REML', select = TRUE, gamma = 1.4)))"), 1e-4)


@pytest.mark.parametrize("term", ["s(x)", "s(x, z, k = 12)"])
def test_many_distinct_values_are_thinned_as_mgcv_thins_them(r, term):
    fb.set_seed(2)
    x, z, after = fb.runif(2100), fb.rnorm(2100), fb.runif(1)
    fit = fb.gam(f"y ~ {term}", pd.DataFrame({"x": x, "z": z, "y": np.sin(9 * x) + z}), sp=0.01)
    code = (
        f"set.seed(2); x <- runif(2100); z <- rnorm(2100); y <- sin(9 * x) + z; m <- mgcv::gam(y ~ {term}, sp = 0.01)"
    )
    assert_close(fb.fitted(fit).head(9), r(f"{code}; unname(fitted(m))[1:9]"), 1e-6)
    assert_close(
        [*after, *fb.runif(1)], r("set.seed(2); runif(2100); rnorm(2100); runif(2)")
    )  # the stream is untouched


def test_anova_is_mgcvs(r, air):
    line, curve = (fb.gam(f"Temp ~ Month + {term}", air, method="REML") for term in ("Wind", "Wind + s(Day)"))
    code = f"{AIR}m <- function(f) gam(f, data = d, method = 'REML', {TIGHT}); b <- m(Temp ~ Month + Wind + s(Day)); "
    expected = r(code + "anova(m(Temp ~ Month + Wind), b)")
    assert_close(fb.anova(line, curve), expected, 1e-3)
    assert_close(fb.anova(fb.lm("Temp ~ Month + Wind", air), curve), expected, 1e-3)
    assert_close(fb.anova(curve)[["F", "p-value"]].head(2), r(code + "anova(b)$pTerms.table[, 2:3]"), 1e-4)


@pytest.mark.parametrize(
    ("small", "large", "why"),
    [
        ("s(x)", "s(x) + s(g, bs = 're')", "its penalty can remove"),
        ("s(z)", "s(x)", "does not lie within"),
        ("s(x)", "s(x, bs = 'tp')", "nearly the same"),
    ],
)
def test_anova_gives_no_p_value_that_is_not_valid(d, small, large, why):
    table = fb.anova(fb.gam(f"y ~ {small}", d), fb.gam(f"y ~ {large}", d))
    assert table["Pr(>F)"].isna().all() and why in " ".join(table.notes)


@pytest.mark.parametrize("test", [fb.drop1, fb.Anova, fb.lrtest, fb.waldtest, fb.drop_in_deviance])
def test_no_test_counts_the_coefficients_of_a_basis(d, test):
    with pytest.raises(fb.FormulaBenchError, match=r"penalty.*anova\(\)"):
        test(fb.gam("y ~ s(x)", d))


@pytest.mark.parametrize("df", [np.inf, 3, 21, 500, 20_000])
@pytest.mark.parametrize("count", [1, 4, 900])
def test_a_mixture_of_equal_weights_has_the_tail_of_f(count, df):
    law = stats.chi2(count, scale=1 / count) if df == np.inf else stats.f(count, df)
    for x in law.isf([0.999, 0.7, 0.3, 1e-4, 1e-12]):
        assert mixture_tail(2 * count * x, np.full(count, 2.0), df) == pytest.approx(law.sf(x), rel=1e-7)


def test_limiting_cases_are_the_simpler_models(d):
    line = fb.lm("y ~ x + f", d)
    for fit in (fb.gam("y ~ x + f", d), fb.gam("y ~ s(x) + f", d, sp=1e20)):
        assert_close(fb.predict(fit, se_fit=True), fb.predict(line, se_fit=True))
        assert_close(fb.AIC(fit), fb.AIC(line))
    natural = fb.lm("y ~ ns(x, 4)", d)
    assert_close(fb.fitted(fb.gam("y ~ s(x, bs = 'cr', k = 5, fx = TRUE)", d)), fb.fitted(natural))
    grouped = fb.gam("y ~ z + s(g, bs = 're')", d, method="REML")
    assert_close(fb.fitted(grouped), fb.fitted(fb.lmer("y ~ z + (1 | g)", d)), 1e-5)
    assert_close(fb.fitted(fb.gam("y ~ x + s(x)", d)), fb.fitted(fb.gam("y ~ s(x)", d)), 1e-5)


def test_weights_of_a_gamma_model_count_as_in_glm(air):
    smooth = fb.gam("Ozone ~ Wind", air, "Gamma('log')", weights="Day")
    plain = fb.glm("Ozone ~ Wind", air, "Gamma('log')", weights="Day")
    assert smooth.log_likelihood == pytest.approx(plain.log_likelihood, rel=5e-3)


@pytest.mark.parametrize("term", ["s(x)", "s(x, bs = 'cr')", "te(x, z, k = 4)", "s(x, by = z)"])
def test_units_do_not_matter(d, term):
    fit = fb.gam(f"y ~ {term}", d, method="REML")
    scaled = fb.gam(f"y ~ {term}", d.assign(x=1e12 * d.x + 1e15, z=1e-9 * d.z, y=1e-8 * d.y), method="REML")
    assert scaled.converged and 1e8 * fb.fitted(scaled).to_numpy() == pytest.approx(fb.fitted(fit), abs=1e-5)


def test_the_basis_comes_from_the_rows_that_count(d):
    gaps = d.assign(y=d.y.where(d.x < 0.8))
    fit = fb.gam(formula := "y ~ f + s(x, by = f)", gaps, subset="f != 'c'")
    assert_close(fb.coef(fit), fb.coef(fb.gam(formula, gaps.dropna().query("f != 'c'"))))
    unweighted = fb.gam(formula, d, weights="f != 'c'")
    assert unweighted.converged and unweighted.nobs == (d.f != "c").sum() and abs(unweighted.edf["s(x):fc"]) < 1e-9


def test_partitions_give_the_same_fit(d):
    import dask.dataframe as dd

    formula = "I(y > 0.5) ~ s(x, k = 5) + s(g, bs = 're')"
    fits = [fb.gam(formula, rows, "binomial", sp=[0.1, 2]) for rows in (d, dd.from_pandas(d, 3))]
    assert_close(*(fb.summary(fit).s_table for fit in fits), 1e-6)


def test_a_note_says_when_k_looks_too_small(d):
    d["wavy"] = d.y / 4 + np.sin(40 * d.x)
    assert "k may be too small for s(x)" in str(fb.summary(fb.gam("wavy ~ s(x)", d)))
    for formula in ("wavy ~ s(x, k = 40)", "y ~ s(x) + s(z)", "I(y + k^4) ~ s(k, k = 5)", "y ~ s(x, by = f)"):
        assert not fb.gam(formula, d).basis_notes()
    assert "te() needs no common unit" in " ".join(fb.gam("y ~ s(x, I(1000 * z))", d).basis_notes())


def test_a_fit_that_stops_short_says_so(d):
    with pytest.warns(fb.FormulaBenchWarning, match="did not converge"):
        fit = fb.gam("y ~ s(x) + s(z)", d, maxit=1)
    assert not fit.converged and "did not converge" in str(fb.summary(fit))


@pytest.mark.parametrize("method", ["GCV.Cp", "REML"])
def test_exact_fits_and_separation(d, method):
    exact = fb.gam("I(2 * x + 1) ~ s(x)", d, method=method)
    assert exact.converged and exact.edf.item() == pytest.approx(1, abs=1e-4)
    counts = d.assign(y=np.exp(d.y / 2).round() * (d.f != "c"))
    fit = fb.gam("y ~ s(x) + f", counts, "poisson", method=method)
    assert fit.unidentified == ["fc"] and "separation" in str(fb.summary(fit))
    without = fb.gam("y ~ s(x) + f", counts, "poisson", method=method, weights="f != 'c'")
    assert fb.coef(fit)["fb"] == pytest.approx(fb.coef(without)["fb"], abs=1e-3)


@pytest.mark.parametrize(
    ("right", "options", "cause"),
    [
        ("s(k)", {}, "only 5 distinct values of k for k = 10 basis functions. Give k=5"),
        ("te(x, k, k = 6)", {}, "only 5 distinct values of k"),
        ("s(f)", {}, "f is text or a factor"),
        ("s(k, bs = 're')", {}, r"factor\(k\)"),
        ("s(g, bs = 're')", {"subset": "g == 'A'"}, "only one level"),
        ("s(x) + (1 | g)", {}, r's\(g, bs="re"\)'),
        ("s(x):f", {}, "by=f"),
        ("I(2 * s(x))", {}, "stand alone"),
        ("s(x, 10)", {}, "options by name"),
        ("s(x, m = 1)", {}, "argument 'm'"),
        ("s(x, k = 2)", {}, "from 3 to 1,000"),
        ("s(x, bs = 'ts')", {}, "select=True"),
        ("s(x, z, k)", {}, r"te\(\)"),
        ("s(x, I(2 * x))", {}, "one line"),
        ("s(poly(x, 2))", {}, "one column"),
        ("te(x, z, k = 100)", {}, "10,000 coefficients, and the limit of gam.. is 3,000"),
        ("s(x, by = g, k = 400)", {}, "3,200 coefficients"),
        ("s(x, bs = 'cc')", {"knots": {"x": [0, 0.5]}}, "outside its cycle"),
        ("s(x, bs = 'cc')", {"knots": {"X": [0, 1]}}, "variable in knots"),
        ("s(x)", {"sp": [1, 2]}, "2 values for 1"),
        ("s(x)", {"method": "NCV"}, "GCV.Cp"),
        ("s(x, k = 3) + s(z, k = 3)", {"subset": "1:3"}, "too few rows"),
    ],
)
def test_bad_input_gets_its_cause(d, right, options, cause):
    with pytest.raises(fb.FormulaBenchError, match=cause):
        fb.gam(f"y ~ {right}", d, **options)


def test_only_gam_takes_a_smooth(d):
    wb = fb.Workbench(d)
    wb.register({"curve": "y ~ s(x)", "line": "y ~ x"})
    assert (wb["curve"].kind, wb.best().name) == ("gam", "curve")
    assert fb.fit_model("y ~ s(x)", d, env={"s": np.sin}).kind == "lm"
    for refused in (
        lambda: fb.lm("y ~ s(x)", d),
        lambda: wb.register("m", "y ~ te(x, z)", model="glm"),
        lambda: fb.add1(wb["line"], "~ . + s(z)"),
        lambda: wb.assign(u="s(x)"),
    ):
        with pytest.raises(fb.FormulaBenchError, match=r"gam\(\)"):
            refused()


def test_searches_add_and_drop_whole_smooths(d):
    chosen = fb.step(fb.gam("y ~ z + f", d, method="REML"), "~ . + s(x) + s(g, bs = 're')", trace=False)
    assert set(chosen.edf.index) == {"s(x)", "s(g)"}
    assert_close(fb.AIC(chosen), fb.AIC(fb.gam(chosen.formula, d, method="REML")), 1e-6)
    assert fb.dredge(chosen)["logLik"].iloc[0] == pytest.approx(chosen.log_likelihood)


def test_new_groups_are_predicted_without_their_random_effects(d):
    fit = fb.gam("y ~ s(x) + s(g, bs = 're') + s(g, z, bs = 're')", d)
    losses = fb.cross_validate(fit, fb.gam("y ~ s(x)", d), k=4, groups="g")["loss"]
    assert_close(*losses)
    with pytest.raises(fb.FormulaBenchError, match="no level 'Z'"):
        fb.predict(fit, d.assign(g="Z"))


def test_tables_show_the_edf_and_no_basis_coefficient(d, tmp_path):
    fit = fb.gam("y ~ s(x) + z", d)
    table = fb.model_table(fit, fb.lm("y ~ z", d))
    assert list(table.index.unique(0))[:3] == ["(Intercept)", "z", "edf of s(x)"]
    assert table.loc["edf of s(x)"].iloc[0, 0] == fit.edf.item()
    fit.save(tmp_path / "fit.json")
    for each in (fit, fb.load(tmp_path / "fit.json"), fb.model_avg(fb.dredge(fit))):
        assert list(fb.multiplot(each, plot=False)["term"]) == ["(Intercept)", "z"]


def test_workbenches_are_saved_and_r_is_pasted(d, tmp_path, capsys):
    wb = fb.Workbench(d)
    wb.register("m", "y ~ s(x, bs = 'cc') + f", knots={"x": [0, 1]}, method="REML")
    wb.save(tmp_path / "models.json")
    assert_close(fb.fitted(fb.load(tmp_path / "models.json", d)["m"]), fb.fitted(wb["m"]))
    fb.run_r("AIC(gam(y ~ s(x, bs = 'cc') + f, data = d, knots = list(x = c(0, 1)), method = 'REML'))", data={"d": d})
    assert f"{wb['m'].aic:.4f}" in capsys.readouterr().out


def test_the_plot_has_each_curve_with_its_band_and_partial_residuals(d):
    fit = fb.gam("y ~ s(x) + te(z, k, k = 3) + s(g, bs = 're')", d)
    curve, surface, effects = fb.plot(fit).axes[:3]
    dots, band = curve.collections
    assert_close(np.asarray(dots.get_offsets()), np.column_stack([d.x, fb.residuals(fit, "partial")["s(x)"]]))
    grid, heights = curve.lines[0].get_data()
    assert_close(heights, fb.predict(fit, {"x": grid, "z": 0, "k": 1, "g": "A"}, type="terms")["s(x)"].to_numpy())
    reach = np.ptp(band.get_paths()[0].vertices[band.get_paths()[0].vertices[:, 0] == grid[0], 1]) / 2
    row = fb.model_matrix(fit).filter(like="s(x).").iloc[d.x.argmin()]
    assert reach == pytest.approx(2 * np.sqrt(row @ fb.vcov(fit).loc[row.index, row.index] @ row))
    assert (surface.get_xlabel(), surface.get_ylabel(), len(effects.get_xticks())) == ("z", "k", 8)
    assert fb.plot(fit, select="s(g)").axes[0].get_title().startswith("s(g), edf")
    assert fb.plot(fit, which=2).axes[0].get_title() == "Q-Q Residuals"


@pytest.mark.parametrize(
    ("term", "new"),
    [("f + s(x, by=f)", 3), ("s(x, by=factor(id))", 3), ('s(f, x, bs="re")', 3), ('s(f, bs="re")', 30)],
)
def test_validation_rows_with_a_new_level_are_predicted_without_its_smooth(term, new):
    g = np.random.default_rng(0)
    d = pd.DataFrame({"x": g.normal(size=240), "z": g.normal(size=240), "id": np.arange(240) % 3})
    d.loc[240 - new :, "id"] = 7
    d["f"], d["y"] = d.id.map("g{}".format), d.z + np.sin(d.x * d.id) + d.id + g.normal(size=240)
    fit, smaller, rows = fb.gam(f"y ~ z + {term}", d[:200]), fb.lm("y ~ z", d[:200]), d[200:]
    errors = rows.y - pd.concat([fb.predict(fit, rows[:-new]), fb.predict(smaller, rows[-new:])])
    found = fb.compare(fit, validation=rows, statistics=["validation_RMSE"])["validation_RMSE"]
    assert found.item() == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_a_random_effect_is_left_out_of_means_as_in_a_mixed_model(tmp_path):
    plants = fb.data("CO2").astype({"Plant": str})
    fit = fb.gam('uptake ~ Type + log(conc) + s(Plant, bs="re")', plants, method="REML")
    mixed, new = fb.lmer("uptake ~ Type + log(conc) + (1 | Plant)", plants), plants[["Type", "conc"]]
    fit.save(tmp_path / "fit.json")
    for each in (fit, fb.load(tmp_path / "fit.json")):
        assert_close(*(m.predict(new, re_form="NA", se_fit=True).iloc[:, :2] for m in (each, mixed)), 1e-4)
    assert_close(*(fb.emmeans(m, "Type")[["emmean", "SE"]] for m in (fit, mixed)), 1e-4)
    assert set(fb.verdict({"gam": fit, "mixed": mixed}).votes) <= {"PRESS_RMSE", "cv"}
    assert "given each group's own effects" in " ".join(fb.AIC(fit, mixed).notes)
    assert fb.plot(fit, which=[2]).axes[0].collections[0].get_offsets().min() >= 0


def test_a_search_keeps_the_margins_of_smooths():
    cars = fb.data("mtcars").astype({"am": str})
    found = fb.dredge(fb.gam("mpg ~ ti(wt, hp, k=3) + s(wt, k=3) + s(hp, k=3)", cars))["formula"]
    assert sorted(text.count("(") for text in found) == [0, 1, 1, 2, 3]
    assert len(fb.dredge(fb.gam("mpg ~ am + s(wt, by=am, k=3)", cars))) == 3
