"""Wider measurements, which have no goals and run only when asked for."""

import contextlib
import io
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np

import formulabench as fb
from formulabench.cli import main as shell
from tests.benchmarks import jobs
from tests.benchmarks.fits import fit, r_peer, workbench
from tests.benchmarks.harness import TURNS, Job, figure, show
from tests.benchmarks.jobs import drawn
from tests.benchmarks.sides import THREADS, R, best_time, r_process
from tests.benchmarks.workloads import sigmoid, simulated, sparse, sweeps


def seconds(work):
    """The best turn after one to warm up."""
    return min([best_time(work)[0] for _ in range(1 + TURNS)][1:])


def with_gaps(d, rng):
    return d.assign(**{name: d[name].mask(rng.random(len(d)) < 0.03) for name in ("x0", "x3", "f0")})


def awkward(name, formula=None, family=None, large=10**6, numbers=8, levels=(6, 12), change=None, weights=None):
    """A job at each of two sizes."""

    def draw(sampler, rows):
        work = simulated(sampler, rows, min(numbers, rows // 2), levels, family)
        return work._replace(
            data=change(work.data, sampler.rng) if change else work.data,
            models=[(formula or work.models[0][0], family)],
        )

    lm = f"lm({{f}}, d, weights = {weights or 'NULL'})"
    sides = workbench(**{"weights": weights} if weights else {}), {"R": r_peer("stats", lm, "glm({f}, {family}, d)")}
    return [Job(f"{name}, {rows:,} rows", None, drawn(draw, rows), *sides) for rows in (100, large)]


WIDE = [
    *awkward("text columns", change=lambda d, _: d.astype({"f0": str, "f1": str})),
    *awkward("missing values", change=with_gaps),
    *awkward("missing values, logistic", family="binomial", change=with_gaps),
    *awkward("weights", weights="abs(x0)"),
    *awkward("splines", "y ~ ns(x0, 5) + bs(x1, 6) + poly(x2, 3)"),
    *awkward("factor() and cut()", "y ~ factor(round(x0)) + cut(x1, 5) * x2 + log(abs(x3))"),
    *awkward("interactions", "y ~ f0 * f1 + f0 * (x0 + x1)"),
    *awkward("aliased columns", "y ~ . + I(x0 + x1)", levels=(6,)),
    *awkward("aliased columns, logistic", "y ~ . + I(x0 + x1)", "binomial", levels=(6,)),
    *awkward("ill-conditioned", "y ~ . + I(x0 + 1e-5 * x1^2) + poly(x2 + 9, 4, raw = TRUE)", levels=()),
    *awkward("probit", family='binomial("probit")'),
    *awkward("Gamma", family='Gamma("log")'),
    *awkward(
        "nested factors of 100 and 10 levels",
        "y ~ .",
        levels=(100,),
        change=lambda d, _: d.assign(g=d.f0.str[:-1].astype("category")),
    ),
    *awkward("a factor of 2,000 levels", large=30_000, levels=(2000,)),
    *awkward("1,000 columns, or half the rows", large=30_000, numbers=1000, levels=()),
]

MODELS = {"a": "y ~ x0 + f0", "b": "y ~ x0 * f0 + x1 + f1", "c": "y ~ poly(x0, 3) + x1 + x2 + x3 + f0 + f1"}
SCRIPT = "\n".join([*(f"{name} <- lm({formula}, d)" for name, formula in MODELS.items()), "anova(a, b, c)"])


def _ways(d, folder):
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


def interfaces(sampler):
    rows = {}
    for size in (100, 10**6):
        d = simulated(sampler, size, 4, (5, 8)).data.astype({"f0": str})
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            for name, way in _ways(d, folder).items():
                rows.setdefault(name, {"seconds, with the fitting": name})[f"{len(d):,} rows"] = figure(seconds(way))
    show("Interfaces", list(rows.values()))


def _gappy(sampler, *shape):
    work = simulated(sampler, 10**6, *shape)
    return work._replace(data=with_gaps(work.data, sampler.rng))


def _on_data(function, *args, **options):
    return lambda work: function(args[0], work.data, *args[1:], **options)


_FEATURES = ["peak", "at(peak)", "at(10)"]
GROWING = [  # a name, the draw, the work, and any share of the draw's rows to start from
    ("linear, 20 numbers", drawn(simulated, 10**6, 20), fit),
    ("logistic, 20 numbers", drawn(simulated, 10**6, 20, (), "binomial"), fit),
    ("logistic, 5 numbers, factors of 4 and 5 levels", drawn(_gappy, 5, (4, 5), "binomial"), fit),
    ("Poisson, 10 numbers, factors of 50 and 200 levels", drawn(_gappy, 10, (50, 200), "poisson"), fit),
    ("linear, 5 numbers, a factor of 2,000 levels", drawn(_gappy, 5, (2000,)), fit),
    (
        "`nls`, 3 parameters from a start",
        drawn(sigmoid, 300_000),
        _on_data(fb.nls, "y ~ a * plogis((x - m) / s)", {"a": 8, "m": 4, "s": 2}),
    ),
    ("`nls`, SSlogis", drawn(sigmoid, 300_000), _on_data(fb.nls, "y ~ SSlogis(x, a, m, s)")),
    ("`rbf`, 2 columns", drawn(sigmoid, 20_000), _on_data(fb.rbf, "y ~ x + z")),
    ("a logistic lasso path", drawn(sparse, 10_000, 20, "binomial"), _on_data(fb.cv_glmnet, "y ~ .", "binomial")),
    (
        "`two_stage`, a peak and 2 alternatives",
        sweeps,
        lambda w: fb.two_stage(jobs.PARABOLA, ["~ load", "~ speed + load"], w.data, features=_FEATURES),
    ),
    *((job.name.rpartition(", ")[0], job.draw, job.ours.run) for job in jobs.KINDS + jobs.STAGES),
    *((f"mixed, {job.name.partition(',')[0]}", job.draw, job.ours.run, 0.1) for job in jobs.MIXED[:3]),
]


def _cost(run, work):
    """The rows, the seconds, and the peak beyond the data in MB."""
    time = seconds(lambda: run(work))
    tracemalloc.start()
    run(work)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return len(work.data), time, peak / 1e6


def scaling(sampler):
    def row(name, draw, run, share=1):
        small, large = (_cost(run, draw(sampler._replace(scale=sampler.scale * share * times))) for times in (1, 10))
        growth = {f"{what} at 10×": f"{large[i] / small[i]:.1f}×" for i, what in enumerate(["time", "peak"], 1)}
        return {
            "job": name,
            "rows": f"{small[0]:,}",
            "seconds": figure(small[1]),
            "peak, MB": figure(small[2]),
        } | growth

    show("Memory and growth", [row(*case) for case in GROWING])


ALIKE = ["vcov", "fitted", "residuals", "logLik", "model_matrix", "anova", "confint", "drop1", "Anova", "coeftest"]
ALIKE += ["vcovHC", "vif", "hatvalues", "rstandard", "rstudent", "dffits", "dfbeta", "dfbetas", "covratio"]
ALIKE += ["cooks_distance", "influence_measures", "tidy", "glance", "augment"]


def alike(names):
    return {name: (lambda m, d, name=name: getattr(fb, name)(m), f"{name.replace('_', '.')}(m)") for name in names}


EITHER = {
    "summary, printed": (lambda m, d: str(fb.summary(m)), "capture.output(print(summary(m)))"),
    **alike(ALIKE),
    "update": (lambda m, d: fb.update(m, ". ~ . + z"), "update(m, . ~ . + z)"),
    "add1": (lambda m, d: fb.add1(m, "~ . + z + x1:f0"), "add1(m, ~ . + z + x1:f0)"),
    "Anova, type III": (lambda m, d: fb.Anova(m, 3), "Anova(m, type = 3)"),
    "linearHypothesis": (lambda m, d: fb.linearHypothesis(m, "x1 = x2"), "linearHypothesis(m, 'x1 = x2')"),
    "vcovCL": (lambda m, d: fb.vcovCL(m, "firm"), "vcovCL(m, d$firm)"),
    "outliers": (lambda m, d: fb.outliers(m), "outlierTest(m)"),
}
QUESTIONS = {
    "lm": {
        **EITHER,
        "predict, intervals": (lambda m, d: m.predict(d, interval="prediction"), "predict(m, d, interval = 'pred')"),
        **alike(["bptest", "bgtest", "resettest", "dwtest"]),
    },
    "glm": {**EITHER, "predict, errors": (lambda m, d: m.predict(d, se_fit=True), "predict(m, d, se.fit = TRUE)")},
}


def _restore(shared, kept):
    """So that no try starts from an earlier answer."""
    shared.clear()
    shared.update(kept)


def _answers(sampler, size):
    """Our milliseconds and R's for each question of a model that is already fitted."""
    work, terms = simulated(sampler, size, 6, (5,)), "x1 + x2 + x3 + x4 + x5 + f0"
    d = work.data.rename(columns={"x0": "z"}).eval("yes = (y > 0) * 1")
    d["firm"] = sampler.rng.integers(len(d) // 20, size=len(d))
    work = work._replace(data=d)
    for kind, model in {"lm": (f"y ~ {terms}", None), "glm": (f"yes ~ {terms}", "binomial")}.items():
        m = fit(one := work._replace(models=[model]))
        for r in map(r_process, THREADS):
            r.load(one)
            r("for (name in c('car', 'sandwich', 'lmtest', 'broom')) library(name, character.only = TRUE)")
            r(f"assign('m', {jobs.r_fit(one)}, 'drawn'); NULL")
        forget = partial(_restore, m.design.source.shared, dict(m.design.source.shared))
        for name, (ask, code) in QUESTIONS[kind].items():
            ours, peer = partial(ask, m, d), R(code, "NULL")
            turns = [(best_time(ours, forget)[0], peer.turn(one, threads)[0]) for threads in THREADS * 2]
            yield f"{kind}: {name}", len(d), 1000 * np.min(turns, axis=0)


def questions(sampler):
    rows = {}
    for size in (1000, 10**6):
        for name, count, (ours, theirs) in _answers(sampler, size):
            times = {f"{count:,} rows, ms": figure(ours), f"R at {count:,}, ms": figure(theirs)}
            rows.setdefault(name, {"question": name}).update(times)
    show("Questions of a fit", list(rows.values()))
