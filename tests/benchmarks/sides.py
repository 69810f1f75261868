"""Each side of a benchmark: from a data frame and formula text to finished fits with standard errors.

A side returns its best time in seconds and, to check that the answers agree, each model's fitted deviance.
"""

import gc
import importlib.util
import json
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import formulabench as fb
from tests.r_session import RSCRIPT, RSession

BUDGET = 1.0  # seconds of repeats for one side; a slow one runs once


def best_time(job):
    times = []
    # A first run of a second or two may be mostly imports, so it is never the only one.
    while (sum(times) < BUDGET and len(times) < 50) or (len(times) == 1 and times[0] < 3):
        gc.collect()
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            result = job()
        times.append(time.perf_counter() - start)
    return min(times), result


def ours(work, **options):
    def job():
        wb = fb.Workbench(work.data)
        for i, (formula, family) in enumerate(work.models):
            wb.register(f"{family}{i}", formula, family=family, **options)
        fits = wb.pick().fits.values()
        errors = [fit.standard_errors for fit in fits]
        for group in dict.fromkeys(f"{family}*" for _, family in work.models) if work.compared else ():
            wb.anova(group), wb.AIC(group), wb.BIC(group)
        return [fit.deviance for fit in fits], errors

    seconds, (deviances, _) = best_time(job)
    return seconds, deviances


def _deviance(y, mu, family):
    from statsmodels.genmod import families

    return getattr(families, (family or "gaussian").title())().deviance(np.asarray(y), np.asarray(mu))


def _python_peer(fit_one, predict):
    """Peers without anova are let off it."""

    def side(work):
        seconds, fits = best_time(lambda: [fit_one(formula, work.data, family) for formula, family in work.models])
        pairs = zip(fits, work.models, strict=True)
        return seconds, [
            _deviance(work.data[f.split()[0]], predict(fit, work.data), family) for fit, (f, family) in pairs
        ]

    return side


def _statsmodels(formula, data, family):
    import statsmodels.api as sm
    import statsmodels.formula.api as smf

    model = smf.glm(formula, data, family=getattr(sm.families, family.title())()) if family else smf.ols(formula, data)
    fit = model.fit()
    assert len(fit.bse)
    return fit


def _glum(formula, data, family):
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(
        formula=formula, family=family or "normal", alpha=0, drop_first=True, robust=False
    )
    return model.fit(data, store_covariance_matrix=True)


def _pyfixest(formula, data, family):
    import pyfixest

    if family == "binomial":
        return pyfixest.feglm(formula, data, family="logit", vcov="iid")
    return (pyfixest.fepois if family else pyfixest.feols)(formula, data, vcov="iid")


PYTHON_PEERS = {
    "statsmodels": _python_peer(_statsmodels, lambda fit, _: fit.fittedvalues),
    "glum": _python_peer(_glum, lambda fit, data: fit.predict(data)),
    "pyfixest": _python_peer(_pyfixest, lambda fit, _: fit.predict(type="response")),
}

# For each peer in R: the package, a linear fit and a GLM. Each gives a fit with a deviance, after its errors.
_ERRORS = "{{m <- {}; summary(m); m}}"
_FASTGLM = (
    "{frame <- model.frame(f, d); fastglm::fastglm(model.matrix(f, frame), model.response(frame), family, method = 2)}"
)
R_PEERS = {
    "R": ("stats", _ERRORS.format("lm(f, d{options})"), _ERRORS.format("glm(f, family, d{options})")),
    "lm + fastglm": ("fastglm", _ERRORS.format("lm(f, d)"), _FASTGLM),
    "speedglm": (
        "speedglm",
        "list(deviance = summary(eval(bquote(speedglm::speedlm(.(f), d))))$RSS)",
        _ERRORS.format("speedglm::speedglm(f, d, family)"),
    ),
    "fixest": (
        "fixest",
        "list(deviance = fixest::feols(f, d, vcov = 'iid')$ssr)",
        "fixest::feglm(f, d, family, vcov = 'iid')",
    ),
}
_R_JOB = """
d <- list2DF(list({columns})); formulas <- c({formulas}); families <- list({families})
job <- function() {{
  fit <- function(f, family) if (is.null(family)) {linear} else {general}
  fits <- Map(fit, lapply(formulas, as.formula), families)
  names(fits) <- paste0("m", seq_along(fits))
  if ({compared}) for (group in split(names(fits), vapply(families, is.null, NA))) {{
    if (class(fits[[group[1]]])[1] %in% c("lm", "glm"))  # by name: AIC() would deparse the fits themselves
      for (ask in c("anova", "AIC", "BIC")) do.call(ask, lapply(group, as.name), envir = list2env(fits))
  }}
  fits
}}
times <- c()
while (sum(times) < {budget} && length(times) < 50) {{
  gc(); start <- Sys.time(); fits <- job(); times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}}
unname(c(min(times), vapply(fits, function(m) if (is.null(m$deviance)) deviance(m) else m$deviance, 0)))
"""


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


def in_r(peer, work, **options):
    """The better of one BLAS thread and all: which is faster depends on the job."""
    return min(_in_r(peer, work, threads, options) for threads in (1, None))


def _in_r(peer, work, threads, options):
    _, linear, general = R_PEERS[peer]
    extra = "".join(f", {name} = {value}" for name, value in options.items())
    session = RSession(threads)
    with tempfile.TemporaryDirectory() as folder:
        code = _R_JOB.format(
            columns=send_to_r(work.data, folder),
            formulas=json.dumps([formula for formula, _ in work.models])[1:-1],
            families=", ".join("NULL" if not f else f if "(" in f else f"{f}()" for _, f in work.models),
            linear=linear.replace("{options}", extra),
            general=general.replace("{options}", extra),
            compared=str(work.compared).upper(),
            budget=BUDGET,
        )
        try:
            seconds, *deviances = session(f"library(splines); {code}")
        finally:
            session.close()
    return seconds, deviances


def installed_peers():
    peers = {name: side for name, side in PYTHON_PEERS.items() if importlib.util.find_spec(name)}
    if RSCRIPT:
        session = RSession()
        packages = session("rownames(installed.packages())")
        session.close()
        peers |= {
            name: lambda work, name=name: in_r(name, work) for name, peer in R_PEERS.items() if peer[0] in packages
        }
    return peers
