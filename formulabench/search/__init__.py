"""Proposing models."""

from formulabench.search.averaging import model_avg
from formulabench.search.bootstrap import stability
from formulabench.search.dredging import dredge
from formulabench.search.results import get_models
from formulabench.search.stepwise import step
from formulabench.search.subsets import regsubsets
from formulabench.search.templates import template

__all__ = ["dredge", "get_models", "model_avg", "regsubsets", "stability", "step", "template"]
