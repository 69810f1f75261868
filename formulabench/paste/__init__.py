"""Pasted R: the modelling lines of a script, run by the package's own functions."""

# These modules fill the table of bindings.
from formulabench.paste import choosing, describing, fitting, frames, reading, results, vectors, workspace  # noqa: F401
from formulabench.paste.magic import load_ipython_extension
from formulabench.paste.script import read_script as read_script, run_r

__all__ = ["load_ipython_extension", "run_r"]
