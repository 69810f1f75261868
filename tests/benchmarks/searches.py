"""Searches and cross-validation against R, timed from a data frame and formula text, with the answers compared.

    python -m tests.benchmarks.searches [word ...]

It runs the cases whose names contain a word, by default all. R needs the packages boot, jsonlite, leaps and MuMIn.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[2]))

import formulabench as fb
from tests.r_session import RSession

RUNS, PATIENCE = 7, 3.0  # the best of this many runs counts, or of as many as start within this many seconds


class Case(NamedTuple):
    name: str
    shape: tuple[int, int]
    ours: Callable
    peer: str
    code: str  # R, on the data frame d; this is what is timed
    goal: float
    our_answer: Callable
    their_answer: str  # R, of `result`
    binary: bool = False


def simulate(rows, count, binary):
    """Correlated predictors, of which every third matters, from strongly to barely."""
    generator = np.random.default_rng(rows + count)
    x = generator.normal(size=(rows, count)) + 0.6 * generator.normal(size=(rows, 1))
    eta = x[:, ::3] @ (np.geomspace(0.5, 0.02, len(x.T[::3])) * generator.choice([-1, 1], len(x.T[::3])))
    y = eta + generator.logistic(size=rows) > 0 if binary else eta + generator.normal(size=rows)
    return pd.DataFrame({**{f"x{j + 1}": x[:, j] for j in range(count)}, "y": y.astype(float)})


fb.set_seed(1)
FOLDS = np.asarray(fb.sample(np.tile(np.arange(10), 5_000)))  # those that cv.glm draws after set.seed(1)


CASES = [
    Case(
        "backward step",
        (50_000, 30),
        lambda d: fb.step(fb.lm("y ~ .", d), trace=False),
        "leaps",
        'summary(leaps::regsubsets(y ~ ., d, nvmax = 30, method = "backward"))',
        4,
        lambda fit: fit.anova["Resid. Dev"],
        # leaps walks the whole path; `step` stops where the AIC first rises.
        "rss <- rev(result$rss); aic <- nrow(d) * log(rss) + 2 * (30:1); rss[1:which(diff(aic) > 0)[1]]",
    ),
    Case(
        "logistic step",
        (20_000, 15),
        lambda d: fb.step(fb.glm("y ~ .", d, family="binomial"), trace=False),
        "step",
        "step(glm(y ~ ., binomial, d), trace = 0)",
        15,
        lambda fit: [*fit.anova["AIC"], *fit.coefficients],
        "unname(c(result$anova$AIC, coef(result)))",
        binary=True,
    ),
    Case(
        "dredge",
        (200, 11),
        lambda d: fb.dredge(fb.lm("y ~ .", d)),
        "MuMIn",
        "MuMIn::dredge(lm(y ~ ., d, na.action = na.fail))",
        200,
        lambda table: [*table["AICc"], *table["weight"], *table["x2"]],
        "unname(c(result$AICc, c(result$weight), result$x2))",
    ),
    Case(
        "exhaustive subsets",
        (50_000, 30),
        lambda d: fb.regsubsets("y ~ .", d, nvmax=30),
        "leaps",
        "summary(leaps::regsubsets(y ~ ., d, nvmax = 30))",
        2,
        lambda table: [*table["rss"], *table["bic"]],
        "c(result$rss, result$bic)",
    ),
    Case(
        "10-fold cross-validation",
        (50_000, 30),
        lambda d: fb.cross_validate(fb.lm("y ~ .", d), folds=FOLDS),
        "boot::cv.glm",
        "set.seed(1); boot::cv.glm(d, glm(y ~ ., data = d), K = 10)",
        25,
        lambda table: table["loss"],
        "result$delta[1]",
    ),
]


def best_time(work):
    times = []
    while len(times) < RUNS and sum(times) < PATIENCE:
        times.append(work())
    return min(times)


def run(case, r, folder):
    data, path = simulate(*case.shape, case.binary), Path(folder, "data.bin")
    data.to_numpy().T.tofile(path)
    names = ", ".join(f'"{name}"' for name in data)
    read = (
        f'd <- setNames(as.data.frame(matrix(readBin("{path.as_posix()}", 0, {data.size}), {len(data)})), c({names}))'
    )
    timed = f"seconds <- system.time(result <- {{{case.code}}})[[3]]"
    answers = []

    def theirs():
        seconds, answer = r(f"{read}; loadNamespace('MuMIn'); {timed}; list(seconds, {{{case.their_answer}}})")
        answers.append(answer)
        return seconds[0]

    def ours():
        start = time.perf_counter()
        case.ours(data)
        return time.perf_counter() - start

    answer = np.asarray(case.our_answer(case.ours(data)), float)
    mine, peer = best_time(ours), best_time(theirs)
    equal = answer.shape == answers[0].shape and np.allclose(answer, answers[0], rtol=1e-6, atol=1e-12, equal_nan=True)
    size = f"{case.shape[0]:,} × {case.shape[1]}"
    return case.name, size, mine, case.peer, peer, peer / mine, case.goal, equal


def main(words):
    r = RSession()
    with tempfile.TemporaryDirectory() as folder:
        rows = [run(case, r, folder) for case in CASES if any(word in case.name for word in words or [""])]
    r.close()
    table = pd.DataFrame(rows, columns=["case", "size", "ours (s)", "peer", "peer (s)", "ratio", "goal", "equal"])
    print(table.to_string(index=False, float_format="{:.3f}".format, formatters={"ratio": "{:.1f}".format}))
    return 0 if table["equal"].all() else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
