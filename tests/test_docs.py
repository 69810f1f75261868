"""The examples of each page run, in order."""

import re
from pathlib import Path

import pytest

import formulabench as fb

ROOT = Path(__file__).parents[1]
NOT_RUN = {"architecture", "data", "large-data", "pasted-r", "plots"}  # sketches, a user's files, or tested apart
PAGES = [ROOT / "README.md", *(page for page in sorted((ROOT / "docs").glob("*.md")) if page.stem not in NOT_RUN)]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.filterwarnings("ignore::formulabench.FormulaBenchWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"fb": fb}
    exec("\n".join(examples(page)), names)  # noqa: S102
    assert names.keys() - {"fb", "__builtins__"}
