"""Bindings that draw random numbers about a model: `boot`, `cv.glm` and `simulate`."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import formulabench as fb
from formulabench import rng
from formulabench.diagnostics.simulation import Draw, simulate
from formulabench.engine.columns import Array
from formulabench.errors import FormulaBenchError, one_of
from formulabench.paste.delegating import to_option
from formulabench.paste.revisiting import with_present_data
from formulabench.paste.session import Session
from formulabench.plots.columns import plot_replicates
from formulabench.progress import tracked
from formulabench.resampling.bootstrap import INTERVALS, Bootstrap, BootstrapIntervals, resamples
from formulabench.rlang import values
from formulabench.rlang.calls import RANDOM, Callback, binder, method
from formulabench.rlang.classes import expose, field
from formulabench.rlang.coercion import combine, strings
from formulabench.rlang.conversion import from_matrix, to_frame, to_r
from formulabench.rlang.environments import Arguments, Environment
from formulabench.rlang.limits import Refusal, checked_length
from formulabench.rlang.quoting import matched_call
from formulabench.rlang.values import cells, number, whole
from formulabench.rlang.vectors import Integer

bind = binder("Resampling", draws=True)
expose(Bootstrap, "boot", "R t")
field(Bootstrap, "t0")(lambda _, boot: to_r(boot.t0).named(boot.names))
expose(BootstrapIntervals, "bootci", "R t0 normal basic student percent bca")


@bind("boot", "data statistic R sim stype strata !L !m !weights ran.gen mle !simple ... ?parallel ?ncpus ?cl")
def boot(
    session: Session,
    call: Any,
    data: Any,
    statistic: Callback,
    R: int,
    dots: Arguments,
    sim: str = "ordinary",
    stype: str = "i",
    strata: Any = None,
    ran_gen: Callback | None = None,
    mle: Any = None,
) -> Bootstrap:
    indices = codes = None
    if one_of("sim", sim, ["ordinary", "parametric"]) == "parametric":
        generate = ran_gen or (lambda data, mle: data)
        first, rest = [data], ([generate(data, mle)] for _ in range(checked_length(R)))
    else:
        one_of("stype", stype, ["i"])
        count = values.length(data)
        codes = np.zeros(count, int) if strata is None else values.as_factor(strata).codes
        if len(codes) != count or (codes < 0).any():
            raise FormulaBenchError("strata needs a value for each row of the data.")
        indices = resamples(codes, R)
        first, rest = [data, Integer(np.arange(count) + 1.0)], ([data, Integer(each + 1.0)] for each in indices)
    original = combine([(None, statistic(*first, dots=dots))])
    t = np.empty((R, checked_length(R * len(t0 := cells(original))) // max(R, 1)))
    for at, arguments in zip(tracked(range(R), "Resampling"), rest, strict=True):
        if len(found := cells(statistic(*arguments, dots=dots))) != len(t0):
            raise FormulaBenchError(
                f"The statistic has {len(t0)} values for the data, but {len(found)} for a resample."
            )
        t[at] = found
    written = matched_call(session.functions["boot"], call).text
    return Bootstrap(written, t0, t, original.names and original.names.labels(), indices, codes)


@bind("Boot", "object f !labels R method")
def boot_cases(
    session: Session, env: Environment, object: Any, f: Callback | None = None, R: int = 999, method: str = "case"
) -> Bootstrap:
    """car's, of the rows that the model used."""
    one_of("method", method, ["case"])
    if (
        object.design not in session.calls
        or object.design.omitted
        or "subset" in dict(session.calls[object.design].call.arguments)
    ):
        raise Refusal("Boot() takes a model that this script has fitted to all the rows of its data. Use boot().")
    statistic = f or Callback(session.functions["coef"], session, env)
    indices = resamples(codes := np.zeros(object.nobs, int), checked_length(R))
    original = statistic(with_present_data(session, env, object))
    t = np.full((R, original.size), np.nan)
    for at in tracked(range(R), "Resampling"):
        found = cells(statistic(session.built_in("update", env, object, subset=Integer(indices[at] + 1.0))))
        if len(found) == original.size:  # else a level was not drawn
            t[at] = found
    return Bootstrap("Boot()", cells(original), t, original.names and original.names.labels(), indices, codes)


