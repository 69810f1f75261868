"""Pasted R: the modelling lines of a script, run by the package's own functions."""

from formulabench.paste import fitting, frames, reading, results, vectors, workspace  # noqa: F401  (they fill the table)
from formulabench.paste.magic import load_ipython_extension
from formulabench.paste.script import read_script as read_script
from formulabench.paste.script import run_r

__all__ = ["load_ipython_extension", "run_r"]
