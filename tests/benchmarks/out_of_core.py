"""The lesson's ten models on Parquet files, with two workers of 1 GB.

python -m tests.benchmarks.out_of_core [MILLIONS ...]
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from distributed import Client, LocalCluster
from tabulate import tabulate

import formulabench as fb
from tests.benchmarks.sides import send_to_r
from tests.benchmarks.workloads import LINEAR, LOGISTIC, housing
from tests.r_session import RSCRIPT, RSession

CHUNK = 10**6
# The chunks are in memory before the clock starts, so biglm pays nothing for reading them.
BIGLM = """
chunks <- list({chunks}); start <- Sys.time()
fits <- lapply(c({formulas}), function(f) Reduce(update, chunks[-1], biglm::biglm(f, chunks[[1]])))
errors <- lapply(fits, vcov)
c(as.numeric(Sys.time() - start, units = "secs"), vapply(fits, deviance, 0))
"""


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def fit_all(folder, models):
    start, wb = time.perf_counter(), fb.Workbench(folder)
    for i, (formula, family) in enumerate(models):
        wb.register(f"m{i}", formula, family=family)
    wb.anova(), wb.AIC(), wb.BIC()
    return time.perf_counter() - start, wb.source.passes, [fit.deviance for fit in wb.values()]


def biglm(millions):
    session = RSession()
    with tempfile.TemporaryDirectory() as scratch:
        folders = [tempfile.mkdtemp(dir=scratch) for _ in range(millions)]
        chunks = [f"list2DF(list({send_to_r(housing(CHUNK, seed), folder)}))" for seed, folder in enumerate(folders)]
        seconds, *deviances = session(BIGLM.format(chunks=", ".join(chunks), formulas=", ".join(f for f, _ in LINEAR)))
    session.close()
    return seconds, deviances


def main(*sizes):
    rows = []
    for millions in map(int, sizes or (5, 50)):
        with tempfile.TemporaryDirectory() as folder:
            for seed in range(millions):
                housing(CHUNK, seed).to_parquet(Path(folder, f"part{seed:03}.parquet"))
            cluster = LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="1GB", dashboard_address=None)
            with cluster, Client(cluster) as client:
                fit_all(folder, LINEAR[:1])  # the workers import their libraries
                (linear, few, deviances), (logistic, many, _) = fit_all(folder, LINEAR), fit_all(folder, LOGISTIC)
                peak = max(client.run(peak_megabytes).values())
        ratio = None
        if RSCRIPT and millions <= 5:
            theirs, answers = biglm(millions)
            assert np.allclose(answers, deviances, rtol=1e-8)
            ratio = f"{theirs:.3g} s, {theirs / linear:.1f}×"
        rows.append([millions * CHUNK, linear, few, logistic, many, round(peak), ratio])
    headers = ["rows", "five linear, s", "passes", "five logistic, s", "passes", "worker's peak, MB", "biglm"]
    print(tabulate(rows, headers, "github", floatfmt=".3g", intfmt=","))


if __name__ == "__main__":
    main(*sys.argv[1:])
