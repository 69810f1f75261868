"""Files and bundled data to DataFrames."""

from formulabench.datasets.catalogue import data

__all__ = ["data"]
