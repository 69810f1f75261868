"""Mixed models with their standard errors, against each peer that is installed.

    python -m tests.benchmarks.mixed

Every side is warm, and runs three times on a new seed. The peers are mixedlm and mixedlm-rs, and R's lme4 and glmmTMB.
The last two columns are how our time and peak memory grow from a tenth of the rows and levels.
"""

import importlib
import sys
import warnings

import numpy as np
import pandas as pd

import formulabench as fb
from tests.benchmarks.variants import RUNS, in_r, peak, timed
from tests.r_session import RError, RSession

FIXED = "y ~ x0 + x1 + x2 + x3"
CASES = {  # the random terms, the rows, the levels of each factor, and any family
    "random slopes": ("(x0 | g)", 200_000, [2500], None),
    "crossed": ("(1 | g) + (1 | h)", 80_000, [3000, 700], None),
    "logistic": ("(1 | g)", 60_000, [900], "binomial"),
    "small": ("(x0 | g)", 200, [20], None),
    "small logistic": ("(1 | g)", 200, [20], "binomial"),
}


def simulate(rng, rows, levels, family):
    d = pd.DataFrame(rng.normal(size=(rows, 4)) + 0.5 * rng.normal(size=(rows, 1))).add_prefix("x")
    eta = d.to_numpy() @ rng.normal(0, 0.4, 4)
    for name, count in zip("gh", levels, strict=False):
        d[name] = rng.choice(count, rows, p=rng.dirichlet(np.full(count, 5)))
        eta += rng.normal(0, rng.uniform(0.4, 1.2), count)[d[name]]
    eta += rng.normal(0, 0.4, levels[0])[d.g] * d.x0
    return d.assign(y=(eta + rng.logistic(size=rows) > 0) * 1 if family else eta + rng.normal(size=rows))


def ours(formula, data, family):
    fit = fb.glmer(formula, data, family) if family else fb.lmer(formula, data)
    return np.array([fb.logLik(fit), *fit.standard_errors])


def in_mixedlm(formula, data, family):
    peer = importlib.import_module("mixedlm")
    fit = peer.glmer(formula, data, family=peer.families.Binomial()) if family else peer.lmer(formula, data)
    return np.array([fit.logLik().value, *np.sqrt(np.diag(fit.vcov()))])


def in_mixedlm_rs(formula, data, family):
    if family or "| h" in formula:
        raise ImportError("It has one grouping factor, and normal errors.")
    fit = importlib.import_module("mixedlm_rs").mixedlm(FIXED, data, groups="g", re_formula="~x0").fit()
    return np.array([fit.llf, *np.asarray(fit.bse_fe)])


def peers(formula, family, r):
    lme4 = f"lme4::glmer({formula}, d, {family})" if family else f"lme4::lmer({formula}, d)"
    tmb = f"glmmTMB::glmmTMB({formula}, d, {family or 'gaussian, REML = TRUE'})"
    yield "lme4", lambda d: in_r(f"m <- {lme4}; c(logLik(m), sqrt(diag(as.matrix(vcov(m)))))")(d, r)
    yield "glmmTMB", lambda d: in_r(f"m <- {tmb}; c(logLik(m), sqrt(diag(vcov(m)$cond)))")(d, r)
    for name, run in {"mixedlm": in_mixedlm, "mixedlm-rs": in_mixedlm_rs}.items():
        yield name, lambda d, run=run: timed(lambda: run(formula, d, family))


def run(job, r, rng):
    terms, rows, levels, family = CASES[job]
    formula, data = f"{FIXED} + {terms}", simulate(rng, rows, levels, family)
    tenth = simulate(rng, max(rows // 10, 200), [max(count // 10, 20) for count in levels], family)
    answer, times = ours(formula, data, family), {}
    for name, peer in peers(formula, family, r):
        try:
            peer(tenth)
            rounds = [(timed(lambda: ours(formula, data, family))[0], *peer(data)) for _ in range(RUNS)]
        except (ImportError, RError):
            continue
        mine, theirs, answers = zip(*rounds, strict=True)
        equal = abs(answers[0][0] - answer[0]) < 0.01 and np.allclose(answers[0][1:], answer[1:], 0.02)
        times[name] = np.array(mine), np.array(theirs), equal
    name = min(times, key=lambda name: times[name][1].min())
    mine, theirs, equal = times[name]
    growth = mine.min() / min(timed(lambda: ours(formula, tenth, family))[0] for _ in range(RUNS))
    memory = peak(lambda: ours(formula, data, family)) / peak(lambda: ours(formula, tenth, family))
    return {
        "job": job,
        "ours (s)": f"{mine.min():.3f}–{mine.max():.3f}",
        "peers (s)": ", ".join(f"{peer} {each[1].min():.3f}" for peer, each in times.items()),
        "ratio": f"{(theirs / mine).min():.1f}–{(theirs / mine).max():.1f}× {name}",
        "equal": equal,
        "time ×": round(growth, 1),
        "memory ×": round(memory, 1),
    }


def main():
    warnings.simplefilter("ignore")
    r, rng = RSession(), np.random.default_rng()
    table = pd.DataFrame([run(job, r, rng) for job in sys.argv[1:] or CASES])
    r.close()
    print(table.to_string(index=False))
    return 0 if table["equal"].all() else 1


if __name__ == "__main__":
    sys.exit(main())
