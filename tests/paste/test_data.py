"""Data sets, series, dates, contrasts, summaries and readers print what real R prints."""

import json
from pathlib import Path

import pandas as pd
import pytest

import formulabench as fb
from tests.paste.test_language import IN_R

SCRIPTS = {
    "bundled vectors and matrices": r"""
        data(state); head(state.x77, 2); state.region[1:3]; state.abb[1:2]; str(state.center); str(state.area)
        head(precip, 3); rivers[1:3]; volcano[1:2, 1:2]; VADeaths
    """,
    "bundled tables": r"""
        Titanic[, , 2, 2]; UCBAdmissions[, , "A"]; ftable(Titanic); margin.table(HairEyeColor, 1:2)
        occupationalStatus[1:2, 1:2]; head(as.data.frame(Titanic), 2); str(UCBAdmissions)
    """,
    "bundled data in formulas": r"""
        coef(lm(stack.loss ~ stack.x)); coef(lm(Nile ~ time(Nile)))
        coef(lm(log(AirPassengers) ~ time(AirPassengers) + factor(cycle(AirPassengers))))[1:3]; head(Theoph, 2)
        str(beaver1)
    """,
    "printing series": r"""
        AirPassengers; Nile; window(UKgas, c(1984, 2)); head(EuStockMarkets, 3); window(Seatbelts[, 1:2], 1984.7)
        window(presidents, end = 1946.3); str(co2); str(Nile)
    """,
    "a monthly series": r"""
        x <- ts(c(1.5, 2, 4, 8, 3), start = c(2000, 11), frequency = 12); x; diff(x); x[2:3]; time(x); cycle(x)
        start(x); end(x); frequency(x); tsp(x); log(x); x > 2; class(x); as.numeric(x); summary(x)
    """,
    "aligning series": r"""
        x <- ts(1:5, end = 2000); x - window(x, 1998); ts(1:3, frequency = 7); ts(1:2, frequency = 4)
        cbind(a = x, b = diff(x)); ts.intersect(x, d = diff(x), dframe = TRUE); embed(1:4, 2); tail(x, 2); mean(x)
        data.frame(x, t = time(x))
    """,
    "several series": r"""
        Seatbelts[1:2, 1:2]; head(Seatbelts[, "law"]); ts(matrix(1:4, 2)); coef(lm(drivers ~ law, Seatbelts))
        head(as.data.frame(Seatbelts), 1); tapply(nottem, cycle(nottem), mean)[1:2]; str(data.frame(y = lh))
    """,
    "dates": r"""
        d <- as.Date(c("2020-01-31", "2021/3/4", NA)[-2]); d; weekdays(d); months(d); d + 1
        d[1] - as.Date("2019-12-25"); diff(d[1] + c(0, 2, 9)); as.numeric(d[1] - d[1]); as.Date("2021/3/4")
    """,
    "sequences of dates": r"""
        d <- as.Date("2020-01-31"); seq(d, by = "month", length.out = 3); seq(d, d + 20, by = "week")
        seq(d, d + 800, "year"); seq(d, d + 2, 1); seq(d, by = "-2 days", length.out = 2)
        difftime(d + 14, d, units = "weeks"); as.Date(1, origin = "2000-01-01"); as.Date("03/04/21", "%d/%m/%y")
        as.Date("2020-01-01 10:00")
    """,
    "summaries of dates": r"""
        d <- as.Date("2020-01-01") + c(0, 10, 45); range(d); as.numeric(d - min(d)) / 7
        data.frame(d, k = as.numeric(format(d, "%m"))); summary(data.frame(d)); table(months(d)); d > "2020-01-05"
    """,
    "time differences": r"""
        d <- as.Date("2020-01-01") + c(0, 10, 45); data.frame(k = d - d[1]); mean(d - d[1]); (d - d[1]) > 5
        (d - d[1]) / 7; summary(d)
    """,
    "summary of data frames": r"""
        summary(iris); summary(airquality); summary(esoph); summary(mtcars[1:6])
        summary(data.frame(a = c("x", "y"), b = c(TRUE, NA), c = c(1e-4, 2e5))); summary(as.matrix(cars))
    """,
    "summary of vectors": r"""
        summary(c(TRUE, FALSE, NA)); summary(letters); summary(chickwts$feed, maxsum = 3); summary(islands)
        summary(rivers, digits = 2); summary(ChickWeight); summary(cars, digits = 2); summary(list(a = 1:3, b = "x"))
        summary(cars)[1, ]; summary(cars$dist)["Mean"]; summary(state.x77)
    """,
    "summary by group": r"""
        tapply(cars$dist, cars$speed > 10, summary); sapply(cars, summary); by(cars, cars$speed > 10, summary)
        summary(factor(c("a", NA))); summary(c(NA_real_, NA)); round(summary(cars$dist), 1); mean(mtcars$mpg)
    """,
    "quantiles and spread": r"""
        for (k in 1:9) print(quantile(cars$dist, c(0.1, 0.25, 0.5), type = k))
        weighted.mean(c(1, 2, NA), 3:1, na.rm = TRUE); mad(cars$dist); fivenum(cars$dist); fivenum(1:5)
        cov2cor(cov(cars)); head(mahalanobis(trees, colMeans(trees), cov(trees)), 3)
    """,
    "correlations and p-values": r"""
        cor(airquality[1:2], use = "complete"); cor(cars, method = "s"); cor(airquality[1:3], use = "pair")
        cor(airquality[1:3]); format.pval(c(0.1, 0.0001, 1e-27))
        format.pval(c(0.12345, 1e-5), digits = 2, eps = 0.001); x <- 1:3; is.na(x) <- 2; x
    """,
    "setting contrasts": r"""
        d <- warpbreaks; contrasts(d$tension) <- contr.sum(3); contrasts(d$tension); coef(lm(breaks ~ tension, d))
        contrasts(d$tension) <- "contr.helmert"; coef(lm(breaks ~ tension, d)); contrasts(d$tension)
        contrasts(d$tension) <- NULL; contrasts(d$tension)
    """,
    "contrasts to complete": r"""
        d <- warpbreaks; contrasts(d$tension) <- c(-1, 0, 1); contrasts(d$tension)
        contrasts(d$tension, 1) <- cbind(lin = -1:1); coef(lm(breaks ~ tension, d))
        contrasts(d$tension) <- contr.treatment(3, base = 2); m <- lm(breaks ~ tension, d); coef(m)
        predict(m, data.frame(tension = "M"))
    """,
    "default contrasts": r"""
        old <- options(contrasts = c("contr.sum", "contr.poly"))
        coef(m <- lm(mpg ~ factor(cyl) * wt + I(am > 0), mtcars)); contrasts(iris$Species)
        coef(glm(ncases ~ alcgp, poisson, esoph)); coef(aov(len ~ ., ToothGrowth)); options(old)
        predict(m, mtcars[1, ]); coef(lm(len ~ supp, ToothGrowth))
    """,
    "model.matrix": r"""
        g <- factor(c("a", "b", "c")); x <- 1:3; model.matrix(~ g + x)
        model.matrix(~ 0 + g, data.frame(g)[1, , drop = FALSE])
        model.matrix(~g, contrasts.arg = list(g = "contr.sum")); model.matrix(lm(dist ~ speed, cars[1:3, ]))
        model.matrix(~g, contrasts = list(g = contr.sum(3)))[, -1]
    """,
    "qr": r"""
        X <- model.matrix(~ wt + hp, mtcars); q <- qr(X); qr.R(q); head(qr.Q(q), 2); qr.coef(q, mtcars$mpg); q$rank
        qr.resid(q, mtcars$mpg)[1:2]; qr.fitted(q, mtcars$mpg)[1:2]; qr.solve(X, mtcars$mpg)
        backsolve(qr.R(q), qr.qty(q, mtcars$mpg)[1:3]); q$qraux; solve(crossprod(X))
    """,
    "qr without full rank": r"""
        X <- cbind(a = 1, b = 2, c = 1:4); q <- qr(X); q$rank; q$pivot; qr.coef(q, c(1, 3, 2, 5)); qr(diag(2))
        qr.solve(matrix(c(2, 1, 1, 3), 2)); round(MASS::ginv(X), 6)
    """,
    "one-dimensional problems": r"""
        optimize(function(x, a) (x - a)^2 + cos(x), c(0, 5), a = 1)
        optimize(dnorm, c(-1, 2), maximum = TRUE)$objective; round(uniroot(function(x) x^2 - 2, c(0, 2))$root, 3)
        integrate(dnorm, -1.96, 1.96); integrate(dexp, 0, Inf)$value
    """,
    "optim": r"""
        f <- function(p, y) -sum(dnorm(y, p[1], p[2], log = TRUE))
        o <- optim(c(m = 10, s = 3), f, y = cars$speed, hessian = TRUE, control = list(reltol = 1e-14)); o$value
        round(o$hessian, 3); o$convergence; round(c(o$par, nlm(f, c(15, 5), y = cars$speed)$estimate), 2)
    """,
    "optim within bounds": r"""
        round(optim(c(0, 0), function(b) -sum((cars$dist - b[1] - b[2] * cars$speed)^2), method = "L-BFGS-B",
          lower = c(-5, 0), control = list(fnscale = -1))$par, 3)
    """,
    "classes of columns": r"""
        t <- "id,g,x,d\n001, a ,1,2020-01-02\n002,b,,2020-01-03"; str(read.csv(text = t))
        str(read.csv(text = t, colClasses = c("character", "factor", "numeric", "Date"), strip.white = TRUE))
        str(read.csv(text = t, colClasses = c(d = "NULL"), as.is = FALSE))
        str(read.csv(text = t, as.is = "d", nrows = -1))
    """,
    "connections": r"""
        read.table(text = "1 a 2\n3", fill = TRUE); read.csv(textConnection("a,b\n1,2"), row.names = NULL)
        read.csv(text = "a\n1\n2", row.names = c("u", "v")); scan(text = "1 2\n3 NA", quiet = TRUE)
        scan(text = "a,b", what = "", sep = ",", quiet = TRUE); readLines(textConnection(c("a", "b")))
        read.csv(text = "a,b\n1,2\n\n3,4", blank.lines.skip = FALSE)
    """,
    "fields of a model": r"""
        m <- glm(am ~ wt, binomial, mtcars); m$call; m$family; head(m$model, 2); m$family$family; names(m$model)
    """,
    "reshape to wide": r"""
        w <- reshape(Indometh[c(1:2, 12:13, 23), ], v.names = "conc", idvar = "Subject", timevar = "time",
          direction = "wide"); w
        reshape(data.frame(id = c(2, 2, 1), t = c("a", "b", "a"), u = 1:3, v = 4:6), timevar = "t",
          direction = "wide", sep = "_")
    """,
    "reshape to long": r"""
        d <- data.frame(g = c("a", "b"), x.1 = 1:2, y.1 = 3:4, x.2 = 5:6, y.2 = 7:8)
        reshape(d, varying = 2:5, direction = "long")
        reshape(d, list(c(2, 4)), "x", idvar = "g", times = c("pre", "post"), drop = c(3, 5), direction = "long")
        reshape(d, c("x.1", "x.2"), "x", "when", direction = "long", new.row.names = 1:4)
    """,
    "terms": r"""
        m <- lm(mpg ~ wt * factor(am), mtcars); attr(terms(m), "term.labels"); attr(m$terms, "order")
        attr(terms(dist ~ ., data = cars), "term.labels"); attr(y ~ x, "order")
        head(model.matrix(delete.response(terms(m)), mtcars[-1]), 2); all.vars(terms(m))
    """,
    "small helpers": r"""
        ecdf(cars$dist)(c(10, 50, NA)); approx(c(1, 3, 3, 5), c(2, 4, 6, 0), c(0, 2, 4)); rle(c(1, 1, 2, NA, NA))
        sequence(2:3); determinant(diag(2) * 3)$modulus; lag(ts(1:3), -1); attach(cars); x <- "cars"
        detach(x, character.only = TRUE, force = TRUE)
    """,
    "changing cells": r"""
        d <- airquality; d[is.na(d$Solar.R) | d$Day > 30, 1:2]; head(model.matrix(~ wool * tension, warpbreaks))
        d <- data.frame(a = c("1", "?")); d[d == "?"] <- NA; d; d$n[d$a == "1"] <- 2; d; rbind(d, list("z", 3))
    """,
    "preparing columns": r"""
        x <- na.omit(c(1, NA, 3)); sum(x); nrow(na.omit(airquality)); levels(droplevels(iris[1:60, ])$Species)
        head(transform(cars, r = dist / speed), 2); expand.grid(a = 1:2, b = c("u", "v")); colSums(is.na(airquality))
        cut(c(1, 5, 9), c(0, 5, Inf), c("lo", "hi"))
        table(cut(cars$dist, quantile(cars$dist), include.lowest = TRUE))
    """,
    "attributes of bases": r"""
        attr(splines::bs(cars$dist, df = 6), "knots"); attr(splines::ns(cars$dist, 3), "Boundary.knots")
        dim(splines::bs(cars$dist, knots = 30)); attr(scale(cars), "scaled:center")
    """,
    "splines outside a formula": r"""
        library(splines); x <- c(2, 16, 34, 26, 40, 48, 85); bs(x, df = 4); attributes(ns(x, 3)); attr(bs(x), "knots")
        predict(ns(x, 2), c(a = 3, b = 99)); predict(bs(x, degree = 2, knots = 30), 5); bs(x)[1:2, ]; class(ns(x)[, 1])
    """,
    "polynomials outside a formula": r"""
        x <- c(2, 16, 34, 26, 40); (p <- poly(x, 2)); poly(x, 2, raw = TRUE); predict(p, 3:4); head(p, 2)
        poly(3:4, 2, coefs = attr(p, "coefs")); predict(poly(x, 2, raw = TRUE), 3:4); poly(x, 2, simple = TRUE)
    """,
    "polynomials of several variables": r"""
        attributes(poly(cars$speed, cars$dist, degree = 2))[-2]; head(poly(as.matrix(cars), degree = 2), 2)
        P <- poly(cars$speed, 2); coef(lm(dist ~ P, cars)); head(data.frame(P), 2); scale(cars[1:3, ])
    """,
    "bases in a model frame": r"""
        library(splines); m <- lm(dist ~ bs(speed, df = 5), cars); attr(m$model[[2]], "knots")
        d <- model.frame(lm(mpg ~ poly(wt, 2) + scale(hp) + ns(disp), mtcars)); attr(d[, 2], "coefs")
        attr(d[[3]], "scaled:center"); attr(d[[4]], "Boundary.knots"); attr(d[[4]], "knots"); scale(1:2, FALSE)
    """,
    "contrasts that are lost": r"""
        d <- warpbreaks; contrasts(d$tension) <- contr.sum(3); coef(lm(breaks ~ tension, droplevels(d)))
        coef(lm(breaks ~ tension, rbind(d, d))); coef(lm(breaks ~ tension, merge(d, data.frame(wool = "A", k = 1))))
        coef(lm(breaks ~ tension, merge(d, data.frame(tension = c("L", "M", "H"), k = 1))))
    """,
    "valid names keep their spelling": r"""
        read.csv(text = "a b,a.b,a.b
1,2,3"); is.na(read.csv(text = "a
nan
1")$a)
    """,
    "the rows that were left out": r"""
        d <- na.omit(airquality[4:7, 1:2]); attr(d, "na.action"); str(d); str(d[1]); na.omit(c(1, NA, 3))
        na.exclude(cbind(c(1, NA), 2)); attr(na.omit(cars), "na.action"); str(cars[1, ])
    """,
    "columns of several kinds": r"""
        as.matrix(data.frame(x = c(3, 10.5, NA), k = c(1L, 20L, 3L), b = c(TRUE, FALSE, NA), g = "a"))
        aggregate(len ~ supp, ToothGrowth, function(x) c(m = mean(x), s = sd(x)))
        g <- gl(3, 1); attr(g, "contrasts"); contrasts(g) <- contr.sum(3); attr(g, "contrasts"); attr(g, "levels")
    """,
    "summaries of other classes": r"""
        median(as.Date("2020-01-01") + 0:2); sd(Nile); range(time(Nile)); length(co2); Nile[time(Nile) > 1968]
        var(mtcars$mpg, mtcars$wt); IQR(rivers); cumsum(table(mtcars$cyl))
        sort(tapply(mtcars$mpg, mtcars$cyl, mean), decreasing = TRUE); table(mtcars$cyl) / 32
        rev(levels(state.region)); unique(ChickWeight$Diet)
    """,
    "two-way means": r"""
        with(mtcars, tapply(mpg, list(cyl, am), mean))
    """,
    "working with tables": r"""
        d <- data.frame(t = table(a = c(1, 1, 2))); d; as.data.frame(prop.table(table(mtcars$am, mtcars$vs), 1))
        cbind(xtabs(~ am + vs, mtcars), n = 1:2); apply(Titanic, c(1, 4), sum); t <- table(mtcars$cyl); t[order(-t)]
        t[t > 10]; as.vector(t); names(t); t[["4"]]; rbind(t, t); diag(table(1:2, 1:2))
    """,
    "quantiles of infinite values and of dates": r"""
        x <- c(1, 2, 3, 4, Inf); quantile(x); quantile(-x, type = 6); summary(x); median(x); IQR(x); fivenum(x)
        day <- as.Date("2020-01-01") + 0:4; quantile(day, 0.5, type = 1); median(day); pmax(day, day[3])
        median(day - day[1])
    """,
    "factors and missing values as arguments": r"""
        f <- factor(c("u", NA, "v")); sprintf("%s is %d", f, f); is.finite(f); is.unsorted(c(2, NA, 1))
        tabulate(1:2, nbins = 0); exists("pi"); is.unsorted(NULL); nchar(c(10, NA))
        d <- data.frame(`a b` = 1:6, g = 1:2, check.names = FALSE); t.test(`a b` ~ g, d)$data.name
    """,
    "forms of aggregate": r"""
        aggregate(. ~ cyl, mtcars[1:3], mean); aggregate(mtcars["mpg"], mtcars[c("am", "vs")], mean)
        aggregate(mtcars$mpg ~ mtcars$am, FUN = mean); with(mtcars, aggregate(mpg, by = list(am = am), FUN = "sd"))
    """,
}
FILES = Path(__file__).parents[1] / "datasets" / "files"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("topic", SCRIPTS)
def test_the_printout_is_rs(r, capsys, topic):
    fb.run_r(SCRIPTS[topic])
    theirs = r(IN_R.format(json.dumps(SCRIPTS[topic])))
    assert [line.rstrip() for line in capsys.readouterr().out.splitlines()] == [line.rstrip() for line in theirs]


