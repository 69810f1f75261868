"""Tables and figures to documents."""

from formulabench.reports.document import report
from formulabench.reports.regression_table import model_table

__all__ = ["model_table", "report"]
