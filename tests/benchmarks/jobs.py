"""Every ratio, each declared once. The sizes in the names are the middles of what is drawn."""

import compileall
import importlib
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import formulabench as fb
from tests.benchmarks.fits import against_all, fit
from tests.benchmarks.harness import Job, close
from tests.benchmarks.sides import Python, R
from tests.benchmarks.workloads import LINEAR, LOGISTIC, Workload, grouped, housing, simulated, sparse, sweeps, wiggly


def drawn(generator, *args, **options):
    return lambda sampler: generator(sampler, *args, **options)


def r_fit(work):
    [(formula, family)] = work.models
    return f"glm({formula}, {family}, d)" if family else f"lm({formula}, d)"


def resampled(sampler, rows, models):
    return Workload(housing(sampler.rows(rows), sampler.rng), models)


def nested(sampler, rows):
    data = simulated(sampler._replace(spread=0), sampler.rows(rows), 5, (4,), "binomial").data
    return Workload(data, [(f"y ~ {' + '.join(data.columns.drop('y')[:size])}", "binomial") for size in range(2, 7)])


def summarised(name, family, printed):
    def ours(work):
        summary = fb.summary(fit(work))
        fields = ["null_deviance", "deviance_resid"] if family else ["fstatistic", "residuals"]  # R's are not lazy
        return summary.coefficients, [getattr(summary, x) for x in ["cov_unscaled", *fields]], printed and str(summary)

    side = Python(ours, lambda result, _: np.asarray(result[0])[:, :2].ravel("F"))
    peer = R(lambda w: f"s <- summary({r_fit(w)})" + "; print(s)" * printed, "coef(s)[, 1:2]")
    name = f"{name} and its summary{', printed' * printed}, 120 rows"
    return Job(name, 1.5, drawn(simulated, 120, 3, (3,), family), side, {"R": peer})


def new_process(package, imports, model, summary, slope):
    def run(work):
        code = f"import pandas as pd, {imports}; m = {model}('y ~ x0', pd.DataFrame({work.data.to_dict('list')}))"
        command = [sys.executable, "-c", f"{code}; print({summary}); print({slope}['x0'])"]
        return subprocess.run(command, check=True, capture_output=True).stdout.split()[-1]

    return Python(run, lambda slope, _: float(slope), package)


def few_rows(sampler):
    compileall.compile_dir(Path(fb.__file__).parent, quiet=1)  # as pip does when it installs
    return simulated(sampler, 10, 1)


SMALL = [
    against_all(
        "the lesson, its own 2,620 rows: ten fits, anova, AIC, BIC",
        2,
        lambda _: Workload(housing(), LINEAR + LOGISTIC),
        compared=True,
    ),
    against_all("the lesson, resampled to 2,620 rows", 2, drawn(resampled, 2620, LINEAR + LOGISTIC), compared=True),
    against_all("five logistic models without separation, 2,600 rows", None, drawn(nested, 2600), compared=True),
    *(summarised(*kind, printed) for kind in [("`lm`", None), ("`glm`", "binomial")] for printed in (False, True)),
    Job(
        "a new process: import, an `lm`, its summary",
        2,
        few_rows,
        new_process("formulabench", "formulabench as fb", "fb.lm", "fb.summary(m)", "fb.coef(m)"),
        {
            "statsmodels": new_process(
                "statsmodels", "statsmodels.formula.api as smf", "smf.ols", "(m := m.fit()).summary()", "m.params"
            )
        },
    ),
]

linear = partial(against_all, without="lm + fastglm")  # which would be R again
LARGE = [
    linear("the five linear models, 1,000,000 rows", 12, drawn(resampled, 10**6, LINEAR)),
    against_all("the five logistic models, 800,000 rows", 10, drawn(resampled, 800_000, LOGISTIC)),
    linear("linear, 500,000 × 40", 5, drawn(simulated, 500_000, 40)),
    against_all("logistic, 500,000 × 40", 3, drawn(simulated, 500_000, 40, (), "binomial")),
    against_all("logistic, 400,000 × 48, correlated", 6, drawn(simulated, 400_000, 48, (), "binomial", shared=1)),
    against_all("Poisson, 500,000 × 10, 50 and 200 levels", 2, drawn(simulated, 500_000, 10, (50, 200), "poisson")),
    against_all("Poisson, 600,000 × 10, 35 and 260 levels", 3, drawn(simulated, 600_000, 10, (35, 260), "poisson")),
]


