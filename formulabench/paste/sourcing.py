"""`source`: a local file of R, run as the script's own lines are."""

import contextlib
import re
from collections.abc import Iterable, Iterator

from formulabench.errors import FormulaBenchError, prefixed
from formulabench.paste.reading import fetch_text
from formulabench.paste.session import Session
from formulabench.rlang.calls import ANY_FUNCTION, EVERY_VARIABLE, binder
from formulabench.rlang.environments import Environment
from formulabench.rlang.limits import Refusal
from formulabench.rlang.parser import parse_script
from formulabench.rlang.tree import Call, Literal, Node, operator_of


def _statements(session: Session, file: str) -> list[Node]:
    if re.match(r"https?://", file):
        raise Refusal("source() runs no code from an address. Save the file, and give its path.")
    with prefixed(f"In {file}:"):
        return list(parse_script(fetch_text(session, file)))


def sourced(session: Session, statements: Iterable[Node]) -> Iterator[Node]:
    """The code of the files whose paths are written out, so that a check knows of their functions."""
    for node in statements:
        if isinstance(node, Call) and node.function == "source" and node.children:
            path = node.children[0]
            parts = path.children if operator_of(path) in ("here", "file.path") else [path]
            if all(isinstance(part, Literal) for part in parts):
                with contextlib.suppress(FormulaBenchError):  # which is reported when the line is reached
                    yield from _statements(session, "/".join(str(getattr(part, "value", "")) for part in parts))


@binder("Reading files")("source", "file local ?encoding", silent=True, writes=(EVERY_VARIABLE, ANY_FUNCTION))
def source(session: Session, env: Environment, file: str, local: bool = False) -> None:
    for node in _statements(session, file):
        session.count_steps()
        session.evaluate(node, env if local else session.globals)
