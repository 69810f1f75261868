"""Bindings for the easystats packages: parameters, performance, effectsize and modelbased."""

import functools
from typing import Any

import numpy as np
import pandas as pd

import formulabench as fb
from formulabench.effects.displays import Predictors
from formulabench.errors import one_of
from formulabench.kinds import as_fit
from formulabench.models import Fit
from formulabench.models.abilities import Deviance, LeastSquares, Multilevel, WarmStart, is_linear_model, needing
from formulabench.paste.delegating import named_fits, to_options
from formulabench.paste.fields import model_frame
from formulabench.paste.session import Session
from formulabench.paste.stats.summaries import linear_summary
from formulabench.paste.tidyverse.quoting import define
from formulabench.paste.unfollowed import lose_stream
from formulabench.rlang.calls import PLOT, RANDOM, binder
from formulabench.rlang.coercion import strings
from formulabench.rlang.conversion import from_matrix, to_frame, to_r, to_user
from formulabench.rlang.environments import Environment, Language, Promise, Promises
from formulabench.rlang.frames import data_frame
from formulabench.rlang.limits import Refusal
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import columns_in, names_in
from formulabench.rlang.values import cells
from formulabench.rlang.vectors import Double, Integer

bind = binder("One model")
_PARAMETERS = {
    "term": "Parameter", "estimate": "Coefficient", "std.error": "SE", "conf.low": "CI_low", "conf.high": "CI_high",
    "statistic": "t", "p.value": "p",
}  # fmt: skip


def _on_standard_scores(session: Session, env: Environment, fit: Fit) -> Fit:
    """The same model of its own rows, with each number scaled. The response of a GLM is left as it is."""
    recipe = fit.recipe
    if recipe.weights or recipe.offset or any(x.expr.children for x in (recipe.response, *recipe.variables)):
        raise Refusal('"refit" standardizes a formula of plain columns, without weights. Use scale() in the formula.')
    rows, kept = model_frame(session, fit), names_in(*recipe.random_groups)
    kept = [*kept, *[recipe.response.label] * (not getattr(fit.family, "linear", False))]
    columns = {
        name: to_r(cells(session.built_in("scale", env, x))) if type(x) in (Double, Integer) and name not in kept else x
        for name, x in rows.items()
    }
    nothing = Promise(parse("NULL"), env, session)
    return session.built_in(
        "update", env, fit, Language(parse(". ~ ."), env), data=data_frame(columns.items()), subset=nothing
    )


@bind("parameters model_parameters", "model ci exponentiate standardize keep drop ?digits ?verbose")
def parameters(
    session: Session,
    env: Environment,
    model: Any,
    ci: float = 0.95,
    exponentiate: bool = False,
    standardize: str | None = None,
    **patterns: Any,
) -> Any:
    fit = as_fit(model)
    if standardize and one_of("way to standardize", standardize, ["refit", "basic"]) == "refit":
        fit = _on_standard_scores(session, env, fit)
    table = fb.tidy(fit, conf_int=True, conf_level=ci, exponentiate=exponentiate)
    if standardize == "basic":
        if exponentiate or not is_linear_model(fit) or fit.recipe.weights:
            raise Refusal('"basic" standardizes a linear model without weights. Use "refit".')
        ratios = pd.DataFrame(fb.model_matrix(fit)).std() / to_frame(model_frame(session, fit)).iloc[:, 0].std()
        for name in ("estimate", "std.error", "conf.low", "conf.high"):
            table[name] *= table["term"].map(ratios)
    if exponentiate and fit.logarithmic:
        table["std.error"] *= table["estimate"]
    for key, pattern in patterns.items():
        held = session.built_in("grepl", session.globals, "|".join(strings(pattern)), table["term"]).values == 1
        table = table[held == (key == "keep")]
    names = _PARAMETERS | ({"statistic": "z"} if fit.parameters.df == np.inf else {})
    return pd.DataFrame(table)[list(names)].rename(columns=names).reset_index(drop=True)


