"""Densities, probabilities, quantiles and draws are R's. A sum of many draws shows that the stream stays in step."""

import json

import pytest

import formulabench as fb
from tests.paste.test_language import IN_R

SCRIPTS = {
    "draws inside a formula": """
        set.seed(3); x <- rnorm(20); noisy <- function(x) x + rnorm(length(x))
        round(coef(lm(I(2 * x + rnorm(20)) ~ x)), 6)
        round(coef(lm(noisy(x) ~ x)), 6); round(unname(coef(lm(rnorm(20) ~ I(x + rnorm(20)) + I(x^2 + rnorm(20))))), 6)
        d <- data.frame(x); round(coef(lm(noisy(x) ~ x, d)), 6); round(unname(coef(lm(x ~ noisy(x), d))), 6)
        runif(1); lag(1:3)[1]
    """,
    "exponential draws": r"""
        set.seed(1); sum(rexp(5000, 2)); rexp(3); runif(1)
    """,
    "gamma draws": r"""
        set.seed(1); for (a in c(0.1, 0.9, 1, 2.5, 8, 40, 5000)) print(sum(rgamma(4000, a, 2)))
        rgamma(2, 2, scale = 3)
    """,
    "Poisson draws": r"""
        set.seed(2); for (m in c(0, 0.3, 9.9, 10, 14.5, 100, 1e6)) print(sum(rpois(4000, m))); rpois(4, c(1, 50))
        runif(1)
    """,
    "binomial draws": r"""
        set.seed(3)
        for (n in c(1, 10, 70, 200, 5000, 1e7)) print(c(sum(rbinom(3000, n, 0.45)), sum(rbinom(500, n, 0.9)) %% 1e5))
    """,
    "certain draws use no number": r"""
        set.seed(3); rbinom(6, 1, c(0, 1, 0.5)); rbinom(2, 0, 0.5); class(rbinom(1, 1, 0.5)); rbinom(0, 1, 0.5)
        runif(1)
    """,
    "beta draws": r"""
        set.seed(4); for (a in c(0.2, 1, 3)) for (b in c(0.2, 1, 3, 20)) print(sum(rbeta(1000, a, b)))
    """,
    "beta draws with tiny shapes": r"""
        set.seed(4); sum(rbeta(3000, runif(3000) / 100, c(0.001, 0.5, 3))); runif(1)
    """,
    "draws built on the normal and gamma": r"""
        set.seed(5); rt(3, 4); rt(1, Inf); rchisq(3, 2); rchisq(3, 2, ncp = 3); rf(3, 2, 9); rlnorm(2, 1, 2)
        rlogis(2)
    """,
    "draws by inversion and mixture": r"""
        set.seed(6); rcauchy(2, 1); rweibull(2, 2, 3); rgeom(5, 0.1); rnbinom(5, 3, 0.2)
        rnbinom(5, size = 2, mu = 30)
    """,
    "multinomial draws": r"""
        set.seed(7); rmultinom(3, 100, c(a = 1, b = 0, c = 2, d = 3)); runif(1); rexp(c(5, 5))
    """,
    "multivariate normal draws": r"""
        set.seed(8); MASS::mvrnorm(3, c(a = 0, b = 1), matrix(c(2, 1, 1, 3), 2)); MASS::mvrnorm(1, 1:3, diag(3))
    """,
    "the normal": r"""
        dnorm(c(a = 0, b = 1), 1, 2); dnorm(40, log = TRUE); pnorm(-40, log.p = TRUE); qnorm(-2, log.p = TRUE)
        qnorm(c(0, 1, 2))
    """,
    "t and chi-square": r"""
        dt(1, 3); pt(2, 5, ncp = 1); qt(0.975, c(1, 10, Inf)); pchisq(3, 2, 1, FALSE)
        qchisq(0.05, 3, lower.tail = FALSE)
    """,
    "F and the studentized range": r"""
        df(1, 2, 3); pf(3, 2, 10, 4); qf(0.95, 3, c(9, Inf)); pf(2, 3, Inf); dchisq(0:1, 2); ptukey(3.5, 3, 12)
        round(qtukey(0.95, 3, 12), 3)
    """,
    "binomial and Poisson": r"""
        dbinom(0:3, 3, 0.2); pbinom(1.5, 3, 0.2); qbinom(c(0, 0.5, 1), 10, 0.5); dpois(0:2, 0); ppois(2, 3, FALSE)
        qpois(c(0, 0.9, 1), 4)
    """,
    "other counts": r"""
        dgeom(0:1, 0.2); qgeom(0.9, 0.2); dnbinom(2, 3, mu = 4); pnbinom(2, 3, 0.5); dhyper(1, 5, 4, 3)
        phyper(1, 5, 4, 3); qhyper(0.5, 5, 4, 3)
    """,
    "other continuous distributions": r"""
        dexp(1, 2); qgamma(0.5, 2, scale = 3); pgamma(1, 2, 3); dbeta(0.3, 2, 3); plnorm(2, 1, 2); qweibull(0.3, 2, 3)
        dunif(0:3, 1, 3)
    """,
    "shapes and tails": r"""
        plogis(1, 2, 3); qlogis(0.2); dlogis(0); pcauchy(1); dnorm(matrix(1:4, 2)); pnorm(NA)
        qbinom(0.3, 9, 0.4, FALSE)
    """,
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("topic", SCRIPTS)
def test_the_printout_is_rs(r, capsys, topic):
    fb.run_r(SCRIPTS[topic])
    theirs = r(IN_R.format(json.dumps(SCRIPTS[topic])))
    assert [line.rstrip() for line in capsys.readouterr().out.splitlines()] == [line.rstrip() for line in theirs]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("rhyper(1, 5, 5, 3)", "would not be R's"),
        ("rpois(2, c(1, NA))", "missing, or outside"),
        ("rbinom(1, 2.5, 0.5)", "missing, or outside"),
        ("rgamma(1, -1)", "missing, or outside"),
        ("rexp(1e9)", "limit"),
        ("rt(1, 3, ncp = 1)", "'ncp' is not supported"),
        ("dgamma(1, 2, rate = 2, scale = 2)", "not both"),
        ("pchisq(1, 0)", "0 degrees of freedom"),
        ("pt(1)", "parameter is missing"),
        ("pnorm(1, sd = 0)", "without any spread"),
        ("pchisq(5000, 1, lower.tail = FALSE, log.p = TRUE)", "below 1e-308"),
        ("ptukey(1:1000, 3, 10)", "limit"),
    ],
)
def test_what_would_differ_is_refused(code, words):
    with pytest.raises(fb.FormulaBenchError, match=words):
        fb.run_r(code)


def test_a_skipped_draw_leaves_later_draws_stale():
    s = fb.run_r("set.seed(1); a <- rhyper(1, 5, 5, 3); b <- rpois(1, 2); set.seed(1); c <- rpois(1, 2)", skip=True)
    assert dict(s) == {"c": 1}


@pytest.mark.parametrize("prob", ["0.5", "c(0.2, 0.9)", "runif(500)", "c(0, 0.3, 1)", "1 - 1e-12"])
def test_single_trials_at_once_are_those_drawn_one_by_one(prob):
    at_once, singly = (
        fb.run_r(f"set.seed(1); p <- {prob}; y <- rbinom(500, {size}, p); u <- runif(1)") for size in ("1", "c(1, 1)")
    )
    assert at_once["y"].tolist() == singly["y"].tolist()
    assert at_once["u"] == singly["u"]
