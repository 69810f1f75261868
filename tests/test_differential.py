"""Random formulas, data and families against live R. DIFFERENTIAL_CASES=5000 runs a long round."""

import json
import os
import warnings

import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from formulabench.engine import blocks
from tests.checks import assert_close
from tests.engine.test_routes import ARRANGEMENTS
from tests.r_session import RError

CASES = int(os.environ.get("DIFFERENTIAL_CASES", 300))
NUMERIC = [
    *("x", "z", "u", "k", "big", "tiny", "x", "z", "log(u)", "sqrt(u)", "I(x^2)", "I(x * z)", "I(2 * x)", "scale(z)"),
    *("poly(u, 2)", "poly(x, 3, raw = TRUE)", "polym(u, k, degree = 2)", "ns(x, 3)", "bs(z, df = 4)", "pmax(x, 0)"),
    *("bs(u, degree = 1, knots = 2)", "ifelse(x > 0, z, 0)", "as.numeric(o)", "cbind(x, u^2)", "I(u - mean(u))"),
]
FACTORS = [
    *(
        "f",
        "g",
        "o",
        "t",
        "f",
        "g",
        "factor(k)",
        "cut(u, 3)",
        "I(x > 0)",
        "interaction(g, t)",
        "C(factor(f), contr.sum)",
    ),
    *('relevel(f, ref = "b")', "C(o, helmert)", "ordered(g)", "I(x > 0 | t)", "cut(x, c(-Inf, 0, Inf))"),
]
RESPONSES = {
    None: ["y", "log(amount)", "y/u", "yes"],
    "gaussian": ["y"],
    'gaussian("log")': ["amount"],
    "binomial": ["yes", "cbind(hits, 9 - hits)", "I(y > 1)", "factor(yes)"],
    'binomial("probit")': ["yes", "cbind(hits, 9 - hits)"],
    'binomial("cloglog")': ["cbind(hits, 9 - hits)"],
    "quasibinomial": ["hits/9"],
    "poisson": ["count"],
    "quasipoisson": ["count"],
    'Gamma("log")': ["amount"],
    "Gamma": ["amount"],
    'inverse.gaussian("log")': ["amount"],
    "negative.binomial(3)": ["count"],
    'quasi("log", "mu^2")': ["amount"],
}
QUESTIONS = """
library(MASS); library(splines); d <- data.frame({columns})
# R discards the contrasts that were asked for once a level goes unused; we keep them.
m <- withCallingHandlers({call}, warning = function(w) if (grepl("contrasts dropped", w$message)) stop(w$message))
p <- m$rank; scaled <- qr.R(m$qr)[seq_len(p), seq_len(p), drop = FALSE]
list(coef = coef(m), se = unname(sqrt(diag(vcov(m)))), deviance = deviance(m), df = df.residual(m), aic = AIC(m),
     fitted = unname(fitted(m)), converged = !isFALSE(m$converged), null = m$null.deviance, iter = m$iter,
     r2 = summary(m)$r.squared, anova = if (is.null(m$family)) anova(m),
     condition = if (p) kappa(sweep(scaled, 2, sqrt(colSums(scaled^2)), "/"), exact = TRUE) else 1)
"""


def random_data(rng):
    n = int(rng.integers(60, 260))
    x, z = rng.normal(size=(2, n))
    signal = 0.4 * x - 0.3 * z
    d = pd.DataFrame({"x": x, "z": z, "u": rng.uniform(0.5, 5, n), "k": rng.integers(1, 5, n).astype(float)})
    d["big"], d["tiny"] = 10.0 ** rng.integers(3, 9) * (50 + rng.normal(size=n)), 1e-7 * rng.normal(size=n)
    d["f"] = pd.Categorical(
        rng.choice(["c", "a", "b", "D"], n, p=[0.4, 0.3, 0.25, 0.05]), ["c", "a", "b", "D", "unused"]
    )
    d["g"] = rng.choice(["north", "South", "_east"], n)
    d["o"] = pd.Categorical(rng.choice(["lo", "mid", "hi"], n), ["lo", "mid", "hi"], ordered=True)
    d["t"], d["w"] = rng.random(n) < 0.5, rng.integers(1, 4, n)
    d["y"], d["amount"] = 1 + signal + rng.normal(size=n), rng.gamma(8, np.exp(1 + signal / 2) / 8)
    d["count"], chance = rng.poisson(np.exp(1.2 + signal)), 1 / (1 + np.exp(-signal))
    d["yes"], d["hits"] = rng.random(n) < chance, rng.binomial(9, chance)
    if rng.random() < 0.3:  # an empty cell
        d.loc[(d.f == "a") & (d.g == "north"), "g"] = "South"
    for name in rng.choice(["x", "z", "f", "g", "y", "big"], rng.integers(0, 3)):
        d[name] = d[name].mask(rng.random(n) < 0.06)
    return d


