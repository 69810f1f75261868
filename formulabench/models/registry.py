"""The kinds of model, by name. Each is imported when first asked for, so that a small `lm` waits for no other."""

import importlib
from collections import UserDict
from typing import Any


class Registry(UserDict[str, Any]):
    """Until a kind is imported, the name of its module holds its place."""

    def __getitem__(self, name: str) -> Any:
        if isinstance(module := self.data[name], str):
            importlib.import_module(module)
        return self.data[name]

    def imported(self) -> list[Any]:
        return [kind for kind in self.data.values() if not isinstance(kind, str)]

    def enter(self, name: str, kind: type) -> None:
        self.get(name)  # or else a later import would replace a user's kind of the same name
        self[name] = kind


KINDS = Registry()  # by the name that `model=` takes; each subclass of Fit enters itself
ADAPTORS = Registry()  # by library: the kinds that take its models, and not a name, as `model=`
