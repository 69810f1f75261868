"""Random mixed models against live lme4 and lmerTest. See test_differential.py."""

import os

import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from tests.checks import assert_close
from tests.r_session import RError
from tests.test_differential import in_r

CASES = int(os.environ.get("DIFFERENTIAL_CASES", 20))  # of each kind
pytestmark = pytest.mark.filterwarnings("ignore::formulabench.FormulaBenchWarning")
FIXED = ["1", "x", "x + f", "x * f", "f * h", "h + year", "log(u) + h * x", "poly(u, 2) + f", "x + offset(o)"]
RANDOM = [
    "(1 | g)", "(x | g)", "(x || g)", "(0 + x | g)", "(1 | school / g)", "(1 | g) + (1 | item)", "(year | g)",
    "(x | g) + (1 | item)", "(1 | g) + (x | item)", "(f | g)", "(1 | school / g) + (1 | item)", "(1 | g) + (1 | g:f)",
    "(x + u | g)", "(1 | g) + (x | school)", "(1 | g) + (1 | item) + (1 | f)",
]  # fmt: skip
FAMILIES = {
    "poisson": "count",
    "binomial": "yes",
    "binomial('probit')": "cbind(hits, 8 - hits)",
    "binomial('cloglog')": "yes",
    "MASS::negative.binomial(3)": "count",
}
TIGHT = "optimizer='bobyqa', optCtrl=list(rhoend=1e-9, maxfun=1e5)"


def draw(seed):
    """Unbalanced groups and missing values. Each variance is zero three times in ten."""
    rng = np.random.default_rng(seed)
    groups, items = rng.integers(5, 40), rng.integers(3, 15)
    g = np.repeat(np.arange(groups), 1 + rng.poisson(rng.uniform(3, 12) * rng.gamma(2, 0.5, groups)))
    n, school, item = len(g), g % rng.integers(3, 6), rng.integers(items, size=len(g))
    d = pd.DataFrame({"g": g, "school": school, "item": [f"i{i}" for i in item], "x": rng.normal(size=n)})
    d = d.assign(u=rng.uniform(1, 4, n), f=rng.choice(list("abc"), n), h=np.where(g % 2, "p", "q"))
    d = d.assign(year=2000.0 + rng.integers(0, 9, n), o=rng.normal(0, 0.2, n), w=rng.integers(1, 4, n))

    def effects(codes):
        return rng.normal(0, (rng.random() > 0.3) * rng.lognormal(-0.9, 0.7), codes.max() + 1)[codes]

    eta = 0.3 * d.x + 0.4 * (d.f == "b") + effects(g) + effects(school) + effects(item) + effects(g) * d.x / 2
    d["y"], chance = 50 + 10 * (eta + rng.normal(0, rng.lognormal(-0.5, 0.8), n)), 1 / (1 + np.exp(-eta))
    d["count"] = rng.poisson(np.exp(1 + eta.clip(-4, 4)) * rng.gamma(6, 1 / 6, n))
    d["yes"], d["hits"] = rng.binomial(1, chance), rng.binomial(8, chance)
    for column in ("x", "y", "g", "f"):
        d[column] = d[column].mask(rng.random(n) < 0.02)
    terms = f"{rng.choice(FIXED)} + {rng.choice(RANDOM)}"
    weights = {"weights": "w"} if rng.random() < 0.3 else {}
    return rng, d, terms, weights, f"d <- data.frame({', '.join(f'{key} = {in_r(d[key])}' for key in d)}); "


def both(live_r, ours, code):
    """None if R has no fit, or we refuse one whose variances cannot be told from the rest."""
    try:
        theirs = live_r(code)
    except RError:
        return None
    try:
        return ours(), theirs
    except fb.FormulaBenchError as error:
        assert "already give each group" in error.message or "cannot be told from" in error.message, code[-300:]
        return None


