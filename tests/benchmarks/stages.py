"""Fits in each of many tests, beside R's and at ten times the tests: python -m tests.benchmarks.stages"""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

import formulabench as fb
from tests.benchmarks.sides import best_time
from tests.r_session import RSCRIPT, RSession, decode

TESTS, ROWS = 5_000, 12
PARABOLA, BELL = "torque ~ spark + I(spark^2) | test", "torque ~ a * exp(-((spark - m) / s)^2) | test"
CASES = {  # ours, and the calls of R that give the same coefficients
    "lmList": (lambda d: fb.lmList(PARABOLA, d), [f"{package}::lmList({PARABOLA}, d)" for package in ("nlme", "lme4")]),
    "nlsList": (
        lambda d: fb.nlsList(BELL, d, {"a": 100, "m": 20, "s": 40}),
        [f"nlme::nlsList({BELL}, d, start = c(a = 100, m = 20, s = 40))"],
    ),
    "two_stage, a peak and 2 alternatives": (
        lambda d: fb.two_stage(PARABOLA, ["~ load", "~ speed + load"], d, features=["peak", "at(peak)", "at(10)"]),
        [],
    ),
}


def sweeps(tests):
    g = np.random.default_rng(0)
    speed, load, at = g.uniform(1, 5, tests), g.uniform(0.2, 1, tests), np.arange(tests).repeat(ROWS)
    best, top = g.normal(20 + 3 * speed - 8 * load), g.normal(60 + 90 * load, 3)
    spark = np.tile(np.linspace(5, 45, ROWS), tests)
    torque = g.normal(top[at] - 0.05 * (spark - best[at]) ** 2)
    return pd.DataFrame({"test": at, "speed": speed[at], "load": load[at], "spark": spark, "torque": torque})


def measure(job, data):
    """Seconds, the peak beyond the data in MB, and the fit."""
    seconds, fit = best_time(lambda: job(data))
    tracemalloc.start()
    job(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6, fit


def in_r(call, data, fit):
    """Seconds, once R is seen to have the same coefficients."""
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder) / "sweeps.csv", index=False)
        session = RSession()
        code = f"d <- read.csv('{path}'); d$test <- factor(d$test); loadNamespace('{call.partition(':')[0]}'); "
        found = decode(session.ask(code + f"c(system.time(m <- {call})[[3]], as.matrix(coef(m)))"))
        session.close()
    np.testing.assert_allclose(fb.coef(fit).to_numpy().ravel("F"), found[1:], rtol=1e-4)
    return found[0]


def main():
    table, data = [], sweeps(TESTS)
    for name, (job, calls) in CASES.items():
        (seconds, peak, fit), (longer, higher, _) = measure(job, data), measure(job, sweeps(10 * TESTS))
        peers = ", ".join(f"{call.partition(':')[0]} {in_r(call, data, fit):.2g}" for call in calls if RSCRIPT)
        table.append([name, seconds, peers, round(peak), f"{longer / seconds:.1f}×", f"{higher / peak:.1f}×"])
    headers = ["", "seconds", "R, seconds", "peak, MB", "time at 10×", "peak at 10×"]
    print(tabulate(table, headers, "github", floatfmt=".2g"))


if __name__ == "__main__":
    main()
