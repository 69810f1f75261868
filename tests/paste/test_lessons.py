"""What published lessons call around their models: set-up, other packages' extracts and checks, and their plots.

To record again, `RSCRIPT` must be an R that has the packages named here.
"""

import json
from datetime import date

import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from tests.paste.test_models import CARS, IN_R, MIXED, numbers

SAID = "said <- factor(+(fitted(b) > 0.6)); real <- factor(mtcars$am);"
LME4 = MIXED.replace("lmer(", "lme4::lmer(")

# The packages that R needs, how near our numbers must be, and the script.
SCRIPTS = {
    "ridges": ("MASS", 1e-6, """r <- lm.ridge(mpg ~ wt + hp + factor(cyl), mtcars, lambda = c(0, 0.5, 10)); r
        coef(r)[2, ]; r$coef; r$scales; r$xm; r$ym; r$Inter; r$GCV; r$lambda[which.min(r$GCV)]
        one <- lm.ridge(mpg ~ wt + hp, mtcars, lambda = 2); one$coef; one$GCV
        r <- lm.ridge(mpg ~ wt + hp - 1, mtcars, cyl > 4, lambda = 1:2); r$coef; r$GCV; r$scales"""),
    "confusion": ("caret", 1e-6, f"""{CARS} {SAID} x <- confusionMatrix(said, real); c(x$table); unname(x$overall)
        unname(x$byClass); unname(confusionMatrix(table(said, real), positive = "1")$byClass)
        unname(confusionMatrix(factor(c(1, 1, 2, 2, 2)), factor(c(1, 2, 1, 2, 2)))$overall)
        x <- confusionMatrix(cut(iris$Sepal.Length, 3, levels(iris$Species)), iris$Species)
        unname(x$overall); c(x$byClass); postResample(fitted(m), mtcars$mpg); unname(postResample(said, real))
        c(RMSE(fitted(m), mtcars$mpg), MAE(fitted(m), mtcars$mpg), R2(fitted(m), mtcars$mpg))"""),
    "partitions": ("caret", 0, """set.seed(1); c(createDataPartition(mtcars$mpg, p = 0.7, list = FALSE))
        createDataPartition(factor(mtcars$carb), 2)$Resample2; createDataPartition(mtcars$am, p = 0.8)[[1]]
        createDataPartition(c("b", "a", "b", "a", "b"))[[1]]; createDataPartition(mtcars$gear)[[1]]; sample(99, 1)"""),
    "tables of a design": ("stats", 1e-6, """a <- aov(breaks ~ wool * tension, warpbreaks)
        unname(unlist(model.tables(a, "means")$tables)); round(unname(unlist(model.tables(a)$tables)), 6)
        model.tables(a)$n; unname(unlist(model.tables(aov(weight ~ feed, chickwts))$tables))
        unname(unlist(model.tables(aov(yield ~ block + N * P, npk), "means")$tables))"""),
    "aov of a model": ("stats", 1e-5, """m <- lm(weight ~ feed, chickwts, weight > 150)
        unname(TukeyHSD(aov(m))$feed[1:2, 1:3])"""),
    "counts": ("pscl MASS", 1e-3, """z <- zeroinfl(count ~ 1, InsectSprays); z$loglik; summary(z)$loglik
        n <- glm.nb(breaks ~ tension, warpbreaks); summary(n)$theta; unname(predprob(n)[1, 20:22]); dim(predprob(n))
        unname(predprob(z)[1, 1:3]); unname(predprob(glm(carb ~ wt, poisson, mtcars))[2, ])
        polr(factor(gear) ~ wt, mtcars)$edf; length(summary(n)$call) > 2"""),
    "categories": ("nnet", 1e-2, """s <- summary(multinom(factor(gear) ~ qsec, mtcars, trace = FALSE))
        as.data.frame(as.table(s$coefficients / s$standard.errors))$Freq"""),
    "checks": ("performance", 1e-5, f"""{CARS} check_normality(m); check_heteroscedasticity(m)
        check_collinearity(lm(mpg ~ wt + factor(cyl), mtcars))$VIF; small <- lm(mpg ~ wt, mtcars)
        x <- compare_performance(m, small); c(x$AIC, x$R2, x$RMSE)"""),
    "errors": ("arm", 1e-4, f"""{CARS} se.coef(m); fround(c(1, 12.346), 2); {LME4} se.fixef(m); se.ranef(m)$block
        se.coef(m)$fixef"""),
    "cuts": ("ggplot2", 0, """as.numeric(cut_number(mtcars$wt, 3)); cut_interval(mtcars$wt, 4, labels = FALSE)"""),
    "dates": ("lubridate", 0, """d <- as.Date(c("2024-03-09", NA, "1999-12-31")); year(d); month(d); day(d); yday(d)
        as.numeric(month(d, label = TRUE)); year("2001-02-03")"""),
    "grids": ("modelr", 1e-6, """c(as.matrix(data_grid(mtcars, cyl, wt = seq_range(wt, 2))))
        dplyr::percent_rank(c(3, 1, NA, 3, 7)); purrr::walk(1:2, print)"""),
    "effects of a predictor": ("effects", 1e-6, """m <- lm(breaks ~ wool * tension, warpbreaks)
        sort(as.data.frame(predictorEffect("wool", m))$fit)"""),
    "dispersion": ("performance", 1e-6, """x <- check_overdispersion(glm(carb ~ wt, poisson, mtcars))
        c(x$chisq_statistic, x$dispersion_ratio, x$p_value); arm::sigma.hat(lm(dist ~ speed, cars))"""),
    "contrasts without names": ("emmeans", 1e-6, """e <- emmeans(lm(breaks ~ tension, warpbreaks), "tension")
        summary(contrast(e, method = list(c(1, -1, 0), c(-0.5, -0.5, 1))))$estimate"""),
    "tidy categories": ("nnet broom", 1e-2, """t <- tidy(multinom(Species ~ Sepal.Length, iris, trace = FALSE))
        t$estimate[t$y.level == "virginica" & t$term == "Sepal.Length"]"""),
    "models by group": ("dplyr", 1e-6, """x <- mtcars %>% group_by(cyl) %>% do(fit = lm(mpg ~ wt, data = .))
        x$cyl; coef(x$fit[[2]]); summarise(x, r = summary(fit)$r.squared)$r; dim(mtcars[, 1:2, ])"""),
    "long tables": ("stats", 0, """x <- reshape2::melt(iris[c(1, 60), ]); x$value; as.numeric(x$variable); dim(x)
        x <- reshape2::melt(mtcars[1:2, 1:4], id = "cyl"); x$cyl; x$value
        x <- tidyr::unite(mtcars, both, am, cyl, sep = "."); as.numeric(x$both); match(c("both", "gear"), names(x))"""),
    "integers held": ("ggeffects", 1e-6, """d <- transform(mtcars, h = as.integer(disp)); m <- lm(mpg ~ wt + h, d)
        at <- function(f, m, ...) f(m, terms = "wt [3]", ...)$predicted
        at(ggpredict, m); at(ggemmeans, m); at(ggeffect, m); at(ggpredict, m, condition = c(h = 100))
        at(ggpredict, lm(mpg ~ wt + log(h), d)); at(ggpredict, lm(mpg ~ wt + poly(h, 2), d))
        at(ggpredict, lm(mpg ~ wt + h, d, subset = cyl > 4)); ggpredict(m, "h [90]")$predicted"""),
}  # fmt: skip


