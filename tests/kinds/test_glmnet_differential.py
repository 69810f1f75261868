"""Random penalised models against live R's glmnet. DIFFERENTIAL_CASES=500 runs a long round."""

import os
import warnings

import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from tests.checks import assert_close
from tests.r_session import RError
from tests.test_differential import in_r, random_data

CASES = int(os.environ.get("DIFFERENTIAL_CASES", 20))
TERMS = ["x", "z", "u", "big", "tiny", "f", "g", "o", "t", "rare", "x:z", "f:u", "f:g", "I(2 * x)", "I(x + 1e-3 * z)"]
RESPONSES = {"gaussian": ["y", "I(1e6 * y)", "log(amount)"], "binomial": ["yes", "factor(yes)"], "poisson": ["count"]}
# R scores both sets of coefficients, with its own model matrix.
QUESTIONS = """
suppressMessages(library(glmnet)); d <- data.frame({columns})
frame <- model.frame({formula}, d, weights = {weights}, fold = fold, drop.unused.levels = TRUE)
x <- model.matrix(terms(frame), frame); intercept <- colnames(x)[1] == "(Intercept)"; if (intercept) x <- x[, -1]
ratio <- if (nrow(x) < ncol(x)) 0.01 else 1e-4
# R divides by a rounding error where a column varies only in rows of no weight, so it does not get those rows.
x <- x[model.weights(frame) > 0, ]; frame <- frame[model.weights(frame) > 0, ]
y <- model.response(frame); if (is.factor(y)) y <- y != levels(y)[1]; y <- as.numeric(y)
w <- model.weights(frame); o <- model.offset(frame); pf <- rep({factors}, length = ncol(x)); alpha <- {alpha}
run <- function(f, ...) f(x, y, family = "{family}", weights = w, offset = o, alpha = alpha, penalty.factor = pf,
  standardize = {standardize}, intercept = intercept, control = list(thresh = 1e-14, maxit = 3e5), ...)
quietly <- function(code) tryCatch(code, warning = function(w) NULL, error = function(e) NULL)
own <- run(glmnet, nlambda = 30, lambda.min.ratio = ratio); ours <- {ours}; lambda <- {lambdas}
m <- run(glmnet, lambda = lambda); kept <- seq_along(m$lambda); share <- w / sum(w); shift <- if (is.null(o)) 0 else o
spread <- function(v, centre = TRUE) sqrt(sum(share * (v - centre * sum(share * v))^2))
unit <- if ({standardize}) apply(x, 2, spread) else 1; factors <- replace(pf, pf == Inf, 1); family <- {family}()
ridge <- (1 - alpha) / if (family$family == "gaussian") spread(y - shift, intercept) else 1
objective <- function(b) sapply(kept, function(k) {{
  mu <- family$linkinv(drop(b[1, k] + x %*% b[-1, k]) + shift); s <- b[-1, k] * unit
  penalty <- ncol(x) * weighted.mean(alpha * abs(s) + ridge * s^2 / 2, factors)
  sum(family$dev.resids(y, mu, share)) / 2 + lambda[k] * penalty
}})
# If two columns are alike in training alone, the lasso may take either, and so has no one held-out error.
alike <- function(rows) suppressWarnings(abs(cor(x[rows, ]))) > 1 - 1e-12
tied <- alpha == 1 && any(sapply(1:4, function(k) alike(frame$`(fold)` != k) & !alike(TRUE)), na.rm = TRUE)
cv <- if (!tied) quietly(run(cv.glmnet, lambda = lambda[1:{tuned}], foldid = frame$`(fold)`))
list(names = colnames(x), lambda = own$lambda, finished = own$jerr == 0 && m$jerr == 0, null = m$nulldev,
     ours = objective(matrix(ours, ncol(x) + 1)), theirs = objective(as.matrix(coef(m))), explained = m$dev.ratio,
     cvm = cv$cvm, cvsd = cv$cvsd)
"""
TUNED = 10  # penalties to cross-validate: at smaller ones, R's descent is too rough to judge by


