"""The classical tests print what R prints."""

import json

import pytest

import formulabench as fb
from tests.paste.test_printouts import squeezed

SCRIPTS = {
    "means": """
        t.test(len ~ supp, ToothGrowth); t.test(cars$speed, mu = 14); t.test(cars$speed, cars$dist)
        t.test(extra ~ group, data = sleep, var.equal = TRUE, alternative = "l", mu = 1, conf.level = .9)
        with(sleep, t.test(extra[1:10], extra[11:20], paired = TRUE)); t.test(airquality$Ozone ~ 1)$estimate
        x <- t.test(len ~ supp, ToothGrowth, subset = dose > 1); x$conf.int; x$statistic; x$stderr; x$parameter
        oneway.test(weight ~ group, PlantGrowth)$p.value; with(warpbreaks, pairwise.t.test(breaks, tension))
        with(InsectSprays, pairwise.t.test(count, spray, p.adj = "bonf", pool.sd = FALSE))$p.value
        p.adjust(c(a = .01, b = .04, c = NA, d = .03), "BH")""",
    "ranks": """
        wilcox.test(len ~ supp, ToothGrowth); wilcox.test(mtcars$wt, mu = 3); x <- c(1.1, 2.2, 3.3, 7, -.3)
        wilcox.test(x, c(2, 4, 8, 9), alternative = "less"); wilcox.test(x, c(2, 4, 8, 9, 10), paired = TRUE)
        kruskal.test(weight ~ group, PlantGrowth); kruskal.test(list(x, 1:4))
        pairwise.wilcox.test(PlantGrowth$weight, PlantGrowth$group, "BH", exact = FALSE)$p.value""",
    "spreads": """
        var.test(len ~ supp, ToothGrowth); var.test(cars$speed, cars$dist, alternative = "greater")
        bartlett.test(count ~ spray, data = InsectSprays); fligner.test(InsectSprays$count, InsectSprays$spray)
        leveneTest(breaks ~ wool * tension, warpbreaks); leveneTest(aov(weight ~ group, PlantGrowth), center = mean)""",
    "correlation": """
        cor.test(cars$speed, cars$dist); cor.test(~ mpg + wt, mtcars, method = "spearman")
        cor.test(mtcars$mpg, mtcars$wt, method = "kendall"); x <- longley$GNP; y <- longley$Unemployed
        cor.test(x, y, method = "s"); cor.test(x[1:8], y[1:8], "greater", "spearman"); cor.test(x, y, method = "k")""",
    "counts": """
        k <- chisq.test(table(mtcars$am, mtcars$vs)); k; k$expected; k$stdres; k$observed
        chisq.test(mtcars$cyl, mtcars$am); chisq.test(c(10, 20, 35), p = c(2, 3, 5), rescale.p = TRUE)
        f <- fisher.test(mtcars$am, mtcars$vs); f$p.value; signif(c(f$estimate, f$conf.int), 3); binom.test(7, 20, .2)
        prop.test(7, 20); prop.test(0, 20, .1); prop.test(12, 20, correct = FALSE, alternative = "g")
        prop.test(c(15, 25), c(50, 52), alternative = "less"); prop.test(table(mtcars$cyl, mtcars$am))""",
    "shapes": """
        shapiro.test(residuals(lm(dist ~ speed, cars))); tseries::jarque.bera.test(cars$dist)
        Box.test(cars$dist, 3, "Ljung"); ks.test(longley$GNP, "pnorm", 400, 100); ks.test(cars$dist, pnorm, 40, 20)
        ks.test(longley$GNP, longley$Unemployed)""",
}
IN_R = """library(car)
capture.output(source(exprs = parse(text = {}), local = TRUE, print.eval = TRUE, echo = FALSE))"""


@pytest.mark.filterwarnings("ignore::formulabench.FormulaBenchWarning")
@pytest.mark.parametrize("topic", SCRIPTS)
def test_the_printout_is_rs(r, capsys, topic):
    fb.run_r(SCRIPTS[topic])
    assert squeezed(capsys.readouterr().out.splitlines()) == squeezed(r(IN_R.format(json.dumps(SCRIPTS[topic]))))


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("t.test(weight ~ group, PlantGrowth)", "2 levels"),
        ("t.test(1)", "2 or more values"),
        ("t.test(c(1, 1, 1))", "constant"),
        ("t.test(iris$Species)", "must be numeric"),
        ("t.test(1:3, 1:4, paired = TRUE)", "same length"),
        ("cor.test(1:3, c(2, 2, 2))", "constant"),
        ("chisq.test(c(1, -1))", "not negative"),
        ("fisher.test(mtcars$cyl, mtcars$am)", "2 by 2"),
        ("shapiro.test(1:5001)", "from 3 to 5,000"),
    ],
)
def test_bad_input_is_refused(script, why):
    with pytest.raises(fb.FormulaBenchError, match=why):
        fb.run_r(script)