@pytest.mark.parametrize("topic", SCRIPTS)
def test_the_numbers_are_rs(r, capsys, topic):
    packages, tolerance, script = SCRIPTS[topic]
    fb.run_r(script)
    expected = numbers("\n".join(r(IN_R.format(packages=json.dumps(packages), script=json.dumps(script)))))
    assert expected
    assert numbers(capsys.readouterr().out) == pytest.approx(expected, rel=tolerance, abs=1e-12)


@pytest.mark.parametrize(
    ("script", "printed"),
    [
        (f"{CARS} {SAID} confusionMatrix(said, real)", "Sensitivity : 0.9474"),
        ("confusionMatrix(iris$Species, iris$Species)", "Class: virginica"),
        ("model.tables(aov(breaks ~ wool * tension, warpbreaks), 'means')", "44.56 24.00 24.56"),
        ("select(lm.ridge(mpg ~ wt + hp, mtcars, lambda = c(0, 0.5, 10)))", "GCV  at 0.5"),
        (f"{CARS} str(m)", "$ df.residual  : int 29"),
        (f"{CARS} str(summary(b))", "$ null.deviance"),
        (f"{CARS} summary(m)$call", "lm(formula = mpg ~ wt + hp, data = mtcars)"),
        (f"{CARS} summary(b)$family", "logit"),
        (f"{CARS} compareCoefs(m, m, se = FALSE)", "37.227"),
        ("dirname(c('a/b/c.R', 'c.R', '/a', 'a/b/', '/'))", '"a/b" "."   "/"   "a"   "/"'),
        ("str_sub(c('abcde', NA), 2, -2); str_length(str_trim(' a '))", '"bcd" NA\n[1] 1'),
        ("p <- c('car', 'MASS'); length(p[!p %in% installed.packages()[, 'Package']])", "[1] 0"),
        ("'lme4' %in% rownames(installed.packages())", "TRUE"),
        ("vapply('stats', library, TRUE, character.only = TRUE, logical.return = TRUE)", "TRUE"),
        (f"{MIXED} summary(m, cor = FALSE)", "Fixed effects"),
        (f"{CARS} get_regression_points(m)$mpg_hat[1]", "23.572"),
        ("dir.exists(c('.', 'no such folder'))", "TRUE FALSE"),
    ],
)
def test_printouts(capsys, script, printed):
    fb.run_r(script)
    assert printed in capsys.readouterr().out


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("model.tables(aov(mpg ~ factor(cyl) + factor(am), mtcars))", "orthogonal"),
        ("model.tables(aov(mpg ~ wt, mtcars))", "orthogonal"),
        ("data_grid(group_by(mtcars, cyl), wt = seq_range(wt, 2))", "grouped_df"),
        (f"{CARS} aov(b)", "takes a formula"),
        (f"{CARS} predprob(b)", "Poisson"),
        (f"{CARS} compare_performance(m, b)", "response"),
        (f"{CARS} check_normality(b)", "takes a linear model"),
        ("year(2001)", "not a date"),
        ("xyplot(mpg + hp ~ wt, mtcars)", "one variable"),
        ("lm.ridge(mpg ~ wt, mtcars, lambda = c(1, -1))", "from 0 up"),
        ("source('no such file.R')", "no such file"),
    ],
)
def test_refusals(script, message):
    with pytest.raises(fb.FormulaBenchError, match=message):
        fb.run_r(script)


