"""Kinds of model besides least squares and GLMs."""

from formulabench.models.kinds.penalized import ridge
from formulabench.models.kinds.process import gp
from formulabench.models.kinds.quantile import rq
from formulabench.models.kinds.robust import rlm

__all__ = ["gp", "ridge", "rlm", "rq"]
