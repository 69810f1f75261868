"""What the examples in the docstrings take for granted."""

from pathlib import Path
from typing import Any

import pytest

import formulabench


@pytest.fixture(autouse=True)
def _example_setting(doctest_namespace: dict[str, Any], tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    doctest_namespace["fb"] = formulabench
    monkeypatch.chdir(tmp_path)
