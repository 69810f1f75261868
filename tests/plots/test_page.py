import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "plots.md"


def test_the_examples_run_and_make_the_picture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    exec("\n".join(examples), {})  # noqa: S102
    assert (tmp_path / "multiplot.png").stat().st_size > 0
