"""The model interface, with summaries and prediction. It knows no kind of model: docs/architecture.md adds one."""

from formulabench.models.estimate import Estimate, FittedRows
from formulabench.models.fit import Fit
from formulabench.models.likelihood import Likelihood
from formulabench.models.parameters import Label, Parameters

__all__ = ["Estimate", "Fit", "FittedRows", "Label", "Likelihood", "Parameters"]
