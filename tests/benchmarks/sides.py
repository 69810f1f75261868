"""The clocks. A side's turn on a workload gives its best time, and an answer worked out after the clock stops."""

import atexit
import functools
import gc
import importlib.util
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from tests.r_session import RSCRIPT, RSession

TURN = 0.1  # seconds for which a quick job is repeated in one turn
THREADS = (1, None)  # one BLAS thread, and all: which is faster depends on the job

_R_CLOCK = """local({{
  code <- quote(result <- {{{code}}}); times <- c(); gc()
  while (sum(times) < {turn}) {{
    start <- Sys.time(); eval(code, globalenv()); end <- Sys.time()
    times <- c(times, as.numeric(end) - as.numeric(start))
  }}
  as.numeric(c(min(times), {{{answer}}}))
}})"""


def best_time(work, reset=lambda: None):
    gc.collect()
    time.sleep(0.05)  # the last side's BLAS threads spin for a moment
    times = []
    while sum(times) < TURN:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        reset()
    return min(times), result


class Python(NamedTuple):
    run: Callable  # of the workload
    answer: Callable = lambda result, work: result
    package: str = "formulabench"

    def installed(self):
        return importlib.util.find_spec(self.package) is not None

    def turn(self, work, threads=None):
        with threadpool_limits(threads):
            seconds, result = best_time(lambda: self.run(work))
        return seconds, np.asarray(self.answer(result, work), float)


class R(NamedTuple):
    code: str | Callable  # which sees the rows as `d`; or a function from the workload to such code
    answer: str = "result"
    package: str = "stats"

    def installed(self):
        return bool(RSCRIPT) and bool(r_process(1)(f"nzchar(system.file(package = '{self.package}'))")[0])

    def turn(self, work, threads=None):
        code, r = self.code(work) if callable(self.code) else self.code, r_process(threads)
        r.load(work)
        found = r(_R_CLOCK.format(code=code, answer=self.answer, turn=TURN))
        return found[0], found[1:]


class RProcess(RSession):
    work = None

    def load(self, work):
        """Attached, since the global variables are cleared before each question."""
        if work is not self.work:
            with tempfile.TemporaryDirectory() as folder:
                self(f"""library(splines); if ("drawn" %in% search()) detach("drawn")
                attach(list(d = list2DF(list({send_to_r(work.data, folder)}))), name = "drawn"); NULL""")
            self.work = work


@functools.cache
def r_process(threads):
    atexit.register((process := RProcess(threads)).close)
    return process


def send_to_r(data, folder):
    """R code for the columns, which are read from binary files."""
    columns = []
    for name, column in data.items():
        numeric, path = column.dtype.kind in "fib", Path(folder, name)
        coded = None if numeric else pd.Categorical(column)
        np.asarray(column if numeric else coded.codes + 1, float).tofile(path)
        code = f"readBin({json.dumps(str(path))}, 'double', {len(data)})"
        if not numeric:
            code = f"factor({code}, 1:{len(coded.categories)}, c({json.dumps(coded.categories.tolist())[1:-1]}))"
        columns.append(f"{name} = {code if numeric or column.dtype == 'category' else f'as.character({code})'}")
    return ", ".join(columns)
