"""What lessons call in nlme, glmmTMB, DHARMa, pbkrtest, easystats and smaller packages.

To record again, `RSCRIPT` must be an R that has the packages named here.
"""

import json

import numpy as np
import pytest

import formulabench as fb
from tests.paste.test_models import CARS, IN_R, numbers

CHICKS = """d <- as.data.frame(ChickWeight)[-c(2, 3, 30, 100:104), ]; d <- d[d$Time < 9, ]
    d$Chick <- factor(as.character(d$Chick));"""
PLOTS = "d <- CO2[-c(1, 2, 20, 45), ]; d <- data.frame(y = d$uptake, x = log(d$conc), d[2:3], g = paste(d$Plant));"
FLAT = "flat <- function(x) unname(c(na.omit(unlist(as.data.frame(x)))));"
COUNTS = "d <- transform(warpbreaks, g = gl(9, 6));"

# The packages that R needs, how near our numbers must be, and the script.
SCRIPTS = {
    "lme": ("nlme emmeans", 1e-3, f"""{PLOTS} m <- lme(y ~ x * Type + Treatment, d, ~ 1 | g)
        unname(summary(m)$tTable[, 1:4]); unname(coef(summary(m))[3, 5]); c(BIC(m), summary(m)$AIC)
        a <- anova(m); c(a$denDF, a$`F-value`); anova(m, type = "marginal")$`F-value`
        unname(intervals(m, which = "fixed")$fixed); e <- summary(emmeans(m, ~ Type)); c(e$df, e$lower.CL)
        summary(emtrends(m, ~ Type, "x"))$df; summary(emmeans(m, ~ Type, mode = "satterthwaite"))$SE
        ml <- update(m, method = "ML"); anova(ml)$`F-value`; unname(summary(ml)$tTable[, 2])
        summary(emmeans(ml, ~ Type))$SE; anova(update(ml, . ~ . - x:Type), ml)$L.Ratio[2]
        nested <- update(m, y ~ x, random = ~ 1 | Type / g); anova(nested)$denDF
        a <- anova(update(m, y ~ x), nested); c(a$AIC, a$BIC, a$`p-value`[2])
        anova(lme(y ~ 0 + Treatment + x, d, ~ 1 | Type / g))$denDF"""),
    "parts of an lme": ("nlme", 1e-4, f"""{PLOTS} m <- lme(y ~ x, d, ~ 1 | g); m$sigma; coef(m)["Qn1", 1]
        ranef(m)["Mc2", ]; as.numeric(VarCorr(m)[, 2]); unname(resid(m, type = "normalized")[1:2])
        unname(resid(m, level = 0)[1:2]); a <- anova(m, lm(y ~ x, d)); c(a$BIC, a$L.Ratio[2])"""),
    "Wald tests of mixed models": ("car", 1e-4, f"""{PLOTS} m <- lme4::lmer(y ~ x * Type + (1 | g), d)
        Anova(m)$Chisq; Anova(m, type = 3)$Chisq; Anova(nlme::lme(y ~ x * Type, d, ~ 1 | g))$Chisq
        linearHypothesis(lm(y ~ x, d), "x", vcov. = sandwich::vcovHC, type = "HC1")$F[2]"""),
    "restricted likelihoods": ("stats", 1e-5, f"""{PLOTS} as.numeric(logLik(lm(y ~ x, d, weights = x), REML = TRUE))
        a <- lme4::lmer(y ~ x + (1 | g), d); b <- update(a, . ~ . + (1 | Type)); anova(a, b, refit = FALSE)$logLik"""),
    "Kenward-Roger": ("lmerTest pbkrtest car emmeans", 1e-3, f"""{CHICKS} {FLAT} k <- "Kenward-Roger"
        m <- lmer(weight ~ factor(Time) * Diet + (1 | Chick), d); flat(anova(m, ddf = k)[1:5])
        flat(anova(m, type = 1, ddf = k)[4:5]); unname(coef(summary(m, ddf = k))[1:3, 2:3])
        flat(Anova(m, test = "F")[1:3]); flat(Anova(m, type = 3, test = "F")[1:3])
        e <- summary(emmeans(m, ~ Diet, lmer.df = "kenward-roger")); c(e$SE, e$df)
        {PLOTS} flat(anova(lmer(y ~ x * Type + (x | g), d), ddf = k)[4:5])"""),
    "glmmTMB": ("glmmTMB", 1e-3, f"""{COUNTS} m <- glmmTMB(breaks ~ wool + (1 | g), d, poisson)
        c(coef(summary(m))$cond[, 1:3]); unname(fixef(m)$cond); ranef(m)$cond$g[1:2, ]; unname(residuals(m)[1:2])
        c(AIC(m), sigma(m), deviance(m), AIC(update(m, . ~ . - wool))); c(confint(m, "beta_")); c(vcov(m)$cond)
        unname(fixef(glmmTMB(am ~ wt, mtcars, binomial))$cond)
        n <- glmmTMB(yield ~ N + (1 | block), npk); c(coef(summary(n))$cond[2, ], sigma(n), AIC(n), deviance(n))"""),
    "DHARMa": ("DHARMa", 1e-3, f"""set.seed(5); {CARS} {COUNTS} first <- function(m, ...)
            head(residuals(simulateResiduals(m, ...)), 4)
        first(m); first(b, seed = 2); first(glm(cbind(ncases, ncontrols) ~ agegp, binomial, esoph), n = 50)
        first(MASS::glm.nb(breaks ~ wool, d)); mixed <- lme4::lmer(yield ~ N + (1 | block), npk)
        first(mixed); first(mixed, re.form = NULL); r <- simulateResiduals(glm(count ~ spray, poisson, InsectSprays))
        both <- function(test) unname(c(test$statistic, test$p.value)); both(testDispersion(r, plot = FALSE))
        both(testDispersion(r, "greater")); both(testZeroInflation(r)); both(testUniformity(r, plot = FALSE))
        both(testGeneric(r, max)); runif(1)"""),
    "manova": ("stats", 1e-6, """m <- manova(cbind(mpg, hp, disp) ~ factor(cyl) + wt, mtcars, weights = gear)
        for (test in c("Pillai", "Wilks", "Hotelling", "Roy")) print(c(summary(m, test = test)$stats[1:2, ]))
        summary.aov(m)[[2]]$`F value`[1:2]; anova(lm(cbind(mpg, hp) ~ wt + am, mtcars))$Pillai[1:3]"""),
    "easystats": ("parameters performance effectsize", 1e-3, f"""{CARS} {FLAT} d <- transform(mtcars, cyl = factor(cyl))
        w <- lm(mpg ~ wt * hp + cyl, d); flat(standardize_parameters(w)[-1]); standardize_parameters(b)[[2]]
        flat(standardize_parameters(w, "basic")[-1]); model_parameters(w, standardize = "refit")$SE
        unname(c(r2(b)[[1]], r2(glm(carb ~ wt, poisson, d))[[1]])); a <- aov(breaks ~ wool + tension, warpbreaks)
        flat(eta_squared(a)[-1]); flat(eta_squared(a, partial = FALSE)[-1])
        bayestestR::bayesfactor_models(w, denominator = m)$log_BF
        modelbased::estimate_contrasts(lm(breaks ~ wool + tension, warpbreaks), "tension")$SE"""),
    "means": ("emmeans", 1e-5, """m <- lm(mpg ~ wt * gear, mtcars); summary(emmeans(m, ~ wt, cov.reduce = range))$emmean
        summary(emmeans(m, ~ gear, cov.reduce = list(gear = range), at = list(wt = 2)))$emmean
        summary(emmeans(lm(mpg ~ gear, mtcars), ~ gear, cov.reduce = FALSE))$SE
        summary(emmeans(aov(breaks ~ tension, warpbreaks), ~ tension, contr = "pairwise")$contrasts)$p.value
        h <- marginaleffects::hypotheses(m, "b2 = 2 * b3"); c(h$estimate, h$std.error, h$p.value)"""),
    "resamples": ("car mgcv", 1e-6, """set.seed(1); Boot(lm(mpg ~ wt, mtcars), R = 4)$t[1:8]
        c(Boot(lm(mpg ~ wt, mtcars), sigma, R = 3)$t); gamSim(n = 3, verbose = FALSE)$y
        gamSim(1, 4, "poisson", 0.1, FALSE)$y; gamSim(1, 6, "binary", 0.3, FALSE)$y; runif(1)"""),
    "options": ("dplyr purrr stringr", 1e-6, """library(dplyr); reduce(1:3, sum, .init = 100)
        pluck(list(a = 1), "b", .default = 3); unlist(group_map(group_by(mtcars, cyl), ~ ncol(.x), .keep = TRUE))
        nrow(nest_by(group_by(mtcars, am))); pmap(list(c(a = 1, b = 2), 3:4), sum)$b; length(str_glue("a{NULL}"))
        boot::glm.diag(glm(carb ~ wt, quasipoisson, mtcars))$cook[[1]]; unname(datawizard::mean_sd(airquality$Ozone))
        modelbased::estimate_means(lm(mpg ~ am + g, cbind(mtcars, g = gl(2, 16))), by = "g")$SE"""),
    "other errors of a mixed model": ("lmerTest emmeans", 1e-4, f"""m <- lmer(yield ~ N + (1 | block), npk)
        summary(emmeans(m, ~ N, vcov. = 2 * as.matrix(vcov(m)), lmer.df = "satterthwaite"))$df
        as.numeric(logLik(glmmTMB::glmmTMB(yield ~ N + (1 | block), npk, REML = TRUE)))
        {CHICKS} anova(lmer(weight ~ Time * Diet + (Time | Chick), d), ddf = "Kenward-Roger")$`Sum Sq`"""),
    "extracts": ("stats", 1e-4, f"""{CARS} lapply(loess.smooth(cars$speed, cars$dist), head)
        sapply(boot::glm.diag(glm(mpg ~ wt, Gamma, mtcars)), `[[`, 1); invisible(capture.output(r <- pscl::pR2(b)))
        unname(r); c(predict(m, mtcars[1:2, ], type = "terms", terms = "hp")); length(variable.names(m))"""),
    "descriptions": ("e1071", 1e-6, """library(e1071); for (type in 1:3) print(c(skewness(precip, type = type),
            kurtosis(precip, type = type))); c(skewness(precip), kurtosis(airquality$Ozone, na.rm = TRUE))
        unname(unlist(psych::describe(airquality$Ozone))); psych::describe(iris)$skew"""),
    "lists": ("dplyr purrr stringr", 1e-6, """library(dplyr); d <- mtcars
        (d |> nest_by(cyl) |> summarise(s = sigma(lm(mpg ~ wt, data))))$s; pmap_dbl(list(1:2, 3:4), sum)
        unname(unlist(d |> group_by(am) |> group_map(~ coef(lm(mpg ~ wt, .x))[2] + .y$am))); reduce(1:4, `-`)
        unlist(imap(4:5, ~ .x * .y)); c(ncol(keep(iris, is.numeric)), pluck(list(a = list(1, 7)), "a", 2))
        as.numeric(str_extract("ab12c3", "[0-9]+")); k <- 3; str_glue("{k + 1} {{5}} {z}", z = 1:2)"""),
}  # fmt: skip


