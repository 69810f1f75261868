"""Random models of the other kinds, and their means and effects, against live R. See test_differential.py."""

import os

import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from tests.checks import assert_close
from tests.r_session import RError
from tests.test_differential import in_r, random_data

CASES = int(os.environ.get("DIFFERENTIAL_CASES", 20))  # of each kind
pytestmark = pytest.mark.filterwarnings("ignore::formulabench.FormulaBenchWarning")
TERMS = ["x", "z", "f", "g", "o", "t", "big", "tiny", "log(u)", "poly(u, 2)", "factor(k)", "x:g", "f * g", "t * z"]
LINKS = ["logit", "probit", "cloglog", "cauchit"]
COUNTS = {"dist": ["poisson", "negbin", "geometric"], "link": LINKS}
KINDS = {  # R's package, the response, and the choices of options
    "polr": ("MASS", "grade", {"method": ["logistic", "probit", "loglog", "cloglog"]}),
    "multinom": ("nnet", "grade", {}),
    "zeroinfl": ("pscl", "visits", COUNTS),
    "hurdle": ("pscl", "visits", COUNTS),
    "betareg": ("betareg", "share", {"link": [*LINKS, "loglog"]}),
    "logistf": ("logistf", "yes", {}),
}


def draw(seed):
    rng = np.random.default_rng(seed)
    d = random_data(rng)
    latent = (d.x - d.z).fillna(0) / 2 + rng.logistic(size=len(d))
    d["grade"] = pd.cut(latent, [-99, -1, 0.3, 2.5, 99], labels=list("pqrs")).cat.remove_unused_categories()
    d["visits"] = rng.poisson(d.amount) * (rng.random(len(d)) < 0.7)
    d["share"] = rng.beta(d.amount, 3).clip(1e-4, 1 - 1e-4)
    return rng, d, f"d <- droplevels(data.frame({', '.join(f'{key} = {in_r(d[key])}' for key in d)})); "


def terms(rng, most, choices=TERMS):
    return " + ".join(rng.choice(choices, rng.integers(1, most + 1), replace=False))


def against_r(live_r, kind, seed):
    """True if R has a fit to set ours against."""
    (rng, d, data), (package, response, choices) = draw(seed), KINDS[kind]
    formula = f"{response} ~ {terms(rng, 4)}"
    formula += f" | {terms(rng, 2)}" if package in ("pscl", "betareg") and rng.random() < 0.7 else ""
    options = {name: str(rng.choice(each)) for name, each in choices.items()}
    weights = {"weights": "w"} if rng.random() < 0.3 else {}
    given = "".join([*(f", {key}='{x}'" for key, x in options.items()), ", weights=w" * len(weights)])
    fit = fb.fit_model(formula, d, kind, **options, **weights)
    question = "list(unname(coef(m)), m$conv)" if kind == "logistf" else "c(logLik(m))"
    try:
        theirs = live_r(
            f"{data}capture.output(m <- suppressWarnings({package}::{kind}({formula}, d{given}))); {question}"
        )
    except RError:
        return False
    call = f"seed {seed}: {fit.call}"
    if kind == "logistf":
        if fit.parameters.aliased.any() or not np.isfinite(theirs[0]).all():
            return False
        theirs = fit._objective()(np.linalg.solve(fit._basis.factor, theirs[0])).value
        assert fit.converged and fit._best.point.value >= theirs - 1e-7, call
    elif np.isfinite(theirs[0]):
        assert fit.log_likelihood >= theirs[0] - 1e-6 * abs(theirs[0]), call
    return True


@pytest.mark.parametrize("first", range(0, CASES, 20))
@pytest.mark.parametrize("kind", KINDS)
def test_our_likelihood_is_never_below_rs(live_r, kind, first):
    assert sum(against_r(live_r, kind, seed) for seed in range(first, first + 20)) >= 6


@pytest.mark.parametrize("seed", [172, 183, 350, 353])
def test_a_steep_zero_part_is_found(live_r, seed):
    assert against_r(live_r, "zeroinfl", seed)


@pytest.mark.parametrize("seed", range(CASES))
def test_means_contrasts_and_effects_are_rs(live_r, seed):
    rng, d, data = draw(seed)
    response, family = [("y", "gaussian"), ("count", "poisson"), ("cbind(hits, 9 - hits)", "binomial")][seed % 3]
    others = terms(rng, 3, ["z", "o", "t", "log(u)", "factor(k)", "x:g", "I(x^2)", "t * z", "g:t + t"])
    fit = fb.glm(formula := f"{response} ~ g + x + {others}", d.dropna(), family)
    weights = str(rng.choice(["equal", "proportional", "outer"]))
    theirs = live_r(f"""{data}d <- na.omit(d); m <- glm({formula}, {family}, d)
        e <- suppressMessages(emmeans::emmeans(m, ~ g, weights='{weights}', type='response', data=d))
        s <- suppressWarnings(marginaleffects::avg_slopes(m, variables='x', newdata=d, eps=1e-3, numderiv='richardson'))
        list(unname(as.matrix(summary(e)[2:3])), summary(pairs(e))$p.value, c(s$estimate, s$std.error))""")
    means = fb.emmeans(fit, "g", weights=weights, type="response")
    assert_close(means.iloc[:, 1:3].to_numpy(), theirs[0], 1e-6)
    assert_close(fb.pairs(means)["p.value"].to_numpy(), theirs[1], 1e-4)
    assert_close(fb.avg_slopes(fit, "x")[["estimate", "std.error"]].to_numpy()[0], theirs[2], 1e-4)
