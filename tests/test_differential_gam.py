"""Random additive models against live mgcv. DIFFERENTIAL_CASES=500 runs a long round."""

import os

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import formulabench as fb
from tests.r_session import RError
from tests.test_differential import in_r

CASES = int(os.environ.get("DIFFERENTIAL_CASES", 12))
pytestmark = pytest.mark.filterwarnings("ignore::formulabench.FormulaBenchWarning")
SHAPES = [np.zeros_like, lambda t: t - 0.5, lambda t: np.sin(6 * t) / 2, lambda t: np.exp(-40 * (t - 0.4) ** 2)]
TERMS = [  # a model has at most one of each group, so that no two smooths share a straight line
    ["s(x)", "s(x, k = 6)", "s(x, bs = 'cr')", "s(x, bs = 'cr', k = 14)", "s(x, k = 4, fx = TRUE)", "x",
     "f + s(x, by = f, k = 5)", "f + s(x, by = f, bs = 'cr', k = 5)", "o + s(x, by = o, k = 6)", "s(x, by = v, k = 6)"],
    ["s(u)", "s(log(u), bs = 'cr')", "s(z, bs = 'cr', k = 7)", "s(z, u, k = 15)", "te(z, u, k = 4)", "z",
     "te(z, u, bs = c('tp', 'cr'), k = c(4, 3))", "s(z, k = 5) + s(u, k = 5) + ti(z, u, k = 3)"],
    ["s(hour, bs = 'cc')", "s(hour, bs = 'cc', k = 6)", "s(big, k = 7)", "s(tiny, bs = 'cr', k = 5)"],
    ["s(g, bs = 're')", "s(g, v, bs = 're')", "g"],
]  # fmt: skip
FAMILIES = [
    *[("y", "gaussian")] * 5,
    *[("count", "poisson"), ("count", "quasipoisson"), ("yes", "binomial"), ("cbind(hits, 9 - hits)", "binomial")],
    *[("cbind(hits, 9 - hits)", "binomial('probit')"), ("amount", "Gamma('log')"), ("amount", "gaussian('log')")],
    *[("amount", "inverse.gaussian('log')"), ("cbind(hits, 9 - hits)", "quasibinomial('cloglog')")],
]
QUESTIONS = """
m <- mgcv::gam({formula}, {family}, d, method = '{method}'{options},
  control = list(epsilon = 1e-11, mgcv.tol = 1e-11, newton = list(conv.tol = 1e-9)))
s <- summary(m); p <- predict(m, se.fit = TRUE)
list(score = m$gcv.ubre, sp = unname(m$sp), eta = as.vector(p$fit), se = as.vector(p$se.fit), scale = m$sig2,
  smooths = s$s.table, logLik = c(logLik(m)), df = attr(logLik(m), 'df'), shares = c(s$r.sq, s$dev.expl))"""


