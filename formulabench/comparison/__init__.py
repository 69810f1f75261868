"""Judging several models."""

from formulabench.comparison.anova import anova
from formulabench.comparison.criteria import AIC, BIC, AICc
from formulabench.comparison.drop import drop_in_deviance

__all__ = ["AIC", "BIC", "AICc", "anova", "drop_in_deviance"]
