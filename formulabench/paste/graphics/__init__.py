"""R's base graphics on matplotlib. `arguments.py` says how a binding is written, and `marks.py` does the drawing."""

# These modules fill the table of bindings.
from formulabench.paste.graphics import (  # noqa: F401
    additions,
    bars,
    borrowed,
    boxes,
    colors,
    conditioning,
    distributions,
    fits,
    legends,
    parameters,
    plotting,
    scatterplots,
    surfaces,
)
