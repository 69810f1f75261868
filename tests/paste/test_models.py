"""The functions of R's statistical packages print, in a script, the numbers that they print in R."""

import json
import re

import pytest

import formulabench as fb

MIXED = "m <- lmer(yield ~ N + P + (1 | block), npk, control = lmerControl(optimizer = 'bobyqa'));"
CHICKS = "m <- lmer(weight ~ Time + (Time | Chick), as.data.frame(ChickWeight));"
WOOL = "m <- lm(breaks ~ wool * tension, warpbreaks); e <- emmeans(m, ~ tension | wool);"
CARS = "m <- lm(mpg ~ wt + hp, mtcars); b <- glm(am ~ wt, binomial, mtcars);"

# Each has the packages that R needs for it, and how near our numbers must be: optimisers stop in different places.
SCRIPTS = {
    "random effects": ("lmerTest", 1e-5, f"""{MIXED}
        fixef(m); ranef(m)$block; coef(m)$block; isSingular(m); as.data.frame(ranef(m)); ngrps(m); REMLcrit(m)
        VarCorr(m); as.data.frame(VarCorr(m))$vcov; attr(VarCorr(m), "sc"); print(VarCorr(m), comp = c("Var", "Std"))
        predict(m, npk[1:2, ], re.form = NA); predict(m, npk[1:2, ], re.form = ~0); logLik(refitML(m))
        predict(m, data.frame(N = "1", P = "0", block = "9"), allow.new.levels = TRUE)
        confint(m, "beta_", method = "Wald"); anova(m, type = 2)$`F value`; ranova(m)$LRT"""),
    "random slopes": ("lmerTest", 1e-3, f"""{CHICKS}
        VarCorr(m)$Chick[, ]; attr(VarCorr(m)$Chick, "correlation"); ranova(m)$LRT; ranova(m, FALSE)$LRT
        ranova(update(m, REML = FALSE), FALSE)$logLik; coef(lmList(weight ~ Time | Diet, ChickWeight))"""),
    "lme": ("nlme", 1e-4, """
        fixef(m <- lme(yield ~ N, npk, random = ~ 1 | block)); AIC(m)
        AIC(lme(yield ~ N, random = list(block = ~ 1, P = ~ 1), data = npk, method = "ML"))"""),
    "smooths": ("mgcv", 1e-5, """
        g <- gam(Ozone ~ s(Temp) + s(Wind), data = airquality, method = "REML"); s <- summary(g)
        s$s.table[, 1:3]; s$p.table; s$r.sq; s$dev.expl; s$edf; g$sp; sum(g$edf); g$sig2; k.check(g)[, 1:2]"""),
    "means": ("emmeans", 1e-6, f"""{WOOL}
        as.data.frame(e)$emmean; summary(pairs(e), adjust = "none")$p.value; confint(e, level = .9)$lower.CL
        summary(contrast(e, "trt.vs.ctrl", ref = 2))$estimate; summary(contrast(e, "trt.vs.ctrl", ref = "H"))$SE
        test(e)$t.ratio; summary(pairs(e, simple = "wool"))$estimate; summary(pairs(e, by = NULL))$p.value
        both <- emmeans(glm(breaks ~ tension, poisson, warpbreaks), pairwise ~ tension)
        summary(both$emmeans, type = "response")$rate; summary(both$contrasts, type = "response")$ratio"""),
    "a function for the covariance": ("car lmtest sandwich", 1e-6, f"""{CARS}
        Anova(m, vcov. = hccm)$F; linearHypothesis(m, "wt = 0", vcov. = function(x) vcovHC(x, "HC1"))$F
        deltaMethod(m, "wt/hp", vcov. = vcovHC)$SE; coefci(m, vcov. = vcovHC); waldtest(m, "wt", vcov = sandwich)$F"""),
    "curves": ("pROC", 1e-6, f"""{CARS}
        r <- roc(mtcars$am, fitted(b)); auc(r); r$auc + 0; ci.auc(r); r$thresholds; r$sensitivities; coords(r, "best")
        down <- roc(am ~ hp, mtcars, percent = TRUE); down$auc; down$thresholds; down$specificities; coords(down, 110)
        roc.test(r, roc(mtcars$am, mtcars$drat))$p.value"""),
    "loess": ("stats", 1e-6, """
        l <- loess(dist ~ speed, cars); unname(predict(l, data.frame(speed = 10.5))); head(fitted(l)); l$trace.hat
        which(is.na(predict(l, c(3, 4, 26)))); predict(loess(mpg ~ wt, mtcars, span = .5, degree = 1, weights = carb))
        head(resid(loess(Ozone ~ Wind, airquality, span = 1.5, subset = Month > 5)))
        head(loess(Ozone ~ Temp, airquality, span = .3, family = "symmetric")$fitted)
        set.seed(1); u <- runif(200); v <- sin(9 * u) + rnorm(200); head(loess(v ~ u, span = .2)$fitted)
        exact <- loess.control(surface = "direct", statistics = "exact")
        predict(loess(mpg ~ wt + hp, mtcars, control = exact), cbind(3, 400), se = TRUE)"""),
    "loess, where R approximates": ("stats", 5e-3, """
        predict(loess(dist ~ speed, cars), c(10.5, 21), se = TRUE)"""),
    "smoothing splines": ("stats", 3e-3, """
        s <- smooth.spline(cars$speed, cars$dist); c(s$df, s$lambda, s$cv.crit); fitted(s)[1:3]
        set.seed(1); u <- runif(200); v <- sin(9 * u) + rnorm(200); smooth.spline(u, v, cv = TRUE)$df
        smooth.spline(u, v, spar = .6, w = 1 + u)$df; s <- smooth.spline(u, v, df = 8); predict(s, c(-1, .5, 2))$y
        predict(s, .3, deriv = 1)$y"""),
    "boot": ("boot", 1e-6, """
        set.seed(1); b <- boot(cars, function(d, i) coef(lm(dist ~ speed, d[i, ])), R = 99); b$t0; b$t[1:2, ]
        boot.ci(b, type = "bca", index = 2)$bca[1, ]; boot.ci(b, .9, "perc")$percent[1, ]; boot.array(b)[1, 1:5]
        both <- function(x, i, n) c(mean(x[i]), var(x[i]) / n)
        k <- boot.ci(boot(mtcars$mpg, both, 99, strata = mtcars$am, n = 32))
        c(k$normal, k$basic, k$student, k$bca)
        boot(cars$dist, mean, 3, "parametric", ran.gen = function(d, p) rnorm(50, p), mle = 4)$t
        cv.glm(mtcars, glm(am ~ wt, binomial, mtcars), cost = function(y, p) mean(abs(y - p) > 0.5))$delta"""),
    "simulation": ("lme4", 1e-4, f"""{CHICKS}
        set.seed(1); tail(simulate(m, 2), 2); head(simulate(lm(mpg ~ wt, mtcars, weights = carb), 2), 2)
        head(simulate(lm(dist ~ speed, cars), seed = 3), 2); runif(1)"""),
    "unusual rows": ("car faraway MASS lmtest", 1e-6, f"""{CARS}
        outlierTest(m)$bonf.p; outlierTest(b)$p; outlierTest(lm(stack.loss ~ ., stackloss), Inf, 2)$rstudent
        qqPlot(m); qqPlot(cars$dist); influencePlot(m); lapply(lm.influence(m), head, 2); lapply(influence(b), head, 2)
        colSums(influence.measures(m)$is.inf); influence.measures(m)$infmat[17, ]; ilogit(1:2); dose.p(b, p = .9)
        bptest(mpg ~ wt, data = mtcars); sumary(b); sumary(m)"""),
    "simultaneous tests": ("multcomp", 5e-3, f"""{CARS}
        g <- glht(aov(breaks ~ tension + wool, warpbreaks), mcp(tension = "Tukey")); summary(g)$test$pvalues[-2]
        summary(g)$test$sigma; confint(g)$confint[2, ]; summary(g, test = adjusted("holm"))$test$pvalues[1:3]
        summary(glht(m, "wt - hp = -3"))$test$tstat; coef(glht(m, rbind(both = c(0, 1, 1))))
        summed <- lm(weight ~ group, PlantGrowth, contrasts = list(group = "contr.sum"))
        coef(glht(summed, mcp(group = "Dunnett"))); coef(glht(summed, mcp(group = rbind(x = c(2, -1, -1)))))
        summary(glht(b), test = univariate())$test$pvalues"""),
    "predictions to show": ("effects ggeffects", 1e-6, f"""{CARS}
        as.data.frame(effect("wt", m)); as.data.frame(effect("wt", b, xlevels = list(wt = 2:3)))$upper
        w <- lm(breaks ~ tension * wool, warpbreaks[-(1:4), ]); as.data.frame(Effect("tension", w))$se
        head(as.data.frame(ggpredict(m, c("wt", "hp")))); as.data.frame(ggpredict(b, "wt [2:4]"))
        ggpredict(w, "wool")$predicted; ggemmeans(w, "wool")$conf.low"""),
    "subsets": ("leaps", 1e-6, """
        s <- regsubsets(mpg ~ wt + hp + factor(am), mtcars, nbest = 2); summary(s)$which + 0; coef(s, 1:2)
        which(summary(s)$outmat == "*"); summary(s)$cp
        predict.regsubsets <- function(object, newdata, id) {
          k <- coef(object, id = id); model.matrix(as.formula(object$call[[2]]), newdata)[, names(k)] %*% k }
        predict(s, mtcars[3:4, ], id = 1); rm(predict.regsubsets)"""),
    "tidy tables": ("broom", 1e-6, """
        a <- aov(breaks ~ tension + wool, warpbreaks); summary(a)[[1]][["Pr(>F)"]]; summary.lm(a)$r.squared
        tidy(a)$sumsq; tidy(TukeyHSD(a))$adj.p.value; tidy(anova(a))$statistic; TukeyHSD(a)$wool[, "lwr"]
        unlist(tidy(t.test(extra ~ group, sleep))[1:8])"""),
    "easystats": ("parameters performance modelbased", 1e-4, f"""{CARS}
        p <- parameters(b, exponentiate = TRUE); c(p$Coefficient, p$SE, p$z); parameters(m, keep = "^h")$CI_low
        unname(r2(m)$R2); model_performance(m)$RMSE; estimate_prediction(m)$CI_low[1:2]; {MIXED}
        unname(r2(m)$R2_conditional); icc(m)$ICC_adjusted""".replace(MIXED, MIXED.replace("lmer", "lme4::lmer"))),
}  # fmt: skip
IN_R = """local({{
packages <- setdiff(strsplit({packages}, " ")[[1]], "stats")
for (p in packages) suppressMessages(library(p, character.only = TRUE))
on.exit(for (p in rev(packages)) detach(paste0("package:", p), character.only = TRUE))
capture.output(source(exprs = parse(text = {script}), local = globalenv(), print.eval = TRUE, echo = FALSE))}})"""
NUMBER = re.compile(r"(?<![\w.\[])-?(?:\d+\.?\d*(?:e[-+]\d+)?|Inf)(?![\w.\]])")


