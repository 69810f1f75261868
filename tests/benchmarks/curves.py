"""Time and peak memory of nls and rbf, and at ten times the rows: python -m tests.benchmarks.curves"""

import tracemalloc

import numpy as np
import pandas as pd
from tabulate import tabulate

import formulabench as fb
from tests.benchmarks.sides import best_time

CASES = {
    "nls, 3 parameters from a start": (
        300_000,
        lambda d: fb.nls("y ~ a * plogis((x - m) / s)", d, {"a": 8, "m": 4, "s": 2}),
    ),
    "nls, SSlogis": (300_000, lambda d: fb.nls("y ~ SSlogis(x, a, m, s)", d)),
    "rbf, 2 columns": (20_000, lambda d: fb.rbf("y ~ x + z", d)),
}


def measure(rows, job):
    """Seconds, and the peak beyond the data in MB."""
    g = np.random.default_rng(0)
    data = pd.DataFrame(g.uniform(0, 10, (rows, 2)), columns=["x", "z"])
    data["y"] = 10 / (1 + np.exp(5 - data.x)) + g.normal(size=rows)
    seconds, _ = best_time(lambda: job(data))
    tracemalloc.start()
    job(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6


def main():
    table = []
    for name, (rows, job) in CASES.items():
        (seconds, peak), (longer, higher) = measure(rows, job), measure(10 * rows, job)
        table.append([name, rows, seconds, round(peak), f"{longer / seconds:.1f}×", f"{higher / peak:.1f}×"])
    headers = ["", "rows", "seconds", "peak, MB", "time at 10×", "peak at 10×"]
    print(tabulate(table, headers, "github", floatfmt=".2g", intfmt=","))


if __name__ == "__main__":
    main()
