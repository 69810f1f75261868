"""Four cubic smooths beside mgcv's bam, and at ten times the rows: python -m tests.benchmarks.additive"""

import tempfile
import tracemalloc

import numpy as np
import pandas as pd
from tabulate import tabulate

import formulabench as fb
from tests.benchmarks.sides import best_time, send_to_r
from tests.r_session import RSCRIPT, RSession

ROWS = 200_000
FORMULA = "y ~ " + " + ".join(f"s(x{j}, bs = 'cr')" for j in range(4))
IN_R = """d <- list2DF(list({columns})); f <- {formula}
took <- replicate(5, system.time(m <<- mgcv::bam(f, data = d, discrete = TRUE, nthreads = {threads}))[["elapsed"]])
exact <- if ({threads} == 1) mgcv::gam(f, data = d, method = "REML") else m
list(min(took), as.vector(fitted(m)), as.vector(fitted(exact)))"""


def simulated(rows):
    g = np.random.default_rng(0)
    x = g.random((4, rows))
    curves = 2 * np.sin(np.pi * x[0]) + np.exp(2 * x[1]) + 3 * np.exp(-30 * (x[2] - 0.3) ** 2)  # x3 has no effect
    return pd.DataFrame({**{f"x{j}": x[j] for j in range(4)}, "y": curves + g.normal(0, 2, rows)})


def measure(data):
    """Seconds, the peak beyond the data in MB, and the fit. REML is what bam minimises."""
    seconds, fit = best_time(lambda: fb.gam(FORMULA, data, method="REML"))
    tracemalloc.start()
    fb.gam(FORMULA, data, method="REML")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6, fit


def in_r(data, threads):
    """The seconds of the discretised fit, and its fitted values; and with one thread, those of the exact `gam`."""
    session = RSession(threads)
    with tempfile.TemporaryDirectory() as folder:
        seconds, *fitted = session(IN_R.format(columns=send_to_r(data, folder), formula=FORMULA, threads=threads))
    session.close()
    return seconds[0], *fitted


def main():
    fb.gam(FORMULA, simulated(1000))  # so that no import is timed, as none is in R
    seconds, peak, fit = measure(data := simulated(ROWS))
    longer, higher, _ = measure(simulated(10 * ROWS))
    table = {"seconds": seconds, "peak, MB": peak, "time at 10×": longer / seconds, "peak at 10×": higher / peak}
    if RSCRIPT:
        (theirs, discrete, exact), threaded = in_r(data, 1), in_r(data, 2)[0]
        theirs, ours = min(theirs, threaded), fb.predict(fit, se_fit=True)
        table |= {"bam(discrete = TRUE), seconds": theirs, "its time over ours (goal 2)": theirs / seconds}
        for name, fitted in {"bam": discrete, "mgcv's gam": exact}.items():
            gap = np.abs((ours["fit"] - fitted) / ours["se_fit"]).max()
            table[f"largest difference from {name}, in standard errors"] = gap
    print(tabulate(table.items(), ["four cubic smooths", f"{ROWS:,} rows"], "github", floatfmt=".3g"))


if __name__ == "__main__":
    main()
