"""Reading files and bundled data sets as DataFrames."""

from formulabench.datasets.catalogue import data, data_names as data_names
from formulabench.datasets.reading import read_data

__all__ = ["data", "read_data"]
