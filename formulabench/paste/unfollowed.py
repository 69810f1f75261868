"""What R does and a script goes on without: draws that are not followed, and looks that cannot be computed."""

from typing import Any

from formulabench.errors import warn
from formulabench.rlang.calls import PLOT, RANDOM
from formulabench.rlang.environments import Environment, Promise, Stale
from formulabench.rlang.limits import Refusal
from formulabench.rlang.skipping import changes
from formulabench.rlang.workspace import Workspace


class _Lost(Stale):
    def __init__(self, cause: str) -> None:
        super().__init__(0)
        self.cause = cause

    def read(self, env: Environment | None, name: str) -> Any:
        raise Refusal(f"These draws would not be R's, where {self.cause} can draw too. Call set.seed() after that.")


def lose_stream(session: Workspace, cause: str) -> None:
    """Refuse draws until the next `set.seed`."""
    session.stale.setdefault(RANDOM, _Lost(cause))


def look(name: str, promise: Promise, data: Any = None) -> Any:
    """The value of a cosmetic argument, or None with a warning if only R could compute it."""
    try:
        return promise.force() if data is None else promise.within(data)
    except Refusal as error:
        if (changed := changes(promise.session, promise.node, promise.env)) - {RANDOM, PLOT}:
            raise
        if RANDOM in changed:
            lose_stream(promise.session, promise.node.text)
        warn(f"The plot is drawn without its {name}. {error.message}")
        return None