def numbers(text):
    return [float(each) for each in NUMBER.findall(text)]


@pytest.mark.parametrize("topic", SCRIPTS)
def test_the_numbers_are_rs(r, capsys, topic):
    packages, tolerance, script = SCRIPTS[topic]
    fb.run_r(script)
    expected = numbers("\n".join(r(IN_R.format(packages=json.dumps(packages), script=json.dumps(script)))))
    assert expected
    assert numbers(capsys.readouterr().out) == pytest.approx(expected, rel=tolerance, abs=1e-12)


@pytest.mark.parametrize(
    ("script", "panels"),
    [
        (f"{MIXED} dotplot(ranef(m, condVar = TRUE))", 1),
        ("g <- gam(mpg ~ s(wt) + s(hp), data = mtcars); plot.gam(g)", 2),
        ("gam.check(gam(mpg ~ s(wt), data = mtcars))", 3),
        (f"{WOOL} plot(e, comparisons = TRUE)", 1),
        (f"{WOOL} emmip(m, wool ~ tension, CIs = TRUE)", 1),
        (f"{CARS} r <- roc(b$y, fitted(b), plot = TRUE, legacy.axes = TRUE)", 1),
        (f"{CARS} halfnorm(hatvalues(m))", 1),
        (f"{CARS} residualPlots(m)", 3),
        (f"{CARS} visreg(m)", 2),
        (f"{WOOL} plot(allEffects(m))", 1),
        (f"{WOOL} plot(TukeyHSD(aov(breaks ~ wool, warpbreaks)))", 1),
        (f"{CARS} binnedplot(fitted(b), resid(b, 'response'), cex.pts = 2)", 1),
    ],
)
def test_a_plot_is_drawn(script, panels):
    assert [len(figure.axes) for figure in fb.run_r(script).figures] == [panels]


