"""Time each question of a fit beside R: `python -m tests.benchmarks.questions [--rows N ...] [-k PATTERN]`.

Both sides answer from a model that is already fitted, on the same rows. R needs car, sandwich, lmtest and broom.
"""

import argparse
import re
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

import formulabench as fb
from tests.r_session import RSession

TERMS = "x1 + x2 + x3 + x4 + x5 + group"
PREPARE = """
library(car); library(sandwich); library(lmtest); library(broom)
d <- read.csv("{path}", stringsAsFactors = TRUE)
models <- list(lm = lm(y ~ {terms}, d), glm = glm(yes ~ {terms}, binomial, d))
attach(list(d = d, models = models), name = "timed"); NULL
"""
# Repeats for a fifth of a second, as `seconds` does.
CLOCK = """
m <- models${kind}; times <- c()
while (sum(times) < 0.2) {{
  began <- Sys.time(); {code}
  times <- c(times, as.numeric(Sys.time() - began, units = "secs"))
}}
min(times)
"""

ALIKE = ["vcov", "fitted", "residuals", "logLik", "model_matrix", "anova", "confint", "drop1", "Anova", "coeftest"]
ALIKE += ["vcovHC", "vif", "hatvalues", "rstandard", "rstudent", "dffits", "dfbeta", "dfbetas", "covratio"]
ALIKE += ["cooks_distance", "influence_measures", "tidy", "glance", "augment"]


def alike(names):
    return {name: (lambda m, d, name=name: getattr(fb, name)(m), f"{name.replace('_', '.')}(m)") for name in names}


EITHER = {
    "summary, printed": (lambda m, d: str(fb.summary(m)), "capture.output(print(summary(m)))"),
    **alike(ALIKE),
    "update": (lambda m, d: fb.update(m, ". ~ . + z"), "update(m, . ~ . + z)"),
    "add1": (lambda m, d: fb.add1(m, "~ . + z + x1:group"), "add1(m, ~ . + z + x1:group)"),
    "Anova, type III": (lambda m, d: fb.Anova(m, 3), "Anova(m, type = 3)"),
    "linearHypothesis": (lambda m, d: fb.linearHypothesis(m, "x1 = x2"), "linearHypothesis(m, 'x1 = x2')"),
    "vcovCL": (lambda m, d: fb.vcovCL(m, "firm"), "vcovCL(m, d$firm)"),
    "outliers": (lambda m, d: fb.outliers(m), "outlierTest(m)"),
}
QUESTIONS = {
    "lm": {
        **EITHER,
        "predict, intervals": (lambda m, d: m.predict(d, interval="prediction"), "predict(m, d, interval = 'pred')"),
        **alike(["bptest", "bgtest", "resettest", "dwtest"]),
    },
    "glm": {**EITHER, "predict, errors": (lambda m, d: m.predict(d, se_fit=True), "predict(m, d, se.fit = TRUE)")},
}


def make_data(rows):
    rng = np.random.default_rng(rows)
    data = pd.DataFrame(rng.normal(size=(rows, 6)).round(5), columns=["x1", "x2", "x3", "x4", "x5", "z"])
    group = rng.integers(5, size=rows)
    signal = data.x1 - data.x2 / 2 + group / 4
    return data.assign(
        group=pd.Categorical.from_codes(group, list("abcde")),
        firm=rng.integers(rows // 20, size=rows),
        y=(signal + rng.normal(size=rows)).round(5),
        yes=(signal + rng.logistic(size=rows) > 0).astype(int),
    )


def seconds(ask, fit, data):
    """The best time. Each try starts from only the triangles of the fit itself, and none from an earlier answer."""
    shared, times = fit.design.source.shared, []
    before = dict(shared)
    while sum(times) < 0.2 or len(times) < 2:  # the first may include an import
        began = time.perf_counter()
        ask(fit, data)
        times.append(time.perf_counter() - began)
        shared.clear()
        shared.update(before)
    return min(times)


def measure(rows, pattern):
    data, r = make_data(rows), RSession()
    fits = {"lm": fb.lm(f"y ~ {TERMS}", data), "glm": fb.glm(f"yes ~ {TERMS}", data, "binomial")}
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder, "rows.csv"), index=False)
        r(PREPARE.format(path=path.as_posix(), terms=TERMS))
    for kind, questions in QUESTIONS.items():
        for name, (ask, code) in questions.items():
            if re.search(pattern, f"{kind} {name}"):
                ours, theirs = seconds(ask, fits[kind], data), r(CLOCK.format(kind=kind, code=code))[0]
                yield kind, name, 1000 * ours, 1000 * theirs, theirs / ours
    r.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000, 1_000_000])
    parser.add_argument("-k", default="", help='only where "model question" matches this regular expression')
    arguments = parser.parse_args()
    for rows in arguments.rows:
        header = ["model", f"question, {rows:,} rows", "ours (ms)", "R (ms)", "R / ours"]
        print(tabulate(measure(rows, arguments.k), header, floatfmt=",.2f"), end="\n\n", flush=True)
