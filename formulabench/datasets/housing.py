"""New York condominium valuations, which are downloaded because they are not ours to bundle."""

from pathlib import Path

import pandas as pd

from formulabench.datasets.download import download_to_cache, find_cached
from formulabench.datasets.reading import read_data
from formulabench.errors import FormulaBenchError

URL = "https://www.jaredlander.com/data/housing.csv"
COLUMNS = [
    "Neighborhood", "Class", "Units", "YearBuilt", "SqFt", "Income", "IncomePerSqFt", "Expense", "ExpensePerSqFt",
    "NetIncome", "Value", "ValuePerSqFt", "Boro",
]  # fmt: skip
ROWS = 2626
METADATA = {
    "title": "New York Condominium Valuations, 2011-12 (downloaded on first use)",
    "source": "NYC Open Data, as distributed with Jared Lander's R for Everyone.",
    "rows": ROWS,
    "columns": len(COLUMNS),
}


def housing() -> pd.DataFrame:
    return _read(find_cached("housing.csv") or download_to_cache(URL, "housing.csv", _read))


def _read(path: Path) -> pd.DataFrame:
    frame = read_data(path)
    if frame.shape != (ROWS, len(COLUMNS)):
        raise FormulaBenchError(
            f"{path} has {len(frame):,} rows and {frame.shape[1]} columns, and the housing data has {ROWS:,} and "
            f"{len(COLUMNS)}. Replace it with {URL}."
        )
    return frame.set_axis(COLUMNS, axis="columns")
