"""`source`: a local file of R, run as the script's own lines are."""

import contextlib
import re
from collections.abc import Iterable

from formulabench.errors import FormulaBenchError, prefixed
from formulabench.paste.reading import fetch_text
from formulabench.paste.session import Session
from formulabench.rlang.calls import ANY_FUNCTION, BINDINGS, EVERY_VARIABLE, binder
from formulabench.rlang.environments import Environment
from formulabench.rlang.limits import Refusal
from formulabench.rlang.parser import parse_script
from formulabench.rlang.tree import Call, Literal, Node, operator_of


def _statements(session: Session, file: str, encoding: str) -> list[Node]:
    if re.match(r"https?://", file):
        raise Refusal("source() runs no code from an address. Save the file, and give its path.")
    with prefixed(f"In {file}:"):
        return list(parse_script(fetch_text(session, file, encoding)))


def _written_out(node: Node) -> str:
    """Text that is known before anything runs."""
    parts = node.children if operator_of(node) in ("here", "file.path") else [node]
    if not all(isinstance(part, Literal) for part in parts):
        raise Refusal(f"{node} is not written out.")
    return "/".join(str(getattr(part, "value", "")) for part in parts)


def sourced(session: Session, statements: Iterable[Node]) -> list[Node]:
    """The code of the files whose paths are written out, so that a check knows of their functions."""
    pending, files = list(statements), dict[str, list[Node]]()
    for node in (part for statement in pending for part in statement.walk()):
        if isinstance(node, Call) and node.function == "source":
            with contextlib.suppress(FormulaBenchError, KeyError):  # which is reported when the line is reached
                given = BINDINGS["source"].match(node.arguments)[0]
                file, encoding = (_written_out(x) for x in (given["file"], given.get("encoding", Literal(""))))
                if file not in files:
                    pending += files.setdefault(file, _statements(session, file, encoding))
    return [node for nodes in files.values() for node in nodes]


@binder("Reading files")("source", "file local encoding", silent=True, writes=(EVERY_VARIABLE, ANY_FUNCTION))
def source(session: Session, env: Environment, file: str, local: bool = False, encoding: str = "") -> None:
    for node in _statements(session, file, encoding):
        session.count_steps()
        session.evaluate(node, env if local else session.globals)