def test_an_encoding_is_named(tmp_path):
    (path := tmp_path / "d.csv").write_bytes("town\nMálaga\n".encode("latin1"))
    with pytest.raises(fb.FormulaBenchError, match="fileEncoding"):
        fb.run_r(f"read.csv('{path.as_posix()}')")
    assert fb.run_r(f"x <- read.csv('{path.as_posix()}', fileEncoding = 'latin1')$town")["x"] == "Málaga"


def test_the_files_of_r_and_stata_give_their_data(tmp_path):
    s = fb.run_r(f"found <- load('{(FILES / 'two.rda').as_posix()}')")
    assert s["found"] == ["trial", "other", "counts"]
    pd.testing.assert_frame_equal(s["other"], fb.read_data(FILES / "two.rda", table="other"))
    groups = pd.Categorical(["b", "a"], ["b", "a"])
    pd.DataFrame({"x": [1.5, 2], "g": groups}).to_stata(path := tmp_path / "d.dta", write_index=False)
    s = fb.run_r(f"d <- foreign::read.dta('{path.as_posix()}'); g <- levels(d$g); o <- is.ordered(d$g); x <- sum(d$x)")
    assert (s["g"], s["o"], s["x"]) == (["b", "a"], False, 3.5)


def test_polynomial_contrasts_from_their_function():
    s = fb.run_r("g <- gl(3, 1); contrasts(g) <- contr.poly; same <- all.equal(c(contrasts(g)), c(contr.poly(3)))")
    assert s["same"] is True


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ('chartr("a-c", "A-C", "abc")', "no range"),
        ("merge(data.frame(a = rep(1, 1e4)), data.frame(a = rep(1, 1e4)))", "limit"),
        ("merge(cars, cars, by = 'sped')", "speed"),
        ("xtabs(~ a + b + c, data.frame(a = 1:1e3, b = 1:1e3, c = 1:1e3))", "limit"),
        ("aggregate(cars, cars$speed, mean)", "must be a list"),
        ("aggregate(Nile, FUN = mean)", "of a series"),
        ("g <- gl(3, 1); contrasts(g) <- contr.sum(4)", "each of the 3 levels"),
        ("g <- gl(3, 1); contrasts(g) <- c(1, 1, 1)", "singular"),
        ("x <- 1:3; contrasts(x) <- 'contr.sum'", "only to factors"),
        ("Nile + AirPassengers", "one frequency"),
        ("str(list(lm(dist ~ speed, cars)))", "names\\(\\) lists"),
        ("optim(1:2, sum, method = 'SANN')", "SANN"),
        ("read.csv(text = 'a\\nx', colClasses = 'numeric')", "other values"),
        ("read.csv(text = 'a\\n1', colClasses = 'POSIXct')", "POSIXct"),
        ("poly(1:2, 3, coefs = attr(poly(1:5, 2), 'coefs'))", "this degree or more"),
        ("predict(poly(1:5, c(2, 1, 5, 3, 3)), cbind(1, 2))", "one variable only"),
        ("as.Date('soon')", "not a date"),
    ],
)
def test_what_cannot_be_done_is_refused(code, words):
    with pytest.raises(fb.FormulaBenchError, match=words):
        fb.run_r(code)
