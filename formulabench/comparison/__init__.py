"""Judging several models."""

from formulabench.comparison.anova import anova
from formulabench.comparison.criteria import AIC, BIC, AICc
from formulabench.comparison.crossvalidation import cross_validate
from formulabench.comparison.cvglm import cv_glm
from formulabench.comparison.drop import drop_in_deviance
from formulabench.comparison.scorecard import best, compare, verdict
from formulabench.comparison.statistics import add_statistic
from formulabench.comparison.trends import trend, trend_analysis

__all__ = [
    "AIC",
    "BIC",
    "AICc",
    "add_statistic",
    "anova",
    "best",
    "compare",
    "cross_validate",
    "cv_glm",
    "drop_in_deviance",
    "trend",
    "trend_analysis",
    "verdict",
]
