"""The kinds of model, and where each is defined. Nothing outside this folder asks which it has."""

from formulabench.kinds.nonlinear import self_starting  # noqa: F401  (its curves are functions of any formula)
from formulabench.kinds.statsmodels.conversion import as_fit, is_model
from formulabench.models.fitting import fit_model
from formulabench.models.registry import ADAPTORS, KINDS

__all__ = ["as_fit", "fit_model", "is_model"]

_MODULES = {
    "linear": "lm",
    "generalized": "glm",
    "analysis_of_variance": "aov",
    "negative_binomial": "glm_nb",
    "robust": "rlm",
    "quantile": "rq",
    "ridge_regression": "ridge",
    "elastic_net.fit": "glmnet cv_glmnet",
    "newton.ordinal": "polr",
    "newton.multinomial": "multinom",
    "newton.two_part": "zeroinfl hurdle",
    "newton.beta": "betareg",
    "newton.firth": "logistf",
    "nonlinear.fit": "nls",
    "gaussian_process": "gp",
    "radial_basis": "rbf",
    "additive.fit": "gam",
    "mixed.generalized": "glmer glmer_nb",
    "mixed.linear": "lmer",
    "two_stage.lists": "lmList nlsList",
    "two_stage.fit": "two_stage",
}
KINDS.update({name: f"{__name__}.{module}" for module, names in _MODULES.items() for name in names.split()})
ADAPTORS.update(sklearn=f"{__name__}.scikit_learn", statsmodels=f"{__name__}.statsmodels.adaptor")