@pytest.mark.parametrize("topic", SCRIPTS)
def test_the_numbers_are_rs(r, capsys, topic):
    packages, tolerance, script = SCRIPTS[topic]
    expected = numbers("\n".join(r(IN_R.format(packages=json.dumps(packages), script=json.dumps(script)))))
    fb.run_r(script)
    assert expected
    assert numbers(capsys.readouterr().out) == pytest.approx(expected, rel=tolerance, abs=1e-12)


def test_krmodcomp_is_the_test_of_the_term_left_out():
    s = fb.run_r(f"""{CHICKS} m <- lmer(weight ~ Time + Diet + (Time | Chick), d, REML = FALSE)
        a <- KRmodcomp(update(m, . ~ . - Diet), m); b <- anova(update(m, REML = TRUE), ddf = "Kenward-Roger")""")
    assert s["a"].iloc[0].tolist() == pytest.approx(
        s["b"].loc["Diet", ["F value", "NumDF", "DenDF", "Pr(>F)"]].tolist()
    )


def test_favstats_has_a_row_for_each_group():
    found, groups = fb.run_r("f <- favstats(Ozone ~ Month, airquality)")["f"], fb.data("airquality").groupby("Month")
    assert found["Q3"].tolist() == groups["Ozone"].quantile(0.75).tolist()
    assert (found["n"] + found["missing"]).tolist() == groups.size().tolist()


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("glmmTMB(carb ~ wt + (1 | cyl), mtcars, nbinom2)", "glmer.nb"),
        ("glmmTMB(carb ~ wt, mtcars, poisson, ziformula = ~ 1)", "ziformula"),
        ("glmmTMB(mpg ~ wt, mtcars)", "lm"),
        ("glmmTMB(mpg ~ wt + (1 | cyl), mtcars, weights = gear)", "count rows"),
        ("ranef(lme(weight ~ Time, ChickWeight, ~ 1 | Diet / Chick))", "nested groups"),
        ("summary(lme(yield ~ N, npk, ~ 1 | block))$coefficients", "Unknown field"),
        ("summary(lmer(yield ~ N + (1 | block), npk), ddf = 'Kenward-Roger')$sigma", "Unknown field"),
        (
            "m <- lmer(mpg ~ wt + (1 | cyl), mtcars); "
            "anova(m, update(m, data = transform(mtcars, wt = 9 * wt)), refit = FALSE)",
            "same fixed",
        ),
        ("simulateResiduals(lm(mpg ~ wt, mtcars), seed = NULL)", "number as seed"),
        ("r2(glm(am ~ wt, quasibinomial, mtcars, weights = gear))", "no measure"),
        ("glue('{if (TRUE) {1} else {2}}')", "braces within braces"),
        ("simulate(glmmTMB(carb ~ wt, mtcars, poisson))", "draws"),
        ("predict(glmmTMB(yield ~ N + (1 | block), npk), se.fit = TRUE)", "re.form"),
        ("simulateResiduals(lm(mpg ~ wt, mtcars), refit = TRUE)", "refit"),
        ("plot(simulateResiduals(lm(mpg ~ wt, mtcars))); runif(1)", "set.seed"),
        ("anova(lmer(yield ~ N + (1 | block), npk, REML = FALSE), ddf = 'Kenward-Roger')", "REML"),
        ("KRmodcomp(lmer(yield ~ N + K + (1 | block), npk), lmer(yield ~ P + (1 | block), npk))", "part of"),
        ("anova(lmer(yield ~ N + (1 | block), npk), lmer(yield ~ 1 + (1 | block), npk), refit = FALSE)", "same fixed"),
        ("intervals(lme(yield ~ N, npk, ~ 1 | block))", "fixed"),
        ("standardize_parameters(lm(mpg ~ log(wt), mtcars))", "plain columns"),
        ("summary(manova(cbind(mpg, 2 * mpg) ~ wt, mtcars))", "collinear"),
        ("Boot(lm(Ozone ~ Wind, airquality))", "all the rows"),
        ("kurtosis(precip)", "e1071 or moments"),
        ("glue('{system(1)}')", "program"),
    ],
)
def test_what_would_have_other_numbers_is_refused(script, reason):
    with pytest.raises(fb.FormulaBenchError, match=reason):
        fb.run_r(script)