def test_source_runs_a_local_file_under_the_same_rules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "helpers.R").write_text("twice <- function(x) 2 * x; k <- 3")
    (tmp_path / "writes.R").write_text("k <- 4; write.csv(cars, 'cars.csv'); k <- 5")
    (tmp_path / "itself.R").write_text("source('itself.R')")
    assert fb.run_r("source(here::here('helpers.R')); y <- twice(k)")["y"] == 6
    assert list(fb.run_r("k <- 1\nsource('writes.R')\nk", skip=True).skipped) == [2, 3]
    assert not (tmp_path / "cars.csv").exists()
    with pytest.raises(fb.FormulaBenchError, match="deep"):
        fb.run_r("source('itself.R')")


def test_source_knows_the_functions_of_any_file_that_is_written_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "inner.R").write_text("g <- function() 'é'", "latin1")
    (tmp_path / "outer.R").write_text("if (TRUE) source(encoding = 'latin1', file = 'inner.R')")
    assert fb.run_r("source('outer.R'); y <- g()")["y"] == "é"


def test_aov_of_a_fit_has_that_fits_rows():
    s = fb.run_r("""f <- function(d) lm(mpg ~ wt, d, weights = hp); d <- mtcars; m <- f(d); d$mpg <- 0
        a <- aov(m); same <- c(deviance(a), deviance(lm(a))) == deviance(m); kind <- class(a)[1]""")
    assert s["same"].all() and s["kind"] == "aov"
    assert fb.run_r("n <- length(coef(aov(yield ~ block + N * P * K, npk)))")["n"] == 12  # one is aliased


def test_ggpredict_holds_integers_at_their_median_wherever_they_come_from():
    s = fb.run_r("""d <- transform(mtcars, carb = as.integer(carb)); at <- function(m) ggpredict(m, "wt [3]")$predicted
        found <- c(at(m <- lm(mpg ~ wt + carb, d)), at(with(d, lm(mpg ~ wt + carb))))
        expected <- unname(predict(m, data.frame(wt = 3, carb = 2)))""")
    assert s["found"] == pytest.approx([s["expected"]] * 2)


def test_rows_are_labelled_as_the_script_counts_them(capsys):
    s = fb.run_r("""m <- lm(dist ~ speed + I(speed^2), cars); avPlots(m); avPlot(m, "speed"); check_model(m)
        few <- lm(dist ~ speed, cars[3:7, ]); summary(few); influence.measures(few)""")
    for figure in s.figures:
        labels = {each.get_text() for each in figure.axes[0].texts}
        assert labels >= {"23", "49"} and "22" not in labels
    lines = [line.split() for line in capsys.readouterr().out.splitlines() if line]
    assert list("34567") in lines and [line[0] for line in lines[-5:]] == list("34567")


def test_corners_of_preparing_data():
    s = fb.run_r("""
        grid <- dim(data_grid(mtcars, wt = seq_range(wt, 2), z = wt * 2))
        days <- format(melt(data.frame(id = "a", day = as.Date("2020-01-01")), "id")$value)
        united <- unite(data.frame(a = 1, b = "x"), "z")$z
        cleaned <- names(clean_names(data.frame(a = 1, A = 2, a_2 = 3)))
        d <- mtcars; d$wt[2] <- NA; points <- nrow(get_regression_points(lm(mpg ~ wt, d, na.action = na.exclude)))
        ym <- lm.ridge(mpg ~ wt + hp + offset(qsec), mtcars, lambda = 2)$ym - mean(mtcars$mpg - mtcars$qsec)
        mu <- 2; family <- negative.binomial(mu)""")
    assert (s["grid"].tolist(), s["days"], s["united"], s["points"]) == ([4, 2], "2020-01-01", "1_x", 31)
    assert s["cleaned"] == ["a", "a_2", "a_2_2"] and s["ym"] == pytest.approx(0, abs=1e-12) and s["family"].theta == 2