def draw(seed):
    """Unbalanced data with missing values, whose true curves may be straight or absent; and a model of it."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(120, 400))
    d = pd.DataFrame({"x": rng.random(n).round(rng.choice([2, 9])), "z": rng.normal(size=n), "v": rng.normal(size=n)})
    d["u"], d["hour"], d["big"] = rng.lognormal(0, 0.6, n), rng.integers(0, 24, n), 2e6 + 1e4 * rng.random(n)
    d["tiny"], d["w"], d["shift"] = 1e-5 * rng.random(n), rng.integers(1, 4, n), rng.normal(0, 0.2, n)
    d["f"] = pd.Categorical(rng.choice(list("abc"), n, p=[0.5, 0.3, 0.2]))
    d["o"] = pd.Categorical(rng.choice(list("pqr"), n), ordered=True)
    d["g"] = pd.Categorical(rng.choice(list("ABCDEFGH"), n, p=rng.dirichlet(np.full(8, 6))))
    eta = sum(SHAPES[rng.integers(4)](d[name].rank(pct=True)) for name in ("x", "z", "u", "hour", "big"))
    eta += rng.choice([0, 0.4]) * rng.normal(size=8)[d.g.cat.codes]
    d["y"], d["count"] = eta + rng.normal(0, rng.choice([0.1, 1]), n), rng.poisson(np.exp(1 + eta / 2))
    d["yes"], d["hits"] = rng.binomial(1, expit(eta - eta.mean())), rng.binomial(9, expit(eta / 2))
    d["amount"] = rng.gamma(8, np.exp(eta / 2) / 8)
    for name in ("x", "u", "g"):
        d.loc[rng.random(n) < rng.choice([0, 0.04]), name] = np.nan
    groups = [group for i, group in enumerate(TERMS) if rng.random() < 0.5 or i == seed % 3]
    response, family = FAMILIES[rng.integers(len(FAMILIES))]
    terms = [*(rng.choice(group) for group in groups), *["offset(shift)"] * (rng.random() < 0.2)]
    options = {"weights": "w"} if rng.random() < 0.25 and "cbind" not in response else {}
    options |= [{"select": True}, {"gamma": 1.4}, *[{}] * 6][rng.integers(8)]
    return d, f"{response} ~ {' + '.join(terms)}", family, str(rng.choice(["GCV.Cp", "REML", "ML"])), options


def ask(live_r, d, formula, family, method, options):
    given = "".join(f", {name} = {'TRUE' if value is True else value}" for name, value in options.items())
    data = f"d <- data.frame({', '.join(f'{key} = {in_r(d[key])}' for key in d)}); "
    return live_r(data + QUESTIONS.format(formula=formula, family=family, method=method, options=given))


def differences(fit, theirs):
    """Predictions in standard errors, degrees of freedom and probabilities as they are, and the rest as ratios."""
    predicted, summary = fb.predict(fit, se_fit=True), fb.summary(fit)
    found = {
        "eta": (predicted["fit"] - theirs["eta"]) / theirs["se"],
        "se": predicted["se_fit"] / theirs["se"] - 1,
        "scale": fit.sig2 / theirs["scale"] - 1,
        "shares": [summary.r_sq, summary.dev_expl] - theirs["shares"],
    }
    if theirs["smooths"] is not None:
        ours, table = summary.s_table, theirs["smooths"]
        assert (list(ours.index), list(ours)) == (list(table.index), list(table))
        found["edf"] = ours["edf"] - table["edf"]
        # Where a penalty has taken all that it can, the rank of a test is a matter of rounding in mgcv.
        if not fit.spec.settings["select"]:
            ours, table = ours[table["edf"] > 0.01], table[table["edf"] > 0.01]
            found |= {name: ours[name] - table[name] for name in ("Ref.df", "p-value")}
            found["statistic"] = (ours.iloc[:, 2] - table.iloc[:, 2]) / (1 + table.iloc[:, 2])
    return {name: float(np.max(np.abs(np.asarray(x)), initial=0)) for name, x in found.items()}


@pytest.mark.parametrize("seed", range(CASES))
def test_our_criterion_is_never_worse_than_mgcvs(live_r, seed):
    d, formula, family, method, options = case = draw(seed)
    fit, call = fb.gam(formula, d, family, method=method, **options), f"{formula}, {family}, {method}, {options}"
    try:
        theirs = ask(live_r, *case)
    except RError as error:
        assert fit.converged, call
        pytest.skip(f"mgcv failed: {error}")
    sp, score = np.zeros(0) if theirs["sp"] is None else theirs["sp"], np.ravel(theirs["score"])[0]
    there = fb.gam(formula, d, family, method=method, sp=sp, **options)
    unit = {"GCV": fit.nobs / 2 / score, "UBRE": fit.nobs / 2}.get(fit.method, 1)  # to that of a log-likelihood
    assert fit.converged and (fit.gcv_ubre - there.gcv_ubre) * unit < 1e-5, call
    # Past this, mgcv's linear GCV loses digits: its other smooths change although their parameters do not.
    if fit.method == "GCV" and family == "gaussian" and sp.max(initial=0) > 1e10:
        return
    assert max(differences(there, theirs).values()) < 1e-4, (call, differences(there, theirs))
    assert not len(sp) or abs(there.gcv_ubre - score) * unit < 1e-5, call
    if (there.gcv_ubre - fit.gcv_ubre) * unit < 1e-4:  # the same optimum
        assert max(differences(fit, theirs).values()) < 1e-2, (call, differences(fit, theirs))
        differs = "inverse" in family or ("Gamma" in family and "weights" in options)  # see docs/additive-models.md
        if fit.likelihood and not differs:
            ours = [fit.log_likelihood, fit.likelihood_df]
            assert ours == pytest.approx([theirs["logLik"][0], theirs["df"][0]], abs=1e-2), call
