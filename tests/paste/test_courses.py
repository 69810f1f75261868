"""What regression courses call beside their models: R's numbers, R's random stream, and the plots.

To record again, `RSCRIPT` must be an R that has the packages named here.
"""

import json
from datetime import date

import numpy as np
import pytest

import formulabench as fb
from tests.paste.test_models import CARS, IN_R, numbers

WOOL = "a <- aov(breaks ~ tension, warpbreaks); g <- glht(a, mcp(tension = 'Tukey'));"
CODED = "f <- factor(c('a', 'b', 'c', 'a', 'b', NA)); contrasts(f) <- contr.sum(3); d <- data.frame(f, x = 1:6);"
RECODINGS = """fct_rev(f), fct_relevel(f, "c"), fct_recode(f, z = "a"), fct_infreq(f), fct_inorder(f), fct_drop(f),
    fct_reorder(f, 6:1), fct_expand(f, "a"), dplyr::recode(f, a = "z"), replace_na(f, "a"), bind_rows(d, d)$f,
    bind_rows(d)$f, add_row(d, x = 1)$f, if_else(d$x > 2, f, f), case_when(d$x > 2 ~ f, TRUE ~ f), coalesce(f, f),
    rep(f, 2), rep_len(f, 3), unique(f), f[, drop = TRUE], f[1:3, drop = TRUE], f[1:3], setdiff(d, d[1, ])$f,
    union(d, d)$f"""

# The packages that R needs, how near our numbers must be, and the script.
SCRIPTS = {
    "boxcox": ("MASS", 1e-5, """m <- lm(Volume ~ log(Height) + log(Girth), trees)
        b <- boxcox(m); length(b$x); b$x[which.max(b$y)]; max(b$y); length(boxcox(m, plotit = FALSE)$x)
        length(boxcox(m, seq(-1, 1, 0.01))$x); boxcox(m, -2:2, plotit = FALSE, interp = TRUE)$y[c(5, 50, 95)]
        boxcox(m, 0:2)$y[9]"""),
    "links": ("stats", 1e-6, """logit <- function(p) log(p / (1 - p)); log <- "identity"; constant <- 3; k <- 0.5
        slope <- function(formula, family) unname(coef(glm(formula, family, mtcars))[2]); chosen <- "cloglog"
        slope(am ~ wt, binomial(logit)); slope(carb ~ wt, poisson(log)); slope(mpg ~ wt, quasi(log, constant))
        slope(am ~ wt, binomial(make.link(chosen))); slope(am ~ wt, do.call(binomial, list(link = chosen)))
        slope(mpg ~ wt, quasi(power(k), mu^2)); slope(mpg ~ wt, inverse.gaussian(1/mu^2))"""),
    "powers": ("car", 1e-3, f"""{CARS} p <- powerTransform(precip); unname(c(p$lambda, p$roundlam, coef(p, TRUE)))
        powerTransform(mpg ~ wt, mtcars)$lambda; spreadLevelPlot(m); bcPower(1:3, 0.5); bcPower(2, 0)
        length(boxCox(m)$x)"""),
    "ellipses": ("car", 1e-4, f"""{CARS} confidenceEllipse(m)[c(1, 9, 30), ]; confidenceEllipse(b)[9, ]
        confidenceEllipse(m, c("hp", "wt"), levels = 0.5, vcov. = hccm(m))[9, ]
        confidenceEllipse(update(m, ~ . + qsec), Scheffe = TRUE)[9, ]; confidenceEllipse(b, chisq = TRUE)[9, ]"""),
    "autocorrelations": ("stats", 1e-6, """acf(lh, 5, plot = FALSE); c(acf(ldeaths)$acf); c(acf(ldeaths, 2)$lag)
        c(pacf(lh)$acf); pacf(lh, 3, plot = FALSE); c(acf(cars$dist, 2, "covariance")$acf)"""),
    "several dimensions": ("mvtnorm MASS", 1e-6, """set.seed(1); rmvnorm(3, c(a = 0, b = 1), cbind(c(9, 2), c(2, 5)))
        rmvnorm(1, sigma = diag(2)); runif(1); kde2d(cars$speed, cars$dist, n = 3); kde2d(1:3, 3:1, 2, 2)$z"""),
    "collinearity": ("stats", 1e-6, """p <- prcomp(USArrests, scale = TRUE); summary(p); abs(p$rotation)
        abs(predict(p, USArrests[1:2, 4:1])); abs(prcomp(cars)$x[1, ]); hat(cars$speed)[1:3]
        as.numeric(alias(lm(mpg ~ wt + hp + I(1 + 2 * wt - hp), mtcars))$Complete)"""),
    "sets of rows": ("dplyr", 0, """library(dplyr); set.seed(2); train <- sample_frac(mtcars, 0.7)
        setdiff(mtcars, train)$mpg; d <- cars[c(1, 2, 2, 3), ]; union(d, cars[3:5, 2:1])$dist
        intersect(d, cars[2:9, ])$dist; union_all(d, d)$dist; c(setequal(cars, cars[50:1, ]), setequal(cars, d)) + 0
        length(base::setdiff(cars, d))"""),
    "contrasts": ("dplyr forcats tidyr", 1e-6, f"""library(dplyr); {CODED}
        sapply(list({RECODINGS}), function(x) length(attr(x, "contrasts")))
        unname(coef(lm(x ~ fct_relevel(f, "c"), d))); unname(coef(lm(x ~ f, bind_rows(d, d))))"""),
    "columns": ("dplyr ggplot2 modelr stringr", 1e-6, f"""{CARS} d <- add_residuals(add_predictions(mtcars, m), m)
        d$pred[1:2]; d$resid[1:2]; add_predictions(mtcars, b, "p", "response")$p[1]; seq_range(d$wt, 3)
        unlist(fortify(m)[1, ]); cummean(1:3); case_match(c("a", "b", NA), "a" ~ 1, NA ~ 2, .default = 0)
        nchar(str_c("a", 9:10, sep = "-")); is.na(str_c("a", c(NA, 1))) + 0"""),
    "coefficients": ("stats", 1e-3, f"{CARS} printCoefmat(coef(summary(b)), signif.legend = FALSE)"),
}  # fmt: skip


