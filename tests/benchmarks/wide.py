"""Awkward inputs, beside R's own lm and glm: python -m tests.benchmarks.wide [WORD]"""

import sys

import numpy as np
from tabulate import tabulate

from tests.benchmarks import sides
from tests.benchmarks.workloads import simulated


def case(rows, formula=None, family=None, numbers=8, levels=(6, 12), change=lambda d: d):
    work = simulated(rows, numbers, levels, family)
    return work._replace(data=change(work.data), models=[(formula or work.models[0][0], family)])


def with_gaps(d):
    rng = np.random.default_rng(1)
    return d.assign(**{name: d[name].mask(rng.random(len(d)) < 0.03) for name in ("x0", "x3", "f0")})


SUM = "y ~ x0 + x1 + x2 + x3 + x4 + x5 + x6 + x7"
# Name, the rows of the large size, the workload at some number of rows, and the options of the fit.
CASES = [
    ("text columns", 10**6, lambda n: case(n, change=lambda d: d.astype({"f0": str, "f1": str})), {}),
    ("missing values", 10**6, lambda n: case(n, change=with_gaps), {}),
    ("missing values, logistic", 10**6, lambda n: case(n, family="binomial", change=with_gaps), {}),
    ("weights", 10**6, case, {"weights": "abs(x0)"}),
    ("splines", 10**6, lambda n: case(n, "y ~ ns(x0, 5) + bs(x1, 6) + poly(x2, 3)"), {}),
    ("factor() and cut()", 10**6, lambda n: case(n, "y ~ factor(round(x0)) + cut(x1, 5) * x2 + log(abs(x3))"), {}),
    ("interactions", 10**6, lambda n: case(n, "y ~ f0 * f1 + f0 * (x0 + x1)"), {}),
    ("aliased columns", 10**6, lambda n: case(n, f"{SUM} + I(x0 + x1) + f0"), {}),
    ("aliased columns, logistic", 10**6, lambda n: case(n, f"{SUM} + I(x0 + x1) + f0", "binomial"), {}),
    ("ill-conditioned", 10**6, lambda n: case(n, f"{SUM} + I(x0 + 1e-5 * x1^2) + poly(x2 + 9, 4, raw = TRUE)"), {}),
    ("probit", 10**6, lambda n: case(n, family='binomial("probit")'), {}),
    ("Gamma", 10**6, lambda n: case(n, family='Gamma("log")'), {}),
    (
        "nested factors of 100 and 10 levels",
        10**6,
        lambda n: case(n, levels=(100,), change=nested, formula=f"{SUM} + f0 + g"),
        {},
    ),
    ("a factor of 2,000 levels", 30_000, lambda n: case(n, levels=(2000,)), {}),
    ("1,000 columns", 30_000, lambda n: case(n, numbers=min(1000, n // 2), levels=()), {}),
]


def nested(d):
    return d.assign(g=d.f0.str[:-1].astype("category"))


def main(word=""):
    rows = []
    for name, large, make, options in CASES:
        for size in (100, large) if word in name else ():
            work = make(size)
            (ours, mine), (theirs, answers) = sides.ours(work, **options), sides.in_r("R", work, **options)
            rows.append([name, size, ours, theirs, theirs / ours, np.allclose(mine, answers, rtol=1e-6)])
            print(rows[-1], file=sys.stderr)
    print(tabulate(rows, ["input", "rows", "ours", "R", "ratio", "agree"], "github", floatfmt=".3g", intfmt=","))


if __name__ == "__main__":
    main(*sys.argv[1:])
