"""The functions of base R that only a script may call. Importing a module enters its functions in the table."""

from formulabench.rlang.base import (  # noqa: F401
    algebra,
    assignment,
    attributes,
    conditions,
    control,
    data_frames,
    formats,
    functionals,
    language,
    matrices,
    merging,
    output,
    patterns,
    scopes,
    sorting,
    structure,
    summaries,
    texts,
    types,
)