@pytest.mark.parametrize("topic", SCRIPTS)
def test_the_numbers_are_rs(r, capsys, topic):
    packages, tolerance, script = SCRIPTS[topic]
    fb.run_r(script)
    expected = numbers("\n".join(r(IN_R.format(packages=json.dumps(packages), script=json.dumps(script)))))
    assert expected
    ours = capsys.readouterr().out.partition("---")[0]
    assert numbers(ours) == pytest.approx(expected, rel=tolerance, abs=1e-12)


def test_the_summary_of_a_power(r, capsys):
    fb.run_r(f"{CARS} summary(powerTransform(m))")
    theirs = r(f"{CARS} s <- summary(car::powerTransform(m)); unname(c(s$result, s$tests$LRT))")
    ours = numbers(capsys.readouterr().out)
    assert [*ours[:4], ours[5], ours[9]] == pytest.approx(theirs, abs=1e-4)


def test_the_table_of_moderndive():
    s = fb.run_r(f"{CARS} t <- get_regression_table(m, 0.9)")
    assert s["t"]["term"].tolist() == ["intercept", "wt", "hp"]
    assert s["t"][["lower_ci", "upper_ci"]].to_numpy() == pytest.approx(
        np.round(fb.confint(s["m"], level=0.9).values, 3)
    )


def test_the_band_of_loess_is_ggplot2s_with_exact_traces(r):
    pytest.importorskip("plotnine")
    layer = "ggplot(mtcars, aes(wt, mpg)) + geom_smooth({})"
    exact = layer.format("method.args = list(statistics = 'exact')")
    theirs = r(f"with(asNamespace('ggplot2'), suppressMessages(with(layer_data({exact}), c(ymin, ymax))))")
    [band] = fb.run_r(layer.format("")).figures[0].axes[0].collections[:1]
    assert np.unique(band.get_paths()[0].vertices[:, 1]) == pytest.approx(np.sort(theirs))


def test_letters_are_where_multcomp_keeps_them():
    assert fb.run_r(f"{WOOL} x <- cld(g)$mcletters$Letters")["x"].to_dict() == {"L": "a", "M": "b", "H": "b"}


def test_means_and_contrasts_are_both_tested(capsys):
    fb.run_r(f"{WOOL} emmeans(a, pairwise ~ tension, infer = TRUE)")
    assert capsys.readouterr().out.count("t.ratio") == 2