def test_a_skipped_glue_leaves_stale_what_it_assigns():
    assert fb.run_r("x <- 1\nglue('{x <<- 2}{absent()}')\ny <- x", skip=True).skipped.keys() == {2, 3}
    assert fb.run_r("x <- 1\nglue('{x %<>% absent()}')\ny <- x", skip=True).skipped.keys() == {2, 3}


def test_a_smooth_is_shifted_and_then_transformed():
    s = fb.run_r("""g <- gam(carb ~ s(hp), poisson, mtcars); plot(g, shift = coef(g)[1], trans = exp)
        text(1:2 * 100, 2, c("a", "b")); ends <- predict(g, data.frame(hp = range(mtcars$hp)), type = "response")""")
    [ax] = s.figures[0].axes
    assert max((line.get_ydata() for line in ax.lines), key=len)[[0, -1]] == pytest.approx(s["ends"].to_numpy())
    assert [each.get_text() for each in ax.texts] == ["a", "b"]


def test_points_are_added_to_visreg_along_a_number_only():
    script = "m <- lm(breaks ~ wool + seq, transform(warpbreaks, seq = 1:54))\nvisreg(m, '{}')\npoints(1, 30)"
    assert not fb.run_r(script.format("seq"), skip=True).skipped
    assert fb.run_r(script.format("wool"), skip=True).skipped.keys() == {3}


def test_tex_is_spelled_in_unicode():
    found = fb.run_r(r"x <- TeX('Slope $\\hat{\\beta}_1 = \\frac{x^2}{\\sigma_{ij}}$')")["x"]
    assert found == "Slope β̂₁ = x²/σᵢⱼ"


def test_a_facet_may_be_a_factor_outside_the_data():
    pytest.importorskip("plotnine")
    script = "g <- cut(cars$speed, 3); ggplot(cars, aes(speed, dist)) + geom_point() + facet_wrap(g) + scale_fill_npg()"
    assert len(fb.run_r(script).figures[0].axes) == 3


def test_other_plots_and_set_up_run():
    s = fb.run_r(f"""hook <- knitr::knit_hooks$get("output"); {CARS} check_predictions(m); resid_panel(m)
        r <- simulateResiduals(b, plot = TRUE); plotResiduals(r, factor(mtcars$cyl)); hist(r)
        draw(gam(mpg ~ s(wt), data = mtcars)); plot(ranef(lme(yield ~ N, npk, ~ 1 | block))); kable(xtable(m))
        d <- dredge(m); best <- get.models(d, 1)[[1]]""")
    assert len(s.figures) == 7
    assert np.isfinite(fb.AIC(s["best"]))
