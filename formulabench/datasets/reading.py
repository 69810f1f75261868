"""A file as a DataFrame."""

import os

import pandas as pd

from formulabench.errors import FormulaBenchError


def read_data(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a data file."""
    try:
        return pd.read_csv(path, keep_default_na=False, na_values=["", "NA"])
    except (OSError, ValueError) as error:
        raise FormulaBenchError(f"Cannot read {path}: {error}") from error
