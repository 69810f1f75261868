"""The functions of R's statistical packages print, in a script, the numbers that they print in R."""

import json
import re

import pytest

import formulabench as fb
from formulabench.paste.session import Session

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
    "broom.mixed": ("lmerTest broom.mixed", 1e-3, f"""{CHICKS}
        t <- broom.mixed::tidy(m, conf.int = TRUE); t$estimate; t$df[1:2]; t$conf.low[1:2]
        match(c("sd__(Intercept)", "sd__Time", "cor__(Intercept).Time", "sd__Observation"), t$term)
        match(c("effect", "group", "term", "df"), names(t)); which(t$group == "Residual")
        v <- tidy(m, effects = "ran_vals"); v$estimate[49:52]; v$std.error[49:52]"""),
    "lme4's own arguments": ("lme4", 1e-4, f"""{MIXED}
        attr(ranef(m)$block, "postVar")[1, 1, ]; head(resid(m, scaled = TRUE)); deviance(m, REML = FALSE)
        dim(model.frame(m)); table(model.frame(m)$block)"""),
    "glmer": ("lme4", 1e-3, """
        tight <- glmerControl(tolPwrss = 1e-12); d <- transform(warpbreaks, cell = interaction(wool, tension))
        g <- glmer(breaks ~ wool + (1 | cell), d, poisson, tight, nAGQ = 1); coef(summary(g))[, 1:2]; AIC(g)
        head(predict(g, type = "response", re.form = NA)); head(fitted(g))"""),
    "two parts": ("pscl", 1e-3, """
        z <- hurdle(I(carb - 1) ~ wt | qsec, mtcars); coef(z, "zero"); z$coefficients$count; coef(z)
        summary(z)$coef$count[, 1:2]; coef(summary(z))$zero[, 1:2]; predict(z, mtcars[1:2, ], "count")"""),
    "fields": ("MASS nnet quantreg", 1e-3, f"""{CARS}
        resid(b, "partial")[1:2]; glm.nb(breaks ~ wool, warpbreaks)$twologlik
        summary(m, correlation = TRUE)$correlation
        u <- multinom(Species ~ Sepal.Width, iris, trace = FALSE); c(u$edf, u$AIC); predict(u, iris[1, ], "probs")[1]
        predict(b, mtcars[1:2, ], "response"); summary(nls(rate ~ SSmicmen(conc, V, K), Puromycin))$parameters[, 1:2]
        summary(rq(Volume ~ Girth, data = trees), se = "nid")$coefficients[, 1:2]"""),
    "glmnet": ("glmnet", 1e-3, """
        x <- as.matrix(mtcars[, -1]); y <- mtcars$mpg; g <- glmnet(x, y, thresh = 1e-14)
        unname(predict(g, x[1:2, ], s = 1, exact = TRUE, x = x, y = y)[, 1])
        predict(g, s = 1, type = "nonzero")[[1]]"""),
    "lme": ("nlme", 1e-4, """
        fixef(m <- lme(yield ~ N, npk, random = ~ 1 | block)); AIC(m)
        as.numeric(predict(m, level = 0))[1:4]; as.numeric(fitted(m, level = 0))[1:4]; as.numeric(predict(m))[1:4]
        AIC(lme(yield ~ N, random = list(block = ~ 1, P = ~ 1), data = npk, method = "ML"))"""),
    "smooths": ("mgcv", 1e-5, """
        g <- gam(Ozone ~ s(Temp) + s(Wind), data = airquality, method = "REML"); s <- summary(g)
        s$s.table[, 1:3]; s$p.table; s$r.sq; s$dev.expl; s$edf; g$sp; sum(g$edf); g$sig2; k.check(g)[, 1:2]
        g$aic; g$Vp[1, 1]; new <- airquality[1:2, ]; predict(g, new, "terms")[, "s(Wind)"]
        predict(g, new, type = "lpmatrix") %*% coef(g); predict(g, new, se.fit = TRUE)$se.fit
        r <- gam(yield ~ N + s(block, bs = "re"), data = npk, method = "REML")
        predict(r, npk[1:2, ], exclude = "s(block)")"""),
    "means": ("emmeans", 1e-6, f"""{WOOL}
        as.data.frame(e)$emmean; summary(pairs(e), adjust = "none")$p.value; confint(e, level = .9)$lower.CL
        summary(contrast(e, "trt.vs.ctrl", ref = 2))$estimate; summary(contrast(e, "trt.vs.ctrl", ref = "H"))$SE
        test(e)$t.ratio; as.data.frame(emmeans(m, ~ tension | wool, infer = TRUE))$t.ratio
        summary(pairs(e, simple = "wool"))$estimate; summary(pairs(e, by = NULL))$p.value
        both <- emmeans(glm(breaks ~ tension, poisson, warpbreaks), pairwise ~ tension)
        summary(both$emmeans, type = "response")$rate; summary(both$contrasts, type = "response")$ratio"""),
    "a function for the covariance": ("car lmtest sandwich", 1e-6, f"""{CARS}
        Anova(m, vcov. = hccm)$F; linearHypothesis(m, "wt = 0", vcov. = function(x) vcovHC(x, "HC1"))$F
        deltaMethod(m, "wt/hp", vcov. = vcovHC)$SE; coefci(m, vcov. = vcovHC); waldtest(m, "wt", vcov = sandwich)$F"""),
    "trends and averages": ("emmeans marginaleffects", 1e-4, f"""{CARS}
        summary(emtrends(lm(len ~ dose * supp, ToothGrowth), ~ supp, var = "dose"))$SE
        avg_slopes(b)$std.error; avg_comparisons(b, variables = list(wt = 2))$estimate
        avg_predictions(b, newdata = datagrid(wt = 2:3, model = b), by = "wt")$estimate"""),
    "other names": ("MASS car MuMIn nortest lme4", 1e-5, f"""{CARS} {MIXED.replace("m <-", "k <-")}
        head(stdres(m)); head(studres(m)); dropterm(m, test = "F")$AIC; addterm(b, ~ . + hp)$AIC; head(weights(b))
        Confint(m)[, c("2.5 %", "97.5 %")]; summary.aov(m)[[1]]$`F value`; summary.glm(b)$aic; ad.test(cars$dist)
        c(r.squaredGLMM(k)); isREML(k) + 0; family(b)$linkinv(1)"""),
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
        bptest(mpg ~ wt, data = mtcars); sumary(b); sumary(m); sumary(b, dispersion = 2)
        vif(model.matrix(m)[, -1])"""),
    "the draws of car": ("car", 1e-6, f"""{CARS}
        set.seed(1); qqPlot(m); runif(1); durbinWatsonTest(m)$dw; runif(1); qqPlot(m, simulate = FALSE); runif(1)"""),
    "simultaneous tests": ("multcomp", 5e-3, f"""{CARS}
        g <- glht(aov(breaks ~ tension + wool, warpbreaks), mcp(tension = "Tukey")); summary(g)$test$pvalues[-2]
        summary(g)$test$sigma; confint(g)$confint[2, ]; summary(g, test = adjusted("holm"))$test$pvalues[1:3]
        summary(glht(m, "wt - hp = -3"))$test$tstat; coef(glht(m, rbind(both = c(0, 1, 1))))
        summed <- lm(weight ~ group, PlantGrowth, contrasts = list(group = "contr.sum"))
        coef(glht(summed, mcp(group = "Dunnett"))); coef(glht(summed, mcp(group = rbind(x = c(2, -1, -1)))))
        coef(glht(summed, mcp(group = c("trt2 - trt1 = 0", "2 * ctrl - trt1 - trt2 == 0"))))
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
        predict(s, mtcars[3:4, ], id = 1); rm(predict.regsubsets)
        f <- regsubsets(log(mpg) ~ factor(cyl) + wt * hp, mtcars[-1, ])
        summary(f)$rss; summary(f)$bic; unname(coef(f, 3)); which(names(coef(f, 5)) == "factor(cyl)8")
        summary(regsubsets(mpg ~ wt + hp + qsec, mtcars, weights = mtcars$carb))$rss
        x <- as.matrix(swiss[, -1]); summary(regsubsets(x, swiss$Fertility, method = "forward"))$adjr2
        summary(regsubsets(x = x, y = swiss$Fertility, force.in = 2))$rss
        summary(regsubsets(Ozone ~ ., airquality, intercept = FALSE, force.out = "Temp", nvmax = 3))$rss"""),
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
pdf(NULL)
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
        (f"{CARS} avPlot(m, 'wt')", 1),
        (f"{CARS} crPlot(m, 'wt')", 1),
        (f"{CARS} autoplot(m, which = 1:2)", 2),
        (f"{CARS} check_model(m)", 4),
        (f"{CARS} modelplot(list(m, update(m, . ~ wt)))", 1),
        (f"{CARS} plot.roc(b$y, fitted(b))", 1),
        (f"{CARS} plot_model(b)", 1),
        (f"{CARS} prplot(m, 2)", 1),
        (f"{CARS} plot_model(m, 'pred', terms = 'wt')", 1),
        ("plot(boot(cars$dist, function(x, i) mean(x[i]), 50))", 2),
        (f"{CARS} visreg(m)", 2),
        (f"{WOOL} plot(allEffects(m))", 1),
        (f"{WOOL} plot(TukeyHSD(aov(breaks ~ wool, warpbreaks)))", 1),
        (f"{CARS} binnedplot(fitted(b), resid(b, 'response'), cex.pts = 2)", 1),
    ],
)
def test_a_plot_is_drawn(script, panels):
    assert [len(figure.axes) for figure in fb.run_r(script).figures] == [panels]


def test_hosmer_and_lemeshow(r):
    fit = "glm(case ~ age + spontaneous + parity, binomial, infert)"
    s = fb.run_r(f"b <- {fit}; p <- hoslem.test(b$y, fitted(b), g = 8)$p.value")
    assert s["p"] == pytest.approx(r(f"performance::performance_hosmer({fit}, 8)$p.value")[0])


def test_each_table_of_means_prints_as_it_does_alone(capsys):
    fb.run_r(f"{WOOL} both <- emmeans(m, pairwise ~ wool); both$emmeans")
    alone = capsys.readouterr().out
    fb.run_r(f"{WOOL} emmeans(m, pairwise ~ wool)")
    assert f"$emmeans\n{alone}" in capsys.readouterr().out


def test_the_fields_of_a_two_stage_model():
    s = fb.run_r("""m <- two_stage(weight ~ Time | Chick, ~ Diet, ChickWeight)
        rmse <- m$RMSE; slopes <- m$feature.values$Time; by_diet <- coef(m$features$Time); first <- coef(m$local)""")
    assert s["rmse"] == s["m"].RMSE
    assert s["slopes"] == pytest.approx(s["first"]["Time"].to_numpy(), nan_ok=True)
    assert s["by_diet"].to_dict() == fb.coef(s["m"].features["Time"]).to_dict()


def test_every_statistical_function_is_bound():
    of_python = """Fit FormulaBenchError FormulaBenchWarning Table Workbench add_statistic as_assigned as_raw export
    fit_model from_statsmodels load_ipython_extension read_data report run_r template to_html to_latex
    to_markdown to_statsmodels to_text"""
    bound = {name.replace(".", "_") for name in Session().functions} | {"power"}  # which a family reads as its link
    assert set(fb.__all__) - bound == set(of_python.split())


@pytest.mark.parametrize(
    ("script", "python"),
    [
        ("compare(m, k, statistics = 'AIC')", lambda s: fb.compare(s["m"], s["k"], statistics="AIC")),
        ("verdict(m, k, validation = mtcars)", lambda s: fb.verdict(s["m"], s["k"], validation=fb.data("mtcars"))),
        ("coef(best(list(m, k), by = 'BIC'))", lambda s: fb.coef(s["m"])),
        ("cross_validate(m, k, k = 4)", lambda s: fb.cross_validate(s["m"], s["k"], k=4)),
        ("drop_in_deviance(k, m)", lambda s: fb.drop_in_deviance(s["k"], s["m"])),
        ("model_table(m, b, digits = 2)", lambda s: fb.model_table(s["m"], s["b"], digits=2)),
        ("confusion(b, threshold = .3)", lambda s: fb.confusion(s["b"], threshold=0.3)),
        ("binned_residuals(b, nclass = 3)", lambda s: fb.binned_residuals(s["b"], nclass=3)),
        ("outliers(m, 2)", lambda s: fb.outliers(s["m"], 2)),
        ("trend_analysis(women$weight)", lambda s: fb.trend_analysis(fb.data("women")["weight"])),
        ("forecast(trend(women$weight), 2)", lambda s: fb.trend(fb.data("women")["weight"]).forecast(2)),
        ("coef(ridge(mpg ~ wt, mtcars, 5))", lambda s: fb.coef(fb.ridge("mpg ~ wt", fb.data("mtcars"), 5))),
        ("fitted(rbf(mpg ~ wt, mtcars, centres = 4))", lambda s: fb.fitted(fb.rbf("mpg ~ wt", s["d"], centres=4))),
        ("fitted(gp(mpg ~ hp, mtcars))", lambda s: fb.fitted(fb.gp("mpg ~ hp", fb.data("mtcars")))),
        (
            "stability(function(d) step(lm(mpg ~ wt + drat, d), trace = 0), mtcars, 5)$terms",
            lambda s: fb.stability(lambda d: fb.step(fb.lm("mpg ~ wt + drat", d), trace=False), s["d"], 5).terms,
        ),
    ],
)  # fmt: skip
def test_what_r_lacks_is_as_in_python(script, python):
    s = fb.run_r(f"{CARS} d <- mtcars; k <- lm(mpg ~ wt, d); found <- {script}")
    assert repr(s["found"]).partition("\nName:")[0] == repr(python(s)).partition("\nName:")[0]


@pytest.mark.parametrize("name", ["plot_contour", "plot_fits", "plot_predicted", "plot_residuals", "plot_scorecard"])
def test_our_plots_of_several_models_are_drawn(name):
    s = fb.run_r(f"{CARS} k <- lm(mpg ~ wt * hp, mtcars); {name}(m, k)")
    assert [len(figure.axes) for figure in s.figures] == [len(getattr(fb, name)(s["m"], s["k"]).axes)]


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


@pytest.mark.parametrize(("name", "format"), [("texreg", "latex"), ("htmlreg", "html"), ("modelsummary", "text")])
def test_each_package_gets_its_own_format(capsys, name, format):
    s = fb.run_r(f"{CARS} {name}(list(A = m, B = b))")
    table = fb.model_table({"A": s["m"], "B": s["b"]}, stars=(0.05, 0.01, 0.001))
    assert capsys.readouterr().out.strip() == getattr(fb, f"to_{format}")(table).strip()


def test_xtable_rounds_each_column(capsys):
    fb.run_r("xtable(data.frame(a = 1.2345, b = 6.789), digits = c(0, 3, 1))")
    assert numbers(capsys.readouterr().out) == [1.234, 6.8]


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
        (f"{MIXED} summary(m, ddf = 'lme4')", "Satterthwaite"),
        ("emm_options(lmer.df = 'asymptotic')", "Satterthwaite"),
        ("summary(rq(mpg ~ wt, data = mtcars), se = 'boot')", "nid"),
        ("predict(gam(mpg ~ s(wt), data = mtcars), exclude = 's(wt)')", "no other smooth"),
        ("library(car); logit(c(10, 50))", "percentages"),
        (f"{WOOL} glht(m, mcp(tension = 'M - X = 0'))", "cannot read"),
        (f"{CARS} compare(m, validation = 'rows.csv')", "needs a data frame"),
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
