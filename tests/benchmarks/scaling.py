"""Time and peak memory at one and ten million rows: python -m tests.benchmarks.scaling"""

import tracemalloc

from tabulate import tabulate

import formulabench as fb
from tests.benchmarks.sides import best_time
from tests.benchmarks.wide import with_gaps
from tests.benchmarks.workloads import simulated

CASES = {
    "linear, 20 numbers": (20, (), None),
    "logistic, 20 numbers": (20, (), "binomial"),
    "logistic, 5 numbers, factors of 4 and 5 levels": (5, (4, 5), "binomial"),
    "Poisson, 10 numbers, factors of 50 and 200 levels": (10, (50, 200), "poisson"),
    "linear, 5 numbers, a factor of 2,000 levels": (5, (2000,), None),
}


def measure(rows, numbers, levels, family):
    """Seconds, the peak beyond the data, and the size of the dense design, both in MB."""
    data, [(formula, _)], _ = simulated(rows, numbers, levels, family)
    data = with_gaps(data) if levels else data

    def job():
        return fb.glm(formula, data, family) if family else fb.lm(formula, data)

    seconds, fit = best_time(job)
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6, 8 * rows * len(fb.coef(fit)) / 1e6


def main():
    rows = []
    for name, case in CASES.items():
        (seconds, peak, dense), (longer, higher, _) = (measure(size, *case) for size in (10**6, 10**7))
        rows.append([name, seconds, round(peak), round(dense), f"{longer / seconds:.1f}×", f"{higher / peak:.1f}×"])
    headers = ["1,000,000 rows", "seconds", "peak, MB", "dense design, MB", "time at 10×", "peak at 10×"]
    print(tabulate(rows, headers, "github", floatfmt=".3g", intfmt=","))


if __name__ == "__main__":
    main()