def random_terms(rng, depth):
    if depth == 0 or rng.random() < 0.25:
        return str(rng.choice(NUMERIC if rng.random() < 0.55 else FACTORS))
    left, right = random_terms(rng, depth - 1), random_terms(rng, depth - 1)
    forms = ["{} + {}"] * 6 + ["{} * {}", "{}:{}", "({}):({})", "({})/({})", "{} + {} %in% g", "({} + {})^2", "{} - {}"]
    return str(rng.choice(forms)).format(left, right)


def random_model(rng):
    family = None if rng.random() < 0.45 else str(rng.choice(list(RESPONSES)[1:]))
    ending = rng.choice(["", " - 1", " + 0", " + offset(u/10)"], p=[0.75, 0.08, 0.07, 0.1])
    formula = f"{rng.choice(RESPONSES[family])} ~ {random_terms(rng, 2)}{ending}"
    choices = {
        "weights": ["w", "u", "w - 1"][: 2 if family else 3],
        "subset": ["u < 4.5", "-(1:7)", "c(1:50, 1:20)", 'g != "north"'],
    }
    options = {name: str(rng.choice(texts)) for name, texts in choices.items() if rng.random() < 0.25}
    return formula, {**options, **({"family": family} if family else {})}


def in_r(column):
    if column.dtype.kind in "fib":
        return "c({})".format(", ".join("NA" if v != v else str(v).upper() for v in column.tolist()))
    text = "c({})".format(", ".join("NA" if pd.isna(v) else json.dumps(v) for v in column))
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return text
    return f"factor({text}, {in_r(pd.Series(column.cat.categories))}, ordered = {str(column.cat.ordered).upper()})"


def compare_with_r(live_r, seed):
    """True if the answers were compared, and False if R has none that rounding does not decide."""
    rng = np.random.default_rng(seed)
    d, (formula, options) = random_data(rng), random_model(rng)
    name = "glm" if "family" in options else "lm"
    call = f"{name}({formula}, data = d{''.join(f', {key} = {value}' for key, value in options.items())})"
    try:
        ours = getattr(fb, name)(formula, d, **options)
    except fb.FormulaBenchError as error:
        ours = error
    try:
        theirs = live_r(QUESTIONS.format(columns=", ".join(f"{key} = {in_r(d[key])}" for key in d), call=call))
    except RError:
        return False
    if not theirs["converged"][0] or theirs["condition"][0] > 1e6 or theirs["deviance"][0] < 1e-12:
        return False
    ran_away = (
        theirs["null"] is not None and "(Intercept)" in theirs["coef"] and theirs["deviance"] > 1.01 * theirs["null"]
    )
    if ran_away or (np.abs(theirs["coef"]) > 1e13).any():  # the second is a column of rounding errors
        return False
    try:
        assert isinstance(ours, fb.Fit), ours
        agree(ours, theirs)
    except AssertionError as error:
        raise AssertionError(f"seed {seed}: {call}: {error}") from None
    return True


def agree(fit, theirs):
    assert fit.df_residual == theirs["df"][0]
    assert_close(fit.deviance, theirs["deviance"], 1e-7)
    assert_close(fb.fitted(fit), theirs["fitted"], 1e-5)
    assert_close(fb.AIC(fit), theirs["aic"], 1e-7)
    if not len(theirs["coef"]):
        return
    assert list(fb.coef(fit).index) == list(theirs["coef"].index)
    assert_close(fit.standard_errors / theirs["se"], theirs["se"] / theirs["se"], 1e-6)
    assert np.nanmax(np.abs(fb.coef(fit) - theirs["coef"]) / theirs["se"]) < 1e-6
    if fit.kind == "lm":
        assert_close(fb.summary(fit).r_squared, theirs["r2"], 1e-7)
        assert_close(fb.anova(fit), theirs["anova"], 1e-5)
    else:
        assert fit.iter == theirs["iter"][0]
        assert_close(fit.null_deviance, theirs["null"], 1e-7)


@pytest.mark.parametrize("arrangement", [None, "cells", "codes"])  # the last two are those of large data
@pytest.mark.parametrize("first", range(0, CASES, 50))
def test_random_models_agree_with_r(live_r, monkeypatch, first, arrangement):
    for name, value in ARRANGEMENTS.get(arrangement, {}).items():
        monkeypatch.setattr(blocks, name, value)
    with warnings.catch_warnings(action="ignore", category=fb.FormulaBenchWarning):
        compared = sum(compare_with_r(live_r, seed) for seed in range(first, first + 50))
    assert compared >= 35