def _r2(model: Any) -> dict[str, float]:
    fit = as_fit(model)
    if isinstance(fit, Multilevel):
        return {f"R2_{name}": fit.variance_shares[name] for name in ("conditional", "marginal")}
    if isinstance(fit, LeastSquares):
        return {"R2": (found := linear_summary(fit)).r_squared, "R2_adjusted": found.adj_r_squared}
    if isinstance(fit, Deviance) and isinstance(fit, WarmStart) and not fit.family.linear:
        rows = fit.rows("r2()")
        if fit.response != "binomial":
            unexplained = np.expm1(np.array([fit.deviance - fit.null_deviance, -fit.null_deviance]) / fit.nobs)
            return {"R2_Nagelkerke": unexplained[0] / unexplained[1]}
        if np.isin(rows.y, [0, 1]).all() and (rows.prior_weights == 1).all():
            return {"R2_Tjur": rows.mu[rows.y == 1].mean() - rows.mu[rows.y == 0].mean()}
    raise Refusal("r2() has no measure for this model. Use the share of the null deviance explained.")


bind("r2 r2_nakagawa", "model")(_r2)
bind("r.squaredGLMM", "object")(
    lambda object: from_matrix(
        pd.DataFrame([reversed(_r2(needing(Multilevel, object, "r.squaredGLMM()")).values())], columns=["R2m", "R2c"])
    )
)
bind("icc", "model")(lambda model: {"ICC_adjusted": needing(Multilevel, as_fit(model), "icc()").variance_shares["ICC"]})


@bind("rmse", "model")
def rmse(model: Any) -> float:
    return float(np.sqrt((fb.residuals(model, "response") ** 2).mean()))


@bind("model_performance performance", "model ?metrics ?verbose")
def performance(model: Any) -> Any:
    fit = as_fit(model)
    criteria = {name: fit.reported_criterion(name) for name in ("AIC", "AICc", "BIC")}
    shares = _r2(fit) if isinstance(fit, Multilevel | LeastSquares) else {}
    return pd.DataFrame([criteria | shares | {"RMSE": rmse(fit), "Sigma": fb.sigma(fit)}])


@bind("compare_performance", "~... ?metrics ?verbose !rank")
def compare_performance(dots: Promises) -> Any:
    fits = named_fits(dots)
    fb.AIC(*fits)  # which refuses models that cannot be compared
    if any(getattr(fit, "REML", False) for fit in fits):
        raise Refusal("compare_performance() needs fits by maximum likelihood. Give REML = FALSE, or use AIC().")
    rows = [performance(fit).assign(Name=fit.name) for fit in fits]
    return pd.concat(rows).set_index("Name").reset_index()


def _estimates(interval: str, session: Session, model: Any, data: Any = None, ci: float = 0.95) -> Any:
    fit = as_fit(model)
    rows = to_options({"data": data})["data"]
    found = fb.predict(fit, rows, type="response", interval=interval, level=ci)
    shown = to_frame(model_frame(session, fit)).iloc[:, 1:] if rows is None else rows
    out = pd.DataFrame(shown).assign(Predicted=found["fit"], CI_low=found["lwr"], CI_high=found["upr"])
    return out.assign(Residuals=fb.residuals(fit, "response")) if rows is None else out


bind("estimate_expectation", "model data ci")(functools.partial(_estimates, "confidence"))
bind("estimate_prediction", "model data ci")(functools.partial(_estimates, "prediction"))


def _means(model: Any, names: list[str] | None) -> tuple[Fit, list[str], dict[str, float]]:
    """By default, they are those of every factor. Unlike in emmeans, a covariate of two values is at its mean too."""
    predictors = Predictors(fit := as_fit(model))
    chosen = names or [name for name in predictors.names if name in predictors.factors]
    if not chosen or not {*chosen} <= predictors.factors or isinstance(fit, Multilevel):
        raise Refusal("This takes the factors of a model without random effects. For others, use emmeans().")
    rows, columns = fit.design.frame("estimate_means()"), columns_in(x.expr for x in fit.recipe.variables)
    return fit, chosen, {x: cells(rows.value(columns[x])).mean() for x in columns.keys() - predictors.factors}


