"""Time formulabench beside whichever peers are installed: python -m tests.benchmarks [WORD] [--peers NAME ...]"""

import argparse
import compileall
import subprocess
import sys
from pathlib import Path

import numpy as np
from tabulate import tabulate

import formulabench as fb
from tests.benchmarks import sides
from tests.benchmarks.workloads import HEADLINE

_ROWS = "d = pd.DataFrame({'x': [1., 2, 3, 4, 5, 6], 'y': [2., 1, 4, 3, 6, 8]})"
COLD = {
    "formulabench": f"import pandas as pd, formulabench as fb; {_ROWS}; print(fb.summary(fb.lm('y ~ x', d)))",
    "statsmodels": f"import pandas as pd, statsmodels.formula.api as smf; {_ROWS}; "
    "print(smf.ols('y ~ x', d).fit().summary())",
}


def race(name, work, peers):
    """Our time, and that of each peer that gives the same deviances."""
    seconds, deviances = sides.ours(work)
    times = {}
    for peer, side in peers.items():
        try:
            theirs, answers = side(work)
        except Exception as error:  # peers refuse some of these models, above all the separated ones
            print(f"{name}: {peer} failed: {str(error)[:90]}", file=sys.stderr)
            continue
        if np.allclose(answers, deviances, rtol=1e-4):
            times[peer] = theirs
        else:
            print(f"{name}: {peer} ({theirs:.3g} s) gave other deviances: {answers}", file=sys.stderr)
    return seconds, times


def cold_start():
    compileall.compile_dir(Path(fb.__file__).parent, quiet=1)  # as pip does when it installs

    def seconds(code):
        return sides.best_time(lambda: subprocess.run([sys.executable, "-c", code], check=True, capture_output=True))[0]

    times = {name: min(seconds(code), seconds(code)) for name, code in COLD.items()}
    return times.pop("formulabench"), times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word", nargs="?", default="", help="only the workloads whose name has this")
    parser.add_argument("--peers", nargs="*", help="only these peers")
    args = parser.parse_args()
    peers = {name: side for name, side in sides.installed_peers().items() if args.peers is None or name in args.peers}
    races = [(name, goal, lambda name=name, make=make: race(name, make(), peers)) for name, goal, make in HEADLINE]
    rows = []
    for name, goal, run in [*races, ("a new process: import, a small lm, its summary", 2, cold_start)]:
        if args.word not in name:
            continue
        try:
            seconds, times = run()
        except fb.FormulaBenchError as error:
            print(f"{name}: skipped. {error}", file=sys.stderr)
            continue
        ratio = f"{min(times.values()) / seconds:.1f}× {min(times, key=times.get)}" if times else ""
        rows.append({"workload": name, "ours": seconds, **times, "against the fastest": ratio, "goal": f"{goal}×"})
        print(rows[-1], file=sys.stderr)
    columns = ["workload", "ours", *peers, "against the fastest", "goal"]
    print(tabulate([[row.get(column) for column in columns] for row in rows], columns, "github", floatfmt=".3g"))


if __name__ == "__main__":
    main()
