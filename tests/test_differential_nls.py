"""Random curves and data against live R's nls. DIFFERENTIAL_CASES=500 runs a long round."""

import os
import warnings

import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from tests.checks import assert_close
from tests.r_session import RError
from tests.test_differential import in_r

CASES = int(os.environ.get("DIFFERENTIAL_CASES", 50))
CURVES = {  # to their true parameters, from the units of x and of y
    "SSlogis(x, Asym, xmid, scal)": lambda x, y: {"Asym": 10 * y, "xmid": 5 * x, "scal": x},
    "SSfpl(x, A, B, xmid, scal)": lambda x, y: {"A": 12 * y, "B": 2 * y, "xmid": 5 * x, "scal": x},
    "SSgompertz(x, Asym, b2, b3)": lambda x, y: {"Asym": 10 * y, "b2": 4, "b3": 0.6 ** (1 / x)},
    "SSasymp(x, Asym, R0, lrc)": lambda x, y: {"Asym": 10 * y, "R0": y, "lrc": np.log(0.4 / x)},
    "SSmicmen(x, Vm, K)": lambda x, y: {"Vm": 10 * y, "K": 2 * x},
    "a * exp(-b * x) + c": lambda x, y: {"a": 8 * y, "b": 0.4 / x, "c": 2 * y},
    "a * x^b": lambda x, y: {"a": 3 * y / x**0.5, "b": 0.5},
    "(a + d * (g == 'north')) * x / (K + x)": lambda x, y: {"a": 8 * y, "d": 3 * y, "K": 2 * x},
    "a[g] / (1 + exp(b * (log(x) - e)))": lambda x, y: {"a": [8 * y, 10 * y, 12 * y], "b": 3, "e": np.log(4 * x)},
    "a + b * atan(x / s)": lambda x, y: {"a": y, "b": 6 * y, "s": 2 * x},
}
QUESTIONS = """
d <- data.frame({columns})
m <- suppressWarnings({call})
list(coef = coef(m), se = unname(sqrt(diag(vcov(m)))), df = df.residual(m), loglik = c(logLik(m)))
"""


def r_list(values):
    return "list({})".format(", ".join(f"{name} = {in_r(pd.Series(x, dtype=float))}" for name, x in values.items()))


def random_model(live_r, rng, right):
    n, badly = int(rng.integers(15, 200)), rng.random() < 0.5
    x_unit = 10.0 ** rng.integers(-1 if "gompertz" in right else -5, 6) if badly else 1.0
    y_unit = 10.0 ** rng.integers(-6, 9) if badly else 1.0
    truth = CURVES[right](x_unit * rng.uniform(0.7, 1.3), y_unit * rng.choice([1, 1, -1]))
    d = pd.DataFrame({"x": x_unit * rng.uniform(0.05, 10, n), "w": rng.integers(1, 4, n), "u": rng.uniform(0.5, 5, n)})
    d["g"] = pd.Categorical(rng.permutation(np.resize(["east", "north", *["west"] * 4], n)))
    if "xmid" in truth and rng.random() < 0.3:  # far from zero, as dates are
        d["x"], truth["xmid"] = d.x + 1e4 * x_unit, truth["xmid"] + 1e4 * x_unit
    mean = live_r(f"with(c({r_list(truth)}, list(x = {in_r(d.x)}, g = {in_r(d.g)})), c({right}))")
    d["y"] = mean + y_unit * rng.choice([0.01, 0.3, 1]) * rng.normal(size=n)
    for name in rng.choice(["x", "y", "u"], rng.integers(0, 3)):
        d[name] = d[name].mask(rng.random(n) < 0.06)
    choices = {"weights": ["w", "u", "w - 1"], "subset": ["w + u < 7", "-(1:3)"]}
    options = {name: str(rng.choice(texts)) for name, texts in choices.items() if rng.random() < 0.3}
    if not right.startswith("SS"):
        options["start"] = {name: np.multiply(x, rng.uniform(0.8, 1.2)).tolist() for name, x in truth.items()}
    return d, options


def compare_with_r(live_r, seed):
    """True if the answers were compared, and False if R has none."""
    right = list(CURVES)[seed % len(CURVES)]
    d, options = random_model(live_r, np.random.default_rng(seed), right)
    ours = fb.nls(f"y ~ {right}", d, **options)
    given = "".join(f", {key} = {r_list(x) if key == 'start' else x}" for key, x in options.items())
    call = f"nls(y ~ {right}, d{given})"
    try:
        theirs = live_r(QUESTIONS.format(columns=", ".join(f"{key} = {in_r(d[key])}" for key in d), call=call))
    except RError:
        return False
    try:
        assert ours.converged and ours.df_residual == theirs["df"][0]
        assert ours.log_likelihood >= theirs["loglik"][0] - 1e-8
        assert_close(ours.log_likelihood, theirs["loglik"], 1e-6)
        assert list(fb.coef(ours).index) == list(theirs["coef"].index)
        # R stops at a relative offset of 1e-5, which is up to 1e-5 * sqrt(n) standard errors from the optimum.
        assert (np.abs(fb.coef(ours) - theirs["coef"]) / theirs["se"]).max() < 2e-4
        assert_close(ours.standard_errors / theirs["se"], np.ones(len(theirs["se"])), 1e-3)
    except AssertionError as error:
        raise AssertionError(f"seed {seed}: {call}: {error}") from None
    return True


@pytest.mark.parametrize("first", range(0, CASES, 50))
def test_random_curves_agree_with_r(live_r, first):
    with warnings.catch_warnings(action="ignore", category=fb.FormulaBenchWarning):
        assert sum(compare_with_r(live_r, seed) for seed in range(first, first + 50)) >= 35
