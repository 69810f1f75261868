"""The table type and its renderers. No models."""

from formulabench.tables.table import Table

__all__ = ["Table"]
