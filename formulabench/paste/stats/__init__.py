"""Bindings for the functions of R's statistical packages, a module for each family of them."""

# These modules fill the table of bindings.
from formulabench.paste.stats import (  # noqa: F401
    additive,
    classifiers,
    comparisons,
    components,
    diagnostics,
    displays,
    means,
    mixed,
    reports,
    resampling,
    smoothers,
    subsets,
    summaries,
    tests,
)