@bind("estimate_means", "model by ci")
def estimate_means(model: Any, by: list[str] | None = None, ci: float = 0.95) -> Any:
    fit, names, at = _means(model, by)
    if not fit.family.linear and {*names} < Predictors(fit).factors:
        raise Refusal("For a GLM, name every factor in by. To average over some, use emmeans().")
    return fb.emmeans(fit, names, at=at, level=ci, type="link" if fit.family.linear else "response")


@bind("estimate_contrasts", "model contrast ci p_adjust")
def estimate_contrasts(model: Any, contrast: list[str] | None = None, ci: float = 0.95, p_adjust: str = "none") -> Any:
    fit, names, at = _means(model, contrast)
    if not fit.family.linear:
        raise Refusal("estimate_contrasts() takes a linear model. For a GLM, use avg_comparisons() or pairs().")
    return fb.contrast(fb.emmeans(fit, names, at=at), "revpairwise", adjust=p_adjust, level=ci)


@bind("check_predictions", "model iterations ?...", writes=(PLOT, RANDOM), silent=True)
def check_predictions(session: Session, env: Environment, model: Any, iterations: int = 50) -> None:
    """The distribution of the response, over those of simulations of the model."""
    found = session.built_in("simulateResiduals", env, model, iterations)
    observed, simulated = (to_user(found.get(name)) for name in ("observedResponse", "simulatedResponse"))
    edges = np.histogram_bin_edges(np.r_[observed, np.ravel(simulated)], min(30, len(np.unique(simulated))))
    counts = np.column_stack([np.histogram(x, edges)[0] for x in (*np.transpose(simulated), observed)])
    look = {
        "type": "l",
        "lty": 1,
        "col": to_r(["#1B6CA833"] * iterations + ["#3AAF85"]),
        "lwd": to_r([1] * iterations + [3]),
    }
    labels = {"xlab": as_fit(model).recipe.response.label, "ylab": "Count", "main": "Observed and simulated"}
    session.built_in("matplot", env, (edges[1:] + edges[:-1]) / 2, counts, **look, **labels)
    lose_stream(session, "check_predictions()")


define(
    "One model",
    """
    standardize_parameters <- function(model, method = "refit", ci = 0.95) {
        found <- model_parameters(model, ci, standardize = method)
        with(found, data.frame(Parameter, Std_Coefficient = Coefficient, CI = ci, CI_low, CI_high))
    }
    bayesfactor_models <- function(..., denominator = 1) {
        fits <- list(...)
        if (!is.numeric(denominator)) { fits <- c(fits, list(denominator)); denominator <- length(fits) }
        bic <- do.call(BIC, unname(fits))$BIC; logs <- (bic[denominator] - bic) / 2
        data.frame(Model = sapply(fits, function(fit) deparse1(formula(fit)[[3]])), log_BF = logs, BF = exp(logs))
    }
    eta_squared <- function(model, partial = TRUE, ci = 0.95) {
        table <- as.data.frame(if (inherits(model, "anova")) model else anova(model))
        table <- table[rownames(table) != "(Intercept)", ]; last <- nrow(table)
        stopifnot(rownames(table)[last] == "Residuals"); sums <- table[["Sum Sq"]]; df <- table$Df
        share <- sums[-last] / if (partial) sums[-last] + sums[last] else sum(sums)
        low <- mapply(function(share, own) {
            gap <- function(ncp) pf(share / (1 - share) * df[last] / own, own, df[last], ncp) - ci
            ncp <- if (gap(0) <= 0) 0 else uniroot(gap, c(0, share / (1 - share) * df[last] + 10))$root
            ncp / (ncp + df[last])
        }, share, df[-last])
        setNames(data.frame(rownames(table)[-last], share, ci, low, 1),
            c("Parameter", if (partial && last > 2) "Eta2_partial" else "Eta2", "CI", "CI_low", "CI_high"))
    }
    """,
)
define(
    "Summaries of data",
    "mean_sd <- function(x) mean(x, na.rm = TRUE) + c(`-SD` = -1, Mean = 0, `+SD` = 1) * sd(x, na.rm = TRUE)",
)