@pytest.mark.parametrize(
    "line",
    [
        "summary(g)",
        "confint(g)",
        "cld(g)",
        "plot(g)",
        "tidy(g)",
        "k.check(gam(mpg ~ s(wt), data = mtcars))",
        "gam.check(gam(mpg ~ s(wt), data = mtcars))",
        "e",
        "x <- summary(e)",
        "x <- as.data.frame(e)",
    ],
)
def test_draws_that_only_r_makes_stop_later_ones(line):
    start = f"{WOOL} e <- pairs(emmeans(a, ~ tension), adjust = 'mvt'); set.seed(1); {line};"
    with pytest.raises(fb.FormulaBenchError, match="would not be R's"):
        fb.run_r(f"{start} runif(1)")
    assert fb.run_r(f"{start} set.seed(1); u <- runif(1)")["u"] == pytest.approx(0.2655087)


@pytest.mark.parametrize("line", ["g", "summary(g, test = adjusted('holm'))", "summary(glht(a, 'tensionM = 0'))"])
def test_where_r_does_not_draw_the_stream_goes_on(line):
    assert fb.run_r(f"{WOOL} set.seed(1); {line}; u <- runif(1)")["u"] == pytest.approx(0.2655087)


@pytest.mark.parametrize(
    ("before", "line"),
    [
        ("", "chisq.test(table(mtcars$am, mtcars$cyl), simulate.p.value = TRUE)"),
        ("how <- 'boot'", "summary(rq(mpg ~ wt, data = mtcars), se = how)"),
        ("", "rank(c(1, 1), ties.method = 'random')"),
        ("", "optim(1:2, function(x) sum(x^2), method = 'SANN')"),
        ("p <- ggplot(cars, aes(speed, dist)) + geom_jitter() + absent()", "p"),
        ("p <- ggplot(cars, aes(speed, dist)) + geom_jitter(); k <- absent()", "p + geom_hline(yintercept = k)"),
        ("p <- ggplot(cars, aes(speed, dist)) + geom_jitter()", "ggsave('p.png', p)"),
    ],
)
def test_a_skipped_line_may_have_drawn(before, line):
    assert fb.run_r(f"{before}\nset.seed(1)\n{line}\nrunif(1)", skip=True).skipped.keys() >= {3, 4}


@pytest.mark.parametrize(
    ("script", "panels"),
    [
        ("scatterplot(mpg ~ wt | cyl, data = mtcars, smooth = list(span = 1))", [1]),
        ("scatterplot(mpg ~ factor(cyl), mtcars); scatter.smooth(cars$speed, cars$dist)", [1, 1]),
        ("scatterplotMatrix(~ mpg + wt + hp | cyl, data = mtcars); spm(airquality[1:2])", [9, 4]),
        ("p <- ggpairs(iris, aes(colour = Species), columns = 3:5) + theme_bw(); p[2, 1] <- p[2, 1]; p; p", [9, 9]),
        ("corrplot(cor(mtcars), method = 'circle')", [1]),
        (f"{CARS} infIndexPlot(m, vars = c('Cook', 'hat')); plot(1)", [2, 1]),
        (f"{CARS} plot(effect('wt', m, , list(wt = 2:3)))", [1]),
        (f"{CARS} plot_grid(autoplot(m, 1:2) + theme_bw(), autoplot(m, 1))", [2, 1]),
        (f"{WOOL} plot(cld(g), col = 'grey')", [1]),
        ("par(mfrow = 1:2); acf(lh); pacf(lh); plot(prcomp(cars))", [2, 1]),
    ],
)
def test_a_plot_is_drawn(script, panels):
    assert [len(figure.axes) for figure in fb.run_r(script).figures] == panels


def test_a_scatterplot_has_the_line_of_least_squares():
    s = fb.run_r("scatterplot(dist ~ speed, cars, smooth = FALSE); m <- lm(dist ~ speed, cars)")
    [line] = s.figures[0].axes[0].lines
    assert np.polyfit(*line.get_data(), 1)[::-1] == pytest.approx(fb.coef(s["m"]).to_numpy())