def same_optimum(fit, theirs, seed):
    """Our likelihood is never below R's. True where the two are equal."""
    gain = fb.logLik(fit) - theirs[0]
    assert fit.converged and gain > -1e-6, f"seed {seed}: {fit.call}: {gain}"
    return gain < 1e-7 and not fit.unidentified and "tell apart" not in "".join(fit.caveats())


def linear(live_r, seed):
    rng, d, terms, weights, data = draw(seed)
    reml, formula = bool(rng.random() < 0.6), f"y ~ {terms}"
    code = f"""{data}m <- lmerTest::lmer({formula}, d, REML={str(reml).upper()}{", weights=w" * len(weights)},
        control=lme4::lmerControl({TIGHT})); effects <- as.data.frame(lme4::ranef(m))
        list(c(logLik(m)), coef(summary(m)), as.data.frame(lme4::VarCorr(m))$vcov, unname(fitted(m)), effects$condsd,
            lapply(1:3, function(type) as.matrix(anova(m, type=type)[c('DenDF', 'F value')])))"""
    if (found := both(live_r, lambda: fb.lmer(formula, d, REML=reml, **weights), code)) is None:
        return False
    fit, (likelihood, table, variances, fitted, errors, tests) = found
    if not same_optimum(fit, likelihood, seed):
        return False
    ours = fb.summary(fit).coefficients
    assert np.abs((ours["Estimate"] - table["Estimate"]) / table["Std. Error"]).max() < 1e-3, seed
    assert_close(ours["Std. Error"], table["Std. Error"], 1e-3)
    assert np.abs(fb.fitted(fit) - fitted).max() < 1e-3 * fb.sigma(fit), seed
    assert np.allclose(fb.VarCorr(fit)["vcov"], variances, 1e-2, 1e-3 * np.abs(variances).max()), seed
    assert np.allclose(np.sort(fb.ranef(fit).to_frame()["condsd"]), np.sort(errors), 1e-2, 1e-2 * fb.sigma(fit)), seed
    if "(year" not in terms:  # where R's differences lose the digits of the degrees of freedom
        assert_close(ours["df"], table["df"], 1e-2)
        for type, theirs in enumerate(tests if len(ours) > 1 else (), 1):
            assert_close(fb.anova(fit, type=type)[["DenDF", "F value"]].to_numpy(), theirs.to_numpy(), 1e-2)
    return True


def generalized(live_r, seed):
    rng, d, terms, weights, data = draw(seed)
    family = str(rng.choice(list(FAMILIES)))
    formula = f"{FAMILIES[family]} ~ {terms}".replace("year", "I(year - 2004)")  # R's errors need that
    weights = {} if FAMILIES[family] == "yes" else weights
    code = f"""{data}m <- lme4::glmer({formula}, d, {family}{", weights=w" * len(weights)},
        control=lme4::glmerControl({TIGHT}, tolPwrss=1e-13)); list(c(logLik(m)), coef(summary(m)), unname(fitted(m)))"""
    if (found := both(live_r, lambda: fb.glmer(formula, d, family.removeprefix("MASS::"), **weights), code)) is None:
        return False
    fit, (likelihood, table, fitted) = found
    if not same_optimum(fit, likelihood, seed):
        return False
    ours = fb.summary(fit).coefficients
    assert np.abs((ours["Estimate"] - table["Estimate"]) / table["Std. Error"]).max() < 1e-3, seed
    assert_close(fb.fitted(fit).to_numpy(), fitted, 2e-3)
    if not fb.isSingular(fit):  # where R leaves out the errors of the variances
        assert_close(ours["Std. Error"], table["Std. Error"], 1e-2)
    return True


@pytest.mark.parametrize("first", range(0, CASES, 20))
@pytest.mark.parametrize("compare", [linear, generalized])
def test_our_likelihood_is_never_below_lme4s_and_equal_optima_agree(live_r, compare, first):
    assert sum(compare(live_r, seed) for seed in range(first, first + 20)) >= 8
