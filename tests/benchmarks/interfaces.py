"""One job through each interface, and each workbench method, at two sizes: python -m tests.benchmarks.interfaces"""

import contextlib
import io
import tempfile
from pathlib import Path

from tabulate import tabulate

import formulabench as fb
from formulabench.cli import main as shell
from tests.benchmarks.sides import best_time
from tests.benchmarks.workloads import simulated

MODELS = {"a": "y ~ x0 + f0", "b": "y ~ x0 * f0 + x1 + f1", "c": "y ~ poly(x0, 3) + x1 + x2 + x3 + f0 + f1"}
SCRIPT = "\n".join([*(f"{name} <- lm({formula}, d)" for name, formula in MODELS.items()), "anova(a, b, c)"])


def jobs(d, folder):
    def bench():
        wb = fb.Workbench(d)
        wb.register(MODELS)
        return wb

    d.to_parquet(file := Path(folder, "d.parquet"))
    options = [word for name, formula in MODELS.items() for word in ("-m", f"{name}: {formula}")]
    return {
        "three fits and anova: functions": lambda: print(fb.anova(*(fb.lm(f, d) for f in MODELS.values()))),
        "the same: workbench": lambda: print(bench().anova()),
        "the same: run_r": lambda: fb.run_r(SCRIPT, data={"d": d}),
        "compare: workbench": lambda: print(bench().compare()),
        "compare: command line, with reading": lambda: shell(["compare", str(file), *options]),
        "compare, all statistics": lambda: print(bench().compare(statistics="all")),
        "cross_validate": lambda: bench().cross_validate(),
        "step": lambda: bench().step("c"),
        "dredge": lambda: bench().dredge("c"),
        "model_table": lambda: print(bench().model_table()),
        "multiplot, as PNG": lambda: bench().multiplot().savefig(io.BytesIO()),
        "plot(fit), as PNG": lambda: fb.plot(bench()["c"]).savefig(io.BytesIO()),
        "report": lambda: bench().report(Path(folder, "report.html")),
        "save and load": lambda: (bench().save(saved := Path(folder, "wb.json")), fb.load(saved, d)),
    }


def main():
    times = {}
    for rows in (100, 10**6):
        d = simulated(rows, 4, (5, 8)).data.astype({"f0": str})
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            for name, job in jobs(d, folder).items():
                times.setdefault(name, []).append(best_time(job)[0])
    rows = [[name, *seconds] for name, seconds in times.items()]
    print(tabulate(rows, ["seconds, with the fitting", "100 rows", "1,000,000 rows"], "github", floatfmt=".2g"))


if __name__ == "__main__":
    main()
