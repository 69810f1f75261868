"""A model finds its variables where R finds them: when it is fitted, updated, searched from and applied to new rows."""

import gc
import json

import pytest

import formulabench as fb
from formulabench.paste.script import run_in
from formulabench.paste.session import Session

FIT = "d <- mtcars; m <- lm(mpg ~ wt, d);"
LOCAL = "f <- function(d) { w <- d$wt; lm(mpg ~ hp, d, weights = w) }; w <- mtcars$drat; m <- f(mtcars);"
PASSED = "a <- transform(airquality, g = ifelse(Day > 2, c('p', 'q')[Day %% 2 + 1], NA)); a$g[5] <- 'r';"
# The last value of each is a vector of numbers.
CASES = {
    "step on a changed column": f"{FIT} d$hp <- log(d$hp); coef(step(m, ~ . + hp, trace = 0))",
    "step on a new column": f"{FIT} d$z <- d$hp^2; coef(step(m, list(upper = ~ . + z), trace = 0))",
    "step on a variable": f"{FIT} z <- d$hp; s <- step(m, ~ . + z, trace = 0); coef(update(s, . ~ . + am))",
    "step without data": "y <- mtcars$mpg; m <- lm(y ~ 1); x <- mtcars$wt; coef(step(m, ~ x, trace = 0))",
    "step in a function": "f <- function(e) step(lm(mpg ~ wt + drat, e[-1, ]), trace = 0); coef(f(mtcars))",
    "add1": f"{FIT} d$hp <- log(d$hp); d$z <- d$qsec; c(add1(m, ~ . + hp + z)$RSS, add1(m, 'hp')$RSS)",
    "clusters": "d <- mtcars; d$g <- d$cyl; m <- lm(mpg ~ wt, d); d$g <- d$carb; c(sandwich::vcovCL(m, ~g))",
    "variance": f"{FIT} d$hp <- log(d$hp); car::ncvTest(m, ~ hp)$p",
    "weights": "f <- function(o, d, w) lm(o, d, weights = w); w <- mtcars$hp; coef(f(mpg ~ wt, mtcars, mtcars$qsec))",
    "subset": "f <- function(o, k) lm(o, mtcars, subset = k); k <- 1:20; coef(f(mpg ~ wt, 5:32))",
    "text": "x <- mtcars$wt; f <- function(x) lm('mpg ~ x', mtcars); coef(f(mtcars$hp))",
    "update in a function": f"{FIT} x <- d$hp; f <- function(x) update(m, . ~ x); coef(f(d$qsec))",
    "update of a function's model": f"{LOCAL} coef(update(m, . ~ . + qsec, data = mtcars))",
    "the same formula again": f"{LOCAL} coef(update(m, data = mtcars))",
    "a later local": """x <- mtcars$wt
        f <- function() { m <- lm(mpg ~ 1, mtcars); x <- mtcars$hp; update(m, ~ x) }; coef(f())""",
    "a spare local": "x <- mtcars$wt; f <- function() { x <- mtcars$hp; lm(mpg ~ 1, mtcars) }; coef(update(f(), ~ x))",
    "the dot again": "d <- mtcars[, 1:4]; m <- lm(mpg ~ ., d); d$z <- mtcars$wt; coef(update(m, data = d))",
    "unused data": "a <- mtcars; coef(update(lm(a$mpg ~ a$wt), data = mtcars[1:10, ]))",
    "two frames": "a <- b <- mtcars; b$wt <- b$qsec; coef(lm(a$mpg ~ a$wt * b$wt))",
    "names of rows": "coef(lm(mpg ~ wt, mtcars, subset = rownames(mtcars)[3:12]))",
    "a new matrix": "X <- as.matrix(mtcars[, 5:6]); y <- mtcars$mpg; predict(lm(y ~ X), list(X = X[2:4, ]))",
    "a matrix column": "X <- as.matrix(mtcars[, 5:6]); predict(lm(mtcars$mpg ~ X), data.frame(X = I(X[32:1, ])))",
    "get": "v <- 'wt'; predict(lm(mpg ~ get(v), mtcars), mtcars[3:4, ])",
    "jitter": "set.seed(1); predict(lm(mpg ~ jitter(wt), mtcars), mtcars[3:6, ])",
    "environment<-": "o <- mpg ~ x; environment(o) <- list2env(list(x = mtcars$hp)); coef(lm(o, mtcars))",
    "a passed frame": f"""{PASSED}
        x <- model.matrix(Temp ~ Ozone + g, model.frame(~ ., a, na.action = na.pass)); c(x[1:7, ])""",
    "the option to pass": """old <- options(na.action = 'na.pass'); x <- model.matrix(Ozone ~ ., airquality)
        n <- nrow(model.frame(Ozone ~ Wind, airquality)); b <- coef(lm(dist ~ speed, cars)); options(old)
        c(dim(x), colSums(is.na(x)), n, b)""",
    "no names": "c(model.matrix(~ gl(2, 2)), model.matrix(~ 0 + factor(1:3)))",
    "fields that lm lacks": f"{FIT} c(is.null(m$family), is.null(m$aic), is.null(m$r.squared), m$df, length(m)) + 0",
    "fields by place": f"{FIT} s <- summary(m); c(m[[1]], s[[4]], unlist(s[c('r.squared', 'sigma')]), unlist(s[8:9]))",
    "the order of fields": """m <- lm(Ozone ~ factor(Month), airquality, weights = Wind)
        c(match(c('rank', 'weights', 'na.action', 'model'), names(m)), match('sigma', names(summary(m))))""",
    "more fields": "m <- lm(Ozone ~ Wind + factor(Month), airquality); c(m$assign, m$na.action, qr.R(m$qr))",
    "a name with a space": "d <- cars; names(d)[2] <- 'my y'; coef(lm(reformulate('speed', 'my y'), d))",
    "coeftest": f"{FIT} coef(lmtest::coeftest(m))['wt']",
    "lm.fit": "f <- lm.fit(cbind(1, cars$speed), cars$dist); c(coef(f)['x2'], f$residuals[1:2], f$df.residual)",
    "infinite quantiles": """d <- data.frame(x = c(1:4, Inf), y = c(2, 1, 5, 3, 4))
        c(coef(lm(y ~ I(x > quantile(x, .75)), d)), coef(lm(y ~ I(x > median(x) - IQR(x)), d)),
          mean(c(1, 2, Inf), trim = .4))""",
    "regexpr": "x <- c('ab', NA, 'c'); c(m <- regexpr('b', x), gregexpr('b', x)[[2]], length(regmatches(x, m)))",
    "round": "c(round(pi * 100, -1:2), round(c(1.25, 2.349), 1:2), zapsmall(c(1, 1e-20)))",
    "cov": """d <- mtcars[, 1:3]
        c(cov(d, method = 'spearman'), cov(d, method = 'kendall'), cor(d, use = 'all.obs'), var(d, use = 'all'))""",
    "integers": "sapply(read.csv(text = 'a,b,c\\n1.0,1,1e2\\nNA,,NA'), is.integer) + 0",
    "filter": """c(stats::filter(1:9, 1:3), stats::filter(1:9, 1:4),
        stats::filter(1:9, 1:2, sides = 1, circular = TRUE),
        stats::filter(1:5, c(.5, .2), 'recursive', init = 1:2), tsp(stats::filter(AirPassengers, 1)))""",
    "RNGkind": """set.seed(1); RNGkind('Mersenne-Twister'); a <- runif(1); set.seed(4); RNGversion('4.0.0')
        b <- runif(1); RNGkind(sample.kind = 'Rejection'); c(a, b, runif(1))""",
    "mvrnorm": "set.seed(2); c(MASS::mvrnorm(9, 1:3, cov(mtcars[, 1:3]), empirical = TRUE))",
    "augment": "as.numeric(broom::augment(lm(Ozone ~ Wind, airquality))$.rownames[1:9])",
    "a far date": "x <- as.Date('2020-01-01') + c(1e9, NA); c(as.numeric(x), as.character(x) == '2739927-01-04')",
}  # fmt: skip


