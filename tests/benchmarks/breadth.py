"""Each kind of model through each interface, and what is asked of its fit, on 100 rows and on a million."""

import contextlib
import io
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import formulabench as fb
from formulabench.cli import main as shell
from tests.benchmarks.harness import figure, show
from tests.benchmarks.surveys import seconds
from tests.benchmarks.workloads import response, simulated

TERMS = "x0 + x1 + x2 + f0"
MODELS = {  # the formula, and any family
    "lm": (f"y ~ {TERMS}", None),
    "glm": (f"yes ~ {TERMS}", "binomial"),
    "glm_nb": (f"count ~ {TERMS}", None),
    "polr": (f"grade ~ {TERMS}", None),
    "multinom": (f"grade ~ {TERMS}", None),
    "zeroinfl": (f"count ~ {TERMS} | x0", None),
    "hurdle": (f"count ~ {TERMS} | x0", None),
    "betareg": (f"share ~ {TERMS}", None),
    "logistf": (f"yes ~ {TERMS}", None),
    "rlm": (f"y ~ {TERMS}", None),
    "rq": (f"y ~ {TERMS}", None),
    "nls": ("size ~ SSlogis(x0, top, middle, width)", None),
    "lmer": (f"y ~ {TERMS} + (1 | g)", None),
    "glmer": (f"yes ~ {TERMS} + (1 | g)", "binomial"),
    "gam": ("y ~ s(x0) + s(x1) + x2 + f0", None),
}
QUESTIONS = {
    "confint": fb.confint,
    "drop1": fb.drop1,
    "predict": lambda fit: fb.predict(fit, fit.design.source.frame),
    "avg_slopes": fb.avg_slopes,
    "emmeans": lambda fit: fb.emmeans(fit, "f0"),
    "cross_validate": lambda fit: fb.cross_validate(fit, k=5),
    "compare": fb.compare,
    "plot": lambda fit: fb.plot(fit).savefig(io.BytesIO()),
}
_LONG = 2  # seconds, past which a call is timed once


def draw(sampler, rows):
    d, rng = simulated(sampler, rows, 3, (4,)).data, sampler.rng
    d["g"] = rng.integers(max(10, len(d) // 100), size=len(d))
    eta = 0.4 * (d.x0 - d.x1).to_numpy() + rng.normal(0, 0.5, len(d))[d.g]
    mean = 1 / (1 + np.exp(-eta))
    return d.assign(
        y=d.y + eta,
        yes=response(rng, eta, "binomial"),
        count=response(rng, eta, "zeros"),
        grade=np.digitize(d.y, [-0.7, 0, 0.7]),
        share=rng.beta(20 * mean, 20 * (1 - mean)),
        size=rng.normal(10 / (1 + np.exp(-2 * d.x0))),
    ).astype({"grade": "category"})


def _interfaces(kind, d, file):
    """Ways to fit a model and print its summary. The shell also reads the file."""
    formula, family = MODELS[kind]
    options = {"family": family} if family else {}

    def workbench():
        wb = fb.Workbench(d)
        wb.register("m", formula, model=kind, **options)
        print(fb.summary(wb["m"]))

    def command():
        words = ["summary", str(file), formula.replace("grade", "factor(grade)"), "--kind", kind]
        assert not shell([*words, *["--family", family] * bool(family)])

    script = f"summary({kind.replace('_', '.')}({formula}, data = d{f', family = {family}' * bool(family)}))"
    return {
        "function": lambda: print(fb.summary(getattr(fb, kind)(formula, d, **options))),
        "workbench": workbench,
        "run_r": lambda: fb.run_r(script, data={"d": d}),
        "shell": command,
    }


def _timed(work):
    """Blank for what a kind refuses."""
    start = time.perf_counter()
    try:
        work()
    except fb.FormulaBenchError:
        return ""
    return figure(first if (first := time.perf_counter() - start) > _LONG else seconds(work))


def breadth(sampler):
    for size in (100, 10**6):
        d, fitting, asking = draw(sampler, size), [], []
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            d.to_parquet(file := Path(folder, "d.parquet"))
            for kind, (formula, family) in MODELS.items():
                fitting.append({"kind": kind} | {name: _timed(way) for name, way in _interfaces(kind, d, file).items()})
                fit = getattr(fb, kind)(formula, d, **{"family": family} if family else {})
                asking.append({"kind": kind} | {name: _timed(partial(ask, fit)) for name, ask in QUESTIONS.items()})
                print(*fitting[-1].values(), *asking[-1].values(), sep=" | ", file=sys.stderr)
        show(f"A fit and its printed summary, {len(d):,} rows, in seconds", fitting)
        show(f"Questions of each kind, {len(d):,} rows, in seconds", asking)