def test_the_fields_of_a_two_stage_model():
    s = fb.run_r("""m <- two_stage(weight ~ Time | Chick, ~ Diet, ChickWeight)
        rmse <- m$RMSE; slopes <- m$feature.values$Time; by_diet <- coef(m$features$Time); first <- coef(m$local)""")
    assert s["rmse"] == s["m"].RMSE
    assert s["slopes"] == pytest.approx(s["first"]["Time"].to_numpy(), nan_ok=True)
    assert s["by_diet"].to_dict() == fb.coef(s["m"].features["Time"]).to_dict()


def test_letters_are_shared_by_the_means_that_do_not_differ():
    s = fb.run_r("""m <- aov(count ~ spray, InsectSprays[c(1:3, 13:15, 25:27, 37:39, 49:51, 61:63), ])
        means <- cld(emmeans(m, "spray"), Letters = letters); tests <- TukeyHSD(m)$spray
        levels <- cld(glht(m, mcp(spray = "Tukey")))""")
    assert s["means"]["emmean"].is_monotonic_increasing
    for letters in (s["levels"], s["means"].set_index("spray")[".group"]):
        for pair, p in s["tests"]["p adj"].items():
            first, second = (set(letters[level]) - {" "} for level in pair.split("-"))
            assert bool(first & second) == (p > 0.05)


