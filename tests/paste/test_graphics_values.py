"""What the graphics functions return is what R's return."""

import json

import numpy as np
import pytest

import formulabench as fb
from tests.paste.test_language import IN_R

SCRIPTS = {
    "pretty": """
        pretty(c(0, 97)); pretty(c(-0.013, 0.2), 10); pretty(1234); pretty(0); pretty(c(10, 10.1), 20); pretty(-3, 8)
        set.seed(1); for (i in 1:40) cat(pretty(rnorm(2, rnorm(1, 0, 9)) * 10^sample(-4:4, 1), sample(12, 1)), "\\n")
    """,
    "hist": """
        h <- hist(cars$dist); h; hist(mtcars$wt, 12, plot = FALSE)$counts; hist(cars$speed, right = FALSE)$counts
        hist(cars$dist, c(0, 10, 50, 130))$density; hist(faithful$eruptions, "FD")$breaks; hist(c(1, NA, Inf, 4))$counts
        hist(quakes$mag, "Scott")$counts; hist(quakes$mag, seq(4, 6.4, 0.1))$counts; hist(rep(3, 5))$breaks
        hist(cars$speed, function(x) range(x))$counts; hist(0)$breaks; nclass.FD(c(rep(0, 50), 1:5)); hist(-2)$breaks
        set.seed(2); for (i in 1:30) cat(hist(round(rnorm(50), sample(0:2, 1)), i, plot = FALSE)$counts, "\\n")
    """,
    "density": """
        d <- density(cars$dist); trimws(capture.output(d)[-7]); d$y[c(1, 100, 256, 512)]; names(d)
        density(c(1, 2, NA, Inf, 7), na.rm = TRUE)$y[99]
        for (k in c("e", "r", "t", "b", "c", "o")) print(density(mtcars$wt, kernel = k, n = 5, adjust = 2)$y[2:4])
        density(cars$speed, 2, weights = cars$dist / sum(cars$dist), from = 10, to = 12, n = 600)$y[c(1, 300)]
        bw.nrd0(rep(2, 4)); bw.nrd(cars$dist); density(cars$dist, "nrd", cut = 0, n = 3)$x
    """,
    "boxes": """
        b <- boxplot(count ~ spray, InsectSprays); b; boxplot(c(a = 1, b = 2, c = 3, d = 2, e = 40), plot = FALSE)
        boxplot(len ~ supp * dose, ToothGrowth, subset = len > 12)[c("stats", "n", "names")]
        boxplot(airquality[1:2], range = 0)$stats; boxplot(1:4, c(2, 9))$names; boxplot.stats(cars$dist, 1)
        boxplot(mpg ~ cyl + am, mtcars, sep = ":", lex.order = TRUE)$names; boxplot(matrix(1:6, 3))$conf
    """,
    "bars": """
        t <- table(mtcars$am, mtcars$cyl); print(barplot(t)); print(barplot(t, beside = TRUE, legend = TRUE))
        barplot(1:3, c(1, 2, 4), plot = FALSE); print(barplot(table(mtcars$gear), space = 0))
        print(barplot(demand ~ Time, BOD))
        print(barplot(t, 1:2, c(0.1, 2), beside = TRUE, horiz = TRUE)); print(plot(iris$Species))
    """,
    "quantiles": """
        q <- qqnorm(c(3, 1, NA, 2, 2)); q; ppoints(12); qqnorm(1:3, datax = TRUE)$y; print(qqplot(1:7, c(5, 1, 9)))
    """,
    "smoothing": """
        lowess(cars); unique(lowess(mtcars$cyl, mtcars$mpg, f = 0.2)$y); lowess(c(4, 1, 9, 3))$y
        lowess(quakes$depth, quakes$mag, 0.1, 1)$y[1:10 * 100]
        lowess(mtcars$wt, mtcars$mpg, delta = 0, iter = 0)$y[1:5]
        set.seed(1); jitter(c(1, 2, NA, 4)); jitter(c(5, 5), 2); jitter(1:2, amount = 0); jitter(0, amount = 3)
        stripchart(weight ~ group, PlantGrowth, method = "jitter"); runif(1); print(curve(x^2, 1, 100, 3, log = "x"))
        print(qqplot(rnorm(2), rnorm(2), cex = runif(2)))
    """,
    "colours": """
        rgb(0.3, 0.5, 0.7, 0.1); rgb(1:2, 20, 255, maxColorValue = 255); adjustcolor(c("red", 2, NA), 0.3)
        gray(0:2 / 2); hcl(); hcl(c(0, 120, 240), 200, c(0, 5, 70), 0.5); hcl.colors(9)
        colors()[c(1, 2, 153, 160, 657)]
        heat.colors(8); heat.colors(3); terrain.colors(5); topo.colors(7); rainbow(5, alpha = 0.5)
        gray.colors(3); colorRampPalette(c("red", "white", "navy"))(6); col2rgb(c(a = "Dark Grey", b = "#F008"), TRUE)
        palette(); palette(c("red", "blue")); col2rgb(3); palette("default"); col2rgb(10); hsv(0.5, 0.5, 0.5)
    """,
    "par": """
        old <- par(mfrow = c(1, 2), las = 1); old; par("mfrow"); par(old); par("mfcol", "las"); par("mar")
        plot(cars); par("usr"); plot(1, 0, xaxs = "i"); par("usr"); plot(1:10, log = "y", xlim = c(9, 2)); par("usr")
        hist(cars$dist); par("usr"); boxplot(cars); par("usr"); plot(1:5); print(curve(x + 1, add = TRUE, n = 2)$x)
    """,
}


@pytest.mark.parametrize("topic", SCRIPTS)
def test_the_printout_is_rs(r, capsys, topic):
    fb.run_r(SCRIPTS[topic])
    theirs = r(f"{{ pdf(NULL); out <- {IN_R.format(json.dumps(SCRIPTS[topic]))}; dev.off(); out }}")
    assert [line.rstrip() for line in capsys.readouterr().out.splitlines()] == [line.rstrip() for line in theirs]


@pytest.mark.parametrize("code", ["density(faithful$waiting)$y", "lowess(faithful)$y", "c(col2rgb(colors()))"])
def test_every_value_is_rs(r, code):
    np.testing.assert_allclose(fb.run_r(f"x <- {code}")["x"], r(code), rtol=1e-9)
