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
        ("g <- gam(mpg ~ s(wt) + s(hp), data = mtcars); plot(g, pages = 1, shade = TRUE)", 2),
        ("gam.check(gam(mpg ~ s(wt), data = mtcars))", 3),
        (f"{WOOL} plot(e, comparisons = TRUE)", 1),
        (f"{WOOL} emmip(m, wool ~ tension, CIs = TRUE)", 1),
        (f"{CARS} r <- roc(b$y, fitted(b), plot = TRUE, legacy.axes = TRUE)", 1),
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
