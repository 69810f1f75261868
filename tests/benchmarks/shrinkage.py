"""A cross-validated lasso path beside scikit-learn, and at ten times the rows: python -m tests.benchmarks.shrinkage"""

import tracemalloc

import numpy as np
import pandas as pd
from sklearn.linear_model import LassoCV
from tabulate import tabulate
from threadpoolctl import threadpool_limits

import formulabench as fb
from tests.benchmarks.sides import best_time

ROWS, COLUMNS, GOAL = 150_000, 60, 8


def simulated(rows, columns=COLUMNS, family="gaussian"):
    """Correlated columns, of which a quarter matter."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(columns, rows)) + 0.5 * rng.normal(size=rows)
    signal = rng.normal(size=columns // 4) @ x[: columns // 4]
    y = signal + 3 * rng.normal(size=rows) if family == "gaussian" else signal + rng.logistic(size=rows) > 0
    return pd.DataFrame({"y": y, **{f"x{j}": column for j, column in enumerate(x)}})


def scikit_learn(data, threads):
    """Whether one BLAS thread or all is faster depends on the machine."""
    with threadpool_limits(threads):
        return best_time(lambda: LassoCV(cv=10).fit(data.drop(columns="y"), data.y))


def race():
    """scikit-learn neither standardises nor ends a path early, so both get its penalties and its folds."""
    data = simulated(ROWS)
    theirs, peer = min((scikit_learn(data, threads) for threads in (1, None)), key=lambda found: found[0])
    options = {"lambda_": peer.alphas_, "folds": np.arange(ROWS) * 10 // ROWS, "standardize": False, "s": "lambda.min"}
    ours, fit = best_time(lambda: fb.cv_glmnet("y ~ .", data, **options))
    same_errors = np.allclose(fit.cvm, peer.mse_path_.mean(axis=1), rtol=1e-3)
    agree = same_errors and np.allclose(fb.coef(fit, s=peer.alpha_).iloc[1:], peer.coef_, atol=1e-3)
    default, _ = best_time(lambda: fb.cv_glmnet("y ~ .", data))
    return [
        ["the same penalties and folds", ours, theirs, f"{theirs / ours:.1f}×", f"{GOAL}×", agree],
        ["each with its defaults", default, theirs, f"{theirs / default:.1f}×", f"{GOAL}×", ""],
    ]


def measure(rows, columns, family):
    """Seconds, and the peak beyond the data in MB."""
    data = simulated(rows, columns, family)
    seconds, _ = best_time(lambda: fb.cv_glmnet("y ~ .", data, family))
    tracemalloc.start()
    fb.cv_glmnet("y ~ .", data, family)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6


def main():
    headers = [f"10-fold lasso path, {ROWS:,} × {COLUMNS}", "ours", "scikit-learn", "ratio", "goal", "agree"]
    print(tabulate(race(), headers, "github", floatfmt=".3g"), end="\n\n", flush=True)
    rows = []
    for size, columns, family in [(ROWS, COLUMNS, "gaussian"), (10_000, 20, "binomial")]:
        (seconds, peak), (longer, higher) = (measure(count, columns, family) for count in (size, 10 * size))
        growth = f"{longer / seconds:.1f}×", f"{higher / peak:.1f}×"
        rows.append([f"{family}, {size:,} × {columns}", seconds, peak, *growth])
    print(
        tabulate(rows, ["10-fold path", "seconds", "peak, MB", "time at 10×", "peak at 10×"], "github", floatfmt=".3g")
    )


if __name__ == "__main__":
    main()
