"""The lesson's ten models on Parquet files, with two workers of 1 GB.

The logistic models' time per row is compared with that of the same models on at most five million rows in
memory. Both sides are warm, and the data is drawn anew at each run.

python -m tests.benchmarks.out_of_core [MILLIONS ...]
"""

import os
import resource
import secrets
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from tabulate import tabulate

import formulabench as fb
from tests.benchmarks.sides import send_to_r
from tests.benchmarks.workloads import LINEAR, LOGISTIC, housing
from tests.r_session import RSCRIPT, RSession

CHUNK = 10**6
FEW = 5  # millions of rows that fit in memory, and are quick enough to time three times
# The chunks are in memory before the clock starts, so biglm pays nothing for reading them.
BIGLM = """
chunks <- list({chunks}); start <- Sys.time()
fits <- lapply(c({formulas}), function(f) Reduce(update, chunks[-1], biglm::biglm(f, chunks[[1]])))
errors <- lapply(fits, vcov)
c(as.numeric(Sys.time() - start, units = "secs"), vapply(fits, deviance, 0))
"""


def peak_megabytes():
    """Linux's getrusage would also count the memory of the process that started the worker."""
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


class Run(NamedTuple):
    seconds: float
    processor: float  # seconds, in this process and the workers
    passes: int | None
    deviances: list


def clocks(client):
    workers = client.run(time.process_time).values() if client else []
    return np.array([time.perf_counter(), time.process_time() + sum(workers)])


def fit_all(data, models, client=None):
    start, wb = clocks(client), fb.Workbench(data)
    for i, (formula, family) in enumerate(models):
        wb.register(f"m{i}", formula, family=family)
    wb.anova(), wb.AIC(), wb.BIC()
    return Run(*clocks(client) - start, client and wb.source.passes, [fit.deviance for fit in wb.values()])


def median_run(runs, *job):
    return statistics.median_low(fit_all(*job) for _ in range(runs))


def in_memory(files):
    rows = pd.concat(map(pd.read_parquet, files), ignore_index=True)
    fit_all(rows, LOGISTIC)
    return median_run(3, rows, LOGISTIC)


def biglm(seeds):
    os.environ.pop("MALLOC_TRIM_THRESHOLD_", None)  # a cluster leaves it set here, and it would slow R
    session = RSession()
    with tempfile.TemporaryDirectory() as scratch:
        folders = [tempfile.mkdtemp(dir=scratch) for _ in seeds]
        columns = [send_to_r(housing(CHUNK, seed), folder) for seed, folder in zip(seeds, folders, strict=True)]
        chunks = [f"list2DF(list({each}))" for each in columns]
        seconds, *deviances = session(BIGLM.format(chunks=", ".join(chunks), formulas=", ".join(f for f, _ in LINEAR)))
    session.close()
    return seconds, deviances


def main(*sizes):
    rows, first = [], secrets.randbelow(10**6)
    for millions in map(int, sizes or (5, 50)):
        seeds, runs = range(first, first + millions), 3 if millions <= FEW else 1
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as small:
            files = [Path(folder, f"part{seed}.parquet") for seed in seeds]
            for seed, file in zip(seeds, files, strict=True):
                housing(CHUNK, seed).to_parquet(file)
            for number in range(2):
                housing(CHUNK // 10, number).to_parquet(Path(small, f"part{number}.parquet"))
            cluster = LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="1GB", dashboard_address=None)
            with cluster, Client(cluster) as client:
                fit_all(small, LINEAR), fit_all(small, LOGISTIC)  # the workers import their libraries
                linear, logistic = (median_run(runs, folder, models, client) for models in (LINEAR, LOGISTIC))
                peak = max(client.run(peak_megabytes).values())
            memory = in_memory(files[:FEW])
        assert millions > FEW or np.allclose(logistic.deviances, memory.deviances, rtol=1e-9, atol=0)
        scale, ratio = millions / min(millions, FEW), None
        slower = [f"{logistic[at] / (scale * memory[at]):.1f}×" for at in range(2)]
        if RSCRIPT and millions <= FEW:
            theirs, answers = biglm(seeds)
            assert np.allclose(answers, linear.deviances, rtol=1e-8)
            ratio = f"{theirs:.3g} s, {theirs / linear.seconds:.1f}×"
        times = [linear.seconds, linear.passes, logistic.seconds, logistic.passes]
        rows.append([millions * CHUNK, *times, *slower, round(peak), ratio])
    headers = [
        "rows",
        "five linear, s",
        "passes",
        "five logistic, s",
        "passes",
        "per row, against memory",
        "in CPU time",
    ]
    print(tabulate(rows, [*headers, "worker's peak, MB", "biglm"], "github", floatfmt=".3g", intfmt=","))
    print(f"\nThe seeds start at {first}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
