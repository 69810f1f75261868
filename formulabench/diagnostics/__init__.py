"""Judging one model."""

from formulabench.diagnostics.assumptions import bgtest, bptest, resettest
from formulabench.diagnostics.coefficients import coeftest, confint, confint_default, vif
from formulabench.diagnostics.durbin_watson import dwtest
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
from formulabench.diagnostics.outliers import influence_measures, outliers
from formulabench.diagnostics.partial import Anova
from formulabench.diagnostics.robust import vcovCL, vcovHC
from formulabench.diagnostics.single_terms import add1, drop1
from formulabench.diagnostics.tidying import augment, glance, tidy
from formulabench.diagnostics.wald import linearHypothesis

__all__ = [
    "Anova", "add1", "augment", "bgtest", "bptest", "coeftest", "confint", "confint_default", "cooks_distance",
    "covratio", "dfbeta", "dfbetas", "dffits", "drop1", "dwtest", "glance", "hatvalues", "influence_measures",
    "linearHypothesis", "outliers", "resettest", "rstandard", "rstudent", "tidy", "vcovCL", "vcovHC", "vif",
]  # fmt: skip
