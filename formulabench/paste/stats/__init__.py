"""Bindings for the functions of R's statistical packages, a module for each family of them."""

# These modules fill the table of bindings.
from formulabench.paste.stats import (  # noqa: F401
    absent,
    additive,
    algebra,
    caret,
    checks,
    classifiers,
    comparisons,
    components,
    correlations,
    designs,
    diagnostics,
    displays,
    means,
    mixed,
    powers,
    reports,
    resampling,
    ridges,
    smoothers,
    subsets,
    summaries,
    tests,
)
