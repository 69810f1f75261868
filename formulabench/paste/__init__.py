"""Pasted R: the package's own functions, bound to their R names. The language itself is in `rlang`."""

# These modules fill the table of bindings.
from formulabench.paste import (  # noqa: F401
    bases,
    choosing,
    counting,
    describing,
    distributions,
    factors,
    fields,
    fitting,
    flat_tables,
    ggplot,
    graphics,
    grouping,
    model_frames,
    moments,
    optimising,
    packages,
    r_files,
    random_numbers,
    reading,
    reshaping,
    results,
    stats,
    tidyverse,
)
from formulabench.paste.magic import load_ipython_extension
from formulabench.paste.script import read_script as read_script, run_r

__all__ = ["load_ipython_extension", "run_r"]
