"""Judging one model."""

from formulabench.diagnostics.coefficients import coeftest, confint, vif
from formulabench.diagnostics.influence import (
    cooks_distance,
    covratio,
    dfbeta,
    dfbetas,
    dffits,
    hatvalues,
    rstandard,
    rstudent,
)
from formulabench.diagnostics.robust import vcovCL, vcovHC
from formulabench.diagnostics.single_terms import add1, drop1
from formulabench.diagnostics.tidying import augment, glance, tidy

__all__ = [
    "add1", "augment", "coeftest", "confint", "cooks_distance", "covratio", "dfbeta", "dfbetas", "dffits", "drop1",
    "glance", "hatvalues", "rstandard", "rstudent", "tidy", "vcovCL", "vcovHC", "vif",
]  # fmt: skip
