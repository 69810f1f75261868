"""Fitted models, summaries and prediction; and the model set, which owns shared rows and triangles."""

from formulabench.models.accessors import (
    coef,
    deviance,
    df_residual,
    extractAIC,
    fitted,
    logLik,
    model_matrix,
    nobs,
    predict,
    resid,
    residuals,
    sigma,
    summary,
    vcov,
)
from formulabench.models.families import (
    Gamma,
    binomial,
    gaussian,
    inverse_gaussian,
    negative_binomial,
    poisson,
    power,
    quasi,
    quasibinomial,
    quasipoisson,
    tweedie,
)
from formulabench.models.fit import Fit
from formulabench.models.fitting import glm, glm_nb, lm, update

__all__ = [
    "Fit", "Gamma", "binomial", "coef", "deviance", "df_residual", "extractAIC", "fitted", "gaussian", "glm", "glm_nb",
    "inverse_gaussian", "lm", "logLik", "model_matrix", "negative_binomial", "nobs", "poisson", "power", "predict",
    "quasi", "quasibinomial", "quasipoisson", "resid", "residuals", "sigma", "summary", "tweedie", "update", "vcov",
]  # fmt: skip