def test_plotmeans_has_the_intervals_of_t():
    s = fb.run_r(
        "plotmeans(len ~ supp, ToothGrowth, p = 0.9); t <- t.test(ToothGrowth$len[1:30], conf.level = 0.9)$conf.int"
    )
    assert s.figures[0].axes[0].collections[-1].get_segments()[1][:, 1] == pytest.approx(s["t"])


def test_ggpairs_gives_no_correlation_of_a_factor():
    texts = {text.get_text() for ax in fb.run_r("ggpairs(iris[3:5])").figures[0].axes for text in ax.texts}
    assert texts == {"Petal.Length", "Petal.Width", "Species", "0.963"}


@pytest.mark.parametrize(
    "plot", ["plot(1:3, col = absent(3))", "p <- ggplot() + scale_fill_manual(values = absent(3))"]
)
def test_a_plot_does_without_unknown_colours(plot):
    with pytest.warns(fb.FormulaBenchWarning, match="drawn without"):
        assert list(fb.run_r(f"{plot}\nrunif(1)", skip=True).skipped) == [2]


def test_a_layer_on_a_finished_picture_is_left_out():
    with pytest.warns(fb.FormulaBenchWarning, match="without geom_point"):
        assert len(fb.run_r(f"{CARS} autoplot(m) + geom_point()").figures) == 1


def test_colours():
    s = fb.run_r("x <- c(alpha('red', 0.5), viridis(2), magma(2, direction = -1))")
    assert s["x"] == ["#FF000080", "#440154FF", "#FDE725FF", "#FCFDBFFF", "#000004FF"]


def test_the_set_up_of_a_page_and_its_clock():
    s = fb.run_r("""pacman::p_load(dplyr); html <- knitr::is_html_output(); x <- lag(1:2); path <- here::here("a", "b")
        start <- Sys.time(); year <- format(start, "%Y"); units <- attr(Sys.time() - start, "units")
        none <- as.numeric(difftime(start, start, units = "mins")); spent <- length(proc.time() - proc.time())""")
    assert (s["html"], s["year"], s["units"], s["none"], s["spent"]) == (False, str(date.today().year), "secs", 0, 3)
    assert s["x"][1] == 1 and s["path"].endswith("b")


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("pcr(mpg ~ ., data = mtcars)", "prcomp"),
        ("data.table(cars)", "data.frame"),
        ("acf(cars)", "one series"),
        ("acf(airquality$Ozone)", "missing"),
        ("powerTransform(cars)", "one at a time"),
        ("Sys.time() - 1", "from another"),
        (f"{CODED} fct_collapse(f, z = c('a', 'b'))", "contrasts"),
        (f"{CARS} effect('wt', m, vcovHC)", "own covariance"),
        ("dplyr::setdiff(cars, iris)", "same columns"),
    ],
)
def test_refusals_say_what_to_do(script, why):
    with pytest.raises(fb.FormulaBenchError, match=why):
        fb.run_r(script)


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("predict.lm", "lm(mpg ~ wt, mtcars)"),
        ("confint.lm", "aov(mpg ~ factor(cyl), mtcars)"),
        ("residuals.glm", "glm(am ~ wt, binomial, mtcars)"),
        ("predict.gam", "gam(mpg ~ s(wt), data = mtcars)"),
        ("coef.glmnet", "glmnet(as.matrix(mtcars[-1]), mtcars$mpg, lambda = 1)"),
    ],
)
def test_a_method_may_be_called_by_its_full_name(name, model):
    s = fb.run_r(f"m <- {model}; a <- {name}(object = m); b <- {name.partition('.')[0]}(m)")
    assert np.array_equal(s["a"], s["b"])


def test_the_method_of_another_class_is_refused():
    with pytest.raises(fb.FormulaBenchError, match="takes a model of class lm"):
        fb.run_r("residuals.lm(glm(am ~ wt, binomial, mtcars))")


def test_step_has_no_use_for_data():
    s = fb.run_r("m <- step(lm(mpg ~ wt + drat, mtcars), data = mtcars, trace = 0)")
    assert s["m"].formula == "mpg ~ wt"


def test_a_constant_function_is_a_level_line():
    pytest.importorskip("plotnine")
    [line] = fb.run_r("ggplot(cars, aes(speed)) + geom_function(fun = function(x) 3)").figures[0].axes[0].lines
    assert {*line.get_ydata()} == {3}
