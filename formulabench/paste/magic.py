"""The `%%rbench` cell magic."""

from typing import Any

from formulabench.errors import unknown
from formulabench.paste.script import run_in
from formulabench.paste.session import Session


def load_ipython_extension(ipython: Any) -> None:
    """Add `%%rbench`, which runs a cell as `run_r` would. Its cells share their variables.

    IPython calls this on `%load_ext formulabench`. `-i NAME` takes a variable from Python, `-o NAME` hands one back
    (with underscores for dots), and `--skip` runs what can be run.

    >>> callable(fb.load_ipython_extension)
    True
    """
    from IPython.core import magic_arguments

    session = Session()

    def rbench(line: str, cell: str) -> None:
        """Run the modelling lines of R."""
        options = magic_arguments.parse_argstring(rbench, line)
        inputs, outputs = ([name for names in given for name in names.split(",")] for given in (options.i, options.o))
        variables = run_in(session, cell, _pick(inputs, ipython.user_ns, "Python variable"), options.skip)
        ipython.push({name.replace(".", "_"): x for name, x in _pick(outputs, variables, "R variable").items()})

    for decorate in (
        magic_arguments.argument("-i", action="append", default=[], metavar="NAME", help="take from Python"),
        magic_arguments.argument("-o", action="append", default=[], metavar="NAME", help="hand back to Python"),
        magic_arguments.argument("--skip", action="store_true", help="skip the lines that are not supported"),
        magic_arguments.magic_arguments(),
    ):
        decorate(rbench)
    ipython.register_magic_function(rbench, "cell")


def _pick(names: list[str], variables: dict[str, Any], kind: str) -> dict[str, Any]:
    for name in names:
        if name not in variables:
            raise unknown(kind, name, variables)
    return {name: variables[name] for name in names}
