"""Linear models and GLMs: each side's way from formula text to fits with standard errors, checked by deviance."""

import importlib

import formulabench as fb
from tests.benchmarks.harness import Job, close
from tests.benchmarks.sides import Python, R


def fit(work, data=None):
    """Our fit of the workload's one model."""
    [(formula, family)], data = work.models, work.data if data is None else data
    return fb.glm(formula, data, family) if family else fb.lm(formula, data)


def workbench(compared=False, **options):
    def run(work):
        wb = fb.Workbench(work.data)
        for i, (formula, family) in enumerate(work.models):
            wb.register(f"{family}{i}", formula, family=family, **options)
        fits = [(each, each.standard_errors) for each in wb.pick().fits.values()]
        for group in dict.fromkeys(f"{family}*" for _, family in work.models) if compared else ():
            wb.anova(group), wb.AIC(group), wb.BIC(group)
        return [each.deviance for each, _ in fits]

    return Python(run)


def _family(name):
    return getattr(importlib.import_module("statsmodels.genmod.families"), (name or "gaussian").title())()


def _python_peer(package, fit_one, predict):
    def run(work):
        module = importlib.import_module(package)
        return [fit_one(module, formula, work.data, family) for formula, family in work.models]

    def deviances(fits, work):
        pairs = zip(fits, work.models, strict=True)
        return [_family(family).deviance(work.data[f.split()[0]], predict(m, work.data)) for m, (f, family) in pairs]

    return Python(run, deviances, package.partition(".")[0])


def _statsmodels(smf, formula, data, family):
    result = (smf.glm(formula, data, family=_family(family)) if family else smf.ols(formula, data)).fit()
    return result, result.bse


def _glum(glum, formula, data, family):
    options = {"formula": formula, "family": family or "normal", "alpha": 0, "drop_first": True, "robust": False}
    return glum.GeneralizedLinearRegressor(**options).fit(data, store_covariance_matrix=True)


def _pyfixest(pyfixest, formula, data, family):
    if family == "binomial":
        return pyfixest.feglm(formula, data, family="logit", vcov="iid")
    return (pyfixest.fepois if family else pyfixest.feols)(formula, data, vcov="iid")


def r_peer(package, linear, general, compare=()):
    """`compare` names the families, or None for linear models, whose fits are asked for anova, AIC and BIC."""

    def code(work):
        lines, groups = [], {}
        for i, (formula, family) in enumerate(work.models):
            call = general if family else linear
            lines.append(f"m{i} <- " + call.format(f=formula, family=family if "(" in str(family) else f"{family}()"))
            lines += [f"summary(m{i})"] * call.startswith(("lm", "glm", "speedglm"))  # the others have their errors
            groups.setdefault(family, []).append(f"m{i}")
        compared = [", ".join(names) for family, names in groups.items() if family in compare]
        lines += [f"{ask}({names})" for names in compared for ask in ("anova", "AIC", "BIC")]
        return "\n".join([*lines, f"list({', '.join(f'm{i}' for i in range(len(work.models)))})"])

    return R(code, "sapply(result, function(m) c(m[['deviance']], m[['RSS']], m[['ssr']], deviance(m))[1])", package)


def peers(compared):
    """Only R's own fits are asked for the comparisons; the others are let off."""
    lm = "lm({f}, d)"
    fastglm = (
        "with(list(x = model.frame({f}, d)), fastglm::fastglm(model.matrix(terms(x), x), x[[1]], {family}, method = 2))"
    )
    fixest = [f"fixest::{call}, vcov = 'iid', nthreads = 0)" for call in ("feols({f}, d", "feglm({f}, d, {family}")]
    return {
        "statsmodels": _python_peer("statsmodels.formula.api", _statsmodels, lambda m, _: m[0].fittedvalues),
        "glum": _python_peer("glum", _glum, lambda m, data: m.predict(data)),
        "pyfixest": _python_peer("pyfixest", _pyfixest, lambda m, _: m.predict(type="response")),
        "R": r_peer("stats", lm, "glm({f}, {family}, d)", [None, "binomial"] * compared),
        "lm + fastglm": r_peer("fastglm", lm, fastglm, [None] * compared),
        "speedglm": r_peer("speedglm", "speedglm::speedlm({f}, d)", "speedglm::speedglm({f}, d, {family})"),
        "fixest": r_peer("fixest", *fixest),
    }


def against_all(name, goal, draw, compared=False, without=None):
    rivals = {peer: side for peer, side in peers(compared).items() if peer != without}
    return Job(name, goal, draw, workbench(compared), rivals, close(1e-4))
