"""A small tidyverse. pandas groups and joins the rows, and every expression goes to the one evaluator."""

# These modules fill the table of bindings.
from formulabench.paste.tidyverse import (  # noqa: F401
    across,
    columns,
    forcats,
    joins,
    lubridate,
    modelr,
    pivots,
    printing,
    purrr,
    readr,
    rows,
    stringr,
    summaries,
    tidyr,
    vectors,
)
