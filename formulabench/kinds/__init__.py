"""The kinds of model. Importing one enters it for `model=`, and nothing outside this folder asks which it has."""

from formulabench.kinds import scikit_learn  # noqa: F401
from formulabench.kinds.additive.fit import gam
from formulabench.kinds.analysis_of_variance import aov, sums_of_squares
from formulabench.kinds.box_cox import BoxCox, boxcox
from formulabench.kinds.elastic_net.fit import cv_glmnet, glmnet
from formulabench.kinds.gaussian_process import gp
from formulabench.kinds.generalized import glm
from formulabench.kinds.linear import lm
from formulabench.kinds.mixed.components import VarCorr, fixef, isSingular, ranef
from formulabench.kinds.mixed.generalized import glmer, glmer_nb
from formulabench.kinds.mixed.group_effects import Ranef
from formulabench.kinds.mixed.linear import lmer
from formulabench.kinds.negative_binomial import glm_nb
from formulabench.kinds.newton.beta import betareg
from formulabench.kinds.newton.firth import logistf
from formulabench.kinds.newton.multinomial import multinom
from formulabench.kinds.newton.ordinal import nominal_test, polr
from formulabench.kinds.newton.two_part import hurdle, zeroinfl
from formulabench.kinds.nonlinear.fit import nls
from formulabench.kinds.quantile import rq
from formulabench.kinds.radial_basis import rbf
from formulabench.kinds.ridge_regression import ridge
from formulabench.kinds.robust import rlm
from formulabench.kinds.statsmodels import adaptor  # noqa: F401
from formulabench.kinds.statsmodels.conversion import as_fit, from_statsmodels, is_model, to_statsmodels
from formulabench.kinds.two_stage import fit  # noqa: F401
from formulabench.models.fitting import fit_model

__all__ = [
    "BoxCox",
    "Ranef",
    "VarCorr",
    "aov",
    "as_fit",
    "betareg",
    "boxcox",
    "cv_glmnet",
    "fit_model",
    "fixef",
    "from_statsmodels",
    "gam",
    "glm",
    "glm_nb",
    "glmer",
    "glmer_nb",
    "glmnet",
    "gp",
    "hurdle",
    "isSingular",
    "is_model",
    "lm",
    "lmer",
    "logistf",
    "multinom",
    "nls",
    "nominal_test",
    "polr",
    "ranef",
    "rbf",
    "ridge",
    "rlm",
    "rq",
    "sums_of_squares",
    "to_statsmodels",
    "zeroinfl",
]  # fmt: skip
