"""The tutorial on comparing models reaches R's verdicts. It needs housing.csv, and never downloads it."""

import os
import runpy
from pathlib import Path

import pytest

TUTORIAL = Path(__file__).parents[1] / "tutorials" / "compare_models.py"
FOLDER = os.environ.get("FORMULABENCH_DATA")


@pytest.mark.skipif(
    not (FOLDER and Path(FOLDER, "housing.csv").is_file()), reason="no housing.csv in FORMULABENCH_DATA"
)
def test_the_verdicts(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("FORMULABENCH_DATA", str(Path(FOLDER).resolve()))
    monkeypatch.chdir(tmp_path)
    wb = runpy.run_path(str(TUTORIAL))["wb"]
    printed = capsys.readouterr().out
    assert [line for line in printed.splitlines() if " picks " in line] == [
        "anova picks house4",
        "AIC picks house4",
        "BIC picks house4",
        "Drop in deviance picks high4",
        "AIC picks high4",
        "BIC picks high5",
    ]
    assert wb["house1"].nobs == 2620
    assert "never a success for Boro = Bronx, Boro = Staten Island" in " ".join(printed.split())
    assert len(list(tmp_path.glob("*.png"))) == 3
