"""Tables and figures to documents."""

from formulabench.reports.document import report
from formulabench.reports.side_by_side import model_table

__all__ = ["model_table", "report"]