def test_jitter_is_drawn_after_a_skipped_line_but_draws_are_not():
    s = fb.run_r("unknown()\nstripchart(len ~ supp, ToothGrowth, method = 'jitter')\nrunif(1)", skip=True)
    assert list(s.skipped) == [1, 3]


def test_curves_are_on_the_scale_asked_for():
    s = fb.run_r(f"{CARS} visreg(b); plot_predictions(b, 'wt', 'link'); plot_predictions(b, condition = 'wt')")
    for figure, type in zip(s.figures, ["link", "link", "response"], strict=True):
        x, y = figure.axes[0].lines[0].get_data()
        assert np.array(y) == pytest.approx(fb.predict(s["b"], {"wt": np.array(x)}, type=type).to_numpy())


@pytest.mark.parametrize(
    ("script", "panels"),
    [
        (f"{CARS} termplot(m, terms = 2)", 1),
        (f"{CARS} dfbetasPlots(m)", 2),
        (f"{CARS} plot(predictorEffects(m))", 2),
        (f"{CARS} plot(allEffects(m, default.levels = 50))", 2),
        ("subsets(regsubsets(mpg ~ wt + hp + qsec, mtcars), statistic = 'cp', legend = FALSE)", 1),
        ("plot(lm.ridge(mpg ~ wt + hp, mtcars, lambda = 0:9))", 1),
        ("plot(ecdf(precip))", 1),
        (f"{MIXED} plot(m, type = c('p', 'smooth'))", 3),
    ],
)
def test_plots(script, panels):
    [figure] = fb.run_r(script).figures
    assert len(figure.axes) == panels


@pytest.mark.parametrize(
    ("script", "panels", "lines"),
    [
        ("xyplot(mpg ~ wt | factor(cyl), mtcars, type = c('p', 'r'))", 3, 1),
        ("xyplot(mpg ~ wt, mtcars, group = am, type = 'r', subset = hp > 60, auto.key = TRUE)", 1, 2),
        ("bwplot(len ~ supp | dose, ToothGrowth)", 3, None),
        (f"{MIXED} plot(m, resid(., scaled = TRUE) ~ fitted(.) | K, abline = 0)", 2, 0),
        ("ggplot(chickwts, aes(seq_along(feed), weight, linetype = feed)) + geom_line()", 1, 6),
        ("ggplot(iris, aes(Sepal.Length, Sepal.Width, shape = Species)) + geom_point() + guides(shape = FALSE)", 1, 0),
    ],
)
def test_plots_on_plotnine(script, panels, lines):
    pytest.importorskip("plotnine")
    [figure] = fb.run_r(script).figures
    assert len(figure.axes) == panels
    assert lines in (None, len(figure.axes[0].lines))


def test_clean_names(r):
    code = """names(janitor::clean_names(setNames(as.data.frame(t(1:10)), c("Sepal.Length", "bodyMass (g)", "% fat",
        "2nd try", "ID", "id", "HTMLPage", "it's #1", "CO2Level", "x1y"))))"""
    assert fb.run_r(f"x <- {code}")["x"] == r(code)


def test_read_excel(tmp_path, monkeypatch, capsys):
    openpyxl = pytest.importorskip("openpyxl")
    monkeypatch.chdir(tmp_path)
    book = openpyxl.Workbook()
    for row in [["a b", None, "day", "k"], [1, " x ", date(2024, 3, 9), "NA"], [None, 2, None, 2.5]]:
        book.active.append(row)
    book.save("d.xlsx")
    s = fb.run_r("d <- read_excel('d.xlsx', na = 'NA'); cat(d[[1]], d[[2]], format(d$day), d$k + 1)")
    assert list(s["d"]) == ["a b", "...2", "day", "k"]
    assert capsys.readouterr().out.split() == ["1", "NA", "x", "2", "2024-03-09", "NA", "NA", "3.5"]
    with pytest.raises(fb.FormulaBenchError, match="cannot be read"):
        fb.run_r("read_excel('d.xlsx', sheet = 2)")
    pd.DataFrame({"day": [date(2024, 3, 9)] * 2, "x": [1.5, -99]}).to_excel("full.xlsx", index=False)
    fb.run_r("d <- read_excel('full.xlsx', col_names = TRUE, na = '-99'); cat(format(d$day[2]), d$x)")
    assert capsys.readouterr().out.split() == ["2024-03-09", "1.5", "NA"]
