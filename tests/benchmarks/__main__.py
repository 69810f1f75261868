"""Time formulabench beside whichever peers are installed, and print the tables of docs/performance.md.

With no word, it runs the tables small, large, search, kinds, mixed, stages and loops. A word is one of those, or part
of the name of a job in them; or wide, interfaces, breadth, scaling, questions or dask, which run only when asked for.
"""

import argparse
import secrets
import subprocess
import sys
import warnings

import numpy as np

from tests.benchmarks import harness, surveys
from tests.benchmarks.breadth import breadth
from tests.benchmarks.jobs import TABLES
from tests.benchmarks.workloads import Sampler


def dask(sampler):
    millions = [] if sampler.scale == 1 else [str(max(1, round(50 * sampler.scale)))]
    print("## Data larger than memory\n", flush=True)
    subprocess.run([sys.executable, "-m", "tests.benchmarks.out_of_core", *millions], check=True)


SURVEYS = {
    "interfaces": surveys.interfaces,
    "breadth": breadth,
    "scaling": surveys.scaling,
    "questions": surveys.questions,
    "dask": dask,
}


def chosen(word):
    """The title of its table and the job, for each that a word asks for."""
    if word == "wide":
        return [("Awkward inputs", job) for job in surveys.WIDE]
    if word in TABLES:
        return [(TABLES[word][0], job) for job in TABLES[word][1]]
    return [(title, job) for title, jobs in TABLES.values() for job in jobs if word in job.name]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD", default=list(TABLES))
    parser.add_argument("--rounds", type=int, default=3, metavar="N", help="draws of each job (3)")
    parser.add_argument("--scale", type=float, default=1, help="a share of the rows, to check that the jobs run")
    parser.add_argument("--seed", type=int, default=secrets.randbits(32), help="to draw an earlier run's data again")
    args = parser.parse_args()
    if args.rounds < 1 or args.scale <= 0:
        parser.error("--rounds and --scale must be positive")
    tables = {}
    for word in (word for word in args.words if word not in SURVEYS):
        for title, job in chosen(word) or parser.error(f"no table or job is called {word!r}"):
            tables.setdefault(title, {})[job.name] = job
    warnings.simplefilter("ignore")
    print(f"Seed {args.seed}, rounds {args.rounds}, scale {args.scale:g}.\n", flush=True)
    confirmed = [
        harness.run(title, jobs.values(), args.seed, args.rounds, args.scale) for title, jobs in tables.items()
    ]
    for word in filter(SURVEYS.get, args.words):
        SURVEYS[word](Sampler(np.random.default_rng(args.seed), args.scale, spread=0))
    return 0 if all(confirmed) else "In some round, no peer agreed with us: see the notes under the tables."


if __name__ == "__main__":
    sys.exit(main())
