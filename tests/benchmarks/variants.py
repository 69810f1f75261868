"""Ordinal, multinomial and zero-inflated fits with their errors, and average slopes, against the fastest peer of each.

    python -m tests.benchmarks.variants

Both sides are warm, and run three times on a new seed. R needs jsonlite, ordinal and marginaleffects. The last two
columns are how our time and peak memory grow from a tenth of the rows.
"""

import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm

sys.path.insert(0, str(Path(__file__).parents[2]))

import formulabench as fb
from tests.r_session import RSession

RUNS = 3


def simulate(rng, rows, count, response):
    x = rng.normal(size=(rows, count)) + 0.5 * rng.normal(size=(rows, 1))
    etas = x @ rng.normal(0, 0.7 / np.sqrt(count), (count, 4))
    y = {
        "ordered": lambda: np.digitize(etas[:, 0] + rng.logistic(size=rows), [-1.5, -0.4, 0.5, 1.7]),
        "unordered": lambda: (etas + rng.gumbel(size=etas.shape)).argmax(axis=1),
        "zeros": lambda: rng.poisson(np.exp(1 + etas[:, 0] / 2)) * (etas[:, 1] + rng.logistic(size=rows) < 1),
        "binary": lambda: (etas[:, 0] + rng.logistic(size=rows) > 0) * 1,
    }[response]()
    return pd.DataFrame(x, columns=[f"x{j}" for j in range(count)]).assign(y=y)


def of_fit(fit):
    return np.append(fit.log_likelihood, np.sort(fit.standard_errors))


def timed(work):
    start = time.perf_counter()
    answer = work()
    return time.perf_counter() - start, answer


def in_statsmodels(model, **options):
    def run(data, _):
        def work():
            x = sm.add_constant(data.drop(columns="y").to_numpy())
            result = model(data.y.to_numpy(), x).fit(disp=0, **options)
            return np.append(result.llf, np.sort(np.ravel(result.bse)))

        return timed(work)

    return run


def in_r(code):
    def run(data, r):
        with tempfile.TemporaryDirectory() as folder:
            data.to_numpy(float).T.tofile(path := Path(folder, "data.bin"))
            read = f'd <- as.data.frame(matrix(readBin("{path.as_posix()}", 0, {data.size}), {len(data)}))'
            names = f"names(d) <- c({', '.join(map(repr, data))})"
            seconds, answer = r(f"{read}; {names}; s <- system.time(a <- {{{code}}})[[3]]; list(s, unname(a))")
        return seconds[0], answer

    return run


CASES = [  # the job, its data, ours, the peer and its work, and the goal
    (
        "ordinal",
        (150_000, 12, "ordered"),
        lambda d: of_fit(fb.polr("factor(y) ~ .", d)),
        "ordinal::clm",
        in_r("d$y <- factor(d$y); m <- ordinal::clm(y ~ ., data = d); c(logLik(m), sort(sqrt(diag(vcov(m)))))"),
        4,
    ),
    (
        "multinomial",
        (120_000, 14, "unordered"),
        lambda d: of_fit(fb.multinom("factor(y) ~ .", d)),
        "statsmodels",
        in_statsmodels(sm.MNLogit),
        2,
    ),
    (
        "zero-inflated Poisson",
        (80_000, 6, "zeros"),
        lambda d: of_fit(fb.zeroinfl("y ~ .", d)),
        "statsmodels",
        in_statsmodels(lambda y, x: sm.ZeroInflatedPoisson(y, x, x), maxiter=500),
        5,
    ),
    (
        "logistic fit and average slopes",
        (80_000, 10, "binary"),
        lambda d: fb.avg_slopes(fb.glm("y ~ .", d, "binomial"))[["estimate", "std.error"]].to_numpy().ravel("F"),
        "marginaleffects",
        in_r("s <- marginaleffects::avg_slopes(glm(y ~ ., binomial, d), newdata = d); c(s$estimate, s$std.error)"),
        30,
    ),
]


def peak(work):
    tracemalloc.start()
    work()
    size = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return size


def run(case, r, rng):
    name, shape, ours, peer, theirs, goal = case
    data = simulate(rng, *shape)
    tenth = data[: len(data) // 10]
    ours(tenth), theirs(tenth, r)
    rounds = [(timed(lambda: ours(data)), theirs(data, r)) for _ in range(RUNS)]
    mine, other = np.array([[a[0], b[0]] for a, b in rounds]).T
    (_, answer), (_, expected) = rounds[0]
    # statsmodels' errors for a zero-inflated model are a few per cent below R's and ours.
    compared = slice(1) if "zero" in name else slice(None)
    equal = np.allclose(answer[compared], expected[compared], rtol=1e-6 if "zero" in name else 5e-3, atol=0)
    growth = mine.min() / min(timed(lambda: ours(tenth))[0] for _ in range(RUNS))
    memory = peak(lambda: ours(data)) / peak(lambda: ours(tenth))
    seconds, ratios = (f"{mine.min():.3f}–{mine.max():.3f}", f"{(other / mine).min():.1f}–{(other / mine).max():.1f}")
    return name, f"{shape[0]:,} × {shape[1]}", seconds, peer, ratios, goal, equal, round(growth, 1), round(memory, 1)


def main():
    r, rng = RSession(), np.random.default_rng()
    headings = ["job", "size", "ours (s)", "peer", "ratio", "goal", "equal", "time ×", "memory ×"]
    table = pd.DataFrame([run(case, r, rng) for case in CASES], columns=headings)
    r.close()
    print(table.to_string(index=False))
    return 0 if table["equal"].all() else 1


if __name__ == "__main__":
    sys.exit(main())