def cross_validation(name, goal, rows, count, family=None):
    def draw(sampler):
        work = sparse(sampler, rows, count, family)
        size = len(work.data)
        fb.set_seed(1)  # the folds that cv.glm draws after set.seed(1)
        return work._replace(given=np.asarray(fb.sample(np.tile(np.arange(10), -(-size // 10)), size)))

    ours = Python(lambda w: fb.cross_validate(fit(w), folds=w.given, loss="squared")["loss"])
    code = f"set.seed(1); boot::cv.glm(d, glm(y ~ ., {family or 'gaussian'}, d), K = 10)"
    return Job(name, goal, draw, ours, {"boot::cv.glm": R(code, "result$delta[1]", "boot")})


def stability(name, family=None):
    def draw(sampler):
        """R is given the rows that `stability` draws from its default seed."""
        work, times, rng = sparse(sampler, 200, 6, family), sampler.rows(100, 5), np.random.default_rng(0)
        return work._replace(given=[rng.integers(len(work.data), size=len(work.data)) + 1 for _ in range(times)])

    def code(work):
        samples = ", ".join(f"'{' '.join(map(str, rows))}'" for rows in work.given)
        return f"""search <- function(d) labels(terms(step({r_fit(work)}, trace = 0))); search(d)
        lapply(strsplit(c({samples}), " "), function(rows) search(d[as.integer(rows), ]))"""

    ours = Python(
        lambda w: fb.stability(lambda rows: fb.step(fit(w, rows), trace=False), w.data, len(w.given)),
        lambda result, w: [dict(result.terms["count"]).get(name, 0) for name in w.data.columns[:-1]],
    )
    return Job(name, None, draw, ours, {"R's step": R(code, "table(factor(unlist(result), head(names(d), -1)))")})


_LEAPS = "summary(leaps::regsubsets(y ~ ., d, nvmax = ncol(d) - 1, method = '{}'))"
# leaps walks the whole path; `step` stops where the AIC first rises.
_PATH = "rss <- rev(result$rss); aic <- nrow(d) * log(rss) - 2 * seq_along(rss); rss[1:which(diff(c(aic, Inf)) > 0)[1]]"
SEARCH = [
    Job(
        "backward `step`, 50,000 × 30",
        4,
        drawn(sparse, 50_000, 30),
        Python(lambda w: fb.step(fit(w), trace=False), lambda m, _: m.anova["Resid. Dev"]),
        {"leaps": R(_LEAPS.format("backward"), _PATH, "leaps")},
    ),
    Job(
        "logistic `step`, 25,000 × 14",
        50,
        drawn(sparse, 25_000, 14, "binomial"),
        Python(lambda w: fb.step(fit(w), trace=False), lambda m, _: [*m.anova["AIC"], *m.coefficients]),
        {"R's step": R("step(glm(y ~ ., binomial, d), trace = 0)", "c(result$anova$AIC, coef(result))")},
    ),
    Job(
        "`dredge`, 200 × 11",
        200,
        lambda sampler: sparse(sampler._replace(spread=0), sampler.about(200), 11),  # a column more doubles the job
        Python(lambda w: fb.dredge(fit(w)), lambda table, _: [*table["AICc"], *table["weight"], *table["x1"]]),
        {
            "MuMIn": R(
                "MuMIn::dredge(lm(y ~ ., d, na.action = na.fail))", "with(result, c(AICc, c(weight), x1))", "MuMIn"
            )
        },
    ),
    Job(
        "exhaustive subsets, 50,000 × 30",
        2,
        drawn(sparse, 50_000, 30),
        Python(
            lambda w: fb.regsubsets("y ~ .", w.data, nvmax=w.data.shape[1] - 1), lambda t, _: [*t["rss"], *t["bic"]]
        ),
        {"leaps": R(_LEAPS.format("exhaustive"), "c(result$rss, result$bic)", "leaps")},
    ),
    cross_validation("10-fold `cross_validate`, 50,000 × 30", 25, 50_000, 30),
    cross_validation("logistic 10-fold `cross_validate`, 500 × 8", None, 500, 8, "binomial"),
    stability("`stability` of `step`, 100 samples of 200 × 6"),
    stability("`stability` of logistic `step`, 100 samples of 200 × 6", "binomial"),
]


def with_errors(kind, formula):
    return Python(lambda w: np.append((m := kind(formula, w.data)).log_likelihood, np.sort(m.standard_errors)))


def in_statsmodels(build, **options):
    def run(work):
        sm = importlib.import_module("statsmodels.api")
        result = build(sm, work.data.y.to_numpy(), sm.add_constant(work.data.drop(columns="y").to_numpy()))
        result = result.fit(disp=0, **options)
        return np.append(result.llf, np.sort(np.ravel(result.bse)))

    return {"statsmodels": Python(run, package="statsmodels")}


def penalised(sampler):
    """With scikit-learn's own penalties and folds, since it neither standardises nor ends a path early."""
    work = sparse(sampler, 150_000, 60)
    x, y = work.data.drop(columns="y"), work.data.y
    penalties = np.abs((y - y.mean()) @ x).max() / len(y) * np.geomspace(1, 1e-3, 100)
    folds = np.sort(np.arange(len(y)) % 10)
    return work._replace(given={"lambda_": penalties, "folds": folds, "standardize": False, "s": "lambda.min"})


def lasso_cv(answer):
    def run(work):
        model = importlib.import_module("sklearn.linear_model").LassoCV(cv=10)
        return model.fit(work.data.drop(columns="y"), work.data.y)

    return {"scikit-learn": Python(run, lambda m, _: answer(m.mse_path_.mean(axis=1)), "sklearn")}


_CLM = "m <- ordinal::clm(factor(y) ~ ., data = d); c(logLik(m), sort(sqrt(diag(vcov(m)))))"
_GLMNET = "glmnet::cv.glmnet(as.matrix(d[names(d) != 'y']), d$y)"
_SLOPES = "marginaleffects::avg_slopes(glm(y ~ ., binomial, d), newdata = d)"
_SMOOTHS = "y ~ " + " + ".join(f"s(x{j}, bs = 'cr')" for j in range(4))
_BAM = f"mgcv::bam({_SMOOTHS}, data = d, discrete = TRUE, nthreads = {{}})"
KINDS = [
    Job(
        "`polr`, five levels, 150,000 × 12",
        4,
        drawn(simulated, 150_000, 12, (), "ordered", 0.5),
        with_errors(fb.polr, "factor(y) ~ ."),
        {"ordinal::clm": R(_CLM, package="ordinal")},
        close(5e-3),
    ),
    Job(
        "`multinom`, four levels, 120,000 × 14",
        2,
        drawn(simulated, 120_000, 14, (), "unordered", 0.5),
        with_errors(fb.multinom, "factor(y) ~ ."),
        in_statsmodels(lambda sm, y, x: sm.MNLogit(y, x)),
        close(5e-3),
    ),
    Job(
        "`zeroinfl`, Poisson, 80,000 × 6",
        5,
        drawn(simulated, 80_000, 6, (), "zeros", 0.5),
        with_errors(fb.zeroinfl, "y ~ ."),
        in_statsmodels(lambda sm, y, x: sm.ZeroInflatedPoisson(y, x, x), maxiter=500),
        lambda ours, theirs: close(1e-6)(ours[0], theirs[0]),  # its errors are a few per cent below R's and ours
    ),
    Job(
        "a logistic `glm` and its `avg_slopes`, 80,000 × 10",
        30,
        drawn(simulated, 80_000, 10, (), "binomial", 0.5),
        Python(lambda w: fb.avg_slopes(fit(w)), lambda t, _: [*np.sort(t["estimate"]), *np.sort(t["std.error"])]),
        {"marginaleffects": R(_SLOPES, "c(sort(result$estimate), sort(result$std.error))", "marginaleffects")},
        close(5e-3),
    ),
    Job(
        "a 10-fold lasso path on the same penalties, 150,000 × 60",
        8,
        penalised,
        Python(lambda w: fb.cv_glmnet("y ~ .", w.data, **w.given), lambda m, _: m.cvm),
        lasso_cv(np.asarray),
        close(1e-3),
    ),
    Job(
        "a 10-fold lasso path with each side's defaults, 150,000 × 60",
        8,
        drawn(sparse, 150_000, 60),
        Python(lambda w: fb.cv_glmnet("y ~ .", w.data), lambda m, _: min(m.cvm)),
        lasso_cv(np.min) | {"glmnet": R(_GLMNET, "min(result$cvm)", "glmnet")},
        close(0.01),  # the folds and the penalties differ
    ),
    Job(
        "additive: four cubic smooths by REML, 200,000 rows",
        2,
        drawn(wiggly, 200_000),
        Python(
            lambda w: ((m := fb.gam(_SMOOTHS, w.data, method="REML")), m.standard_errors),
            lambda result, w: [fb.predict(result[0], w.data[:1000], se_fit=True)[name] for name in ("fit", "se_fit")],
        ),
        {f"bam, nthreads = {n}": R(_BAM.format(n), "fitted(result)[1:1000]", "mgcv") for n in (1, 2)},
        lambda ours, theirs: (np.abs(ours[0] - theirs) < ours[1]).all(),  # within an error, as bam rounds the columns
    ),
]


def mixed(name, terms, rows, levels, family=None):
    def ours(work):
        [(formula, _)] = work.models
        m = fb.glmer(formula, work.data, family) if family else fb.lmer(formula, work.data)
        return [fb.logLik(m), *m.standard_errors]

    def mixedlm(work):
        [(formula, _)], peer = work.models, importlib.import_module("mixedlm")
        m = peer.glmer(formula, work.data, family=peer.families.Binomial()) if family else peer.lmer(formula, work.data)
        return [m.logLik().value, *np.sqrt(np.diag(m.vcov()))]

    def mixedlm_rs(work):
        fixed = work.models[0][0].removesuffix(f" + {terms}")
        m = importlib.import_module("mixedlm_rs").mixedlm(fixed, work.data, groups="g", re_formula="~x0").fit()
        return [m.llf, *np.asarray(m.bse_fe)]

    def in_r(package, call, covariance):
        answer = f"c(logLik(m), sqrt(diag({covariance})))"
        return R(lambda w: f"m <- {package}::{call.format(w.models[0][0])}; {answer}", package=package)

    def agree(ours, theirs):
        return abs(ours[0] - theirs[0]) < 0.01 and close(0.02)(ours[1:], theirs[1:])

    peers = {
        "lme4": in_r("lme4", f"glmer({{}}, d, {family})" if family else "lmer({}, d)", "as.matrix(vcov(m))"),
        "glmmTMB": in_r("glmmTMB", f"glmmTMB({{}}, d, {family or 'gaussian, REML = TRUE'})", "vcov(m)$cond"),
        "mixedlm": Python(mixedlm, package="mixedlm"),
    }
    if terms == "(x0 | g)":  # it has one grouping factor, and normal errors
        peers["mixedlm-rs"] = Python(mixedlm_rs, package="mixedlm_rs")
    name = f"{name}, {rows:,} rows in {' and '.join(f'{count:,}' for count in levels)} groups"
    return Job(
        name, 2 if rows > 1000 else None, drawn(grouped, terms, rows, levels, family), Python(ours), peers, agree
    )


MIXED = [
    mixed("random slopes", "(x0 | g)", 200_000, [2500]),
    mixed("crossed", "(1 | g) + (1 | h)", 80_000, [3000, 700]),
    mixed("logistic", "(1 | g)", 60_000, [900], "binomial"),
    mixed("random slopes", "(x0 | g)", 200, [20]),
    mixed("logistic", "(1 | g)", 200, [20], "binomial"),
]

PARABOLA, BELL = "torque ~ spark + I(spark^2) | test", "torque ~ a * exp(-((spark - m) / s)^2) | test"


def in_each_test(name, ours, calls):
    side = Python(lambda w: ours(w.data), lambda m, _: fb.coef(m).to_numpy().ravel("F"))
    rows = "transform(d, test = factor(test))"
    peers = {peer: R(f"{peer}::{call.format(rows)}", "as.matrix(coef(result))", peer) for peer, call in calls.items()}
    return Job(f"`{name}`, 5,000 tests of 12 rows", None, sweeps, side, peers, close(1e-4))


STAGES = [
    in_each_test("lmList", partial(fb.lmList, PARABOLA), dict.fromkeys(["nlme", "lme4"], f"lmList({PARABOLA}, {{}})")),
    in_each_test(
        "nlsList",
        lambda d: fb.nlsList(BELL, d, {"a": 100, "m": 20, "s": 40}),
        {"nlme": f"nlsList({BELL}, {{}}, start = c(a = 100, m = 20, s = 40))"},
    ),
]


def loop(name, rows, before, body):
    def draw(sampler):
        times, seed = sampler.rows(1000, 10), sampler.rng.integers(10**9)
        start = f"set.seed({seed}); n <- {sampler.about(rows)}; b <- numeric({times})"
        return Workload(pd.DataFrame(), given=f"{start}\n{before}\nfor (i in 1:{times}) {{ {body} }}")

    ours = Python(lambda w: fb.run_r(w.given), lambda variables, _: variables["b"])
    return Job(name, 1, draw, ours, {"R": R(lambda w: w.given, "b")})


LOOPS = [
    loop("a simulated slope, 50 rows", 50, "", "x <- rnorm(n); y <- 2 * x + rnorm(n); b[i] <- coef(lm(y ~ x))[2]"),
    loop(
        "a bootstrap of mtcars, 32 rows",
        32,
        "",
        "d <- mtcars[sample(32, n, replace = TRUE), ]; b[i] <- coef(lm(mpg ~ wt + hp, data = d))[2]",
    ),
    loop(
        "a p-value from `summary`, 30 rows",
        10,
        "g <- gl(3, n); x <- runif(3 * n)",
        "y <- rnorm(3 * n); b[i] <- summary(lm(y ~ x + g))$coefficients[2, 4]",
    ),
    loop(
        "a logistic slope, 100 rows",
        100,
        "x <- rnorm(n)",
        "y <- rbinom(n, 1, plogis(x)); b[i] <- coef(glm(y ~ x, family = binomial))[2]",
    ),
]

TABLES = {
    "small": ("Small data", SMALL),
    "large": ("Large data", LARGE),
    "search": ("Search and cross-validation", SEARCH),
    "kinds": ("Other kinds, and effects", KINDS),
    "mixed": ("Mixed models", MIXED),
    "stages": ("A fit in each of many tests", STAGES),
    "loops": ("Loops of 1,000 fits in `run_r`", LOOPS),
}