def random_case(rng):
    d, terms = random_data(rng), list(rng.choice(TERMS, rng.integers(3, 9), replace=False))
    d["rare"], d["fold"] = np.where(np.arange(len(d)) == 5, "once", "usual"), rng.permutation(len(d)) % 4 + 1
    if wide := rng.random() < 0.25:
        noise = rng.normal(size=(40, 60)) * 10.0 ** rng.integers(-2, 3, 60)
        d = d.head(40).join(pd.DataFrame(noise).add_prefix("v"))
        terms += [f"v{j}" for j in range(60)]
    family = str(rng.choice(list(RESPONSES)))
    ending = rng.choice(["", " - 1", " + offset(u/10)"], p=[0.65, 0.1, 0.25])
    options = {
        "family": family,
        "alpha": float(rng.choice([1, 1, 0.5, 0.05, 0])),
        "standardize": bool(rng.random() < 0.8),
        "weights": str(rng.choice(["1 + 0 * w", "w", "u", "w - 1"])),
    }
    factors = [1, 0.5, 3, 0 if not wide else 2, np.inf, 1, 1, 1, 1, 1] if rng.random() < 0.3 else [1]
    return d, f"{rng.choice(RESPONSES[family])} ~ x + z + {' + '.join(terms)}{ending}", options, factors


def compare_with_r(live_r, seed):
    """What was compared: "objective" and, where R's descent finished, "path" and "errors"."""
    d, formula, options, factors = random_case(np.random.default_rng(seed))
    try:
        width = fb.model_matrix(formula, d).shape[1] - (not formula.endswith("- 1"))
        options["penalty_factor"] = np.resize(factors, width)
        fit = fb.glmnet(formula, d, nlambda=30, **options)
    except fb.FormulaBenchError as error:
        assert "separation" in error.message or "only one level" in error.message, f"seed {seed}: {error}"
        return set()
    assert fit.converged, f"seed {seed}"
    numbers = {"ours": np.vstack([fit.a0, fit.beta]).ravel("F"), "lambdas": fit.lambda_, "factors": factors}
    given = options | {name: in_r(pd.Series(x)).replace("INF", "Inf") for name, x in numbers.items()}
    given |= {"standardize": str(options["standardize"]).upper(), "tuned": min(TUNED, len(fit.lambda_))}
    try:
        columns = ", ".join(f"{key} = {in_r(d[key])}" for key in d)
        theirs = live_r(QUESTIONS.format(columns=columns, formula=formula, **given))
    except RError:
        return set()
    try:
        return agree(fit, theirs, options)
    except AssertionError as error:
        raise AssertionError(f"seed {seed}: {fit.description}: {formula[:150]}: {error}") from None


def agree(fit, theirs, options):
    assert list(fit.beta.index) == list(theirs["names"])
    ours, best = np.asarray(theirs["ours"]), np.asarray(theirs["theirs"])
    assert (ours <= best * (1 + 1e-9)).all()
    if not theirs["finished"][0] or (best > ours * (1 + 1e-8)).any():
        return {"objective"}
    # Where a ridge starts is a convention, and for a GLM with free columns ours is not R's.
    if options["alpha"] or options["family"] == "gaussian" or options["penalty_factor"].all():
        assert_close(fit.lambda_, theirs["lambda"], 1e-5)
    assert_close(fit.nulldev, theirs["null"], 1e-7)
    assert np.abs(fit.dev_ratio - theirs["explained"]).max() < 1e-4
    if theirs["cvm"] is None:
        return {"objective", "path"}
    try:
        errors = fb.update(fit, lambda_=fit.lambda_[:TUNED], folds="fold").errors
    except fb.FormulaBenchError as error:
        assert "separation" in error.message
        return {"objective", "path"}
    assert_close(errors.mean, theirs["cvm"], 1e-3)
    assert np.abs(errors.se - theirs["cvsd"]).max() < 1e-3 * errors.mean.max()
    return {"objective", "path", "errors"}


@pytest.mark.parametrize("first", range(0, CASES, 20))
def test_random_paths_agree_with_r(live_r, first):
    with warnings.catch_warnings(action="ignore", category=fb.FormulaBenchWarning):
        compared = [compare_with_r(live_r, seed) for seed in range(first, first + 20)]
    assert sum("objective" in each for each in compared) >= 16
    assert sum("errors" in each for each in compared) >= 10