def _bootstrap(x: Any) -> Bootstrap:
    if not isinstance(x, Bootstrap):
        raise FormulaBenchError(f"This needs the result of boot(), not {values.describe(x)}.")
    return x


@bind("boot.ci", "boot.out conf type index", draws=False)
def boot_ci(boot_out: Any, conf: Array | None = None, type: Any = None, index: Array | None = None) -> Any:
    """As in R, a second statistic is by default taken for the variance of the first."""
    count = len(_bootstrap(boot_out).t0)
    first, *second = (whole(to_r(each), 1, count) - 1 for each in ([1, 2][:count] if index is None else index[:2]))
    asked = [one_of("type", each, ["all", *INTERVALS]) for each in strings(type) or ["all"]]
    lacking = {"stud": not second, "bca": boot_out.indices is None}
    types = [each for each in INTERVALS if each in asked or "all" in asked]
    types = [each for each in types if not lacking.get(each)] or types
    return BootstrapIntervals(boot_out, types, first, np.array([0.95]) if conf is None else conf, [*second, None][0])


@bind("boot.array", "boot.out indices", draws=False)
def boot_array(boot_out: Any, indices: bool = False) -> Any:
    counts = _bootstrap(boot_out).frequencies()
    return boot_out.indices + 1 if indices else counts


@method("confint", "boot", "object parm level type")
def _confint(object: Bootstrap, parm: Array | None = None, level: float = 0.95, type: str = "bca") -> Any:
    count, type = len(object.t0), one_of("type", type, ["bca", "norm", "basic", "perc"])
    places = range(count) if parm is None else [whole(to_r(each), 1, count) - 1 for each in parm]
    limits, headings = [object.interval(type, at, level)[-2:] for at in places], [50 - 50 * level, 50 + 50 * level]
    return from_matrix(pd.DataFrame(limits, pd.Index(places), [f"{each:g} %" for each in headings]))


@method("plot", "boot", "x index ?...", silent=True)
def _plot(session: Session, x: Bootstrap, index: Any = None) -> None:
    t = x.t[:, at := 0 if index is None else whole(index, 1, len(x.t0)) - 1]
    session.show(plot_replicates(pd.Series(t[np.isfinite(t)], name="t*"), x.t0[at]))


@method("summary", "boot", "object")
def _summary(object: Bootstrap) -> Any:
    table = object.statistics().set_axis(["original", "bootBias", "bootSE"], axis=1).reset_index(drop=True)
    return table.assign(bootMed=np.nanmedian(object.t, axis=0))


@bind("cv.glm", "data glmfit cost K")
def cv_glm(data: Any, glmfit: Any, cost: Callback | None = None, K: Any = None) -> Any:
    return fb.cv_glm(to_frame(data), glmfit, cost and (lambda y, fitted: number(cost(y, fitted))), to_option(K))


@contextlib.contextmanager
def own_stream(session: Session, env: Environment, seed: int | None) -> Iterator[Draw]:
    """The script's generators. With a seed they neither need nor move the script's stream."""
    with contextlib.ExitStack() as stack:
        if seed is not None:
            stack.enter_context(rng.aside(seed))
            if lost := session.stale.pop(RANDOM, None):
                stack.callback(session.stale.update, {RANDOM: lost})
        yield lambda name, *parameters: cells(session.built_in(name, env, *parameters))


@bind("simulate", "object nsim seed use.u")
def simulate_(
    session: Session, env: Environment, object: Any, nsim: int = 1, seed: int | None = None, use_u: bool = False
) -> Any:
    with own_stream(session, env, seed) as draw:
        return simulate(object, nsim, draw, use_u)
