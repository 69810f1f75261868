"""Every lesson runs, and real R and `run_r` print the same numbers for its twin."""

import json
import os
import re
import runpy
import shutil
from pathlib import Path

import pytest

import formulabench as fb
from formulabench.paste import read_script

TUTORIALS = Path(__file__).parents[1] / "tutorials"
LESSONS, TWINS = sorted(TUTORIALS.glob("*.py")), sorted(TUTORIALS.glob("*.R"))
# The coefplot package only draws, and need not be installed.
IN_R = """setwd({folder}); pdf(NULL)
library <- function(p) if ((p <- deparse(substitute(p))) != "coefplot") base::library(p, character.only = TRUE)
multiplot <- function(...) invisible()
lines <- capture.output(source({script}, local = TRUE, print.eval = TRUE))
invisible(dev.off()); lines"""


@pytest.fixture
def script(request, tmp_path, monkeypatch):
    """A tutorial's path, with an empty current folder. The housing data is used where it is at hand, never fetched."""
    monkeypatch.chdir(tmp_path)
    if request.param.stem == "compare_models":
        housing = Path(os.environ.get("FORMULABENCH_DATA", tmp_path), "housing.csv")
        if not housing.exists():
            pytest.skip("FORMULABENCH_DATA does not hold housing.csv")
        shutil.copy(housing, tmp_path)
    return request.param


@pytest.mark.parametrize("script", LESSONS, indirect=True, ids=lambda path: path.stem)
def test_the_lesson_runs(script, capsys):
    runpy.run_path(script)
    assert capsys.readouterr().out


@pytest.mark.parametrize("script", TWINS, indirect=True, ids=lambda path: path.stem)
def test_the_twin_runs(script, capsys):
    fb.run_r(read_script(script))
    assert capsys.readouterr().out


@pytest.mark.parametrize("script", TWINS, indirect=True, ids=lambda path: path.stem)
def test_real_r_agrees_on_the_twin(script, live_r, capsys, tmp_path):
    """R's words and numbers appear in order. Only our notes may stand between them."""
    theirs = live_r(IN_R.format(folder=json.dumps(str(tmp_path)), script=json.dumps(str(script))))
    fb.run_r(read_script(script))
    ours = "".join(capsys.readouterr().out.split())  # R breaks a long call or formula over lines
    at = 0
    for line in theirs:
        found = ours.find(squeezed := "".join(line.split()), at)
        assert found >= 0, f"missing: {line}"
        at = found + len(squeezed)
    assert at


def test_the_index_links_every_tutorial():
    links = set(re.findall(r"\((\w+\.(?:py|R))\)", (TUTORIALS / "README.md").read_text(encoding="utf-8")))
    assert links == {path.name for path in [*LESSONS, *TWINS]}