def test_tables_of_models_are_ours(capsys, cars):
    fb.run_r(f"""{CARS} stargazer(m, b, type = "text", se = list(sqrt(diag(vcovHC(m)))), omit.stat = "f")""")
    fits = {"m": fb.lm("mpg ~ wt + hp", cars), "b": fb.glm("am ~ wt", cars, "binomial")}
    table = fb.model_table(fits, vcov=["HC3", None], stars=(0.1, 0.05, 0.01))
    assert capsys.readouterr().out.splitlines()[:12] == table.to_text().splitlines()[:12]


def test_kable_rounds_and_renames_and_keeps_text_as_text(capsys):
    fb.run_r("""d <- data.frame(a = c(1.234, 5), b = c("<i>", "x"))
        kable(d, "html", digits = 1, col.names = c("One", "Two"), booktabs = TRUE) |> kable_styling("striped")""")
    assert re.findall(r">([^<>\s]+)</t[hd]>", capsys.readouterr().out) == ["One", "Two", "1.2", "&lt;i&gt;", "5.0", "x"]


@pytest.mark.parametrize(
    ("script", "why"),
    [
        (f"{CARS} stargazer(m, out = 'table.tex')", "'out' is not supported"),
        (f"{CARS} stargazer(m, apply.coef = exp)", "'apply.coef' is not supported"),
        (f"{MIXED} confint(m, method = 'boot')", "no bootstrap intervals"),
        (f"{CARS} fixef(m)", "random effects"),
        ("lme(yield ~ N, npk, ~ 1 | block, correlation = corAR1())", "correlation"),
        ("library(gam); gam(mpg ~ s(wt), data = mtcars)", "mgcv"),
        ("boot(1:1e4, function(x, i) 1, 1e5)", "rows times the resamples"),
        ("boot.ci(boot(1:50, function(x, i) mean(x[i]), 20))", "more resamples than rows"),
        ("loess(dist ~ speed, cars, span = 0.01)", "span is too small"),
        ("x <- runif(1e4); loess(x ~ x + sqrt(x) + I(x^2))", "too many"),
    ],
)
def test_what_would_differ_is_refused(script, why):
    with pytest.raises(fb.FormulaBenchError, match=why):
        fb.run_r(script)
