"""ggplot2 on plotnine.

A script's calls only collect `Part`s. When a plot is printed, we evaluate its aesthetics and hand plotnine tables whose
columns are named after them. So plotnine, which would run any other text as Python, never has any to run.
"""

from formulabench.paste.ggplot import drawing, lattice  # noqa: F401
