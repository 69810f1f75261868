"""The table type and its renderers. No models."""

from formulabench.tables.formats import export, to_html, to_latex, to_markdown, to_text
from formulabench.tables.table import Table

__all__ = ["Table", "export", "to_html", "to_latex", "to_markdown", "to_text"]