@pytest.mark.parametrize("topic", CASES)
def test_the_numbers_are_rs(r, topic):
    theirs = r(
        f"""local({{ before <- ls(globalenv())
        on.exit(rm(list = setdiff(ls(globalenv()), before), envir = globalenv()))
        x <- as.numeric(eval(parse(text = {json.dumps(CASES[topic])}), globalenv())); ifelse(is.na(x), -99, x) }})"""
    )
    ours = fb.run_r(f"found <- as.numeric({{ {CASES[topic]} }}); found <- as.list(ifelse(is.na(found), -99, found))")
    assert ours["found"] == pytest.approx(list(theirs))


@pytest.mark.parametrize(
    ("script", "why"),
    [
        (f"{FIT} d$wt <- log(d$wt); step(m, ~ . + hp)", "changed since"),
        (f"{FIT} d <- d[1:20, ]; add1(m, ~ . + hp)", "changed since"),
        ("m <- lm(mpg ~ wt + hp, mtcars[sample(32, 20), ]); step(m)", "draw again"),
        ("a <- b <- mtcars; b$wt <- b$qsec; predict(lm(a$mpg ~ a$wt + b$wt), mtcars)", "for the fitted rows"),
        ("b <- data.frame(wt = mtcars$qsec); predict(lm(mpg ~ wt + b$wt, mtcars), mtcars)", "for the fitted rows"),
        ("f <- function() { g <- function(x) x^2; lm(mpg ~ g(wt), mtcars) }; g <- log; update(f(), ~ . + hp)", "kept"),
        ("options(na.action = 'na.pass'); lm(Ozone ~ Wind, airquality)", "missing"),
        ("options(na.action = 'na.fail'); model.matrix(~ Ozone, airquality)", "missing"),
        ("cor(airquality, use = 'all.obs')", "missing"),
        ("glm(am ~ wt, binomial, mtcars)[[3]]", "no numbers"),
    ],
)
def test_what_would_be_mixed_up_is_refused(script, why):
    with pytest.raises(fb.FormulaBenchError, match=why):
        fb.run_r(script)


def test_names_that_r_would_not_find_come_from_the_caller():
    s = fb.run_r("f <- function(o, w) lm(o, cars, weights = w); b <- coef(f(dist ~ speed, cars$speed))")
    assert s["b"].tolist() == pytest.approx(fb.coef(fb.lm("dist ~ speed", fb.data("cars"), weights="speed")).tolist())


def test_the_models_of_a_simulation_are_freed():
    code = (
        "f <- function(n) { x <- 1:n; y <- x^2; m <- lm(y ~ x); m <- update(m, ~ . - 1); coef(m) }; b <- sapply(5:9, f)"
    )
    run_in(session := Session(), code, None, False)
    gc.collect()
    assert not session.calls
